"""One wave of a history match. `apply_wave` tells the story, from the top.

The paper's section 2 has seven steps. The design and the generator's runs (2) and the emulators
(4) have been made by the time that a wave is applied. Here the informative outputs are chosen (3),
and the implausible points are discarded (5). `stopping` is step 6, and `match` ends with step 7.

Searches and samplers work in the unit cube of the first wave's box, where each value of a
whole-number parameter owns a slice. ``snap`` goes from slices to values, and ``scatter`` back.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.display import Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.target import Target
from prof_hm.likelihood.discrepancy import MEASURED_DATA, Discrepancy, discrepancy_of
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching import conflicts
from prof_hm.matching.best_fit import around_best_fit, least_implausible
from prof_hm.matching.conflicts import Conflict
from prof_hm.matching.cut import Cut
from prof_hm.matching.domain import Domain
from prof_hm.matching.region import Region
from prof_hm.matching.selection import informative
from prof_hm.matching.settings import Matching
from prof_hm.matching.volume import first_particles, sample_cut
from prof_hm.sampling.evolution import minimise
from prof_hm.sampling.subset import Population
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model

_PILOT = 400
"""Points that stand for a region in choices and searches. They give a share to about 2%."""
_ANCHORS = 20
"""The least implausible of them, whose errors stand for those at the truth."""
_SEEDS = 100
"""The least implausible of them, enough to give a search its shape in 30 parameters."""
_SLOW = 0.8
"""A memory at which the sampler's copies have hardly left their ancestors."""


def apply_wave(
    before: Wave | None,
    model: Model,
    target: Target,
    settings: Matching,
    progress: Progress = silent,
) -> Wave:
    """Discard what one more emulator finds implausible, and return what is left."""
    # Start from the region that the waves before have left, or from the whole box.
    earlier = before.region if before else Region(model.space)
    number, lattice = len(earlier.cuts) + 1, earlier.space.lattice
    rng = np.random.default_rng([settings.seed, number])
    start = before.particles(rng) if before else first_particles(rng, model, target, settings)
    pilot = start.points[rng.permutation(len(start.points))[:_PILOT]]
    progress(f"Wave {number}", 0, 100)

    # Set the emulator against the data, allowing for the generator's discrepancy from nature.
    # It may rule points out only where it was trained, and only in bins that pass diagnostics.
    domain = Domain.of(model, earlier.space, lattice.snap(start.points), number)
    likelihood = _likelihood(over_space(model, earlier.space), target, settings, number)
    trusted = np.flatnonzero(likelihood.model.trusted)
    cut = Cut(number, likelihood, settings.rule, trusted, lattice.snap(pilot[:_ANCHORS]), domain)

    # Calibrate the cutoff, so that the truth passes: roughly, then where the truth may well be.
    ranked = pilot[np.argsort(earlier.after(cut.calibrated()).unit_score(pilot))]
    cut = replace(cut, anchors=lattice.snap(ranked[:_ANCHORS])).calibrated()

    # Look for a point that passes, near the best fit first.
    near, seeds = around_best_fit(rng, likelihood, pilot), ranked[:_SEEDS]
    best, score = least_implausible(rng, earlier.after(cut), near, seeds)

    # Keep only the informative outputs. Fewer outputs have a lower cutoff, so look again.
    if settings.rule.principal:
        cut = informative(cut, lattice.snap(pilot), lattice.snap(best)).calibrated()
        best, score = least_implausible(rng, earlier.after(cut), np.vstack([best, near]), seeds)

    # Sample what passes, and measure its volume. The most restrictive histograms go first.
    cut = cut.ranked(lattice.snap(np.vstack([seeds, best + (seeds - best) / 3, near])))

    def left_by(cut: Cut) -> Wave:
        return Wave(model, *sample_cut(rng, earlier, cut, start, near, progress))

    if score <= 1:
        return left_by(cut)

    # Nothing passes. Say what is in conflict, and give the region at a raised discrepancy.
    progress(step := f"Wave {number} is empty: looking for the cause", 0, 1)
    conflict = conflicts.diagnose(rng, cut, ranked, near[0])
    needed, point = conflicts.least_discrepancy(rng, earlier, cut, np.vstack([best, ranked]))
    wider, raised_to = conflicts.raised(rng, earlier, cut, needed, np.vstack([point, near]))
    progress(step, 1, 1)
    wave = replace(left_by(wider), conflict=conflict, least_discrepancy=needed, raised_to=raised_to)
    # The sampler has now seen every place that comes close, which the search may not have.
    close = lattice.scatter(rng, wave._population.points[:_PILOT])
    passes = minimise(rng, earlier.after(cut).unit_score, close, enough=1.0)[1] <= 1
    return left_by(cut) if passes else wave


def _likelihood(model: Model, target: Target, settings: Matching, number: int) -> Likelihood:
    """Set a wave's model against the data, with each bin's discrepancy in that wave."""
    rules, default = Discrepancy.rules(settings.discrepancy), 0 if target.pseudo else MEASURED_DATA
    likelihood = Likelihood.of(model, target, discrepancy_of(rules, target, default, number))
    if (count := likelihood.model.trusted.sum()) < settings.rule.nth:
        raise InputError(f"wave {number}: only {count} emulators pass their diagnostics; add runs")
    return likelihood


@dataclass(frozen=True, eq=False)
class Wave(Shown):
    """What one wave of a `Match` left.

    Attributes
    ----------
    number, model, target
        The wave's place, from 1, and what it was given.
    region, sample, near_best_fit
        The `Region` after this wave; uniform points of it; and the best fit followed by points of
        the region that fit nearly as well, or none if the best fit is ruled out.
    volume, volume_error
        As a share of the first wave's box.
    cutoff, outputs, discrepancy
        The implausibility beyond which a point is ruled out, the names of the bins that count, and
        the discrepancy of each of the target's bins as a share of its value.
    conflict, least_discrepancy, raised_to
        If the discrepancy asked for left nothing: why, the least that leaves a point, and the one
        with which the wave was applied instead.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> wave = prof_hm.match(model, prof_hm.target(model, "ref"), cutoff=3, particles=300).waves[0]
    >>> wave
    <Wave: 1 leaves 0.0... of the box, by ... outputs with a cutoff of 3>
    """

    model: Model
    region: Region
    near_best_fit: Floats
    _population: Population
    _lost: bool
    conflict: Conflict | None = None
    least_discrepancy: float | None = None
    raised_to: float | None = None

    @property
    def number(self) -> int:
        return len(self.region.cuts)

    @property
    def target(self) -> Target:
        return self.region.likelihood.target

    @property
    def discrepancy(self) -> Floats:
        return self.region.likelihood.discrepancy

    @property
    def cutoff(self) -> float:
        return self.region.cuts[-1].cutoff

    @property
    def outputs(self) -> list[str]:
        return self.target.binning.names(self.region.cuts[-1].outputs)

    @property
    def volume(self) -> float:
        return self._population.volume

    @property
    def volume_error(self) -> float:
        return self._population.volume_error

    @property
    def sample(self) -> Floats:
        return self.region.space.from_unit(self._population.points)

    def particles(self, rng: np.random.Generator | None = None) -> Population:
        """Return the sampler's state. With ``rng``, it is ready for a sampler to go on from."""
        state, lattice = self._population, self.region.space.lattice
        return replace(state, points=lattice.scatter(rng, state.points)) if rng else state

    @cached_property
    def notes(self) -> list[Note]:
        """What the wave left out, and why its region may be doubted."""
        own, domain = self.region.likelihood.model, self.region.cuts[-1].domain
        bounded = listing([*compress(own.space.names, domain.bounded(self._population.points))])
        doubts = {
            f"its runs cover only part of the region in {bounded}, and it rules nothing out beyond "
            "them": bounded,
            "a classic file does not know its own error, so good points may be ruled out; train "
            "the default emulator": own.scatter is None,
            "the points miss most of the region near the best fit; raise --particles": self._lost,
            "the sampler moved slowly, so the volume and shares are rough; compare another "
            "--seed": self._population.memory > _SLOW,
        }
        idle = self.target.binning.names(np.flatnonzero(~own.trusted))
        notes = [*self.model.notes, *self.target.notes]
        notes += [Note("bin", b, "its emulator is not trusted, or no run filled it") for b in idle]
        return notes + [caution("match", f"wave {self.number}", x) for x in doubts if doubts[x]]

    def _headline(self) -> str:
        return (
            f"{self.number} leaves {self.volume:.2g} of the box, by {len(self.outputs)} outputs "
            f"with a cutoff of {self.cutoff:.3g}{' and a raised discrepancy' * bool(self.conflict)}"
        )
