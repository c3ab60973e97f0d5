"""Parameter files, limits files and tables of points."""

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.core.space import Limits
from prof_hm.core.whole import is_whole
from prof_hm.formats.files import PathLike, is_number, number, typed_lines

SWITCH = {"off": 0, "on": 1, "false": 0, "true": 1, "no": 0, "yes": 1}


def value_of(word: str, place: str) -> float:
    """Read a parameter's value: a number, or a word for a switch's 0 or 1."""
    return float(SWITCH[word.lower()]) if word.lower() in SWITCH else number(word, place)


def require_new(name: str, seen: Container[str], place: str) -> None:
    """Refuse a parameter that a file has already set."""
    if name in seen:
        raise InputError(f"{place}: {name} is given twice; keep one line")


def read_parameters(path: PathLike) -> dict[str, float]:
    """Read a parameter file.

    Parameters
    ----------
    path
        A file of ``name value`` or ``name = value`` lines. A lone value is named ``PARAM<i>``.

    Returns
    -------
    dict

    Examples
    --------
    >>> {name: round(x, 1) for name, x in prof_hm.read_parameters("tunes/tune.dat").items()}
    {'p0': 0.4, 'p1': 0.6}
    """
    return parameters_in(typed_lines(path), path)


def parameters_in(lines: Iterable[tuple[str, list[str]]], path: PathLike) -> dict[str, float]:
    """Read the `typed_lines` of a file that set parameters."""
    values: dict[str, float] = {}
    for place, words in lines:
        if len(words) == 3 and words[1] == "=":
            del words[1]
        if len(words) == 1 and is_number(words[0]):
            words.insert(0, f"PARAM{len(values)}")
        if len(words) != 2:
            raise InputError(
                f"{place}: expected a name and a value with a blank between them, found "
                f"{' '.join(words)[:80]!r}; start a comment with #"
            )
        require_new(words[0], values, place)
        values[words[0]] = value_of(words[1], place)
        limits.require_within(path, "parameters", len(values), limits.PARAMETERS, "tune fewer")
    if not values:
        raise InputError(f"{path}: no parameters; write one 'name value' line for each")
    return values


def typed(values: Mapping[str, float], continuous: Container[str] = ()) -> dict[str, float]:
    """Make ints of whole numbers, except those of the parameters known to be ``continuous``.

    A generator takes ``1`` for a real parameter, but not ``1.0`` for a switch.
    """
    return {
        name: int(x) if is_whole(x) and name not in continuous else float(x)
        for name, x in values.items()
    }


def format_parameters(values: Mapping[str, float]) -> str:
    """Return ``name value`` lines that read back exactly."""
    width = max(map(len, values))
    return "".join(f"{name:<{width}}\t{value!r}\n" for name, value in typed(values).items())


def read_limits(path: PathLike) -> Limits:
    """Read a limits file.

    Parameters
    ----------
    path
        A file of ``name low high`` bounds and ``name value`` fixed values.

    Returns
    -------
    Limits

    Examples
    --------
    >>> prof_hm.read_limits("limits.dat")
    Limits(bounds={'p0': (0.1, 0.9)}, fixed={'p1': 0.6}, source='limits.dat')
    """
    bounds: dict[str, tuple[float, float]] = {}
    fixed: dict[str, float] = {}
    for place, (name, *words) in typed_lines(path):
        if len(words) not in (1, 2):
            raise InputError(
                f"{place}: expected 'name low high' or 'name value' with blanks between them; "
                "start a comment with #"
            )
        require_new(name, {*bounds, *fixed}, place)
        low, high = value_of(words[0], place), value_of(words[-1], place)
        if low > high:
            raise InputError(f"{place}: {name} has min {low:g} above max {high:g}; swap them")
        if low == high:
            fixed[name] = low
        else:
            bounds[name] = (low, high)
        count = len(bounds) + len(fixed)
        limits.require_within(path, "parameters", count, limits.PARAMETERS, "tune fewer")
    return Limits(bounds, fixed, str(path))


def as_limits(given: Any) -> Limits:
    """Make limits of a file, or of a dictionary of fixed values and ``(low, high)`` pairs.

    An end that is None, as an infinite one is stored, is open.
    """

    def pair(value: Any) -> list[float]:
        low, high = value if np.ndim(value) and len(value) == 2 else [np.float64(value).item()] * 2
        return [-np.inf if low is None else float(low), np.inf if high is None else float(high)]

    if given is None or isinstance(given, Limits):
        return given or Limits()
    if isinstance(given, str | os.PathLike):
        return read_limits(given)
    try:
        ends = {name: pair(x) for name, x in given.items()}
        if not all(low <= high for low, high in ends.values()):
            raise ValueError
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f'cannot read the limits {given!r}; write {{"name": value, "other": (low, high)}}, or '
            "name a file"
        ) from None
    bounds = {name: (low, high) for name, (low, high) in ends.items() if low < high}
    return Limits(bounds, {name: low for name, (low, high) in ends.items() if low == high})


def format_points(
    names: Sequence[str],
    points: Floats,
    runs: Sequence[str] | None = None,
    continuous: Container[str] = (),
) -> str:
    """Return a table in the layout of Professor's ``points.dat``, with the digits to read back."""
    runs = runs or [f"{i:04d}" for i in range(len(points))]
    rows = [
        " ".join(map(exponent_form, typed(dict(zip(names, row, strict=True)), continuous).values()))
        + f" {run}\n"
        for row, run in zip(points.tolist(), runs, strict=True)
    ]
    return f"# {' '.join(names)} N\n" + "".join(rows)


def exponent_form(value: float) -> str:
    """Format as ``%e`` does, with more digits only where the value needs them; not an int."""
    short = str(value) if isinstance(value, int) else f"{value:e}"
    return short if float(short) == value else np.format_float_scientific(value, exp_digits=2)
