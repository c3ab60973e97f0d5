import known_regions as known
import numpy as np
import pytest

from prof_hm.sampling.modes import find_modes
from prof_hm.sampling.subset import Population, draw, narrow


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "region",
    [
        known.ellipsoid(3, 1e-3),
        known.ellipsoid(20, 1e-15),
        known.brick(10, 1e-9),
        known.plate(8, 1e-15),
        known.corner(8, 1e-9),
        known.banana(2, 1e-3),
        known.banana(8, 1e-7),
        known.islands(12, 1e-9, 0.1),
        known.archipelago(6, 1e-5),
    ],
    ids=lambda r: f"{r.name}-{r.dimension}",
)
def test_volume_uniformity_and_modes_of_known_regions(region, rng):
    population = narrow(rng, region.walls, Population.of_cube(rng, 1000, region.dimension))
    assert abs(np.log(population.volume / region.volume)) < 3 * population.log_variance**0.5 < 0.3
    points = draw(rng, region.walls, population, 3000)
    assert len(np.unique(points, axis=0)) == 3000
    assert region.unevenness(points) < 0.04  # 2,400 independent points pass 999 times in 1,000
    shares = np.bincount(find_modes(rng, region.walls, points[:1000])) / 1000
    assert shares == pytest.approx(region.shares, abs=0.05)
