"""Histogram axes, and many of them laid end to end as one vector of bins."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints

_VARIATION = re.compile(r"\[(.*)\]$")
_OPTIONS = re.compile(r"^(/[^/:]+):[^/]*")


def split_variation(path: str) -> tuple[str, str]:
    """Split ``/ANA/h[MUR2]`` into the nominal path and the variation's name, if any."""
    found = _VARIATION.search(path) if path.endswith("]") else None
    return (path[: found.start()], found[1]) if found else (path, "")


def without_options(path: str) -> str:
    """Turn ``/ANA:ENERGY=900/h`` into ``/ANA/h``."""
    return _OPTIONS.sub(r"\1", path)


def bare_path(path: str) -> str:
    """Return the observable that a path names, without analysis options or a variation."""
    return without_options(split_variation(path)[0])


def options_of(path: str) -> frozenset[str]:
    """Return a path's analysis options, such as ``ENERGY=900``."""
    found = _OPTIONS.match(split_variation(path)[0])
    return frozenset(found[0].split(":")[1:] if found else ())


def analysis_of(path: str) -> str:
    """Return the first part of a path, without its options."""
    return bare_path(path).lstrip("/").partition("/")[0]


@dataclass(frozen=True, eq=False)
class Axis:
    """One histogram's bins.

    Parameters
    ----------
    path
        The histogram's path, such as ``/ANA/d01-x01-y01``.
    low, high
        Each bin's edges. Discrete bins have zero width.
    labels
        The names of discrete bins, which sit at 1, 2, 3, ... as in Professor.
    numbers
        Each bin's ``#n``, where that is not its position.

    Examples
    --------
    >>> prof_hm.Axis("/ANA/mass", low=[0, 1], high=[1, 5]).span()
    '2 bins from 0 to 5'
    """

    path: str
    low: Floats
    high: Floats
    labels: tuple[str, ...] | None = None
    numbers: Ints | None = None

    def __post_init__(self) -> None:
        vars(self).update(low=np.asarray(self.low, float), high=np.asarray(self.high, float))

    @classmethod
    def numbered(cls, path: str, numbers: Ints) -> Axis:
        """Return bins that are known by their numbers alone."""
        unknown = np.full(len(numbers), np.nan)
        return cls(path, unknown, unknown, None, numbers)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def placed(self) -> bool:
        """Whether the bins have edges, or only numbers."""
        return self.numbers is None or not np.isnan(self.low).all()

    @property
    def index(self) -> Ints:
        """Each bin's number in a weight file."""
        return np.arange(len(self)) if self.numbers is None else self.numbers

    def take(self, keep: Ints | Bools) -> Axis:
        """Return some of the bins, which keep their numbers."""
        at = np.arange(len(self))[keep]
        labels = None if self.labels is None else tuple(self.labels[i] for i in at)
        return Axis(self.path, self.low[at], self.high[at], labels, self.index[at])

    @cached_property
    def key(self) -> tuple[bytes, bytes, tuple[str, ...] | None]:
        """Equal for axes of exactly the same bins."""
        return self.low.tobytes(), self.high.tobytes(), self.labels

    def finite_edges(self) -> tuple[Floats, Floats]:
        """Return the edges, with an open-ended bin shrunk to its finite one."""
        low = np.where(np.isinf(self.low), self.high, self.low)
        return low, np.where(np.isinf(self.high), low, self.high)

    def describe(self, i: int) -> str:
        """Say where a bin lies."""
        if self.labels is not None:
            return repr(self.labels[i])
        low, high = self.low[i], self.high[i]
        return f"{low:g}" if low == high else f"{low:g} to {high:g}"

    def span(self) -> str:
        """Say how many bins there are, and from where to where."""
        if not len(self):
            return "no bins"
        if self.labels is not None:
            first, last = repr(self.labels[0]), repr(self.labels[-1])
        elif self.placed:
            first, last = f"{self.low.min():g}", f"{self.high.max():g}"
        else:
            first, last = f"#{self.index[0]}", f"#{self.index[-1]}"
        return f"{len(self)} bin{'s' * (len(self) > 1)} from {first} to {last}"


@dataclass(frozen=True, eq=False)
class Binning:
    """The axes of all histograms. Arrays of bin values follow this order."""

    axes: tuple[Axis, ...]

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def __repr__(self) -> str:
        return f"{len(self)} bins in {len(self.axes)} histograms"

    def __iter__(self) -> Iterator[tuple[Axis, slice]]:
        """Yield each axis with its place in the vector of bins."""
        for axis, start in zip(self.axes, self.offsets.tolist(), strict=False):
            yield axis, slice(start, start + len(axis))

    @cached_property
    def offsets(self) -> Ints:
        return np.cumsum([0, *map(len, self.axes)])

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(axis.path for axis in self.axes)

    @cached_property
    def histogram(self) -> Ints:
        """The position in ``axes`` of each bin's histogram."""
        return np.repeat(np.arange(len(self.axes)), np.diff(self.offsets))

    @cached_property
    def widths(self) -> Floats:
        """Bin widths; a discrete bin counts as 1."""
        widths = np.concatenate([axis.high - axis.low for axis in self.axes])
        return np.where(widths > 0, widths, 1.0)

    def names(self, bins: Iterable[int] | None = None) -> list[str]:
        """Return ``PATH#n`` for the given bins, or for all."""
        every = [f"{axis.path}#{n}" for axis in self.axes for n in axis.index.tolist()]
        return every if bins is None else [every[i] for i in bins]

    def take(self, bins: Ints) -> Binning:
        """Return the binning of some bins, given in rising order."""
        keep = np.zeros(len(self), dtype=bool)
        keep[bins] = True
        return Binning(tuple(axis.take(keep[at]) for axis, at in self if keep[at].any()))
