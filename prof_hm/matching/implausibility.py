"""Implausibility: how many standard deviations lie between the emulator and the data.

    Eq. (2.5), one bin:      I = |E[f] - z| / sqrt(Var[f] + Var[data] + Var[discrepancy])
    Eq. (2.6), a histogram:  I^2 = (E[f] - z)^T V^-1 (E[f] - z)

The likelihood gives the first with its sign, as a pull.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prof_hm.core.arrays import Floats, cube_root_width, sigmas_above


def implausibility(
    pulls: Floats, groups: Sequence[slice], whiteners: Sequence[Floats] | None
) -> Floats:
    """Return the implausibility of each bin or, with ``whiteners``, of each group of bins."""
    if whiteners is None:
        return np.abs(pulls)
    white = (pulls[:, at] @ w for at, w in zip(groups, whiteners, strict=True))
    return np.column_stack([equivalent_sigmas((z**2).sum(axis=1), z.shape[1]) for z in white])


def equivalent_sigmas(square: Floats, bins: int) -> Floats:
    """Put a chi-square of some bins on the scale of one bin's implausibility.

    A cube root makes both nearly normal; one bin keeps its own value.
    """
    single = cube_root_width(1)
    return np.maximum(sigmas_above(square, bins) * single + 1 - single**2, 0.0) ** 1.5
