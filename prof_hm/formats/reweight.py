"""Ask a generator to reweight each run to points near it."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Self

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, listing, require_among
from prof_hm.core.ranges import Range
from prof_hm.core.space import Space
from prof_hm.formats.reweighted import Points
from prof_hm.formats.templates import Template, unused_in

FIELD = "reweighted"
"""Stands in a template for the entries of all of a run's points."""

_NARROWEST = 0.2  # of a range: runs that lie closer together are taken to span this much
_NEAREST = 0.5  # of the reach
_ATTEMPTS, _SHRINK = 100, 0.95  # for a point that is not allowed


@dataclass(frozen=True)
class Room:
    """Where points may lie: between the ``ends`` or among the runs, and where ``allowed``.

    The ``whole`` parameters take only whole numbers.
    """

    ends: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    whole: Collection[str] = ()
    allowed: Callable[[dict[str, float]], bool] | None = None

    @classmethod
    def of_ranges(cls, ranges: Sequence[Range]) -> Self:
        ends = {one.name: (min(one.edges), max(one.edges)) for one in ranges}
        return cls(ends, [one.name for one in ranges if one.levels()])

    @classmethod
    def of_space(cls, space: Space, low: Floats, high: Floats) -> Self:
        return cls(dict(zip(space.names, zip(low, high, strict=True), strict=True)), space.levels)


@dataclass(frozen=True)
class Reweight:
    """How the generator reweights a run's events to further points. It is part of a `Layout`.

    Each run gets a ``reweighted.dat``, and ``{reweighted}`` in a template becomes its entries.

    Parameters
    ----------
    parameters
        Those that the generator can reweight.
    entry
        The template for one point. Its fields are the parameters, and ``{weight}``.
    count
        Points for each run. The default is one for each of the parameters, which gives every slope.
    reach
        The distance from the run, as a share of the ranges that the new runs span.
    weight
        The name of a point's weight in the generator's output. ``{K}`` counts the points from 1.
    separator
        What stands between two entries.

    Examples
    --------
    >>> how = prof_hm.Reweight(["p0"], "{weight} toy:p0={p0}", count=2)
    >>> card = prof_hm.Template("card", "card.cmnd", "List = {reweighted}", 0o644)
    >>> prof_hm.write_scan("ranges.dat", 1, "scan", layout=prof_hm.Layout([card], reweight=how))
    ['0000']
    >>> print(prof_hm.Template.read("scan/0000/card.cmnd").text)
    List = w1 toy:p0=0..., w2 toy:p0=0...
    """

    parameters: Sequence[str]
    entry: str
    count: int | None = None
    reach: float = 0.2
    weight: str = "w{K}"
    separator: str = ", "

    def __post_init__(self) -> None:
        given = [self.parameters] if isinstance(self.parameters, str) else self.parameters
        vars(self)["parameters"] = tuple(dict.fromkeys(given))
        if not self.parameters:
            raise InputError("name the parameters that the generator can reweight")
        if self.count is not None and not (isinstance(self.count, Integral) and self.count > 0):
            raise InputError(f"cannot reweight to {self.count} points; ask for 1 or more")
        limits.require_within("reweighting", "weights", self.size, limits.WEIGHTS, "ask for fewer")
        if not 0 < self.reach <= 1:
            raise InputError(f"the reach of reweighting is {self.reach}; give a share from 0 to 1")
        if idle := unused_in([self._template("entry")], self.parameters):
            raise InputError(
                f"the entry for a reweighted point has no field for {listing(idle)}, so the "
                f"generator would not change it; add {{{idle[0]}}}"
            )
        names = self._weights()
        if len(set(names)) < len(names) or not all(re.fullmatch(r"[^\s#]+", x) for x in names):
            raise InputError(
                f"the weights cannot be named {self.weight!r}; give a name with {{K}} for the "
                "point's number, and without blanks or #"
            )

    @property
    def size(self) -> int:
        return self.count or len(self.parameters)

    def _template(self, part: str) -> Template:
        return Template(f"the {part} for a reweighted point", "", getattr(self, part), 0)

    def _weights(self) -> list[str]:
        return [self._template("weight").fill({"K": k + 1}) for k in range(self.size)]

    def entries(self, run: Mapping[str, float], points: Points) -> str:
        """Return the text of ``{reweighted}`` for a run."""
        entry = self._template("entry")
        return self.separator.join(
            entry.fill({**run, **values, "weight": weight, "K": k}, values)
            for k, (weight, values) in enumerate(points.items(), 1)
        )

    def check(self, templates: Collection[Template], names: Collection[str], room: Room) -> None:
        """Refuse what would not work for runs of these parameters."""
        for name in self.parameters:
            require_among(name, names, f"cannot reweight {name}: no such parameter", "parameters")
            if name in room.whole:
                raise InputError(f"cannot reweight {name}, which takes whole numbers; leave it out")
        if own := sorted({"K", "weight", FIELD} & set(names)):
            raise InputError(f"{{{own[0]}}} is a field of reweighting; rename that parameter")
        if templates and unused_in(templates, [FIELD]):
            raise InputError(
                f"no template has the field {{{FIELD}}}, so the generator would not learn of the "
                "reweighted points; put it where their entries belong"
            )
        self.entries(dict.fromkeys(names, 1.0), {"w": dict.fromkeys(self.parameters, 1.0)})

    def around(self, runs: Mapping[str, Mapping[str, float]], room: Room) -> dict[str, Points]:
        """Draw each run's points. The same runs always get the same ones."""
        names = self.parameters
        table = np.array([[values[name] for name in names] for values in runs.values()])
        ends = np.array([room.ends.get(n, (x, x)) for n, x in zip(names, table[0], strict=True)])
        low, high = np.fmin(ends[:, 0], table.min(axis=0)), np.fmax(ends[:, 1], table.max(axis=0))
        # A few runs span less than the region that they were drawn from.
        n = len(table)
        span = np.ptp(table, axis=0) * (n + 1) / (n - 1) if n > 1 else high - low
        reach = self.reach * np.clip(span, _NARROWEST * (high - low), high - low)
        if not reach.any():
            raise InputError(f"{listing(names)} cannot vary here, so there is nothing to reweight")

        def points(run: Mapping[str, float], centre: Floats) -> Iterator[dict[str, float]]:
            seed = hashlib.sha256(repr(sorted(run.items())).encode()).digest()
            steps = _steps(np.random.default_rng(list(seed)), reach)
            for _ in range(self.size):
                for attempt in range(_ATTEMPTS):
                    step = next(steps) * _SHRINK**attempt
                    step[(centre + step < low) | (centre + step > high)] *= -1
                    point = np.clip(_short(centre + step, reach), low, high)
                    values = dict(zip(names, point.tolist(), strict=True))
                    if not room.allowed or room.allowed({**run, **values}):
                        yield values
                        break
                else:
                    raise InputError("nearly every reweighted point is vetoed; loosen the veto")

        return {
            name: dict(zip(self._weights(), points(run, centre), strict=True))
            for (name, run), centre in zip(runs.items(), table, strict=True)
        }


def _steps(rng: np.random.Generator, reach: Floats) -> Iterator[Floats]:
    """Yield steps in sets that are at right angles, so that each set shows every slope."""
    free, lengths = np.flatnonzero(reach), np.ones(np.count_nonzero(reach))
    while True:
        turn, sign = np.linalg.qr(rng.standard_normal((len(free), len(free))))
        steps = np.zeros((len(free), len(reach)))
        steps[:, free] = turn * np.sign(np.diag(sign)) * lengths[:, None]
        yield from steps * reach
        lengths = rng.uniform(_NEAREST, 1.0, len(free))


def _short(point: Floats, reach: Floats) -> Floats:
    """Round to the seven digits of a parameter file, unless a step is too small for them."""
    rounded = np.char.mod("%e", point).astype(float)
    return np.where(np.abs(rounded - point) < 1e-3 * reach, rounded, point)
