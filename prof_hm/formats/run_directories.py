"""Professor's run directories: one folder per run, with its parameters and histograms."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from prof_hm.core import limits
from prof_hm.core.arrays import Progress, silent
from prof_hm.core.binning import Axis, split_variation
from prof_hm.core.errors import InputError, Note, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.parallel import parallel_map
from prof_hm.core.runs import Run, Runs, assemble
from prof_hm.core.weights import Weights
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.histograms import histogram_files, read_histograms
from prof_hm.formats.parameters import read_parameters
from prof_hm.formats.yoda_text import is_observable


@dataclass
class Reading:
    """What one run's files gave. ``run`` is None if the run failed."""

    run: Run | None = None
    notes: list[Note] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    hashes: str = ""


def run_folders(directory: PathLike) -> list[Path]:
    """List the folders of a runs directory, sorted as text."""
    root = Path(directory)
    if not root.is_dir():
        raise InputError(f"{root}: no such directory; give the one that holds a folder per run")
    folders = sorted(p for p in root.iterdir() if p.is_dir() and not p.name.startswith("."))
    limits.require_within(root, "runs", len(folders), limits.RUNS, "split the directory")
    return folders


def read_points_of_runs(directory: PathLike, pname: str) -> dict[str, dict[str, float]]:
    """Return each run's parameters, whether or not it has output yet."""
    files = [folder / pname for folder in run_folders(directory)]
    points = {file.parent.name: read_parameters(file) for file in files if file.is_file()}
    if not points:
        raise InputError(f"{directory}: no folder has a {pname}; name the file with --pname")
    return points


def require_known(place: PathLike, only: Collection[str] | None, names: Collection[str]) -> None:
    """Refuse a list of runs that names one that is not there."""
    if unknown := sorted(set(only or ()) - set(names)):
        raise InputError(f"{place}: has no run {listing(unknown)}; check the list of runs")


def read_run_directory(
    directory: PathLike,
    wanted: Callable[[str], bool],
    *,
    pname: str = "params.dat",
    only: Collection[str] | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[Reading]:
    """Read each folder, or those named in ``only``."""
    folders = run_folders(directory)
    require_known(directory, only, [folder.name for folder in folders])
    folders = [folder for folder in folders if only is None or folder.name in only]
    if not any((folder / pname).is_file() for folder in folders):
        raise InputError(
            f"{directory}: no folder in it has a {pname}; give the directory that holds a folder "
            "per run, and name the parameter file with --pname"
        )
    readings: list[Reading] = []
    known: set[str] = set()
    axes: dict[str, Axis] = {}
    for reading in parallel_map(lambda f: _read_folder(f, pname, wanted), folders, jobs):
        reading.skipped = [path for path in reading.skipped if path not in known]
        known.update(reading.skipped)
        if reading.run:
            if not axes:  # the first run shows how large the rest will be
                values = sum(map(len, reading.run.axes.values())) * len(folders)
                limits.require_within(directory, "runs x bins", values, limits.VALUES, "use -w")
            reading.run = reading.run.sharing(axes)
        readings.append(reading)
        progress("Reading runs", len(readings), len(folders))
    return readings


def _read_folder(folder: Path, pname: str, wanted: Callable[[str], bool]) -> Reading:
    files = histogram_files(folder)
    if not (folder / pname).is_file():
        if files:
            raise InputError(f"{folder}: has histograms but no {pname}; add it or move the folder")
        return Reading(notes=[Note("run", folder.name, f"not a run: no {pname} and no output")])
    reading = read_run(folder.name, read_parameters(folder / pname), files, wanted)
    reading.hashes += digest(folder / pname)
    return reading


def read_run(
    name: str, parameters: dict[str, float], files: Iterable[Path], wanted: Callable[[str], bool]
) -> Reading:
    """Join the histograms of one run's files."""
    reading = Reading()
    found: dict[str, tuple[Path, Histogram]] = {}
    for file in files:
        contents = read_histograms(file, wanted)
        for path, histogram in contents.histograms.items():
            if path in found:
                raise InputError(
                    f"{found[path][0]} and {file} both hold {path}; merge them into one file "
                    "with 'rivet-merge -e', and move the parts away"
                )
            found[path] = file, histogram
        reading.notes += contents.notes
        reading.skipped += filter(is_observable, contents.skipped)
        reading.hashes += digest(file)
    if found:
        reading.run = Run.of(name, parameters, (histogram for _, histogram in found.values()))
    else:
        cause = "none of the selected histograms" if reading.skipped else "no output (failed job?)"
        reading.notes.append(Note("run", name, cause))
    return reading


def combine(readings: list[Reading], place: str, weights: Weights | None) -> Runs:
    """Assemble the runs that have output, and list everything that was left out."""
    runs = [reading.run for reading in readings if reading.run]
    notes = list(dict.fromkeys(note for reading in readings for note in reading.notes))
    skipped = {path for reading in readings for path in reading.skipped}
    kept = {path for run in runs for path in run.axes}
    present = skipped | kept
    nominal = sorted(path for path in present if path in kept or not split_variation(path)[1])
    varied = [split_variation(path) for path in skipped]
    for bare in sorted({bare for bare, name in varied if name} - present):
        if not weights or weights.wants(bare):
            reason = "has only weight variations; name one in full in the weight file"
            notes.append(Note("histogram", bare, reason))
    if unused := sorted({name for bare, name in varied if name and bare in kept}):
        notes.append(
            Note(
                "variation",
                listing(unused),
                "not used; --variation NAME:envelope:PATTERN on ipol makes them a systematic error",
            )
        )
    if weights:
        notes += weights.unused(nominal)
    if not runs:
        told = [note for note in notes if note.kind != "run" and present] or notes
        raise InputError(
            f"{place}: no run has a histogram to use ({told[0].name}: {told[0].reason})"
        )
    total = hashlib.sha256("".join(reading.hashes for reading in readings).encode())
    return replace(assemble(runs, place, notes), inputs={place: total.hexdigest()})
