"""The text of ipol files: Professor's header, and its polynomials. `ipol_records` has our body."""

import hashlib
import json
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.version import VERSION
from prof_hm.formats.files import PathLike, open_text
from prof_hm.formats.records import FORMAT_VERSION, one_line, require_readable

Line = TypeVar("Line", bound=Sized)

CLASSIC_FORMAT = "binned 3"
OWN_FORMAT = "prof_hm"
OWN_KEY = "ProfHM"
_CHECKSUM = "Checksum"
_LONGEST_LINE = 2**29


def format_header(space: Space, runs: Runs, own: Mapping[str, Any], *, classic: bool) -> str:
    """Return Professor's keys, then ours as one line of JSON, then the ``---`` line."""
    keys = {
        "Summary": own.get("summary", ""),
        "DataDir": own.get("data_dir", ""),
        "ProfVersion": f"prof_hm-{VERSION}",
        "Date": time.strftime("%Y-%m-%d %H:%M:%S"),
        "DataFormat": CLASSIC_FORMAT if classic else f"{OWN_FORMAT} {FORMAT_VERSION}",
        "ParamNames": " ".join(space.names),
        "Dimension": len(space),
        "MinParamVals": _words(space.low),
        "MaxParamVals": _words(space.high),
        "DoParamScaling": 1,
        "NumInputs": len(runs),
        "Runs": " ".join(runs.names),
        OWN_KEY: one_line(own),
    }
    header = {key: " ".join(str(value).splitlines()) for key, value in keys.items()}
    header |= {} if classic else {_CHECKSUM: _checksum(header)}
    return "".join(f"{key}: {value}\n" for key, value in header.items()) + "---\n"


def _checksum(header: Mapping[str, str]) -> str:
    """Hash a header as it is read, without comments and without the date, which never repeats."""
    lines = (
        f"{key}:{x.strip()}\n" for key, x in header.items() if key[:1] not in "#" and key != "Date"
    )
    text = "".join(lines).encode(errors="surrogateescape").decode(errors="replace")
    return f"sha256 {hashlib.sha256(text.encode()).hexdigest()}"


def _words(values: Floats) -> str:
    return " ".join(map(repr, values.tolist()))


@dataclass(frozen=True)
class IpolFile:
    """An open file: Professor's keys, our ``own``, and the ``lines`` after the header."""

    path: PathLike
    header: dict[str, str]
    own: dict[str, Any]
    lines: Iterator[str]


def within_limits(lines: Iterable[Line], path: PathLike) -> Iterator[Line]:
    """Yield a file's lines, and refuse it once it is too large."""
    size, remedy = 0, "is it an ipol file?"
    for count, line in enumerate(lines):
        size += len(line)
        limits.require_within(path, "characters in a line", len(line), _LONGEST_LINE, remedy)
        limits.require_within(path, "lines", count, 4 * limits.BINS, remedy)
        limits.require_within(path, "characters", size, 4 * limits.UNPACKED_CHARACTERS, remedy)
        yield line


def _text_lines(path: PathLike) -> Iterator[str]:
    with open_text(path) as stream:
        yield from iter(lambda: stream.readline(_LONGEST_LINE + 1), "")


def open_ipol(path: PathLike) -> IpolFile:
    """Read and check a file up to its ``---`` line."""
    lines = within_limits(_text_lines(path), path)
    header: dict[str, str] = {}
    for line in lines:
        key, colon, value = line.partition(":")
        if not colon and line.strip() and not line.startswith("#"):
            break
        header[key.strip()] = value.strip()
    if "ParamNames" not in header or "DataFormat" not in header:
        raise InputError(
            f"{path}: not an ipol file, or its header is cut; make one with prof-hm-ipol"
        )
    count = len(header["ParamNames"].split())
    limits.require_within(path, "parameters", count, limits.PARAMETERS, "is it an ipol file?")
    family, _, version = header["DataFormat"].partition(" ")
    if family == OWN_FORMAT:
        require_readable({"format_version": int(version)}, path)
    elif header["DataFormat"] != CLASSIC_FORMAT:
        raise InputError(
            f"{path}: DataFormat {header['DataFormat']!r} does not say how its polynomials are "
            "scaled; run prof-hm-ipol on the runs again"
        )
    own = json.loads(header.get(OWN_KEY, "{}"))
    if own:
        require_readable(own, path)
    stated = header.pop(_CHECKSUM, None)
    if family == OWN_FORMAT and (stated or int(version) > 4) and stated != _checksum(header):
        raise ValueError("its header's checksum does not match")
    return IpolFile(path, header, own, lines)


def floats(value: Any) -> Floats:
    """Read JSON numbers, with null as NaN."""
    return np.array(value, dtype=float)


def levels_from(own: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    """Return the allowed values of each whole-number parameter, from a header's own key."""
    return {name: tuple(map(int, values)) for name, values in own.get("levels", {}).items()}


def axis_record(axis: Axis) -> dict[str, Any]:
    """Describe an axis in JSON."""
    return {"path": axis.path, "low": axis.low, "high": axis.high, "labels": axis.labels}


def axis_from(record: Mapping[str, Any]) -> Axis:
    """Undo `axis_record`; a null edge is an open end."""
    low, high = floats(record["low"]), floats(record["high"])
    low[np.isnan(low)], high[np.isnan(high)] = -np.inf, np.inf
    return Axis(record["path"], low, high, record["labels"] and tuple(record["labels"]))


@dataclass(frozen=True, eq=False)
class Piece:
    """The polynomials of ``bins`` that share an order and a box: their ``val:`` or ``err:`` lines.

    The box is in the parameters' own units in a classic file, and in unit coordinates elsewhere.
    """

    bins: Ints
    order: int
    low: Floats
    high: Floats
    coefficients: Floats


def format_classic(
    binning: Binning, values: Sequence[Piece], errors: Sequence[Piece]
) -> Iterator[str]:
    """Yield Professor's lines for each bin that has a polynomial."""
    by_bin = [
        {b: (p, row) for p in side for b, row in zip(p.bins.tolist(), p.coefficients, strict=True)}
        for side in (values, errors)
    ]
    low, high = (np.concatenate([getattr(a, e) for a in binning.axes]) for e in ("low", "high"))
    for b, name in enumerate(binning.names()):
        if b in by_bin[0]:
            yield f"{name} {low[b]:.12e} {high[b]:.12e}\n"
            for key, side in zip(("val", "err"), by_bin, strict=True):
                if b in side:
                    p, row = side[b]
                    box = _words(np.concatenate([p.low, p.high]))
                    yield f"  {key}: {len(p.low)} {p.order} {_words(row)}  {box}\n"


def read_classic(
    lines: Iterator[str], dimension: int, known: Sequence[Axis] = ()
) -> tuple[Binning, list[Piece], list[Piece]]:
    """Read Professor's lines. ``known`` axes add what they cannot say: labels and unfitted bins."""
    edges: dict[str, dict[int, tuple[float, float]]] = {}
    found: dict[str, dict[tuple[str, int], tuple[int, Floats]]] = {"val:": {}, "err:": {}}
    key = None
    for line in lines:
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        if not line.endswith("\n"):
            raise ValueError("its last line is cut")
        if words[0] not in found:
            name, low, high = line.rsplit(None, 2)
            path, _, n = name.strip().rpartition("#")
            key = path, int(n)
            if key[1] in edges.setdefault(path, {}):
                raise ValueError(f"it has {name.strip()} twice")
            edges[path][key[1]] = float(low), float(high)
            continue
        order, numbers = int(words[2]), np.array(words[3:], dtype=float)
        count = math.comb(dimension + min(order, 99), dimension) + 2 * dimension
        if key is None or int(words[1]) != dimension or len(numbers) != count:
            raise ValueError(
                f"the {words[0]} line of {key} has {len(numbers)} numbers, not {count}"
            )
        found[words[0]][key] = order, numbers
    if not edges or len(found["val:"]) != sum(map(len, edges.values())):
        raise ValueError("a bin has no val: line" if edges else "it has no bins")
    if not known and 0 < len(found["err:"]) < len(found["val:"]) and key not in found["err:"]:
        raise ValueError("its last bin has no err: line")

    axes = list(known)
    for path in () if known else sorted(edges):
        numbers_, bounds = zip(*sorted(edges[path].items()), strict=True)
        lows, highs = np.array(bounds).T
        axes.append(Axis(path, lows, highs, None, np.array(numbers_)))
    binning = Binning(tuple(axes))
    place = {(a.path, n): at.start + i for a, at in binning for i, n in enumerate(a.index.tolist())}

    def pieces(side: Mapping[tuple[str, int], tuple[int, Floats]]) -> Iterator[Piece]:
        groups: dict[tuple[int, bytes], dict[int, Floats]] = {}
        for key, (order, x) in side.items():
            groups.setdefault((order, x[-2 * dimension :].tobytes()), {})[place[key]] = x
        for (order, _), rows in groups.items():
            x, low, high = np.hsplit(np.array([*rows.values()]), [-2 * dimension, -dimension])
            yield Piece(np.array([*rows]), order, low[0], high[0], x.copy())

    return binning, [*pieces(found["val:"])], [*pieces(found["err:"])]
