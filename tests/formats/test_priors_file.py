import numpy as np
import pytest
from helpers import write

import prof_hm


@pytest.mark.parametrize(
    "line",
    [
        "a -1.5 2e-1",
        "a\t-1.5\t0.2 # why",
        "a = -1.5 +- 0.2",
        "a -1.5 +/- .2",
        "a -1.5±0.2",
        "a \u22121.5 .2",
    ],
)
def test_a_line_is_a_name_a_mean_and_a_sigma(line):
    found = prof_hm.load_priors(write("p.txt", f"\ufeff# known\r\n\r\nb 1 3\r\n{line}"))
    assert found.names == ("a", "b")
    np.testing.assert_allclose([found.mean, found.sigma], [[-1.5, 1], [0.2, 3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1\n", "p.txt:1: expected 'name mean sigma'"),
        ("a 1 +0.2 -0.1\n", "p.txt:1: expected"),
        ("a +-1 2\n", "p.txt:1: '\\+-1' is not a number"),
        ("a 1 0\n", "p.txt:1: the sigma of a is 0; .* --limits"),
        ("a 1 -2\n", "sigma of a is -2"),
        ("a 1 1e200\n", "sigma of a is 1e"),
        ("a 1,5 2\n", "decimal point"),
        ("a 1 5%\n", "'5%' is not a number"),
        ("a \N{EN DASH}1 2\n", "u20131' is not a number"),
        (f"a {'1' * 300_000}x 2\n", "is not a number"),
        ("a nan 1\n", "not a number"),
        ("a 1 2\na 1 2\n", "p.txt:2: a is given twice"),
        ("# none\n", "no priors"),
        ("".join(f"p{i} 1 1\n" for i in range(201)), "limit of 200 priors"),
    ],
    ids=lambda text: text[:12],
)
def test_a_faulty_file_is_refused_with_its_line(text, message):
    with pytest.raises(prof_hm.InputError, match=message):
        prof_hm.load_priors(write("p.txt", text))


def test_only_a_gaussian_is_taken():
    for covariance in ([[1, 2], [2, 1]], [[1, 0.5], [0, 1]], [[1, 0], [0, np.nan]], [1, 1]):
        with pytest.raises(prof_hm.InputError, match="not a Gaussian"):
            prof_hm.Priors(("a", "b"), [0, 0], covariance)
    with pytest.raises(prof_hm.InputError, match="cannot read the priors"):
        prof_hm.Goodness(priors={"a": 1.0})


def test_a_tune_without_its_record_gives_independent_errors_and_says_so(toy):
    text = write("results.txt", (toy / "tunes/results.txt").read_text())
    found, whole = prof_hm.load_priors(text), prof_hm.load_priors(toy / "tunes")
    np.testing.assert_allclose(found.covariance, np.diag(np.diag(whole.covariance)))
    assert "taken as independent" in found.notes[0].reason
    with pytest.raises(prof_hm.InputError, match="has no errors"):
        prof_hm.load_priors(write("bare/tune.dat", "a 1\n").parent)
