"""One wave's test of a point, and the region that passes every wave."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.parallel import thread_map
from prof_hm.core.space import Space
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.calibration import NullPulls, calibrated_cutoff, measures
from prof_hm.matching.implausibility import Rule, nth_largest
from prof_hm.matching.stages import (
    SparingStage,
    Stage,
    make_stage,
    most_restrictive_first,
    stage_ends,
)
from prof_hm.surrogates.protocol import bundle_labels

_POINTS_AT_ONCE = 1024
_VALUES_AT_ONCE = 2**21  # points times bins


@dataclass(frozen=True, eq=False)
class Wave:
    """A likelihood over the unit cube of the first wave's box, and the rule applied to it.

    ``outputs`` are the bins that count. ``anchors`` are unit points typical of where the wave is
    used. Outside ``low`` and ``high`` the emulator was not trained, and rules nothing out.
    Nor does it at the ``gaps``: the column and unit value of each allowed value that its runs lack.
    ``order`` lists the histograms, the most restrictive first. With a ``stage``, the wave is cut
    short after that stage, and scores infinity where the stages before it fail.
    """

    number: int
    likelihood: Likelihood
    rule: Rule
    outputs: Ints
    anchors: Floats
    low: Floats
    high: Floats
    cutoff: float = np.nan
    order: tuple[int, ...] = ()
    stage: int | None = None
    gaps: tuple[tuple[int, float], ...] = ()

    @cached_property
    def groups(self) -> list[slice]:
        """The outputs of each histogram."""
        histogram = self.likelihood.target.binning.histogram[self.outputs]
        ends = [0, *(np.flatnonzero(np.diff(histogram)) + 1), len(histogram)]
        return [slice(a, b) for a, b in pairwise(ends)]

    @cached_property
    def _null(self) -> NullPulls:
        return NullPulls.at(self.likelihood, self.anchors, self.outputs)

    @cached_property
    def whiteners(self) -> list[Floats] | None:
        return self._null.whiteners(self.groups) if self.rule.measure == "multivariate" else None

    def calibrated(self) -> Wave:
        """Set the cutoff."""
        cutoff = self.rule.cutoff or calibrated_cutoff(
            self._null, self.groups, self.rule, self.number
        )
        return replace(self, cutoff=cutoff)

    def with_discrepancy(self, discrepancy: Floats) -> Wave:
        return replace(self, likelihood=replace(self.likelihood, discrepancy=discrepancy))

    @cached_property
    def _bundles(self) -> Ints:
        model = self.likelihood.model
        first = self.outputs[[at.start for at in self.groups]]
        return bundle_labels(model.surrogate, len(model.binning))[first]

    @cached_property
    def _order(self) -> Ints:
        return np.array(self.order) if self.order else np.argsort(self._bundles, kind="stable")

    @cached_property
    def ends(self) -> list[int]:
        """The place in ``order`` at which each stage ends."""
        return stage_ends(self._bundles[self._order], len(self.low))

    def ranked(self, points: Floats, stages: int = 0) -> Wave:
        """Order the histograms by what they reject of the points; the first ``stages`` stay."""
        found = self.measures(points)
        if self.whiteners is None:
            found = np.maximum.reduceat(found, [at.start for at in self.groups], axis=1)
        first = self._order[: [0, *self.ends][stages]]
        order = most_restrictive_first(found / self.cutoff, self._bundles, first)
        return replace(self, order=tuple(order.tolist()))

    def measures(self, points: Floats) -> Floats:
        """Return the implausibility of each output or, if multivariate, of each histogram."""
        pulls = self.likelihood.departure(points).pulls[:, self.outputs]
        return measures(pulls, self.groups, self.whiteners)

    def names(self) -> list[str]:
        """Name the columns of `measures`."""
        names = self.likelihood.target.binning.names(self.outputs)
        return (
            names
            if self.whiteners is None
            else [names[at.start].rpartition("#")[0] for at in self.groups]
        )

    def beyond(self, points: Floats) -> Bools:
        """Mark each coordinate at which the emulator was not trained."""
        marked = ~((self.low <= points) & (points <= self.high))
        for i, value in self.gaps:
            marked[:, i] |= points[:, i] == value
        return marked

    def covers(self, points: Floats) -> Bools:
        return np.all(~self.beyond(points), axis=1)

    @cached_property
    def _stages(self) -> list[Stage | SparingStage]:
        parts = np.split(self._order, self.ends)[: -1 if self.stage is None else self.stage + 1]
        return [
            make_stage(
                self.likelihood,
                [self.outputs[self.groups[g]] for g in part],
                self._bundles[part],
                self.whiteners and [self.whiteners[g] for g in part],
            )
            for part in parts
        ]

    def score(self, points: Floats, level: float = np.inf) -> Floats:
        """Return the implausibility over the cutoff. Work on a point stops once it is past
        ``level``."""
        top, alive = np.zeros((len(points), self.rule.nth)), np.flatnonzero(self.covers(points))
        for number, stage in enumerate(self._stages):
            if not alive.size:
                break
            outright = number < (self.stage or 0)
            limit = self.cutoff * (1.0 if outright else level)
            top[alive] = stage.raise_top(points[alive], top[alive], limit)
            failed = top[alive].min(axis=1) > limit
            if outright:
                top[alive[failed]] = np.inf
            alive = alive[~failed]
        return top.min(axis=1) / self.cutoff


@dataclass(frozen=True, eq=False)
class Region:
    """The points of ``space`` that pass every wave."""

    space: Space
    waves: tuple[Wave, ...] = ()

    def extended(self, wave: Wave) -> Region:
        return replace(self, waves=(*self.waves, wave))

    def score(self, points: Floats, level: float = np.inf) -> Floats:
        """Return the last wave's score of unit points, or infinity where an earlier one fails.

        A sampler's points are scored at the whole values that they stand for.
        """

        def one(batch: Floats) -> Floats:
            batch = self.space.lattice.snap(batch)
            scores = self.waves[-1].score(batch, level)
            alive = np.flatnonzero(scores <= level)
            for wave in self.waves[-2::-1]:
                failed = wave.score(batch[alive], 1.0) > 1
                scores[alive[failed]], alive = np.inf, alive[~failed]
            return scores

        return np.concatenate(self.in_batches(one, points))

    def worst(self, points: Floats, level: float = np.inf) -> Floats:
        """Return the highest score of all waves, which leads to the region from anywhere."""

        def one(batch: Floats) -> Floats:
            batch, scores = self.space.lattice.snap(batch), np.zeros(len(batch))
            for wave in reversed(self.waves):
                alive = scores <= level
                scores[alive] = np.maximum(scores[alive], wave.score(batch[alive], level))
            return scores

        return np.concatenate(self.in_batches(one, points))

    def in_batches(self, function: Callable[[Floats], Floats], points: Floats) -> list[Floats]:
        """Share points out between threads. The batches, and so the results, do not depend on
        the number of threads."""
        if len(points) < _POINTS_AT_ONCE // 8:
            return [function(points)]
        bins = max(len(wave.likelihood.discrepancy) for wave in self.waves)
        size = np.clip(_VALUES_AT_ONCE // bins, _POINTS_AT_ONCE // 16, _POINTS_AT_ONCE)
        batches = np.array_split(points, 2 * -(-len(points) // (2 * size)))
        return thread_map(function, batches)

    def contains(self, points: Floats) -> Bools:
        """Mark the points, in the parameters' own units, that no wave rules out."""
        points = np.atleast_2d(points)
        allowed = ~self.space.skipped(points).any(axis=1)
        return allowed & (self.score(self.space.to_unit(points), 1.0) <= 1)

    def judge(self, point: Floats) -> dict[str, Any]:
        """Say whether a point, in the parameters' own units, is ruled out, and by what.

        The verdict is that of the first wave that rules it out, since later emulators were not
        trained there; otherwise it is that of the wave that comes closest. A fraction for a
        whole-number parameter is ruled out as well.
        """
        unit = self.space.to_unit(point)[None]
        fractions = _names(self.space.names, self.space.fractional(point))
        outside = _names(self.space.names, self.space.outside(point) | self.space.skipped(point))
        verdicts: list[dict[str, Any]] = []
        for wave in (w for w in self.waves if w.covers(unit)[0]):
            found, names = wave.measures(unit), wave.names()
            value = float(max(nth_largest(found, wave.rule.nth)[0], 0.0))
            beyond = [i for i in np.argsort(-found[0]) if found[0, i] > wave.cutoff]
            verdicts.append(
                {
                    "implausibility": value,
                    "ruled_out": value > wave.cutoff or bool(fractions),
                    "cutoff": wave.cutoff,
                    "wave": wave.number,
                    "bins": {names[i]: float(found[0, i]) for i in beyond},
                    "outside_box": outside,
                    **({"not_whole": fractions} if fractions else {}),
                }
            )
            if value > wave.cutoff:
                break
        return max(verdicts, key=lambda verdict: verdict["implausibility"] / verdict["cutoff"])


def _names(names: Sequence[str], marked: Bools) -> list[str]:
    return [name for name, mark in zip(names, marked, strict=True) if mark]
