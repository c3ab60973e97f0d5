"""How the parameters act on the matched bins within the region, as in the paper's Figure 3."""

from __future__ import annotations

import numpy as np
from scipy.sparse.csgraph import connected_components

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.matching.match import Match
from prof_hm.surrogates.activity import active, rms_slopes

_POINTS = 40
"""Of the region. Slopes vary slowly over it, so these give a mean square to a few percent."""
_NOTICEABLE = 0.1
"""Of a bin's uncertainty. A smaller effect adds under 1% to its variance, and links nothing."""


def active_effects(result: Match) -> Floats:
    """Return each parameter's effect on each matched bin, or 0 where it is not active.

    The effect is the bin's change, in units of its uncertainty, when the parameter moves by its
    own spread over the region.
    """
    likelihood, points = result.region.likelihood, result.space.to_unit(result.sample)
    error = np.sqrt(np.median(likelihood.departure(points[:_POINTS]).variance, axis=0))
    change = rms_slopes(likelihood.model, points[:_POINTS]) * points.std(axis=0)
    return np.where(active(effect := ratio(change, error[:, None])), effect, 0.0)


def parameter_blocks(effect: Floats) -> list[Ints]:
    """Group the parameters that act together, and noticeably, on some bin."""
    linked = np.abs(effect) >= _NOTICEABLE
    count, label = connected_components(linked.T @ linked)
    return [np.flatnonzero(label == block) for block in range(count)]
