"""Tell a fault in a run from a sound value that is merely far from the others.

Dropping a sound value biases the emulator and leaves it sure of itself just where it is wrong. So
a far value is wild only if nothing explains it: not its own error, and not the other runs.
"""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median, ratio
from prof_hm.surrogates.diagnostics import MAD_TO_SIGMA
from prof_hm.surrogates.emulator.scaled import Scaled
from prof_hm.surrogates.emulator.update import Update

_FAR = 8.0  # robust standard deviations from what the other runs predict
_OFF = 4.0  # the same, where most of a run's bins miss together
_GROSS = 30.0  # times the large values of its own and nearby bins; no smooth response gets there
_CHANCE = 3.0  # a miss within so many errors is a fluctuation
_SPIKE = 5.0  # times the usual error; no count of equal weights gets there by a fluctuation
_ALIKE = 0.25  # another run misses alike if by this share of a far value's miss
_NEAR_BINS = 2  # a threshold or peak that moves shows in bins this close
_MOST_WILD = 12  # at most one value in so many is wild


def large_weights(values: Floats, errors: Floats, histogram: Ints) -> tuple[Bools, Bools]:
    """Mark the values, runs by bins, whose error is far above their bin's and run's usual one.

    Return the spikes, which hold an event of a rare large weight, and the glitches: those that
    outweigh all other runs together, in a histogram in which no other run has a spike.
    """
    stated = np.where(errors > 0, errors, np.nan)
    stated /= column_median((stated / np.exp(column_mean(np.log(stated)))).T)[:, None]
    typical, usual = column_median(stated), column_median(values)
    relative = stated / typical
    # Where the response itself is large or small, its error may follow it.
    response = ratio(np.fmax(np.abs(values), typical), np.fmax(np.abs(usual), typical))
    run = np.fmax(column_median(relative.T), column_median(ratio(relative, response, np.nan).T))
    response[np.abs(values - usual) < _CHANCE * errors] = 1.0
    spike = relative > _SPIKE * run[:, None] * np.maximum(response, 1.0)
    starts = np.flatnonzero(np.diff(histogram, prepend=-1))
    alone = np.logical_or.reduceat(spike, starts, axis=1).sum(axis=0)[histogram] == 1
    glitch = spike & alone & (2 * np.abs(values) > np.nansum(np.abs(values), axis=0))
    return spike & ~glitch, glitch


def gross(values: Floats) -> Bools:
    """Mark the values so far beyond all that their bin and those near it hold, that a fit to them
    would hide their own miss."""
    ordered, count = np.sort(np.abs(values), axis=0), np.isfinite(values).sum(axis=0)
    large = _near(ordered[None, count - 1 - count // _MOST_WILD, np.arange(len(count))])
    return (np.abs(values) > _GROSS * large) & (large > 0)


def _near(values: Floats) -> Floats:
    """Return the largest of each value and those in the bins near it."""
    padded = np.pad(values, ((0, 0), (_NEAR_BINS, _NEAR_BINS)))
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEAR_BINS + 1, axis=1).max(axis=2)


def wild_values(scaled: Scaled, update: Update, places: Floats, suspects: Bools) -> Bools:
    """Mark the wild values of a block.

    ``places`` are the runs' points as the kernel sees them. Earlier ``suspects`` are judged again.
    Only a bin's worst value goes in each round, because one wild run makes its neighbours look
    wild too.
    """
    present = np.isfinite(scaled.z) & (scaled.precision > 0)[:, None]
    far, most = present & suspects, present.sum(axis=0) // _MOST_WILD
    tests = ratio(ones := present.astype(float), update.with_its_run(ones)).sum(axis=0)
    for last in (False, False, False, False, True):
        expected, deviation, _ = scaled.left_out(update, scaled.filled(update, far))
        gap = np.abs(scaled.z - expected)
        miss = np.where(present, gap / deviation, np.nan)
        miss = np.nan_to_num(miss / np.maximum(MAD_TO_SIGMA * column_median(miss), scaled.typical))
        # The scale of few runs is itself uncertain, as in Student's distribution.
        miss /= 1 + (_MOST_WILD / np.maximum(tests, 1)) ** 2
        fresh = np.where(far, 0.0, miss)
        worst = update.with_its_run(1.0 * (fresh == fresh.max(axis=0))) > 0
        worst &= far.sum(axis=0) < most
        judged = (far | worst) & (miss > _FAR)
        # A run that is the worst in most bins, and well off, is suspect in all of them.
        off = _most((far | worst) & (miss > _OFF), present, 3) & (far | judged).any(axis=1)
        judged |= present & off[:, None]
        if last or np.array_equal(judged, far):
            break
        far = judged
    if not far.any():
        return far
    beyond = gap > _CHANCE * np.nan_to_num(scaled.own)
    wild = far & (beyond | _most(beyond, present)[:, None])
    broad = _most(miss > _OFF, present)
    return wild & ~_shown_by_others(update, places, scaled.z, wild, miss, broad)


def off_runs(blocks: list[Scaled], update: Update) -> Bools:
    """Mark the runs that are well off in most bins of the ``blocks``, by one kernel for all."""
    misses = []
    for scaled in blocks:
        expected, deviation, _ = scaled.left_out(update, np.nan_to_num(scaled.z))
        miss = np.abs(scaled.z - expected) / deviation
        misses.append(miss / np.fmax(MAD_TO_SIGMA * column_median(miss), scaled.typical))
    return column_median(np.hstack(misses).T) > _OFF


def _most(marked: Bools, present: Bools, fewest: int = 1) -> Bools:
    """Mark the runs in which most values are marked, and at least ``fewest``."""
    count = (marked & present).sum(axis=1)
    return (2 * count > present.sum(axis=1)) & (count >= fewest)


def _shown_by_others(
    update: Update, places: Floats, z: Floats, far: Bools, miss: Floats, broad: Bools
) -> Bools:
    """Mark the far values whose like other runs show: the nearest runs or, for a feature that is
    not ``broad`` in its run, any two."""
    shown, around = np.zeros_like(far), _near(miss)
    nearest = 2 * np.count_nonzero(np.ptp(places, axis=0))
    for run in np.flatnonzero(far.any(axis=1)):
        order = np.argsort(((places - places[run]) ** 2).sum(axis=1))
        others = order[update.with_its_run(1.0 * (np.arange(len(z)) == run))[order] == 0]
        alike = around[others] > np.maximum(_ALIKE * miss[run], _OFF if broad[run] else _CHANCE)
        beside = alike[:nearest].any(axis=0)
        if broad[run]:
            shown[run] = beside[far[run]].mean() > 0.5
        else:
            same = (z[others[:nearest]] == z[run]).any(axis=0)  # empty, below a threshold
            shown[run] = beside | same | (alike.sum(axis=0) >= 2)
    return shown
