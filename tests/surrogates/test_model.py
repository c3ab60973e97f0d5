import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from toys import grid, smooth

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
