"""Train a model from runs, test it on them, and say what could not be used."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Bools, Floats, Ints, Progress, column_median, ratio, silent
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.parallel import using
from prof_hm.core.runs import Runs
from prof_hm.core.whole import only_as_declared, whole_notes
from prof_hm.surrogates import pieces as classic
from prof_hm.surrogates.blind_spots import blind_spots
from prof_hm.surrogates.diagnostics import outlying_runs
from prof_hm.surrogates.emulator.family import train_emulator
from prof_hm.surrogates.emulator.fit import FEWEST_RUNS
from prof_hm.surrogates.model import (
    ERROR_MODELS,
    SURROGATES,
    Fitted,
    Model,
    Recipe,
    build,
    build_classic,
    with_left_out,
)
from prof_hm.surrogates.polynomial import coefficient_count
from prof_hm.surrogates.protocol import Prediction, Surrogate
from prof_hm.surrogates.shifts import fit_shifts
from prof_hm.surrogates.unseen_fit import with_unseen
from prof_hm.surrogates.weighted.fit import PENALTIES, fit_weighted

_MOST_VARIANCE_TERMS = 2e8  # bins times the monomials of J Sigma J^T

Trainer = Callable[[Floats, Floats, Floats], Surrogate]
"""Makes a surrogate from unit points, values and errors."""


def train(
    runs: Runs,
    recipe: Recipe | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a surrogate of every bin: by default, Bayes Linear emulators."""
    recipe = recipe or Recipe()
    runs = only_as_declared(runs) if recipe.surrogate == "classic" else runs.without_copies()
    _check(runs, recipe)
    runs = _cleaned(runs, recipe)
    space = runs.space()
    points = space.to_unit(runs.points_in(space))
    spots = blind_spots(points, space)
    with using(jobs):
        if recipe.surrogate == "classic":
            model = _train_classic(runs, points, recipe)
        elif recipe.surrogate == "polynomial":
            model = _train_weighted(runs, points, recipe)
        else:
            order = 3 if recipe.order is None else recipe.order
            errors = _error_pieces(points, runs.errors, recipe, np.full(len(runs.binning), order))
            model = train_emulator(runs, points, recipe, spots, errors, progress)
    if not model.usable.any():
        raise InputError(
            f"the {len(runs)} runs determine no bin's surrogate: too few of them have values, or "
            "their parameters take too few distinct values; add runs or lower --order"
        )
    model = with_unseen(model, spots)
    if runs.variations:
        model = replace(model, shifts=fit_shifts(runs, space, model.surrogate))
    return replace(model, notes=(*model.notes, *_remarks(model, runs)))


def train_with(runs: Runs, trainer: Trainer, *, folds: int = 10) -> Model:
    """Train your own surrogate. Cross-validation gives it the same honest errors as ours."""
    runs = _cleaned(runs.without_copies(), Recipe())
    space = runs.space()
    points = space.to_unit(runs.points_in(space))
    left_out = Prediction(np.empty_like(runs.values), np.empty_like(runs.values))
    for out in (np.isin(np.arange(len(runs)), fold) for fold in runs.folds(folds)):
        found = trainer(points[~out], runs.values[~out], runs.errors[~out]).predict(points[out])
        left_out.mean[out], left_out.variance[out] = found.mean, found.variance
    surrogate = trainer(points, runs.values, runs.errors)
    model = with_left_out(runs, Recipe("custom"), surrogate, left_out)
    return with_unseen(model, blind_spots(points, space))


def _check(runs: Runs, recipe: Recipe) -> None:
    kind, d = recipe.surrogate, len(runs.space())
    if kind not in SURROGATES or recipe.ierr not in (None, *ERROR_MODELS):
        raise InputError(f"choose a surrogate from {SURROGATES} and an ierr from {ERROR_MODELS}")
    if recipe.penalty not in PENALTIES:
        raise InputError(f"choose a penalty from {PENALTIES}")
    if recipe.penalty != "none" and kind != "polynomial":
        raise InputError(f"--penalty {recipe.penalty} needs --surrogate polynomial")
    if runs.variations and kind == "classic":
        raise InputError("a classic file cannot hold variations; use another --surrogate")
    order = recipe.search.lowest if recipe.order is None else recipe.order
    exact = kind != "bayes-linear" and recipe.penalty == "none"
    needed = coefficient_count(d, order) if exact else FEWEST_RUNS
    if len(runs) < needed:
        what = f"order {order} in {d} parameters" if exact else f"the {kind} surrogate"
        remedy = "add runs, lower --order or use --surrogate bayes-linear" if exact else "add runs"
        raise InputError(f"{what} needs {needed} runs, and only {len(runs)} are usable; {remedy}")
    if kind == "bayes-linear":
        limits.require_within(
            "the emulator",
            "runs",
            len(runs),
            limits.EMULATED_RUNS,
            "merge seeds, or choose with --rc",
        )
    if recipe.ierr == "symm" and coefficient_count(d, _error_order(recipe, order)) > len(runs):
        raise InputError(f"--ierr symm needs more than {len(runs)} runs; lower --eorder")


def _error_order(recipe: Recipe, order: int) -> int:
    return order if recipe.eorder is None else recipe.eorder


def _cleaned(runs: Runs, recipe: Recipe) -> Runs:
    """Make every unusable entry NaN in both value and error, and list them."""
    never_stated = np.isnan(runs.errors).all(axis=0)
    errors = np.where(never_stated, 0.0, runs.errors)
    usable = np.isfinite(runs.values) & np.isfinite(errors)
    notes = _entry_notes(runs, ~usable, "its value or error is not finite")
    if recipe.logy and recipe.surrogate != "bayes-linear":
        negative = usable & ~(runs.values > 0)
        notes += _entry_notes(runs, negative, "--logy needs a positive value")
        usable &= ~negative
    if recipe.median_filter is not None:
        relative = ratio(np.where(usable, errors, np.nan), np.abs(np.where(usable, runs.values, 1)))
        typical = column_median(relative)
        noisy = (typical > 0) & (relative >= recipe.median_filter * typical)
        notes += _entry_notes(runs, noisy, "--medianfilt finds its relative error too large")
        usable &= ~noisy
    if usable.all() and not never_stated.any():
        return runs
    values, errors = (np.where(usable, x, np.nan) for x in (runs.values, errors))
    return replace(runs, values=values, errors=errors, notes=(*runs.notes, *notes))


def _entry_notes(runs: Runs, dropped: Bools, reason: str) -> list[Note]:
    bins, names = np.flatnonzero(dropped.any(axis=0)), np.array(runs.names)
    return [
        caution(
            "bin", name, f"trained without run {listing(names[dropped[:, b]].tolist())}: {reason}"
        )
        for b, name in zip(bins, runs.binning.names(bins), strict=True)
    ]


def _orders(runs: Runs, points: Floats, values: Floats, recipe: Recipe) -> Ints:
    if recipe.order is not None:
        return np.full(len(runs.binning), recipe.order)
    return classic.choose_orders(points, values, recipe.search, np.random.default_rng(recipe.seed))


def _error_pieces(
    points: Floats, errors: Floats, recipe: Recipe, orders: Ints
) -> tuple[classic.Piece, ...]:
    if recipe.ierr in (None, "none"):
        return ()
    orders = orders if recipe.eorder is None else np.full(len(orders), recipe.eorder)
    return tuple(classic.fit_error_pieces(points, errors, str(recipe.ierr), orders))


def _train_classic(runs: Runs, points: Floats, recipe: Recipe) -> Model:
    recipe = replace(recipe, ierr=recipe.ierr or "median")
    values, errors = runs.values, runs.errors
    if recipe.logy:
        values, errors = np.log(values), np.log(np.where(errors > 0, errors, np.nan))
    orders = _orders(runs, points, values, recipe)
    pieces, mean = classic.fit_pieces(points, values, orders)
    fitted = Fitted(
        pieces=tuple(pieces), error_pieces=_error_pieces(points, errors, recipe, orders)
    )
    left_out = Prediction(np.exp(np.minimum(mean, 300)) if recipe.logy else mean, 0 * mean)
    model = build_classic(runs.space(), runs.binning, recipe, fitted)
    return replace(model, runs=runs, left_out=left_out, notes=runs.notes)


def _train_weighted(runs: Runs, points: Floats, recipe: Recipe) -> Model:
    orders = _orders(runs, points, np.log(runs.values) if recipe.logy else runs.values, recipe)
    order = int(np.ceil(np.quantile(orders, 0.75)))  # one order serves all bins
    if len(orders) * coefficient_count(points.shape[1], 2 * order) > _MOST_VARIANCE_TERMS:
        raise InputError(
            f"the covariances of {len(orders)} polynomials of order {order} are too large; "
            "lower --order or use --surrogate bayes-linear"
        )
    weighted = fit_weighted(
        points, runs.values, runs.errors, order, penalty=recipe.penalty, logy=recipe.logy
    )
    errors = _error_pieces(points, runs.errors, recipe, orders)
    model = build(runs, recipe, Fitted(weighted=weighted, error_pieces=errors))
    # The paper's variance is kept as it is. The misfit is carried beside it, in the scatter.
    return replace(model, trusted=model.usable)


def _remarks(model: Model, runs: Runs) -> list[Note]:
    notes = [
        Note("parameter", name, f"is {value:g} in every run, so it is held there")
        for name, value in model.space.constants.items()
    ]
    notes += whole_notes(runs)
    unusable = np.flatnonzero(~model.usable)
    counts = np.isfinite(runs.values[:, unusable]).sum(axis=0)
    notes += [
        Note("bin", name, f"only {count} runs have a value, too few for a surrogate")
        for name, count in zip(runs.binning.names(unusable), counts, strict=True)
    ]
    filled = (np.nan_to_num(runs.values) != 0).any(axis=0)
    usable = model.usable
    notes += [
        caution("histogram", axis.path, "is zero in every run, so it adds a constant to chi-square")
        for axis, at in runs.binning
        if not filled[at].any() and usable[at].any()
    ]
    if model.left_out and model.noise:
        notes += [
            caution("run", runs.names[r], "disagrees with the other runs in most bins; check it")
            for r in np.flatnonzero(outlying_runs(model.left_out_pulls))
        ]
    return notes
