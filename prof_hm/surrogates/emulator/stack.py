"""What all blocks of an emulator predict together, on the scales that the bins are emulated on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.parallel import thread_map
from prof_hm.surrogates.emulator.block import Block
from prof_hm.surrogates.emulator.cross import Cross, Kernels, Placed
from prof_hm.surrogates.protocol import Prediction, Tangent

Result = TypeVar("Result")

_CACHED = 2**19  # bytes of covariances that are worked out at once
_ROWS = 1024  # points at once, enough for Python's own time on a block not to count
_WORTH_THREADS, _JOBS = 2**28, 32  # multiplications, and the jobs that they are then split into
_FETCHING = 24  # points whose products with a block's basis take as long as fetching it does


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
    def each(self) -> list[Kernels]:
        return [self.kernels[b : b + 1] for b in range(len(self.blocks))]

    def _in_groups(self, work: Callable[[slice], Result], most: int, cost: int) -> list[Result]:
        """Work on at ``most`` so many blocks at a time, at a ``cost`` for each run."""
        count, runs, _ = self.kernels.runs.shape
        large = runs * cost > _WORTH_THREADS
        step = max(min(most, count // _JOBS) if large else most, 1)
        groups = [slice(start, start + step) for start in range(0, count, step)]
        return thread_map(work, groups, None if large else 1)

    def by_block(self, work: Callable[[int, Ints], None], owner: Ints, variances: int) -> None:
        """Work on each block that is an ``owner``, with its places among those."""
        order = np.argsort(owner, kind="stable")
        blocks, starts = np.unique(owner[order], return_index=True)
        each = zip(blocks.tolist(), np.split(order, starts)[1:], strict=True)
        cost = (variances + _FETCHING * len(blocks)) * self.rank * self.kernels.runs.shape[1]
        large = cost > _WORTH_THREADS
        thread_map(lambda x: work(*x), [x for x in each if x[0] >= 0], None if large else 1)

    def _cost(self, variance: bool) -> int:
        count, _, entries = self.kernels.runs.shape
        return self.size + count * (entries + variance * self.rank)

    def each_cross(
        self, use: Callable[[slice, slice, Cross], None], inputs: Floats, *, variance: bool
    ) -> None:
        """Hand on a few blocks and rows at a time, with their `Cross`."""
        # So many blocks fit in the cache with their covariances, and so many with s alone.
        room = _CACHED // (min(len(inputs), _ROWS) * inputs.itemsize + 1)
        few, most = (max(room // size, 1) for size in self.kernels.runs.shape[1:])

        def fill(group: slice) -> None:
            kernels, numbers = self.kernels[group], range(len(self.blocks))[group]
            for start in range(0, len(inputs), _ROWS):
                placed = Placed.of(kernels, inputs[rows := slice(start, start + _ROWS)])
                for some in (slice(i, i + few) for i in range(0, len(numbers), few)):
                    blocks = slice(numbers[some].start, numbers[some].stop)
                    use(blocks, rows, Cross(kernels[some], placed[some]))

        self._in_groups(fill, most, (len(inputs) + _FETCHING) * self._cost(variance))

    def put(
        self, mean: Floats, spread: Floats | None, blocks: slice, rows: slice, cross: Cross
    ) -> None:
        """Write what some blocks predict for some rows."""
        each = zip(self.blocks[blocks], self.columns[blocks], cross.value, cross.own, strict=True)
        for block, at, value, own in each:
            mean[rows, at] = block.expectation(value)
            if spread is not None:
                spread[rows, at] = block.variance(value, own)

    def mean(self, inputs: Floats) -> Floats:
        mean = np.zeros((len(inputs), self.size), inputs.dtype)
        self.each_cross(partial(self.put, mean, None), inputs, variance=False)
        return mean

    def predict(self, inputs: Floats) -> Prediction:
        found = Prediction(*np.zeros((2, len(inputs), self.size), inputs.dtype))
        self.each_cross(partial(self.put, found.mean, found.variance), inputs, variance=True)
        return found

    def tangent(self, inputs: Floats, *, variance: bool) -> Tangent:
        """Return one point's prediction, with slopes by the inputs that move each part."""
        mean, spread = np.zeros((2, self.size))
        jacobian = np.zeros((self.size, self.kernels.warp.shape[2]))

        def one(group: slice) -> Callable[[Floats], Floats]:
            cross = Cross(kernels := self.kernels[group], Placed.of(kernels, inputs[None]))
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
        slopes = self._in_groups(one, _CACHED // self.kernels.pooled[0].nbytes, cost)
        jobs = None if cost * self.kernels.runs.shape[1] > _WORTH_THREADS else 1
        return Tangent(
            mean, spread, jacobian, lambda c: np.sum(thread_map(lambda f: f(c), slopes, jobs), 0)
        )

    def slopes(
        self, inputs: Floats, rows: Ints, bins: Ints, varying: Bools
    ) -> tuple[Prediction, Prediction]:
        """Return some entries, and their gradients by the inputs, as in `protocol.slopes`."""
        values, slopes = (Prediction(*np.zeros((2, len(rows), *x))) for x in ((), inputs.shape[1:]))
        placed = Placed.of(self.kernels, inputs)

        def fill(b: int, at: Ints) -> None:
            block, kernels, own = self.blocks[b], self.each[b], self.within[bins[at]]
            points, row = np.unique(rows[at], return_inverse=True)
            once = Cross(kernels, placed[b : b + 1, points])
            cross, centred = once.take(row), (once.value - kernels.pooled)[0]
            coefficients, each = self._coefficients[b][own], centred[row]
            moved = cross.by_inputs(cross.slope(coefficients))
            values.mean[at] = block.level[own] + np.einsum("pr,pr->p", each, coefficients)
            slopes.mean[at, : moved.shape[2]] = moved[0]
            if (some := varying[at]).any():
                vectors, prior = block.update.vectors, block.prior[own] * some
                seen, known = (centred @ vectors)[row[some]], np.zeros_like(each)
                known[some] = seen * block.resolved.T[own[some]] @ vectors.T
                left = once.unresolved()[0, row] * prior - np.einsum("pr,pr->p", known, each)
                values.variance[at] = block.floor[own] * some + np.maximum(left, 0.0)
                slopes.variance[at] = cross.variance_slope(prior[None, :, None], known[None])[0]

        self.by_block(fill, self.owner[bins], int(varying.sum()) + len(rows) // 8)
        return values, slopes
