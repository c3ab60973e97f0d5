"""A wave's cut: the test by which it rules a point out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.calibration import NullPulls, calibrated_cutoff
from prof_hm.matching.domain import Domain
from prof_hm.matching.implausibility import implausibility
from prof_hm.matching.settings import Rule
from prof_hm.matching.stages import Stage, make_stage, most_restrictive_first, stage_ends
from prof_hm.surrogates.protocol import bundle_labels


@dataclass(frozen=True, eq=False)
class Cut:
    """A likelihood over the unit cube of the first wave's box, and the rule applied to it.

    ``outputs`` are the bins that count. ``anchors`` are unit points typical of where the wave is
    used. Outside its ``domain`` the emulator was not trained, and rules nothing out.
    ``order`` lists the histograms, the most restrictive first.
    """

    number: int
    likelihood: Likelihood
    rule: Rule
    outputs: Ints
    anchors: Floats
    domain: Domain
    cutoff: float = np.nan
    order: tuple[int, ...] = ()

    @cached_property
    def groups(self) -> list[slice]:
        """The outputs of each histogram."""
        histogram = self.likelihood.target.binning.histogram[self.outputs]
        ends = [0, *(np.flatnonzero(np.diff(histogram)) + 1), len(histogram)]
        return [slice(a, b) for a, b in pairwise(ends)]

    def null_of(self, bins: Ints) -> NullPulls:
        return NullPulls.at(self.likelihood, self.anchors, bins)

    @cached_property
    def _null(self) -> NullPulls:
        return self.null_of(self.outputs)

    def with_discrepancy(self, shares: Floats) -> Cut:
        return replace(self, likelihood=replace(self.likelihood, discrepancy=shares))

    @cached_property
    def whiteners(self) -> list[Floats] | None:
        return self._null.whiteners(self.groups) if self.rule.measure == "multivariate" else None

    def calibrated(self) -> Cut:
        """Set the cutoff to the rule's own, or else to what the truth would rarely exceed."""
        rule = self.rule
        cutoff = rule.cutoff or calibrated_cutoff(self._null, self.groups, rule, self.number)
        return replace(self, cutoff=cutoff)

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
        return stage_ends(self._bundles[self._order], len(self.likelihood.space))

    def ranked(self, points: Floats) -> Cut:
        """Order the histograms by what they reject of the points."""
        found = self.implausibility(points)
        if self.whiteners is None:
            found = np.maximum.reduceat(found, [at.start for at in self.groups], axis=1)
        order = most_restrictive_first(found / self.cutoff, self._bundles)
        return replace(self, order=tuple(order.tolist()))

    def implausibility(self, points: Floats) -> Floats:
        """Return the implausibility of each output or, if multivariate, of each histogram."""
        pulls = self.likelihood.departure(points).pulls[:, self.outputs]
        return implausibility(pulls, self.groups, self.whiteners)

    def walls(self, points: Floats, tolerated: Floats | float | None = None) -> Floats:
        """Return `implausibility` over the cutoff, a bin's with its sign; 0 beyond the domain.

        The emulator's variance counts only up to what is ``tolerated`` in each bin.
        """
        at = self.likelihood.departure(points)
        own = at.surrogate if tolerated is None else np.minimum(at.surrogate, tolerated)
        found = ratio(at.residual, np.sqrt(own + at.outer))[:, self.outputs]
        if self.whiteners:
            found = implausibility(found, self.groups, self.whiteners)
        found[~self.domain.covers(points)] = 0.0
        return found / self.cutoff

    def names(self) -> list[str]:
        """Name the columns of `implausibility`."""
        names = self.likelihood.target.binning.names(self.outputs)
        whole = [names[at.start].rpartition("#")[0] for at in self.groups]
        return names if self.whiteners is None else whole

    @cached_property
    def _stages(self) -> list[Stage]:
        parts = np.split(self._order, self.ends)[:-1]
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
        top = np.zeros((len(points), self.rule.nth))
        alive = np.flatnonzero(self.domain.covers(points))
        for stage in self._stages:
            if alive.size:
                top[alive] = stage.raise_top(points[alive], top[alive], self.cutoff * level)
                alive = alive[top[alive].min(axis=1) <= self.cutoff * level]
        return top.min(axis=1) / self.cutoff
