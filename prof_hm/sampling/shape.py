"""A density that resembles a cloud of points in the unit cube, for proposals and draws."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from prof_hm.core.arrays import Bools, Floats, ratio
from prof_hm.sampling.mixture import Mixture, spread, whitener

_JUMP_SHARE = 0.25
"""Of the shaped moves, those that may change component, and so keep the modes' shares right."""
_RIDGE = 0.1
"""A parameter lies along a ridge if the others explain all but this share of its variance.
Normal coordinates suit one that reaches a wall, but would bend a thin, straight ridge."""
_BENT = 0.5
"""A cloud bends along a parameter if the others explain this share of its square's variance."""
_WORTH = 0.3
"""The gain in log density for each point at which a shear is used."""
_CHANCE = 20
"""Over the points, this is a share of a variance that a parabola seldom explains by chance."""


@dataclass(frozen=True, eq=False)
class Shear:
    """A shift of the other parameters by a parabola in one. It keeps volumes, and it straightens a
    curved valley, along which a mixture would need many components and moves would creep."""

    along: int
    coefficients: Floats

    @classmethod
    def of(cls, points: Floats, movable: Bools) -> Shear | None:
        """Return the shear of some ``movable`` parameters that straightens a cloud most, if any."""
        n, d = points.shape
        if n < 4 * d:
            return None
        centred = points - points.mean(axis=0)
        squares = centred**2 - (centred**2).mean(axis=0)
        squares -= centred * ratio((squares * centred).sum(axis=0), (centred**2).sum(axis=0))
        seen = ratio(
            squares.T @ centred @ whitener(points), np.linalg.norm(squares, axis=0)[:, None]
        )
        bent = (seen**2).sum(axis=1) / n
        if bent[i := int(bent.argmax())] < _BENT:
            return None
        powers = np.vander(points[:, i], 3)
        fit = np.linalg.lstsq(powers, centred, rcond=None)[0]
        explained = ratio((powers @ fit).var(axis=0), centred.var(axis=0))
        # A parameter that follows only by chance would be pushed through its walls.
        follows = movable & (explained > _CHANCE / n) & (np.arange(d) != i)
        return cls(i, fit * follows) if follows.any() else None

    def shift(self, points: Floats) -> Floats:
        return np.vander(points[:, self.along], 3) @ self.coefficients

    def slide(self, rng: np.random.Generator, points: Floats, guide: Floats) -> Floats:
        """Step along the parabola by the difference of two guide points."""
        moved, pairs = points.copy(), rng.choice(guide[:, self.along], (2, len(points)))
        moved[:, self.along] += pairs[0] - pairs[1]
        return moved + self.shift(moved) - self.shift(points)


class Shape:
    """A mixture fitted to ``guide``, with ``normal`` coordinates for parameters at a wall, and
    with any ``shear`` taken out.

    It is ``lumpy`` if one normal does not describe the points.
    """

    def __init__(self, guide: Floats) -> None:
        covariance = spread(guide)
        alone = 1 / (np.diag(np.linalg.inv(covariance)) * np.diag(covariance))
        by_wall = np.minimum(guide.min(axis=0), 1 - guide.max(axis=0)) < 0.1 * guide.std(axis=0)
        self.guide, self.normal = guide, by_wall & (alone > _RIDGE)
        self.shear: Shear | None = None
        self.mixture = Mixture.fit(y := self.forth(points := np.unique(guide, axis=0)))
        # Separate modes can look bent too, but then the mixture does as well by itself.
        if shear := Shear.of(points, ~self.normal):
            other = Mixture.fit(straight := y - shear.shift(points))
            if np.mean(other.log_density(straight) - self.mixture.log_density(y)) > _WORTH:
                self.shear, self.mixture = shear, other
        self.lumpy = len(self.mixture.shares) > 1

    def patch(self, points: Floats, log_density: Floats) -> None:
        y = self.forth(points)
        steady = self.mixture.steadied(len(np.unique(self.guide, axis=0)))
        self.mixture = steady.patched(y, log_density - (y[:, self.normal] ** 2).sum(axis=1) / 2)

    def forth(self, points: Floats) -> Floats:
        y = points - self.shear.shift(points) if self.shear else points.copy()
        y[:, self.normal] = ndtri(np.clip(y[:, self.normal], 1e-15, 1 - 1e-15))
        return y

    def log_density(self, y: Floats) -> Floats:
        """Return the mixture's normalised log density in the cube, at points taken `forth`."""
        plain = np.log(2 * np.pi) * (~self.normal).sum()
        return self.mixture.log_density(y) + ((y[:, self.normal] ** 2).sum(axis=1) - plain) / 2

    def log_density_at(self, points: Floats) -> Floats:
        return self.log_density(self.forth(points))

    def back(self, y: Floats) -> Floats:
        points = y.copy()
        points[:, self.normal] = ndtr(y[:, self.normal])
        return points + self.shear.shift(points) if self.shear else points

    def propose(
        self, rng: np.random.Generator, points: Floats, step: Floats
    ) -> tuple[Floats, Floats, Bools]:
        """Return proposals, the fall in log density that each can bear, and which change component.

        The proposal leaves the mixture q unchanged, so the acceptance ratio is that of 1/q.
        """
        y, mixture, rows = self.forth(points), self.mixture, np.arange(len(points))
        whitened = mixture.whitened(y)
        terms = mixture.log_terms(whitened)
        own = (terms + rng.gumbel(size=terms.shape)).argmax(axis=0)
        other = rng.choice(len(terms), len(y), p=mixture.shares)
        component = np.where(rng.random(len(y)) < _JUMP_SHARE, other, own)
        z = np.sqrt(1 - step**2) * whitened[own, rows] + step * rng.standard_normal(y.shape)
        new = mixture.place(component, z)
        log_ratio = np.logaddexp.reduce(terms, axis=0) - mixture.log_density(new)
        log_ratio += (y[:, self.normal] ** 2 - new[:, self.normal] ** 2).sum(axis=1) / 2
        return self.back(new), log_ratio + rng.exponential(size=len(y)), component != own
