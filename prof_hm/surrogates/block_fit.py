"""Learn a block's beliefs from its runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median, ratio
from prof_hm.surrogates.block import Beliefs
from prof_hm.surrogates.kernel import Kernel
from prof_hm.surrogates.kernel_fit import Evidence, Updates
from prof_hm.surrogates.transform import IDENTITY, Transform
from prof_hm.surrogates.update import Update

MOST_RANK = 1200
"""Beliefs are adjusted by at most this many combinations of the runs."""

_KERNEL_RUNS = 400
_MOST_STEPS = 18
_TRUST = 2.0  # the stated errors count as this many runs when the noise is estimated
_WILD = 8.0  # robust standard deviations
_SWITCH = 3.0


@dataclass(frozen=True, eq=False)
class Scaled:
    """A block's values on one scale, with the noise that the runs state.

    The noise variance of run r in bin b is taken as ``unit[b]**2 / precision[r]``. Sharing the
    run's factor between bins keeps a bin that fluctuated low from gaining weight by its low error.
    """

    transform: Transform
    z: Floats
    unit: Floats
    typical: Floats
    precision: Floats
    stated: Bools

    @classmethod
    def of(cls, values: Floats, errors: Floats, power: float) -> Scaled:
        """Apply ``power`` to each bin that allows it; NaN marks a missing value."""
        shift = column_median(np.where(errors > 0, errors, np.nan))
        stated = np.isfinite(shift)
        shift = np.where(stated, shift, 1e-3 * column_mean(np.abs(values)))
        allowed = np.nanmin(values, axis=0) > -shift / 2
        transform = Transform(np.where(allowed, power, IDENTITY), shift, np.zeros(len(shift)))
        z, slope = transform.forward(values)
        noise = np.where(errors > 0, errors * slope, np.nan)
        typical = np.where(stated, column_median(noise), 1e-3 * np.nanstd(z, axis=0))
        relative = np.nan_to_num(column_mean(np.log(noise / typical).T))
        precision = np.exp(-2 * np.clip(relative, -3, 12)) * np.isfinite(z).any(axis=1)
        square = np.where(errors == 0, 0.0, (noise / typical) ** 2 * precision[:, None])
        unit = typical * np.sqrt(np.where(stated, column_mean(np.minimum(square, 25.0)), 1.0))
        return cls(transform, z, unit, typical, precision, stated)

    @property
    def trust(self) -> float:
        return _TRUST if self.stated.all() else 0.0

    def outputs(self, z: Floats | None = None) -> Floats:
        """Centre the values and divide by the noise; a missing one takes the bin's mean."""
        z = self.z if z is None else z
        return np.nan_to_num((z - column_median(self.z)) / self.unit)

    def sample(self, points: Floats) -> Ints:
        """Return the runs that the kernel is learnt from: all, unless they are many."""
        rows = np.flatnonzero(self.precision)
        # As good as a random choice, and the same in any order of runs or parameters.
        lots = np.sin(1e4 * points[rows]).sum(axis=1) * 1e3 % 1
        return np.sort(rows[np.argsort(lots)[:_KERNEL_RUNS]])

    def take(self, rows: Ints) -> Scaled:
        return replace(self, z=self.z[rows], precision=self.precision[rows])

    def evidence(self, updates: Updates, z: Floats, components: int | None = None) -> Evidence:
        """Return the leading principal components, which carry what there is to learn."""
        outputs = self.outputs(z)
        axes = _principal_axes(outputs, self.precision)[:, : components or max(4, z.shape[1] // 12)]
        return Evidence(updates, outputs @ axes, self.precision, self.trust)


def fit_block(
    points: Floats,
    values: Floats,
    errors: Floats,
    bins: Ints,
    prior: Kernel,
    powers: Sequence[float],
) -> Beliefs:
    """Choose the scale, the kernel and the components of a block, and set wild values aside."""
    scales = [Scaled.of(values, errors, power) for power in powers]
    rows, suspects = scales[0].sample(points), np.zeros(values.shape, dtype=bool)
    some = [one.take(rows) for one in scales]
    updates = Updates(points[rows])
    choice, kernel, suspects[rows] = _choose(updates, values[rows], some, prior)
    scaled = scales[choice]
    if len(rows) == len(points) <= MOST_RANK:
        update = updates.of(kernel, scaled.precision)
    else:
        update = _sufficient_update(scaled, kernel.matrix(points))
    z, wild = _mend(scaled, update, np.where(suspects, np.nan, scaled.z))
    return _beliefs(scaled, z, wild, kernel, update, bins)


def _sufficient_update(scaled: Scaled, matrix: Floats) -> Update:
    """Of many runs, use only half of `MOST_RANK` combinations if the rest are mostly noise."""
    if len(matrix) > MOST_RANK:
        half = Update.of(matrix, scaled.precision, rank=MOST_RANK // 2)
        scales = half.scales(scaled.outputs(), scaled.trust)
        if (scales.signal * scales.noise).max() * np.quantile(half.values, 0.1) < 1:
            return half
    return Update.of(matrix, scaled.precision, rank=MOST_RANK)


def _choose(
    updates: Updates, values: Floats, scales: list[Scaled], prior: Kernel
) -> tuple[int, Kernel, Bools]:
    """Return which of the scales to use, the kernel, and the values that look wild."""
    scaled, steps = scales[0], min(6 + len(prior.relevance), _MOST_STEPS)
    z, wild = _mend(scaled, updates.of(prior, scaled.precision), scaled.z)
    kernel = scaled.evidence(updates, z).fit(prior, steps // 3)
    costs = [_miss(one, kernel, updates, values, wild) for one in scales]
    # The square root suits counts, and is left only for a clear gain.
    handicap = _SWITCH * np.sqrt(values.shape[1]) * (np.arange(len(scales)) > 0)
    choice = int(np.argmin(costs + handicap))
    scaled = scales[choice]
    update = updates.of(kernel, scaled.precision)
    z, wild = _mend(scaled, update, np.where(wild, np.nan, scaled.z))
    evidence = scaled.evidence(updates, z)
    kernel = evidence.prune(evidence.smoothed(prior, steps, evidence.fit(prior, steps, kernel)))

    # A bare polynomial of the values themselves is taken, if it predicts as well.
    best, least = (choice, kernel), _miss(scaled, kernel, updates, values, wild)
    plain = min(1, len(scales) - 1)
    for degree in (2, 1):
        amplitude = np.where(np.arange(len(kernel.amplitude)) < degree, kernel.amplitude, 0.0)
        bare = Kernel(kernel.relevance, 0 * kernel.warp, amplitude)
        cost = _miss(scales[plain], bare, updates, values, wild) if amplitude.any() else np.inf
        if cost > least + _SWITCH * values.shape[1]:
            break
        best, least = ((plain, bare), cost) if cost <= least else (best, least)
    return *best, wild


def _principal_axes(outputs: Floats, precision: Floats) -> Floats:
    centred = outputs - precision @ outputs / precision.sum()
    return np.linalg.eigh(centred.T * precision @ centred)[1][:, ::-1]


def _left_out(scaled: Scaled, update: Update, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Return each value as predicted from the other runs, its deviation, and each bin's noise."""
    outputs = scaled.outputs(z)
    scales = update.scales(outputs, scaled.trust)
    diagonal = update.inverse_diagonal(scales.signal)
    residual = ratio(update.solve(outputs, scales.signal), diagonal) * scaled.unit
    return z - residual, np.sqrt(ratio(np.ones(1), diagonal, np.inf)), scales.noise


def _fill(scaled: Scaled, update: Update, z: Floats) -> Floats:
    """Put in each gap what the rest of its bin predicts there, so that it exerts no pull."""
    gaps = np.isnan(z) & (scaled.precision > 0)[:, None]
    filled = np.where(np.isnan(z), column_median(z), z)
    for _ in range(2 if gaps.any() else 0):
        outputs = scaled.outputs(filled)
        signal = update.scales(outputs, scaled.trust).signal
        solved = update.solve(outputs, signal)
        for b in np.flatnonzero(gaps.any(axis=0)):
            inverse = update.inverse_block(gaps[:, b], signal[b])
            step = np.linalg.solve(inverse, solved[gaps[:, b], b])
            filled[gaps[:, b], b] -= step * scaled.unit[b]
    return filled


def _mend(scaled: Scaled, update: Update, z: Floats) -> tuple[Floats, Bools]:
    """Replace missing and wild values; return the result and where the wild ones are.

    NaN in ``z`` marks earlier suspects, which are judged again. Only a bin's worst value goes in
    each round, because one wild run makes its neighbours look wild too.
    """
    present = np.isfinite(scaled.z)
    wild, most = present & np.isnan(z), present.sum(axis=0) // 12
    for _ in range(4):
        filled = _fill(scaled, update, np.where(wild, np.nan, scaled.z))
        expected, deviation, _ = _left_out(scaled, update, filled)
        miss = np.abs(scaled.z - expected) / deviation
        miss = np.nan_to_num(miss / np.maximum(1.48 * column_median(miss), scaled.typical))
        fresh = np.where(wild, 0.0, miss)
        worst = (fresh == fresh.max(axis=0)) & (wild.sum(axis=0) < most)
        judged = (wild | worst) & (miss > _WILD)
        if np.array_equal(judged, wild):
            return filled, wild
        wild = judged
    return _fill(scaled, update, np.where(wild, np.nan, scaled.z)), wild


def _miss(scaled: Scaled, kernel: Kernel, updates: Updates, values: Floats, wild: Bools) -> float:
    """Return the leave-one-out error in the bins' own units, as a negative log-likelihood."""
    update = updates.of(kernel, scaled.precision)
    z = _fill(scaled, update, np.where(wild, np.nan, scaled.z))
    expected, _, noise = _left_out(scaled, update, z)
    mean = replace(scaled.transform, lift=noise * scaled.unit**2).back(expected)[0]
    square = np.where(wild, np.nan, ((values - mean) / scaled.transform.shift) ** 2)
    return float(update.freedom / 2 * np.log(column_mean(square) + 1e-30).sum())


def _beliefs(
    scaled: Scaled, z: Floats, wild: Bools, kernel: Kernel, update: Update, bins: Ints
) -> Beliefs:
    used, runs = scaled.precision > 0, update.freedom
    by_bin = update.scales(scaled.outputs(z), scaled.trust)
    # Half of each bin's measured noise is believed, since the estimate is itself noisy.
    size = np.sqrt(by_bin.noise) ** np.where(scaled.stated, 0.5, 1.0)
    outputs = scaled.outputs(z) / size
    pull = ratio(update.solve(outputs, by_bin.signal), scaled.precision[:, None])
    rotation = _principal_axes(outputs - pull, scaled.precision)
    scales = update.scales(outputs @ rotation, scaled.trust)
    noise = rotation**2 @ scales.noise

    # Each component that carries signal costs every bin one fitted loading, and the kernel's own
    # numbers are shared among those components.
    strength = update.values.sum() * scales.signal
    strong = strength / (strength + len(bins))
    loadings = strong.sum() * (1 - strong.sum() / len(bins))
    fitted = (np.count_nonzero(kernel.relevance) + 2) / len(bins)
    leverage = min((loadings + fitted) / runs, 0.4)

    # Scatter that the stated errors cannot account for may be structure that the kernel missed.
    excess = noise * size**2 - scaled.stated * (1 + np.sqrt(2 / runs))
    gaps = (wild | np.isnan(scaled.z)) & used[:, None]
    unit = scaled.unit * size
    return Beliefs(
        bins,
        kernel,
        replace(scaled.transform, lift=noise * unit**2 * np.median(1 / scaled.precision[used])),
        unit,
        scaled.precision,
        np.column_stack([*np.nonzero(gaps), z[gaps]]),
        rotation,
        scales.signal,
        scales.noise,
        nugget=np.maximum(excess, 0.0) / size**2 + 2 * leverage * noise,
        inflation=used.sum() / (used.sum() - gaps.sum(axis=0)),
        optimism=1 / (1 - leverage),
        rank=len(update.values),
    )
