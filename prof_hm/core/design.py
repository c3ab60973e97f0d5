"""Points in the unit cube, by each of Professor's samplers."""

from __future__ import annotations

import math

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats, latin_hypercube


def unit_points(sampler: str, count: int, dimension: int, seed: int) -> Floats:
    """Return ``uniform``, ``latin`` or ``sobol`` points, or a ``grid`` of ``count`` per axis.

    Uniform points are Professor's for the same seed. Sobol's count goes up to a power of two.
    """
    if sampler == "uniform":
        return np.random.RandomState(seed).uniform(0, 1, (count, dimension))
    if sampler == "latin":
        return latin_hypercube(np.random.default_rng(seed), count, dimension)
    if sampler == "sobol":
        from scipy.stats import qmc

        return np.array(qmc.Sobol(dimension, seed=seed).random_base2(math.ceil(math.log2(count))))
    limits.require_within("the grid", "points", count**dimension, limits.RUNS, "-n is per axis")
    axis = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    return axis[np.indices((count,) * dimension).reshape(dimension, -1).T]
