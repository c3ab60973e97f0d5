"""A region as searches see it, and the part of it that fits.

A point can pass because the emulator predicts the data there, or because the emulator's error is
too large to rule anything out. It *fits* if it would still pass with that error cut down to a
tolerable size: that at the best fit or, if larger, that of all other errors together.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.matching.cut import NEAR, PASSING, Cut
from prof_hm.matching.region import Region
from prof_hm.matching.sparing import Exact
from prof_hm.sampling.climbing import Climber, Goal
from prof_hm.sampling.mixture import spread
from prof_hm.sampling.replica import Replica

_UNTRAINED = 2.0
"""A score that fails."""
_LEADING, _WIDENINGS, _TOUCHED, _CROSSED = 600, 4, 0.95, 1.05
"""A search by a replica starts with so many walls. So many times, it takes in all others that are
touched at an end, and starts again if it has crossed one. The first time is always rough."""
_AT_ONCE = 300_000
"""Slopes of a replica in one group of searches, which is about sixteen of them."""
_NEARBY = 0.9
"""Walls that are above this at any end count in the last steps."""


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

        def one(batch: Floats) -> Floats:
            return np.hstack([_values(cut, batch, NEAR, most) for cut, most in self._tests])

        return self.region.in_batches(one, points)

    def slopes(self, points: Floats, wanted: Bools) -> Floats:
        """Return a row of slopes for each ``wanted`` value, point after point."""
        test = self._test_of_each
        found, owner = np.zeros((wanted.sum(), points.shape[1])), test[np.nonzero(wanted)[1]]
        for k, (cut, most) in enumerate(self._tests):
            if (own := wanted[:, test == k]).any():
                found[owner == k] = cut.rough.slopes(points, own, np.inf if most is None else most)
        return found

    @property
    def rough(self) -> Part:
        return replace(self, region=self.region.rough)

    def _only(self, walls: Ints) -> Callable[[Floats], Floats]:
        """Return some of the values of bins, in their order, and predict no others."""
        test, tests = self._test_of_each, []
        for k in np.unique(test[walls]):
            cut, most = self._tests[k]
            few = cut.only(walls[test[walls] == k] - np.searchsorted(test, k))
            tests.append((few, None if most is None else cut.in_bins_of(few, most)))
        return lambda points: np.hstack([_values(x, points, NEAR, most) for x, most in tests])

    @property
    def _test_of_each(self) -> Ints:
        sizes = [len(cut.whiteners or cut.outputs) for cut in self.region.cuts]
        return np.repeat(np.arange(len(sizes)), sizes)

    @property
    def _tests(self) -> list[tuple[Cut, Floats | float | None]]:
        *earlier, last = self.region.cuts
        return [*((cut, None) for cut in earlier), (last, self.tolerated)]

    def hold(self, points: Floats) -> Bools:
        """Mark the unit points of the region that lie in this part."""

        def one(batch: Floats) -> Floats:
            values = np.abs(_values(self.region.cuts[-1], batch, PASSING, self.tolerated))
            return np.fmax.reduce(values, axis=1, initial=0.0)

        return self.region.in_batches(one, points) <= 1

    def _contains(self, points: Floats) -> Bools:
        """Mark those of any unit points that lie in this part."""
        inside = self.region.passes(points)
        return inside if self.tolerated is None else inside & self.hold(points)

    def climber(self, cloud: Floats) -> Climber:
        """Return searches whose steps have the shape of a cloud, and hold whole numbers."""
        d = cloud.shape[1]
        free = ~self.region.space.lattice.marks(d)
        axes = np.zeros((d, free.sum()))
        axes[free] = np.linalg.cholesky(spread(cloud[:, free]))
        return Climber(self, self.slopes, axes)

    def climb(
        self, cloud: Floats, starts: Floats, goal: Goal, top: float = np.inf, *, roughly: bool
    ) -> Floats:
        """Return the ends of the `climber`'s searches. Replicas take them most of the way."""

        def up(climber: Climber, points: Floats, rows: Ints, roughly: bool = roughly) -> Floats:
            return climber.climb(points[rows], goal, rows, top, roughly=roughly)

        real, ends, left = self.climber(cloud), starts.copy(), np.arange(len(starts))
        replicas = [cut.replica for cut in self.region.cuts if cut.replica and cut.rule.nth == 1]
        if len(replicas) == len(self.region.cuts) and len(starts):
            whole = Replica.joined(replicas)
            lead = whole.nearest(_LEADING)
            for turn in range(_WIDENINGS):
                few, scouting = whole.take(lead), not (turn or roughly)
                quick = Climber(few, few.slopes, real.axes, _AT_ONCE)
                ends[left] = up(quick, starts, left, roughly or scouting)
                there = np.abs(whole(ends))
                lead = np.union1d(lead, np.flatnonzero((there > _TOUCHED).any(axis=0)))
                if not (left := np.flatnonzero(scouting | (there.max(axis=1) > _CROSSED))).size:
                    break
            # The last steps are among the real walls. Any that fail are made without a replica.
            lead = np.union1d(lead, np.flatnonzero((there > _NEARBY).any(axis=0)))
            last = Climber(self._only(lead), whole.take(lead).slopes, real.axes)
            ends, inside = last.enter(ends)
            ends[inside] = up(last, ends, np.flatnonzero(inside), roughly=True)
            left = np.flatnonzero(~(inside & self._contains(ends)))
        if roughly and left.size:
            ends[left] = up(replace(real, walls=self.rough), starts, left)
            left = left[~self._contains(ends[left])]
            ends[left], inside = real.enter(ends[left])
            left = left[~inside]
        ends[left] = up(real, starts, left)
        return ends


def _values(cut: Cut, points: Floats, exact: Exact, tolerated: Floats | float | None) -> Floats:
    values = cut.walls(points, exact, np.inf if tolerated is None else tolerated)
    if excused := cut.rule.nth - 1:
        np.put_along_axis(values, np.argsort(-np.abs(values))[:, :excused], np.nan, axis=1)
    values[~cut.domain.covers(points)] = np.nan if tolerated is None else _UNTRAINED
    return values
