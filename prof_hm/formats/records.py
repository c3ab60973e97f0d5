"""Versioned JSON results, each with the record of how it was made."""

import csv
import io
import json
import math
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.errors import InputError, Note
from prof_hm.core.version import VERSION
from prof_hm.formats.files import PathLike, intact, read_text
from prof_hm.formats.shapes import parse_record, require_shape

FORMAT_VERSION = 5


@dataclass(frozen=True)
class Provenance:
    """What a result was made from: ``inputs`` maps each file to its SHA-256."""

    seed: int | None = None
    inputs: Mapping[str, str] = field(default_factory=dict)
    command: str = field(
        default_factory=lambda: shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
    )

    def record(self, kind: str, notes: Iterable[Note] = ()) -> dict[str, Any]:
        """Return the keys that every result has."""
        told = [
            (n.left_out, {"kind": n.kind, "name": n.name, "reason": n.reason})
            for n in dict.fromkeys(notes)
        ]
        return {
            "format": f"prof_hm {kind}",
            "format_version": FORMAT_VERSION,
            "version": VERSION,
            "command": self.command,
            "seed": self.seed,
            "inputs": dict(self.inputs),
            "left_out": [note for left_out, note in told if left_out],
            "warnings": [note for left_out, note in told if not left_out],
        }

    def comments(self, notes: Iterable[Note] = ()) -> list[str]:
        """Return the same as comment lines, for a file that is not JSON."""
        return [
            f"prof_hm {VERSION}: {self.command}",
            *(f"input {name} sha256 {sha}" for name, sha in self.inputs.items()),
            *(f"left out: {n.kind} {n.name}: {n.reason}" for n in notes if n.left_out),
        ]


def notes_of(record: Mapping[str, Any]) -> tuple[Note, ...]:
    """Return the notes that `Provenance.record` stored."""
    keys = ("left_out", "warnings")
    return tuple(Note(**x | {"left_out": key == "left_out"}) for key in keys for x in record[key])


def plain(value: Any) -> Any:
    """Turn arrays and dataclasses into what JSON holds; a number that is not finite is null."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            return np.where(np.isfinite(value), value.astype(object), np.array(None)).tolist()
        return value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def format_json(record: Mapping[str, Any]) -> str:
    """Return a record as indented JSON."""
    return json.dumps(plain(record), indent=1, allow_nan=False) + "\n"


def format_csv(rows: Iterable[Sequence[Any]]) -> str:
    """Return a table. A name that a spreadsheet would take for a formula gets a quote before it."""
    text = io.StringIO()
    safe = (
        [f"'{x}" if isinstance(x, str) and x.startswith(("=", "+", "-", "@")) else x for x in row]
        for row in rows
    )
    csv.writer(text, lineterminator="\n").writerows(safe)
    return text.getvalue()


def one_line(record: Mapping[str, Any]) -> str:
    """Return a record as one line of JSON."""
    return json.dumps(plain(record), separators=(",", ":"), allow_nan=False)


def require_readable(record: Mapping[str, Any], path: PathLike) -> None:
    """Refuse what a later release wrote."""
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {record['format_version']} is newer than this prof_hm "
            f"{VERSION} reads; upgrade prof_hm"
        )


@contextmanager
def opened_record(path: PathLike, kind: str) -> Iterator[dict[str, Any]]:
    """Yield a JSON result of the given kind, and blame the file if its contents do not serve."""
    with intact(path, f"{kind} result", "make it again"):
        record = parse_record(read_text(path, limits.RESULT_CHARACTERS), kind, path)
        require_readable(record, path)
        require_shape(record, kind)
        yield record


def read_record(path: PathLike, kind: str) -> dict[str, Any]:
    """Read a JSON result of the given kind."""
    with opened_record(path, kind) as record:
        return record
