"""One polynomial over another in each bin, and the variance of that ratio."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.surrogates.polynomial import Polynomial
from prof_hm.surrogates.protocol import Prediction, Tangent

_SCRIPT = """(s, u) => {
  const q = mean(s.denominator, u);
  return mean(s.numerator, u).map((p, b) => p / Math.max(q[b], s.least ?? -Infinity));
}"""


@dataclass(frozen=True, eq=False)
class Ratio:
    """f = p / q, where q is no less than its ``least``.

    The numerator's own variance is that for a known q. Each of the ``modes`` is one standard
    deviation of an independent error of q: the change of p that comes with it, and that of q.
    These largely cancel in f, so they are subtracted before they are squared.
    """

    numerator: Polynomial
    denominator: Polynomial
    modes: tuple[tuple[Polynomial, Polynomial], ...] = ()

    def mean(self, points: Floats) -> Floats:
        return self.numerator.mean(points) / self.denominator.mean(points)

    def predict(self, points: Floats) -> Prediction:
        p, q = self.numerator.predict(points), self.denominator.mean(points)
        f, square = p.mean / q, p.variance
        x, y = self.numerator.basis.at(points), self.denominator.basis.at(points)
        for dp, dq in self.modes:
            square = square + (x @ dp.coefficients.T - f * (y @ dq.coefficients.T)) ** 2
        return Prediction(f, square / q**2)

    def tangent(self, point: Floats, *, variance: bool = True) -> Tangent:
        p, q = self.numerator.tangent(point, variance=variance), self.denominator.tangent(point)
        f = p.mean / q.mean
        jacobian = (p.jacobian - f[:, None] * q.jacobian) / q.mean[:, None]
        if not variance:
            return Tangent.exact(f, jacobian)
        modes = [(dp.tangent(point), dq.tangent(point)) for dp, dq in self.modes]
        shifts = [dp.mean - f * dq.mean for dp, dq in modes]
        own = (p.variance + sum(shift**2 for shift in shifts)) / q.mean**2

        def variance_slope(c: Floats) -> Floats:
            slope = p.variance_slope(c / q.mean**2) - 2 * c * own / q.mean @ q.jacobian
            for (dp, dq), shift in zip(modes, shifts, strict=True):
                by = 2 * c * shift / q.mean**2
                slope = slope + by @ dp.jacobian - by * f @ dq.jacobian - by * dq.mean @ jacobian
            return slope

        return Tangent(f, own, jacobian, variance_slope)

    def exported(self) -> dict[str, Any]:
        parts = {"numerator": self.numerator, "denominator": self.denominator}
        least = self.denominator.least if np.isfinite(self.denominator.least) else None
        return {"kind": "ratio", "script": _SCRIPT, "least": least, **parts}

    def select(self, bins: Ints) -> Self:
        return replace(
            self,
            numerator=self.numerator.select(bins),
            denominator=self.denominator.select(bins),
            modes=tuple((dp.select(bins), dq.select(bins)) for dp, dq in self.modes),
        )
