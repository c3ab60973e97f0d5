"""The bins' covariance as a diagonal plus low-rank terms, solved without ever being formed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.correlations import Source, dense_shifts

Solve = Callable[[Floats], Floats]


def nuisance_weights(shifts: Floats, weight: Floats) -> Floats:
    """Return each nuisance's squared weight: the mean over the bins that it moves.

    A common factor on all weights then multiplies chi-square and leaves the fit alone.
    """
    moved = shifts != 0
    return ratio(weight**2 @ moved, moved.sum(axis=0), 1.0)


class LowRank:
    """The sum of a a^T / rho over the data's nuisances.

    Those that stay within a histogram are solved histogram by histogram, and the rest together.
    """

    def __init__(self, sources: Sequence[Source], weight: Floats, histogram: Ints) -> None:
        local: dict[int, list[Source]] = {}
        wide: list[Source] = []
        for source in sources:
            first, last = histogram[source.bins[[0, -1]]]
            (local.setdefault(first, []) if first == last else wide).append(source)
        self.blocks = []
        for number, members in local.items():
            bins = np.flatnonzero(histogram == number)
            at = slice(bins[0], bins[-1] + 1)
            self.blocks.append((at, _compact(_columns(members, weight)[at])))
        self.wide = _compact(_columns(wide, weight))

    def solver(self, diagonal: Floats, more: Floats) -> Solve:
        """Return ``x -> C^-1 x`` for C = diag(diagonal) + these terms + ``more @ more.T``."""
        inner = []
        for at, columns in self.blocks:
            over = columns / diagonal[at, None]
            inner.append((at, over, np.eye(columns.shape[1]) + columns.T @ over))

        def near(x: Floats) -> Floats:
            solved = (x.T / diagonal).T
            for at, over, core in inner:
                solved[at] -= over @ np.linalg.solve(core, over.T @ x[at])
            return solved

        wide = np.hstack([self.wide, more])
        if not wide.size:
            return near
        over = near(wide)
        core = np.eye(wide.shape[1]) + wide.T @ over
        return lambda x: near(x) - over @ np.linalg.solve(core, over.T @ x)


def _columns(sources: Sequence[Source], weight: Floats) -> Floats:
    columns = dense_shifts(sources, len(weight))
    return columns / np.sqrt(nuisance_weights(columns, weight))


def _compact(columns: Floats) -> Floats:
    """Return no more columns than rows, with the same ``columns @ columns.T``."""
    return np.linalg.qr(columns.T)[1].T if columns.shape[1] > len(columns) else columns
