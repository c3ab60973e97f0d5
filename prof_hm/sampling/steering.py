"""Long moves through a posterior of many parameters, steered by a polynomial fit to it.

A random walk is slow along a thin, curved valley. Minus twice the log density is mostly a sum of
squares, and a polynomial follows each of those parts far better than it does their sum. Its slope
drives Hamiltonian paths. Their ends are accepted by the real density, so a poor fit wastes time
but biases nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.parallel import thread_map
from prof_hm.sampling.glide import glide
from prof_hm.sampling.mixture import spread
from prof_hm.sampling.sketch import regress
from prof_hm.sampling.terms import Singles, Terms

DIMENSIONS = range(9, 61)
"""With fewer parameters a random walk is as quick, and with more the fit is too large."""
_FEWEST, _ENOUGH = 2, 6  # points for each term of the fit
_MOST_GLIDES = 12
_AIM, _HOPELESS = 0.55, 0.15
"""Paths are shortened until the first share of them is accepted. Below the second, the fit has
missed the posterior's shape, as it may between separate modes."""


@dataclass(frozen=True, eq=False)
class _Slopes:
    """The fit: half the sum of the squares of all outputs but the last, plus that one."""

    terms: Terms
    coefficients: Singles
    power: float
    metric: Floats

    def slope(self, points: Floats) -> Floats:
        outputs = self.coefficients @ (table := self.terms.at(points))
        outputs[-1] = 1.0
        return self.power * self.terms.slope(points, table, self.coefficients.T @ outputs)


@dataclass
class Steering:
    """``parts`` gives a row for each point of the cube, and half its squares' sum is most of the
    point's score. The rest is what the moves have learnt: points, their outputs, and a pace."""

    parts: Callable[[Floats], Floats]
    seen: list[tuple[Floats, Floats]] = field(default_factory=list)
    pace: float = 1.0

    def move(
        self,
        rng: np.random.Generator,
        score: Callable[[Floats], Floats],
        points: Floats,
        scores: Floats,
        power: float,
        memory: float,
    ) -> float | None:
        """Move points of the density exp(-power * score) in place, until no parameter's correlation
        with its start is above ``memory``. Return the largest, or None if steering fails."""
        (n, d), start, parts = points.shape, points.copy(), self.parts(points)
        outputs = np.column_stack([parts, scores - (parts**2).sum(axis=1) / 2])
        size, finite = Terms.count(d, True), np.isfinite(outputs).all(axis=1)
        self.seen = [*self.seen, (start[finite], outputs[finite])][-1 - _ENOUGH * size // n :]
        known, outputs = map(np.vstack, zip(*self.seen, strict=True))
        if len(known) < _FEWEST * size:
            return None
        terms, halves = Terms.of(known, True), np.split(np.arange(n), [n // 2])
        coefficients = regress(terms.at(known), outputs.astype("f4"))[0]
        # As in `mix`, each half takes its shape from the other.
        roots = [np.linalg.cholesky(spread(points[half])) for half in halves[::-1]]

        def propose(job: tuple[int, np.random.Generator]) -> tuple[Floats, Floats]:
            slopes = _Slopes(terms, coefficients, power, self.pace * roots[job[0]])
            return glide(job[1], points[halves[job[0]]], slopes)

        for count in range(_MOST_GLIDES):
            jobs = list(enumerate(map(np.random.default_rng, rng.integers(2**63, size=2))))
            trial, slack = map(np.concatenate, zip(*thread_map(propose, jobs), strict=True))
            found = score(trial)
            taken = power * (found - scores) < slack
            points[taken], scores[taken] = trial[taken], found[taken]
            self.pace = float(np.clip(self.pace * np.exp(taken.mean() - _AIM), 0.3, 1.5))
            if count and taken.mean() < _HOPELESS:
                return None
            recalled = float(np.diag(np.corrcoef(start.T, points.T), d).max())
            if recalled < memory:
                break
        return recalled
