"""Sort bins into the blocks that are emulated together."""

import numpy as np

from prof_hm.core.arrays import Floats, Ints, column_mean, zeroed
from prof_hm.core.parallel import by_bins, thread_map
from prof_hm.surrogates.emulator.block_fit import MOST_RANK
from prof_hm.surrogates.emulator.start import Start
from prof_hm.surrogates.family import FEWEST_RUNS

_LARGEST_BLOCK = 100  # bins; the runs cannot teach a rotation of many more
_MOST_GAPS = 0.1  # a bin that lacks more of its histogram's runs is emulated apart
_VARIES = 1e-13  # of a bin's value; a smaller range is rounding
_BASIS_BYTES = 600 * 2**20  # for the eigenvectors of all blocks


def grouped(
    points: Floats, values: Floats, histogram: Ints, start: Start
) -> tuple[list[Ints], Floats]:
    """Return the bins of each block, and every bin's mean; NaN if too few runs have it.

    A bin that never varies is in no block, and its mean is its prediction.
    """
    present = np.isfinite(values)
    enough = present.sum(axis=0) >= FEWEST_RUNS
    constant = np.where(enough, by_bins(column_mean, values), np.nan)
    highest = np.fmax.reduce(values, axis=0)
    varies = enough & (highest - np.fmin.reduce(values, axis=0) > _VARIES * np.abs(highest))

    groups: list[Ints] = []
    for bins in np.split(np.arange(len(histogram)), np.flatnonzero(np.diff(histogram)) + 1):
        bins = bins[varies[bins]]
        runs = present[:, bins].any(axis=1)
        full = present[:, bins].sum(axis=0) >= (1 - _MOST_GAPS) * runs.sum()
        if full.any():
            groups += np.array_split(bins[full], -(-full.sum() // _LARGEST_BLOCK))
        patterns: dict[bytes, list[int]] = {}
        for b in bins[~full].tolist():
            patterns.setdefault(present[:, b].tobytes(), []).append(b)
        groups += map(np.array, patterns.values())

    if len(merged := _within_budget(points, values, groups)) < len(groups):
        groups = start.blocks_like(merged, present)
    return groups, constant


def _within_budget(points: Floats, values: Floats, groups: list[Ints]) -> list[Ints]:
    """Let histograms that depend on the same parameters share a block, if there are too many."""
    n = len(points)
    affordable = _BASIS_BYTES // (8 * n * (n if n <= MOST_RANK else MOST_RANK // 2))
    if len(groups) <= affordable:
        return groups
    size = min(_LARGEST_BLOCK, sum(map(len, groups)) / affordable)
    x = points - points.mean(axis=0)

    def pattern(bins: Ints) -> tuple[Floats, bytes]:
        y = zeroed((own := values[:, bins]) - column_mean(own))
        strength = np.sqrt(((x.T @ (y / np.linalg.norm(y, axis=0))) ** 2).sum(axis=1))
        runs = np.isfinite(own).any(axis=1)
        return strength / (np.linalg.norm(strength) + 1e-300), runs.tobytes()

    patterns, masks = zip(*thread_map(pattern, groups), strict=True)
    table, free, merged = np.array(patterns), np.ones(len(groups), dtype=bool), []
    for first in range(len(groups)):
        bins = groups[first][:0]
        for k in [first, *np.argsort(-table @ table[first])] if free[first] else ():
            fits = k == first or len(bins) + len(groups[k]) / 2 < size
            if free[k] and fits and masks[k] == masks[first]:
                bins, free[k] = np.concatenate([bins, groups[k]]), False
        merged += [bins] * bool(len(bins))
    return merged
