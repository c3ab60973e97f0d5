"""Asymmetric errors, as MINOS defines them: where each parameter's profile has risen enough."""

from typing import Any

import numpy as np

from prof_hm.core.arrays import ratio
from prof_hm.likelihood.descent import descend
from prof_hm.tuning.crossing import FURTHEST, first_crossing
from prof_hm.tuning.solution import Solution

_PRECISION = 1e-3  # of an error, and of the rise that it stands for


def minos_errors(fit: Solution) -> dict[str, Any]:
    """Return `Tune`'s ``minos`` and ``minos_at_limit``, for the rise that each error stands for."""
    space, rises, intervals, cut = fit.space, fit.one_sigma_rise(), {}, {}
    if fit.search.stage:  # whose errors have the held parameters' too
        rises = rises * ratio(np.diag(fit.covariance), np.diag(fit.uncertainty.covariance), 1.0)
    for i in np.flatnonzero(fit.box.free).tolist():
        walls = {"lower": fit.box.low[i] - fit.point[i], "upper": fit.box.high[i] - fit.point[i]}
        ends = [_reach(fit, i, rises[i], wall) for wall in walls.values()]
        if np.isfinite(ends).all():
            intervals[name := space.names[i]] = tuple(x * float(space.width[i]) for x in ends)
            cut[name] = [side for side, x in zip(walls, ends, strict=True) if x == walls[side]]
    return {"minos": intervals, "minos_at_limit": {n: sides for n, sides in cut.items() if sides}}


def _reach(fit: Solution, i: int, rise: float, wall: float) -> float:
    """Return the shift towards a wall at which a profile has risen, or else the wall's own."""
    objective, plain = fit.objective, fit.plain.covariance
    if not (wall and plain[i, i] > 0 and rise > 0):
        return wall
    step, known = np.sign(wall) * plain[i] * np.sqrt(rise / plain[i, i]), {0.0: fit.point}

    def rise_at(t: float) -> float:
        # Each fit starts on the floor of the valley, as far as that is known.
        near = min(known, key=lambda other: abs(other - t))
        heading = (known[near] - fit.point) / near if near else step
        start = known[near] + (t - near) * heading
        within = fit.box.fixing(i, fit.point[i] + t * step[i])
        precision = _PRECISION * rise / objective.unit
        known[t], state = descend(objective, within, start, precision=precision / 10)
        return float(np.nan_to_num(state.value - fit.state.value, nan=np.inf))

    end = abs((wall if np.isfinite(wall) else FURTHEST) / step[i])
    t = first_crossing(rise_at, rise, end, _PRECISION)
    return wall if t == end else float(t * step[i])
