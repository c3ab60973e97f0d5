"""A minimum in the unit cube, with all that is needed to work on from it. A `Tune` wraps one."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Floats, latin_hypercube
from prof_hm.core.errors import InputError
from prof_hm.core.space import Limits, Space
from prof_hm.formats.parameters import as_limits
from prof_hm.likelihood.descent import Box, descend
from prof_hm.likelihood.objective import ROBUST, Objective, State
from prof_hm.tuning import uncertainty
from prof_hm.tuning.minimise import Migrad, Minimum, hesse
from prof_hm.tuning.rivals import Rival, find_rivals, spread_of
from prof_hm.tuning.uncertainty import Uncertainty

STARTS = 8  # a basin that drains half of the box is then missed once in 250 times


@dataclass(frozen=True, eq=False)
class Search:
    """Where and how to look for the minimum.

    Parameters
    ----------
    limits
        A `Limits`, a limits file, or a dictionary of fixed values and ``(low, high)`` pairs.
    extrapolate
        Let the parameters without limits leave the box of the runs.
    starts
        Descents start at the centre and at ``starts - 1`` space-filling points.
    scan
        More points, as shares of each range, of which the best is one more start.
    modes
        Each row, in the parameters' own units, starts a fit that is reported by itself.
    migrad
        MIGRAD's strategy, and its most calls and attempts.
    seed
        Seed of the starting points.

    Examples
    --------
    >>> prof_hm.Search({"p0": 0.3, "p1": (0.2, 0.8)}, starts=20).limits.fixed
    {'p0': 0.3}
    """

    limits: Limits = field(default_factory=Limits)
    extrapolate: bool = False
    starts: int = STARTS
    scan: Floats | None = None
    modes: Floats | None = None
    migrad: Migrad = field(default_factory=Migrad)
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "limits", as_limits(self.limits))
        if not (isinstance(self.starts, int | np.integer) and self.starts > 0):
            raise InputError(f"starts is {self.starts!r}; give a whole number above 0")

    def bounds(self, space: Space) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds, in the parameters' own units."""
        return self.limits.box(space, extrapolate=self.extrapolate)

    def box(self, space: Space) -> Box:
        """Return the bounds in the unit cube."""
        low, high = map(space.to_unit, self.bounds(space))
        return Box(low, high, space.lattice.within(low, high))

    def starting_points(self, objective: Objective) -> Floats:
        """Return the unit points from which to descend."""
        d, names, box = len(objective.space), objective.space.names, self.box(objective.space)
        cube = latin_hypercube(np.random.default_rng(self.seed), self.starts - 1, d)
        # Columns are dealt by name, so that the order of the parameters does not matter.
        starts = box.spread(np.vstack([np.full(d, 0.5), cube[:, np.argsort(np.argsort(names))]]))
        if objective.goodness.function in ROBUST:
            # A robust function is flat far from the data, so chi-square shows it the way.
            guide = Objective(objective.likelihood, replace(objective.goodness, function="chi2"))
            starts = np.vstack([descend(guide, box, starts[0], reweight=True)[0], starts])
        if self.scan is None or not len(self.scan):
            return starts
        return np.vstack([min(box.spread(self.scan), key=lambda x: objective(x).value), starts])


@dataclass(frozen=True, eq=False)
class Solution:
    """The best unit ``point``. With ``held``, the bins' covariance is held as it is there.

    ``uncertainty`` is the calibrated one if ``calibrated``, and otherwise ``plain``, for a rise
    of 1. Both are for the point's own whole values; `covariance` covers the ``rivals`` too.
    ``curved`` is what the likelihood adds in quadrature to each parameter's error, far from the
    point. That moves no prediction, so only the `reported` covariance has it.
    """

    floating: Objective
    held: bool
    search: Search
    point: Floats
    uncertainty: Uncertainty
    plain: Uncertainty
    calibrated: bool
    rivals: tuple[Rival, ...] = ()
    curved: Floats | float = 0.0

    @classmethod
    def at(cls, objective: Objective, search: Search, best: Minimum, calibrated: bool) -> Self:
        """Work out the errors at a minimum. A classic model has only the plain ones."""
        box, held = search.box(objective.space), bool(objective.frozen)
        place = objective, box, best.point, best.state
        calibrated = calibrated and objective.model.scatter is not None
        plain = uncertainty.plain(*place, hesse(objective, box, best))
        errors = uncertainty.calibrated(*place) if calibrated else plain
        found = cls(objective.held(None), held, search, best.point, errors, plain, calibrated)
        if not box.whole.any():
            return found
        starts = np.vstack([best.point, search.starting_points(objective)])
        rivals = find_rivals(objective, box, starts, best.state, found.typical_rise)
        if rivals and calibrated:
            part = spread_of(rivals, best.point, box.whole) / errors.scale**2
            errors = replace(errors, budget={**errors.budget, "other whole values": part})
        return replace(found, uncertainty=errors, rivals=rivals)

    def __getstate__(self) -> dict[str, Any]:
        # What is cached holds closures, and is quickly made again.
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def objective(self) -> Objective:
        """The objective that was minimised."""
        return self.floating.held(self.floating(self.point) if self.held else None)

    @cached_property
    def state(self) -> State:
        return self.objective(self.point)

    @cached_property
    def box(self) -> Box:
        return self.search.box(self.space)

    @property
    def space(self) -> Space:
        return self.floating.space

    @property
    def covariance(self) -> Floats:
        return self.uncertainty.covariance + spread_of(self.rivals, self.point, self.box.whole)

    @property
    def reported(self) -> Floats:
        return self.covariance + np.diag(self.box.free * self.curved**2)

    def in_own_units(self, point: Floats) -> Floats:
        """Convert a unit point, with fixed values and bounds exactly as given."""
        return np.clip(self.space.from_unit(point), *self.search.bounds(self.space))

    def one_sigma_rise(self) -> Floats:
        """Return the rise of the profiled objective that each parameter's error stands for."""
        plain = np.diag(self.plain.covariance)
        known = (plain > 0) & ~self.uncertainty.unconstrained
        rise = np.diag(self.uncertainty.covariance) / np.where(known, plain, 1.0)
        return np.where(known, rise, self.objective.unit if self.calibrated else 1.0)

    @property
    def typical_rise(self) -> float:
        """The rise that one standard deviation stands for, in no particular direction."""
        if self.box.free.any():
            return float(np.median(self.one_sigma_rise()[self.box.free]))
        return self.objective.unit * self.uncertainty.scale**2 if self.calibrated else 1.0


def own_covariance(space: Space, covariance: Floats) -> Floats:
    """Scale a unit covariance, and add zeros for the constant parameters."""
    return np.pad(covariance * np.outer(space.width, space.width), (0, len(space.constants)))


def unit_covariance(space: Space, covariance: Floats) -> Floats:
    """Undo `own_covariance`."""
    return covariance[: len(space), : len(space)] / np.outer(space.width, space.width)


def errors_of(space: Space, covariance: Floats) -> dict[str, float]:
    """Name the errors of a unit covariance, in the parameters' own units."""
    errors = np.sqrt(np.maximum(np.diag(own_covariance(space, covariance)), 0.0))
    return dict(zip((*space.names, *space.constants), errors.tolist(), strict=True))
