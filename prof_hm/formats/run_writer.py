"""Write run directories, ready for the generator. No existing run is ever changed."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, ProfHMError, announce, listing, require_choice
from prof_hm.core.whole import CONTINUOUS, KINDS, WHOLE, is_whole
from prof_hm.formats.files import PathLike, is_number, write_files
from prof_hm.formats.histograms import histogram_files
from prof_hm.formats.parameters import exponent_form, format_points, typed
from prof_hm.formats.records import Provenance
from prof_hm.formats.reweight import FIELD, Reweight, Room
from prof_hm.formats.reweighted import REWEIGHTED, Points, format_reweighted, points_in
from prof_hm.formats.run_directories import read_points_of_runs
from prof_hm.formats.scan_records import files_written, read_declared, scan_record, text_digest
from prof_hm.formats.templates import Template, read_exactly, template_notes, unused_in

_TABLE = "points.dat"
Files = dict[str, tuple[str, int]]
"""The text and the mode of each file in a run's folder."""


@dataclass(frozen=True)
class Layout:
    """What each run's folder holds. Functions also take the templates alone, or their paths.

    Parameters
    ----------
    templates
        The files to fill.
    pname
        The name of the parameter file.
    continuous
        The parameters whose whole values are still written with a decimal point.
    fields
        Values for the templates' other fields, such as ``{"events": 50000}``.
    reweight
        A `Reweight`, to have each run reweighted to points near it. Without one, and in the card
        of a tune itself, ``{reweighted}`` is empty.

    Examples
    --------
    >>> layout = prof_hm.Layout([prof_hm.Template.read("card.cmnd")], pname="used_params")
    >>> list(layout.files({"p0": 0.4, "p1": 0.6}, {}))
    ['used_params', 'card.cmnd']
    """

    templates: Sequence[Template] = ()
    pname: str = "params.dat"
    continuous: Collection[str] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)
    reweight: Reweight | None = None

    def points(self, runs: Mapping[str, Mapping[str, float]], room: Room) -> dict[str, Points]:
        """Return the points to which each of some new runs is to be reweighted."""
        if not (self.reweight and runs):
            return {run: {} for run in runs}
        self.reweight.check(self.templates, next(iter(runs.values())), room)
        return self.reweight.around(runs, room)

    def entries(self, values: Mapping[str, float], points: Points | None) -> dict[str, str]:
        """Return the field that tells the generator of a run's reweighted points."""
        return {FIELD: self.reweight.entries(values, points or {}) if self.reweight else ""}

    def files(
        self, values: Mapping[str, float], extra: Mapping[str, str], points: Points | None = None
    ) -> Files:
        """Return each file's text and mode. ``extra`` holds the fields that are not parameters."""
        names = [self.pname, *(one.name for one in self.templates), *[REWEIGHTED] * bool(points)]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"two files of a run would be named {twice[0]}; rename a template")
        if Path(self.pname).is_absolute() or ".." in Path(self.pname).parts:
            raise InputError(f"{self.pname} would lie outside the run's folder; give a plain name")
        values = typed(values, self.continuous)
        text = "".join(f"{name} {exponent_form(value)}\n" for name, value in values.items())
        files = {self.pname: (text, 0o644)}
        if points:
            files[REWEIGHTED] = format_reweighted(points), 0o644
        extra = {**self.entries(values, points), **extra}
        for one in self.templates:
            filled = one.fill({**extra, **self.fields, **values}, self.continuous)
            files[one.name] = filled, one.mode
        return files


def write_folder(folder: Path, files: Files) -> None:
    """Make a new folder appear whole."""
    part = folder.with_name(f".{folder.name}.{os.getpid()}.part")
    try:
        _write_into(part, files)
        part.rename(folder)
    except OSError as error:
        raise ProfHMError(
            f"{folder}: cannot be made ({error.strerror}); choose another place"
        ) from error
    finally:
        shutil.rmtree(part, ignore_errors=True)


def _write_into(folder: Path, files: Files) -> None:
    write_files({folder / name: text for name, (text, _) in files.items()})
    for name, (_, mode) in files.items():
        (folder / name).chmod(mode)


def _differing(folder: Path, files: Files) -> list[str]:
    there = (name for name in files if (folder / name).exists())
    return [name for name in there if read_exactly(folder / name) != files[name][0]]


def refresh_folders(folders: Mapping[Path, Files]) -> None:
    """Write folders that may exist, unless that would change one in which a generator has run."""
    for folder, files in folders.items():
        if folder.is_dir() and histogram_files(folder) and (changed := _differing(folder, files)):
            raise InputError(
                f"{folder} holds generator output made with another {changed[0]}; "
                "choose another output directory"
            )
    for folder, files in folders.items():
        (_write_into if folder.is_dir() else write_folder)(folder, files)


def number_after(names: Iterable[str]) -> int:
    """Return the first run number above those in use. An added run is named by its path."""
    taken = (re.fullmatch(r"(\d+)(\.\d+)?(\[.*\])?", Path(name).name) for name in names)
    return 1 + max((int(found[1]) for found in taken if found), default=-1)


def as_written(points: Floats) -> Floats:
    """Round to the seven digits of a parameter file, unless a range is too narrow for them."""
    rounded = np.char.mod("%e", points).astype(float)
    harmless = np.abs(rounded - points).max(axis=0, initial=0.0) <= 1e-4 * np.ptp(points, axis=0)
    whole = np.array([is_whole(column) for column in points.T])
    return np.where((harmless | (len(points) < 2)) & ~whole, rounded, points)


def runs_there(root: Path, layout: Layout) -> dict[str, dict[str, float]]:
    """Return the parameters of the runs in a directory, which need not exist."""
    return read_points_of_runs(root, layout.pname) if any(root.glob(f"*/{layout.pname}")) else {}


def require_alike(root: Path, runs: Points, names: Iterable[str]) -> None:
    """Refuse to put new runs beside those of other parameters."""
    if odd := [run for run, values in runs.items() if set(values) != set(names)]:
        raise InputError(f"{root}: run {odd[0]} has other parameters; choose another directory")


def append_runs(
    directory: PathLike,
    names: Sequence[str],
    patches: Sequence[Floats],
    layout: Layout,
    *,
    first: int = 0,
    declared: Mapping[str, str] | None = None,
    provenance: Provenance | None = None,
    room: Room | None = None,
) -> list[str]:
    """Add a folder per point after the runs already there, and update ``points.dat``.

    Parameters
    ----------
    directory, layout
        Where to write, and what each folder holds.
    names
        The parameters, in the order of the points' columns.
    patches
        The points of each patch, as `sample` returns them. With several, a folder's name is like
        ``0000.01``.
    first
        The lowest number for a new run.
    declared
        Parameters' kinds, as in `declare`. They are put on record for training.
    room
        Where reweighted points may lie; by default, among the runs.

    Returns
    -------
    list of str
        The names of the new runs.

    Examples
    --------
    >>> prof_hm.append_runs("mc", ["p0", "p1"], [[[0.4, 0.6], [0.5, 0.5]]], prof_hm.Layout())
    ['0040', '0041']
    """
    root, new = Path(directory), {}
    if any(points.shape[1:] != (len(names),) for points in patches):
        raise InputError(f"give a list of patches, each an array of points by {listing(names)}")
    for name, kind in (declared or {}).items():
        require_choice(f"the kind of {name}", kind or CONTINUOUS, KINDS)
    announce(template_notes(layout.templates, names))
    start = max(first, number_after(path.name for path in root.glob("*")))
    require_alike(root, known := runs_there(root, layout), names)
    _require_own_table(root / _TABLE, known)
    for k, points in enumerate(patches):
        for i, point in enumerate(as_written(points).tolist(), start):
            run = f"{i:04d}.{k:02d}" if len(patches) > 1 else f"{i:04d}"
            new[run] = dict(zip(names, point, strict=True))
    known, declared = dict(sorted((known | new).items())), declared or {}
    layout = _for_scan(layout, known, declared)
    rows = np.array([[values[name] for name in names] for values in known.values()])
    spanned = {name: (x.min(), x.max()) for name, x in zip(names, rows.T, strict=True)}
    near = layout.points(new, room or Room(spanned, [n for n in declared if declared[n] in WHOLE]))
    folders = {run: layout.files(new[run], {"N": run_number(run)}, near[run]) for run in new}
    table = format_points(names, rows, list(known), layout.continuous)
    texts = {**_texts(folders), _TABLE: table}
    # Values that are drawn as fractions, and are whole later on, were rounded for the generator.
    declared = {n: kind for n, kind in declared.items() if kind or n not in layout.continuous}
    # The record goes first, so that no file of ours is ever there without it.
    write_files(scan_record(root, texts, provenance, runs=list(folders), declared=declared))
    for run, files in folders.items():
        write_folder(root / run, files)
    write_files({root / _TABLE: table})
    return list(folders)


def _for_scan(
    layout: Layout, points: Mapping[str, Mapping[str, float]], declared: Mapping[str, str]
) -> Layout:
    """Keep the decimal point of a parameter that has fractions, or was declared continuous."""
    real = {name for values in points.values() for name, x in values.items() if x % 1}
    real |= {name for name, kind in declared.items() if kind == CONTINUOUS}
    return replace(layout, continuous={*layout.continuous, *real})


def _texts(folders: Mapping[str, Files]) -> dict[str, str]:
    return {f"{run}/{n}": text for run, files in folders.items() for n, (text, _) in files.items()}


def _require_own_table(path: Path, known: Mapping[str, Mapping[str, float]]) -> None:
    """Refuse to replace a table, unless it was written here or only repeats the runs there."""
    if not os.path.lexists(path):
        return
    text = read_exactly(path)
    header, *rows = [line.split() for line in text.splitlines() if line.strip()] or [[]]
    repeats = header[:1] + header[-1:] == ["#", "N"] and all(
        len(words) == len(header) - 2
        and all(map(is_number, words))
        and dict(zip(header[1:-1], map(float, words), strict=True)) == known.get(run)
        for *words, run in rows
    )
    if not (repeats and rows) and (path.name, text_digest(text)) not in files_written(path.parent):
        raise InputError(
            f"{path} is not the table of the runs beside it, and would be replaced; move it away, "
            "or choose another directory"
        )


def run_number(run: str) -> str:
    """Return a run's ``{N}``. It takes in the patch, since it often becomes the random seed."""
    return run.replace(".", "")


def extend_runs(directory: PathLike, layout: Layout) -> list[str]:
    """Fill more templates from the parameter files that are already there.

    Parameters
    ----------
    directory
        The runs directory. A file in it is replaced only if it is still as prof_hm wrote it.
    layout
        A `Layout`, or the templates.

    Returns
    -------
    list of str
        The names of the runs.

    Examples
    --------
    >>> len(prof_hm.extend_runs("mc", "card.cmnd"))
    40
    """
    root, folders = Path(directory), {}
    points = read_points_of_runs(root, layout.pname)
    if not layout.templates:
        raise InputError(f"nothing to add to {directory}; name a template with -t")
    announce(template_notes(layout.templates, ()))
    layout = _for_scan(layout, points, read_declared(root))
    for run, values in points.items():
        near = points_in(root / run, values)
        if near and not (layout.reweight or unused_in(layout.templates, [FIELD])):
            raise InputError(
                f"{root / run} has a {REWEIGHTED}, so {{{FIELD}}} needs --reweight and --entry"
            )
        folders[run] = layout.files(values, {"N": run_number(run)}, near)
        del folders[run][layout.pname]
        if near:
            del folders[run][REWEIGHTED]
    texts, ours = _texts(folders), files_written(root)
    there = {name: read_exactly(root / name) for name in texts if os.path.lexists(root / name)}
    if theirs := [n for n, x in there.items() if x != texts[n] and (n, text_digest(x)) not in ours]:
        raise InputError(
            f"{root}: {listing(theirs)} would be replaced, but sample has no record of writing "
            "what is there; move the file away, or rename the template"
        )
    refresh_folders({root / run: files for run, files in folders.items()})
    if new := {name: text for name, text in texts.items() if there.get(name) != text}:
        write_files(scan_record(root, new))
    return list(folders)
