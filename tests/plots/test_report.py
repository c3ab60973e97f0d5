import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import cli, estimate, load, refusal, run_in, write
from numpy.testing import assert_allclose
from toys import smooth, write_data, write_runs

import prof_hm
from prof_hm.tuning.tune import solution_of

NAME = "</script><img/src=x/onerror=document.title='hacked'>$\\x$"


def opened(browser, path):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(Path(path).resolve().as_uri())
    assert not faults
    return page


def with_systematic(h):
    rows = [f"{y} {-e} {e} {-0.05 * y} {0.05 * y}" for y, e in zip(h.value, h.error, strict=True)]
    return estimate(f"/REF{h.path}", [*range(len(rows) + 1)], rows, ("stat", "sys"))


def shown(page, selector):
    return page.locator(f"{selector}:visible").all_text_contents()


def number(page, selector):
    return float(page.text_content(selector).replace(",", "").replace("−", "-"))


@pytest.fixture
def page(browser, demo):
    with opened(browser, demo / "report.html") as page:
        yield page


def test_the_demo_says_little_and_ends_in_a_card_that_holds_its_tune(demo):
    said, tune = (demo / "printed.txt").read_text(), load(demo / "tunes/results.json")
    assert len(said.splitlines()) < 30
    assert (
        f"alphaS     {tune['parameters']['alphaS']:.4f} +- {tune['errors']['alphaS']:.4f}" in said
    )
    card = Path(said.split()[-1].rstrip(".")).read_text()
    value = re.search("alphaSvalue = (.*)", card)[1]
    assert float(value) == pytest.approx(tune["parameters"]["alphaS"], abs=1e-4)
    assert "masked in every run" in (log := (demo / "demo.log").read_text())
    raised = load(demo / "match/summary.json")["discrepancy"]["raised_bins"]
    assert f"2%, more in {len(raised)} bins" in log
    worst = next(name for name, x in raised.items() if x["share_of"] == "value")
    assert re.search(rf"up to\n +{worst.partition('#')[0]} .* of the value\n", log)
    assert tune["command"].startswith("prof-hm tune ipol.dat -d lep/ref")


def test_the_demos_report_is_small_whole_and_answers_on_its_first_screen(demo, page):
    text = (demo / "report.html").read_text()
    assert len(text) < 25e6
    assert "http" not in text.replace("http-equiv", "")[: text.index("application/json")]
    assert shown(page, ".answer strong")[:4] == [
        "The fit is poor.",
        "Its errors can be used.",
        "The data limit this fit.",
        "No real run has verified it.",
    ]
    assert shown(page, "#step pre") == ["prof-hm verify tunes RUN"]
    box = page.locator("#verdict").bounding_box()
    assert box["y"] + box["height"] < page.viewport_size["height"]
    words = page.inner_text("body")
    for term in ("box", "wave", "mode", "discrepancy"):
        assert re.search(rf"(?i)\b{term}s?\b(.{{2}})", words)[1] == " ("
    links = page.eval_on_selector_all("figure a.pdf", "all => all.map(a => a.href)")
    assert sorted(links) == sorted(file.as_uri() for file in demo.glob("figures/*.pdf"))
    assert len(links) == text.count("<img") == len([*demo.glob("figures/*.png")]) == 42


def test_sliders_agree_with_predict_and_give_a_card(demo, page):
    model, tune = prof_hm.load_ipol(demo / "ipol.dat"), load(demo / "tunes/results.json")
    assert number(page, "#chi2") == pytest.approx(tune["chi2"], abs=0.051)
    assert f"plain χ² is {page.text_content('#chi2')} for" in page.inner_text("#answers")
    drawn = page.locator("path.moved").first.get_attribute("d")
    page.locator("input[type=range]").first.click(position={"x": 20, "y": 8})
    assert shown(page, ".slider output") == [f"Δχ² {page.text_content('#rise')}"]
    assert number(page, "#rise") == pytest.approx(number(page, "#chi2") - tune["chi2"], abs=0.11)
    page.locator("input[type=number]").nth(1).fill("1.5")
    state = page.evaluate("explorer")
    assert (state["point"][0] < 0.13, state["point"][1]) == (True, 1.5)
    assert_allclose(
        state["prediction"], model.predict(state["point"]).mean[0], rtol=1e-6, atol=1e-12
    )
    assert page.locator("path.moved").first.get_attribute("d") != drawn
    assert "Outside the runs: aLund." in page.inner_text("#outside")
    assert len(shown(page, ".slider em")) == 1
    page.click("#copy")
    page.focus("#filter")
    page.keyboard.press("Control+V")
    assert "aLund = 1.5 " in page.input_value("#filter")
    card = prof_hm.read_parameters(write("card", page.input_value("#card")))
    assert_allclose(model.space.vector(card), state["point"], 1e-7)
    bands = page.locator("path.band").count()
    page.locator(".legend input").first.check()
    assert page.locator("path.band").count() == bands + 4  # two panels of two histograms
    page.click("#reset")
    assert (page.text_content("#rise"), shown(page, "#outside")) == ("+0.0", [])


def test_an_arrow_key_takes_a_small_step_and_nothing_gives_infinity(page):
    for kind in ("number", "range"):
        before = page.evaluate("explorer.point[0]")
        page.locator(f"input[type={kind}]").first.press("ArrowUp")
        assert 0 < page.evaluate("explorer.point[0]") - before < 0.03 / 100
    page.locator("input[type=number]").first.fill("1e9")
    assert not re.search("Infinity|NaN|∞", page.inner_html(".explorer"))


def test_after_back_the_controls_and_the_plots_agree(page):
    view = page.locator(".view").first
    view.locator("select").select_option(index=10)
    page.locator("input[type=number]").first.fill("0.13")
    page.fill("#filter", "thrust")
    page.select_option("#order", "place")
    before = page.inner_html(".explorer"), shown(page, "#gallery code")
    page.goto(write("other.html", "<p>Elsewhere").resolve().as_uri())
    page.go_back()
    assert (page.inner_html(".explorer"), shown(page, "#gallery code")) == before
    assert view.locator("select").input_value().startswith(view.locator("h4").inner_text())
    assert page.locator("input[type=number]").first.input_value() == "0.13"
    assert page.input_value("#filter") == "thrust"


def test_the_filter_takes_titles_and_pasted_names_and_the_order_is_by_chi2(demo, page):
    each = load(demo / "tunes/results.json")["histograms"]
    order = shown(page, "#gallery figure:not(.wide) code")
    assert order == sorted(order, key=lambda path: -each[path]["unit_gof"])
    assert f"χ² {each[order[0]]['unit_gof']:.1f} in" in shown(page, "#gallery li")[0]
    page.select_option("#order", "perBin")
    worst = max(each, key=lambda path: each[path]["unit_gof"] / each[path]["bins"])
    assert shown(page, "#gallery code")[0] == worst
    thrust = "/DELPHI_1996_I424112/d11-x01-y01"
    page.fill("#filter", "Thrust delphi")
    assert thrust in (found := shown(page, "#gallery code"))
    assert 2 < len(found) < 8
    for form in (" {}#3 ", "{}#3: masked", "/REF{}", "{}$#2 0", "{} at 0.8 to 2", "'{}'", "{} 1.0"):
        page.fill("#filter", form.format(thrust))
        assert shown(page, "#gallery code") == [thrust], form
    page.fill("#filter", "lambda")
    assert shown(page, "#gallery b") == ["Yield of Λ (PDG)"]
    page.fill("#filter", "no such thing")
    assert (page.inner_text("#matches"), shown(page, "#gallery figure")) == (
        "No histogram matches “no such thing”.",
        [],
    )


def test_a_name_leads_to_its_plot_even_if_filtered_and_a_plot_enlarges(page):
    unlinked = r"""() => [...document.querySelectorAll("td, #where-to-look li")].filter((x) =>
        /\/d\d+-x01/.test(x.textContent) && !x.querySelector("a[href^='#h']")).length"""
    assert page.evaluate(unlinked) == 0
    page.fill("#filter", "no such thing")
    link = page.locator("#where-to-look a", has_text="DELPHI").first
    title, path = link.inner_text().rsplit(" ", 1)
    link.click()
    figure = page.locator("figure:has(:target)")
    assert (figure.locator("b").inner_text(), figure.locator("code").inner_text()) == (title, path)
    small = figure.locator("img").bounding_box()
    assert 0 < small["y"] < page.viewport_size["height"] - small["height"]
    figure.locator("img").click()
    assert page.locator("dialog img").bounding_box()["width"] > 1.5 * small["width"]
    page.keyboard.press("Escape")
    figure.locator("a.explore").click()
    assert shown(page, ".view h4")[0] == title


def test_it_prints_with_its_lists_open_and_no_heading_ends_a_page(page):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext: install Debian's poppler-utils")
    page.fill("#filter", "thrust")
    page.pdf(path="report.pdf", format="A4")
    assert page.locator("details[open]").count() == 0
    text = subprocess.check_output(["pdftotext", "-layout", "report.pdf", "-"], text=True)
    assert page.locator("details li").last.text_content()[-20:] in text
    for folded in page.locator("details td:nth-child(3)").all_text_contents():
        assert folded.split()[0] in text
    assert not re.search(r"(?m)^ *\W? *\d+ more$", text)
    ends = {sheet.strip().splitlines()[-1].strip() for sheet in text.split("\f") if sheet.strip()}
    assert ends.isdisjoint(page.locator("h2, h3").all_text_contents())


def test_the_explorer_greys_left_out_bins_and_marks_a_ratio_beyond_its_panel(browser):
    rng, toy = np.random.default_rng(0), smooth(2, 1, 8)
    write_runs(toy.runs(rng, 20), Path("mc"))
    write_data(toy.data(rng, [0.5, 0.5], 0.001, np.array([*[1] * 7, 1 / 5.5])), Path("ref"))
    write("ref/TOY.plot", "BEGIN PLOT /TOY/h000\nTitle=$m_T$\nXLabel=$m_T$ [GeV]\nEND PLOT\n")
    cli("ipol", "mc", "-j1")
    limits = "--limits", write("limits", "p1 0.5")
    cli("tune", "-d", "ref", "-w", write("w", "/TOY/h000 1\n/TOY/h000#7 0"), *limits)
    page = opened(browser, prof_hm.write_report("tunes", jobs=1))
    assert shown(page, "text.beyond") == ["5.5"]
    assert page.locator("rect.left-out").count() == 2
    assert page.locator("circle[fill='#999999']").count() == 2
    assert page.locator("path.band").first.get_attribute("d").count("Z") == 8
    assert {"mT [GeV]", "MC / data"} < set(shown(page, "svg .label"))
    assert shown(page, "svg .sub") == shown(page, "h4 sub") == shown(page, "#gallery sub") == ["T"]
    assert shown(page, ".tick:not(.up)") == ["0", "2", "4", "6", "8"]
    assert shown(page, ".tick.up")[-5:] == ["0.8", "0.9", "1", "1.1", "1.2"]
    assert shown(page, ".view h4") == ["mT (TOY)"]
    page.fill("#filter", "mT (TOY)")
    assert shown(page, "#gallery b") == ["mT (TOY)"]
    assert "in 7 bins" in page.inner_text(".view output")
    assert ["fixed" in row for row in shown(page, ".slider")] == [False, True]


@pytest.mark.parametrize(
    ("options", "last"),
    [
        (("--gof-function", "tanhChi2"), "weighted robust goodness of fit (tanhChi2)"),
        (("--correlate", "all:sys"), "weighted correlated χ²"),
    ],
)
def test_the_explorer_gives_each_goodness_of_fit_as_python_does(options, last, browser, toy):
    data = prof_hm.load_data(toy / "ref").histograms
    write("ref/TOY.yoda", "".join(with_systematic(h) for h in data.values()))
    weights = write("w", "/TOY 1\n/TOY/h001 3")
    cli("tune", toy / "ipol.dat", "-d", "ref", "-w", weights, "--variance", "held", *options)
    with mock.patch("prof_hm.plots.report.parallel_map", lambda _, x, jobs: [(b"", b"")] * len(x)):
        page = opened(browser, prof_hm.write_report("tunes"))
    stored, fit = load("tunes/results.json"), solution_of(prof_hm.load_tune("tunes")[1])
    assert_allclose(page.evaluate("explorer.goodness"), [*stored["goodness"].values()], 1e-6)
    assert last in shown(page, ".measure")[-1]
    assert last in page.inner_text("#answers")
    page.locator("input[type=number]").first.fill("0.45")
    point = fit.space.to_unit(np.array(page.evaluate("explorer.point")))
    assert page.evaluate("explorer.goodness")[-1] == pytest.approx(fit.objective(point).value)


def test_it_shows_the_other_results_of_its_tune_and_links_their_files(browser, toy):
    shutil.copytree(toy / "tunes", "tunes")
    cli("verify", "tunes", toy / "mc/0001")
    for command in (["weights"], ["variations"], ["posterior", "--samples", 400, "-j1"]):
        cli(*command, "-m", "tunes", "--no-plots", "-o", f"my {command[0]}")
    page = opened(browser, prof_hm.write_report("tunes", jobs=1))
    [run], pairs = (
        load("verify/verify.json")["runs"].values(),
        load("my variations/variations.json"),
    )
    assert f"{run['real_chi2']:,.1f}" in page.inner_text("#verification")
    shifts = load("my weights/weights.json")["histograms"]["/TOY/h001"]["shifts"].values()
    assert f"by {max(shifts, key=abs):+.1f} errors" in page.inner_text("#influence")
    for point in pairs["variations"].values():
        assert str(point["p0"]) in page.inner_text("#variations")
    mean = load("my posterior/posterior.json")["intervals"]["p1"]["mean"]
    cell = page.locator("#posterior tr", has_text="p1").locator("td").nth(2).inner_text()
    assert float(cell.split()[0]) == pytest.approx(mean, abs=1e-3)
    assert page.locator("#verification img, #posterior img").count() == 2
    files = page.eval_on_selector_all("a[href^='./']", "all => all.map(a => a.href)")
    assert Path("verify/verify.pdf").resolve().as_uri() in files
    assert set(files) < {file.resolve().as_uri() for file in Path().rglob("*")}
    assert "RIVET_PLOT_PATH" in page.inner_text("#histograms")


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
    assert NAME in page.inner_text(".slider")
    assert '"><b></script>' in page.inner_text(".view h4")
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
    assert f"± {record['errors']['p2']:#.2g} (from earlier stages)" in page.inner_text("table")
    assert record["gof"] > record["histograms"]["/TOY/h000"]["gof"] + 0.1
    assert_allclose(page.evaluate("explorer.goodness"), [record["chi2"], record["gof"]], 1e-6)


def test_a_match_alone_with_a_classic_tune_and_another_model(toy):
    shutil.copytree(toy / "match", "match")
    others = "--other", toy / "tunes", "--other", f"Run 1={toy / 'mc/0001'}"
    cli("report", "match", "--classic", toy / "tunes/tune.dat", *others)
    assert "Classic tune" in Path("match/report.html").read_text()
    assert Path("match/figures/least_implausibility.pdf").exists()
    assert "holds no finished" in refusal("report", toy / "mc")
    Path("parts").mkdir()
    for name in "0001", "0002":
        Path(f"parts/{name}.yoda").write_bytes(
            next((toy / "mc" / name).glob("*.yoda")).read_bytes()
        )
    assert "both hold" in refusal("report", "match", "--other", "parts")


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
    page.locator("input[type=number]").first.press("ArrowDown")
    assert page.evaluate("window.explorer.point[0]") == 1


def test_an_empty_file_to_overlay_is_refused(toy):
    assert "holds no histograms" in refusal("report", toy / "tunes", "--other", write("a.yoda", ""))
