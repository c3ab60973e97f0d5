"""Find the best fit without letting the surrogate's variance lure it away from the data."""

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.likelihood.descent import Box, Reached, descend, descend_all
from prof_hm.likelihood.objective import Objective, State
from prof_hm.tuning import uncertainty
from prof_hm.tuning.minimise import Migrad, Minimum, find_minima, polish

_HARMLESS = 0.3  # standard deviations


def find_best(
    objective: Objective, box: Box, starts: Floats, settings: Migrad, progress: Progress = silent
) -> tuple[Objective, list[Minimum]]:
    """Return the objective that was minimised in the end, and its minima, the best first.

    A variance that depends on the parameters lowers chi-square wherever the surrogate is poor:
    on wide ranges its minimum is the corner that the runs know least about. Holding the variance
    at the best fit removes that pull. ``auto`` keeps the floating variance of the paper only if
    the two fits agree; for ``error`` and ``noerror`` it floats, as in Professor.
    """
    rule = objective.goodness.variance
    plain = objective.goodness.method != "conv" and not objective.shift_weights.size
    floating = rule == "floating" or (rule == "auto" and plain) or not box.varied.any()

    ends = descend_all(objective, box, starts, progress, reweight=not floating)
    if floating:
        return objective, find_minima(objective, box, ends, settings)

    point, state = ends[0]
    if rule == "auto" and (floated := _floated(objective, box, point, state)):
        best = polish(objective, box, floated, settings)
        held = objective.held(best.state)
    else:
        best = polish(objective.held(state), box, ends[0], settings)
        # Hold it exactly at the end, so that the value reported is the paper's chi-square there.
        held = objective = objective.held(objective(best.point))
        best = replace(best, state=held(best.point))
    elsewhere = [end for end, _ in ends[1:] if (np.abs(end - point) > 0.01 * box.free).any()]
    others: list[Reached] = []
    for end in elsewhere:
        others.append(descend(held, box, end, [(best.point, best.state), *others]))
    others.sort(key=lambda end: end[1].value)
    return objective, find_minima(held, box, others, settings, known=[best])


def _floated(objective: Objective, box: Box, point: Floats, state: State) -> Reached | None:
    """Return the fit with a floating variance, if that moves it by a small part of its error."""
    place = objective, box, point, state
    known = (
        uncertainty.calibrated(*place, known_only=True)
        if objective.model.scatter
        else uncertainty.plain(*place, None)
    )
    near = _HARMLESS * np.sqrt(np.diag(known.covariance))
    low, high = np.clip([point - 2 * near, point + 2 * near], box.low, box.high)
    end = descend(objective, replace(box, low=low, high=high), point)
    return end if (np.abs(end[0] - point) <= near).all() else None
