"""Lists of runs, one combination per line, as ``runcombs`` writes them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from prof_hm.core import limits
from prof_hm.core.errors import InputError
from prof_hm.formats.files import read_text


def read_run_list(spec: str) -> list[str]:
    """Read ``FILE:N``: the run names on line N, counted from 0."""
    file, _, line = spec.rpartition(":")
    if not file or not line.isdecimal():
        raise InputError(f"cannot read --rc {spec}; write FILE:N, with lines counted from 0")
    lines = read_text(file).rstrip().split("\n")
    if int(line) >= len(lines) or not lines[int(line)].split():
        raise InputError(f"{file}: line {line} names no runs; the lines are 0 to {len(lines) - 1}")
    return lines[int(line)].split()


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
