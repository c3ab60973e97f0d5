"""History-match wave after wave, and sample the region that is left."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats, Ints, Progress, ratio, silent
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.parallel import predictors_for, using
from prof_hm.core.settings import with_settings
from prof_hm.core.space import Space
from prof_hm.core.target import Target
from prof_hm.formats.priors import GivenPriors, load_priors
from prof_hm.likelihood.discrepancy import Discrepancy, percent, require_used
from prof_hm.matching.extent import Extent
from prof_hm.matching.region import Region
from prof_hm.matching.settings import Matching
from prof_hm.matching.wave import Wave, apply_waves
from prof_hm.sampling.modes import LANDMARKS, by_size, find_modes
from prof_hm.sampling.posterior import Posterior, sample_posterior
from prof_hm.sampling.subset import draw
from prof_hm.surrogates.model import Model


def match(
    model: Model | Sequence[tuple[Model, Target]],
    target: Target | Matching | None = None,
    settings: Matching | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
    done: Sequence[Wave] = (),
    **options: Any,
) -> Match:
    """Find every region of the parameters that the data do not rule out.

    Parameters
    ----------
    model, target
        A model, and the data that `target` has lined up with it. For several waves, give a list of
        such pairs in their place.
    settings, **options
        A `Matching`, and any of its fields or of `Rule`'s by name, such as ``discrepancy="5%"``.
    jobs, progress
        The cores to use, and a function to call with a step's name, the units done and in all.
    done
        The ``waves`` of an earlier match of the first pairs, which need not be applied again.

    Returns
    -------
    Match

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> found = prof_hm.match(model, prof_hm.target(model, "ref"), discrepancy="5%", particles=300)
    >>> found.empty, found.sample.shape, found.region.judge({"p0": 0.4, "p1": 0.6})["ruled_out"]
    (False, (1000, 2), False)
    """
    pairs: Any = [(model, target)] if isinstance(model, Model) else model
    groups: Any = [x for x in (target if pairs is model else None, settings) if x] or [Matching()]
    if {type(data) for _, data in pairs} != {Target} or [*map(type, groups)] != [Matching]:
        raise InputError(
            "call match(model, target), or match([(model, target), ...]) for several waves, with "
            "the target from target(model, data), and the settings by name or as one Matching"
        )
    given = replace(groups[0], rule=options.pop("rule", groups[0].rule))
    given, rule = with_settings(options, given, given.rule)
    given = replace(given, rule=rule)
    require_used(Discrepancy.rules(given.discrepancy), [data for _, data in pairs])
    with using(jobs_for(pairs) or jobs):
        waves = apply_waves(pairs, given, progress, done)
        if waves[-1].empty:
            return Match(tuple(waves), waves[-1].sample, np.zeros(0, np.intp), given, tuple(pairs))
        rng, region = np.random.default_rng([given.seed, 0]), waves[-1].region
        progress("Drawing points and finding modes", 0, 1)
        # Fewer points would leave gaps that look like the edges of modes.
        count = max(given.points, LANDMARKS)
        points = draw(rng, region.walls, waves[-1].particles(rng), count)
        modes = by_size(find_modes(rng, waves[-1].screened.rough.walls, points)[: given.points])
        progress("Drawing points and finding modes", 1, 1)
    sample = region.space.from_unit(region.space.lattice.snap(points[: given.points]))
    return Match(tuple(waves), sample, modes, given, tuple(pairs))


@dataclass(frozen=True, eq=False)
class Match(Shown):
    """The parameters that the data do not rule out, as `match` returns them.

    Points are rows in the parameters' own units, in the order of ``space``.

    Attributes
    ----------
    sample, modes
        Uniform points of the region, and the mode that each is in; 0 is the largest. A mode can
        be too small to have any.
    ranges
        Each parameter's least and greatest value in the region, found by search.
    fitting_ranges, fitting_share
        The same for the part that fits, and its share of the volume. The rest is allowed only
        because the emulator's error is large there.
    volume, volume_error
        As a share of the first wave's box.
    best_fit
        The parameters that fit best, or None if they are ruled out.
    empty
        True if a discrepancy that was set leaves nothing. The volume is then 0, there are no
        points, modes or ranges, and the ``conflict`` of the last wave says why.
    raised
        The bins that need more discrepancy than the floor, with their shares, the largest first.
        They are learnt from the same data that the region is matched to.
    region
        The `Region`, which judges any point.
    model, target, waves
        Those of the last wave, and each `Wave`. None is applied after one that leaves nothing.
    pairs, settings, notes
        Each model with its target, the `Matching`, and what was left out or is in doubt.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> print(prof_hm.match(model, prof_hm.target(model, "ref"), particles=300))
    Match: 0.0... of the box in 1 mode, after 1 wave
    parameter  from  to  best fit  box from  box to
    p0  0.3...  0.4...
    """

    waves: tuple[Wave, ...]
    sample: Floats
    modes: Ints
    settings: Matching
    pairs: tuple[tuple[Model, Target], ...]

    @property
    def region(self) -> Region:
        return self.waves[-1].region

    @property
    def space(self) -> Space:
        return self.region.space

    @property
    def model(self) -> Model:
        return self.waves[-1].model

    @property
    def target(self) -> Target:
        return self.waves[-1].target

    @property
    def volume(self) -> float:
        return self.waves[-1].volume

    @property
    def volume_error(self) -> float:
        return self.waves[-1].volume_error

    @property
    def empty(self) -> bool:
        return self.waves[-1].empty

    @property
    def raised(self) -> dict[str, float]:
        return self.waves[-1].raised

    @property
    def best_fit(self) -> dict[str, float] | None:
        return next(map(self.space.mapping, self.waves[-1].near_best_fit), None)

    @property
    def ranges(self) -> dict[str, list[float]]:
        return {} if self.empty else ranges_of(self.space, self.extent_points)

    @property
    def fitting_ranges(self) -> dict[str, list[float]]:
        return {} if self.empty else ranges_of(self.space, self.extent_points[self.extent.fits])

    @property
    def fitting_share(self) -> float:
        return 0.0 if self.empty else self.extent.fitting_share

    @cached_property
    def extent(self) -> Extent:
        """What searches find of a region that is not empty. They are made on first use."""
        rng = np.random.default_rng([self.settings.seed, 0, 3])
        with using(jobs_for(self.pairs)):
            return Extent.of(rng, self.waves[-1], self.space.to_unit(self.sample), self.modes)

    def reaching(self, extent: Extent) -> Match:
        """Return the match with more of its region's points known."""
        found = copy(self)
        vars(found)["extent"] = extent
        vars(found).pop("extent_chi2", None)
        return found

    @property
    def extent_points(self) -> Floats:
        """The `extent`'s points in the parameters' own units."""
        return np.vstack(
            [self.sample, self.space.from_unit(self.extent.points[len(self.sample) :])]
        )

    @cached_property
    def extent_chi2(self) -> Floats:
        """Their chi-square per bin, without the emulator's variance."""
        more = self.extent.points[len(self.sample) :]
        return np.r_[self.reduced_chi2[0], self._chi2(more, variance=False)]

    @property
    def notes(self) -> tuple[Note, ...]:
        later = range(len(self.waves) + 1, len(self.pairs) + 1)
        idle = (caution("match", f"wave {k}", "is not applied: nothing is left") for k in later)
        return (*dict.fromkeys(note for wave in self.waves for note in wave.notes), *idle)

    @cached_property
    def reduced_chi2(self) -> Floats:
        """Each point's chi-square per bin, over all matched bins. The first row is without the
        emulator's variance, as in the paper's section 4.3, and the second is with it."""
        points = self.space.to_unit(self.sample)
        return np.array([self._chi2(points, variance=x) for x in (False, True)])

    def _chi2(self, points: Floats, *, variance: bool) -> Floats:
        if not len(points):
            return np.zeros(0)
        # Variances cost the most, and only quantiles are told of the chi-square that has them.
        likelihood = (self.region.rough if variance else self.region).likelihood

        def one(batch: Floats) -> Floats:
            at = likelihood.compare(likelihood.predicted(batch, variance=variance))
            squares = at.pulls**2 if variance else ratio(at.residual**2, at.outer)
            return squares.mean(axis=1, dtype=float)

        return self.region.in_batches(one, points)

    def posterior(self, count: int = 1000, priors: GivenPriors = None) -> Posterior:
        """Sample the paper's approximate likelihood (its section 4.4) within the region.

        It takes the bins as independent, and so is narrower than a tune's calibrated errors.

        Parameters
        ----------
        count
            The points to return. They are drawn from a sample that is worth at least as many.
        priors
            Whatever `load_priors` takes. They shape the posterior, and not the region.

        Returns
        -------
        Posterior
            With the ``points``, the ``effective_size`` of that sample, and ``notes`` of any doubt.

        Examples
        --------
        >>> model = prof_hm.load_ipol("ipol.dat")
        >>> drawn = prof_hm.match(model, prof_hm.target(model, "ref"), particles=300).posterior(200)
        >>> drawn.points.shape, drawn.points.mean(axis=0).round(1).tolist()
        ((200, 2), [0.4, 0.6])
        """

        def log_density(points: Floats) -> Floats:
            inside, found = region.passes(points), np.full(len(points), -np.inf)
            found[inside] = -likelihood.deviance(points[inside]) / 2
            return found

        if self.empty:
            raise InputError("the region is empty, so there is no posterior within it")
        region, last, space = self.region, self.waves[-1], self.space
        likelihood = region.likelihood.with_priors(load_priors(priors))
        rng = np.random.default_rng([self.settings.seed, 0, 1])
        batched = partial(region.in_batches, log_density)
        peak = batched(space.to_unit(last.near_best_fit)).max(initial=-np.inf)
        found = sample_posterior(rng, batched, space.lattice.snap, last.particles(rng), count, peak)
        own = space.from_unit(found.points[:count])
        return replace(found, points=own, log_density=found.log_density[:count])

    def _headline(self) -> str:
        if self.empty:
            needed = percent(self.waves[-1].least_discrepancy or 0)
            return f"empty; the least flat discrepancy that leaves a point is {needed}"
        modes, waves = self.extent.count, len(self.waves)
        return (
            f"{self.volume:.2g} +- {self.volume_error:.1g} of the box in {modes} "
            f"mode{'s' * int(modes > 1)}, after {waves} wave{'s' * (waves > 1)}"
            + f"; more discrepancy was learnt for {len(self.raised)} bin(s)"
            * bool(self.raised)
        )

    def _rows(self) -> Rows:
        best, box = self.best_fit or {}, zip(self.space.low, self.space.high, strict=True)
        rows = ([name, *ends, best.get(name, ""), *next(box)] for name, ends in self.ranges.items())
        return [["parameter", "from", "to", "best fit", "box from", "box to"], *rows]


def jobs_for(pairs: Sequence[tuple[Model, Target]]) -> int | None:
    """Return the ``jobs`` that suit the largest of the waves' models."""
    return predictors_for(*np.max([(len(x.runs or ()), len(x.binning)) for x, _ in pairs], axis=0))


def ranges_of(space: Space, *rows: Floats) -> dict[str, list[float]]:
    """Return each parameter's least and greatest value among points, if there are any."""
    if not len(points := np.vstack(rows)):
        return {}
    ends = np.column_stack([points.min(axis=0), points.max(axis=0)])
    return dict(zip(space.names, ends.tolist(), strict=True))


def judge_truth(model: Model, target: Target, truth: Floats, settings: Matching) -> dict[str, Any]:
    """Match one wave for a closure test: is the true point kept, and in what volume?"""
    wave = apply_waves([(model, target)], settings, explain=False)[0]
    verdict = wave.region.judge(truth)
    # A run that is left out may lie beyond the others' box, where no search looks.
    missed = wave.empty and not verdict["outside_box"]
    return {
        "kept": not (verdict["ruled_out"] or missed),
        "implausibility": verdict["implausibility"],
        "cutoff": verdict["cutoff"],
        "volume": wave.volume,
    }
