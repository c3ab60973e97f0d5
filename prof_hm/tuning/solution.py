"""A minimum in the unit cube, with all that is needed to work on from it. A `Tune` wraps one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Bools, Floats, latin_hypercube, ratio
from prof_hm.core.errors import InputError
from prof_hm.core.estimate import with_curved
from prof_hm.core.space import Limits, Space
from prof_hm.formats.parameters import as_limits
from prof_hm.likelihood.descent import Box, descend
from prof_hm.likelihood.objective import ROBUST, Objective, State
from prof_hm.tuning import uncertainty
from prof_hm.tuning.effects import Effects, effects_of
from prof_hm.tuning.matrices import root_of
from prof_hm.tuning.minimise import Migrad, Minimum, hesse
from prof_hm.tuning.rivals import RIVALS, Rival, find_rivals, spread_of
from prof_hm.tuning.stage import Stage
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
    stage
        What is held at an earlier tune. `tune` makes it of ``earlier`` and ``free``.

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
    stage: Stage | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "limits", as_limits(self.limits))
        if not (isinstance(self.starts, int | np.integer) and self.starts > 0):
            raise InputError(f"starts is {self.starts!r}; give a whole number above 0")

    def bounds(self, space: Space) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds, in the parameters' own units."""
        ends = self.limits.box(space, extrapolate=self.extrapolate)
        return self.stage.bounds(space, self.limits, *ends) if self.stage else ends

    def extent(self, space: Space) -> Box:
        """Return the bounds in the unit cube."""
        low, high = map(space.to_unit, self.bounds(space))
        return Box(low, high, space.lattice.within(low, high))

    def box(self, space: Space, held_at: Floats | None = None) -> Box:
        """Return where a fit may go: the `extent`, with a stage's held parameters fixed at the
        earlier tune, or at another unit point."""
        extent = self.extent(space)
        if self.stage is None:
            return extent
        at = space.to_unit(space.vector(self.stage.earlier)) if held_at is None else held_at
        low, high = np.where(self.stage.marks(space), extent.clip(at), [extent.low, extent.high])
        return Box(low, high, space.lattice.within(low, high))

    def misfit(self, objective: Objective, state: State) -> State:
        """Return a fit's state with the residuals that its own errors have to answer for."""
        space = objective.space
        return (
            self.stage.eased(space, self.box(space), state, objective.unit) if self.stage else state
        )

    def starting_points(self, objective: Objective) -> Floats:
        """Return the unit points from which to descend."""
        d, names, box = len(objective.space), objective.space.names, self.box(objective.space)
        cube = latin_hypercube(np.random.default_rng(self.seed), self.starts - 1, d)
        # Columns are dealt by name, so that the order of the parameters does not matter.
        starts = box.spread(np.vstack([np.full(d, 0.5), cube[:, np.argsort(np.argsort(names))]]))
        if self.stage:
            earlier = objective.space.to_unit(objective.space.vector(self.stage.earlier))
            starts = np.vstack([box.clip(earlier), starts])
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
    In a later stage, both are this stage's alone, as are `box` and `objective`. The whole tune's
    are `covariance`, `budget`, `extent` and `rise`.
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
    def at(
        cls,
        objective: Objective,
        search: Search,
        best: Minimum,
        calibrated: bool,
        slopes: bool = True,
    ) -> Self:
        """Work out the errors at a minimum. A classic model has only the plain ones."""
        box, held = search.box(objective.space), bool(objective.frozen)
        place = objective, box, best.point, search.misfit(objective, best.state)
        calibrated = calibrated and objective.model.scatter is not None
        plain = uncertainty.plain(*place, hesse(objective, box, best))
        errors = uncertainty.calibrated(*place, noisy_slopes=slopes) if calibrated else plain
        found = cls(objective.held(None), held, search, best.point, errors, plain, calibrated)
        if not box.whole.any():
            return found
        starts = np.vstack([best.point, search.starting_points(objective)])
        rivals = find_rivals(objective, box, starts, best.state, found.typical_rise)
        if rivals and calibrated:
            part = spread_of(rivals, best.point, box.whole) / errors.scale**2
            errors = replace(errors, budget={**errors.budget, RIVALS: part})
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

    @cached_property
    def extent(self) -> Box:
        return self.search.extent(self.space)

    @property
    def space(self) -> Space:
        return self.floating.space

    @property
    def fitted_covariance(self) -> Floats:
        """The local covariance of this fit, without what earlier stages bring."""
        return self.uncertainty.covariance + spread_of(self.rivals, self.point, self.box.whole)

    @cached_property
    def effects(self) -> Effects:
        """The errors by source, with those that earlier stages bring."""
        errors, stage = self.uncertainty, self.search.stage
        budget = {cause: errors.scale**2 * part for cause, part in errors.budget.items()}
        state = self.search.misfit(self.objective, self.state)
        own = effects_of(self.objective, self.box, state, budget, self.fitted_covariance)
        return stage.joined(own, self.space, self.box, state) if stage else own

    @property
    def covariance(self) -> Floats:
        return self.effects.covariance if self.search.stage else self.fitted_covariance

    @property
    def budget(self) -> Mapping[str, Floats]:
        """The parts of `covariance`, each before the scale for a poor fit."""
        if not (self.search.stage and self.calibrated):
            return self.uncertainty.budget
        parts = self.effects.by_cause().items()
        return {cause: part / self.uncertainty.scale**2 for cause, part in parts}

    @property
    def unconstrained(self) -> Bools:
        """Mark the parameters that no stage has pinned down."""
        wide = self.extent.free & (np.diag(self.covariance) > uncertainty.UNCONSTRAINED**2)
        return self.uncertainty.unconstrained | (wide & bool(self.search.stage))

    def require_joint(self) -> None:
        """Refuse to sample a later stage, whose likelihood takes the held parameters as exact."""
        if self.search.stage:
            raise InputError(
                "a staged tune has no one likelihood to sample; draw replicas with bootstrap, or "
                "sample one fit of everything"
            )

    def rise(self, point: Floats) -> float:
        """Return how much worse a unit point is. No one objective has a staged tune as its
        minimum, so there it is the squared distance in standard deviations."""
        if self.search.stage is None:
            return self.objective(point).value - self.state.value
        z = np.linalg.lstsq(root_of(self.covariance), point - self.point, 1e-12)[0]
        return float(z @ z)

    @property
    def reported(self) -> Floats:
        return with_curved(self.covariance, np.where(self.extent.free, self.curved, 0.0))

    def in_own_units(self, point: Floats) -> Floats:
        """Convert a unit point, with fixed values and bounds exactly as given."""
        own = np.clip(self.space.from_unit(point), *self.search.bounds(self.space))
        if stage := self.search.stage:
            held = stage.marks(self.space) & (point == self.point)
            return np.where(held, self.space.vector(stage.earlier), own)
        return own

    def one_sigma_rise(self) -> Floats:
        """Return the rise of the profiled objective that each parameter's error stands for.

        The range caps both errors of an unconstrained parameter, so their ratio may be too low.
        """
        usual = self.objective.unit if self.calibrated else 1.0
        rise = ratio(np.diag(self.uncertainty.covariance), np.diag(self.plain.covariance), usual)
        return np.where(self.uncertainty.unconstrained, np.maximum(rise, usual), rise)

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
