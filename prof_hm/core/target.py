"""The data that a model is compared with, lined up with the model's bins."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Axis, Binning, split_variation, without_options
from prof_hm.core.correlations import Correlation, Source, correlated_sources
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.pairing import gather, pair_bins
from prof_hm.core.weights import Weights

_LIKE_A_TOTAL = re.compile(r"\s*tot(al)?([ _,.]*(err(or)?|unc\w*))?\s*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Reference:
    """Reference histograms by path, without ``/REF``. ``pseudo`` marks a generator run."""

    histograms: Mapping[str, Histogram]
    pseudo: bool = False
    notes: tuple[Note, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)

    def find(self, path: str) -> Histogram | None:
        """Return the data for an MC path, which may carry analysis options or a variation."""
        return next((self.histograms[p] for p in data_paths(path) if p in self.histograms), None)

    def on(self, binning: Binning) -> tuple[Floats, Floats]:
        """Return values and errors over a binning, with NaN where there are none."""
        both = np.full((2, len(binning)), np.nan)
        for axis, at in binning:
            if data := self.find(axis.path):
                both[:, at] = gather(np.array([data.value, data.error]), pair_bins(axis, data.axis))
        return both[0], both[1]


def data_paths(path: str) -> list[str]:
    """List the paths that an MC histogram's data may have, the best first."""
    nominal = split_variation(path)[0]
    return [path, nominal, without_options(nominal)]


@dataclass(frozen=True, eq=False)
class Target:
    """The fitted bins: ``bins`` are their places in the model, and all else is given for each.

    ``error`` is the total, and ``independent`` what the correlated ``sources`` leave of it.
    ``norm`` indexes `NORMS`.
    """

    bins: Ints
    binning: Binning
    value: Floats
    error: Floats
    independent: Floats
    weight: Floats
    norm: Ints
    sources: tuple[Source, ...] = ()
    pseudo: bool = False
    notes: tuple[Note, ...] = ()

    def take(self, keep: Ints) -> Target:
        """Return the target of some of its bins, given in rising order."""
        by_bin = ("bins", "value", "error", "independent", "weight", "norm")
        taken = {name: getattr(self, name)[keep] for name in by_bin}
        sources = tuple(s for s in (source.take(keep) for source in self.sources) if s.bins.size)
        return replace(self, binning=self.binning.take(keep), sources=sources, **taken)


def make_target(
    binning: Binning,
    usable: Bools,
    reference: Reference,
    weights: Weights | None = None,
    *,
    correlations: Sequence[Correlation] = (),
    keep_exact: bool = False,
) -> Target:
    """Pair the weighted bins with their data, and list each one that cannot be used.

    Measured bins with zero error are left out, unless ``keep_exact``.
    """
    size = len(binning)
    weight, norm, notes = (
        weights.apply(binning) if weights else (np.ones(size), np.zeros(size, np.intp), [])
    )
    notes += reference.notes
    value, error = np.full(size, np.nan), np.full(size, np.nan)
    found: list[tuple[Histogram, Ints, Ints]] = []
    for axis, at in binning:
        wanted = weight[at] > 0
        if not wanted.any():
            continue
        data = reference.find(axis.path)
        if split_variation(axis.path)[1] and not (weights and axis.path in weights.literal):
            notes.append(Note("histogram", axis.path, "a weight variation; the nominal is used"))
        elif data is None:
            notes.append(Note("histogram", axis.path, _why_no_data(axis.path)))
        else:
            paired = pair_bins(axis, data.axis)
            exact = keep_exact or reference.pseudo
            good = _good_bins(axis, data, paired, wanted, usable[at], exact, notes)
            value[at][good], error[at][good] = data.value[paired[good]], data.error[paired[good]]
            found.append((data, np.flatnonzero(good) + at.start, paired[good]))
    bins = np.flatnonzero(np.isfinite(value))
    if not bins.size:
        causes = listing([f"{note.name}: {note.reason}" for note in notes if note.left_out], 2)
        raise InputError(
            f"no bin has both a positive weight and usable data ({causes or 'every weight is 0'}); "
            "check the data and the weights"
        )
    placed = [(data, np.searchsorted(bins, ours), theirs) for data, ours, theirs in found]
    sources, independent = correlated_sources(placed, error[bins], correlations)
    return Target(
        bins,
        binning.take(bins),
        value[bins],
        error[bins],
        independent,
        weight[bins],
        norm[bins],
        sources,
        reference.pseudo,
        tuple(notes),
    )


def _why_no_data(path: str) -> str:
    if re.match(r"/\w+_\d{4}_S\d+", path):
        return "no data; Rivet 4 has renamed _S analyses to _I numbers, so use its older data"
    return "no data"


def _good_bins(
    axis: Axis,
    data: Histogram,
    paired: Ints,
    wanted: Bools,
    usable: Bools,
    exact: bool,
    notes: list[Note],
) -> Bools:
    """Mark the bins to fit, and add a note on each wanted bin that is not among them."""
    if (paired < 0).all():
        ours, theirs = (
            f"{len(a)} bins from {a.describe(0)}" if len(a) else "no bins"
            for a in (axis, data.axis)
        )
        notes.append(Note("histogram", axis.path, f"has {ours}, but the data have {theirs}"))
        return paired >= 0
    masked = np.zeros(len(data.axis)) if data.masked is None else data.masked
    value, down, up, gap = gather(np.array([data.value, data.down, data.up, masked]), paired)
    good = wanted.copy()
    for bad, reason in (
        (paired < 0, "the data have no bin with these edges or this label"),
        (gap > 0, "masked in the data"),
        (~np.isfinite(value + down + up), "the data's value or error is not finite"),
        ((down + up == 0) & (not exact), "the data have no error"),
        (~usable, "too few runs had a value for a surrogate"),
    ):
        notes += [Note("bin", f"{axis.path}#{n}", reason) for n in axis.index[good & bad]]
        good &= ~bad
    if good.any() and (down[good] * up[good] == 0).all() and (down + up)[good].all():
        reason = "every data error lies on one side, and is halved when the sides are averaged"
        notes.append(caution("histogram", axis.path, reason))
    totals = [name for name in data.sources if _LIKE_A_TOTAL.fullmatch(name)]
    if totals and len(data.sources) > 1 and "" not in data.sources:
        reason = f"the error source {totals[0]!r} is added to the others; is it their total?"
        notes.append(caution("histogram", axis.path, reason))
    return good
