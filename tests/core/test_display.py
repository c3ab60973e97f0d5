"""Results at the prompt and in a notebook."""

from dataclasses import dataclass
from xml.etree import ElementTree

from prof_hm.core.display import Shown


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
