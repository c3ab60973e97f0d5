"""Read and write YODA text files."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, Note
from prof_hm.core.histogram import Histogram
from prof_hm.formats.files import PathLike, open_text, write_files
from prof_hm.formats.yoda_objects import LABELS_ANNOTATION, UnsupportedObjectError, parse_object

_BEGIN, _END = "BEGIN YODA_", "END YODA_"
_CHUNK = 2**20
_OTHER_LINES = 1000
_REMEMBERED = 2**16  # paths, which every run repeats


@dataclass
class Contents:
    """The histograms read from a file, notes on those that cannot be, and the paths not wanted."""

    histograms: dict[str, Histogram] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@lru_cache(maxsize=_REMEMBERED)
def is_observable(path: str) -> bool:
    """Tell a result from Rivet's bookkeeping: ``/RAW``, ``/TMP`` and names that start with _."""
    name = path.partition("[")[0].rpartition("/")[2]
    return not (path.startswith(("/RAW/", "/TMP/")) or name.startswith("_"))


def read_yoda(file: PathLike, wanted: Callable[[str], bool] = is_observable) -> Contents:
    """Read the wanted objects of a YODA text file, plain or gzipped.

    The file is streamed and other objects are skipped unparsed, so memory follows what is kept.
    """
    contents, kept = Contents(), 0
    with np.errstate(invalid="ignore", over="ignore"):
        for kind, path, body in objects(file):
            if not wanted(path):
                contents.skipped.append(path)
                continue
            if path in contents.histograms:
                raise InputError(
                    f"{file}: {path} appears twice; merge files with rivet-merge, not by joining"
                )
            # An object has a line for each bin, and a few more.
            bins = kept + body.count("\n") - _OTHER_LINES
            limits.require_within(file, "bins", bins, limits.BINS, "select histograms with -w")
            try:
                contents.histograms[path] = parse_object(kind, path, body)
                kept += len(contents.histograms[path].value)
            except UnsupportedObjectError as error:
                contents.notes.append(Note("histogram", path, str(error)))
            except ValueError as error:
                raise InputError(
                    f"{file}: {path} is corrupt ({error}); make the file again or remove it"
                ) from error
    return contents


def objects(file: PathLike) -> Iterator[tuple[str, str, str]]:
    """Yield each object's type, path and text, and check that nothing else is in the file."""
    pieces = _pieces(file)
    _require_blank(next(pieces), file)
    for piece in pieces:
        start, end = piece.find("\n"), piece.rfind(_END)
        kind, path, family, usual_end = _opening(piece[: start if start >= 0 else 200])
        if not piece.endswith(usual_end):
            closing, _, after = piece[end + len(_END) :].partition("\n")
            if not 0 <= start < end or not closing.startswith(family):
                raise InputError(
                    f"{file}: truncated or corrupt, since {path[:80] or 'an object'} has no "
                    "END line; make the file again or remove it"
                )
            _require_blank(after, file)
        if not path and (named := re.search(r"^Path[:=] *(.+)", piece, re.MULTILINE)):
            path = named[1].strip()
        yield kind, path, piece[start:end]


@lru_cache(maxsize=_REMEMBERED)
def _opening(line: str) -> tuple[str, str, str, str]:
    """Return a BEGIN line's type and path, the type without its version, and YODA's own ending."""
    kind, path = [*line.split(None, 1), "", ""][:2]
    return kind, path.strip(), kind.partition("_V")[0], f"\n{_END}{kind}\n\n"


def _pieces(file: PathLike) -> Iterator[str]:
    """Yield the text before the first BEGIN, then the text after each."""
    rest, size, count = "", 0, 0
    with open_text(file) as stream:
        while chunk := stream.read(max(_CHUNK, len(rest))):
            size += len(chunk)
            *whole, rest = (rest + chunk).split(_BEGIN)
            yield from whole
            remedy, count = "is it a YODA file?", count + len(whole)
            limits.require_within(file, "objects", count, limits.YODA_OBJECTS, remedy)
            limits.require_within(file, "characters", size, limits.UNPACKED_CHARACTERS, remedy)
            limits.require_within(
                file, "characters in one object", len(rest), limits.YODA_OBJECT_CHARACTERS, remedy
            )
    yield rest


def _require_blank(text: str, file: PathLike) -> None:
    if stray := text.strip() and re.search(r"^[ \t]*[^#\s].{0,40}", text, re.MULTILINE):
        raise InputError(
            f"{file}: corrupt, or not YODA text in UTF-8: {stray[0]!r} stands outside any object; "
            "make the file again or remove it"
        )


def format_yoda(histograms: Iterable[Histogram], comments: Iterable[str] = ()) -> str:
    """Return one Scatter2D per histogram, in the V2 format that YODA 1.7 and later all read."""
    parts = [f"# {' '.join(comment.split())}\n" for comment in comments]
    for h in sorted(histograms, key=lambda h: h.path):
        axis = h.axis
        labels = f"{LABELS_ANNOTATION}: {json.dumps(axis.labels)}\n" if axis.labels else ""
        # An open-ended bin is drawn at its finite edge.
        low = np.where(np.isinf(axis.low), axis.high, axis.low)
        high = np.where(np.isinf(axis.high), low, axis.high)
        x = (low + high) / 2
        table = np.column_stack([x, x - low, high - x, h.value, h.down, h.up])
        rows = ("\t".join(["%.12e"] * 6) + "\n") * len(table) % tuple(table.ravel().tolist())
        parts.append(
            f"{_BEGIN}SCATTER2D_V2 {h.path}\nPath: {h.path}\nTitle: {h.path}\n{labels}"
            "Type: Scatter2D\n---\n# xval\t xerr-\t xerr+\t yval\t yerr-\t yerr+\n"
            f"{rows}{_END}SCATTER2D_V2\n\n"
        )
    return "".join(parts)


def write_yoda(histograms: Mapping[str, Histogram], file: PathLike) -> None:
    """Write histograms to a YODA file, gzipped if its name ends in ``.gz``."""
    write_files({Path(file): format_yoda(histograms.values())})


def format_counts(path: str, values: Floats, edges: Floats) -> str:
    """Return a Histo1D filled with the values."""
    place = np.searchsorted(edges, values, side="right")
    n, x, x2 = (np.bincount(place, values**k, len(edges) + 1) for k in range(3))
    sums = np.column_stack([n, n, x, x2, n])
    rows = [
        ("Total", "Total", sums.sum(axis=0)),
        ("Underflow", "Underflow", sums[0]),
        ("Overflow", "Overflow", sums[-1]),
    ]
    rows += [
        (f"{a:e}", f"{b:e}", row) for a, b, row in zip(edges, edges[1:], sums[1:], strict=False)
    ]
    table = "".join("\t".join([a, b, *(f"{v:e}" for v in row)]) + "\n" for a, b, row in rows)
    return (
        f"{_BEGIN}HISTO1D_V2 {path}\nPath: {path}\nType: Histo1D\n---\n{table}{_END}HISTO1D_V2\n\n"
    )
