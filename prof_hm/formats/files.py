"""Open text, plain or gzipped, and write files so that they appear whole or not at all."""

import gzip
import hashlib
import io
import math
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

from isal import igzip, isal_zlib

from prof_hm.core import limits
from prof_hm.core.errors import InputError, ProfHMError

PathLike = str | os.PathLike[str]
Content = bytes | Iterable[str | bytes]
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)")
_DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_INFLATION: Any = isal_zlib.error


def ends_in(path: PathLike, *suffixes: str) -> bool:
    """Tell whether a file's name has one of these endings, in small letters or capitals."""
    return os.fspath(path).lower().endswith(suffixes)


@contextmanager
def open_text(path: PathLike) -> Iterator[IO[str]]:
    """Open UTF-8 text, unpacking it if the name ends in ``.gz``; a fault names the file."""
    opener = igzip.open if ends_in(path, ".gz") else open  # thrice as quick as gzip
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as stream:
            yield stream
    except (EOFError, _INFLATION, gzip.BadGzipFile) as error:
        raise InputError(
            f"{path}: truncated or corrupt gzip file ({error}); make it again or remove it"
        ) from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def read_text(path: PathLike, limit: int = limits.TYPED_FILE_CHARACTERS) -> str:
    """Return a whole text file."""
    parts: list[str] = []
    with open_text(path) as stream:
        while part := stream.read(2**22):
            parts.append(part)
            size = sum(map(len, parts))
            limits.require_within(path, "characters", size, limit, "is it the right file?")
            if "\0" in part:
                raise InputError(f"{path}: not UTF-8 text; check the path, or save it as UTF-8")
    return "".join(parts)


def lines_within_limit(text: str, path: PathLike) -> list[str]:
    """Split the text of a typed file into lines."""
    count, limit = text.count("\n"), limits.TYPED_FILE_LINES
    limits.require_within(path, "lines", count, limit, "is it the right file?")
    return text.split("\n")


def typed_lines(path: PathLike) -> Iterator[tuple[str, list[str]]]:
    """Yield ``file:line`` and the words of each line, without comments and blank lines."""
    text = read_text(path).replace("\N{MINUS SIGN}", "-")  # as pasted from a paper
    for count, line in enumerate(lines_within_limit(text, path), 1):
        if words := line.partition("#")[0].split():
            yield f"{path}:{count}", words


def is_number(word: str) -> bool:
    """Tell whether the word is a plain decimal number."""
    return bool(_NUMBER.fullmatch(word)) and math.isfinite(float(word))


def number(word: str, place: str) -> float:
    """Read a finite number."""
    if not is_number(word):
        hint = "a decimal point and no commas" if "," in word else "a number such as -1.5 or 2e-3"
        raise InputError(f"{place}: {word[:60]!a} is not a number; write {hint}")
    return float(word)


@contextmanager
def intact(path: PathLike, what: str, remedy: str) -> Iterator[None]:
    """Report a stored file as damaged if what is done with its contents fails."""
    try:
        yield
    except _DAMAGE as error:
        cause = f"it lacks {error.args[0]!r}" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{path}: damaged or truncated {what} ({cause[:120]}); {remedy}"
        ) from error


def unpacked_arrays(data: bytes) -> dict[str, Any]:
    """Return the arrays in the bytes of an ``.npz`` file, or raise ValueError."""
    import numpy as np  # which --help does without

    try:
        with np.load(io.BytesIO(data)) as stored:
            return dict(stored)
    except Exception as error:  # zipfile's, its decompressors' and NumPy's have no common base
        raise ValueError(error) from error


def digest(path: PathLike) -> str:
    """Return a file's SHA-256."""
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digests(*inputs: object) -> dict[str, str]:
    """Return the SHA-256 of each input that is the path of a file."""
    paths = (os.fspath(x) for x in inputs if isinstance(x, str | os.PathLike))
    return {path: digest(path) for path in paths if os.path.isfile(path)}


def byte_lines(path: Path) -> Iterator[bytes]:
    """Yield a file's lines as `write_files` was given them, as far as it can be read."""
    opener = gzip.open if ends_in(path, ".gz") else open
    if os.path.isfile(path):
        with suppress(OSError, EOFError, zlib.error), opener(path, "rb") as stream:
            yield from stream


def encoded(content: Content) -> Iterator[bytes]:
    """Yield the bytes of what is to be written."""
    for piece in [content] if isinstance(content, str | bytes) else content:
        yield piece if isinstance(piece, bytes) else piece.encode(errors="surrogateescape")


def _descriptor(path: Path) -> int | None:
    found = _DESCRIPTOR.fullmatch(os.path.abspath(path))
    return int(found[2] or 1 + (found[1] == "err")) if found else None


def is_stream(path: Path) -> bool:
    """Tell whether this is a device, a pipe, or a name such as ``/dev/stdout``."""
    special = path.exists() and not (path.is_file() or path.is_dir())
    return special or _descriptor(path) is not None


def _packed(raw: BinaryIO, path: Path) -> BinaryIO | gzip.GzipFile:
    return gzip.GzipFile("", "wb", fileobj=raw, mtime=0) if ends_in(path, ".gz") else raw


def write_files(files: Mapping[Path, Content]) -> None:
    """Write every file beside its place, then move them all in.

    A full disk or an interruption while writing leaves the earlier files as they were.
    Whatever is there is replaced, so a place that a user names goes through `outputs`.
    """
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            target: Path | int = path
            if not is_stream(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                target = staged[path] = path.with_name(f".{path.name}.{os.getpid()}.part")
            elif descriptor := _descriptor(path):  # opening it anew would empty a file behind it
                target = os.dup(descriptor)
            with open(target, "wb") as raw, _packed(raw, path) as stream:
                stream.writelines(encoded(content))
        for path, part in staged.items():
            part.replace(path)
    except OSError as error:
        raise ProfHMError(
            f"{path}: cannot be written ({error.strerror}); free some space or choose another place"
        ) from error
    finally:
        for part in staged.values():
            part.unlink(missing_ok=True)
