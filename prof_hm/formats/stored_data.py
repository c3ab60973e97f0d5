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


def read_stored_data(path: PathLike, pseudo: bool) -> Reference:
    """Undo `format_stored_data`."""
    with opened_record(path, "data") as record:
        histograms = {
            name: Histogram(
                _axis(h["axis"]),
                floats(h["value"]),
                floats(h["down"]),
                floats(h["up"]),
                {label: floats(shifts) for label, shifts in h["sources"].items()},
                h["masked"] and np.array(h["masked"]),
            )
            for name, h in record["histograms"].items()
        }
        return Reference(histograms, pseudo, notes_of(record), {str(path): digest(path)})
