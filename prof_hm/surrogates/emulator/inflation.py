"""Test the emulator on its left-out runs, and widen it until it passes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, column_mean, column_median, ratio
from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.surrogates.diagnostics import INFLATIONS, needed_inflation, outlying_runs
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.trained import Training

_DOUBTED = 1.8  # times the usual miss of a run; no sound run of Pythia or Sherpa was above 1.5
_MEDIAN_PULL = 0.67  # of the size of a normal variable
_FEW_RUNS, _ENOUGH_RUNS = 12, 100  # the widening is `_FEW_WIDENING` at one, and none at the other
_FALL, _MOST_FEW = 1.5, 1.5  # it falls as this power of the runs, and grows no more below eight
_FEW_WIDENING = 2.0  # what twelve runs need on new runs of Pythia, where noise is no help
_CLIP = 8.0  # standard deviations, so that one value does not decide the fourth moment
_BY_SHARE, _BY_FEW = 1.5, 3  # heavy tails count in full where the variance is mostly the emulator's
# and the runs are about two dozen or fewer; beyond that they fade out


def doubted_runs(training: Training) -> Bools:
    """Mark the runs that may be corrupt, if they are few and call for another fit.

    A corrupt run bends the fit towards itself, and may then pass in each histogram by itself.
    """
    z = training.pulls()
    doubted = outlying_runs(z, _DOUBTED) & (column_median(np.abs(z).T) > _MEDIAN_PULL * _DOUBTED)
    used = (doubted & ~training.wild().all(axis=1)).any()
    return doubted & used & (doubted.sum() * _FEW_RUNS <= len(z))


def inflated(
    beliefs: Sequence[Beliefs], training: Training
) -> tuple[tuple[Beliefs, ...], Bools, tuple[Note, ...]]:
    """Return the widened beliefs, which bins pass with them, and the notes on both."""
    runs, left_out, wild, z = training.runs, training.left_out, training.wild(), training.pulls()
    needed = needed_inflation(left_out, runs.values, runs.errors, training.noise, runs.together)
    factor = np.minimum(needed, INFLATIONS[-1])
    z = np.where(wild | outlying_runs(z)[:, None], np.nan, z)
    noise = training.noise.of_runs(left_out.mean, runs.values, runs.errors)
    share = ratio(left_out.variance, left_out.variance + noise, np.nan)
    wider = tuple(
        _for_few_runs(b, z[:, b.bins], share[:, b.bins], factor[b.bins], runs.together)
        for b in beliefs
    )
    return wider, np.isfinite(needed), tuple(_notes(runs, needed, wild))


def _for_few_runs(
    beliefs: Beliefs, z: Floats, share: Floats, factor: Floats, together: float
) -> Beliefs:
    """Widen a block whose kernel and noise are themselves uncertain.

    Its errors then have heavy tails, which no single bin has the runs to show. ``share`` is the
    emulator's part of the variance of each left-out pull ``z``, before ``factor`` inflated it.
    """
    runs = np.count_nonzero(beliefs.precision) / together
    mean_share = np.nan_to_num(column_mean(share.reshape(-1, 1))[0])
    few = max(min(_FEW_RUNS / runs, _MOST_FEW) ** _FALL - (_FEW_RUNS / _ENOUGH_RUNS) ** _FALL, 0.0)
    for pooled in INFLATIONS:
        fourth = np.minimum(z**2 / (1 + share * (pooled * factor - 1)), _CLIP**2) ** 2
        if not column_mean(fourth.reshape(-1, 1))[0] > 3:  # a normal distribution's
            break
    pooled **= min(1.0, _BY_SHARE * mean_share) * min(1.0, _BY_FEW * few)
    widening = beliefs.widening * (1 + _FEW_WIDENING * mean_share**2 * few)
    return replace(beliefs, inflation=beliefs.inflation * factor * pooled, widening=float(widening))


def _notes(runs: Runs, needed: Floats, wild: Bools) -> list[Note]:
    names, notes, most = runs.binning.names(), [], INFLATIONS[-1]
    for b in np.flatnonzero(needed > 1):
        failed = f"fails its diagnostics even with {most:g} times the variance: rules nothing out"
        passed = f"variance multiplied by {needed[b]:g} to pass its diagnostics"
        notes.append(caution("emulator", names[b], failed if np.isinf(needed[b]) else passed))
    for r in np.flatnonzero(wild.any(axis=1)):
        bins = listing([names[b] for b in np.flatnonzero(wild[r])], 2)
        notes.append(caution("run", runs.names[r], f"far from all others, and not used, in {bins}"))
    return notes
