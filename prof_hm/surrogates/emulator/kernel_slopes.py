"""How a kernel's matrix changes with each of its numbers.

Their order is log relevance, warp, log amplitude and slant.
"""

from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.surrogates.emulator.kernel import DEGREE, Kernel, regression_slope, warped

_STEP = 1e-6


class KernelSlopes:
    """The derivatives of ``kernel.matrix(points)``, which are too many to form one by one.

    A relevance, a warp or a slant moves each point's s by some e along one direction, on which s
    has the coordinate t. The matrix then changes by
    ``through * (e t' + t e') - residual * (e t + (e t)')``.
    """

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        d, s = len(kernel.warp), kernel.scaled(points)
        self.kernel, self.s, places = kernel, s, points[:, :d]
        bent = warped(places, kernel.warp + _STEP)[0] * kernel.relevance - s[:, :d]
        self.bending = bent / _STEP
        self.blurs = points[:, d:] * kernel.blur(kernel.drivers(points))
        dot, half = s @ s.T.copy(), (s**2).sum(axis=1) / 2
        self.residual = dot - half
        self.residual -= half[:, None]
        np.exp(self.residual, out=self.residual)
        self.residual *= kernel.amplitude[DEGREE]
        self.through = regression_slope(dot, kernel.amplitude)
        self.through += self.residual
        self.powers = dot, (square := dot * dot), square * dot

    def pull_back(self, weight: Floats, by_run: Floats | None = None) -> Floats:
        """Return the gradient of ``sum(weight * matrix)`` for a symmetric ``weight``.

        Where a driver errs alike for several points, ``by_run`` sums their rows of ``weight``.
        """
        kernel, s, d = self.kernel, self.s, len(self.kernel.warp)
        pull = np.einsum("ij,ij->i", weight, self.residual)
        by_s = 2 * ((weight * self.through) @ s - pull[:, None] * s)
        by_own = by_s[:, :d] + by_s[:, d:] @ kernel.sums.T
        by_blur = (weight if by_run is None else by_run).diagonal() @ self.blurs
        by_relevance = (by_own * s[:, :d]).sum(axis=0)
        by_relevance[d - len(by_blur) :] += 2 * by_blur
        by_power = kernel.amplitude[:DEGREE] * [np.vdot(weight, x) for x in self.powers]
        by_rest = [pull.sum(), by_blur.sum()][: len(kernel.amplitude) - DEGREE]
        by_warp, by_slant = (by_own * self.bending).sum(axis=0), s[:, :d].T @ by_s[:, d:]
        return np.concatenate([by_relevance, by_warp, by_power, by_rest, by_slant.ravel()])

    def times(self, rows: Floats, precision: type[Any] = np.float64) -> Floats:
        """Return each derivative times each of the ``rows``: rows by numbers by points."""
        kernel, d, n = self.kernel, len(self.kernel.warp), len(self.s)
        s, bending, sums, through, residual, a = (
            np.ascontiguousarray(x, precision)
            for x in (self.s.T, self.bending.T, kernel.sums, self.through, self.residual, rows)
        )

        def applied(matrix: Floats, factors: Floats) -> Floats:
            return ((a[:, None] * factors).reshape(-1, n) @ matrix).reshape(len(a), -1, n)

        # Relevances and warps act along one table of directions, and slants along the sums.
        table, k = np.vstack([s[:d], bending, s[:d] + sums @ s[d:], s[d:]]), sums.shape[1]
        each = np.arange(d)
        e = np.concatenate([each, d + each, each.repeat(k)])
        t = np.concatenate([2 * d + each, 2 * d + each, 3 * d + np.arange(d * k) % max(k, 1)])
        moved, both, pull = applied(through, table), table[e] * table[t], a @ residual
        found = table[e] * moved[:, t]
        found += table[t] * moved[:, e]
        found -= both * pull[:, None]
        found -= applied(residual, both)
        blurs = rows[:, None] * self.blurs.T
        found[:, d - blurs.shape[1] : d] += 2 * blurs
        terms = [size * rows @ x for size, x in zip(kernel.amplitude, self.powers, strict=False)]
        terms += [pull, blurs.sum(axis=1)][: len(kernel.amplitude) - DEGREE]
        parts = found[:, : 2 * d], np.stack(terms, axis=1), found[:, 2 * d :]
        return np.concatenate(parts, axis=1, dtype=precision)
