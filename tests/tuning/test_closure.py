import numpy as np
import pytest
from helpers import cli, load
from toys import smooth

import prof_hm
from prof_hm.matching.match import judge_truth


@pytest.mark.slow
def test_closure_command_retrains_without_the_run(toy):
    cli("closure", toy / "ipol.dat", "-n", 24)
    figures = load("closure/closure.json")
    assert (figures["runs"], figures["truth_kept"] >= 21) == (24, True)
    assert figures["rms_miss"] < 0.03
    assert figures["median_volume"] < 0.01


def test_a_truth_beyond_the_box_is_not_said_to_be_ruled_out():
    toy, rng, truth = smooth(2, noise=0.001), np.random.default_rng(0), np.array([0.85, 0.5])
    model = prof_hm.train(toy.runs(rng, 0.8 * rng.random((30, 2))), jobs=1)
    target = prof_hm.target(model, toy.data(rng, truth, 0.002))
    found = judge_truth(model, target, truth, prof_hm.Matching(discrepancy=0, particles=200))
    assert (found["kept"], found["volume"]) == (True, 0)
