"""The non-implausible region: the points that pass the cut of every wave."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, listing
from prof_hm.core.parallel import in_batches
from prof_hm.core.space import Space
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.matching.cut import PASSING, SCORE, VERDICT, Cut
from prof_hm.matching.sparing import Exact
from prof_hm.sampling.walls import Walls, nth_largest

Points = Floats | Mapping[str, float]
"""Values in the parameters' own units: by name, or as rows in the order of the space."""


@dataclass(frozen=True, eq=False)
class Region(Shown):
    """The points of ``space`` that no wave rules out. Ask it with `contains` and `judge`.

    Attributes
    ----------
    space
        The parameters, and the first wave's box.
    cuts, likelihood
        Each wave's test, and the last one's model set against its data. They are for samplers.

    Examples
    --------
    >>> print(prof_hm.load_region("match")[0])
    Region: what 1 wave left of p0, p1
    wave  rule  cutoff  outputs  bins  largest discrepancy
    1     max   ...  18  0.02
    """

    space: Space
    cuts: tuple[Cut, ...] = ()

    def contains(self, points: Points) -> Bools:
        """Mark the points that no wave rules out.

        Examples
        --------
        >>> prof_hm.load_region("match")[0].contains([[0.4, 0.6], [0.9, 0.1]]).tolist()
        [True, False]
        """
        rows = self._table(points)
        allowed = ~self.space.skipped(rows).any(axis=1)
        return allowed & self.passes(self.space.to_unit(rows))

    def judge(self, point: Points) -> dict[str, Any]:
        """Say whether a point is ruled out, and by what.

        The verdict is that of the first wave that rules it out, since later emulators were not
        trained there; otherwise it is that of the wave that comes closest. A fraction for a
        whole-number parameter is ruled out as well.

        Examples
        --------
        >>> verdict = prof_hm.load_region("match")[0].judge({"p0": 0.9, "p1": 0.1})
        >>> verdict["ruled_out"], verdict["implausibility"] > verdict["cutoff"], verdict["bins"]
        (True, True, {'/TOY/h00...})
        """
        space, own = self.space, self._table(point, 1)[0]
        unit, fractions = space.to_unit(own)[None], [*compress(space.names, space.fractional(own))]
        outside = [*compress(space.names, space.outside(own) | space.skipped(own))]
        verdicts: list[dict[str, Any]] = []
        for cut in (cut for cut in self.cuts if cut.domain.covers(unit)[0]):
            found, names = cut.implausibility(unit), cut.names()
            value = float(max(nth_largest(found, cut.rule.nth)[0], 0.0))
            beyond = [i for i in np.argsort(-found[0]) if found[0, i] > cut.cutoff]
            verdict = {
                "implausibility": value,
                "ruled_out": value > cut.cutoff or bool(fractions),
                "cutoff": cut.cutoff,
                "wave": cut.number,
                "bins": {names[i]: float(found[0, i]) for i in beyond},
                "outside_box": outside,
            }
            verdicts.append(verdict | ({"not_whole": fractions} if fractions else {}))
            if value > cut.cutoff:
                break
        return max(verdicts, key=lambda verdict: verdict["implausibility"] / verdict["cutoff"])

    @property
    def likelihood(self) -> Likelihood:
        return self.cuts[-1].likelihood

    def after(self, cut: Cut) -> Region:
        """Return what one more cut leaves."""
        return Region(self.space, (*self.cuts, cut))

    @property
    def rough(self) -> Region:
        """The region by each `Cut.rough`."""
        return Region(self.space, tuple(cut.rough for cut in self.cuts))

    @property
    def walls(self) -> Walls:
        """The region as a sampler sees it."""
        *earlier, last = self.cuts
        tests = [partial(cut.walls, exact=VERDICT) for cut in earlier]
        return self.walls_of([*tests, partial(last.walls, exact=SCORE)])

    def walls_of(self, tests: Sequence[Callable[[Floats], Floats]]) -> Walls:
        """Return the walls that a function for each cut gives."""

        def values(points: Floats) -> list[Floats]:
            points = self.space.lattice.snap(points)
            return [self.in_batches(test, points) for test in tests]

        return Walls(values, [cut.rule.nth for cut in self.cuts], self.space.lattice)

    def passes(self, points: Floats) -> Bools:
        """Mark those of a sampler's points that pass every cut."""
        return self.unit_score(points, 1.0, PASSING) <= 1

    def unit_score(self, points: Floats, level: float = np.inf, exact: Exact = SCORE) -> Floats:
        """Return the last cut's score of a sampler's points, or infinity where another fails.

        The others are not asked about a point that scores above the ``level``.
        """

        def one(batch: Floats) -> Floats:
            scores = self.cuts[-1].score(batch, exact)
            for cut in self.cuts[-2::-1]:
                if (alive := np.flatnonzero(scores <= level)).size:
                    scores[alive[cut.score(batch[alive], PASSING) > 1]] = np.inf
            return scores

        return self.in_batches(one, self.space.lattice.snap(points))

    def unit_worst(self, points: Floats, level: float = np.inf) -> Floats:
        """Return the highest score of all cuts, which leads to the region from anywhere."""

        def one(batch: Floats) -> Floats:
            scores = np.zeros(len(batch))
            for cut in reversed(self.cuts):
                alive = scores <= level
                scores[alive] = np.maximum(scores[alive], cut.score(batch[alive]))
            return scores

        return self.in_batches(one, self.space.lattice.snap(points))

    def in_batches(self, function: Callable[[Floats], Floats], points: Floats) -> Floats:
        """Apply a function that predicts the waves' bins to many points."""
        return in_batches(function, points, max(len(x.likelihood.discrepancy) for x in self.cuts))

    def _table(self, points: Points, count: int | None = None) -> Floats:
        rows = np.atleast_2d(self.space.vector(points) if isinstance(points, Mapping) else points)
        if rows.shape != (count or len(rows), len(self.space)) or not np.isfinite(rows).all():
            raise InputError(f"a point needs a number for each of {', '.join(self.space.names)}")
        return rows

    def _headline(self) -> str:
        count = len(self.cuts)
        return f"what {count} wave{'s' * (count != 1)} left of {listing(self.space.names)}"

    def _rows(self) -> Rows:
        rows = (
            [x.number, x.rule.measure, x.cutoff, len(x.outputs), len(shares), shares.max()]
            for x in self.cuts
            for shares in [x.likelihood.discrepancy]
        )
        return [["wave", "rule", "cutoff", "outputs", "bins", "largest discrepancy"], *rows]
