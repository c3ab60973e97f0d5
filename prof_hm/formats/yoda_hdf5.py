"""YODA's HDF5 files, through h5py.

``aoinfo`` holds each object's path and type, and ``content`` a padded row of its numbers. The
edges of all objects follow each other in ``edges_d``, ``edges_i`` and ``edges_s``, by type.
``sizeinfo`` has two sizes for each object, then a counted list with the length of each estimate's
source record, and then for each object its counts of edges, its masked bins and that record.

Each object is rendered as YODA text, so that one reader decides what it means.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, optional_import
from prof_hm.formats import hdf5
from prof_hm.formats.contents import Contents
from prof_hm.formats.yoda_objects import Kind, add_object, kind_of

_VERSION = 1
_MOST_NUMBERS = 20 * limits.BINS  # in one array, or in one object
# Where the text's columns are among a bin's stored sums, which have all of sumW before sumW2.
_COLUMNS = {"COUNTER": [0, 1, 2], "HISTO": [0, 2, 1, 3, 4], "PROFILE": [0, 3, 1, 4, 2, 5, 7]}


class _Queue:
    """A sequence that is used up from its start."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items, self.used = items, 0

    def take(self, count: int) -> Sequence[Any]:
        self.used += count
        if count < 0 or self.used > len(self.items):
            raise ValueError("its sizes do not fit its arrays")
        return self.items[self.used - count : self.used]

    def counted(self) -> Sequence[Any]:
        """Take a count, and then as many items."""
        return self.take(self.take(1)[0])

    def __bool__(self) -> bool:
        return self.used < len(self.items)


def scan_yoda_hdf5(contents: Contents, wanted: Callable[[str], bool]) -> None:
    """Read the wanted objects of a ``.yoda.h5`` file."""
    h5py = optional_import("h5py", f"reading {contents.file}")

    def scanned() -> tuple[Contents, Exception | None]:
        try:
            with open(contents.file, "rb") as stream, h5py.File(stream, "r") as top:
                _scan(top, contents, wanted)
        except hdf5.FAULTS as error:  # what came before it tells whose data the file holds
            return contents, error
        return contents, None

    try:
        found, fault = hdf5.isolated(scanned, contents.file)
        vars(contents).update(vars(found))
        if fault:
            raise fault
    except hdf5.FAULTS as error:
        raise InputError(
            f"{contents.file}: truncated, or not YODA's HDF5 ({str(error)[:100]}); "
            "make it again, or use its text form"
        ) from error


def _scan(top: Any, contents: Contents, wanted: Callable[[str], bool]) -> None:
    def within_limit(count: int) -> None:
        remedy = "is it a YODA file?"
        limits.require_within(contents.file, "numbers", count, _MOST_NUMBERS, remedy)

    def listed(name: str) -> list[Any]:
        within_limit(top[name].size)
        items = top[name][:].tolist()
        return [x.decode(errors="replace") if isinstance(x, bytes) else x for x in items]

    if (version := top["aoinfo"].attrs["meta"][0]) > _VERSION:
        raise ValueError(f"version {version} is newer than this reader")
    names, layout, content = listed("aoinfo"), _Queue(listed("sizeinfo")), top["content"]
    if 2 * len(content) != len(names):
        raise ValueError("it has not one row for each object")
    within_limit(content.shape[1])
    sizes, record_sizes = set(layout.take(len(names))), _Queue(layout.counted())
    labels = listed("labels") if "labels" in top else []
    edges = {name[6:].upper(): _Queue(listed(name)) for name in top if name.startswith("edges_")}
    for row, (path, name) in enumerate(zip(names[::2], names[1::2], strict=True)):
        if (kind := kind_of(name)) is None:
            raise ValueError(f"{path} is a {name}")
        binned = kind.axes and kind.family != "SCATTER"
        axes = [edges[x].take(layout.take(1)[0]) for x in kind.axes] if binned else []
        masked = layout.counted() if binned else []
        record = layout.take(record_sizes.take(1)[0]) if kind.family == "ESTIMATE" else []
        if not wanted(path):
            contents.skipped.append(path)
            continue
        lines: list[str] = []
        if len(kind.axes) < 2:
            numbers = np.array(content[row], dtype=float)
            if kind.family == "ESTIMATE":
                lines, size = _estimate(numbers, _Queue(record), labels)
            else:
                lines, size = _sums(kind, numbers, axes)
            if size not in sizes:
                raise ValueError(f"the size of {path} does not fit its bins")
            lines = [*_keys(axes, masked), *lines]
        add_object(contents, f"{name}_V3", path, "\n".join(["", "---", *lines]))
    if layout or record_sizes or any(edges.values()):
        raise ValueError("its sizes do not fit its arrays")


def _list(items: Sequence[Any]) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": " "})
    words = (f'"{x.translate(escapes)}"' if isinstance(x, str) else repr(x) for x in items)
    return f"[{', '.join(words)}]"


def _inner(edges: Sequence[Any]) -> list[Any]:
    return [x for x in edges if x not in (-np.inf, np.inf)]


def _keys(axes: Sequence[Sequence[Any]], masked: Sequence[int]) -> Iterator[str]:
    yield from (f"Edges(A1): {_list(_inner(edges))}" for edges in axes)
    if masked:
        yield f"MaskedBins: {_list(masked)}"


def _sums(kind: Kind, numbers: Floats, axes: Sequence[Sequence[Any]]) -> tuple[list[str], int]:
    """Return the rows of anything but an estimate, and how many numbers they took."""
    if kind.family == "SCATTER":  # a point has its coordinates, and then a pair of errors for each
        n = len(kind.axes) + 1
        columns = [k for i in range(n) for k in (i, n + 2 * i, n + 2 * i + 1)]
        count = -(-len(np.trim_zeros(numbers, "b")) // len(columns))
    else:
        columns, count = _COLUMNS[kind.family], len(_inner(axes[0])) + 1 if axes else 1
    width = max(columns) + 1
    table = numbers[: count * width].reshape(count, width)[:, columns]
    return [" ".join(map(repr, row)) for row in table.tolist()], count * width


def _estimate(numbers: Floats, record: _Queue, labels: Sequence[str]) -> tuple[list[str], int]:
    """A bin has its value, a count of sources and their shifts; the record says which they are."""
    content, bins = _Queue(numbers.tolist()), []
    while record:
        sources, (value, count) = record.counted(), content.take(2)
        if count != len(sources):
            raise ValueError("its error sources do not fit their labels")
        bins.append((value, {k: " ".join(map(repr, content.take(2))) for k in sources}))
    used = sorted({k for _, shifts in bins for k in shifts})
    rows = [" ".join([repr(x), *(shifts.get(k, "--- ---") for k in used)]) for x, shifts in bins]
    return [f"ErrorLabels: {_list([labels[k] for k in used])}", *rows], content.used
