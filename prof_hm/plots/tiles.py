"""Corner plots. One plot is ruled into tiles, which is far faster than a plot for each."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.plots.lettering import broken, width_of
from prof_hm.plots.sheet import NORMAL, SMALL, TICK, single
from prof_hm.plots.ticks import linear_ticks

GAP = 0.05  # of a tile, on each side


class Tiles:
    """A sheet with a square of tiles. Rows count from the top, and each tile spans 0 to 1."""

    def __init__(self, count: int, names: Sequence[str], *headings: str) -> None:
        inches = float(np.clip(8.4 / count, 0.72, 1.6 if count > 1 else 3.0))
        self.sheet, self.plot = single(count * inches, count * inches, *headings)
        self.plot.set(xlim=(0, count), ylim=(0, count))
        self.plot.framed, self.count, self.side = False, count, 72 * inches
        self._roomy = max(width_of(broken(name), NORMAL) for name in names) < self.side - 6

    def place(self, column: Any, row: Any, x: Any, y: Any) -> tuple[Any, Any]:
        """Return where points of a tile lie in the plot."""
        inner = 1 - 2 * GAP
        return column + GAP + x * inner, self.count - 1 - row + GAP + y * inner

    def frame(self, tiles: Iterable[tuple[int, int]]) -> None:
        """Draw the frames of these columns and rows."""
        for column, row in tiles:
            ends = (self.place(column, row, k, k) for k in (0, 1))
            self.plot.ink.frame(*(self.side * x for end in ends for x in end))

    def counts(self, k: int, heights: Floats, **style: Any) -> None:
        """Fill a histogram into a tile of the diagonal."""
        edges = np.repeat(np.linspace(0, 1, len(heights) + 1), 2)
        self.plot.fill(*self.place(k, k, edges, np.pad(np.repeat(heights, 2), 1)), lw=0, **style)

    def axis(
        self,
        side: str,
        k: int,
        along: Sequence[int],
        ends: Sequence[float],
        name: str = "",
        *,
        whole: bool = False,
    ) -> None:
        """Put ticks on one side of column or row ``k``, in the tiles ``along`` it. The outermost
        gets their values, and the name."""
        upright, far = side in ("left", "right"), side in ("top", "right")
        ink, order, sign = self.plot.ink, -1 if upright else 1, 1 if far else -1
        values, texts = linear_ticks(ends[0], ends[1], 5 if self.side > 80 else 4, whole=whole)
        shares, size = (values - ends[0]) / (ends[1] - ends[0] or 1), SMALL - (self.side < 60)

        def at(tile: int, share: float, out: float) -> tuple[float, float]:
            x, y = self.place(*(k, tile)[::order], *(share, far)[::order])
            return self.side * x + sign * out * upright, self.side * y + sign * out * (not upright)

        if not (along and texts):
            return
        ink.rules += [(*at(tile, x, 0), *at(tile, x, TICK - 1)) for tile in along for x in shares]
        outer = max(along) if side in ("bottom", "right") else min(along)
        style: dict[str, Any] = {"across" if upright else "up": int(not far)}
        widest = max((width_of(text, size) for text in texts), default=0)
        # The neighbours' texts begin at the middle of the gap.
        gaps = np.diff([-2 * GAP - shares[0], *shares, 2 + 2 * GAP - shares[-1]])
        turned = not upright and widest + 3 > (1 - 2 * GAP) * self.side * gaps.min()
        inward = max(0.55 * size / self.side - GAP, 0)
        for share, text in zip(np.clip(shares, inward, 1 - inward), texts, strict=True):
            ink.write(text, *at(outer, share, TICK + 1), size, turned=turned, **style)
        if name:
            room = max(24, widest) if upright or turned or self.count > 2 else 8  # for the values
            where, turned = at(outer, 0.5, room + 8), self._roomy == upright
            ink.write(broken(name), *where, NORMAL, turned=turned, **style)
