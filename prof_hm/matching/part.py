"""A region as searches see it, and the part of it that fits.

A point can pass because the emulator predicts the data there, or because the emulator's error is
too large to rule anything out. It *fits* if it would still pass with that error cut down to a
tolerable size: that at the best fit or, if larger, that of all other errors together.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.matching.cut import Cut
from prof_hm.matching.region import Region
from prof_hm.sampling.climbing import Climber
from prof_hm.sampling.mixture import spread

_UNTRAINED = 2.0
"""A score that fails."""


@dataclass(frozen=True, eq=False)
class Part:
    """A ``region``, or a part of it, by the tests of all of its waves at unit points.

    With ``tolerated``, the last emulator's variance counts only up to that in each bin, and the
    places that it was not trained for fail.
    """

    region: Region
    tolerated: Floats | float | None = None

    @classmethod
    def fitting(cls, region: Region, best: Floats) -> Part:
        """Return the part that fits, given the unit point of the best fit."""
        there = region.likelihood.departure(best[None])
        return cls(region, np.maximum(there.surrogate, there.outer)[0])

    def __call__(self, points: Floats) -> Floats:
        """Return each implausibility over its cutoff, or NaN where it does not count."""
        *earlier, last = self.region.cuts

        def one(batch: Floats) -> Floats:
            own = _values(last, batch, self.tolerated)
            return np.hstack([*(_values(cut, batch, None) for cut in earlier), own])

        return self.region.in_batches(one, points)

    def hold(self, points: Floats) -> Bools:
        """Mark the unit points of the region that lie in this part."""

        def one(batch: Floats) -> Floats:
            values = np.abs(_values(self.region.cuts[-1], batch, self.tolerated))
            return np.fmax.reduce(values, axis=1, initial=0.0)

        return self.region.in_batches(one, points) <= 1

    def climber(self, cloud: Floats) -> Climber:
        """Return searches whose steps have the shape of a cloud, and hold whole numbers."""
        d = cloud.shape[1]
        free = ~self.region.space.lattice.marks(d)
        axes = np.zeros((d, free.sum()))
        axes[free] = np.linalg.cholesky(spread(cloud[:, free]))
        return Climber(self, axes)


def _values(cut: Cut, points: Floats, tolerated: Floats | float | None) -> Floats:
    values = cut.walls(points, tolerated)
    if excused := cut.rule.nth - 1:
        np.put_along_axis(values, np.argsort(-np.abs(values))[:, :excused], np.nan, axis=1)
    values[~cut.domain.covers(points)] = np.nan if tolerated is None else _UNTRAINED
    return values
