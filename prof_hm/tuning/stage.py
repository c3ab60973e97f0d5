"""A later stage of a tune: some parameters are fitted, and the rest stay at an earlier tune's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.core.errors import InputError, Note, caution, listing, suggestion
from prof_hm.core.estimate import CURVED, Estimate
from prof_hm.core.patterns import name_matches
from prof_hm.core.space import Limits, Space
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.objective import State
from prof_hm.tuning.effects import Effects, inverse_at
from prof_hm.tuning.matrices import root_of
from prof_hm.tuning.uncertainty import widest_along

SETTLED = 0.3
"""Of an error. A stage that moves no parameter further adds under 10% to any variance."""


@dataclass(frozen=True, eq=False)
class Stage:
    """What a stage takes over. All is in the parameters' own units.

    ``earlier`` holds the earlier tune's values, ``errors`` its local errors, and ``curved`` what
    non-linearity adds to those. ``effects`` has a row for each of the ``held`` parameters.
    ``histograms`` are those that the stages before have fitted, with the lines of ``weights``.
    """

    earlier: Mapping[str, float]
    errors: Mapping[str, float]
    curved: Mapping[str, float]
    held: Sequence[str]
    effects: Effects
    histograms: Sequence[str]
    source: str
    inputs: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    weights: str = ""

    @classmethod
    def after(
        cls,
        tune: Estimate,
        effects: Effects,
        free: str | Sequence[str],
        space: Space,
        source: str = "the earlier tune",
    ) -> Stage:
        """Go on from a tune, whose ``effects`` have a row for each of its parameters."""
        require_same_parameters(tune, space, source)
        fitted = freed(free, space)
        held = tuple(name for name in space.names if name not in fitted)
        rows = np.eye(len(tune.parameters))[[list(tune.parameters).index(name) for name in held]]
        errors = dict(
            zip(tune.parameters, np.sqrt(np.diag(effects.covariance)).tolist(), strict=True)
        )
        line = tune.budget.get(CURVED, {})
        curved = {name: tune.error_scale * line.get(name, 0.0) for name in tune.parameters}
        taken = effects.through(rows), tune.fitted_histograms, source
        return cls(dict(tune.parameters), errors, curved, held, *taken)

    def record(self) -> dict[str, Any]:
        """Return what a result stores. It needs the earlier tune's files no more."""
        stored = {key: x for key, x in vars(self).items() if key not in ("inputs", "notes")}
        return stored | {"effects": self.effects.packed()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Stage:
        """Undo `record`."""
        return cls(**{**record, "effects": Effects.unpacked(record["effects"])})

    def marks(self, space: Space) -> Bools:
        """Mark the held parameters."""
        return np.isin(space.names, self.held)

    def bounds(
        self, space: Space, limits: Limits, low: Floats, high: Floats
    ) -> tuple[Floats, Floats]:
        """Make bounds take in the held values, and fix those that have no error."""
        value, held = space.vector(self.earlier, self.source), self.marks(space)
        for i, name in enumerate(space.names):
            limited = name in limits.fixed or name in limits.bounds or name in space.levels
            if held[i] and limited and not low[i] <= value[i] <= high[i]:
                raise InputError(
                    f"{self.source}: {name} is held at {value[i]:g}, which {limits.source} or the "
                    "runs do not allow; take it out of the limits, or free it"
                )
        if not (low < high)[~held].any():
            raise InputError(
                f"{limits.source}: every freed parameter is fixed; take one out of them"
            )
        exact = held & (space.vector({**self.errors, **space.constants}) == 0)
        ends = np.minimum(low, value), np.maximum(high, value)
        low, high = np.where(exact, value, np.where(held, ends, [low, high]))
        return low, high

    def brought(self, space: Space, box: Box, state: State) -> Effects:
        """Return the earlier errors in unit coordinates, with the free parameters following."""
        placed = np.diag(1 / space.width)[:, [space.names.index(name) for name in self.held]]
        follow = inverse_at(box, state)[0] @ state.curvature()
        return self.effects.through(placed - follow @ placed)

    def joined(self, own: Effects, space: Space, box: Box, state: State) -> Effects:
        """Add the earlier errors to a stage's ``own``. A parameter that the stage hardly sees
        would follow the held ones without end, so the free ones' errors stay within the range."""
        whole, at = Effects.sum([own, self.brought(space, box, state)]), np.ix_(box.free, box.free)
        values, vectors = np.linalg.eigh(whole.covariance[at])
        widest = np.maximum(widest_along(vectors), (own.covariance[at] @ vectors * vectors).sum(0))
        shrink = np.eye(len(space))
        shrink[at] = vectors * np.sqrt(widest / np.maximum(values, widest)) @ vectors.T
        return whole.through(shrink)

    def bends(self, space: Space, box: Box, state: State) -> Floats:
        """Return the unit errors from non-linearity that are taken over. Each parameter keeps as
        much of its own as it does of its local error, which for a held one is all."""
        errors, curved = (
            np.array([x[n] for n in space.names]) / space.width for x in (self.errors, self.curved)
        )
        kept = np.linalg.norm(self.brought(space, box, state).moves, axis=1)
        return curved * np.minimum(ratio(kept, errors), 1.0)

    def eased(self, space: Space, box: Box, state: State, unit: float) -> State:
        """Take out of the residuals what the held parameters' errors explain. Those errors are
        counted already, and are no misfit to widen the others by."""
        shifts = state.jacobian @ root_of(self.brought(space, box, state).covariance)
        solved = state.solve(shifts)
        pulls = np.linalg.solve(
            shifts.T @ solved + unit * np.eye(len(space)), solved.T @ state.residual
        )
        return replace(state, residual=state.residual - shifts @ pulls)

    def moved(self, tune: Estimate) -> dict[str, float]:
        """Return how far this stage has moved each fitted parameter, in its errors."""
        fitted = (n for n, error in tune.errors.items() if error and n not in self.held)
        return {n: (tune.parameters[n] - self.earlier[n]) / tune.errors[n] for n in fitted}

    def remarks(self, tune: Estimate) -> list[Note]:
        """Warn of the errors that the covariance lacks."""
        notes, moved = list(self.notes), self.moved(tune)
        reason = f"is held, and has no error in {self.source}, so the errors take it as exact"
        notes += [caution("parameter", n, reason) for n in self.held if not self.errors[n]]
        new = [n for n, x in moved.items() if not self.errors[n] and abs(x) > SETTLED]
        if new and any(self.errors[name] for name in self.held):
            reason = (
                f"took {listing(new)} as exact at other values, so the held parameters may be off "
                "by more than their errors; fit those again, from this stage"
            )
            notes.append(caution("fit", f"of {self.source}", reason))
        return notes


def require_same_parameters(tune: Estimate, space: Space, source: str) -> None:
    """Refuse to go on from a tune of other parameters, or one that is no tune."""
    if not tune.valid:
        raise InputError(f"{source}: that fit did not converge; tune again first")
    ours = (*space.names, *space.constants)
    lacks = [name for name in space.names if name not in tune.parameters]
    more = [name for name in tune.parameters if name not in ours]
    if lacks or more:
        faults = [f"lacks {listing(lacks)}"] * bool(lacks) + [f"has {listing(more)}"] * bool(more)
        raise InputError(
            f"{source}: is a tune of other parameters than the ipol file's: it "
            f"{' and '.join(faults)}; all stages need the same ones, so give it as --priors instead"
        )
    space.vector(tune.parameters, source)
    for name in (name for name in space.constants if tune.errors.get(name)):
        raise InputError(
            f"{source}: has an error on {name}, which these runs never vary, so it cannot be "
            "carried on; add runs that vary it, or tune without --from"
        )


def freed(patterns: str | Sequence[str], space: Space) -> list[str]:
    """Return the parameters that fit any pattern. Commas or blanks may part several in one text."""
    found: list[str] = []
    for text in [patterns] if isinstance(patterns, str) else patterns or [""]:
        whole = any(name_matches(text, name) for name in space.names)
        for pattern in [text] if whole else text.replace(",", " ").split() or [text]:
            if not (names := [name for name in space.names if name_matches(pattern, name)]):
                hint = suggestion(pattern, space.names) or (
                    f"; a pattern has to fit the whole of a name, such as {space.names[0][:3]}*, "
                    f"and the runs vary {', '.join(space.names)}"
                )
                raise InputError(f"the pattern {pattern[:80]!r} frees no parameter{hint}")
            found += names
    return found
