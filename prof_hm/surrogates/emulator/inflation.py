"""Test the emulator on its left-out runs, and widen it until it passes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, column_mean, column_median, ratio
from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.parallel import in_slices
from prof_hm.core.runs import Runs
from prof_hm.surrogates.diagnostics import INFLATIONS, failing, outlying_runs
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
    doubted = outlying_runs(z, _DOUBTED)
    doubted[doubted] = column_median(np.abs(z[doubted]).T) > _MEDIAN_PULL * _DOUBTED
    used = (doubted & ~training.wild().all(axis=1)).any()
    return doubted & used & (doubted.sum() * _FEW_RUNS <= len(z))


def inflated(
    beliefs: Sequence[Beliefs], training: Training
) -> tuple[tuple[Beliefs, ...], Bools, tuple[Note, ...]]:
    """Return the widened beliefs, which bins pass with them, and the notes on both."""
    runs, left_out, wild, z = training.runs, training.left_out, training.wild(), training.pulls()
    sound = ~outlying_runs(z)

    def least(at: slice) -> Floats:
        """Return the least of `INFLATIONS` with which each bin passes; infinity if none does."""
        found = np.where(failing(z[sound, at], runs.together), np.inf, 1.0)
        for factor in INFLATIONS[1:]:
            if (left := np.flatnonzero(np.isinf(found))).size:
                wider = training.pulls_in(left + (at.start or 0), factor)[sound]
                found[left[~failing(wider, runs.together)]] = factor
        return found

    needed = in_slices(least, len(runs.binning), len(runs))
    factor = np.minimum(needed, INFLATIONS[-1])

    def widened(b: Beliefs) -> Beliefs:
        at, count = b.bins, np.count_nonzero(b.precision) / runs.together
        if count >= _ENOUGH_RUNS:
            return replace(b, inflation=b.inflation * factor[at]) if factor[at].max() > 1 else b
        mean, variance = left_out.mean[:, at], left_out.variance[:, at]
        noise = training.noise.take(at).given(training.run_factor, mean, runs.errors[:, at])
        pulls = np.where(sound[:, None] & ~wild[:, at], z[:, at], np.nan)
        return _for_few_runs(b, pulls, ratio(variance, variance + noise, np.nan), factor[at], count)

    return tuple(map(widened, beliefs)), np.isfinite(needed), tuple(_notes(runs, needed, wild))


def _for_few_runs(
    beliefs: Beliefs, z: Floats, share: Floats, factor: Floats, runs: float
) -> Beliefs:
    """Widen a block whose kernel and noise are themselves uncertain.

    Its errors then have heavy tails, which no single bin has the runs to show. ``share`` is the
    emulator's part of the variance of each left-out pull ``z``, before ``factor`` inflated it.
    """
    mean_share = np.nan_to_num(column_mean(share.reshape(-1, 1))[0])
    few = min(_FEW_RUNS / runs, _MOST_FEW) ** _FALL - (_FEW_RUNS / _ENOUGH_RUNS) ** _FALL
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
