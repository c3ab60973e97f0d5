"""The range in which a parameter is to be sampled."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import require_choice
from prof_hm.core.expressions import evaluate
from prof_hm.core.lattice import slice_of
from prof_hm.core.whole import CHOICE, KINDS, WHOLE


@dataclass(frozen=True)
class Range:
    """A parameter's range, as `read_ranges` returns it.

    Parameters
    ----------
    name, edges
        The parameter, and the edges of its patches.
    bias
        An expression in x, in which sampling is flat.
    above, below
        Other parameters that bound this one.
    kind
        An ``integer`` takes the whole numbers in its range, and a ``choice`` only its edges, which
        then make no patches.

    Examples
    --------
    >>> prof_hm.Range("mode", (0, 3), kind="integer").levels()
    (0, 1, 2, 3)
    """

    name: str
    edges: tuple[float, ...]
    bias: str = ""
    above: str = ""
    below: str = ""
    kind: str = ""

    def __post_init__(self) -> None:
        require_choice(f"the kind of {self.name}", self.kind or CHOICE, KINDS)

    def levels(self, low: float = -math.inf, high: float = math.inf) -> tuple[int, ...]:
        """Return the allowed values between two bounds, or none for a continuous parameter."""
        if self.kind not in WHOLE:
            return ()
        edges = tuple(map(int, self.edges))
        allowed = edges if self.kind == CHOICE else range(edges[0], edges[-1] + 1)
        return tuple(x for x in allowed if low <= x <= high)

    def patches(self, overlap: float = 0.0) -> list[tuple[float, float]]:
        """Return each patch, with its inner edges moved out by a share of its width."""
        first, last = self.edges[0], self.edges[-1]
        if self.kind == CHOICE:
            return [(first, last)]
        return [
            (max(first, a - overlap * (b - a)), min(last, b + overlap * (b - a)))
            for a, b in pairwise(self.edges)
        ]

    def biased(self, x: float) -> float:
        return evaluate(self.bias, {"x": x})

    def values(self, unit: Floats, low: float, high: float) -> Floats:
        """Map the unit interval onto a patch."""
        if levels := self.levels(low, high):
            return np.array(levels, dtype=float)[slice_of(unit, len(levels))]
        if not self.bias or low == high:
            return low + unit * (high - low)
        from scipy.optimize import brentq

        a, b = self.biased(low), self.biased(high)
        goals = np.clip(a + unit * (b - a), min(a, b), max(a, b))
        return np.array(
            [brentq(lambda x, y: self.biased(x) - y, low, high, (y,), xtol=1e-300) for y in goals]
        )
