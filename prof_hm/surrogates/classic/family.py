"""Fit Professor's polynomials, and carry them to and from its ``val:`` and ``err:`` lines."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Progress, bounded_exp
from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.whole import only_as_declared
from prof_hm.formats import ipol
from prof_hm.formats.ipol import Piece, floats
from prof_hm.surrogates.family import Family
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.pieces import (
    choose_orders,
    error_surrogate,
    fit_error_pieces,
    fit_pieces,
    require_determined,
    surrogate_of,
)
from prof_hm.surrogates.protocol import Prediction, Surrogate
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import stored_recipe
from prof_hm.surrogates.trained import Design, Training

_NARROW = 1e-2  # of a narrower range, the six decimals in Professor's header keep too few digits


@dataclass(frozen=True, eq=False)
class Classic(Family):
    """The polynomials of the values. They take every run as it comes, as Professor does."""

    pieces: tuple[Piece, ...]

    has_variance = False
    is_polynomial = True
    data_format = "binned"

    @classmethod
    def prepared(cls, runs: Runs, recipe: Recipe) -> tuple[Runs, Recipe]:
        return only_as_declared(runs), replace(recipe, ierr=recipe.ierr or "median")

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        if runs.variations:
            raise InputError("a classic file cannot hold variations; use another --surrogate")
        require_determined(runs, recipe)

    @classmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        points, values, errors = design.points, design.runs.values, design.runs.errors
        if recipe.logy:
            values, errors = np.log(values), np.log(np.where(errors > 0, errors, np.nan))
        orders = choose_orders(points, values, recipe)
        pieces, mean = fit_pieces(points, values, orders)
        left_out = Prediction(bounded_exp(mean) if recipe.logy else mean, 0 * mean)
        surrogate = surrogate_of(pieces, len(orders), logy=recipe.logy)
        training = Training.tested(design, cls(pieces), surrogate, left_out)
        return replace(training, error_pieces=fit_error_pieces(points, errors, recipe, orders))

    @staticmethod
    def model(training: Training, recipe: Recipe) -> Model:
        binning, errors = training.runs.binning, training.error_pieces or ()
        model = _model(training.space, binning, recipe, training.surrogate, errors)
        return replace(model, training=training)

    def format(self, model: Model, training: Training, own: Mapping[str, Any]) -> Iterator[str]:
        own = {
            **own,
            "constants": model.space.constants,
            "axes": [ipol.axis_record(axis) for axis in model.binning.axes],
            "fitted_bins": int(model.usable.sum()),
        }
        sides = (_moved(p, model.space.from_unit) for p in (self.pieces, training.error_pieces))
        header = ipol.format_header(model.space, training.runs, own, classic=True)
        return chain([header], ipol.format_classic(model.binning, *sides))

    @staticmethod
    def read(file: ipol.IpolFile) -> Model:
        header, own = file.header, file.own
        names = tuple(header["ParamNames"].split())
        known = [ipol.axis_from(record) for record in own.get("axes", ())]
        binning, values, errors = ipol.read_classic(file.lines, len(names), known)
        if (count := sum(len(p.bins) for p in values)) != own.get("fitted_bins", count):
            raise ValueError(f"it has {count} of its {own['fitted_bins']} bins")
        low, high = (floats(header[key].split()) for key in ("MinParamVals", "MaxParamVals"))
        coarse = (high - low < _NARROW) & (not own)
        low = np.where(coarse, np.min([p.low for p in values], axis=0), low)
        high = np.where(coarse, np.max([p.high for p in values], axis=0), high)
        space = Space(names, low, high, own.get("constants", {}), ipol.levels_from(own))
        boxes = [(low, high), *((p.low, p.high) for p in (*values, *errors))]
        if len(low) != len(names) or not all((a < b).all() for a, b in boxes):
            raise ValueError("a parameter has no range")
        recipe = stored_recipe(own) if own else _recipe_of(values, errors)
        surrogate = surrogate_of(_moved(values, space.to_unit), len(binning), logy=recipe.logy)
        model = _model(space, binning, recipe, surrogate, _moved(errors, space.to_unit))
        gaps = [a.path for a in binning.axes if len(a) != a.index[-1] + 1]
        note = caution("histogram", listing(gaps), "some bins are missing from the ipol file")
        return replace(model, notes=(note,) if gaps else ())


def _model(
    space: Space, binning: Binning, recipe: Recipe, values: Surrogate, errors: Sequence[Piece]
) -> Model:
    mc_error = error_surrogate(errors, len(binning), logy=recipe.logy)
    return Model(space, binning, values, recipe, np.ones(len(binning), dtype=bool), mc_error)


def _recipe_of(values: Sequence[Piece], errors: Sequence[Piece]) -> Recipe:
    """Tell from Professor's own file how it was made."""
    orders, eorder = {p.order for p in values}, max((p.order for p in errors), default=None)
    ierr = "none" if eorder is None else "symm" if eorder else "median"
    return Recipe("classic", orders.pop() if len(orders) == 1 else None, ierr, eorder)


def _moved(pieces: Sequence[Piece] | None, move: Callable[[Floats], Floats]) -> list[Piece]:
    return [replace(p, low=move(p.low), high=move(p.high)) for p in pieces or ()]
