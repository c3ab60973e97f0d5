"""Points that are made by giving one run's events other weights."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints

POOR = 0.1
"""Of its run's effective events. A point with fewer rests on a few large weights, and lacks larger
ones that are rarer still, so it is biased and understates its errors."""

_LEAST = 1e-6  # of the effective events, so that every variance is finite
_STAYS = 2.0  # a variance that changes by less is no sign of unequal weights


@dataclass(frozen=True, eq=False)
class Reweighting:
    """How each point comes from the events of a run.

    ``offsets``, points by parameters, lead from the run to the point, and are zero for a run
    itself. ``worth`` is the run's variance over the point's.
    """

    offsets: Floats
    worth: Floats

    @classmethod
    def of(cls, offsets: Floats, worth: Floats) -> Reweighting | None:
        """Return None if no point is reweighted."""
        return cls(offsets, worth) if offsets.any() else None

    @property
    def own(self) -> Bools:
        """Mark the runs themselves."""
        return np.count_nonzero(self.offsets, axis=1) == 0

    @property
    def poor(self) -> Bools:
        return self.worth < POOR

    def take(self, rows: Ints) -> Reweighting | None:
        return self.of(self.offsets[rows], self.worth[rows])


def effective_share(pairs: Iterable[tuple[Floats, Floats]], *, counts: bool = False) -> float:
    """Return a point's effective number of events over its run's.

    Each pair is a histogram of the run and of the point, as rows of values and errors. The run's
    errors tell how many entries each bin has, and so the point's sums of weights and their squares.
    """
    shares = []
    for run, point in pairs:
        usable = np.isfinite(run[:2] + point[:2]).all(axis=0) & (run[0] != 0) & (run[1] > 0)
        if usable.any():
            per_unit = run[0, usable] / run[1, usable] ** 2
            entries, total = run[0, usable] @ per_unit, point[0, usable] @ per_unit
            growth = ((point[1, usable] * per_unit) ** 2).sum() / entries
            share = (total / entries) ** 2 / growth if growth else float(total != 0)
            # Unless the bins are known to be counts, a value may fall while its error stays.
            shares.append(max(share, POOR * (not counts and 1 / _STAYS < growth < _STAYS)))
    return float(np.clip(np.median(shares or 1.0), _LEAST, 1.0))


def distrust(share: float) -> float:
    """Return the factor on the stated variance of a point with this `effective_share`."""
    return max(POOR / share, 1.0)
