"""Regions of the unit cube whose volume, islands and uniform distribution are known exactly.

python benchmarks/known_regions.py shapes|matches [SEEDS]
python benchmarks/known_regions.py real SEEDS IFILE DATA WEIGHTS
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import kstest
from toys import Toy

import prof_hm
from prof_hm.core.arrays import Floats
from prof_hm.core.histogram import histograms_of
from prof_hm.core.parallel import parallel_map
from prof_hm.core.target import Reference
from prof_hm.sampling.subset import Population, draw, narrow
from prof_hm.sampling.walls import Walls


@dataclass(frozen=True)
class Known:
    """The largest size among the ``values`` is at most 1 inside. Its ``power``, which is the
    dimension unless given, is uniform over uniform points."""

    name: str
    dimension: int
    volume: float
    shares: tuple[float, ...]
    values: Callable[[Floats], Floats]
    power: int = 0

    @property
    def walls(self) -> Walls:
        return Walls(lambda x: [np.column_stack([self.values(x)])])

    def score(self, points: Floats, level: float = np.inf) -> Floats:
        return np.abs(np.column_stack([self.values(points)])).max(axis=1)

    def unevenness(self, points: Floats) -> float:
        """Return the Kolmogorov-Smirnov distance of some points' scores from uniform points'."""
        return float(kstest(self.score(points) ** (self.power or self.dimension), "uniform")[0])


def _ball_radius(d: int, volume: float) -> float:
    return float((volume * math.gamma(d / 2 + 1) / math.pi ** (d / 2)) ** (1 / d))


def _turn(d: int) -> Floats:
    return np.linalg.qr(np.random.default_rng(d).normal(size=(d, d)))[0]


def ellipsoid(d: int, volume: float) -> Known:
    """A tilted ellipsoid, whose axes differ by as much as the cube has room for."""
    r = _ball_radius(d, volume)
    axes = r * min(0.49 / r, 10.0) ** np.linspace(-1, 1, d)
    turn = _turn(d)
    return Known(
        "ellipsoid", d, volume, (1.0,), lambda x: np.linalg.norm((x - 0.5) @ turn / axes, axis=1)
    )


def brick(d: int, volume: float) -> Known:
    """A box with unequal sides, which is what a maximum over bins gives."""
    share = np.linspace(0.2, 1.8, d)
    half = volume ** (share / share.sum()) / 2
    return Known("brick", d, volume, (1.0,), lambda x: (x - 0.5) / half)


def plate(d: int, volume: float) -> Known:
    """A tilted box, a thousand times thinner in three directions than in the others."""
    half = np.r_[np.full(3, 1e-3), np.ones(d - 3)]
    half, turn = half * (volume / (2 * half).prod()) ** (1 / d), _turn(d)
    assert (np.abs(turn) @ half).max() < 0.5
    return Known("plate", d, volume, (1.0,), lambda x: (x - 0.5) @ turn / half)


def corner(d: int, volume: float) -> Known:
    """A simplex in a corner of the cube, nearly all of whose walls are the cube's."""
    sides = np.geomspace(0.5, 2, d) * (volume * math.factorial(d)) ** (1 / d)
    assert sides.max() <= 1
    return Known("corner", d, volume, (1.0,), lambda x: x @ (1 / sides))


def shell(d: int, volume: float) -> Known:
    """The outer hundredth of the volume of a ball, which is thin and curved in every direction."""
    r = _ball_radius(d, 100 * volume)
    assert r < 0.5

    def values(x: Floats) -> Floats:
        inside = (np.linalg.norm(x - 0.5, axis=1) / r) ** d
        return np.where(inside < 1, inside - 0.995, np.log(inside) + 0.005) / 0.005

    return Known("shell", d, volume, (1.0,), values, 1)


def banana(d: int, volume: float) -> Known:
    """A long thin box bent along a parabola. A shear keeps the volume."""
    thin = min(0.01, volume ** (1 / (d - 1)))
    sides = np.r_[0.9, thin, np.full(d - 2, (volume / 0.9 / thin) ** (1 / max(d - 2, 1)))]

    def values(x: Floats) -> Floats:
        y = x - 0.5
        y[:, 1] -= 3 * y[:, 0] ** 2 - 0.3
        return y / sides * 2

    return Known("banana", d, float(sides.prod()), (1.0,), values)


def islands(d: int, volume: float, share: float) -> Known:
    """Two balls, apart along the first parameter only; one holds ``share`` of the volume."""
    radii = [_ball_radius(d, volume * s) for s in (1 - share, share)]
    centres = [np.r_[x, np.full(d - 1, 0.5)] for x in (0.25, 0.75)]
    assert max(radii) < 0.24

    def radius(x: Floats) -> Floats:
        return np.min(
            [np.linalg.norm(x - c, axis=1) / r for c, r in zip(centres, radii, strict=True)], axis=0
        )

    return Known("islands", d, volume, (1 - share, share), radius)


def archipelago(d: int, volume: float) -> Known:
    """Four boxes, one for each sign of the first two parameters about the centre."""
    half = (volume / 4) ** (1 / d) / 2
    assert half < 0.2

    def values(x: Floats) -> Floats:
        y = x - 0.5
        y[:, :2] = np.abs(y[:, :2]) - 0.27
        return y / half

    return Known("archipelago", d, volume, (0.25,) * 4, values)


def _row(name: str, d: int, volume: float, trials: list[tuple[float, ...]]) -> str:
    found, error, cpu, *more = np.transpose(trials)
    pulls = np.log(found / volume) / error
    return (
        f"{name:11} d={d:2} {volume:.0e}: estimate / truth {np.round(found / volume, 2)}, error "
        f"{error.mean():.0%}, pulls {pulls.round(1)}, {cpu.mean():.1f} CPU s"
        + "".join(f", KS {x.max():.3f}" for x in more)
    )


def shapes(seeds: int) -> None:
    """The sampler by itself, with the 1,000 particles that a costly emulator gets."""
    cases = [ellipsoid(3, 1e-3), ellipsoid(30, 1e-25), brick(30, 1e-3), brick(30, 1e-25)]
    cases += [plate(15, 1e-22), corner(15, 1e-18), shell(10, 1e-9), banana(2, 1e-3)]
    cases += [banana(25, 1e-15), islands(12, 1e-9, 0.1), islands(25, 1e-21, 0.3)]
    for region in [*cases, archipelago(20, 1e-12)]:

        def one(seed: int, region: Known = region) -> tuple[float, ...]:
            rng, start = np.random.default_rng(seed), time.process_time()
            found = narrow(rng, region.walls, Population.of_cube(rng, 1000, region.dimension))
            uneven = region.unevenness(draw(rng, region.walls, found, 1000))
            return found.volume, found.log_variance**0.5, time.process_time() - start, uneven

        trials = list(parallel_map(one, range(seeds)))
        print(_row(region.name, region.dimension, region.volume, trials), flush=True)


def chain(d: int, volume: float, runs: int) -> tuple[prof_hm.Model, prof_hm.Target]:
    """Return an emulator of a generator without noise, and data that leave ``volume`` at a cutoff
    of 3. Each bin is one parameter, bent by the one before, which keeps volumes."""

    def bins(x: Floats) -> Floats:
        y = 1 + x
        y[:, 1:] += 0.4 * (x[:, :-1] - 0.3) ** 2
        return y

    model = prof_hm.train(Toy(bins, d, 1, noise=1e-6).runs(np.random.default_rng(d), runs))
    volume *= model.space.width.prod()  # the runs span a little less than the cube
    share = np.linspace(0.7, 1.3, d)
    value, error = bins(np.full((1, d), 0.5))[0], volume ** (share / share.sum()) / 6
    return model, prof_hm.target(model, Reference(histograms_of(model.binning, value, error)))


def matches(seeds: int) -> None:
    """Regions made by the default emulator and `match`."""
    for d, volume in [(5, 1e-3), (12, 1e-10), (20, 1e-18), (30, 1e-25)]:
        pair = chain(d, volume, 100)

        def one(seed: int, pair: tuple[prof_hm.Model, prof_hm.Target] = pair) -> tuple[float, ...]:
            start = time.process_time()
            found = prof_hm.match(*pair, cutoff=3, discrepancy="0%", seed=seed)
            return found.volume, found.volume_error / found.volume, time.process_time() - start

        print(_row("chain", d, volume, list(parallel_map(one, range(seeds)))), flush=True)


def real(seeds: int, ipol: str, data: str, weights: str) -> None:
    """The default match to measurements, whose seeds have to agree though no truth is known."""
    model = prof_hm.load_ipol(ipol)
    target = prof_hm.target(model, data, weights)
    for seed in range(seeds):
        start, found = time.process_time(), prof_hm.match(model, target, seed=seed)
        cpu = time.process_time() - start
        print(f"{found.volume:.2e} +- {found.volume_error:.1e}, {cpu:.0f} CPU s")


if __name__ == "__main__":
    globals()[sys.argv[1]](int([*sys.argv, 3][2]), *sys.argv[3:])
