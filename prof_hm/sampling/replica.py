"""A quadratic copy of many walls, for a region that is so small that they hardly bend in it.

Unlike a sketch it holds every wall, and knows its errors. So it can judge the points that are
clearly inside or outside, and take a search most of its way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.parallel import by_bins, in_slices
from prof_hm.sampling.mixture import whitener
from prof_hm.sampling.sketch import regress
from prof_hm.sampling.terms import Singles
from prof_hm.sampling.walls import nth_largest

_PER_TERM, _FEWEST = 3, 300
"""Points that a replica is fitted to."""
_ERRORS = 4
"""A wall is taken to lie within so many of its errors."""
_FARTHEST = 1.5
"""A replica judges no point further from the centre than this many times the usual distance."""


@dataclass(frozen=True, eq=False)
class Replica:
    """``coefficients`` are walls by terms, in whitened coordinates. Each wall has an error, its
    ``miss``, and ``room``: how far it is from 1, over its spread."""

    centre: Floats
    white: Floats
    coefficients: Singles
    miss: Singles
    room: Floats

    @staticmethod
    def points_needed(dimension: int) -> int:
        return max(_PER_TERM * (dimension + 1) * (dimension + 2) // 2, _FEWEST)

    @classmethod
    def fit(cls, points: Floats, values: Floats) -> Replica:
        """Fit the walls' values at some points."""
        centre, white = points.mean(axis=0), whitener(points)
        room = by_bins(lambda x: (1 - np.abs(x.mean(axis=0))) / (x.std(axis=0) + 1e-12), values)
        table = _terms((points - centre) @ white).astype("f4")
        return cls(centre, white, *regress(table, np.asarray(values, "f4")), room)

    @classmethod
    def joined(cls, replicas: Sequence[Replica]) -> Replica:
        """Put together the walls of replicas that were fitted at the same points."""
        by_wall = zip(*((x.coefficients, x.miss, x.room) for x in replicas), strict=True)
        return cls(replicas[0].centre, replicas[0].white, *map(np.concatenate, by_wall))

    def checked(self, points: Floats, values: Floats) -> Replica:
        """Raise the errors to those that other points show."""
        miss = np.sqrt(((self(points) - values) ** 2).mean(axis=0))
        return replace(self, miss=np.maximum(self.miss, miss).astype("f4"))

    def nearest(self, count: int) -> Ints:
        """Return so many walls with the least room, in their own order."""
        return np.sort(np.argsort(self.room)[:count])

    def take(self, walls: Ints) -> Replica:
        by_wall = self.coefficients[walls], self.miss[walls], self.room[walls]
        return Replica(self.centre, self.white, *by_wall)

    def __call__(self, points: Floats) -> Floats:
        terms = _terms(self._whitened(points)).T
        return in_slices(lambda at: terms @ self._doubles[:, at], len(self.miss), len(terms))

    def screened(self, points: Floats, nth: int, real: Callable[[Floats], Floats]) -> Floats:
        """Return walls by which the same points pass as by the ``real`` ones."""
        z = self._whitened(points)
        distance = np.sqrt((z**2).mean(axis=1))
        rows, doubtful = np.flatnonzero(distance <= _FARTHEST), np.ones(len(z), bool)
        own = _terms(z[rows]).astype("f4").T @ self.coefficients.T
        # What a quadratic lacks grows with the cube of the distance.
        margin = np.outer(_ERRORS * np.maximum(distance[rows], 1).astype("f4") ** 3, self.miss)
        least, most = (nth_largest(np.abs(own) + x, nth) for x in (-margin, margin))
        found = np.empty((len(z), len(self.miss)))
        found[rows], doubtful[rows] = own, (least <= 1) & (most >= 1)
        if doubtful.any():
            found[doubtful] = real(points[doubtful])
        return found

    def slopes(self, points: Floats, wanted: Bools) -> Floats:
        """Return a row of slopes for each ``wanted`` wall, point after point."""
        z, (i, j) = _with_one(self._whitened(points)), np.triu_indices(len(self.centre) + 1)
        along = np.vstack([0 * self.centre, self.white.T])
        changes = (x[i, None] * along[j] + x[j, None] * along[i] for x in z.T)
        each = zip(wanted, changes, strict=True)
        return np.vstack([self.coefficients[marks] @ x.astype("f4") for marks, x in each])

    def _whitened(self, points: Floats) -> Floats:
        return (points - self.centre) @ self.white

    @cached_property
    def _doubles(self) -> Floats:
        """A search steps to within a millionth of a wall, which single precision would blur."""
        return self.coefficients.T.astype(float)


def _with_one(z: Floats) -> Floats:
    return np.vstack([np.ones(len(z)), z.T])


def _terms(z: Floats) -> Floats:
    """Return a quadratic's terms, with a column for each point."""
    rows = _with_one(z)
    return np.vstack([row * rows[i:] for i, row in enumerate(rows)])
