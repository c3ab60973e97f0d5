"""A region of the unit cube, described by its walls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.lattice import Lattice


@dataclass(frozen=True, eq=False)
class Walls:
    """The points that pass some tests.

    ``values`` gives an array of points by walls for each test. A point passes if the ``nth``
    largest size among them is at most 1. The smoother they are, the quicker a sampler is, so they
    should keep their sign. ``rough`` are cheaper walls of nearly the same scores. Given a cloud
    about the region, ``closer`` may return cheaper walls of the very same region.
    """

    values: Callable[[Floats], Sequence[Floats]]
    nth: Sequence[int] = (1,)
    lattice: Lattice = field(default_factory=Lattice)
    rough: Walls | None = None
    closer: Callable[[Floats], Walls | None] | None = None

    def score(self, points: Floats) -> Floats:
        return self.scores(self.values(points))

    def scores(self, values: Sequence[np.ndarray], limit: float = 1.0) -> Floats:
        """Return the last test's score, or infinity where another's is over the ``limit``."""
        *others, last = map(score_of, values, self.nth)
        return np.where(
            np.all([last < np.inf, *(x <= limit for x in others)], axis=0), last, np.inf
        )


def score_of(values: Floats, nth: int) -> Floats:
    """Return each row's n-th largest size, or 0 if it has fewer."""
    if nth == 1:  # spares a copy
        return np.maximum(values.max(axis=1, initial=0.0), -values.min(axis=1, initial=0.0))
    return np.maximum(nth_largest(np.abs(values), nth), 0.0)


def nth_largest(values: Floats, nth: int) -> Floats:
    """Return each row's n-th largest value, or minus infinity if it has fewer."""
    if values.shape[1] < nth:
        return np.full(len(values), -np.inf)
    return values.max(axis=1) if nth == 1 else np.partition(values, -nth, axis=1)[:, -nth]
