"""A tune's variations: a few up and down pairs, and how much of its band they reach."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.binning import Binning
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution, require_choice
from prof_hm.core.target import Target
from prof_hm.core.weights import Weights
from prof_hm.formats.records import Provenance, plain
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.results.cards import rounded, varying
from prof_hm.results.chosen import chosen_target, hash_of
from prof_hm.results.tune import fit_of, provenance_of
from prof_hm.tuning.band import band_of, sides_of
from prof_hm.tuning.tune import Tune, solution_of
from prof_hm.tuning.variations import Reach

COVERS = ("parameters", "data", "data-errors")
COMBINATIONS = {"quadrature": 2, "envelope": np.inf}  # as the order of a norm over the pairs

ENOUGH, MOST_BINS = 0.7, 0.85
"""Pairs serve if they reach the first share of the band in the second share of the bins. That is
half of the variance, and a tune's errors are themselves known no better."""

UNSETTLED = 0.1  # the error of a whole-number parameter whose other values have 1% of the weight
_COVERED = 0.6827  # of the bins, when the pairs are sized by the data
_RESIZINGS, _MOST_GROWTH = 5, 1.5  # rounds to make up for curvature and bounds, and each one's step
_UNMOVED = 1e-9  # of a bin's value: a band that is only rounding
_NAMED = 3  # parameters and histograms by which a pair is described


@dataclass(frozen=True, eq=False)
class Variations(Shown):
    """Up and down pairs of a tune, as `variations` returns them.

    Attributes
    ----------
    points
        Each variation's parameters, by its name. The two of a pair follow each other, up first.
    pairs
        By name: how many standard deviations each side lies from the tune, as ``lengths``; its
        ``share`` of all pairs' variance; the ``parameters`` that it moves most, in units of their
        errors; and the ``histograms`` in which its share is largest.
    cover, scale
        What sized the band, and the factor on the parameters' band that this came to.
    binning, value, band, shifts
        The chosen bins, the tune's prediction, the band to reach, and the surrogate's shifts at the
        points, as pairs by 2 by bins.
    covered
        The share of the bins whose data, or whose data's errors, the pairs cover, if they were
        sized by those.

    Examples
    --------
    >>> found = prof_hm.variations("tunes", 2)
    >>> found.shifts.shape, bool(found.shares("quadrature").min() > 0.9)
    ((2, 2, 18), True)
    """

    tune: Tune
    points: Mapping[str, dict[str, float]]
    pairs: Mapping[str, Mapping[str, Any]]
    cover: str
    scale: float
    binning: Binning
    value: Floats
    band: Floats
    shifts: Floats
    covered: float | None
    notes: tuple[Note, ...]
    provenance: Provenance

    def sides(self, combination: str = "quadrature") -> Floats:
        """Return how far the pairs reach below and above each bin, in ``quadrature`` or as their
        ``envelope``."""
        require_choice("the combination", combination, COMBINATIONS)
        return np.linalg.norm(sides_of(self.shifts), COMBINATIONS[combination], axis=1)

    def shares(self, combination: str = "quadrature") -> Floats:
        """Return for each bin the width of the pairs' band over that of the band to reach."""
        return self.sides(combination).mean(axis=0) / self.band

    def summary(self, combination: str = "quadrature") -> dict[str, float]:
        """Return the share of the bins that have 70% of their band, and quantiles of `shares`."""
        shares = self.shares(combination)
        quantiles = np.quantile(shares, [0.05, 0.5, 0.95]).tolist()
        named = dict(zip(("low", "median", "high"), quantiles, strict=True))
        return {"reached": float((shares >= ENOUGH).mean()), **named}

    def record(self) -> dict[str, Any]:
        """Return the contents of ``variations.json``."""
        shares = {name: self.shares(name) for name in COMBINATIONS}
        record = {
            **fit_of(self.tune),
            "tune_errors": self.tune.errors,
            "variations": self.points,
            "combine": "quadrature",
            **{name: getattr(self, name) for name in ("pairs", "cover", "scale", "covered")},
            "share": {name: self.summary(name) for name in COMBINATIONS},
            "histograms": {
                axis.path: {"bins": len(axis), **{k: np.median(x[at]) for k, x in shares.items()}}
                for axis, at in self.binning
            },
        }
        return dict(plain(record | self.provenance.record("variations", self.notes)))

    def _headline(self) -> str:
        return (
            f"{len(self.pairs)} pair{'s reach' if len(self.pairs) > 1 else ' reaches'} "
            f"{ENOUGH:.0%} of the band in {self.summary()['reached']:.1%} of {len(self.band)} bins"
        )

    def _rows(self) -> Rows:
        central = rounded(self.tune, self.tune.parameters)
        rows = ([n, *(f"{x[n]:.10g}" for x in (central, *self.points.values()))] for n in central)
        return [["parameter", "tune", *map(brief, self.points)], *rows]


def brief(name: str) -> str:
    """Return a variation's number and side, for the head of a column."""
    return f"{name.partition('_')[0]} {name.rpartition('_')[2]}"


def variations(
    tune: Tune,
    pairs: int = 3,
    weights: Weights | None = None,
    *,
    cover: str = "parameters",
    seed: int = 0,
) -> Variations:
    """Find a few up and down pairs, inside the bounds, that reproduce a tune's band.

    Add the pairs in quadrature: in each bin, the larger rise of each pair for the upper side, and
    the larger fall for the lower. Their envelope is somewhat narrower.

    Parameters
    ----------
    tune, pairs
        A tune, and how many pairs to find.
    weights
        The bins to cover, and their norm modes; a weight only selects. They need not have been
        fitted, or have data. By default they are the tune's own, of all its stages.
    cover
        The band's size. ``"parameters"`` is what the tune's covariance gives. ``"data"`` widens
        that until 68% of the measurements lie within it and their own errors. ``"data-errors"``
        scales it until it is as wide as the data's error in 68% of the bins.
    seed
        Seed of the search's starting points.

    Returns
    -------
    Variations

    Examples
    --------
    >>> found = prof_hm.variations("tunes", 1, {"/TOY/h001": 1})
    >>> [name.rpartition("_")[2] for name in found.points], len(found.band)
    (['up', 'down'], 6)
    """
    require_choice("cover", cover, COVERS)
    space, moving = tune.space, varying(tune)
    if not pairs:
        raise InputError("pairs is 0; ask for at least 1")
    if not moving.size:
        raise InputError("every parameter is fixed or whole, so none can be varied; free some")
    target = chosen_target(tune, weights, measured=cover != "parameters")
    notes = [*target.notes, *tune.outdated, *_before(tune, pairs, len(moving))]
    centre, covariance = solution_of(tune).point, _with_whole_values_held(tune)
    likelihood = Likelihood.of(tune.model, target, method="noerror")
    at = likelihood.tangent(centre, variance=False)
    band = band_of(at.jacobian, covariance)
    live = band > _UNMOVED * np.abs(at.value)
    if not live.any():
        raise InputError("the tune's errors move none of the chosen bins; choose other histograms")
    idle = target.binning.names(np.flatnonzero(~live))
    notes += [Note("bin", name, "the tune's errors do not move it") for name in idle]
    target, value, band = target.take(np.flatnonzero(live)), at.value[live], band[live]

    def response(point: Floats) -> tuple[Floats, Floats]:
        found = likelihood.tangent(point, variance=False)
        return found.value[live], found.jacobian[live]

    reach = Reach(response, centre, covariance, moving, solution_of(tune).extent)
    with threadpool_limits(1):
        needed = _needed(cover, target, value)
        scale, found = _sized(reach, min(pairs, len(moving)), band, needed, cover, seed)
    # Every figure is of the values that are written.
    written = [[_written(tune, point) for point in pair] for pair in found]
    found = space.to_unit(np.array([[space.vector(x) for x in pair] for pair in written]))
    shifts, points, described = reach.shifts(found), dict[str, dict[str, float]](), {}
    variance = (sides_of(shifts / band) ** 2).mean(axis=0)
    shares = ratio(variance, variance.sum(axis=0))
    order = np.argsort(-shares.sum(axis=1), kind="stable")
    errors = np.array([tune.errors[name] for name in space.names])
    for number, k in enumerate(order, 1):
        # The parameter that moves furthest names the pair, and says which side is up.
        move = ratio((found[k, 0] - found[k, 1]) * space.width, errors)
        lead = np.abs(move).argmax()
        turn = slice(None, None, -1 if move[lead] < 0 else 1)
        name = f"{number}_{re.sub(r'[^A-Za-z0-9.-]', '_', space.names[lead])[:100]}"
        up, down = written[k][turn]
        points |= {f"{name}_up": up, f"{name}_down": down}
        shifts[k] = shifts[k, turn].copy()
        described[name] = {
            "lengths": reach.lengths(found[k, turn]).tolist(),
            **_described(tune, target.binning, up, down, shares[k]),
        }
    covered = None if needed is None else float((_factors(needed, shifts) <= 1).mean())
    origin = Provenance(seed, {**provenance_of(tune).inputs, **hash_of(weights)})
    bins = target.binning, value, scale * band, shifts[order]
    result = Variations(tune, points, described, cover, scale, *bins, covered, (), origin)
    return replace(result, notes=(*notes, *_after(result)))


def _with_whole_values_held(tune: Tune) -> Floats:
    """Return the local unit covariance, less what follows from other whole values."""
    covariance, whole = solution_of(tune).covariance, tune.space.lattice.marks(len(tune.space))
    taken = (
        covariance[:, whole] @ np.linalg.pinv(covariance[np.ix_(whole, whole)]) @ covariance[whole]
    )
    return (covariance - taken) * np.outer(~whole, ~whole)


def _needed(cover: str, target: Target, value: Floats) -> Floats | None:
    """Return how far a band must reach below and above each bin to cover it."""
    if cover == "parameters":
        return None
    if cover == "data-errors":
        return np.array([target.error, target.error])
    miss = target.value - value
    return np.sqrt(np.maximum(miss**2 - target.error**2, 0.0)) * np.array([miss < 0, miss > 0])


def _factors(needed: Floats, shifts: Floats) -> Floats:
    """Return by what factor the pairs' sum in quadrature would have to grow to cover each bin."""
    return (needed / (np.linalg.norm(sides_of(shifts), axis=1) + 1e-300)).max(axis=0)


def _sized(
    reach: Reach, count: int, band: Floats, needed: Floats | None, cover: str, seed: int
) -> tuple[float, Floats]:
    """Return the factor on the band that covers what is ``needed``, and the pairs for it."""
    rng = np.random.default_rng(seed)
    if needed is None:
        return 1.0, reach.fit(count, rng)

    def enough(factors: Floats) -> float:
        return float(np.quantile(factors, _COVERED, method="higher"))

    def widened(scale: float) -> Reach:
        return replace(reach, covariance=scale**2 * reach.covariance)

    scale = max(enough(needed.max(axis=0) / band), float(cover == "data"))
    if not scale:
        raise InputError("the chosen data have no errors to cover; choose others")
    found = widened(scale).fit(count, rng)
    for _ in range(_RESIZINGS):
        # A hundredth to spare outlasts the rounding of the values.
        if (short := 1.01 * enough(_factors(needed, reach.shifts(found)))) <= 1:
            break
        scale *= min(1.01 * short, _MOST_GROWTH)
        found = widened(scale).refit(found)
    return scale, found


def _written(tune: Tune, point: Floats) -> dict[str, float]:
    """Return a unit point's values for a card. Those that do not vary are the tune's, exactly."""
    space = tune.space
    own = space.mapping(solution_of(tune).in_own_units(point))
    return rounded(
        tune, tune.parameters | {space.names[i]: own[space.names[i]] for i in varying(tune)}
    )


def _described(
    tune: Tune, binning: Binning, up: Mapping[str, float], down: Mapping[str, float], shares: Floats
) -> dict[str, Any]:
    """Say what a pair moves, from its ``shares`` of each bin's variance."""
    moves = {n: (up[n] - down[n]) / (2 * error) for n, error in tune.errors.items() if error}
    own = {axis.path: float(shares[at].mean()) for axis, at in binning}
    return {
        "share": float(shares.mean()),
        "parameters": dict(sorted(moves.items(), key=lambda x: -abs(x[1]))[:_NAMED]),
        "histograms": dict(sorted(own.items(), key=lambda x: -x[1])[:_NAMED]),
    }


def _before(tune: Tune, pairs: int, moving: int) -> Iterator[Note]:
    if pairs > moving:
        reason = f"only {moving} can differ, one for each parameter that varies"
        yield caution("number", f"of {pairs} pairs", reason)
    for name in tune.space.levels:
        if tune.errors[name] > UNSETTLED:
            reason = "is held, so the band lacks its other whole values; eigentunes tries those"
            yield caution("parameter", name, reason)
    if not tune.calibrated:
        yield caution("fit", "errors", "are for a rise of 1, without the surrogate's own error")
    if tune.emulator_limited:
        reason = "is limited by the emulator, so real runs may shift otherwise; refine it first"
        yield caution("fit", "of this tune", reason)


def _after(found: Variations) -> Iterator[Note]:
    if found.summary()["reached"] < MOST_BINS:
        reason = (
            f"reach {ENOUGH:.0%} of the band in only {found.summary()['reached']:.0%} of the bins; "
            "ask for more pairs, choose fewer histograms, or widen the bounds that are in the way"
        )
        yield caution("set", "of pairs", reason)
    if found.covered is not None and found.covered < _COVERED:
        reason = f"cover only {found.covered:.0%} of the bins within the bounds; widen the ranges"
        yield caution("set", "of pairs", reason)
    shares = found.shares()
    for axis, at in found.binning:
        if np.median(shares[at]) < ENOUGH:
            yield caution("histogram", axis.path, f"most bins get under {ENOUGH:.0%} of their band")
    space, outside = found.tune.space, dict[str, Note]()
    for values in found.points.values():
        outside |= {note.name: note for note in space.extrapolation_notes(space.vector(values))}
    yield from outside.values()
