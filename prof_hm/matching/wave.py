"""One wave's test of a point, and the region that passes every wave."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.parallel import default_jobs
from prof_hm.core.space import Space
from prof_hm.matching.calibration import NullPulls, calibrated_cutoff, measures
from prof_hm.matching.implausibility import Gauge, Rule, nth_largest

_STAGE_SHARES = (0.08, 0.3)  # of the histograms, after which rejected points are dropped
_POINTS_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class _Stage:
    gauge: Gauge
    outputs: Ints
    groups: list[slice]
    whiteners: list[Floats] | None


@dataclass(frozen=True, eq=False)
class Wave:
    """A gauge over the unit cube of the first wave's box, and the rule applied to it.

    ``outputs`` are the bins that count. ``anchors`` are unit points typical of where the wave is
    used. Outside ``low`` and ``high`` the emulator was not trained, and rules nothing out.
    ``order`` lists the histograms that are scored, the most restrictive first.
    """

    number: int
    gauge: Gauge
    rule: Rule
    outputs: Ints
    anchors: Floats
    low: Floats
    high: Floats
    cutoff: float = np.nan
    order: tuple[int, ...] = ()

    @cached_property
    def groups(self) -> list[slice]:
        """The outputs of each histogram."""
        histogram = self.gauge.comparison.target.binning.histogram[self.outputs]
        ends = [0, *(np.flatnonzero(np.diff(histogram)) + 1), len(histogram)]
        return [slice(a, b) for a, b in pairwise(ends)]

    @cached_property
    def _null(self) -> NullPulls:
        return NullPulls.at(self.gauge, self.anchors, self.outputs)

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
        return replace(self, gauge=Gauge(self.gauge.comparison, discrepancy))

    def ranked(self, points: Floats) -> Wave:
        """Order the histograms greedily by how many of the points each is the first to reject."""
        found = self.measures(points)
        if self.whiteners is None:
            found = np.column_stack([found[:, at].max(axis=1) for at in self.groups])
        worst = found.max(axis=1, keepdims=True)
        wins = (found == worst).sum(axis=0) + (found / (worst + 1e-300)).mean(axis=0)
        return replace(self, order=tuple(np.argsort(-wins).tolist()))

    def leading(self) -> Wave:
        """Return the cheaper, looser wave of the most restrictive histograms alone."""
        return replace(self, order=self.order[: int(_STAGE_SHARES[-1] * len(self.order))])

    def measures(self, points: Floats) -> Floats:
        """Return the implausibility of each output or, if multivariate, of each histogram."""
        pulls = self.gauge.departure(points).pulls[:, self.outputs]
        return measures(pulls, self.groups, self.whiteners)

    def names(self) -> list[str]:
        """Name the columns of `measures`."""
        names = self.gauge.comparison.target.binning.names(self.outputs)
        return (
            names
            if self.whiteners is None
            else [names[at.start].rpartition("#")[0] for at in self.groups]
        )

    def covers(self, points: Floats) -> Bools:
        return np.all((self.low <= points) & (points <= self.high), axis=1)

    @cached_property
    def _stages(self) -> list[_Stage]:
        order = np.array(self.order or range(len(self.groups)))
        stages = []
        for part in np.split(order, [int(share * len(order)) for share in _STAGE_SHARES]):
            if part.size:
                chosen = np.sort(part)
                bins = [self.outputs[self.groups[g]] for g in chosen]
                ends = np.cumsum([0, *map(len, bins)])
                groups = [slice(a, b) for a, b in pairwise(ends)]
                whiteners = self.whiteners and [self.whiteners[g] for g in chosen]
                stages.append(_Stage(*self.gauge.narrowed(np.concatenate(bins)), groups, whiteners))
        return stages

    def score(self, points: Floats, level: float = np.inf) -> Floats:
        """Return the implausibility over the cutoff. Work on a point stops once it is past
        ``level``."""
        nth = self.rule.nth
        top, alive = np.zeros((len(points), nth)), np.flatnonzero(self.covers(points))
        for stage in self._stages:
            if not alive.size:
                break
            pulls = stage.gauge.departure(points[alive]).pulls[:, stage.outputs]
            found = np.hstack([top[alive], measures(pulls, stage.groups, stage.whiteners)])
            top[alive] = np.partition(found, -nth, axis=1)[:, -nth:]
            alive = alive[top[alive].min(axis=1) / self.cutoff <= level]
        return top.min(axis=1) / self.cutoff


@dataclass(frozen=True, eq=False)
class Region:
    """The points of ``space`` that pass every wave."""

    space: Space
    waves: tuple[Wave, ...] = ()
    jobs: int = field(default_factory=default_jobs)

    def extended(self, wave: Wave) -> Region:
        return replace(self, waves=(*self.waves, wave))

    def score(self, points: Floats, level: float = np.inf) -> Floats:
        """Return the last wave's score of unit points, or infinity where an earlier one fails."""

        def one(batch: Floats) -> Floats:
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
            scores = np.zeros(len(batch))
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
        batches = np.array_split(points, 2 * -(-len(points) // (2 * _POINTS_AT_ONCE)))
        with ThreadPoolExecutor(self.jobs) as threads:
            return list(threads.map(function, batches))

    def contains(self, points: Floats) -> Bools:
        """Mark the points, in the parameters' own units, that no wave rules out."""
        return self.score(self.space.to_unit(np.atleast_2d(points)), 1.0) <= 1

    def judge(self, point: Floats) -> dict[str, Any]:
        """Say whether a point, in the parameters' own units, is ruled out, and by what.

        The verdict is that of the first wave that rules it out, since later emulators were not
        trained there; otherwise it is that of the wave that comes closest.
        """
        unit = self.space.to_unit(point)[None]
        verdicts: list[dict[str, Any]] = []
        for wave in (w for w in self.waves if w.covers(unit)[0]):
            found, names = wave.measures(unit), wave.names()
            value = float(max(nth_largest(found, wave.rule.nth)[0], 0.0))
            beyond = [i for i in np.argsort(-found[0]) if found[0, i] > wave.cutoff]
            verdicts.append(
                {
                    "implausibility": value,
                    "ruled_out": value > wave.cutoff,
                    "cutoff": wave.cutoff,
                    "wave": wave.number,
                    "bins": {names[i]: float(found[0, i]) for i in beyond},
                    "outside_box": _names(self.space.names, self.space.outside(point)),
                }
            )
            if value > wave.cutoff:
                break
        return max(verdicts, key=lambda verdict: verdict["implausibility"] / verdict["cutoff"])


def _names(names: Sequence[str], marked: Bools) -> list[str]:
    return [name for name, mark in zip(names, marked, strict=True) if mark]
