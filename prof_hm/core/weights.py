"""Which bins enter a fit, and how much each counts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.binning import Axis, Binning, split_variation
from prof_hm.core.display import Shown
from prof_hm.core.errors import InputError, Note, caution, listing, suggestion
from prof_hm.core.pairing import label_edges
from prof_hm.core.patterns import Pattern

NORMS = ("", "norm1", "normA", "normS")
_PLAIN = re.compile(r"[\w/:=.-]*[^/]")


@dataclass(frozen=True)
class Selector:
    """``#`` picks bins by number and ``@`` by position. ``stop`` is None for a single bin."""

    kind: str
    start: float
    stop: float | None

    def take(self, axis: Axis) -> Bools:
        """Mark the selected bins."""
        if self.kind == "#":
            n = axis.index
            count = n.max() + 1
            start = self.start + count if self.start < 0 else self.start
            if self.stop is None:
                return np.equal(n, start)
            return (n >= start) & (n < (self.stop + count if self.stop < 0 else self.stop))
        low, high = _positions(axis)
        stop = self.start if self.stop is None else self.stop
        return np.where(low == high, high >= self.start, high > self.start) & (low <= stop)

    def surprise(self, axis: Axis) -> str:
        """Say what is selected, if a reader of the line might expect something else."""
        taken = np.flatnonzero(self.take(axis))
        if self.kind == "#" or not taken.size:
            return ""
        low, high = _positions(axis)
        if axis.labels is not None or low[taken[-1]] == self.stop != high[taken[-1]]:
            first, last = taken[0], taken[-1]
            return (
                f"takes {axis.path} from bin {axis.index[first]} ({axis.describe(first)}) "
                f"through bin {axis.index[last]} ({axis.describe(last)})"
            )
        return ""


def _positions(axis: Axis) -> tuple[Floats, Floats]:
    """Return edges rounded as a user reads them; numeric labels stand for themselves."""
    low, high = axis.low, axis.high
    if axis.labels is not None and np.isfinite(label_edges(axis)).all():
        low, high = label_edges(axis)
    return np.char.mod("%.12g", low).astype(float), np.char.mod("%.12g", high).astype(float)


@dataclass(frozen=True)
class WeightLine:
    """One line of a weight file. The pattern is a literal path as well as a ``regex``."""

    place: str
    text: str
    pattern: str
    regex: Pattern = field(compare=False)
    selector: Selector | None
    weight: float
    norm: str

    def catches(self, path: str) -> bool:
        may = path.startswith(self.regex.start)  # which few paths do
        return path == self.pattern or (may and self._reach(path) is not None)

    def names(self, path: str) -> bool:
        """Tell whether the line asks for this very histogram.

        A pattern that matches the start of a path matches all of its variations too. It asks for
        one only if it has an escaped bracket, or runs through the name and spares the nominal.
        """
        nominal, variation = split_variation(path)
        if not variation or path == self.pattern:
            return self.catches(path)
        if (reach := self._reach(path)) is None:
            return False
        return self._has_bracket or (reach >= len(path) - 1 and not self.catches(nominal))

    def may_vary(self, nominal: str) -> bool:
        """Tell whether the line could name some variation of this histogram."""
        if not nominal.startswith(self.regex.start[: len(nominal)]):
            return False
        return "[" in self.pattern or self._has_bracket or not self.catches(nominal)

    @property
    def _has_bracket(self) -> bool:
        return "\\[" in self.pattern or "\\]" in self.pattern

    def _reach(self, path: str) -> int | None:
        try:
            return self.regex.reach(path)
        except InputError as error:
            raise InputError(f"{self.place}: {error}") from None

    def matches(self, paths: Sequence[str]) -> list[str]:
        """Return the paths that the line applies to; a literal ``h[v1]`` beats the regex."""
        if "[" in self.pattern and self.pattern in paths:
            return [self.pattern]
        return [path for path in paths if self.catches(path)]

    def unmatched(self, paths: Sequence[str]) -> Note:
        """Explain why the line matches none of the paths."""
        if self.pattern.startswith("/REF/"):
            hint = "; drop the /REF prefix"
        elif old := re.match(r"(/\w+_\d{4})_S\d+(/[\w-]*)?", self.pattern):
            new = sorted({p.split("/")[1] for p in paths if p.startswith(f"{old[1]}_I")})
            hint = f"; Rivet 4 names analyses by _I numbers, such as {listing(new)}" if new else ""
        else:
            hint = suggestion(self.pattern, paths)
        return Note("weight line", f"{self.place} {self.pattern}", f"matches no histogram{hint}")


@dataclass(frozen=True)
class Weights(Shown):
    """Which bins count and how much, as `load_weights` returns them.

    Attributes
    ----------
    lines
        The lines, in order. The last one that matches a bin gives its weight.
    notes
        The lines that were not understood.

    Examples
    --------
    >>> prof_hm.load_weights("weights.txt").wants("/TOY/h001")
    True
    """

    lines: tuple[WeightLine, ...]
    notes: tuple[Note, ...] = ()
    # Runs may hold a hundred variations of each histogram, and few lines concern any of them.
    _varying: dict[str, list[WeightLine]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def _headline(self) -> str:
        return listing([line.text for line in self.lines])

    def wants(self, path: str) -> bool:
        """Tell whether any line asks for the histogram; see `WeightLine.names`."""
        nominal, variation = split_variation(path)
        if not variation:
            return any(line.catches(path) for line in self.lines)
        if nominal not in self._varying:
            self._varying[nominal] = [line for line in self.lines if line.may_vary(nominal)]
        return any(line.names(path) for line in self._varying[nominal])

    def breadth(self, rivals: Sequence[str]) -> list[int]:
        """For each path, count the rivals that the narrowest line which asks for it applies to."""
        narrowest = dict.fromkeys(rivals, len(rivals) + 1)
        for line in self.lines:
            matched = line.matches(rivals)
            for path in filter(line.names, matched) if line.weight else ():
                narrowest[path] = min(narrowest[path], len(matched))
        return list(narrowest.values())

    def unused(self, paths: Sequence[str]) -> list[Note]:
        """List the lines that match none of the paths."""
        idle = [line for line in self.lines if not any(map(line.catches, paths))]
        return [*self.notes, *(line.unmatched(paths) for line in idle)]

    def apply(self, binning: Binning) -> tuple[Floats, Ints, list[Note]]:
        """Return each bin's weight and index in `NORMS`; the last matching line wins."""
        weight, norm = np.zeros(len(binning)), np.zeros(len(binning), dtype=np.intp)
        places = {axis.path: (axis, at) for axis, at in binning}
        notes = self.unused(binning.paths)
        for line in self.lines:
            name = f"{line.place} {line.pattern}"
            paths = line.matches(binning.paths)
            if line.pattern in paths and len(paths) > 1 and _PLAIN.fullmatch(line.pattern):
                extra = listing([path for path in paths if path != line.pattern])
                reason = f"also matches {extra}; end it with $ to match one histogram"
                notes.append(caution("weight line", name, reason))
            count = 0
            for axis, at in (places[path] for path in paths):
                taken = line.selector.take(axis) if line.selector else np.ones(len(axis), bool)
                weight[at][taken], norm[at][taken] = line.weight, NORMS.index(line.norm)
                count += int(taken.sum())
                if line.selector and (surprise := line.selector.surprise(axis)):
                    notes.append(caution("weight line", name, surprise))
            if paths and not count:
                axis = places[paths[0]][0]
                reason = f"selects no bin; {axis.path} has {axis.span()}"
                notes.append(Note("weight line", name, reason))
        return weight, norm, notes
