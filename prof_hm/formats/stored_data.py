"""Data that existed only in memory, kept beside a result with every digit and error source."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from prof_hm.core.binning import Axis
from prof_hm.core.histogram import Histogram
from prof_hm.core.target import Reference
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.ipol import axis_from, floats
from prof_hm.formats.records import Provenance, notes_of, one_line, opened_record

STORED_DATA = "tune-data.json"


def format_stored_data(data: Reference) -> str:
    """Return the text of the file. It names no command, so that equal data have equal hashes."""
    origin = Provenance(command="").record("data", data.notes)
    return one_line({**origin, "histograms": data.histograms}) + "\n"


def _axis(record: Mapping[str, Any]) -> Axis:
    if record["numbers"] is None:
        return axis_from(record)
    unplaced = Axis.numbered(record["path"], np.array(record["numbers"]))
    placed = any(edge is not None for edge in record["low"])
    return replace(axis_from(record), numbers=unplaced.numbers) if placed else unplaced


def _histogram(record: Mapping[str, Any]) -> Histogram:
    axis, columns = _axis(record["axis"]), [floats(record[x]) for x in ("value", "down", "up")]
    masked = None if record["masked"] is None else np.array(record["masked"], bool)
    by_bin = axis.low, axis.high, axis.labels, axis.numbers, masked, *columns
    if any(x is not None and np.shape(x) != (len(axis),) for x in by_bin):
        raise ValueError(f"the arrays of {axis.path} do not fit its bins")
    sources = {name: floats(x).reshape(len(axis), 2) for name, x in record["sources"].items()}
    return Histogram(axis, columns[0], columns[1], columns[2], sources, masked)


def read_stored_data(path: PathLike, pseudo: bool) -> Reference:
    """Undo `format_stored_data`."""
    with opened_record(path, "data") as record:
        histograms = {name: _histogram(one) for name, one in record["histograms"].items()}
        return Reference(histograms, pseudo, notes_of(record), {str(path): digest(path)})
