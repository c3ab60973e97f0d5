"""Apprentice's approximation files: JSON with a polynomial, or a ratio of two, for each bin."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.errors import InputError
from prof_hm.formats.apprentice_data import bin_named
from prof_hm.formats.files import PathLike, intact, open_text, read_text

_REBUILD = "run app-build again, or train on the runs with prof-hm-ipol"
_FIRST_CHARACTERS = 4096
_FARTHEST = 1e6  # of a scaled parameter, which Apprentice keeps within -1 to 1
# Apprentice's later layout has other names for the same things.
_LATER_KEYS = {"a_": "Xmin", "b_": "Xmax", "sa_": "a", "sb_": "b", "pnames_": "pnames"}


@dataclass(frozen=True)
class Form:
    """The orders of p and q, and their variables: ``scale * (parameter - low) + start``."""

    orders: tuple[int, int]
    names: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    start: tuple[float, ...]
    scale: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class BinsOfForm:
    """The ``bins`` of one form. Coefficients are bins by monomials, in Professor's order."""

    form: Form
    bins: Ints
    numerator: Floats
    denominator: Floats


@dataclass(frozen=True, eq=False)
class Approximations:
    """A file's contents. ``envelope`` has the runs' least and largest values, or NaN, by bin."""

    binning: Binning
    groups: tuple[BinsOfForm, ...]
    envelope: Floats


def is_json(path: PathLike) -> bool:
    """Tell Apprentice's files from ipol files."""
    with open_text(path) as stream:
        return stream.read(_FIRST_CHARACTERS).lstrip().startswith("{")


def read_approximations(path: PathLike) -> Approximations:
    """Read ``{"/ANA/h#0": {"m": 2, "pcoeff": [...], ...}, ..., "__xmin": [...], ...}``."""
    text = read_text(path, limits.APPRENTICE_CHARACTERS)
    with intact(path, "approximation file", _REBUILD):
        whole = json.loads(text, object_pairs_hook=_object)
        entries = _entries(whole, path)
        keys = [bin_named(name) for name in entries]
        if len(set(keys)) < len(keys):
            raise ValueError("a bin is given twice")
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        members: dict[Form, list[tuple[int, Floats, Floats]]] = {}
        listed = list(entries.items())
        for place, (name, entry) in enumerate(listed[i] for i in order):
            form, p, q = _approximation(entry, f"{path}: {name}")
            members.setdefault(form, []).append((place, p, q))
        if len({frozenset(form.names) for form in members}) > 1:
            raise ValueError("its bins are of different parameters")
        groups = tuple(_group(form, found) for form, found in members.items())
        envelope = np.array([_by_bin(whole, entries, key) for key in ("vmin", "vmax")])
        edges = _edges(whole, entries, keys, order, path)
        return Approximations(_binning([keys[i] for i in order], edges), groups, envelope[:, order])


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]} is given twice")
    # Arrays take a quarter of the memory of lists.
    return found | {key: _numbers(found[key], key) for key in ("pcoeff", "qcoeff") if key in found}


def _numbers(given: Any, what: str, count: int | None = None) -> Floats:
    if not (isinstance(given, list) and {*map(type, given)} <= {int, float, type(None)}):
        raise ValueError(f"{what} is no list of numbers")
    if count not in (None, len(given)):
        raise ValueError(f"{what} has {len(given)} numbers, not {count}")
    return np.array(given, dtype=float)


def _entries(whole: Mapping[str, Any], path: PathLike) -> dict[str, Any]:
    """Return the bins' entries, once sure that this is no other kind of JSON."""
    entries = {key: x for key, x in whole.items() if not key.startswith("__")}
    limits.require_within(path, "bins", len(entries), limits.BINS, "select histograms with -w")
    if "#" not in (first := next(iter(entries), "")):
        raise InputError(
            f"{path}: neither an ipol file nor Apprentice's approximations, whose keys are such as "
            "/ANA/h#0; make one with prof-hm-ipol or app-build"
        )
    if isinstance(entries[first], list):
        raise InputError(f"{path}: holds Apprentice's data, not approximations; give it with -d")
    return entries


def _approximation(entry: Mapping[str, Any], place: str) -> tuple[Form, Floats, Floats]:
    try:
        if not isinstance(entry, dict):
            raise ValueError("it is no approximation")
        if "ONB" in entry:
            raise InputError(f"{place} has an orthonormal basis, which is not read; {_REBUILD}")
        form = _form(entry, place)
        sides = entry["pcoeff"], entry["qcoeff"] if entry.keys() & {"n", "qcoeff"} else np.ones(1)
        for key, order, found in zip("pq", form.orders, sides, strict=True):
            if len(found) != (count := math.comb(len(form.names) + order, order)):
                raise ValueError(f"{key}coeff has {len(found)} numbers, not {count}")
            limits.require_within(place, "coefficients", count, limits.RUNS, "lower --order")
    except (KeyError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{place} is damaged ({cause}); {_REBUILD}") from error
    return form, *sides


def _form(entry: Mapping[str, Any], place: str) -> Form:
    scaler = entry["fnspace" if "fnspace" in entry else "scaler"]
    scaler = {_LATER_KEYS.get(key, key): x for key, x in scaler.items()}
    d = len(_numbers(scaler["Xmin"], "Xmin"))
    limits.require_within(place, "parameters", d, limits.PARAMETERS, "tune fewer")
    low, high, start = (_numbers(scaler[key], key, d) for key in ("Xmin", "Xmax", "a"))
    names = scaler.get("pnames") or [f"PARAM{i}" for i in range(d)]
    named = isinstance(names, list) and all(isinstance(x, str) and x.split() == [x] for x in names)
    if not (d and named and len(set(names)) == len(names) == d == entry.get("dim", d)):
        raise ValueError("dim, pnames and Xmin do not describe the same distinct parameters")
    with np.errstate(all="ignore"):
        if "scaleTerm" in scaler:
            scale = _numbers(scaler["scaleTerm"], "scaleTerm", d)
        else:
            scale = (_numbers(scaler["b"], "b", d) - start) / (high - low)
        reach = np.abs(start) + np.abs(scale) * (high - low)
    ranged = (low < high) & (scale != 0) & (reach < _FARTHEST)
    if not ranged.all():
        raise ValueError(f"{names[ranged.argmin()]} has no range")
    m, n = entry["m"], entry["n"] if "qcoeff" in entry else 0
    if not all(type(k) in (int, float) and k >= 0 and k % 1 == 0 for k in (m, n)):
        raise ValueError("an order is no whole number")
    limits.require_within(place, "for an order", max(m, n), limits.ORDER, "lower --order")
    return Form(
        (int(m), int(n)), tuple(names), *(tuple(x.tolist()) for x in (low, high, start, scale))
    )


def _group(form: Form, members: Sequence[tuple[int, Floats, Floats]]) -> BinsOfForm:
    """Stack the bins. Within each degree, Apprentice's monomials run backwards: 1, y, x, yy, ..."""
    bins, *sides = map(np.array, zip(*members, strict=True))
    for side, order in zip(sides, form.orders, strict=True):
        ends = [math.comb(len(form.names) + k, k) for k in range(order)]
        side[:] = np.hstack([degree[:, ::-1] for degree in np.hsplit(side, ends)])
    return BinsOfForm(form, bins, *sides)


def _by_bin(whole: Mapping[str, Any], entries: Mapping[str, Any], key: str) -> Floats:
    """Return each bin's own number of this name, or else that in the file's list, or NaN."""
    own = _numbers([entry.get(key) for entry in entries.values()], key)
    if f"__{key}" not in whole or not np.isnan(own).any():
        return own
    return np.where(np.isnan(own), _numbers(whole[f"__{key}"], f"__{key}", len(own)), own)


def _edges(
    whole: Mapping[str, Any],
    entries: Mapping[str, Any],
    keys: Sequence[tuple[str, int]],
    order: Ints,
    path: PathLike,
) -> Floats:
    """Return the low and high edges of the sorted bins."""
    edges = np.array([_by_bin(whole, entries, key) for key in ("xmin", "xmax")])[:, order]
    if np.isnan(edges).any():
        raise InputError(f"{path}: has no bin edges, __xmin and __xmax; {_REBUILD}")
    if (edges[0] > edges[1]).any():
        raise ValueError("a bin's xmin is above its xmax")
    # The lists go by the order of the keys, which a tool that sorts JSON changes without a word.
    middles = edges[0] / 2 + edges[1] / 2
    falling = (
        keys[order[i]][0] == keys[order[i + 1]][0] for i in np.flatnonzero(np.diff(middles) < 0)
    )
    if not all("xmin" in entry for entry in entries.values()) and any(falling):
        raise InputError(
            f"{path}: __xmin does not rise with the bins' numbers, so the keys have been put in "
            "another order; give the file as app-build wrote it"
        )
    return edges


def _binning(keys: Sequence[tuple[str, int]], edges: Floats) -> Binning:
    axes, start = [], 0
    for path, found in groupby(keys, lambda key: key[0]):
        numbers = np.array([n for _, n in found])
        low, high = edges[:, start : (start := start + len(numbers))]
        axes.append(Axis(path, low, high, None, numbers))
    return Binning(tuple(axes))
