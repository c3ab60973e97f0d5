"""The one posterior density of a tune, which `posterior` and ``tune-nest`` both sample."""

from collections.abc import Callable
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.parallel import in_batches
from prof_hm.likelihood.descent import Box
from prof_hm.sampling.posterior import Posterior, sample_posterior
from prof_hm.sampling.subset import Population
from prof_hm.tuning.calibration import Calibrated
from prof_hm.tuning.solution import Solution


class Density:
    """The calibrated likelihood or, if ``plain``, exp(-GOF / 2); times the priors, within a box."""

    def __init__(self, fit: Solution, box: Box, *, plain: bool) -> None:
        fit.require_joint()
        self.fit, self.box = fit, box
        self._calibrated = None if plain else Calibrated(fit)

    @classmethod
    def of(cls, fit: Solution) -> "Density":
        """Return the posterior that a tune's errors stand for."""
        if not fit.box.varied.any():
            raise InputError("every parameter is fixed, so there is nothing to sample; free one")
        return cls(fit, fit.box, plain=not fit.calibrated)

    @property
    def notes(self) -> list[Note]:
        reason = "is that of exp(-GOF / 2), which ignores the surrogate's error and any misfit"
        return [] if self._calibrated else [caution("posterior", "width", reason)]

    def deviance(self, points: Floats) -> Floats:
        """Return -2 ln of the density at unit points. At the best fit the data's part of it is
        their part of the goodness of fit."""
        objective = self._calibrated or self.fit.objective
        found = in_batches(objective.data_values, points, len(objective.weight))
        found += self.fit.state.terms.sum() if self._calibrated else 0.0
        prior = objective.likelihood.prior
        return found + prior.chi2(points) if prior else found

    def sample(
        self,
        rng: np.random.Generator,
        count: int,
        deviance: Callable[[Floats], Floats] | None = None,
        **options: Any,
    ) -> Posterior:
        """Return unit points worth ``count`` independent ones. A ``deviance`` stands in for the
        own one, and must give the same values."""
        box, calibrated, deviance = self.box, self._calibrated, deviance or self.deviance

        def place(cube: Floats) -> Floats:
            return box.spread(cube @ np.eye(len(box.low))[box.varied])

        if calibrated:
            options["parts"] = lambda x: in_batches(calibrated.parts, x, len(calibrated.weight))
        start = Population.of_cube(rng, count, int(box.varied.sum()))
        peak = -self.deviance(self.fit.point[None])[0] / 2
        return sample_posterior(
            rng, lambda x: -deviance(x) / 2, place, start, count, peak, **options
        )
