from dataclasses import replace

import known_regions as known
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from prof_hm.core.lattice import Lattice
from prof_hm.core.parallel import using
from prof_hm.sampling.sketch import Sketch
from prof_hm.sampling.subset import Population, StalledError, draw, narrow
from prof_hm.sampling.walls import Walls


def sampled(walls, dimension, seed=0, particles=600, **more):
    rng = np.random.default_rng(seed)
    return narrow(rng, walls, Population.of_cube(rng, particles, dimension), **more)


def assert_volume(found, volume):
    assert abs(np.log(found.volume / volume)) < 3.5 * found.log_variance**0.5 < 0.5


@pytest.mark.slow
def test_errors_describe_the_scatter_between_seeds():
    region = known.corner(4, 1e-4)
    found = [sampled(region.walls, 4, seed, 300) for seed in range(20)]
    pulls = np.array([np.log(x.volume / region.volume) / x.log_variance**0.5 for x in found])
    assert abs(pulls.mean()) < 0.6
    assert 0.3 < pulls.std() < 1.3


def test_a_wrong_sketch_biases_nothing(monkeypatch):
    fit, region = Sketch.fit, known.ellipsoid(4, 1e-4)

    def too_tight(*arguments):
        found = fit(*arguments)
        return found and replace(found, limits=0.85 * found.limits)

    monkeypatch.setattr(Sketch, "fit", too_tight)
    found = sampled(region.walls, 4, particles=3000)
    assert_volume(found, region.volume)
    assert region.unevenness(found.points) < 0.045


def test_a_sketch_has_the_slopes_of_its_heights():
    rng = np.random.default_rng(0)
    points = rng.random((800, 3))
    values = np.log(points + 0.05) @ rng.normal(size=(3, 4)) + np.sin(
        5 * points[:, :1] * points[:, 1:2]
    )
    sketch = Sketch.fit(Walls(None), 1.0, points, [values.astype("f4")], 0.3 * np.eye(3))
    assert sketch.terms.bend
    assert len(sketch.terms.knots)
    x, step = 0.2 + 0.6 * points[:50], 3e-3
    slopes = [(sketch.height(x + e) - sketch.height(x - e)) / (2 * step) for e in step * np.eye(3)]
    assert_allclose(sketch.slope(x), np.transpose(slopes), atol=0.05 * np.abs(slopes).max())


@pytest.mark.parametrize("floor", [0.0, 1.5], ids=["beside-another", "behind-a-false-minimum"])
def test_a_known_island_that_the_levels_miss_gets_its_share(floor):
    def values(x):
        hidden, wide = (np.abs(x - centre).max(axis=1) / 0.02 for centre in (0.1, 0.7))
        return [np.where(hidden <= 1, hidden, np.maximum(wide, floor))[:, None]]

    inside = 0.1 + np.random.default_rng(1).uniform(-0.01, 0.01, (50, 4))
    found = sampled(Walls(values), 4, known=[inside])
    assert_volume(found, 0.04**4 * (1 if floor else 2))
    assert (found.points[:, 0] < 0.5).mean() == pytest.approx(1 if floor else 0.5, abs=0.08)
    if floor:
        with pytest.raises(StalledError):
            sampled(Walls(values), 4)


def test_levels_that_fall_too_slowly_give_way_to_a_known_part():
    calls = []

    def values(x):
        near, far = ((x - centre) / 0.05 for centre in (0.1, 0.6))
        slow = 2 * np.abs(far).max(axis=1, keepdims=True) ** 0.05  # passes in 1e-56 of the cube
        return [np.where(np.abs(near).max(axis=1, keepdims=True) <= 1, near, slow)]

    inside = 0.1 + np.random.default_rng(1).uniform(-0.02, 0.02, (100, 8))
    found = sampled(Walls(values), 8, known=[inside], progress=lambda *a: calls.append(a))
    assert_volume(found, 0.1**8)
    assert len(calls) < 15


def test_a_sketch_has_as_many_walls_as_shape_the_region():
    rng = np.random.default_rng(0)
    normals, points = rng.standard_normal((20, 600)), rng.standard_normal((3000, 20))
    values = (points @ (normals / np.linalg.norm(normals, axis=0)) / 3.3).astype("f4")
    walls, unit = Walls(None), 0.5 + points / 100
    sketch = Sketch.fit(walls, 1.0, unit, [values], 0.01 * np.eye(20))
    assert (sketch.height(unit[walls.scores([values]) > 1]) > 0.3).mean() > 0.9
    assert len(sketch.coefficients) == 20  # the patterns of which all those walls are made


def test_a_sketch_keeps_a_wall_that_is_far_thinner_than_its_rise():
    unit = np.random.default_rng(0).random((500, 3))
    unit[:, 0] = 0.5 + 1e-5 * (2 * unit[:, 0] - 1)
    values = ((unit[:, :1] - 0.5) / 1e-5).astype("f4")
    sketch = Sketch.fit(Walls(None), 1.0, unit, [values], 0.3 * np.eye(3))
    assert_allclose(
        sketch.mixing @ sketch.coefficients @ sketch.terms.at(unit), values.T, atol=0.01
    )


def test_whole_values_get_the_shares_of_their_volumes():
    lattice = Lattice({0: np.array([0.0, 0.5, 1.0])})

    def values(x):
        switch, *rest = lattice.snap(x).T
        return [
            (np.transpose(rest) - 0.3 - 0.4 * switch[:, None]) / (0.02 + 0.02 * switch[:, None])
        ]

    found, sides = (
        sampled(Walls(values, lattice=lattice), 4, particles=1000),
        np.r_[0.04, 0.06, 0.08],
    )
    assert_volume(found, (sides**3).mean())
    shares = np.bincount((3 * found.points[:, 0]).astype(int)) / 1000
    assert_allclose(shares, sides**3 / (sides**3).sum(), atol=0.05)


@pytest.mark.parametrize("half", [0.02, 0.19])
def test_a_later_test_narrows_what_the_first_left(half):
    def values(x):
        return [(x[:, :3] - 0.5) / 0.2, np.tile((x[:, 1:3] - 0.5) / half, 2)]

    first = sampled(Walls(lambda x: values(x)[:1]), 4)
    found = narrow(np.random.default_rng(1), Walls(values, (1, 2)), first)
    assert_volume(found, 0.4 * (2 * half) ** 2)
    assert found.volume < first.volume


def test_the_cores_change_nothing():
    found, region = [], known.banana(4, 1e-4)
    for jobs in (1, 2):
        with using(jobs):
            population = sampled(region.walls, 4)
            found.append(draw(np.random.default_rng(0), region.walls, population, 900))
    assert_array_equal(*found)


def test_a_known_point_brings_back_the_whole_of_a_part_that_the_levels_lose():
    """The second island is steep, so it has no share of any higher level."""

    def values(x):
        wide, steep = ((x - centre) / 0.05 for centre in (0.3, 0.7))
        near = np.abs(steep).max(axis=1, keepdims=True) <= 1
        return [np.where(near, steep, wide)]

    speck = 0.7 + np.random.default_rng(1).uniform(-0.005, 0.005, (100, 10))  # 1e-10 of its island
    found = sampled(Walls(values), 10, known=[speck])
    assert_volume(found, 2 * 0.1**10)
    assert (found.points[:, 0] > 0.5).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.slow
def test_a_curved_valley_in_many_parameters_keeps_its_ends():
    region = known.banana(25, 1e-15)
    found = [sampled(region.walls, 25, seed, particles=1000, affordable=0) for seed in range(5)]
    assert abs(np.median([np.log(x.volume / region.volume) for x in found])) < 0.1
    counts = [np.histogram(x.points[:, 0], 4, (0.05, 0.95))[0] for x in found]
    assert_allclose(np.median(counts, axis=0), 250, atol=40)
