"""Fit Professor's polynomials, and carry them to and from its ``val:`` and ``err:`` lines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from prof_hm.core.arrays import Progress, bounded_exp
from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.whole import only_as_declared
from prof_hm.formats import ipol
from prof_hm.formats.ipol import ClassicPolynomial, floats
from prof_hm.surrogates.family import Family
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.pieces import (
    Piece,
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
        binning, pieces = training.runs.binning, training.error_pieces
        model = _model(training.space, binning, recipe, training.surrogate, pieces)
        return replace(model, training=training)

    def format(self, model: Model, training: Training, own: Mapping[str, Any]) -> Iterator[str]:
        own = {
            **own,
            "constants": model.space.constants,
            "axes": [ipol.axis_record(axis) for axis in model.binning.axes],
            "fitted_bins": int(model.usable.sum()),
        }
        sides = (_polynomials(p or (), model.space) for p in (self.pieces, training.error_pieces))
        header = ipol.format_header(model.space, training.runs, own, classic=True)
        return chain([header], ipol.format_classic(model.binning, *sides))

    @staticmethod
    def read(header: Mapping[str, str], own: Mapping[str, Any], lines: Iterator[str]) -> Model:
        names = tuple(header["ParamNames"].split())
        known = [ipol.axis_from(record) for record in own.get("axes", ())]
        binning, values, errors = ipol.read_classic(lines, len(names), known)
        if len(values) != own.get("fitted_bins", len(values)):
            raise ValueError(f"it has {len(values)} of its {own['fitted_bins']} bins")
        low, high = (floats(header[key].split()) for key in ("MinParamVals", "MaxParamVals"))
        coarse = (high - low < _NARROW) & (not own)
        low = np.where(coarse, np.min([p.low for p in values], axis=0), low)
        high = np.where(coarse, np.max([p.high for p in values], axis=0), high)
        if len(low) != len(names) or not (low < high).all():
            raise ValueError("a parameter has no range")
        space = Space(names, low, high, own.get("constants", {}), ipol.levels_from(own))
        recipe = stored_recipe(own) if own else _recipe_of(values, errors)
        surrogate = surrogate_of(_pieces(values, space), len(binning), logy=recipe.logy)
        model = _model(space, binning, recipe, surrogate, _pieces(errors, space))
        gaps = [a.path for a in binning.axes if len(a) != a.index[-1] + 1]
        note = caution("histogram", listing(gaps), "some bins are missing from the ipol file")
        return replace(model, notes=(note,) if gaps else ())


def _model(
    space: Space,
    binning: Binning,
    recipe: Recipe,
    values: Surrogate,
    errors: Sequence[Piece] | None,
) -> Model:
    mc_error = error_surrogate(errors, len(binning), logy=recipe.logy)
    return Model(space, binning, values, recipe, np.ones(len(binning), dtype=bool), mc_error)


def _recipe_of(values: Sequence[ClassicPolynomial], errors: Sequence[ClassicPolynomial]) -> Recipe:
    """Tell from Professor's own file how it was made."""
    orders, eorder = {p.order for p in values}, max((p.order for p in errors), default=None)
    ierr = "none" if eorder is None else "symm" if eorder else "median"
    return Recipe("classic", orders.pop() if len(orders) == 1 else None, ierr, eorder)


def _polynomials(pieces: Sequence[Piece], space: Space) -> list[ClassicPolynomial]:
    return [
        ClassicPolynomial(
            b, piece.order, row, space.from_unit(piece.low), space.from_unit(piece.high)
        )
        for piece in pieces
        for b, row in zip(piece.bins.tolist(), piece.coefficients, strict=True)
    ]


def _pieces(polynomials: Sequence[ClassicPolynomial], space: Space) -> tuple[Piece, ...]:
    groups: dict[tuple[int, bytes, bytes], list[ClassicPolynomial]] = {}
    for p in polynomials:
        groups.setdefault((p.order, p.low.tobytes(), p.high.tobytes()), []).append(p)
    if any((group[0].high <= group[0].low).any() for group in groups.values()):
        raise ValueError("a parameter has no range")
    return tuple(
        Piece(
            np.array([p.bin for p in group]),
            group[0].order,
            space.to_unit(group[0].low),
            space.to_unit(group[0].high),
            np.array([p.coefficients for p in group]),
        )
        for group in groups.values()
    )
