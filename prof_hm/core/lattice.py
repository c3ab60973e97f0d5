"""The allowed values of whole-number parameters, in unit coordinates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Bools, Floats

_ROUNDING = 1e-9
_FEW = 8  # values, all of which are one move away from each other
_RESTARTED = 3  # best combinations, on which every start is tried
_FITS = (64, 400)  # combinations tried at least, and after which only a better one goes on

End = tuple[float, Floats]
"""The cost and the point at the end of a fit."""


def slice_of(cube: Floats, count: int) -> np.ndarray:
    """Number the ``count`` equal slices of the unit interval that coordinates fall in."""
    return np.clip(cube * count, 0, count - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Lattice:
    """``levels`` maps the column of each whole-number parameter to its rising unit values.

    A sampler sees such a column as a continuous coordinate, of which each value owns an equal
    slice. Volumes then count the values alike, however they are spaced.
    """

    levels: Mapping[int, Floats] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.levels)

    def marks(self, dimension: int) -> Bools:
        return np.isin(np.arange(dimension), list(self.levels))

    def within(self, low: Floats, high: Floats) -> Lattice:
        """Keep the values between unit bounds."""
        low, high = low - _ROUNDING, high + _ROUNDING
        return Lattice({i: x[(low[i] <= x) & (x <= high[i])] for i, x in self.levels.items()})

    def _nearest(self, i: int, column: Floats) -> np.ndarray:
        return np.searchsorted((self.levels[i][1:] + self.levels[i][:-1]) / 2, column)

    def combination(self, point: Floats) -> tuple[int, ...]:
        """Number the nearest value of each whole-number parameter."""
        return tuple(int(self._nearest(i, point[i])) for i in self.levels)

    def nearest(self, points: Floats) -> Floats:
        """Move unit points to the nearest allowed values."""
        points = points.copy()
        for i, values in self.levels.items():
            points[..., i] = values[self._nearest(i, points[..., i])]
        return points

    def snap(self, points: Floats) -> Floats:
        """Turn a sampler's points into unit points. Those on allowed values already stay."""
        if not self:
            return points
        found = self.nearest(points)
        for i, values in self.levels.items():
            stays = np.abs(found[..., i] - points[..., i]) < _ROUNDING
            sliced = values[slice_of(points[..., i], len(values))]
            found[..., i] = np.where(stays, found[..., i], sliced)
        return found

    def scatter(self, rng: np.random.Generator, points: Floats) -> Floats:
        """Undo `snap`: put unit points anywhere in the slices of their values."""
        points = points.copy()
        for i, values in self.levels.items():
            at = self._nearest(i, points[..., i])
            points[..., i] = (at + rng.random(at.shape)) / len(values)
        return points

    def bounding_volume(self, points: Floats) -> float:
        """Return the volume of the box around unit points, in which a value counts as its slice."""
        sides = np.ptp(points, axis=0)
        for i, values in self.levels.items():
            sides[i] = (1 + np.ptp(self._nearest(i, points[:, i]))) / len(values)
        return float(sides.prod())

    def search(
        self, fit: Callable[[Floats], End], starts: Floats, window: float = 0.0
    ) -> list[End]:
        """Return the best fit found for each combination of values tried, the lowest first.

        ``fit`` moves the continuous parameters of a start and holds the others. From the best
        combination not yet left, each parameter in turn is changed and the rest fitted again,
        until all within ``window`` of the lowest cost have been left. Up to 64 combinations
        are all tried. Beyond that, no change of one or two parameters improves on the first.
        """
        found: dict[tuple[int, ...], End] = {}
        left: set[tuple[int, ...]] = set()

        def visit(points: Iterable[Floats]) -> None:
            for cost, point in map(fit, points):
                key, cost = self.combination(point), np.nan_to_num(cost, nan=np.inf, posinf=np.inf)
                if key not in found or cost < found[key][0]:
                    found[key] = cost, point

        starts, paired, restarted = self.nearest(starts), set(), set()
        visit(starts)
        while True:
            ranked = sorted(found, key=lambda key: found[key][0])
            key = next((key for key in ranked if key not in left), None)
            if key is not None and (
                key == ranked[0]
                or len(found) < _FITS[0]
                or (len(found) < _FITS[1] and found[key][0] < found[ranked[0]][0] + window)
            ):
                left.add(key)
                visit(x for x in self._moves(found[key][1]) if self.combination(x) not in found)
            elif ranked[0] not in paired:
                # Two changes can help together where each alone does harm.
                paired.add(ranked[0])
                near = (y for x in self._moves(found[ranked[0]][1], 1) for y in self._moves(x, 1))
                visit(x for x in near if self.combination(x) not in found)
            elif again := [key for key in ranked[:_RESTARTED] if key not in restarted]:
                # Another value of a switch may have its minimum in another valley.
                restarted.add(again[0])
                left.discard(again[0])
                visit(np.where(self.marks(starts.shape[1]), found[again[0]][1], starts))
            else:
                return [found[key] for key in ranked]

    def _moves(self, point: Floats, most: float = np.inf) -> Iterator[Floats]:
        """Change one parameter: to any of a few values, or by 1, 2, 4, ... places among many."""
        for (i, values), at in zip(self.levels.items(), self.combination(point), strict=True):
            count = len(values)
            steps = np.arange(count) if count <= _FEW else 2 ** np.arange(count.bit_length())
            steps = steps[(steps > 0) & (steps <= most)]
            for k in np.unique(np.clip([at - steps, at + steps], 0, count - 1)):
                yield np.where(np.arange(len(point)) == i, values[k], point)
