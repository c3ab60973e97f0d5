"""A first design: points that fill the ranges of the parameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Bools, Floats, Ints
from prof_hm.core.errors import InputError, announce, caution, require_choice
from prof_hm.core.ranges import Range
from prof_hm.sampling.cube import SAMPLERS, unit_points

_MOST_DRAWS = 2**20


@dataclass(frozen=True, eq=False)
class Sampler:
    """How to draw points. Functions also take the ``kind`` alone.

    Parameters
    ----------
    kind
        ``uniform``, ``latin``, ``sobol``, ``grid`` or ``normal``.
    seed
        The same seed gives Professor's uniform points.
    overlap
        Move each inner edge of a patch out by this share of the patch.
    sphere
        Draw again the points outside the ellipsoid that is inscribed in the box.
    veto
        Is given a point by name, and returns True to have it drawn again.
    normal
        The mean and the covariance to draw from.

    Examples
    --------
    >>> (points,) = prof_hm.sample("ranges.dat", 9, prof_hm.Sampler(veto=lambda x: x["p0"] > 0.5))
    >>> len(points), bool(points[:, 0].max() <= 0.5)
    (9, True)
    """

    kind: str = "uniform"
    seed: int = 0
    overlap: float = 0.0
    sphere: bool = False
    veto: Callable[[dict[str, float]], bool] | None = None
    normal: tuple[Floats, Floats] | None = None

    def __post_init__(self) -> None:
        require_choice("the sampler", self.kind, (*SAMPLERS, "normal"))
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise InputError(f"the seed is {self.seed!r}; give a whole number from 0 to 2**32 - 1")
        if self.kind == "normal" and self.normal is None:
            raise InputError("the normal sampler needs normal=(mean, covariance)")


def sample(ranges: Sequence[Range], count: int, sampler: Sampler | None = None) -> list[Floats]:
    """Draw points from ranges. `write_scan` also writes them as run directories.

    Parameters
    ----------
    ranges
        What `read_ranges` returns, a range file, or ``{name: (low, high)}``.
    count
        Points per patch: per axis for a grid, and rounded up to a power of two for ``sobol``.
    sampler
        A `Sampler`, or its kind.

    Returns
    -------
    list of arrays
        Points by parameters, for each combination of patches.

    Examples
    --------
    >>> prof_hm.sample({"a": (0, 1), "b": (2, 4)}, 2, "grid")
    [array([[0., 2.], [0., 4.], [1., 2.], [1., 4.]])]
    """
    sampler = sampler or Sampler()
    if count < 1:
        raise InputError(f"cannot draw {count} points; ask for 1 or more")
    if sampler.normal is not None:
        if [np.shape(x) for x in sampler.normal] != [(len(ranges),), (len(ranges),) * 2]:
            raise InputError(f"give normal a mean and a covariance of {len(ranges)} parameters")
        biased = "the normal sampler does not use its bias"
        whole = "takes whole numbers, which are drawn evenly and not from --normal-spec"
        odd = (r for r in ranges if r.bias or r.levels())
        announce(caution("parameter", r.name, biased if r.bias else whole) for r in odd)
    total = count * math.prod(len(r.patches()) for r in ranges)
    limits.require_within("the sample", "runs", total, limits.RUNS, "lower -n or use fewer patches")
    boxes = product(*(r.patches(sampler.overlap) for r in ranges))
    return [_patch(ranges, np.array(box).T, count, sampler, k) for k, box in enumerate(boxes)]


def _patch(
    ranges: Sequence[Range], box: Floats, count: int, sampler: Sampler, patch: int
) -> Floats:
    seed = (
        int(np.random.default_rng([sampler.seed, patch]).integers(2**32)) if patch else sampler.seed
    )
    low, high = box
    wanted = 2 ** math.ceil(math.log2(count)) if sampler.kind == "sobol" else count
    drawn, counts = count, [len(r.levels(*ends)) for r, ends in zip(ranges, box.T, strict=True)]
    real = np.array(counts) == 0
    while drawn <= _MOST_DRAWS:
        kind = sampler.kind if sampler.normal is None else "uniform"
        unit = unit_points(kind, drawn, len(ranges), seed, counts)
        points = np.column_stack(
            [r.values(u, a, b) for r, u, a, b in zip(ranges, unit.T, low, high, strict=True)]
        )
        if sampler.normal is not None:
            normal = np.random.default_rng(seed).multivariate_normal(*sampler.normal, drawn)
            points = np.where(real, normal, points)
        good = _admitted(ranges, box, sampler, points)
        if sampler.kind == "grid" and good.any():
            return points[good]
        if good.sum() >= wanted:
            return points[good][:wanted]
        drawn *= _MOST_DRAWS if sampler.kind == "grid" else 2
    raise InputError(
        "nearly every point is vetoed or out of range; loosen the veto, --hsphere or the ranges"
    )


def _admitted(ranges: Sequence[Range], box: Floats, sampler: Sampler, points: Floats) -> Bools:
    names, (low, high) = [r.name for r in ranges], box
    real = np.array([not r.levels(*ends) for r, ends in zip(ranges, box.T, strict=True)])
    good = ((low <= points) & (points <= high)).all(axis=1) | (sampler.normal is None)
    if sampler.sphere:
        # A switch is always on a face of the box, so whole-number parameters take no part.
        radial = (2 * points - low - high) / np.where(high > low, high - low, 1)
        good &= (radial[:, real] ** 2).sum(axis=1) <= 1
    for i, r in enumerate(ranges):
        good &= points[:, i] >= points[:, names.index(r.above or r.name)]
        good &= points[:, i] <= points[:, names.index(r.below or r.name)]
    if sampler.veto:
        for i in np.flatnonzero(good).tolist():
            good[i] = not sampler.veto(dict(zip(names, points[i].tolist(), strict=True)))
    return good


def admits(ranges: Sequence[Range], sampler: Sampler, point: Mapping[str, float]) -> bool:
    """Tell whether `sample` could draw a point."""
    row = np.array([[point[r.name] for r in ranges]])
    around = (
        [(a, b) for a, b in r.patches(sampler.overlap) if a <= x <= b] or r.patches()[:1]
        for r, x in zip(ranges, row[0], strict=True)
    )
    return any(_admitted(ranges, np.array(box).T, sampler, row)[0] for box in product(*around))


def farthest(points: Floats, count: int, taken: Floats | float = np.inf) -> Ints:
    """Pick points one by one, each as far as possible from those before it.

    ``taken`` is each point's squared distance from any that were chosen earlier.
    """
    chosen, distance = [], np.full(len(points), taken)
    for _ in range(count):
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
    return np.array(chosen)
