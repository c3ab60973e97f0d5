"""History-match wave after wave."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, silent
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.parallel import using
from prof_hm.core.space import Space
from prof_hm.core.target import Target
from prof_hm.likelihood.discrepancy import (
    MEASURED_DATA,
    Discrepancies,
    Discrepancy,
    discrepancy_of,
    require_used,
)
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching import conflicts
from prof_hm.matching.conflicts import Conflict
from prof_hm.matching.implausibility import Rule
from prof_hm.matching.likely import around, most_likely
from prof_hm.matching.sampling import sample_wave
from prof_hm.matching.selection import select_outputs
from prof_hm.matching.wave import Region, Wave
from prof_hm.sampling.evolution import minimise
from prof_hm.sampling.modes import LANDMARKS, by_size, find_modes
from prof_hm.sampling.subset import Population, draw
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model

POINTS = 1000
_PILOT = 400  # points that choose the outputs and start the searches
_ANCHORS = 20
_PARTICLES = (800, 4000)


@dataclass(frozen=True)
class Matching:
    """The settings of a history match.

    ``particles`` sets the precision of the volume; None takes more for a model that is cheap.
    """

    rule: Rule = field(default_factory=Rule)
    discrepancy: Discrepancies = ()
    points: int = POINTS
    particles: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "discrepancy", Discrepancy.rules(self.discrepancy))


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a wave left. ``model`` has all of its bins, over the first wave's box, and
    ``likely`` holds its best fit and points near it, if the wave keeps that.

    If the discrepancy asked for left nothing, ``conflict`` says why, ``least_discrepancy`` is the
    least that leaves a point, and the wave was applied with ``raised_to`` instead.
    """

    model: Model
    wave: Wave
    population: Population
    likely: Floats
    lost: bool = False
    conflict: Conflict | None = None
    least_discrepancy: float | None = None
    raised_to: float | None = None


@dataclass(frozen=True, eq=False)
class Match:
    """A region, with uniform unit ``points`` of it and the island that each is on."""

    region: Region
    outcomes: tuple[Outcome, ...]
    points: Floats
    islands: Ints
    settings: Matching
    notes: tuple[Note, ...]

    @property
    def space(self) -> Space:
        return self.region.space

    @property
    def likely(self) -> Floats:
        """The best fit and unit points near it, or nothing if the best fit is ruled out."""
        return self.outcomes[-1].likely

    @property
    def sample(self) -> Floats:
        """The points in the parameters' own units."""
        return self.space.from_unit(self.points)

    @property
    def empty(self) -> bool:
        """Whether the region asked for was empty, so that this one has a larger discrepancy."""
        return any(outcome.conflict for outcome in self.outcomes)

    @property
    def volume(self) -> float:
        """The volume of this region, as a fraction of the first wave's box."""
        return self.outcomes[-1].population.volume

    @property
    def volume_error(self) -> float:
        return self.outcomes[-1].population.volume_error


def match(
    waves: Sequence[tuple[Model, Target]],
    settings: Matching | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
    done: Sequence[Outcome] = (),
) -> Match:
    """Find the region that passes every wave.

    A wave's result never depends on later waves, so ``done`` can hold those of an earlier call.
    """
    settings = settings or Matching()
    require_used(Discrepancy.rules(settings.discrepancy), [target for _, target in waves])
    outcomes = list(done)
    region = Region(waves[0][0].space, tuple(o.wave for o in done))
    with using(jobs):
        for model, target in waves[len(done) :]:
            before = outcomes[-1].population if outcomes else None
            outcomes.append(apply_wave(region, before, model, target, settings, progress))
            region = region.extended(outcomes[-1].wave)
        rng = np.random.default_rng([settings.seed, 0])
        progress("Drawing points and finding modes", 0, 1)
        # Fewer points would leave gaps that look like the edges of modes.
        lattice, last = region.space.lattice, outcomes[-1].population
        last = replace(last, points=lattice.scatter(rng, last.points))
        points = draw(rng, region.score, last, max(settings.points, LANDMARKS))
        islands = by_size(find_modes(rng, region.score, points)[: settings.points])
        points = lattice.snap(points[: settings.points])
        progress("Drawing points and finding modes", 1, 1)
    notes = tuple(dict.fromkeys(note for outcome in outcomes for note in _remarks(outcome)))
    return Match(region, tuple(outcomes), points, islands, settings, notes)


def apply_wave(
    earlier: Region,
    before: Population | None,
    model: Model,
    target: Target,
    settings: Matching,
    progress: Progress = silent,
) -> Outcome:
    """Cut a region down by one more wave. Without a population ``before``, it is the whole box.

    Points come and go on allowed values. Searches and samplers work on the slices of those.
    """
    number, space, lattice = len(earlier.waves) + 1, earlier.space, earlier.space.lattice
    rng = np.random.default_rng([settings.seed, number])
    cost = len(target.binning.axes) * (len(model.runs or ()) + 100) ** 2
    particles = settings.particles or int(np.clip(2e9 / cost, *_PARTICLES))
    before = before and replace(before, points=lattice.scatter(rng, before.points))
    # With fewer points for each parameter, the cloud would collapse along some direction.
    before = before or Population.of_cube(rng, max(particles, 30 * len(space)), len(space))
    cloud = before.points[rng.permutation(len(before.points))[:_PILOT]]
    low, high = _trained_box(model, space, lattice.snap(before.points), number)
    gaps, model = _gaps(model.space, space), over_space(model, space)
    rules = Discrepancy.rules(settings.discrepancy)
    shares = discrepancy_of(rules, target, 0.0 if target.pseudo else MEASURED_DATA, number)
    likelihood = Likelihood.of(model, target, shares)
    trusted = np.flatnonzero(likelihood.model.trusted)
    if len(trusted) < settings.rule.nth:
        raise InputError(
            f"wave {number}: only {len(trusted)} emulators pass their diagnostics; add runs"
        )
    step = f"Wave {number}"
    progress(step, 0, 100)

    unit = lattice.snap(cloud)
    wave = Wave(number, likelihood, settings.rule, trusted, unit[:_ANCHORS], low, high, gaps=gaps)
    wave = wave.calibrated()
    nearest = cloud[np.argsort(earlier.extended(wave).score(cloud))]
    wave = replace(wave, anchors=lattice.snap(nearest[:_ANCHORS])).calibrated()
    best, root = most_likely(likelihood, cloud)
    near = around(rng, lattice.scatter(rng, best), root)
    best, least = _best(rng, earlier.extended(wave), near, nearest)
    if (settings.rule.outputs or ("principal" if wave.whiteners is None else "all")) == "principal":
        wave = _selected(wave, unit, lattice.snap(best)).calibrated()
        best, least = _best(rng, earlier.extended(wave), np.vstack([best, near]), nearest)
    typical = np.vstack([nearest[:100], best + (nearest[:100] - best) / 3, near])
    wave = wave.ranked(lattice.snap(typical))

    def sampled(chosen: Wave) -> Outcome:
        chosen, found, likely, lost = sample_wave(rng, earlier, chosen, before, near, progress)
        found = replace(found, points=lattice.snap(found.points))
        return Outcome(model, chosen, found, lattice.snap(likely), lost)

    if least <= 1:
        return sampled(wave)
    progress(f"{step} is empty: looking for the cause", 0, 1)
    conflict = conflicts.diagnose(rng, wave, nearest, near[0])
    needed, found = conflicts.least_discrepancy(rng, earlier, wave, np.vstack([best, nearest]))
    progress(f"{step} is empty: looking for the cause", 1, 1)
    for margin in conflicts.MARGINS:
        raised = conflicts.rounded_up(margin * needed)
        wider = conflicts.at_least(wave, raised).calibrated()
        if (
            minimise(rng, earlier.extended(wider).score, np.vstack([found, near]), enough=0.99)[1]
            <= 1
        ):
            break
    outcome = sampled(wider)
    # The sampler has now seen every place that comes close, which the search may not have.
    points = lattice.scatter(rng, outcome.population.points[:_PILOT])
    if minimise(rng, earlier.extended(wave).score, points, enough=1.0)[1] <= 1:
        return sampled(wave)
    return replace(outcome, conflict=conflict, least_discrepancy=needed, raised_to=raised)


def _best(
    rng: np.random.Generator, region: Region, near: Floats, ranked: Floats
) -> tuple[Floats, float]:
    """Look for a point that passes: near the best fit, and then from the best of a wide cloud."""
    first = minimise(rng, region.score, near, enough=0.95)
    if first[1] <= 1:
        return first
    return min(
        first, minimise(rng, region.score, ranked[:100], enough=0.95), key=lambda end: end[1]
    )


def _selected(wave: Wave, cloud: Floats, best: Floats) -> Wave:
    """Keep the principal variables, and any bin that even the best point of all does not match."""
    found = wave.likelihood.departure(cloud)
    values = found.residual / np.sqrt(np.median(found.variance, axis=0) + 1e-300)
    chosen = select_outputs(values, wave.outputs, wave.likelihood.target.binning.histogram)
    strained = np.abs(wave.likelihood.departure(best[None]).pulls[0, wave.outputs]) > wave.cutoff
    outputs = np.union1d(chosen, wave.outputs[strained])
    return replace(wave, outputs=outputs) if len(outputs) >= wave.rule.nth else wave


def _trained_box(model: Model, space: Space, points: Floats, number: int) -> tuple[Floats, Floats]:
    """Return the unit bounds within which a wave may rule points out.

    Runs drawn from the region miss only its thin tails, and are trusted throughout it. Where far
    more of the region lies beyond the runs than chance allows, the wave stops at their range.
    A whole-number parameter has no thin tails, and the runs may all share one value of it.
    """
    unbounded = np.full(len(space), np.inf)
    settled = set(model.space.constants) & set(space.levels) & set(space.names)
    if odd := listing(sorted({*model.space.names, *settled} ^ set(space.names))):
        raise InputError(
            f"waves 1 and {number} do not both vary {odd}; give every wave the same parameters"
        )
    if number == 1:
        return -unbounded, unbounded
    ends = (model.space.mapping(end) for end in (model.space.low, model.space.high))
    low, high = (space.to_unit(np.array([end[name] for name in space.names])) for end in ends)
    runs = len(model.runs) if model.runs else len(model.origin.get("run_names", ())) or 100
    whole = space.lattice.marks(len(space))
    chance = np.where(whole, 0.0, min(12 / runs + 5 / len(points), 0.3))
    margin = np.where(whole, 1e-9, (high - low) * 2 / runs)
    return (
        np.where((points < low).mean(axis=0) > chance, low - margin, -unbounded),
        np.where((points > high).mean(axis=0) > chance, high + margin, unbounded),
    )


def _gaps(own: Space, space: Space) -> tuple[tuple[int, float], ...]:
    """List the values that the first wave allows, and a wave's ``own`` runs skip."""
    return tuple(
        (i, unit)
        for i, units in space.lattice.levels.items()
        if (run := set(own.levels.get(space.names[i], ())))
        for value, unit in zip(space.levels[space.names[i]], units.tolist(), strict=True)
        if min(run) < value < max(run) and value not in run
    )


def _remarks(outcome: Outcome) -> list[Note]:
    wave, likelihood = outcome.wave, outcome.wave.likelihood
    name = f"wave {wave.number}"
    untrusted = likelihood.target.binning.names(np.flatnonzero(~likelihood.model.trusted))
    notes = [*outcome.model.notes, *likelihood.target.notes]
    notes += [Note("bin", b, "its emulator is not trusted, or no run filled it") for b in untrusted]
    skipped = wave.beyond(outcome.population.points).any(axis=0)
    if (bounded := np.isfinite(wave.low) | np.isfinite(wave.high) | skipped).any():
        names = listing(np.array(outcome.model.space.names)[bounded].tolist())
        notes.append(
            caution(
                "match",
                name,
                f"its runs cover only part of the region in {names}, and it rules nothing "
                "out beyond them",
            )
        )
    if likelihood.model.scatter is None:
        notes.append(
            caution(
                "match",
                name,
                "a classic file does not know its own error, so good points may be ruled "
                "out; train the default emulator",
            )
        )
    if outcome.lost:
        reason = "the points miss most of the region near the best fit; raise --particles"
        notes.append(caution("match", name, reason))
    if outcome.population.memory > 0.8:
        notes.append(
            caution(
                "match",
                name,
                "the sampler moved slowly, so the volume and shares are rough; compare "
                "another --seed",
            )
        )
    return notes


def judge_truth(model: Model, target: Target, truth: Floats, settings: Matching) -> dict[str, Any]:
    """Match one wave for a closure test: is the true point kept, and in what volume?"""
    region = Region(model.space)
    outcome = apply_wave(region, None, model, target, settings)
    verdict = region.extended(outcome.wave).judge(truth)
    return {
        "kept": not (verdict["ruled_out"] or outcome.conflict),
        "implausibility": verdict["implausibility"],
        "cutoff": verdict["cutoff"],
        "volume": 0.0 if outcome.conflict else outcome.population.volume,
    }
