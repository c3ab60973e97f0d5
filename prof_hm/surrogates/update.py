"""The Bayes Linear update, Eqs. (2.3) and (2.4), for many outputs that share a kernel.

An output's runs have Var[D] = noise * (signal * K + diag(w)), where w holds the runs' relative
MC variances. One eigendecomposition of K then serves every output, whatever its ``signal``.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats

# Signal-to-noise ratios tried, from none to what double precision can resolve.
_SIGNALS = np.exp(np.arange(-9.0, 23.0, 0.25))
_NOISE_FLOOR = 1e-6


@dataclass(frozen=True, eq=False)
class Scales:
    """Each output's most likely ``signal`` and ``noise``, and its negative log-likelihood."""

    signal: Floats
    noise: Floats
    cost: Floats


@dataclass(frozen=True, eq=False)
class Update:
    """A kernel diagonalised over the runs.

    The constant term has an unbounded prior variance: it is estimated by the average with weights
    ``average``, and the rest of the update acts on differences from that average.
    """

    precision: Floats
    average: Floats
    pooled: Floats
    values: Floats
    vectors: Floats

    @classmethod
    def of(cls, matrix: Floats, precision: Floats, *, constant: bool = True) -> Update:
        """Diagonalise ``matrix``. ``precision`` is 1/w, and 0 for a run that takes no part."""
        average = precision / precision.sum() if constant else np.zeros(len(precision))
        pooled, root = matrix @ average, np.sqrt(precision)
        centred = matrix - pooled - (pooled - pooled @ average)[:, None]
        values, vectors = np.linalg.eigh(centred * root * root[:, None])
        vectors *= root[:, None]
        vectors -= np.outer(average, vectors.sum(axis=0))
        return cls(precision, average, pooled, np.maximum(values, 0.0), vectors)

    @property
    def freedom(self) -> int:
        return int(np.count_nonzero(self.precision)) - 1

    def rotate(self, outputs: Floats) -> Floats:
        """Express outputs, runs by columns, in the eigenbasis."""
        return self.vectors.T @ (outputs - self.average @ outputs)

    def damping(self, signal: Floats) -> Floats:
        """Return the share of each eigendirection that is noise, by output."""
        return 1 / (1 + np.outer(self.values, signal))

    def scales(self, outputs: Floats, trust: float = 0.0) -> Scales:
        """Maximise each output's likelihood; ``trust`` counts as that many runs of noise 1."""
        damping = self.damping(_SIGNALS).T
        count = self.freedom + trust
        noise = np.maximum((damping @ self.rotate(outputs) ** 2 + trust) / count, _NOISE_FLOOR)
        cost = (count * np.log(noise) - np.log(damping).sum(axis=1)[:, None]) / 2
        best, column = cost.argmin(axis=0), np.arange(outputs.shape[1])
        return Scales(_SIGNALS[best], noise[best, column], cost[best, column])

    def solve(self, outputs: Floats, signal: Floats) -> Floats:
        """Return Var[D]^-1 (D - E[D]), in units of each output's noise."""
        return self.vectors @ (self.rotate(outputs) * self.damping(signal))

    def inverse_diagonal(self, signal: Floats) -> Floats:
        """Return the diagonal of Var[D]^-1. Its inverse is the leave-one-out variance."""
        return self.vectors**2 @ self.damping(signal)

    def cost_slope(self, outputs: Floats, scales: Scales) -> Floats:
        """Return the derivative of the summed cost with respect to the kernel matrix."""
        solved = self.solve(outputs, scales.signal) * np.sqrt(scales.signal / scales.noise)
        spread = self.vectors * np.sqrt(self.damping(scales.signal) @ scales.signal)
        return (spread @ spread.T - solved @ solved.T) / 2

    def expectation(self, cross: Floats, level: Floats, coefficients: Floats) -> Floats:
        """Eq. (2.3), for ``cross = k(x, runs)`` and ``coefficients = signal * solve(...)``."""
        return level + (cross - self.pooled) @ coefficients

    def variance(self, cross: Floats, own: Floats, prior: Floats, resolved: Floats) -> Floats:
        """Eq. (2.4), less the constant's own variance, for ``own = k(x, x)``.

        ``prior = noise * signal`` and ``resolved = prior * signal * damping(signal)``.
        """
        spread = own - (2 * cross - self.pooled) @ self.average
        seen = (cross - self.pooled) @ self.vectors
        return np.maximum(np.outer(spread, prior) - seen**2 @ resolved, 0.0)
