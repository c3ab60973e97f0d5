import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, write
from numpy.testing import assert_allclose, assert_array_equal

import prof_hm
from prof_hm.tuning.nested import sampled_covariance


def test_nested_sampling_agrees_with_minuit_and_resumes(toy):
    options = (
        "tune-nest",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        "--nest-points",
        150,
        "--limits",
        write("l", "p2 0.5"),
    )
    cli("tune", *options[1:4], "--limits", "l")
    cli(*options, "--nest-tol", 50)
    cli(*options, "--nest-resume")
    fit, stats = load("tunes/results.json"), load("tunes/PROFNESTstats.json")
    for name, marginal in zip(("p0", "p1"), stats["marginals"], strict=True):
        assert marginal["median"] == pytest.approx(
            fit["parameters"][name], abs=0.3 * fit["errors"][name]
        )
        assert marginal["sigma"] == pytest.approx(fit["errors"][name], rel=0.2)
    cli(*options, "-o", "fresh")
    assert Path("fresh/PROFNEST.txt").read_text() == Path("tunes/PROFNEST.txt").read_text()


@pytest.fixture
def fit(toy):
    model = prof_hm.load_ipol(toy / "classic.dat")
    return prof_hm.tune(model, prof_hm.target(model, toy / "ref"))


def test_the_evidence_and_covariance_of_a_nearly_linear_fit_are_laplace_s(fit):
    found = prof_hm.nested_sampling(fit, points=400, tolerance=0.2)
    volume = np.sqrt(np.linalg.det(2 * np.pi * fit.covariance)) / fit.space.width.prod()
    assert found.log_evidence_error < 0.2
    assert found.log_evidence == pytest.approx(
        np.log(volume) - fit.gof / 2, abs=3 * found.log_evidence_error
    )
    scale = np.sqrt(np.outer(*[np.diag(fit.covariance)] * 2))
    kernel = sampled_covariance(fit, 1000, np.random.default_rng(0))
    for covariance in (np.cov(found.points.T, aweights=found.weights), kernel):
        assert_allclose(covariance / scale, fit.covariance / scale, atol=0.2)
    assert len(repr(pickle.loads(pickle.dumps(found)))) < 100


def test_a_resumed_run_repeats_no_work_and_trusts_no_foreign_values(fit):
    def sampled(known):
        saved = []
        found = prof_hm.nested_sampling(
            fit, None, known, saved.append, 500, points=150, tolerance=9
        )
        return found.points, saved

    points, saved = sampled(None)
    middle = len(saved) // 2
    again, later = sampled(saved[middle])
    assert_array_equal(again, points)
    assert [len(x) for x in later] == [len(x) for x in saved[middle + 1 :]]
    assert_array_equal(sampled(saved[-1][::-1])[0], points)


def test_a_tolerance_out_of_reach_is_told(fit):
    found = prof_hm.nested_sampling(fit, points=100, tolerance=0.001)
    assert any("not within the tolerance" in note.reason for note in found.notes)
