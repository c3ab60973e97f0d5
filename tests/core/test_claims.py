import pytest
from helpers import cli, estimate, write
from scans import line, told, tuned, write_scan

RIVALS = {"/A/h": 0.0, "/A:L=EL/h": 0.1, "/A:L=MU/h": 0.2}
ERROR = 0.05 / 14**0.5  # of a, from three bins with slopes 1, 2 and 3


@pytest.mark.parametrize(
    ("weights", "path"),
    [
        ("/A", "/A/h"),
        ("/A\n/A/h 0", "/A:L=EL/h"),
        ("/A\n/A:L=MU", "/A:L=MU/h"),
    ],
)
def test_one_of_several_analysis_options_is_fitted(weights, path):
    write_scan(lambda a: "".join(line(p, a + shift, 1e-4) for p, shift in RIVALS.items()))
    cli("ipol", "mc")
    result = tuned("-d", write("d.yoda", line("/REF/A/h", 0.5, 0.05)), "-w", write("w", weights))
    assert list(result["histograms"]) == [path]
    assert result["parameters"]["a"] == pytest.approx(0.5 - RIVALS[path], abs=1e-3)
    assert result["errors"]["a"] == pytest.approx(ERROR, rel=0.05)
    assert any(f"{path} is fitted to the same data" in reason for reason in told(result).values())


def test_options_with_data_of_their_own_are_all_fitted():
    write_scan(lambda a: "".join(line(p, a + shift) for p, shift in RIVALS.items()))
    cli("ipol", "mc")
    data = write("d.yoda", "".join(line(f"/REF{p}", 0.5 + x, 0.05) for p, x in RIVALS.items()))
    assert list(tuned("-d", data)["histograms"]) == list(RIVALS)


def test_each_energy_fits_the_bin_that_it_fills():
    def run(a):
        rows = [f"{10 + a} -0.01 0.01", "0 --- ---"]
        return estimate("/A:E=1/h", [0, 1, 2], rows) + estimate("/A:E=2/h", [0, 1, 2], rows[::-1])

    write_scan(run)
    cli("ipol", "mc")
    data = estimate("/REF/A/h", [0, 1, 2], ["10.28 -0.05 0.05", "10.32 -0.05 0.05"])
    result = tuned("-d", write("d.yoda", data))
    assert (result["ndof"], result["parameters"]["a"]) == (1, pytest.approx(0.3, abs=1e-3))
    assert {"/A:E=1/h#1", "/A:E=2/h#0"} <= set(told(result))
