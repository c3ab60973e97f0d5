"""Tell a fault in a run from a sound value that is merely far from the others.

Dropping a sound value biases the emulator and leaves it sure of itself just where it is wrong. So
a far value is wild only if nothing explains it: not its own error, and not the other runs.
"""

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, column_median, ratio, zeroed
from prof_hm.core.parallel import by_runs
from prof_hm.surrogates.diagnostics import MAD_TO_SIGMA
from prof_hm.surrogates.emulator.scaled import Scaled, abreast
from prof_hm.surrogates.emulator.update import Update

_FAR = 8.0  # robust standard deviations from what the other runs predict
_OFF = 4.0  # the same, where most of a run's bins miss together
_GROSS = 30.0  # times the large values of its own and nearby bins; no smooth response gets there
_CHANCE = 3.0  # a miss within so many errors is a fluctuation
_ALIKE = 0.25  # another run misses alike if by this share of a far value's miss
_NEAR_BINS = 2  # a threshold or peak that moves shows in bins this close
_MASKING = 0.25  # of a bin's squared misses; a value with so much of them hides its own size
_STEEP = 10.0  # robust standard deviations of a bin's values, which only a steep rise spans
_ROUNDS = 5
_MOST_WILD = 12  # at most one value in so many is wild


def gross(values: Floats) -> Bools:
    """Mark the values so far beyond all that their bin and those near it hold, that a fit to them
    would hide their own miss."""
    ordered, count = np.sort(np.abs(values), axis=0), np.isfinite(values).sum(axis=0)
    large = _near(ordered[None, count - 1 - count // _MOST_WILD, np.arange(len(count))])
    return (np.abs(values) > _GROSS * large) & (large > 0)


def _near(values: Floats) -> Floats:
    """Return the largest of each value and those in the bins near it."""
    largest = np.maximum(values, 0.0)
    for k in range(1, _NEAR_BINS + 1):
        np.maximum(largest[:, k:], values[:, :-k], out=largest[:, k:])
        np.maximum(largest[:, :-k], values[:, k:], out=largest[:, :-k])
    return largest


def wild_values(scaled: Scaled, update: Update, places: Floats, suspects: Bools) -> Bools:
    """Mark the wild values of a block.

    ``places`` are the runs' points as the kernel sees them. Earlier ``suspects`` are judged again.
    Only a bin's worst value goes in each round, because one wild run makes its neighbours look
    wild too.
    """
    present = np.isfinite(scaled.z) & (scaled.precision > 0)[:, None]
    far, most = present & suspects, present.sum(axis=0) // _MOST_WILD
    tests = ratio(ones := present.astype(float), update.with_its_run(ones)).sum(axis=0)
    for turn in range(_ROUNDS):
        expected, deviation, _ = scaled.left_out(update, scaled.filled(update, far))
        gap = np.abs(scaled.z - expected)
        miss = np.where(present, gap / deviation, np.nan)
        scale = np.maximum(MAD_TO_SIGMA * column_median(miss), scaled.typical)
        # The scale of few runs is itself uncertain, as in Student's distribution.
        scale *= 1 + (_MOST_WILD / np.maximum(tests, 1)) ** 2
        miss = zeroed(miss / scale)
        if not (far.any() or miss.max() > _OFF):
            return far
        fresh = np.where(far, 0.0, miss)
        worst = update.with_its_run(1.0 * (fresh == fresh.max(axis=0))) > 0
        worst &= far.sum(axis=0) < most
        judged = (far | worst) & (miss > _FAR)
        # A run that is the worst in most bins, and well off, is suspect in all of them.
        off = _most((far | worst) & (miss > _OFF), present, 3) & (far | judged).any(axis=1)
        judged |= present & off[:, None]
        if not turn:  # these are judged in the next round, by a fit without them
            judged |= worst & (miss > _OFF) & (miss**2 > _MASKING * tests)
        if turn == _ROUNDS - 1 or np.array_equal(judged, far):
            break
        far = judged
    if not far.any():
        return far
    beyond = gap > _CHANCE * np.nan_to_num(scaled.own)
    wild = far & (beyond | _most(beyond, present)[:, None])
    broad = _most(miss > _OFF, present)
    # A near bin may be rough throughout. Its misses then show only on this bin's scale.
    rough = ratio(scale, scaled.typical)
    around = np.fmax(_near(miss), _near(miss * rough) / rough)
    wild &= ~_tops_a_rise(scaled, expected, wild)
    return wild & ~_shown_by_others(update, places, scaled.z, wild, miss, around, broad)


def _tops_a_rise(scaled: Scaled, expected: Floats, far: Bools) -> Bools:
    """Mark the runs that lie where the others rise steeply, and that carry that rise on."""
    values, expected = (scaled.transform.back(z)[0] for z in (scaled.z, expected))
    others = np.where(far, np.nan, values)
    usual = column_median(others)
    side, spread = np.sign(values - usual), MAD_TO_SIGMA * column_median(np.abs(others - usual))
    record = np.where(side > 0, np.fmax.reduce(others), np.fmin.reduce(others)) - usual
    steep = (side * record > _STEEP * spread) & (side * (expected - usual - record / 2) > 0)
    return _most(steep & (side * (values - expected) > 0), far)[:, None]


def off_runs(blocks: list[Scaled], update: Update) -> Bools:
    """Mark the runs that are well off in most bins of the ``blocks``, by one kernel for all."""

    def misses(scaled: Scaled) -> Floats:
        # A copy is asked, or all blocks would hold on to their answers.
        expected, deviation, _ = replace(scaled).left_out(update, zeroed(scaled.z))
        miss = np.abs(scaled.z - expected) / deviation
        return miss / np.fmax(MAD_TO_SIGMA * column_median(miss), scaled.typical)

    return by_runs(lambda x: column_median(x.T), abreast(misses, blocks)) > _OFF


def _most(marked: Bools, present: Bools, fewest: int = 1) -> Bools:
    """Mark the runs in which most values are marked, and at least ``fewest``."""
    count = (marked & present).sum(axis=1)
    return (2 * count > present.sum(axis=1)) & (count >= fewest)


def _shown_by_others(
    update: Update,
    places: Floats,
    z: Floats,
    far: Bools,
    miss: Floats,
    around: Floats,
    broad: Bools,
) -> Bools:
    """Mark the far values whose like other runs show: the nearest runs or, for a feature that is
    not ``broad`` in its run, any two. ``around`` is the largest miss in the near bins."""
    shown = np.zeros_like(far)
    nearest = 2 * np.count_nonzero(np.ptp(places, axis=0))
    for run in np.flatnonzero(far.any(axis=1)):
        order = np.argsort(((places - places[run]) ** 2).sum(axis=1))
        others = order[update.with_its_run(1.0 * (np.arange(len(z)) == run))[order] == 0]
        seen, least = (_near(miss), _OFF) if broad[run] else (around, _CHANCE)
        alike = seen[others] > np.maximum(_ALIKE * miss[run], least)
        beside = alike[:nearest].any(axis=0)
        if broad[run]:
            shown[run] = beside[far[run]].mean() > 0.5
        else:
            same = (z[others[:nearest]] == z[run]).any(axis=0)  # empty, below a threshold
            shown[run] = beside | same | (alike.sum(axis=0) >= 2)
    return shown
