"""The tune of each mode of a campaign's region, which has to lie in that region."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prof_hm.core.errors import caution
from prof_hm.matching.match import Match
from prof_hm.results.problem import Problem
from prof_hm.tuning.tune import Tune

_LEAST_MARGIN = 0.01
"""Of the box, around a mode, so that one of a few points leaves room to fit."""
_SHRINKING = (0.5, 0.25, 0.1, 0.03, 0.01)
"""Shares of the way from a mode's best point to its ends, within which a fit is tried in turn."""


def tune_mode(result: Match, mode: Mapping[str, Any], waves: Sequence[Problem]) -> Tune:
    """Return the first fit that the region allows, with the discrepancy of the match.

    The last wave's emulator goes first, since it has learnt from the earlier waves' runs too.
    """
    space, region = result.space, result.region
    best = space.vector(mode["best_point"])
    # A wave knows nothing of a switch's value that it did not run.
    cuts = [cut for cut in region.cuts[::-1] if cut.domain.covers(space.to_unit(best)[None])[0]]
    problems = [waves[cut.number - 1] for cut in cuts]
    low, high = np.array([mode["ranges"][name] for name in space.names]).T

    def fit(problem: Problem, *ends: Any) -> Tune:
        bounds = zip(space.names, *(x.tolist() for x in ends), strict=False)
        limits = {name: a if a == b else (a, b) for name, a, b in bounds} if ends else None
        own = problem.with_discrepancy_of(cuts[0].likelihood)
        own = own.changed(limits=limits).with_data(problem.reference)
        return own.tune(modes=own.model.space.vector(mode["best_point"])[None])

    def allowed(tune: Tune) -> bool:
        return tune.valid and bool(region.contains(tune.parameters)[0])

    # Each of several fits is kept near its mode, or it might slide into a better one.
    margin = np.maximum((high - low) / 2, _LEAST_MARGIN * space.width)
    near = np.maximum(low - margin, space.low), np.minimum(high + margin, space.high)
    for problem in problems:
        for ends in [near] if result.extent.count > 1 else [(), near]:
            if allowed(tune := fit(problem, *ends)):
                return tune
    # At a discrepancy that was set, the bins that shape the region can rule the best fit out.
    for share in (*_SHRINKING, 0.0):
        tune = fit(problems[0], best + share * (low - best), best + share * (high - best))
        if allowed(tune):
            break
    reason = "are set to keep the tune in the region, which rules the free best fit out"
    return replace(tune, notes=(*tune.notes, caution("fit", "limits", reason)))
