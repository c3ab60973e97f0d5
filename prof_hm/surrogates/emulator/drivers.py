"""Drivers: the few combinations of all bins that respond most to the parameters.

A generator's histograms follow a few quantities, such as the multiplicity and the width in pT,
which are themselves involved functions of the parameters. All bins together measure those far
better than one histogram does. So they are emulated first, and are further inputs of each block.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.parallel import parallel_map
from prof_hm.surrogates.emulator.block import Beliefs, adjust
from prof_hm.surrogates.emulator.block_fit import fit_block
from prof_hm.surrogates.emulator.kernel_fit import Prior
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.emulator.transform import IDENTITY
from prof_hm.surrogates.samples import Samples

_MOST = 6  # more gained nothing on Pythia's 23 parameters, and each slows every prediction
_RUNS_EACH = 12  # with fewer runs for each, the blocks cannot tell which drivers they follow
_PARAMETERS_EACH = 3  # a block learns a function of fewer parameters as well by itself
_BLOCKS_EACH = 4  # with fewer blocks for each, little is shared
_ATTEMPTS = 3  # each without the runs that were wild in the last
_CLEAR = 2.0  # times the strongest combination that independent noise would give


@dataclass(frozen=True, eq=False)
class Driver:
    """A driver's value in each run, scaled to the unit interval, and the beliefs about it."""

    series: Floats
    beliefs: Beliefs

    def reweighted(self, factor: Floats | float) -> Self:
        return replace(self, beliefs=self.beliefs.reweighted(factor))


def fit_drivers(
    points: Floats,
    outputs: list[Floats],
    precision: Floats,
    prior: Prior,
    samples: Samples | None = None,
) -> tuple[Driver, ...]:
    """Find and emulate the drivers of the blocks' ``outputs``, which are in units of the noise."""
    runs = samples.count(precision > 0) if samples else int(np.count_nonzero(precision))
    parameters, worth = points.shape[1], samples.worth if samples else 1.0
    count = min(
        _MOST,
        max(runs - _RUNS_EACH, 0) // _RUNS_EACH,
        parameters // _PARAMETERS_EACH,
        len(outputs) // _BLOCKS_EACH,
    )
    if not count:
        return ()
    table, prior, precision = np.hstack(outputs), replace(prior, prunes=False), precision.copy()

    def fit(score: Floats) -> Driver:
        span = np.nanmax(score) - np.nanmin(score)
        values = (score[:, None] - np.nanmin(score)) / span
        errors = ratio(np.ones(1), span * np.sqrt(precision * worth), np.nan)[:, None]
        none, first = np.zeros(values.shape, bool), np.zeros(1, np.intp)
        beliefs = fit_block(
            points, values, errors, none, none[:, 0], first, prior, [IDENTITY], samples
        )
        # A driver's noise is also in the bins, whose own nuggets cover it.
        return Driver(values[:, 0], replace(beliefs, nugget=np.zeros(1), overfit=1.0))

    for _ in range(_ATTEMPTS):
        drivers = tuple(parallel_map(fit, list(_scores(table, precision, count, samples).T)))
        if not (wild := [int(run) for d in drivers for run, *_ in d.beliefs.imputed]):
            break
        precision[wild] = 0.0  # such a run may have set the combinations too
    return drivers


def _scores(table: Floats, precision: Floats, count: int, samples: Samples | None) -> Floats:
    """Return the principal components that stand clear of the noise, as runs by components."""
    from scipy.linalg import eigh

    if samples:
        departures = samples.joint(precision).departures(table)
        _, sizes, rows = np.linalg.svd(departures, full_matrices=False)
        scores = table @ rows[:count][sizes[:count] > _CLEAR * np.sqrt(table.shape).sum()].T
        scores *= np.where(((scores - scores.mean(axis=0)) ** 3).sum(axis=0) < 0, -1, 1)
        return np.where(precision[:, None] > 0, scores, np.nan)
    root = np.sqrt(precision)[:, None]
    table = (table - precision @ table / precision.sum()) * root
    last = len(table) - 1
    squares, axes = eigh(table @ table.T, subset_by_index=(last - count + 1, last))
    clear = squares > (_CLEAR * np.sqrt(table.shape).sum()) ** 2
    axes = axes[:, clear] * np.sqrt(squares[clear])
    # The sign is chosen so as to be the same in any order of the runs.
    return ratio(np.where((axes**3).sum(axis=0) < 0, -axes, axes), root, np.nan)[:, ::-1]


def adjusted(
    drivers: tuple[Driver, ...], points: Floats, samples: Samples | None = None
) -> tuple[Emulator | None, Floats]:
    """Return the drivers' emulator, and the blocks' inputs at the runs.

    Those hold each run's drivers as the other runs predict them. A block thus learns how far to
    trust them at a new point, and its own leave-one-out test is not told the answer.
    """
    if not drivers:
        return None, points
    blocks, means, variances = [], [], []
    for driver in drivers:
        block, left_out = adjust(driver.beliefs, points, driver.series[:, None], samples)
        fitted, update = block.mean(points), block.update
        # Where a run hardly moves the fit, leaving it out only betrays its noise, which the
        # blocks have too and would learn to read off. So the step is scaled by its leverage.
        precision = update.left_out(0 * fitted, block.signal)[1]
        leverage = 1 - ratio(precision, update.precision[:, None])
        means.append(fitted + leverage * (left_out.mean - fitted))
        variances.append(left_out.variance)
        blocks.append(block)
    places = tuple(np.arange(len(blocks))[:, None])
    emulator = Emulator(tuple(blocks), places, np.zeros(len(blocks)))
    return emulator, np.hstack([points, *means, *variances])
