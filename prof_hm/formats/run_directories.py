"""Professor's run directories: one folder per run, with its parameters and histograms."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from prof_hm.core import limits
from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.assembly import Run, assemble
from prof_hm.core.binning import split_variation
from prof_hm.core.errors import InputError, Note, ProfHMError, announce, caution, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.parallel import parallel_map, processes_for, shared_empty
from prof_hm.core.runs import Runs
from prof_hm.core.weights import Weights
from prof_hm.formats.alike_runs import AlikeRuns
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.histograms import (
    are_copies,
    histogram_files,
    passed_over,
    scan_histograms,
    stem_of,
    why_unreachable,
)
from prof_hm.formats.parameters import read_parameters
from prof_hm.formats.reweighted import REWEIGHTED, points_in, split_points, with_weights

_NONE_SELECTED = "none of the selected histograms"
_BYTES_A_SECOND = 4e7  # roughly, of files that are read
_SPARED = 0.9  # of that time, by a run that is known
# All that a run like the first adds: its parameters, table, hashes and fingerprint.
_Packed = tuple[Mapping[str, float], Floats, str, str]


@dataclass
class Reading:
    """What one run's files gave. ``run`` is None if the run failed.

    ``damage`` is a fault in one of its files, which may have held more; see `require_nothing_lost`.
    ``points`` were reweighted from the run.
    """

    run: Run | None = None
    notes: list[Note] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    hashes: str = ""
    damage: ProfHMError | None = None
    points: list[Run] = field(default_factory=list)
    fingerprint: str = ""

    @classmethod
    def failed(cls, name: str, reason: str) -> Self:
        return cls(notes=[Note("run", name, reason)])


def run_folders(directory: PathLike) -> list[Path]:
    """List the folders of a runs directory, sorted as text."""
    root = Path(directory)
    if not root.is_dir():
        raise InputError(f"{root}: no such directory; give the one that holds a folder per run")
    if why := why_unreachable(root):
        raise InputError(f"{root}: {why}; ask its owner for access")
    entries = (p for p in root.iterdir() if not p.name.startswith("."))
    folders = sorted(p for p in entries if os.path.isdir(p) and not why_unreachable(p))
    limits.require_within(root, "runs", len(folders), limits.RUNS, "split the directory")
    return folders


def unreachable_runs(directory: PathLike, pname: str) -> list[Note]:
    """List what may be a run, but is hidden, a broken link, or closed to this user."""
    notes = []
    for entry in sorted(Path(directory).iterdir()):
        file = entry / pname
        if entry.name.startswith("."):
            why = "a hidden folder" if os.path.exists(file) else ""
        elif not (why := why_unreachable(entry)) and os.path.lexists(file):
            why = why_unreachable(file) and f"{pname}: {why_unreachable(file)}"
        if why:
            notes.append(Note("run", entry.name, why))
    return notes


def read_points_of_runs(directory: PathLike, pname: str) -> dict[str, dict[str, float]]:
    """Return each run's parameters, whether or not it has output yet."""
    files = (folder / pname for folder in run_folders(directory))
    readable = (file for file in files if os.path.isfile(file) and not why_unreachable(file))
    points = {file.parent.name: read_parameters(file) for file in readable}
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
    known: Runs | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> list[Reading]:
    """Read each folder, or those named in ``only``. The ``known`` runs may spare parsing some."""
    root, folders = Path(directory), run_folders(directory)
    lost = {n.name: n for n in unreachable_runs(directory, pname) if only is None or n.name in only}
    require_known(directory, only, [*lost, *(folder.name for folder in folders)])
    folders = [f for f in folders if (only is None or f.name in only) and f.name not in lost]
    if not any((folder / pname).is_file() for folder in folders):
        for name, note in lost.items():
            raise InputError(f"{directory}: no run can be read ({name}: {note.reason})")
        raise InputError(
            f"{directory}: no folder in it has a {pname}; give the directory that holds a folder "
            "per run, and name the parameter file with --pname"
        )
    readings: list[Reading] = []
    seen: set[str] = set()
    for reading in _read_folders(folders, pname, wanted, known, jobs):
        reading.skipped = [path for path in reading.skipped if path not in seen]
        seen.update(reading.skipped)
        readings.append(reading)
        progress("Reading runs", len(readings), len(folders))
    _require_points(directory, readings, folders)
    loose = (Note("file", str(f), "not in a run's folder") for f in histogram_files(root))
    return [*readings, Reading(notes=[*lost.values(), *loose])]


def _read_folders(
    folders: list[Path],
    pname: str,
    wanted: Callable[[str], bool],
    known: Runs | None,
    jobs: int | None,
) -> Iterator[Reading]:
    """Read the first run, which shows what the rest will be like, and then those across cores."""
    rest = iter(folders)
    for folder in rest:
        first = _read_folder(folder, pname, wanted)
        if first.run:
            break
        yield first
    else:
        return
    values = sum(map(len, first.run.axes.values())) * len(folders) * (1 + len(first.points))
    limits.require_within(folder.parent, "runs x bins", values, limits.VALUES, "use -w")
    usual, axes = list(first.notes), dict(first.run.axes)
    alike = AlikeRuns(first.run, (first.skipped, usual), known)

    later = list(rest)
    tables = shared_empty(len(later), *first.run.table.shape)

    def packed(reading: Reading) -> _Packed | None:
        run, hashes = reading.run, reading.hashes
        if not run or reading.points or reading.damage:
            return None
        if not alike.include(run, (reading.skipped, reading.notes)):
            return None
        return run.parameters, run.table, hashes, alike.fingerprint(hashes, run.table)

    def recalled(folder: Path) -> _Packed | None:
        if not (known and (folder / pname).is_file()) or os.path.lexists(folder / REWEIGHTED):
            return None
        files = [*histogram_files(folder), folder / pname]
        if any(map(why_unreachable, files)) or passed_over(folder):
            return None
        found = alike.recalled(parameters := read_parameters(folder / pname), map(digest, files))
        return found and (parameters, *found)

    def read(i: int) -> Reading | tuple[Mapping[str, float], str, str]:
        if not (found := recalled(later[i])):
            reading = _read_folder(later[i], pname, wanted)
            if not (found := packed(reading)):
                return reading
        parameters, tables[i], hashes, fingerprint = found
        return parameters, hashes, fingerprint

    yield replace(first, fingerprint=own[-1] if (own := packed(first)) else "")
    size = sum(file.stat().st_size for file in histogram_files(folder) if file.exists())
    seconds = size * (len(later) - len(known or ()) * _SPARED) / _BYTES_A_SECOND
    each = parallel_map(read, range(len(later)), jobs or processes_for(seconds))
    for found, folder, table in zip(each, later, tables, strict=True):
        if isinstance(found, Reading):
            points = [point.sharing(axes) for point in found.points]
            yield replace(found, run=found.run and found.run.sharing(axes), points=points)
        else:
            run = alike.run(folder.name, found[0], table)
            yield Reading(run, list(usual), hashes=found[1], fingerprint=found[2])


def _require_points(directory: PathLike, readings: list[Reading], folders: list[Path]) -> None:
    """Refuse runs that were all meant to be reweighted to some points, if none of them was."""
    if any(reading.points for reading in readings):
        count = sum(1 + len(reading.points) for reading in readings)
        limits.require_within(directory, "points", count, limits.RUNS, "split the directory")
        return
    for reading, folder in zip(readings, folders, strict=True):
        if reading.run and (lost := [note for note in reading.notes if note.kind == "run"]):
            seen = {split_variation(path)[1] for one in readings for path in one.skipped} - {""}
            raise InputError(
                f"{folder / REWEIGHTED}: no point of any run can be used ({lost[0].name}: "
                f"{lost[0].reason}; other weights: {listing(sorted(seen)) or 'none'}); have the "
                "generator pass its weights to Rivet by these names, or remove the files"
            )


def _read_folder(folder: Path, pname: str, wanted: Callable[[str], bool]) -> Reading:
    files = histogram_files(folder)
    if not (folder / pname).is_file():
        if files:
            raise InputError(f"{folder}: has histograms but no {pname}; add it or move the folder")
        return Reading.failed(folder.name, f"not a run: no {pname} and no output")
    parameters = read_parameters(folder / pname)
    if points := points_in(folder, parameters):
        reading = read_run(folder.name, parameters, files, with_weights(wanted, points))
        reading.hashes += digest(folder / REWEIGHTED)
        if reading.run:
            (run, *reading.points), notes = split_points(reading.run, points)
            reading.run = run if run.axes else None
            reading.notes += notes if run.axes else [Note("run", run.name, _NONE_SELECTED)]
    else:
        reading = read_run(folder.name, parameters, files, wanted)
    reading.notes += passed_over(folder)
    reading.hashes += digest(folder / pname)
    return reading


def read_run(
    name: str, parameters: dict[str, float], files: Iterable[Path], wanted: Callable[[str], bool]
) -> Reading:
    """Join the histograms of one run's files."""
    reading, empty = Reading(), list[Note]()
    found: dict[str, tuple[Path, Histogram]] = {}
    for file in files:
        if why := why_unreachable(file):
            reading.notes.append(Note("file", str(file), why))
            continue
        reading.hashes += digest(file)  # first, so that a file that changes now is read next time
        contents = scan_histograms(file, wanted)
        if contents.faults:
            contents.sound()
        reading.damage = reading.damage or contents.damage
        empty += [Note("file", str(file), "empty (failed job?)")] * contents.empty
        for path, histogram in contents.histograms.items():
            first, known = found.setdefault(path, (file, histogram))
            if first == file:
                continue
            if stem_of(first) != stem_of(file) or not are_copies(known, histogram):
                raise InputError(
                    f"{first} and {file} both hold {path}; merge them into one file "
                    "with 'rivet-merge -e', and move the parts away"
                )
            reason = f"repeats histograms of {first.name}, which count once"
            reading.notes.append(caution("file", str(file), reason))
        reading.notes += contents.notes
        reading.skipped += filter(is_observable, contents.skipped)
    if found:
        reading.run = Run.of(name, parameters, (histogram for _, histogram in found.values()))
        reading.notes += empty
    elif reading.damage:
        raise reading.damage
    else:
        cause = _NONE_SELECTED if reading.skipped else "no output (failed job?)"
        reading.notes.append(Note("run", name, cause))
    return reading


def require_nothing_lost(readings: list[Reading], enough: Callable[[set[str]], bool]) -> None:
    """Refuse a damaged file unless its run is seen to have all that the job needs.

    That is what the other runs have. If all are damaged, ``enough`` judges the paths found.
    """
    runs = [(reading.run, reading.damage) for reading in readings if reading.run]
    if damaged := [(run, damage) for run, damage in runs if damage]:
        found = {path for run, _ in runs for path in run.axes}
        known = len(damaged) < len(runs) or enough(found)
        for run, damage in damaged:
            if not known or len(run.axes) < len(found):
                raise damage


def combine(readings: list[Reading], place: str, weights: Weights | None) -> Runs:
    """Assemble the runs that have output, and list everything that was left out."""
    runs = [run for one in readings if one.run for run in (one.run, *one.points)]
    notes = list(dict.fromkeys(note for reading in readings for note in reading.notes))
    skipped = {path for reading in readings for path in reading.skipped}
    kept = {path for run in runs for path in run.axes}
    present = skipped | kept
    nominal = sorted(path for path in present if path in kept or not split_variation(path)[1])
    varied = [split_variation(path) for path in skipped]
    examples = {bare: name for bare, name in sorted(varied, reverse=True) if name}
    for bare in sorted(set(examples) - present - {split_variation(path)[0] for path in kept}):
        if not weights or weights.wants(bare):
            example = examples[bare]
            reason = f"has only weight variations; name one in the weight file, as PATH[{example}]"
            notes.append(Note("histogram", bare, reason))
    if unused := sorted({name for bare, name in varied if name and bare in kept}):
        reason = "not used; --variation NAME:envelope:PATTERN on ipol makes them a systematic error"
        notes.append(Note("variation", listing(unused), reason))
    if weights:
        notes += weights.unused(nominal)
    if not runs:
        told = [note for note in notes if note.kind not in ("run", "file") and present] or notes
        cause = f"{told[0].name}: {told[0].reason}" if told else "it holds no runs"
        raise InputError(f"{place}: no run has a histogram to use ({cause})")
    total = hashlib.sha256("".join(reading.hashes for reading in readings).encode())
    prints = frozenset(reading.fingerprint for reading in readings if reading.fingerprint)
    return replace(
        assemble(runs, place, notes), inputs={place: total.hexdigest()}, fingerprints=prints
    )


def points_of_runs(directory: PathLike, pname: str) -> dict[str, dict[str, float]]:
    """Return each run's parameters, and announce the runs that cannot be reached."""
    points = read_points_of_runs(directory, pname)
    announce(unreachable_runs(directory, pname))
    return points
