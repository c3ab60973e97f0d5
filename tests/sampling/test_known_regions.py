import known_regions as known
import numpy as np
import pytest
from scipy.stats import kstest

from prof_hm.sampling.modes import find_modes
from prof_hm.sampling.subset import Population, draw, narrow


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "region",
    [
        known.ellipsoid(3, 1e-3),
        known.ellipsoid(25, 1e-15),
        known.brick(10, 1e-9),
        known.banana(2, 1e-3),
        known.banana(8, 1e-7),
        known.islands(12, 1e-9, 0.5),
        known.islands(12, 1e-9, 0.1),
    ],
    ids=lambda r: f"{r.name}-{r.dimension}-{r.shares[0]}",
)
def test_volume_uniformity_and_modes_of_known_regions(region, rng):
    population = narrow(rng, region.score, Population.of_cube(rng, 4000, region.dimension))
    assert abs(np.log(population.volume / region.volume)) < min(
        np.log(2), 3 * np.sqrt(population.log_variance)
    )
    points = draw(rng, region.score, population, 1000)
    # The points descend from one population, so they are worth fewer independent ones. This is
    # the distance that 600 of those exceed once in a thousand.
    assert kstest(region.score(points) ** region.dimension, "uniform").statistic < 0.08
    assert np.bincount(find_modes(rng, region.score, points)) / 1000 == pytest.approx(
        region.shares, abs=0.05
    )
