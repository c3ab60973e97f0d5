"""Constrained searches in a region of the unit cube, many at a time.

The region is where every one of some smooth functions, its walls, lies between -1 and 1. A step
aims uphill and is projected into the region as the walls' slopes describe it, which is a polytope.
Where the walls curve, the step is then corrected until it is inside. Only points inside are kept.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from prof_hm.core.arrays import Bools, Floats, Ints, ratio, zeroed
from prof_hm.core.parallel import thread_map

_MARGIN, _ROUGH_MARGIN = 1e-6, 1e-3
"""Steps aim this far inside the walls, so that rounding leaves their ends in the region. The
second suits walls in single precision."""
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
_HEEDED = 4
"""Walls for each parameter with which a projection begins."""
_NUMBERS = 6_000_000
"""Slopes that a thread holds in memory at once."""


@dataclass(frozen=True)
class Goal:
    """The ``height`` of each point and its ``slope``, for the search whose number is beside it."""

    height: Callable[[Floats, Ints], Floats]
    slope: Callable[[Floats, Ints], Floats]


@dataclass(frozen=True, eq=False)
class Climber:
    """Searches among ``walls``, which gives points by walls, with NaN for one that does not count.

    ``slopes`` takes points and marks on their walls, and gives a row for each mark. The columns of
    ``axes`` are steps as long as the region's spread. Nothing moves otherwise, so a parameter whose
    row is zero is held. Searches go in groups that hold so many slopes ``at_once``; walls that
    are slow to call need large ones.
    """

    walls: Callable[[Floats], Floats]
    slopes: Callable[[Floats, Bools], Floats]
    axes: Floats
    at_once: int = _NUMBERS
    margin: float = _MARGIN

    def climb(
        self, starts: Floats, goal: Goal, numbers: Ints, top: float, *, roughly: bool
    ) -> Floats:
        """Return the highest point that each search finds from its start in the region.

        A search that reaches the ``top`` ends there.
        """
        points, effort = starts.copy(), _ROUGHLY if roughly else _CLOSELY
        own = replace(self, margin=_ROUGH_MARGIN) if roughly else self
        if len(starts) and self.axes.size:
            first = self._first_slopes(starts)
            groups = np.array_split(
                np.arange(len(starts)), 1 + len(starts) * first.size // self.at_once
            )

            def one(rows: Ints) -> None:
                slopes = np.repeat(first, len(rows), axis=0)
                points[rows] = own._climb(starts[rows], slopes, goal, numbers[rows], top, *effort)

            thread_map(one, [rows for rows in groups if rows.size])
        return points

    def enter(self, starts: Floats) -> tuple[Floats, Bools]:
        """Move points into the region by a short way, and mark those that got there."""
        if not len(starts):
            return starts, np.zeros(0, bool)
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
        n, values, height = len(points), self.walls(points), goal.height(points, numbers)
        uphill, reach = np.zeros((n, self.axes.shape[1])), np.full(n, _REACH)
        alive, moved = np.flatnonzero(height < top), np.ones(n, dtype=bool)
        for _ in range(rounds):
            if (new := alive[moved[alive]]).size:
                slopes[new] = self._slopes(points[new], values[new], slopes[new])
                uphill[new] = goal.slope(points[new], numbers[new]) @ self.axes
                uphill[new] = ratio(uphill[new], np.linalg.norm(uphill[new], axis=1, keepdims=True))
            aims = reach[alive, None] * uphill[alive]
            steps = self._project(points[alive], values[alive], slopes[alive], aims)
            promising = (steps * uphill[alive]).sum(axis=1) > settled
            if not (alive := alive[promising]).size:
                break
            trial, found = self._settle(
                points[alive], values[alive], slopes[alive], steps[promising], projected=True
            )
            reached = goal.height(trial, numbers[alive])
            moved[alive] = better = (_miss(found) <= 0) & (reached > height[alive])
            won = alive[better]
            points[won], values[won], height[won] = trial[better], found[better], reached[better]
            reach[alive] *= np.where(better, _LONGER, _SHORTER)
            alive = alive[height[alive] < top]
        return points

    def _first_slopes(self, points: Floats) -> Floats:
        """Return all slopes at the first point, which stand in for those of any far wall."""
        wanted = np.ones(self.walls(points[:1]).shape, bool)
        return (self.slopes(points[:1], wanted) @ self.axes).astype("f4")[None]

    def _slopes(self, points: Floats, values: Floats, slopes: Floats) -> Floats:
        """Renew the nearest walls' slopes along the axes, which are points by walls by axes."""
        near = _nearest_walls(values, slopes, 1.0, _FOLLOWED * (self.axes.shape[1] + 2))
        wanted = np.zeros(values.shape, bool)
        np.put_along_axis(wanted, near, True, axis=1)
        wanted &= np.isfinite(values)
        slopes[wanted] = self.slopes(points, wanted) @ self.axes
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
            change, points[out], values[out] = found - values[out], trial, found
            again = (_miss(found) > 0) & steps.any(axis=1)
            if not (left and again.any()):
                break
            # Broyden's update: the slopes learn what the step has shown.
            out, slopes, step = out[again], slopes[again], steps[again, :, None].astype("f4")
            surprise = zeroed(change[again, :, None]).astype("f4") - slopes @ step
            slopes += surprise @ ratio(step, (step**2).sum(axis=1, keepdims=True)).swapaxes(1, 2)
            steps = self._project(points[out], values[out], slopes, 0 * steps[again])
        return points, values

    def _project(self, points: Floats, values: Floats, slopes: Floats, aims: Floats) -> Floats:
        """Return the step nearest to each aim that stays within the cube and the flat walls."""
        level = 1 - self.margin - _OVERSHOOT * np.clip(_miss(values), 0, 1)[:, None].astype(float)
        near = _nearest_walls(values, slopes, level, _NEAREST * (aims.shape[1] + 2))
        rows, free = np.arange(len(points))[:, None], self.axes.any(axis=1)
        faces = np.broadcast_to(self.axes[free], (len(points), *self.axes[free].shape))
        normals, value, x = (
            np.hstack([slopes[rows, near], faces]),
            values[rows, near],
            points[:, free],
        )
        size = np.sqrt(np.einsum("pwa,pwa->pw", normals, normals))
        up = np.hstack([level - value, 1 + _BEYOND_FACE - x])
        down = np.hstack([level + value, x + _BEYOND_FACE])
        # A wall that does not count, or that no step moves, is as good as infinitely far.
        room = np.nan_to_num(np.hstack([ratio(y, size, np.nan) for y in (up, down)]), nan=np.inf)
        normals = ratio(normals, size[:, :, None])
        steps = [*map(_nearest, aims, np.hstack([normals, -normals]), room)]
        return np.reshape(steps, aims.shape)


def _nearest_walls(values: Floats, slopes: Floats, level: Floats | float, count: int) -> Ints:
    """Return for each point the walls that the shortest steps would bring to a ``level``."""
    size = np.sqrt(np.einsum("pwa,pwa->pw", slopes, slopes))
    least = 1e-6 * size.max(axis=1, keepdims=True) + 1e-30
    way = (level - np.abs(values)) / np.maximum(size, least)
    return np.argpartition(way, min(count, way.shape[1] - 1))[:, :count]


def _miss(values: Floats) -> Floats:
    """Return how far each point lies beyond its worst wall."""
    return np.fmax.reduce(np.abs(values), axis=1, initial=0.0) - 1


def _nearest(aim: Floats, normals: Floats, room: Floats) -> Floats:
    """Return the point nearest to ``aim`` with ``normals @ point <= room``, or zero if none is.

    This is Lawson and Hanson's least-distance problem, whose dual is non-negative least squares.
    The ``normals`` have the length 1. Only those that are crossed on the way take part.
    """
    excess, last = normals @ aim - room, np.eye(len(aim) + 1)[-1]
    if (scale := excess.max()) <= 0:
        return aim
    heeded = room <= np.sort(room)[min(_HEEDED * len(aim), len(room) - 1)]
    heeded = heeded & (room < np.inf) | (excess == scale)
    while True:
        matrix = np.vstack([-normals[heeded].T, excess[heeded] / scale])
        try:
            residual = matrix @ nnls(matrix, last)[0] - last
        except (RuntimeError, np.linalg.LinAlgError):  # walls so nearly parallel that it cycles
            return 0 * aim
        if not residual[-1] < -1e-10:
            return 0 * aim
        found = aim - scale * residual[:-1] / residual[-1]
        if not (crossed := (normals @ found > room) & ~heeded).any():
            return found
        heeded |= crossed
