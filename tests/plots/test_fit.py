from dataclasses import replace

import numpy as np
import pytest

import prof_hm
from prof_hm.plots.fit import budget, contours
from prof_hm.tuning.profiles import rises


def test_a_contour_lies_where_the_fit_has_risen_by_its_level(toy):
    tune = prof_hm.load_tune(toy / "tunes")[1]
    plot, space = contours(tune).plots[0], tune.space
    pair = [space.names.index(name) for name in (plot.get_xlabel(), plot.get_ylabel())]
    line = np.vstack([path.vertices for x in plot.collections for path in x.get_paths()])
    for point in (line[:: len(line) // 5] - space.low[pair]) / space.width[pair]:
        assert rises(tune, pair, point[:, None], profiled=True) == pytest.approx(2.3, abs=0.06)


def test_no_two_causes_of_an_error_budget_share_a_colour(toy):
    tune = prof_hm.load_tune(toy / "tunes")[1]
    many = replace(tune, budget={f"variation {k}": tune.errors for k in range(16)})
    assert len({line.get_color() for line in budget(many).key().values()}) == 16
