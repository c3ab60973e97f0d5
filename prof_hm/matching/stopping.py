"""The paper's four stopping criteria (its section 3.2), and the advice that follows from them."""

from __future__ import annotations

from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.matching.match import Match, Outcome

SUBDOMINANT_SHARE = 0.9
STABLE_CUT = 0.05
MATCHED_SHARE = 400 / 432
_NOISE_LIMITED = 0.25  # emulator variance over a run's noise variance
_SAMPLE = 300

ANOTHER_WAVE, MORE_EVENTS, STOP = "another wave", "more events per run", "stop"


def run_pulls(outcome: Outcome) -> Floats | None:
    """Return the real runs' departures from the data, over data, discrepancy and MC errors."""
    runs, likelihood = outcome.model.runs, outcome.wave.likelihood
    if runs is None:
        return None
    values, errors = (x[:, likelihood.target.bins] for x in (runs.values, runs.errors))
    points = likelihood.space.to_unit(runs.points_in(likelihood.space))
    return likelihood.run_pulls(points, values, errors**2)


def stopping(result: Match) -> dict[str, Any]:
    """Evaluate the criteria on the last wave."""
    last = result.outcomes[-1]
    wave, before = last.wave, result.outcomes[-2].population if len(result.outcomes) > 1 else None
    found = wave.likelihood.departure(result.points[:_SAMPLE])
    own = np.median(found.surrogate, axis=0)[wave.outputs]
    subdominant = float((own < np.median(found.outer, axis=0)[wave.outputs]).mean())
    removed = 1 - last.population.volume / (before.volume if before else 1.0)
    shrunk = removed
    if before:
        wide = wave.likelihood.departure(
            before.points[:: 1 + len(before.points) // _SAMPLE]
        ).residual
        shrunk = 1 - float(np.median(ratio(found.residual.std(axis=0), wide.std(axis=0), 1.0)))
    pulls = run_pulls(last)
    matched = None
    if pulls is not None:
        # The share of bins that four runs in five match, or better.
        matched = float(
            np.quantile((np.abs(pulls) <= 3).sum(axis=1) / np.isfinite(pulls).sum(axis=1), 0.2)
        )
    criteria: dict[str, dict[str, Any]] = {
        "emulators_subdominant": {"share": subdominant, "met": subdominant > SUBDOMINANT_SHARE},
        "region_stable": {"volume_removed": removed, "met": removed < STABLE_CUT and shrunk < 0.15},
        "region_empty": {"met": last.conflict is not None},
        "runs_match": {"share_of_bins": matched, "met": (matched or 0.0) >= MATCHED_SHARE},
    }
    noise, quiet = wave.likelihood.model.noise, False
    if noise is not None:
        stated = noise.stated(found.residual + wave.likelihood.target.value)
        quiet = bool(
            np.median(ratio(found.surrogate, stated, np.inf)[:, wave.outputs]) < _NOISE_LIMITED
        )
    met = {name for name, criterion in criteria.items() if criterion["met"]}
    advice, reason = _advice(met, quiet, subdominant, removed, first=before is None)
    return {"advice": advice, "reason": reason, "criteria": criteria}


def _advice(
    met: set[str], quiet: bool, subdominant: float, removed: float, *, first: bool
) -> tuple[str, str]:
    share = f"the emulator's error is subdominant in {subdominant:.0%} of the outputs"
    if "region_empty" in met:
        return (
            STOP,
            "nothing matches at this discrepancy; raise it, or leave out the bins in conflicts.txt",
        )
    if "emulators_subdominant" in met:
        return STOP, f"{share}, so more runs would change little"
    if quiet and met & {"region_stable", "runs_match"}:
        return MORE_EVENTS, f"{share}, and MC noise, not the size of the region, now limits it"
    if "region_stable" in met and not first:
        return STOP, f"the last wave removed only {removed:.1%} of the region"
    # Noisy runs match easily, so that counts only once the region has nearly stopped shrinking.
    if "runs_match" in met and not first and removed < 0.9:
        return STOP, "the last wave's runs already match nearly all bins"
    if quiet:
        return MORE_EVENTS, f"{share}, and MC noise limits it; run the next wave with more events"
    return ANOTHER_WAVE, f"{share}; runs inside the region will sharpen it"
