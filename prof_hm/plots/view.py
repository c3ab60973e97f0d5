"""What figures show of the fitted histograms: every bin, whether the fit used it or not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.histogram import Histogram
from prof_hm.core.pairing import gather, pair_bins
from prof_hm.core.target import Reference
from prof_hm.likelihood.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class View:
    """Bins of a histogram, with their data; NaN where there are none.

    ``bins`` are their places in the model, or -1 if it predicts nothing there. ``fitted`` marks
    those of the fit, and ``chi2`` has the terms that are known.
    """

    axis: Axis
    bins: Ints
    value: Floats
    error: Floats
    fitted: Bools
    chi2: Floats

    def take(self, keep: Ints) -> Self:
        arrays = {name: x[keep] for name, x in vars(self).items() if name != "axis"}
        return replace(self, axis=self.axis.take(keep), **arrays)


def joined(views: list[View], axis: Axis) -> View:
    """Return the bins of several views on one axis."""
    columns = zip(*(list(vars(view).values())[1:] for view in views), strict=True)
    return View(axis, *map(np.concatenate, columns))


def views_of(
    likelihood: Likelihood,
    reference: Reference | None = None,
    chi2: Floats | None = None,
    fitted: Ints | None = None,
) -> Iterator[View]:
    """Yield each histogram of a likelihood's target, with the bins that were left out.

    Their data come from the ``reference``, by default the target's own. ``chi2`` spans the target's
    bins. ``fitted`` are places in the model, if the fit's bins were not just those.
    """
    target, model = likelihood.target, likelihood.whole
    reference = reference or (target.lineup.reference if target.lineup else None)
    value, error, terms = np.full((3, len(model.binning)), np.nan)
    value[target.bins], error[target.bins] = target.value, target.error
    terms[target.bins] = np.nan if chi2 is None else chi2
    used = np.isin(np.arange(len(value)), target.bins if fitted is None else fitted)
    bins, paths = np.where(model.usable, np.arange(len(value)), -1), set(target.binning.paths)
    for axis, at in model.binning:
        if axis.path in paths:
            view = View(axis, bins[at], value[at], error[at], used[at], terms[at])
            if data := reference and reference.find(axis.path):
                view = _with_data(view, data)
            yield view.take(np.flatnonzero((view.bins >= 0) | np.isfinite(view.value)))


def _with_data(view: View, data: Histogram) -> View:
    """Fill in the data that a view lacks, also for the bins that its model never held."""
    ours, theirs, paired = view.axis, data.axis, pair_bins(view.axis, data.axis)
    found, own = gather(np.array([data.value, data.error]), paired), np.isfinite(view.value)
    if not np.allclose(found[0, own], view.value[own], rtol=1e-5, atol=0):
        return view  # these are no longer the data of the fit
    value, error = np.where(own, [view.value, view.error], found)
    view, rest = replace(view, value=value, error=error), np.setdiff1d(range(len(theirs)), paired)
    alike = ours.placed and theirs.placed and bool(ours.labels) == bool(theirs.labels)
    if not (rest.size and alike):
        return view
    more, none = theirs.take(rest), np.full(len(rest), -1)
    low, high = np.append(ours.low, more.low), np.append(ours.high, more.high)
    labels, order = None, np.argsort(low, kind="stable")
    if ours.labels and more.labels:
        labels = ours.labels + more.labels
        order = np.argsort(np.append(paired, rest), kind="stable")
        low = high = np.arange(1.0, len(order) + 1)[np.argsort(order)]
    extra = View(more, none, data.value[rest], data.error[rest], none > 0, none * np.nan)
    return joined([view, extra], Axis(ours.path, low, high, labels)).take(order)


def padded_out(values: Floats, bins: Ints, binning: Binning) -> Floats:
    """Return values of some bins over a whole binning, with NaN in the others."""
    whole = np.full(len(binning), np.nan)
    whole[bins] = values
    return whole
