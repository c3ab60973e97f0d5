from pathlib import Path

import numpy as np
import pytest
from helpers import chi2_of_prediction, cli, load, refusal, tuned, write
from numpy.testing import assert_allclose

import prof_hm
from prof_hm import Limits, Search
from prof_hm.formats.weights import parse_weights


def test_eigentunes_rise_by_the_target_on_the_real_objective(toy):
    gof = tuned(toy, "--limits", write("l", "p1 0.6"), "--variance", "floating")["gof"]
    cli(
        "eigentunes",
        "-m",
        "tunes/results.txt",
        "--target",
        5,
        "-t",
        write("card.tmpl", "{p0} {p1} {p2} 1{N}"),
    )
    for name in ("1+", "1-", "2+", "2-"):
        run = Path("valley/runs_5.0", name)
        assert chi2_of_prediction(toy, run / "params.dat") == pytest.approx(gof + 5, abs=1e-3)
        assert (run / "card").read_text().split()[1] == "0.6"
    assert len(Path("valley/Eigentunes_5.0.params").read_text().splitlines()) == 7
    bands = [
        prof_hm.read_histograms(f"valley/{k}velopes_5.0.yoda").histograms["/TOY/h000"].up
        for k in ("Tot", "Quad", "Lin")
    ]
    assert (np.diff(bands, axis=0) > 0).all()
    write(run / "out.yoda", "")
    assert "holds generator output" in refusal(
        "eigentunes", "-m", "tunes", "--target", 5, "-t", write("card", "other")
    )


@pytest.mark.parametrize(("cl", "sigmas"), [(68.27, 1), (95.45, 2)])
def test_default_eigentunes_carry_the_calibrated_covariance(cl, sigmas, model, toy):
    fit = prof_hm.tune(
        model, prof_hm.target(model, toy / "ref", parse_weights("/TOY 1\n/TOY/h000 7"))
    )
    shifts = np.array(
        [one.point - fit.space.vector(fit.parameters) for one in prof_hm.eigentunes(fit, cl=cl)]
    )
    assert_allclose(
        shifts.T @ shifts / 2 / sigmas**2,
        fit.covariance,
        atol=0.03 * fit.covariance.max(),
    )


def test_eigentunes_stay_inside_the_bounds(model, toy):
    fit = prof_hm.tune(
        model, prof_hm.target(model, toy / "ref"), search=Search(Limits({"p0": (0.42, 0.43)}))
    )
    found = prof_hm.eigentunes(fit, rise=500)
    assert all(0.42 <= fit.parameters_at(one.point)["p0"] <= 0.43 for one in found)
    assert any(one.on_bound for one in found)


def test_eigentunes_options_and_wrong_inputs(toy):
    cli(
        "eigentunes",
        "-m",
        toy / "tunes/results.txt",
        "--target",
        "ndf",
        "--kernel",
        "--kernel-np",
        200,
    )
    assert load("valley/Eigentunes_ndf.json")["eigentunes"]["1+"]["rise"] == pytest.approx(15)
    assert "these inputs give" in refusal(
        "eigentunes", "-m", toy / "tunes", "-w", write("w", "/TOY 2")
    )
