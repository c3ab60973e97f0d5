"""Results at the prompt and in a notebook."""

from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from prof_hm.core.display import Shown, table_lines


@dataclass(frozen=True)
class Values(Shown):
    values: dict

    def _headline(self):
        return f"{len(self.values)} <values>"

    def _rows(self):
        return [("name", "value"), *self.values.items()]


def test_a_dataclass_has_a_short_repr_and_prints_a_table():
    shown = Values({"alpha": 1 / 3})
    assert repr(shown) == "<Values: 1 <values>>"
    assert str(shown).splitlines()[1:] == ["name   value", "alpha  0.333333"]


def test_names_stay_text_in_a_notebook():
    name = "<b>a</b> & 'c'"
    table = ElementTree.fromstring(Values({name: 2.0})._repr_html_())
    assert table.find("caption").text == "Values: 1 <values>"
    assert [cell.text for cell in table.iter("td")] == [name, "2"]


def test_a_long_table_says_how_much_is_hidden():
    assert str(Values(dict.fromkeys(range(100), 0))).splitlines()[-1] == "and 40 more"


def test_any_table_fits_100_columns_and_keeps_each_value_in_its_row():
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 48, 30):
        names = [f"MultipartonInteractions:pT0Ref{i}" for i in range(23)]
        head = ["parameter", *(" ".join(["heading"] * rng.integers(1, 5)) for _ in range(count))]
        rows = [[name, *(f"{x:.6g}" for x in rng.lognormal(0, 9, count))] for name in names]
        lines = list(table_lines([head, *rows]))
        assert max(len(line) for _, line in lines) <= 100
        found = {name: [] for name in names}
        for name, *values in (line.split() for first, line in lines if not first):
            found[name] += values
        assert found == {name: values for name, *values in rows}


def test_a_sentence_is_folded_before_a_table_is_split():
    lines = list(table_lines([["name", "remark"], ["a", "some words " * 20]]))
    assert [first for first, _ in lines] == [True, False, False, False]
    assert "".join(line for _, line in lines).count("some") == 20
