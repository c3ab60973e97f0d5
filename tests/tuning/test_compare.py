import pytest
from helpers import cli, load, refusal, write


def test_compare(toy):
    best, error = (load(toy / "tunes/results.json")[key] for key in ("parameters", "errors"))
    write(
        "far",
        "".join(f"{name} {x + 40 * error[name] * (name == 'p1')}\n" for name, x in best.items()),
    )
    assert "p1 shifted by more than 3" in refusal(
        "compare", toy / "tunes", "far", "--region", toy / "match"
    )
    record = load("compare.json")
    assert record["parameters"]["p1"]["shift"] == pytest.approx(40)
    assert sum(h["b"] for h in record["histograms"].values()) == pytest.approx(record["gof"]["b"])
    assert [record["region"][side]["ruled_out"] for side in "ab"] == [False, True]
    assert record["region"]["b"]["bins"]
    cli("compare", toy / "tunes", "far", "--tolerance", 41)
    cli("compare", "far", "far")
    assert "neither side has errors" in refusal("compare", toy / "tunes/tune.dat", "far")
    assert "p1 shifted" in refusal(
        "compare", toy / "tunes/tune.dat", "far", "--ipol", toy / "ipol.dat", "-d", toy / "ref"
    )


def test_any_number_of_labelled_tunes_and_runs(toy):
    best, error = (load(toy / "tunes/results.json")[key] for key in ("parameters", "errors"))
    for name, sigmas in (("near", 2), ("far", -30)):
        write(
            name, "".join(f"{n} {x + sigmas * error[n] * (n == 'p0')}\n" for n, x in best.items())
        )
    runs = "--run", f"Run 1={toy / 'mc/0001'}", "--run", toy / "mc/0002/out.yoda"
    said = cli("compare", "Far=far", f"Ours={toy / 'tunes'}", *["near"] * 26, *runs, code=1).output
    record = load("compare.json")
    assert [record["labels"][key] for key in ("a", "b", "c", "ab")] == [
        "Far",
        "Ours",
        "near",
        "near AB",
    ]
    assert record["parameters"]["p0"]["shifts"]["b"] == pytest.approx(30)
    assert record["parameters"]["p0"]["shifts"]["c"] is record["parameters"]["p0"]["shift"] is None
    assert record["gof"]["b"] < record["gof"]["ab"] < record["gof"]["a"]
    cli("verify", toy / "tunes", toy / "mc/0001", "--no-plots")
    (verified,) = load("verify/verify.json")["runs"].values()
    assert record["runs"]["Run 1"]["real_chi2"] == verified["real_chi2"]
    assert f"{verified['real_chi2']:.2f}" in said
    assert "B fits best" in cli("compare", "far", toy / "tunes", "far", "--tolerance", 40).output
    assert "cannot tell" in cli("compare", toy / "tunes", "far", toy / "tunes", code=1).output
    assert "real chi-square" in cli("compare", toy / "tunes", *runs[:2]).output
    assert "have the label X" in refusal("compare", "X=far", "X=near")
    assert "cannot be judged" in refusal("compare", "far", *runs)
    cli("compare", "far", code=2)
