"""How far a region reaches.

Uniform points show where the volume is. In many parameters they come nowhere near the region's
ends, and they miss any small part, however well it fits. Those are found by search.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, latin_hypercube, ratio, zeroed
from prof_hm.matching.best_fit import best_of, box_of, valleys
from prof_hm.matching.part import Part
from prof_hm.matching.wave import Wave
from prof_hm.sampling.climbing import Goal
from prof_hm.sampling.modes import island_of, islands_near
from prof_hm.surrogates.protocol import Surrogate, slopes

PREDICTED = 2000
"""Uniform points behind an envelope. A further one lies outside theirs, in any one bin, once in
1,000 times."""
_DESCENTS, _DESCENT_WORK = (8, 24), 150
"""Descents that look for other good fits: this many over the number of parameters, within those
bounds, since each costs more with more parameters."""
_TRIED = 200
"""Points across the box. Half of the descents start at those that fit best."""
_NEARLY = 2.0
"""A minimum whose implausibility is within this many cutoffs may have the region beside it."""
_SAME = 0.01
"""Descents that end this close in the unit cube have found one minimum, and searches that end
within this share of a range have found one end."""
_RIM = 0.02
"""The box ends at the outermost runs, a little short of the scanned range. A given point this far
beyond it, such as a default at the end of that range, still counts."""
_SEARCHED = 6
"""Modes whose own ends are sought, those that fit first. Any more are mostly pockets."""
_STARTS, _TURNS = 3, 3
"""Searches for an end in one turn, and the turns made until as many agree. Where the emulator's
error shapes a region it has many spikes, and a search climbs one. The part that fits has none."""
_BINS, _ALIKE = 24, 0.9999
"""Bins whose extremes are sought, unless all others are this correlated with one of them."""


@dataclass(frozen=True, eq=False)
class Extent:
    """Unit ``points`` of a region: first its ``uniform`` ones, then all that searches found.

    Each has its mode, and is marked if it ``fits``, which is to lie in the part ``fitting``.
    """

    points: Floats
    modes: Ints
    fits: Bools
    uniform: int
    fitting: Part

    @classmethod
    def of(cls, rng: np.random.Generator, wave: Wave, sample: Floats, modes: Ints) -> Extent:
        """Search a wave's region, given uniform unit points and their modes."""
        region, space, runs = wave.screened, wave.region.space, wave.model.runs
        good = space.to_unit(wave.good_points)
        best = good[0] if len(good) else sample[region.likelihood.deviance(sample).argmin()]
        fitting = Part.fitting(region, best)
        found = cls(sample, modes, fitting.rough.hold(sample), len(sample), fitting)
        found = found._with_minima(rng, np.vstack([best, good[len(wave.near_best_fit) :]]))
        found = found.including(good)
        found = found.including(space.to_unit(runs.points_in(space))) if runs else found
        # While all that is known fits, the ends of the region will do for both.
        early = not found.fits.all()
        found = found._with_fitting_ends() if early else found
        found = found._with_whole_ends(whole := Part(region))._with_spikes(rng, whole)
        found = found if early or found.fits.all() else found._with_fitting_ends()
        found = found.with_extremes(region.likelihood.whole.surrogate)
        return found._with_best_pushed(whole, roughly=False)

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

    def including(self, points: Floats, origins: Ints | None = None) -> Extent:
        """Add those of some unit points that lie in the region, and in the box or on its rim.

        ``origins`` are the rows from which searches led to them.
        """
        region = self.fitting.region
        inside = np.abs(points - 0.5).max(axis=1) <= 0.5 + _RIM
        if origins is not None:
            inside &= (points != self.points[origins]).any(axis=1)
        if inside.any():
            inside[inside] = region.passes(points[inside])
        if not inside.any():
            return self
        points, origins = points[inside], None if origins is None else origins[inside]
        modes = islands_near(region.rough.walls, points, self.points, self.modes, origins)
        return self._and(points, modes)

    def with_extremes(self, surrogate: Surrogate) -> Extent:
        """Add the points at which a surrogate's bins are least and greatest.

        Bins that vary alike have the same such points. So of many bins, those are searched for
        that vary least like the ones before, and all others share the points.
        """
        batched = partial(self.fitting.region.in_batches, lambda x: zeroed(surrogate.mean(x)))
        found, mean = self, batched(self.points[self.predicted])
        for part in self._parts:
            own = np.isin(rows := found.predicted, found._within(part))
            if own.any() and not (part is self.fitting and own.all()):
                if (new := rows[len(mean) :]).size:
                    mean = np.vstack([mean, batched(found.points[new])])
                bins = _unlike(mean[np.flatnonzero(own)[-_TRIED:]])
                found = found._with_extremes(surrogate, bins, part, rows[own], mean[:, bins][own])
        return found

    @property
    def _parts(self) -> tuple[Part, Part]:
        return Part(self.fitting.region), self.fitting

    def _within(self, part: Part) -> Ints:
        return np.flatnonzero(self.fits | (part is not self.fitting))

    def _and(self, points: Floats, modes: Ints) -> Extent:
        return replace(
            self,
            points=np.vstack([self.points, points]),
            modes=np.r_[self.modes, modes],
            fits=np.r_[self.fits, self.fitting.hold(points)],
        )

    def _with_minima(self, rng: np.random.Generator, known: Floats) -> Extent:
        """Add the region's good fits. One that no path joins to a mode is a mode of its own."""
        region, found = self.fitting.region, self
        lattice, d = region.space.lattice, len(region.space)
        count = int(np.clip(_DESCENT_WORK // d, *_DESCENTS))
        tried = lattice.snap(latin_hypercube(rng, _TRIED, d))
        starts = np.vstack(
            [best_of(region.rough.likelihood, tried, count // 2), tried[: count // 2]]
        )
        box = box_of(lattice, np.outer([0.0, 1.0], np.ones(d)))
        ends = valleys(region.cuts[-1], box, starts)
        # The first of the known points is in the region, so some always remain.
        minima = np.vstack([known, *(point for point, _ in ends)])
        climber = Part(region).climber(np.vstack([self.points, known]))
        minima, inside = climber.enter(minima[region.unit_worst(minima, _NEARLY) <= _NEARLY])
        minima = minima[inside]
        apart = np.abs(minima[:, None] - minima).max(axis=2)
        distinct = ~np.tril(apart < _SAME, -1).any(axis=1)
        fits = self.fitting.hold(minima)
        for point in minima[distinct & fits]:
            mode = island_of(region.rough.walls, climber, point, found.points, found.modes)
            found = found._and(point[None], np.array([mode]))
        return found.including(minima[distinct & ~fits])

    def _open_ends(self, part: Part) -> dict[tuple[int, int], Ints]:
        """Return the ends that stop short of the box, by mode and column of `_heights`.

        Each comes with the rows of its mode, the one that reaches furthest first.
        """
        rows, lattice = self._within(part), part.region.space.lattice
        modes, heights = self.modes[rows], _heights(self.points)
        order = sorted(
            np.unique(modes).tolist(), key=lambda m: not self.fits[self.modes == m].any()
        )
        free = np.flatnonzero(~np.tile(lattice.marks(self.points.shape[1]), 2)).tolist()
        return {
            (mode, k): own[np.argsort(-heights[own, k], kind="stable")]
            for mode in order[:_SEARCHED]
            for own in [rows[modes == mode]]
            for k in free
            if heights[own, k].max() < 1
        }

    def _pushed(
        self, part: Part, rows: Ints, columns: Ints, *, roughly: bool
    ) -> tuple[Extent, Floats]:
        """Search from each row for the end in its column; also return the heights reached."""
        axes = np.eye(self.points.shape[1])

        def height(points: Floats, number: Ints) -> Floats:
            return _heights(points)[np.arange(len(points)), columns[number]]

        goal = Goal(height, lambda _, number: np.vstack([axes, -axes])[columns[number]])
        ends = part.climb(self.points, self.points[rows], goal, 1.0, roughly=roughly)
        return self.including(ends, rows), height(ends, np.arange(len(ends)))

    def _with_spikes(self, rng: np.random.Generator, part: Part) -> Extent:
        """Search for each end from several points, and from more while the searches disagree."""
        found, reached = self, dict[tuple[int, int], list[float]]()
        for turn in range(_TURNS):
            searches, heights = [], _heights(found.points)
            for end, rows in found._open_ends(part).items():
                own, before = heights[rows, end[1]], np.array(reached.setdefault(end, []))
                if (before >= own[0] - _SAME * np.ptp(own)).sum() < _STARTS:
                    starts = rng.choice(rows, _STARTS, p=found._evenly(rows))
                    starts[0] = starts[0] if turn else rows[0]
                    searches += [(end, row) for row in starts]
            if searches:
                rows, columns = np.array([(row, end[1]) for end, row in searches]).T
                found, tops = found._pushed(part, rows, columns, roughly=True)
                for (end, _), top in zip(searches, tops.tolist(), strict=True):
                    reached[end].append(top)
        return found

    def _evenly(self, rows: Ints) -> Floats:
        """Return chances that favour no whole values, nor what fits or does not, by its volume."""
        whole = list(self.fitting.region.space.lattice.levels)
        kinds = np.column_stack([self.fits[rows], self.points[rows][:, whole]])
        _, kind, sizes = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
        return 1 / sizes[kind.ravel()] / len(sizes)

    def _with_best_pushed(self, part: Part, *, roughly: bool) -> Extent:
        """Search for each end from the point that is nearest to it."""
        if not (ends := self._open_ends(part)):
            return self
        rows, columns = np.array([(rows[0], k) for (_, k), rows in ends.items()]).T
        return self._pushed(part, rows, columns, roughly=roughly)[0]

    def _with_fitting_ends(self) -> Extent:
        return self._with_whole_ends(self.fitting)._with_best_pushed(self.fitting, roughly=True)

    def _with_whole_ends(self, part: Part) -> Extent:
        """Try the next value beyond each end of a whole-number parameter, until it fails."""
        found = self
        for (i, values), sign in product(part.region.space.lattice.levels.items(), (1, -1)):
            while (rows := found._within(part)).size:
                rows = rows[
                    np.argsort(-sign * found.points[rows, i], kind="stable")[: _STARTS * _TURNS]
                ]
                starts = found.points[rows]
                if not (beyond := values[sign * (values - starts[0, i]) > 1e-9][::sign]).size:
                    break
                starts[:, i] = beyond[0]
                ends, inside = part.climber(found.points).enter(starts)
                if (more := found.including(ends[inside], rows[inside])) is found:
                    break
                found = more
        return found

    def _with_extremes(
        self, surrogate: Surrogate, bins: Ints, part: Part, rows: Ints, mean: Floats
    ) -> Extent:
        if not bins.size:
            return self
        some = surrogate.select(bins)

        def height(points: Floats, number: Ints) -> Floats:
            values = some.mean(points)
            return np.hstack([values, -values])[np.arange(len(points)), number]

        def slope(points: Floats, number: Ints) -> Floats:
            (down, own), each = np.divmod(number, len(bins)), np.arange(len(points))
            return slopes(some, points, each, own, each < 0).mean * (1 - 2 * down[:, None])

        starts = rows[np.r_[mean.argmax(axis=0), mean.argmin(axis=0)]]
        ends = part.climb(self.points, self.points[starts], Goal(height, slope), roughly=True)
        return self.including(ends, starts)


def _heights(points: Floats) -> Floats:
    """Return columns that rise to 1 at each upper side of the box, and then at each lower."""
    return np.hstack([points, 1 - points])


def _unlike(values: Floats) -> Ints:
    """Pick columns that vary, each as little like those before it as can be."""
    shapes = values - values.mean(axis=0)
    shapes = ratio(shapes, np.linalg.norm(shapes, axis=0))
    picked, alike = list[int](), 1.0 * (np.ptp(values, axis=0) == 0)
    while len(picked) < _BINS and alike.min() < _ALIKE:
        picked.append(int(alike.argmin()))
        alike = np.maximum(alike, np.abs(shapes[:, picked[-1]] @ shapes))
    return np.sort(np.array(picked, dtype=np.intp))
