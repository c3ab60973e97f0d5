import numpy as np
import pytest
from scipy.special import pdtrc
from scipy.stats import poisson

from prof_hm.surrogates.diagnostics import _poisson_tail, failing


@pytest.mark.parametrize("runs", [20, 100, 731, 10_000])
def test_a_bin_fails_just_past_the_poisson_quantile_of_its_tail(runs):
    allowed = int(poisson.ppf(0.999, 0.01 * runs))
    z = 3.1 * (np.arange(runs)[:, None] < [0, allowed, allowed + 1])
    empty = np.full((runs, 1), np.nan)
    assert failing(np.hstack([z, empty])).tolist() == [False, False, True, False]


def test_the_poisson_tail_is_scipys():
    seen, mean = np.meshgrid(np.arange(90.0), [0, 0.04, 1.2, 50])
    found = _poisson_tail(seen.ravel(), mean.ravel())
    np.testing.assert_allclose(found, np.where(seen, pdtrc(seen - 1, mean), 1).ravel(), atol=1e-12)
