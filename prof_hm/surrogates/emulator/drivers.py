"""Drivers: the few combinations of all bins that respond most to the parameters.

A generator's histograms follow a few quantities, such as the multiplicity and the width in pT,
which are themselves involved functions of the parameters. All bins together measure those far
better than one histogram does. So they are emulated first, and are further inputs of each block.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Self

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.parallel import by_bins, thread_map, threads_for
from prof_hm.surrogates.emulator.block import Beliefs, Block, adjust
from prof_hm.surrogates.emulator.block_fit import MOST_RANK, across_cores, fit_block
from prof_hm.surrogates.emulator.kernel_prior import KernelPrior
from prof_hm.surrogates.emulator.scaled import Scaled, abreast
from prof_hm.surrogates.emulator.start import Guess
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.emulator.transform import IDENTITY
from prof_hm.surrogates.emulator.update import Update, eigenpairs
from prof_hm.surrogates.siblings import Siblings

_MOST = 6  # more gained nothing on Pythia's 23 parameters, and each slows every prediction
_RUNS_EACH = 12  # with fewer runs for each, the blocks cannot tell which drivers they follow
_PARAMETERS_EACH = 3  # a block learns a function of fewer parameters as well by itself
_BLOCKS_EACH = 4  # with fewer blocks for each, little is shared
_ATTEMPTS = 3  # each without the runs that were wild in the last
_SPANNED = 0.8  # of an earlier driver's variance, which the new ones must explain
_ROWS_AT_ONCE = 100
_FOUND = 200  # combinations of very many runs, among which the strongest are sought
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
    blocks: Sequence[Scaled],
    precision: Floats,
    prior: KernelPrior,
    siblings: Siblings | None = None,
    guesses: Sequence[Guess] = (),
) -> tuple[list[tuple[Driver, Update]], bool]:
    """Find and emulate the drivers of some ``blocks``.

    Also say whether they are those of the ``guesses``.
    """
    runs = siblings.count(precision > 0) if siblings else int(np.count_nonzero(precision))
    parameters, worth = points.shape[1], siblings.worth if siblings else 1.0
    count = min(
        _MOST,
        max(runs - _RUNS_EACH, 0) // _RUNS_EACH,
        parameters // _PARAMETERS_EACH,
        len(blocks) // _BLOCKS_EACH,
    )
    if not count:
        return [], not guesses
    table = abreast(Scaled.outputs, blocks)
    prior, precision = replace(prior, prunes=False), precision.copy()

    def fit(pair: tuple[Floats, Guess | None]) -> tuple[Driver, Update]:
        score, guess = pair
        span = np.nanmax(score) - np.nanmin(score)
        values = (score[:, None] - np.nanmin(score)) / span
        errors = ratio(np.ones(1), span * np.sqrt(precision * worth), np.nan)[:, None]
        none, first = np.zeros(values.shape, bool), np.zeros(1, np.intp)
        beliefs, update = fit_block(
            points, values, errors, none, none[:, 0], first, prior, [IDENTITY], siblings, guess
        )
        # A driver's noise is also in the bins, whose own nuggets cover it.
        return Driver(values[:, 0], replace(beliefs, nugget=np.zeros(1), overfit=1.0)), update

    for _ in range(_ATTEMPTS):
        pairs = _paired(_scores(table, precision, count, siblings), guesses)
        drivers = list(across_cores(fit, pairs, len(points)))
        if not (wild := [int(run) for d, _ in drivers for run, *_ in d.beliefs.imputed]):
            break
        precision[wild] = 0.0  # such a run may have set the combinations too
    return drivers, [guess for _, guess in pairs] == list(guesses)


def _paired(scores: Floats, guesses: Sequence[Guess]) -> list[tuple[Floats, Guess | None]]:
    """Turn the scores into the earlier drivers, which the kernels refer to, if they span those."""
    if guesses and len(guesses) == scores.shape[1]:
        earlier = np.column_stack([guess.series for guess in guesses])
        both = np.isfinite(scores + earlier).all(axis=1)
        x, y = (table[both] - table[both].mean(axis=0) for table in (scores, earlier))
        turn = np.linalg.lstsq(x, y, rcond=None)[0]
        if ((x @ turn).var(axis=0) > _SPANNED * y.var(axis=0)).all():
            turned = scores @ (turn / np.linalg.norm(turn, axis=0))  # each keeps a noise of 1
            return list(zip(turned.T, guesses, strict=True))
    return [(score, None) for score in scores.T]


def _scores(table: Floats, precision: Floats, count: int, siblings: Siblings | None) -> Floats:
    """Return the principal components that stand clear of the noise, as runs by components."""
    if siblings:
        departures = siblings.joint(precision).departures(table)
        _, sizes, rows = np.linalg.svd(departures, full_matrices=False)
        scores = table @ rows[:count][sizes[:count] > _CLEAR * np.sqrt(table.shape).sum()].T
        scores *= np.where(((scores - scores.mean(axis=0)) ** 3).sum(axis=0) < 0, -1, 1)
        return np.where(precision[:, None] > 0, scores, np.nan)
    root = np.sqrt(precision)[:, None]
    table = by_bins(lambda x: (x - precision @ x / precision.sum()) * root, table)
    parts = np.array_split(table, 1 + len(table) // _ROWS_AT_ONCE)
    products = np.vstack(thread_map(lambda rows: rows @ table.T, parts, threads_for(len(table))))
    squares, axes = eigenpairs(products, MOST_RANK if len(table) <= MOST_RANK else _FOUND)
    squares, axes = squares[-count:], axes[:, -count:]
    clear = squares > (_CLEAR * np.sqrt(table.shape).sum()) ** 2
    axes = axes[:, clear] * np.sqrt(squares[clear])
    # The sign is chosen so as to be the same in any order of the runs.
    return ratio(np.where((axes**3).sum(axis=0) < 0, -axes, axes), root, np.nan)[:, ::-1]


def adjusted(
    drivers: tuple[Driver, ...],
    points: Floats,
    siblings: Siblings | None = None,
    updates: Sequence[Update] = (),
) -> tuple[Emulator | None, Floats]:
    """Return the drivers' emulator, and the blocks' inputs at the runs.

    Those hold each run's drivers as the other runs predict them. A block thus learns how far to
    trust them at a new point, and its own leave-one-out test is not told the answer.
    """
    if not drivers:
        return None, points

    def one(pair: tuple[Driver, Update | None]) -> tuple[Block, Floats, Floats]:
        driver, known = pair
        block, left_out = adjust(driver.beliefs, points, driver.series[:, None], siblings, known)
        fitted, update = block.mean(points), block.update
        # Where a run hardly moves the fit, leaving it out only betrays its noise, which the
        # blocks have too and would learn to read off. So the step is scaled by its leverage.
        precision = update.left_out(0 * fitted, block.signal)[1]
        leverage = 1 - ratio(precision, update.precision[:, None])
        return block, fitted + leverage * (left_out.mean - fitted), left_out.variance

    each = thread_map(one, list(zip_longest(drivers, updates)), threads_for(len(points)))
    blocks, means, variances = zip(*each, strict=True)
    places = tuple(np.arange(len(blocks))[:, None])
    emulator = Emulator(blocks, places, np.zeros(len(blocks)))
    return emulator, np.hstack([points, *means, *variances])
