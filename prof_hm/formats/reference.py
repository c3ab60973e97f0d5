"""Reference data, from a file, a directory or a Rivet installation."""

from __future__ import annotations

import importlib
import importlib.util
import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.histogram import Histogram
from prof_hm.core.target import Reference, data_paths
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.histograms import histogram_files, read_histograms
from prof_hm.formats.yoda_text import is_observable

_RIVET_VARIABLES = ("RIVET_REF_PATH", "RIVET_DATA_PATH", "RIVET_ANALYSIS_PATH")


def read_reference(
    source: PathLike, paths: Collection[str] | None = None, *, pseudo: bool = False
) -> Reference:
    """Read a file, or every histogram file in a directory.

    ``paths`` are the MC histograms that need data; others are skipped unparsed. With ``pseudo``
    the data are a generator run.
    """
    place = Path(source)
    if not place.exists():
        raise InputError(f"{place}: no such file or directory; check the path of the data")
    files = histogram_files(place) if place.is_dir() else [place]
    if not files:
        raise InputError(f"{place}: holds no YODA file; give the directory that the files are in")
    return _read(files, paths, pseudo)


def read_rivet_reference(paths: Collection[str], *, whole: bool = False) -> Reference:
    """Read the data that Rivet distributes for the analyses of these MC histograms.

    With ``whole``, every histogram of those analyses is read.
    """
    directories = rivet_directories()
    analyses = sorted({data_paths(path)[-1].split("/")[1] for path in paths if "/" in path})
    files = []
    for analysis in analyses:
        tried = (d / f"{analysis}{suffix}" for d in directories for suffix in (".yoda", ".yoda.gz"))
        files += [file for file in tried if file.is_file()][:1]
    if not files:
        raise InputError(
            f"Rivet's data for {listing(analyses)} are in none of: "
            f"{', '.join(map(str, directories)) or '(no Rivet found)'}; set RIVET_DATA_PATH, put "
            "rivet-config on the PATH, or give the data with -d"
        )
    return _read(files, None if whole else paths, pseudo=False)


def rivet_directories() -> list[Path]:
    """List where Rivet looks for data: its variables first, then its installation."""
    found = [d for name in _RIVET_VARIABLES for d in os.environ.get(name, "").split(":") if d]
    if program := shutil.which("rivet-config"):
        answer = subprocess.run([program, "--datadir"], capture_output=True, text=True, check=False)
        found += answer.stdout.splitlines()
    elif importlib.util.find_spec("rivet"):
        found += getattr(importlib.import_module("rivet"), "getAnalysisRefPaths", list)()
    return [Path(os.fsdecode(directory)) for directory in dict.fromkeys(found)]


def _bare(path: str) -> str:
    return path[4:] if path.startswith("/REF/") else path


def _read(files: Sequence[Path], paths: Collection[str] | None, pseudo: bool) -> Reference:
    needed = None if paths is None else {p for path in paths for p in data_paths(path)}

    def wanted(path: str) -> bool:
        return is_observable(path) if needed is None else _bare(path) in needed

    found: dict[str, tuple[Path, Histogram]] = {}
    notes: list[Note] = []
    inputs = {}
    for file in files:
        contents = read_histograms(file, wanted)
        notes += contents.notes
        for path, histogram in contents.histograms.items():
            first, same = found.setdefault(path, (file, histogram))
            pairs = ((same.value, histogram.value), (same.error, histogram.error))
            if not all(np.array_equal(a, b, equal_nan=True) for a, b in pairs):
                raise InputError(f"{first} and {file} hold different data for {path}; remove one")
            if str(file) not in inputs:
                inputs[str(file)] = digest(file)
    made = as_reference((histogram for _, histogram in found.values()), pseudo=pseudo)
    return Reference(made.histograms, pseudo, (*notes, *made.notes), inputs)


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
