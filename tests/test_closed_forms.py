"""What the commands write for a generator that is linear in its parameters, against least squares.

The ranges are far from the unit cube and of unlike widths, so a result in the wrong units shows.
"""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, estimate, load, read_points, write
from numpy.testing import assert_allclose
from scipy.stats import chi2, kstest

import prof_hm
from prof_hm.tuning.profiles import rises, scan_values

LOW, WIDTH, TRUTH = np.array([10.0, -0.3]), np.array([20.0, 0.2]), np.array([18.0, -0.19])
SLOPES = np.array([[1, 0.2], [1, 0.9], [0.4, 1], [0.8, 0.5], [-0.3, 0.6]]) / WIDTH
ERRORS, MC_ERROR = np.array([0.02, 0.03, 0.02, 0.04, 0.05]), 1e-5
DATA = 10 + SLOPES @ TRUTH + ERRORS * [0.3, -0.4, 0.2, 0.5, -0.3]
COVARIANCE = np.linalg.inv(SLOPES.T / ERRORS**2 @ SLOPES)
BEST = COVARIANCE @ (SLOPES.T / ERRORS**2) @ (DATA - 10)
POINTS = LOW + WIDTH * np.random.default_rng(0).random((30, 2))


def yoda(prefix, values, errors):
    """Return one histogram for each value, so that smearing has no sum to keep."""
    rows = enumerate(zip(values, np.broadcast_to(errors, 5), strict=True))
    return "".join(estimate(f"{prefix}/A/h{k}", [0, 1], [f"{y} {-e} {e}"]) for k, (y, e) in rows)


def band(file):
    """Return the values, and the errors down and up, of the five bins in a file."""
    found = prof_hm.read_histograms(file).histograms
    return np.array([[h.value[0], h.down[0], h.up[0]] for _, h in sorted(found.items())]).T


def distances(points):
    """Return the chi-square above its minimum at each point."""
    return np.einsum("ni,ij,nj->n", points - BEST, np.linalg.inv(COVARIANCE), points - BEST)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("linear"), np.random.default_rng(1)
    with contextlib.chdir(root):
        for i, point in enumerate(POINTS):
            write(f"mc/{i:04d}/params.dat", "a {}\nb {}\n".format(*point))
            values = rng.normal(10 + SLOPES @ point, MC_ERROR)
            write(f"mc/{i:04d}/out.yoda", yoda("", values, MC_ERROR))
        write("ref/A.yoda", yoda("/REF", DATA, ERRORS))
        cli("ipol", "mc")
        cli("tune", "-d", "ref")
    return root


@pytest.fixture(autouse=True)
def copied(project, tmp_path):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)


def test_the_posterior_file_holds_the_gaussian():
    options = "--discrepancy 0% --cutoff 5 --particles 1000 --posterior 1000"
    cli("match", "-d", "ref", *options.split())
    names, points = read_points("match/posterior.dat")
    assert (names, points.shape) == (("a", "b"), (1000, 2))
    assert distances(points.mean(axis=0)[None]) < 0.2**2
    assert_allclose(np.cov(points.T), COVARIANCE, rtol=0.2)
    assert kstest(distances(points), chi2(2).cdf).statistic < 0.08


def test_eigentunes_span_the_propagated_error_of_each_bin():
    cli("eigentunes", "-m", "tunes/results.txt", "--target", 1)
    (file,) = Path("valley").glob("Eigentunes_*.json")
    found = load(file)["eigentunes"].values()
    points = np.array([[one["parameters"][name] for name in "ab"] for one in found])
    assert_allclose(distances(points), [1] * 4, rtol=0.01)
    value, down, up = band("valley/Quadvelopes_1.0.yoda")
    assert_allclose(value, 10 + SLOPES @ BEST, atol=1e-4)
    assert_allclose([down, up], [np.sqrt(np.diag(SLOPES @ COVARIANCE @ SLOPES.T))] * 2, rtol=0.01)


def test_replicas_of_the_data_scatter_as_the_errors_say():
    cli("bootstrap", "-m", "tunes/results.txt", "-n", 300)
    found = load("bootstrap/bootstrap.json")
    assert_allclose([found["spread"][name] for name in "ab"], np.diag(COVARIANCE) ** 0.5, rtol=0.15)
    assert found["targets"]["68.8%"] == pytest.approx(chi2.ppf(0.688, 2), rel=0.2)


def test_a_comparison_gives_the_shifts_and_the_chi_square():
    sigma = np.diag(COVARIANCE) ** 0.5
    other = BEST + sigma * [2, -0.5]
    write("other.dat", "a {}\nb {}\n".format(*other))
    cli("compare", "tunes", "other.dat", "--tolerance", 1.5, code=1)
    found = load("compare.json")
    assert_allclose([abs(found["parameters"][name]["shift"]) for name in "ab"], [2, 0.5], rtol=0.02)
    assert found["beyond_tolerance"] == ["a"]
    assert found["gof"]["b"] - found["gof"]["a"] == pytest.approx(
        distances(other[None])[0], rel=0.01
    )


def test_profiles_and_contours_are_the_parabolas():
    _, fit = prof_hm.load_tune("tunes")
    grids = [scan_values(fit, i, 5) for i in (0, 1)]
    a, b = fit.space.from_unit(np.transpose(grids)).T
    assert_allclose(a, BEST[0] + np.linspace(-3, 3, 5) * COVARIANCE[0, 0] ** 0.5, rtol=1e-3)
    assert_allclose(rises(fit, [0], grids[:1], profiled=True), [9, 2.25, 0, 2.25, 9], atol=0.1)
    plane = distances(np.array([(x, y) for x in a for y in b])).reshape(5, 5)
    assert_allclose(rises(fit, [0], grids[:1], profiled=False), plane[:, 2], 0.01, 0.01)
    assert_allclose(rises(fit, [0, 1], grids, profiled=False), plane, 0.01, 0.01)
