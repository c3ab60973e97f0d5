"""Results do not depend on the order of runs, parameters or histograms, nor on units."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, load, write
from toys import smooth

from prof_hm.core.histogram import histograms_of
from prof_hm.formats.yoda_text import format_yoda

TOY = smooth(3, 3, 5)


def results(root, seed, change, surrogate):
    """Write a campaign, changed in one way; return its tune and match in the first units."""
    rng, shuffle = np.random.default_rng(seed), np.random.default_rng([seed, 1]).permutation
    runs, data = TOY.runs(rng, 40), TOY.data(rng, rng.uniform(0.3, 0.7, 3), 0.03).histograms
    stretch, shrink = (
        ([1e6, 1.0, 1e-7], [1e-9, 1.0, 1e8]) if change == "units" else ([1.0] * 3,) * 2
    )
    names = shuffle(3) if change == "histograms" else range(3)

    def text(histograms, prefix=""):
        parts = [
            format_yoda(
                [replace(h, value=h.value * k, down=h.down * k, up=h.up * k).at(f"{prefix}/A/h{i}")]
            )
            for h, k, i in zip(histograms.values(), shrink, names, strict=True)
        ]
        return "".join(shuffle(parts) if change == "histograms" else parts)

    for i, name in enumerate(shuffle(runs.names) if change == "runs" else runs.names):
        lines = [f"p{k} {x!r}\n" for k, x in enumerate((runs.points[i] * stretch).tolist())]
        lines = np.roll(lines, i + 1) if change == "parameters" else lines
        write(root / f"mc/{name}/params.dat", "".join(lines))
        run = histograms_of(runs.binning, runs.values[i], runs.errors[i])
        write(root / f"mc/{name}/out.yoda", text(run))
    inputs = root / "ipol.dat", "-d", write(root / "data.yoda", text(data, "/REF"))
    cli("ipol", root / "mc", inputs[0], "--surrogate", surrogate, "--order", 2)
    cli("tune", *inputs, "-o", root / "tunes")
    cli("match", *inputs, "-o", root / "match", "--particles", 1000, "-n", 100)
    fit = load(root / "tunes/results.json")
    values, errors = (
        np.array([fit[key][name] for name in TOY.names]) / stretch
        for key in ("parameters", "errors")
    )
    return values, errors, fit["gof"], load(root / "match/summary.json")


@pytest.mark.parametrize("change", ["runs", "parameters", "histograms", "units"])
@pytest.mark.parametrize(
    ("seed", "surrogate"), list(enumerate(["bayes-linear", "polynomial", "classic"]))
)
def test_tune_and_match_stay_the_same(seed, surrogate, change):
    values, errors, gof, region = results(Path("a"), seed, None, surrogate)
    again = results(Path("b"), seed, change, surrogate)
    assert (np.abs(again[0] - values) < 0.02 * errors).all()
    assert again[1] == pytest.approx(errors, rel=0.02)
    assert again[2] == pytest.approx(gof, rel=0.002)
    wider = again[3]["waves"][0]["cutoff"] / region["waves"][0]["cutoff"]
    assert wider == pytest.approx(1, rel=0.04)
    # The cutoff is simulated, and the region grows with it in each direction.
    allowed = 4 * np.hypot(region["volume_error"], again[3]["volume_error"])
    allowed += region["volume"] * abs(wider ** len(values) - 1)
    assert abs(again[3]["volume"] - region["volume"]) < allowed
