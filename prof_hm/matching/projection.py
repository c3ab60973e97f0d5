"""The least implausibility over a pair of parameters, as in the paper's projections."""

from __future__ import annotations

from itertools import product

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.matching.region import Region

_GRID = 11  # cells along each of the two
# The others start at points of the region, and follow the pair by these shares of their regression.
_FOLLOWING = (1, 0, 0.5)


def least_scores(region: Region, points: Floats, pair: list[int]) -> Floats:
    """Return the least implausibility found, over the cutoff, with the second parameter by rows.

    ``points`` are unit points of the region. The true minimum over the others may be lower.
    """
    covariance = np.cov(points, rowvar=False)
    # Cell centres would miss a small region, so the grid runs through it.
    x, y = (np.clip((np.arange(_GRID) + (at * _GRID) % 1) / _GRID, 0, 1) for at in points[0, pair])
    cells = np.array(list(product(y, x)))[:, ::-1]
    slope = np.linalg.pinv(covariance[np.ix_(pair, pair)]) @ covariance[pair]
    starts = zip(points, _FOLLOWING, strict=False)
    tried = np.clip([a + share * (cells - a[pair]) @ slope for a, share in starts], 0, 1)
    tried[..., pair] = cells
    allowed = region.space.lattice.nearest(tried.reshape(-1, points.shape[1]))
    scores = np.max([cut.score(allowed) for cut in region.cuts], axis=0)
    return scores.reshape(len(tried), _GRID, _GRID).min(axis=0)
