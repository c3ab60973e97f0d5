from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load
from toys import smooth, write_runs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_validate_command(toy, rng):
    write_runs(smooth(3, 3, 6).runs(rng, 60), Path("more"))
    cli("validate", toy / "ipol.dat", "--runs", "more", "-d", toy / "ref")
    assert 0.6 < load("validation/validation.json")["within_1_sigma"] < 0.78
    assert Path("validation/diagnostics.pdf").read_bytes().startswith(b"%PDF")
    assert (
        "no fair test"
        in cli("validate", toy / "ipol.dat", "--runs", toy / "mc", "--no-plots").output
    )
    assert "leave-one-out" in cli("validate", toy / "classic.dat", "--no-plots").output
