"""A block's values on the scale on which they are emulated, in units of their noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import (
    Bools,
    Floats,
    Ints,
    column_mean,
    column_median,
    column_quantiles,
    ratio,
    zeroed,
)
from prof_hm.core.parallel import thread_map, threads_for
from prof_hm.core.reweighting import POOR
from prof_hm.surrogates.emulator.joint_update import likeliest
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.kernel_fit import Evidence, Updates
from prof_hm.surrogates.emulator.transform import IDENTITY, Transform
from prof_hm.surrogates.emulator.update import Update, weighted_spread
from prof_hm.surrogates.noise import LARGEST_SQUARE, NOMINAL_ERROR
from prof_hm.surrogates.siblings import Siblings

_KERNEL_RUNS = 400  # each step of the search costs their cube, and more hardly change the kernel
_POINTS_OF_A_RUN = 8  # among those, since the kernel has to be learnt across runs too
_PRIOR_RUNS = 6.0  # the stated errors count as this many runs when the noise is estimated
_LOG_ERRORS = -3, 12  # bounds of a run's log error over the usual: none outweighs 400 others
_ENTRIES = 1.0, 30.0  # below and above these, a bin's entries no longer change its say
_FAINTEST = 1e-3  # of the largest bin, so that an empty one has its part in the smooth shapes
_FEWEST_COMPONENTS, _BINS_PER_COMPONENT = 4, 12  # a histogram responds in few ways


@dataclass(frozen=True, eq=False)
class Scaled:
    """A block's values on one scale, with the noise that the runs state.

    The noise variance of run r in bin b is taken as ``unit[b]**2 / precision[r]``. Sharing the
    run's factor between bins keeps a bin that fluctuated low from gaining weight by its low error.
    ``own`` is each value's stated error on this scale, and ``typical`` its median in each bin.
    A reweighted point has the precision of its run, and `Siblings` has the rest.
    """

    transform: Transform
    z: Floats
    own: Floats
    unit: Floats
    typical: Floats
    precision: Floats
    stated: Bools
    _last: list[Any] = field(default_factory=list, init=False)  # `left_out` is often asked twice

    @classmethod
    def of(
        cls,
        values: Floats,
        errors: Floats,
        spike: Bools,
        power: float,
        siblings: Siblings | None = None,
    ) -> Self:
        """Apply ``power`` to each bin that allows it; NaN marks a missing value.

        Only the plain average counts the rare large weights in ``spike`` in full, so their bins
        are not transformed, and their runs lose no weight.
        """
        shift = column_median(np.where(errors > 0, errors, np.nan))
        stated = np.isfinite(shift)
        shift = np.where(stated, shift, NOMINAL_ERROR * column_mean(np.abs(values)))
        allowed = (np.fmin.reduce(values) > -shift / 2) & ~spike.any(axis=0)
        transform = Transform(np.where(allowed, power, IDENTITY), shift, np.zeros(len(shift)))
        z, slope = transform.forward(values)
        own = np.where(errors > 0, errors * slope, np.nan)
        typical = column_median(own)
        if not stated.all():
            typical = np.where(stated, typical, NOMINAL_ERROR * np.nanstd(z, axis=0))
        logs = np.where(spike, np.nan, np.log(own / typical))
        # A sparse bin's error follows its fluctuation, so it has little say in the run's weight.
        say = np.clip(zeroed((column_median(values) / shift) ** 2), *_ENTRIES)
        relative = ratio(zeroed(logs) @ say, np.isfinite(logs) @ say)
        precision = np.exp(-2 * np.clip(relative, *_LOG_ERRORS)) * np.isfinite(z).any(axis=1)
        square = np.where(errors == 0, 0.0, (own / typical) ** 2 * precision[:, None])
        square = np.where(spike, square, np.minimum(square, LARGEST_SQUARE))
        unit = typical * np.sqrt(np.where(stated, column_mean(square), 1.0))
        precision = siblings.run_precision(precision) if siblings else precision
        return cls(transform, z, own, unit, typical, precision, stated)

    @property
    def prior_runs(self) -> float:
        return _PRIOR_RUNS if self.stated.all() else 0.0

    @cached_property
    def _ordered(self) -> Floats:
        return column_quantiles(self.z, 0.1, 0.5, 0.9)

    def clipped(self) -> Floats:
        """Return ``z``, held where one wild run cannot bend what is learnt from it."""
        low, _, high = self._ordered
        return np.clip(self.z, 3 * low - 2 * high, 3 * high - 2 * low)

    def outputs(self, z: Floats | None = None) -> Floats:
        """Centre the values and divide by the noise; a missing one takes the bin's mean."""
        z = self.z if z is None else z
        return zeroed((z - self._ordered[1]) / self.unit)

    def sample(self, points: Floats, siblings: Siblings | None = None) -> Ints:
        """Return the runs that the kernel is learnt from: all, unless they are many."""
        if siblings:
            return siblings.some(self.precision > 0, _KERNEL_RUNS, _POINTS_OF_A_RUN)
        rows = np.flatnonzero(self.precision)
        if len(rows) <= _KERNEL_RUNS:
            return rows
        # As good as a random choice, and the same in any order of runs or parameters.
        lots = np.sin(1e4 * points[rows]).sum(axis=1) * 1e3 % 1
        return np.sort(rows[np.argsort(lots)[:_KERNEL_RUNS]])

    def likeliest(
        self, siblings: Siblings, kernel: Kernel, points: Floats, outputs: Floats, suspects: Bools
    ) -> Siblings:
        """Learn how noisy the differences within a run are, from some whole runs."""
        usable, unused = self.precision > 0, np.count_nonzero(suspects, axis=1) > 0
        usable &= ~unused if 2 * unused[usable].sum() < usable.sum() else usable
        rows = siblings.some(usable & (siblings.worth >= POOR), _KERNEL_RUNS, _KERNEL_RUNS)
        if len(rows) == siblings.count(np.isin(np.arange(len(points)), rows)):
            return siblings
        there = points[rows], self.precision[rows], outputs[rows], self.prior_runs
        found = likeliest(siblings.take(rows), kernel, *there)
        return replace(siblings, drift=found.drift, jitter=found.jitter)

    def smooth_axes(self) -> Floats:
        """Return orthonormal shapes over the bins, as columns: the outputs' response if the values
        change by a constant factor, by one that is linear along the histogram, and so on."""
        usual, slope = self.transform.back(column_mean(self.z))
        shape, along = np.abs(ratio(usual, slope)) / self.unit, np.linspace(-1, 1, len(usual))
        axes, shape = np.zeros((len(usual), 0)), shape + _FAINTEST * (shape.max() or 1.0)
        for _ in along:
            for _ in range(2):  # the second pass removes the rounding of the first
                shape = shape - axes @ (shape @ axes)
            axes = np.column_stack([axes, shape / np.linalg.norm(shape)])
            shape = along * axes[:, -1]
        return axes

    def take(self, rows: Ints) -> Self:
        if len(rows) == len(self.z):
            return self
        return replace(self, z=self.z[rows], own=self.own[rows], precision=self.precision[rows])

    def evidence(self, updates: Updates, z: Floats, components: int | None = None) -> Evidence:
        """Return the leading principal components, which carry what there is to learn."""
        outputs = self.outputs(z)
        count = components or max(_FEWEST_COMPONENTS, z.shape[1] // _BINS_PER_COMPONENT)
        if updates.siblings:
            departures = updates.siblings.joint(self.precision).departures(outputs)
            axes = principal_axes(departures.T @ departures)[:, :count]
        else:
            axes = principal_axes(weighted_spread(outputs, self.precision))[:, :count]
        return Evidence(updates, outputs @ axes, self.precision, self.prior_runs)

    def left_out(self, update: Update, z: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each value as the other runs predict it, its deviation, and each bin's noise."""
        if self._last and self._last[0] is update and self._last[1] is z:
            return self._last[2]
        outputs = self.outputs(z)
        balance = update.balance(outputs, self.prior_runs)
        residual, diagonal = update.left_out(update.solve(outputs, balance), balance.signal)
        deviation = np.sqrt(ratio(np.ones(1), diagonal, np.inf))
        found = z - residual * self.unit, deviation, balance.noise
        self._last[:] = update, z, found
        return found

    def filled(self, update: Update, unused: Bools) -> Floats:
        """Put in each gap, and for each ``unused`` value, what the rest of its bin predicts there,
        so that it exerts no pull."""
        if not (unused.any() or np.isnan(self.z).any()):
            return self.z
        z = np.where(unused, np.nan, self.z)
        gaps = np.isnan(z) & (self.precision > 0)[:, None]
        filled = np.where(np.isnan(z), column_median(z), z)
        for _ in range(2 if gaps.any() else 0):
            outputs = self.outputs(filled)
            balance = update.balance(outputs, self.prior_runs)
            solved = update.solve(outputs, balance)
            for b in np.flatnonzero(gaps.any(axis=0)):
                inverse = update.inverse_block(gaps[:, b], balance.signal[b])
                step = np.linalg.solve(inverse, solved[gaps[:, b], b])
                filled[gaps[:, b], b] -= step * self.unit[b]
        return filled


def abreast(function: Callable[[Scaled], Floats], blocks: Sequence[Scaled]) -> Floats:
    """Put side by side what a function makes of each block, in the shape of the block's values."""
    ends, runs = np.cumsum([0, *(len(one.unit) for one in blocks)]), len(blocks[0].z)
    whole = np.empty((runs, ends[-1]))

    def fill(i: int) -> None:
        whole[:, ends[i] : ends[i + 1]] = function(blocks[i])

    thread_map(fill, range(len(blocks)), threads_for(runs))
    return whole


def principal_axes(spread: Floats) -> Floats:
    """Return the principal axes of `Update.spread` as columns, the strongest first."""
    return np.linalg.eigh(spread)[1][:, ::-1]
