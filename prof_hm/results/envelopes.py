"""The spread of the runs against the data, which shows whether the ranges cover them."""

import warnings
from dataclasses import dataclass

import numpy as np

from prof_hm.api import Data, load_data
from prof_hm.core.arrays import Floats, column_mean
from prof_hm.core.binning import Binning
from prof_hm.core.display import Shown
from prof_hm.core.errors import Note, caution
from prof_hm.core.runs import Runs

_TAILS = (0, 5, 16)  # percent of the runs on either side of the bands for all, 90% and 68%


@dataclass(frozen=True, eq=False)
class Envelopes(Shown):
    """The spread of the runs in each bin, as `envelopes` returns it.

    Attributes
    ----------
    mean, bands
        The runs' mean; and the lower and upper edges with 0, 5 and 16 percent of them beyond each.
    data, source
        The data's values and errors, or None; and where they were read, if anywhere.
    notes
        These name each bin whose data lie outside all runs.

    Examples
    --------
    >>> prof_hm.envelopes("mc", "ref")
    <Envelopes: 18 bins in 3 histograms>
    """

    binning: Binning
    mean: Floats
    bands: dict[int, Floats]
    data: tuple[Floats, Floats] | None
    source: str
    notes: tuple[Note, ...]

    def _headline(self) -> str:
        return str(self.binning)


def envelopes(runs: Runs, data: Data | None = None) -> Envelopes:
    """Find the spread of the runs, and the bins whose data no run comes near.

    Parameters
    ----------
    runs
        Runs, or their directory.
    data
        In any form that `load_data` takes.

    Returns
    -------
    Envelopes

    Examples
    --------
    >>> found = prof_hm.envelopes("mc", "ref")
    >>> low, high = found.bands[0]
    >>> bool(np.all((low < found.data[0]) & (found.data[0] < high))), found.notes
    (True, ())
    """
    binning, notes, measured, source = runs.binning, list(runs.notes), None, ""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # bins that no run has
        bands = {tail: np.nanpercentile(runs.values, [tail, 100 - tail], axis=0) for tail in _TAILS}
    if data is not None:
        reference = load_data(data, binning.paths)
        source = reference.source
        value, error = measured = reference.on(binning)
        missed = np.flatnonzero((value - error > bands[0][1]) | (value + error < bands[0][0]))
        lacking = [axis.path for axis, at in binning if np.isnan(value[at]).all()]
        notes += reference.notes
        notes += [Note("histogram", path, "no data with these bins") for path in lacking]
        notes += [caution("bin", x, "the data lie outside all runs") for x in binning.names(missed)]
    return Envelopes(binning, column_mean(runs.values), bands, measured, source, tuple(notes))
