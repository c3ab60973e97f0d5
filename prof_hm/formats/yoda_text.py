"""Read and write YODA text files."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.core.histogram import Histogram
from prof_hm.formats.contents import REMEMBERED, Contents
from prof_hm.formats.files import PathLike, open_text
from prof_hm.formats.outputs import sealed, write_file
from prof_hm.formats.yoda_objects import LABELS_ANNOTATION, add_object

_BEGIN, _END = "BEGIN YODA_", "END YODA_"
_ANY_BEGIN = re.compile(r"BEGIN[ \t]+YODA_")
_END_LINE = re.compile(r"\n[ \t#]*END[ \t]+YODA_(\S*)[^\n]*")
_PATH = re.compile(r"(?:^[^\n]*\n[ \t]+|\n)Path[ \t]*[:=](.*)")
_STRAY = re.compile(r"^[ \t]*([^#\s].{0,40})", re.MULTILINE)
_CHUNK = 2**20
_OTHER_LINES = 1000  # an object has a line for each bin, and a few more


def scan_yoda(contents: Contents, wanted: Callable[[str], bool]) -> None:
    """Read the wanted objects of a YODA text file, plain or gzipped.

    The file is streamed and other objects are skipped unparsed, so memory follows what is kept.
    """
    pieces = _pieces(contents.file)
    outside, path, ended = next(pieces), None, True
    _list_stray(contents, outside)
    for piece in pieces:
        start = piece.find("\n")
        kind, path, usual_path, usual_ends = _opening(piece[: start if start >= 0 else 200])
        if not piece.startswith(usual_path, piece.rfind("\nPath", 0, piece.find("\n---"))):
            path = _annotated_path(contents, piece, path)
        if not (needed := wanted(path)) and piece.endswith(usual_ends):
            contents.skipped.append(path)
            outside, ended = "", True
            continue
        end = _END_LINE.search(piece, piece.rfind("\n", 0, piece.find("END")))
        outside, ended = piece[end.end() :] if end else "", bool(end)
        if not end:
            if needed:
                contents.corrupt(path, "it has no END line")
            else:
                contents.blemish("an object that is not used has no END line", path[:80])
            continue
        if end[1].partition("_V")[0] != (family := kind.partition("_V")[0]):
            ended = bool(outside) or not family.startswith(end[1].removesuffix("_"))
            contents.blemish("an END line names another type", path)
        _list_stray(contents, outside)
        if needed:
            contents.require_room(piece.count("\n") - _OTHER_LINES)
            add_object(contents, kind, path, piece[start : end.start() + 1])
        else:
            contents.skipped.append(path)

    last_line = outside.rpartition("\n")[2].lstrip("# ")
    if path is None and _STRAY.search(outside):
        cause = "corrupt, or not YODA text in UTF-8, since it holds no object"
    elif not ended:
        cause = f"truncated, since {(path or 'an object')[:80]} has no END line"
    elif "\0" in outside or (last_line and _BEGIN.startswith(last_line)):
        cause = f"truncated after {path or 'its start'}"
    else:
        contents.empty = path is None
        return
    contents.damage = InputError(f"{contents.file}: {cause}; make the file again or remove it")


@lru_cache(maxsize=REMEMBERED)
def _opening(line: str) -> tuple[str, str, str, tuple[str, ...]]:
    """Return a BEGIN line's type and path, and the Path and END lines that YODA writes with it."""
    kind, path = [*line.split(None, 1), "", ""][:2]
    path = _rooted(path.strip())
    return kind, path, f"\nPath: {path}\n", tuple(f"\n{_END}{kind}" + "\n" * n for n in (3, 2, 1))


def _rooted(path: str) -> str:
    return f"/{path}" if path and path[0] != "/" else path


def _annotated_path(contents: Contents, piece: str, begun: str) -> str:
    """Return an object's name: its last Path annotation, or else what its BEGIN line says."""
    found = _PATH.findall(piece.partition("\n---")[0])
    text = found[-1].strip() if found else ""
    if text == begun:
        return begun
    quoted = re.match(r"""(["'])(.*)\1""", text)
    path = _rooted(quoted[2] if quoted else re.split(r"\s#", text)[0].strip()) or begun
    if begun not in ("", path):
        contents.blemish("BEGIN and Path lines differ, and Path is used", path)
    return path


def _list_stray(contents: Contents, text: str) -> None:
    if stray := text.strip() and _STRAY.search(text):
        contents.blemish("text outside any object is ignored", repr(stray[1]))


def _pieces(file: PathLike) -> Iterator[str]:
    """Yield the text before the first BEGIN, then the text after each."""
    rest, size, count = "", 0, 0
    with open_text(file) as stream:
        while chunk := stream.read(max(_CHUNK, len(rest))):
            size += len(chunk)
            *whole, rest = _ANY_BEGIN.split(rest + chunk)
            yield from whole
            remedy, count = "is it a YODA file?", count + len(whole)
            limits.require_within(file, "objects", count, limits.YODA_OBJECTS, remedy)
            limits.require_within(file, "characters", size, limits.UNPACKED_CHARACTERS, remedy)
            largest = limits.YODA_OBJECT_CHARACTERS
            limits.require_within(file, "characters in one object", len(rest), largest, remedy)
    yield rest


def format_yoda(histograms: Iterable[Histogram], comments: Iterable[str] = ()) -> str:
    """Return one Scatter2D per histogram, in the V2 format that YODA 1.7 and later all read."""
    parts = [f"# {' '.join(comment.split())}\n" for comment in comments]
    for h in sorted(histograms, key=lambda h: h.path):
        axis = h.axis
        labels = f"{LABELS_ANNOTATION}: {json.dumps(axis.labels)}\n" if axis.labels else ""
        low, high = axis.finite_edges()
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
    """Write histograms to a YODA file.

    Parameters
    ----------
    histograms
        By path, or as a list.
    file
        It is gzipped if its name ends in ``.gz``. Only a file that this function wrote is replaced.

    Examples
    --------
    >>> prof_hm.write_yoda(prof_hm.predict("ipol.dat", "tunes"), "tune.yoda.gz")
    >>> len(prof_hm.read_histograms("tune.yoda.gz").histograms)
    3
    """
    kind = "data" if any(h.path.startswith("/REF") for h in histograms.values()) else "histograms"
    write_file(file, kind, sealed(format_yoda(histograms.values()), kind))


def format_counts(path: str, values: Floats, edges: Floats) -> str:
    """Return a Histo1D filled with the values."""
    place = np.searchsorted(edges, values, side="right")
    n, x, x2 = (np.bincount(place, values**k, len(edges) + 1) for k in range(3))
    sums = np.column_stack([n, n, x, x2, n])
    outflows = {"Total": sums.sum(axis=0), "Underflow": sums[0], "Overflow": sums[-1]}
    rows = [(f"{name}\t{name}", row) for name, row in outflows.items()]
    rows += zip((f"{a:e}\t{b:e}" for a, b in pairwise(edges)), sums[1:-1], strict=True)
    table = "".join("\t".join([bounds, *(f"{v:e}" for v in row)]) + "\n" for bounds, row in rows)
    head = f"{_BEGIN}HISTO1D_V2 {path}\nPath: {path}\nType: Histo1D\n"
    return f"{head}---\n{table}{_END}HISTO1D_V2\n\n"
