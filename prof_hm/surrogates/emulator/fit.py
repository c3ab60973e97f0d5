"""Learn what all blocks share, then the drivers, and then the beliefs of each block."""

from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, Progress, column_median
from prof_hm.core.parallel import thread_map, threads_for
from prof_hm.surrogates.diagnostics import geometric_mean
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.block_fit import MOST_RANK, across_cores, fit_block
from prof_hm.surrogates.emulator.drivers import Driver, adjusted, fit_drivers
from prof_hm.surrogates.emulator.grouping import grouped
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.kernel_fit import Evidence, Updates
from prof_hm.surrogates.emulator.kernel_prior import NARROW, KernelPrior
from prof_hm.surrogates.emulator.large_weights import large_weights
from prof_hm.surrogates.emulator.scaled import Scaled
from prof_hm.surrogates.emulator.start import Start
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.emulator.transform import IDENTITY, LOG, ROOT
from prof_hm.surrogates.emulator.update import Update
from prof_hm.surrogates.emulator.wild import off_runs
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.sharing import Twins
from prof_hm.surrogates.siblings import Siblings
from prof_hm.surrogates.trained import Design

_RIGID_LEVELS = 4  # a cubic passes through so many, which leaves nothing to learn a warp from
_SHARED_STEPS = 14, 2  # of the search for the prior: afresh, and from an earlier one
_SHARED_RELEVANCE = 0.5  # the power of the common relevances that each block starts from
_EVERY = 4  # one bin in so many gives a first idea of the noise within reweighted runs


@dataclass(frozen=True, eq=False)
class Fitted:
    """The blocks' beliefs, each bin's constant for `Emulator`, the drivers and the kernel that
    suits all. The rest need not be made again: each block's update, and what `adjusted` returns."""

    beliefs: tuple[Beliefs, ...]
    constant: Floats
    drivers: tuple[Driver, ...]
    shared: Kernel | None
    updates: tuple[Update, ...]
    driven: tuple[Emulator | None, Floats]


def fit_beliefs(
    design: Design,
    siblings: Siblings | None,
    recipe: Recipe,
    doubted: Bools,
    start: Start,
    progress: Progress,
) -> Fitted:
    """Learn the drivers, and then each block. The ``doubted`` runs may be corrupt."""
    points, values, errors = design.points, design.runs.values, design.runs.errors
    histogram, spots, jobs = design.runs.binning.histogram, design.spots, threads_for(len(points))
    groups, constant = grouped(points, values, histogram, start)
    # A poor point is all large weights, and has little say in any case.
    poor = design.runs.weighing().poor[:, None]
    spike, glitch = large_weights(
        values, np.where(poor, np.nan, errors) if poor.any() else errors, histogram
    )
    if glitch.any():  # its error must not excuse it
        errors = np.where(glitch, column_median(errors), errors)
    few = [spot.terms[0][0] for spot in spots if 0 < spot.level_count <= _RIGID_LEVELS]
    plain = KernelPrior.plain(np.isin(np.arange(points.shape[1]), few), recipe.fixed_order)
    whole = thread_map(
        lambda at: Scaled.of(values[:, at], errors[:, at], spike[:, at], ROOT, siblings),
        groups,
        jobs,
    )
    whole = [one for one in whole if one.precision.all()]
    prior, shared, found = plain, None, list[tuple[Driver, Update]]()
    if whole:
        precision = np.median([one.precision for one in whole], axis=0) * ~doubted
        if siblings:
            few_bins = np.hstack([one.outputs(one.clipped())[:, ::_EVERY] for one in whole])
            siblings = whole[0].likeliest(siblings, plain, points, few_bins, doubted[:, None])
        prior, shared = _shared_prior(points, whole, precision, plain, siblings, start.shared)
        if not spots:  # there a driver would claim to know what no run shows
            off = off_runs(whole, update_of(shared, points, precision, siblings, MOST_RANK // 2))
            if precision[off].any():  # they have bent it
                precision[off] = 0.0
                prior, shared = _shared_prior(
                    points, whole, precision, plain, siblings, start.shared
                )
            found, same = fit_drivers(points, whole, precision, prior, siblings, start.drivers)
            start = start if same else Start()
    del whole
    drivers = tuple(driver for driver, _ in found)
    driven = adjusted(drivers, points, siblings, [update for _, update in found])
    inputs, prior = driven[1], prior.with_drivers(len(drivers))
    # The root suits counts. But a design with blind spots may be unable to tell the scales apart,
    # and there the values themselves give what a plain polynomial would.
    powers = (LOG,) if recipe.logy else (IDENTITY, ROOT, LOG) if spots else (ROOT, IDENTITY, LOG)

    def fit(bins: Ints) -> tuple[Beliefs, Update]:
        twins = Twins.of(points, values[:, bins], errors[:, bins])
        y, error = (np.where(twins.repeats[:, None], np.nan, x[:, bins]) for x in (values, errors))
        ignored = np.r_[twins.ignored, np.full(len(drivers), twins.ignored.any())]
        own = replace(prior, relevance=prior.relevance * ~ignored)
        guess = start.of_block(bins)
        return fit_block(
            inputs, y, error, spike[:, bins], doubted, bins, own, powers, siblings, guess
        )

    fits: list[tuple[Beliefs, Update]] = []
    for one in across_cores(fit, groups, len(points)):
        fits.append(one)
        progress("Training emulators", len(fits), len(groups))
    return Fitted(
        tuple(b for b, _ in fits), constant, drivers, shared, tuple(u for _, u in fits), driven
    )


def _shared_prior(
    points: Floats,
    blocks: list[Scaled],
    precision: Floats,
    plain: KernelPrior,
    siblings: Siblings | None,
    guess: Kernel | None,
) -> tuple[KernelPrior, Kernel]:
    """Learn what all histograms have in common, which few runs cannot teach each one alone.

    Return the prior of each block's kernel, and the kernel that suits all.
    """
    rows = blocks[0].sample(points, siblings)
    updates = Updates(points[rows], siblings and siblings.take(rows))

    def leading(block: Scaled) -> Floats:
        some = block.take(rows)
        return some.evidence(updates, some.clipped(), 1).outputs

    outputs = np.hstack(thread_map(leading, blocks, threads_for(len(rows))))
    shared = Evidence(updates, outputs, precision[rows], 0.0).fit(
        plain, _SHARED_STEPS[bool(guess)], guess or plain
    )
    gain = (shared.relevance / plain.relevance) ** _SHARED_RELEVANCE
    gain = np.where(plain.rigid, 1.0, gain / geometric_mean(gain))
    return replace(plain, relevance=plain.relevance * gain, warp=shared.warp, widths=NARROW), shared
