"""Hold each call of a public function against the function's annotations.

A natural stand-in, such as a path for a model or a list for an array, becomes what is expected.
Anything else is refused by name. Only calls through ``prof_hm.NAME`` pass here, so the layers
check nothing twice.
"""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache, wraps
from itertools import permutations
from numbers import Integral, Real
from operator import attrgetter, is_
from types import GenericAlias, NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

import prof_hm
from prof_hm.core.display import Shown
from prof_hm.core.errors import InputError, require_choice, suggestion
from prof_hm.formats.ranges import ranges_from

# The public function that reads each type from a path.
_READERS = {
    "Config": "read_config",
    "Limits": "read_limits",
    "Model": "load_ipol",
    "Runs": "load_runs",
    "StoredTune": "read_tune",
    "Template": "Template.read",
    "Weights": "load_weights",
}
# The one that makes each of the others.
_MAKERS = _READERS | {
    "CrossValidation": "cross_validate",
    "Eigentune": "eigentunes",
    "Match": "match",
    "Plan": "plan_campaign",
    "Predicted": "predict",
    "Range": "read_ranges",
    "Reference": "load_data",
    "Replicas": "bootstrap",
    "Target": "target",
    "Tune": "tune or load_tune",
    "Validation": "validate",
}
_WORDS = {int: "a whole number from 0 up", float: "a number", bool: "True or False", str: "text"}
_WORDS |= {NoneType: "None", os.PathLike: "a path", np.ndarray: "an array of numbers"}
_NUMBERS: dict[type, Any] = {int: Integral, float: Real, bool: Integral | np.bool_}

_hints = cache(get_type_hints)


class ArgumentError(InputError, TypeError):
    """A call does not fit the function."""


class _MisfitError(Exception):
    """A value does not fit an annotation; it is the value and the annotation."""


def checked(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function behind a check of its arguments."""
    signature = inspect.signature(function)
    positional = [n for n, p in signature.parameters.items() if p.kind < p.KEYWORD_ONLY]
    usage = f"{function.__name__}({', '.join(positional)})"

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            known = signature.parameters
            hint = "".join(suggestion(name, known) for name in kwargs if name not in known)
            hint = hint or f"; it takes {', '.join(known)}"
            raise ArgumentError(f"{usage}: {error}{hint}") from None
        given, hints = bound.arguments, dict(_hints(function))
        for name, value in given.items():
            given[name] = list(value) if isinstance(value, Iterator) else value
            if (kind := signature.parameters[name].kind) is inspect.Parameter.VAR_POSITIONAL:
                hints[name] = GenericAlias(tuple, (hints[name], ...))
            elif kind is inspect.Parameter.VAR_KEYWORD:
                hints[name] = Any
        try:
            _conform(given, hints, usage)
            return function(*bound.args, **bound.kwargs)
        except OSError as error:
            if not error.filename:
                raise
            raise InputError(f"{error.filename}: {error.strerror}; check the path") from error

    call.__module__ = "prof_hm"  # where pickle finds it
    return call


def _conform(given: dict[str, Any], hints: Mapping[str, Any], usage: str) -> None:
    """Convert the values in place. A swap is looked for first, or a file would be read in vain."""
    wrong = [name for name, value in given.items() if not _fits(value, hints[name])]
    for a, b in permutations(wrong, 2):
        if _fits(given[a], hints[b]) and _fits(given[b], hints[a]):
            raise ArgumentError(f"{usage}: {a} and {b} are swapped; give them in this order")
    for name, value in given.items():
        try:
            given[name] = _fitted(value, hints[name], given)
        except _MisfitError as error:
            found, hint = error.args
            shown = repr(found) if isinstance(found, str | Real | None) else type(found).__name__
            raise ArgumentError(f"{usage}: {name} has {shown} in place of {_words(hint)}") from None


def _fits(value: Any, hint: Any) -> bool:
    with suppress(_MisfitError):
        _fitted(value, hint, None)
        return True
    return False


def _fitted(value: Any, hint: Any, others: Mapping[str, Any] | None) -> Any:
    """Return a value of the annotated type. Without the call's ``others`` nothing stands in."""
    kind, inner = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        faults = []
        for option in sorted(inner, key=lambda option: not _fits(value, option)):
            try:
                return _fitted(value, option, others)
            except _MisfitError as error:
                faults += [error] * (error.args[0] is not value)
        raise faults[0] if faults else _MisfitError(value, hint)
    if kind is Literal:
        require_choice("the choice", value, inner)
    if kind is Any or not isinstance(kind, type) or getattr(kind, "_is_protocol", False):
        return value
    given, value = value, value if others is None else _stand_in(value, kind, inner, others)
    if kind is np.ndarray and others is not None and _is_list(value):
        with suppress(ValueError, TypeError):
            return np.asarray(value, *get_args(inner[1]))
    if issubclass(kind, Mapping) and inner and isinstance(value, Mapping):
        items = {
            _fitted(k, inner[0], others): _fitted(x, inner[1], others) for k, x in value.items()
        }
        same = all(map(is_, [*items, *items.values()], [*value, *value.values()]))
        return value if same else items
    if issubclass(kind, Iterable) and inner and kind is not np.ndarray:
        if issubclass(kind, Mapping) or not _is_list(value):
            raise _MisfitError(given, hint)
        each = inner if kind is tuple and ... not in inner else [inner[0]] * len(value)
        if len(each) != len(value):
            raise _MisfitError(given, hint)
        found = [_fitted(x, one, others) for x, one in zip(value, each, strict=True)]
        same = isinstance(value, kind) and all(map(is_, found, value))
        return value if same else tuple(found) if kind is tuple else found
    if not isinstance(value, _NUMBERS.get(kind, kind)):
        raise _MisfitError(given, hint)
    if (kind is int and value < 0) or (kind is float and math.isnan(value)):
        raise _MisfitError(given, hint)
    if others is not None and _is_settings(kind):
        settings = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        _conform(fitted := dict(settings), _hints(value.__class__), kind.__name__)
        if changed := {name: x for name, x in fitted.items() if x is not settings[name]}:
            return replace(value, **changed)
    return value


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes)


def _is_settings(kind: type) -> bool:
    """Tell the classes that users fill in from those that a function returns."""
    result = issubclass(kind, Shown) or hasattr(kind, "notes")
    return kind.__name__ in dir(prof_hm) and is_dataclass(kind) and not result


def _stand_in(value: Any, kind: Any, inner: Sequence[Any], others: Mapping[str, Any]) -> Any:
    """Return what a value stands for where a ``kind`` is expected, or else the value itself."""
    name, path = kind.__name__, isinstance(value, str | os.PathLike)
    held = "".join(getattr(hint, "__name__", "") for hint in inner)
    if isinstance(value, kind) and not (path and inner):
        return value
    model = next((x for x in others.values() if hasattr(x, "binning")), None)
    if path and name in _READERS:
        return attrgetter(_READERS[name])(prof_hm)(value)
    if path and name == "Tune":
        return prof_hm.load_tune(value)[1]
    if model and name in ("Target", "Reference"):
        if path or isinstance(value, dict | list | prof_hm.Reference):
            data = prof_hm.load_data(value, model.binning.paths)
            return prof_hm.target(model, data) if name == "Target" else data
    elif kind is Mapping and held == "strfloat":
        return getattr(prof_hm.read_tune(value) if path else value, "parameters", value)
    elif held == "Range" and (path or isinstance(value, Mapping)):
        return prof_hm.read_ranges(value) if path else ranges_from(value, "the ranges")
    elif issubclass(kind, Iterable) and inner and not issubclass(kind, Mapping | np.ndarray):
        return value if _is_list(value) else [value]
    elif _is_settings(kind):
        return _settings(value, kind)
    elif path and kind is str:
        return os.fspath(value)
    elif kind is int and isinstance(value, float) and value.is_integer():
        return int(value)
    elif kind is np.random.Generator and isinstance(value, Integral):
        return np.random.default_rng(int(value))
    return prof_hm.load_weights(value) if name == "Weights" and isinstance(value, dict) else value


def _settings(value: Any, kind: Any) -> Any:
    """Make settings from a dictionary of their fields, from their text, or from the first field."""
    names = inspect.signature(kind).parameters
    first = next(iter(names.values()))
    if isinstance(value, Mapping) and kind is prof_hm.Limits and not value.keys() <= set(names):
        bounds = {name: x for name, x in value.items() if _is_list(x)}
        return kind(bounds, {name: x for name, x in value.items() if name not in bounds})
    if isinstance(value, Mapping) and not hasattr(value, "notes"):
        for name in value:
            require_choice(f"a setting of {kind.__name__}", name, names)
        return kind(**value)
    if isinstance(value, str) and hasattr(kind, "parse"):
        return kind.parse(value)
    optional = first.default is not first.empty
    return kind(_fitted(value, _hints(kind)[first.name], {})) if optional else value


def _words(hint: Any) -> str:
    kind, inner = get_origin(hint) or hint, [x for x in get_args(hint) if x is not ...]
    if kind in (Union, UnionType):
        return " or ".join(_words(x) for x in inner if not (x is str and "PathLike" in str(hint)))
    if kind in _WORDS or kind is Callable:
        return _WORDS.get(kind, "a function")
    if inner and issubclass(kind, Iterable):
        items = ", ".join(map(_words, inner))
        return f"a {'dictionary' if issubclass(kind, Mapping) else 'list'} of ({items})"
    maker = _MAKERS.get(kind.__name__)
    return f"a {kind.__name__}{f' (from prof_hm.{maker})' if maker else ''}"
