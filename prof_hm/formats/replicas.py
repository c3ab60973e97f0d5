"""The files that ``bootstrap`` writes and ``errors`` reads."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike, number, read_text, typed_lines


def format_replicas(names: Sequence[str], points: Floats, bins: int) -> str:
    """Return a row of parameter values for each replica."""
    rows = "".join(" ".join(map(repr, row)) + "\n" for row in points.tolist())
    return f"# Nbins {bins}\n# Parameters {' '.join(names)}\n{rows}"


def read_replicas(directory: PathLike) -> list[dict[str, float]]:
    """Return the distinct points of every ``*results*.txt`` table in a directory."""
    found: dict[tuple[float, ...], dict[str, float]] = {}
    for file in sorted(Path(directory).glob("*results*.txt")):
        headers = [line for line in read_text(file).splitlines() if line.startswith("# Parameters")]
        names = headers[0].split()[2:] if headers else []
        for place, words in typed_lines(file) if names else ():
            if len(words) != len(names):
                raise InputError(f"{place}: expected a value for each of {', '.join(names)}")
            row = tuple(number(word, place) for word in words)
            found[row] = dict(zip(names, row, strict=True))
    if len(found) < 3:
        raise InputError(
            f"{directory}: has {len(found)} replicas; run prof-hm-bootstrap -n 100 -o {directory}"
        )
    return list(found.values())
