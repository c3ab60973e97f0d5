"""A whole tune: the minima, the best one's errors, and what the user should know about them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats, Progress, latin_hypercube, silent
from prof_hm.core.errors import FitError, InputError, Note, caution
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.space import Limits, Space
from prof_hm.core.target import Target
from prof_hm.likelihood.descent import Box, descend
from prof_hm.likelihood.objective import ROBUST, Goodness, Objective
from prof_hm.surrogates.model import Model
from prof_hm.tuning import uncertainty
from prof_hm.tuning.best_fit import find_best
from prof_hm.tuning.minimise import Migrad, Minimum, hesse, make_minuit
from prof_hm.tuning.rivals import Rival, find_rivals, rival_notes, spread_of
from prof_hm.tuning.uncertainty import Uncertainty

STARTS = 8


@dataclass(frozen=True, eq=False)
class Search:
    """Where and how to look for the minimum.

    Descents start at the centre and at ``starts - 1`` space-filling points. ``scan`` holds more
    points of the unit cube, of which the best is one more start. Each row of ``modes``, in the
    parameters' own units, starts a fit that is reported by itself.
    """

    limits: Limits = field(default_factory=Limits)
    extrapolate: bool = False
    starts: int = STARTS
    scan: Floats | None = None
    modes: Floats | None = None
    migrad: Migrad = field(default_factory=Migrad)
    seed: int = 0


@dataclass(frozen=True)
class LocalFit:
    """One minimum, in the parameters' own units."""

    parameters: Mapping[str, float]
    errors: Mapping[str, float]
    gof: float
    valid: bool


@dataclass(frozen=True, eq=False)
class Tune:
    """A best fit. Its ``best`` point, ``box`` and ``uncertainty`` are in unit coordinates.

    ``calibrated`` tells whether the errors are the honest ones or those for a rise of 1.
    ``minos`` maps a parameter to its lower (negative) and upper error. ``uncertainty`` is for the
    tune's own whole values; `covariance` and `errors` also cover the ``rivals`` with others.
    """

    objective: Objective
    search: Search
    box: Box
    best: Minimum
    uncertainty: Uncertainty
    plain: Uncertainty
    calibrated: bool
    minima: tuple[LocalFit, ...] = ()
    modes: tuple[LocalFit, ...] = ()
    minos: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    rivals: tuple[Rival, ...] = ()

    @property
    def space(self) -> Space:
        return self.objective.space

    @property
    def parameters(self) -> dict[str, float]:
        return self.parameters_at(self.best.point)

    def parameters_at(self, point: Floats) -> dict[str, float]:
        """Name a unit point's values, with fixed values and bounds exactly as given."""
        low, high = self.search.limits.box(self.space, extrapolate=self.search.extrapolate)
        return self.space.mapping(np.clip(self.space.from_unit(point), low, high))

    @property
    def unit_covariance(self) -> Floats:
        return self.uncertainty.covariance + spread_of(self.rivals, self.best.point, self.box.whole)

    @property
    def covariance(self) -> Floats:
        """In the parameters' own units and in the order of `parameters`."""
        return in_own_units(self.space, self.unit_covariance)

    @property
    def errors(self) -> dict[str, float]:
        return errors_of(self.space, self.unit_covariance)

    @property
    def gof(self) -> float:
        return self.best.state.value

    @property
    def ndof(self) -> int:
        return len(self.objective.weight) - int(self.box.varied.sum())

    @property
    def valid(self) -> bool:
        return self.best.valid

    def one_sigma_rise(self) -> Floats:
        """Return the rise of the profiled objective that each parameter's error stands for."""
        plain = np.diag(self.plain.covariance)
        known = (plain > 0) & ~self.uncertainty.unconstrained
        rise = np.diag(self.uncertainty.covariance) / np.where(known, plain, 1.0)
        return np.where(known, rise, self.objective.unit if self.calibrated else 1.0)

    @property
    def typical_rise(self) -> float:
        """The rise that one standard deviation stands for, in no particular direction."""
        if self.box.free.any():
            return float(np.median(self.one_sigma_rise()[self.box.free]))
        return self.objective.unit * self.uncertainty.scale**2 if self.calibrated else 1.0

    def predict(self, point: Floats) -> tuple[Floats, Floats]:
        """Return every bin's value and error at a unit point, scaled as the norm modes ask."""
        whole, target = self.objective.whole, self.objective.target
        found = whole.unit_predict(point[None])
        mean, factor = found.mean[0], np.ones(len(whole.binning))
        fitted = self.objective.likelihood.norm.factor(mean[target.bins])
        # The unfitted bins of a normalised histogram follow its first normalised bin.
        for i in np.flatnonzero(target.norm)[::-1]:
            factor[whole.binning.histogram == whole.binning.histogram[target.bins[i]]] = fitted[i]
        factor[target.bins] = fitted
        return mean * factor, np.sqrt(found.variance[0]) * np.abs(factor)

    def band(self, covariance: Floats) -> dict[str, Histogram]:
        """Return the best fit's prediction, with the errors that a unit covariance gives it."""
        step = 1e-5 * np.eye(len(covariance))
        slopes = (
            np.array(
                [
                    self.predict(self.best.point + h)[0] - self.predict(self.best.point - h)[0]
                    for h in step
                ]
            )
            / 2e-5
        )
        error = np.sqrt(np.maximum((slopes * (covariance @ slopes)).sum(axis=0), 0.0))
        return histograms_of(self.objective.whole.binning, self.predict(self.best.point)[0], error)

    def histograms(self) -> dict[str, Histogram]:
        """Return the prediction at the best fit."""
        return histograms_of(self.objective.whole.binning, *self.predict(self.best.point))


def in_own_units(space: Space, covariance: Floats) -> Floats:
    """Scale a unit covariance, and add zeros for the constant parameters."""
    return np.pad(covariance * np.outer(space.width, space.width), (0, len(space.constants)))


def errors_of(space: Space, covariance: Floats) -> dict[str, float]:
    """Name the errors of a unit covariance."""
    errors = np.sqrt(np.maximum(np.diag(in_own_units(space, covariance)), 0.0))
    return dict(zip((*space.names, *space.constants), errors.tolist(), strict=True))


def unit_box(space: Space, search: Search) -> Box:
    """Return the bounds of a search."""
    low, high = map(space.to_unit, search.limits.box(space, extrapolate=search.extrapolate))
    return Box(low, high, space.lattice.within(low, high))


def tune(
    model: Model,
    target: Target,
    goodness: Goodness | None = None,
    search: Search | None = None,
    *,
    minos: bool = False,
    plain_errors: bool = False,
    progress: Progress = silent,
) -> Tune:
    """Fit a model to a target. Check ``valid`` before using the result.

    With ``plain_errors``, and for a classic file, the errors are those for a rise of 1.
    """
    search = search or Search()
    objective, box = Objective.of(model, target, goodness), unit_box(model.space, search)
    honest = not plain_errors and model.scatter is not None
    with threadpool_limits(1):
        islands = np.empty((0, len(model.space))) if search.modes is None else search.modes
        modes = [
            find_best(objective, box, start[None], search.migrad)
            for start in model.space.to_unit(islands)
        ]
        starts = np.vstack([*(m[0].point for _, m in modes), _starts(objective, box, search)])
        objective, minima = find_best(objective, box, starts, search.migrad, progress)
        if not np.isfinite(minima[0].state.value):
            raise FitError("the goodness of fit is not finite anywhere tried; check the limits")
        result = at_minimum(objective, search, minima[0], honest=honest)
        intervals = _minos(result) if minos and result.valid else {}
        others = tuple(_local(result, objective, minimum) for minimum in minima)
        by_mode = tuple(_local(result, own, found[0]) for own, found in modes)
    found = replace(result, minima=others, modes=by_mode, minos=intervals)
    return replace(found, notes=(*target.notes, *_remarks(found, minos)))


def restore(objective: Objective, search: Search, point: Floats, *, honest: bool = True) -> Tune:
    """Set a tune up again at its stored unit point, without minimising."""
    box = unit_box(objective.space, search)
    if (np.abs(box.clip(point) - point) > 1e-4).any():
        raise InputError(f"the tune lies outside {search.limits.source}; tune again with them")
    point = box.clip(point)
    if objective.goodness.variance == "held":
        objective = objective.held(objective(point))
    with threadpool_limits(1):
        best = Minimum(point, objective(point), True, make_minuit(objective, box, point, 1))
        result = at_minimum(
            objective, search, best, honest=honest and objective.model.scatter is not None
        )
    return replace(result, notes=objective.target.notes)


def at_minimum(objective: Objective, search: Search, best: Minimum, *, honest: bool) -> Tune:
    """Work out the errors at a minimum."""
    box = unit_box(objective.space, search)
    plain = uncertainty.plain(objective, box, best.point, best.state, hesse(objective, box, best))
    errors = uncertainty.calibrated(objective, box, best.point, best.state) if honest else plain
    found = Tune(objective, search, box, best, errors, plain, honest)
    if not box.whole.any():
        return found
    starts = np.vstack([best.point, _starts(objective, box, search)])
    rivals = find_rivals(objective, box, starts, best.state, found.typical_rise)
    if rivals and honest:
        part = {"other whole values": spread_of(rivals, best.point, box.whole) / errors.scale**2}
        errors = replace(errors, budget={**errors.budget, **part})
    return replace(found, uncertainty=errors, rivals=rivals)


def _starts(objective: Objective, box: Box, search: Search) -> Floats:
    d, names = len(objective.space), objective.space.names
    cube = latin_hypercube(np.random.default_rng(search.seed), search.starts - 1, d)
    # Columns are dealt by name, so that the order of the parameters does not matter.
    starts = box.spread(np.vstack([np.full(d, 0.5), cube[:, np.argsort(np.argsort(names))]]))
    if objective.goodness.function in ROBUST:
        # A robust function is flat far from the data, so chi-square shows it the way.
        guide = Objective(objective.likelihood, replace(objective.goodness, function="chi2"))
        starts = np.vstack([descend(guide, box, starts[0], reweight=True)[0], starts])
    if search.scan is None or not len(search.scan):
        return starts
    return np.vstack([min(box.spread(search.scan), key=lambda x: objective(x).value), starts])


def _local(result: Tune, objective: Objective, minimum: Minimum) -> LocalFit:
    errors = errors_of(result.space, result.uncertainty.covariance)
    if minimum is not result.best:
        place = objective, result.box, minimum.point, minimum.state
        found = (
            uncertainty.calibrated(*place) if result.calibrated else uncertainty.plain(*place, None)
        )
        errors = errors_of(result.space, found.covariance)
    return LocalFit(result.parameters_at(minimum.point), errors, minimum.state.value, minimum.valid)


def _minos(result: Tune) -> dict[str, tuple[float, float]]:
    """Follow each parameter's profile to the rise that its error stands for."""
    minuit, space, intervals = result.best.minuit, result.space, {}
    rises = result.one_sigma_rise() / result.objective.unit
    for i in np.flatnonzero(result.box.free).tolist():
        minuit.errordef = rises[i]
        if not minuit.valid:
            break
        found = minuit.minos(i).merrors[f"x{i}"]
        if found.is_valid or found.at_lower_limit or found.at_upper_limit:
            intervals[space.names[i]] = (found.lower * space.width[i], found.upper * space.width[i])
    minuit.errordef = 1.0
    return intervals


def _remarks(result: Tune, minos: bool) -> list[Note]:
    space, point, box = result.space, result.best.point, result.box
    told = ("parameter", "design")
    notes = [n for n in result.objective.whole.notes if n.kind in told and not n.left_out]
    notes += space.extrapolation_notes(space.from_unit(point))
    notes += rival_notes(result.objective, box, point, result.rivals, result.typical_rise)
    for i, name in enumerate(space.names):
        if result.uncertainty.unconstrained[i]:
            reason = "is not constrained by the data; fix it with --limits, or add observables"
            notes.append(caution("parameter", name, reason))
        elif box.touching(point)[i]:
            value, reach = result.parameters[name], space.width[i] / 2
            reason = (
                f"ends on its bound {value:.6g}, so the minimum may lie beyond it; "
                f"sample {value - reach:.4g} to {value + reach:.4g}, as far as that is physical"
            )
            notes.append(caution("parameter", name, reason))
        if minos and box.free[i] and name not in result.minos:
            notes.append(caution("parameter", name, "MINOS found no interval"))
    close, own = result.gof + 9 * result.typical_rise, result.parameters
    alike = (m for m in result.minima[1:] if all(m.parameters[n] == own[n] for n in space.levels))
    if count := sum(minimum.gof < close for minimum in alike):
        reason = f"{count} more fit about as well, and the errors do not cover them; run match"
        notes.append(caution("fit", "minima", reason))
    faint = result.objective.weight < 1e-10 * result.objective.target.weight
    for name in result.objective.target.binning.names(np.flatnonzero(faint)):
        notes.append(Note("bin", name, "is discrete, so chi2xsec gives it no weight"))
    limits = result.search.limits
    if limits.source != Limits.source and not (limits.bounds or limits.fixed):
        notes.append(caution("file", limits.source, "sets no limit"))
    ends = [space.to_unit(space.vector(fit.parameters)) for fit in result.modes]
    for (i, a), (j, b) in combinations(enumerate(ends, 1), 2):
        if np.abs(a - b).max() < 0.01:
            notes.append(caution("fit", f"from mode {j}", f"ends where that from mode {i} does"))
    if result.ndof < 0:
        notes.append(caution("fit", "bins", "fewer bins than free parameters"))
    if not result.calibrated:
        reason = (
            "are for a rise of 1: they ignore the surrogate's error and are often far too small"
        )
        notes.append(caution("fit", "errors", reason))
    return notes
