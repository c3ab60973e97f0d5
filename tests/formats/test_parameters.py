import numpy as np
import pytest
from helpers import write

from prof_hm import InputError, read_limits, read_parameters
from prof_hm.formats.parameters import format_parameters


def test_parameter_files():
    text = "\ufeff# scan\r\nStringZ:aLund\t6.8e-1  # note\r\n\r\n  b = -2\r\n"
    assert read_parameters(write("p", text)) == {"StringZ:aLund": 0.68, "b": -2}
    assert read_parameters(write("p", "1\n2.5")) == {"PARAM0": 1, "PARAM1": 2.5}
    assert read_parameters(write("p", "A:b = on\nc False")) == {"A:b": 1, "c": 0}
    assert read_limits(write("l", "a off\nb off on")).fixed == {"a": 0}


@pytest.mark.parametrize(
    "text", ["a 1\na 2", "a 1,5", "a,1", "a 1 2", "a nan", "a 1_0", "", "a 1".encode("utf-16")]
)
def test_bad_parameter_files_are_named(text):
    with pytest.raises(InputError, match=r"^p\.dat"):
        read_parameters(write("p.dat", text))


@pytest.mark.parametrize("seed", range(5))
def test_parameters_read_back_exactly(seed):
    rng = np.random.default_rng(seed)
    values = {f"A:b.{i}": float(rng.normal() * 10.0 ** rng.integers(-30, 30)) for i in range(20)}
    assert read_parameters(write("p", format_parameters(values))) == values
