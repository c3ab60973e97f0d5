"""Professor's weight files: ``PATTERN[SELECTOR] [WEIGHT] [NORM]`` on each line."""

from __future__ import annotations

import math
import re

from prof_hm.core.errors import InputError, Note
from prof_hm.core.weights import NORMS, Selector, WeightLine, Weights
from prof_hm.formats.files import PathLike, is_number, lines_within_limit, number, read_text

_PATTERN_STARTS = tuple("/.^([\\")
_PROFESSOR_1_RANGE = re.compile(r"(.*/[^/:]*):([-+.\deE]*):([-+.\deE]*)")
_DETACHED_SELECTOR = re.compile(r"#-?\d*:?-?\d*\s+[\d.]+\s*")


def read_weights(path: PathLike) -> Weights:
    """Read a weight file."""
    return parse_weights(read_text(path), str(path))


def parse_weights(text: str, source: str = "weights") -> Weights:
    """Parse the text of a weight file; ``source`` names it in messages."""
    lines, notes = [], []
    for count, raw in enumerate(lines_within_limit(text, source), 1):
        line, place = raw.strip(), f"{source}:{count}"
        if line.startswith(_PATTERN_STARTS):
            lines.append(_parse_line(line, place))
        elif line and not line.startswith("#"):
            reason = "not a weight line; a histogram path starts with /"
            notes.append(Note("weight line", f"{place} {line[:60]}", reason))
    if not lines:
        raise InputError(f"{source}: no weight lines; write lines such as '/ANA/d01-x01-y01 1'")
    return Weights(tuple(lines), tuple(notes))


def _parse_line(line: str, place: str) -> WeightLine:
    head = line.split()[0]
    tail = line[len(head) :].strip()
    if _DETACHED_SELECTOR.fullmatch(tail):
        raise InputError(f"{place}: a blank before # makes a comment; join the bins to the path")
    if re.search(r"[,;][\d.]*[,;]*$", head) and not re.search("[#@]", head):
        raise InputError(f"{place}: put a blank between the path and its weight, not , or ;")
    pattern, *selection = re.split("([#@])", head, maxsplit=1)
    if old := _PROFESSOR_1_RANGE.fullmatch(pattern):
        raise InputError(
            f"{place}: {pattern} is Professor 1 syntax; write {old[1]}@{old[2]}:{old[3]}"
        )
    weight, norm = _parse_words(tail.partition("#")[0].split(), place)
    try:
        regex = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        if not pattern.endswith("]"):
            raise InputError(
                f"{place}: {pattern} is not a regular expression ({error}); "
                "put \\ before a special character"
            ) from error
        regex = None
    selector = _parse_selector(selection[0], selection[1], place) if selection else None
    return WeightLine(place, line, pattern, regex, selector, weight, norm)


def _parse_words(words: list[str], place: str) -> tuple[float, str]:
    for word in words:
        if word.startswith(("extraerr=", "weight=")):
            remedy = "use --theory-error" if word[0] == "e" else "write the number alone"
            raise InputError(f"{place}: {word} is Professor 1 syntax; {remedy}")
    weight = number(words[0], place) if words else 1.0
    if weight < 0:
        raise InputError(f"{place}: the weight {weight:g} is negative; use 0 to leave bins out")
    norm = " ".join(words[1:])
    norm = "normS" if norm == "norm" else norm
    if norm not in NORMS:
        raise InputError(
            f"{place}: {norm[:60]!r} follows the weight; write norm1, normA or normS, "
            "or start a comment with #"
        )
    return weight, norm


def _parse_selector(kind: str, text: str, place: str) -> Selector:
    ends = text.split(":")
    readable = all(
        not end or (is_number(end) and (kind == "@" or re.fullmatch(r"[-+]?\d+", end)))
        for end in ends
    )
    if not text or len(ends) > 2 or not readable:
        raise InputError(
            f"{place}: cannot read the bin selection {kind}{text}; write #3, #0:5, @1.5 or "
            "@-2:2.5, with one range on each line"
        )
    if len(ends) == 1:
        return Selector(kind, float(text), None)
    start = float(ends[0]) if ends[0] else (0.0 if kind == "#" else -math.inf)
    stop = float(ends[1]) if ends[1] else math.inf
    if start > stop and (kind == "@" or stop >= 0):
        raise InputError(f"{place}: the range {kind}{text} runs backwards; swap its ends")
    return Selector(kind, start, stop)
