from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, cli, write
from make_root import EDGES, fills
from numpy.testing import assert_allclose
from scans import tuned

from prof_hm import InputError, read_histograms
from prof_hm.formats.yoda_text import format_counts

uproot = pytest.importorskip("uproot")


def test_what_root_wrote_reads_as_yoda_would():
    contents = read_histograms(ROOT / "tests/data/fills.root")
    x, y, w = fills()

    def total(weights):
        return np.histogram(x, EDGES, weights=weights)[0]

    for name in ("plain", "weighted", "scaled", "projected", "density", "set"):
        h, weight = contents.histograms[f"/{name}"], w ** (name != "plain")
        expected = np.array([total(weight), np.sqrt(total(weight**2))]) / np.diff(EDGES)
        assert_allclose([h.value, h.error], expected, rtol=1e-9, err_msg=name)
    mean, effective = total(w * y) / total(w), total(w) ** 2 / total(w**2)
    error = np.sqrt((total(w * y**2) / total(w) - mean**2) / (effective - 1))
    h = contents.histograms["/profile"]
    assert_allclose([h.value, h.error], [mean, error], rtol=1e-9)
    reasons = {note.name: note.reason for note in contents.notes}
    assert "TH2D is not read" in reasons["/plane"]
    assert "not divided" in reasons["/density"]
    assert "and divided" in reasons["/weighted"]


def test_root_and_yoda_runs_of_the_same_fills_tune_alike():
    rng = np.random.default_rng(0)
    for i, a in enumerate(np.linspace(0, 1, 12)):
        x = rng.exponential(1 + a, 20000)
        write(f"yoda/{i}/out.yoda", format_counts("/A/h", x, EDGES))
        for form in ("yoda", "root"):
            write(f"{form}/{i}/params.dat", f"a {a}")
        with uproot.recreate(f"root/{i}/out.root") as file:
            file["A/h"] = np.histogram(x, EDGES)
    data = write("d.yoda", format_counts("/REF/A/h", rng.exponential(1.3, 20000), EDGES))
    fits = []
    for form in ("yoda", "root"):
        cli("ipol", form)
        result = tuned("-d", data)
        fits.append([result["parameters"]["a"], result["errors"]["a"]])
    assert_allclose(*fits, rtol=1e-4)
    assert fits[0][0] == pytest.approx(0.3, abs=0.04)


def test_a_cut_root_file_is_named():
    whole = Path(ROOT, "tests/data/fills.root").read_bytes()
    for end in range(0, len(whole) // 2, 401):
        with pytest.raises(InputError, match=r"cut\.root"):
            read_histograms(write("cut.root", whole[:end]))
