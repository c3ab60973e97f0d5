"""The one reading of stored JSON results, and the shape of each kind.

A shape says what a value must be if it is there:

- ``str``, ``bool``, ``int``, ``float`` or ``None``; a ``float`` is any finite number.
- ``nan`` is a dictionary's number that may have been stored as null, and is then read as NaN.
- A set lists the words allowed, a tuple lists alternatives, and a function is a test.
- ``[shape]`` is a list, ``[shape, ...]`` one that is not empty, and ``[a, b]`` a pair.
- ``{str: shape}`` has any keys. Any other dictionary names the keys that are checked.

No key is required, since earlier formats lack some. One that is absent, or null where its shape has
no ``None``, is reported when it is looked up. A key needs a shape only if it is used after
`opened_record` has closed the file.
"""

import json
import sys
from copy import copy
from math import nan
from os import PathLike
from typing import Any

from prof_hm.core.errors import InputError


class _LackingError(InputError, KeyError):
    def __str__(self) -> str:
        key, file = self.args
        return f"{file}: damaged (it lacks {key!r:.80}); make it again, or move it away"


class _Stored(dict[str, Any]):
    """A JSON object that blames its file for a key that it lacks."""

    file = "a result"

    def __or__(self, other: Any) -> Any:
        joined = copy(self)
        joined.update(other)
        return joined

    def __missing__(self, key: str) -> Any:
        raise _LackingError(key, self.file)


def parse_record(text: str | bytes, kind: str, file: str | PathLike[str]) -> dict[str, Any]:
    """Return a result of this kind, or raise ValueError with the place of what does not fit."""

    def stored(pairs: list[tuple[str, Any]]) -> _Stored:
        found = _Stored(pairs)
        found.file = str(file)
        return found

    record = json.loads(text, object_pairs_hook=stored, parse_constant=lambda _: None)
    if not isinstance(record, dict) or "format" not in record:
        raise ValueError("it is no result of prof_hm")
    if record["format"] != f"prof_hm {kind}":
        raise ValueError(f"it is a {record['format']} result")
    _check(record, _PROVENANCE, "")
    return record


def require_shape(record: dict[str, Any], kind: str) -> None:
    """Raise ValueError unless a result is as this release and the earlier ones write it."""
    _check(record, _SHAPES.get(kind, {}), "")


def _check(value: Any, shape: Any, place: str) -> None:
    if isinstance(shape, tuple):
        shape = next((x for x in shape if _is_a(value, x)), shape[0])
    if not _is_a(value, shape):
        raise ValueError(f"{place[1:][:70] or 'it'} cannot be {json.dumps(value)[:30]}")
    if isinstance(shape, list):
        for i, item in enumerate(value):
            _check(item, shape[i if shape[1:] not in ([], [...]) else 0], f"{place}[{i}]")
    elif isinstance(shape, dict):
        for key, item in list(value.items()):
            own = shape.get(key, shape.get(str, object))
            if item is None and own is nan:
                value[key] = nan
            elif item is None and key in shape and not (isinstance(own, tuple) and None in own):
                del value[key]
            elif own is not object:
                _check(item, own, f"{place}.{key}")


def _is_a(value: Any, shape: Any) -> bool:
    """Test a value, but not what it holds."""
    if shape is None or shape is object:
        return value is None or shape is object
    if shape is float or shape is nan:
        return type(value) in (int, float) and abs(value) <= sys.float_info.max
    if shape is bool:
        return isinstance(value, int) and value in (0, 1)
    if isinstance(shape, type):
        return type(value) is shape
    if isinstance(shape, list) and isinstance(value, list):
        return len(shape) == 1 or (bool(value) if shape[1] is ... else len(value) == len(shape))
    if isinstance(shape, set):
        return isinstance(value, str) and value in shape
    if isinstance(shape, dict):
        return isinstance(value, dict)
    return callable(shape) and shape(value)


def _size(value: Any) -> bool:
    return _is_a(value, float) and value >= 0


def _ends(value: Any) -> bool:
    pair = isinstance(value, list) and len(value) == 2 and all(_is_a(x, float) for x in value)
    return pair and _size(value[1] - value[0])


def _text(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def _note(value: Any) -> bool:
    types = {key: type(x) for key, x in value.items()} if isinstance(value, dict) else {}
    return types.pop("left_out", bool) is bool and types == _each("kind name reason", str)


def _each(keys: str, shape: Any) -> dict[Any, Any]:
    return dict.fromkeys(keys.split(), shape)


_NUMBER = float, None  # null stands for one that is not finite, or not known
_POINT, _FIGURES, _RANGES, _ERRORS = {str: float}, {str: nan}, {str: _ends}, {str: (_size, None)}
_PROVENANCE = {
    **_each("version command", str),
    **_each("left_out warnings", [_note]),
    "format_version": int,
    "inputs": {str: str},
}
_SETTINGS = {
    **_each("data weights function variance", str),
    **_each("method runsdir", (str, None)),
    **_each("ipol_files correlate without_variation discrepancy", [str]),
    **_each("extrapolate pseudo_data ignore_labels average_errors apprentice_bins", bool),
    **_each("limit_errs norm_weights fit_envelopes without_disagreement drop_exact", bool),
    **_each("theory_error run_size", _size),
    "keep_exact": (bool, str, [str], None),
    "limits": {str: (float, [_NUMBER, _NUMBER], None)},
    "relative": {str: str},
    "priors": ({"source": str, "of_tune": bool, **_each("names histograms", [str])}, None),
    "stage": (
        {
            **_each("earlier errors curved", _FIGURES),
            **_each("held histograms", [str]),
            **_each("effects source weights", str),
        },
        None,
    ),
}
_OF_A_TUNE = {"gof": _NUMBER, "central": _POINT, "error_kind": str, "replicas": str}
_FORECAST = {**_each("expected_chi2 emulator_share", _NUMBER), "emulator_limited": (bool, None)}
_LOCAL_FIT = {"parameters": _FIGURES, "errors": _ERRORS, "gof": _NUMBER, "valid": bool}
_STOPPING = _each("advice reason", _text)
_FAILURE = _each("reason log tail", str)
_JOBS = {"failed": {str: _FAILURE}, "clusters": [str], "merges": [_note]}
_REGION = {
    **_each("volume volume_error bounding_box_volume smallest_discrepancy discrepancy_used", _size),
    "empty": bool,
    "conflict": {
        **_each("bins histograms worst", _FIGURES),
        "pairs": [[str, str]],
        "best_fit": _POINT,
    },
}
_MISS = {
    **_each("real_chi2_error miss limit run_size", _NUMBER),
    **_each("real_chi2 predicted_chi2", float),
    "bins": int,
    "consistent": (bool, None),
}
_SHAPES: dict[str, dict[Any, Any]] = {
    "tune": {
        **_LOCAL_FIT,
        **_FORECAST,
        **_each("chi2 unit_gof error_scale", float),
        **_each("on_bound unconstrained held", [str]),
        **_each("minima modes", [_LOCAL_FIT]),
        **_each("parameters fixed", _POINT),
        **_each("nuisance_pulls prior_pulls goodness", _FIGURES),
        "ndof": int,
        "error_kind": str,
        "band_discrepancy": (_size, None),
        "covariance": [[_NUMBER]],
        "minuit_errors": _ERRORS,
        "error_budget": {str: _FIGURES},
        "minos": {str: [_NUMBER, _NUMBER]},
        "minos_at_limit": {str: [str]},
        "limits": {str: [float, float]},
        "histograms": {str: {}},
        "stage": {"from": str, "moved": _FIGURES},
        "settings": _SETTINGS,
    },
    "match": {
        **_REGION,
        **_each("box ranges sample_ranges", _RANGES),
        "points": int,
        "best_fit": (_POINT, None),
        "fitting": {"share": _size, "ranges": _RANGES},
        "value_shares": {str: _POINT},
        "modes": [{"share": _size, "ranges": _RANGES, "best_point": _POINT}],
        "reduced_chi2": _FIGURES,
        "stopping": _STOPPING,
        "checked": {"ruled_out": [str]},
        "posterior": {"effective_sample_size": float},
        "discrepancy": {
            "statement": str,
            "floor": _size,
            "histograms": {str: {}},
            "raised_bins": {str: {"discrepancy": _size, "share_of": {"value", "error"}}},
        },
        "waves": [
            {
                **_REGION,
                "wave": int,
                "cutoff": float,
                "discrepancy": _ends,
                "raised_bins": _FIGURES,
                "runs_reduced_chi2": _FIGURES,
                "outputs": [str],
            },
            ...,
        ],
        "settings": _SETTINGS,
    },
    "region": {
        "waves": [{"cutoff": float, "outputs": [int], "target": {"bins": [int], "pseudo": bool}}]
    },
    "data": {
        "histograms": {
            str: {"axis": {"path": str, "labels": ([str], None), "numbers": ([int], None)}}
        }
    },
    "verify": {
        **_OF_A_TUNE,
        "runs": {str: {**_MISS, "at_tune": bool, "histograms": {str: _MISS}}},
    },
    "posterior": {**_OF_A_TUNE, "effective_sample_size": float, "converged": bool},
    "bootstrap": {**_OF_A_TUNE, "tune": (str, None)},
    "eigentunes": {**_OF_A_TUNE, "eigentunes": {str: {"parameters": _POINT}}},
    **_each("tune-nest variations weights stages publication", _OF_A_TUNE),
    "campaign": {"fingerprint": {"goal": {"match", "tune"}, "job.split": int}, "outdated": str},
    "wave": {
        **_JOBS,
        **_REGION,
        **_each("events_spent chi2 expected_chi2 emulator_share", float),
        "parameters": _POINT,
        "errors": _ERRORS,
        "stopping": _STOPPING,
    },
    "jobs": _JOBS,
    "job": {
        "command": str,
        "files": {str: [str, lambda mode: type(mode) is int and 0 <= mode < 2**16]},
        "setup": (str, None),
        "timeout": _size,
        "retries": lambda count: type(count) is int and count >= 0,
    },
    "job's failure": _FAILURE,
    "batch plan": {"jobs": [str], "options": [[object, ...]]},
    "size": _each("runs events", _size),
}
