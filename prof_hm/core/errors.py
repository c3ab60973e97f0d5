"""What can go wrong, and the record of what was left out."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


class ProfHMError(Exception):
    """A failure whose message gives the place, the cause and the remedy.

    Examples
    --------
    >>> try:
    ...     prof_hm.load_ipol("missing.dat")
    ... except prof_hm.ProfHMError as error:
    ...     print(error)
    missing.dat: cannot be read (No such file or directory); check the path
    """


class InputError(ProfHMError):
    """An input is malformed, or does not go with the others.

    Examples
    --------
    >>> prof_hm.predict(prof_hm.load_ipol("ipol.dat"), {"p0": 0.5})
    Traceback (most recent call last):
    prof_hm.core.errors.InputError: the point has no value for p1; add it
    """


class FitError(ProfHMError):
    """A numerical step found no answer that can be trusted, such as a fit that did not converge.

    Examples
    --------
    >>> issubclass(prof_hm.FitError, prof_hm.ProfHMError)
    True
    """


class MissingExtraError(ProfHMError):
    """An optional package is needed."""


class ProfHMWarning(UserWarning):
    """A `Note` that no result can carry, such as what a save has removed.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=prof_hm.ProfHMWarning):
    ...     prof_hm.predict(prof_hm.load_ipol("ipol.dat"), {"p0": 9, "p1": 0.5})
    Traceback (most recent call last):
    prof_hm.core.errors.ProfHMWarning: parameter p0: 9 is outside the runs' range ...
    """


@dataclass(frozen=True)
class Note:
    """Something that the user must be told. A result lists its own as ``notes``.

    Attributes
    ----------
    kind, name
        What it is about: a run, histogram, bin, weight line, parameter, file or fit, and which.
    reason
        What is the matter.
    left_out
        True if the thing took no part in the result; otherwise the note is a warning.

    Examples
    --------
    >>> print(prof_hm.Note("run", "0007", "lacks /TOY/h001"))
    left out run 0007: lacks /TOY/h001
    """

    kind: str
    name: str
    reason: str
    left_out: bool = True

    def __str__(self) -> str:
        return f"{'left out ' * self.left_out}{self.kind} {self.name}: {self.reason}"


def caution(kind: str, name: str, reason: str) -> Note:
    """Return a warning about something that was still used."""
    return Note(kind, name, reason, left_out=False)


def grouped(notes: Iterable[Note]) -> dict[tuple[bool, str, str], list[str]]:
    """Gather the names of the notes that agree in ``left_out``, ``kind`` and ``reason``."""
    groups: dict[tuple[bool, str, str], list[str]] = {}
    for note in dict.fromkeys(notes):
        groups.setdefault((note.left_out, note.kind, note.reason), []).append(note.name)
    return groups


def _warn(notes: Iterable[Note]) -> None:
    """Warn at the caller's own line, since Python shows a warning once for each line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("prof_hm."):
        frame, level = frame.f_back, level + 1
    for (left_out, kind, reason), names in grouped(notes).items():
        warnings.warn(str(Note(kind, listing(names), reason, left_out)), ProfHMWarning, level)


listener: ContextVar[Callable[[Iterable[Note]], object]] = ContextVar("listener", default=_warn)


def announce(notes: Iterable[Note]) -> None:
    """Give the `listener` notes that no result carries, such as what became of earlier files."""
    listener.get()(notes)


def require_choice(what: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not one of the choices, and name the closest."""
    if value not in tuple(choices):
        words = [str(choice) for choice in choices]
        hint = suggestion(str(value), words) or f"; choose from {', '.join(words)}"
        raise InputError(f"{what} cannot be {value!r}{hint}")


def require_among(name: str, known: Collection[str], fault: str, plural: str) -> None:
    """Refuse an unknown name with the ``fault``, and name the closest known one or else all."""
    if name not in known:
        hint = suggestion(name, known) or f"; the {plural} are {', '.join(known)}"
        raise InputError(fault + hint)


def optional_import(module: str, purpose: str, install: str = "") -> Any:
    """Import a package that only some jobs need."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = install or f"pip install {module}"
        raise MissingExtraError(f"{purpose} needs the {module} package: {remedy}") from error


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return ``"; did you mean X?"`` for the closest known word, or nothing."""
    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:500].lower(), by_lower, n=1)
    return f"; did you mean {by_lower[close[0]]}?" if close else ""


def listing(names: Sequence[str], most: int = 4) -> str:
    """Join the first few names, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
