"""A trained surrogate together with what gives it meaning: the contents of an ipol file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, columns_of, ratio
from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, Note
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.surrogates.diagnostics import Scatter, standardised
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.emulator.update import Update
from prof_hm.surrogates.noise import ModelledError, Noise
from prof_hm.surrogates.pieces import OrderSearch, Piece, surrogate_of
from prof_hm.surrogates.protocol import Prediction, Surrogate
from prof_hm.surrogates.shifts import Shifts
from prof_hm.surrogates.unseen import Unseen, Widened
from prof_hm.surrogates.weighted.fit import WeightedFit

SURROGATES = ("bayes-linear", "polynomial", "classic")
ERROR_MODELS = ("none", "mean", "median", "symm")


@dataclass(frozen=True)
class Recipe:
    """How to train; the fields are the options of ``prof-hm-ipol``.

    An ``order`` of None is chosen by ``search``. An ``ierr`` of None is ``median`` for the
    classic surrogate, and otherwise an error that follows the bin's value as the runs' errors do.
    """

    surrogate: str = "bayes-linear"
    order: int | None = 3
    ierr: str | None = None
    eorder: int | None = None
    logy: bool = False
    median_filter: float | None = None
    penalty: str = "none"
    search: OrderSearch = field(default_factory=OrderSearch)
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Fitted:
    """What training found, which is what an ipol file stores beside the runs.

    One of ``beliefs`` (with ``constant``), ``weighted`` and ``pieces`` describes the values.
    ``unseen`` and ``common`` are what the runs cannot show; see `widened`.
    """

    beliefs: tuple[Beliefs, ...] = ()
    constant: Floats | None = None
    weighted: WeightedFit | None = None
    pieces: tuple[Piece, ...] = ()
    error_pieces: tuple[Piece, ...] = ()
    unseen: Unseen | None = None
    common: Floats | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """A surrogate of the bins in ``binning``, over the unit cube of ``space``.

    ``mc_error`` predicts the error that a run would state. ``trusted`` marks the bins that may
    rule points out. A classic file keeps no runs, so it has no ``noise`` or ``scatter``.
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
    runs: Runs | None = None
    left_out: Prediction | None = None
    fitted: Fitted | None = None
    notes: tuple[Note, ...] = ()
    origin: Mapping[str, Any] = field(default_factory=dict)

    @property
    def classic(self) -> bool:
        return self.recipe.surrogate == "classic"

    @cached_property
    def usable(self) -> Bools:
        """Mark the bins that have a prediction."""
        return np.isfinite(self.surrogate.mean(np.full((1, len(self.space)), 0.5))[0])

    @cached_property
    def left_out_pulls(self) -> Floats:
        """The standardised errors of the training runs, each left out in turn."""
        assert self.runs
        assert self.left_out
        assert self.noise
        return standardised(self.left_out, self.runs.values, self.runs.errors, self.noise)

    @property
    def wild(self) -> Bools:
        """Mark the training values, runs by bins, that were set aside."""
        assert self.runs
        wild = np.zeros(self.runs.values.shape, dtype=bool)
        for one in self.fitted.beliefs if self.fitted else ():
            run, column = one.stand_ins[:, :2].astype(np.intp).T
            wild[run, one.bins[column]] = True
        return wild & np.isfinite(self.runs.values)

    def unit_predict(self, points: Floats) -> Prediction:
        """Predict at unit points. A classic surrogate's variance is its MC error model's."""
        prediction = self.surrogate.predict(points)
        if self.classic and self.mc_error:
            return Prediction(prediction.mean, self.mc_error.mean(points) ** 2)
        return prediction

    def predict(self, points: Floats) -> Prediction:
        """Predict every bin at points in the parameters' own units, one point per row."""
        return self.unit_predict(self.space.to_unit(np.atleast_2d(points)))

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
            runs=None,
            left_out=None,
            fitted=None,
        )

    def without_variations(self, groups: Collection[str]) -> Model:
        """Leave groups of variations out of the uncertainty; ``all`` names every group."""
        if groups and self.shifts is None:
            raise InputError("the ipol file holds no variations to leave out")
        if self.shifts is None or "all" in groups:
            return replace(self, shifts=None)
        return replace(self, shifts=self.shifts.without(groups))

    def require_runs(self, purpose: str) -> Runs:
        """Return the training runs, or say why there are none."""
        if self.runs is None:
            raise InputError(
                f"{purpose} needs the training runs, which a classic ipol file does not hold and "
                "its DataDir line does not lead to; give them with --runs"
            )
        return self.runs


def build(
    runs: Runs,
    recipe: Recipe,
    fitted: Fitted,
    trusted: Bools | None = None,
    updates: Sequence[Update] = (),
) -> Model:
    """Make the emulator or weighted polynomial that ``fitted`` describes."""
    space = runs.space()
    points = space.to_unit(runs.points_in(space))
    surrogate: Surrogate
    if fitted.weighted:
        surrogate, left_out = fitted.weighted.adjusted(points, runs.values, runs.errors)
    else:
        assert fitted.constant is not None
        surrogate, left_out = Emulator.adjusted(
            fitted.beliefs, fitted.constant, points, runs.values, updates
        )
    model = with_left_out(runs, recipe, surrogate, left_out)
    model = replace(model, fitted=fitted, trusted=model.trusted if trusted is None else trusted)
    if fitted.unseen and fitted.common is not None:
        model = widened(model, fitted.unseen, fitted.common)
    if recipe.ierr is None:
        return model
    errors = surrogate_of(fitted.error_pieces, len(runs.binning), logy=False, errors=True)
    return replace(model, mc_error=errors if fitted.error_pieces else None)


def with_left_out(runs: Runs, recipe: Recipe, surrogate: Surrogate, left_out: Prediction) -> Model:
    """Make a model of any surrogate, from its predictions of runs that it was not given."""
    values, errors = runs.values, runs.errors
    noise = Noise.of(values, errors).checked(left_out, values, errors, runs.binning.histogram)
    scatter = Scatter.of(standardised(left_out, values, errors, noise))
    return Model(
        runs.space(),
        runs.binning,
        surrogate,
        recipe,
        trusted=np.ones(len(runs.binning), dtype=bool),
        mc_error=ModelledError(surrogate, noise),
        noise=noise,
        scatter=scatter if len(scatter.vectors) else None,
        runs=runs,
        left_out=left_out,
        notes=runs.notes,
    )


def widened(model: Model, unseen: Unseen, common: Floats) -> Model:
    """Add the variance of what is ``unseen``, and the ``common`` share of the stated noise."""
    assert model.noise
    if not (len(unseen.variance) or common.any()):
        return model
    noise = replace(model.noise, common=common)
    return replace(
        model,
        surrogate=Widened(model.surrogate, unseen, noise),
        noise=noise,
        fitted=model.fitted and replace(model.fitted, unseen=unseen, common=common),
    )


def build_classic(space: Space, binning: Binning, recipe: Recipe, fitted: Fitted) -> Model:
    """Make the model of Professor's polynomials."""
    size = len(binning)
    values = surrogate_of(fitted.pieces, size, logy=recipe.logy, errors=False)
    errors = surrogate_of(fitted.error_pieces, size, logy=recipe.logy, errors=True)
    mc_error = errors if fitted.error_pieces else None
    return Model(space, binning, values, recipe, np.ones(size, dtype=bool), mc_error, fitted=fitted)
