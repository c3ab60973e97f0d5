"""A block: bins of one histogram that are emulated together.

The bins are transformed, divided by their noise and rotated into components, which are emulated
independently. Most of a histogram's response lies in a few components, so every bin learns from
the runs of the others.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Floats, Ints, columns_of, first_equal, in_single, ratio
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import Kernel, covariance
from prof_hm.surrogates.emulator.transform import Transform
from prof_hm.surrogates.emulator.update import Update
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.siblings import Siblings

_NEGLIGIBLE = 1e-3  # of a bin's least variance


@dataclass(frozen=True, eq=False)
class Beliefs:
    """A block's prior specification. With the runs, it fixes every prediction.

    By bin: ``bins``, ``transform``, ``unit`` (the noise on the transformed scale), ``nugget`` (in
    units of ``unit**2``) and ``inflation``. By run: ``precision``. By component: ``signal``,
    ``noise`` and the columns of ``rotation``. Each row of ``imputed`` is a run, a bin of the
    block and the transformed value used in place of a missing or wild one. ``overfit`` widens
    leave-one-out residuals, which know nothing of the kernel and rotation having been fitted.
    ``widening`` multiplies the variance at new points only, for what few runs leave of that.
    ``rank`` is the number of combinations of the runs by which the beliefs are adjusted.
    ``loadings`` counts the numbers fitted to each bin besides; their error grows with the distance
    from the bulk of the events. ``tangents`` says whether `Transform.unbiased` is used. The nugget
    is a typical run's; that of a new point is what runs ``finest`` times as precise allow.
    ``drift`` and ``jitter`` are as in `Siblings`, and matter only for reweighted points.
    ``searched`` is the summed precision of the runs that the kernel was learnt from.
    """

    bins: Ints
    kernel: Kernel
    transform: Transform
    unit: Floats
    precision: Floats
    rotation: Floats
    signal: Floats
    noise: Floats
    nugget: Floats
    inflation: Floats
    imputed: Floats = field(metadata={"key": "stand_ins"})
    overfit: float = field(metadata={"key": "optimism"})
    rank: int
    widening: float = 1.0
    loadings: float = 0.0
    tangents: bool = False
    finest: float = 1.0
    drift: float = Siblings.drift
    jitter: float = Siblings.jitter
    searched: float = 0.0

    def reweighted(self, factor: Floats | float) -> Self:
        """Return the beliefs, without a nugget, were the runs ``factor`` times as precise."""
        return replace(self, precision=factor * self.precision, nugget=0 * self.nugget)

    def working_values(self, values: Floats) -> Floats:
        """Transform the block's values, runs by bins, and put the imputed ones in."""
        z = np.nan_to_num(self.transform.forward(values)[0], nan=0.0)
        run, column, value = self.imputed.reshape(-1, 3).T
        z[run.astype(np.intp), column.astype(np.intp)] = value
        return z


@dataclass(frozen=True, eq=False)
class Block:
    """Beliefs adjusted by the runs.

    ``residuals`` are the components' leave-one-out misses, and ``signal`` their signal-to-noise
    ratios. The last axis of each array after ``transform`` is the bin.
    """

    kernel: Kernel
    scaled: Floats
    update: Update
    signal: Floats
    residuals: Floats
    transform: Transform
    to_bins: Floats
    level: Floats
    coefficients: Floats
    prior: Floats
    resolved: Floats
    floor: Floats

    def take(self, bins: Ints) -> Self:
        """Return the block of some of its bins."""
        by_bin = ("to_bins", "level", "coefficients", "prior", "resolved", "floor")
        taken: dict[str, Any] = {name: columns_of(getattr(self, name), bins) for name in by_bin}
        return replace(self, transform=self.transform.take(bins), **taken)

    def rough(self, *, basis: bool) -> Self:
        """Return the block in single precision, which only predicts, and has no `influence`.

        With ``basis``, that is copied too, less the directions that hardly count.
        """
        u, order = self.update, np.argsort(self.update.values)
        update = in_single(Update(u.precision, u.average, u.pooled, u.values, u.vectors[:0]))
        own: dict[str, Any] = {
            name: in_single(getattr(self, name)) for name in ("kernel", "transform")
        }
        block = in_single(replace(self, residuals=self.residuals[:0], **own))
        if not basis:
            return replace(block, update=replace(update, vectors=u.vectors), resolved=self.resolved)
        # At a typical run, the square of what a direction sees is its value squared, over this.
        gains = (u.values**2)[order, None] * self.resolved[order] / u.precision.sum()
        kept = order[(np.cumsum(gains, axis=0) > _NEGLIGIBLE * self.floor).any(axis=1)]
        update = in_single(replace(update, values=u.values[kept], vectors=u.vectors[:, kept]))
        return replace(block, update=update, resolved=block.resolved[kept])

    def expectation(self, cross: Floats) -> Floats:
        """Return the transformed bins at points whose covariances with the runs are ``cross``."""
        return self.update.expectation(cross, self.level, self.coefficients)

    def variance(self, cross: Floats, own: Floats) -> Floats:
        """Return the variance of that `expectation`, given each point's k(x, x)."""
        return self.floor + self.update.variance(cross, own, self.prior, self.resolved)

    def mean(self, points: Floats) -> Floats:
        cross = self.kernel.between(self.kernel.scaled(points), self.scaled)
        return self.transform.back(self.expectation(cross))[0]

    def predict(self, points: Floats) -> Prediction:
        scaled = self.kernel.scaled(points)
        cross, square = self.kernel.between(scaled, self.scaled), (scaled**2).sum(axis=1)
        own = covariance(square, square, self.kernel.amplitude)[0] + self.kernel.blurred(points)
        mean, slope = self.transform.back(self.expectation(cross))
        return Prediction(mean, self.transform.variance(slope, self.variance(cross, own)))

    def influence(self, point: Floats) -> Floats:
        """Return how leaving out each run would move the prediction at a point: runs by bins."""
        update = self.update
        cross = self.kernel.between(self.kernel.scaled(point[None]), self.scaled)
        seen = ((cross - update.pooled) @ update.vectors).T
        weights = update.vectors @ (seen * update.damping(self.signal) * self.signal)
        slope = self.transform.back(self.expectation(cross))[1]
        moves = update.with_its_run((update.average[:, None] + weights) * self.residuals)
        # A run's points share its move, so that their squares add up to the run's.
        return moves / np.sqrt(update.with_its_run(np.ones((len(moves), 1)))) @ self.to_bins * slope


def adjust(
    beliefs: Beliefs,
    points: Floats,
    values: Floats,
    siblings: Siblings | None = None,
    update: Update | None = None,
) -> tuple[Block, Prediction]:
    """Adjust beliefs by the runs; return the block and its prediction of each run left out.

    An ``update`` of the same kernel and runs saves making it again.
    """
    b = beliefs
    siblings = siblings and replace(siblings, drift=b.drift, jitter=b.jitter)
    update = update or update_of(b.kernel, points, b.precision, siblings, b.rank)
    z = b.working_values(values)
    to_bins = b.rotation.T * b.unit
    if b.tangents:
        noise = update.noise(update.solution(z / b.unit @ b.rotation, b.signal)[0])
        z = b.transform.unbiased(z, z - noise @ to_bins)
    level = update.average @ z
    components = (z - level) / b.unit @ b.rotation
    solved, coefficients = update.solution(components, b.signal)
    shares = to_bins**2 * b.noise[:, None] * b.inflation
    nugget = b.nugget * b.unit**2 * b.inflation
    loose = ratio(b.loadings * shares.sum(axis=0), update.values.sum())
    residuals, diagonal = update.left_out(solved, b.signal)
    residuals *= b.overfit
    block = Block(
        b.kernel,
        b.kernel.scaled(points),
        update,
        b.signal,
        residuals,
        b.transform,
        to_bins,
        level,
        coefficients=coefficients @ to_bins,
        prior=b.widening * (b.signal @ shares + loose),
        resolved=b.widening * update.damping(b.signal) * b.signal**2 @ shares,
        floor=b.widening * (nugget / b.finest + shares.sum(axis=0) / update.level_precision),
    )

    spread = ratio(np.ones(1), diagonal) - update.tested_noise[:, None]
    mean, slope = b.transform.back(z - residuals @ to_bins)
    variance = np.maximum(spread, 0.0) @ shares + np.outer(update.distance(), loose)
    variance += nugget / np.clip(b.precision, 1.0, b.finest)[:, None]
    variance = b.transform.variance(slope, variance)
    # A run that the block never saw needs no leaving out. If it saw a twin, the run is no test.
    if (rows := b.precision == 0).any():
        direct = block.predict(points[rows])
        mean[rows], variance[rows] = direct.mean, direct.variance
        rows &= b.precision[first_equal(values)] > 0
        mean[rows] = variance[rows] = np.nan
    return block, Prediction(mean, variance)
