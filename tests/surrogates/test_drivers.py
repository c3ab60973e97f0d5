from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import Toy

import prof_hm
from prof_hm.surrogates.blind_spots import blind_spots
from prof_hm.surrogates.combined import Joined, Mapped
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.kernel_slopes import KernelSlopes


def following(noise=0.02, **options):
    """Eight histograms that follow one involved function of six parameters, each in its own way."""
    rng, along = np.random.default_rng(1), np.linspace(-1, 1, 6)
    slope, bend = (np.hstack([a + b * along for a, b in rng.normal(size=(8, 2))]) for _ in "ab")

    def function(x):
        width = (x[:, :1] * (1 + x[:, 1:2] * x[:, 2:3]) + x[:, 3:4] * x[:, 4:5] - x[:, 5:]) / 2
        return np.exp(width * slope + np.sin(4 * width) * bend / 4)

    return Toy(function, 6, 6, noise, **options)


@cache
def trained(seed=0):
    return prof_hm.train(following().runs(np.random.default_rng(seed), 60), jobs=1)


def pulls(model, toy):
    x = np.random.default_rng(5).uniform(0.03, 0.97, (300, toy.dimension))
    found, truth = model.predict(x), toy.function(x)
    return (found.mean / truth - 1) / toy.noise, (found.mean - truth) / np.sqrt(found.variance)


def test_histograms_learn_from_each_other_and_stay_calibrated(monkeypatch):
    models = [trained(), trained(1), trained(2)]  # one scan's miss scatters by a fifth
    miss, pull = np.hstack([pulls(model, following()) for model in models])
    monkeypatch.setattr("prof_hm.surrogates.emulator.drivers._MOST", 0)
    alone = np.array([pulls(prof_hm.train(m.runs, jobs=1), following())[0] for m in models])
    assert miss.std() < 0.8 * alone.std()
    assert 0.6 < (np.abs(pull) < 1).mean() < 0.87


def test_drafts_and_slopes_of_chosen_entries_agree_with_predictions(monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.surrogate._WORTH_SPARING", 0)
    rng, model = np.random.default_rng(0), trained()
    mapped = Mapped(model.surrogate, np.arange(6)[::-1], np.full(6, 0.1), np.full(6, 0.8))
    parts, places = (
        (mapped, model.surrogate.select(np.arange(4))),
        np.split(rng.permutation(52), [48]),
    )
    whole, points = Joined(parts, tuple(places), 52), rng.random((5, 6))
    rows, bins = at = np.nonzero(rng.random((5, 52)) < 0.3)
    found, draft = whole.predict(points), whole.draft(points)
    assert (draft.variance < found.variance).all()
    assert_allclose(draft.variance[at] + draft.missing(*at), found.variance[at], 1e-8)
    slopes = whole.slopes(points, rows, bins, rows >= 0)
    for i, step in enumerate(1e-4 * np.eye(6)):
        up, down = whole.predict(points + step), whole.predict(points - step)
        assert_allclose(slopes.mean[:, i], (up.mean - down.mean)[at] / 2e-4, 1e-4, 1e-6)
        change = (up.variance - down.variance)[at] / 2e-4
        assert_allclose(slopes.variance[:, i], change, atol=1e-4 * np.abs(change).max())


def test_slopes_pass_through_the_drivers():
    whole = trained().surrogate
    surrogate = getattr(whole, "inner", whole).select(np.array([40, 3, 4]))
    assert surrogate.drivers
    x, c = np.array([0.3, 0.8, 1.05, 0.5, 0.1, 0.6]), np.array([1.0, -2.0, 0.5])
    tangent = surrogate.tangent(x)
    found = surrogate.predict(x + 1e-4 * np.vstack([np.zeros(6), np.eye(6), -np.eye(6)]))
    assert_allclose([tangent.mean, tangent.variance], [found.mean[0], found.variance[0]], 1e-6)
    assert_allclose(surrogate.mean(x[None]), found.mean[:1])
    assert_allclose(tangent.jacobian.T, (found.mean[1:7] - found.mean[7:]) / 2e-4, 1e-4, 1e-7)
    by_variance = (found.variance[1:7] - found.variance[7:]) @ c / 2e-4
    assert_allclose(tangent.variance_slope(c), by_variance, atol=1e-4 * np.abs(by_variance).max())


def test_drivers_are_stored():
    prof_hm.save_model(trained(), "ipol.dat")
    x = np.random.default_rng(0).random((5, 6))
    before, after = trained().predict(x), prof_hm.load_ipol("ipol.dat").predict(x)
    assert_allclose([after.mean, after.variance], [before.mean, before.variance], rtol=1e-6)


def test_the_kernels_derivatives_equal_finite_differences():
    rng = np.random.default_rng(0)
    inputs, weight = rng.random((9, 4 + 2)), np.cov(rng.normal(size=(9, 3)))

    def kernel(t):
        return Kernel(np.exp(t[:4]), t[4:8], np.exp(t[8:13]), slant=t[13:])

    t, rows = rng.normal(size=21) / 2, rng.normal(size=(3, 9))
    moved = np.array(
        [[kernel(t + k * x).matrix(inputs) for x in np.eye(21)] for k in (1e-6, -1e-6)]
    )
    expected, slopes = (moved[0] - moved[1]) / 2e-6, KernelSlopes(kernel(t), inputs)
    assert_allclose(slopes.pull_back(weight), (expected * weight).sum((1, 2)), 1e-4, 1e-5)
    assert_allclose(slopes.times(rows), (rows @ expected).swapaxes(0, 1), 1e-4, 1e-5)


def test_a_left_out_run_is_not_told_its_own_noise():
    toy = following(noise=0.1, shared=0.7)
    model = prof_hm.train(toy.runs(np.random.default_rng(2), 120), jobs=1)
    assert model.training.fit.drivers
    truth, runs = toy.function(model.runs.points), model.runs
    miss, noise = model.training.left_out.mean / truth - 1, runs.values / truth - 1
    assert np.corrcoef(miss.ravel(), noise.ravel())[0, 1] < 0.12


def counted(rng, x, events):
    """Return runs of one histogram, whose first bins expect less than one event in a thin run."""
    rate = np.geomspace(5e-4, 0.1, 10) * (1 + x[:, :1] / 2)
    counts = rng.poisson(rate * events[:, None])
    runs = Toy(lambda x: np.ones((len(x), 10)), x.shape[1]).runs(rng, x)
    return replace(runs, values=counts / events[:, None], errors=np.sqrt(counts) / events[:, None])


@pytest.mark.parametrize("logy", [False, True])
def test_sparse_bins_of_thin_runs_are_not_biased(logy):
    rng, events = np.random.default_rng(0), np.repeat([500.0, 3000.0], [150, 100])
    runs = counted(rng, rng.random((250, 2)), events)
    found = prof_hm.train(runs, prof_hm.Recipe(logy=logy), jobs=1).predict(runs.points).mean
    # An unbiased fit predicts as many events as were seen.
    assert_allclose(events @ found[:, :4], events @ runs.values[:, :4], rtol=0.03)


def test_a_cluster_of_runs_is_no_blind_spot():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.random((20, 8)), 0.3 + 0.03 * rng.normal(size=(60, 8))])
    assert not blind_spots(x, Toy(lambda x: x, 8, 8).runs(rng, x).space())
