"""A model set against data: the residuals and every part of their uncertainty.

Tuning and matching both start from here.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.correlations import Source, dense_shifts
from prof_hm.core.errors import InputError, listing
from prof_hm.core.target import Target
from prof_hm.core.weights import NORMS
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import OWN_SHARE
from prof_hm.surrogates.polynomial import monomials


class Normalisation:
    """Professor's norm modes: scale a histogram's prediction to the data, to fit its shape only."""

    def __init__(self, target: Target) -> None:
        self.bins = np.flatnonzero(target.norm)
        mode = target.norm[self.bins]
        key = target.binning.histogram[self.bins] * len(NORMS) + mode
        _, first, self.group = np.unique(key, return_index=True, return_inverse=True)
        self.share = np.where(mode == NORMS.index("normA"), target.binning.widths[self.bins], 1.0)
        by_first = mode == NORMS.index("norm1")
        self.share[by_first] = np.isin(np.arange(len(mode)), first)[by_first]
        self._starts, self._order = (
            np.unique(np.sort(self.group), return_index=True)[1],
            np.argsort(self.group, kind="stable"),
        )
        self.total = self.sums(target.value)

    def sums(self, values: Floats) -> Floats:
        """Return, for each normalised bin, the sum that sets its factor; bins are the last axis."""
        terms = (values[..., self.bins] * self.share)[..., self._order]
        return (
            np.add.reduceat(terms, self._starts, axis=-1)[..., self.group]
            if self.bins.size
            else terms
        )

    def factor(self, mean: Floats) -> Floats:
        """Return each bin's factor k; it is 1 without a norm mode."""
        factor = np.ones_like(mean)
        factor[..., self.bins] = ratio(self.total, self.sums(mean), 1.0)
        return factor

    def log_slope(self, mean: Floats, changes: Floats) -> Floats:
        """Return the change in log k for changes of the mean, one per row."""
        slope = np.zeros_like(changes)
        slope[..., self.bins] = -ratio(self.sums(changes), self.sums(mean))
        return slope

    def shape_of(self, mean: Floats, changes: Floats) -> Floats:
        """Return what is left of changes, one per row, once the normalisation has followed."""
        return changes + mean * self.log_slope(mean, changes) if self.bins.size else changes


@dataclass(frozen=True, eq=False)
class Comparison:
    """A model cut down to a target's bins.

    ``run_factor`` is the variance of pseudo-data over a typical run's, judged from all their bins.
    """

    model: Model
    target: Target
    run_factor: float

    @classmethod
    def of(cls, model: Model, target: Target) -> Comparison:
        known = model.shifts.names if model.shifts else ()
        for name in {source.rule.variation for source in target.sources} - {"", *known}:
            there = f"the ipol file has {listing(known, 8)}" if known else "train with --variation"
            raise InputError(
                f"a correlation names the variation {name}, which is not in use; {there}"
            )
        own = model.select(target.bins)
        factor = own.noise.run_factor(target.value[None], target.error[None]) if own.noise else [1]
        return cls(own, target, float(factor[0]))

    def take(self, keep: Ints) -> Comparison:
        return Comparison(self.model.select(keep), self.target.take(keep), self.run_factor)

    @cached_property
    def norm(self) -> Normalisation:
        return Normalisation(self.target)

    @cached_property
    def sources(self) -> list[Source]:
        """The data's nuisances that belong to no generator variation."""
        return [source for source in self.target.sources if not source.rule.variation]

    @cached_property
    def _linked(self) -> Floats:
        names = self.model.shifts.names if self.model.shifts else ()
        linked = np.zeros((len(self.target.bins), len(names)))
        for source in self.target.sources:
            if source.rule.variation:
                linked[source.bins, names.index(source.rule.variation)] += source.shift
        return linked

    def shifts(self, point: Floats, mean: Floats) -> Floats:
        """Return how each generator nuisance moves prediction minus data: bins by nuisances."""
        if self.model.shifts is None:
            return self._linked
        moved = self.norm.shape_of(mean, self.model.shifts.at(point, mean).T)
        return (moved * self.norm.factor(mean)).T - self._linked

    def shift_variance(self, points: Floats, mean: Floats) -> Floats:
        """Return the sum of the squared `shifts` at many points: points by bins."""
        assert self.model.shifts
        shifts, total = self.model.shifts, np.zeros_like(mean)
        design = monomials(points.shape[1], shifts.order).at(2 * points - 1)
        scale, factor = shifts.scale(mean), self.norm.factor(mean)
        for field, linked in zip(shifts.coefficients, self._linked.T, strict=True):
            total += (self.norm.shape_of(mean, design @ field.T * scale) * factor - linked) ** 2
        return total

    def source_shifts(self, sources: Sequence[Source] | None = None) -> Floats:
        """Return the shifts of some of the data's nuisances, or of all, as columns."""
        return dense_shifts(self.sources if sources is None else sources, len(self.target.bins))

    def without_norm(self, mean: Floats, pulls: Floats, variance: Floats) -> Floats:
        """Return what the norm modes leave of errors given as pulls, one set per row."""
        size = np.sqrt(variance)
        return ratio(self.norm.shape_of(mean, pulls * size), size) if self.norm.bins.size else pulls

    @cached_property
    def data_variance(self) -> Callable[[Floats], tuple[Floats, Floats]]:
        """Map a prediction to the data's independent variance and its derivative.

        For measured data that is a constant. For pseudo-data it follows the prediction, because a
        run's own errors fluctuate with it and are zero in an empty bin.
        """
        target, noise = self.target, self.model.noise
        stated = target.independent**2
        if not target.pseudo or noise is None:
            return lambda mean: (stated, np.zeros_like(stated))
        noise = noise.fresh()
        own = noise.honesty * OWN_SHARE * stated

        def variance(mean: Floats) -> tuple[Floats, Floats]:
            modelled = noise.honesty * (1 - OWN_SHARE) * self.run_factor * noise.stated(mean)
            return own + modelled, modelled * noise.log_slope(mean)

        return variance

    def surrogate_variance(self, mean: Floats, variance: Floats) -> Floats:
        """Add the misfit that left-out runs showed beyond the surrogate's own ``variance``."""
        scatter, noise = self.model.scatter, self.model.noise
        if scatter is None or noise is None or not scatter.excess.any():
            return variance
        return variance + scatter.excess * (variance + noise.honesty * noise.stated(mean))
