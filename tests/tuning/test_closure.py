import pytest
from helpers import cli, load


@pytest.mark.slow
def test_closure_command_retrains_without_the_run(toy):
    cli("closure", toy / "ipol.dat", "-n", 8)
    figures = load("closure/closure.json")
    assert (figures["runs"], figures["truth_kept"] >= 7) == (8, True)
    assert figures["rms_miss"] < 0.03
    assert figures["median_volume"] < 0.01
