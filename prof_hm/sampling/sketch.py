"""A sketch of a region's walls, fitted to past evaluations and a hundred times cheaper than one.

It steers and screens proposals. A poor sketch wastes time, but never biases a result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.lattice import Lattice
from prof_hm.core.parallel import thread_map
from prof_hm.sampling.terms import Bend, Singles, Terms
from prof_hm.sampling.walls import Walls

_FEWEST, _WITH_KNOTS, _ENOUGH = 1.6, 2.5, 4
"""Points for each term: to fit at all, to add bumps, and beyond which a sketch hardly improves."""
_KNOTS, _REACH, _EXACT = 15, 2.0, 1e-3
"""Bumps for each parameter; the inverse of their width, in units of twice the points' spread; and
the error of a polynomial that needs none."""
_SPARE, _SELDOM, _COVERED, _MOST_WALLS = 3, 0.003, 0.97, 700
"""A sketch has the walls that points touch most often: three for each one that is the nearest to
over this share of the points, and enough to hold the nearest of this share, but at most so many.
The rest are left to the real evaluation."""
_WORTH_A_THREAD = 2 * 10**8
"""Multiplications."""
_RIDGE = 1e-4
"""It only matters for terms that the points cannot tell apart."""
_MISS, _SOFTEST, _STEEPEST = 2.5, 0.1, 2.0
"""A wall rises over 2.5 times the sketch's error, or at least a tenth of the region's spread, and
starts that far early. Its slope is limited, since the errors have long tails."""
_PROBES, _HARDEST = 400, 30
"""Points that show how hard the walls push along each direction, and the most that one counts."""
_NARROWING = 0.35
"""A half would make all directions equally stiff, but paths too short to cross the stiffest."""
_BLURRED = 0.25
"""Of a wall's rise: how far it may be moved, so that a few patterns make up all the walls."""


@dataclass(frozen=True, eq=False)
class Sketch:
    """A smooth function for each wall that matters, and from them a `height`: zero well inside the
    region, and rising where a point is likely to be outside.

    ``coefficients`` make patterns of the terms, and ``mixing`` makes the walls of those. ``spared``
    holds each test's walls, with how many of them a point may be beyond. ``rise`` is the change of
    a wall's value over which it rises. ``metric`` is a root of the region's covariance, narrowed
    along the directions in which the walls push hardest.
    """

    terms: Terms
    coefficients: Singles
    mixing: Singles
    limits: Singles
    rise: Singles
    spared: list[tuple[slice, int]]
    lattice: Lattice
    metric: Floats

    @staticmethod
    def points_needed(dimension: int) -> int:
        return _ENOUGH * (Terms.count(dimension, True) + _KNOTS * dimension)

    @classmethod
    def fit(
        cls, walls: Walls, level: float, points: Floats, values: Sequence[Singles], metric: Floats
    ) -> Sketch | None:
        """Fit the ``values`` at points in and around the region, if there are enough.

        The last test is relaxed to the ``level``.
        """
        if len(points) < _FEWEST * Terms.count(points.shape[1], False):
            return None
        test = np.repeat(np.arange(len(values)), [x.shape[1] for x in values])
        limits, every = np.where(test == test[-1], level, 1).astype("f4"), np.hstack(values)
        nearness = np.abs(every) + (every.std(axis=0) / 2 - limits)
        kept = _touched(nearness)
        nearness, unit = nearness[:, kept], walls.lattice.snap(points)
        terms, coefficients, miss = _fit(points, unit, every[:, kept], nearness.argmax(axis=1))
        ends = np.searchsorted(test[kept], np.arange(len(values) + 1))
        spared = [(slice(*ends[i : i + 2]), nth - 1) for i, nth in enumerate(walls.nth)]
        own = coefficients, np.eye(len(kept), dtype="f4"), limits[kept, None], miss
        found = cls(terms, *own, spared, walls.lattice, metric)

        # How far a wall has to rise depends on the metric, which in turn follows the walls.
        pressing = unit[nearness.argmax(axis=0)]
        slopes = terms.slope(pressing, terms.at(pressing), coefficients.T)
        probes = points[walls.scores(values) <= level][-_PROBES:]
        for again in (len(probes) > 0, False):
            soft = _SOFTEST * np.linalg.norm(slopes @ found.metric, axis=1)
            found = replace(found, rise=(np.hypot(_MISS * miss, soft) + 1e-6).astype("f4")[:, None])
            if again and metric.size:
                push = found.slope(probes) @ metric
                push /= np.maximum(np.linalg.norm(push, axis=1, keepdims=True) / _HARDEST, 1)
                hardness, axes = np.linalg.eigh(push.T @ push / len(push))
                ease = ((1 + np.median(hardness)) / (1 + hardness)) ** _NARROWING
                found = replace(found, metric=metric @ axes * ease)
        return found._condensed(unit[-_PROBES:])

    def _condensed(self, points: Floats) -> Sketch:
        """Keep the patterns that matter at some points. Neighbouring bins' walls are much alike."""
        unit = np.minimum(self.rise, _BLURRED * self.limits)  # a thin region is all rise
        values = (self.coefficients @ self.terms.at(points) / unit).astype(float)
        sizes, axes = np.linalg.eigh(values @ values.T / len(points))
        axes = axes[:, np.cumsum(axes**2 * sizes, axis=1).max(axis=0) > _BLURRED**2]
        patterns = (axes / unit).T @ self.coefficients
        return replace(self, coefficients=patterns.astype("f4"), mixing=(axes * unit).astype("f4"))

    def _beyond(self, table: Singles) -> tuple[Singles, Singles]:
        values = self.mixing @ (self.coefficients @ table)
        beyond = np.maximum((np.abs(values) - self.limits) / self.rise + 1, 0)
        for at, count in self.spared:
            for _ in range(min(count, at.stop - at.start)):
                beyond[at][beyond[at].argmax(axis=0), np.arange(table.shape[1])] = 0
        return values, beyond

    def height(self, points: Floats) -> Floats:
        beyond = self._beyond(self.terms.at(self.lattice.snap(points)))[1]
        slope = np.minimum(beyond, _STEEPEST)
        return (slope * (beyond - slope / 2)).sum(axis=0, dtype=float)

    def slope(self, points: Floats) -> Floats:
        """Return the gradient of `height`."""
        points = self.lattice.snap(points)
        table = self.terms.at(points)
        values, beyond = self._beyond(table)
        push = np.copysign(np.minimum(beyond, _STEEPEST), values) / self.rise
        return self.terms.slope(points, table, self.coefficients.T @ (self.mixing.T @ push))


def _touched(nearness: Singles) -> Ints:
    """Choose the walls of a sketch, by how far each point comes within their reach."""
    touches = (nearness > 0).sum(axis=0)
    order = np.argsort(-touches, kind="stable")[: max((touches > 0).sum(), 1)]
    shares = np.bincount(nearness.argmax(axis=1), minlength=len(touches)) / len(nearness)
    enough = 1 + np.searchsorted(shares[order].cumsum(), _COVERED * shares[order].sum())
    return np.sort(order[: min(max(_SPARE * (shares > _SELDOM).sum(), enough), _MOST_WALLS)])


def _fit(
    points: Floats, unit: Floats, values: Singles, nearest: Ints
) -> tuple[Terms, Singles, Singles]:
    """Return as many terms as the points can bear, and each wall's coefficients and error."""
    n, d = points.shape
    terms = Terms.of(points, n >= _FEWEST * Terms.count(d, True))
    table = terms.at(unit)
    coefficients, miss = regress(table, values)
    if miss.max() < _EXACT:
        return terms, coefficients, miss
    # The slopes of each point's nearest wall show how to bend the scales and shape the bumps.
    slopes = terms.slope(unit, table, coefficients[nearest].T)
    finer = Terms.of(points, terms.crossed, Bend.of(points, slopes))
    if (knots := min(_KNOTS * d, int(n / _WITH_KNOTS) - len(table))) > d:
        reach = np.abs(slopes).mean(axis=0) * terms.width + 1e-30
        some = unit[np.linspace(0, n - 1, knots).astype(int)]
        finer = finer.with_bumps(some, reach * _REACH / np.linalg.norm(reach))
    fits = [(terms, coefficients, miss), (finer, *regress(finer.at(unit), values))]
    return min(fits, key=lambda fit: fit[2][nearest].mean())


def regress(table: Singles, values: Singles) -> tuple[Singles, Singles]:
    """Return each wall's coefficients, and its error at new points by cross-validation."""
    (terms, n), walls = table.shape, values.shape[1]
    wide = table.astype(float)
    parts = np.array_split(wide, math.isqrt(2 * terms**2 * n // _WORTH_A_THREAD) or 1, axis=1)
    gram = reduce(np.add, thread_map(lambda part: part @ part.T, parts))
    gram[np.diag_indices(terms)] += _RIDGE + 1e-11 * np.diag(gram)
    factor = cho_factor(gram, check_finite=False)

    def solve(some: Singles) -> tuple[Singles, Singles]:
        coefficients = cho_solve(factor, wide @ some, check_finite=False).T.astype("f4")
        return coefficients, (coefficients @ table - some.T).std(axis=1) / (1 - terms / n)

    parts = np.array_split(values, min(1 + terms * n * walls // _WORTH_A_THREAD, walls), axis=1)
    coefficients, miss = map(np.concatenate, zip(*thread_map(solve, parts), strict=True))
    return coefficients, miss
