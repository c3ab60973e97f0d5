import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, write
from numpy.testing import assert_allclose

import prof_hm
from prof_hm.core.binning import Axis
from prof_hm.core.histogram import Histogram
from prof_hm.plots.canvas import render
from prof_hm.plots.histograms import BEYOND, LEFT_OUT, Layer, overlay, yields
from prof_hm.plots.labels import Label
from prof_hm.plots.layers import histogram_pictures, layers_of, subject_views
from prof_hm.plots.publication import figures
from prof_hm.plots.subject import subject_of
from prof_hm.plots.view import View, _with_data

WEIGHTS = "/TOY/h000#1:5 1 normA\n/TOY/h001 1\n"


def view_of(value, axis=None, fitted=True):
    value, edges = np.array(value, float), np.arange(len(value) + 1)
    axis, every = axis or Axis("/A/h", edges[:-1], edges[1:]), np.ones(len(value), bool)
    fitted = every & fitted
    return View(axis, edges[:-1], value, 0.05 * np.abs(value), fitted, np.where(fitted, 2, np.nan))


def texts(sheet):
    sheet.finish()
    return [x.text for ink in (sheet.ink, *(p.ink for p in sheet.plots)) for x in ink.words]


def veiled(sheet):
    return [
        (p.vertices[:, 0].min(), p.vertices[:, 0].max()) for p in sheet.key()[LEFT_OUT].get_paths()
    ]


@pytest.mark.parametrize("held", [True, False])
def test_bins_that_weights_leave_out_are_grey_and_have_their_data(toy, held):
    weights, ipol = write("w", WEIGHTS if held else WEIGHTS.replace("#1:5", "")), toy / "ipol.dat"
    if not held:
        runs = prof_hm.load_runs(toy / "mc")
        cut = runs.on(runs.binning.take(np.r_[1:5, 6:12]))
        prof_hm.save_model(prof_hm.train(cut), ipol := "cut.dat")
    cli("tune", ipol, "-d", toy / "ref", "-w", weights)
    subject = subject_of("tunes")
    found = histogram_pictures(subject, subject_views(subject), *layers_of(subject))
    first, second = (picture.draw() for picture in found)
    data = prof_hm.load_data(toy / "ref").histograms["/TOY/h000"]
    assert veiled(first) == [(0, 1), (5, 6)]
    assert_allclose(first.key()["Data"].get_ydata(), data.value)
    assert LEFT_OUT not in second.key()
    # The line is the stored prediction, which is normalised outside the fitted bins too.
    stored = prof_hm.read_histograms("tunes/ipolhistos.yoda").histograms["/TOY/h000"].value
    line = first.plots[0].lines[0].get_ydata()[::3]
    assert_allclose(line, stored if held else [np.nan, *stored, np.nan], rtol=1e-5)
    own = prof_hm.read_tune("tunes").record["histograms"]["/TOY/h000"]["unit_gof"]
    assert f"/TOY/h000\nχ² = {own:.1f} for 4 bins" == "\n".join(first.headings)


def test_a_match_reads_the_data_that_it_did_not_store_or_says_that_it_cannot(toy):
    shutil.copytree(toy / "ref", "ref")
    cli("match", toy / "ipol.dat", "-d", "ref", "-w", write("w", WEIGHTS), "--particles", 200)
    subject = subject_of("match")
    view = subject_views(subject)[0]
    assert view.fitted.tolist() == [False, True, True, True, True, False]
    assert_allclose(view.value, prof_hm.load_data("ref").histograms["/TOY/h000"].value)
    Path("ref").rename("gone")
    with pytest.warns(prof_hm.ProfHMWarning, match="not drawn in the bins that were left out"):
        assert np.isnan(subject_views(subject)[0].value[[0, 5]]).all()


def test_a_publication_greys_what_the_tune_left_out_whichever_bins_it_shows(toy):
    fit = prof_hm.Problem(toy / "ipol.dat", toy / "ref", weights=write("w", WEIGHTS)).tune()
    sheet = figures(prof_hm.publish(fit, histograms={"/TOY/h000#3:6": 1}))["000_TOY_h000"]()
    assert veiled(sheet) == [(0, 1), (5, 6)]
    assert sheet.headings[1].endswith("for 3 bins")


def test_discrete_bins_return_to_their_places_and_other_data_are_not_mixed_in():
    whole = Axis("/A/h", [1, 2, 3, 4], [1, 2, 3, 4], tuple("abcd"))
    data = Histogram(whole, [1, 2, 3, 4], [1] * 4, [1] * 4)
    found = _with_data(view_of([2, 4], whole.take([1, 3])), data)
    assert (found.axis.labels, found.axis.low.tolist()) == (tuple("abcd"), [1, 2, 3, 4])
    assert (found.value.tolist(), found.bins.tolist()) == ([1, 2, 3, 4], [-1, 0, -1, 1])
    assert len(_with_data(view_of([2, 5], whole.take([1, 3])), data).axis) == 2


def test_a_ratio_beyond_the_panel_gets_an_arrow_and_its_value():
    line = np.array([1.02] * 10 + [5.5] + [0.98] * 10 + [-0.25])
    layers, view = [Layer("MC", "red", line)], view_of(np.ones(22), fitted=np.arange(22) > 0)
    sheet = overlay(view, layers, Label("/A/h", "Mass", "$m$ [GeV]", "Events"))
    assert {"5.5", "−0.25", "Mass", "$m$ [GeV]", "/A/h, χ² = 42.0 for 21 bins"} <= {*texts(sheet)}
    ratio = sheet.plots[1]
    arrows = {x.get_marker(): x.get_xdata() for x in ratio.lines if x.get_label() == BEYOND}
    assert_allclose([arrows["^"], arrows["v"]], ratio.along("x", [10.5, 21.5])[:, None])
    assert ratio.get_ylim()[1] < 1.2
    assert BEYOND not in overlay(view_of(line), layers, Label("/A/h")).key()
    rows = [view.take(np.array([k])) for k in (0, 10)]
    assert {"5.5", "pions", "kaons"} <= {*texts(yields(rows, layers, ["pions", "kaons"], ""))}


def test_the_data_choose_the_scale_whatever_the_band_does():
    line, band = np.array([90, 1, -1e-3]), np.full(3, 1e6)
    for data, scale in (([100, 1, 0.01], "log"), ([100, 1, -0.01], "linear")):
        for layer in (Layer("MC", "red", line), Layer("MC", "red", None, -band, band)):
            top = overlay(view_of(data), [layer], Label("/A/h")).plots[0]
            assert top.get_yscale() == scale
            assert -200 < top.get_ylim()[0] < data[2] < 100 < top.get_ylim()[1] < 1000


@pytest.mark.parametrize("log", [None, True])
def test_any_values_and_edges_can_be_drawn(log):
    rng, odd = np.random.default_rng(0), [0, -1, 1e-30, 1e12, np.nan, 3]
    axes = [
        Axis("/A/h", [-np.inf, 0, 1], [0, 1, np.inf]),
        Axis("/A/h", [-3, -2, -1], [-3, -2, -1]),
        Axis("/A/h", [1, 2, 3], [1, 2, 3], ("$x", "", "a very long name " * 5)),
        Axis("/A/h", [0, 1e-9, 1e9], [1e-9, 1, 2e9]),
    ]
    cases = [(np.full(3, x),) * 2 for x in (0.0, np.nan)] + [
        rng.choice(odd, (2, 3)) for _ in range(6)
    ]
    for k, (data, line) in enumerate(cases):
        label = Label("/A/h", r"$\nosuch{$ 漢", "$ $", "$", log_x=log, log_y=log)
        layers = [Layer("MC", "red", line, line - 1, line + 1)]
        sheet = overlay(view_of(data, axes[k % len(axes)]), layers, label)
        assert render(sheet, "pdf" if log else "png", 40)
        assert (sheet.get_size_inches() < 8).all()
