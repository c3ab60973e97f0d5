"""Professor's norm modes, which fit the shape of a histogram only."""

from __future__ import annotations

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.target import Target
from prof_hm.core.weights import NORMS


class Normalisation:
    """Scales the prediction of each normalised histogram to its data."""

    def __init__(self, target: Target) -> None:
        self.bins = np.flatnonzero(target.norm)
        mode = target.norm[self.bins]
        key = target.binning.histogram[self.bins] * len(NORMS) + mode
        _, first, self.group = np.unique(key, return_index=True, return_inverse=True)
        self.share = np.where(mode == NORMS.index("normA"), target.binning.widths[self.bins], 1.0)
        by_first = mode == NORMS.index("norm1")
        self.share[by_first] = np.isin(np.arange(len(mode)), first)[by_first]
        self._order = np.argsort(self.group, kind="stable")
        self._starts = np.unique(self.group[self._order], return_index=True)[1]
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
