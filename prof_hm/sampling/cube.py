"""Points in the unit cube, by each of Professor's samplers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats, latin_hypercube
from prof_hm.core.errors import require_choice

SAMPLERS = ("uniform", "latin", "sobol", "grid")


def reflected(points: Floats) -> Floats:
    """Mirror points that have left the unit cube back into it."""
    return 1 - np.abs(1 - np.abs(points).clip(0, 2))


def unit_points(
    sampler: str, count: int, dimension: int, seed: int, most: Sequence[int] = ()
) -> Floats:
    """Return ``uniform``, ``latin`` or ``sobol`` points, or a ``grid`` of ``count`` per axis.

    Uniform points are Professor's for the same seed. Sobol's count goes up to a power of two.
    ``most`` gives each axis of a grid a largest count, or 0 for none.
    """
    require_choice("the sampler", sampler, SAMPLERS)
    if sampler == "uniform":
        return np.random.RandomState(seed).uniform(0, 1, (count, dimension))
    if sampler == "latin":
        return latin_hypercube(np.random.default_rng(seed), count, dimension)
    if sampler == "sobol":
        from scipy.stats import qmc

        return np.array(qmc.Sobol(dimension, seed=seed).random_base2(math.ceil(math.log2(count))))
    counts = [min(count, limit or count) for limit in most or [0] * dimension]
    limits.require_within("the grid", "points", math.prod(counts), limits.RUNS, "-n is per axis")
    axes = [np.linspace(0, 1, n) if n > 1 else [0.5] for n in counts]
    return np.array(list(product(*axes)))
