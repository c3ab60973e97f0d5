"""Lists of runs, one combination per line, as ``runcombs`` writes them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from prof_hm.core import limits
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike, byte_lines, encoded, is_stream, read_text, write_files
from prof_hm.formats.outputs import Result
from prof_hm.formats.run_directories import points_of_runs


def read_run_list(spec: str) -> list[str]:
    """Read ``FILE:N``: the run names on line N, counted from 0."""
    file, _, line = spec.rpartition(":")
    if not file or not line.isdecimal():
        raise InputError(f"cannot read --rc {spec}; write FILE:N, with lines counted from 0")
    lines = read_text(file).rstrip().split("\n")
    if int(line) >= len(lines) or not lines[int(line)].split():
        raise InputError(f"{file}: line {line} names no runs; the lines are 0 to {len(lines) - 1}")
    return lines[int(line)].split()


def save_run_lists(
    runs: PathLike,
    specs: Sequence[str],
    file: PathLike,
    *,
    pname: str = "params.dat",
    seed: int = 0,
) -> int:
    """Write lists of runs, one to a line, as ``prof-hm runcombs`` does.

    Parameters
    ----------
    runs, pname
        The runs directory, and the name of each run's parameter file.
    specs
        Each ``"M:N"`` asks for N different lists that omit M of the runs.
    file, seed
        The file to write, and the seed of the choice.

    Returns
    -------
    int
        The number of lists.

    Examples
    --------
    >>> prof_hm.save_run_lists("mc", ["0:1", "10:3"], "runcombs.dat")
    4
    """
    path, names = Path(file), list(points_of_runs(runs, pname))

    def drawn(specs: Sequence[str], seed: int) -> list[bytes]:
        rng = np.random.default_rng(seed)
        lists = (one for spec in specs for one in combinations(names, spec, rng))
        return list(encoded(" ".join(one) + "\n" for one in lists))

    lines, place = drawn(specs, seed), Result(path.parent, "runcombs", path.name)
    if is_stream(path):
        write_files({path: lines})
        return len(lines)
    # Such a file has no room for a mark. Without a ledger, it is ours if it can be drawn again.
    if not place.ledger.exists() and (old := list(byte_lines(path))):
        sizes = groupby(len(names) - len(line.split()) for line in old)
        asked = [f"{omit}:{len(list(same))}" for omit, same in sizes]
        with suppress(InputError):
            if old in (drawn(asked, 0), drawn(asked, seed)):
                write_files({path: b""})
    place.write({path.name: lines})
    return len(lines)


def combinations(names: Sequence[str], spec: str, rng: np.random.Generator) -> list[list[str]]:
    """For ``M:N``, return N different sorted lists that each leave out M of the runs."""
    omit, _, wanted = spec.partition(":")
    if not (omit.isdecimal() and wanted.isdecimal()) or int(omit) >= len(names):
        raise InputError(
            f"cannot use {spec}; write M:N for N lists that omit M of the {len(names)} runs"
        )
    possible = min(math.comb(len(names), int(omit)), limits.RUNS)
    if int(wanted) > possible:
        raise InputError(f"{spec}: at most {possible} lists can omit {omit} of {len(names)} runs")
    found: dict[tuple[str, ...], None] = {}
    while len(found) < int(wanted):
        found[tuple(sorted(names[i] for i in rng.permutation(len(names))[int(omit) :]))] = None
    return [list(one) for one in found]
