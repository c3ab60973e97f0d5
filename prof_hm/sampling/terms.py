"""The functions of which a sketch is made, and their slopes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prof_hm.core.arrays import Floats, ratio
from prof_hm.sampling.mixture import whitener

Singles = NDArray[np.float32]

_POWERS = 3
"""Powers of each parameter by itself, from the third on, which follow a bend near a bound."""
_POLE = 0.05
"""A bend stretches the points at one end at most twenty times as much as those in the middle."""


@dataclass(frozen=True, eq=False)
class Bend:
    """A logarithmic scale for each parameter, log(1 + rate * (x - pivot)) / rate.

    A generator often responds far more at one end of a range than at the other.
    """

    pivot: Floats
    rate: Floats

    @classmethod
    def of(cls, points: Floats, slopes: Floats) -> Bend:
        """Even out the size of some slopes between the lowest and the highest third of points."""
        order, third = points.argsort(axis=0), len(points) // 3
        (low, high), (steep, flat) = (
            (x[:third].mean(axis=0), x[-third:].mean(axis=0))
            for x in (np.take_along_axis(y, order, 0) for y in (points, np.abs(slopes)))
        )
        pivot = (low + high) / 2
        rate = ratio(2 * (steep - flat), (steep + flat) * (high - low))
        least, most = (ratio(_POLE - 1 + 0 * x, x - pivot) for x in (points.max(0), points.min(0)))
        return cls(pivot, np.clip(rate, least, most) + 1e-6)

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the bent points and their slopes. Towards the pole the scale goes on straight."""
        wanted = 1 + self.rate * (points - self.pivot)
        held = np.maximum(wanted, _POLE)
        return (np.log(held) + (wanted - held) / _POLE) / self.rate, 1 / held


@dataclass(frozen=True, eq=False)
class Terms:
    """A quadratic in whitened coordinates z, powers of each standardised parameter u, and
    normal bumps about some ``knots`` in ``u * reach``. Unless ``crossed``, the quadratic has only
    the squares of u.

    Arrays have a column for each point. Single precision will do, as a sketch decides nothing.
    """

    centre: Floats
    white: Floats
    width: Floats
    crossed: bool
    reach: Singles
    knots: Singles
    bend: Bend | None

    @classmethod
    def of(cls, points: Floats, crossed: bool, bend: Bend | None = None) -> Terms:
        points = bend.at(points)[0] if bend else points
        none = np.zeros((1, points.shape[1]), np.float32)
        centre, width = points.mean(axis=0), 2 * points.std(axis=0) + 1e-13
        return cls(centre, whitener(points), width, crossed, none[0], none[:0], bend)

    @staticmethod
    def count(d: int, crossed: bool) -> int:
        return 1 + d * (1 + _POWERS) + (d * (d + 1) // 2 if crossed else d)

    def with_bumps(self, knots: Floats, reach: Floats) -> Terms:
        scale = reach.astype("f4")
        return replace(self, reach=scale, knots=self._place(knots)[1].T * scale)

    def _place(self, points: Floats) -> tuple[Floats, Singles, Floats | float]:
        """Return the points bent and centred, u, and the slope of the bend."""
        points, stretch = self.bend.at(points) if self.bend else (points, 1.0)
        points = points - self.centre
        return points, np.clip(points / self.width, -1e2, 1e2).T.astype("f4", "C"), stretch

    def at(self, points: Floats) -> Singles:
        (n, d), (centred, u, _) = points.shape, self._place(points)
        table = np.empty((self.count(d, self.crossed) + len(self.knots), n), np.float32)
        table[0], table[1 : d + 1] = 1, np.clip(self.white.T @ centred.T, -1e3, 1e3)
        z, power, row = table[1 : d + 1], u * u, d + 1
        for _ in range(_POWERS):
            power, row = np.multiply(power, u, out=table[row : row + d]), row + d
        for i in range(d):
            factors = (z[i], z[i:]) if self.crossed else (u[i], u[i : i + 1])
            row += len(np.multiply(*factors, out=table[row : row + len(factors[1])]))
        u *= self.reach[:, None]
        bumps = np.matmul(self.knots, u, out=table[row:])
        bumps -= (u * u).sum(axis=0) / 2
        bumps -= (self.knots**2).sum(axis=1, keepdims=True) / 2
        np.exp(np.maximum(bumps, -20, out=bumps), out=bumps)
        return table

    @cached_property
    def _pairs(self) -> NDArray[np.intp]:
        index = np.zeros(self.white.shape, np.intp)
        index[np.triu_indices(len(index))] = np.arange(len(index) * (len(index) + 1) // 2)
        return np.maximum(index, index.T)

    def slope(self, points: Floats, table: Singles, weights: np.ndarray) -> Floats:
        """Return the gradient at each point of its own weighted sum of the terms."""
        (_, u, stretch), d = self._place(points), len(self.centre)
        first = len(table) - len(self.knots)
        z, by_z, by_u = table[1 : d + 1], weights[1 : d + 1], np.zeros_like(u)
        for k in range(_POWERS, 0, -1):
            by_u = (by_u + (k + 2) * weights[1 + k * d : 1 + (k + 1) * d]) * u
        square, bumps = weights[1 + d * (1 + _POWERS) : first], weights[first:] * table[first:]
        if self.crossed:
            by_z = by_z + np.einsum("ijn,jn->in", square[self._pairs], z)
            by_z += square[np.diag(self._pairs)] * z
        by_u = (by_u + (0 if self.crossed else 2 * square)) * u
        reach = self.reach[:, None]
        by_u += (self.knots.T @ bumps - bumps.sum(axis=0) * u * reach) * reach
        return (by_z.T @ self.white.T + by_u.T / self.width) * stretch
