"""The Pythia 8 runs and LEP data that come with the package."""

import shutil
from importlib import resources
from pathlib import Path

from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike

_WRITTEN = "lep ipol.dat tunes valley match pred.yoda figures report.html demo.log"


def demo_inputs(directory: PathLike = ".") -> Path:
    """Copy the inputs of ``prof-hm demo`` to ``lep`` in a directory, unless they are there.

    Parameters
    ----------
    directory
        It must hold nothing else by the names that the demo writes.

    Returns
    -------
    Path
        The copy: ``mc``, ``ref``, ``weights.txt``, ``ranges.dat``, ``pythia.cmnd`` and the credits.

    Examples
    --------
    >>> len(prof_hm.read_ranges(prof_hm.demo_inputs("demo") / "ranges.dat"))
    6
    """
    root = Path(directory)
    if not (root / "lep" / "CREDITS.md").is_file():
        if taken := [root / name for name in _WRITTEN.split() if (root / name).exists()]:
            raise InputError(f"{taken[0]} is not the demo's; choose another directory with -o")
        with resources.as_file(resources.files("prof_hm.data") / "lep") as bundled:
            shutil.copytree(bundled, root / "lep", copy_function=shutil.copyfile)
    return root / "lep"
