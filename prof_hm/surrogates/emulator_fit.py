"""Sort bins into blocks and learn the beliefs of each, across cores."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from prof_hm.core.arrays import Floats, Ints, Progress, column_mean, silent
from prof_hm.core.parallel import parallel_map
from prof_hm.surrogates.block import Beliefs
from prof_hm.surrogates.block_fit import Scaled, fit_block
from prof_hm.surrogates.kernel import Kernel
from prof_hm.surrogates.kernel_fit import Evidence, plain_kernel
from prof_hm.surrogates.transform import IDENTITY, LOG, ROOT

FEWEST_RUNS = 4
_LARGEST_BLOCK = 100
_MOST_GAPS = 0.1  # a bin that lacks more of its histogram's runs is emulated apart
_SHARED_STEPS = 20


def fit_beliefs(
    points: Floats,
    values: Floats,
    errors: Floats,
    histogram: Ints,
    *,
    order: int = 3,
    logy: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> tuple[list[Beliefs], Floats]:
    """Return the blocks' beliefs, and each bin's constant for `Emulator`.

    ``values`` and ``errors`` are runs by bins, with NaN values where a run has none, and
    ``histogram`` numbers each bin's histogram.
    """
    present = np.isfinite(values)
    enough = present.sum(axis=0) >= FEWEST_RUNS
    constant = np.where(enough, column_mean(values), np.nan)
    highest = np.fmax.reduce(values, axis=0)
    varies = enough & (highest - np.fmin.reduce(values, axis=0) > 1e-13 * np.abs(highest))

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

    prior = plain_kernel(points.shape[1], order)
    with threadpool_limits(1):
        prior = _shared_prior(points, values, errors, groups, prior)

    powers = (LOG,) if logy else (ROOT, IDENTITY, LOG)

    def fit(bins: Ints) -> Beliefs:
        return fit_block(points, values[:, bins], errors[:, bins], bins, prior, powers)

    beliefs: list[Beliefs] = []
    for one in parallel_map(fit, groups, jobs):
        beliefs.append(one)
        progress("Training emulators", len(beliefs), len(groups))
    return beliefs, constant


def _shared_prior(
    points: Floats, values: Floats, errors: Floats, groups: list[Ints], plain: Kernel
) -> Kernel:
    """Learn what all histograms have in common, which few runs cannot teach each one alone."""
    columns = []
    for bins in groups:
        scaled = Scaled.of(values[:, bins], errors[:, bins], ROOT)
        if (scaled.precision > 0).all():
            # Clipping keeps one wild run from bending the prior of every block.
            low, high = np.nanquantile(scaled.z, [0.1, 0.9], axis=0)
            z = np.clip(scaled.z, 3 * low - 2 * high, 3 * high - 2 * low)
            columns.append(scaled.evidence(points, z, 1))
    if not columns:
        return plain
    precision = np.median([one.precision for one in columns], axis=0)
    outputs = np.hstack([one.outputs for one in columns])
    shared = Evidence(columns[0].points, outputs, precision, 0.0).fit(plain, _SHARED_STEPS)
    return replace(plain, warp=shared.warp)
