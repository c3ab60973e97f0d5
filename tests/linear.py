"""A generator that is linear in three parameters of unlike ranges, with least squares to match."""

import numpy as np
from helpers import cli, estimate, write

NAMES = ("a", "b", "c")
LOW, WIDTH = np.array([10.0, -0.3, 0.0]), np.array([20.0, 0.2, 1.0])
TRUTH = LOW + WIDTH * [0.4, 0.55, 0.5]
# /F/ is mostly a's, and /K/ mostly b's and c's.
PATHS = [*(f"/F/h{k}" for k in range(3)), *(f"/K/h{k}" for k in range(5))]
F, K, ALL = slice(0, 3), slice(3, 8), slice(0, 8)
_BY_RANGE = [[1, 0.3, 0], [0.8, 0, 0.3], [1.2, 0.2, -0.1], [0.2, 1, 0.2], [0.3, 0.7, 0.9]]
SLOPES = np.array([*_BY_RANGE, [0.1, -0.4, 1], [0.4, 0.9, 0.5], [0, 0.3, -0.8]]) / WIDTH
ERRORS = np.array([0.02, 0.03, 0.02, 0.04, 0.05, 0.03, 0.02, 0.04])
PULLS = np.array([0.3, -0.4, 0.2, 0.5, -0.3, 0.4, -0.2, 0.1])
DATA = SLOPES @ TRUTH + ERRORS * PULLS


def _yoda(prefix, values, errors):
    rows = zip(PATHS, 10 + values, np.broadcast_to(errors, 8), strict=True)
    return "".join(estimate(prefix + path, [0, 1], [f"{y} {-e} {e}"]) for path, y, e in rows)


def write_data(name, values, shared=None):
    """Write measurements, perhaps with a second error source, "scale", of one size in all."""
    text = _yoda("/REF", values, ERRORS)
    if shared:
        rows = zip(PATHS, 10 + values, ERRORS, strict=True)
        lines = {path: f"{y} {-e} {e} {-shared} {shared}" for path, y, e in rows}
        text = "".join(
            estimate(f"/REF{p}", [0, 1], [x], ("stat", "scale")) for p, x in lines.items()
        )
    write(f"{name}/A.yoda", text)


def write_project(seed=1):
    """Write mc, ref, ipol.dat and the weight files f.txt and k.txt."""
    rng = np.random.default_rng(seed)
    for i, point in enumerate(LOW + WIDTH * rng.random((30, 3))):
        write(f"mc/{i:04d}/params.dat", "a {}\nb {}\nc {}\n".format(*point))
        write(f"mc/{i:04d}/out.yoda", _yoda("", rng.normal(SLOPES @ point, 1e-5), 1e-5))
    write_data("ref", DATA)
    write("f.txt", "/F/ 1\n")
    write("k.txt", "/K/ 1\n")
    cli("ipol", "mc")


def least_squares(bins=ALL, data=DATA, mean=TRUTH, precision=0.0, scale=1.0):
    """Return the best fit and its covariance, with a prior, and data errors times ``scale``."""
    weighted = SLOPES[bins].T / (scale * ERRORS[bins]) ** 2
    precision = precision + np.zeros((3, 3))
    covariance = np.linalg.inv(weighted @ SLOPES[bins] + precision)
    return covariance @ (weighted @ data[bins] + precision @ mean), covariance


def assert_fit(found, best, covariance, tolerance=0.01):
    """Hold a tune against values and a covariance, in units of the errors."""
    sigma = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose(([*found.parameters.values()] - best) / sigma, 0, atol=tolerance)
    scale = np.outer(sigma, sigma)
    np.testing.assert_allclose(found.covariance / scale, covariance / scale, atol=tolerance)
    parts = np.array([[part[name] for name in NAMES] for part in found.budget.values()])
    if found.budget:
        added = found.error_scale * np.linalg.norm(parts, axis=0)
        np.testing.assert_allclose(added, sigma, rtol=tolerance)
