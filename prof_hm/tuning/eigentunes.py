"""Eigentunes: the best fit moved along plus and minus each principal direction of its error."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import FitError, InputError, Note, caution
from prof_hm.tuning.band import sides_of
from prof_hm.tuning.crossing import FURTHEST, first_crossing
from prof_hm.tuning.rivals import Rival, spread_of
from prof_hm.tuning.solution import Solution, unit_covariance
from prof_hm.tuning.tune import Tune, solution_of

ONE_SIGMA = 68.27
_REACHED = 0.999  # of the wanted rise; the step is then short by less than a thousandth
_NO_WAY = 0.01  # of an error: a bound that is nearer leaves the tune as it is
_FLATTEST = 0.1  # of the Gauss-Newton curvature; a measured one below this is not to be trusted


@dataclass(frozen=True, eq=False)
class Eigentune(Shown):
    """A tune moved along one principal direction of its error, in the parameters' own units.

    Attributes
    ----------
    name
        The direction's number, and ``+`` or ``-``.
    parameters, point
        The values by name, and those of the model's parameters as a vector.
    wanted, rise
        The rise of the goodness of fit that was asked for, and the one that was reached.
    on_bound
        Whether a bound has bent or ended the way here.
    blocked_by
        The parameter, if any, that lies on a bound and so leaves this side no way at all. The pair
        is then ``one_sided``: this one is the central tune, and only its partner varies.

    Examples
    --------
    >>> problem, fit = prof_hm.load_tune("tunes")
    >>> one = prof_hm.eigentunes(fit)[0]
    >>> one.name, one.reached, one.parameters == fit.parameters_at(one.point)
    ('1+', True, True)
    """

    name: str
    parameters: dict[str, float]
    point: Floats
    wanted: float
    rise: float
    on_bound: bool
    blocked_by: str | None = None

    @property
    def one_sided(self) -> bool:
        return self.blocked_by is not None

    @property
    def reached(self) -> bool:
        return self.rise == self.wanted or self.rise > _REACHED * self.wanted

    def _headline(self) -> str:
        return (
            f"{self.name}, at a rise of {self.rise:.3g} of {self.wanted:.3g}"
            + ", one-sided" * self.one_sided
        )

    def _rows(self) -> Rows:
        return [("parameter", "value"), *self.parameters.items()]


class Eigentunes(Shown, list[Eigentune]):
    """A list of eigentunes. ``label`` names their threshold in the names of files, and
    ``sigmas`` is the standard deviations that it stands for, or 0 for a given rise."""

    def __init__(self, found: Iterable[Eigentune], label: str, sigmas: float) -> None:
        super().__init__(found)
        self.label, self.sigmas = label, sigmas

    def _headline(self) -> str:
        return f"{len(self)} for the threshold {self.label}"

    def _rows(self) -> Rows:
        rows = ([one.name, one.rise, *one.parameters.values()] for one in self)
        return [["eigentune", "rise", *(self[0].parameters if self else ())], *rows]


def eigentunes(
    tune: Tune,
    *,
    cl: float = ONE_SIGMA,
    rise: float | None = None,
    directions: Floats | None = None,
) -> Eigentunes:
    """Move a tune along plus and minus each principal direction of its error.

    Directions are found with each parameter in units of its range, so units do not matter.
    Whole-number parameters are held along them. Each whose other values fit within the threshold
    then has a pair of its own. For a staged tune, the rise is the squared distance from it in
    standard deviations.

    Parameters
    ----------
    tune
        What `tune` or `load_tune` gave.
    cl
        The confidence level, in percent. Each direction of the tune's covariance has its own
        threshold, so that the shifts of any observable add in quadrature to its error.
    rise
        One threshold for all directions of the plain covariance instead, as in Professor.
    directions
        Another covariance to take the directions from, in the parameters' own units.

    Returns
    -------
    list of Eigentune
        ``1+``, ``1-``, ``2+``, ..., with the longest direction first.

    Examples
    --------
    >>> problem, fit = prof_hm.load_tune("tunes")
    >>> [(one.name, round(one.rise, 3)) for one in prof_hm.eigentunes(fit, rise=4)]
    [('1+', 4.0), ('1-', 4.0), ('2+', 4.0), ('2-', 4.0)]
    """
    if not (1 <= cl < 100 and (rise is None or 0 < rise < np.inf)):
        raise InputError(f"cl is {cl} and rise {rise}; give cl in percent, or a rise above 0")
    fit, sigmas = solution_of(tune), NormalDist().inv_cdf(0.5 + cl / 200)
    free, staged = np.flatnonzero(fit.extent.free), bool(fit.search.stage)
    threshold = rise if rise and not staged else (rise or sigmas**2) * fit.typical_rise
    whole = _whole_pairs(fit, threshold, free.size + 1)
    if not free.size and not whole:
        raise InputError(
            "every parameter is fixed or settled, so there are no eigentunes; free some"
        )
    at = np.ix_(free, free)
    covariance = (fit.uncertainty if rise is None else fit.plain).covariance[at]
    if staged:
        covariance = (fit.covariance - spread_of(fit.rivals, fit.point, fit.box.whole))[at]
    shape = covariance if directions is None else unit_covariance(fit.space, directions)[at]
    values, vectors = np.linalg.eigh(shape)
    if directions is not None:
        values = 1 / (vectors * (np.linalg.pinv(covariance) @ vectors)).sum(axis=0)
    curvature = fit.state.curvature()
    found = []
    for number, k in enumerate(np.argsort(-values), 1):
        step = np.zeros(len(fit.space))
        step[free] = vectors[:, k] * np.sqrt(max(values[k], 1e-30))
        step *= np.sign(step[np.abs(step).argmax()])
        wanted = rise or sigmas**2 * (
            fit.rise(fit.point + step) if staged else _one_sigma_rise(fit, step, curvature)
        )
        for sign, direction in (("+", step), ("-", -step)):
            found.append(_solve(fit, f"{number}{sign}", direction, wanted, rise is None))
    return Eigentunes(found + whole, label_of(cl, rise), sigmas * (rise is None))


def label_of(cl: float, rise: float | None) -> str:
    """Name a threshold, for the names of files."""
    return str(float(rise)) if rise else f"cl{cl:.4g}".replace("68.27", "68")


def _placed(fit: Solution, name: str, unit: Floats, *outcome: Any) -> Eigentune:
    point = fit.in_own_units(unit)
    return Eigentune(name, fit.space.mapping(point), point, *outcome)


def _whole_pairs(fit: Solution, wanted: float, first: int) -> list[Eigentune]:
    """Take each whole-number parameter as far up and down as a rise of ``wanted`` lets it go.

    The others are fitted again. A side with no such value repeats the tune.
    """
    own = Rival(fit.point, 0.0, 0.0)
    close = [own, *(rival for rival in fit.rivals if rival.rise <= wanted)]
    found: list[Eigentune] = []
    for i in np.flatnonzero(fit.box.whole):
        values = [rival.point[i] for rival in close]
        if np.ptp(values):
            number = first + len(found) // 2
            for sign, end in (("+", close[np.argmax(values)]), ("-", close[np.argmin(values)])):
                found.append(_placed(fit, f"{number}{sign}", end.point, end.rise, end.rise, False))
    return found


def _one_sigma_rise(fit: Solution, step: Floats, curvature: Floats) -> float:
    """Return the rise that the objective's curvature at the minimum gives one step."""
    h, objective = 1e-3, fit.objective
    ahead, behind = (objective(fit.point + s * h * step).gradient for s in (1, -1))
    measured, expected = step @ (ahead - behind) / (4 * h), step @ curvature @ step
    return float(measured if measured > _FLATTEST * expected else expected)


def _solve(fit: Solution, name: str, step: Floats, wanted: float, calibrated: bool) -> Eigentune:
    """Go along ``step``, sliding along any bound that is met, until the objective has risen."""
    box, start = fit.extent, fit.point
    # On a bound the objective has a slope, which would shrink the error for no good reason.
    slope = fit.state.gradient * box.touching(start) * (calibrated and not fit.search.stage)

    def rise_at(t: float) -> float:
        point = box.clip(start + t * step)
        rise = fit.rise(point) - float(slope @ (point - start))
        if not np.isfinite(rise):
            raise FitError(f"eigentune {name}: the goodness of fit is not finite; set --limits")
        return rise

    # The path ends when its leading parameter can go no further.
    lead = np.abs(step).argmax()
    wall = (box.high if step[lead] > 0 else box.low)[lead]
    end = min((wall - start[lead]) / step[lead], FURTHEST / abs(step[lead]))
    if box.touching(start)[lead] and end < _NO_WAY:
        return _placed(fit, name, start, wanted, 0.0, True, fit.space.names[lead])
    t = first_crossing(rise_at, wanted, end, 1e-8) if wanted > 1e-9 * fit.objective.unit else end
    point, reached = box.clip(start + t * step), rise_at(t)
    stopped = t == end or not np.array_equal(point, start + t * step)
    return _placed(fit, name, point, wanted, reached, bool(stopped))


def shifts_of(tune: Tune, found: Sequence[Eigentune]) -> Floats:
    """Return how far each pair moves each bin down and up: 2 by pairs by bins, none negative."""
    points = np.array([tune.space.vector(tune.parameters), *(x.point for x in found)])
    values = tune.predict(points)[0]
    return sides_of((values[1:] - values[0]).reshape(-1, 2, values.shape[1]))


def bound_notes(found: Sequence[Eigentune]) -> list[Note]:
    """Warn of the eigentunes that a bound has cut short, or has left no way at all."""
    short = "stops at a bound after a rise of {0.rise:.3g} of {0.wanted:.3g}; widen the ranges"
    blocked = (
        "is the central tune, since {0.blocked_by} lies on its bound, so this pair is one-sided; "
        "run only its partner, or tune again with --priors or a wider range for {0.blocked_by}"
    )
    return [
        caution("eigentune", one.name, (blocked if one.one_sided else short).format(one))
        for one in found
        if one.one_sided or not one.reached
    ]
