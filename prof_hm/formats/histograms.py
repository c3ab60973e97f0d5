"""Read a file of histograms in whichever format its name says."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from prof_hm.formats.files import PathLike
from prof_hm.formats.root import read_root
from prof_hm.formats.yoda_library import read_with_yoda
from prof_hm.formats.yoda_text import Contents, is_observable, read_yoda

SUFFIXES = (".yoda", ".yoda.gz", ".yoda.h5", ".root")


def histogram_files(directory: Path) -> list[Path]:
    """List a directory's histogram files; hidden ones are editors' and copiers' leftovers."""
    found = (p for p in directory.iterdir() if p.name.endswith(SUFFIXES) and p.name[0] != ".")
    return sorted(path for path in found if not path.is_dir())


def read_histograms(file: PathLike, wanted: Callable[[str], bool] = is_observable) -> Contents:
    """Read the wanted histograms of a file."""
    if str(file).endswith(".yoda.h5"):
        return read_with_yoda(file, wanted)
    return read_root(file, wanted) if str(file).endswith(".root") else read_yoda(file, wanted)
