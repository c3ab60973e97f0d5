"""Train the emulator, test it on its left-out runs, and widen it until it passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Progress, column_mean, column_median, ratio
from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.surrogates.blind_spots import Spot
from prof_hm.surrogates.diagnostics import INFLATIONS, needed_inflation, outlying_runs
from prof_hm.surrogates.emulator.block import Beliefs
from prof_hm.surrogates.emulator.fit import fit_beliefs
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.model import Fitted, Model, Recipe, build
from prof_hm.surrogates.pieces import Piece

_DOUBTED = 1.8  # times the usual miss of a run; no sound run of Pythia or Sherpa was above 1.5
_FEW_RUNS, _ENOUGH_RUNS = 12, 100
_FEW_WIDENING = 2.5  # what twelve runs need on new runs of Pythia, where noise is no help


def train_emulator(
    runs: Runs,
    points: Floats,
    recipe: Recipe,
    spots: Sequence[Spot],
    error_pieces: tuple[Piece, ...],
    progress: Progress,
) -> Model:
    """Return the emulator of runs at these unit points."""

    def trained(doubted: Bools) -> Model:
        beliefs, constant = fit_beliefs(
            points,
            runs.values,
            runs.errors,
            runs.binning.histogram,
            spots,
            doubted,
            order=3 if recipe.order is None else recipe.order,
            logy=recipe.logy,
            progress=progress,
        )
        return build(runs, recipe, Fitted(tuple(beliefs), constant, error_pieces=error_pieces))

    model = trained(np.zeros(len(runs), dtype=bool))
    # A corrupt run bends the fit towards itself, and may then pass in each histogram by itself.
    doubted = outlying_runs(model.left_out_pulls, _DOUBTED)
    doubted &= column_median(np.abs(model.left_out_pulls).T) > 0.67 * _DOUBTED
    if (doubted & ~model.wild.all(axis=1)).any() and doubted.sum() * _FEW_RUNS <= len(runs):
        del model  # two would not always fit in memory
        model = trained(doubted)

    assert model.left_out
    assert model.noise
    assert model.fitted
    assert isinstance(model.surrogate, Emulator)
    fitted, wild = model.fitted, model.wild
    needed = needed_inflation(model.left_out, runs.values, runs.errors, model.noise)
    factor = np.minimum(needed, INFLATIONS[-1])
    z = np.where(wild | outlying_runs(model.left_out_pulls)[:, None], np.nan, model.left_out_pulls)
    noise = model.noise.of_runs(model.left_out.mean, runs.values, runs.errors)
    share = ratio(model.left_out.variance, model.left_out.variance + noise, np.nan)
    wider = tuple(
        _for_few_runs(
            replace(b, inflation=b.inflation * factor[b.bins]),
            z[:, b.bins],
            share[:, b.bins],
            factor[b.bins],
        )
        for b in fitted.beliefs
    )
    updates = [block.update for block in model.surrogate.blocks]
    del model
    model = build(runs, recipe, replace(fitted, beliefs=wider), updates=updates)

    emulated = np.zeros(len(factor), dtype=bool)
    for one in wider:
        emulated[one.bins] = True
    # A bin that no run filled has an unknown small value, not a known zero.
    trusted = np.isfinite(needed) & (
        emulated | (np.nan_to_num(model.surrogate.mean(points[:1])[0]) != 0)
    )
    return replace(model, trusted=trusted, notes=(*model.notes, *_notes(runs, needed, wild)))


def _for_few_runs(beliefs: Beliefs, z: Floats, share: Floats, factor: Floats) -> Beliefs:
    """Widen a block whose kernel and noise are themselves uncertain.

    Its errors then have heavy tails, which no single bin has the runs to show. ``share`` is the
    emulator's part of the variance of each left-out pull ``z``, before ``factor`` inflated it.
    """
    runs, mean_share = (
        np.count_nonzero(beliefs.precision),
        np.nan_to_num(column_mean(share.reshape(-1, 1))[0]),
    )
    few = max(min(_FEW_RUNS / runs, 1.5) ** 1.5 - (_FEW_RUNS / _ENOUGH_RUNS) ** 1.5, 0.0)
    for pooled in INFLATIONS:
        fourth = np.minimum(z**2 / (1 + share * (pooled * factor - 1)), 64.0) ** 2
        if not column_mean(fourth.reshape(-1, 1))[0] > 3:  # a normal distribution's
            break
    pooled **= min(1.0, 1.5 * mean_share) * min(1.0, 3 * few)
    widening = 1 + _FEW_WIDENING * mean_share**2 * few
    return replace(beliefs, inflation=beliefs.inflation * pooled, widening=float(widening))


def _notes(runs: Runs, needed: Floats, wild: Bools) -> list[Note]:
    names, notes, most = runs.binning.names(), [], INFLATIONS[-1]
    for b in np.flatnonzero(needed > 1):
        failed = f"fails its diagnostics even with {most:g} times the variance: rules nothing out"
        passed = f"variance multiplied by {needed[b]:g} to pass its diagnostics"
        notes.append(caution("emulator", names[b], failed if np.isinf(needed[b]) else passed))
    for r in np.flatnonzero(wild.any(axis=1)):
        bins = listing([names[b] for b in np.flatnonzero(wild[r])], 2)
        notes.append(caution("run", runs.names[r], f"far from all others, and not used, in {bins}"))
    return notes
