"""Read a file of histograms in whichever format its name says."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from prof_hm.core.errors import InputError, Note, ProfHMError
from prof_hm.core.histogram import Histogram
from prof_hm.formats.apprentice_data import scan_apprentice
from prof_hm.formats.contents import Contents, is_observable
from prof_hm.formats.files import PathLike, ends_in
from prof_hm.formats.root import scan_root
from prof_hm.formats.yoda_hdf5 import scan_yoda_hdf5
from prof_hm.formats.yoda_text import scan_yoda

SUFFIXES = (".yoda", ".yoda.gz", ".yoda.h5", ".root")
_READERS = {".h5": scan_yoda_hdf5, ".root": scan_root, ".json": scan_apprentice}
_PRINTED = 2e-6  # YODA text keeps seven digits


def histogram_files(directory: Path) -> list[Path]:
    """List a directory's histogram files; hidden ones are editors' and copiers' leftovers."""
    found = (p for p in directory.iterdir() if ends_in(p, *SUFFIXES) and p.name[0] != ".")
    return sorted(path for path in found if not os.path.isdir(path))


def stem_of(file: Path) -> str:
    """Return the name that a file shares with its packed or converted copies."""
    return next((file.name[: -len(x)] for x in SUFFIXES if ends_in(file, x)), file.name)


def why_unreachable(path: Path) -> str:
    """Say why a file or folder cannot be opened, or nothing if it can."""
    if os.access(path, os.R_OK | os.X_OK if os.path.isdir(path) else os.R_OK):
        return ""
    if os.path.islink(path) and not os.path.exists(path):
        return "a broken link; is its target moved, or its disk not mounted?"
    return "no permission to read it" if os.path.exists(path) else "does not exist"


def passed_over(directory: Path) -> list[Note]:
    """List the entries, other than histogram files, that are broken links or cannot be opened."""
    entries = (p for p in directory.iterdir() if not ends_in(p, *SUFFIXES) and p.name[0] != ".")
    return [Note("file", str(p), why) for p in sorted(entries) if (why := why_unreachable(p))]


def scan_histograms(file: PathLike, wanted: Callable[[str], bool]) -> Contents:
    """Read what is sound of a file's wanted histograms, and record what is not."""
    contents = Contents(str(file))
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            _READERS.get(Path(file).suffix.lower(), scan_yoda)(contents, wanted)
    except ProfHMError as error:
        # What came before a failed checksum may be wrong too.
        contents.faults |= dict.fromkeys(contents.histograms, str(error))
        why = os.path.lexists(file) and why_unreachable(Path(file))
        contents.histograms, contents.damage = {}, InputError(f"{file}: {why}") if why else error
    return contents


def read_histograms(file: PathLike, wanted: Callable[[str], bool] = is_observable) -> Contents:
    """Read a file of histograms: YODA text, ``.yoda.h5``, ROOT, or Apprentice's JSON.

    Parameters
    ----------
    file
        Its name tells its format. A fault in it, or in a wanted histogram, is an error.
    wanted
        Tells from a histogram's path whether to read it. By default Rivet's bookkeeping is skipped.

    Returns
    -------
    Contents
        Its ``histograms`` are by path, and its ``notes`` list what was left out.

    Examples
    --------
    >>> list(prof_hm.read_histograms("mc/0000/out.yoda").histograms)
    ['/TOY/h000', '/TOY/h001', '/TOY/h002']
    """
    return scan_histograms(file, wanted).sound()


def are_copies(a: Histogram, b: Histogram, tolerance: float = _PRINTED) -> bool:
    """Tell whether two histograms are the same, but for the format that they were stored in."""
    return len(a.value) == len(b.value) and np.allclose(
        [a.value, a.error], [b.value, b.error], tolerance, 0, equal_nan=True
    )
