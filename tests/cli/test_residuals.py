from pathlib import Path

import pytest
from helpers import cli, read_points, write

import prof_hm


def sampled(ranges, *options):
    cli("sample", write("ranges", ranges), *options)
    return read_points("scan/points.dat")[1]


def test_residuals_and_plotspace(toy):
    cli("residuals", toy / "mc", toy / "ipol.dat", "--tot-only")
    log = {
        line.split(":")[0]: float(line.split()[-1])
        for line in Path("res.log").read_text().splitlines()
    }
    assert log["Tot val"] < 0.012
    assert 0.8 < log["Tot pull"] < 1.2
    h = prof_hm.read_histograms("res.yoda").histograms["/TOT/resval"]
    assert h.value @ (h.axis.high - h.axis.low) == pytest.approx(40 * 18, rel=1e-5)
    sampled("b 0 1\na/x 0 1", "-n", 4)
    cli("plotspace", "scan")
    assert Path("plotscan/scatter_param_0_1_a_x_b.pdf").exists()
