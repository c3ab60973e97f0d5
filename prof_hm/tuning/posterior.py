"""Samples of a tune's posterior, and what they say: intervals, modes and bands."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, silent
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.parallel import in_batches, using
from prof_hm.sampling.modes import by_size, find_modes
from prof_hm.sampling.walls import Walls
from prof_hm.tuning.density import Density
from prof_hm.tuning.tune import Tune, solution_of

SAMPLES = range(100, 100_001)
_AGREEING = 1.05  # the usual limit on Gelman and Rubin's ratio
_SMALLEST_MODE = 0.01
"""Of the samples. Modes are told apart within the part of the posterior that holds all but this
share, and a smaller one counts with its neighbour."""
_FOR_BANDS = 2000  # samples, which give a band's width to 2%
_ONE, _TWO = (NormalDist().cdf(-1), NormalDist().cdf(1)), (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class Samples(Shown):
    """Samples of a tune's posterior in the parameters' own units, as `posterior` returns them.

    Attributes
    ----------
    names, points
        The model's parameters, and a row of their values for each sample. Samples have equal
        weight and are in random order. Fixed parameters have a column too.
    deviance, mode
        Each sample's -2 ln of the density, and its mode; mode 0 is the largest.
    effective_size
        The independent samples that would give every parameter's mean as well.
    r_hat
        Gelman and Rubin's ratio for each varied parameter, between two halves of the sampler that
        share no ancestor. It is 1 if they agree.
    converged
        Whether the effective size is that asked for, and every ratio is under 1.05.
    intervals
        For each varied parameter: ``mean``, ``sigma``, ``median``, and the central ``68%`` and
        ``95%`` intervals.
    modes
        Each mode's ``share``, its ``best`` sample, and its ``mean`` and ``sigma``.
    tune, seed, notes
        The tune and the seed that they came from, and what was left out or is in doubt.

    Examples
    --------
    >>> print(prof_hm.posterior("tunes", 200))
    Samples: ... effective samples in 1 mode
    parameter  median  16%  84%  sigma  tune  tune's error  R-hat
    p0  ...
    """

    names: tuple[str, ...]
    points: Floats
    deviance: Floats
    mode: Ints
    effective_size: float
    r_hat: dict[str, float]
    converged: bool
    tune: Tune
    seed: int
    notes: tuple[Note, ...]

    @cached_property
    def intervals(self) -> dict[str, dict[str, Any]]:
        found = {}
        for name in self.r_hat:
            x = self.points[:, self.names.index(name)]
            q = np.quantile(x, [0.5, *_ONE, *_TWO], method="inverted_cdf").tolist()
            moments = {"mean": float(x.mean()), "sigma": float(x.std())}
            found[name] = moments | {"median": q[0], "68%": q[1:3], "95%": q[3:]}
        return found

    @cached_property
    def modes(self) -> list[dict[str, Any]]:
        found = []
        for own in self.mode == np.arange(self.mode.max() + 1)[:, None]:
            x = self.points[own]
            rows = {"best": x[self.deviance[own].argmin()], "mean": x.mean(0), "sigma": x.std(0)}
            named = {key: dict(zip(self.names, y.tolist(), strict=True)) for key, y in rows.items()}
            found.append({"share": float(own.mean()), **named})
        return found

    @cached_property
    def quantiles(self) -> Floats:
        """The 16%, 50% and 84% quantiles of each bin's prediction, scaled as the norm modes ask."""
        model, points = self.tune.model, self.tune.space.to_unit(self.points[:_FOR_BANDS])
        with using(None):
            mean = in_batches(model.surrogate.mean, points, len(model.binning))
        return np.quantile(mean * self.tune.norm_factor(mean), [_ONE[0], 0.5, _ONE[1]], axis=0)

    def sides(self, *, whole: bool = False) -> Floats:
        """Return how far the 68% band reaches below and above each bin's median. The ``whole`` one
        is that for a measurement: it also has the emulator's error, variations and discrepancy."""
        more = sum(x**2 for x in self.tune.other_errors().values()) if whole else 0.0
        return np.sqrt(np.diff(self.quantiles, axis=0) ** 2 + more)

    def band(self, *, whole: bool = False) -> dict[str, Histogram]:
        """Return the median prediction as histograms by path, with the `sides` as errors."""
        return histograms_of(self.tune.model.binning, self.quantiles[1], *self.sides(whole=whole))

    def _headline(self) -> str:
        modes = f"{len(self.modes)} mode{'s' * (len(self.modes) > 1)}"
        size = f"{len(self.points)} points, worth {self.effective_size:.0f} effective samples"
        return f"{size} in {modes}" + ("" if self.converged else ", NOT CONVERGED")

    def _rows(self) -> Rows:
        fit, errors = self.tune.parameters, self.tune.errors
        rows = (
            [n, x["median"], *x["68%"], x["sigma"], fit[n], errors[n], f"{self.r_hat[n]:.3f}"]
            for n, x in self.intervals.items()
        )
        header = ["parameter", "median", "16%", "84%", "sigma", "tune", "tune's error", "R-hat"]
        return [header, *rows]


def posterior(
    tune: Tune,
    samples: int = 1000,
    *,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Samples:
    """Sample the posterior of a tune's likelihood and priors, within its limits.

    The likelihood is calibrated as the tune's errors are, so the two agree where the problem is
    linear. For a tune with plain errors it is exp(-GOF / 2).

    Parameters
    ----------
    tune
        A tune, or its directory. It gives the model, data, error terms, priors and limits.
    samples
        The effective samples to reach, from 100 to 100,000.
    seed, jobs
        The same seed gives the same samples, whatever the number of cores.

    Returns
    -------
    Samples
        Check its ``converged``, and read its ``notes``.

    Examples
    --------
    >>> found = prof_hm.posterior("tunes", 300)
    >>> found.converged, found.points.mean(axis=0).round(1).tolist()
    (True, [0.4, 0.6])
    >>> 0.8 < found.intervals["p0"]["sigma"] / found.tune.errors["p0"] < 1.2
    True
    """
    if samples not in SAMPLES:
        raise InputError(f"samples is {samples}; give {SAMPLES[0]} to {SAMPLES[-1]:,}")
    fit, rng, names = solution_of(tune), np.random.default_rng(seed), tune.space.names
    with using(jobs):
        density = Density.of(fit)
        found = density.sample(rng, samples, progress=progress)
        mode = _modes(rng, density, found.points, -2 * found.log_density)
    r_hat = {names[i]: float(found.r_hat[i]) for i in np.flatnonzero(fit.box.varied)}
    notes = [note for note in tune.notes if note.kind != "fit"] + [*density.notes, *found.notes]
    apart = [name for name, x in r_hat.items() if x > _AGREEING]
    reason = "differs between the sampler's two halves; ask for more samples"
    notes += [caution("parameter", name, reason) for name in apart]
    if tune.emulator_limited:
        reason = "is limited by the emulator, so more runs would change it; see tune --next"
        notes.append(caution("posterior", "width", reason))
    drawn = fit.in_own_units(found.points), -2 * found.log_density, mode, found.effective_size
    converged = found.effective_size >= samples and not apart
    return Samples(names, *drawn, r_hat, converged, tune, seed, tuple(notes))


def _modes(rng: np.random.Generator, density: Density, points: Floats, deviance: Floats) -> Ints:
    """Label unit points by mode. Two share one if a path of high density joins them."""
    varied, low, width = density.box.varied, points.min(axis=0), np.ptp(points, axis=0)
    if not (varied := varied & (width > 0)).any():
        return np.zeros(len(points), np.intp)
    cube, axes = (points - low)[:, varied] / width[varied], np.diag(width)[varied]
    level = np.quantile(deviance, 1 - _SMALLEST_MODE)

    def wall(cube: Floats) -> list[Floats]:
        # Paths may rise by 1 above the level, so that its own points have room.
        above = density.deviance(density.box.clip(low + cube @ axes)) - level - 1
        return [np.maximum(1 + above / (1 + np.ptp(deviance)), 0.0)[:, None]]

    label, inside = np.full(len(points), -1), np.flatnonzero(deviance <= level)
    found = find_modes(rng, Walls(wall), cube[inside])
    label[inside] = np.where(np.bincount(found)[found] < _SMALLEST_MODE * len(points), -1, found)
    known = np.flatnonzero(label >= 0)
    for i in np.flatnonzero(label < 0) if known.size else ():
        label[i] = label[known[((cube[known] - cube[i]) ** 2).sum(axis=1).argmin()]]
    return by_size(label)
