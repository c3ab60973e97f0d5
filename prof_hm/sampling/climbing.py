"""Constrained searches in a region of the unit cube, many at a time.

The region is where every one of some smooth functions, its walls, lies between -1 and 1. A step
aims uphill and is projected into the region as the walls' slopes describe it, which is a polytope.
Where the walls curve, the step is then corrected until it is inside. Only points inside are kept.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from prof_hm.core.arrays import Bools, Floats, Ints, ratio
from prof_hm.core.parallel import thread_map

Goal = Callable[[Floats, Ints], Floats]
"""Gives the height of each point, for the search whose number stands beside it."""

_STEP = 1e-6
"""Of a forward difference in the unit cube."""
_MARGIN = 1e-6
"""Steps aim this far inside the walls, so that rounding leaves their ends in the region."""
_BEYOND_FACE = 1e-9
"""A step to a face of the cube overshoots it by this, so that clipping ends exactly on it."""
_REACH, _LONGER, _SHORTER = 8.0, 3.0, 0.25
"""The first step's aim in units of the region's spread, which takes it across a polytope, and the
factors for the next after a success and a failure."""
_CLOSELY, _ROUGHLY = (1e-4, 24), (0.05, 8)
"""A search ends when a step promises less than this share of the region's spread, which is about a
quarter of its range, or after so many steps."""
_CORRECTIONS, _OVERSHOOT = 4, 0.2
"""Tries at bringing a step inside. Each aims within the walls by this share of the last miss."""
_ENTRIES = 5
"""Times that the slopes are taken afresh on the way into the region."""
_NEAREST, _FOLLOWED = 8, 2
"""Walls for each parameter that a projection heeds, and whose slopes are taken afresh at each
point. The corrections see to any other."""
_NUMBERS = 6_000_000
"""Slopes that are held in memory at once."""


@dataclass(frozen=True, eq=False)
class Climber:
    """Searches among ``walls``, which gives points by walls, with NaN for one that does not count.

    ``slopes`` takes points and marks on their walls, and gives at least those walls' slopes, as
    points by parameters by walls. The columns of ``axes`` are steps as long as the region's spread.
    Nothing moves otherwise, so a parameter whose row is zero is held.
    """

    walls: Callable[[Floats], Floats]
    slopes: Callable[[Floats, Bools], Floats]
    axes: Floats

    def climb(
        self, starts: Floats, goal: Goal, top: float = np.inf, *, roughly: bool = False
    ) -> Floats:
        """Return the highest point that each search finds from its start in the region.

        A search that reaches the ``top`` ends there.
        """
        points, effort = starts.copy(), _ROUGHLY if roughly else _CLOSELY
        if len(starts) and self.axes.size:
            first = self._first_slopes(starts)
            groups = np.array_split(
                np.arange(len(starts)), 1 + len(starts) * first.size // _NUMBERS
            )

            def one(rows: Ints) -> None:
                slopes = np.repeat(first, len(rows), axis=0)
                points[rows] = self._climb(starts[rows], slopes, goal, rows, top, *effort)

            thread_map(one, [rows for rows in groups if rows.size])
        return points

    def enter(self, starts: Floats) -> tuple[Floats, Bools]:
        """Move points into the region by a short way, and mark those that got there."""
        points, values = starts.copy(), self.walls(starts)
        for _ in range(_ENTRIES * bool(self.axes.size)):
            if not (out := np.flatnonzero(_miss(values) > 0)).size:
                break
            first = np.repeat(self._first_slopes(points[out]), len(out), axis=0)
            slopes = self._slopes(points[out], values[out], first)
            still = np.zeros((len(out), self.axes.shape[1]))
            points[out], values[out] = self._settle(points[out], values[out], slopes, still)
        return points, _miss(values) <= 0

    def midway(self, a: Floats, b: Floats) -> Floats:
        """Return the points between pairs, with the held parameters of the first."""
        return np.where(self.axes.any(axis=1), (a + b) / 2, a)

    def _climb(
        self,
        points: Floats,
        slopes: Floats,
        goal: Goal,
        numbers: Ints,
        top: float,
        settled: float,
        rounds: int,
    ) -> Floats:
        (n, d), values, height = points.shape, self.walls(points), goal(points, numbers)
        uphill, reach = np.zeros((n, self.axes.shape[1])), np.full(n, _REACH)
        alive, moved = np.flatnonzero(height < top), np.ones(n, dtype=bool)
        for _ in range(rounds):
            if (new := alive[moved[alive]]).size:
                slopes[new] = self._slopes(points[new], values[new], slopes[new])
                around = goal(_around(points[new]), np.repeat(numbers[new], d)).reshape(-1, d)
                uphill[new] = (around - height[new, None]) / _STEP @ self.axes
                uphill[new] = ratio(uphill[new], np.linalg.norm(uphill[new], axis=1, keepdims=True))
            aims = reach[alive, None] * uphill[alive]
            steps = self._project(points[alive], values[alive], slopes[alive], aims)
            promising = (steps * uphill[alive]).sum(axis=1) > settled
            if not (alive := alive[promising]).size:
                break
            trial, found = self._settle(
                points[alive], values[alive], slopes[alive], steps[promising], projected=True
            )
            reached = goal(trial, numbers[alive])
            moved[alive] = better = (_miss(found) <= 0) & (reached > height[alive])
            won = alive[better]
            points[won], values[won], height[won] = trial[better], found[better], reached[better]
            reach[alive] *= np.where(better, _LONGER, _SHORTER)
            alive = alive[height[alive] < top]
        return points

    def _first_slopes(self, points: Floats) -> Floats:
        """Return all slopes at the first point, which stand in for those of any far wall."""
        wanted = np.ones(self.walls(points[:1]).shape, bool)
        return self.slopes(points[:1], wanted).swapaxes(1, 2) @ self.axes

    def _slopes(self, points: Floats, values: Floats, slopes: Floats) -> Floats:
        """Renew the nearest walls' slopes along the axes, which are points by walls by axes."""
        wanted, count = np.zeros(values.shape, bool), _FOLLOWED * (self.axes.shape[1] + 2)
        for marks, value, slope in zip(wanted, values, slopes, strict=True):
            marks[_nearest_walls(value, slope, 1.0, count)] = True
        slopes[wanted] = self.slopes(points, wanted).swapaxes(1, 2)[wanted] @ self.axes
        return slopes

    def _settle(
        self, points: Floats, values: Floats, slopes: Floats, aims: Floats, projected: bool = False
    ) -> tuple[Floats, Floats]:
        """Step towards the ``aims``, and back inside; return the ends and their walls' values."""
        points, values, out = points.copy(), values.copy(), np.arange(len(points))
        steps = aims if projected else self._project(points, values, slopes, aims)
        for left in reversed(range(_CORRECTIONS)):
            trial = np.clip(points[out] + steps @ self.axes.T, 0.0, 1.0)
            found = self.walls(trial)
            # Broyden's update: the slopes learn what the step has shown.
            surprise = np.nan_to_num(found - values[out]) - (slopes @ steps[:, :, None])[:, :, 0]
            along = ratio(steps, (steps**2).sum(axis=1, keepdims=True))
            points[out], values[out] = trial, found
            again = (_miss(found) > 0) & steps.any(axis=1)
            if not (left and again.any()):
                break
            slopes = slopes[again] + surprise[again, :, None] * along[again, None]
            out = out[again]
            steps = self._project(points[out], values[out], slopes, 0 * steps[again])
        return points, values

    def _project(self, points: Floats, values: Floats, slopes: Floats, aims: Floats) -> Floats:
        """Return the step nearest to each aim that stays within the cube and the flat walls."""
        steps, most = np.zeros_like(aims), _NEAREST * (aims.shape[1] + 2)
        levels = 1 - _MARGIN - _OVERSHOOT * np.clip(_miss(values), 0.0, 1.0)
        free = self.axes.any(axis=1)
        for i, (x, value, slope) in enumerate(zip(points, values, slopes, strict=True)):
            near = _nearest_walls(value, slope, levels[i], most)
            near = near[slope[near].any(axis=1)]
            normals = np.vstack([slope[near], self.axes[free]])
            up = np.r_[levels[i] - value[near], 1 + _BEYOND_FACE - x[free]]
            down = np.r_[levels[i] + value[near], x[free] + _BEYOND_FACE]
            steps[i] = _nearest(aims[i], np.vstack([normals, -normals]), np.r_[up, down])
        return steps


def _nearest_walls(values: Floats, slopes: Floats, level: float, count: int) -> Ints:
    """Return the walls that count, and that the shortest steps would bring to a ``level``."""
    size = np.sqrt(np.einsum("ij,ij->i", slopes, slopes))
    way = (level - np.abs(values)) / np.maximum(size, 1e-6 * size.max() + 1e-300)
    near = np.argpartition(way, min(count, len(way) - 1))[:count]
    return near[np.isfinite(values[near])]


def _around(points: Floats) -> Floats:
    d = points.shape[1]
    return (points[:, None] + _STEP * np.eye(d)).reshape(-1, d)


def _miss(values: Floats) -> Floats:
    """Return how far each point lies beyond its worst wall."""
    return np.fmax.reduce(np.abs(values), axis=1, initial=0.0) - 1


def _nearest(aim: Floats, normals: Floats, room: Floats) -> Floats:
    """Return the point nearest to ``aim`` with ``normals @ point <= room``, or zero if none is.

    This is Lawson and Hanson's least-distance problem, whose dual is non-negative least squares.
    """
    size = np.linalg.norm(normals, axis=1)
    normals, excess = normals / size[:, None], (normals @ aim - room) / size
    if (scale := excess.max()) <= 0:
        return aim
    matrix, last = np.vstack([-normals.T, excess / scale]), np.eye(len(aim) + 1)[-1]
    try:
        residual = matrix @ nnls(matrix, last)[0] - last
    except (RuntimeError, np.linalg.LinAlgError):  # walls so nearly parallel that it cycles
        return 0 * aim
    return aim - scale * residual[:-1] / residual[-1] if residual[-1] < -1e-10 else 0 * aim
