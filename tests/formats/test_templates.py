import pytest

from prof_hm import InputError, Template


def filled(text):
    return Template("card", "card", text, 0).fill(
        {"StringZ:aLund": 0.417, "a": 1.5, "a2b": 2.0, "N": "0007"}
    )


def test_templates_change_only_what_is_in_braces():
    text = (
        "StringZ:aLund = {StringZ:aLund} Beams:idA {2*a} {StringZ:aLund:.1f} 1{N} {{a: 1}} "
        "{a/StringZ:aLund:.2f} {a2b**2} {N+1}"
    )
    assert filled(text) == "StringZ:aLund = 0.417 Beams:idA 3.0 0.4 10007 {a: 1} 3.60 4.0 8"


@pytest.mark.parametrize(
    "field", ["{typo}", "{}", "{", "{a.__class__}", "{open('x','w')}", "{9**9**9}", "{a:s}"]
)
def test_other_fields_are_refused_and_never_run(field):
    with pytest.raises(InputError, match="card:2: cannot fill"):
        filled(f"\n{field}")
