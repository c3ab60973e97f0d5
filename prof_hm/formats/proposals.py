"""The runs that a result proposes. They go with it, unless somebody has used them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from prof_hm.core.errors import Note, announce, caution
from prof_hm.formats.files import PathLike, byte_lines, write_files
from prof_hm.formats.outputs import Result, check_file
from prof_hm.formats.parameters import format_points
from prof_hm.formats.reweight import Room
from prof_hm.formats.run_writer import (
    Layout,
    as_written,
    number_after,
    require_alike,
    runs_there,
)
from prof_hm.formats.templates import template_notes

_TABLE, _PROPOSER = "points.dat", ".proposed-by"


def _folders(root: Path) -> set[str]:
    return {path.name for path in root.glob("[!.]*") if path.is_dir()}


def check_proposals(root: Path, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a directory in which proposing runs would lose something."""
    place = Result(root, "next")
    place.check((), inputs=inputs, spare=_folders(root) - place.unused_runs())
    check_file(root / _TABLE, "sample")


def _notes(root: Path, removed: Iterable[str], kept: Iterable[str]) -> list[Note]:
    told = {
        f"proposed in {root} earlier and never used, so removed": removed,
        f"kept in {root}, but not proposed by this result": kept,
    }
    return [caution("run", run, reason) for reason, runs in told.items() for run in sorted(runs)]


def propose(
    root: Path,
    points: Sequence[Mapping[str, float]],
    layout: Layout,
    first: int,
    proposer: str,
    room: Room,
) -> list[str]:
    """Put runs in place of the unused earlier ones, and return those that were not there before.

    New folders are numbered from ``first``, or after the runs that stay. ``proposer`` identifies
    the result, for `withdraw`. Reweighted points stay in the ``room``.
    """
    check_proposals(root)
    place, names = Result(root, "next"), list(points[0])
    unused = place.unused_runs()
    used = _folders(root) - unused
    there = runs_there(root, layout)
    known = {run: values for run, values in there.items() if run in used}
    require_alike(root, known, names)
    rows = as_written(np.array([list(values.values()) for values in points])).tolist()
    by_point = {tuple(map(values.get, names)): run for run, values in there.items()}
    again = [by_point.pop(tuple(row), "") for row in rows]
    numbers = count(max(first, number_after([*used, *again])))
    design = [run or f"{next(numbers):04d}" for run in again]
    files, modes = {_PROPOSER: proposer}, {}
    runs = {run: dict(zip(names, row, strict=True)) for run, row in zip(design, rows, strict=True)}
    for run, near in layout.points(runs, room).items():
        if run not in used:
            known[run] = runs[run]
            for name, (text, mode) in layout.files(known[run], {"N": run}, near).items():
                files[f"{run}/{name}"], modes[f"{run}/{name}"] = text, mode
    place.write(files, modes=modes, spare=used)
    table = np.array([[known[run][name] for name in names] for run in sorted(known)])
    write_files({root / _TABLE: format_points(names, table, sorted(known))})
    announce(template_notes(layout.templates, names))
    announce(_notes(root, unused - set(again), used - set(again)))
    return [run for run in design if run not in again]


def withdraw(root: Path, proposer: str) -> None:
    """Remove the runs that another result of this kind proposed, and that nobody has used.

    A ``proposer`` names its kind before a colon, unless it is a match.
    """
    place, table = Result(root, "next"), root / _TABLE
    earlier = b"".join(byte_lines(root / _PROPOSER)).decode(errors="replace")
    if earlier == proposer or earlier.rpartition(":")[0] != proposer.rpartition(":")[0]:
        return
    unused = place.unused_runs()
    used = _folders(root) - unused
    if unused:
        check_file(table, "sample")
        place.write({}, spare=used)
        write_files({table: [x for x in byte_lines(table) if x.split()[-1].decode() not in unused]})
    if unused and not used:
        table.unlink()
        place.ledger.unlink()
        if not any(root.iterdir()) and not root.is_symlink():
            root.rmdir()
    announce(_notes(root, unused, used))
