import pytest
from helpers import cli, load, write


def test_ls_and_ncoeffs(toy):
    cli(
        "tune",
        toy / "ipol.dat",
        "-d",
        toy / "ref",
        "-w",
        write("w", cli("ls", toy / "ipol.dat", "-w").stdout),
        "--limits",
        write("l", cli("ls", toy / "ipol.dat", "-p", "-v").stdout),
    )
    assert load("tunes/results.json")["gof"] == pytest.approx(
        load(toy / "tunes/results.json")["gof"]
    )
    assert cli("ncoeffs", 6, "--order", 3).stdout.split()[-1] == "84"
