"""The hidden records in a runs directory: what was written there, and what the ranges declared."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from prof_hm.core.whole import CHOICE, CONTINUOUS, INTEGER
from prof_hm.formats.files import PathLike
from prof_hm.formats.records import Provenance, format_json, opened_record

_PATTERN = ".sample-*.json"
_WARINESS = ("", CONTINUOUS, INTEGER, CHOICE)


def text_digest(text: str) -> str:
    """Return enough of a hash to tell a file that was written here from any other."""
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]


def scan_record(
    root: Path, texts: Mapping[str, str], provenance: Provenance | None = None, **more: Any
) -> dict[Path, str]:
    """Return the record of the files with these ``texts``, under a name that is not in use."""
    written = {name: text_digest(text) for name, text in texts.items()}
    name = next(iter(texts)).partition("/")[0]
    while (path := root / _PATTERN.replace("*", name)).exists():
        name = text_digest(name)
    origin = (provenance or Provenance()).record("sample")
    return {path: format_json({**more, "files": written, **origin})}


def files_written(root: Path) -> set[tuple[str, str]]:
    """Return the relative path and the digest of every file on record."""
    written: set[tuple[str, str]] = set()
    for path in root.glob(_PATTERN):
        with opened_record(path, "sample") as record:
            written |= set(record.get("files", {}).items())
    return written


def read_declared(directory: PathLike) -> dict[str, str]:
    """Return the kinds that the runs' ranges declared."""
    said: list[tuple[str, str]] = []
    for path in Path(directory).glob(_PATTERN):
        with opened_record(path, "sample") as record:
            if any((path.parent / run).is_dir() for run in record.get("runs", ())):
                said += wariest(record.get("declared", {}).items()).items()
    return wariest(said)


def wariest(said: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return each parameter's kind. Where ranges differ, the most wary holds."""
    return dict(sorted(said, key=lambda one: (one[0], _WARINESS.index(one[1]))))
