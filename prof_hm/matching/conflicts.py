"""When nothing survives: what is in conflict, and how much discrepancy would resolve it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.errors import FitError
from prof_hm.matching.cut import Cut
from prof_hm.matching.region import Region
from prof_hm.sampling.evolution import minimise
from prof_hm.sampling.walls import nth_largest

_MOST_SUSPECTS = 7
"""The most strained histograms, whose 21 pairs are each searched."""
_CLOUD, _SEEDS = 500, 100
"""Points at which all bins are predicted once, and the best of them, which start a search."""
_DISCREPANCIES, _HALVINGS = (1e-7, 1e6), 14
"""The range in which the least discrepancy is sought, and the steps that find it to 0.2%."""
_ROUNDS, _SETTLED = 5, 0.98
"""Searches for the least discrepancy, which end once one gains under 2%."""


@dataclass(frozen=True)
class Conflict:
    """Why a wave leaves nothing.

    ``bins`` and ``histograms`` cannot be matched even alone; each is given with its least
    implausibility. The two histograms of each of ``pairs`` can be matched, but not together.
    ``worst`` are beyond the cutoff at the ``best_fit``, and are the first to consider leaving out.
    """

    bins: Mapping[str, float]
    histograms: Mapping[str, float]
    pairs: tuple[tuple[str, str], ...]
    worst: Mapping[str, float]
    best_fit: Mapping[str, float]


def diagnose(rng: np.random.Generator, cut: Cut, cloud: Floats, best_fit: Floats) -> Conflict:
    """Explain an empty wave. ``cloud`` is a sample of the region that it started from."""
    binning = cut.likelihood.target.binning
    trusted = np.flatnonzero(cut.likelihood.model.trusted)
    box = (cloud.min(axis=0), cloud.max(axis=0)) if cut.number > 1 else None
    cloud = np.vstack([best_fit, cloud[:_CLOUD]])
    snap = cut.likelihood.space.lattice.snap
    pulls = cut.likelihood.departure(snap(cloud)).pulls

    def least(bins: Ints) -> tuple[Floats, float]:
        """Return the best point for these bins alone; the search stops once they match."""
        known = np.abs(pulls[:, bins]).max(axis=1)
        if known.min() <= cut.cutoff:
            return cloud[known.argmin()], float(known.min())
        likelihood, at = cut.likelihood.narrowed(bins)

        def worst(points: Floats) -> Floats:
            return np.abs(likelihood.departure(snap(points)).pulls[:, at]).max(axis=1)

        return minimise(rng, worst, cloud[np.argsort(known)[:_SEEDS]], enough=cut.cutoff, box=box)

    # A bin whose pull changes sign is matched somewhere in between.
    one_sided = trusted[np.ptp(np.sign(pulls[:, trusted]), axis=0) == 0]
    alone = {b: least(np.array([b]))[1] for b in one_sided.tolist()}
    hopeless = [b for b, value in alone.items() if value > cut.cutoff]
    rest = np.setdiff1d(trusted, hopeless)
    owner = binning.histogram[rest]
    members = {binning.paths[h]: rest[owner == h] for h in np.unique(owner)}
    histograms = {path: x for path, bins in members.items() if (x := least(bins)[1]) > cut.cutoff}

    pairs: list[tuple[str, str]] = []
    sound = {path: bins for path, bins in members.items() if path not in histograms}
    if len(sound) > 1:
        point, value = least(np.concatenate(list(sound.values())))
        there = np.abs(cut.likelihood.departure(snap(point[None])).pulls[0])
        strain = {path: there[bins].max() for path, bins in sound.items() if value > cut.cutoff}
        suspects = sorted(sorted(strain, key=lambda path: -strain[path])[:_MOST_SUSPECTS])
        for a, b in combinations(suspects, 2):
            if least(np.union1d(sound[a], sound[b]))[1] > cut.cutoff:
                pairs.append((a, b))
    names = binning.names()
    worst = {names[b]: abs(pulls[0, b]) for b in trusted if abs(pulls[0, b]) > cut.cutoff}
    bins = {names[b]: alone[b] for b in hopeless}
    space = cut.likelihood.space
    fit = space.mapping(space.from_unit(snap(best_fit)))
    return Conflict(_ranked(bins), _ranked(histograms), tuple(pairs), _ranked(worst), fit)


def _ranked(values: Mapping[str, float]) -> dict[str, float]:
    return {name: float(values[name]) for name in sorted(values, key=lambda name: -values[name])}


def _at_least(cut: Cut, discrepancy: float) -> Cut:
    """Raise every bin's discrepancy to a common floor."""
    return cut.with_discrepancy(np.maximum(cut.likelihood.discrepancy, discrepancy))


def least_discrepancy(rng: np.random.Generator, earlier: Region, cut: Cut, cloud: Floats) -> float:
    """Return the least common discrepancy with which some point passes.

    The best point at one discrepancy shows how much it needs, and the search is repeated there.
    """
    needed, point = math.inf, cloud[:0]
    trial = _at_least(cut, _needed(cut, cloud[earlier.after(cut).unit_score(cloud).argmin()]))
    for _ in range(_ROUNDS):
        trial = trial.calibrated()
        best, _ = minimise(rng, earlier.after(trial).unit_score, np.vstack([point, cloud]))
        now = _needed(replace(cut, cutoff=trial.cutoff), best)
        settled, needed, point = now > _SETTLED * needed, min(needed, now), best[None]
        if settled:
            break
        trial, cloud = _at_least(cut, needed), best + (cloud - best) / 2
    return needed


def _needed(cut: Cut, point: Floats) -> float:
    """Return the discrepancy with which one point just passes."""
    low, high = _DISCREPANCIES
    point = cut.likelihood.space.lattice.snap(point)
    for _ in range(_HALVINGS):
        middle = math.sqrt(low * high)
        found = nth_largest(_at_least(cut, middle).implausibility(point[None]), cut.rule.nth)
        low, high = (low, middle) if found[0] <= cut.cutoff else (middle, high)
    if high == _DISCREPANCIES[1]:
        raise FitError("no discrepancy reconciles the model with the data; check the data's units")
    return high
