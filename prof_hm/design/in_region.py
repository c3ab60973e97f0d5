"""Where to run within a region: the next wave's design, and tunes that represent it."""

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.errors import InputError
from prof_hm.design.space_filling import farthest
from prof_hm.matching.match import Match
from prof_hm.sampling.mixture import whitener

POOL = 4
"""A design is picked from this many times its size. A larger pool would crowd the boundary."""
_RARE, _TRIED = 0.05, 400
"""If fewer than this share of the uniform points fit well, a design of a few dozen would have
none that do. That many points measure the share to 1%."""


def next_design(result: Match, count: int) -> Floats:
    """Return space-filling points of the region, in the parameters' own units, in every mode.

    If the uniform points miss the neighbourhood of the best fit, half of the runs go there.
    """
    sizes, near = np.bincount(result.modes), _unsampled(result, count // 2)
    count -= len(near)
    if count > len(result.sample):
        raise InputError(f"a design of {count} runs needs at least as many points of the region")
    # Each mode gets enough runs for a slope in every parameter, if the design can spare them.
    floor = min(len(result.space) + 2, max(1, count // (2 * len(sizes))))
    quota = np.minimum(sizes, floor) * (np.arange(len(sizes)) < count)
    while quota.sum() < count:
        quota[np.where(quota < sizes, sizes / (quota + 0.5), 0).argmax()] += 1
    chosen = []
    for mode in np.flatnonzero(quota):
        pool = np.flatnonzero(result.modes == mode)[: POOL * quota[mode]]
        points = result.space.to_unit(result.sample[pool])
        chosen.append(pool[farthest(points @ whitener(points), quota[mode])])
    return np.vstack([result.sample[np.sort(np.concatenate(chosen))], near])


def _unsampled(result: Match, count: int) -> Floats:
    """Return some of the points near the best fit, unless uniform points often fit as well."""
    near, deviance = result.waves[-1].near_best_fit, result.region.likelihood.deviance
    if len(near) < 2:
        return near[:0]
    uniform, good = (deviance(result.space.to_unit(x)) for x in (result.sample[:_TRIED], near))
    return near[1 : 1 + count * ((uniform <= good.max()).mean() < _RARE)]


def representative(predictions: Floats, first: list[int], count: int) -> tuple[Ints, float]:
    """Pick rows that span the predictions; return them and the mean share of the envelope spanned.

    After the rows in ``first``, each pick is the one that widens the bins' ranges most.
    """
    scaled = ratio(predictions - predictions.min(axis=0), np.ptp(predictions, axis=0))
    scaled = scaled[:, np.ptp(predictions, axis=0) > 0]
    chosen = list(first[:count])
    while len(chosen) < min(count, len(scaled)):
        low, high = scaled[chosen].min(axis=0), scaled[chosen].max(axis=0)
        gain = (np.maximum(scaled, high) - np.minimum(scaled, low)).sum(axis=1)
        gain[chosen] = -1.0
        chosen.append(int(gain.argmax()))
    return np.array(chosen), float(np.ptp(scaled[chosen], axis=0).mean()) if scaled.size else 1.0
