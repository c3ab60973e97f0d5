"""A Gaussian mixture shaped like a cloud of points, for proposing more of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prof_hm.core.arrays import Floats, Ints

_MOST_COMPONENTS, _MOST_POINTS = 8, 1500
"""More of either would cost more in fitting than they save in moves."""
_LEAST_GAIN = 0.05
"""In log density for each point. A split that gains less makes proposals no better."""
_SHAPE_POINTS = 3
"""For each parameter. A covariance from this many points is as good a guess as another mode's."""
_PATCHES, _PATCH_POINTS, _PATCH_SHARE = 2, 5, 0.07
"""Patches to add; the points that give each its centre and size, few enough to be of one small
mode; and the share of each, which is what it wastes where there is no such mode."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Component k is ``means[k] + roots[k] @ z`` for standard normal z, with ``shares[k]``."""

    shares: Floats
    means: Floats
    roots: Floats

    @classmethod
    def of(cls, clouds: list[Floats]) -> Mixture:
        """Give each cloud a component."""
        roots = np.array([np.linalg.cholesky(spread(cloud)) for cloud in clouds])
        sizes = np.array([len(cloud) for cloud in clouds])
        means = np.array([cloud.mean(axis=0) for cloud in clouds])
        return cls(sizes / sizes.sum(), means, roots)

    @classmethod
    def fit(cls, points: Floats) -> Mixture:
        """Split the points in two, again and again, while that describes them clearly better."""
        done: list[Floats] = []
        waiting = [points[:: 1 + len(points) // _MOST_POINTS]]
        while waiting:
            cloud = waiting.pop(0)
            halves = _split(cloud) if len(done) + len(waiting) + 2 <= _MOST_COMPONENTS else None
            (waiting if halves else done).extend(halves or [cloud])
        return cls.of(done)

    def steadied(self, count: int) -> Mixture:
        """Draw the components that few of ``count`` points gave towards the largest one's shape."""
        main, d = self.shares.argmax(), self.means.shape[1]
        own = self.roots @ self.roots.swapaxes(1, 2)
        size = ((self.whiteners[main] @ self.roots) ** 2).sum(axis=(1, 2), keepdims=True) / d
        weight = self.shares[:, None, None] * count / (_SHAPE_POINTS * d)
        roots = np.linalg.cholesky((weight * own + size * own[main]) / (weight + 1))
        return Mixture(self.shares, self.means, roots.astype(float))

    def patched(self, points: Floats, log_density: Floats) -> Mixture:
        """Add small components where the points' own density most exceeds the mixture's.

        A mode with few points gets none from `fit`, so they would never move, and die out. A patch
        has the shape of the nearest component, and the size of the points around it.
        """
        found, (points, first) = self, np.unique(points, axis=0, return_index=True)
        whitened = self.whitened(points)
        for _ in range(_PATCHES * (len(points) > _PATCH_POINTS)):
            worst = (log_density[first] - found.log_density(points)).argmax()
            k = self.log_terms(whitened)[:, worst].argmax()
            near = np.argsort(((whitened[k] - whitened[k, worst]) ** 2).sum(axis=1))[:_PATCH_POINTS]
            # The nearest points lie closer together than most of their mode, so it is widened.
            size = 1.2 * np.sqrt(whitened[k, near].var(axis=0, ddof=1).mean())
            found = Mixture(
                np.append(found.shares * (1 - _PATCH_SHARE), _PATCH_SHARE),
                np.vstack([found.means, points[near].mean(axis=0)]),
                np.vstack([found.roots, size * self.roots[k : k + 1]]),
            )
        return found

    @cached_property
    def whiteners(self) -> Floats:
        return np.linalg.inv(self.roots).astype(float)

    def whitened(self, points: Floats) -> Floats:
        """Return z for each component: components by points by parameters."""
        return (points - self.means[:, None]) @ self.whiteners.swapaxes(1, 2)

    def log_terms(self, whitened: Floats) -> Floats:
        """Return the log of each component's share times its density, less a constant."""
        log_size = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        return (np.log(self.shares) - log_size)[:, None] - (whitened**2).sum(axis=2) / 2

    def log_density(self, points: Floats) -> Floats:
        return np.logaddexp.reduce(self.log_terms(self.whitened(points)), axis=0)

    def place(self, component: Ints, z: Floats) -> Floats:
        """Undo the whitening of each row in its own component."""
        points = np.empty_like(z)
        for k, (mean, root) in enumerate(zip(self.means, self.roots, strict=True)):
            points[component == k] = mean + z[component == k] @ root.T
        return points

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        component = rng.choice(len(self.shares), count, p=self.shares)
        return self.place(component, rng.standard_normal((count, self.means.shape[1])))


def spread(cloud: Floats) -> Floats:
    """Return a covariance that is positive even for few or repeated points."""
    n, d = cloud.shape
    centred = cloud - cloud.mean(axis=0)
    covariance = centred.T @ centred / max(n - 1, 1)
    guard = 1e-9 if n > 2 * d else 0.1
    return covariance + np.diag(guard * np.diag(covariance) + 1e-26)


def log_size(cloud: Floats) -> float:
    """Return the logarithm of a cloud's volume, but for a constant."""
    return float(np.linalg.slogdet(spread(cloud))[1] / 2)


def whitener(cloud: Floats) -> Floats:
    """Return W such that ``cloud @ W`` has the same spread in every direction."""
    return np.linalg.inv(np.linalg.cholesky(spread(cloud))).T


def _split(cloud: Floats) -> list[Floats] | None:
    """Return the best two halves, if each is worth its own mean and covariance."""
    n, d = cloud.shape
    fewest = 2 * d + 6
    if n < 2 * fewest:
        return None
    whole = Mixture.of([cloud])
    z = whole.whitened(cloud)[0]
    # Islands and bends show along a parameter, the longest axis, or the direction of most skew.
    centred = cloud - cloud.mean(axis=0)
    longest = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    views = np.column_stack([centred, longest, z @ (z.T @ (z**2).sum(axis=1))])
    ordered = np.sort(views, axis=0)
    count = np.arange(fewest, n - fewest + 1)[:, None]
    below = np.cumsum(ordered, axis=0)[fewest - 1 : n - fewest]
    explained = below**2 * n / (count * (n - count)) / ((views**2).sum(axis=0) + 1e-300)
    # A direction along which the others are not linear: the square of it is still correlated.
    squares = views**2 - (views**2).mean(axis=0)
    bent = ((z.T @ squares) ** 2).sum(axis=0) / ((squares**2).sum(axis=0) + 1e-300)
    best, most = None, 0.0
    for view in sorted({int(explained.max(axis=0).argmax()), int(bent.argmax())}):
        side = views[:, view] <= ordered[fewest - 1 + explained[:, view].argmax(), view]
        for _ in range(2):
            if not fewest <= side.sum() <= n - fewest:
                break
            halves = [cloud[side], cloud[~side]]
            both = Mixture.of(halves)
            terms = both.log_terms(both.whitened(cloud))
            gain = (np.logaddexp(*terms) - whole.log_density(cloud)).sum()
            # Fitted points flatter a covariance, and the more so the fewer they are.
            gain -= (
                sum(d * (d + 3) / 2 * len(h) / (len(h) - d - 2) for h in halves) + _LEAST_GAIN * n
            )
            if gain > most:
                best, most = halves, gain
            side = terms[0] > terms[1]
    return best
