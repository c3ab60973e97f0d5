"""Choose the few bins of each histogram that carry its response (Cumming and Wooff, 2007)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.matching.cut import Cut

EXPLAINED = 0.95
"""The share of a histogram's variation that its chosen bins must explain, as in the paper."""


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


def informative(cut: Cut, cloud: Floats, best: Floats) -> Cut:
    """Keep each histogram's principal variables over a cloud of unit points, and any bin that
    even the ``best`` point does not match."""
    found = cut.likelihood.departure(cloud)
    values = found.residual / np.sqrt(np.median(found.variance, axis=0) + 1e-300)
    groups = (cut.outputs[at] for at in cut.groups)
    chosen = np.concatenate([bins[principal_variables(values[:, bins])] for bins in groups])
    strained = np.abs(cut.likelihood.departure(best[None]).pulls[0, cut.outputs]) > cut.cutoff
    outputs = np.union1d(chosen, cut.outputs[strained])
    return replace(cut, outputs=outputs) if len(outputs) >= cut.rule.nth else cut
