"""Where to run within a region: the next wave's design, and tunes that represent it."""

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio, zeroed
from prof_hm.core.errors import InputError
from prof_hm.core.parallel import by_bins, by_runs
from prof_hm.design.space_filling import farthest
from prof_hm.matching.match import Match
from prof_hm.sampling.mixture import whitener

POOL = 4
"""A design is picked from this many times its size. A larger pool would crowd the boundary."""
_NEAR_BEST, _TRIED = 0.5, 400
"""The share of a design that is to fit nearly as well as the best fit, where the final region will
be. That many points measure, to 3%, how many uniform ones do."""
_AT_ENDS, _BEYOND = 0.1, 0.05
"""The most runs, as a share, for ends that only the emulator's error allows, by more than that
share of the range. Each removes little volume, but nothing else brings the ranges in."""


def next_design(result: Match, count: int) -> Floats:
    """Return points of the region for the next wave, in the parameters' own units.

    They fill every mode. At least half fit nearly as well as the best fit, and up to a tenth go to
    the ends that are allowed only because the emulator knows too little there.
    """
    extent, rng = result.extent, np.random.default_rng([result.settings.seed, 0, 2])
    near = _near_best_fit(result, count)
    ends = _unknown_ends(result, int(_AT_ENDS * count))
    count -= len(near) + len(ends)
    if count > len(result.sample):
        raise InputError(f"a design of {count} runs needs at least as many points of the region")
    # Each mode gets enough runs for a slope in every parameter, if the design can spare them.
    sizes = np.bincount(result.modes, minlength=extent.count)
    floor = min(len(result.space) + 2, max(1, count // (2 * len(sizes))))
    pools = [_pool(rng, result, mode, POOL * floor) for mode in range(len(sizes))]
    room = np.array([len(pool) for pool in pools])
    quota = np.minimum(room, floor) * (np.arange(len(sizes)) < count)
    while quota.sum() < count:
        quota[np.where(quota < room, sizes / (quota + 0.5), -1).argmax()] += 1
    chosen = [_spread(pool[: POOL * n], n) for pool, n in zip(pools, quota, strict=True)]
    return result.space.from_unit(np.vstack([*chosen, near, ends]))


def _spread(points: Floats, count: int) -> Floats:
    """Pick unit points that lie far apart."""
    return points[np.sort(farthest(points @ whitener(points), count))] if count else points[:0]


def _pool(rng: np.random.Generator, result: Match, mode: int, least: int) -> Floats:
    """Return a mode's uniform points. A mode with too few gets more, between its known points."""
    extent, region = result.extent, result.region
    uniform = extent.points[: extent.uniform][result.modes == mode]
    known = extent.points[extent.modes == mode]
    if len(uniform) >= least or len(np.unique(known, axis=0)) < 2:
        return uniform
    a, b = known[rng.integers(len(known), size=(2, least))]
    between = region.space.lattice.nearest(a + rng.random((least, 1)) * (b - a))
    between = rng.permutation(np.unique(between[region.passes(between)], axis=0))
    return np.vstack([uniform, between])


def _near_best_fit(result: Match, count: int) -> Floats:
    """Return the points near the best fit that ``count`` uniform ones would be short of."""
    near = result.space.to_unit(result.waves[-1].near_best_fit[1:])
    uniform = result.space.to_unit(result.sample[:_TRIED])
    share = min(result.waves[-1].fit_nearly_best(uniform).mean(), _NEAR_BEST)
    count = int(count * (_NEAR_BEST - share) / (1 - share))
    return _spread(near[: POOL * count], min(count, len(near)))


def _unknown_ends(result: Match, count: int) -> Floats:
    """Return the ends of the ranges that lie furthest beyond the part that fits."""
    points, fits = result.extent.points, result.extent.fits
    both = np.hstack([points, -points])
    # Where nothing fits yet, what counts is how far an end lies beyond the uniform points.
    inner = both[fits] if fits.any() else both[: result.extent.uniform]
    beyond = ratio(both.max(axis=0) - inner.max(axis=0), np.ptp(both, axis=0))
    rows = both.argmax(axis=0)[np.argsort(-beyond)[: (beyond > _BEYOND).sum()]]
    found = dict.fromkeys(rows[rows >= result.extent.uniform].tolist())
    return points[[*found][:count]]


def representative(
    predictions: Floats, rows: Ints | slice, first: list[int], count: int
) -> tuple[Ints, float]:
    """Pick among some ``rows`` those that span the predictions. Return their places in the rows,
    and the mean share of the envelope that they span.

    After those in ``first``, each pick is the one that widens the bins' ranges most.
    """

    def shares(values: Floats) -> Floats:
        values = zeroed(values[rows])
        return ratio(values - values.min(axis=0), np.ptp(values, axis=0)).astype("f4")

    scaled, chosen = by_bins(shares, predictions), list(first[:count])

    def width(some: Floats) -> Floats:
        return (np.maximum(some, high) - np.minimum(some, low)).sum(axis=1)

    while len(chosen) < min(count, len(scaled)):
        low, high = scaled[chosen].min(axis=0), scaled[chosen].max(axis=0)
        gain = by_runs(width, scaled)
        gain[chosen] = -1.0
        chosen.append(int(gain.argmax()))
    spans = np.ptp(scaled[chosen], axis=0)[scaled.any(axis=0)]
    return np.array(chosen), float(spans.mean(dtype=float)) if spans.size else 1.0
