import numpy as np
import pytest

from prof_hm.sampling.modes import find_modes
from prof_hm.sampling.walls import Walls


@pytest.mark.parametrize(("gap", "shares"), [(0.03, [0.7, 0.3]), (-0.03, [1.0])])
def test_a_thin_gap_between_the_tested_places_parts_two_modes(gap, shares):
    """One smooth wall rises just above 1 in a slab of this width, or stays just below."""
    tested = []

    def values(x):
        tested.append(len(x))
        return [np.column_stack([1 + np.sign(gap) * gap**2 / 4 - (x[:, 0] - 0.3) ** 2, x - 0.5])]

    rng, walls = np.random.default_rng(0), Walls(values)
    points = rng.random((1000, 12))
    points = points[walls.score(points) <= 1]
    found = find_modes(rng, walls, points)
    assert np.bincount(found) / len(found) == pytest.approx(shares, abs=0.04)
    if gap < 0:
        assert sum(tested) < 4500  # every place of every path would take 10,000
