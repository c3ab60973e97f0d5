"""Hold each call of a public function against the function's annotations.

A natural stand-in, such as a path for a model or a list for an array, becomes what is expected.
Anything else is refused by name. Only calls through ``prof_hm.NAME`` pass here, so the layers
check nothing twice.
"""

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
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

import prof_hm
from prof_hm.core.errors import InputError, suggestion
from prof_hm.core.settings import setting_names, with_settings
from prof_hm.formats.parameters import as_limits
from prof_hm.formats.priors import GivenPriors, load_priors
from prof_hm.formats.ranges import ranges_from
from prof_hm.formats.weights import Weighting, load_weights

# The public function that reads each type from a path.
_READERS = {
    "Config": "read_config",
    "Model": "load_ipol",
    "Plan": "plan_campaign",
    "Runs": "load_runs",
    "StoredTune": "read_tune",
    "Template": "Template.read",
}
# The one that makes each type whose name does not say so.
_MAKERS = _READERS | {"Match": "match", "Model": "train", "Range": "read_ranges", "Tune": "tune"}
_MAKERS |= {"Predicted": "predict", "Reference": "load_data", "Target": "target"}
_MAKERS |= {"Weights": "load_weights"}
_WORDS: dict[Any, str] = {int: "a whole number from 0 up", float: "a number", str: "text"}
_WORDS |= {bool: "True or False", NoneType: "None", os.PathLike: "a path"}
_WORDS |= {np.ndarray: "an array of numbers", Callable: "a function"}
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
            unknown = [name for name in kwargs if name not in signature.parameters]
            hint = unknown and _remedy(unknown[0], _hints(function))
            raise ArgumentError(f"{usage}: {error}{hint or ''}") from None
        given, hints = bound.arguments, dict(_hints(function))
        for name, value in given.items():
            given[name] = list(value) if isinstance(value, Iterator) else value
            if (kind := signature.parameters[name].kind) is inspect.Parameter.VAR_POSITIONAL:
                hints[name] = GenericAlias(tuple, (hints[name], ...))
                whole = len(value) == 1 and _is_list(value[0]) and not isinstance(value[0], Mapping)
                given[name] = value[0] if whole else value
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


def _remedy(keyword: str, hints: Mapping[str, Any]) -> str:
    """Say where an unknown keyword belongs."""
    for name, hint in hints.items():
        for kind in (x for x in get_args(hint) if isinstance(x, type) and _is_settings(x)):
            if keyword in setting_names(kind):
                return f"; give {name}=prof_hm.{kind.__name__}({keyword}=...)"
    known = [name for name in hints if name != "return"]
    return suggestion(keyword, known) or f"; it takes {', '.join(known)}"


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
            got = repr(found) if isinstance(found, str | Real | None) else type(found).__name__
            raise ArgumentError(f"{usage}: {name} got {got}; give {_words(hint)}") from None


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
        # Names would be lost, or an order made up.
        unordered = hasattr(value, "keys") or isinstance(value, set | frozenset)
        if not _is_list(value) or issubclass(kind, Mapping | Sequence if unordered else Mapping):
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


@cache
def _is_settings(kind: type) -> bool:
    """Tell the public classes whose every field has a default, or that can be read from text."""
    if not (is_dataclass(kind) and kind.__name__ in dir(prof_hm)):
        return False
    given = inspect.signature(kind).parameters.values()
    return hasattr(kind, "parse") or all(one.default is not one.empty for one in given)


def _stand_in(value: Any, kind: Any, inner: Sequence[Any], others: Mapping[str, Any]) -> Any:
    """Return what a value stands for where a ``kind`` is expected, or else the value itself."""
    path = isinstance(value, str | os.PathLike)
    if isinstance(value, kind) and not (path and inner):
        return value
    model = next((x for x in others.values() if hasattr(x, "binning")), None)
    data_types = dict, list, prof_hm.Reference
    match kind.__name__, *(getattr(hint, "__name__", "") for hint in inner):
        case [name] if path and name in _READERS:
            return attrgetter(_READERS[name])(prof_hm)(value)
        case ["Weights"] if _fits(value, Weighting):
            return load_weights(value)
        case ["Priors"] if _fits(value, GivenPriors):
            return load_priors(value)
        case ["Limits"] if path or isinstance(value, Mapping):
            return as_limits(value)
        case ["Tune"] if path or isinstance(value, prof_hm.StoredTune):
            return prof_hm.load_tune(value)[1]
        case ["Target" | "Reference" as name] if model and (path or isinstance(value, data_types)):
            data = prof_hm.load_data(value, model.binning.paths)
            return prof_hm.target(model, data) if name == "Target" else data
        case ["Mapping", *_] if hasattr(value, "keys"):  # such as a row of a pandas table
            return dict(value)
        case ["Mapping", "str", "float"]:
            return getattr(prof_hm.read_tune(value) if path else value, "parameters", value)
        case ["Mapping", *_] if isinstance(getattr(value, "histograms", None), Mapping):
            return value.histograms
        case ["Mapping", "str", "Histogram"]:
            return {h.path: h for h in _fitted(value, list[prof_hm.Histogram], others)}
        case [_, "Range"] if path or isinstance(value, Mapping):
            return prof_hm.read_ranges(value) if path else ranges_from(value, "the ranges")
        case ["Sequence" | "Collection" | "Iterable" | "list" | "tuple", _, *_]:
            return value if _is_list(value) else [value]
        case ["str"] if path:
            return os.fspath(value)
        case ["int"] if isinstance(value, float) and value.is_integer():
            return int(value)
        case ["Generator"] if isinstance(value, int):
            return np.random.default_rng(value)
    return _settings(value, kind) if _is_settings(kind) else value


def _settings(value: Any, kind: Any) -> Any:
    """Make settings from a dictionary of their fields, from their text, or from the first field."""
    if hasattr(kind, "parse"):
        return kind.parse(value) if isinstance(value, str) else value
    if isinstance(value, Mapping):
        with_settings(value, kind())  # refuses an unknown name
        return kind(**value)
    return kind(_fitted(value, _hints(kind)[setting_names(kind)[0]], {}))


def _words(hint: Any) -> str:
    kind, inner = get_origin(hint) or hint, [x for x in get_args(hint) if x is not ...]
    if kind in (Union, UnionType):
        return " or ".join(_words(x) for x in inner if not (x is str and "PathLike" in str(hint)))
    if kind in _WORDS:
        return _WORDS[kind]
    if inner and issubclass(kind, Iterable):
        items = ", ".join(map(_words, inner))
        return f"{{{items.replace(',', ':', 1)}}}" if issubclass(kind, Mapping) else f"[{items}]"
    maker = _MAKERS.get(kind.__name__)
    return f"{kind.__name__}{f' (from prof_hm.{maker})' if maker else ''}"
