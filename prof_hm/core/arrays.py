"""Array types, and the callback through which long steps report progress."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

Progress = Callable[[str, int, int], None]
"""Called with a step's name, the units done and the units in all."""


def silent(step: str, done: int, total: int) -> None:
    """Report no progress."""


def ratio(top: Floats, bottom: Floats, otherwise: float = 0.0) -> Floats:
    """Divide where the divisor is not zero."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def bounded_exp(values: Floats) -> Floats:
    """Return the exponential, held where its square would overflow."""
    return np.exp(np.minimum(values, 300.0))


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


def first_equal(rows: Floats) -> Ints:
    """Return for each row the first that equals it."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(row.tobytes(), i) for i, row in enumerate(rows)])


def latin_hypercube(rng: np.random.Generator, count: int, dimension: int) -> Floats:
    """Return points of the unit cube with one in each of ``count`` slices of every axis."""
    slices = rng.permuted(np.tile(np.arange(count), (dimension, 1)), axis=1).T
    return (slices + rng.random((count, dimension))) / max(count, 1)
