"""Tell which parameters of a scan take whole numbers only: switches, modes and counts.

An ``integer`` takes every whole number within its runs' range. A ``choice`` takes only the values
that were run, since modes have gaps and one mode says nothing of another. A parameter that is
declared with an empty kind is taken as ``continuous``, though nobody said so.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import Note, caution

if TYPE_CHECKING:
    from prof_hm.core.runs import Runs

WHOLE = INTEGER, CHOICE = "integer", "choice"
CONTINUOUS = "continuous"
KINDS = (*WHOLE, CONTINUOUS)
MOST_LEVELS = 10_000
_LARGEST = 2**31  # beyond a generator's integers
_FEWEST_DRAWN = 10  # different values, from which on a parameter need not be a list of modes


def is_whole(values: Floats | float) -> bool:
    if isinstance(values, np.ndarray):
        return all(map(is_whole, values.tolist()))
    return abs(values) < _LARGEST and values % 1 == 0


def allowed_values(column: Floats, kind: str | None = None) -> tuple[int, ...]:
    """Return the values allowed to a parameter with these runs, or none if it is continuous.

    Without a ``kind``, whole numbers are a choice. Where there are many and some were run just
    once, the gaps are accidents of sampling, and they are an integer.
    """
    if kind not in (None, *WHOLE) or not is_whole(column):
        return ()
    seen, counts = np.unique(column.astype(int), return_counts=True)
    if kind == INTEGER or (kind is None and len(seen) >= _FEWEST_DRAWN and counts.min() == 1):
        # Seven digits make every large number whole, so a wide range says nothing.
        return tuple(range(seen[0], seen[-1] + 1)) if np.ptp(seen) < MOST_LEVELS else ()
    return tuple(seen.tolist())


def kinds_of(names: Iterable[str], levels: Mapping[str, Sequence[int]]) -> dict[str, str]:
    """Return the declarations that give parameters these allowed values again."""
    kinds = {name: INTEGER if _gapless(own) else CHOICE for name, own in levels.items()}
    return {name: kinds.get(name, CONTINUOUS) for name in names}


def _gapless(levels: Sequence[int]) -> bool:
    return levels[-1] - levels[0] == len(levels) - 1


def describe(levels: Sequence[int]) -> str:
    """Put allowed values in words."""
    if len(levels) > 3 and _gapless(levels):
        return f"the whole numbers {levels[0]} to {levels[-1]}"
    shown = levels if len(levels) <= 12 else (*levels[:10], "...", levels[-1])
    return ", ".join(map(str, shown))


def first_fraction(runs: Runs, column: Floats) -> str:
    """Say in which run a parameter is first not a whole number."""
    run = next(i for i, x in enumerate(column) if not is_whole(x))
    return f"is {column[run]:g} in run {runs.names[run]}"


def only_as_declared(runs: Runs) -> Runs:
    """Recognise nothing: a parameter is continuous unless it was declared whole."""
    return replace(runs, declared={name: runs.declared.get(name, "") for name in runs.parameters})


def whole_notes(runs: Runs) -> list[Note]:
    """Say how parameters are taken whose values and declaration leave room for doubt."""
    notes = []
    for name, column in zip(runs.parameters, runs.points.T, strict=True):
        kind, levels = runs.declared.get(name), allowed_values(column)
        if kind in WHOLE and not is_whole(column):
            fraction = first_fraction(runs, column)
            reason = f"was declared {kind}, but {fraction}, so it is taken as continuous"
        elif kind or len(levels) < 2:
            continue
        elif kind is None:
            reason = (
                f"is a whole number in every run, so results use only {describe(levels)}; "
                f"if the generator takes any value, run ipol --continuous {name}"
            )
        else:
            reason = (
                "is a whole number in every run, but is taken as continuous; "
                f"if the generator takes no fractions, run ipol --choice {name} or --integer {name}"
            )
        notes.append(caution("parameter", name, reason))
    return notes
