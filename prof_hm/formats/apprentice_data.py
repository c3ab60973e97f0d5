"""Apprentice's ``data.json``: a value and an error for each bin, by number and without edges."""

import json
from collections.abc import Callable

import numpy as np

from prof_hm.core import limits
from prof_hm.core.binning import Axis
from prof_hm.core.errors import InputError
from prof_hm.core.histogram import Histogram
from prof_hm.formats.contents import Contents
from prof_hm.formats.files import read_text


def bin_named(key: str) -> tuple[str, int]:
    """Split ``/ANA/h#3`` into the path and the number, or raise ValueError."""
    path, _, n = key.rpartition("#")
    if not path or not path.isprintable() or not n.isdecimal() or len(n) > 9:
        raise ValueError(f"the key {key[:60]!r} names no bin")
    return path, int(n)


def scan_apprentice(contents: Contents, wanted: Callable[[str], bool]) -> None:
    """Read ``{"/ANA/h#3": [value, error], ...}``."""
    bins: dict[str, list[tuple[int, object]]] = {}
    try:
        # Objects become tuples of pairs, so that a key which is given twice shows.
        entries = json.loads(
            read_text(contents.file, limits.APPRENTICE_CHARACTERS), object_pairs_hook=tuple
        )
        if not entries or not isinstance(entries, tuple):
            raise ValueError("it holds no bins")
        for key, pair in entries:
            if isinstance(pair, tuple) and "pcoeff" in dict(pair):
                raise ValueError("it holds approximations, which go in the ipol file's place")
            path, n = bin_named(key)
            bins.setdefault(path, []).append((n, pair))
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{contents.file}: not Apprentice's data ({error}); "
            'write {"/ANA/h#0": [value, error], ...}, or give YODA files'
        ) from error
    for path, found in bins.items():
        if not wanted(path):
            contents.skipped.append(path)
            continue
        numbers, pairs = zip(*sorted(found, key=lambda entry: entry[0]), strict=True)
        if len(set(numbers)) < len(numbers):
            contents.corrupt(path, "a bin is given twice")
        elif not all(map(_is_pair, pairs)):
            contents.corrupt(path, "each bin needs two numbers, [value, error]")
        else:
            value, spread = np.array(pairs, dtype=float).T
            axis = Axis.numbered(path, np.array(numbers))
            contents.add(Histogram(axis, value, np.abs(spread), np.abs(spread)))


def _is_pair(pair: object) -> bool:
    return (
        isinstance(pair, list)
        and len(pair) == 2
        and all(x is None or type(x) is float or (type(x) is int and abs(x) < 1e308) for x in pair)
    )
