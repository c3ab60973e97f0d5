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
