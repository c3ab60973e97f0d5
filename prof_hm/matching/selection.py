"""Choose the few bins of each histogram that carry its response (Cumming and Wooff, 2007)."""

from __future__ import annotations

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio

EXPLAINED = 0.95


def principal_variables(values: Floats, explained: float = EXPLAINED) -> Ints:
    """Pick columns until they explain that share of all columns' variance; at least one.

    Each pick has the largest sum of squared covariances with the rest, and is then regressed out.
    Give the values in units of their uncertainty, so that a bin counts by its power to constrain.
    """
    left = values - values.mean(axis=0)
    total = (left**2).sum()
    chosen: list[int] = []
    while len(chosen) < left.shape[1]:
        power = ((left.T @ left) ** 2).sum(axis=0)
        power[chosen] = -1.0
        chosen.append(int(power.argmax()))
        column = left[:, chosen[-1]]
        left = left - np.outer(column, ratio(column @ left, column @ column))
        if (left**2).sum() <= (1 - explained) * total:
            break
    return np.sort(chosen)


def select_outputs(values: Floats, candidates: Ints, histogram: Ints) -> Ints:
    """Return the principal variables of each histogram, among the ``candidates`` columns."""
    groups = np.split(candidates, np.flatnonzero(np.diff(histogram[candidates])) + 1)
    return np.concatenate([bins[principal_variables(values[:, bins])] for bins in groups])
