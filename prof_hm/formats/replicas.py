"""The files that ``bootstrap`` writes and ``errors`` reads."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike, number, read_text, typed_lines

FEWEST_REPLICAS = 3  # fewer give no covariance in even two parameters


def format_replicas(names: Sequence[str], points: Floats, bins: int) -> str:
    """Return a row of parameter values for each replica."""
    rows = (" ".join(repr(x).removesuffix(".0") for x in row) + "\n" for row in points.tolist())
    return f"# Nbins {bins}\n# Parameters {' '.join(names)}\n{''.join(rows)}"


def replicas_checksum(points: Floats) -> str:
    """Return what tells one set of replicas from another."""
    return hashlib.sha256(np.unique(points, axis=0).tobytes()).hexdigest()


@dataclass(frozen=True)
class ReplicaFile:
    """A file's replicas, and the tune's goodness of fit at each, if that is stored beside it."""

    file: Path
    points: list[dict[str, float]]
    gof: list[float] | None


def read_replicas(directory: PathLike) -> list[ReplicaFile]:
    """Read every ``*results*.txt`` table in a directory."""
    tables = []
    for file in sorted(Path(directory).glob("*results*.txt")):
        headers = [line for line in read_text(file).splitlines() if line.startswith("# Parameters")]
        names, points = headers[0].split()[2:] if headers else [], []
        for place, words in typed_lines(file) if names else ():
            if len(words) != len(names):
                raise InputError(f"{place}: expected a value for each of {', '.join(names)}")
            points.append({name: number(x, place) for name, x in zip(names, words, strict=True)})
        beside = file.with_name(file.name.replace("results", "gof"))
        gof = [number(x[0], place) for place, x in typed_lines(beside)] if beside.exists() else []
        if points:
            tables.append(ReplicaFile(file, points, gof if len(gof) == len(points) else None))
    found = len({tuple(x.values()) for table in tables for x in table.points})
    if found < FEWEST_REPLICAS:
        remedy = f"run prof-hm-bootstrap -n 100 -o {directory}"
        raise InputError(f"{directory}: has {found} replicas; {remedy}")
    return tables


def bootstrap_files(count: int) -> tuple[str, ...]:
    """Name the files of so many replicas: the rises, their plot, the points, the record."""
    stem = f"bootstrap_gof_{count}"
    return f"{stem}.txt", f"{stem}.pdf", f"bootstrap_results_{count}.txt", "bootstrap.json"
