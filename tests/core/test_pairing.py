import numpy as np
import pytest

from prof_hm import Axis
from prof_hm.core.pairing import pair_bins


def axis(low, high=None, labels=None):
    return Axis("/A/h", np.array(low, float), np.array(high or low, float), labels)


@pytest.mark.parametrize(
    ("ours", "theirs", "paired"),
    [
        (axis([1, 2], [2, 3]), axis([0, 1.0000001, 2], [1, 2, 3]), [1, 2]),
        (axis([0, 2], [2, 3]), axis([0, 1, 2], [1, 2, 3]), [-1, 2]),
        (axis([0, 1e-9], [1e-9, 2e-9]), axis([1e-9], [2e-9]), [-1, 0]),
        (axis([1, 2], labels=("a", "91.20")), axis([1, 2], labels=("91.2", "a")), [1, 0]),
        (axis([1, 3], [3, 5]), axis([4, 2]), [1, 0]),
        (axis([1], [5]), axis([4, 2]), [-1]),
        (axis([91], [92]), axis([1, 2], labels=("14", "91.2")), [1]),
        (axis([1, 2]), axis([1, 2], labels=("K", "pi")), [0, 1]),
        (axis([1, 2]), axis([1, 2, 3], labels=("K", "pi", "p")), [-1, -1]),
    ],
)
def test_bins_pair_by_edges_or_labels(ours, theirs, paired):
    assert pair_bins(ours, theirs).tolist() == paired
