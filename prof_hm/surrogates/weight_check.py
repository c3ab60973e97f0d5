"""Check a generator's weights against its runs.

Both show how the bins change with a parameter. They disagree if the generator passed over a
misspelt keyword, or if its weights are wrong, which no effective number of events reveals.
"""

import numpy as np

from prof_hm.core.arrays import Floats, column_mean, ratio
from prof_hm.core.errors import Note, caution
from prof_hm.core.runs import Runs

_SPARE_RUNS = 4  # beyond a plane through them, to measure their scatter about it
_FALSE_ALARM = 0.01  # over all parameters and histograms, even if a histogram's bins err as one
_MATTERS = 0.3  # of the slope; precise runs differ by less from the response's bends alone


def slope_notes(runs: Runs) -> list[Note]:
    """Name each parameter whose slopes within the runs are clearly not those between them."""
    if not (ties := runs.reweighting):
        return []
    from scipy.special import stdtrit

    number, own = runs.sample_numbers(), np.flatnonzero(ties.own)
    run = np.full(number.max() + 1, -1)
    run[number[own]] = own
    others = np.flatnonzero(~ties.own & ~ties.poor & (run[number] >= 0))
    width = np.ptp(runs.points, axis=0)
    x, steps = ratio(runs.points - runs.points.mean(axis=0), width), ratio(ties.offsets, width)
    moved, spare = np.flatnonzero(steps[others].any(axis=0)), len(own) - np.count_nonzero(width) - 1
    if spare < _SPARE_RUNS or not moved.size:
        return []
    y, histogram = np.nan_to_num(runs.values - column_mean(runs.values)), runs.binning.histogram
    between, unsure = _fitted(np.column_stack([x[own], np.ones(len(own))]), y[own])
    within, more = _fitted(steps[others], y[others] - y[run[number[others]]])
    # Points beyond one for each slope repeat what their run has said.
    more *= max(len(others) / len(set(number[others])) / len(moved), 1.0)
    size = np.bincount(histogram)
    limit = stdtrit(spare, _FALSE_ALARM / (2 * len(moved) * len(size))) ** 2 * size
    notes = []
    for i in moved.tolist():
        apart, slope = (
            np.bincount(histogram, ratio(z**2, unsure[i] + more[i]))
            for z in (between[i] - within[i], between[i])
        )
        if (odd := (apart > limit) & (apart > _MATTERS**2 * slope)).any():
            path = runs.binning.paths[int(np.argmax(odd * apart / size))]
            reason = (
                f"its weights change {path} otherwise than the runs do, which biases the "
                "surrogate; check its keyword in the generator's entry, or do not reweight it"
            )
            notes.append(caution("parameter", runs.parameters[i], reason))
    return notes


def _fitted(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return least-squares coefficients, by bins, and their variances from the scatter."""
    inverse = np.linalg.pinv(x)
    scatter = ((y - x @ (found := inverse @ y)) ** 2).sum(axis=0)
    spare = max(len(x) - int(np.linalg.matrix_rank(x)), 1)
    return found, np.outer((inverse**2).sum(axis=1), scatter / spare)
