"""Sample what a wave leaves of a region, and check that the sampler kept its main part."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, Progress
from prof_hm.core.errors import FitError
from prof_hm.matching.likely import likely_points, volume_around
from prof_hm.matching.wave import Region, Wave
from prof_hm.sampling.subset import Population, StalledError, narrow

_ATTEMPTS, _LOST = 3, 10
_RANKING = 400  # points that choose the next stage's histograms


def sample_wave(
    rng: np.random.Generator,
    earlier: Region,
    wave: Wave,
    before: Population,
    near: Floats,
    progress: Progress,
) -> tuple[Wave, Population, Floats, bool]:
    """Return the wave with its histograms ranked, its points, its likely points, and whether
    the neighbourhood of the best fit was lost even with more particles."""
    region = earlier.extended(wave)
    likely = likely_points(rng, region, near)
    seen, found = volume_around(rng, region, likely), []
    for attempt in range(_ATTEMPTS):
        with suppress(StalledError):
            if attempt:
                # An earlier wave may have lost it, so all are taken together, from the whole box.
                cube = Population.of_cube(rng, 2**attempt * len(before.points), len(region.space))
                found.append(narrow(rng, region.worst, cube, progress, f"Wave {wave.number} again"))
            else:
                wave, population = _stage_by_stage(rng, earlier, wave, before, progress)
                found.append(population)
            if found[-1].volume >= seen / _LOST:
                return wave, found[-1], likely, False
    if not found:
        raise FitError(
            f"wave {wave.number}: the sampler cannot reach the region; raise --particles"
        )
    best = max(found, key=lambda population: population.volume)
    doubt = best.log_variance + np.log(seen / best.volume) ** 2
    return wave, replace(best, log_variance=doubt), likely, True


def _stage_by_stage(
    rng: np.random.Generator, earlier: Region, wave: Wave, found: Population, progress: Progress
) -> tuple[Wave, Population]:
    """Cut by a few histograms, which is cheap, and then by those that reject most of the rest."""
    count = len(wave.ends)
    for stage in range(count):
        if stage < count - 1:
            some = found.points[:: 1 + len(found.points) // _RANKING]
            wave = wave.ranked(earlier.space.lattice.snap(some), stage)
        step = f"Wave {wave.number}" + f", stage {stage + 1} of {count}" * (count > 1)
        score = earlier.extended(replace(wave, stage=stage)).score
        found = narrow(rng, score, found, progress, step, last=stage == count - 1)
    return wave, found
