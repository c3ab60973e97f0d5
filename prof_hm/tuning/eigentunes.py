"""Eigentunes: the best fit moved along plus and minus each principal direction of its error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import FitError, InputError, Note, caution
from prof_hm.tuning.rivals import Rival
from prof_hm.tuning.tune import Tune

ONE_SIGMA = 68.27


@dataclass(frozen=True, eq=False)
class Eigentune:
    """A unit ``point`` at which the objective has risen by ``rise``, of the ``wanted`` rise."""

    name: str
    point: Floats
    wanted: float
    rise: float
    on_bound: bool

    @property
    def reached(self) -> bool:
        return self.rise == self.wanted or self.rise > 0.999 * self.wanted


def eigentunes(
    tune: Tune,
    *,
    cl: float = ONE_SIGMA,
    rise: float | None = None,
    directions: Floats | None = None,
) -> list[Eigentune]:
    """Return ``1+``, ``1-``, ``2+``, ..., with the longest direction first.

    By default the directions are those of the calibrated covariance, and each has its own
    threshold: the rise that its share of that covariance stands for, at the level ``cl`` in
    percent. The eigentunes' shifts of any observable then add in quadrature to its error.
    A ``rise`` is instead one threshold for all directions of the plain covariance, as in Professor.

    Directions are found with each parameter in units of its range, so units do not matter.
    ``directions`` is another unit covariance to take them from.

    Whole-number parameters are held along those directions. Each whose other values fit within
    the threshold then has a pair of its own.
    """
    free, sigmas = np.flatnonzero(tune.box.free), NormalDist().inv_cdf(0.5 + cl / 200)
    whole = _whole_pairs(tune, rise or sigmas**2 * tune.typical_rise, free.size + 1)
    if not free.size and not whole:
        raise InputError(
            "every parameter is fixed or settled, so there are no eigentunes; free some"
        )
    covariance = (tune.uncertainty if rise is None else tune.plain).covariance[np.ix_(free, free)]
    shape = covariance if directions is None else directions[np.ix_(free, free)]
    values, vectors = np.linalg.eigh(shape)
    if directions is not None:
        values = 1 / (vectors * (np.linalg.pinv(covariance) @ vectors)).sum(axis=0)
    curvature = tune.best.state.curvature()
    found = []
    for number, k in enumerate(np.argsort(-values), 1):
        step = np.zeros(len(tune.space))
        step[free] = vectors[:, k] * np.sqrt(max(values[k], 1e-30))
        step *= np.sign(step[np.abs(step).argmax()])
        wanted = rise or sigmas**2 * _one_sigma_rise(tune, step, curvature)
        for sign, direction in (("+", step), ("-", -step)):
            found.append(_solve(tune, f"{number}{sign}", direction, wanted, rise is None))
    return found + whole


def _whole_pairs(tune: Tune, wanted: float, first: int) -> list[Eigentune]:
    """Take each whole-number parameter as far up and down as a rise of ``wanted`` lets it go.

    The others are fitted again. A side with no such value repeats the tune.
    """
    own = Rival(tune.best.point, 0.0, 0.0)
    close = [own, *(rival for rival in tune.rivals if rival.rise <= wanted)]
    found: list[Eigentune] = []
    for i in np.flatnonzero(tune.box.whole):
        values = [rival.point[i] for rival in close]
        if np.ptp(values):
            number = first + len(found) // 2
            for sign, end in (("+", close[np.argmax(values)]), ("-", close[np.argmin(values)])):
                found.append(Eigentune(f"{number}{sign}", end.point, end.rise, end.rise, False))
    return found


def sampled_covariance(tune: Tune, count: int, rng: np.random.Generator) -> Floats:
    """Return the unit covariance of a Metropolis chain on exp(-GOF / 2), within the bounds."""
    values, vectors = np.linalg.eigh(tune.plain.covariance)
    root = vectors * np.sqrt(np.maximum(values, 0.0)) * tune.box.free[:, None]
    point, value, chain, thin = tune.best.point, tune.gof, [], 5
    for z in rng.standard_normal((thin * count, len(point))):
        trial = point + 2.4 / np.sqrt(max(tune.box.free.sum(), 1)) * root @ z
        if np.array_equal(trial, tune.box.clip(trial)):
            found = tune.objective(trial).value
            point, value = (
                (trial, found) if found - value < 2 * rng.exponential() else (point, value)
            )
        chain.append(point)
    return np.atleast_2d(np.cov(chain, rowvar=False))


def _one_sigma_rise(tune: Tune, step: Floats, curvature: Floats) -> float:
    """Return the rise that the objective's curvature at the minimum gives one step."""
    h, objective = 1e-3, tune.objective
    ahead, behind = (objective(tune.best.point + s * h * step).gradient for s in (1, -1))
    measured, expected = step @ (ahead - behind) / (4 * h), step @ curvature @ step
    return float(measured if measured > 0.1 * expected else expected)


def _solve(tune: Tune, name: str, step: Floats, wanted: float, calibrated: bool) -> Eigentune:
    """Go along ``step``, sliding along any bound that is met, until the objective has risen."""
    box, start, state = tune.box, tune.best.point, tune.best.state
    # On a bound the objective has a slope, which would shrink the error for no good reason.
    slope = state.gradient * box.touching(start) * calibrated

    def rise_at(t: float) -> float:
        point = box.clip(start + t * step)
        return tune.objective(point).value - state.value - float(slope @ (point - start))

    # The path ends when its leading parameter can go no further.
    lead = np.abs(step).argmax()
    wall = (box.high if step[lead] > 0 else box.low)[lead]
    end = min((wall - start[lead]) / step[lead], 2 / abs(step[lead]))
    t = _first_crossing(rise_at, wanted, end) if wanted > 1e-9 * tune.objective.unit else end
    point, reached = box.clip(start + t * step), rise_at(t)
    if not np.isfinite(reached):
        raise FitError(f"eigentune {name}: the goodness of fit is not finite; set --limits")
    stopped = t == end or not np.array_equal(point, start + t * step)
    return Eigentune(name, point, wanted, reached, stopped)


def _first_crossing(rise_at: Callable[[float], float], wanted: float, end: float) -> float:
    """Return the first t at which the rise is ``wanted``, or ``end`` if it never is."""
    low, high = 0.0, min(0.5, end)
    while (top := rise_at(high)) < wanted:
        if high == end:
            return end
        low, high = high, min(1.5 * high, end)
    bottom = rise_at(low)
    for count in range(60):
        # The root of the rise is nearly linear in t; every third step bisects, for safety.
        a, b, goal = np.sqrt(np.maximum([bottom, top, wanted], 0.0))
        t = low + (high - low) * (0.5 if count % 3 == 2 else (goal - a) / (b - a))
        value = rise_at(t)
        if abs(value - wanted) < 1e-6 * wanted:
            break
        low, bottom, high, top = (
            (t, value, high, top) if value < wanted else (low, bottom, t, value)
        )
    return float(t)


def shifts_of(tune: Tune, found: Sequence[Eigentune]) -> Floats:
    """Return how far each pair moves each bin down and up: 2 by pairs by bins, none negative."""
    centre = tune.predict(tune.best.point)[0]
    shifts = np.array([tune.predict(one.point)[0] - centre for one in found]).reshape(
        -1, 2, len(centre)
    )
    return np.maximum([-shifts.min(axis=1), shifts.max(axis=1)], 0.0)


def bound_notes(found: Sequence[Eigentune]) -> list[Note]:
    """Warn of the eigentunes that a bound has cut short."""
    return [
        caution(
            "eigentune",
            one.name,
            f"stops at a bound after a rise of {one.rise:.3g} of {one.wanted:.3g}; "
            "widen the ranges",
        )
        for one in found
        if not one.reached
    ]
