"""Write run directories, ready for the generator. No existing run is ever changed."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, ProfHMError
from prof_hm.formats.files import PathLike, read_text, write_files
from prof_hm.formats.histograms import histogram_files
from prof_hm.formats.parameters import exponent_form, format_points, read_parameters
from prof_hm.formats.run_directories import read_points_of_runs
from prof_hm.formats.templates import Template


@dataclass(frozen=True)
class Layout:
    """What each run's folder holds: the parameter file ``pname`` and the filled templates."""

    templates: Sequence[Template] = ()
    pname: str = "params.dat"

    def files(
        self, values: Mapping[str, float], extra: Mapping[str, str]
    ) -> dict[str, tuple[str, int]]:
        """Return each file's text and mode. ``extra`` holds the fields that are not parameters."""
        names = [self.pname, *(template.name for template in self.templates)]
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise InputError(f"two files of a run would be named {twice[0]}; rename a template")
        text = "".join(f"{name} {exponent_form(value)}\n" for name, value in values.items())
        filled = {t.name: (t.fill({**extra, **values}), t.mode) for t in self.templates}
        return {self.pname: (text, 0o644), **filled}


def write_folder(folder: Path, files: Mapping[str, tuple[str, int]]) -> None:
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


def _write_into(folder: Path, files: Mapping[str, tuple[str, int]]) -> None:
    write_files({folder / name: text for name, (text, _) in files.items()})
    for name, (_, mode) in files.items():
        (folder / name).chmod(mode)


def _differing(folder: Path, files: Mapping[str, tuple[str, int]]) -> list[str]:
    return [
        n
        for n, (text, _) in files.items()
        if (folder / n).exists() and read_text(folder / n) != text
    ]


def refresh_folders(folders: Mapping[Path, Mapping[str, tuple[str, int]]]) -> None:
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
    """Return the first run number above those in use."""
    taken = (re.fullmatch(r"(\d+)(\.\d+)?", name) for name in names)
    return 1 + max((int(found[1]) for found in taken if found), default=-1)


def as_written(points: Floats) -> Floats:
    """Round to the seven digits of a parameter file, unless a range is too narrow for them."""
    rounded = np.char.mod("%e", points).astype(float)
    harmless = np.abs(rounded - points).max(axis=0, initial=0.0) <= 1e-4 * np.ptp(points, axis=0)
    return np.where(harmless | (len(points) < 2), rounded, points)


def append_runs(
    directory: PathLike,
    names: Sequence[str],
    patches: Sequence[Floats],
    layout: Layout,
    *,
    first: int = 0,
) -> list[str]:
    """Add a folder per point after the runs already there, and update ``points.dat``.

    ``patches`` holds the points of each patch; with several, folders are named ``0000.01``.
    """
    root = Path(directory)
    start, folders = max(first, number_after(path.name for path in root.glob("*"))), {}
    known = read_points_of_runs(root, layout.pname) if any(root.glob(f"*/{layout.pname}")) else {}
    if odd := [run for run, values in known.items() if set(values) != set(names)]:
        raise InputError(f"{root}: run {odd[0]} has other parameters; choose another directory")
    for k, points in enumerate(patches):
        for i, point in enumerate(as_written(points).tolist(), start):
            run = f"{i:04d}.{k:02d}" if len(patches) > 1 else f"{i:04d}"
            known[run] = dict(zip(names, point, strict=True))
            folders[run] = layout.files(known[run], {"N": run_number(run)})
    for run, files in folders.items():
        write_folder(root / run, files)
    runs = sorted(known)
    table = np.array([[known[run][name] for name in names] for run in runs])
    write_files({root / "points.dat": format_points(names, table, runs)})
    return list(folders)


def run_number(run: str) -> str:
    """Return a run's ``{N}``. It takes in the patch, since it often becomes the random seed."""
    return run.replace(".", "")


def extend_runs(directory: PathLike, layout: Layout) -> list[str]:
    """Fill more templates from the parameter files that are already there."""
    folders = {}
    for run in read_points_of_runs(directory, layout.pname):
        folder = Path(directory) / run
        folders[folder] = layout.files(
            read_parameters(folder / layout.pname), {"N": run_number(run)}
        )
        del folders[folder][layout.pname]
    if not layout.templates:
        raise InputError(f"nothing to add to {directory}; name a template with -t")
    refresh_folders(folders)
    return [folder.name for folder in folders]
