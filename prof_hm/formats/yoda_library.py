"""The real ``yoda`` library's objects, for the Python API.

Everything passes through YODA text, so that one reader decides what an object means.
"""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from prof_hm.core.errors import MissingExtraError, optional_import
from prof_hm.core.histogram import Histogram
from prof_hm.formats.contents import Contents
from prof_hm.formats.histograms import read_histograms
from prof_hm.formats.yoda_text import format_yoda

_INSTALL = "conda install -c conda-forge yoda (the yoda on PyPI is another program)"


def _yoda(purpose: str) -> Any:
    module = optional_import("yoda", purpose, _INSTALL)
    if not hasattr(module, "Scatter2D"):
        raise MissingExtraError(f"{purpose} needs the real yoda package: {_INSTALL}")
    return module


def from_yoda(
    objects: Mapping[str, Any] | Iterable[Any], wanted: Callable[[str], bool]
) -> Contents:
    """Convert ``yoda`` objects, or the dictionary that ``yoda.read`` returns."""
    listed = list(objects.values() if isinstance(objects, Mapping) else objects)
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "objects.yoda")
        _yoda("taking yoda objects").writeYODA(listed, str(file), precision=16)
        return read_histograms(file, wanted)


def to_yoda(histograms: Mapping[str, Histogram]) -> dict[str, Any]:
    """Turn histograms into objects of conda-forge's ``yoda`` package, which must be installed.

    Parameters
    ----------
    histograms
        Such as `predict` returns.

    Returns
    -------
    dict
        A ``yoda.Scatter2D`` for each, by path.

    Examples
    --------
    >>> print(prof_hm.to_yoda(prof_hm.predict("ipol.dat", "tunes"))["/TOY/h000"].numPoints())
    6
    """
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "objects.yoda")
        file.write_text(format_yoda(histograms.values()), encoding="utf-8")
        return dict(_yoda("making yoda objects").read(str(file)))
