"""The objective along one parameter or over two, with the others held or fitted again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.likelihood.descent import descend
from prof_hm.tuning.tune import Tune, solution_of

_RIVALS = 4  # each costs a fit per grid point, and the worse ones seldom set the profile
_MARGIN = 1.7  # on the variance: the grid reaches 30% beyond a quadratic objective's contour


def scan_values(tune: Tune, i: int, count: int, rise: float = 0.0, errors: float = 3.0) -> Floats:
    """Return unit values of a parameter, over some errors each way or as far as ``rise``
    reaches. A whole-number parameter gets the allowed values nearest to its own."""
    fit = solution_of(tune)
    if fit.box.whole[i]:
        levels = fit.box.lattice.levels[i]
        return np.sort(levels[np.argsort(np.abs(levels - fit.point[i]))[:count]])
    own, plain = fit.reported[i, i], fit.plain.covariance[i, i]
    reach = np.sqrt(max(errors**2 * own, _MARGIN * rise * plain, 1e-18))
    low, high = fit.point[i] - reach, fit.point[i] + reach
    return np.linspace(max(low, fit.box.low[i]), min(high, fit.box.high[i]), count)


def rises(tune: Tune, chosen: Sequence[int], grids: Sequence[Floats], *, profiled: bool) -> Floats:
    """Return the rise above the minimum on a grid of the chosen parameters."""
    fit = solution_of(tune)
    at, best, covariance = list(chosen), fit.point, fit.plain.covariance
    # Starting on the valley floor of the quadratic approximation saves most of the steps.
    follow = covariance[:, at] @ np.linalg.pinv(covariance[np.ix_(at, at)]) * profiled
    # Fitting again takes in the whole values that come close.
    ends, found = [best, *(rival.point for rival in fit.rivals[:_RIVALS])], []
    for values in product(*grids):
        starts = fit.box.clip(np.array([end + follow @ (values - end[at]) for end in ends]))
        low, high = fit.box.low.copy(), fit.box.high.copy()
        starts[:, at] = low[at] = high[at] = values
        box = replace(fit.box, low=low, high=high)
        if profiled:
            states = [descend(fit.objective, box, start, precision=0.05)[1] for start in starts]
        else:
            states = [fit.objective(starts[0])]
        found.append(min(state.value for state in states) - tune.gof)
    return np.reshape(found, [len(grid) for grid in grids])
