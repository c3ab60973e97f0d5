"""Array types, and the callback through which long steps report progress."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Record = TypeVar("Record", bound=Any)

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the units done and the units in all."""


def silent(step: str, done: int, total: int) -> None:
    """Report no progress."""


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """Divide where the divisor is not zero."""
    if not np.count_nonzero(zero := np.equal(bottom, 0)):
        return np.asarray(top / bottom)
    out = np.asarray(top / (bottom + zero))
    np.copyto(out, otherwise, where=zero)
    return out


def in_single(record: Record) -> Record:
    """Return a dataclass with its own arrays in single precision."""
    own = ((x.name, getattr(record, x.name)) for x in fields(record))
    doubles = ((name, x) for name, x in own if isinstance(x, np.ndarray) and x.dtype == float)
    return replace(record, **{name: x.astype("f4") for name, x in doubles})


def zeroed(values: Floats) -> Floats:
    """Put 0 in place of NaN."""
    return np.where(np.isnan(values), 0.0, values)


def bounded_exp(values: Floats) -> Floats:
    """Return the exponential, held where its square would overflow."""
    return np.exp(np.minimum(values, 40.0 if values.dtype == "f4" else 300.0))


def cube_root_width(count: Floats | Ints | float) -> Floats:
    """Return the standard deviation of the cube root of a mean of so many squared normal values.

    That root is nearly normal, about 1 less the square of this (Wilson and Hilferty).
    """
    return np.sqrt(2 / (9 * np.asarray(count)))


def sigmas_above(chi2: Floats | float, count: int) -> Floats:
    """Return the standard deviations by which a chi-square of so many terms exceeds chance."""
    width = cube_root_width(count)
    return (np.cbrt(chi2 / count) - 1 + width**2) / width


def columns_of(values: Floats, at: Ints) -> Floats:
    """Index the last axis, without a copy if that takes all of it in order."""
    return values if np.array_equal(at, np.arange(values.shape[-1])) else values[..., at]


def column_mean(values: Floats) -> Floats:
    """Return the mean of each column's finite entries; NaN where there are none."""
    finite = np.isfinite(values)
    return ratio(np.where(finite, values, 0.0).sum(axis=0), finite.sum(axis=0), np.nan)


def column_median(values: Floats) -> Floats:
    """Return the median of each column, passing over NaN; NaN where there is nothing else."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    column = np.arange(values.shape[1])
    return (ordered[(count - 1) // 2, column] + ordered[count // 2 % len(values), column]) / 2


def column_quantiles(values: Floats, *shares: float) -> Floats:
    """Return a row for each share, as `numpy.nanquantile` does, but of all columns at once."""
    ordered, column = np.sort(values, axis=0), np.arange(values.shape[1])
    place = np.multiply.outer(shares, np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0))
    below, above = (ordered[end(place).astype(np.intp), column] for end in (np.floor, np.ceil))
    return below + place % 1 * (above - below)


def first_equal(rows: Floats) -> Ints:
    """Return for each row the first that equals it."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(row.tobytes(), i) for i, row in enumerate(rows)])


def latin_hypercube(rng: np.random.Generator, count: int, dimension: int) -> Floats:
    """Return points of the unit cube with one in each of ``count`` slices of every axis."""
    slices = rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
    return (slices + rng.random((count, dimension))) / max(count, 1)
