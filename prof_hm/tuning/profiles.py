"""The objective along one parameter or over two, with the others held or fitted again."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.tuning.minimise import Box, descend
from prof_hm.tuning.tune import Tune


def scan_values(tune: Tune, i: int, count: int, rise: float = 0.0, errors: float = 3.0) -> Floats:
    """Return unit values of a parameter, over some errors each way or as far as ``rise``
    reaches."""
    variance = max(
        errors**2 * tune.uncertainty.covariance[i, i],
        1.7 * rise * tune.plain.covariance[i, i],
        1e-18,
    )
    centre, reach = tune.best.point[i], np.sqrt(variance)
    return np.linspace(
        max(centre - reach, tune.box.low[i]), min(centre + reach, tune.box.high[i]), count
    )


def rises(tune: Tune, chosen: Sequence[int], grids: Sequence[Floats], *, profiled: bool) -> Floats:
    """Return the rise above the minimum on a grid of the chosen parameters."""
    at, best, covariance = list(chosen), tune.best.point, tune.plain.covariance
    # Starting on the valley floor of the quadratic approximation saves most of the steps.
    follow = covariance[:, at] @ np.linalg.pinv(covariance[np.ix_(at, at)]) * profiled
    found = []
    for values in product(*grids):
        start = tune.box.clip(best + follow @ (values - best[at]))
        low, high = tune.box.low.copy(), tune.box.high.copy()
        start[at] = low[at] = high[at] = values
        state = (
            descend(tune.objective, Box(low, high), start, precision=0.05)[1]
            if profiled
            else tune.objective(start)
        )
        found.append(state.value - tune.gof)
    return np.reshape(found, [len(grid) for grid in grids])
