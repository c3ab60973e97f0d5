"""How far a region reaches.

Uniform points show where the volume is. In many parameters they come nowhere near the region's
ends, and they miss any small part, however well it fits. Those are found by search.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, latin_hypercube, ratio
from prof_hm.likelihood.descent import descend_all
from prof_hm.matching.best_fit import box_of, trusting
from prof_hm.matching.walls import Walls
from prof_hm.matching.wave import Wave
from prof_hm.sampling.modes import island_of, islands_near
from prof_hm.surrogates.protocol import Surrogate

_DESCENTS, _DESCENT_WORK = (8, 24), 150
"""Descents that look for other good fits: this many over the number of parameters, within those
bounds, since each costs more with more parameters."""
_TRIED = 200
"""Points across the box, the better half of whose descents start at those that fit best."""
_SAME = 0.01
"""Descents that end this close, in the unit cube, have found one minimum."""
_SEARCHED = 6
"""Modes whose own ends are sought, the best fitting first. Any more are mostly pockets."""
_PASSES, _GAINED = 3, 0.01
"""Searches start again wherever another has gone further, by this share of the range."""
_BINS, _ALIKE, _ROUGHLY = 24, 0.999, 0.05
"""Bins whose extremes are sought, unless all others are this correlated with one of them. These
searches end at a step of that share of the region's spread."""
PREDICTED = 2000
"""Uniform points behind an envelope. A further one lies outside theirs, in any one bin, once in
1,000 times."""
_NEARLY = 2.0
"""A minimum whose implausibility is within this many cutoffs may have the region beside it."""


@dataclass(frozen=True, eq=False)
class Extent:
    """Unit ``points`` of a region: first its ``uniform`` ones, then all that searches found.

    Each has its mode, and is marked if it ``fits``, which the walls ``fitting`` decide.
    """

    points: Floats
    modes: Ints
    fits: Bools
    uniform: int
    fitting: Walls

    @classmethod
    def of(cls, rng: np.random.Generator, wave: Wave, sample: Floats, modes: Ints) -> Extent:
        """Search a wave's region, given uniform unit points and their modes."""
        region, space, runs = wave.region, wave.region.space, wave.model.runs
        good = space.to_unit(wave.good_points)
        best = good[0] if len(good) else sample[region.likelihood.deviance(sample).argmin()]
        fitting = Walls.fitting(region, best)
        found = cls(sample, modes, fitting.hold(sample), len(sample), fitting)
        found = found._with_minima(rng, np.vstack([best, good[len(wave.near_best_fit) :]]), wave)
        found = found.including(good)
        found = found.including(space.to_unit(runs.points_in(space))) if runs else found
        return found._with_ends(fitting)._with_ends(Walls(region))

    @property
    def count(self) -> int:
        """The number of modes."""
        return int(self.modes.max()) + 1

    @property
    def fitting_share(self) -> float:
        """The share of the volume that fits."""
        return float(self.fits[: self.uniform].mean())

    @property
    def predicted(self) -> Ints:
        """The rows worth predicting: all that searches found, and some of the uniform ones."""
        return np.r_[: min(self.uniform, PREDICTED), self.uniform : len(self.points)]

    def with_extremes(self, surrogate: Surrogate) -> Extent:
        """Add the points at which a surrogate's bins are least and greatest.

        Bins that vary alike have the same such points. So of many bins, those are searched for
        that vary least like the ones before, and all others share the points.
        """
        found = self
        for walls in (self.fitting, Walls(self.fitting.region)):
            if (rows := found.predicted[found._within(walls)[found.predicted]]).size:
                found = found._with_extremes(surrogate, walls, rows)
        return found

    def _with_extremes(self, surrogate: Surrogate, walls: Walls, rows: Ints) -> Extent:
        mean = np.nan_to_num(surrogate.mean(self.points[rows]))
        varied = np.flatnonzero(np.ptp(mean, axis=0) > 0)
        if not varied.size:
            return self
        shapes = (mean - mean.mean(axis=0))[-_TRIED:, varied]
        shapes = ratio(shapes, np.linalg.norm(shapes, axis=0))
        picked, alike = list[int](), np.zeros(len(varied))
        while len(picked) < _BINS and alike.min() < _ALIKE:
            picked.append(int(alike.argmin()))
            alike = np.maximum(alike, np.abs(shapes[:, picked[-1]] @ shapes))
            alike[picked[-1]] = 1.0
        bins = np.sort(varied[picked])
        some, both = surrogate.select(bins), np.hstack([mean[:, bins], -mean[:, bins]])

        def height(points: Floats, number: Ints) -> Floats:
            values = some.mean(points)
            return np.hstack([values, -values])[np.arange(len(points)), number]

        starts = rows[both.argmax(axis=0)]
        climber = replace(walls.climber(self.points), settled=_ROUGHLY)
        return self.including(climber.climb(self.points[starts], height), starts)

    def including(self, points: Floats, origins: Ints | None = None) -> Extent:
        """Add those of some unit points that lie in the region, and in the box.

        ``origins`` are the rows from which searches led to them.
        """
        region = self.fitting.region
        inside = np.abs(points - 0.5).max(axis=1) <= 0.5 + 1e-9
        if inside.any():
            inside[inside] = region.unit_score(points[inside], 1.0) <= 1
        if not inside.any():
            return self
        points, origins = points[inside], None if origins is None else origins[inside]
        modes = islands_near(region.unit_score, points, self.points, self.modes, origins)
        return self._and(points, modes)

    def _and(self, points: Floats, modes: Ints) -> Extent:
        return replace(
            self,
            points=np.vstack([self.points, points]),
            modes=np.r_[self.modes, modes],
            fits=np.r_[self.fits, self.fitting.hold(points)],
        )

    def _with_minima(self, rng: np.random.Generator, known: Floats, wave: Wave) -> Extent:
        """Add the region's good fits. One that no path joins to a mode is a mode of its own."""
        region, found = wave.region, self
        lattice, d = region.space.lattice, len(region.space)
        count = int(np.clip(_DESCENT_WORK // d, *_DESCENTS))
        tried = lattice.snap(latin_hypercube(rng, _TRIED, d))
        better = np.argsort(region.likelihood.deviance(tried))[: count // 2]
        starts = np.vstack([tried[better], tried[: count // 2]])
        box = box_of(lattice, np.outer([0.0, 1.0], np.ones(d)))
        ends = descend_all(trusting(region.likelihood), box, starts, reweight=True)
        minima = np.vstack([known, *(point for point, _ in ends)])
        minima = minima[region.unit_worst(minima, _NEARLY) <= _NEARLY]
        if not len(minima):
            return self
        climber = Walls(region).climber(np.vstack([self.points, known]))
        minima, inside = climber.enter(minima)
        if not len(minima := minima[inside]):
            return self
        apart = np.abs(minima[:, None] - minima).max(axis=2)
        distinct = self.fitting.hold(minima) & ~np.tril(apart < _SAME, -1).any(axis=1)
        for point in minima[distinct]:
            mode = island_of(region.unit_score, climber, point, found.points, found.modes)
            found = found._and(point[None], np.array([mode]))
        return found.including(minima[~distinct])

    def _with_ends(self, walls: Walls) -> Extent:
        """Add the least and the greatest value of each parameter within some walls."""
        found, done = self._with_whole_ends(walls), dict[tuple[int, int], float]()
        lattice, d = walls.region.space.lattice, self.points.shape[1]
        directions = np.vstack([np.eye(d), -np.eye(d)])[~np.tile(lattice.marks(d), 2)]
        top = directions.max(axis=1)
        for turn in range(_PASSES):
            if not (within := np.flatnonzero(found._within(walls))).size:
                break
            heights, searches = found.points @ directions.T, {}
            least = _GAINED * np.ptp(heights[within], axis=0)
            for g, rows in enumerate(found._groups(within, every=not turn)):
                for k, row in enumerate(rows[heights[rows].argmax(axis=0)].tolist()):
                    same = within[found.modes[within] == found.modes[row]]
                    further = heights[row, k] > done.get((found.modes[row], k), -np.inf) + least[k]
                    if further and heights[same, k].max() < top[k]:
                        searches[row, k] = g
            if not searches:
                break
            rows, aims = np.array(list(searches)).T
            ends = walls.climber(found.points).climb(
                found.points[rows],
                partial(_along, directions[aims]),
                top[aims],
            )
            for row, k, height in zip(
                rows, aims, (ends * directions[aims]).sum(axis=1), strict=True
            ):
                done[found.modes[row], k] = max(height, done.get((found.modes[row], k), -np.inf))
            found = found.including(ends, rows)
        return found

    def _within(self, walls: Walls) -> Bools:
        return self.fits | (walls is not self.fitting)

    def _groups(self, rows: Ints, *, every: bool) -> list[Ints]:
        """Split points into groups, each of which starts its own search for each end.

        They are the modes. ``every`` also splits by whole values, and by whether a point fits.
        """
        modes, fits = self.modes[rows], self.fits[rows]
        order = sorted(np.unique(modes).tolist(), key=lambda m: not fits[modes == m].any())
        parts = [np.ones(len(rows), dtype=bool)]
        if every:
            levels = self.fitting.region.space.lattice.levels
            columns = (self.points[rows, i] for i in levels)
            parts += [fits, *(x == end for x in columns for end in _few(np.unique(x)))]
        groups = (rows[(modes == m) & part] for m, part in product(order[:_SEARCHED], parts))
        return [group for group in groups if group.size]

    def _with_whole_ends(self, walls: Walls) -> Extent:
        """Try the next value beyond each end of a whole-number parameter, until it fails."""
        found = self
        for (i, values), sign in product(walls.region.space.lattice.levels.items(), (1, -1)):
            while (rows := np.flatnonzero(found._within(walls))).size:
                rows = rows[np.argsort(-sign * found.points[rows, i], kind="stable")[:_SEARCHED]]
                starts = found.points[rows]
                if not (beyond := values[sign * (values - starts[0, i]) > 1e-9][::sign]).size:
                    break
                starts[:, i] = beyond[0]
                ends, inside = walls.climber(found.points).enter(starts)
                if (more := found.including(ends[inside], rows[inside])) is found:
                    break
                found = more
        return found


def _along(directions: Floats, points: Floats, number: Ints) -> Floats:
    return (points * directions[number]).sum(axis=1)


def _few(values: Floats) -> Floats:
    """Return the first, middle and last of a whole-number parameter's values."""
    return np.unique(values[[0, len(values) // 2, -1]])
