"""Histograms, parameters and variations whose names would give one file name."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toys import smooth, with_variation, write_runs

import prof_hm
from prof_hm.core.binning import Binning
from prof_hm.plots import canvas, surveys
from prof_hm.plots.checks import jackknife_plots
from prof_hm.plots.fit import scan_names

PATHS = ("/A/B_c", "/A/B_c_pa", "/A_B/c", "/TOT")
STEMS = ("A_B_c", "A_B_c_pa", "A_B_c-2", "TOT")


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    """A figure's file holds what would have been drawn."""

    def rendered(drawings):
        return {name: repr((x.args, x.keywords)).encode() for name, x in drawings.items()}

    monkeypatch.setattr(canvas, "rendered", rendered)
    monkeypatch.setattr("prof_hm.plots.replicas.rendered", rendered)
    monkeypatch.setattr(surveys, "overlay", lambda view, *_: view.axis.path)
    monkeypatch.setattr(surveys, "render", lambda path, _: path.encode())


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    made = smooth(2, 4, 3).runs(rng, 12)
    axes = (replace(x, path=path) for x, path in zip(made.binning.axes, PATHS, strict=True))
    return replace(made, parameters=("A", "a"), binning=Binning(tuple(axes)))


def linear(runs):
    return prof_hm.train(runs, prof_hm.Recipe("polynomial", 1), jobs=1)


def test_each_histogram_has_its_envelopes(runs):
    prof_hm.save_envelopes(prof_hm.envelopes(runs), "out", jobs=1)
    assert tuple(Path(f"out/{stem}.pdf").read_text() for stem in STEMS) == PATHS
    assert all(f"./{stem}.png" in Path("out/index.html").read_text() for stem in STEMS)


def test_each_histogram_and_parameter_has_its_sensitivities(runs):
    prof_hm.save_sensitivities(prof_hm.sensitivities(linear(runs)), "out", maps=True)
    assert len({file.name.lower() for file in Path("out").glob("*.pdf")}) == 4 * 3
    for stem, path in zip(STEMS, PATHS, strict=True):
        assert repr(path) in Path(f"out/sens__{stem}.pdf").read_text()


def test_no_histogram_is_taken_for_another_or_for_the_total(runs):
    found = prof_hm.residuals(linear(runs), write_runs(runs, Path("mc")))
    prof_hm.save_residuals(found, "out", reach=10)
    titles = dict(zip((*STEMS[:3], "TOT-2", "tot"), (*PATHS, "All histograms"), strict=True))
    for stem, title in titles.items():
        assert f"{title}'" in Path(f"out/res_val_{stem}.pdf").read_text()
    stored = prof_hm.read_histograms("out/res.yoda").histograms
    for path, bins in {"/TOT-2/resval": 3, "/TOT/resval": 12}.items():
        h = stored[path]
        assert h.value @ (h.axis.high - h.axis.low) == pytest.approx(12 * bins, rel=1e-5)
    plots = jackknife_plots(runs.binning, totals_only=False)
    assert [plots[f"pull_{stem}.pdf"].start for stem in titles] == [0, 3, 6, 9, None]


def test_each_pair_of_parameters_has_its_contour():
    rng = np.random.default_rng(0)
    runs = replace(smooth(4, 1).runs(rng, 12), parameters=("b_c", "c", "x", "x_b"))
    names = scan_names(linear(runs).space, "contour", range(4))
    assert (names["contour_x_b_c.pdf"], names["contour_x_b_c-2.pdf"]) == ((0, 2), (1, 3))
    assert len(names) == 2 * 6


def test_each_variation_has_its_band_and_each_parameter_its_replicas():
    rng = np.random.default_rng(0)
    toy = smooth(2, 1, bend=0.0)
    runs = replace(toy.runs(rng, 20), parameters=("A", "a"))
    runs = with_variation(with_variation(runs, 0.02, "μ_F"), 0.05, "ξ_F")
    model = linear(runs)
    tune = prof_hm.tune(model, prof_hm.target(model, toy.data(rng, [0.5, 0.5], 0.1)))
    prof_hm.save_eigentunes(tune, prof_hm.eigentunes(tune), "out")
    for stem, share in {"variation___F": 0.02, "variation___F-2": 0.05}.items():
        [h] = prof_hm.read_histograms(f"out/Band_cl68_{stem}.yoda").histograms.values()
        assert np.median(h.error / h.value) == pytest.approx(share, rel=0.1)
    found = prof_hm.replica_errors(tune, prof_hm.bootstrap(tune, 5, jobs=1))
    prof_hm.save_replica_errors(found, "errors")
    assert sorted(x.name for x in Path("errors").glob("distr*")) == ["distr_A.pdf", "distr_a-2.pdf"]
