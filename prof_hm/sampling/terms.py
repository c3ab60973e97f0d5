"""The functions of which a sketch is made, and their slopes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prof_hm.core.arrays import Floats
from prof_hm.sampling.mixture import whitener

Singles = NDArray[np.float32]

_POWERS = 3
"""Powers of each parameter by itself, from the third on, which follow a bend near a bound."""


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

    @classmethod
    def of(cls, points: Floats, crossed: bool) -> Terms:
        none = np.zeros((1 + points.shape[1], points.shape[1]), np.float32)
        width = 2 * points.std(axis=0) + 1e-13
        return cls(points.mean(axis=0), whitener(points), width, crossed, none[0], none[:0])

    @staticmethod
    def count(d: int, crossed: bool) -> int:
        return 1 + d * (1 + _POWERS) + (d * (d + 1) // 2 if crossed else d)

    def standard(self, points: Floats) -> Singles:
        return np.clip((points - self.centre) / self.width, -1e2, 1e2).T.astype("f4", "C")

    def at(self, points: Floats) -> Singles:
        (n, d), u = points.shape, self.standard(points)
        table = np.empty((self.count(d, self.crossed) + len(self.knots), n), np.float32)
        table[0], table[1 : d + 1] = 1, np.clip(self.white.T @ (points - self.centre).T, -1e3, 1e3)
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
        d, u, first = len(self.centre), self.standard(points), len(table) - len(self.knots)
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
        return by_z.T @ self.white.T + by_u.T / self.width
