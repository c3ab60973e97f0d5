"""Minimise a score that has kinks, from batches of points alone."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.sampling.mixture import spread

_STALLED = 2e-3
"""A search ends when a dozen generations, and one for each parameter, gain less than this share.
That is far below the noise of a calibrated cutoff."""


def minimise(
    rng: np.random.Generator,
    score: Callable[[Floats], Floats],
    cloud: Floats,
    *,
    enough: float = 0.0,
    box: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, float]:
    """Return the lowest point found and its score, stopping early once that is below ``enough``.

    An evolution strategy with covariance adaptation starts at the cloud's best point, with the
    cloud's shape, and stays in ``box`` or the unit cube.
    """
    d = cloud.shape[1]
    low, high = box or (np.zeros(d), np.ones(d))
    size = 32 + 4 * d
    weights = np.log(size // 4 + 0.5) - np.log(np.arange(1, size // 4 + 1))
    weights /= weights.sum()
    rate = min(0.6, 3 / (weights @ weights) / (d + 4) ** 1.5)
    scores = score(cloud)
    best, least = cloud[scores.argmin()], float(scores.min())
    mean, covariance, path = best, spread(cloud) / (1 + d / 8), np.zeros(d)
    history = [least]
    for _ in range(40 + 5 * d):
        stalled = len(history) > 12 + d and history[-12 - d] - least < _STALLED * abs(least)
        if not np.isfinite(least) or least <= enough or stalled:
            break
        values, vectors = np.linalg.eigh(covariance)
        steps = rng.standard_normal((size, d)) * np.sqrt(np.maximum(values, 0.0)) @ vectors.T
        trial = np.clip(mean + steps, low, high)
        scores = score(trial)
        elite = np.argsort(scores)[: size // 4]
        if scores[elite[0]] < least:
            best, least = trial[elite[0]], float(scores[elite[0]])
        history.append(least)
        elite = elite[np.isfinite(scores[elite])]
        if len(elite) < len(weights):  # mostly outside the earlier waves' region
            mean, covariance = best, covariance / 2
            continue
        moves = trial[elite] - mean
        mean = mean + weights @ moves
        path = 0.7 * path + np.sqrt(0.51 / (weights @ weights)) * (weights @ moves)
        learnt = 0.9 * (moves.T * weights) @ moves + 0.1 * np.outer(path, path)
        covariance = (1 - rate) * covariance + rate * learnt
    return best, least
