"""The prior covariance of an emulator: regression terms and a correlated residual.

With s = relevance * warped(x), Eq. (2.2) of the history-matching paper has the covariance

    k(x, x') = a1 (s.s') + a2 (s.s')^2 + a3 (s.s')^3 + a4 exp(-|s - s'|^2 / 2).

The powers are the linear, quadratic and cubic basis functions with a prior variance on their
coefficients, so any number of runs will do. A parameter of zero relevance is inactive.

A block's inputs are the parameters, then any drivers, then the drivers' variances. An error in
a driver moves s, which adds a5 Var[s] to the variance at that one point. With drivers, s also
gets a few weighted sums of its entries, along which the response may change faster.
"""

from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats

DEGREE = 3
_CACHED = 2**14  # covariances that are worked out at once, so that they stay in the cache


def warped(points: Floats, warp: Floats) -> tuple[Floats, Floats]:
    """Map the unit interval to [-1, 1] along a logarithm; return the values and the slopes.

    ``warp`` is the log of the slope at 0 over the slope at 1, and 0 gives a straight line.
    Outside the interval the map goes on along its tangent.
    """
    a = np.where(np.abs(warp) < 1e-9, 1e-9, warp)
    bend, inside = np.expm1(a), points.clip(0.0, 1.0)
    value = bend * inside  # in place from here on, as this is done for every block
    slope = value + 1
    np.divide(2 * bend / a, slope, out=slope)
    np.log1p(value, out=value)
    value *= 2 / a
    value -= 1
    if (inside != points).any():
        value += slope * (points - inside)
    return value, slope


def covariance(dot: Floats, squares: Floats, amplitude: Floats) -> tuple[Floats, Floats]:
    """Return k and its residual term, from s.s' and (s.s + s'.s') / 2."""
    a1, a2, a3, a4 = amplitude[:4]
    residual, value = dot - squares, dot * a3  # in place from here on, to stay in the cache
    np.exp(residual, out=residual)
    residual *= a4
    for amplitude in a2, a1:
        value += amplitude
        value *= dot
    value += residual
    return value, residual


def regression_slope(dot: Floats, amplitude: Floats) -> Floats:
    """Return the derivative of the regression terms with respect to s.s'."""
    a1, a2, a3 = amplitude[:DEGREE]
    return a1 + dot * (2 * a2 + 3 * a3 * dot)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A relevance and a warp for each parameter and driver, and the amplitudes a1 to a4 or a5.

    ``slant`` holds the weights of the sums, flattened.
    """

    relevance: Floats
    warp: Floats
    amplitude: Floats
    slant: Floats = field(default_factory=lambda: np.zeros(0), kw_only=True)

    @property
    def sums(self) -> Floats:
        """The ``slant`` as inputs by sums."""
        return self.slant.reshape(len(self.warp), len(self.slant) // len(self.warp))

    def scaled(self, points: Floats) -> Floats:
        own = warped(points[:, : len(self.warp)], self.warp)[0] * self.relevance
        return np.hstack([own, own @ self.sums]) if self.slant.size else own

    def drivers(self, points: Floats) -> int:
        """Return how many drivers these inputs hold."""
        return points.shape[1] - len(self.warp)

    def blur(self, drivers: int) -> Floats:
        """Return what a unit variance of each driver adds to the variance at a point."""
        return self.amplitude[4:].sum() * self.relevance[len(self.relevance) - drivers :] ** 2

    def blurred(self, points: Floats) -> Floats:
        return points[:, len(self.warp) :] @ self.blur(self.drivers(points))

    def between(self, left: Floats, right: Floats) -> Floats:
        """Return the covariance matrix of two sets of scaled points."""
        active = np.concatenate([self.relevance != 0, self.sums.any(axis=0)])
        left, right = left[:, active], right[:, active]
        halves = (left**2).sum(axis=1)[:, None] / 2, (right**2).sum(axis=1) / 2
        matrix = left @ right.T
        step = 1 + _CACHED // len(right)
        for rows in (slice(start, start + step) for start in range(0, len(left), step)):
            matrix[rows] = covariance(matrix[rows], halves[0][rows] + halves[1], self.amplitude)[0]
        return matrix

    def matrix(self, points: Floats) -> Floats:
        scaled = self.scaled(points)
        matrix = self.between(scaled, scaled)
        matrix[np.diag_indices_from(matrix)] += self.blurred(points)
        return matrix
