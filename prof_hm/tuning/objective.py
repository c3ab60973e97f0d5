"""The goodness of fit and its gradient.

    chi2 = r^T C^-1 r,   r = k f - d,   C = diag(D / w^2) + sum over nuisances of a a^T / rho

D is the data's variance plus k^2 times the surrogate's variance (``conv``), the modelled MC error
squared (``error``) or nothing (``noerror``). Without nuisances this is the sum of w^2 r^2 / D.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.core.target import Target
from prof_hm.surrogates.comparison import Comparison
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.protocol import Tangent
from prof_hm.tuning.covariance import LowRank, Solve, nuisance_weights

METHODS = ("conv", "error", "noerror")
VARIANCES = ("auto", "floating", "held")


def _sigmoid(z: Floats) -> tuple[Floats, Floats]:
    a, b = (0.5 + 0.5 * np.tanh(2.5 * (1 + sign * z)) for sign in (1, -1))
    return 1 - a * b, 5 * a * b * (a - b)


# Each maps a bin's pull to its term and that term's derivative.
ROBUST: dict[str, Callable[[Floats], tuple[Floats, Floats]]] = {
    "chiRegularized": lambda z: (z**2 / (1 + z**2), 2 * z / (1 + z**2) ** 2),
    "tanhChi2": lambda z: (np.tanh(z**2), 2 * z * (1 - np.tanh(z**2) ** 2)),
    "sigmoidChi2": _sigmoid,
}
GOF_FUNCTIONS = ("chi2", "chi2xsec", *ROBUST)


@dataclass(frozen=True)
class Goodness:
    """Which goodness of fit to use.

    A ``method`` of None is ``conv``, or ``error`` for a classic file. ``theory_error`` is in
    percent of the data. ``norm_weights`` divides each weight by the sum over its histogram.
    ``variance`` says whether C follows the parameters or is held at the best fit; see `find_best`.
    """

    method: str | None = None
    function: str = "chi2"
    theory_error: float = 0.0
    norm_weights: bool = False
    variance: str = "auto"


@dataclass(frozen=True, eq=False)
class State:
    """The objective at one point, in unit coordinates.

    ``terms`` are the bins' shares of ``value``. ``mean`` is the prediction before the norm
    ``factor``; ``residual``, ``jacobian`` and ``variance`` (D) are after it. ``solve`` applies
    C^-1, and ``shifts`` holds the generator nuisances' a as columns.
    """

    value: float
    held_gradient: Floats
    through_covariance: Callable[[], Floats] | None
    terms: Floats
    mean: Floats
    factor: Floats
    residual: Floats
    jacobian: Floats
    variance: Floats
    shifts: Floats
    solve: Solve

    @cached_property
    def gradient(self) -> Floats:
        return self.held_gradient + (self.through_covariance() if self.through_covariance else 0.0)

    def curvature(self) -> Floats:
        """Return J^T C^-1 J, half of the Gauss-Newton Hessian."""
        return self.jacobian.T @ self.solve(self.jacobian)


class Objective:
    """Call it with a point of the model's unit cube."""

    def __init__(self, model: Model, target: Target, goodness: Goodness | None = None) -> None:
        goodness = goodness or Goodness()
        method = goodness.method or ("error" if model.classic else "conv")
        if method not in METHODS or goodness.function not in GOF_FUNCTIONS:
            raise InputError(f"choose a method from {METHODS} and a function from {GOF_FUNCTIONS}")
        if goodness.variance not in VARIANCES:
            raise InputError(f"choose a variance from {VARIANCES}")
        if method == "conv" and model.classic:
            raise InputError(
                "a classic ipol file has no surrogate variance for --method conv; "
                "use --method error, or train without --surrogate classic"
            )
        if goodness.function in ROBUST and (target.sources or model.shifts):
            raise InputError(
                f"{goodness.function} sums over independent bins; with variations or correlated "
                "errors use chi2, or add --without-variation all"
            )
        self.goodness = replace(goodness, method=method)
        self.whole, self.target, self.space = model, target, model.space
        self.comparison = Comparison.of(model, target)
        self.model = self.comparison.model
        self.weight = _effective_weights(target, goodness)
        self.theory = (goodness.theory_error / 100 * target.value) ** 2
        self._low_rank = LowRank(self.comparison.sources, self.weight, target.binning.histogram)
        centre = np.full(len(self.space), 0.5)
        middle = self.comparison.shifts(centre, self.model.surrogate.mean(centre[None])[0])
        self.shift_weights = nuisance_weights(middle, self.weight)
        self.frozen: State | None = None

    @property
    def unit(self) -> float:
        """The rise that one standard deviation in one typical bin causes."""
        return float(np.mean(self.weight**2))

    def held(self, state: State | None) -> Objective:
        """Return the objective with C held as it is in ``state``; None lets it float again."""
        other = copy.copy(self)
        other.frozen = state
        return other

    def unweighted(self) -> Objective:
        """Return the same objective with every weight 1."""
        target = replace(self.target, weight=np.ones(len(self.weight)))
        return Objective(self.whole, target, replace(self.goodness, norm_weights=False))

    def _spread(self, point: Floats) -> Tangent:
        """Return the prediction, with the variance that the method puts in the denominator."""
        method = "noerror" if self.frozen else self.goodness.method
        tangent = self.model.surrogate.tangent(point, variance=method == "conv")
        if method == "conv":
            return tangent
        if method == "noerror" or self.model.mc_error is None:
            return Tangent.exact(tangent.mean, tangent.jacobian)
        error = self.model.mc_error.tangent(point, variance=False)
        return replace(
            tangent,
            variance=error.mean**2,
            variance_slope=lambda c: 2 * c * error.mean @ error.jacobian,
        )

    def __call__(self, point: Floats) -> State:
        t, norm, w2 = self._spread(point), self.comparison.norm, self.weight**2
        k = norm.factor(t.mean)
        log_k_slope = norm.log_slope(t.mean, t.jacobian.T).T
        jacobian = k[:, None] * (t.jacobian + t.mean[:, None] * log_k_slope)
        residual = k * t.mean - self.target.value
        data, data_slope = self.comparison.data_variance(k * t.mean)
        if self.frozen:
            variance, shifts, solve = self.frozen.variance, self.frozen.shifts, self.frozen.solve
        else:
            variance = data + self.theory + k**2 * t.variance
            # A bin with no uncertainty at all, such as one that no run filled, says nothing.
            variance = np.where(variance > 0, variance, np.inf)
            shifts = self.comparison.shifts(point, t.mean)
            solve = self._low_rank.solver(variance / w2, shifts / np.sqrt(self.shift_weights))

        if robust := ROBUST.get(self.goodness.function):
            pull = residual / np.sqrt(variance)
            terms, slope = (w2 * x for x in robust(pull))
            by_residual, by_variance = slope / np.sqrt(variance), -slope * pull / (2 * variance)
        else:
            solved = solve(residual)
            terms, by_residual, by_variance = residual * solved, 2 * solved, -(solved**2) / w2

        def through_covariance() -> Floats:
            slope = by_variance * data_slope @ jacobian + t.variance_slope(by_variance * k**2)
            slope += 2 * by_variance * k**2 * t.variance @ log_k_slope
            if self.model.shifts:
                pulls = by_residual / 2 @ shifts / self.shift_weights
                slope -= self._shift_slope(point, t, by_residual, pulls)
            return slope

        return State(
            float(terms.sum()),
            by_residual @ jacobian,
            None if self.frozen else through_covariance,
            terms,
            t.mean,
            k,
            residual,
            jacobian,
            variance,
            shifts,
            solve,
        )

    def _shift_slope(self, point: Floats, t: Tangent, y: Floats, pulls: Floats) -> Floats:
        """Return the gradient of ``y @ shifts @ pulls``."""
        assert self.model.shifts
        if not self.comparison.norm.bins.size:
            return self.model.shifts.slope(point, t.mean, t.jacobian, y, pulls)
        # Through a normalisation the chain is long; differences along the tangent are exact to
        # 1e-9.
        step, shifts = 1e-5, self.comparison.shifts
        ends = [
            [
                y @ shifts(point + h * e, t.mean + h * t.jacobian @ e) @ pulls
                for e in np.eye(len(point))
            ]
            for h in (step, -step)
        ]
        return np.subtract(ends[0], ends[1]) / (2 * step)


def _effective_weights(target: Target, goodness: Goodness) -> Floats:
    """Return the w of the formula above."""
    weight, histogram = target.weight, target.binning.histogram
    if goodness.norm_weights:
        weight = weight / np.bincount(histogram, weight)[histogram]
    if goodness.function != "chi2xsec":
        return weight
    area = (np.bincount(histogram)[histogram] > 1) & (target.value > 0)
    width = np.concatenate([axis.high - axis.low for axis in target.binning.axes])
    share = weight * np.where(area, target.value * width, 1.0)
    # Professor gives discrete bins no area. Where that leaves a histogram nothing, their values
    # count.
    share = np.where(share > 0, share, 1e-30 * weight * target.value)
    first = weight[target.binning.offsets[:-1]][histogram]
    return np.sqrt(first * share / np.bincount(histogram, share)[histogram])
