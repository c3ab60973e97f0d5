from pathlib import Path

from helpers import cli, write
from numpy.testing import assert_allclose

import prof_hm


def test_inline_values_and_a_data_file(toy):
    cli(
        "predict",
        "0.4,0.6,0.5",
        toy / "ipol.dat",
        "-o",
        "a.yoda.gz",
        "--wfile",
        write("w", "/TOY/h001"),
    )
    found = prof_hm.read_histograms("a.yoda.gz").histograms
    assert_allclose(
        found["/TOY/h001"].value,
        prof_hm.load_ipol(toy / "ipol.dat").predict([0.4, 0.6, 0.5]).mean[0, 6:12],
    )
    cli("envelopes", toy / "mc", "-d", toy / "ref/TOY.yoda", "-w", "w")
    assert sorted(p.name for p in Path("envelopes").glob("[!.]*")) == [
        "TOY_h001.pdf",
        "TOY_h001.png",
        "index.html",
    ]
