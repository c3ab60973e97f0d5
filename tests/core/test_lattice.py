"""Allowed values in unit coordinates, and the search over their combinations."""

from itertools import product

import numpy as np
import pytest

from prof_hm.core.space import Space


def space_of(*levels):
    names = tuple(f"p{i}" for i in range(len(levels)))
    low, high = (np.array([x[end] for x in levels], dtype=float) for end in (0, -1))
    return Space(names, low, high, levels=dict(zip(names, map(tuple, levels), strict=True)))


@pytest.mark.parametrize("seed", range(10))
def test_values_own_equal_slices_and_come_back_exactly(seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.choice(np.arange(-50, 400), rng.integers(2, 9), replace=False)).tolist()
    space, cube = space_of(values), (np.arange(840)[:, None] + rng.random()) / 840
    unit = space.lattice.snap(cube)
    found, counts = np.unique(space.from_unit(unit), return_counts=True)
    assert found.tolist() == values
    assert set(counts) == {840 // len(values)}
    assert np.array_equal(space.lattice.snap(unit), unit)
    assert np.array_equal(space.lattice.snap(space.lattice.scatter(rng, unit)), unit)


@pytest.mark.parametrize("seed", range(5))
def test_few_combinations_are_all_tried(seed):
    space = space_of((0, 1), (0, 1), (0, 1, 4), (2, 3, 4, 5))
    costs = np.random.default_rng(seed).random((2, 2, 3, 4))
    ends = space.lattice.search(
        lambda x: (costs[space.lattice.combination(x)], x), np.zeros((1, 4))
    )
    assert [cost for cost, _ in ends] == np.sort(costs, axis=None).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_twelve_coupled_switches_need_few_of_their_combinations(seed):
    rng, lattice, calls = np.random.default_rng(seed), space_of(*[(0, 1)] * 12).lattice, []
    effect = rng.normal(size=(12, 30)) + rng.normal(size=30)
    data = rng.integers(2, size=12) @ effect + rng.normal(size=30)

    def fit(x):
        calls.append(x)
        return ((x @ effect - data) ** 2).sum(), x

    every = np.array(list(product((0, 1), repeat=12)))
    best = every[((every @ effect - data) ** 2).sum(axis=1).argmin()]
    assert lattice.search(fit, rng.random((8, 12)))[0][1].tolist() == best.tolist()
    assert len(calls) < 400


def test_a_count_is_found_among_thousands_of_values():
    space = space_of(range(1, 5001), range(100))
    aim = space.to_unit(np.array([3217.4, 41.7]))
    ends = space.lattice.search(lambda x: (((x - aim) ** 2).sum(), x), np.zeros((1, 2)))
    assert space.mapping(space.from_unit(ends[0][1])) == {"p0": 3217, "p1": 42}
