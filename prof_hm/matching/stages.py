"""Put a wave's histograms in stages, so that a few of them do most of the work.

Histograms that share a block of the emulator form a bundle, which costs no more than one of them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.implausibility import implausibility

_GROWTH = 2.5
"""Of the bundles from one stage to the next, at least, so that the stages stay few."""
_FIRST, _FIRST_PER_PARAMETER = 5, 0.4
"""Bundles in the first stage. About so many hold every parameter."""
_MANY_RUNS = 500
"""From here on, an emulator's variance costs several times its mean."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Some histograms: the least likelihood that measures them, and their outputs' places in it."""

    likelihood: Likelihood
    outputs: Ints
    groups: list[slice]
    whiteners: Sequence[Floats] | None

    @classmethod
    def of(
        cls, likelihood: Likelihood, bins: Sequence[Ints], whiteners: Sequence[Floats] | None
    ) -> Stage:
        groups = [slice(a, b) for a, b in pairwise(np.cumsum([0, *map(len, bins)]))]
        return cls(*likelihood.narrowed(np.concatenate(bins)), groups, whiteners)

    def raise_top(self, points: Floats, top: Floats, limit: float) -> Floats:
        """Take this stage's implausibilities into ``top``, each point's few largest so far.

        A row whose least entry has passed ``limit`` may be left unfinished.
        """
        pulls = self.likelihood.departure(points).pulls[:, self.outputs]
        found, nth = implausibility(pulls, self.groups, self.whiteners), top.shape[1]
        return np.partition(np.hstack([top, found]), -nth, axis=1)[:, -nth:]


@dataclass(frozen=True, eq=False)
class SparingStage(Stage):
    """Gives what `Stage` does, but works out few of the emulator's variances.

    A pull without that variance is an upper bound, and most bounds are too low to matter.
    """

    bundles: list[Stage]

    def raise_top(self, points: Floats, top: Floats, limit: float) -> Floats:
        found = self.likelihood.compare(self.likelihood.predicted(points, variance=False))
        bounds = ratio(np.abs(found.residual), np.sqrt(found.variance), np.inf)
        top, bounds = top.copy(), bounds[:, self.outputs]
        starts = np.cumsum([0, *(len(bundle.outputs) for bundle in self.bundles[:-1])])
        bounds = np.maximum.reduceat(bounds, starts, axis=1)
        highest = bounds.argmax(axis=1)[:, None] == np.arange(len(starts))
        for turn in (highest, ~highest):
            for b in np.flatnonzero((turn & (bounds > top.min(axis=1)[:, None])).any(axis=0)):
                least = top.min(axis=1)
                rows = np.flatnonzero(turn[:, b] & (bounds[:, b] > least) & (least <= limit))
                if rows.size:
                    top[rows] = self.bundles[b].raise_top(points[rows], top[rows], limit)
        return top


def make_stage(
    likelihood: Likelihood, bins: Sequence[Ints], bundles: Ints, whiteners: Sequence[Floats] | None
) -> Stage:
    """Make the quicker kind of stage, from each histogram's outputs, bundle and whitener."""
    model = likelihood.model
    runs = len(model.scatter.vectors) if model.scatter else 0
    if whiteners or runs < _MANY_RUNS or not model.recipe.family.costly_variance:
        return Stage.of(likelihood, bins, whiteners)
    parts = [[bins[i] for i in np.flatnonzero(bundles == b).tolist()] for b in np.unique(bundles)]
    whole = Stage.of(likelihood, [x for part in parts for x in part], None)
    return SparingStage(**vars(whole), bundles=[Stage.of(likelihood, x, None) for x in parts])


def stage_ends(bundles: Ints, dimension: int) -> list[int]:
    """Return the place at which each stage ends, given each histogram's bundle in order."""
    ends = [*(np.flatnonzero(np.diff(bundles)) + 1).tolist(), len(bundles)]
    first = min(max(_FIRST, _FIRST_PER_PARAMETER * dimension), len(ends))
    count = 1 + int(np.log(len(ends) / first) / np.log(_GROWTH))
    return [ends[round(size) - 1] for size in np.geomspace(len(ends), first, count)[::-1]]


def most_restrictive_first(scores: Floats, bundles: Ints) -> Ints:
    """Order histograms by their ``scores`` at some points.

    Each next bundle is the one that adds most to the highest score so far, where that is over 1.
    """
    labels = np.unique(bundles)
    logs = np.log(np.maximum(scores, 1e-9))
    table = np.array([logs[:, bundles == label].max(axis=1) for label in labels])
    reached, order = np.zeros(len(logs)), []
    # Bundles that add nothing follow in the order of how close they come.
    closeness = 1e-9 * table.mean(axis=1)
    for _ in labels:
        best = (np.maximum(table - reached, 0.0).mean(axis=1) + closeness).argmax()
        reached, closeness[best] = np.maximum(reached, table[best]), -np.inf
        order.append(np.flatnonzero(bundles == labels[best]))
    return np.concatenate(order)
