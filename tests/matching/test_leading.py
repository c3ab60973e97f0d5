import numpy as np
import pytest
from known_regions import chain

import prof_hm
from prof_hm.sampling import subset


def test_a_few_of_many_bins_lead_to_the_true_volume(monkeypatch):
    for name, value in {"_NEAR": 4, "_FAR": 1}.items():
        monkeypatch.setattr(f"prof_hm.matching.leading.{name}", value)
    monkeypatch.setattr("prof_hm.matching.screening._MANY", 4)
    monkeypatch.setattr("prof_hm.matching.screening._CLOSE", 0)
    turns, turn_to = [], subset.Swarm.turn_to
    monkeypatch.setattr(
        subset.Swarm, "turn_to", lambda *a: (turn_to(*a), turns.append(a[0].halves[0].seen[0][2]))
    )
    pair = chain(6, 1e-8, 40)
    wave = prof_hm.match(*pair, cutoff=3, discrepancy="0%", particles=500, points=300).waves[0]
    assert wave.volume == pytest.approx(1e-8, rel=3 * wave.volume_error / wave.volume)
    assert wave.volume_error < 0.1 * wave.volume
    assert wave.region.contains(wave.sample).all()
    exact, rough = np.array([x.shape[1] for x in turns[:2]])
    assert rough == exact - 1  # without the wall that sums the others up
