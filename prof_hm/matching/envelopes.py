"""The span of a region's predictions, which is the paper's uncertainty band."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.errors import InputError, Note
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.pairing import gather, pair_bins
from prof_hm.core.parallel import by_bins, in_batches
from prof_hm.surrogates.model import Model


def means(model: Model, points: Floats) -> Floats:
    """Predict all of a model's bins at many unit points."""
    return in_batches(model.surrogate.mean, points, len(model.binning))


def envelope(
    model: Model, mean: Floats, centre: Floats, rows: Bools | slice = np.s_[:]
) -> dict[str, Histogram]:
    """Return the prediction at a unit point, with errors that span some ``rows`` of `means`."""
    value = model.surrogate.mean(centre[None])[0]
    down = np.maximum(value - by_bins(lambda x: x[rows].min(axis=0, initial=np.inf), mean), 0.0)
    up = np.maximum(by_bins(lambda x: x[rows].max(axis=0, initial=-np.inf), mean) - value, 0.0)
    return histograms_of(model.binning, value, down, up)


def combined_envelope(
    ours: Mapping[str, Histogram], theirs: Mapping[str, Histogram]
) -> tuple[list[Histogram], list[Note]]:
    """Span two models' envelopes, about the mean of their central values."""
    alone, both = "only one envelope has it", []
    notes = [Note("histogram", path, alone) for path in sorted(set(ours) ^ set(theirs))]
    for a, b in ((ours[path], theirs[path]) for path in ours if path in theirs):
        paired = pair_bins(a.axis, b.axis)
        value, down, up = gather(np.array([b.value, b.down, b.up]), paired)
        notes += [Note("bin", f"{a.path}#{n}", alone) for n in a.axis.index[paired < 0]]
        low, middle = np.minimum(a.value - a.down, value - down), (a.value + value) / 2
        high = np.maximum(a.value + a.up, value + up)
        both.append(Histogram(a.axis, middle, middle - low, high - middle))
    if not both:
        raise InputError("the two matches have no histogram in common, so nothing can be combined")
    return both, notes
