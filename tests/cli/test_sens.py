import csv
from pathlib import Path

import numpy as np
from helpers import cli, write
from numpy.testing import assert_allclose

import prof_hm


def test_sensitivities_are_by_name_and_per_parameter(toy):
    cli(
        "sens",
        toy / "classic.dat",
        "--cmap",
        "-r",
        write("p", "p2 0.7\np0 0.2\np1 0.5"),
        "-w",
        write("w", "/TOY/h000"),
    )
    table = np.array(
        [
            row[1:]
            for row in csv.reader(Path("sensitivities/sensitivities.csv").read_text().splitlines())
        ][1:],
        float,
    )
    logs = np.log(
        prof_hm.load_ipol(toy / "classic.dat")
        .predict([0.2, 0.5, 0.7] + 1e-6 * np.eye(4, 3))
        .mean[:, :6]
    )
    assert_allclose(table.T, (logs[:3] - logs[3]) / 1e-6, atol=1e-4)
    assert Path("sensitivities/sens__TOY_h000_pp2.pdf").exists()
