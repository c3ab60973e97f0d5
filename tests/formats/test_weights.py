import numpy as np
import pytest
from helpers import cli, refusal, write
from scans import line, tuned, write_scan

import prof_hm
from prof_hm.formats.weights import exact_patterns, parse_weights

CENTRAL, DOUBLED = "/A/h[muR=1 muF=1]", "/A/h[muR=2 muF=1]"


@pytest.mark.parametrize(
    "spelling",
    [
        CENTRAL,
        f'"{CENTRAL}"',
        f"'{CENTRAL}'#0:3",
        f"{CENTRAL}@0:3",
        r"/A/h[muR=1\ muF=1]",
        r"/A/h\[muR=1\smuF=1\]",
        r"/A/.*\[muR=1.muF=1\]$",
    ],
)
def test_a_weight_name_with_blanks_is_selected(spelling):
    write_scan(lambda a: line(CENTRAL, a) + line(DOUBLED, a + 0.1))
    runs = prof_hm.load_runs("mc", write("w", f"{spelling} 2 # [central]"))
    assert runs.binning.paths == (CENTRAL,)


def test_a_selected_variation_is_tuned_and_listed_by_ls():
    write_scan(lambda a: line(CENTRAL, a) + line(DOUBLED, a + 0.1))
    assert "PATH[muR=1 muF=1]" in refusal("ipol", "mc")
    cli("ipol", "mc", "-w", write("w", DOUBLED))
    data = write("d.yoda", line("/REF/A/h", 0.4, 0.05))
    for options in ([], ["-w", write("listed", cli("ls", "ipol.dat", "-w").output)]):
        assert tuned("-d", data, *options)["parameters"]["a"] == pytest.approx(0.3, abs=1e-3)


def test_a_pattern_for_the_nominal_takes_no_variation():
    weights = parse_weights("/A/h\n/A/.*\n/.*")
    assert weights.wants("/A/h")
    assert not weights.wants(CENTRAL)


@pytest.mark.parametrize("seed", range(10))
def test_what_ls_writes_selects_each_histogram_alone(seed):
    rng = np.random.default_rng(seed)
    letters = list("aab1 .,;:#@[]()+*?|\\^\"'=-{}π")

    def word():
        return "".join(rng.choice(letters, rng.integers(1, 4)))

    names = {f"/A/{word()}".rstrip() for _ in range(60)}
    paths = sorted(names | {f"{name}[{word()}]" for name in sorted(names)[::3]})
    for path, pattern in exact_patterns(paths).items():
        weights = parse_weights(f"{pattern}   1.0   # 3 bins from '[a' to 'b]'")
        assert weights.lines[0].matches(paths) == [path], pattern
        assert weights.wants(path)
