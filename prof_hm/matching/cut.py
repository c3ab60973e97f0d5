"""A wave's cut: the test by which it rules a point out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, columns_of, ratio
from prof_hm.likelihood.likelihood import Departure, Likelihood
from prof_hm.likelihood.terms import SURROGATE, Predicted, SurrogateError
from prof_hm.matching.calibration import NullPulls, calibrated_cutoff
from prof_hm.matching.domain import Domain
from prof_hm.matching.implausibility import implausibility
from prof_hm.matching.settings import Rule
from prof_hm.matching.sparing import Exact, largest_pulls
from prof_hm.sampling.replica import Replica
from prof_hm.sampling.walls import score_of
from prof_hm.surrogates import protocol
from prof_hm.surrogates.protocol import Draft, Prediction

SCORE, VERDICT = (0.0, np.inf, np.inf), (1.0, np.inf, np.inf)
PASSING, NEAR = (1.0, np.inf, 1.0), (0.9, 0.9, np.inf)
"""Which walls have to be exact, as in `largest_pulls`: those that give the score; or a score that
fails; those that just tell whether it passes; or all that a point is near."""
_STEP = 1e-6
"""Of a forward difference: in the unit cube, or as a share of a bin's error or variance."""
_ROUNDING = 3e-3
"""The most by which single precision may usually move any wall. Most move far less."""
_BETTER_KNOWN = 4
"""By this factor the emulator's variance in a region may lie below its least at the anchors."""
_TRUST = 0.5
"""In a region, about one variance in a thousand lies below this share of its guess."""
_UNUSED = 1000
"""Outputs whose slopes are not wanted, from which on it pays to make a cut without them."""
_MINOR = 0.05
"""The emulator's share of a variance below which its slope turns a wall by less than 1%."""


@dataclass(frozen=True, eq=False)
class Cut:
    """A likelihood over the unit cube of the first wave's box, and the rule applied to it.

    ``outputs`` are the bins that count. ``anchors`` are unit points typical of where the wave is
    used. Outside its ``domain`` the emulator was not trained, and rules nothing out. Only a
    sampler's or a search's own copy of a cut has a ``replica``, or any ``trust``: the share of its
    guess that a variance is taken to reach, which spares working most of them out.
    """

    number: int
    likelihood: Likelihood
    rule: Rule
    outputs: Ints
    anchors: Floats
    domain: Domain
    cutoff: float = np.nan
    replica: Replica | None = None
    trust: float = 0.0

    @cached_property
    def groups(self) -> list[slice]:
        """The outputs of each histogram."""
        histogram = self.likelihood.target.binning.histogram[self.outputs]
        ends = [0, *(np.flatnonzero(np.diff(histogram)) + 1), len(histogram)]
        return [slice(a, b) for a, b in pairwise(ends)]

    def null_of(self, bins: Ints) -> NullPulls:
        return NullPulls.at(self.likelihood, self.anchors, bins)

    @property
    def _null(self) -> NullPulls:
        return self.null_of(self.outputs)

    def with_discrepancy(self, shares: Floats) -> Cut:
        return replace(self, likelihood=replace(self.likelihood, discrepancy=shares))

    def only(self, columns: Ints) -> Cut:
        """Return the cut by some of the outputs, which predicts no more than they need."""
        likelihood, outputs = self.likelihood.narrowed(self.outputs[columns])
        return replace(self, likelihood=likelihood, outputs=outputs, replica=None)

    def in_bins_of(self, few: Cut, values: Floats | float) -> Floats:
        """Take from values by bin those that a cut by `only` some outputs needs."""
        bins = self.likelihood.target.bins
        return np.broadcast_to(values, bins.shape)[np.isin(bins, few.likelihood.target.bins)]

    @cached_property
    def whiteners(self) -> list[Floats] | None:
        return self._null.whiteners(self.groups) if self.rule.measure == "multivariate" else None

    @cached_property
    def rough(self) -> Cut:
        """The cut in single precision, unless that would move a wall noticeably.

        It serves samplers and searches. What they find is then judged by the cut itself.
        """
        with np.errstate(all="ignore"):
            cut = replace(self, likelihood=self.likelihood.rough, trust=_TRUST)
            own, other = (x.likelihood.departure(self.anchors) for x in (self, cut))
            # In the region the emulator's variance may be far lower than at the anchors.
            least = own.outer + own.surrogate.min(axis=0) / _BETTER_KNOWN
            shift = ratio(other.residual - own.residual, np.sqrt(least)) / self.cutoff
            scale = ratio(other.variance - own.variance, 2 * own.variance)
            if not np.median(np.abs([shift, scale]), axis=1)[:, self.outputs].max() < _ROUNDING:
                return self
        vars(cut).update(rough=cut, whiteners=self.whiteners)
        return cut

    def calibrated(self) -> Cut:
        """Set the cutoff to the rule's own, or else to what the truth would rarely exceed."""
        rule = self.rule
        cutoff = rule.cutoff or calibrated_cutoff(self._null, self.groups, rule, self.number)
        return replace(self, cutoff=cutoff)

    def implausibility(self, points: Floats) -> Floats:
        """Return the implausibility of each output or, if multivariate, of each histogram."""
        pulls = self.likelihood.departure(points).pulls[:, self.outputs]
        return implausibility(pulls, self.groups, self.whiteners)

    def names(self) -> list[str]:
        """Name the columns of `implausibility`."""
        names = self.likelihood.target.binning.names(self.outputs)
        whole = [names[at.start].rpartition("#")[0] for at in self.groups]
        return names if self.whiteners is None else whole

    def score(self, points: Floats, exact: Exact = SCORE) -> Floats:
        """Return the implausibility that counts, over the cutoff."""
        return score_of(self.walls(points, exact), self.rule.nth)

    def walls(self, points: Floats, exact: Exact, tolerated: Floats | float = np.inf) -> Floats:
        """Return `implausibility` over the cutoff, a bin's with its sign; 0 beyond the domain.

        The emulator's variance counts only up to what is ``tolerated`` in each bin. With a
        ``replica``, the same points pass, but a score that is far from 1 may be rough.
        """
        if not self.replica or exact == NEAR or np.isfinite(tolerated).any():
            return self._walls(points, exact, tolerated)
        found = self.replica.screened(points, self.rule.nth, partial(self._walls, exact=exact))
        found[~self.domain.covers(points)] = 0.0
        return found

    def with_variance_held(self, points: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        """Return the exact walls at some points, and a quick function for the walls near them."""
        whole = self.likelihood.predicted(points).found
        lacking = np.median(whole.variance - self._draft(points).variance, axis=0)

        def held(points: Floats) -> Floats:
            draft = self._draft(points)
            found = Prediction(draft.mean, draft.variance + lacking)
            return self.walls_of(points, self._compare(points, found))

        return self.walls_of(points, self._compare(points, Prediction(**vars(whole)))), held

    def _walls(self, points: Floats, exact: Exact, tolerated: Floats | float = np.inf) -> Floats:
        draft = self._draft(points)
        return self._worked_out(points, draft, self._compare(points, draft), exact, tolerated)

    def with_deviance(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the points' scores, and their deviances with the emulator's variance guessed."""
        draft = self._draft(points)
        at = self._compare(points, draft)
        scores = score_of(self._worked_out(points, draft, at, SCORE, np.inf), self.rule.nth)
        if draft.missing:
            guessed = at.surrogate + draft.gauge * self._usual
            at = replace(at, parts={**at.parts, SURROGATE: guessed})
        return scores, self.likelihood.deviance(points, at)

    def _worked_out(
        self, points: Floats, draft: Draft, at: Departure, exact: Exact, tolerated: Floats | float
    ) -> Floats:
        bounds = self.walls_of(points, at, tolerated)
        if not (missing := draft.missing):
            return bounds
        gain = next(x.gain for x in self.likelihood.terms if isinstance(x, SurrogateError))
        most, likely = np.broadcast_to(tolerated, gain.shape), draft.gauge * self._usual

        def true(rows: Ints, columns: Ints) -> Floats:
            own = rows, (bins := self.outputs[columns])
            variance = at.surrogate[own] + at.factor[own] ** 2 * gain[bins] * missing(*own)
            size = np.sqrt(np.minimum(variance, most[bins]) + at.outer[own])
            return at.residual[own] / size / self.cutoff

        guesses = self.walls_of(points, at, tolerated, likely)
        hopes = self.walls_of(points, at, tolerated, self.trust * likely) if self.trust else bounds
        return largest_pulls(guesses, hopes, bounds, true, self.rule.nth, exact)

    def walls_of(
        self,
        points: Floats,
        at: Departure,
        tolerated: Floats | float = np.inf,
        more: Floats | None = None,
    ) -> Floats:
        """Return the `walls` of points whose departures are at hand, but for ``more`` variance."""
        surrogate = at.surrogate if more is None else at.surrogate + more
        size = np.sqrt(np.minimum(surrogate, tolerated) + at.outer)
        found = columns_of(ratio(at.residual, size), self.outputs)
        if self.whiteners:
            found = implausibility(found, self.groups, self.whiteners)
        found[~self.domain.covers(points)] = 0.0
        return np.divide(found, self.cutoff, out=found)

    def slopes(self, points: Floats, wanted: Bools, tolerated: Floats | float = np.inf) -> Floats:
        """Return a row of slopes for each of the `walls` that is ``wanted``, point after point."""
        used = np.flatnonzero(wanted.any(axis=0))
        if not self.whiteners and len(self.outputs) - len(used) > _UNUSED:
            few = self.only(used)
            return few.slopes(points, wanted[:, used], self.in_bins_of(few, tolerated))
        draft = self._draft(points)
        rows, bins = own = np.nonzero(self._behind(wanted))
        if draft.missing:
            draft.variance[own] += draft.missing(*own)
        at = self._compare(points, draft)
        varying = ((at.surrogate > _MINOR * at.variance) & (at.surrogate < tolerated))[own]
        slopes = protocol.slopes(self.likelihood.model.surrogate, points, rows, bins, varying)

        def changes(steps: Floats, mean: Floats, variance: Floats) -> Floats:
            """Return what each step does to the wanted walls, given what it does to their bins."""
            (n, d), count = points.shape, len(steps) + 1
            both = np.repeat(np.array([draft.mean, draft.variance], float), count, axis=1)
            both.reshape(2, n, count, -1)[:, rows, 1:, bins] += np.stack([mean, variance], axis=1)
            around = (points[:, None] + np.vstack([0 * steps[0], steps])).reshape(-1, d)
            at = self._compare(around, Prediction(*both))
            walls = self.walls_of(np.repeat(points, count, axis=0), at, tolerated)
            walls = walls.reshape(n, count, -1).swapaxes(1, 2)[wanted]
            return walls[:, 1:] - walls[:, :1]

        # The error terms are quick, and any may be added, so their part is left to differences.
        axes, likelihood = np.eye(points.shape[1]), self.likelihood
        if (
            self.whiteners
            or likelihood.norm.bins.size
            or not all(x.local for x in likelihood.terms)
        ):
            return changes(_STEP * axes, _STEP * slopes.mean, _STEP * slopes.variance) / _STEP
        # Each wall follows its own bin's mean and variance, so two differences will do.
        size = _STEP * at.variance[own].astype(float)[:, None] ** [0.5, 1]
        by = ratio(changes(0 * axes[[0, 0]], size * [1, 0], size * [0, 1]), size)
        return by[:, :1] * slopes.mean + by[:, 1:] * slopes.variance

    def _draft(self, points: Floats) -> Draft:
        """Predict with few variances, unless histograms are judged whole: that has no bound."""
        if self.whiteners or self.likelihood.method != "conv":
            return Draft(**vars(self.likelihood.predicted(points).found))
        return protocol.draft(self.likelihood.model.surrogate, points)

    def _compare(self, points: Floats, found: Prediction) -> Departure:
        return self.likelihood.compare(Predicted(points, found, self.likelihood.norm))

    @cached_property
    def _usual(self) -> Floats:
        """The variance that each bin's draft lacks at the anchors, over its gauge."""
        draft = self._draft(self.anchors)
        lacking = self.likelihood.departure(self.anchors).surrogate
        lacking = lacking - self._compare(self.anchors, draft).surrogate
        return np.maximum(np.median(ratio(lacking, np.asarray(draft.gauge)), axis=0), 0.0)

    def _behind(self, walls: Bools) -> Bools:
        """Mark the bins whose predictions some walls depend on."""
        target = self.likelihood.target
        bins = np.zeros((len(walls), len(target.bins)), bool)
        sizes = [at.stop - at.start for at in self.groups] if self.whiteners else 1
        bins[:, self.outputs] = np.repeat(walls, sizes, axis=1)
        # A normalised bin needs the others that share its factor.
        starts = target.binning.offsets[:-1]
        whole = np.logical_or.reduceat(bins & (target.norm > 0), starts, axis=1)
        return bins | whole[:, target.binning.histogram]
