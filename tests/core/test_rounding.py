import numpy as np
import pytest
from helpers import cli, write
from scans import line, told, tuned, write_scan

from prof_hm import Axis
from prof_hm.core.pairing import pair_bins


def axis(edges):
    return Axis("/A/h", np.array(edges[:-1], float), np.array(edges[1:], float))


@pytest.mark.parametrize("seed", range(5))
def test_rounded_edges_pair_with_their_own_bins(seed):
    rng, tried = np.random.default_rng(seed), 0
    for _ in range(60):
        n, scale = rng.integers(5, 40), 10.0 ** rng.integers(-2, 4)
        spacing = [np.linspace(0, 1, n), np.geomspace(1, 100, n), np.linspace(-np.pi, np.pi, n)]
        true, form = scale * spacing[rng.integers(3)], rng.choice([".2g", ".3g", ".1f", ".3f"])
        printed = np.array([float(format(x, form)) for x in true])
        shift = np.abs(printed - true)
        if (np.maximum(shift[1:], shift[:-1]) < 0.09 * np.diff(true)).all():
            tried += 1
            assert pair_bins(axis(true), axis(printed)).tolist() == list(range(n - 1))
            assert pair_bins(axis(printed), axis(true)).tolist() == list(range(n - 1))
    assert tried > 20


def test_rounded_centres_and_half_widths_pair():
    true = axis(np.arange(8) / 7)
    centre = np.round((true.low + true.high) / 2, 3)
    assert pair_bins(true, Axis("/A/h", centre - 0.071, centre + 0.071)).tolist() == list(range(7))


@pytest.mark.parametrize(
    ("ours", "theirs", "paired"),
    [
        ([0, 10, 25, 50, 100], [0, 10, 20, 50, 100], [0, -1, -1, 3]),
        ([0, 0.1, 0.24, 0.5, 1, 2], [0, 0.1, 0.2, 0.5, 1, 2], [0, -1, -1, 3, 4]),
        ([0, 12, 23, 48, 100], [0, 10, 20, 50, 100], [-1] * 4),
        ([0.02, 0.12, 0.22, 0.32], [0, 0.1, 0.2, 0.3], [-1] * 3),
        ([0, 1 / 3, 2 / 3, 1], [0, 0.335, 0.665, 1], [-1] * 3),
    ],
)
def test_another_binning_is_not_taken_for_a_rounded_one(ours, theirs, paired):
    assert pair_bins(axis(ours), axis(theirs)).tolist() == paired


def test_coarsely_printed_data_are_fitted_with_a_warning():
    edges = np.arange(8) / 7
    write_scan(lambda a: line("/A/h", a, edges=edges))
    cli("ipol", "mc")
    result = tuned("-d", write("d.yoda", line("/REF/A/h", 0.3, 0.05, edges.round(2))))
    assert (result["ndof"], result["parameters"]["a"]) == (6, pytest.approx(0.3, abs=1e-3))
    assert "agree only once rounded" in told(result)["/A/h"]
