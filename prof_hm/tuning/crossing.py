"""Follow a path out from a minimum until the objective has risen by a given amount."""

from collections.abc import Callable

import numpy as np

FURTHEST = 2.0  # ranges that a parameter without bounds may move; no surrogate reaches further
_GROWTH = 1.5  # of each trial step, small enough not to jump a ridge into the next valley
_MOST_STEPS = 100


def first_crossing(
    rise_at: Callable[[float], float], wanted: float, end: float, precision: float
) -> float:
    """Return the first t at which the rise is ``wanted``, or ``end`` if it never is.

    A parabola would cross at t = 1. The root of the rise is nearly linear in t, so interpolating
    that between the nearest points on both sides needs few steps.
    """

    def excess(t: float) -> float:
        return min(np.sqrt(max(rise_at(t), 0.0) / wanted), 1e3) - 1

    inner, below, t = 0.0, -1.0, min(0.5, end)
    while (above := excess(t)) < 0:
        if t == end:
            return end
        inner, below, t = t, above, min(_GROWTH * t, end)
    for _ in range(_MOST_STEPS):
        if abs(above) < precision or abs(t - inner) < 1e-3 * precision * t:
            break
        found = excess(between := t - above * (t - inner) / (above - below))
        if found * above < 0:
            inner, below = t, above
        else:  # the Anderson-Bjorck rule, so that the far side moves too
            below *= max(1 - found / above, 0.0) or 0.5
        t, above = between, found
    return float(t)
