"""A whole tune: the minima, the best one's errors, and what the user should know about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, compress
from typing import Any, Self

import numpy as np
from iminuit import Minuit
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats, Progress, ratio, silent
from prof_hm.core.errors import FitError, InputError, Note, caution
from prof_hm.core.estimate import CURVED, Estimate
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.settings import with_settings
from prof_hm.core.space import Limits, Space
from prof_hm.core.target import Target
from prof_hm.formats.weights import format_weights
from prof_hm.likelihood.discrepancy import Discrepancy
from prof_hm.likelihood.objective import Goodness, Objective
from prof_hm.surrogates.model import Model
from prof_hm.tuning import uncertainty
from prof_hm.tuning.band import PARAMETERS, band_parts, learnt_discrepancy
from prof_hm.tuning.best_fit import find_best
from prof_hm.tuning.effects import Effects
from prof_hm.tuning.forecast import LIMITING, forecast
from prof_hm.tuning.minimise import Minimum, make_minuit
from prof_hm.tuning.noisy_slopes import SLOPES
from prof_hm.tuning.nonlinear import beyond_local, nonlinear_notes
from prof_hm.tuning.priors import prior_notes, prior_pulls, weighed
from prof_hm.tuning.rivals import CLOSE, rival_notes
from prof_hm.tuning.solution import Search, Solution, errors_of, own_covariance, unit_covariance
from prof_hm.tuning.stage import Stage

Point = Mapping[str, float] | Floats

_OF_THE_TARGET = "weights pseudo_data correlations ignore_labels average_errors keep_exact"
_SAME_PLACE = 0.01  # of each range: closer than runs are ever placed
_ROUNDING = 1e-4  # of a range: how far Professor's six decimals may put a tune beyond its bound
_NO_WEIGHT = 1e-10  # of a bin's given weight; chi2xsec leaves a discrete bin about 1e-15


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
        The goodness of fit that was minimised, and whether MIGRAD converged.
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
        unweighted = Objective(likelihood, weight=np.ones(len(likelihood.target.bins)))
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
            chi2=float(
                unweighted(found.point).terms.sum() + (prior.chi2(found.point) if prior else 0)
            ),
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
        """
        point = self.parameters if point is None else point
        point = self.space.vector(point) if isinstance(point, Mapping) else point
        found = self.model.predict(point)
        factor = self.norm_factor(found.mean[0])
        return found.mean[0] * factor, np.sqrt(found.variance[0]) * np.abs(factor)

    def norm_factor(self, mean: Floats) -> Floats:
        """Return what the norm modes scale the model's prediction by, or each row of many."""
        target, histogram, factor = self.target, self.model.binning.histogram, np.ones(mean.shape)
        fitted = self._solution.floating.likelihood.norm.factor(mean[..., target.bins])
        # The unfitted bins of a normalised histogram follow its first normalised bin.
        for i in np.flatnonzero(target.norm)[::-1]:
            factor[..., histogram == histogram[target.bins[i]]] = fitted[..., i, None]
        factor[..., target.bins] = fitted
        return factor

    def histograms(self, point: Point | None = None) -> dict[str, Histogram]:
        """Return what `predict` does as histograms, by path."""
        return histograms_of(self.model.binning, *self.predict(point))

    def band(self, covariance: Floats) -> dict[str, Histogram]:
        """Return the best fit's prediction, with the errors that a covariance gives it."""
        best, h = self.space.vector(self.parameters), 1e-5
        steps = np.diag(h * self.space.width)
        slopes = np.array([self.predict(best + x)[0] - self.predict(best - x)[0] for x in steps])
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


def tune(
    model: Model,
    target: Target,
    goodness: Goodness | None = None,
    search: Search | None = None,
    *,
    earlier: Tune | None = None,
    free: str | Sequence[str] = (),
    minos: bool = False,
    plain_errors: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Tune:
    """Fit a model to data, with errors that include the surrogate's.

    Parameters
    ----------
    model, target
        A model, and the data that `target` has lined up with it.
    goodness, search
        Which goodness of fit to minimise, and where and how.
    earlier, free
        For a later stage: a tune of the same parameters, and the names or patterns of those to fit.
        The others stay at that tune's values, and bring their errors and correlations.
    minos
        Also find asymmetric errors.
    plain_errors
        Give Minuit's errors for a rise of 1, as a classic file always does.
    progress
        Is called with a step's name, how much of it is done, and its size.
    **settings
        Any field of `Goodness` or `Search`, such as ``discrepancy="5%"`` or ``priors="file"``.

    Returns
    -------
    Tune
        Check its ``valid`` and read its ``notes`` before using it.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> target = prof_hm.target(model, "ref")
    >>> fit = prof_hm.tune(model, target, discrepancy="5%", limits={"p1": 0.6})
    >>> fit.valid, fit.parameters["p1"], fit.errors["p1"]
    (True, 0.6, 0.0)
    >>> later = prof_hm.tune(model, target, earlier=prof_hm.tune(model, target), free="p0")
    >>> later.held, later.errors["p1"] > 0
    (('p1',), True)
    """
    for name in settings.keys() & _OF_THE_TARGET.split():
        raise InputError(f"tune takes no {name}; give target(model, data, {name}=...)")
    goodness, search = with_settings(settings, goodness or Goodness(), search or Search())
    if (earlier is None) == bool(free):
        raise InputError("a later stage needs both: earlier=TUNE, and the parameters to free")
    if earlier:
        search = replace(search, stage=stage_after(earlier, free, model.space))
    for rule in Discrepancy.rules(goodness.discrepancy):
        if len(rule.shares) > 1:
            raise InputError(f"the discrepancy {rule} has a value per wave; give a tune one value")
    objective, box = Objective.of(model, target, goodness), search.box(model.space)
    with threadpool_limits(1):
        starts = search.starting_points(objective)
        objective, starts = weighed(objective, search, starts, not plain_errors)
        islands = np.empty((0, len(model.space))) if search.modes is None else search.modes
        modes = [
            find_best(objective, box, start[None], search.migrad)
            for start in model.space.to_unit(islands)
        ]
        starts = np.vstack([*(m[0].point for _, m in modes), starts])
        objective, (best, *others) = find_best(objective, box, starts, search.migrad, progress)
        if not np.isfinite(best.state.value):
            raise FitError("the goodness of fit is not finite anywhere tried; check the limits")
        found = Solution.at(objective, search, best, not plain_errors)
        curved = beyond_local(found, others)
        if search.stage:
            curved = np.maximum(curved, search.stage.bends(model.space, box, found.state))
        found = replace(found, curved=curved)
        result = replace(
            Tune.of(found, valid=best.valid),
            **(_minos(found, best.minuit) if minos and best.valid else {}),
            minima=tuple(_local(found, objective, minimum) for minimum in (best, *others)),
            modes=tuple(_local(found, own, minima[0]) for own, minima in modes),
        )
    return replace(result, notes=(*target.notes, *_remarks(result, minos)))


def restore(
    objective: Objective,
    search: Search,
    point: Floats,
    calibrated: bool = True,
    stored: Estimate | None = None,
) -> Tune:
    """Set a tune up again at its stored unit point, without minimising or scanning.

    What its errors took from the likelihood comes from the ``stored`` budget. If that has no line
    for a polynomial's slopes, they get none.
    """
    box = search.box(objective.space)
    if (np.abs(box.clip(point) - point) > _ROUNDING).any():
        raise InputError(f"the tune lies outside {search.limits.source}; tune again with them")
    point = box.clip(point)
    if objective.goodness.variance == "held":
        objective = objective.held(objective(point))
    with threadpool_limits(1):
        best = Minimum(point, objective(point), True, make_minuit(objective, box, point, 1))
        slopes, space = not stored or SLOPES in stored.budget, objective.space
        found = Solution.at(objective, search, best, calibrated, slopes)
        if stored and (line := stored.budget.get(CURVED)):
            curved = np.array([line[name] for name in space.names]) * stored.error_scale
            found = replace(found, curved=curved / space.width)
        return Tune.of(found)


def _local(found: Solution, objective: Objective, minimum: Minimum) -> LocalFit:
    errors, place = found.uncertainty, (objective, found.box, minimum.point, minimum.state)
    if minimum.point is not found.point:
        errors = (
            uncertainty.calibrated(*place) if found.calibrated else uncertainty.plain(*place, None)
        )
    values = found.space.mapping(found.in_own_units(minimum.point))
    stage, covariance = found.search.stage, errors.covariance
    if stage and minimum.point is found.point:
        covariance = found.reported
    elif stage:
        covariance = covariance + stage.brought(found.space, found.box, minimum.state).covariance
    named = errors_of(found.space, covariance)
    return LocalFit(values, named, minimum.state.value, minimum.valid)


def _minos(found: Solution, minuit: Minuit) -> dict[str, Any]:
    """Follow each parameter's profile to the rise that its error stands for."""
    space, rises, intervals = found.space, found.one_sigma_rise() / found.objective.unit, {}
    if found.search.stage:  # whose errors have the held parameters' too
        rises = rises * ratio(np.diag(found.covariance), np.diag(found.uncertainty.covariance), 1.0)
    cut = {}
    for i in np.flatnonzero(found.box.free).tolist():
        minuit.errordef = rises[i]
        if not minuit.valid:
            break
        ends, width = minuit.minos(i).merrors[f"x{i}"], float(space.width[i])
        if ends.is_valid or ends.at_lower_limit or ends.at_upper_limit:
            intervals[space.names[i]] = (ends.lower * width, ends.upper * width)
            # MINOS does not always see that it has reached a limit.
            reached = found.point[i] + np.array([ends.lower, ends.upper])
            at = np.abs(reached - [found.box.low[i], found.box.high[i]]) < _ROUNDING
            at |= [ends.at_lower_limit, ends.at_upper_limit]
            cut[space.names[i]] = list(compress(("lower", "upper"), at))
    return {"minos": intervals, "minos_at_limit": {n: sides for n, sides in cut.items() if sides}}


def _remarks(result: Tune, minos: bool) -> list[Note]:
    found, space, target, limits = result._solution, result.space, result.target, result.limits
    kinds = ("parameter", "design", "approximation")
    notes = [n for n in result.model.notes if n.kind in kinds and not n.left_out]
    notes += space.extrapolation_notes(space.from_unit(found.point))
    notes += prior_notes(found)
    if stage := found.search.stage:
        notes += stage.remarks(result)
    notes += rival_notes(found.objective, found.box, found.point, found.rivals, found.typical_rise)
    for i, name in enumerate(space.names):
        if name in result.unconstrained:
            reason = (
                "is not constrained by the data; fix it with --limits, or add observables or "
                "--priors"
            )
            notes.append(caution("parameter", name, reason))
        elif name in result.on_bound:
            value, reach = result.parameters[name], space.width[i] / 2
            reason = (
                f"ends on its bound {value:.6g}, so the minimum may lie beyond it; "
                f"sample {value - reach:.4g} to {value + reach:.4g}, as far as that is physical, "
                "or give it a prior"
            )
            notes.append(caution("parameter", name, reason))
        if minos and found.box.free[i] and name not in result.minos:
            notes.append(caution("parameter", name, "MINOS found no interval"))
        if sides := " and ".join(result.minos_at_limit.get(name, ())):
            reason = f"a limit cuts its {sides} MINOS error short, so the real one is larger"
            notes.append(caution("parameter", name, reason))
    close, own = result.gof + CLOSE**2 * found.typical_rise, result.parameters
    alike = (m for m in result.minima[1:] if all(m.parameters[n] == own[n] for n in space.levels))
    notes += nonlinear_notes(found)
    if count := sum(minimum.gof < close for minimum in alike):
        cover = "cover" if result.calibrated else "do not cover"
        reason = (
            f"{count} more fit about as well, and the errors {cover} them; run posterior to see "
            "them all, or choose one with --limits"
        )
        notes.append(caution("fit", "minima", reason))
    faint = found.objective.weight < _NO_WEIGHT * target.weight
    for name in target.binning.names(np.flatnonzero(faint)):
        notes.append(Note("bin", name, "is discrete, so chi2xsec gives it no weight"))
    if limits.source != Limits.source and not (limits.bounds or limits.fixed):
        notes.append(caution("file", limits.source, "sets no limit"))
    ends = [space.to_unit(space.vector(fit.parameters)) for fit in result.modes]
    for (i, a), (j, b) in combinations(enumerate(ends, 1), 2):
        if np.abs(a - b).max() < _SAME_PLACE:
            notes.append(caution("fit", f"from mode {j}", f"ends where that from mode {i} does"))
    if result.ndof < 0:
        notes.append(caution("fit", "bins", "fewer bins than free parameters"))
    if not result.calibrated:
        reason = (
            "are for a rise of 1: they ignore the surrogate's error and are often far too small"
        )
        notes.append(caution("fit", "errors", reason))
        reason = "is in neither the fit nor these errors; --fit-envelopes puts it in both"
        notes += [caution("envelope", term.name, reason) for term in found.objective.offset]
    return notes
