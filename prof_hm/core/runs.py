"""A set of generator runs, as arrays of runs by bins."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from prof_hm.core import limits, whole
from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Binning
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import (
    InputError,
    Note,
    announce,
    caution,
    require_among,
    require_choice,
)
from prof_hm.core.pairing import gather, pair_binnings
from prof_hm.core.reweighting import Reweighting
from prof_hm.core.space import Limits, Space
from prof_hm.core.variations import Member

_ROUNDING = 1e-5  # of a value that has been through another file format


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
            if (found := whole.allowed_values(column, self.declared.get(name)))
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

    def followed_by(self, more: Runs, label: str) -> Runs:
        """Append runs that set these parameters, over these bins, and named ``label/NAME``."""
        columns, more = [more.parameters.index(x) for x in self.parameters], more.on(self.binning)
        old, new = self.weighing(), more.weighing()
        offsets = np.vstack([old.offsets, new.offsets[:, columns]])
        reweighting = Reweighting.of(offsets, np.r_[old.worth, new.worth])
        theirs = (f"{label}/{name}" for name in more.samples or more.names)
        samples = *(self.samples or self.names), *theirs
        return replace(
            self,
            names=(*self.names, *(f"{label}/{name}" for name in more.names)),
            samples=samples if reweighting or len(set(samples)) < len(samples) else (),
            reweighting=reweighting,
            points=np.vstack([self.points, more.points[:, columns]]),
            values=np.vstack([self.values, more.values]),
            errors=np.vstack([self.errors, more.errors]),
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

    def among(self, others: Runs, space: Space) -> Bools:
        """Mark each run that is one of some others: at its point, and alike in all shared bins."""
        at: dict[bytes, list[Floats]] = {}
        for point, values in zip(others.points_in(space), others.values, strict=True):
            at.setdefault(point.tobytes(), []).append(values)

        def is_there(point: Floats, values: Floats) -> bool:
            gaps = (abs(values - x) > _ROUNDING * abs(x) for x in at.get(point.tobytes(), ()))
            return not all(gap.any() for gap in gaps)

        own = map(is_there, self.points_in(space), self.on(others.binning).values)
        return np.fromiter(own, bool)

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
