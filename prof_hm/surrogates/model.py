"""A trained surrogate together with what gives it meaning: the contents of an ipol file."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, columns_of, ratio
from prof_hm.core.binning import Binning
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.whole import describe
from prof_hm.surrogates.diagnostics import Scatter
from prof_hm.surrogates.noise import ModelledError, Noise
from prof_hm.surrogates.pieces import error_surrogate
from prof_hm.surrogates.protocol import Prediction, Surrogate, predicted
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.shifts import Shifts
from prof_hm.surrogates.trained import Training
from prof_hm.surrogates.unseen import Widened


@dataclass(frozen=True, eq=False)
class Model(Shown):
    """A surrogate of the generator, as `train`, `train_with` and `load_ipol` return it.

    Attributes
    ----------
    space, binning
        The parameters with their box, and the bins.
    surrogate
        Predicts the bins over the unit cube of ``space``.
    recipe
        ``train(runs, model.recipe)`` makes the same kind of model of other runs.
    trusted
        Marks the bins that passed their diagnostics, and so may rule points out.
    mc_error
        Predicts the error that a run would state.
    noise, scatter
        The runs' MC noise, and how left-out runs missed. None unless `has_variance`.
    shifts
        The generator's variations, if it was trained with any.
    training
        The runs, the fit and its leave-one-out predictions. A classic file keeps none, nor does a
        model of several files.
    notes
        What was left out, and the warnings.
    envelope
        Of Apprentice's approximations only: two rows, with the least and the largest value of each
        bin in the runs. They are NaN for a bin that has another box than the first.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> model
    <Model: bayes-linear surrogate of 18 bins in 3 histograms, from 40 runs of 2 parameters>
    >>> model.predict([[0.4, 0.6], [0.5, 0.5]]).mean.shape
    (2, 18)
    """

    space: Space
    binning: Binning
    surrogate: Surrogate
    recipe: Recipe
    trusted: Bools
    mc_error: Surrogate | None = None
    noise: Noise | None = None
    scatter: Scatter | None = None
    shifts: Shifts | None = None
    training: Training | None = None
    notes: tuple[Note, ...] = ()
    origin: Mapping[str, Any] = field(default_factory=dict)
    envelope: Floats | None = None

    @staticmethod
    def of(training: Training, recipe: Recipe) -> Model:
        """Make the model of a fit that has a variance."""
        inner, noise, binning = training.surrogate, training.noise, training.runs.binning
        z = training.pulls()
        z[~training.runs.independent()] = np.nan
        scatter, stated = Scatter.of(z), ModelledError(inner, noise)
        return Model(
            training.space,
            binning,
            Widened(inner, training.unseen, noise) if training.unseen else inner,
            recipe,
            training.trusted,
            error_surrogate(training.error_pieces, len(binning)) if recipe.ierr else stated,
            noise,
            scatter if len(scatter.vectors) else None,
            training=training,
        )

    @property
    def has_variance(self) -> bool:
        """Whether the surrogate knows its own error. Professor's polynomial does not."""
        return self.recipe.family.has_variance

    @property
    def runs(self) -> Runs | None:
        """The training runs, if the model has them."""
        return self.training.runs if self.training else None

    @cached_property
    def usable(self) -> Bools:
        """Mark the bins that have a prediction."""
        return predicted(self.surrogate, len(self.space))

    def _headline(self) -> str:
        runs = f", from {self.runs.counted} of" if self.runs else ", over"
        kind = self.recipe.surrogate
        return f"{kind} surrogate of {self.binning}{runs} {len(self.space)} parameters"

    def _rows(self) -> Rows:
        space = self.space
        values = (describe(space.levels[n]) if n in space.levels else "any" for n in space.names)
        rows = zip(space.names, space.low, space.high, values, strict=True)
        return [("parameter", "from", "to", "values"), *rows]

    def unit_predict(self, points: Floats) -> Prediction:
        """Predict at unit points. Unless `has_variance`, the variance is the MC error model's."""
        prediction = self.surrogate.predict(points)
        if self.mc_error and not self.has_variance:
            return Prediction(prediction.mean, self.mc_error.mean(points) ** 2)
        return prediction

    def predict(self, points: Floats) -> Prediction:
        """Predict every bin at points in the parameters' own units, one point per row."""
        named = isinstance(points, Mapping) or hasattr(points, "parameters")
        rows = np.atleast_2d(self.space.vector(points) if named else points)  # type: ignore[arg-type]
        if rows.shape[1:] != (len(self.space),):
            raise InputError(f"give each point a value for each of {', '.join(self.space.names)}")
        return self.unit_predict(self.space.to_unit(rows))

    def histograms(self, parameters: Mapping[str, float]) -> dict[str, Histogram]:
        """Predict the histograms at one point, by path."""
        found = self.predict(self.space.vector(parameters))
        return histograms_of(self.binning, found.mean[0], np.sqrt(found.variance[0]))

    def sensitivity(self, point: Floats) -> Floats:
        """Return (df/dp) / f at a point in the parameters' own units: bins by parameters."""
        found = self.surrogate.tangent(self.space.to_unit(point), variance=False)
        return ratio(found.jacobian / self.space.width, found.mean[:, None], np.nan)

    def select(self, bins: Ints) -> Model:
        """Return the model of some bins, given in rising order, for use but not for storing."""
        scatter = self.scatter
        return replace(
            self,
            binning=self.binning.take(bins),
            surrogate=self.surrogate.select(bins),
            trusted=self.trusted[bins],
            mc_error=self.mc_error and self.mc_error.select(bins),
            noise=self.noise and self.noise.take(bins),
            scatter=scatter and Scatter(columns_of(scatter.vectors, bins), scatter.excess[bins]),
            shifts=self.shifts and self.shifts.take(bins),
            training=None,
            envelope=None if self.envelope is None else self.envelope[:, bins],
        )

    def without_variations(self, groups: Collection[str]) -> Model:
        """Leave groups of variations out of the uncertainty; ``all`` names every group."""
        if groups and self.shifts is None:
            raise InputError("the ipol file holds no variations to leave out")
        if self.shifts is None or "all" in groups:
            return replace(self, shifts=None)
        return replace(self, shifts=self.shifts.without(groups))

    def require_training(self, purpose: str) -> Training:
        """Return the `training`, or say why there is none."""
        if self.training:
            return self.training
        cause = "a model of several ipol files does not keep; take one file at a time"
        if not self.has_variance:
            cause = "a classic ipol file does not hold and its DataDir line does not lead to; "
            cause = cause if self.envelope is None else "Apprentice's files do not hold; "
            cause += "give them with --runs"
        raise InputError(f"{purpose} needs the training runs, which {cause}")
