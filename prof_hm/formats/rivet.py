"""Find files where an installed Rivet finds them, and read the labels in its ``.plot`` files."""

import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from prof_hm.core.binning import analysis_of, bare_path
from prof_hm.core.errors import InputError
from prof_hm.core.patterns import pattern_of
from prof_hm.formats.files import PathLike, read_text

_BEGIN = re.compile(r"^[# ]*BEGIN PLOT +(\S+)", re.MULTILINE)
_SETTING = re.compile(r"^(Title|XLabel|YLabel|LogX|LogY) *=(.*)", re.MULTILINE)


def rivet_directories(variable: str = "RIVET_REF_PATH") -> list[Path]:
    """List where Rivet looks, in its order. A variable that ends in ``::`` ends the search."""
    found: list[str] = []
    for name in (variable, "RIVET_DATA_PATH"):
        found += os.environ.get(name, "").split(":")
        if os.environ.get(name, "").endswith("::"):
            break
    else:
        analyses = os.environ.get("RIVET_ANALYSIS_PATH", "")
        data, libraries = _installation()
        found += [*data, *analyses.split(":"), *([] if analyses.endswith("::") else libraries)]
    return [Path(directory) for directory in dict.fromkeys(found) if directory]


def _installation() -> tuple[list[str], list[str]]:
    """Return the directories of Rivet's data, and of its analysis libraries."""
    if program := shutil.which("rivet-config"):
        data, libraries = (
            subprocess.run([program, flag], capture_output=True, text=True, check=False).stdout
            for flag in ("--datadir", "--libdir")
        )
        return data.splitlines(), [f"{line}/Rivet" for line in libraries.splitlines()]
    if importlib.util.find_spec("rivet"):
        paths: list[str] = getattr(importlib.import_module("rivet"), "getAnalysisRefPaths", list)()
        own = os.environ.get("RIVET_REF_PATH", "").split(":")
        return [path for path in map(os.fsdecode, paths) if path not in own], []
    return [], []


def data_file(analysis: str, directories: Sequence[Path]) -> Path | None:
    """Return the file that Rivet would read. It takes HDF5 only if no directory has text."""
    tried = [d / f"{analysis}{suffix}" for d in directories for suffix in (".yoda.gz", ".yoda")]
    tried += [d / f"{analysis}.yoda.h5" for d in directories]
    return next(filter(os.path.isfile, tried), None)


def other_name(analysis: str, directories: Sequence[Path]) -> str:
    """Return what this Rivet calls an analysis that another version named, or nothing.

    An analysis's source declares its alias, and its ``.info`` file has both of the paper's numbers.
    """
    parts = re.fullmatch(r"([A-Za-z0-9]+)_\w+?(?:_([SI])(\d+))?", analysis)
    if not parts:
        return ""
    signs = {"cc": rf"ALIASED_PLUGIN\(\s*\w+\s*,\s*{analysis}\s*\)"}
    if parts[2]:
        signs["info"] = rf"(?m)^{'Spires' if parts[2] == 'S' else 'Inspire'}ID:\W*{parts[3]}\b"
    for suffix, sign in signs.items():
        files = (file for d in directories for file in d.glob(f"{parts[1]}_*.{suffix}"))
        names = {f.stem for f in files if os.path.isfile(f) and re.search(sign, read_text(f))}
        if len(others := names - {analysis}) == 1:
            return others.pop()
    return ""


def read_plot_styles(
    paths: Iterable[str], beside: Sequence[PathLike] = ()
) -> dict[str, dict[str, str]]:
    """Return each histogram's settings. Files ``beside`` the data come before Rivet's own."""
    directories = [Path(p) if Path(p).is_dir() else Path(p).parent for p in beside]
    directories += rivet_directories("RIVET_PLOT_PATH")

    @cache
    def blocks(analysis: str) -> list[tuple[str, str]]:
        found = [file for d in directories if os.path.isfile(file := d / f"{analysis}.plot")]
        parts = _BEGIN.split(read_text(found[0])) if found else []
        return list(zip(parts[1::2], parts[2::2], strict=True))

    styles: dict[str, dict[str, str]] = {}
    too_slow = set()
    for path in paths:
        styles[path] = {}
        for pattern, text in blocks(analysis_of(path)):
            try:
                if pattern not in too_slow and pattern_of(pattern).starts(bare_path(path)):
                    settings = _SETTING.findall(text.partition("END PLOT")[0])
                    styles[path] |= {key: value.strip() for key, value in settings}
            except InputError:  # a broken pattern costs a label, not a result
                too_slow.add(pattern)
    return styles
