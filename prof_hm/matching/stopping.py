"""The paper's four stopping criteria (its section 3.2), and the advice that follows from them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.parallel import by_bins, by_runs
from prof_hm.matching.match import Match
from prof_hm.matching.part import Part
from prof_hm.matching.region import Region
from prof_hm.matching.runs import own_runs, run_pulls

SUBDOMINANT_SHARE, STABLE_CUT, MATCHED_SHARE = 0.9, 0.05, 400 / 432
"""The paper's figures: for the outputs whose emulators are subdominant, the volume that a wave
removes from a stable region, and the bins that a good run matches."""
_STABLE_SPREAD = 0.15
"""The paper asks for "no substantial difference" in the outputs' spread. This is over twice the
noise of comparing two spreads from a few hundred points."""
_MATCHED, _WORST_RUNS = 3, 0.2
"""A run matches a bin within Pukelsheim's three sigma, and all but a fifth of the runs have to."""
_STILL_SHRINKING = 0.5
"""Noisy runs match easily, so that does not count while a wave removes more than this. The
paper's checks after its last waves removed 13% and 23%."""
_MOST = 0.5
"""Most bins constrain little, and the emulator is subdominant in those from the start. So it also
counts whether this share of the region fits, and whether a perfect emulator would keep as much."""
_NOISE_LIMITED = 0.25
"""The emulator's variance over a run's noise, below which more events do more than more runs."""
_SAMPLE = 300
"""Points of a region, which give the median of a variance to a few percent."""

ANOTHER_WAVE, MORE_EVENTS, STOP = "another wave", "more events per run", "stop"


def stopping(result: Match) -> dict[str, Any]:
    """Evaluate the criteria on the last wave."""
    if result.empty:
        remedy = "raise it, let it be learnt, or leave out the bins in conflicts.txt"
        reason = f"nothing matches at the discrepancy that was set; {remedy}"
        unmet = dict.fromkeys(("emulators_subdominant", "region_stable", "runs_match"), False)
        table = {name: {"met": x} for name, x in (unmet | {"region_empty": True}).items()}
        return {"advice": STOP, "reason": reason, "criteria": table}
    last, before = result.waves[-1], result.waves[-2] if result.waves[1:] else None
    likelihood, outputs = result.region.likelihood, result.region.cuts[-1].outputs
    sample = result.space.to_unit(result.sample[:_SAMPLE])
    residual, surrogate, others = _departures(result.region, sample)
    kept = float(Part(result.region.rough, 0.0).hold(sample).mean())
    own, outer = (by_bins(partial(np.median, axis=0), x)[outputs] for x in (surrogate, others))
    subdominant = float((own < outer).mean())
    removed = shrunk = 1 - last.volume / (before.volume if before else 1.0)
    if before:
        points = before.particles().points
        wide = _departures(result.region, points[:: 1 + len(points) // _SAMPLE])[0]
        shrunk = 1 - float(np.median(ratio(residual.std(axis=0), wide.std(axis=0), 1.0)))
    matched, stable = None, removed < STABLE_CUT and shrunk < _STABLE_SPREAD
    if runs := own_runs(result.waves):
        good = by_runs(_share_matched, run_pulls(last, runs))
        matched = float(np.quantile(good, _WORST_RUNS))
    criteria: dict[str, dict[str, Any]] = {
        "emulators_subdominant": {"share": subdominant, "met": subdominant > SUBDOMINANT_SHARE},
        "region_stable": {"volume_removed": removed, "met": stable},
        "region_empty": {"met": False},
        "runs_match": {"share_of_bins": matched, "met": (matched or 0.0) >= MATCHED_SHARE},
    }
    quiet = False
    if noise := likelihood.model.noise:
        share = ratio(surrogate, noise.stated(residual + last.target.value), np.inf)
        quiet = bool(np.median(share[:, outputs]) < _NOISE_LIMITED)
    met = {name for name, criterion in criteria.items() if criterion["met"]}
    shares = subdominant, removed, result.fitting_share, kept
    advice, reason = _advice(met, quiet, *shares, first=before is None)
    told = {"advice": advice, "reason": reason, "criteria": criteria}
    return told | {"share_that_a_perfect_emulator_keeps": kept}


def _share_matched(pulls: Floats) -> Floats:
    shares: Floats = (np.abs(pulls) <= _MATCHED).sum(axis=1) / np.isfinite(pulls).sum(axis=1)
    return shares


def _departures(region: Region, points: Floats) -> Floats:
    """Return the last wave's residuals, its emulator's variances, and those of all other errors."""

    def one(batch: Floats) -> Floats:
        found = region.rough.likelihood.departure(batch)
        return np.stack([found.residual, found.surrogate, found.outer], axis=1)

    return region.in_batches(one, points).swapaxes(0, 1)


def _advice(
    met: set[str],
    quiet: bool,
    subdominant: float,
    removed: float,
    fits: float,
    kept: float,
    *,
    first: bool,
) -> tuple[str, str]:
    share = f"the emulator's error is subdominant in {subdominant:.0%} of the outputs"
    shrinking = removed > _STILL_SHRINKING
    if fits < _MOST:
        more = "; the last wave removed little, so make the next larger" * ("region_stable" in met)
        unknown = "most of the region is allowed only by the emulator's error"
        return ANOTHER_WAVE, f"{unknown}, and runs there will test it{more}"
    if "emulators_subdominant" in met:
        if shrinking and kept < _MOST:
            return ANOTHER_WAVE, f"{share}, but without it only {kept:.0%} of the region would stay"
        return STOP, f"{share}, so more runs would change little"
    if quiet and met & {"region_stable", "runs_match"}:
        return MORE_EVENTS, f"{share}, and MC noise, not the size of the region, now limits it"
    if "region_stable" in met and not first:
        return STOP, f"the last wave removed only {removed:.1%} of the region"
    if "runs_match" in met and not first and not shrinking:
        return STOP, "the last wave's runs already match nearly all bins"
    if quiet:
        return MORE_EVENTS, f"{share}, and MC noise limits it; run the next wave with more events"
    return ANOTHER_WAVE, f"{share}; runs inside the region will sharpen it"
