from dataclasses import replace

import numpy as np
import pytest

from prof_hm.sampling import subset
from prof_hm.sampling.approach import approach
from prof_hm.sampling.walls import Walls

D, HALF = 10, 0.01


def two_valleys(x):
    """Boxes about 0.2 and 0.8 in the first parameter, of which the steeper is a third as wide."""
    y = (x - 0.4) / HALF
    y[:, 0] = (x[:, 0] - 0.2) * (x[:, 0] - 0.8) / 0.6 * (1 + (x[:, 0] - 0.2) / 0.3) / HALF
    return [y]


def test_modes_and_volume_are_right_after_an_approach(monkeypatch):
    rng, arrived = np.random.default_rng(0), []
    monkeypatch.setattr(subset, "approach", lambda *a: arrived.append(approach(*a)) or arrived[0])
    walls = replace(Walls(two_valleys), rough=Walls(lambda x: [1.02 * two_valleys(x)[0]]))
    found = subset.narrow(rng, walls, subset.Population.of_cube(rng, 1000, D))
    assert arrived[0] is not None
    true = (2 * HALF) ** D * 4 / 3
    assert abs(np.log(found.volume / true)) < 3 * found.log_variance**0.5 < 0.3
    assert (found.points[:, 0] > 0.5).mean() == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("ignorant", [False, True])
def test_only_an_error_that_lets_distant_points_pass_forbids_the_rough_way(ignorant):
    """The error grows with the distance, so far scores level off: about 3, or at 1 by one side."""

    def plain(x):
        return [(x - 0.4) / HALF]

    def values(x):
        far = np.abs(y := plain(x)[0]).max(axis=1, keepdims=True)
        return [y / np.maximum(far / (0.8 + 9 * x[:, :1] if ignorant else 3 + x[:, :1] / 3), 1)]

    rng, walls = np.random.default_rng(0), Walls(values, rough=Walls(plain))
    found = subset.narrow(rng, walls, subset.Population.of_cube(rng, 600, D))
    true = 0.2 / 9 if ignorant else (2 * HALF) ** D
    assert abs(np.log(found.volume / true)) < 3 * found.log_variance**0.5 < 0.5


def test_an_approach_is_given_up_if_a_valley_stays_high():
    def values(x):
        return [np.column_stack([*two_valleys(x), 5 * (x[:, 0] > 0.5)])]

    rng = np.random.default_rng(0)
    assert approach(rng, Walls(values), rng.random((300, D)), 2.0) is None
