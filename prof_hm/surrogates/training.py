"""Train a model from runs, test it on them, and say what could not be used."""

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Progress, column_median, ratio, silent
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.parallel import by_bins, using
from prof_hm.core.runs import Runs
from prof_hm.core.whole import whole_notes
from prof_hm.formats.files import PathLike
from prof_hm.surrogates.diagnostics import outlying_runs
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.pieces import fit_error_pieces
from prof_hm.surrogates.polynomial import coefficient_count
from prof_hm.surrogates.protocol import predicted
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import Stored
from prof_hm.surrogates.shifts import fit_shifts
from prof_hm.surrogates.storage import load_stored
from prof_hm.surrogates.trained import Design, Training
from prof_hm.surrogates.unseen_fit import with_unseen
from prof_hm.surrogates.weight_check import slope_notes
from prof_hm.surrogates.whole_runs import tested_on_whole_runs


def train(
    runs: Runs,
    recipe: Recipe | None = None,
    *,
    start: Stored | Model | PathLike | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a surrogate of every bin, and test it by leaving each run out.

    Parameters
    ----------
    runs
        The generator's runs, from `load_runs` or `make_runs`.
    recipe
        The family and its options; by default, Bayes Linear emulators.
    start
        An earlier model, or its ipol file. If it is an emulator by the same recipe, of the same
        bins, much the same box, and three quarters or more of these runs, its kernels are taken
        over. That is as accurate, in a fraction of the time. Otherwise it has no effect.
    jobs
        The cores to use; by default those that a batch system granted, or at most four.
    progress
        Called with a step's name, the units done and the units in all.

    Returns
    -------
    Model
        Its ``notes`` list each run and bin that was left out, and what the runs cannot show.

    Examples
    --------
    >>> prof_hm.train(prof_hm.load_runs("mc"))
    <Model: bayes-linear surrogate of 18 bins in 3 histograms, from 40 runs of 2 parameters>
    """
    recipe = recipe or Recipe()
    runs, recipe = recipe.family.prepared(runs, recipe)
    _check(runs, recipe)
    design = Design.of(_cleaned(runs, recipe))
    earlier = start if start is None or isinstance(start, Stored) else load_stored(start)
    if earlier and earlier.recipe == recipe:
        design = replace(design, earlier=earlier)
    with using(jobs):
        return _trained(design, recipe, progress)


def _trained(design: Design, recipe: Recipe, progress: Progress) -> Model:
    family, runs = recipe.family, design.runs
    training = family.train(design, recipe, progress)
    if runs.reweighting and not family.leaves_runs_out:
        training = tested_on_whole_runs(training, recipe, progress)
    if training.error_pieces is None:
        orders = np.full(len(runs.binning), recipe.fixed_order)
        pieces = fit_error_pieces(design.points, runs.errors, recipe, orders)
        training = replace(training, error_pieces=pieces)
    usable = predicted(training.surrogate, len(design.space))
    if not usable.any():
        raise InputError(
            f"the {len(runs)} runs determine no bin's surrogate: too few of them have values, or "
            "their parameters take too few distinct values; add runs or lower --order"
        )
    training = with_unseen(training, design.spots)
    shifts = fit_shifts(runs, design.space, training.surrogate) if runs.variations else None
    notes = (*runs.notes, *training.notes, *_remarks(training, usable, recipe))
    return replace(family.model(training, recipe), shifts=shifts, notes=notes)


def _check(runs: Runs, recipe: Recipe) -> None:
    d, lowest = len(runs.space()), recipe.search.lowest
    recipe.require_own_options()
    recipe.family.check(runs, recipe)
    order = next(k for k in (recipe.eorder, recipe.order, lowest) if k is not None)
    if recipe.ierr == "symm" and coefficient_count(d, order) > len(runs):
        raise InputError(f"--ierr symm needs more than {len(runs)} runs; lower --eorder")


def _cleaned(runs: Runs, recipe: Recipe) -> Runs:
    """Make every unusable entry NaN in both value and error, and list them."""
    never_stated = np.isnan(runs.errors).all(axis=0)
    errors = np.where(never_stated, 0.0, runs.errors) if never_stated.any() else runs.errors
    usable = np.isfinite(runs.values) & np.isfinite(errors)
    notes = _entry_notes(runs, ~usable, "its value or error is not finite")
    if recipe.logy and recipe.family.is_polynomial:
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
    lists = (listing(names[dropped[:, b]].tolist()) for b in bins)
    told = zip(runs.binning.names(bins), lists, strict=True)
    return [caution("bin", name, f"trained without run {which}: {reason}") for name, which in told]


def _lacking_error_model(training: Training, usable: Bools, recipe: Recipe) -> list[Note]:
    if recipe.ierr != "symm":
        return []
    lacking = usable & (training.runs.errors > 0).any(axis=0)
    for piece in training.error_pieces or ():
        lacking[piece.bins] = False
    reason = "its runs do not determine --ierr symm, so its MC error is taken as 0; lower --eorder"
    return [caution("bin", x, reason) for x in training.runs.binning.names(np.flatnonzero(lacking))]


def _remarks(training: Training, usable: Bools, recipe: Recipe) -> list[Note]:
    runs = training.runs
    notes = [
        Note("parameter", name, f"is {value:g} in every run, so it is held there")
        for name, value in training.space.constants.items()
    ]
    notes += whole_notes(runs)
    notes += slope_notes(runs)
    unusable = np.flatnonzero(~usable)
    counts = np.isfinite(runs.values[:, unusable]).sum(axis=0)
    notes += [
        Note("bin", name, f"only {count} runs have a value, too few for a surrogate")
        for name, count in zip(runs.binning.names(unusable), counts, strict=True)
    ]
    notes += _lacking_error_model(training, usable, recipe)
    filled = by_bins(lambda x: (np.abs(x) > 0).any(axis=0), runs.values)
    notes += [
        caution("histogram", axis.path, "is zero in every run, so it adds a constant to chi-square")
        for axis, at in runs.binning
        if not filled[at].any() and usable[at].any()
    ]
    if training.fit.has_variance:
        notes += [
            caution("run", runs.names[r], "disagrees with the other runs in most bins; check it")
            for r in np.flatnonzero(outlying_runs(training.pulls()))
        ]
    return notes
