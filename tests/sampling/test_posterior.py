"""The posterior sampler against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm, truncnorm

from prof_hm import FitError
from prof_hm.core.lattice import Lattice
from prof_hm.sampling.posterior import sample_posterior
from prof_hm.sampling.subset import Population


def sampled(log_density, dimension, seed=0, particles=1000, wanted=2000, place=np.copy, **more):
    rng = np.random.default_rng(seed)
    prior = Population.of_cube(rng, particles, dimension)
    return sample_posterior(rng, log_density, place, prior, wanted, **more)


def correlated(dimension):
    """Return a normal of widths 0.001 to 0.03, with a correlation of 0.9 between neighbours."""
    width, i = np.geomspace(0.001, 0.03, dimension), np.arange(dimension)
    covariance = 0.9 ** np.abs(i - i[:, None]) * np.outer(width, width)
    return multivariate_normal(np.linspace(0.3, 0.7, dimension), covariance)


def assert_evidence(found, expected):
    assert abs(found.log_evidence - np.log(expected)) < 3 * found.log_evidence_error < 1.2


@pytest.mark.parametrize("dimension", [1, 6, 23])
def test_the_moments_and_evidence_of_a_correlated_normal(dimension):
    truth = correlated(dimension)
    found = sampled(truth.logpdf, dimension, peak=truth.logpdf(truth.mean))
    width = np.sqrt(np.diag(truth.cov))
    assert found.effective_size >= 2000
    assert not found.notes
    # Four standard errors of 2,000 independent points.
    assert_allclose((found.points.mean(axis=0) - truth.mean) / width, 0, atol=0.09)
    assert_allclose((np.cov(found.points.T) - truth.cov) / np.outer(width, width), 0, atol=0.13)
    assert_allclose(found.log_density, truth.logpdf(found.points))
    assert_evidence(found, 1)


def test_a_normal_that_bounds_cut():
    mean, width = np.array([-0.02, 3.0, 4.0]), np.array([0.01, 0.2, 0.5])
    low, high = np.array([0.0, -5, 1]), np.array([1.0, 3, 9])
    found = sampled(
        lambda x: norm.logpdf(x, mean, width).sum(axis=1), 3, place=lambda x: low + x * (high - low)
    )
    truth = truncnorm((low - mean) / width, (high - mean) / width, mean, width)
    assert_allclose((found.points.mean(axis=0) - truth.mean()) / truth.std(), 0, atol=0.09)
    assert_allclose(found.points.std(axis=0), truth.std(), rtol=0.1)
    assert_evidence(found, norm.sf(2) * 0.5 / np.prod(high - low))


@pytest.mark.parametrize(("share", "seed"), [(0.5, 0), (0.5, 1), (0.5, 2), (0.1, 3), (0.9, 4)])
def test_two_modes_of_other_widths_keep_their_shares(share, seed):
    # Until the last steps the narrow mode has a 32nd of the particles, whatever its share.
    def log_density(x):
        narrow, wide = (norm.logpdf(x, *mode).sum(axis=1) for mode in ((0.25, 0.01), (0.7, 0.02)))
        return np.logaddexp(np.log(share) + narrow, np.log(1 - share) + wide)

    found = sampled(log_density, 5, seed)
    error = np.sqrt(share * (1 - share) / found.effective_size)
    assert (found.points[:, 0] < 0.5).mean() == pytest.approx(share, abs=4 * error)
    assert_evidence(found, 1)


def test_unevenly_spaced_whole_values_have_equal_priors():
    values, odds = np.array([0, 0.1, 1]), np.array([0.2, 0.5, 0.3])

    def log_density(x):
        own = np.searchsorted(values, x[:, 0])
        return np.log(odds[own]) + norm.logpdf(x[:, 1], 0.2 + 0.3 * own, 0.01)

    found = sampled(log_density, 2, place=Lattice({0: values}).snap)
    assert_allclose((found.points[:, :1] == values).mean(axis=0), odds, atol=0.045)
    assert_evidence(found, 1 / 3)


def test_the_stated_errors_are_the_scatter_between_seeds():
    truth = correlated(4)
    runs = [sampled(truth.logpdf, 4, seed, particles=300, wanted=300) for seed in range(24)]
    evidence = np.array([x.log_evidence / x.log_evidence_error for x in runs])
    means = np.array([(x.points.mean(axis=0) - truth.mean) * x.effective_size**0.5 for x in runs])
    # The root mean square of 24 pulls scatters by 0.15.
    assert 0.5 < np.sqrt(np.mean(evidence**2)) < 1.4
    assert 0.5 < np.sqrt(np.mean(means**2 / np.diag(truth.cov))) < 1.4


def test_places_without_a_likelihood_are_avoided_and_none_at_all_is_refused():
    found = sampled(lambda x: np.select([x[:, 0] < 0.3, x[:, 1] < 0.5], [0, np.nan], -np.inf), 2)
    assert found.points[:, 0].max() < 0.3
    assert_evidence(found, 0.3)
    with pytest.raises(FitError, match="zero nearly everywhere"):
        sampled(lambda x: np.full(len(x), -np.inf), 2)


@pytest.mark.slow
def test_a_missed_peak_and_too_few_samples_are_told():
    # Moves that stop after one sweep leave the copies of a particle alike.
    found = sampled(correlated(23).logpdf, 23, particles=700, wanted=700, peak=200, memory=100)
    few, missed = (note.reason for note in found.notes)
    assert "worth only" in few
    assert "miss the best fit" in missed


@pytest.mark.slow
def test_steered_moves_sample_curved_valleys_with_a_bound_from_fewer_evaluations():
    def parts(x):
        wide = (x[:, :5] - 0.5) / 0.1
        return np.hstack([wide, (x[:, 5:10] - 0.3 - 0.03 * wide**2) / 0.01, x[:, 10:] / 0.05])

    def log_density(x):
        calls.append(len(x))
        return -(parts(x) ** 2).sum(axis=1) / 2

    calls = []
    found = sampled(log_density, 11, particles=500, wanted=1000, parts=parts)
    z = parts(found.points)
    assert not found.notes
    assert found.r_hat.max() < 1.02
    assert_allclose(z.mean(axis=0), [0] * 10 + [np.sqrt(2 / np.pi)], atol=0.13)
    assert_allclose((z**2).mean(axis=0), 1, atol=0.18)
    assert_evidence(found, (2 * np.pi) ** 5.5 * 0.1**5 * 0.01**5 * 0.05 / 2)
    assert sum(calls) < 150_000
