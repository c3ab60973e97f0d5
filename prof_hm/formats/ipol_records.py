"""The body of an ipol file of our own: a line of JSON per record, and then their checksum."""

import hashlib
import json
import mmap
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson

from prof_hm.core.parallel import default_jobs, parallel_map
from prof_hm.formats.files import PathLike, ends_in
from prof_hm.formats.ipol import IpolFile, floats, within_limits
from prof_hm.formats.records import plain

_Line = bytes | memoryview

_END = "End: sha256 "
_FENCE = re.compile(rb"[\r\n][ \t]*---[ \t]*\r?([\r\n])")
# The keys of the large arrays, which would take four times the memory as lists.
_LARGE = {"values", "errors", "coefficients", "rotation", "mean", "variance", "patterns"}
_WORTH_PROCESSES, _JOBS, _MOST_PROCESSES = 2**26, 128, 8  # bytes; each process delays the next
_SEARCHED = 2**18  # bytes at once


def format_records(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Yield a line of JSON per record, and a last line with their checksum."""
    checksum = hashlib.sha256()
    for record in records:
        line = orjson.dumps(_numbers_apart(record), option=orjson.OPT_SERIALIZE_NUMPY)
        checksum.update(line)
        yield from (line.decode(), "\n")
    yield f"{_END}{checksum.hexdigest()}\n"


def _numbers_apart(record: Mapping[str, Any]) -> dict[str, Any]:
    """Leave arrays of floats to orjson, which writes them ten times as fast as json does.

    It refuses names that are not UTF-8, so json writes all else.
    """
    return {
        key: np.ascontiguousarray(x)
        if isinstance(x, np.ndarray) and x.dtype == float and x.ndim
        else orjson.Fragment(json.dumps(plain(x), separators=(",", ":")))
        for key, x in record.items()
    }


def read_records(file: IpolFile) -> list[dict[str, Any]]:
    """Return the records; raise ValueError unless they end in their checksum."""
    packed = ends_in(file.path, ".gz")
    lines: list[_Line] = []
    for line in map(str.encode, file.lines) if packed else _mapped_lines(file.path):
        if (head := bytes(line[:200]).strip()).startswith(_END.encode()):
            break
        lines.append(line)
    else:
        raise ValueError("it ends early")

    def read(part: Sequence[_Line] | None) -> list[dict[str, Any]]:
        if part:
            return list(map(_parsed, _stripped(part)))
        checksum = hashlib.sha256()
        for line in _stripped(lines):
            checksum.update(line)
        if head != f"{_END}{checksum.hexdigest()}".encode():
            raise ValueError("its checksum does not match")
        return []

    def room(part: Sequence[_Line] | None) -> int:
        return 2 * sum(map(len, part or ()))  # a number of eight bytes has four characters or more

    step = 1 + len(lines) // _JOBS
    parts = [None, *(lines[k : k + step] for k in range(0, len(lines), step))]
    jobs = min(default_jobs(), _MOST_PROCESSES) if sum(map(len, lines)) > _WORTH_PROCESSES else 1
    return list(chain.from_iterable(parallel_map(read, parts, jobs, room)))


def _mapped_lines(path: PathLike) -> Iterator[memoryview]:
    """Yield the lines after the header without reading them, which is left to the workers."""
    with open(path, "rb") as stream:
        text = mmap.mmap(stream.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)

    def lines(start: int, ending: bytes) -> Iterator[memoryview]:
        # Searching a copy is several times quicker than searching the map.
        for offset in range(start, len(text), _SEARCHED):
            piece, end = text[offset : offset + _SEARCHED], 0
            while end := piece.find(ending, end) + 1:
                yield memoryview(text)[start : (start := offset + end)]
        yield memoryview(text)[start:]

    if fence := _FENCE.search(text):
        yield from within_limits(lines(fence.end(), fence[1]), path)


def _stripped(lines: Iterable[_Line]) -> Iterator[bytes]:
    return filter(None, (bytes(line).strip() for line in lines))


def _parsed(line: bytes) -> dict[str, Any]:
    record = json.loads(line) if b"\\" in line else orjson.loads(line)  # as in `_numbers_apart`
    return {key: floats(x) if key in _LARGE else x for key, x in record.items()}
