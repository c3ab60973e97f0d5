import numpy as np

from prof_hm.formats.file_names import file_names


def test_later_names_give_way_but_take_no_one_elses():
    texts = ["A/B_c", "A_B/c", "a/b/C", "A_B_c-2", "é", "e\N{COMBINING ACUTE ACCENT}", "x:y"]
    wanted = ["A_B_c", "A_B_c-3", "a_b_C-4", "A_B_c-2", "é", f"{texts[5]}-2", "x:y"]
    assert list(file_names(dict(enumerate(texts))).values()) == wanted


def test_any_names_end_apart_and_those_that_were_apart_stay():
    rng = np.random.default_rng(0)
    for _ in range(50):
        texts = [
            "".join(rng.choice(["a", "A", "/", "_", "-2"], rng.integers(1, 4))) for _ in "x" * 30
        ]
        plain = [text.replace("/", "_") for text in texts]
        asked = [name.lower() for name in plain]
        names = file_names(dict(enumerate(texts)))
        assert len({name.lower() for name in names.values()}) == 30
        assert all(names[i] == x for i, x in enumerate(plain) if asked.index(x.lower()) == i)
