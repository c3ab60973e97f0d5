"""Natural stand-ins give the result of the plain call, and other calls are refused by name."""

import inspect
import pickle
import subprocess
import sys
from typing import get_type_hints

import numpy as np
import pytest
from helpers import write
from numpy.testing import assert_array_equal

import prof_hm

FUNCTIONS = [name for name in prof_hm.__all__ if inspect.isfunction(getattr(prof_hm, name))]


@pytest.fixture(scope="module")
def model(toy):
    return prof_hm.load_ipol(toy / "ipol.dat")


@pytest.fixture(scope="module")
def fit(toy, model):
    return prof_hm.tune(model, prof_hm.target(model, toy / "ref"))


def test_paths_stand_for_a_model_a_target_and_a_tune(toy, fit):
    assert prof_hm.tune(toy / "ipol.dat", str(toy / "ref")).parameters == fit.parameters
    stored = prof_hm.eigentunes(toy / "tunes")[0].parameters
    assert stored == pytest.approx(prof_hm.eigentunes(fit)[0].parameters, rel=1e-4)


def test_every_form_of_a_point_predicts_the_same(toy, model, fit):
    values = list(fit.parameters.values())
    prof_hm.save_tune(fit, "mine")
    expected = model.predict(np.array(values)).mean[0]
    for point in (fit, fit.parameters, values, np.array(values), "mine", prof_hm.read_tune("mine")):
        found = prof_hm.predict(model, point).values()
        assert_array_equal(np.concatenate([h.value for h in found]), expected)
    assert_array_equal(model.predict(fit).mean[0], expected)


def test_a_row_of_a_table_is_read_by_name_not_by_position(model):
    class Row(list):
        def keys(self):
            return ["p2", "p0", "p1"]

        def __getitem__(self, name):
            return super().__getitem__(self.keys().index(name))

    found, expected = (prof_hm.predict(model, x) for x in (Row([0.7, 0.2, 0.5]), [0.2, 0.5, 0.7]))
    assert_array_equal(found["/TOY/h000"].value, expected["/TOY/h000"].value)


def test_every_form_of_weights_weighs_the_same(toy, model):
    lines = ["/TOY/h00[01] 2", "/TOY/h001#0:5 0"]
    for weights in (write("w", "\n".join(lines)), lines, {"/TOY/h00[01]": 2, "/TOY/h001#0:5": 0}):
        target = prof_hm.target(model, toy / "ref", weights)
        assert (target.bins.tolist(), set(target.weight)) == ([0, 1, 2, 3, 4, 5, 11], {2})


def test_settings_may_be_a_word_or_a_dictionary():
    ranges = prof_hm.read_ranges(write("r", "a 0 1\nb 2 3\n"))
    expected = prof_hm.sample(ranges, 4, prof_hm.Sampler("latin"))
    assert_array_equal(prof_hm.sample("r", 4.0, "latin"), expected)
    assert_array_equal(prof_hm.sample({"a": (0, 1), "b": [2, 3]}, 4, {"kind": "latin"}), expected)
    assert_array_equal(prof_hm.sample(iter(ranges), np.int64(4), "latin"), expected)


def test_lists_stand_for_arrays_and_one_item_for_a_list(toy):
    histogram = prof_hm.Histogram(prof_hm.Axis("/A/h", [0, 1], [1, 3]), [5, 6], [1, 1], [2, 2])
    prof_hm.write_yoda(histogram, "h.yoda")
    (read,) = prof_hm.read_histograms("h.yoda").histograms.values()
    assert (read.axis.high.tolist(), read.error.tolist()) == ([1, 3], [1.5, 1.5])
    assert prof_hm.load_runs(toy / "mc", paths="/TOY/h001").binning.paths == ("/TOY/h001",)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("tune(fit.target, model)", "model and target are swapped"),
        ("save_model('new.dat', model)", "model and path are swapped"),
        ("train(model)", r"runs got Model; give Runs \(from prof_hm.load_runs\)"),
        ("train(model.runs, order=2)", r"give recipe=prof_hm.Recipe\(order=...\)"),
        ("load_runs('mc', weigths={})", "did you mean weights"),
        ("predict(model, {'p0': '0.4'})", "got '0.4'; give a number"),
        ("predict(model, [0.4, float('nan'), 0.5])", "got nan"),
        ("predict(model, [0.4, float('inf'), 0.5])", "infinite"),
        ("predict(model, {0.4, 0.5, 0.6})", "parameters got set"),
        ("load_weights({'/TOY/h000': None})", "got None"),
        ("load_weights([1, 2])", "got 1"),
        ("predict(model, [0.4])", "one for each of p0, p1, p2"),
        ("model.predict([0.4])", "each of p0, p1, p2"),
        ("bootstrap(fit, -1)", "whole number from 0 up"),
        ("bootstrap(fit, 3, scan=2, scan_sampler='lhs')", "cannot be 'lhs'"),
        ("Sampler('lhs')", "'lhs'.*latin"),
        ("Sampler('normal')", "needs normal="),
        ("sample({'a': (0, 1), 'b': (0, 1)}, 2, {'normal': ([0], [[1]])})", "of 2 parameters"),
        ("Group('scale', 'envelop', 'MU*')", "did you mean envelope"),
        ("Range('n', (0, 3), kind='int')", "did you mean integer"),
        ("declare(model.runs, {'p0': 'int'})", "did you mean integer"),
        ("target(model, {'/TOY/h000': [1, 2]})", "cannot take list as a histogram"),
        ("load_data([Histogram(Axis('/A/h', [0], [1]), [1, 2], [1], [1])])", "one value"),
        ("load_data(RIVET)", "give paths="),
    ],
)
def test_a_wrong_call_is_refused_with_the_remedy(call, message, model, fit):
    names = {name: getattr(prof_hm, name) for name in prof_hm.__all__}
    with pytest.raises(prof_hm.InputError, match=message):
        eval(call, {**names, "model": model, "fit": fit})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_refuses_a_foreign_object_and_pickles(name):
    function = getattr(prof_hm, name)
    taken = inspect.signature(function).parameters
    required = [
        object() for p in taken.values() if p.default is p.empty and p.kind < p.KEYWORD_ONLY
    ]
    with pytest.raises(prof_hm.InputError):
        function(*required or [object()])
    assert get_type_hints(function).keys() >= taken.keys()
    assert pickle.loads(pickle.dumps(function)) is function


def test_the_names_are_listed_without_importing_them():
    code = "import sys, prof_hm; print('numpy' in sys.modules, *dir(prof_hm))"
    heavy, *names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert (heavy, names) == ("False", sorted(prof_hm.__all__))
    assert {"tune", "Tune", "Runs", "RIVET", "__version__"} <= set(names)
