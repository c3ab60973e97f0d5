"""Histograms, profiles and graphs in ROOT files, through uproot.

A TH1 may hold sums of weights, as YODA's Histo1D does, or finished values, as its Estimate does.
ROOT has no flag for that, but the histogram's running statistics show how it was made.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from prof_hm.core.binning import Axis
from prof_hm.core.errors import InputError, ProfHMError, optional_import
from prof_hm.core.histogram import Histogram
from prof_hm.formats.contents import Contents
from prof_hm.formats.yoda_objects import density_from, profile_from

_GRAPHS = ("TGraph", "TGraphErrors", "TGraphAsymmErrors")
_READINGS = {
    True: "taken as sums of fills, and divided by the bin widths as in YODA; "
    "store a finished density as a TGraphErrors",
    False: "taken as finished values, and not divided by the bin widths; "
    'if it holds sums of fills, call Scale(1, "width")',
}


def scan_root(contents: Contents, wanted: Callable[[str], bool]) -> None:
    """Read a ROOT file. An object's path is its place in the file."""
    uproot = optional_import("uproot", f"reading {contents.file}")
    try:
        with open(contents.file, "rb") as stream, uproot.open(stream) as top:
            _scan(top, contents, wanted)
    except ProfHMError:
        raise
    except Exception as error:  # uproot's and its decompressors' errors have no common base
        raise InputError(
            f"{contents.file}: truncated or not a ROOT file ({_cause(error)}); make it again"
        ) from error


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:100]


def _scan(top: Any, contents: Contents, wanted: Callable[[str], bool]) -> None:
    kinds = top.classnames(cycle=False)

    @cache
    def from_rivet_4() -> bool:
        """Its results are all estimates, and some have an empty overflow."""
        histograms = (top[key] for key, kind in kinds.items() if kind == "TH1D")
        return "RAW" in kinds and any(map(_has_nan_overflow, histograms))

    for key, kind in kinds.items():
        if kind.startswith("TDirectory"):
            continue
        if not wanted(path := f"/{key}"):
            contents.skipped.append(path)
        elif not kind.startswith("TH1") and kind not in ("TProfile", *_GRAPHS):
            contents.leave_out(path, f"a {kind} is not read")
        else:
            try:
                if kind in _GRAPHS:
                    histogram = _graph(path, top[key].all_members)
                elif kind == "TProfile":
                    histogram = _profile(path, top[key])
                else:
                    histogram = _histogram(contents, path, top[key], from_rivet_4)
            except Exception as error:
                contents.corrupt(path, _cause(error))
            else:
                contents.add(histogram)


def _axis(path: str, item: Any) -> Axis:
    edges, labels = np.array(item.axis().edges(), dtype=float), item.axis().labels()
    if labels and len(labels) == len(edges) - 1:
        at = np.arange(1.0, len(edges))
        return Axis(path, at, at, tuple(map(str, labels)))
    return Axis(path, edges[:-1], edges[1:])


def _has_nan_overflow(item: Any) -> bool:
    return bool(np.isnan(item.values(flow=True)[[0, -1]]).any())


def _holds_fills(item: Any, from_rivet_4: Callable[[], bool]) -> bool:
    entries, total, squares = (item.member(key) for key in ("fEntries", "fTsumw", "fTsumw2"))
    value, variance = item.values(), item.variances()
    if total == 0 and 0 < entries <= len(value) + 2:
        # SetBinContent counts its calls and clears the sums. Only yoda2root sets the overflows.
        return entries == len(value) + 2 and not _has_nan_overflow(item) and not from_rivet_4()
    # Scale(c, "width") and Divide put the effective number of entries for the counted one.
    recounted = squares and np.isclose(entries, total**2 / squares, 1e-12, 0) and entries % 1
    return not (recounted and not np.isclose(entries, total) and (value != variance).any())


def _histogram(
    contents: Contents, path: str, item: Any, from_rivet_4: Callable[[], bool]
) -> Histogram:
    axis, fills = _axis(path, item), _holds_fills(item, from_rivet_4)
    width = np.ones(len(axis)) if axis.labels else axis.high - axis.low
    sums = np.column_stack([item.values(), item.variances()]).astype(float)
    if not np.allclose(width, 1) and sums.any():
        contents.remark(path, _READINGS[fills])
    return density_from(axis, np.abs(sums, out=sums, where=[False, True]), width if fills else 1.0)


def _profile(path: str, item: Any) -> Histogram:
    """Take the mean's error from the sums, since ROOT's own lacks YODA's n - 1."""
    w, w2, wy2 = (np.array(item.member(k), float) for k in ("fBinEntries", "fBinSumw2", "fSumw2"))
    wy = item.values(flow=True) * w
    sums = np.array([w, w2 if len(w2) else w, wy, wy2])
    return profile_from(_axis(path, item), *sums[:, 1:-1])


def _graph(path: str, members: dict[str, Any]) -> Histogram:
    x, y = (np.array(members[key], dtype=float) for key in ("fX", "fY"))
    left, right, down, up = (
        np.abs(members.get(f"fE{axis}{side}", members.get(f"fE{axis}", 0 * x)), dtype=float)
        for axis in "XY"
        for side in ("low", "high")
    )
    return Histogram(Axis(path, x - left, x + right), y, down, up)
