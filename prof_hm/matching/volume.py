"""Sample what a wave leaves of a region."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, Progress
from prof_hm.core.errors import FitError
from prof_hm.core.target import Target
from prof_hm.matching.best_fit import other_parts, well_fitting
from prof_hm.matching.cut import Cut
from prof_hm.matching.leading import leading_walls
from prof_hm.matching.region import Region
from prof_hm.matching.settings import Matching
from prof_hm.sampling.subset import Population, StalledError, descend, narrow
from prof_hm.sampling.swarm import Swarm
from prof_hm.surrogates.model import Model

_WORK, _PARTICLES, _OVERHEAD = 1e9, (1000, 2000), 100
"""A particle costs about histograms times (runs + 100) squared. The default spends this much on a
sweep, but 1,000 are needed for a volume to a tenth, and beyond 2,000 little is won."""
_FEW, _FEW_PER_PARAMETER = 400, 30
"""Particles with which the sampler just keeps its shape."""
_SOUND = 0.95
"""The share of a sampler's points that have to pass the exact test."""


def first_particles(
    rng: np.random.Generator, model: Model, target: Target, settings: Matching
) -> Population:
    """Fill the whole box."""
    count = settings.particles or int(np.clip(_affordable(model, target), *_PARTICLES))
    return Population.of_cube(rng, count, len(model.space))


def _affordable(model: Model, target: Target) -> float:
    return _WORK / (len(target.binning.axes) * (len(model.runs or ()) + _OVERHEAD) ** 2)


def sample_cut(
    rng: np.random.Generator,
    earlier: Region,
    cut: Cut,
    start: Population,
    near: Sequence[Floats],
    progress: Progress,
) -> tuple[Region, Floats, Population]:
    """Return the new region, its points that fit well, and its particles.

    ``near`` is what `around_minima` returns. The levels may lose a narrow mode, so the sampler is
    told of each.
    """
    region, space, step = earlier.after(cut), earlier.space, f"Wave {cut.number}"
    good = well_fitting(rng, region, near[0])
    known = [good, *other_parts(region.rough, near[1:])]
    affordable = _affordable(cut.likelihood.whole, cut.likelihood.target)
    # Quick walls let a few points in that fail. If they let in many, the exact ones have to serve.
    for walls in leading_walls(region.rough, start.points, good), region.walls:
        try:
            left = narrow(rng, walls, start, known, progress, step, affordable)
        except StalledError as error:
            raise FitError(f"wave {cut.number}: {error}") from None
        points = space.lattice.snap(left.points)
        if (passes := region.passes(points)).mean() > _SOUND:
            break
    points, volume = np.resize(points[passes], points.shape), left.volume * float(passes.mean())
    left = replace(left, points=points, volume=volume)
    return region, space.from_unit(space.lattice.snap(good)), left


def last_resort(rng: np.random.Generator, region: Region, start: Population) -> Floats:
    """Return any points of a region in which searches found none. The sampler closes in on every
    place that comes near the cutoff, where a search follows one."""
    few = rng.permutation(start.points)[: max(_FEW, _FEW_PER_PARAMETER * len(region.space))]
    with suppress(StalledError):
        descend(swarm := Swarm(rng, region.rough.walls, few, start.volume, start.steps))
        return swarm.points[region.passes(swarm.points)]
    return few[:0]
