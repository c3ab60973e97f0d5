"""The runs that would most improve a tune.

A tune needs its emulator to be right only where the best fit may be, so runs there are worth far
more than runs across the box. They are spread as widely as the fit could still move, and widely
enough to show each slope above their own noise: where a generator misses its data, the best fit is
where those misses pull evenly, so a slope that is slightly wrong moves it far.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.ranges import Range
from prof_hm.core.space import Limits, Space
from prof_hm.design.space_filling import farthest
from prof_hm.likelihood.descent import Box
from prof_hm.tuning import uncertainty
from prof_hm.tuning.rivals import CLOSE
from prof_hm.tuning.solution import Search, Solution
from prof_hm.tuning.tune import Tune, solution_of

_WIDER = 1.5  # times the fit's errors, so that the next fit still lies among the runs
_SAME_PLACE = 0.01  # of each range: minima that are closer share their runs
_SIGNAL = 8.0
"""A step along one direction changes a run by this many standard deviations of its own noise, all
bins together. Shorter steps give noisy slopes, and longer ones are bent by the response."""
_WIDEST = 0.15  # of a range: that step, for a parameter that moves almost nothing
_CENTRAL, _INNER, _SETTLING = 0.25, 0.25, 1 / 3
"""In many dimensions all draws lie on a shell, and say little of its middle. So this share of the
runs moves in to this share of its distance, once the emulator's share of the error is below this
and the fit will stay near."""
_BOUNCES = 100
_POOL = 3  # candidates for each run; more would drive the runs into the tails
_RIVALS_SHARE = 1 / 3  # of the runs, at most, go to the other minima
_MOST_EVENTS = 16


@dataclass(frozen=True, eq=False)
class NextRuns(Shown):
    """The runs that would most improve a tune, as `next_runs` returns them.

    Attributes
    ----------
    points, minimum
        Each run's parameters by name, and the minimum that it is near; 0 is the best fit.
    events
        The events that each run needs, as a multiple of those in a typical run so far.
    wider_ranges
        A range to scan for each parameter that ends where the runs do. No point lies beyond the
        present range without ``ranges``, since only you know how far it is physical.

    Examples
    --------
    >>> prof_hm.next_runs("tunes", 6)
    <NextRuns: 6 runs near 1 minimum, each with ...the events of a typical run>
    """

    tune: Tune
    points: list[dict[str, float]]
    minimum: list[int]
    events: float
    wider_ranges: dict[str, tuple[float, float]]
    notes: tuple[Note, ...]

    def _headline(self) -> str:
        count = len(set(self.minimum))
        return (
            f"{len(self.points)} runs near {count} minim{'a' if count > 1 else 'um'}, each with "
            f"{f'{self.events:.3g} times ' * (self.events != 1)}the events of a typical run"
        )

    def _rows(self) -> Rows:
        return [list(self.points[0]), *(list(point.values()) for point in self.points)]


def next_runs(
    tune: Tune,
    count: int,
    *,
    events: float | None = None,
    ranges: Sequence[Range] = (),
    seed: int = 0,
) -> NextRuns:
    """Choose the runs that would most improve a tune. `save_next_runs` writes them.

    Parameters
    ----------
    tune
        A tune, or its directory. Its fixed parameters and limits hold for the runs too.
    count
        The number of runs. Rounds of 10 to 20 work well, also with 20 parameters.
    events
        Those of each run, as a multiple of a typical run's so far. By default they are chosen too.
    ranges
        What `read_ranges` returns, for any of the parameters. The runs may go as far as these,
        even beyond the present runs.
    seed
        Seed of the random numbers.

    Returns
    -------
    NextRuns

    Examples
    --------
    >>> points = prof_hm.next_runs("tunes", 6).points
    >>> len(points), abs(points[0]["p0"] - 0.4) < 0.2
    (6, True)
    """
    fit, space = solution_of(tune), tune.space
    if count < 1 or not fit.box.varied.any():
        raise InputError("no runs can be chosen; ask for one or more, and leave a parameter free")
    if not tune.model.has_variance:
        raise InputError(
            "a classic ipol file, or Apprentice's, does not know its own error, so it cannot "
            "choose runs; train the default emulator"
        )
    runs = tune.model.runs
    known = space.to_unit(runs.points_in(space)) if runs else np.empty((0, len(space)))
    # The count of runs so far keeps each round's draws apart from the last round's.
    rng, centres = np.random.default_rng([seed, len(known)]), _competitive(tune)
    others = int(_RIVALS_SHARE * count) * (len(centres) > 1)
    minimum = [0] * (count - others) + sorted(1 + k % (len(centres) - 1) for k in range(others))
    events = events or _events(fit, minimum.count(0))
    ends = limits_of(ranges, space)
    search = _reach(tune, ends)
    points: list[dict[str, float]] = []
    for k in sorted(set(minimum)):
        centre, spread = centres[k], _spread(fit, centres[k], events)
        near = _around(rng, search.extent(space), centre, spread, minimum.count(k), known)
        if k == 0 and (tune.emulator_share or 0.0) < _SETTLING:
            inner = slice(len(near) - int(_CENTRAL * len(near)), None)
            near[inner] = centre + _INNER * (near[inner] - centre)
        points += map(space.mapping, np.clip(space.from_unit(near), *search.bounds(space)))
    wider = {name: x for name, x in _wider_ranges(tune, space).items() if name not in ends}
    notes = [
        caution(
            "parameter",
            name,
            f"ends where the runs do; if physical, allow {a:.4g} to {b:.4g} with --next-ranges",
        )
        for name, (a, b) in wider.items()
    ]
    unused = "is fixed or takes whole numbers, so its range in --next-ranges has no effect"
    notes += [caution("parameter", name, unused) for name in ends if name not in _free(tune)]
    if skipped := len(centres) - len(set(minimum)):
        reason = f"{skipped} more fit about as well, and get no run; ask for more runs"
        notes.append(caution("fit", "minima", reason))
    return NextRuns(tune, points, minimum, events, wider, tuple(notes))


def limits_of(ranges: Sequence[Range], space: Space) -> dict[str, tuple[float, float]]:
    """Return the ends of ranges by name, and refuse a name that is no parameter."""
    ends = {one.name: (one.edges[0], one.edges[-1]) for one in ranges}
    Limits(ends, source="the ranges").box(space)
    return ends


def _competitive(tune: Tune) -> list[Floats]:
    """Return the best fit's unit point, and those that more runs could make the best."""
    fit, space = solution_of(tune), tune.space
    others = [space.to_unit(space.vector(one.parameters)) for one in tune.minima[1:]]
    # Each is judged with its own variance, since the emulator may know it less well.
    costs = [fit.floating.deviance(fit.floating(point)) for point in (fit.point, *others)]
    close = costs[0] + CLOSE**2 * fit.typical_rise
    found = [fit.point, *(x for x, cost in zip(others, costs[1:], strict=True) if cost < close)]
    found += [rival.point for rival in fit.rivals if rival.sigmas < CLOSE]
    return [
        x for k, x in enumerate(found) if all(np.abs(x - y).max() > _SAME_PLACE for y in found[:k])
    ]


def _reach(tune: Tune, ranges: Mapping[str, tuple[float, float]]) -> Search:
    """Return the fit's search, with ``ranges`` for its continuous and free parameters."""
    fit, own = solution_of(tune), tune.limits
    bounds = {**own.bounds, **{name: ranges[name] for name in _free(tune) if name in ranges}}
    return replace(fit.search, limits=replace(own, bounds=bounds))


def _free(tune: Tune) -> list[str]:
    return [tune.space.names[i] for i in np.flatnonzero(solution_of(tune).extent.free)]


def _spread(fit: Solution, centre: Floats, events: float) -> Floats:
    """Return the covariance of the runs around a minimum, in unit coordinates."""
    model = fit.floating.whole.select(_served(fit))
    assert model.noise
    found = model.surrogate.tangent(centre, variance=False)
    seen = events * ratio(np.ones(1), model.noise.stated(found.mean))
    slopes = found.jacobian * fit.extent.free
    information = slopes.T * seen @ slopes / _SIGNAL**2 + np.eye(len(centre)) / _WIDEST**2
    return _WIDER**2 * _errors_at(fit, centre) + np.linalg.inv(information)


def _served(fit: Solution) -> Ints:
    """Return the model's bins that the runs are for: the fit's, and those of any earlier stage."""
    whole, stage = fit.floating.whole, fit.search.stage
    earlier = np.isin(whole.binning.paths, stage.histograms if stage else ())
    bins = np.flatnonzero(earlier[whole.binning.histogram] & whole.usable)
    return np.union1d(fit.floating.target.bins, bins)


def _errors_at(fit: Solution, centre: Floats) -> Floats:
    """Return the covariance that the tune would have at a minimum, without the disagreement
    between histograms, which no run can change."""
    state = fit.search.misfit(fit.floating, fit.floating(centre))
    known = uncertainty.calibrated(fit.floating, fit.box, centre, state, known_only=True)
    there = replace(fit, point=centre, held=False, uncertainty=known, calibrated=True, rivals=())
    brought = (x for cause, x in there.budget.items() if cause.startswith("disagreement"))
    return there.covariance - known.scale**2 * sum(brought)


def _inside(points: Floats, box: Box, covariance: Floats) -> Floats:
    """Reflect points off the walls, so that those of a fit on a bound do not pile up there.

    Correlated parameters move together, or a point would leave the valley that it lies in.
    """
    rows, size = np.arange(len(points)), np.sqrt(np.diag(covariance))
    for _ in range(_BOUNCES):
        beyond = np.where(box.free, points - np.clip(points, box.low, box.high), 0.0)
        if not beyond.any():
            break
        worst = np.abs(beyond / size).argmax(axis=1)
        points = points - 2 * (beyond[rows, worst] / size[worst] ** 2)[:, None] * covariance[worst]
    return box.clip(points)


def _around(
    rng: np.random.Generator, box: Box, centre: Floats, spread: Floats, count: int, known: Floats
) -> Floats:
    """Draw unit points around a minimum, each as far as can be from the runs before it."""
    values, vectors = np.linalg.eigh(spread)
    pool = centre + rng.standard_normal((_POOL * count, len(centre))) * np.sqrt(values) @ vectors.T
    pool = _inside(np.where(box.free, pool, centre), box, spread)
    whitened = [x @ vectors / np.sqrt(values) for x in (pool, known)]
    distance = np.array(
        [((whitened[1] - z) ** 2).sum(axis=1).min(initial=np.inf) for z in whitened[0]]
    )
    # Beyond the usual distance between two draws, further is no better.
    return pool[farthest(whitened[0], count, np.minimum(distance, len(centre)))]


def _events(fit: Solution, count: int) -> int:
    """Return the multiple of a run's events with which ``count`` runs would know the best fit's
    prediction as well again as the emulator does."""
    model, found = fit.floating.model, fit.floating.likelihood.departure(fit.point[None])
    if model.noise is None:
        return 1
    noise = model.noise.stated(found.residual[0] + fit.floating.target.value)
    worth = np.median(ratio(noise, found.surrogate[0], 1.0))  # in runs at this very point
    return int(np.clip(2 ** np.round(np.log2(max(worth / count, 1.0))), 1, _MOST_EVENTS))


def _wider_ranges(tune: Tune, space: Space) -> dict[str, tuple[float, float]]:
    """Reach half a range beyond each fit that the runs' box has stopped."""
    found, unit = {}, solution_of(tune).point
    for i, name in enumerate(space.names):
        if name in set(tune.on_bound) - set(tune.unconstrained) - set(tune.limits.bounds):
            step = space.width[i] / 2 * np.sign(unit[i] - 0.5)
            found[name] = float(space.low[i] + min(step, 0)), float(space.high[i] + max(step, 0))
    return found
