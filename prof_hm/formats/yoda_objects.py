"""Turn the text of one YODA object, of any generation, into a histogram.

A malformed object raises ValueError; the caller adds the file and the path.
"""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.core.binning import Axis
from prof_hm.core.histogram import Histogram, total_errors

LABELS_ANNOTATION = "BinLabels"

_KIND = re.compile(r"(?:BINNED)?([A-Z]+?)(?:(\d)D|<([A-Z,]+)>)?(?:_V(\d+))?")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_OLD_ANNOTATION = re.compile(r"[A-Za-z_][^=\s]*\s*[=:]")
_OUTFLOWS = ("Total", "Underflow", "Overflow")
_BREAKDOWN = re.compile(r"^ErrorBreakdown[:=](.*(?:\n[ \t].*)*)", re.MULTILINE)
_BREAKDOWN_ITEM = re.compile(
    r"""[{,]\s*(?:(\d+):\s*(?=\{\s*(?!dn:|up:))|("[^"]*"|'[^']*'|[^{},]*?):\s*\{([^{}]*)\})"""
)


class UnsupportedObjectError(Exception):
    """The object is well formed, but is not a row of bins."""


def parse_object(kind: str, path: str, body: str) -> Histogram:
    """Parse what stands between ``BEGIN YODA_<kind>`` and ``END``."""
    family, dimension, axes, version = _classify(kind)
    head, rows, keys = _split(body, version)
    if family == "SCATTER":
        return _scatter(path, head, rows, dimension)
    if family == "COUNTER":
        table = _table(rows, 2)
        return _symmetric(_counted(path, len(table)), table[:, 0], np.sqrt(table[:, 1]))
    if version < 3:
        return _old_binned(path, family, rows)
    if dimension == 0:
        axis, inner, expected = _counted(path, 1), slice(0, 1), 1
    else:
        if "Edges(A1)" not in keys:
            raise ValueError("no Edges(A1) line")
        axis = Axis(path, *_edges(keys["Edges(A1)"], axes))
        inner, expected = slice(1, len(axis) + 1), len(axis) + (2 if axes == "D" else 1)
    if len(rows) != expected and len(axis):
        raise ValueError(f"{len(rows)} rows where its {len(axis)} bins need {expected}")
    if family == "ESTIMATE":
        histogram = _estimate(axis, rows[inner], _strings(keys.get("ErrorLabels", "")))
    elif family == "HISTO":
        width = axis.high - axis.low if axes == "D" else np.ones(len(axis))
        histogram = _density(axis, _table(rows[inner], 2), width)
    else:
        histogram = _profile(axis, _table(rows[inner], 6))
    if "MaskedBins" not in keys:
        return histogram
    listed = [int(word) for word in re.findall(r"\d+", keys["MaskedBins"])]
    masked = np.isin(np.arange(expected), listed)[inner]
    return replace(histogram, value=np.where(masked, np.nan, histogram.value), masked=masked)


@lru_cache(maxsize=256)
def _classify(kind: str) -> tuple[str, int, str, int]:
    """Return the family, the number of axes, the first axis's type letter and the version."""
    found = _KIND.fullmatch(kind.upper())
    if not found or found[1] not in ("HISTO", "PROFILE", "ESTIMATE", "SCATTER", "COUNTER"):
        raise UnsupportedObjectError(f"YODA_{kind} objects are not read")
    family, digit, letters, version = found.groups()
    dimension = len(letters.split(",")) if letters else int(digit or 0)
    dimension -= family == "SCATTER"
    if dimension > 1:
        raise UnsupportedObjectError("it has more than one axis; book its slices as 1D histograms")
    if int(version or 1) > 3:
        raise ValueError(f"format V{version} is newer than this reader; upgrade prof_hm")
    return family, dimension, letters or "D", int(version or (3 if letters else 1))


def _split(body: str, version: int) -> tuple[str, list[str], dict[str, str]]:
    """Return the annotations' text, the rows of numbers, and the lists such as ``Edges(A1)``."""
    fence = re.search(r"\n[ \t]*---[ \t]*\n", body)
    head, rest = (body[: fence.start()], body[fence.end() :]) if fence else ("", body)
    rows = [row for row in map(str.strip, rest.split("\n")) if row and row[0] != "#"]
    if version < 3:
        annotations = [] if fence else [row for row in rows if _OLD_ANNOTATION.match(row)]
        rows = [row for row in rows if row not in annotations]
        return head or "\n".join(annotations), rows, {}
    keys = {}
    while rows and ":" in rows[0]:
        key, _, value = rows.pop(0).partition(":")
        keys[key] = value
    return head, rows, keys


def _table(rows: list[str], least: int) -> Floats:
    cells = [row.split() for row in rows]
    if len({len(row) for row in cells}) > 1 or (cells and len(cells[0]) < least):
        raise ValueError(f"the row {min(rows, key=lambda r: len(r.split()))[:60]!r} is too short")
    return np.array(cells, dtype=float) if cells else np.empty((0, least))


@lru_cache(maxsize=4096)
def _strings(text: str) -> tuple[str, ...]:
    return tuple(re.sub(r"\\(.)", r"\1", s) if "\\" in s else s for s in _QUOTED.findall(text))


@lru_cache(maxsize=4096)
def _edges(text: str, letter: str) -> tuple[Floats, Floats, tuple[str, ...] | None]:
    if letter == "S":
        labels = _strings(text)
        at = np.arange(1.0, len(labels) + 1)
        return at, at, labels
    edges = np.array(text.strip(" \t[]").replace(",", " ").split(), dtype=float)
    if letter != "D":
        return edges, edges, None
    if not (edges[1:] >= edges[:-1]).all():
        raise ValueError("its edges do not rise")
    return edges[:-1], edges[1:], None


def _counted(path: str, count: int) -> Axis:
    at = np.arange(1.0, count + 1)
    return Axis(path, at, at)


def _symmetric(axis: Axis, value: Floats, error: Floats) -> Histogram:
    return Histogram(axis, value, error, error)


def _density(axis: Axis, sums: Floats, width: Floats) -> Histogram:
    value, error = (ratio(x, width, np.nan) for x in (sums[:, 0], np.sqrt(sums[:, 1])))
    return _symmetric(axis, value, error)


def _profile(axis: Axis, sums: Floats) -> Histogram:
    """Return the weighted mean and its standard error, which one entry leaves undefined."""
    w, w2, wy, wy2 = sums[:, 0], sums[:, 1], sums[:, 4], sums[:, 5]
    spare = np.where(np.isclose(w**2, w2, rtol=1e-5, atol=0), 0.0, w**2 - w2)
    variance = np.abs(ratio(wy2 * w - wy**2, spare, np.nan))
    return _symmetric(axis, ratio(wy, w, np.nan), np.sqrt(variance * ratio(w2, w**2, np.nan)))


def _old_binned(path: str, family: str, rows: list[str]) -> Histogram:
    if family == "ESTIMATE":
        raise ValueError("an Estimate needs format V3")
    table = _table([r for r in rows if not r.startswith(_OUTFLOWS)], 4 if family == "HISTO" else 8)
    axis = Axis(path, table[:, 0], table[:, 1])
    if family == "HISTO":
        return _density(axis, table[:, 2:], axis.high - axis.low)
    return _profile(axis, table[:, 2:])


def _estimate(axis: Axis, rows: list[str], labels: tuple[str, ...]) -> Histogram:
    columns = 1 + 2 * len(labels)
    # Infinity stands for an absent source here, because NaN means an error that is unknown.
    text = "\n".join(rows).replace("inf", "nan").replace("---", "inf")
    table = _table(text.split("\n") if rows else [], columns)
    if table.shape[1] != columns:
        raise ValueError(f"{table.shape[1]} columns for {len(labels)} error label(s)")
    shifts = table[:, 1:].reshape(len(table), len(labels), 2)
    absent = np.isinf(shifts)
    shifts[absent] = 0.0
    return estimate_from(axis, table[:, 0], labels, shifts, absent[..., 0] & absent[..., 1])


def estimate_from(
    axis: Axis, value: Floats, labels: tuple[str, ...], shifts: Floats, absent: Bools
) -> Histogram:
    """Total the sources, of shape ``(n_bins, n_sources, 2)`` and zero where ``absent``."""
    # A source written +e +e throughout is a symmetric error that lost its sign in conversion.
    unsigned = ((shifts[..., 0] == shifts[..., 1]) | np.isnan(shifts[..., 0])).all(axis=0)
    shifts[:, unsigned, 0] *= -1
    down, up = total_errors(shifts)
    if "" in labels:
        k = labels.index("")
        stated = total_errors(shifts[:, k : k + 1])
        down, up = np.where(absent[:, k], (down, up), stated)
    shifts[absent] = np.nan
    sources = {label: shifts[:, k] for k, label in enumerate(labels)}
    return Histogram(axis, np.where(np.isinf(value), np.nan, value), down, up, sources)


def _scatter(path: str, head: str, rows: list[str], dimension: int) -> Histogram:
    table = _table(rows, 3 + 3 * dimension)
    if dimension:
        x, minus, plus = table[:, :3].T
        axis = Axis(path, x - np.abs(minus), x + np.abs(plus), _labels(head, len(table)))
    else:
        axis = _counted(path, len(table))
    value, down, up = table[:, 3 * dimension : 3 * dimension + 3].T
    return Histogram(axis, value, np.abs(down), np.abs(up), _breakdown(head, len(table)))


def _labels(head: str, count: int) -> tuple[str, ...] | None:
    found = re.search(rf"^{LABELS_ANNOTATION}: (\[.*\])\s*$", head, re.MULTILINE)
    labels = tuple(map(str, json.loads(found[1]))) if found else ()
    return labels if found and len(labels) == count else None


def _breakdown(head: str, count: int) -> dict[str, Floats]:
    """Read YODA 1's ``{0: {stat: {dn: -1, up: 1}, ...}, ...}`` annotation."""
    found = _BREAKDOWN.search(head)
    sources: dict[str, Floats] = {}
    point = count
    for index, label, sides in _BREAKDOWN_ITEM.findall(found[1]) if found else ():
        if index:
            point = int(index)
        elif point < count and (pair := dict(re.findall(r"(dn|up):\s*([^,\s]+)", sides))):
            name = " ".join(label.split()).strip("\"'")
            shifts = sources.setdefault(name, np.full((count, 2), np.nan))
            shifts[point] = [float(pair.get(side, "0").strip("\"'") or 0) for side in ("dn", "up")]
    return sources
