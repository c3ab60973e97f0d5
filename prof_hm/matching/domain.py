"""Where a wave's emulator was trained. Only there may it rule points out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.errors import InputError, listing
from prof_hm.core.space import Space
from prof_hm.surrogates.model import Model

_TAIL_RUNS, _TAIL_POINTS, _LARGEST_TAIL = 12, 5, 0.3
"""n uniform runs leave more than 12/n of a region beyond one of their ends once in e**12 times.
Five points are allowed for the noise of counting, and 30% is never a thin tail."""
_MARGIN = 2
"""An emulator is trusted beyond its runs by this many of the mean gaps between them."""
_USUAL_RUNS = 100
"""Assumed of a classic file that does not list its runs."""


@dataclass(frozen=True, eq=False)
class Domain:
    """Unit bounds, which may be infinite. ``gaps`` holds the column and the unit value of each
    allowed value of a whole-number parameter that the runs skip."""

    low: Floats
    high: Floats
    gaps: tuple[tuple[int, float], ...] = ()

    @classmethod
    def of(cls, model: Model, space: Space, points: Floats, number: int) -> Domain:
        """Find a wave's domain in the first wave's ``space``, from unit points of the region.

        Runs drawn from the region miss only its thin tails, and are trusted throughout it. Where
        far more of the region lies beyond the runs than chance allows, the wave stops at their
        range. A whole-number parameter has no thin tails, and the runs may all share one value.
        """
        own, unbounded = model.space, np.full(len(space), np.inf)
        settled = set(own.constants) & set(space.levels) & set(space.names)
        if odd := listing(sorted({*own.names, *settled} ^ set(space.names))):
            raise InputError(
                f"waves 1 and {number} do not both vary {odd}; give every wave the same parameters"
            )
        if number == 1:
            return cls(-unbounded, unbounded)
        ends = (own.mapping(own.low), own.mapping(own.high))
        low, high = (space.to_unit(np.array([end[name] for name in space.names])) for end in ends)
        runs = len(model.runs or model.origin.get("run_names", ())) or _USUAL_RUNS
        whole = space.lattice.marks(len(space))
        tail = ~whole * min(_TAIL_RUNS / runs + _TAIL_POINTS / len(points), _LARGEST_TAIL)
        margin = np.where(whole, 1e-9, (high - low) * _MARGIN / runs)
        gaps = (
            (i, unit)
            for i, units in space.lattice.levels.items()
            if (run := set(own.levels.get(space.names[i], ())))
            for value, unit in zip(space.levels[space.names[i]], units.tolist(), strict=True)
            if min(run) < value < max(run) and value not in run
        )
        low = np.where((points < low).mean(axis=0) > tail, low - margin, -unbounded)
        high = np.where((points > high).mean(axis=0) > tail, high + margin, unbounded)
        return cls(low, high, tuple(gaps))

    def covers(self, points: Floats) -> Bools:
        """Mark the unit points at which the emulator was trained."""
        return np.all(~self._beyond(points), axis=1)

    def bounded(self, points: Floats) -> Bools:
        """Mark the parameters in which the domain has an edge, or misses any of the points."""
        return np.isfinite(self.low) | np.isfinite(self.high) | self._beyond(points).any(axis=0)

    def _beyond(self, points: Floats) -> Bools:
        marked = ~((self.low <= points) & (points <= self.high))
        for i, value in self.gaps:
            marked[:, i] |= points[:, i] == value
        return marked
