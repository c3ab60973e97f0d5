import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, refusal, run_in, write
from numpy.testing import assert_allclose
from toys import smooth, write_data, write_runs

import prof_hm

NAME = "</script><img/src=x/onerror=document.title='hacked'>$\\x$"


def opened(browser, path):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(Path(path).resolve().as_uri())
    assert not faults
    return page


def test_the_demos_report_is_small_whole_and_opens_with_the_verdict(demo):
    text = (demo / "report.html").read_text()
    assert len(text) < 25e6
    assert text.index("The model needs more") < text.index("0.138") < text.index("<img")
    assert "http" not in text.replace("http-equiv", "")[: text.index("application/json")]
    stems = [
        {path.stem for path in (demo / "figures").glob(f"*.{kind}")} for kind in ("pdf", "png")
    ]
    assert stems[0] == stems[1]
    assert len(stems[0]) == text.count("<img") == 42


def test_sliders_agree_with_predict_and_the_filter_filters(browser, demo):
    page, model = opened(browser, demo / "report.html"), prof_hm.load_ipol(demo / "ipol.dat")
    assert float(page.text_content("#chi2")) == pytest.approx(
        load(demo / "tunes/results.json")["gof"], abs=0.01
    )
    drawn = page.locator("canvas").first.screenshot()
    page.locator("input[type=range]").first.click(position={"x": 20, "y": 8})
    page.locator("input[type=number]").nth(1).fill("1.5")
    state = page.evaluate("explorer")
    assert (state["point"][0] < 0.13, state["point"][1]) == (True, 1.5)
    assert_allclose(
        state["prediction"], model.predict(state["point"]).mean[0], rtol=1e-6, atol=1e-12
    )
    assert page.locator("canvas").first.screenshot() != drawn
    page.fill("#filter", "sld_2004")
    assert page.locator("[data-words]:visible").count() == 3


@pytest.mark.parametrize("surrogate", ["classic", "polynomial"])
def test_names_stay_text_and_polynomials_slide(surrogate, browser):
    rng, toy = np.random.default_rng(0), smooth(1, 1)
    write_runs(replace(toy.runs(rng, 30), parameters=(NAME,)), Path("mc"))
    write_data(toy.data(rng, [0.5], 0.02), Path("ref"))
    write(
        "ref/TOY.plot",
        f'BEGIN PLOT /TOY/h00.\nTitle="><b>{NAME}\nXLabel=$\\nosuch{{$\nLogX=1\nEND PLOT\n',
    )
    cli("ipol", "mc", "--surrogate", surrogate)
    cli("tune", "-d", "ref", "-w", write("w", "/TOY 2 normA"))
    cli("report", "tunes")
    page = opened(browser, "tunes/report.html")
    assert page.title() == "tunes: prof_hm report"
    assert NAME in page.inner_text("table")
    assert_allclose(
        page.evaluate("explorer.prediction"),
        prof_hm.read_histograms("tunes/ipolhistos.yoda").histograms["/TOY/h000"].value,
    )


def test_a_stage_with_priors_reports_all_errors_and_slides_with_the_priors(toy, browser):
    stage = "--from", toy / "tunes", "--free", "p0,p1", "-w", write("w", "/TOY/h000 2")
    priors = write("priors.txt", "p0 0.45 0.02\n")
    cli("tune", toy / "ipol.dat", "-d", toy / "ref", *stage, "--priors", priors)
    cli("report", "tunes")
    page, record = opened(browser, "tunes/report.html"), load("tunes/results.json")
    assert f"± {record['errors']['p2']:.2g} (from earlier stages)" in page.inner_text("table")
    assert record["gof"] > record["histograms"]["/TOY/h000"]["gof"] + 0.1
    assert float(page.text_content("#chi2")) == pytest.approx(record["gof"], abs=0.01)


def test_a_match_alone_with_a_classic_tune_and_another_model(toy):
    shutil.copytree(toy / "match", "match")
    others = "--other", toy / "tunes", "--other", f"Run 1={toy / 'mc/0001'}"
    cli("report", "match", "--classic", toy / "tunes/tune.dat", *others)
    assert "Classic tune" in Path("match/report.html").read_text()
    assert Path("match/figures/least_implausibility.pdf").exists()
    assert "holds no finished" in refusal("report", toy / "mc")


def test_rivet_mkhtml_plots_predictions_and_bands(rivet, demo):
    paths = (
        "DELPHI_1996_I424112/d11-x01-y01",
        "ALEPH_1991_I319520/d01-x01-y01",
        "PDG_HADRON_MULTIPLICITIES/d01-x01-y03",
    )
    files = (
        demo / "pred.yoda",
        demo / "valley/Quadvelopes_cl68.yoda",
        demo / "match/envelope.yoda",
    )
    run_in(
        rivet,
        "rivet-mkhtml",
        *(x for path in paths for x in ("-m", path)),
        *files,
        "-o",
        "plots",
        cwd=os.getcwd(),
    )
    ours = prof_hm.read_histograms(files[0]).histograms
    for path in paths:
        assert Path("plots", f"{path}.pdf").exists()
        numbers = {}
        exec(Path("plots", f"{path}__data.py").read_text(), numbers)
        assert len(numbers["yvals"]) == 4  # Rivet's own data, and our three
        assert any(
            np.allclose(y, ours[f"/{path}"].value, rtol=1e-5) for y in numbers["yvals"].values()
        )


def test_a_mode_s_slider_stops_at_its_allowed_values(browser):
    rng, toy = np.random.default_rng(0), smooth(2, 1, 6)
    points = np.column_stack([np.resize([0, 1, 4], 24), rng.random(24)])
    write_runs(toy.runs(rng, points), Path("mc"))
    write_data(toy.data(rng, np.array([4, 0.5]), 0.02), Path("ref"))
    cli("ipol", "mc", "-j1"), cli("tune", "ipol.dat", "-d", "ref")
    cli("match", "ipol.dat", "-d", "ref", "-j1", "--particles", 300), cli("report", ".", "-j1")
    page = opened(browser, "report.html")
    for kind, typed, allowed in (("range", "0.55", 1), ("number", "2.6", 4)):
        page.locator(f"input[type={kind}]").first.fill(typed)
        assert page.evaluate("window.explorer.point[0]") == allowed
