"""Range files: Professor's ``name e0 e1 [e2 ...] [bias or kind]``, or Apprentice's JSON."""

import json
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, suggestion
from prof_hm.core.ranges import Range
from prof_hm.core.whole import CHOICE, KINDS, MOST_LEVELS, WHOLE, is_whole
from prof_hm.formats.files import PathLike, is_number, number, read_text, typed_lines
from prof_hm.formats.parameters import SWITCH, require_new, value_of


def read_ranges(path: PathLike) -> list[Range]:
    """Read a range file.

    Functions that take ranges also take its path, or ``{name: (low, high)}``.

    Parameters
    ----------
    path
        Professor's lines of ``name low high``, or Apprentice's JSON.

    Returns
    -------
    list of Range

    Examples
    --------
    >>> [(one.name, one.edges) for one in prof_hm.read_ranges("ranges.dat")]
    [('p0', (0.0, 1.0)), ('p1', (0.0, 1.0))]
    """
    text = read_text(path)
    if text.lstrip().startswith("{"):
        try:
            pairs = json.loads(text, object_pairs_hook=list)
        except (ValueError, RecursionError) as error:
            raise InputError(f'{path}: {error}; write {{"name": [low, high], ...}}') from error
        for i, (name, _) in enumerate(_enough(pairs, str(path))):
            require_new(name, dict(pairs[:i]), str(path))
        return ranges_from(dict(pairs), str(path))
    ranges: dict[str, Range] = {}
    for place, (name, *words) in typed_lines(path):
        require_new(name, ranges, place)
        _enough([*ranges, name], str(path))
        if _is_switch(words[:2]):
            words = [*(str(value_of(word, place)) for word in words[:2]), *(words[2:] or [CHOICE])]
        count = next((i for i, word in enumerate(words) if not is_number(word)), len(words))
        if count < 2:
            for word in words[count : count + 1]:
                number(word, place)
            raise InputError(f"{place}: expected 'name low high' with blanks between them")
        rest = " ".join(words[count:])
        bias, kind = ("", rest.lower()) if rest.lower() in KINDS else (rest, "")
        edges = tuple(map(float, words[:count]))
        ranges[name] = _checked(Range(name, edges, bias, kind=kind), place)
    return _enough(list(ranges.values()), str(path))


def ranges_from(table: Mapping[str, Any], place: str) -> list[Range]:
    """Read ``{name: [low, edges..., high, kind]}``, where low and high may name a parameter."""

    def parts(name: str) -> tuple[list[Any], str]:
        given = list(table[name]) if isinstance(table[name], list | tuple | np.ndarray) else []
        if _is_switch([str(word) for word in given if word not in list(table)]) and len(given) == 2:
            given = [*(value_of(str(word), place) for word in given), CHOICE]
        last = str(given[-1]).lower() if len(given) > 2 else ""
        edges, kind = (given[:-1], last) if last in KINDS else (given, "")
        if len(edges) < 2 or name.split() != [name] or "#" in name:
            raise InputError(
                f"{place}: give {name!r} as [low, high], under a name without blanks or #"
            )
        return edges, kind

    def outermost(name: str, side: int, seen: Sequence[str] = ()) -> float:
        bound = parts(name)[0][side]
        if not isinstance(bound, str) or is_number(bound):
            return number(str(bound), f"{place}: {name}")
        if bound not in table or bound in (*seen, name):
            cause = "leads round in a circle" if bound in table else "is no number and no parameter"
            hint = suggestion(bound, {*table, *KINDS} - {bound})
            raise InputError(f"{place}: {name}'s bound {bound!r} {cause}{hint}")
        return outermost(bound, side, (*seen, name))

    _enough(list(table), place)
    ranges = []
    for name in table:
        (low, *inner, high), kind = parts(name)
        between = (number(str(edge), f"{place}: {name}") for edge in inner)
        edges = outermost(name, 0), *between, outermost(name, -1)
        above, below = (bound if bound in list(table) else "" for bound in (low, high))
        ranges.append(_checked(Range(name, edges, "", above, below, kind), place))
    return ranges


def _is_switch(words: Sequence[str]) -> bool:
    return len(words) == 2 and all(word.lower() in SWITCH for word in words)


def _enough(ranges: list[Any], place: str) -> list[Any]:
    limits.require_within(place, "parameters", len(ranges), limits.PARAMETERS, "tune fewer")
    if not ranges:
        raise InputError(f"{place}: no parameters; give each one's name and range")
    return ranges


def _checked(found: Range, place: str) -> Range:
    if found.kind in WHOLE:
        if odd := [edge for edge in found.edges if not is_whole(edge)]:
            raise InputError(
                f"{place}: {found.name} is declared {found.kind}, but has {odd[0]:g}; "
                "give whole numbers of up to nine digits"
            )
        if found.kind == CHOICE:
            found = replace(found, edges=tuple(sorted(set(found.edges))))
        count = len(found.edges) if found.kind == CHOICE else found.edges[-1] - found.edges[0] + 1
        remedy = f"leave {found.name} continuous, and write {{round({found.name})}} in templates"
        limits.require_within(place, "values", int(count), MOST_LEVELS, remedy)
    for a, b in pairwise(found.edges):
        if a > b or (a == b and len(found.edges) > 2):
            raise InputError(f"{place}: {found.name} has {a:g} before {b:g}; its edges must rise")
    if found.bias and found.edges[0] < found.edges[-1]:
        try:
            grid = np.linspace(found.edges[0], found.edges[-1], 65)
            steps = np.diff([found.biased(x) for x in grid.tolist()])
        except InputError as error:
            raise InputError(
                f"{place}: the bias is no function of x over the range ({error}); "
                f"after the numbers write a bias, or one of {', '.join(KINDS)}, or # and a comment"
            ) from error
        if not ((steps > 0).all() or (steps < 0).all()):
            remedy = "start a comment with #"
            raise InputError(
                f"{place}: the bias {found.bias} must only rise or only fall; {remedy}"
            )
    return found


def read_veto(path: PathLike) -> Callable[[dict[str, float]], bool]:
    """Run the user's Python file, and return its ``prof_sample_veto``."""

    def theirs(action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            raise InputError(f"{path}: the veto raised {error!r}; mend that file") from error

    function = theirs(lambda: runpy.run_path(str(path))).get("prof_sample_veto")
    if not callable(function):
        raise InputError(f"{path}: defines no function prof_sample_veto(point); add one")
    return lambda point: bool(theirs(lambda: function(point)))


def read_normal_spec(spec: str, dimension: int) -> tuple[Floats, Floats]:
    """Read ``MEANFILE,COVFILE,SCALE``; return the mean and the scaled covariance."""
    *files, scale = spec.split(",")
    if len(files) != 2:
        raise InputError(f"cannot read --normal-spec {spec}; write MEANFILE,COVFILE,SCALE")
    mean, flat = (
        np.array([number(w, place) for place, words in typed_lines(f) for w in words])
        for f in files
    )
    if len(mean) != dimension or len(flat) != dimension**2:
        raise InputError(
            f"{files[0]} needs {dimension} numbers and {files[1]} {dimension**2}, in the "
            "order of the ranges"
        )
    covariance = flat.reshape(dimension, dimension)
    size = np.sqrt(np.abs(np.diag(covariance))) + 1e-150
    shape = covariance / size / size[:, None]
    if not np.allclose(shape, shape.T, atol=1e-5) or np.linalg.eigvalsh(shape).min() < -1e-9:
        raise InputError(
            f"{files[1]}: not symmetric and positive, so no covariance; give more digits"
        )
    return mean, (covariance + covariance.T) / 2 * number(scale, "--normal-spec") ** 2
