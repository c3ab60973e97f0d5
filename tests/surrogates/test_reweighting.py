"""Surrogates of points that share their run's events."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from reweighting import HALF, generate, in_memory, truth, write_scan

import prof_hm
from prof_hm.surrogates.emulator.joint_update import update_of
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.siblings import Siblings

POINTS = np.random.default_rng(5).uniform(-0.8 * HALF, 0.8 * HALF, (40, 3))
KERNEL = Kernel(np.full(3, 2.0), np.zeros(3), np.array([1, 0.3, 0.1, 0.2]))


def misses(runs, recipe=None):
    """Return a model's misses of the truth, and its pulls."""
    model, points = prof_hm.train(runs, recipe, jobs=1), POINTS.copy()
    points[:, 2] = model.space.constants.get("c", points[:, 2])
    found = model.predict(points[:, : len(model.space)])
    miss = found.mean - truth(points)
    return miss, miss / np.sqrt(found.variance)


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def test_the_modelled_correlation_is_that_of_real_weights():
    runs, rng = in_memory(0, count=6, each=4), np.random.default_rng(0)
    run, *others = runs.points[:5]
    # The third histogram does not measure b, so its events have all of that weight's spread.
    real = np.array([generate(rng, run, others, 300)[0][:, 19] for _ in range(600)])
    block = Siblings.of(runs).joint(np.ones(len(runs))).blocks[0][0]
    steps = runs.points[:5] - run
    assert block - 1 == pytest.approx(np.expm1(steps @ steps.T), rel=0.4, abs=5e-4)
    apart = (real[:, 1:] - real[:, :1]).var(axis=0) / real[:, 0].var()
    assert apart == pytest.approx(np.diag(block)[1:] - 1, rel=0.5)


@pytest.mark.parametrize("rank", [None, 22])
def test_the_update_and_its_test_equal_a_direct_solution_without_the_run(rank):
    runs = in_memory(1, count=7, each=3)
    runs = runs.take(np.r_[1:4, 4, 8:28])  # runs of three sizes
    siblings, x, y, signal = (
        Siblings.of(runs),
        runs.points,
        100 * runs.values[:, :1],
        np.array([30.0]),
    )
    precision = 1.0 + siblings.number
    kernel = replace(KERNEL, amplitude=KERNEL.amplitude * [1, 1, 1, not rank])  # 19 terms fit in
    update = update_of(kernel, x, precision, siblings, rank)
    noise = update.joint.times(np.eye(len(x)))
    total = signal * kernel.matrix(x) + noise + 1e6  # the level is all but unknown
    residuals, inverse = update.left_out(update.solution(y, signal)[0], signal)
    for k in np.unique(siblings.number):
        out = siblings.number == k
        gain = np.linalg.solve(total[~out][:, ~out], total[~out][:, out]).T
        variance = np.diag(total[out][:, out] - gain @ total[~out][:, out])
        assert residuals[out] == pytest.approx(y[out] - gain @ y[~out], abs=0.002)
        assert 1 / inverse[out, 0] == pytest.approx(variance, rel=0.002)
    # However many points there are, the level is known no better than from the runs alone.
    assert update.level_precision <= np.unique(precision).sum()


def test_the_differences_within_runs_are_used_and_the_errors_are_honest():
    sets = [in_memory(seed) for seed in range(10, 14)]
    miss, pulls = np.hstack([misses(runs) for runs in sets])
    plain = np.hstack([misses(runs.take(runs.reweighting.own))[0] for runs in sets]).ravel()
    assert rms(miss) < 0.85 * rms(plain)
    assert 0.6 < np.mean(np.abs(pulls) < 1) < 0.78


def all_alike(rng, run, others, events):
    """Give every point of a run the same noise, and the same errors."""
    values = truth(np.vstack([run, *others]))
    errors = np.sqrt(values[:1] / events) + 0 * values
    return values + errors * rng.standard_normal(32), errors


@pytest.mark.parametrize(("count", "maker"), [(1, generate), (6, generate), (6, all_alike)])
def test_many_points_do_not_average_their_runs_noise_away(count, maker):
    pulls = [misses(in_memory(seed, count, 15, generate=maker))[1] for seed in (20, 21, 22)]
    assert 0.7 < rms(pulls) < 1.25


@pytest.mark.parametrize("surrogate", ["bayes-linear", "polynomial", "classic"])
def test_a_test_leaves_the_whole_run_out_also_after_storing(surrogate):
    write_scan("mc", count=8, each=4)
    recipe = prof_hm.Recipe(surrogate, None if surrogate == "bayes-linear" else 2)
    prof_hm.save_model(model := prof_hm.train(prof_hm.load_runs("mc"), recipe), "ipol.dat")
    figures, stored = prof_hm.validate("ipol.dat").summary(), prof_hm.load_ipol("ipol.dat")
    assert figures["error_ratio"] > 0.7  # siblings would predict a point far within its error
    assert figures["error_ratio"] == pytest.approx(prof_hm.validate(model).summary()["error_ratio"])
    assert stored.predict(POINTS).variance == pytest.approx(model.predict(POINTS).variance, 1e-4)


def test_a_polynomials_errors_cover_the_noise_of_few_runs():
    pulls = [misses(in_memory(seed, 8, 8), prof_hm.Recipe("polynomial", 1))[1] for seed in (0, 1)]
    assert 0.5 < rms(pulls) < 1.2


def test_poor_points_do_no_harm():
    def some_far(rng, run, others, events):
        others[0, :2] += 2.2
        return generate(rng, run, others, events)

    runs = in_memory(3, generate=some_far)
    assert runs.reweighting.poor.sum() == 12
    model = prof_hm.train(runs)
    found = model.predict(POINTS)
    assert rms((found.mean - truth(POINTS)) / np.sqrt(found.variance)) < 1.3
    assert rms(found.mean - truth(POINTS)) < 1.4 * rms(misses(runs.take(~runs.reweighting.poor))[0])
    assert np.isnan(model.training.left_out.mean[runs.reweighting.poor]).all()


def test_a_corrupt_runs_points_do_not_vouch_for_each_other():
    runs = in_memory(1, count=16)
    runs.values[8:12] *= 1.6
    model = prof_hm.train(runs)
    assert {n.name for n in model.notes if "not used" in n.reason} == {*runs.names[8:12]}


@pytest.mark.parametrize(("factor", "named"), [(0, ["b"]), (2, ["b"]), (1, [])])
def test_a_parameter_whose_weights_are_idle_or_wrong_is_named(factor, named):
    def faulty(rng, run, others, events):
        return generate(rng, run, run + (others - run) * [1, factor, 1], events)

    notes = prof_hm.train(in_memory(0, 16, events=20000, generate=faulty)).notes
    assert [n.name for n in notes if "keyword" in n.reason] == named


def test_the_updates_memory_is_linear_in_the_points():
    def peak(count):
        rng, number = np.random.default_rng(0), np.arange(count) // 10
        siblings = Siblings(number, np.ones(count), rng.normal(0, 0.2, (count, 2)), np.zeros(count))
        tracemalloc.start()
        update = update_of(KERNEL, rng.random((count, 3)), np.ones(count), siblings, 30)
        update.left_out(np.ones((count, 1)), np.ones(1))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(4000) < min(2 * peak(2000), 4000**2 * 8 / 3)


def test_the_jackknife_and_closure_keep_runs_whole():
    runs = in_memory(0, count=8)
    tested = prof_hm.cross_validate(runs, [1], omit=2).tested
    assert (len(tested), len(set(tested.samples))) == (8, 2)
    one = prof_hm.train(runs.take(np.arange(4)))
    with pytest.raises(prof_hm.InputError, match="one run's events"):
        prof_hm.closure(one)
