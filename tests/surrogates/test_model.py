import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toys import Toy, grid, smooth

import prof_hm
from prof_hm.surrogates.joining import combine_models


@pytest.mark.parametrize("surrogate", ["bayes-linear", "polynomial", "classic"])
def test_a_model_pickles_after_use_and_can_then_be_saved(surrogate):
    rng = np.random.default_rng(0)
    model = prof_hm.train(smooth(2, 2).runs(rng, grid(3, 9)), prof_hm.Recipe(surrogate, 2))
    x = rng.random((4, 2))
    slopes = model.sensitivity(x[0])
    again = pickle.loads(pickle.dumps(model))
    assert_array_equal(again.predict(x).variance, model.predict(x).variance)
    assert_array_equal(again.sensitivity(x[0]), slopes)
    prof_hm.save_model(again, "ipol.dat")
    assert repr(prof_hm.load_ipol("ipol.dat")).startswith(f"<Model: {surrogate} surrogate of ")


def test_a_model_shows_its_parameters_as_text():
    runs = smooth(2, 1).runs(np.random.default_rng(0), grid(2, 12))
    model = prof_hm.train(replace(runs, parameters=("<b>on", "x")), prof_hm.Recipe("polynomial", 1))
    assert len(repr(model)) < 100
    assert "<tr><td>&lt;b&gt;on</td><td>0</td><td>1</td><td>0, 1</td></tr>" in model._repr_html_()


def test_a_model_of_several_files_says_why_it_has_no_runs():
    rng, toy = np.random.default_rng(0), smooth(1, 1)
    patches = [prof_hm.train(toy.runs(rng, low + rng.random((12, 1)) / 2)) for low in (0, 0.5)]
    with pytest.raises(prof_hm.ProfHMError, match="one file at a time"):
        prof_hm.closure(combine_models(patches))


def with_modes(modes, histogram):
    """Return the model of one histogram, from runs with these values of a switch."""
    rng = np.random.default_rng(0)
    points = np.column_stack([np.repeat(modes, 8), rng.random(8 * len(modes))])
    runs = Toy(lambda x: 2 + np.tile(x.sum(axis=1, keepdims=True), 4), 2, bins=2).runs(rng, points)
    one = runs.on(runs.binning.take(2 * histogram + np.arange(2)))
    return prof_hm.train(one, prof_hm.Recipe("polynomial", 1))


def test_joined_files_allow_only_the_modes_that_each_has_run():
    first = with_modes([0, 2, 3], 0)
    assert combine_models([first, with_modes([0, 1, 2, 3], 1)]).space.levels == {"p0": (0, 2, 3)}
    assert combine_models([first, with_modes([0, 0.5, 2], 1)]).space.levels == {"p0": (0, 2)}
    assert combine_models([first, with_modes([3, 5], 0)]).space.levels == {"p0": (0, 2, 3, 5)}
    with pytest.raises(prof_hm.InputError, match="share no range of p0"):
        combine_models([first, with_modes([1, 3], 1)])


@pytest.mark.parametrize("order", [1, -1])
def test_patches_with_other_bins_are_refused_in_either_order(order):
    rng, toy, line = np.random.default_rng(0), smooth(1, 1), prof_hm.Recipe("polynomial", 1)
    a, b = (toy.runs(rng, low + rng.random((12, 1)) / 2) for low in (0, 0.5))
    patches = [prof_hm.train(x, line) for x in (a.on(a.binning.take(np.arange(4))), b)]
    with pytest.raises(prof_hm.InputError, match="their bins differ"):
        combine_models(patches[::order])


@pytest.mark.parametrize(("noise", "told"), [(0.011, []), (0.002, [25]), (0.05, [0.04])])
def test_a_tune_says_if_the_first_patchs_runs_are_not_typical(noise, told):
    rng, toy, line = np.random.default_rng(0), smooth(1, 1), prof_hm.Recipe("polynomial", 2)
    a, b = (
        prof_hm.train(replace(toy, noise=x).runs(rng, low + rng.random((12, 1)) / 2), line)
        for low, x in ((0, 0.01), (0.5, noise))
    )
    model = combine_models([a, b])
    fit = prof_hm.tune(model, prof_hm.target(model, toy.data(rng, [0.7], 0.01)), starts=1)
    found = [note.reason for note in fit.notes if note.kind == "patch"]
    assert [float(x.split(" times")[0].split()[-1]) for x in found] == pytest.approx(told, rel=0.2)
