from dataclasses import replace

import numpy as np
import pytest
from helpers import LEP, ROOT, load
from numpy.testing import assert_allclose
from toys import Toy, smooth

import prof_hm
from prof_hm.surrogates.diagnostics import error_ratio, geometric_mean
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.update import Update


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def true_error(model, toy, rng):
    """Return the RMS error in units of a run's noise, and the pulls against the noise-free
    truth."""
    x = rng.uniform(0.03, 0.97, (300, toy.dimension))
    found, truth = model.predict(x), toy.function(x)
    miss = found.mean - truth
    return np.sqrt(np.mean((miss / (toy.noise * truth)) ** 2)), miss / np.sqrt(
        found.variance + 1e-300
    )


@pytest.mark.parametrize(("block", "key"), [("new", "x_new"), ("special", "x_special")])
def test_update_reproduces_hmer(block, key):
    o = load(ROOT / "tests/data/hmer-oracle.json")
    low, high = np.array(o["ranges"]).T
    runs, new = ((np.array(o[k]) - low) / (high - low) for k in ("x_train", key))
    delta, variance = o["delta"], o["sigma"] ** 2
    kernel = Kernel(
        np.array(o["active"]) * np.sqrt(2) / o["theta"], np.zeros(3), np.array([0, 0, 0, 1 - delta])
    )

    def trend(u):
        return ((2 * u - 1)[:, None] ** np.array(o["basis_exponents"])).prod(axis=2) @ o["beta"]

    # hmer's nugget is our noise, except that it also ties a new point to an identical run.
    update = Update.of(kernel.matrix(runs), np.ones(len(runs)), constant=False)
    signal = np.array([1 / delta])
    cross = kernel.between(kernel.scaled(new), kernel.scaled(runs)) + delta * (
        new[:, None] == runs
    ).all(axis=2)
    solved = update.solution((o["y_train"] - trend(runs))[:, None], signal)[0]
    mean = trend(new) + update.expectation(cross, np.zeros(1), signal * solved)[:, 0]
    spread = update.variance(
        cross, np.ones(len(new)), np.array([variance]), variance * signal * update.damping(signal)
    )
    expected = o["hmer_float64"][block]
    assert_allclose(mean, expected["expectation"], atol=1e-8)
    assert_allclose(spread[:, 0], expected["variance"], atol=1e-8)


def test_update_and_leave_one_out_equal_dense_kriging(rng):
    x, new, w = rng.random((15, 2)), rng.random((4, 2)), rng.uniform(0.5, 2, 15)
    kernel, y, signal = (
        Kernel(np.array([1.0, 0.5]), np.array([1.0, -0.5]), np.array([1, 0.3, 0.1, 2])),
        rng.normal(size=(15, 1)),
        np.array([7.0]),
    )

    def dense(keep, at):
        k = (
            signal * kernel.matrix(np.vstack([x[keep], at])) + 1e7
        )  # a huge variance for the constant
        n = keep.sum()
        weights = np.linalg.solve(k[:n, :n] + np.diag(w[keep]), k[:n, n:])
        return weights.T @ y[keep], np.diag(k[n:, n:] - k[n:, :n] @ weights)

    update, cross = (
        Update.of(kernel.matrix(x), 1 / w),
        kernel.between(kernel.scaled(new), kernel.scaled(x)),
    )
    mean, variance = dense(np.ones(15, bool), new)
    assert_allclose(
        update.expectation(cross, update.average @ y, update.solution(y, signal)[1]),
        mean,
        atol=1e-5,
    )
    ours = update.variance(
        cross, np.diag(kernel.matrix(new)), signal, signal**2 * update.damping(signal)
    )
    assert_allclose(ours[:, 0] + 1 / (1 / w).sum(), variance, atol=1e-5)
    left_out = [dense(np.arange(15) != i, x[i : i + 1])[0][0] for i in range(15)]
    assert_allclose(
        y - update.solution(y, signal)[0] / update.inverse_diagonal(signal), left_out, atol=1e-5
    )


@pytest.mark.parametrize(
    "recipe",
    [prof_hm.Recipe(), prof_hm.Recipe(logy=True), prof_hm.Recipe("polynomial", 2, logy=True)],
)
def test_tangent_agrees_with_predictions(recipe, rng):
    surrogate = prof_hm.train(smooth(3, 2).runs(rng, 40), recipe).surrogate.select(
        np.array([12, 3, 4])
    )
    x, c = np.array([0.3, 0.8, 1.05]), rng.normal(size=3)
    tangent, found = (
        surrogate.tangent(x),
        surrogate.predict(x + 1e-5 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])),
    )
    assert_allclose([tangent.mean, tangent.variance], [found.mean[0], found.variance[0]], rtol=1e-6)
    assert_allclose(tangent.jacobian.T, (found.mean[1:4] - found.mean[4:]) / 2e-5, rtol=1e-4)
    assert_allclose(
        tangent.variance_slope(c), (found.variance[1:4] - found.variance[4:]) @ c / 2e-5, rtol=1e-2
    )


def test_accuracy_and_calibration_on_lep_with_40_runs():
    runs = prof_hm.load_runs(LEP / "mc")
    model, rest = prof_hm.train(runs.take(np.arange(40))), runs.take(np.arange(40, 120))
    found = model.predict(rest.points)
    assert geometric_mean(error_ratio(found.mean, rest.values, rest.errors)) < 1.51
    z = (
        np.abs(found.mean - rest.values)[rest.errors > 0]
        / np.sqrt(found.variance + rest.errors**2)[rest.errors > 0]
    )
    assert 0.63 < (z < 1).mean() < 0.73
    assert (z > 3).mean() < 0.01


def test_variance_describes_the_true_error(rng):
    toy = smooth(4, noise=0.03)
    error, pulls = true_error(prof_hm.train(toy.runs(rng, 80)), toy, rng)
    assert error < 0.7  # it smooths: one run alone would give 1
    assert 0.6 < (np.abs(pulls) < 1).mean() < 0.85


@pytest.mark.parametrize("order", [1, 2, 3])
def test_never_much_worse_than_the_right_polynomial(order, rng):
    slopes = rng.normal(size=(3, 20)) / 3
    toy = Toy(lambda x: 5 + x @ slopes + ((2 * x - 1) @ slopes[::-1]) ** order, 3)
    runs = toy.runs(rng, 60)
    errors = [
        true_error(prof_hm.train(runs, r), toy, rng)[0]
        for r in (None, prof_hm.Recipe("polynomial", order))
    ]
    assert errors[0] < 1.15 * errors[1]


def test_fewer_runs_than_a_quadratic_needs_and_active_variables(rng):
    slopes = rng.normal(size=(2, 10))
    toy = Toy(lambda x: np.exp(np.sin(2 * x[:, [1, 7]]) @ slopes / 2), 12)
    model = prof_hm.train(toy.runs(rng, 40))
    assert true_error(model, toy, rng)[0] < 1
    relevance = model.surrogate.blocks[0].kernel.relevance
    assert relevance[[1, 7]].min() > 5 * np.delete(relevance, [1, 7]).max()
    assert (relevance == 0).sum() >= 6


@pytest.mark.parametrize("stated", [0.0, 0.3, 5.0])
def test_wrong_or_missing_errors_cost_little(stated, rng):
    toy = smooth(3, noise=0.03)
    runs, fresh = toy.runs(rng, 80), toy.runs(rng, 100)
    model = prof_hm.train(replace(runs, errors=stated * runs.errors))
    assert true_error(model, toy, rng)[0] < 1.3 * true_error(prof_hm.train(runs), toy, rng)[0]
    figures = prof_hm.validate(model, replace(fresh, errors=stated * fresh.errors)).summary()
    # Errors that overstate look like noise that the runs share, which has to stay in.
    assert 0.6 < figures["within_1_sigma"] < (0.78 if stated < 1 else 1.01)
    assert (stated > 1) == any("scatter less" in note.reason for note in model.notes)


def test_one_entry_in_a_nearly_empty_bin_is_no_surprise(rng):
    runs = smooth(2, 1).runs(rng, 100)
    runs.values[:, 0] = runs.errors[:, 0] = np.arange(100) == 50
    model = prof_hm.train(runs)
    assert abs(prof_hm.validate(model, runs.take(np.array([50]))).z[0, 0]) < 2


def test_copies_of_a_run_count_once(rng):
    runs = smooth(3, 1, noise=0.05).runs(rng, 30)
    doubled = replace(runs.take(np.arange(60) % 30), names=tuple(map(str, range(60))))
    once, twice = prof_hm.train(runs), prof_hm.train(doubled)
    assert_allclose(twice.training.left_out.mean, once.training.left_out.mean)
    assert [n.name for n in twice.notes if "copy" in n.reason] == list(doubled.names[30:])


def test_precise_runs_count_for_more(rng):
    toy = smooth(2, noise=0.003)
    good, poor = toy.runs(rng, 60), replace(toy, noise=0.15).runs(rng, 60)
    odd = np.arange(60)[:, None] % 2 == 1
    mixed = replace(
        good,
        **{
            k: np.where(odd, getattr(good, k), getattr(poor, k))
            for k in ("points", "values", "errors")
        },
    )
    assert true_error(prof_hm.train(mixed), toy, rng)[0] < 1.5


def test_a_failing_emulator_is_inflated_or_rules_nothing_out(rng):
    runs = smooth(2, 1).runs(rng, 400)
    quiet = smooth(2, 1, noise=0.001).runs(rng, runs.points).values
    runs.values[:, 3] = quiet[:, 3]
    runs.values[::16, 3] *= 1 + rng.choice([-0.025, 0.025], 25)
    runs.values[::16, 5] *= 1 + rng.choice([-0.3, 0.3], 25)
    model = prof_hm.train(runs)
    told = {note.name: note.reason for note in model.notes}
    assert np.flatnonzero(~model.trusted).tolist() == [3]
    assert "rules nothing out" in told["/TOY/h000#3"]
    assert "to pass its diagnostics" in told["/TOY/h000#5"]


def test_many_runs_and_histograms_share_a_bounded_basis(rng, monkeypatch):
    toy = smooth(3, 6, noise=0.03)
    runs = toy.runs(rng, 200)
    exact = true_error(prof_hm.train(runs), toy, rng)[0]
    monkeypatch.setattr("prof_hm.surrogates.emulator.block_fit.MOST_RANK", 198)
    monkeypatch.setattr("prof_hm.surrogates.emulator.scaled._KERNEL_RUNS", 120)
    monkeypatch.setattr("prof_hm.surrogates.emulator.grouping._BASIS_BYTES", 3 * 8 * 200**2)
    model = prof_hm.train(runs)
    assert [block.update.vectors.shape for block in model.surrogate.blocks] == [(200, 99)] * 3
    error, pulls = true_error(model, toy, rng)
    assert error < 1.3 * exact
    assert 0.6 < (np.abs(pulls) < 1).mean() < 0.85
    assert 0.63 < prof_hm.validate(model).summary()["within_1_sigma"] < 0.73


def test_gaps_do_no_harm_with_a_partial_basis(rng, monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.block_fit.MOST_RANK", 60)
    toy = smooth(2, 1)
    runs = toy.runs(rng, 300)
    whole = true_error(prof_hm.train(runs), toy, rng)[0]
    runs.values[rng.random(runs.values.shape) < 0.03] = np.nan
    assert true_error(prof_hm.train(runs), toy, rng)[0] < 1.2 * whole


def test_a_rough_response_gets_the_full_rank_and_keeps_it_when_saved(rng, monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.block_fit.MOST_RANK", 60)
    ranks = []
    for toy in (smooth(1, 1), smooth(4, 1, bend=0.3)):
        model, x = prof_hm.train(toy.runs(rng, 100)), rng.random((5, toy.dimension))
        prof_hm.save_model(model, "ipol.dat")
        assert_allclose(prof_hm.load_ipol("ipol.dat").predict(x).mean, model.predict(x).mean)
        ranks.append(model.training.fit.beliefs[0].rank)
    assert ranks == [30, 60]


def test_advice_tells_noise_from_too_few_runs(rng):
    noisy = prof_hm.train(smooth(2, bend=0.0, noise=0.1).runs(rng, 80))
    sparse = prof_hm.train(smooth(6, bend=0.4, noise=1e-4).runs(rng, 50))
    assert "more events per run serve" in prof_hm.validate(noisy).advice
    assert prof_hm.validate(sparse).advice.startswith("more runs would help more")


@pytest.mark.parametrize("change", ["runs", "parameters", "units"])
def test_order_and_units_do_not_matter(change, rng, monkeypatch):
    monkeypatch.setattr("prof_hm.surrogates.emulator.scaled._KERNEL_RUNS", 30)
    runs, x = smooth(3, 2).runs(rng, 40), rng.random((5, 3))
    expected = prof_hm.train(runs).predict(x)
    scale = np.repeat([1e-9, 1.0], 10) if change == "units" else 1.0
    if change == "runs":
        runs = runs.take(rng.permutation(40))
    elif change == "parameters":
        runs, x = (
            replace(runs, parameters=runs.parameters[::-1], points=runs.points[:, ::-1]),
            x[:, ::-1],
        )
    else:
        runs = replace(
            runs,
            points=runs.points * [1e6, 1, 1],
            values=runs.values * scale,
            errors=runs.errors * scale,
        )
        x = x * [1e6, 1, 1]
    assert (
        np.abs(prof_hm.train(runs).predict(x).mean / scale - expected.mean)
        < 0.02 * np.sqrt(expected.variance)
    ).all()
