"""When nothing survives: what is in conflict, and how much discrepancy would resolve it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.errors import FitError
from prof_hm.matching.wave import Region, Wave
from prof_hm.sampling.evolution import minimise

_MOST_SUSPECTS = 7
_MOST_DISCREPANCY = 1e6
MARGINS = (1.1, 1.5, 3.0)
"""At the very least discrepancy the region is a point, so the one given has a tenth more.
The others are for when the cutoff, calibrated anew, takes that back."""


@dataclass(frozen=True)
class Conflict:
    """Why a wave leaves nothing.

    ``bins`` and ``histograms`` cannot be matched even alone; each is given with its least
    implausibility. The two histograms of each of ``pairs`` can be matched, but not together.
    ``worst`` are beyond the cutoff at the best fit, and are the first to consider leaving out.
    """

    bins: Mapping[str, float]
    histograms: Mapping[str, float]
    pairs: tuple[tuple[str, str], ...]
    worst: Mapping[str, float]


def diagnose(rng: np.random.Generator, wave: Wave, cloud: Floats, best_fit: Floats) -> Conflict:
    """Explain an empty wave. ``cloud`` is a sample of the region that it started from."""
    binning = wave.likelihood.target.binning
    trusted = np.flatnonzero(wave.likelihood.model.trusted)
    box = (cloud.min(axis=0), cloud.max(axis=0)) if wave.number > 1 else None
    cloud = np.vstack([best_fit, cloud[:500]])
    snap = wave.likelihood.model.space.lattice.snap
    pulls = wave.likelihood.departure(snap(cloud)).pulls

    def least(bins: Ints) -> tuple[Floats, float]:
        """Return the best point for these bins alone; the search stops once they match."""
        known = np.abs(pulls[:, bins]).max(axis=1)
        if known.min() <= wave.cutoff:
            return cloud[known.argmin()], float(known.min())
        likelihood, at = wave.likelihood.narrowed(bins)

        def worst(points: Floats) -> Floats:
            return np.abs(likelihood.departure(snap(points)).pulls[:, at]).max(axis=1)

        return minimise(rng, worst, cloud[np.argsort(known)[:100]], enough=wave.cutoff, box=box)

    # A bin whose pull changes sign is matched somewhere in between.
    one_sided = trusted[np.ptp(np.sign(pulls[:, trusted]), axis=0) == 0]
    alone = {b: least(np.array([b]))[1] for b in one_sided.tolist()}
    hopeless = [b for b, value in alone.items() if value > wave.cutoff]
    rest = np.setdiff1d(trusted, hopeless)
    members = {
        binning.paths[h]: rest[binning.histogram[rest] == h]
        for h in np.unique(binning.histogram[rest])
    }
    histograms = {path: x for path, bins in members.items() if (x := least(bins)[1]) > wave.cutoff}

    pairs: list[tuple[str, str]] = []
    sound = {path: bins for path, bins in members.items() if path not in histograms}
    if len(sound) > 1:
        point, value = least(np.concatenate(list(sound.values())))
        there = np.abs(wave.likelihood.departure(snap(point[None])).pulls[0])
        strain = {path: there[bins].max() for path, bins in sound.items() if value > wave.cutoff}
        suspects = sorted(sorted(strain, key=lambda path: -strain[path])[:_MOST_SUSPECTS])
        for a, b in combinations(suspects, 2):
            if least(np.union1d(sound[a], sound[b]))[1] > wave.cutoff:
                pairs.append((a, b))
    names = binning.names()
    worst = {names[b]: abs(pulls[0, b]) for b in trusted if abs(pulls[0, b]) > wave.cutoff}
    return Conflict(
        _ranked({names[b]: alone[b] for b in hopeless}),
        _ranked(histograms),
        tuple(pairs),
        _ranked(worst),
    )


def _ranked(values: Mapping[str, float]) -> dict[str, float]:
    return {name: float(values[name]) for name in sorted(values, key=lambda name: -values[name])}


def at_least(wave: Wave, discrepancy: float) -> Wave:
    """Raise every bin's discrepancy to a common floor."""
    return wave.with_discrepancy(np.maximum(wave.likelihood.discrepancy, discrepancy))


def least_discrepancy(
    rng: np.random.Generator, earlier: Region, wave: Wave, cloud: Floats
) -> tuple[float, Floats]:
    """Return the least common discrepancy with which some point passes, and that point.

    The best point at one discrepancy shows how much it needs, and the search is repeated there.
    """
    needed, point = math.inf, cloud[:0]
    trial = at_least(wave, _needed(wave, cloud[earlier.extended(wave).score(cloud).argmin()]))
    for _ in range(5):
        trial = trial.calibrated()
        best, _ = minimise(rng, earlier.extended(trial).score, np.vstack([point, cloud]))
        now = _needed(replace(wave, cutoff=trial.cutoff), best)
        settled, needed, point = now > 0.98 * needed, min(needed, now), best[None]
        if settled:
            break
        trial, cloud = at_least(wave, needed), best + (cloud - best) / 2
    return needed, point


def _needed(wave: Wave, point: Floats) -> float:
    """Return the discrepancy with which one point just passes."""
    low, high = 1e-7, _MOST_DISCREPANCY
    point = wave.likelihood.model.space.lattice.snap(point)
    for _ in range(14):
        middle = math.sqrt(low * high)
        found = np.sort(at_least(wave, middle).measures(point[None])[0])
        passes = len(found) < wave.rule.nth or found[-wave.rule.nth] <= wave.cutoff
        low, high = (low, middle) if passes else (middle, high)
    if high == _MOST_DISCREPANCY:
        raise FitError("no discrepancy reconciles the model with the data; check the data's units")
    return high


def rounded_up(value: float) -> float:
    """Round up to two digits, so that the number can be typed."""
    digit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / digit) * digit:.2g}")
