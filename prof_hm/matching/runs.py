"""A wave's real runs against the data: the check that needs no emulator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.parallel import by_bins, in_slices
from prof_hm.core.runs import Runs
from prof_hm.matching.wave import Wave


def own_runs(waves: Sequence[Wave]) -> Runs | None:
    """Return the runs that are new in the last of some waves; if none is, all of its runs."""
    *earlier, last = waves
    space, runs = last.region.space, last.model.runs
    if runs is None:
        return None
    old = {x.tobytes() for w in earlier if w.model.runs for x in w.model.runs.points_in(space)}
    new = np.flatnonzero([x.tobytes() not in old for x in runs.points_in(space)])
    return runs.take(new) if 0 < new.size < len(runs) else runs


def run_pulls(wave: Wave, runs: Runs, *, raised: bool = True) -> Floats:
    """Return runs' departures from the data, over the errors of the paper's section 4.3.

    Those are the data's, the discrepancy, and the runs' mean MC variance. Unless ``raised``, a
    discrepancy that was learnt is left at its floor.
    """
    likelihood, space, learnt = wave.region.likelihood, wave.region.space, wave.learnt
    if learnt and not raised:
        shares = np.where(learnt.free, learnt.floor, wave.discrepancy)
        likelihood = replace(likelihood, discrepancy=shares)
    bins, points = wave.target.bins, space.to_unit(runs.points_in(space))
    noise = by_bins(_mean_square, runs.errors)[bins]

    def pulls(at: slice) -> Floats:
        return likelihood.run_pulls(points[at], runs.values[at][:, bins], noise).T

    return in_slices(pulls, len(points), len(bins)).T


def _mean_square(errors: Floats) -> Floats:
    return np.nansum(errors**2, axis=0) / np.maximum(np.isfinite(errors).sum(axis=0), 1)
