"""Professor's weight files: ``PATTERN[SELECTOR] [WEIGHT] [NORM]`` on each line."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, Note
from prof_hm.core.patterns import pattern_of
from prof_hm.core.target import Target
from prof_hm.core.weights import NORMS, Selector, WeightLine, Weights
from prof_hm.formats.files import PathLike, is_number, lines_within_limit, number, read_text

Weighting = Weights | PathLike | Mapping[str, float | str] | Sequence[str] | None

_LINE_START = re.compile(r"""["']?[/.^(\[\\]""")
# Blanks, # and @ belong to a pattern if they are escaped or stand in brackets.
_BRACKETS = r"\\?\[(?:[^\[\]]|\[[^\[\]]*+\])*+\]"
_PATTERN = re.compile(rf"(?:{_BRACKETS}|\\.|[^\s#@])*+")
_QUOTED_PATTERN = re.compile(rf"(?:{_BRACKETS}|\\.|[^#@])*+")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
_PROFESSOR_1_RANGE = re.compile(r"(.*/[^/:]*):([-+.\deE]*):([-+.\deE]*)")
_DETACHED_SELECTOR = re.compile(r"#-?\d*:?-?\d*\s+[\d.]+\s*")


def load_weights(weights: Weighting) -> Weights | None:
    """Read weights. Every function that takes weights takes each of these forms.

    Parameters
    ----------
    weights
        A weight file; a list of its lines; or a dictionary from pattern to weight, in which later
        entries win. None gives every bin the weight 1.

    Returns
    -------
    Weights or None

    Examples
    --------
    >>> prof_hm.load_weights({"/TOY/h": 1, "/TOY/h002#0:2": 0})
    <Weights: /TOY/h 1, /TOY/h002#0:2 0>
    """
    if weights is None or isinstance(weights, Weights):
        return weights
    if isinstance(weights, str | os.PathLike):
        return parse_weights(read_text(weights), str(weights))
    if isinstance(weights, Mapping):
        weights = [f"{pattern} {weight}" for pattern, weight in weights.items()]
    return parse_weights("\n".join(weights))


def parse_weights(text: str, source: str = "weights") -> Weights:
    """Parse the text of a weight file; ``source`` names it in messages."""
    lines, notes = [], []
    for count, raw in enumerate(lines_within_limit(text, source), 1):
        line, place = raw.strip(), f"{source}:{count}"
        if _LINE_START.match(line):
            lines.append(_parse_line(line, place))
        elif line and not line.startswith("#"):
            reason = "not a weight line; a histogram path starts with /"
            notes.append(Note("weight line", f"{place} {line[:60]}", reason))
    if not lines:
        raise InputError(f"{source}: no weight lines; write lines such as '/ANA/d01-x01-y01 1'")
    return Weights(tuple(lines), tuple(notes))


def exact_patterns(paths: Sequence[str]) -> dict[str, str]:
    """Return for each path the plainest pattern that selects it alone."""
    ordered, patterns = sorted(paths), {}
    for path, following in zip(ordered, [*ordered[1:], ""], strict=True):
        escaped = re.sub(r"""[][.+*?(){}|\\^$#@\s"',;]""", r"\\\g<0>", path)
        closed = following.startswith(path) or _PROFESSOR_1_RANGE.fullmatch(path)
        patterns[path] = escaped + "$" * bool(closed)
    return patterns


def format_weights(target: Target, whole: Binning, remarks: Mapping[str, str]) -> str:
    """Return the lines that select a target's bins from the ``whole``, with its weights and norm
    modes. Some histograms get ``remarks`` as a comment."""
    patterns, sizes = exact_patterns(whole.paths), {axis.path: len(axis) for axis in whole.axes}
    lines = []
    for axis, at in target.binning:
        words = (
            f"{w:.4g} {NORMS[k]}".strip()
            for w, k in zip(target.weight[at], target.norm[at], strict=True)
        )
        # Bins follow each other as long as their number less their place stays the same.
        keyed = (
            (word, n - i, n) for i, (word, n) in enumerate(zip(words, axis.index, strict=True))
        )
        lines += [f"# {remarks[axis.path]}:"] if axis.path in remarks else []
        for (word, _), group in groupby(keyed, lambda one: one[:2]):
            run = [n for *_, n in group]
            selector = f"#{run[0]}:{run[-1] + 1}" * (len(run) < sizes[axis.path])
            lines.append(f"{patterns[axis.path]}{selector} {word}")
    return "".join(f"{line}\n" for line in lines)


def _split_line(line: str, place: str) -> tuple[str, str, str]:
    """Return a line's pattern, its selector and the rest."""
    if quoted := _QUOTED.match(line):
        pattern = _QUOTED_PATTERN.findall(quoted[2])[0]
        rest = quoted[2][len(pattern) :] + line[quoted.end() :]
    elif line[0] in "\"'":
        raise InputError(f"{place}: the quote is not closed; put {line[0]} after the path")
    else:
        pattern = _PATTERN.findall(line)[0]
        rest = line[len(pattern) :]
    selector = rest.split()[0] if rest.startswith(("#", "@")) else ""
    pattern = re.sub(r"\\(.)", lambda m: m[1] if m[1] in " #@" else m[0], pattern)
    return pattern, selector, rest[len(selector) :].strip()


def _parse_line(line: str, place: str) -> WeightLine:
    pattern, selection, tail = _split_line(line, place)
    if _DETACHED_SELECTOR.fullmatch(tail):
        raise InputError(f"{place}: a blank before # makes a comment; join the bins to the path")
    if re.search(r"(?<!\\)[,;][\d.]*[,;]*$", pattern) and not selection:
        raise InputError(f"{place}: put a blank between the path and its weight, not , or ;")
    if old := _PROFESSOR_1_RANGE.fullmatch(pattern):
        raise InputError(
            f"{place}: {pattern} is Professor 1 syntax; write {old[1]}@{old[2]}:{old[3]}"
        )
    weight, norm = _parse_words(tail.partition("#")[0].split(), place)
    regex = pattern_of(pattern)
    if regex.fault and not pattern.endswith("]"):
        raise InputError(
            f"{place}: {pattern[:200]} is not a regular expression ({regex.fault}); "
            "put \\ before a special character"
        )
    selector = _parse_selector(selection[0], selection[1:], place) if selection else None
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
