"""Find the noise that runs share.

Runs with the same events err together. Their noise then shows as no scatter, or as too little, and
no number of them averages it away.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median, first_equal, ratio
from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.parallel import by_bins
from prof_hm.core.runs import Runs
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.protocol import Prediction

# Rivet overstates the errors of single bins, such as a mean or the fullest bin of a normalised
# histogram, by up to this factor in the variance. That is no sign of sharing.
_OVERSTATED = 20.0
_FEWEST_BINS = 3  # of a histogram, for its lack of scatter to be a sign by itself
_COMPARED_BINS = 400  # enough to measure a correlation to 0.05
_SAME_EVENTS = 0.5  # the least correlation between the fluctuations of two runs
_MANY = 0.25  # of the runs, the bins or the noise: a pattern from here on, and no accident
_ODDS = 100  # against any two of the runs having the same values by chance
_DISCRETE = 0.4  # a bin in which this share of the values repeat holds too few counts to compare
_CLIP = 4.0  # standard deviations, so that one wild value makes no correlation
_EFFECTIVE = 0.7  # independent numbers per difference of bins, since neighbours share a bin


@dataclass(frozen=True, eq=False)
class Twins:
    """Runs with the very same values in some bins: they made the same events there.

    ``first`` is each run's earliest twin, or itself. The bins ignore the ``ignored`` parameters.
    """

    first: Ints
    ignored: Bools

    @classmethod
    def of(cls, points: Floats, values: Floats, errors: Floats) -> Self:
        own, same = np.arange(len(points)), first_equal(values)
        ignored, stated = np.zeros(points.shape[1], dtype=bool), (errors > 0).any(axis=1)
        if (same == own)[stated].all():
            return cls(own, ignored)
        present = np.isfinite(values).any(axis=1)
        groups = first_equal(points[present])
        for i in range(len(ignored)):
            without = ignored | (np.arange(len(ignored)) == i)
            wider = first_equal(points[present][:, ~without])
            merged = len(set(groups)) - len(set(wider))
            if (same[present] == same[present][wider]).all() and merged >= _MANY * len(set(groups)):
                ignored, groups = without, wider
        # Small counts can agree by chance, about once in value / error times for each bin.
        odds = np.nansum(np.log1p(ratio(np.abs(values), errors)), axis=1)
        sure = (odds > np.log(_ODDS * len(points) ** 2)) | ignored.any()
        return cls(np.where(sure & stated, same, own), ignored)

    @property
    def repeats(self) -> Bools:
        return self.first != np.arange(len(self.first))


def event_samples(runs: Runs, z: Floats, noisy: Bools) -> tuple[str, ...]:
    """Name each run's event sample: as given, or else where the fluctuations ``z`` agree.

    Only the ``noisy`` bins are looked at, in which the runs' noise is most of the scatter.
    """
    if runs.samples:
        return runs.samples
    repeated = by_bins(
        lambda x: (np.diff(np.sort(x, axis=0), axis=0) == 0).mean(axis=0), runs.values
    )
    # Differences of neighbouring bins keep the fluctuations, and lose a smooth misfit.
    at = np.flatnonzero(noisy & (repeated < _DISCRETE))
    step = 1 + len(at[1:]) // _COMPARED_BINS
    left, right = (np.clip(z[:, some[::step]], -_CLIP, _CLIP) for some in (at[:-1], at[1:]))
    rough = np.nan_to_num(right - left)
    rough = ratio(rough, np.linalg.norm(rough, axis=1, keepdims=True))
    # Fisher's transform gives the correlation that no pair of these runs reaches by chance.
    chance = np.tanh(np.sqrt(2 * np.log(len(z) ** 2) / max(_EFFECTIVE * rough.shape[1] - 3, 1e-3)))
    alike = np.tril(rough @ rough.T > max(chance, _SAME_EVENTS), -1)
    # A stray pair may be neighbours that the surrogate misses alike, and would change nothing.
    if alike.any(axis=1).sum() < _MANY * len(z):
        return ()
    from scipy.sparse.csgraph import connected_components

    sample = connected_components(alike, directed=False)[1]
    return tuple(runs.names[i] for i in first_equal(sample))


def common_noise(
    runs: Runs, noise: Noise, left_out: Prediction, noisy: Bools, *, known: bool
) -> Floats:
    """Return the share of each bin's stated variance that stays in every prediction.

    ``noisy`` is as for `event_samples`. Unless they are ``known`` to it, the surrogate took twins
    and reweighted points for independent runs.
    """
    histogram, lacking = runs.binning.histogram, 1 - noise.unshared
    size = np.bincount(histogram)
    whole = (size >= _FEWEST_BINS) & (2 * np.bincount(histogram, lacking > 0) > size)
    shared = whole[histogram] & (lacking > 0) | (noise.unshared < 1 / _OVERSTATED)
    if 2 * shared.sum() > noisy.sum() and shared.sum() > _MANY * len(shared):
        # Then the runs share their events, also in the bins that cannot tell.
        common = np.where(noisy, lacking, np.median(lacking[shared]))
    else:
        common = lacking * shared
    # An average over the runs has the noise of their samples, not of that many independent runs.
    counts = np.array(list(Counter(runs.samples or runs.names).values())) / len(runs)
    if runs.samples and not (known and runs.together > 1):
        common = np.maximum(common, counts @ counts - 1 / len(runs))
    if not known:
        own = np.nan_to_num(column_median(ratio(left_out.variance, noise.stated(left_out.mean))))
        common += (runs.together - 1) * own
        for _, at in runs.binning:
            twins = Twins.of(runs.points, runs.values[:, at], runs.errors[:, at])
            common[at] += (len(runs) / (~twins.repeats).sum() - 1) * own[at]
    return np.where(noise.size > 0, np.minimum(common, 1.0), 0.0)


def sharing_notes(runs: Runs, common: Floats, left_out: Prediction) -> list[Note]:
    """Say which runs and histograms share their noise."""
    notes, groups = [], Counter(runs.samples)
    together = [sample for sample, count in groups.items() if count > 1]
    if runs.reweighting and len(groups) == 1:
        reason = "all points have one run's events, whose noise no test shows; it is in the errors"
        notes.append(caution("design", "event samples", reason))
    elif together and not runs.reweighting:
        reason = (
            f"{sum(groups[sample] for sample in together)} runs have only {len(together)} samples "
            "of events between them, whose noise stays in the errors"
        )
        notes.append(caution("design", "event samples", reason))
    least = _MANY + (common.min() if together else 0.0)
    paths = [axis.path for axis, at in runs.binning if column_mean(common[at, None])[0] > least]
    if paths:
        reason = (
            "the runs scatter less than their errors say, as they do if they share their events, "
            "so that noise stays in the errors; give each run its own seed to average it away"
        )
        notes.append(caution("design", listing(paths), reason))
    twins = np.isnan(left_out.mean) & (runs.errors > 0) & np.isfinite(left_out.mean).any(axis=0)
    twins = twins[twins.any(axis=1) & ~runs.weighing().poor]
    if paths := [axis.path for axis, at in runs.binning if twins[:, at].all(axis=1).any()]:
        reason = "some runs have the very same values here, from the same events, and count once"
        notes.append(caution("design", listing(paths), reason))
    return notes
