"""The parameters, their box, and limits placed on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.errors import InputError, Note, caution, listing, require_among, suggestion
from prof_hm.core.lattice import Lattice
from prof_hm.core.whole import describe


@dataclass(frozen=True, eq=False)
class Space:
    """A box of named parameters. ``constants`` had one value in every run and are set aside.

    ``levels`` holds the allowed values, rising, of each parameter that takes whole numbers only.
    """

    names: tuple[str, ...]
    low: Floats
    high: Floats
    constants: Mapping[str, float] = field(default_factory=dict)
    levels: Mapping[str, tuple[int, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def width(self) -> Floats:
        return self.high - self.low

    @cached_property
    def lattice(self) -> Lattice:
        whole = ((i, self.levels[name]) for i, name in enumerate(self.names) if name in self.levels)
        return Lattice({i: (np.array(x) - self.low[i]) / self.width[i] for i, x in whole})

    def to_unit(self, points: Floats) -> Floats:
        """Map the box to the unit cube."""
        return (points - self.low) / self.width

    def from_unit(self, points: Floats) -> Floats:
        """Map the unit cube to the box, landing exactly on the bounds and on allowed values."""
        found = self.low * (1 - points) + self.high * points
        exact = self.lattice.marks(len(self)) & np.isclose(found, found.round(), 1e-13, 1e-9)
        return np.where(exact, found.round() + 0.0, found)

    def fractional(self, points: Floats) -> Bools:
        """Mark each coordinate that is a fraction, where the generator takes whole numbers."""
        return self.lattice.marks(len(self)) & (points != points.round())

    def skipped(self, points: Floats) -> Bools:
        """Mark each coordinate of a whole-number parameter that is none of its allowed values."""
        unit = self.to_unit(points)
        return np.abs(self.lattice.nearest(unit) - unit) > 1e-9

    def outside(self, points: Floats) -> Bools:
        """Mark each coordinate that lies beyond the box by more than rounding."""
        return np.abs(self.to_unit(points) - 0.5) > 0.5 + 1e-5

    def vector(self, values: Mapping[str, float], place: str = "the point") -> Floats:
        """Put named values, or a tune's, in this space's order. Other names are not looked at."""
        values = getattr(values, "parameters", values)
        if not isinstance(values, Mapping):
            raise InputError(f"{place} has no names; give a dictionary of {listing(self.names)}")
        if missing := [name for name in self.names if name not in values]:
            hint = suggestion(missing[0], set(values) - set(self.names)).replace("mean", "write")
            raise InputError(f"{place} has no value for {listing(missing)}{hint or '; add it'}")
        for name, constant in self.constants.items():
            if not np.isclose(values.get(name, constant), constant, rtol=1e-6, atol=0):
                raise InputError(
                    f"{place} sets {name} to {values[name]:g}, but it was {constant:g} in every "
                    "run, so its effect is unknown; use that value or add runs that vary it"
                )
        return np.array([values[name] for name in self.names], dtype=float)

    def mapping(self, point: Floats) -> dict[str, float]:
        """Name a point's values, with the constants after them. Allowed values are ints."""
        named = {**dict(zip(self.names, point.tolist(), strict=True)), **self.constants}
        return {n: int(x) if x in self.levels.get(n, ()) else x for n, x in named.items()}

    def shares(self, points: Floats) -> dict[str, dict[int, float]]:
        """Return the share of the points at each value that a whole-number parameter has there."""
        found = {}
        for i in self.lattice.levels:
            values, counts = np.unique(points[:, i].astype(int), return_counts=True)
            found[self.names[i]] = dict(zip(values.tolist(), counts / len(points), strict=True))
        return found

    def extrapolation_notes(self, point: Floats) -> list[Note]:
        """Warn of each coordinate at which a prediction would be an extrapolation."""
        notes, outside = [], self.outside(point)
        for i in np.flatnonzero(self.skipped(point) & ~outside):
            reason = (
                f"takes only {describe(self.levels[self.names[i]])}, so the prediction at "
                f"{point[i]:g} is a guess; if the generator takes that, run ipol --continuous "
            )
            notes.append(caution("parameter", self.names[i], reason + self.names[i]))
        for i in np.flatnonzero(outside):
            reason = (
                f"{point[i]:g} is outside the runs' range {self.low[i]:g} to {self.high[i]:g}, "
                "so the prediction is extrapolated; add runs that cover it"
            )
            notes.append(caution("parameter", self.names[i], reason))
        return notes


@dataclass(frozen=True)
class Limits:
    """Bounds and fixed values, by parameter name.

    Functions also take a limits file, or ``{"name": (low, high), "other": value}``.

    Parameters
    ----------
    bounds, fixed
        The ``(low, high)`` of some parameters, and the values of others.
    source
        What messages call them.

    Examples
    --------
    >>> limits = prof_hm.Limits(bounds={"p0": (0.1, 0.9)}, fixed={"p1": 0.6})
    >>> prof_hm.tune("ipol.dat", "ref", limits=limits).parameters["p1"]
    0.6
    """

    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)
    source: str = "the limits"

    def box(self, space: Space, *, extrapolate: bool = False) -> tuple[Floats, Floats]:
        """Return each parameter's lower and upper bound; they are equal for a fixed one."""
        known = (*space.names, *space.constants)
        for name in (*self.bounds, *self.fixed):
            require_among(name, known, f"{self.source}: {name} is not a parameter", "parameters")
        space.vector({**space.mapping(space.low), **self.fixed}, self.source)
        low, high = space.low.copy(), space.high.copy()
        if extrapolate:
            low[:], high[:] = -np.inf, np.inf
        for i, name in enumerate(space.names):
            if name in space.levels:
                low[i], high[i] = self._whole_bounds(name, space.levels[name])
            elif name in self.fixed:
                low[i] = high[i] = self.fixed[name]
            elif name in self.bounds:
                low[i], high[i] = self.bounds[name]
        return low, high

    def _whole_bounds(self, name: str, levels: tuple[int, ...]) -> tuple[int, int]:
        fixed = self.fixed.get(name)
        a, b = self.bounds.get(name, (-np.inf, np.inf)) if fixed is None else (fixed, fixed)
        if inside := [x for x in levels if a <= x <= b]:
            return inside[0], inside[-1]
        raise InputError(
            f"{self.source}: {name} is set to {a:g}{f' to {b:g}' * (a < b)}, but it takes only "
            f"{describe(levels)}; allow one of those, or run ipol --integer {name} or "
            f"--continuous {name}"
        )
