"""Reference data, from a file, a directory or a Rivet installation."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from prof_hm.core.binning import analysis_of, bare_path
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.target import Reference
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.histograms import (
    are_copies,
    histogram_files,
    passed_over,
    scan_histograms,
    why_unreachable,
)
from prof_hm.formats.outputs import results_in
from prof_hm.formats.rivet import data_file, other_name, rivet_directories
from prof_hm.formats.stored_data import STORED_DATA, read_stored_data

_NUMBERED = re.compile(r"(\w+_\d{4})_([SI])\d+")


def read_reference(
    source: PathLike, paths: Collection[str] | None = None, *, pseudo: bool = False
) -> Reference:
    """Read a file, or every histogram file in a directory.

    ``paths`` are the MC histograms that need data; others are skipped unparsed. With ``pseudo``
    the data are a generator run.
    """
    place = Path(source)
    if why := why_unreachable(place):
        cause = why if os.path.lexists(place) else "no such file or directory"
        raise InputError(f"{place}: {cause.partition(';')[0]}; check the path of the data")
    if place.name == STORED_DATA:
        return read_stored_data(place, pseudo)
    if not place.is_dir():
        return _read([place], paths, pseudo)
    if not (files := histogram_files(place)):
        raise InputError(
            f"{place}: holds no YODA file; give the directory that the files are in, "
            "or Apprentice's JSON file itself"
        )
    folders = [p for p in sorted(place.iterdir()) if os.path.isdir(p) and not why_unreachable(p)]
    notes = passed_over(place) + [
        Note("file", f"{folder}/", "folders within the data's are not searched")
        for folder in folders
        if histogram_files(folder)
    ]
    # With -o equal to -d, a tune's own prediction would come back as data.
    made = {place / name for result in results_in(place) for name in result.files()}
    data = [file for file in files if file not in made] or files
    notes += [
        Note("file", str(x), "is a result of prof_hm, not data") for x in files if x not in data
    ]
    return _read(data, paths, pseudo, notes)


def read_rivet_reference(paths: Collection[str], *, whole: bool = False) -> Reference:
    """Read the data that Rivet distributes for the analyses of these MC histograms.

    With ``whole``, every histogram of those analyses is read.
    """
    directories = rivet_directories()
    analyses = sorted({analysis_of(path) for path in paths if "/" in path})
    files, renamed, notes = [], {}, []
    for analysis in analyses:
        file = data_file(analysis, directories)
        other = "" if file else other_name(analysis, directories)
        if other and (file := data_file(other, directories)):
            renamed[analysis] = other
            reason = f"this Rivet calls it {other}; check that its histograms kept their numbers"
            notes.append(caution("data", analysis, reason))
        if file and file not in files:
            files.append(file)
    if not files:
        old = any((m := _NUMBERED.match(analysis)) and m[2] == "S" for analysis in analyses)
        raise InputError(
            f"Rivet's data for {listing(analyses)} are in none of: "
            f"{', '.join(map(str, directories)) or '(no Rivet found)'}; "
            f"{'Rivet 4 has renamed _S analyses to _I numbers; ' * old}"
            "set RIVET_DATA_PATH, put rivet-config on the PATH, or give the data with -d"
        )
    needed = None if whole else [_renamed(path, renamed) for path in paths]
    return _under_both_names(_read(files, needed, False, notes), renamed)


def _renamed(path: str, names: Mapping[str, str]) -> str:
    analysis = analysis_of(path)
    return path.replace(analysis, names.get(analysis, analysis), 1)


def _under_both_names(data: Reference, renamed: Mapping[str, str]) -> Reference:
    back = {new: old for old, new in renamed.items()}

    def both(by_path: Mapping[str, Any]) -> dict[str, Any]:
        return {**{_renamed(path, back): x for path, x in by_path.items()}, **by_path}

    damage = {**{back.get(name, name): why for name, why in data.damage.items()}, **data.damage}
    return replace(data, histograms=both(data.histograms), faults=both(data.faults), damage=damage)


def _bare(path: str) -> str:
    return path[4:] if path.startswith("/REF/") else path


def _read(
    files: Sequence[Path], paths: Collection[str] | None, pseudo: bool, notes: Sequence[Note] = ()
) -> Reference:
    needed = None if paths is None else set(map(bare_path, paths))

    def wanted(path: str) -> bool:
        return is_observable(path) if needed is None else bare_path(_bare(path)) in needed

    found: dict[str, tuple[Path, Histogram]] = {}
    faults: dict[str, str] = {}
    damage: dict[str, str] = {}
    inputs, notes, present = {}, list(notes), set()
    for file in files:
        contents = scan_histograms(file, wanted)
        seen = (*contents.histograms, *contents.skipped, *contents.faults)
        analyses = {analysis_of(_bare(path)) for path in seen}
        present |= analyses
        if contents.damage:
            if len(files) == 1 and not contents.histograms:
                raise contents.damage
            held = {""} if len(files) == 1 else {*analyses, file.name.partition(".")[0]}
            damage |= dict.fromkeys(held, str(contents.damage))
        notes += contents.notes if seen or contents.notes else [Note("file", str(file), "empty")]
        faults |= contents.faults
        for path, histogram in contents.histograms.items():
            if not (histogram.axis.placed or pseudo):  # Apprentice's measurements have no prefix
                histogram = histogram.at(path := f"/REF{_bare(path)}")
            first, same = found.setdefault(path, (file, histogram))
            if not are_copies(same, histogram):
                faults[path] = f"{first} and {file} hold different data for {path}; remove one"
        if contents.histograms:
            inputs[str(file)] = digest(file)
    made = as_reference((h for p, (_, h) in found.items() if p not in faults), pseudo=pseudo)
    notes += [Note("data", path, why) for path, why in faults.items()]
    notes += _renamings({analysis_of(path) for path in needed or ()} - present, present)
    # A fault counts unless `as_reference` would have preferred another histogram anyway.
    faults = {
        _bare(path): why
        for path, why in faults.items()
        if (path == _bare(path)) == pseudo or _bare(path) not in made.histograms
    }
    sound = {path: h for path, h in made.histograms.items() if path not in faults}
    return Reference(sound, pseudo, (*notes, *made.notes), inputs, faults, damage)


def _renamings(missing: Collection[str], present: Collection[str]) -> list[Note]:
    """Point out data that may be a missing analysis's, under the other Rivet's name for it."""
    notes = []
    for name in filter(None, map(_NUMBERED.match, sorted(missing))):
        start = f"{name[1]}_{'I' if name[2] == 'S' else 'S'}"
        if others := sorted(other for other in present if other.startswith(start)):
            reason = (
                f"not there, but {listing(others)} is; Rivet 4 has renamed _S analyses to _I "
                "numbers, so use the data of the Rivet that made the runs, or -R"
            )
            notes.append(Note("data", name[0], reason))
    return notes


def as_reference(histograms: Iterable[Histogram], *, pseudo: bool = False) -> Reference:
    """Key histograms by their MC path. Where both exist, ``pseudo`` decides against ``/REF``."""
    measured: dict[str, Histogram] = {}
    generated: dict[str, Histogram] = {}
    for h in histograms:
        (measured if h.path != _bare(h.path) else generated)[_bare(h.path)] = h.at(_bare(h.path))
    first, second = (generated, measured) if pseudo else (measured, generated)
    notes = []
    if other := sorted(set(second) - set(first)):
        reason = (
            "has a /REF prefix, but --pseudo-data treats it as a generator run"
            if pseudo
            else "has no /REF prefix; if the data are a generator run, add --pseudo-data"
        )
        notes.append(caution("data", listing(other, 2), reason))
    return Reference({**second, **first}, pseudo, tuple(notes))
