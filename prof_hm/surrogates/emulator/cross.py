"""The kernels of many blocks between points and the runs, with their slopes.

Arrays have the axes block, point, and run or entry of s, so that a few points cost a few array
operations in all, and not a few for each block.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.surrogates.emulator.block import Block
from prof_hm.surrogates.emulator.kernel import covariance, regression_slope, warped


@dataclass(frozen=True, eq=False)
class Kernels:
    """The fields of some blocks' `Kernel` and `Update`, and their runs as s.

    ``across`` has a column for each run, and ``half`` has a row of s.s / 2 and one of ones.
    """

    relevance: Floats
    warp: Floats
    amplitude: Floats
    sums: Floats
    blur: Floats
    across: Floats
    half: Floats
    pooled: Floats
    average: Floats

    @classmethod
    def of(cls, blocks: Sequence[Block], drivers: int) -> Kernels:
        def fields_of(block: Block) -> tuple[Floats, ...]:
            kernel, update, runs = block.kernel, block.update, block.scaled
            own = kernel.relevance, kernel.warp, kernel.amplitude[:4], kernel.sums
            half = np.stack([(runs**2).sum(axis=1) / 2, np.ones_like(update.pooled)])
            return *own, kernel.blur(drivers), runs.T, half, update.pooled, update.average

        fields = map(np.array, zip(*map(fields_of, blocks), strict=True))
        return cls(*(x if x.ndim == 3 else x[:, None] for x in fields))

    @property
    def runs(self) -> Floats:
        return self.across.swapaxes(1, 2)

    def __getitem__(self, blocks: slice) -> Kernels:
        return Kernels(*(x[blocks] for x in vars(self).values()))

    def blurred(self, inputs: Floats) -> Floats:
        """Return what the drivers' variances add to k(x, x): blocks by points."""
        return self.blur[:, 0] @ inputs[:, self.warp.shape[2] :].T


@dataclass(frozen=True, eq=False)
class Placed:
    """Points as each block's kernel sees them: ``s``, the slopes of its warps, and k(x, x).

    ``half`` has a column of ones and one of s.s / 2.
    """

    s: Floats
    stretch: Floats
    half: Floats
    own: Floats

    @classmethod
    def of(cls, kernels: Kernels, inputs: Floats) -> Placed:
        """Place inputs that end with the drivers' variances."""
        # With the points as the last axis, these small arrays are twice as quick.
        columns = np.ascontiguousarray(inputs.T[: kernels.warp.shape[2]])
        bent, stretch = warped(columns, kernels.warp.swapaxes(1, 2))
        bent *= kernels.relevance.swapaxes(1, 2)
        s = np.concatenate([bent, kernels.sums.swapaxes(1, 2) @ bent], axis=1)
        square = np.einsum("bip,bip->bp", s, s)
        half = np.ones((*square.shape, 2), s.dtype)
        half[:, :, 1] = square / 2
        own = covariance(square, square, kernels.amplitude.transpose(2, 0, 1))[0]
        return cls(s.swapaxes(1, 2), stretch.swapaxes(1, 2), half, own + kernels.blurred(inputs))

    def __getitem__(self, at: slice | tuple[slice, Ints]) -> Placed:
        """Take some blocks, and perhaps some points."""
        return Placed(self.s[at], self.stretch[at], self.half[at], self.own[at])


class Cross:
    """``value`` is k(x, runs), for points that have been placed."""

    def __init__(self, kernels: Kernels, at: Placed) -> None:
        self.kernels, self.s, self.stretch, self.own = kernels, at.s, at.stretch, at.own
        self.amplitude, self.half = kernels.amplitude.transpose(2, 0, 1)[..., None], at.half
        self.dot = at.s @ kernels.across
        # A product adds a column to a row several times quicker than broadcasting does.
        self.value, self.residual = covariance(self.dot, at.half @ kernels.half, self.amplitude)

    def take(self, points: Ints) -> Cross:
        """Return what the slopes need, for some of the points or for repeats of them."""
        taken = copy(self)
        for name in ("s", "stretch", "half", "residual", "along"):
            setattr(taken, name, getattr(self, name)[:, points])
        del taken.value, taken.dot, taken.own
        return taken

    def unresolved(self) -> Floats:
        """Return the prior variance of each point's difference from the runs' average."""
        average = self.kernels.average.swapaxes(1, 2)
        return self.own - (2 * (self.value @ average) - self.kernels.pooled @ average)[:, :, 0]

    @cached_property
    def along(self) -> Floats:
        """The part of dk/ds along each run's s. The rest is -s times ``residual``."""
        return regression_slope(self.dot, self.amplitude) + self.residual

    def slope(self, weights: Floats) -> Floats:
        """Return the gradient by s of each point's weighted sum of ``value``."""
        level = np.einsum("...r,...r->...", weights, self.residual)[..., None]
        return weights * self.along @ self.kernels.runs - level * self.s

    def variance_slope(self, prior: Floats, known: Floats) -> Floats:
        """Return the gradient of `Update.variance` by all inputs.

        ``known`` is ``vectors @ (seen * resolved)``, and ``prior`` has an axis of one for the runs.
        """
        own = prior * regression_slope(2 * self.half[:, :, 1:], self.amplitude) * self.s
        by_s = 2 * (own - self.slope(prior * self.kernels.average + known))
        return np.concatenate([self.by_inputs(by_s), prior * self.kernels.blur], axis=2)

    def by_inputs(self, by_s: Floats, blocks: np.ndarray | slice = np.s_[:]) -> Floats:
        """Turn gradients by s, of each point in some ``blocks``, into those by the inputs
        before the drivers' variances."""
        kernels, count = self.kernels, self.stretch.shape[2]
        summed = by_s[:, :, count:] @ kernels.sums[blocks].transpose(0, 2, 1)
        return (by_s[:, :, :count] + summed) * (self.stretch * kernels.relevance)[blocks]
