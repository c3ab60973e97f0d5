"""A match in figures: what ``summary.json`` says of the region, its modes and its waves."""

from __future__ import annotations

from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.likelihood.discrepancy import percent
from prof_hm.matching.match import Match, ranges_of
from prof_hm.matching.stopping import run_pulls, stopping
from prof_hm.matching.wave import Wave


def match_summary(result: Match) -> dict[str, Any]:
    """Describe the region."""
    sample, space, (outer, full) = result.sample, result.space, result.reduced_chi2
    last, learnt = result.waves[-1], any(wave.raised for wave in result.waves)
    kind = "with a discrepancy learnt from the same data" if learnt else "as asked for"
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
        "value_shares": {} if result.empty else space.shares(sample),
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
    chi2, modes = result.reduced_chi2[0], result.modes
    return [int(np.where(modes == i, chi2, np.inf).argmin()) for i in np.unique(modes)]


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
    if earlier := [w for w in result.waves[:-1] if w.raised and not raised]:
        said.append(f"Wave {earlier[-1].number} needed more, in {len(earlier[-1].raised)} bin(s).")
    if raised or earlier:
        said.append("This is learnt from the same data, so the region is no test of the model.")
    return {
        "statement": " ".join(said),
        "learnt_from_the_same_data": bool(raised or earlier),
        "floor": learnt and learnt.floor,
        "histograms": histograms,
        "raised_bins": bins,
    }


def _bounding_volume(wave: Wave, points: Floats) -> float:
    return 0.0 if wave.empty else wave.region.space.lattice.bounding_volume(points)


def _wave_summary(wave: Wave) -> dict[str, Any]:
    pulls = run_pulls(wave)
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
        "runs_reduced_chi2": None if pulls is None else _quantiles(np.nanmean(pulls**2, axis=1)),
        "bins": len(wave.discrepancy),
        "outputs": wave.outputs,
    }


def _quantiles(values: Floats) -> dict[str, float] | None:
    if not values.size:
        return None
    found = np.quantile(values, [0, 0.16, 0.5, 0.84, 1])
    return dict(zip(("min", "16%", "median", "84%", "max"), found.tolist(), strict=True))
