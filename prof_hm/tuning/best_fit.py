"""Find the best fit without letting the surrogate's variance lure it away from the data."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.lattice import End
from prof_hm.tuning import uncertainty
from prof_hm.tuning.minimise import Box, Migrad, Minimum, descend, descend_all, find_minima, polish
from prof_hm.tuning.objective import Objective, State

_HARMLESS = 0.3  # standard deviations
_COMBINATIONS = 4  # of whole values, whose minima are listed


def find_best(
    objective: Objective, box: Box, starts: Floats, settings: Migrad, progress: Progress = silent
) -> tuple[Objective, list[Minimum]]:
    """Return the objective that was minimised in the end, and its minima, the lowest first.

    A variance that depends on the parameters lowers chi-square wherever the surrogate is poor:
    on wide ranges its minimum is the corner that the runs know least about. Holding the variance
    at the best fit removes that pull. ``auto`` keeps the floating variance of the paper only if
    the two fits agree; for ``error`` and ``noerror`` it floats, as in Professor.

    Descents hold whole-number parameters, so the starts first move to the best of their values.
    """
    rule = objective.goodness.variance
    plain = objective.goodness.method != "conv" and not objective.model.shifts
    floating = rule == "floating" or (rule == "auto" and plain) or not box.varied.any()

    def fit(start: Floats) -> End:
        point, state = descend(objective, box, start, reweight=not floating)
        return state.value if floating else _deviance(objective, state), point

    if box.whole.any():
        chosen = np.array([point for _, point in box.lattice.search(fit, starts)[:_COMBINATIONS]])
        starts = np.vstack([chosen, np.where(box.free, starts, chosen[0])])
    if floating:
        return objective, find_minima(objective, box, starts, settings, progress)

    ends = descend_all(objective, box, starts, progress, reweight=True)
    ends.sort(key=lambda end: _deviance(objective, end[1]))
    point, state = ends[0]
    floated = descend(objective, box, point)[0] if rule == "auto" else None
    if floated is not None and _agree(objective, box, point, state, floated - point):
        best = polish(objective, box, floated, settings)
    else:
        best = polish(objective.held(state), box, point, settings)
        # Hold it exactly at the end, so that the value reported is the paper's chi-square there.
        objective = objective.held(objective(best.point))
        best = replace(best, state=objective(best.point))
    held = objective.held(best.state)
    others = np.array([end[0] for end in ends[1:] if _elsewhere(box, end[0], point)])
    rivals = find_minima(held, box, others, settings, known=[best])
    return objective, rivals


def log_variance(objective: Objective, state: State) -> float:
    """Return the term that makes -2 log-likelihood of chi-square."""
    counted = np.isfinite(state.variance)
    return float(objective.weight[counted] ** 2 @ np.log(state.variance[counted]))


def _deviance(objective: Objective, state: State) -> float:
    """Return -2 log-likelihood, with the errors scaled up where the fit is poor.

    Unlike chi-square, it can compare fits whose variances differ.
    """
    total = (objective.weight**2).sum()
    misfit = total * (1 + np.log(state.value / total)) if state.value > total else state.value
    return float(np.nan_to_num(misfit + log_variance(objective, state), nan=np.inf))


def _elsewhere(box: Box, a: Floats, b: Floats) -> bool:
    return bool((np.abs(a - b) > 0.01 * box.free).any())


def _agree(objective: Objective, box: Box, point: Floats, state: State, shift: Floats) -> bool:
    """Tell whether a shift of the fit is only a small part of its error."""
    place = objective, box, point, state
    known = (
        uncertainty.calibrated(*place)
        if objective.model.scatter
        else uncertainty.plain(*place, None)
    )
    return bool((np.abs(shift) <= _HARMLESS * np.sqrt(np.diag(known.covariance))).all())
