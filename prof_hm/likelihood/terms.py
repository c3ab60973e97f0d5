"""The error terms: every reason why a prediction may differ from the data.

A new one is a subclass of `ErrorTerm` and an entry in `terms_of`. Fits, error budgets, history
matching, posteriors, validation and the report then all have it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.correlations import Source, dense_shifts
from prof_hm.core.errors import InputError
from prof_hm.core.target import Target
from prof_hm.likelihood.normalisation import Normalisation
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import OWN_SHARE
from prof_hm.surrogates.polynomial import monomials
from prof_hm.surrogates.protocol import Prediction, Tangent, influence
from prof_hm.surrogates.shifts import Shifts

SURROGATE = "MC statistics and emulator"


@dataclass(frozen=True, eq=False)
class Predicted:
    """The model at one unit point, or at one per row. Slopes need ``found`` to be a `Tangent`."""

    points: Floats
    found: Prediction | Tangent
    norm: Normalisation

    @cached_property
    def factor(self) -> Floats:
        """The k by which the norm modes scale each bin."""
        return self.norm.factor(self.found.mean)

    @cached_property
    def value(self) -> Floats:
        """The prediction that is set against the data."""
        return self.factor * self.found.mean if self.norm.bins.size else self.found.mean

    @property
    def tangent(self) -> Tangent:
        assert isinstance(self.found, Tangent)
        return self.found

    @cached_property
    def jacobian(self) -> Floats:
        """The slopes of `value`, bins by parameters."""
        return self.moved(self.tangent.jacobian.T).T

    def moved(self, changes: Floats) -> Floats:
        """Return what changes of the model's mean, one per row, do to `value`."""
        if not self.norm.bins.size:
            return changes
        return self.norm.shape_of(self.found.mean, changes) * self.factor

    def scaled_slope(self, by: Floats, variance: Floats, slope: Floats) -> Floats:
        """Return the gradient of ``by @ (k^2 variance)``; ``slope`` is that with k held."""
        log_k = self.norm.log_slope(self.found.mean, self.tangent.jacobian.T)
        return slope + 2 * log_k @ (by * self.factor**2 * variance)


class ErrorTerm:
    """One cause of error in prediction minus data: a diagonal, and a low-rank part.

    The low-rank part is a set of nuisances, each a shift of many bins by one unknown multiple.
    Those that never change are ``sources``. Those that follow the parameters are the `columns`,
    named in ``nuisances``. ``like_runs`` is the share of the diagonal that is really correlated
    between bins as the errors of left-out runs are. An ``envelope``'s shift is a convention, whose
    shape is too rough to fit. A term that is not ``real`` weighs the bins, and moves no fit.
    A ``local`` term's variance in a bin follows nothing but that bin's prediction.
    """

    name: str
    sources: Sequence[Source] = ()
    nuisances: Sequence[str] = ()
    like_runs: Floats | float = 0.0
    envelope = False
    real = True
    local = False

    def diagonal(self, at: Predicted) -> Floats:
        """Return the variance that chi-square takes as independent between bins."""
        return np.zeros(at.found.mean.shape[-1])

    def lean(self, residual: Floats) -> Floats | float:
        """Return what an asymmetric error adds to the diagonal on the side of the residuals."""
        return 0.0

    def columns(self, at: Predicted) -> Floats:
        """Return the shifts at one point, bins by ``nuisances``."""
        return np.zeros((len(at.found.mean), 0))

    def variance(self, at: Predicted) -> Floats:
        """Return each bin's whole variance, that of the low-rank part included."""
        return self.diagonal(at)

    def slope(self, at: Predicted, by: Floats, y: Floats, pulls: Floats) -> Floats | float:
        """Return the gradient of ``by @ diagonal - y @ columns @ pulls``."""
        return 0.0

    def errors(self, at: Predicted, scatter: Floats) -> tuple[Floats, Floats]:
        """Return the real covariance at one point, as independent variances and as columns.

        ``scatter.T @ scatter`` is the correlation of the left-out runs.
        """
        independent, like_runs = self._split(at, scatter, self.diagonal(at))
        sources = dense_shifts(self.sources, len(independent))
        return independent, np.hstack([like_runs, sources, self.columns(at)])

    def _split(self, at: Predicted, scatter: Floats, variance: Floats) -> tuple[Floats, Floats]:
        size = np.sqrt(ratio(variance * self.like_runs, at.factor**2))
        rows = scatter if size.any() else scatter[:0]
        return variance * (1 - self.like_runs), at.moved(rows * size).T


class Fixed(ErrorTerm):
    """An error of each bin by itself that does not depend on the parameters."""

    local = True

    def __init__(self, name: str, error: Floats) -> None:
        self.name, self._variance = name, error**2

    def diagonal(self, at: Predicted) -> Floats:
        return self._variance


class DataError(Fixed):
    """A measurement's independent error, of which the side that faces the prediction counts."""

    def __init__(self, target: Target) -> None:
        super().__init__("data", target.independent)
        self.value, self.skewed = target.value, target.skew.any()
        self._up, self._down = (
            (target.independent + skew) ** 2 - self._variance
            for skew in (target.skew, -target.skew)
        )

    def lean(self, residual: Floats) -> Floats | float:
        return np.where(residual > 0, self._up, self._down) if self.skewed else 0.0

    def errors(self, at: Predicted, scatter: Floats) -> tuple[Floats, Floats]:
        variance, columns = super().errors(at, scatter)
        return variance + self.lean(at.value - self.value), columns


class PseudoDataError(ErrorTerm):
    """The noise of a run that serves as data. It follows the prediction, because the run's own
    errors fluctuate with its values, and are zero in an empty bin."""

    name, local = "data", True

    def __init__(self, model: Model, target: Target, run_factor: float) -> None:
        assert model.noise
        self.noise, self.like_runs = model.noise.fresh(), 1 - model.noise.hidden
        self._own = self.noise.unshared * OWN_SHARE * target.independent**2
        self._share = self.noise.unshared * (1 - OWN_SHARE) * run_factor

    def diagonal(self, at: Predicted) -> Floats:
        return self._own + self._share * self.noise.stated(at.value)

    def slope(self, at: Predicted, by: Floats, y: Floats, pulls: Floats) -> Floats:
        modelled = self._share * self.noise.stated(at.value)
        return by * modelled * self.noise.log_slope(at.value) @ at.jacobian


class SurrogateError(ErrorTerm):
    """The surrogate's own variance, which is MC-Conv-Tune's term.

    Chi-square has that alone. Errors and implausibilities also have any misfit that the left-out
    runs showed beyond it.
    """

    name, local = SURROGATE, True

    def __init__(self, model: Model) -> None:
        self.model = model
        self.like_runs = 1 - model.noise.hidden if model.noise and model.scatter else 0.0

    def diagonal(self, at: Predicted) -> Floats:
        return at.factor**2 * at.found.variance

    def variance(self, at: Predicted) -> Floats:
        scatter, noise, own = self.model.scatter, self.model.noise, at.found.variance
        if scatter and noise and scatter.excess.any():
            own = own + scatter.excess * (own + noise.unshared * noise.stated(at.found.mean))
        return at.factor**2 * own

    @cached_property
    def gain(self) -> Floats:
        """By how much `variance` rises with the surrogate's own, before any norm mode."""
        scatter, noise = self.model.scatter, self.model.noise
        return 1 + scatter.excess if scatter and noise else np.ones(len(self.model.binning), "f4")

    def slope(self, at: Predicted, by: Floats, y: Floats, pulls: Floats) -> Floats:
        return at.scaled_slope(by, at.found.variance, at.tangent.variance_slope(by * at.factor**2))

    def errors(self, at: Predicted, scatter: Floats) -> tuple[Floats, Floats]:
        # The jackknife shows how the runs' noise errs coherently. The rest is like the runs.
        jackknife = influence(self.model.surrogate, at.points).reshape(-1, len(at.factor))
        shown = at.factor**2 * np.einsum("rb,rb->b", jackknife, jackknife)
        rest = np.maximum(self.variance(at) - shown, 0.0)
        independent, like_runs = self._split(at, scatter, rest)
        return independent, np.hstack([at.moved(jackknife).T, like_runs])


class RunError(ErrorTerm):
    """The MC error that one run would state, which Professor takes for the surrogate's."""

    name = SURROGATE

    def __init__(self, model: Model) -> None:
        assert model.mc_error
        self.error = model.mc_error

    def diagonal(self, at: Predicted) -> Floats:
        error = self.error.mean(np.atleast_2d(at.points)).reshape(at.factor.shape)
        return (at.factor * error) ** 2

    def slope(self, at: Predicted, by: Floats, y: Floats, pulls: Floats) -> Floats:
        error = self.error.tangent(at.points, variance=False)
        held = 2 * by * at.factor**2 * error.mean @ error.jacobian
        return at.scaled_slope(by, error.mean**2, held)


class Tolerance(ErrorTerm):
    """The noise of the run by which a tune will be judged, of ``size`` typical runs."""

    name, real = "noise of the final run", False

    def __init__(self, model: Model, size: float) -> None:
        if not model.noise:
            raise InputError("a run size needs the runs' noise; train the default emulator")
        self.noise, self.size = model.noise, size

    def diagonal(self, at: Predicted) -> Floats:
        return at.factor**2 * self.noise.stated(at.found.mean) / self.size

    def slope(self, at: Predicted, by: Floats, y: Floats, pulls: Floats) -> Floats:
        mean = at.found.mean
        held = by * self.diagonal(at) * self.noise.log_slope(mean) @ at.tangent.jacobian
        return at.scaled_slope(by, self.noise.stated(mean) / self.size, held)


class DataSystematic(ErrorTerm):
    """Error sources of the data that one rule correlates."""

    local = True

    def __init__(self, sources: Sequence[Source], size: int) -> None:
        self.name, self.sources, self._variance = f"data {sources[0].rule}", sources, np.zeros(size)
        for source in sources:
            self._variance[source.bins] += source.shift**2

    def variance(self, at: Predicted) -> Floats:
        return self._variance


class Variation(ErrorTerm):
    """A group of the generator's variations, less the data's sources that are tied to them."""

    def __init__(self, shifts: Shifts, target: Target) -> None:
        self.name, self.envelope = f"variation {shifts.groups[0]}", bool(shifts.envelopes)
        self.shifts, self.nuisances = shifts, shifts.names
        self._tied = np.zeros((len(target.bins), len(shifts.names)))
        for source in target.sources:
            if source.rule.variation in shifts.names:
                self._tied[source.bins, shifts.names.index(source.rule.variation)] += source.shift

    def columns(self, at: Predicted) -> Floats:
        return at.moved(self.shifts.at(at.points, at.found.mean).T).T - self._tied

    def variance(self, at: Predicted) -> Floats:
        design = monomials(at.points.shape[-1], self.shifts.order).at(2 * at.points - 1)
        scale, total = self.shifts.scale(at.found.mean), np.zeros_like(at.factor)
        for field, tied in zip(self.shifts.coefficients, self._tied.T, strict=True):
            total += (at.moved(design @ field.T * scale) - tied) ** 2
        return total

    def slope(self, at: Predicted, by: Floats, y: Floats, pulls: Floats) -> Floats:
        mean, jacobian = at.found.mean, at.tangent.jacobian
        if not at.norm.bins.size:
            return -self.shifts.slope(at.points, mean, jacobian, y, pulls)

        # Through a normalisation the chain is long. Differences are exact to 1e-9.
        def along(step: Floats) -> float:
            there = Prediction.exact(mean + jacobian @ step)
            columns = self.columns(replace(at, points=at.points + step, found=there))
            return float(y @ columns @ pulls)

        steps = 1e-5 * np.eye(len(at.points))
        return np.array([along(-step) - along(step) for step in steps]) / 2e-5


def terms_of(
    model: Model, target: Target, method: str, discrepancy: Floats, run_factor: float
) -> Iterator[ErrorTerm]:
    """Yield the error terms of a model that is cut down to a target's bins."""
    if target.pseudo and model.noise:
        yield PseudoDataError(model, target, run_factor)
    else:
        yield DataError(target)
    if method == "conv":
        yield SurrogateError(model)
    elif method == "error" and model.mc_error:
        yield RunError(model)
    if discrepancy.any():
        yield Fixed("discrepancy", discrepancy * target.size)
    for rule in dict.fromkeys(s.rule for s in target.sources if not s.rule.variation):
        yield DataSystematic([s for s in target.sources if s.rule == rule], len(target.bins))
    if shifts := model.shifts:
        yield from (Variation(shifts.only(group), target) for group in dict.fromkeys(shifts.groups))
