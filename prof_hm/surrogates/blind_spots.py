"""Find what a design cannot see.

On three levels of u, the polynomial u^3 - u is zero in every run. Any multiple of it can be added
to the response without changing a run, so no test on the runs, leave-one-out included, limits it.
The same holds for u v on lines through one point, and for u - v if the two are tied. Each such
polynomial is a blind spot. All are written in u = 2 x - 1, for x in the unit cube.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.space import Space

Term = tuple[int, ...]
"""The parameters that a monomial multiplies."""

UNCOVERED = "and the errors do not cover that"
"""What a polynomial's warnings of blind spots say. Tunes, stored ones too, are known by it."""

HIGHEST_POWER = 5  # between six levels or more, the kernel's own variance is the larger
_FAINT = 0.02  # of a term's variance over the box; a design that shows less is blind to it
_CHANCE = 1e-4  # that a random design passes for blind to one term
# The variance of u^k over the box, less what the lower powers explain.
_POWER_VARIANCE = (1.0, 1 / 3, 4 / 45, 4 / 175, 64 / 11025, 64 / 43659)
_REAL_PART = 0.1  # of the leading term; a smaller coefficient may be an accident of the runs
_MOST_TERMS, _EXACT = 8, 1e-7  # a longer relation must hold to the rounding of parameter files


@dataclass(frozen=True, eq=False)
class Spot:
    """The polynomial ``coefficients @ terms``, whose first term leads it with a coefficient of 1.

    ``seen`` is the sum of its squares over the runs.
    """

    terms: tuple[Term, ...]
    coefficients: Floats
    seen: float

    @property
    def parameters(self) -> list[int]:
        """The parameters that take a real part in it."""
        real = np.abs(self.coefficients) > _REAL_PART
        return sorted({i for term, r in zip(self.terms, real, strict=True) if r for i in term})

    @property
    def level_count(self) -> int:
        """The number of values that its one parameter takes; 0 if it is about several."""
        return len(self.terms[0]) * (len(self.parameters) == 1)

    def at(self, points: Floats) -> Floats:
        return _columns(points, self.terms) @ self.coefficients


def _columns(points: Floats, terms: tuple[Term, ...]) -> Floats:
    return np.column_stack([(2 * points[:, list(term)] - 1).prod(axis=1) for term in terms])


def blind_spots(points: Floats, space: Space) -> list[Spot]:
    """Return the simplest polynomials that all but vanish at these unit points.

    Each term is set against its own divisors, and a linear or quadratic one also against all such
    terms before it. Runs must be left over to confirm a relation: one that holds only because the
    runs are few is what leave-one-out does see.
    """
    spots: list[Spot] = []
    seen: list[Term] = [()]
    blind: set[Term] = set()
    basis = np.full((len(points), 1), len(points) ** -0.5)
    for term in _terms(points.shape[1]):
        divisors = tuple(dict.fromkeys(c for k in range(len(term)) for c in combinations(term, k)))
        if blind.intersection(divisors):
            blind.add(term)
            continue
        spot = _relation(points, term, divisors)
        if not spot and len(term) <= 2 and len(seen) < len(points):
            rest = _columns(points, (term,))[:, 0]
            rest -= basis @ (basis.T @ rest)
            if _vanishes(float(rest @ rest), len(points) - len(seen), term):
                spot = _relation(points, term, tuple(seen))
            if not spot:
                basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
                seen.append(term)
        if spot:
            blind.add(term)
            spots.append(spot)
    return [spot for spot in spots if not _only_at_fractions(spot, space)]


def _terms(dimension: int) -> Iterator[Term]:
    each = range(dimension)
    yield from ((i,) * k for k in (1, 2) for i in each)
    yield from combinations(each, 2)
    yield from ((i,) * k for k in range(3, HIGHEST_POWER + 1) for i in each)


def _relation(points: Floats, term: Term, others: tuple[Term, ...]) -> Spot | None:
    table = _columns(points, (term, *others))
    coefficients = np.append(1.0, -np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=1e-9)[0])
    square = float(((table @ coefficients) ** 2).sum())
    if not _vanishes(square, len(points) - len(others), term):
        return None
    # Runs in a cluster confirm nothing, so enough terms fit the few outside it nearly as well.
    if (np.abs(coefficients) > _REAL_PART).sum() > _MOST_TERMS and square > _EXACT * len(points):
        return None
    kept = np.flatnonzero(np.abs(coefficients) > 1e-9)
    return Spot(tuple((term, *others)[k] for k in kept), coefficients[kept], square)


def _vanishes(square: float, spare: int, term: Term) -> bool:
    """Tell whether a sum of squares is faint, and smaller than ``spare`` random runs leave it."""
    if spare < 1:
        return False
    usual = np.prod([_POWER_VARIANCE[term.count(i)] for i in set(term)])
    # A dozen random values show little of a high power, without being levels.
    usual /= 10 ** max(len(term) - 3, 0)
    # Chernoff's bound on the lower tail of a chi-square.
    return bool(square / spare / usual < min(_FAINT, _CHANCE ** (2 / spare) / np.e))


def _only_at_fractions(spot: Spot, space: Space) -> bool:
    """Tell whether it is about one whole-number parameter, and each allowed value was run."""
    return 0 < len(space.levels.get(space.names[spot.terms[0][0]], ())) <= spot.level_count


def spot_notes(spots: list[Spot], space: Space, runs: int, consequence: str) -> list[Note]:
    """Name what no run explores, and the remedy."""
    names, by_levels, pairs, notes = space.names, dict[int, list[str]](), [], []
    remedy = f"{consequence}; add runs from prof-hm-sample, which fills the box"
    for spot in spots:
        lead, involved = spot.terms[0], [names[i] for i in spot.parameters]
        if spot.level_count:
            by_levels.setdefault(spot.level_count, []).append(involved[0])
        elif len(lead) == 1:
            others = listing([name for name in involved if name != names[lead[0]]])
            reason = f"is tied to {others}: no run changes it by itself, {remedy}"
            notes.append(caution("design", names[lead[0]], reason))
        elif len(set(lead)) == len(involved) == 2:
            pairs.append(" with ".join(involved))
        else:
            reason = f"the runs lie on one curved surface in these and never leave it, {remedy}"
            notes.append(caution("design", listing(involved), reason))
    for count, some in by_levels.items():
        reason = f"only {count} values were run and nothing between them, {remedy}"
        notes.append(caution("design", listing(some, 8), reason))
    if pairs:
        reason = f"no run shows how these act together, {remedy}"
        notes.append(caution("design", listing(pairs, 6), reason))
    if runs <= len(space):
        reason = f"{runs} runs leave {len(space) - runs + 1} of {len(space)} directions unexplored"
        notes.append(caution("design", "all parameters", f"{reason}, {remedy}"))
    return notes
