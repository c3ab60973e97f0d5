from pathlib import Path

import pytest
from helpers import cli, load, write


def test_nested_sampling_agrees_with_minuit_and_resumes(toy):
    pytest.importorskip("dynesty")
    options = (
        "tune-nest",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        "--nest-points",
        150,
        "--limits",
        write("l", "p2 0.5"),
    )
    cli("tune", *options[1:4], "--limits", "l")
    cli(*options, "--nest-tol", 50)
    cli(*options, "--nest-resume")
    fit, stats = load("tunes/results.json"), load("tunes/PROFNESTstats.json")
    for name, marginal in zip(("p0", "p1"), stats["marginals"], strict=True):
        assert marginal["median"] == pytest.approx(
            fit["parameters"][name], abs=0.3 * fit["errors"][name]
        )
        assert marginal["sigma"] == pytest.approx(fit["errors"][name], rel=0.2)
    cli(*options, "-o", "fresh")
    assert Path("fresh/PROFNEST.txt").read_text() == Path("tunes/PROFNEST.txt").read_text()
