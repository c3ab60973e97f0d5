"""The mean of finished histograms, for those whose fills cannot be pooled."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prof_hm.core.arrays import ratio
from prof_hm.core.histogram import Histogram


def averaged(parts: Sequence[Histogram], weights: Sequence[float]) -> Histogram:
    """Return the weighted mean of independent estimates of one histogram.

    With each part's sum of event weights, this is exact for a histogram that is divided by that
    sum. The weights do not come from the errors, which would favour downward fluctuations. A part
    has no say in a bin where it has no value, as in an empty bin of a profile.
    """
    value, down, up = np.array([(h.value, h.down, h.up) for h in parts]).transpose(1, 0, 2)
    known = np.isfinite(value)
    share = known * np.array(weights)[:, None]
    total = share.sum(axis=0)
    value, down, up = (np.where(known, x, 0.0) * share for x in (value, down, up))
    sums = value.sum(axis=0), np.hypot.reduce(down), np.hypot.reduce(up)
    mean, below, above = (ratio(x, total, np.nan) for x in sums)
    return Histogram(parts[0].axis, mean, below, above)
