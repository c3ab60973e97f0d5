"""A tune as its users get it: a best fit and its errors, in the parameters' own units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.estimate import CURVED, Estimate
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.space import Space
from prof_hm.core.target import Target
from prof_hm.formats.weights import format_weights
from prof_hm.surrogates.model import Model
from prof_hm.tuning.band import PARAMETERS, band_parts, learnt_discrepancy
from prof_hm.tuning.effects import Effects
from prof_hm.tuning.forecast import LIMITING, forecast
from prof_hm.tuning.priors import prior_pulls
from prof_hm.tuning.solution import Solution, errors_of, own_covariance, unit_covariance
from prof_hm.tuning.stage import Stage

Point = Mapping[str, float] | Floats


@dataclass(frozen=True)
class LocalFit:
    """One minimum, in the parameters' own units."""

    parameters: Mapping[str, float]
    errors: Mapping[str, float]
    gof: float
    valid: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Tune(Estimate):
    """A best fit, in the parameters' own units. `tune` and `load_tune` return one.

    Attributes
    ----------
    parameters, errors
        Each parameter's value and 68% error.
    covariance, plain_covariance
        In the order of ``parameters``. The plain one is Minuit's, for a rise of 1.
    local_covariance
        The covariance without its part for non-linearity and other minima. Bands rest on this.
    calibrated
        Whether the errors carry every known error through the fit. If not, they are plain.
    budget, error_scale
        The errors by cause. Added in quadrature, and times the scale for a poor fit, they give
        ``errors``.
    minos, minos_at_limit
        Each parameter's lower (negative) and upper error, if they were asked for, and the sides
        that a limit has cut short.
    chi2, ndof
        The fit's quality: chi-square without weights, and its degrees of freedom. Each prior
        counts in both as one more bin.
    expected_chi2
        What a real run at the tune should give as the sum of (run - data)^2 / (data error^2 + run's
        error^2), if it has ten times the events of a typical training run.
    emulator_limited, emulator_share
        Whether more runs would change the answer. They would if the emulator's error makes up over
        a quarter of the chi-square to expect, or of a parameter's variance; the share is the
        larger. These two and ``expected_chi2`` are None for a classic model.
    gof, valid
        The goodness of fit that was minimised, and whether the minimisation converged.
    band_discrepancy
        The generator's misfit, as `predict` takes it for a band.
    nuisance_pulls
        Each nuisance's fitted value, in its standard deviations.
    prior_pulls
        How far each parameter that has a prior lies from its mean, in its sigmas.
    limits, on_bound, unconstrained
        The limits asked for, and the parameters that end on a bound or that the data leave open.
    held
        The parameters that a later stage has left at the earlier tune. The errors, covariance and
        budget are those of all stages; ``chi2``, ``gof`` and the plain covariance are this one's.
    minima, modes
        Every minimum found, the best first, and the fit from each of `Search`'s ``modes``.
    notes
        What was left out, and warnings.
    problem
        The `Problem` that this solves, if it came from one.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> fit = prof_hm.tune(model, prof_hm.target(model, "ref"))
    >>> list(fit.errors), fit.covariance.shape
    (['p0', 'p1'], (2, 2))
    """

    covariance: Floats
    gof: float
    chi2: float
    band_discrepancy: float
    ndof: int
    plain_covariance: Floats
    calibrated: bool
    nuisance_pulls: Mapping[str, float]
    prior_pulls: Mapping[str, float] = field(default_factory=dict)
    on_bound: tuple[str, ...]
    unconstrained: tuple[str, ...]
    minos_at_limit: Mapping[str, list[str]] = field(default_factory=dict)
    minima: tuple[LocalFit, ...] = ()
    modes: tuple[LocalFit, ...] = ()
    problem: Any = None
    _solution: Solution

    @classmethod
    def of(cls, found: Solution, *, valid: bool = True) -> Self:
        """Give a solution's values in the parameters' own units."""
        space, errors, names = found.space, found.uncertainty, np.array(found.space.names)
        likelihood = found.floating.likelihood
        of_data = found.floating.as_chi2()(found.point).terms.sum()
        expected, share = forecast(found)
        curved = (found.reported - found.covariance) / errors.scale**2
        budget = {**found.budget, **({CURVED: curved} if curved.any() else {})}
        prior, pulls = likelihood.prior, prior_pulls(found.floating, found.point)
        return cls(
            parameters=space.mapping(found.in_own_units(found.point)),
            errors=errors_of(space, found.reported),
            covariance=own_covariance(space, found.reported),
            plain_covariance=own_covariance(space, found.plain.covariance),
            calibrated=found.calibrated,
            budget={cause: errors_of(space, part) for cause, part in budget.items()},
            error_scale=float(errors.scale),
            gof=found.state.value,
            chi2=float(of_data + (prior.chi2(found.point) if prior else 0)),
            expected_chi2=expected,
            emulator_limited=None if share is None else share > LIMITING,
            emulator_share=share,
            band_discrepancy=learnt_discrepancy(likelihood, found.point),
            ndof=len(found.objective.weight) + len(pulls) - int(found.box.varied.sum()),
            valid=valid,
            nuisance_pulls=errors.pulls,
            prior_pulls=pulls,
            limits=found.search.limits,
            on_bound=tuple(names[found.box.touching(found.point)].tolist()),
            unconstrained=tuple(names[found.unconstrained].tolist()),
            notes=found.objective.target.notes,
            _solution=found,
        )

    @property
    def model(self) -> Model:
        return self._solution.floating.whole

    @property
    def target(self) -> Target:
        return self._solution.floating.target

    @property
    def space(self) -> Space:
        return self._solution.space

    @property
    def fitted_histograms(self) -> tuple[str, ...]:
        stage = self._solution.search.stage
        return tuple(
            dict.fromkeys([*(stage.histograms if stage else ()), *self.target.binning.paths])
        )

    @property
    def held(self) -> tuple[str, ...]:
        stage = self._solution.search.stage
        return tuple(stage.held) if stage else ()

    def parameters_at(self, point: Floats) -> dict[str, float]:
        """Name the values of a point, such as an eigentune's."""
        return self.space.mapping(np.asarray(point))

    def predict(self, point: Point | None = None) -> tuple[Floats, Floats]:
        """Return every bin's value and error, scaled as the norm modes ask.

        ``point`` holds values by name or in the model's order, and is the best fit by default.
        An array with a row for each of several points gives a row for each.
        """
        point = self.parameters if point is None else point
        point = self.space.vector(point) if isinstance(point, Mapping) else point
        found = self.model.predict(point)
        factor, rows = self.norm_factor(found.mean), 0 if np.ndim(point) < 2 else ...
        return (found.mean * factor)[rows], (np.sqrt(found.variance) * np.abs(factor))[rows]

    def norm_factor(self, mean: Floats) -> Floats:
        """Return what the norm modes scale the model's prediction by, or each row of many."""
        return self._solution.floating.likelihood.whole_factor(mean)

    def histograms(self, point: Point | None = None) -> dict[str, Histogram]:
        """Return what `predict` does as histograms, by path."""
        return histograms_of(self.model.binning, *self.predict(point))

    def band(self, covariance: Floats) -> dict[str, Histogram]:
        """Return the best fit's prediction, with the errors that a covariance gives it."""
        best, h = self.space.vector(self.parameters), 1e-5
        steps = np.diag(h * self.space.width)
        slopes = self.predict(best + steps)[0] - self.predict(best - steps)[0]
        variance = (slopes * (unit_covariance(self.space, covariance) @ slopes)).sum(axis=0)
        error = np.sqrt(np.maximum(variance, 0.0)) / (2 * h)
        return histograms_of(self.model.binning, self.predict()[0], error)

    def other_errors(self) -> dict[str, Floats]:
        """Return by cause the parts of the best fit's band that are not the parameters'."""
        fit = self._solution
        value, parts = band_parts(self.model, fit.point, fit.covariance, self.band_discrepancy)
        factor = np.abs(ratio(self.predict()[0], value, 1.0))
        return {name: factor * part for name, part in parts.items() if name != PARAMETERS}


def solution_of(tune: Tune) -> Solution:
    """Return the numerical side of a tune, for the steps that go on from it."""
    return tune._solution


def own_effects(tune: Tune) -> Effects:
    """Return a tune's errors by source, in the units and order of its ``parameters``."""
    return tune._solution.effects.through(
        np.eye(len(tune.parameters), len(tune.space)) * tune.space.width
    )


def stage_after(tune: Tune, free: str | Sequence[str], space: Space) -> Stage:
    """Return the stage that goes on from a tune, for a model of this space."""
    stage = Stage.after(tune, own_effects(tune), free, space)
    return replace(stage, weights=weights_of_all_stages(tune))


def weights_of_all_stages(tune: Tune) -> str:
    """Return a weight file of the bins that any stage has fitted. The last to fit one decides."""
    stage = tune._solution.search.stage
    return (stage.weights if stage else "") + format_weights(tune.target, tune.model.binning, {})
