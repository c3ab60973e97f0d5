"""A set of generator runs, as arrays of runs by bins."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from prof_hm.core import limits, whole
from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import (
    InputError,
    Note,
    announce,
    caution,
    listing,
    require_among,
    require_choice,
)
from prof_hm.core.histogram import Histogram
from prof_hm.core.pairing import gather, pair_binnings, pair_bins
from prof_hm.core.parallel import in_slices
from prof_hm.core.reweighting import POOR, Reweighting, distrust, effective_share
from prof_hm.core.space import Limits, Space
from prof_hm.core.variations import Member


@dataclass(frozen=True, eq=False)
class Runs(Shown):
    """Generator runs, as `load_runs` and `make_runs` return them.

    Attributes
    ----------
    names, parameters
        The names of the runs, and of the parameters.
    points
        Runs by parameters.
    binning, values, errors
        The bins, and arrays of runs by bins. NaN marks a bin that a run has no value for.
    notes
        What was left out, and why.
    inputs, origin
        The hash of what was read, and where the runs lie.
    samples
        The name of each run's sample of events; empty if every run has its own.
    reweighting
        None, unless some of the runs are points that were reweighted from others. Then it has each
        one's ``offsets`` from its run, and its ``worth`` in runs, which is 1 or less.

    Examples
    --------
    >>> runs = prof_hm.load_runs("mc")
    >>> runs
    <Runs: 40 runs of 2 parameters, 18 bins in 3 histograms>
    >>> kept, held = runs.split(0.25)
    >>> len(kept), len(held), len(runs.within(prof_hm.Limits({"p0": (0, 0.5)})))
    (30, 10, ...)
    """

    names: tuple[str, ...]
    parameters: tuple[str, ...]
    points: Floats
    binning: Binning
    values: Floats
    errors: Floats
    notes: tuple[Note, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)
    variations: tuple[Member, ...] = ()
    # The kinds of parameters, as in `core.whole`. Those of the others are told from their values.
    declared: Mapping[str, str] = field(default_factory=dict)
    samples: tuple[str, ...] = ()
    origin: Mapping[str, Any] = field(default_factory=dict)
    reweighting: Reweighting | None = None
    # What tells the run files that need not be read again, as in `formats.alike_runs`.
    fingerprints: frozenset[str] = frozenset()

    def _headline(self) -> str:
        return f"{self.counted} of {len(self.parameters)} parameters, {self.binning}"

    @property
    def counted(self) -> str:
        """How many runs there are, in words."""
        points = f"{len(self)} points in {len(set(self.samples))} runs"
        return points if self.reweighting else f"{len(self)} runs"

    @property
    def together(self) -> float:
        """How many points, on average, have the events of any one; together they are one test.

        The points of a lone run can only be tested one by one.
        """
        sizes = np.array(list(Counter(self.samples).values()))
        return float(sizes @ sizes / len(self)) if self.reweighting and len(sizes) > 1 else 1.0

    def independent(self) -> Bools:
        """Mark the best point of each run, or all points of a lone run."""
        order = np.argsort(-self.weighing().worth, kind="stable")
        best = order[np.unique(self.sample_numbers()[order], return_index=True)[1]]
        return np.isin(np.arange(len(self)), best) | (len(best) == 1)

    def weighing(self) -> Reweighting:
        """Return the `reweighting`, also of runs that are all their own."""
        return self.reweighting or Reweighting(0 * self.points, np.ones(len(self)))

    def _rows(self) -> Rows:
        ends = self.points.min(axis=0), self.points.max(axis=0)
        return [("parameter", "from", "to"), *zip(self.parameters, *ends, strict=True)]

    def __len__(self) -> int:
        return len(self.names)

    def point(self, run: int) -> dict[str, float]:
        """Return one run's parameter values by name."""
        return dict(zip(self.parameters, self.points[run].tolist(), strict=True))

    def space(self) -> Space:
        """Return the box that the runs span, with the constant parameters set aside."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        varied = high > low
        if not varied.any():
            raise InputError(
                f"no parameter varies over the {len(self)} usable run(s); add runs at other values"
            )
        names = np.array(self.parameters, dtype=object)
        constants = dict(zip(names[~varied], low[~varied].tolist(), strict=True))
        levels = {
            name: found
            for name, column in zip(self.parameters, self.points.T, strict=True)
            if (found := whole.levels_of(column, self.declared.get(name)))
        }
        return Space(tuple(names[varied]), low[varied], high[varied], constants, levels)

    def points_in(self, space: Space) -> Floats:
        """Return the points with their columns in the order of ``space``."""
        rows = [space.vector(self.point(i), f"run {name}") for i, name in enumerate(self.names)]
        return np.array(rows)

    def take(self, keep: Ints | Bools, reason: str = "") -> Runs:
        """Return some of the runs; with a ``reason``, the others are listed as left out."""
        at = np.arange(len(self))[keep]
        dropped = np.setdiff1d(np.arange(len(self)), at) if reason else ()
        reweighting = self.reweighting and self.reweighting.take(at)
        samples = tuple(self.samples[i] for i in at if self.samples)
        if self.reweighting and not reweighting and len(set(samples)) == len(samples):
            samples = ()
        return replace(
            self,
            names=tuple(self.names[i] for i in at),
            samples=samples,
            reweighting=reweighting,
            points=self.points[at],
            values=self.values[at],
            errors=self.errors[at],
            notes=(*self.notes, *(Note("run", self.names[i], reason) for i in dropped)),
        )

    def split(self, share: float, seed: int = 0) -> tuple[Runs, Runs]:
        """Return the runs to train on, and a random ``share`` that is held out to test on."""
        if not 0 <= share < 1:
            raise InputError(f"cannot hold out {share:g} of the runs; give a share below 1")
        if not share:
            return self, self.take(np.arange(0))
        sample = self.sample_numbers()
        count = sample.max() + 1
        held = (np.random.default_rng(seed).permutation(count) < share * count)[sample]
        if held.all() and self.reweighting:
            raise InputError(
                f"cannot hold out {share:g} of {self.counted}, since a run's points go together; "
                "give a smaller share, or add runs"
            )
        return self.take(~held, "held out by --split"), self.take(held)

    def sample_numbers(self) -> Ints:
        """Number the runs from 0. A reweighted point has the number of its run."""
        labels = self.samples if self.reweighting else range(len(self))
        return np.unique(labels, return_inverse=True)[1]

    def folds(self, count: int, seed: int = 0) -> list[Ints]:
        """Deal the runs at random into ``count`` folds or fewer, each sample of events in one."""
        # With a single sample there would be nothing left to train on.
        labels = self.samples if len(set(self.samples)) > 1 else range(len(self))
        sample = np.unique(labels, return_inverse=True)[1]
        order = np.random.default_rng(seed).permutation(sample.max() + 1)
        return [
            np.concatenate([np.flatnonzero(sample == k) for k in fold])
            for fold in np.array_split(order, min(count, len(order)))
        ]

    def without_copies(self) -> Runs:
        """Leave out each run that repeats another exactly, which would pass its noise as signal."""
        first: dict[bytes, int] = {}
        for i, (point, values) in enumerate(zip(self.points, self.values, strict=True)):
            first.setdefault(hashlib.sha256(point.tobytes() + values.tobytes()).digest(), i)
        kept = np.sort(list(first.values()))
        reason = "an exact copy of another run; give each job its own seed"
        return self if len(kept) == len(self) else self.take(kept, reason)

    def within(self, given: Limits) -> Runs:
        """Leave out the runs on or outside a bound, as Professor's ``ipol --limits`` does."""
        if not isinstance(given, Limits):
            raise InputError("give within a Limits({name: (low, high)}), or read_limits(file)")
        given.box(self.space())
        inside = np.ones(len(self), dtype=bool)
        for name, (low, high) in given.bounds.items():
            column = self.points[:, self.parameters.index(name)]
            inside &= (low < column) & (column < high)
        if not inside.any():
            raise InputError(f"no run lies inside {given.source}; widen the limits")
        reason = "is fixed in --limits, which only a tune uses"
        announce(caution("parameter", name, reason) for name in given.fixed)
        return self.take(inside, f"outside {given.source}")

    def on(self, binning: Binning) -> Runs:
        """Return the runs over another binning, with NaN for the bins that they lack."""
        paired = pair_binnings(binning, self.binning)
        values, errors = gather(self.values, paired), gather(self.errors, paired)
        return replace(self, binning=binning, values=values, errors=errors, variations=())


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


def declare(runs: Runs, kinds: Mapping[str, str]) -> Runs:
    """Give parameters a kind, in place of the one that their ranges or their values give.

    Parameters
    ----------
    runs
        The runs to train on.
    kinds
        For each name: ``choice`` if only the values that were run count, ``integer`` for every
        whole number in their range, or ``continuous``.

    Returns
    -------
    Runs
        The same runs, for `train`.

    Examples
    --------
    >>> prof_hm.declare(prof_hm.load_runs("mc"), {"p0": "continuous"}).declared
    {'p0': 'continuous'}
    """
    for name, kind in kinds.items():
        require_among(name, runs.parameters, f"{name} is not a parameter of the runs", "parameters")
        require_choice(name, kind, whole.KINDS)
        column = runs.points[:, runs.parameters.index(name)]
        if kind in whole.WHOLE and not whole.is_whole(column):
            raise InputError(
                f"{name} {whole.first_fraction(runs, column)}, so it is not a whole-number "
                "parameter; give that run the value that the generator used"
            )
        if kind == whole.INTEGER:
            count = int(np.ptp(column)) + 1
            limits.require_within(name, "values", count, whole.MOST_LEVELS, "declare it a choice")
    return replace(runs, declared={**runs.declared, **kinds})


def assemble(runs: Sequence[Run], place: str, notes: Iterable[Note] = ()) -> Runs:
    """Line runs up by parameter name and by bin edges.

    A histogram that at least half of the runs have is kept, and the runs without it are left
    out; a rarer histogram is left out itself.
    """
    notes = list(notes)
    kinds = _kinds(runs)
    seen: Counter[str] = Counter()
    for alike in kinds:
        seen.update(dict.fromkeys(alike[0].axes, len(alike)))
    paths = sorted(path for path, count in seen.items() if 2 * count >= len(runs))
    notes += [
        Note("histogram", path, f"only {seen[path]} of {len(runs)} runs have it")
        for path in sorted(set(seen) - set(paths))
    ]
    lacking = {id(x[0].axes): [path for path in paths if path not in x[0].axes] for x in kinds}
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

    whole, values, errors, unmasked = _stacked(paths, complete, place)
    axes = []
    for axis, at in whole:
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


def _kinds(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs that are known to be alike."""
    kinds: dict[tuple[int, int], list[Run]] = {}
    for run in runs:
        kinds.setdefault((id(run.axes), id(run.spans)), []).append(run)
    return list(kinds.values())


def _stacked(
    paths: Sequence[str], runs: Sequence[Run], place: str
) -> tuple[Binning, Floats, Floats, Bools]:
    """Return the commonest axes, the runs' values and errors on them, and where any is unmasked."""
    kinds, usual = _kinds(runs), []
    for path in paths:
        votes: Counter[object] = Counter()
        for alike in kinds:
            votes[alike[0].axes[path].key] += len(alike)
        key = votes.most_common(1)[0][0]
        usual.append(next(x[0] for x in kinds if x[0].axes[path].key == key))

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
    for alike in kinds:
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
