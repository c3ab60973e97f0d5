"""A tune's posterior with its evidence, as Professor's ``tune-nest`` gives it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, announce, caution
from prof_hm.core.settings import with_settings
from prof_hm.likelihood.descent import Box
from prof_hm.sampling.posterior import Posterior
from prof_hm.tuning.density import Density
from prof_hm.tuning.solution import own_covariance
from prof_hm.tuning.tune import Tune, solution_of

_MOST_PASSES = 4
"""Independent passes halve the error of ln Z at most. Beyond that, more particles do better."""
_REACH = 10
"""Plain errors on each side of a tune. That holds a skewed mode whole, and no distant one."""


@dataclass(frozen=True)
class Nesting:
    """How `nested_sampling` samples.

    Parameters
    ----------
    points
        The sampler's particles, and the effective samples that a pass has to give. At least 30 for
        each parameter are used.
    tolerance
        Passes are added, up to four, until the error of ln Z is below this.
    efficiency
        Lower is slower and more thorough: copies of a particle are moved apart until their
        correlation is below half of this.
    seed
        The same seed gives the same samples.

    Examples
    --------
    >>> prof_hm.Nesting(points=400).tolerance
    0.1
    """

    points: int = 1000
    tolerance: float = 0.1
    efficiency: float = 0.8
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.points > 0 and self.tolerance > 0 and 0 < self.efficiency <= 1):
            raise InputError("points, tolerance and efficiency must be above 0; the last at most 1")


@dataclass(frozen=True, eq=False)
class Nested(Shown):
    """Weighted samples of a posterior, and its evidence, as `nested_sampling` returns them.

    Attributes
    ----------
    names, points
        The varied parameters, and a row of their values for each sample.
    weights, gof
        Each sample's share of the posterior, and its -2 ln L, which for plain errors is its
        goodness of fit.
    effective_size
        The independent samples that would give every parameter's mean as well.
    log_evidence, log_evidence_error
        The logarithm of the mean of L over the box, and its error.

    Examples
    --------
    >>> print(prof_hm.nested_sampling(prof_hm.load_tune("tunes")[1], points=200, tolerance=1))
    Nested: ln Z = -... +- 0..., from ... effective samples
    parameter  median  16%  84%
    p0  ...
    """

    names: tuple[str, ...]
    points: Floats
    weights: Floats
    gof: Floats
    effective_size: float
    log_evidence: float
    log_evidence_error: float
    notes: tuple[Note, ...]

    def quantiles(self, levels: list[float]) -> Floats:
        """Return each parameter's weighted quantiles, which are samples: parameters by levels."""
        order = np.argsort(self.points, axis=0)
        below = np.cumsum(self.weights[order], axis=0)[:-1]
        rows = np.array([(below < level).sum(axis=0) for level in levels])
        return np.take_along_axis(np.sort(self.points, axis=0), rows, axis=0).T

    def _headline(self) -> str:
        evidence = f"ln Z = {self.log_evidence:.2f} +- {self.log_evidence_error:.2f}"
        return f"{evidence}, from {self.effective_size:.0f} effective samples"

    def _rows(self) -> Rows:
        rows = zip(self.names, *self.quantiles([0.5, 0.16, 0.84]).T, strict=True)
        return [("parameter", "median", "16%", "84%"), *rows]


def nested_sampling(
    tune: Tune,
    settings: Nesting | None = None,
    known: Floats | None = None,
    checkpoint: Callable[[Floats], None] = lambda values: None,
    every: int = 1000,
    *,
    progress: Progress = silent,
    **options: Any,
) -> Nested:
    """Sample the same posterior as `posterior` does, and find its evidence.

    For a tune with plain errors, as of a classic file, the likelihood is Professor's exp(-GOF / 2).
    Allowed values of a whole-number parameter have equal prior weight.

    Parameters
    ----------
    tune
        It gives the likelihood, the priors and the limits.
    settings, **options
        A `Nesting`, and any of its fields by name.
    known, checkpoint, every
        ``checkpoint`` is given the goodness of fit at all points so far, after ``every`` new ones.
        The sampler repeats exactly, so giving those back as ``known`` resumes it.

    Returns
    -------
    Nested

    Examples
    --------
    >>> found = prof_hm.nested_sampling(prof_hm.load_tune("tunes")[1], points=200, tolerance=1)
    >>> (found.weights @ found.points).round(1).tolist()
    [0.4, 0.6]
    """
    fit, (asked,) = solution_of(tune), with_settings(options, settings or Nesting())
    density = Density.of(fit)
    values, used = np.zeros(0) if known is None else known, 0

    def gof(points: Floats) -> Floats:
        nonlocal values, used
        first, used = used, used + len(points)
        # On another machine the path may fork, and the rest of the values are then of other points.
        test = values[first:used][:1]
        if used > len(values) or not np.allclose(test, density.deviance(points[:1])):
            values = np.append(values[:first], density.deviance(points))
            if used // every > first // every:
                checkpoint(values)
        return values[first:used]

    rng, passes, error = np.random.default_rng(asked.seed), list[Posterior](), np.inf
    memory = asked.efficiency / 2
    while not passes or (error > asked.tolerance and len(passes) < _MOST_PASSES):
        passes.append(density.sample(rng, asked.points, gof, memory=memory, progress=progress))
        logs, errors = np.array([(x.log_evidence, x.log_evidence_error) for x in passes]).T
        scatter = logs.var() / max(len(logs) - 1, 1)
        error = np.sqrt(max(scatter, errors @ errors / len(logs) ** 2))
    checkpoint(values)

    # A pass that has missed a mode finds less evidence, and so counts for less.
    shares, sizes = softmax(logs), [len(x.points) for x in passes]
    notes = [*tune.target.notes, *density.notes, *passes[shares.argmax()].notes]
    if error > asked.tolerance:
        notes.append(caution("posterior", "ln Z", "is not within the tolerance; use more points"))
    return Nested(
        tuple(compress(tune.space.names, fit.box.varied)),
        fit.in_own_units(np.vstack([x.points for x in passes]))[:, fit.box.varied],
        np.repeat(shares / sizes, sizes),
        -2 * np.concatenate([x.log_density for x in passes]),
        float(1 / (shares**2 / [x.effective_size for x in passes]).sum()),
        float(logsumexp(logs) - np.log(len(logs))),
        float(error),
        tuple(notes),
    )


def sampled_covariance(tune: Tune, count: int, rng: np.random.Generator) -> Floats:
    """Return the covariance of exp(-GOF / 2) about the tune, with its whole values held."""
    fit = solution_of(tune)
    reach = _REACH * np.sqrt(np.maximum(np.diag(fit.plain.covariance), 0.0)) * fit.box.free
    box = Box(*np.clip([fit.point - reach, fit.point + reach], fit.box.low, fit.box.high))
    if not box.varied.any():
        return 0 * tune.covariance
    found = Density(fit, box, plain=True).sample(rng, count)
    announce(found.notes)
    return own_covariance(fit.space, np.atleast_2d(np.cov(found.points.T)))
