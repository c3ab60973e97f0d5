"""One wave of a history match. `_apply` tells the story, from the top.

The paper's section 2 has seven steps. The design and the generator's runs (2) and the emulators
(4) have been made by the time that a wave is applied. Here the outputs are chosen (3), and the
implausible points are discarded (5). `stopping` is step 6, and `match` ends with step 7.

Searches and samplers work in the unit cube of the first wave's box, where each value of a
whole-number parameter owns a slice. ``snap`` goes from slices to values, and ``scatter`` back.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Ints, Progress, silent
from prof_hm.core.display import Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.target import Target
from prof_hm.likelihood.discrepancy import Discrepancy, discrepancy_of, percent
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching import conflicts
from prof_hm.matching.best_fit import around_minima, least_implausible
from prof_hm.matching.conflicts import Conflict
from prof_hm.matching.cut import Cut
from prof_hm.matching.domain import Domain
from prof_hm.matching.learning import Learnt, learn
from prof_hm.matching.region import Region
from prof_hm.matching.screening import screened
from prof_hm.matching.selection import informative
from prof_hm.matching.settings import Matching
from prof_hm.matching.volume import first_particles, last_resort, sample_cut
from prof_hm.sampling.subset import Population
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model

_PILOT = 400
"""Points that stand for a region in choices and searches. They give a share to about 2%."""
_ANCHORS = 20
"""The least implausible of them, whose errors stand for those at the truth."""
_SEEDS = 100
"""The least implausible of them, enough to give a search its shape in 30 parameters."""
_ROUGH = 0.3
"""A volume's error, as a share of it, that shows a sampler in trouble."""


def apply_waves(
    pairs: Sequence[tuple[Model, Target]],
    settings: Matching,
    progress: Progress = silent,
    done: Sequence[Wave] = (),
    *,
    explain: bool = True,
) -> list[Wave]:
    """Apply the waves that are not ``done``, until one leaves nothing; ``explain`` asks why."""
    waves = list(done)
    for model, target in pairs[len(done) :]:
        if waves and waves[-1].empty:
            break
        waves.append(
            _apply(waves[-1] if waves else None, model, target, settings, progress, explain)
        )
    return waves


def _apply(
    before: Wave | None,
    model: Model,
    target: Target,
    settings: Matching,
    progress: Progress,
    explain: bool,
) -> Wave:
    """Discard what one more emulator finds implausible, and return what is left."""
    # Start from the region that the waves before have left, or from the whole box.
    earlier = before.region if before else Region(model.space)
    number, lattice = len(earlier.cuts) + 1, earlier.space.lattice
    # What defines the region does not follow the seed: in 20 parameters, a cutoff that moves by
    # 1% moves the volume by 20%. Other seeds then sample the same first region.
    rng, sampling = (np.random.default_rng([seed, number]) for seed in (0, settings.seed))
    fixed, start = (
        (before.particles(x) if before else first_particles(x, model, target, settings))
        for x in (rng, sampling)
    )
    pilot = fixed.points[rng.permutation(len(fixed.points))[:_PILOT]]
    progress(f"Wave {number}", 0, 100)

    # Set the emulator against the data, allowing for the generator's discrepancy from nature.
    # It may rule points out only where it was trained, and only in bins that pass diagnostics.
    domain = Domain.of(model, earlier.space, lattice.snap(fixed.points), number)
    likelihood, free = _likelihood(over_space(model, earlier.space), target, settings, number)
    trusted, anchors = np.flatnonzero(likelihood.model.trusted), lattice.snap(pilot[:_ANCHORS])
    cut = Cut(number, likelihood, settings.rule, trusted, anchors, domain, cutoff=1.0)

    def ranked(cut: Cut) -> Floats:
        return pilot[np.argsort(earlier.after(cut).unit_score(pilot))]

    def search(cut: Cut, near: Floats) -> tuple[Floats, float]:
        return least_implausible(rng, earlier.after(cut), near, lambda: ranked(cut)[:_SEEDS])

    def calibrated(cut: Cut) -> Cut:
        """Set the cutoff so that the truth passes, with the errors where it may well be."""
        return replace(cut, anchors=lattice.snap(ranked(cut)[:_ANCHORS])).calibrated()

    def finish(cut: Cut, best: Floats) -> Cut:
        """Calibrate; if asked, for the informative outputs alone, which lowers the cutoff."""
        if settings.rule.outputs == "all":
            return calibrated(cut)
        return informative(calibrated(cut), lattice.snap(pilot), lattice.snap(best)).calibrated()

    # Where the user has set no discrepancy, learn it from how the best fits miss the data.
    if free.any():
        known = earlier.space.to_unit(before.good_points) if before else pilot[:0]
        cloud = np.vstack([pilot, lattice.scatter(rng, known)])
        cut, learnt = learn(rng, earlier, cut, free, cloud, finish)
        near, *others = around_minima(rng, cut, cloud)
        near = np.vstack([near, lattice.scatter(rng, learnt.fits)])
        best = near[0]
    else:
        (near, *others), learnt = around_minima(rng, cut := calibrated(cut), pilot), None
        best = near[0]
        if settings.rule.outputs != "all":
            cut = finish(cut, best := search(cut, near)[0])

    # Look for a point that passes, near the best fit first.
    best, score = search(cut, np.vstack([best, near]))

    # Sample what passes, and measure its volume.
    if score <= 1 or len(last_resort(sampling, earlier.after(cut), start)):
        found = sample_cut(sampling, earlier, cut, start, [near, *others], progress)
        return Wave(model, *found, learnt)

    # Nothing passes. Say what is in conflict, and what flat discrepancy would leave a point.
    wave = Wave(model, earlier.after(cut), pilot[:0], Population(pilot[:0], 0.0), learnt)
    if not explain:
        return wave
    progress(step := f"Wave {number} is empty: looking for the cause", 0, 1)
    conflict = conflicts.diagnose(rng, cut, wide := ranked(cut), near[0])
    needed = conflicts.least_discrepancy(rng, earlier, cut, np.vstack([best, wide]))
    progress(step, 1, 1)
    return replace(wave, conflict=conflict, least_discrepancy=needed)


def _likelihood(
    model: Model, target: Target, settings: Matching, number: int
) -> tuple[Likelihood, Bools]:
    """Set a wave's model against the data, and mark the bins whose discrepancy is to be learnt."""
    rules, unset = Discrepancy.rules(settings.discrepancy), 0.0 if target.pseudo else np.nan
    shares = discrepancy_of(rules, target, unset, number)
    likelihood = Likelihood.of(model, target, np.nan_to_num(shares, nan=float(settings.floor)))
    if (count := likelihood.model.trusted.sum()) < settings.rule.nth:
        raise InputError(f"wave {number}: only {count} emulators pass their diagnostics; add runs")
    # An exact zero has no size that a share could widen.
    return likelihood, np.isnan(shares) & (target.size > 0)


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
    raised, in_doubt
        The discrepancy of each bin, by name, for which more than the floor was learnt: those that
        the generator is shown to miss, and those where the emulator may be at fault.
    empty, conflict, least_discrepancy
        Whether nothing is left; if so why, and the least flat discrepancy that leaves a point.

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
    learnt: Learnt | None = None
    conflict: Conflict | None = None
    least_discrepancy: float | None = None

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
    def raised(self) -> dict[str, float]:
        return self._shares(np.flatnonzero(self.learnt.raised if self.learnt else []))

    @property
    def in_doubt(self) -> dict[str, float]:
        return self._shares(np.flatnonzero(self.learnt.in_doubt if self.learnt else []))

    def _shares(self, bins: Ints) -> dict[str, float]:
        bins = bins[np.argsort(-self.discrepancy[bins], kind="stable")]
        names = self.target.binning.names()
        return {names[b]: float(self.discrepancy[b]) for b in bins}

    @property
    def empty(self) -> bool:
        return not len(self._population.points)

    @property
    def good_points(self) -> Floats:
        """The points `near_best_fit`, and those fits of the learning that are in the region."""
        if self.empty or not self.learnt:
            return self.near_best_fit
        fits = self.region.space.from_unit(self.learnt.fits)
        return np.vstack([self.near_best_fit, fits[self.region.contains(fits)]])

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

    def fit_nearly_best(self, points: Floats) -> Bools:
        """Mark the unit points that fit as well as any of those `near_best_fit`."""
        deviance, space = self.region.likelihood.deviance, self.region.space
        if not len(self.near_best_fit):
            return np.zeros(len(points), dtype=bool)
        return deviance(points) <= deviance(space.to_unit(self.near_best_fit)).max()

    def particles(self, rng: np.random.Generator | None = None) -> Population:
        """Return the sampler's state. With ``rng``, it is ready for a sampler to go on from."""
        state, lattice = self._population, self.region.space.lattice
        return replace(state, points=lattice.scatter(rng, state.points)) if rng else state

    @cached_property
    def screened(self) -> Region:
        """The region for searches, which may judge most points near it by a replica."""
        return screened(self.region, self._population.points)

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
            "the sampler moved slowly, so the volume and shares are rough; raise --particles, or "
            "compare another --seed": self.volume_error > _ROUGH * self.volume,
        }
        idle = self.target.binning.names(np.flatnonzero(~own.trusted))
        notes = [*self.model.notes, *self.target.notes]
        notes += [Note("bin", b, "its emulator is not trusted, or no run filled it") for b in idle]
        return notes + [caution("match", f"wave {self.number}", x) for x in doubts if doubts[x]]

    def _headline(self) -> str:
        return (
            f"{self.number} leaves {self.volume:.2g} of the box, by {len(self.outputs)} outputs "
            f"with a cutoff of {self.cutoff:.3g}"
            + f", and a discrepancy of up to {percent(self.discrepancy.max())}"
            * bool(self.raised)
        )
