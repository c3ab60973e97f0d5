import tarfile
from pathlib import Path

import numpy as np
import pytest
from campaigns import config, run
from helpers import ROOT, cli, load, write

import prof_hm
from prof_hm.campaign.mode_tunes import tune_mode
from prof_hm.tuning.tune import solution_of


def misfit(more=""):
    """Write a campaign whose generator has a wrong fixed parameter."""
    file = config(waves="runs = 8\nleast = 2\nmost = 2", more=more)
    write(file, file.read_text().replace(" 2.5 0.7 ", " 2.1 0.7 "))


@pytest.mark.slow
def test_each_mode_s_tune_knows_what_the_first_wave_knew(tmp_path):
    with tarfile.open(ROOT / "tests/data/format2/project.tar.xz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    run("campaign.toml", "fresh")
    fits = [prof_hm.load_tune(f"fresh/mode{i}")[1] for i in (1, 2)]
    assert sorted(fit.parameters["a"] for fit in fits) == pytest.approx([-0.9, 0.9], abs=0.05)
    assert all(prof_hm.load_region("fresh")[0].contains(fit.parameters)[0] for fit in fits)


@pytest.mark.slow
def test_a_campaign_tunes_with_the_discrepancy_that_it_learnt():
    misfit()
    cli("run", "c.toml", "-o", "out")
    region, fit = prof_hm.load_region("out")[0], prof_hm.load_tune("out/mode1")[1]
    shares = region.likelihood.discrepancy
    assert shares.max() > 0.05 > shares.min() == 0.02
    np.testing.assert_allclose(solution_of(fit).objective.likelihood.discrepancy, shares)
    assert region.contains(fit.parameters)[0]
    cli("eigentunes", "-m", "out/mode1/results.txt", "-o", "valley")


@pytest.mark.slow
def test_an_empty_wave_ends_a_campaign():
    misfit("discrepancy = '0.1%'")
    assert "EMPTY" in cli("run", "c.toml", "-o", "out").output
    status = prof_hm.campaign_status("out")
    assert (status["finished"], [wave["volume"] for wave in status["waves"]]) == (True, [0])
    assert not list(Path("out").glob("mode*"))
    assert load("out/summary.json")["conflict"]["worst"]


@pytest.mark.slow
def test_a_fit_that_the_region_rules_out_is_kept_within_it():
    config()
    problem = prof_hm.load_tune(run() / "mode1")[0]
    model, truth = problem.model, prof_hm.read_tune("out/mode1").parameters["a"]
    prof_hm.write_yoda(prof_hm.predict(model, {"a": truth - 0.2}), "other.yoda")
    found = prof_hm.match(model, prof_hm.target(model, "other.yoda"), particles=200)
    assert not found.region.contains({"a": truth})[0]
    fit = tune_mode(found, prof_hm.save_match(found, "m")["modes"][0], [problem])
    assert found.region.contains(fit.parameters)[0]
    assert any("keep the tune in the region" in note.reason for note in fit.notes)
