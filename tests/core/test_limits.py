import pytest
from helpers import estimate, refusal, write

import prof_hm
from prof_hm.surrogates.polynomial import monomials


def test_inputs_past_the_limits_are_refused(monkeypatch):
    assert "limit of 200 parameters" in refusal(
        "sample", write("r", "".join(f"p{i} 0 1\n" for i in range(201)))
    )
    assert "limit of 100,000" in refusal(
        "sample", write("r", "a 0 1\nb 0 1\nc 0 1"), "--sampler", "grid"
    )
    monkeypatch.setattr("prof_hm.core.limits.YODA_OBJECT_CHARACTERS", 1000)
    with pytest.raises(prof_hm.InputError, match="characters in one object"):
        prof_hm.read_histograms(write("a.yoda", "#" * 2000))


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("YODA_OBJECTS", "objects"),
        ("UNPACKED_CHARACTERS", "characters"),
        ("VALUES", "runs x bins"),
        ("EMULATED_RUNS", "runs"),
        ("TYPED_FILE_LINES", "lines"),
    ],
)
def test_each_limit_is_named(limit, cause, toy, monkeypatch):
    monkeypatch.setattr(f"prof_hm.core.limits.{limit}", 2)
    assert f"limit of 2 {cause};" in refusal("ipol", toy / "mc")


def test_too_many_bins_are_refused_before_they_are_parsed(monkeypatch):
    monkeypatch.setattr("prof_hm.core.limits.BINS", 1000)
    with pytest.raises(prof_hm.InputError, match="limit of 1,000 bins"):
        prof_hm.read_histograms(write("a.yoda", estimate("/h", [0, 1], ["no number"] * 3000)))


def test_a_stored_order_past_the_limit_is_refused_before_its_terms_are_listed():
    with pytest.raises(prof_hm.InputError, match="limit of 40 for an order"):
        monomials(3, 10**9)
