"""Single runs as they were read, and how they are lined up into `Runs`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise, starmap

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.errors import (
    InputError,
    Note,
    caution,
    listing,
)
from prof_hm.core.histogram import Histogram
from prof_hm.core.pairing import pair_bins
from prof_hm.core.parallel import in_slices
from prof_hm.core.reweighting import POOR, Reweighting, distrust, effective_share
from prof_hm.core.runs import Runs


@dataclass(frozen=True, eq=False)
class Run:
    """One run as read. Its ``table`` has rows of values, errors and 1 where masked, and ``spans``
    gives each histogram's columns. Runs that are alike may have the very same axes and spans.

    A reweighted point has the name of the run that it comes from as its ``sample``, and its
    ``offset`` and ``worth`` as in `Reweighting`.
    """

    name: str
    parameters: Mapping[str, float]
    axes: Mapping[str, Axis]
    spans: Mapping[str, slice]
    table: Floats
    sample: str = ""
    offset: Mapping[str, float] = field(default_factory=dict)
    worth: float = 1.0

    @classmethod
    def of(cls, name: str, parameters: Mapping[str, float], items: Iterable[Histogram]) -> Run:
        """Keep what training needs of a run's histograms."""
        axes: dict[str, Axis] = {}
        contents: dict[str, Floats] = {}
        for h in items:
            axes[h.path], contents[h.path] = h.axis, (rows := np.zeros((3, len(h.value))))
            rows[0], rows[1] = h.value, h.error
            if h.masked is not None:
                rows[1, h.masked], rows[2] = np.nan, h.masked
        return cls.holding(name, parameters, axes, contents)

    @classmethod
    def holding(
        cls,
        name: str,
        parameters: Mapping[str, float],
        axes: Mapping[str, Axis],
        contents: Mapping[str, Floats],
    ) -> Run:
        """Make a run of each histogram's part of the table."""
        ends = pairwise(accumulate((rows.shape[1] for rows in contents.values()), initial=0))
        spans = dict(zip(contents, starmap(slice, ends), strict=True))
        return cls(name, parameters, axes, spans, np.hstack([np.zeros((3, 0)), *contents.values()]))

    def rows(self, path: str) -> Floats:
        """Return one histogram's part of the table."""
        return self.table[:, self.spans[path]]

    def _beside(self, run: Run) -> list[tuple[Floats, Floats]]:
        """Return a run's contents and these, for each histogram that both have alike."""
        paths = (p for p, x in self.axes.items() if p in run.axes and len(run.axes[p]) == len(x))
        return [(run.rows(path), self.rows(path)) for path in paths]

    def fault_as_point_of(self, run: Run) -> str:
        """Say why this is no point that was reweighted from a run, or nothing."""
        if not (pairs := self._beside(run)):
            return "its run lacks the histograms of the nominal weight"
        if self.parameters == run.parameters:
            return "is reweighted to the very parameters of its run"
        if all(np.array_equal(a[0], b[0], equal_nan=True) for a, b in pairs):
            return "has the very values of its run; check that the generator understood its entry"
        return ""

    def as_point_of(
        self, run: Run, before: Floats | None = None, after: Floats | None = None
    ) -> Run:
        """Tie this point to the run that it was reweighted from, and widen a poor one's errors.

        ``before`` and ``after`` are the contents of the two's counters of events, if there are any.
        """
        share = effective_share(self._beside(run))
        if before is not None and after is not None and before[1].any():
            counted = effective_share([(before, after)], counts=True)
            share = counted if share >= POOR else min(share, counted)
        wider = np.array([[1.0], [np.sqrt(distrust(share))], [1.0]])
        return replace(
            self,
            table=self.table * wider,
            sample=run.name,
            offset={name: x - run.parameters.get(name, x) for name, x in self.parameters.items()},
            worth=share / distrust(share),
        )

    def sharing(self, known: dict[str, Axis]) -> Run:
        """Use the ``known`` axes where they are the same, and add new ones; that halves memory."""
        axes = {}
        for path, axis in self.axes.items():
            first = known.setdefault(path, axis)
            axes[first.path] = first if first.key == axis.key else axis
        return replace(self, axes=axes)


def assemble(runs: Sequence[Run], place: str, notes: Iterable[Note] = ()) -> Runs:
    """Line runs up by parameter name and by bin edges.

    A histogram that at least half of the runs have is kept, and the runs without it are left
    out; a rarer histogram is left out itself.
    """
    notes = list(notes)
    groups = _alike_groups(runs)
    seen: Counter[str] = Counter()
    for alike in groups:
        seen.update(dict.fromkeys(alike[0].axes, len(alike)))
    paths = sorted(path for path, count in seen.items() if 2 * count >= len(runs))
    notes += [
        Note("histogram", path, f"only {seen[path]} of {len(runs)} runs have it")
        for path in sorted(set(seen) - set(paths))
    ]
    lacking = {id(x[0].axes): [path for path in paths if path not in x[0].axes] for x in groups}
    complete = [run for run in runs if not lacking[id(run.axes)]]
    lost = (run for run in runs if lacking[id(run.axes)])
    notes += [Note("run", x.name, f"lacks {listing(lacking[id(x.axes)], 2)}") for x in lost]
    if not complete or not paths:
        raise InputError(
            f"{place}: no run has all of the histograms; choose ones that they share with -w"
        )
    count = sum(len(complete[0].axes[path]) for path in paths)
    limits.require_within(place, "bins", count, limits.BINS, "select histograms with -w")
    limits.require_within(place, "runs x bins", count * len(complete), limits.VALUES, "use -w")

    binning, values, errors, unmasked = _stacked(paths, complete, place)
    axes = []
    for axis, at in binning:
        kept = unmasked[at]
        notes += [
            Note("bin", f"{axis.path} at {axis.describe(i)}", "masked in every run")
            for i in np.flatnonzero(~kept).tolist()
        ]
        if kept.any():
            axes.append(axis if kept.all() else replace(axis.take(kept), numbers=None))
    if not axes:
        raise InputError(f"{place}: the histograms have no bins; check the generator's output")
    names, parameters = tuple(run.name for run in complete), tuple(complete[0].parameters)
    points = np.array([_point(run, complete[0], place) for run in complete])
    if not unmasked.all():
        values, errors = values.compress(unmasked, axis=1), errors.compress(unmasked, axis=1)
    bins = Binning(tuple(axes)), values, errors
    offsets = np.array([[run.offset.get(name, 0.0) for name in parameters] for run in complete])
    reweighting = Reweighting.of(offsets, np.array([run.worth for run in complete]))
    samples = tuple(run.sample or run.name for run in complete if reweighting)
    reason = (
        f"keeps under {POOR:.0%} of its run's effective number of events, so it is down-weighted; "
        "reweight to points nearer to the run"
    )
    notes += [caution("run", run.name, reason) for run in complete if run.worth < POOR]
    return Runs(
        names, parameters, points, *bins, tuple(notes), samples=samples, reweighting=reweighting
    )


def _point(run: Run, first: Run, place: str) -> list[float]:
    if odd := sorted(set(run.parameters) ^ set(first.parameters)):
        raise InputError(
            f"{place}: runs {first.name} and {run.name} do not both set {listing(odd)}; "
            "give every run the same parameters"
        )
    return [run.parameters[name] for name in first.parameters]


def _alike_groups(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs that are known to be alike."""
    groups: dict[tuple[int, int], list[Run]] = {}
    for run in runs:
        groups.setdefault((id(run.axes), id(run.spans)), []).append(run)
    return list(groups.values())


def _stacked(
    paths: Sequence[str], runs: Sequence[Run], place: str
) -> tuple[Binning, Floats, Floats, Bools]:
    """Return the commonest axes, the runs' values and errors on them, and where any is unmasked."""
    groups, usual = _alike_groups(runs), []
    for path in paths:
        votes: Counter[object] = Counter()
        for alike in groups:
            votes[alike[0].axes[path].key] += len(alike)
        key = votes.most_common(1)[0][0]
        usual.append(next(x[0] for x in groups if x[0].axes[path].key == key))

    def columns(run: Run, path: str, model: Run) -> Ints:
        own, axis, span = run.axes[path], model.axes[path], run.spans[path]
        if own.key == axis.key:
            return np.arange(span.start, span.stop)
        if len(own) != len(axis) or ((paired := pair_bins(axis, own)) < 0).any():
            raise InputError(
                f"{place}: {path} has other bins in run {run.name} ({len(own)} bins) "
                f"than in run {model.name} ({len(axis)} bins); rerun or remove the odd run"
            )
        return span.start + paired

    pairs, index = list(zip(paths, usual, strict=True)), dict[int, Ints]()
    for alike in groups:
        index |= dict.fromkeys(
            map(id, alike), np.concatenate([columns(alike[0], *x) for x in pairs])
        )
    binning = Binning(tuple(run.axes[path] for path, run in pairs))
    values, errors = (np.empty((len(runs), len(binning))) for _ in range(2))

    def fill(rows: slice) -> Bools:
        table = np.array([run.table.take(index[id(run)], axis=1) for run in runs[rows]])
        values[rows], errors[rows] = table[:, 0], table[:, 1]
        return (table[:, 2] == 0).T

    return binning, values, errors, np.count_nonzero(in_slices(fill, *values.shape), axis=1) > 0
