import pytest

import prof_hm


@pytest.fixture(scope="module")
def model(toy):
    return prof_hm.load_ipol(toy / "ipol.dat")
