"""Fit a measurement once, though several MC histograms describe it.

Such rivals are one observable under several analysis options, names or weight variations.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Bools, Ints
from prof_hm.core.binning import Axis, options_of
from prof_hm.core.errors import Note
from prof_hm.core.weights import Weights


@dataclass(frozen=True, eq=False)
class Claim:
    """For each MC bin, the measured bin that it could fit or -1, and whether the runs fill it."""

    axis: Axis
    paired: Ints
    filled: Bools


def precedence(paths: Sequence[str], weights: Weights | None) -> list[int]:
    """Order rivals: those that a weight line singles out, the nominal weight, fewest options."""
    breadth = weights.breadth(paths) if weights and len(paths) > 1 else [0] * len(paths)
    ranks = [
        (n, p.endswith("]"), len(options_of(p)), p) for n, p in zip(breadth, paths, strict=True)
    ]
    return sorted(range(len(paths)), key=ranks.__getitem__)


def settle(claims: Sequence[Claim], notes: list[Note]) -> list[Ints]:
    """Give each measured bin to the first claim on it, and list the others.

    Empty bins come last, since an analysis run at one energy leaves the other energies' bins empty.
    """
    owner = np.full(max(claim.paired.max(initial=0) for claim in claims) + 2, -1)
    for filled in (True, False):
        for k, claim in enumerate(claims):
            free = (claim.paired >= 0) & (claim.filled == filled) & (owner[claim.paired] < 0)
            owner[claim.paired[free]] = k
    kept = [np.where(owner[claim.paired] == k, claim.paired, -1) for k, claim in enumerate(claims)]
    for claim, own in zip(claims, kept, strict=True):
        path, lost = claim.axis.path, np.flatnonzero(own != claim.paired)
        whole = (own < 0).all()
        for i in lost[:1] if whole else lost:
            other = claims[owner[claim.paired[i]]].axis.path
            reason = f"{other} is fitted to the same data; to choose, give one of them weight 0"
            name = ("histogram", path) if whole else ("bin", f"{path}#{claim.axis.index[i]}")
            notes.append(Note(*name, reason))
    return kept
