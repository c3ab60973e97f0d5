import shutil
from pathlib import Path

import numpy as np
from helpers import cli
from numpy.testing import assert_allclose
from toys import smooth, write_runs

import prof_hm


def test_each_seed_at_a_point_is_predicted_without_itself():
    rng, line = np.random.default_rng(0), prof_hm.Recipe("classic", 1)
    runs = smooth(2, 1).runs(rng, np.repeat(rng.random((5, 2)), 2, axis=0))
    runs.errors[:] = 0.1
    pulls = prof_hm.residuals(prof_hm.train(runs, line), runs).pulls
    x = np.insert(runs.points, 0, 1, axis=1)
    for run in (0, 1):
        rest = np.arange(10) != run
        miss = runs.values[run] - x[run] @ np.linalg.lstsq(x[rest], runs.values[rest], None)[0]
        assert_allclose(pulls[run] * 0.1, miss, rtol=0.1)  # the errors are smoothed


def test_a_new_scan_in_the_place_of_a_classic_files_runs_is_not_taken_for_them():
    write_runs(smooth(2, 1).runs(np.random.default_rng(0), 12), Path("mc"))
    cli("ipol", "mc", "classic.dat", "--surrogate", "classic", "--order", 1)
    assert len(prof_hm.with_runs("classic.dat").runs) == 12
    shutil.rmtree("mc")
    write_runs(smooth(2, 1).runs(np.random.default_rng(1), 12), Path("mc"))
    assert prof_hm.with_runs("classic.dat").runs is None
