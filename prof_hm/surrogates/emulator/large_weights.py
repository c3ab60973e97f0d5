"""Find the values that hold an event of a rare large weight."""

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, column_mean, column_median, ratio
from prof_hm.core.parallel import by_bins, by_runs, in_slices

_CHANCE = 3.0  # a difference within so many errors is a fluctuation
_SPIKE = 5.0  # times the usual error; no count of equal weights gets there by a fluctuation


def large_weights(values: Floats, errors: Floats, histogram: Ints) -> tuple[Bools, Bools]:
    """Mark the values, runs by bins, whose error is far above their bin's and run's usual one.

    Return the spikes, which hold an event of a rare large weight, and the glitches: those that
    outweigh all other runs together, in a histogram in which no other run has a spike.
    """

    def in_units(errors: Floats) -> Floats:
        stated = np.where(errors > 0, errors, np.nan)
        return stated / np.exp(column_mean(np.log(stated)))

    def usual_ones(values: Floats, errors: Floats) -> Floats:
        stated = np.where(errors > 0, errors, np.nan) / size[:, None]
        return np.array(
            [column_median(stated), column_median(values), np.nansum(np.abs(values), axis=0)]
        )

    def compared(rows: slice, at: slice) -> tuple[Floats, Floats]:
        """Return the errors over the usual ones, and what the response makes of those."""
        relative = (
            np.where(errors[rows, at] > 0, errors[rows, at], np.nan)
            / size[rows, None]
            / typical[at]
        )
        large, level = (np.fmax(np.abs(x), typical[at]) for x in (values[rows, at], usual[at]))
        return relative, ratio(large, level)

    def of_run(rows: slice) -> Floats:
        # Where the response itself is large or small, its error may follow it.
        relative, response = compared(rows, slice(None))
        return np.fmax(
            column_median(relative.T), column_median(ratio(relative, response, np.nan).T)
        )

    def marks(at: slice) -> Bools:
        relative, response = compared(slice(None), at)
        response[np.abs(values[:, at] - usual[at]) < _CHANCE * errors[:, at]] = 1.0
        spike = relative > _SPIKE * run[:, None] * np.maximum(response, 1.0)
        return np.array([spike, 2 * np.abs(values[:, at]) > total[at]])

    size = by_runs(lambda x: column_median(x.T), by_bins(in_units, errors))
    typical, usual, total = by_bins(usual_ones, values, errors)
    run = in_slices(of_run, *values.shape)
    spike, outweighs = in_slices(marks, *values.shape[::-1])
    starts = np.flatnonzero(np.diff(histogram, prepend=-1))
    alone = np.logical_or.reduceat(spike, starts, axis=1).sum(axis=0)[histogram] == 1
    glitch = spike & alone & outweighs
    return spike & ~glitch, glitch
