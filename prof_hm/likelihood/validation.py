"""The history-matching paper's three diagnostics, and what would make the surrogate better."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.histogram import histograms_of
from prof_hm.core.runs import Runs
from prof_hm.core.target import Reference, make_target
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.surrogates.blind_spots import blind_spots
from prof_hm.surrogates.diagnostics import (
    error_ratio,
    failing,
    geometric_mean,
    outlying_runs,
    standardised,
)
from prof_hm.surrogates.family import least_squares_gains
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.recovery import with_runs
from prof_hm.surrogates.trained import Design
from prof_hm.surrogates.training import train

CUTOFF = 3.0
_FOLDS = 5
_LEVEL_DIGITS = 1e3  # values closer than a thousandth of the range are one level


@dataclass(frozen=True, eq=False)
class Validation(Shown):
    """Predictions of runs that the surrogate was not given, as `validate` returns them.

    Attributes
    ----------
    z
        The standardised errors. This and the next two are runs by bins.
    emulated, simulated
        The implausibilities of the prediction, and of the run itself.
    together
        The figures of runs that were left out together: a grid's levels, or samples of events.

    Examples
    --------
    >>> print(prof_hm.validate("ipol.dat"))
    Validation: 18 bins, tested on 40 runs (leave-one-out)
    diagnostic   found  expected
    error ratio  ...
    """

    model: Model
    runs: Runs
    held_out: bool
    prediction: Prediction
    z: Floats
    emulated: Floats
    simulated: Floats
    together: Mapping[str, Mapping[str, float]]
    notes: tuple[Note, ...]
    inputs: Mapping[str, str]

    def _headline(self) -> str:
        method = "held-out runs" if self.held_out else "leave-one-out"
        return f"{len(self.runs.binning)} bins, tested on {self.runs.counted} ({method})"

    def _rows(self) -> Rows:
        s = self.summary()
        return [
            ["diagnostic", "found", "expected"],
            ["error ratio", f"{s['error_ratio']:.3f}", "1 at best"],
            ["within 1 standard deviation", f"{s['within_1_sigma']:.1%}", "68%"],
            ["beyond 3 standard deviations", f"{s['beyond_3_sigma']:.2%}", "under 1%"],
            ["mean standardised error", f"{s['mean_standardised_error']:+.3f}", "0"],
            ["wrongly ruled out", f"{s['misclassified']:.2%}", "under 0.5%"],
        ]

    @property
    def misclassified(self) -> Bools:
        """Mark where the emulator rules out a run that the simulator would keep."""
        return (self.emulated > CUTOFF) & (self.simulated <= CUTOFF) & (np.abs(self.z) > CUTOFF)

    @property
    def limits(self) -> list[Note]:
        """What the training runs cannot show, and so what leaving one of them out cannot test."""
        return [note for note in self.notes if note.kind == "design"]

    @cached_property
    def gains(self) -> tuple[float, float]:
        """The shares of the surrogate's variance that twice the runs, and twice the events per run,
        would remove. ``advice`` puts them in words."""
        training = self.model.training
        return training.fit.gains(training, self.z) if training else least_squares_gains(self.z)

    @property
    def advice(self) -> str:
        runs, events = self.gains
        if self.limits:
            return "the design limits it more than these figures show; see the warnings"
        if not np.isfinite(runs + events):
            return "too few runs to tell what would help; add runs"
        gains = (
            f"twice the runs would cut the surrogate's variance by about {runs:.0%}, twice the "
            f"events per run by {events:.0%}"
        )
        if events >= 0.75 * runs:
            return (
                "MC noise limits it, so more events per run serve about as well as more "
                f"runs: {gains}"
            )
        return f"more runs would help more than more events per run: {gains}"

    def summary(self) -> dict[str, Any]:
        """Return the figures, overall and by histogram."""
        runs, names = self.runs, self.runs.binning.names()
        ratios = error_ratio(self.prediction.mean, runs.values, runs.errors)
        outliers = outlying_runs(self.z)
        failed, wrong = failing(self.z[~outliers], runs.together), self.misclassified

        def figures(at: slice) -> dict[str, Any]:
            z = self.z[:, at][np.isfinite(self.z[:, at])]
            count = max(z.size, 1)
            return {
                "error_ratio": geometric_mean(ratios[at]),
                "within_1_sigma": (np.abs(z) <= 1).sum() / count,
                "beyond_3_sigma": (np.abs(z) > CUTOFF).sum() / count,
                "mean_standardised_error": z.sum() / count,
                "rms_standardised_error": np.sqrt(z @ z / count),
                "misclassified": wrong[:, at].sum() / count,
            }

        return {
            "method": "held-out runs" if self.held_out else "leave-one-out",
            "runs": len(runs),
            "bins": len(names),
            **figures(slice(None)),
            "failing_bins": [names[b] for b in np.flatnonzero(failed)],
            "untrusted_bins": [names[b] for b in np.flatnonzero(~self.model.trusted)],
            "outlying_runs": [runs.names[r] for r in np.flatnonzero(outliers)],
            "not_tested_by_leave_one_out": [f"{note.name}: {note.reason}" for note in self.limits],
            "left_out_together": self.together,
            "gain_from_twice_the_runs": self.gains[0],
            "gain_from_twice_the_events": self.gains[1],
            "advice": self.advice,
            "histograms": {axis.path: figures(at) for axis, at in runs.binning},
        }


def validate(
    model: Model, runs: Runs | None = None, reference: Reference | None = None
) -> Validation:
    """Test a model on runs that it was not given.

    Parameters
    ----------
    model
        A model, or an ipol file.
    runs
        The runs to test on. Without them, each of the model's own is left out in turn.
    reference
        The data for the classification by implausibility. Without them, a central run stands in.

    Returns
    -------
    Validation
        Its ``summary()`` has the figures, overall and by histogram.

    Examples
    --------
    >>> figures = prof_hm.validate("ipol.dat", "more", "ref").summary()
    >>> bool(0.6 < figures["within_1_sigma"] < 0.8)
    True
    """
    notes = [note for note in model.notes if note.kind == "design"]
    if runs is None:
        model = with_runs(model)
        own = model.require_training("leave-one-out validation")
        tested, prediction = own.runs, own.left_out
    else:
        tested = runs.on(model.binning)
        notes += [*runs.notes, *overlap_notes(model, tested)]
        prediction = model.surrogate.predict(model.space.to_unit(tested.points_in(model.space)))
    values, errors = tested.values, tested.errors
    noise = model.noise or Noise.of(values, errors)
    noise = noise.fresh() if runs else noise
    z = standardised(prediction, values, errors, noise)
    if not np.isfinite(z).any():
        raise InputError(
            "no bin can be tested: the runs are too few, or share no bin with the model"
        )

    emulated, simulated = _implausibilities(model, tested, prediction, noise, reference)
    notes += reference.notes if reference else ()
    training = model.training
    together = _left_out_together(training, model.recipe) if training and not runs else {}
    inputs = {name: x for read in (runs, reference) if read for name, x in read.inputs.items()}
    return Validation(
        model,
        tested,
        runs is not None,
        prediction,
        z,
        emulated,
        simulated,
        together,
        tuple(notes),
        model.origin.get("files", {}) | inputs,
    )


def _implausibilities(
    model: Model, runs: Runs, prediction: Prediction, noise: Noise, data: Reference | None
) -> Floats:
    """Return those of the predictions and of the runs themselves, with NaN where there are no data.

    Without ``data``, the run nearest to the centre stands in.
    """
    points = model.space.to_unit(runs.points_in(model.space))
    middle = np.abs(points - 0.5).sum(axis=1).argmin()
    own = histograms_of(runs.binning, runs.values[middle], runs.errors[middle])
    # Corrupt data are listed, and stop only a fit.
    data = replace(data, faults={}, damage={}) if data else Reference(own, pseudo=True)
    target = make_target(model.binning, model.usable, data)
    likelihood, both = Likelihood.of(model, target), np.full((2, *runs.values.shape), np.nan)
    scatter = noise.of_runs(prediction.mean, runs.values, runs.errors)
    pairs = (prediction.mean, prediction.variance + scatter), (runs.values, scatter)
    for found, (value, variance) in zip(both, pairs, strict=True):
        found[:, target.bins] = likelihood.run_pulls(
            points, value[:, target.bins], variance[:, target.bins]
        )
    return np.abs(both)


def _left_out_together(design: Design, recipe: Recipe) -> dict[str, dict[str, float]]:
    """Train again without each inner level of a grid, and without each sample of events.

    A run that is left out alone leaves others on its level and with its events, which vouch for it.
    """
    runs, points, found = replace(design.runs, variations=()), design.points, {}
    several = len(set(runs.samples)) > 1 and not runs.reweighting  # those always go together
    groups = {"samples of events": runs.folds(_FOLDS)} if several else {}
    for spot in blind_spots(points, design.space):
        if spot.level_count > 2:
            i = spot.parameters[0]
            level = np.rint(points[:, i] * _LEVEL_DIGITS)
            inner = np.unique(level)[1:-1]
            if len(inner) < spot.level_count:
                groups[f"levels of {design.space.names[i]}"] = [
                    np.flatnonzero(level == x) for x in inner
                ]
    for name, folds in groups.items():
        try:
            each = [
                validate(
                    train(runs.take(~np.isin(np.arange(len(runs)), out)), recipe),
                    runs.take(out),
                )
                for out in folds
            ]
        except InputError:
            continue  # the other runs are too few for this surrogate
        mean = np.vstack([v.prediction.mean for v in each])
        z = np.abs(np.vstack([v.z for v in each]))
        tested, z = runs.take(np.concatenate(folds)), z[np.isfinite(z)]
        found[name] = {
            "error_ratio": geometric_mean(error_ratio(mean, tested.values, tested.errors)),
            "within_1_sigma": float((z <= 1).mean()),
            "beyond_3_sigma": float((z > CUTOFF).mean()),
        }
    return found


def overlap_notes(model: Model, runs: Runs) -> list[Note]:
    """Warn of test runs that the model was trained on, and of histograms that they lack."""
    notes = [
        Note("histogram", axis.path, "the test runs do not have it with these bins")
        for axis, at in runs.binning
        if np.isnan(runs.values[:, at]).all()
    ]
    if model.runs:
        known = {point.tobytes() for point in model.runs.points_in(model.space)}
        pairs = zip(runs.names, runs.points_in(model.space), strict=True)
        if seen := [name for name, point in pairs if point.tobytes() in known]:
            notes.append(caution("run", listing(seen), "also in the training set, so no fair test"))
    return notes
