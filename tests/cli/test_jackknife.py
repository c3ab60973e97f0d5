from pathlib import Path

from helpers import cli, load

import prof_hm


def test_jackknife(toy):
    cli("jackknife", toy / "mc", "-d", 8, "-n", 2, "--tot-only", "--log")
    ratios = load("jackknife.json")["error_ratio"]
    assert list(ratios) == ["1", "2", "3", "emulator"]
    assert ratios["emulator"] < ratios["2"] < ratios["1"]
    assert len(prof_hm.load_ipol("jackknife_I_1_O_2.dat").origin["run_names"]) == 32
    assert Path("pull_tot.pdf").exists()
