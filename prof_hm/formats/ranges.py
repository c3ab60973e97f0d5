"""Range files: Professor's ``name e0 e1 [e2 ...] [bias]``, or Apprentice's JSON."""

from __future__ import annotations

import json
import runpy
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, suggestion
from prof_hm.core.ranges import Range
from prof_hm.formats.files import PathLike, is_number, number, read_text, typed_lines
from prof_hm.formats.parameters import require_new


def read_ranges(path: PathLike) -> list[Range]:
    """Read a range file of either kind."""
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
        count = next((i for i, word in enumerate(words) if not is_number(word)), len(words))
        if count < 2:
            for word in words[count : count + 1]:
                number(word, place)
            raise InputError(f"{place}: expected 'name low high' with blanks between them")
        ranges[name] = _checked(
            Range(name, tuple(map(float, words[:count])), " ".join(words[count:])), place
        )
    return _enough(list(ranges.values()), str(path))


def ranges_from(table: Mapping[str, Any], place: str) -> list[Range]:
    """Read ``{name: [low, high]}``, where a bound may name another parameter."""

    def outermost(name: str, side: int, seen: Sequence[str] = ()) -> float:
        bounds = table[name]
        if (
            not isinstance(bounds, list)
            or len(bounds) != 2
            or name.split() != [name]
            or "#" in name
        ):
            raise InputError(
                f"{place}: give {name!r} as [low, high], under a name without blanks or #"
            )
        bound = bounds[side]
        if not isinstance(bound, str) or is_number(bound):
            return number(str(bound), f"{place}: {name}")
        if bound not in table or bound in (*seen, name):
            cause = "leads round in a circle" if bound in table else "is no number and no parameter"
            raise InputError(
                f"{place}: {name}'s bound {bound!r} "
                f"{cause}{suggestion(bound, set(table) - {bound})}"
            )
        return outermost(bound, side, (*seen, name))

    _enough(list(table), place)
    ranges = []
    for name in table:
        edges = outermost(name, 0), outermost(name, 1)
        above, below = (bound if bound in list(table) else "" for bound in table[name])
        ranges.append(_checked(Range(name, edges, "", above, below), place))
    return ranges


def _enough(ranges: list[Any], place: str) -> list[Any]:
    limits.require_within(place, "parameters", len(ranges), limits.PARAMETERS, "tune fewer")
    if not ranges:
        raise InputError(f"{place}: no parameters; give each one's name and range")
    return ranges


def _checked(found: Range, place: str) -> Range:
    for a, b in pairwise(found.edges):
        if a > b or (a == b and len(found.edges) > 2):
            raise InputError(f"{place}: {found.name} has {a:g} before {b:g}; its edges must rise")
    if found.bias and found.edges[0] < found.edges[-1]:
        try:
            steps = np.diff(
                [found.biased(x) for x in np.linspace(found.edges[0], found.edges[-1], 65).tolist()]
            )
        except InputError as error:
            raise InputError(
                f"{place}: the bias is no function of x over the range ({error})"
            ) from error
        if not ((steps > 0).all() or (steps < 0).all()):
            raise InputError(
                f"{place}: the bias {found.bias} must only rise or only fall; start a "
                "comment with #"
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
