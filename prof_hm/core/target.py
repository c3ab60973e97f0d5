"""The data that a model is compared with, lined up with the model's bins."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Axis, Binning, analysis_of, bare_path, options_of, split_variation
from prof_hm.core.claims import Claim, precedence, settle
from prof_hm.core.correlations import Source, Treatment
from prof_hm.core.data_errors import split_errors
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.pairing import edge_shifts, gather, pair_bins
from prof_hm.core.weights import Weights

_LIKE_A_TOTAL = re.compile(r"\s*tot(al)?([ _,.]*(err(or)?|unc\w*))?\s*", re.IGNORECASE)
_VISIBLE_SHIFT = 0.02  # of a bin's width


@dataclass(frozen=True, eq=False)
class Reference(Shown):
    """Measured data, as `load_data` returns them.

    Attributes
    ----------
    histograms
        By path, without ``/REF``.
    pseudo, source
        Whether they are a generator run, and where they were read, if anywhere.
    faults, damage
        Why the data of a path are corrupt; and why a file could not be read, for each analysis
        that it may hold, or under ``""`` for all. Both stop only a fit that needs those data.

    Examples
    --------
    >>> prof_hm.load_data("ref")
    <Reference: 3 measured histograms>
    """

    histograms: Mapping[str, Histogram]
    pseudo: bool = False
    notes: tuple[Note, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)
    damage: Mapping[str, str] = field(default_factory=dict)
    source: str = ""

    def _headline(self) -> str:
        return f"{len(self.histograms)} {'generated' if self.pseudo else 'measured'} histograms"

    @cached_property
    def _by_observable(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in (*self.histograms, *self.faults):
            found.setdefault(bare_path(path), []).append(path)
        return found

    def _best(self, path: str) -> str:
        """Return the data's path that shares most of an MC path's options, and has no other."""
        options, variation = options_of(path), split_variation(path)[1]
        fitting = (
            p
            for p in self._by_observable.get(bare_path(path), ())
            if options_of(p) <= options and split_variation(p)[1] in ("", variation)
        )
        return max(fitting, key=lambda p: (len(options_of(p)), p.endswith("]")), default="")

    def find(self, path: str) -> Histogram | None:
        """Return the data for an MC path, which may carry analysis options or a variation."""
        return self.histograms.get(self._best(path))

    def require_sound(self, path: str) -> None:
        """Refuse to go on if an MC path's data are corrupt, or lost with a damaged file."""
        best = self._best(path)
        lost = not best and (self.damage.get(analysis_of(path)) or self.damage.get(""))
        if fault := self.faults.get(best) or lost:
            raise InputError(fault)

    def require_sound_for(self, weights: Weights | None) -> None:
        """Refuse, before there are runs, the faults that a fit with these weights may meet."""
        if weights is None:
            for fault in (*self.faults.values(), *self.damage.values()):
                raise InputError(f"{fault}, or select other data with a weight file")
            return
        for line in (line for line in weights.lines if line.weight):
            # A line that matches no data may name what a damaged file lost.
            for path in line.matches([*self.histograms, *self.faults]) or [line.pattern]:
                self.require_sound(path)

    def on(self, binning: Binning) -> tuple[Floats, Floats]:
        """Return values and errors over a binning, with NaN where there are none."""
        both = np.full((2, len(binning)), np.nan)
        for axis, at in binning:
            if data := self.find(axis.path):
                both[:, at] = gather(np.array([data.value, data.error]), pair_bins(axis, data.axis))
        return both[0], both[1]


@dataclass(frozen=True, eq=False)
class Lineup:
    """What a target was made from, so that a result can store it."""

    reference: Reference
    weights: Weights | None
    treatment: Treatment
    keep_exact: bool
    apprentice_bins: bool = False


@dataclass(frozen=True, eq=False)
class Target(Shown):
    """The data of the fitted bins, as `target` returns them. Each array has an entry for each bin.

    Attributes
    ----------
    bins, binning
        Their places in the model, and their edges.
    value, error, independent
        ``error`` is the total, and ``independent`` what the correlated ``sources`` leave of it.
    skew
        ``independent`` is this much more for a prediction above the data, and less for one below.
    weight, norm
        From the weights; ``norm`` numbers the norm mode, and is 0 without one.
    notes
        What was left out, and why.

    Examples
    --------
    >>> print(prof_hm.target("ipol.dat", "ref", {"/TOY/h000#0:2": 1}))
    Target: 2 bins in 1 histograms
    bin          value  error  weight
    /TOY/h000#0  ...    ...    1
    /TOY/h000#1  ...    ...    1
    """

    bins: Ints
    binning: Binning
    value: Floats
    error: Floats
    independent: Floats
    skew: Floats
    weight: Floats
    norm: Ints
    sources: tuple[Source, ...] = ()
    pseudo: bool = False
    notes: tuple[Note, ...] = ()
    lineup: Lineup | None = None

    def _headline(self) -> str:
        return str(self.binning)

    def _rows(self) -> Rows:
        columns = self.binning.names(), self.value, self.error, self.weight
        return [("bin", "value", "error", "weight"), *zip(*columns, strict=True)]

    @property
    def size(self) -> Floats:
        """What a discrepancy is a share of. A measured zero has no size, so its error stands in."""
        return np.maximum(np.abs(self.value), self.error)

    def take(self, keep: Ints) -> Self:
        """Return the target of some of its bins, given in rising order."""
        by_bin = ("bins", "value", "error", "independent", "skew", "weight", "norm")
        taken = {name: getattr(self, name)[keep] for name in by_bin}
        sources = tuple(s for s in (source.take(keep) for source in self.sources) if s.bins.size)
        return replace(self, binning=self.binning.take(keep), sources=sources, **taken)


def make_target(
    binning: Binning,
    usable: Bools,
    reference: Reference,
    weights: Weights | None = None,
    *,
    treatment: Treatment | None = None,
    keep_exact: bool | Collection[str] = False,
    filled: Bools | None = None,
) -> Target:
    """Pair the weighted bins with their data, and list each one that cannot be used.

    Measured bins with zero error are left out, unless ``keep_exact`` is True or names their
    histogram. Each measured bin is fitted once; ``filled``
    marks the model's bins that are not zero, for `settle`.
    """
    size, treatment = len(binning), treatment or Treatment()
    # A run's errors are its noise, which is independent and has no side.
    treatment = replace(treatment, classic=treatment.classic or reference.pseudo)
    weight, norm, notes = (
        weights.apply(binning) if weights else (np.ones(size), np.zeros(size, np.intp), [])
    )
    notes += reference.notes
    value, error = np.full(size, np.nan), np.full(size, np.nan)
    found: list[tuple[Histogram, Ints, Ints]] = []
    filled = usable if filled is None else filled
    for rivals in _by_measurement(binning, weight > 0, reference, weights, notes):
        claims = []
        for axis, at, data in rivals:
            paired = pair_bins(axis, data.axis)
            exact = axis.path in keep_exact if isinstance(keep_exact, Collection) else keep_exact
            exact = exact or reference.pseudo
            good = _good_bins(axis, data, paired, weight[at] > 0, usable[at], exact, notes)
            claims.append(Claim(axis, np.where(good, paired, -1), filled[at]))
        for (_, at, data), paired in zip(rivals, settle(claims, notes), strict=True):
            good = paired >= 0
            value[at][good], error[at][good] = data.value[paired[good]], data.error[paired[good]]
            found.append((data, np.flatnonzero(good) + at.start, paired[good]))
    found.sort(key=lambda one: one[1][:1].tolist())
    bins = np.flatnonzero(np.isfinite(value))
    if not bins.size:
        causes = listing([f"{note.name}: {note.reason}" for note in notes if note.left_out], 2)
        raise InputError(
            f"no bin has both a positive weight and usable data ({causes or 'every weight is 0'}); "
            "check the data and the weights"
        )
    placed = [(data, np.searchsorted(bins, ours), theirs) for data, ours, theirs in found]
    sources, (down, up) = split_errors(placed, treatment, notes)
    by_bin = value[bins], error[bins], (down + up) / 2, (up - down) / 2, weight[bins], norm[bins]
    target = Target(bins, binning.take(bins), *by_bin, sources, reference.pseudo, tuple(notes))
    return replace(target, lineup=Lineup(reference, weights, treatment, bool(keep_exact)))


def _by_measurement(
    binning: Binning, wanted: Bools, data: Reference, weights: Weights | None, notes: list[Note]
) -> list[list[tuple[Axis, slice, Histogram]]]:
    """Group the wanted histograms by their data, of which a copy is no new measurement."""
    groups: dict[tuple[str, bytes], list[tuple[Axis, slice, Histogram]]] = {}
    present = set(binning.paths)
    for axis, at in binning:
        if not wanted[at].any():
            continue
        nominal, variation = split_variation(axis.path)
        if variation and nominal in present and not (weights and weights.wants(axis.path)):
            notes.append(Note("histogram", axis.path, "a weight variation; the nominal is used"))
            continue
        data.require_sound(axis.path)
        if found := data.find(axis.path):
            key = bare_path(found.path), found.value.tobytes()
            groups.setdefault(key, []).append((axis, at, found))
        else:
            notes.append(Note("histogram", axis.path, _why_no_data(axis.path)))
    return [
        [rivals[i] for i in precedence([axis.path for axis, _, _ in rivals], weights)]
        for rivals in groups.values()
    ]


def _doubt_of_pairing(ours: Axis, theirs: Axis, paired: Ints) -> str:
    if not theirs.placed:
        if theirs.index[-1] != ours.index[-1]:
            return f"is paired by bin number, but has {ours.span()}, and the data {theirs.span()}"
        return ""
    edges = [np.array([axis.low, axis.high]) for axis in (ours, theirs)]
    shifts = edge_shifts(edges[0], edges[1], paired).max(axis=0)
    if shifts.max() > _VISIBLE_SHIFT:
        mine, printed = ours.describe(i := int(shifts.argmax())), theirs.describe(paired[i])
        return f"its edges and the data's agree only once rounded: {mine} is paired with {printed}"
    return ""


def _why_no_data(path: str) -> str:
    if re.match(r"/\w+_\d{4}_S\d+", path):
        return "no data; Rivet 4 has renamed _S analyses to _I numbers, so use -R or Rivet 3's data"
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
        reason = f"has {axis.span()}, but the data have {data.axis.span()}, and none is the same"
        notes.append(Note("histogram", axis.path, reason))
        return paired >= 0
    if doubt := _doubt_of_pairing(axis, data.axis, paired):
        notes.append(caution("histogram", axis.path, doubt))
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
        reason = "every data error lies on one side; it serves for both, or is halved if averaged"
        notes.append(caution("histogram", axis.path, reason))
    totals = [name for name in data.sources if _LIKE_A_TOTAL.fullmatch(name)]
    if totals and len(data.sources) > 1 and "" not in data.sources:
        reason = f"the error source {totals[0]!r} is added to the others; is it their total?"
        notes.append(caution("histogram", axis.path, reason))
    return good
