"""Make a tune: find the minima, then the best one's errors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.errors import FitError, InputError
from prof_hm.core.estimate import CURVED, Estimate
from prof_hm.core.settings import with_settings
from prof_hm.core.target import Target
from prof_hm.likelihood.discrepancy import Discrepancy
from prof_hm.likelihood.objective import Goodness, Objective
from prof_hm.surrogates.model import Model
from prof_hm.tuning import uncertainty
from prof_hm.tuning.best_fit import find_best
from prof_hm.tuning.minimise import Minimum
from prof_hm.tuning.minos import minos_errors
from prof_hm.tuning.noisy_slopes import SLOPES
from prof_hm.tuning.nonlinear import beyond_local
from prof_hm.tuning.priors import weighed
from prof_hm.tuning.remarks import remarks
from prof_hm.tuning.solution import Search, Solution, errors_of
from prof_hm.tuning.tune import LocalFit, Tune, stage_after

_OF_THE_TARGET = """weights pseudo_data correlations ignore_labels average_errors keep_exact
apprentice_bins"""
_ROUNDING = 1e-4  # of a range: how far Professor's six decimals may put a tune beyond its bound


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
            **(minos_errors(found) if minos and best.valid else {}),
            minima=tuple(_local(found, objective, minimum) for minimum in (best, *others)),
            modes=tuple(_local(found, own, minima[0]) for own, minima in modes),
        )
    return replace(result, notes=(*target.notes, *remarks(result, minos)))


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
        best = Minimum(point, objective(point), True)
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
