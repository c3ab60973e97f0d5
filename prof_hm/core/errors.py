"""What can go wrong, and the record of what was left out."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


class ProfHMError(Exception):
    """A failure whose message gives the place, the cause and the remedy."""


class InputError(ProfHMError):
    """An input is malformed, or does not go with the others."""


class FitError(ProfHMError):
    """A numerical step found no answer that can be trusted."""


class MissingExtraError(ProfHMError):
    """An optional package is needed."""


@dataclass(frozen=True)
class Note:
    """Something that the user must be told.

    ``kind`` is what ``name`` names: a run, histogram, bin, weight line, parameter, file or fit.
    With ``left_out`` the thing took no part in the result; otherwise the note is a warning.
    """

    kind: str
    name: str
    reason: str
    left_out: bool = True


def caution(kind: str, name: str, reason: str) -> Note:
    """Return a warning about something that was still used."""
    return Note(kind, name, reason, left_out=False)


listener: ContextVar[Callable[[Iterable[Note]], object]] = ContextVar("listener", default=list)


def announce(notes: Iterable[Note]) -> None:
    """Give the `listener` notes that no result carries, such as what became of earlier files."""
    listener.get()(notes)


def optional_import(module: str, purpose: str, install: str = "") -> Any:
    """Import a package that only some jobs need."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the {module} package: {install or f'pip install {module}'}"
        ) from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ``"; did you mean X?"`` for the closest known word, or nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]}?" if close else ""


def listing(names: Sequence[str], most: int = 4) -> str:
    """Join the first few names, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
