"""Toy generators with a known truth, shared by the benchmarks and the tests."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import prof_hm
from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.histogram import histograms_of
from prof_hm.core.runs import Runs
from prof_hm.core.target import Reference
from prof_hm.core.variations import Group, Member
from prof_hm.design.in_region import next_design
from prof_hm.formats.parameters import format_parameters


@dataclass(frozen=True)
class Toy:
    """Histograms of ``bins`` bins each, from a function of points in the unit cube.

    A run's noise is ``noise`` times its value, and ``shared`` of that variance is common to all
    bins.
    """

    function: Callable[[Floats], Floats]
    dimension: int
    bins: int = 10
    noise: float = 0.01
    shared: float = 0.0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"p{i}" for i in range(self.dimension))

    @property
    def binning(self) -> Binning:
        count, low = (
            self.function(np.zeros((1, self.dimension))).shape[1] // self.bins,
            np.arange(float(self.bins)),
        )
        return Binning(tuple(Axis(f"/TOY/h{i:03d}", low, low + 1) for i in range(count)))

    def runs(self, rng: np.random.Generator, points: Floats | int) -> Runs:
        x = rng.random((points, self.dimension)) if isinstance(points, int) else points
        mean = self.function(x)
        z = np.sqrt(1 - self.shared) * rng.standard_normal(mean.shape)
        z += np.sqrt(self.shared) * rng.standard_normal((len(x), 1))
        errors, names = self.noise * np.abs(mean), tuple(f"{i:04d}" for i in range(len(x)))
        return Runs(names, self.names, x, self.binning, mean + errors * z, errors)

    def data(
        self, rng: np.random.Generator, truth: Floats, error: float, factor: Floats | float = 1.0
    ) -> Reference:
        """Return a measurement with independent relative errors, of the truth times ``factor``."""
        mean = self.function(np.array([truth]))[0] * factor
        size = error * np.abs(mean)
        return Reference(
            histograms_of(self.binning, mean + size * rng.standard_normal(len(mean)), size)
        )


def smooth(
    dimension: int,
    histograms: int = 4,
    bins: int = 10,
    *,
    bend: float = 0.1,
    active: int | None = None,
    **noise: float,
) -> Toy:
    """Exponentials with ripples. Each histogram has three patterns, of ``active`` parameters
    each."""
    rng, used = np.random.default_rng(dimension), active or dimension
    mask = (np.arange(dimension) - np.arange(3 * histograms)[:, None]) % dimension < used
    slopes, waves = rng.normal(size=(2, 3 * histograms, dimension)) * mask / np.sqrt(used)
    t = np.linspace(-1, 1, bins)
    patterns = np.kron(np.eye(histograms), np.array([np.ones(bins), t, 2 * t**2 - 1]))

    def function(x: Floats) -> Floats:
        latent = 0.5 * (2 * x - 1) @ slopes.T + bend * np.sin(2 * (2 * x - 1) @ waves.T + 0.7)
        return np.exp(latent @ patterns)

    return Toy(function, dimension, bins, **noise)


def grid(*levels: int) -> Floats:
    """Return every combination of so many evenly spaced values of each parameter."""
    axes = np.meshgrid(*(np.linspace(0, 1, count) for count in levels), indexing="ij")
    return np.stack(axes, axis=-1).reshape(-1, len(levels))


def star(dimension: int, count: int) -> Floats:
    """Return points that change one parameter at a time from the centre."""
    steps = np.linspace(-0.5, 0.5, count)[:, None, None] * np.eye(dimension)
    return np.unique(0.5 + steps.reshape(-1, dimension), axis=0)


def with_events(toy: Toy, rng: np.random.Generator, points: Floats, sample: Ints) -> Runs:
    """Return runs that fluctuate alike wherever their ``sample`` of events is the same."""
    runs, mean = toy.runs(rng, points), toy.function(points)
    z = rng.standard_normal((sample.max() + 1, mean.shape[1]))
    return replace(runs, values=mean + runs.errors * z[sample])


def with_variation(runs: Runs, share: Floats, name: str = "scale") -> Runs:
    """Add an up and a down weight that move each bin by ``share`` of its value."""
    group = Group(name, "envelope", "*")
    pair = (
        Member(group, side, runs.points, sign * share * runs.values, True)
        for side, sign in (("down", -1), ("up", 1))
    )
    return replace(runs, variations=(*runs.variations, *pair))


def write_runs(runs: Runs, directory: Path, name: str = "out.yoda") -> Path:
    """Write run directories."""
    for i, run in enumerate(runs.names):
        prof_hm.write_yoda(
            histograms_of(runs.binning, runs.values[i], runs.errors[i]), directory / run / name
        )
        (directory / run / "params.dat").write_text(format_parameters(runs.point(i)))
    return directory


def write_data(data: Reference, directory: Path) -> Path:
    """Write a directory of reference data."""
    prof_hm.write_yoda(
        {p: h.at(f"/REF{p}") for p, h in data.histograms.items()}, directory / "TOY.yoda"
    )
    return directory


def waves(toy: Toy, seed: int, count: int, runs: int, particles: int) -> tuple[list[float], bool]:
    """History-match a toy's own data; return each wave's volume, and whether the truth survives."""
    rng = np.random.default_rng(seed)
    truth = rng.uniform(0.15, 0.85, toy.dimension)
    data, pairs, found = toy.data(rng, truth, 0.02), [], None
    settings = prof_hm.Matching(
        discrepancy=(prof_hm.Discrepancy((0.0,)),), points=4 * runs, particles=particles, seed=seed
    )
    for _ in range(count):
        model = prof_hm.train(toy.runs(rng, next_design(found, runs) if found else runs), jobs=1)
        pairs.append((model, prof_hm.target(model, data)))
        found = prof_hm.match(pairs, settings, jobs=1, done=found.waves if found else ())
    assert found
    return [wave.volume for wave in found.waves], bool(
        found.region.contains(truth)[0]
    ) and not found.empty


def shifted_trial(seed: int, runs: int) -> tuple[Floats, Floats, float]:
    """Tune to data that a coherent systematic has moved by a random amount.

    Return the pulls with the variation, the pulls without, and its share of p0's variance.
    """
    rng, toy = np.random.default_rng(seed), smooth(2, 2, bend=0.0, noise=0.05)
    # The shift looks like a change of p0, so that no poor chi-square gives it away.
    moved, centre = toy.function(np.array([[0.56, 0.5], [0.5, 0.5]]))
    truth, share = rng.uniform(0.3, 0.7, 2), moved / centre - 1
    model = prof_hm.train(with_variation(toy.runs(rng, runs), share), jobs=1)
    data = toy.data(rng, truth, 0.02, 1 + rng.standard_normal() * share)
    search = prof_hm.Search(starts=1)
    fits = [
        prof_hm.tune(m, prof_hm.target(m, data), search=search)
        for m in (model, model.without_variations(["all"]))
    ]
    pulls = [
        (fit.space.vector(fit.parameters) - truth) / fit.space.vector(fit.errors) for fit in fits
    ]
    budget = {cause: next(iter(errors.values())) ** 2 for cause, errors in fits[0].budget.items()}
    return (
        pulls[0],
        pulls[1],
        budget["variation scale"] / sum(budget.values()),
    )
