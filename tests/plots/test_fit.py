import numpy as np
import pytest

import prof_hm
from prof_hm.plots.fit import contours
from prof_hm.tuning.profiles import rises


def test_a_contour_lies_where_the_fit_has_risen_by_its_level(toy):
    tune = prof_hm.load_tune(toy / "tunes")[1]
    plot, space = contours(tune).plots[0], tune.space
    pair = [space.names.index(name) for name in (plot.get_xlabel(), plot.get_ylabel())]
    line = np.vstack([path.vertices for x in plot.collections for path in x.get_paths()])
    for point in (line[:: len(line) // 5] - space.low[pair]) / space.width[pair]:
        assert rises(tune, pair, point[:, None], profiled=True) == pytest.approx(2.3, abs=0.06)
