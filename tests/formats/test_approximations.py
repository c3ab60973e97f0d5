import gzip
import json

import numpy as np
import pytest
from approximations import entry, random_entries, save, value, whole
from helpers import load, refusal, write
from numpy.testing import assert_allclose

import prof_hm
from prof_hm.core import limits

LINE = entry([5, 1, 2])


def predictions(file, point):
    model = prof_hm.load_ipol(file)
    return dict(zip(model.binning.names(), model.predict(point).mean[0], strict=True))


@pytest.mark.parametrize("file", ["quadratic.json", "quadratic-errors.json", "rational.json"])
def test_predictions_are_apprentices_own(public_files, file):
    expected = load(public_files / "apprentice/expected.json")
    found = predictions(public_files / "apprentice" / file, expected["point"])
    assert found == pytest.approx(expected["values"][file], rel=1e-12)


def test_monomials_run_from_the_last_parameter():
    file = save("a.json", {"/A/h#0": entry([1, 10, 100, 1e3, 1e4, 1e5], m=2)})
    x, y = 0.5, -0.2
    expected = 1 + 10 * y + 100 * x + 1e3 * y * y + 1e4 * x * y + 1e5 * x * x
    assert predictions(file, {"a": 0.75, "b": 18})["/A/h#0"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(20))
def test_any_file_predicts_as_its_description_says(seed):
    entries = random_entries(rng := np.random.default_rng(seed))
    model = prof_hm.load_ipol(save("a.json", entries))
    point = dict(zip(model.space.names, rng.uniform(0.2, 0.8, 4), strict=False))
    expected = {key: value(x, point) for key, x in entries.items()}
    assert predictions("a.json", point) == pytest.approx(expected, rel=1e-9)
    assert all((axis.low == axis.index).all() for axis in model.binning.axes)
    assert model.trusted.all()
    u, step = np.full(len(point), 0.4), 1e-6 * np.eye(len(point))
    slopes = (model.surrogate.mean(u + step) - model.surrogate.mean(u - step)) / 2e-6
    assert_allclose(model.surrogate.tangent(u).jacobian, slopes.T, atol=1e-6)


def test_other_layouts_give_the_same():
    point, space = {"a": 0.3, "b": 12}, {"a_": [0, 10], "b_": [1, 30], "pnames_": ["a", "b"]}
    later = {"m": 1, "pcoeff": [5, 1, 2], "fnspace": space | {"sa_": [-1, -1], "sb_": [1, 1]}}
    text = json.dumps(whole({"/A/h#0": LINE}))
    for file in (
        save("later.json", {"/A/h#0": later}),
        save("floats.json", {"/A/h#0": LINE | {"m": 1.0, "dim": 2.0}}),
        write("edges.json", json.dumps({"/A/h#0": LINE | {"xmin": 0, "xmax": 1}})),
        write("packed.json.gz", gzip.compress(text.encode())),
        write("windows.txt", f"\ufeff\r\n{text}\r\n"),
    ):
        assert predictions(file, point) == {"/A/h#0": pytest.approx(value(LINE, point))}
    nameless = save("n.json", {"/A/h#0": LINE | {"scaler": LINE["scaler"] | {"pnames": None}}})
    assert prof_hm.load_ipol(nameless).space.names == ("PARAM0", "PARAM1")


def test_keys_that_were_sorted_apart_from_their_edges_are_refused():
    entries = whole({f"/A/h#{k}": LINE for k in range(12)})
    assert "another order" in refusal("ls", write("a.json", json.dumps(entries, sort_keys=True)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pcoeff": [1, 2]}, "/A/h#0 is damaged (pcoeff has 2 numbers, not 3)"),
        ({"pcoeff": [1, "2", 3]}, "pcoeff is no list of numbers"),
        ({"pcoeff": [1, np.nan, 3]}, "no bin has finite coefficients"),
        ({"n": 1}, "lacks 'qcoeff'"),
        ({"qcoeff": [1, 0, 0]}, "lacks 'n'"),
        ({"m": 1.5}, "no whole number"),
        ({"m": 10**9}, "limit of 20"),
        ({"dim": 3}, "same distinct parameters"),
        ({"ONB": {}}, "orthonormal"),
        ({"scaler": LINE["scaler"] | {"Xmax": [1, 10]}}, "b has no range"),
        ({"scaler": LINE["scaler"] | {"pnames": ["a", "a"]}}, "distinct"),
        ({"scaler": LINE["scaler"] | {"Xmin": [0] * 201}}, "limit of 200"),
        ({"xmin": 3}, "above its xmax"),
    ],
)
def test_a_faulty_bin_is_refused(change, cause):
    assert cause in refusal("ls", save("a.json", {"/A/h#0": LINE | change}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"/A/h#0": LINE}), "no bin edges"),
        (json.dumps({"/A/h#0": LINE, "__xmin": [0, 1], "__xmax": [1, 2]}), "2 numbers, not 1"),
        (json.dumps(whole({"/A/h#0": LINE, "/A/h#1": LINE})).replace("#1", "#0"), "given twice"),
        (json.dumps(whole({"/A/h#0": LINE, "/A/h#00": LINE})), "given twice"),
        (json.dumps(whole({"/A/h#0": LINE, "/A/h#1": entry([1] * 3, names="ac")})), "different"),
        (json.dumps(whole({"/A/h#0": LINE}))[:-9], "truncated"),
        ('{"/A/h#0": [1, 0.1]}', "give it with -d"),
        ('{"a": [0, 1]}', "neither an ipol file"),
        ('{"a":' * 10**5, "damaged"),
    ],
    ids=range(9),
)
def test_a_faulty_file_is_refused(text, cause):
    assert cause in refusal("ls", write("a.json", text))


@pytest.mark.parametrize("limit", ["BINS", "APPRENTICE_CHARACTERS", "RUNS"])
def test_limits_hold(limit, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    assert "limit of 2" in refusal("ls", save("a.json", {f"/A/h#{k}": LINE for k in range(3)}))


def test_any_damage_gives_a_model_or_a_message():
    rng, refused = np.random.default_rng(0), 0
    junk = [None, True, "x", -1, 0, 10**400, 1e308, np.inf, np.nan, [], [[1]], {}, {"a": 1}]
    for _ in range(400):
        bins = {f"/A/h#{k}": entry([5, 1, 2], [1, 0.1, 0], vmin=1, vmax=9) for k in range(2)}
        node = tree = whole(bins)
        while True:
            key = rng.choice(list(node)) if isinstance(node, dict) else rng.integers(len(node))
            if not isinstance(node[key], dict | list) or rng.random() < 0.2:
                break
            node = node[key]
        node[key] = junk[rng.integers(len(junk))]
        try:
            assert len(prof_hm.load_ipol(write("a.json", json.dumps(tree))).binning) == 2
        except prof_hm.ProfHMError as error:
            refused += str(error).startswith("a.json")
    assert 200 < refused < 400
