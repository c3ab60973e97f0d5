"""What all blocks of an emulator predict together, on the scales that the bins are emulated on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.parallel import thread_map
from prof_hm.surrogates.emulator.block import Block
from prof_hm.surrogates.emulator.cross import Cross, Kernels, Placed
from prof_hm.surrogates.protocol import Prediction, Tangent

Result = TypeVar("Result")

_CACHED = 2**18  # bytes of covariances that are worked out at once
_ROWS = 256  # points at once, enough for a product with a block's basis to run at full speed
_WORTH_THREADS, _JOBS = 2**28, 32  # multiplications, and the jobs that they are then split into


class Stack:
    """Some ``blocks``, and the ``places`` of their bins among ``size``. Any other bin is zero.

    Inputs are the parameters, then the drivers, then the drivers' variances.
    """

    def __init__(
        self, blocks: Sequence[Block], places: Sequence[Ints], size: int, drivers: int
    ) -> None:
        self.blocks, self.places, self.size = blocks, places, size
        self.kernels = Kernels.of(blocks, drivers)
        self.columns = [np.s_[x[0] : x[-1] + 1] if (np.diff(x) == 1).all() else x for x in places]
        self.owner = self.by_bin([np.full(len(at), b) for b, at in enumerate(places)], -1)
        self.within = self.by_bin([np.arange(len(at)) for at in places], 0)
        self.prior = self.by_bin([block.prior for block in blocks], 0.0)
        self.floor = self.by_bin([block.floor for block in blocks], 0.0)
        self.rank = sum(len(block.update.values) for block in blocks) // len(blocks)

    def by_bin(self, parts: Sequence[np.ndarray], elsewhere: float) -> np.ndarray:
        """Put an array of each block at the places of its bins."""
        whole = np.full(self.size, elsewhere, parts[0].dtype)
        whole[np.concatenate(self.places)] = np.concatenate(parts)
        return whole

    @cached_property
    def _coefficients(self) -> list[Floats]:
        return [np.ascontiguousarray(block.coefficients.T) for block in self.blocks]

    @cached_property
    def _each(self) -> list[Kernels]:
        return [self.kernels[b : b + 1] for b in range(len(self.blocks))]

    def _in_groups(
        self, work: Callable[[slice], Result], most: int, points: int, cost: int
    ) -> list[Result]:
        """Work on at ``most`` so many blocks at a time, at a ``cost`` for each point and run."""
        count, runs, _ = self.kernels.runs.shape
        large = points * runs * cost > _WORTH_THREADS
        step = max(min(most, count // _JOBS) if large else most, 1)
        groups = [slice(start, start + step) for start in range(0, count, step)]
        return thread_map(work, groups, None if large else 1)

    def _by_block(self, work: Callable[[int, Ints], None], bins: Ints, variances: int) -> None:
        """Work on each block that has any of the ``bins``, with its places among those."""
        order = np.argsort(owner := self.owner[bins], kind="stable")
        blocks, starts = np.unique(owner[order], return_index=True)
        each = zip(blocks.tolist(), np.split(order, starts)[1:], strict=True)
        large = variances * self.rank * self.kernels.runs.shape[1] > _WORTH_THREADS
        thread_map(lambda x: work(*x), [x for x in each if x[0] >= 0], None if large else 1)

    def _cost(self, variance: bool) -> int:
        count, _, entries = self.kernels.runs.shape
        return self.size + count * (entries + variance * self.rank)

    def predict(self, inputs: Floats, *, variance: bool) -> tuple[Floats, Floats]:
        """Return the expectations, and the variances or else no rows."""
        counts = len(inputs), len(inputs) * variance
        mean, spread = (np.zeros((n, self.size), inputs.dtype) for n in counts)

        # So many blocks fit in the cache with their covariances, and so many with s alone.
        room = _CACHED // (min(len(inputs), _ROWS) * inputs.itemsize + 1)
        few, most = (max(room // size, 1) for size in self.kernels.runs.shape[1:])

        def fill(group: slice) -> None:
            kernels, blocks, columns = self.kernels[group], self.blocks[group], self.columns[group]
            for start in range(0, len(inputs), _ROWS):
                placed = Placed.of(kernels, inputs[rows := slice(start, start + _ROWS)])
                for some in (slice(i, i + few) for i in range(0, len(blocks), few)):
                    cross = Cross(kernels[some], placed[some])
                    each = zip(blocks[some], columns[some], cross.value, cross.own, strict=True)
                    for block, at, value, own in each:
                        mean[rows, at] = block.expectation(value)
                        if variance:
                            spread[rows, at] = block.variance(value, own)

        self._in_groups(fill, most, len(inputs), self._cost(variance))
        return mean, spread

    def least_variance(self, inputs: Floats) -> Floats:
        """Return the part of the variance that no further runs of these blocks would remove."""
        return self.floor + self.kernels.blurred(inputs).T[:, self.owner] * self.prior

    def variance(self, inputs: Floats, rows: Ints, bins: Ints) -> Floats:
        """Return some entries of the variances, which are points by bins."""
        found = np.zeros(len(rows), inputs.dtype)

        def fill(b: int, at: Ints) -> None:
            points, row = np.unique(rows[at], return_inverse=True)
            cross = Cross(self._each[b], inputs[points])
            whole = self.blocks[b].variance(cross.value[0], cross.own[0])
            found[at] = whole[row, self.within[bins[at]]]

        self._by_block(fill, bins, len(rows))
        return found

    def tangent(self, inputs: Floats, *, variance: bool) -> Tangent:
        """Return one point's prediction, with slopes by the inputs that move each part."""
        mean, spread = np.zeros((2, self.size))
        jacobian = np.zeros((self.size, self.kernels.warp.shape[2]))

        def one(group: slice) -> Callable[[Floats], Floats]:
            cross = Cross(kernels := self.kernels[group], inputs[None])
            blocks, places = self.blocks[group], self.places[group]
            at, centred = np.concatenate(places), (cross.value - kernels.pooled)[:, 0]
            owner, coefficients = self.owner[at] - group.start, self._coefficients[group]
            # This is `Cross.slope` for each bin's coefficients, with the fewest large arrays.
            both = np.stack([centred, cross.residual[:, 0]], axis=2)
            sums = np.vstack(list(map(np.dot, coefficients, both)))
            each = zip(coefficients, cross.along, kernels.runs, strict=True)
            by_s = np.vstack([np.dot(c * along, runs) for c, along, runs in each])
            mean[at] = np.concatenate([block.level for block in blocks]) + sums[:, 0]
            by_s = by_s[:, None] - sums[:, 1:, None] * cross.s[owner]
            jacobian[at] = cross.by_inputs(by_s, owner)[:, 0]
            seen = [x @ b.update.vectors for x, b in zip(centred, blocks, strict=True) if variance]
            if variance:
                known = np.concatenate(
                    [x**2 @ b.resolved for x, b in zip(seen, blocks, strict=True)]
                )
                left = cross.unresolved()[owner, 0] * self.prior[at] - known
                spread[at] = self.floor[at] + np.maximum(left, 0.0)

            def slope(factor: Floats) -> Floats:
                prior = np.bincount(owner, (factor * self.prior)[at]).astype(float)[:, None, None]
                each = zip(blocks, seen, places, strict=True)
                known = np.array(
                    [b.update.vectors @ (x * (b.resolved @ factor[i])) for b, x, i in each]
                )
                return cross.variance_slope(prior, known[:, None]).sum(axis=(0, 1))

            return slope

        # One point's products are bound by memory, and slower than their count says.
        cost = 4 * self._cost(variance) + self.size * self.kernels.runs.shape[2]
        slopes = self._in_groups(one, _CACHED // self.kernels.pooled[0].nbytes, 1, cost)
        jobs = None if cost * self.kernels.runs.shape[1] > _WORTH_THREADS else 1
        return Tangent(
            mean, spread, jacobian, lambda c: np.sum(thread_map(lambda f: f(c), slopes, jobs), 0)
        )

    def slopes(
        self, inputs: Floats, rows: Ints, bins: Ints, varying: Bools
    ) -> tuple[Prediction, Prediction]:
        """Return some entries, and their gradients by the inputs, as in `protocol.slopes`."""
        values, slopes = (Prediction(*np.zeros((2, len(rows), *x))) for x in ((), inputs.shape[1:]))

        def fill(b: int, at: Ints) -> None:
            block, kernels, own = self.blocks[b], self._each[b], self.within[bins[at]]
            cross, coefficients = Cross(kernels, inputs[rows[at]]), self._coefficients[b][own]
            centred, moved = (
                cross.value - kernels.pooled,
                cross.by_inputs(cross.slope(coefficients)),
            )
            values.mean[at] = block.level[own] + np.einsum("pr,pr->p", centred[0], coefficients)
            slopes.mean[at, : moved.shape[2]] = moved[0]
            if (some := varying[at]).any():
                vectors, prior = block.update.vectors, block.prior[own] * some
                seen, known = centred[0, some] @ vectors, np.zeros_like(centred)
                known[0, some] = seen * block.resolved.T[own[some]] @ vectors.T
                left = cross.unresolved()[0] * prior - np.einsum("bpr,bpr->p", known, centred)
                values.variance[at] = block.floor[own] * some + np.maximum(left, 0.0)
                slopes.variance[at] = cross.variance_slope(prior[None, :, None], known)[0]

        self._by_block(fill, bins, int(varying.sum()) + len(rows) // 8)
        return values, slopes
