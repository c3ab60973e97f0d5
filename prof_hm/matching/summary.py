"""A match in figures: what ``summary.json`` says of the region, its modes and its waves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.parallel import by_runs
from prof_hm.likelihood.discrepancy import percent
from prof_hm.matching.match import Match, ranges_of
from prof_hm.matching.runs import own_runs, run_pulls
from prof_hm.matching.stopping import stopping
from prof_hm.matching.wave import Wave

_MEMBERS = 800
"""Uniform points behind a bounding box, as in the paper. More would give a larger one."""


def match_summary(result: Match) -> dict[str, Any]:
    """Describe the region."""
    sample, space, (outer, full) = result.sample, result.space, result.reduced_chi2
    last, learnt = result.waves[-1], _has_learnt(result)
    kind = "with a discrepancy learnt from the same data" if learnt else "as asked for"
    modes = [] if result.empty else [_mode(result, row) for row in best_rows(result)]
    return {
        "discrepancy": _discrepancy(result),
        "empty": result.empty,
        "region": "empty" if result.empty else kind,
        "volume": result.volume,
        "volume_error": result.volume_error,
        "bounding_box_volume": _bounding_volume(last, space.to_unit(sample)),
        "smallest_discrepancy": last.least_discrepancy,
        "conflict": last.conflict,
        "points": len(sample),
        "box": ranges_of(space, space.low, space.high),
        "ranges": result.ranges,
        "sample_ranges": ranges_of(space, sample),
        "fitting": {"share": result.fitting_share, "ranges": result.fitting_ranges},
        "value_shares": {} if result.empty else space.shares(sample),
        "best_fit": result.best_fit,
        "modes": modes,
        "reduced_chi2": _quantiles(outer),
        "reduced_chi2_with_emulator_variance": _quantiles(full),
        "stopping": stopping(result),
        "rule": result.settings.rule,
        "waves": [_wave_summary(result.waves[: wave.number]) for wave in result.waves],
    }


def best_rows(result: Match) -> list[int]:
    """Return each mode's point of least chi-square, among the points of the match's extent."""
    extent, chi2 = result.extent, result.extent_chi2
    return [int(np.where(extent.modes == i, chi2, np.inf).argmin()) for i in range(extent.count)]


def _mode(result: Match, row: int) -> dict[str, Any]:
    """Describe the mode whose best point is in this row."""
    extent, space = result.extent, result.space
    own, best = extent.modes == extent.modes[row], result.extent_points[row]
    return {
        "share": own[: extent.uniform].mean(),
        "fits": extent.fits[own].any(),
        "ranges": ranges_of(space, result.extent_points[own]),
        "best_point": space.mapping(best),
        "best_reduced_chi2": result.extent_chi2[row],
        "best_implausibility": result.region.judge(best)["implausibility"],
    }


def _has_learnt(result: Match) -> bool:
    return any(wave.raised or wave.in_doubt for wave in result.waves)


def _discrepancy(result: Match) -> dict[str, Any]:
    """Say what discrepancy the last wave used, and where the model needed more than the floor."""
    wave, target = result.waves[-1], result.target
    learnt, shares, raised = wave.learnt, wave.discrepancy, wave.raised
    histograms: dict[str, dict[str, Any]] = {
        axis.path: {
            "learnt": bool(learnt and learnt.free[at].any()),
            "bins": len(axis),
            "raised": int(learnt.raised[at].sum()) if learnt else 0,
            "least": shares[at].min(),
            "median": np.median(shares[at]),
            "most": shares[at].max(),
        }
        for axis, at in target.binning
    }
    place = {name: b for b, name in enumerate(target.binning.names())}
    bins: dict[str, dict[str, Any]] = {
        name: {
            "discrepancy": share,
            "share_of": "value" if target.size[b] == abs(target.value[b]) else "error",
            "pull_at_floor": learnt and learnt.pulls[b],
        }
        for name, share in raised.items()
        for b in [place[name]]
    }
    said = []
    if learnt and raised:
        count = sum(bool(h["raised"]) for h in histograms.values())
        # A share of a measured zero's error would be taken for one of a value.
        sizes = [x["discrepancy"] for x in bins.values() if x["share_of"] == "value"]
        extent = (
            sizes and f": typically {percent(float(np.median(sizes)))}, up to {percent(sizes[0])}"
        )
        said.append(
            f"The model needs more than {percent(learnt.floor)} discrepancy in {len(raised)} of "
            f"{learnt.free.sum()} bins, in {count} histogram(s){extent or ''}."
        )
    elif learnt:
        said.append(
            "Within the errors of the data and the emulator, the model needs no more than "
            f"{percent(learnt.floor)} discrepancy."
        )
    if doubted := len(wave.in_doubt):
        where = f"{doubted}{' other' * bool(raised)} bin(s), where the emulator may be at fault"
        said.append(f"More is {'also' if raised else 'still'} allowed in {where}.")
    if earlier := [w for w in result.waves[:-1] if w.raised and not raised]:
        said.append(f"Wave {earlier[-1].number} needed more, in {len(earlier[-1].raised)} bin(s).")
    if _has_learnt(result):
        said.append("This is learnt from the same data, so the region is no test of the model.")
    return {
        "statement": " ".join(said),
        "learnt_from_the_same_data": _has_learnt(result),
        "floor": learnt and learnt.floor,
        "histograms": histograms,
        "raised_bins": bins,
        "bins_in_doubt": wave.in_doubt,
    }


def _bounding_volume(wave: Wave, points: Floats) -> float:
    members = points[np.linspace(0, len(points) - 1, min(len(points), _MEMBERS)).astype(np.intp)]
    return 0.0 if wave.empty else wave.region.space.lattice.bounding_volume(members)


def _runs_summary(waves: Sequence[Wave]) -> dict[str, Any]:
    """Give the chi-square per bin of the real runs that are new in the last of some waves."""
    wave, runs = waves[-1], own_runs(waves)
    if not runs:
        return {"runs": None, "runs_reduced_chi2": None}
    pulls = (run_pulls(wave, runs, raised=x) for x in (True, False))
    used, floor = (by_runs(lambda x: np.nanmean(x**2, axis=1), each) for each in pulls)
    told = {
        "runs": len(runs),
        "runs_reduced_chi2": _quantiles(used),
        "runs_reduced_chi2_at_floor": _quantiles(floor),
    }
    if waves[1:]:
        space = wave.region.space
        near = waves[-2].fit_nearly_best(space.to_unit(runs.points_in(space)))
        told["runs_near_best_fit"] = int(near.sum())
        told["runs_reduced_chi2_near_best_fit"] = _quantiles(used[near])
        told["runs_reduced_chi2_elsewhere"] = _quantiles(used[~near])
    return told


def _wave_summary(waves: Sequence[Wave]) -> dict[str, Any]:
    wave = waves[-1]
    return {
        "wave": wave.number,
        "volume": wave.volume,
        "volume_error": wave.volume_error,
        "bounding_box_volume": _bounding_volume(wave, wave.particles().points),
        "cutoff": wave.cutoff,
        "discrepancy": [wave.discrepancy.min(), wave.discrepancy.max()],
        "raised_bins": wave.raised,
        "empty": wave.empty,
        "smallest_discrepancy": wave.least_discrepancy,
        "conflict": wave.conflict,
        **_runs_summary(waves),
        "bins": len(wave.discrepancy),
        "outputs": wave.outputs,
    }


def _quantiles(values: Floats) -> dict[str, float] | None:
    if not values.size:
        return None
    found = np.quantile(values, [0, 0.16, 0.5, 0.84, 1])
    return dict(zip(("min", "16%", "median", "84%", "max"), found.tolist(), strict=True))
