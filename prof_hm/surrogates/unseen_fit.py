"""Say how large the unseen parts of a response may be, from the parts that the runs did show."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from prof_hm.core.arrays import Floats, Ints, column_mean, column_median, ratio
from prof_hm.core.parallel import by_bins, in_slices, thread_map
from prof_hm.surrogates.blind_spots import HIGHEST_POWER, UNCOVERED, Spot, spot_notes
from prof_hm.surrogates.diagnostics import standardised
from prof_hm.surrogates.noise import NOMINAL_ERROR
from prof_hm.surrogates.protocol import draft
from prof_hm.surrogates.sharing import common_noise, event_samples, sharing_notes
from prof_hm.surrogates.trained import Training
from prof_hm.surrogates.unseen import Unseen

# The usual sizes of terms, as measured on emulators of Pythia and Sherpa over wide ranges. A slope
# is the change over half of a range.
_SQUARE = 0.35  # of the slope
_PRODUCT = 0.5  # of one parameter's slope, times the other's share of all slopes
_TIED = 3.0  # times the slope and the curvature, since tied effects may largely cancel
_CUBE = 0.8  # of the next term of the geometric series that slope and curvature begin
_STRAIGHT_CUBE = 0.06  # of the slope, even where no curvature shows
_NEXT_POWER = 0.5  # of the power before
_OTHER_SHAPE = 0.3  # of these sizes, in a shape over the bins that nothing has shown
_OTHER_TIED_SHAPE = 0.5  # the same off a tie, where no run has shown any shape
_FLUCTUATING = 0.3  # of its stated variance; a bin that scatters less tells no samples apart
_MISSED = 4.0  # standard deviations, from which on the surrogate does not reproduce a run
_RUNS_AT_ONCE = 64
_ROUGH = 30.0  # MC errors; a smooth response is never missed by so many
_NEARLY_ALL, _SEVERAL = 0.9, 3  # a real peak can fill most of one or two histograms, but not more


def with_unseen(training: Training, spots: Sequence[Spot]) -> Training:
    """Add to a new fit the variance of what its runs cannot show, and notes that say what that is.

    A polynomial is what its user asked for, so it is widened by shared noise alone.
    """
    runs, points = training.runs, training.points
    noise, left_out = training.noise, training.left_out
    polynomial = training.fit.is_polynomial
    variances, patterns, blind = _sized(training, spots) if spots else ([], [], [])
    result = UNCOVERED if polynomial else "so the errors are wider there"
    notes = [*training.notes]
    notes += spot_notes(list(compress(spots, blind)), training.space, len(runs), result)
    if not training.fit.has_variance:
        return replace(training, notes=tuple(notes))

    z, noisy = training.pulls(), noise.noise_dominated(left_out, training.run_factor, runs.errors)
    runs = replace(runs, samples=event_samples(runs, z, noisy & (noise.unshared > _FLUCTUATING)))
    common = common_noise(runs, noise, left_out, noisy, known=training.fit.knows_shared_events)
    if polynomial:
        spots, variances, patterns, z = [], [], [], 0 * z
    rows, misses = _misses(training, z)
    apart = (np.linalg.norm(points[row] - points, axis=1) for row in rows)
    unseen = Unseen(
        *_table(spots),
        points[rows],
        np.array([x[x > 0].min(initial=np.inf) for x in apart]),
        np.vstack([*variances, misses]),
        np.repeat(np.arange(len(spots)), np.array([len(own) for own in patterns], dtype=int)),
        np.vstack([*patterns, misses[:0]]),
    )
    return replace(
        training,
        runs=runs,
        noise=replace(noise, common=common),
        unseen=unseen if len(unseen.variance) or common.any() else None,
        notes=(*notes, *sharing_notes(runs, common, left_out)),
    )


def _table(spots: Sequence[Spot]) -> tuple[Ints, Floats]:
    """Return the terms and coefficients of `Unseen`."""
    place = {term: i for i, term in enumerate(dict.fromkeys(t for s in spots for t in s.terms))}
    terms = np.full((len(place), HIGHEST_POWER), -1)
    coefficients = np.zeros((len(place), len(spots)))
    for term, i in place.items():
        terms[i, : len(term)] = term
    for k, spot in enumerate(spots):
        coefficients[[place[term] for term in spot.terms], k] = spot.coefficients
    return terms, coefficients


def _misses(training: Training, z: Floats) -> tuple[Ints, Floats]:
    """Return the runs that the model does not reproduce, and its squared misses of them.

    Such a run may be the only one on a peak, so the model must not be sure of itself there. A run
    that is wild nearly everywhere, or in most bins of several histograms, is broken instead.
    """
    runs = training.runs
    most = np.isfinite(z).sum(axis=1) * (_NEARLY_ALL if len(runs.binning.axes) < _SEVERAL else 0.5)
    off, wild = by_bins(lambda x: np.abs(x) > _MISSED, z), training.wild()
    broken = (wild & off).sum(axis=1) > np.maximum(most, 1)
    # A wide leave-one-out variance can excuse a miss that stays when the run is put back.
    rough = in_slices(lambda at: np.abs(training.pulls_in(at, 0.0)) > _ROUGH, *z.shape[::-1])
    rough &= not training.fit.is_polynomial
    rows = np.flatnonzero((off | wild | rough).any(axis=1) & ~broken)
    if not rows.size:
        return rows, z[:0]

    def squares(some: Ints) -> dict[int, Floats]:
        values, found = runs.values[some], draft(training.surrogate, training.points[some])
        given = runs.errors[some], training.noise, training.run_factor[some]
        pulls = standardised(found, values, *given)
        if found.missing:  # a value that is near with part of its variance is near with all of it
            at = np.nonzero(~(np.abs(pulls) <= _MISSED) & np.isfinite(values))
            found.variance[at] += found.missing(*at)
            pulls = standardised(found, values, *given)
        far = np.abs(pulls) > _MISSED
        square = np.where(far, (values - found.mean) ** 2, 0.0)
        return {some[k]: square[k] for k in np.flatnonzero(far.any(axis=1))}

    parts = thread_map(squares, np.array_split(rows, 1 + len(rows) // _RUNS_AT_ONCE))
    missed = {row: square for part in parts for row, square in part.items()}
    return np.array(list(missed), np.intp), np.vstack([z[:0], *missed.values()])


def _sized(
    training: Training, spots: Sequence[Spot]
) -> tuple[list[Floats], list[Floats], list[bool]]:
    """Return each spot's independent variance by bin, its coherent patterns, and whether the
    runs leave most of it unknown."""
    runs, points = training.runs, training.points
    histogram, d = runs.binning.histogram, points.shape[1]
    lines = np.tile(np.median(points, axis=0), (3, d, 1))
    lines[:, np.arange(d), np.arange(d)] = [[0.0], [0.5], [1.0]]
    low, middle, high = np.nan_to_num([training.surrogate.mean(line) for line in lines])
    slope, curvature = (high - low) / 2, (high + low) / 2 - middle
    least = NOMINAL_ERROR * column_mean(np.abs(runs.values))
    unit = np.nan_to_num(np.fmax(column_median(runs.errors), least))
    scatter = np.nan_to_num(column_mean((runs.values - training.left_out.mean) ** 2))

    def pooled(square: Floats) -> Floats:
        """Average a variance over each histogram, in units of the bins' noise."""
        mean = np.bincount(histogram, ratio(square, unit**2)) / np.bincount(histogram)
        return mean[histogram] * unit**2

    strength = np.array([pooled(row**2) for row in slope])
    share = np.sqrt(ratio(strength, strength.sum(axis=0)))
    series = ratio(curvature * np.abs(curvature), np.abs(slope) + np.abs(curvature))
    variances, patterns, blind = [], [], []
    for spot in spots:
        (i, *_, j), power = spot.terms[0] * 2, len(spot.terms[0])
        other = _OTHER_SHAPE
        if i != j:
            rows = _PRODUCT * slope[[i, j]] * share[[j, i]]
        elif not spot.level_count and min(map(len, filter(None, spot.terms))) == 1:
            # What changes along a tie may belong to any of the tied parameters, in any bin.
            rows = _TIED * np.vstack([slope[spot.parameters], curvature[spot.parameters]])
            other = _OTHER_TIED_SHAPE
        elif power == 2:
            rows = _SQUARE * slope[spot.parameters]
        else:
            rows = np.array([_CUBE * series[i], _STRAIGHT_CUBE * slope[i]])
            rows *= _NEXT_POWER ** (power - 3)
        coherent = (rows**2).sum(axis=0)
        variance = other**2 * pooled(coherent)
        # A spot that is only nearly blind is limited by the runs after all.
        left = ratio(scatter, scatter + (coherent + variance) * spot.seen * (spot.seen > 1e-9), 1.0)
        variances.append(variance * left)
        patterns.append(rows * np.sqrt(left))
        blind.append(bool(np.median(left) > 0.5))
    return variances, patterns, blind
