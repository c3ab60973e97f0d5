"""A generator that is linear in its parameters, with ranges far from the unit cube."""

from dataclasses import dataclass, replace

import numpy as np
from toys import Toy, grid

import prof_hm
from prof_hm.core.histogram import histograms_of


@dataclass
class Linear:
    """Bins are 100 + slopes @ parameters, in histograms of ``bins`` each, with errors of 1."""

    slopes: np.ndarray
    bins: int
    names: tuple = ()

    def __post_init__(self):
        d = self.slopes.shape[1]
        self.names = self.names or tuple(f"p{i}" for i in range(d))
        self.width = 10.0 ** (np.arange(d) % 3 - 1)
        self.low, self.slopes = 2 * self.width, self.slopes / self.width
        self.truth = self.low + self.width / 2
        toy = Toy(lambda x: self(self.low + self.width * x), d, self.bins, 1e-7)
        runs = toy.runs(np.random.default_rng(0), 10 * d + 20)
        self.runs = replace(runs, parameters=self.names, points=self.low + self.width * runs.points)
        self.model = prof_hm.train(self.runs, prof_hm.Recipe("polynomial", order=1), jobs=1)

    @classmethod
    def random(cls, d, histograms, bins, names=()):
        return cls(np.random.default_rng(d).normal(0, 10, (histograms * bins, d)), bins, names)

    def __call__(self, points):
        return 100 + (points - self.truth) @ self.slopes.T

    def data(self, shift=0.0):
        values = self(self.truth) + shift
        return prof_hm.Reference(histograms_of(self.model.binning, values, np.ones(len(values))))

    def tune(self, shift=0.0, weights=None, **settings):
        target = prof_hm.target(self.model, self.data(shift), weights)
        return prof_hm.tune(self.model, target, starts=1, **settings)

    def at(self, values):
        return self(np.array([values[name] for name in self.names]))

    def band(self, covariance=None):
        if covariance is None:
            covariance = np.linalg.inv(self.slopes.T @ self.slopes)
        return np.sqrt(np.diag(self.slopes @ covariance @ self.slopes.T))


class Exact(prof_hm.SimpleSurrogate):
    def __init__(self, function):
        self.function = function

    def predict(self, points):
        return prof_hm.Prediction.exact(self.function(points))


def exact(function, d):
    """Return a model of the unit cube that has no error."""
    runs = Toy(function, d, noise=1e-7).runs(np.random.default_rng(0), grid(*[7] * d))
    return prof_hm.train_with(runs, lambda *_: Exact(function))


def fitted(model, values, error, weights=None, **settings):
    data = prof_hm.Reference(histograms_of(model.binning, values, np.full(len(values), error)))
    return prof_hm.tune(model, prof_hm.target(model, data, weights), **settings)
