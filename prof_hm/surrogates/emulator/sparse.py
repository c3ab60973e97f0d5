"""A stack's means at some points, whose variances are worked out only where they are asked for."""

from __future__ import annotations

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.surrogates.emulator.cross import Cross, Placed
from prof_hm.surrogates.emulator.stack import Stack


class Sparse:
    """``mean`` is points by bins. So is ``least``, the part of the variance that no further runs
    would remove, and ``gauge``, which the rest of it roughly follows."""

    def __init__(self, stack: Stack, inputs: Floats) -> None:
        (blocks, _, entries), n, kind = stack.kernels.runs.shape, len(inputs), inputs.dtype
        self.mean, self._whole = (np.zeros((n, stack.size), kind) for _ in range(2))
        self._stack, self._known = stack, np.zeros((blocks, n), bool)
        shapes = (blocks, n, entries), (blocks, n, 0), (blocks, n, 2), (blocks, n)
        self._placed = kept = Placed(*(np.empty(x, kind) for x in shapes))
        unresolved = np.empty_like(kept.own)

        def use(some: slice, rows: slice, cross: Cross) -> None:
            stack.put(self.mean, None, some, rows, cross)
            unresolved[at := (some, rows)] = cross.unresolved()
            kept.s[at], kept.half[at], kept.own[at] = cross.s, cross.half, cross.own

        stack.each_cross(use, inputs, variance=False)
        blurred = stack.kernels.blurred(inputs)
        self.least = stack.floor + blurred.T[:, stack.owner] * stack.prior
        self.gauge = np.maximum(unresolved - blurred, 0.0).T[:, stack.owner] * stack.floor

    def variance(self, rows: Ints, bins: Ints) -> Floats:
        """Return some entries of the variances. A block's bins cost no more than one of them."""
        stack, wanted = self._stack, np.zeros_like(self._known)
        owned = stack.owner[bins] >= 0
        wanted[stack.owner[bins[owned]], rows[owned]] = True
        owner, points = np.nonzero(wanted & ~self._known)

        def fill(b: int, at: Ints) -> None:
            cross = Cross(stack.each[b], self._placed[b : b + 1, own := points[at]])
            found = stack.blocks[b].variance(cross.value[0], cross.own[0])
            self._whole[own[:, None], stack.places[b]] = found

        stack.by_block(fill, owner, len(owner))
        self._known |= wanted
        return self._whole[rows, bins]
