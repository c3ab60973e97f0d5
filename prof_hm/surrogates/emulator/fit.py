"""Sort bins into blocks and learn the beliefs of each, across cores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, Progress, column_mean, column_median
from prof_hm.core.parallel import parallel_map
from prof_hm.surrogates.blind_spots import Spot
from prof_hm.surrogates.diagnostics import geometric_mean
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.block_fit import MOST_RANK, fit_block
from prof_hm.surrogates.emulator.drivers import Driver, adjusted, fit_drivers
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.kernel_fit import NARROW, Evidence, Prior, Updates
from prof_hm.surrogates.emulator.scaled import Scaled
from prof_hm.surrogates.emulator.transform import IDENTITY, LOG, ROOT
from prof_hm.surrogates.emulator.wild import large_weights, off_runs
from prof_hm.surrogates.family import FEWEST_RUNS
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.samples import Samples
from prof_hm.surrogates.sharing import Twins
from prof_hm.surrogates.trained import Design

_LARGEST_BLOCK = 100  # bins; the runs cannot teach a rotation of many more
_MOST_GAPS = 0.1  # a bin that lacks more of its histogram's runs is emulated apart
_RIGID_LEVELS = 4  # a cubic passes through so many, which leaves nothing to learn a warp from
_SHARED_STEPS = 20  # of the search for the prior, which is made once and so can take more
_SHARED_RELEVANCE = 0.5  # the power of the common relevances that each block starts from
_EVERY = 4  # one bin in so many gives a first idea of the noise within reweighted runs
_VARIES = 1e-13  # of a bin's value; a smaller range is rounding
_BASIS_BYTES = 600 * 2**20  # for the eigenvectors of all blocks


def fit_beliefs(
    design: Design,
    samples: Samples | None,
    recipe: Recipe,
    spots: Sequence[Spot],
    doubted: Bools,
    progress: Progress,
) -> tuple[tuple[Beliefs, ...], Floats, tuple[Driver, ...]]:
    """Return the blocks' beliefs, each bin's constant for `Emulator`, and the drivers.

    The ``doubted`` runs may be corrupt.
    """
    points, values, errors = design.points, design.runs.values, design.runs.errors
    histogram = design.runs.binning.histogram
    present = np.isfinite(values)
    enough = present.sum(axis=0) >= FEWEST_RUNS
    constant = np.where(enough, column_mean(values), np.nan)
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

    groups = _within_budget(points, values, groups)
    # A poor point is all large weights, and has little say in any case.
    poor = design.runs.weighing().poor[:, None]
    spike, glitch = large_weights(values, np.where(poor, np.nan, errors), histogram)
    if glitch.any():  # its error must not excuse it
        errors = np.where(glitch, column_median(errors), errors)
    few = [spot.terms[0][0] for spot in spots if 0 < spot.levels <= _RIGID_LEVELS]
    plain = Prior.plain(np.isin(np.arange(points.shape[1]), few), recipe.fixed_order)
    whole = [Scaled.of(values[:, at], errors[:, at], spike[:, at], ROOT, samples) for at in groups]
    whole = [one for one in whole if one.precision.all()]
    prior, drivers = plain, tuple[Driver, ...]()
    if whole:
        precision = np.median([one.precision for one in whole], axis=0) * ~doubted
        if samples:
            few_bins = np.hstack([one.outputs(_clipped(one.z))[:, ::_EVERY] for one in whole])
            samples = whole[0].likeliest(samples, plain, points, few_bins, doubted[:, None])
        prior, shared = _shared_prior(points, whole, precision, plain, samples)
        if not spots:  # there a driver would claim to know what no run shows
            precision *= ~off_runs(
                whole, update_of(shared, points, precision, samples, MOST_RANK // 2)
            )
            drivers = fit_drivers(
                points, [one.outputs() for one in whole], precision, prior, samples
            )
    del whole
    inputs, prior = adjusted(drivers, points, samples)[1], prior.with_drivers(len(drivers))
    # The root suits counts. But a design with blind spots may be unable to tell the scales apart,
    # and there the values themselves give what a plain polynomial would.
    powers = (LOG,) if recipe.logy else (IDENTITY, ROOT, LOG) if spots else (ROOT, IDENTITY, LOG)

    def fit(bins: Ints) -> Beliefs:
        twins = Twins.of(points, values[:, bins], errors[:, bins])
        y, error = (np.where(twins.repeats[:, None], np.nan, x[:, bins]) for x in (values, errors))
        ignored = np.r_[twins.ignored, np.full(len(drivers), twins.ignored.any())]
        own = replace(prior, relevance=prior.relevance * ~ignored)
        return fit_block(inputs, y, error, spike[:, bins], doubted, bins, own, powers, samples)

    beliefs: list[Beliefs] = []
    for one in parallel_map(fit, groups):
        beliefs.append(one)
        progress("Training emulators", len(beliefs), len(groups))
    return tuple(beliefs), constant, drivers


def _within_budget(points: Floats, values: Floats, groups: list[Ints]) -> list[Ints]:
    """Let histograms that depend on the same parameters share a block, if there are too many."""
    n = len(points)
    affordable = _BASIS_BYTES // (8 * n * (n if n <= MOST_RANK else MOST_RANK // 2))
    if len(groups) <= affordable:
        return groups
    size = min(_LARGEST_BLOCK, sum(map(len, groups)) / affordable)
    x, patterns, masks = points - points.mean(axis=0), [], []
    for bins in groups:
        y = np.nan_to_num(values[:, bins] - column_mean(values[:, bins]))
        strength = np.sqrt(((x.T @ (y / np.linalg.norm(y, axis=0))) ** 2).sum(axis=1))
        patterns.append(strength / (np.linalg.norm(strength) + 1e-300))
        masks.append(np.isfinite(values[:, bins]).any(axis=1).tobytes())
    table, free, merged = np.array(patterns), np.ones(len(groups), dtype=bool), []
    for first in range(len(groups)):
        bins = groups[first][:0]
        for k in [first, *np.argsort(-table @ table[first])] if free[first] else ():
            fits = k == first or len(bins) + len(groups[k]) / 2 < size
            if free[k] and fits and masks[k] == masks[first]:
                bins, free[k] = np.concatenate([bins, groups[k]]), False
        merged += [bins] * bool(len(bins))
    return merged


def _shared_prior(
    points: Floats, blocks: list[Scaled], precision: Floats, plain: Prior, samples: Samples | None
) -> tuple[Prior, Kernel]:
    """Learn what all histograms have in common, which few runs cannot teach each one alone.

    Return the prior of each block's kernel, and the kernel that suits all.
    """
    rows = blocks[0].sample(points, samples)
    updates = Updates(points[rows], samples and samples.take(rows))
    some = (one.take(rows) for one in blocks)
    outputs = np.hstack([one.evidence(updates, _clipped(one.z), 1).outputs for one in some])
    shared = Evidence(updates, outputs, precision[rows], 0.0).fit(plain, _SHARED_STEPS)
    gain = (shared.relevance / plain.relevance) ** _SHARED_RELEVANCE
    gain = np.where(plain.rigid, 1.0, gain / geometric_mean(gain))
    return replace(plain, relevance=plain.relevance * gain, warp=shared.warp, widths=NARROW), shared


def _clipped(z: Floats) -> Floats:
    """Keep one wild run from bending what all blocks share."""
    low, high = np.nanquantile(z, [0.1, 0.9], axis=0)
    return np.clip(z, 3 * low - 2 * high, 3 * high - 2 * low)
