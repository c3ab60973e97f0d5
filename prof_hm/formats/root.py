"""Histograms, profiles and graphs in ROOT files, through uproot."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from prof_hm.core.binning import Axis
from prof_hm.core.errors import InputError, Note, optional_import
from prof_hm.core.histogram import Histogram
from prof_hm.formats.files import PathLike
from prof_hm.formats.yoda_text import Contents


def read_root(file: PathLike, wanted: Callable[[str], bool]) -> Contents:
    """Read a ROOT file. An object's path is its place in the file, and contents are as stored."""
    uproot, contents = optional_import("uproot", f"reading {file}"), Contents()
    try:
        with open(file, "rb") as stream, uproot.open(stream) as top:
            for key, kind in top.classnames(cycle=False).items():
                path = f"/{key}"
                if kind.startswith("TDirectory"):
                    continue
                if not wanted(path):
                    contents.skipped.append(path)
                elif kind.startswith("TH1") or kind == "TProfile":
                    contents.histograms[path] = _binned(path, top[key], kind)
                elif kind in ("TGraph", "TGraphErrors", "TGraphAsymmErrors"):
                    contents.histograms[path] = _graph(path, top[key].all_members)
                else:
                    contents.notes.append(Note("histogram", path, f"a {kind} is not read"))
    except (OSError, ValueError, uproot.DeserializationError) as error:
        cause = " ".join(str(error).split())[:100]
        raise InputError(
            f"{file}: truncated or not a ROOT file ({cause}); make it again"
        ) from error
    return contents


def _binned(path: str, item: Any, kind: str) -> Histogram:
    edges, value, error = (
        np.array(x, dtype=float) for x in (item.axis().edges(), item.values(), item.errors())
    )
    if kind == "TProfile":
        value[item.counts() == 0] = np.nan
    return Histogram(Axis(path, edges[:-1], edges[1:]), value, error, error)


def _graph(path: str, members: dict[str, Any]) -> Histogram:
    x, y = (np.array(members[key], dtype=float) for key in ("fX", "fY"))
    left, right, down, up = (
        np.array(members.get(f"fE{axis}{side}", members.get(f"fE{axis}", 0 * x)), dtype=float)
        for axis in "XY"
        for side in ("low", "high")
    )
    return Histogram(Axis(path, x - left, x + right), y, down, up)
