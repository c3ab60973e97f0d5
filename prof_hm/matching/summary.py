"""A match in figures: what ``summary.json`` says of the region, its modes and its waves."""

from __future__ import annotations

from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.matching.match import Match, ranges_of
from prof_hm.matching.stopping import run_pulls, stopping
from prof_hm.matching.wave import Wave


def match_summary(result: Match) -> dict[str, Any]:
    """Describe the region."""
    sample, space, (outer, full) = result.sample, result.space, result.reduced_chi2
    raised = [wave for wave in result.waves if wave.conflict]
    modes = [
        {
            "share": (result.modes == i).mean(),
            "ranges": ranges_of(space, sample[result.modes == i]),
            "best_point": space.mapping(sample[row]),
            "best_reduced_chi2": outer[row],
            "best_implausibility": result.region.judge(sample[row])["implausibility"],
        }
        for i, row in enumerate(best_rows(result))
    ]
    return {
        "empty": result.empty,
        "region": "at a raised discrepancy, not the one asked for" if raised else "as asked for",
        "volume": result.volume,
        "volume_error": result.volume_error,
        "bounding_box_volume": space.lattice.bounding_volume(space.to_unit(sample)),
        "smallest_discrepancy": max((w.least_discrepancy or 0 for w in raised), default=None),
        "discrepancy_used": max((w.raised_to or 0 for w in raised), default=None),
        "conflict": raised[0].conflict if raised else None,
        "points": len(sample),
        "box": ranges_of(space, np.array([space.low, space.high])),
        "ranges": result.ranges,
        "value_shares": space.shares(sample),
        "best_fit": result.best_fit,
        "modes": modes,
        "reduced_chi2": _quantiles(outer),
        "reduced_chi2_with_emulator_variance": _quantiles(full),
        "stopping": stopping(result),
        "rule": result.settings.rule,
        "waves": list(map(_wave_summary, result.waves)),
    }


def best_rows(result: Match) -> list[int]:
    """Return each mode's point of least chi-square."""
    own = result.modes == np.unique(result.modes)[:, None]
    return [int(row) for row in np.where(own, result.reduced_chi2[0], np.inf).argmin(axis=1)]


def _wave_summary(wave: Wave) -> dict[str, Any]:
    pulls = run_pulls(wave)
    return {
        "wave": wave.number,
        "volume": wave.volume,
        "volume_error": wave.volume_error,
        "bounding_box_volume": wave.region.space.lattice.bounding_volume(wave.particles().points),
        "cutoff": wave.cutoff,
        "discrepancy": [wave.discrepancy.min(), wave.discrepancy.max()],
        "empty": wave.conflict is not None,
        "smallest_discrepancy": wave.least_discrepancy,
        "conflict": wave.conflict,
        "runs_reduced_chi2": None if pulls is None else _quantiles(np.nanmean(pulls**2, axis=1)),
        "bins": len(wave.discrepancy),
        "outputs": wave.outputs,
    }


def _quantiles(values: Floats) -> dict[str, float]:
    found = np.quantile(values, [0, 0.16, 0.5, 0.84, 1])
    return dict(zip(("min", "16%", "median", "84%", "max"), found.tolist(), strict=True))
