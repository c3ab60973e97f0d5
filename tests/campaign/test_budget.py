"""The division of a budget of events."""

import numpy as np
import pytest

from prof_hm.campaign.budget import Budget
from prof_hm.core.errors import InputError


def test_no_plan_passes_its_budget_and_a_free_one_uses_it():
    rng, tried = np.random.default_rng(0), 0
    for _ in range(2000):
        split, total = int(rng.choice([1, 3, 50])), int(10 ** rng.uniform(4, 12))
        runs, events = (
            rng.integers(4, high, rng.integers(1, 4)).tolist() if rng.random() < 0.3 else None
            for high in (100, max(total // 100, 5))
        )
        most, scanned = int(rng.choice([1, 2, 4, 100])), rng.random() < 0.3
        budget = Budget(int(rng.integers(1, 40)), split, scanned, total, runs, events, most, None)
        try:
            sizes = budget.foreseen()
        except InputError:
            continue
        tried += 1
        spent = sum(count * each for count, each in sizes)
        assert spent <= total
        assert len(sizes) <= most
        assert all(each % split == 0 for _, each in sizes)
        assert all(count > 0 and each > 0 for count, each in sizes[scanned:])
        if not events and total > 1e7 and most > scanned:
            assert spent > 0.95 * total
    assert tried > 1000


def test_the_budget_that_a_refusal_names_is_enough():
    for split, runs, events in (1, None, None), (7, [30], None), (1, None, [5000]):
        with pytest.raises(InputError, match="too small") as refused:
            Budget(23, split, False, 1000, runs, events, 100, None).first_wave()
        least = int(str(refused.value).split()[-3].replace(",", ""))
        assert Budget(23, split, False, least, runs, events, 100, None).first_wave()


def test_most_events_go_to_the_late_waves():
    sizes = Budget(23, 1, False, 400_000, None, None, 100, None).foreseen()
    spent = [count * each for count, each in sizes]
    assert spent[1:] == sorted(spent[1:])
    assert sum(spent[-3:]) > 200_000 > 3 * spent[0]
