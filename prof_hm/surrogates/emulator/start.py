"""Where the kernel searches start when runs are added to a trained emulator.

Only kernels are taken over. One is kept while the runs have grown by about a tenth since it was
searched for, which moves it by a fraction of its own uncertainty. After that it is the first guess
of a search that ends as any other does. All else is learnt from all runs anew.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.runs import Runs
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.records import Records, Stored, flat, restored

_MOST_GROWTH = 1.34  # of the runs; kernels of far fewer are no better a guess than the prior
_KEPT = 0.06, 0.14  # the growth up to which a kernel is kept; blocks differ, so rounds cost alike
_SAME_BOX, _OTHER_BOX = 1.03, 1.25  # a range widened beyond these keeps no kernel, and is no guess


@dataclass(frozen=True, eq=False)
class Guess:
    """The earlier kernel and scale of the block of some ``bins``, or of a driver's ``series``.

    With neither, it is the kernel that suited all blocks.
    """

    bins: Ints
    kernel: Kernel
    scale: float
    series: Floats = field(default_factory=lambda: np.zeros(0))
    searched: float = 0.0

    @classmethod
    def of(cls, record: dict[str, Any], same_box: bool) -> Self:
        """Read the record of a block or of a driver."""
        b, series = restored(Beliefs, record), np.asarray(record.get("series", ()), float)
        return cls(b.bins, b.kernel, float(b.transform.power.min()), series, b.searched * same_box)

    def serves(self, precision: Floats) -> bool:
        """Tell whether the kernel may be kept for runs of this precision."""
        growth = np.interp(self.bins[0] * np.pi % 1, (0, 1), _KEPT)
        return bool(abs(precision.sum() - self.searched) < growth * self.searched)


@dataclass(frozen=True, eq=False)
class Start:
    """The ``guesses`` of an emulator of so many ``runs``. With none, training starts afresh."""

    runs: int = 0
    guesses: tuple[Guess, ...] = ()

    @classmethod
    def of(cls, earlier: Stored | None, runs: Runs) -> Self:
        """Start from an emulator of some of these ``runs``.

        If it is of all of them, start where it did, so that its training is repeated exactly.
        """
        if not earlier or (rows := _rows_of(earlier.runs, runs)) is None:
            return cls()
        if len(rows) == len(runs):
            start = cls.load(earlier.records)
        elif len(runs) <= _MOST_GROWTH * len(rows) and earlier.version > 3:
            each = (*earlier.records["driver"], *earlier.records["block"])
            shared = (
                Guess(np.arange(0), restored(Kernel, x), 0.0) for x in earlier.records["shared"]
            )
            old, new = earlier.runs.space(), runs.space()
            if old.names != new.names or (wider := (new.width / old.width).max()) > _OTHER_BOX:
                return cls()
            same_box = bool(wider < _SAME_BOX)
            start = cls(len(rows), (*shared, *(Guess.of(record, same_box) for record in each)))
        else:
            return cls()

        def lined_up(guess: Guess) -> Guess:
            series = np.full(len(runs), np.nan)
            series[rows] = guess.series
            return replace(guess, series=series)

        return cls(start.runs, tuple(lined_up(x) if x.series.size else x for x in start.guesses))

    @property
    def shared(self) -> Kernel | None:
        return next((guess.kernel for guess in self.guesses if not guess.bins.size), None)

    @property
    def drivers(self) -> list[Guess]:
        return [guess for guess in self.guesses if guess.series.size]

    def of_block(self, bins: Ints) -> Guess | None:
        alike = (x for x in self.guesses if not x.series.size and bins[0] in x.bins[:1])
        return next((x for x in alike if np.array_equal(x.bins, bins)), None)

    def blocks_like(self, groups: list[Ints], present: Bools) -> list[Ints]:
        """Return the earlier blocks in place of ``groups`` of the same bins, if they still serve.

        Which histograms share a block may change with every run, and their kernels would be lost.
        """
        own = [x.bins for x in self.guesses if x.bins.size and not x.series.size]
        if not own or len(own) > _MOST_GROWTH * len(groups):
            return groups
        same = np.array_equal(np.sort(np.concatenate(own)), np.sort(np.concatenate(groups)))
        return own if same and all(present[:, bins].all() for bins in own) else groups

    def records(self) -> Iterator[dict[str, Any]]:
        return ({"record": "start", "runs": self.runs, **flat(x)} for x in self.guesses)

    @classmethod
    def load(cls, stored: Records) -> Self:
        each = stored["start"]
        return cls(each[0]["runs"], tuple(restored(Guess, x) for x in each)) if each else cls()


def _rows_of(some: Runs, runs: Runs) -> Ints | None:
    """Return the place of each of ``some`` runs among ``runs``, if all are there unchanged."""
    if some.parameters != runs.parameters or some.binning.names() != runs.binning.names():
        return None

    def keys(of: Runs) -> Iterator[int]:
        rows = (np.r_[x, y] for x, y in zip(of.points, of.values, strict=True))
        return (hash(np.where(np.isnan(row), np.nan, row).tobytes()) for row in rows)

    place = {key: row for row, key in enumerate(keys(runs))}
    rows = np.array([place.get(key, -1) for key in keys(some)])
    return rows if rows.min() >= 0 else None
