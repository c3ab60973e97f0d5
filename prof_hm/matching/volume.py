"""Sample what a wave leaves of a region, and check that the sampler kept its main part."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, Progress
from prof_hm.core.errors import FitError
from prof_hm.core.target import Target
from prof_hm.matching.best_fit import volume_around, well_fitting
from prof_hm.matching.cut import Cut
from prof_hm.matching.region import Region
from prof_hm.matching.settings import Matching
from prof_hm.sampling.subset import Population, StalledError, narrow
from prof_hm.surrogates.model import Model

_WORK, _PARTICLES, _OVERHEAD = 2e9, (800, 4000), 100
"""A particle costs about histograms times (runs + 100) squared. The default spends this much on a
sweep, but 800 are needed for a volume to some tens of percent, and beyond 4,000 little is won."""
_ATTEMPTS, _LOST = 3, 10
"""A volume this many times below that seen near the best fit alone is no longer chance. Each new
attempt doubles the particles."""
_RANKING = 400
"""Points that choose the next stage's histograms. They give a share to about 2%."""
_FEW = 30
"""Particles for each parameter, with which the sampler just keeps its shape."""


def first_particles(
    rng: np.random.Generator, model: Model, target: Target, settings: Matching
) -> Population:
    """Fill the whole box."""
    cost = len(target.binning.axes) * (len(model.runs or ()) + _OVERHEAD) ** 2
    count = settings.particles or int(np.clip(_WORK / cost, *_PARTICLES))
    return Population.of_cube(rng, count, len(model.space))


def sample_cut(
    rng: np.random.Generator,
    earlier: Region,
    cut: Cut,
    start: Population,
    near: Floats,
    progress: Progress,
) -> tuple[Region, Floats, Population, bool]:
    """Return the new region, its points that fit well, its particles, and whether they lost the
    neighbourhood of the best fit even when there were more of them."""
    region, space, step = earlier.after(cut), earlier.space, f"Wave {cut.number}"
    good = well_fitting(rng, region, near)
    seen, found = volume_around(rng, region, good), []
    for attempt in range(_ATTEMPTS):
        with suppress(StalledError):
            if attempt:
                # An earlier wave may have lost it, so all are taken together, from the whole box.
                cube = Population.of_cube(rng, 2**attempt * len(start.points), len(space))
                found.append(narrow(rng, region.unit_worst, cube, progress, f"{step} again"))
            else:
                cut, left = _stage_by_stage(rng, earlier, cut, start, progress)
                found.append(left)
            if found[-1].volume >= seen / _LOST:
                break
    if not found:
        raise FitError(f"wave {cut.number}: the sampler cannot reach the region; raise --particles")
    left = max(found, key=lambda population: population.volume)
    if lost := left.volume < seen / _LOST:
        left = replace(left, log_variance=left.log_variance + np.log(seen / left.volume) ** 2)
    left = replace(left, points=space.lattice.snap(left.points))
    return earlier.after(cut), space.from_unit(space.lattice.snap(good)), left, lost


def last_resort(rng: np.random.Generator, region: Region, start: Population) -> Floats:
    """Return any points of a region in which searches found none. The sampler closes in on every
    place that comes near the cutoff, where a search follows one."""
    few = rng.permutation(start.points)[: max(_RANKING, _FEW * len(region.space))]
    with suppress(StalledError):
        return narrow(rng, region.unit_score, replace(start, points=few), last=False).points
    return few[:0]


def _stage_by_stage(
    rng: np.random.Generator, earlier: Region, cut: Cut, found: Population, progress: Progress
) -> tuple[Cut, Population]:
    """Cut by a few histograms, which is cheap, and then by those that reject most of the rest."""
    count = len(cut.ends)
    for stage in range(count):
        if stage < count - 1:
            some = found.points[:: 1 + len(found.points) // _RANKING]
            cut = cut.ranked(earlier.space.lattice.snap(some), stage)
        step = f"Wave {cut.number}" + f", stage {stage + 1} of {count}" * (count > 1)
        score = earlier.after(replace(cut, stage=stage)).unit_score
        found = narrow(rng, score, found, progress, step, last=stage == count - 1)
    return cut, found
