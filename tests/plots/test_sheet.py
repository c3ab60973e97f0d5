import io
import shutil
import subprocess
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.axis import Tick
from matplotlib.image import imread
from numpy.testing import assert_allclose

from prof_hm.core.space import Space
from prof_hm.plots import progress
from prof_hm.plots.canvas import render
from prof_hm.plots.lettering import TeX, formula, width_of
from prof_hm.plots.region import corner
from prof_hm.plots.sheet import Plot, Sheet, listed, single
from prof_hm.plots.ticks import linear_ticks, log_ticks

NAMES = [f"MultipartonInteractions:pT{k}Ref" for k in range(23)]


def number(text):
    text = text.replace(",", "").translate(str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")), text
    if text[0] == text[1].replace(",", "").replace("−", "-"):
        return float(text[0])
    digits, _, power = text[0].rpartition("×")
    return float(f"{digits or 1}e{power[2:]}")


def assert_legible(sheet):
    """No two texts overlap, and none leaves the figure."""
    sheet.finish()
    boxes = np.array(
        [
            ink.get_transform().transform(np.reshape(x.box(), (2, 2))).ravel()
            for ink in (sheet.ink, *(plot.ink for plot in sheet.plots))
            for x in ink.words
        ]
    )
    assert (boxes[:, :2] >= 0).all()
    assert (boxes[:, 2:] <= sheet.bbox.size).all()
    a, b = boxes[np.transpose([*combinations(range(len(boxes)), 2)])]
    shared = np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2])
    assert shared.min(axis=1).max() < 3  # pixels of the room around the letters


def test_ticks_are_within_their_axis_and_say_their_values():
    rng = np.random.default_rng(0)
    for _ in range(300):
        low = 10 ** rng.uniform(-12, 12)
        high, most = low * (1 + 10 ** rng.uniform(-4, 8)), rng.integers(2, 9)
        for ticks, ends in ((log_ticks, (low, high)), (linear_ticks, (-high, -low))):
            named = [(x, text) for x, text in zip(*ticks(*ends, most), strict=True) if text]
            values = [x for x, _ in named]
            assert len(set(values)) == len(values) >= 2, (ends, most)
            assert_allclose([number(text) for _, text in named], values, rtol=1e-8)
            assert_allclose(np.clip(values, *ends), values, atol=1e-6 * (high - low))


def test_a_corner_of_23_long_names_is_legible_and_its_ticks_are_true():
    low, rng = np.arange(23) * 0.37, np.random.default_rng(0)
    space, points = Space(tuple(NAMES), low, low + 0.02), rng.uniform(0.3, 0.6, (50, 23))
    sheet = corner(space, points, np.zeros(50, int), np.ones(50, bool), 50, {"best": points[0]})
    assert_legible(sheet)
    plot, star = sheet.plots[0], sheet.key()["best"].get_xydata()
    assert {x.text.replace("\n", "") for x in plot.ink.words} >= set(NAMES)
    side, best = plot.size[0] / 23, space.from_unit(points[0])
    ticks = [x for x in plot.ink.words if x.text[-1].isdigit()]
    for k in (1, 21):
        for edge, row in ((0, 0), (23, 22)):  # the zoom along the bottom, the box along the top
            own = [x for x in ticks if x.x // side == k and abs(x.y - edge * side) < 4]
            line = np.polyfit([x.x for x in own], [number(x.text) for x in own], 1)
            ((x, _),) = star[(np.floor(star) == (k, row)).all(axis=1)]
            assert np.polyval(line, x * side) == pytest.approx(best[k], abs=5e-4)


def test_a_table_has_its_first_row_by_the_first_name_whatever_the_matplotlibrc():
    with matplotlib.rc_context({"savefig.bbox": "tight", "text.usetex": True}):
        sheet, (plot,) = listed(NAMES, [2.0], "A title that is far too long for one line " * 4)
        table = np.zeros((23, 2))
        table[0, 1] = 1
        plot.colour_bar(plot.cells(table[::-1], "bwr"), "Size")
        plot.name_ticks("x", NAMES[:2])
        image = imread(io.BytesIO(render(sheet, "png", 72)))[::-1]
    assert_legible(sheet)
    for (column, row), colour in {(1, 0): (1, 0, 0), (0, 0): (0, 0, 1), (1, 22): (0, 0, 1)}.items():
        x, y = plot.transData.transform((column, row)).astype(int)
        assert_allclose(image[y, x, :3], colour)
    heights = {x.text: x.y for x in plot.ink.words if not x.turned}
    assert heights[NAMES[0]] > heights[NAMES[22]]


def test_doing_without_matplotlibs_ticks_saves_them_all_and_changes_no_figure(monkeypatch):
    def drawn():
        sheet = Sheet([2.0], [1.5, 1.0], "Title", share="x")
        for plot, scale in zip(sheet.plots, ("log", "symlog"), strict=True):
            plot.plot([1, 10, 100], [3, 1, 20], "o-", label="line")
            plot.axhline(2)
            plot.set(xscale="log", yscale=scale, xlabel="x", title="Panel")
        return render(sheet, "png", 60), render(sheet, "pdf")

    ticks, make = [], Tick.__init__
    monkeypatch.setattr(Tick, "__init__", lambda *a, **k: ticks.append(make(*a, **k)))
    quick = drawn()
    assert not ticks
    monkeypatch.delattr(Plot, "grid")
    with matplotlib.rc_context({"axes.grid": True, "xtick.top": True}):
        assert drawn() == quick
    assert ticks


def test_a_name_is_never_a_formula_and_a_broken_formula_is_plain_text():
    assert formula(r"$\text{d}\sigma / \GeV \le \pT$")
    assert width_of(TeX(r"$\nosuch{x}$"), 10) == width_of("nosuchx", 10)
    assert width_of("$x_1$", 10) > 2 * width_of(TeX("$x_1$"), 10)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_a_pdf_can_be_searched():
    sheet, plot = single(3, 2, "Thrust", "χ² = 3")
    plot.set(xlim=(0, 0.5), xlabel="a$b$")
    read = subprocess.run(["pdftotext", "-", "-"], input=render(sheet, "pdf"), capture_output=True)
    assert {"Thrust", "0.4", "a$b$"} <= set(read.stdout.decode().split())


def test_a_campaign_shows_each_finished_wave():
    def wave(k, a):
        told = {"parameters": {"a": a, "b": 1}, "errors": {"a": 0.5, "b": 0}, "emulator_share": 0.5}
        return {"wave": k, "events_spent": 1000 * k, "chi2": k, "expected_chi2": 9 - k, **told}

    sheet = progress.of_tune([wave(1, 4), wave(2, 2), wave(3, 1), {"wave": 4}], {"real_chi2": 7})
    assert_legible(sheet)
    key = {label: line.get_xydata().tolist() for label, line in sheet.key().items()}
    assert key["the furthest parameter"] == [[1000, 6], [2000, 2]]
    assert key["of the real run that verified the tune"] == [[3000, 7]]
    assert render(progress.of_tune([wave(1, 4)]), "png", 30)
    left = {"volume": 0.1, "volume_error": 0.01, "bounding_box_volume": 0.3}
    assert render(progress.of_match([left, dict.fromkeys(left, 0.0)]), "png", 30)
