"""A Gaussian mixture shaped like a cloud of points, for proposing more of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from prof_hm.core.arrays import Floats, Ints

_MOST_COMPONENTS = 8
_MOST_POINTS = 1500


@dataclass(frozen=True, eq=False)
class Mixture:
    """Component k is ``means[k] + roots[k] @ z`` for standard normal z, with ``shares[k]``."""

    shares: Floats
    means: Floats
    roots: Floats
    whiteners: Floats

    @classmethod
    def of(cls, clouds: list[Floats], widen: float = 1.0) -> Mixture:
        """Give each cloud a component."""
        roots = widen * np.array([np.linalg.cholesky(spread(cloud)) for cloud in clouds])
        sizes = np.array([len(cloud) for cloud in clouds])
        means = np.array([cloud.mean(axis=0) for cloud in clouds])
        return cls(sizes / sizes.sum(), means, roots, np.linalg.inv(roots).astype(float))

    @classmethod
    def fit(cls, points: Floats, widen: float = 1.0) -> Mixture:
        """Split the points in two, again and again, while that describes them clearly better."""
        done: list[Floats] = []
        waiting = [points[:: 1 + len(points) // _MOST_POINTS]]
        while waiting:
            cloud = waiting.pop(0)
            halves = _split(cloud) if len(done) + len(waiting) + 2 <= _MOST_COMPONENTS else None
            (waiting if halves else done).extend(halves or [cloud])
        return cls.of(done, widen)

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
            gain -= sum(d * (d + 3) / 2 * len(h) / (len(h) - d - 2) for h in halves) + 0.05 * n
            if gain > most:
                best, most = halves, gain
            side = terms[0] > terms[1]
    return best
