"""Turn the text of one YODA object, of any generation, into a histogram."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

import numpy as np

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.core.binning import Axis
from prof_hm.core.histogram import Histogram, total_errors
from prof_hm.formats.contents import REMEMBERED, Contents

LABELS_ANNOTATION = "BinLabels"

_KIND = re.compile(r"(?:BINNED)?([A-Z]+?)(?:(\d)D|<([A-Z,]+)>)?(?:_V(\d{1,9}))?")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_OLD_ANNOTATION = re.compile(r"[A-Za-z_][^=:#]*[=:]")
_FENCE = re.compile(r"\n[ \t]*---[ \t]*\n")
_USUAL = re.compile(
    r'\n---\nEdges\(A1\):(.*)\nErrorLabels: \["([^"\\\n]+)"\]\n#.*\n'
    r"((?:[-+.\w]++[ \t]++[-+.\w]++[ \t]++[-+.\w]++[ \t]*+\n)++)",
    re.ASCII,
)
_OUTFLOWS = ("Total", "Underflow", "Overflow")
_BREAKDOWN = re.compile(r"^ErrorBreakdown[:=](.*(?:\n[ \t].*)*)", re.MULTILINE)
_BREAKDOWN_ITEM = re.compile(
    r"""[{,]\s*(?:(\d+):\s*(?=\{\s*(?!dn:|up:))|("[^"]*"|'[^']*'|[^{},]*?):\s*\{([^{}]*)\})"""
)


Blemish = Callable[[str], None]


@dataclass(frozen=True)
class Kind:
    """An object's type. ``axes`` has a letter for each: D continuous, I whole numbers, S labels."""

    family: str
    axes: tuple[str, ...]
    version: int


@lru_cache(maxsize=256)
def kind_of(name: str) -> Kind | None:
    """Read a type such as ``HISTO1D_V2`` or ``BinnedEstimate<i,s>``, or return None."""
    found = _KIND.fullmatch(name.upper())
    if not found or found[1] not in ("HISTO", "PROFILE", "ESTIMATE", "SCATTER", "COUNTER"):
        return None
    family, digit, letters, version = found.groups()
    axes = letters.split(",") if letters else "D" * (int(digit or 0) - (family == "SCATTER"))
    return Kind(family, tuple(axes), int(version or (3 if letters else 1)))


def add_object(contents: Contents, name: str, path: str, body: str) -> None:
    """Add what stands between ``BEGIN YODA_<name>`` and ``END``, or say why it cannot be."""
    if (kind := kind_of(name)) is None:
        contents.leave_out(path, f"YODA_{name} objects are not read")
    elif len(kind.axes) > 1:
        contents.leave_out(path, "it has more than one axis; book its slices as 1D histograms")
    else:
        try:
            histogram = _parse(kind, path, body, lambda what: contents.blemish(what, path))
        except (ValueError, RecursionError) as error:
            contents.corrupt(path, error)
        else:
            # An object whose every line is commented out must not replace its successor.
            if len(histogram.value) or path not in contents.histograms:
                contents.add(histogram)


def _parse(kind: Kind, path: str, body: str, blemish: Blemish) -> Histogram:
    """Raise ValueError if the object is malformed."""
    if kind.version > 3:
        raise ValueError(f"format V{kind.version} is newer than this reader; upgrade prof_hm")
    if kind.family == "ESTIMATE" and kind.version == 3 and (found := _usual(kind, path, body)):
        return found
    head, rows, keys = _split(body, kind.version)
    if kind.family == "SCATTER":
        return _scatter(path, head, _table(rows, 3 + 3 * len(kind.axes), blemish), blemish)
    if kind.family == "COUNTER":
        table = _table(rows, 3, blemish, least=2)
        return density_from(_counted(path, len(table)), table, 1.0)
    if kind.version < 3:
        if kind.family == "ESTIMATE":
            raise ValueError("an Estimate needs format V3")
        table = _sums(kind, [row for row in rows if not row.startswith(_OUTFLOWS)], 2, blemish)
        axis = Axis(path, table[:, 0], table[:, 1])
        return _from_sums(kind, axis, table[:, 2:])
    if not kind.axes:
        axis, inner, expected = _counted(path, 1), slice(0, 1), 1
    else:
        if "Edges(A1)" not in keys:
            raise ValueError("no Edges(A1) line")
        axis = _axis(path, keys["Edges(A1)"], kind.axes[0])
        inner, expected = slice(1, len(axis) + 1), len(axis) + (2 if kind.axes == ("D",) else 1)
    if len(rows) != expected and len(axis):
        raise ValueError(f"{len(rows)} rows where its {len(axis)} bins need {expected}")
    if kind.family == "ESTIMATE":
        histogram = _estimate(axis, rows[inner], _strings(keys.get("ErrorLabels", "")), blemish)
    else:
        histogram = _from_sums(kind, axis, _sums(kind, rows[inner], 0, blemish))
    if "MaskedBins" not in keys:
        return histogram
    listed = [int(word) for word in re.findall(r"\d+", keys["MaskedBins"])]
    masked = np.isin(np.arange(expected), listed)[inner]
    return replace(histogram, value=np.where(masked, np.nan, histogram.value), masked=masked)


def _usual(kind: Kind, path: str, body: str) -> Histogram | None:
    """Read an estimate as Rivet writes nearly all: with one symmetric error in every bin.

    This takes a third of the time of the general way, which reads all else.
    """
    fence = _FENCE.search(body)
    if not (kind.axes and fence and (found := _USUAL.fullmatch(body, fence.start()))):
        return None
    axis, words = _axis(path, found[1], kind.axes[0]), found[3].split()
    inner = words[3 : 3 + 3 * len(axis)]
    if len(words) != len(inner) + (6 if kind.axes == ("D",) else 3) or len(inner) < 3 * len(axis):
        return None
    table = np.array(inner, dtype=float).reshape(-1, 3) if "---" not in inner else None
    if table is None or np.count_nonzero(table[:, 1] + table[:, 2] + 0 * table[:, 0]):
        return None  # a source is absent or lopsided, or a number is not finite
    error = np.abs(table[:, 2])
    return Histogram(axis, table[:, 0], error, error, {found[2]: table[:, 1:]})


def _split(body: str, version: int) -> tuple[str, list[str], dict[str, str]]:
    """Return the annotations' text, the rows of numbers, and the lists such as ``Edges(A1)``."""
    fence = _FENCE.search(body)
    head, rest = (body[: fence.start()], body[fence.end() :]) if fence else ("", body)
    stripped = map(str.strip, rest.split("\n"))
    rows = [row for row in stripped if row and row[0] != "#" and row != "---"]
    if version < 3:
        annotations = [] if fence else [row for row in rows if _OLD_ANNOTATION.match(row)]
        rows = rows if fence else [row for row in rows if not _OLD_ANNOTATION.match(row)]
        return head or "\n".join(annotations), rows, {}
    keys = {}
    while rows and ":" in rows[0].partition("#")[0]:
        key, _, value = rows.pop(0).partition(":")
        keys[key] = value
    return head, rows, keys


def _table(rows: list[str], columns: int, blemish: Blemish, least: int = 0) -> Floats:
    """Read rows of numbers. A table may lack its last columns, down to ``least``, but not a row."""
    cells = [(row.partition("#")[0] if "#" in row else row).split() for row in rows]
    if not cells:
        return np.empty((0, columns))
    lengths = set(map(len, cells))
    if min(lengths) < (least if least and len(lengths) == 1 else columns):
        shortest = min(cells, key=len)
        raise ValueError(f"the row {' '.join(shortest)[:60]!r} is too short")
    if max(lengths) > columns:
        blemish("what follows the last column is ignored")
        cells = [row[:columns] for row in cells]
    return np.fromiter(map(float, chain.from_iterable(cells)), float).reshape(len(cells), -1)


def _sums(kind: Kind, rows: list[str], edges: int, blemish: Blemish) -> Floats:
    columns, least = (5, 2) if kind.family == "HISTO" else (7, 6)
    # From V3 on, a profile also keeps the sum of w x y.
    columns += kind.family == "PROFILE" and any(len(row.split()) > edges + 7 for row in rows[:1])
    return _table(rows, edges + columns, blemish, edges + least)


def _from_sums(kind: Kind, axis: Axis, sums: Floats) -> Histogram:
    if kind.family == "PROFILE":
        return profile_from(axis, *sums.T[[0, 1, 4, 5]])
    return density_from(axis, sums, axis.high - axis.low if kind.axes == ("D",) else 1.0)


@lru_cache(maxsize=4096)
def _strings(text: str) -> tuple[str, ...]:
    return tuple(re.sub(r"\\(.)", r"\1", s) if "\\" in s else s for s in _QUOTED.findall(text))


@lru_cache(maxsize=REMEMBERED)
def _axis(path: str, text: str, letter: str) -> Axis:
    if letter == "S":
        labels = _strings(text)
        at = np.arange(1.0, len(labels) + 1)
        return Axis(path, at, at, labels)
    edges = np.array(text.strip(" \t[]").replace(",", " ").split(), dtype=float)
    if letter != "D":
        return Axis(path, edges, edges)
    if not (edges[1:] >= edges[:-1]).all():
        raise ValueError("its edges do not rise")
    return Axis(path, edges[:-1], edges[1:])


def _counted(path: str, count: int) -> Axis:
    at = np.arange(1.0, count + 1)
    return Axis(path, at, at)


def density_from(axis: Axis, sums: Floats, width: Floats | float) -> Histogram:
    """Divide by the widths. The first two columns are the sums of weights and of their squares."""
    widths = np.full(len(axis), width)
    value, error = (ratio(x, widths, np.nan) for x in (sums[:, 0], np.sqrt(sums[:, 1])))
    return Histogram(axis, value, error, error)


def profile_from(axis: Axis, w: Floats, w2: Floats, wy: Floats, wy2: Floats) -> Histogram:
    """Return the weighted mean and its standard error, which one entry leaves undefined."""
    spare = np.where(np.isclose(w**2, w2, rtol=1e-5, atol=0), 0.0, w**2 - w2)
    error = np.sqrt(np.abs(ratio(wy2 * w - wy**2, spare, np.nan)) * ratio(w2, w**2, np.nan))
    return Histogram(axis, ratio(wy, w, np.nan), error, error)


def _estimate(axis: Axis, rows: list[str], labels: tuple[str, ...], blemish: Blemish) -> Histogram:
    columns = 1 + 2 * len(labels)

    def check_rest(what: str) -> None:
        if any(set(row.partition("#")[0].split()[columns:]) - {"---"} for row in rows):
            raise ValueError(f"it has more errors than its {len(labels)} error label(s)")
        blemish(what)

    # Infinity stands for an absent source here, because NaN means an error that is unknown.
    text = "\n".join(rows).lower().replace("infinity", "nan").replace("inf", "nan")
    text = text.replace("---", "inf")
    table = _table(text.split("\n") if rows else [], columns, check_rest)
    shifts = table[:, 1:].reshape(len(table), len(labels), 2)
    absent = np.isinf(shifts)
    shifts[absent] = 0.0
    return estimate_from(axis, table[:, 0], labels, shifts, absent[..., 0] & absent[..., 1])


def estimate_from(
    axis: Axis, value: Floats, labels: tuple[str, ...], shifts: Floats, absent: Bools
) -> Histogram:
    """Total the sources, of shape ``(n_bins, n_sources, 2)`` and zero where ``absent``."""
    # A source written +e +e throughout is a symmetric error that lost its sign in conversion.
    first = shifts[..., 0]
    if np.count_nonzero(alike := (first == shifts[..., 1]) | np.isnan(first)) >= len(first):
        first[:, alike.all(axis=0)] *= -1
    down, up = total_errors(shifts)
    if "" in labels:
        k = labels.index("")
        stated = total_errors(shifts[:, k : k + 1])
        down, up = np.where(absent[:, k], (down, up), stated)
    if np.count_nonzero(absent):
        shifts[absent] = np.nan
    sources = {label: shifts[:, k] for k, label in enumerate(labels)}
    return Histogram(axis, np.where(np.isinf(value), np.nan, value), down, up, sources)


def _scatter(path: str, head: str, table: Floats, blemish: Blemish) -> Histogram:
    if table.shape[1] > 3:
        x, minus, plus = table[:, :3].T
        axis = Axis(path, x - np.abs(minus), x + np.abs(plus), _labels(head, len(table)))
    else:
        axis = _counted(path, len(table))
    try:
        sources = _breakdown(head, len(table))
    except ValueError:
        blemish("an ErrorBreakdown that cannot be read is ignored")
        sources = {}
    value, down, up = table[:, -3:].T
    return Histogram(axis, value, np.abs(down), np.abs(up), sources)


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
