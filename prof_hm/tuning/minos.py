"""Asymmetric errors, by MINOS."""

from itertools import compress
from typing import Any

import numpy as np

from prof_hm.core.arrays import ratio
from prof_hm.tuning.minimise import make_minuit
from prof_hm.tuning.solution import Solution

_AT_LIMIT = 1e-4  # of a range


def minos_errors(found: Solution) -> dict[str, Any]:
    """Follow each parameter's profile to the rise that its error stands for.

    Return `Tune`'s ``minos`` and ``minos_at_limit``.
    """
    space, rises, intervals = found.space, found.one_sigma_rise() / found.objective.unit, {}
    if found.search.stage:  # whose errors have the held parameters' too
        rises = rises * ratio(np.diag(found.covariance), np.diag(found.uncertainty.covariance), 1.0)
    cut, settings = {}, found.search.migrad
    minuit = make_minuit(found.objective, found.box, found.point, settings.strategy)
    if found.box.free.any():
        minuit.migrad(settings.max_calls, iterate=settings.max_attempts)
    for i in np.flatnonzero(found.box.free).tolist():
        minuit.errordef = rises[i]
        if not minuit.valid:
            break
        ends, width = minuit.minos(i).merrors[f"x{i}"], float(space.width[i])
        if ends.is_valid or ends.at_lower_limit or ends.at_upper_limit:
            intervals[space.names[i]] = (ends.lower * width, ends.upper * width)
            # MINOS does not always see that it has reached a limit.
            reached = found.point[i] + np.array([ends.lower, ends.upper])
            at = np.abs(reached - [found.box.low[i], found.box.high[i]]) < _AT_LIMIT
            at |= [ends.at_lower_limit, ends.at_upper_limit]
            cut[space.names[i]] = list(compress(("lower", "upper"), at))
    return {"minos": intervals, "minos_at_limit": {n: sides for n, sides in cut.items() if sides}}
