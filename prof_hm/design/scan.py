"""Draw a first design, and write it as run directories."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from prof_hm.core.ranges import Range
from prof_hm.design.space_filling import Sampler, admits, sample
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.ranges import read_ranges
from prof_hm.formats.records import Provenance
from prof_hm.formats.reweight import Room
from prof_hm.formats.run_writer import Layout, append_runs, number_after


def write_scan(
    ranges: Sequence[Range] | PathLike,
    count: int,
    directory: PathLike,
    sampler: Sampler | None = None,
    layout: Layout | None = None,
    inputs: Mapping[str, str] | None = None,
) -> list[str]:
    """Draw points and write a run directory for each, as ``prof-hm sample`` does.

    Parameters
    ----------
    ranges, count, sampler
        As for `sample`.
    directory
        Runs that are already there stay, and the new ones differ from them, whatever the seed.
    layout
        What each run's folder holds: a `Layout`, or the templates to fill.
    inputs
        The hashes of input files, to put on record.

    Returns
    -------
    list of str
        The names of the new runs.

    Examples
    --------
    >>> prof_hm.write_scan({"p0": (0, 1), "p1": (0, 1)}, 3, "scan", "latin", "card.cmnd")
    ['0000', '0001', '0002']
    >>> prof_hm.write_scan("ranges.dat", 2, "scan", "latin", "card.cmnd")
    ['0003', '0004']
    """
    sampler = sampler or Sampler()
    provenance = Provenance(sampler.seed, {**digests(ranges), **(inputs or {})})
    ranges = read_ranges(ranges) if isinstance(ranges, str | os.PathLike) else ranges
    if first := number_after(path.name for path in Path(directory).glob("*")):
        seed = np.random.default_rng([sampler.seed, first]).integers(2**32)
        sampler = replace(sampler, seed=int(seed))
    kinds, points = {one.name: one.kind for one in ranges}, sample(ranges, count, sampler)
    room = Room.of_ranges(ranges)
    if sampler.veto or sampler.sphere or any(one.above or one.below for one in ranges):
        room = replace(room, allowed=partial(admits, ranges, sampler))
    layout = layout or Layout()
    return append_runs(
        directory, list(kinds), points, layout, declared=kinds, provenance=provenance, room=room
    )
