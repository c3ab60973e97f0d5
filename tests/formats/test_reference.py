import gzip
import json
from pathlib import Path

import pytest
from helpers import cli, refusal, write
from scans import line, told, tuned, write_scan

A, B = line("/REF/A/h", 0.3, 0.05), line("/REF/B/h", 0.3, 0.05)
FAULTS = {
    "cut": ("B.yoda", B[:-30]),
    "cut gzip": ("B.yoda.gz", gzip.compress(B.encode())[:-9]),
    "not YODA": ("B.yoda", "<html>Not found</html>"),
    "not HDF5": ("B.yoda.h5", "text"),
    "not ROOT": ("B.root", "text"),
    "bad row": ("B.yoda", B.replace("10.3", "10,3")),
    "bad row beside sound data": ("A.yoda", B.replace("10.3", "10,3") + A),
    "two versions": ("A.yoda", A + B.replace("10.3", "11.3")),
    "broken link": ("B.yoda", None),
}


@pytest.fixture
def trained():
    write_scan(lambda a: line("/A/h", a) + line("/B/h", a))
    cli("ipol", "mc")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_data_stops_only_a_fit_that_needs_them(trained, fault):
    name, content = FAULTS[fault]
    write("ref/A.yoda", A)
    if fault == "two versions":
        write("ref/B.yoda", B)
    if content is None:
        Path("ref", name).symlink_to("gone")
    else:
        write(f"ref/{name}", content)
    assert f"ref/{name}" in refusal("tune", "-d", "ref")
    result = tuned("-d", "ref", "-w", write("w", "/A"))
    assert result["parameters"]["a"] == pytest.approx(0.3, abs=1e-3)
    assert f"ref/{name}" in str(told(result))


def test_what_is_passed_over_in_the_data_is_listed(trained):
    write("ref/A.yoda", A)
    write("ref/more/B.yoda", B)
    Path("ref/linked").symlink_to("gone")
    write("ref/B.yoda", "")
    assert {"ref/more/", "ref/linked", "ref/B.yoda", "/B/h"} <= set(told(tuned("-d", "ref")))


def test_apprentices_data_pair_by_bin_number(trained):
    bins = {f"/A/h#{k}": [10 + 0.3 * (k + 1), 0.05] for k in (2, 0)}
    result = tuned("-d", write("data.json", json.dumps(bins)))
    assert (result["ndof"], result["parameters"]["a"]) == (1, pytest.approx(0.3, abs=1e-3))
    assert {"/A/h#1", "/B/h"} <= set(told(result))
    longer = write("data.json", json.dumps(bins | {"/A/h#3": [1, 1]}))
    assert "paired by bin number" in told(tuned("-d", longer))["/A/h"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"/A/h#0": [1, 1], "/A/h#0": [2, 1]}', "given twice"),
        ('{"/A/h#0": [1, "1"]}', "two numbers"),
        ('{"a": [0, 1]}', "names no bin"),
        ('{"/A/h#0": [1, ', "not Apprentice's data"),
    ],
)
def test_other_json_is_refused(trained, text, cause):
    assert cause in refusal("tune", "-d", write("data.json", text))


@pytest.mark.parametrize("fault", ["cut", "not YODA", "bad row"])
def test_a_campaign_meets_faulty_data_before_it_runs(fault):
    write("ref/A.yoda", A)
    write(f"ref/{FAULTS[fault][0]}", FAULTS[fault][1])
    text = "[parameters]\na = [0, 1]\n[job]\ncommand = 'echo {a} {events} {seed}'\n"
    text += "[waves]\nruns = 4\nevents = 10\n[data]\nreference = 'ref'\n"
    assert "B.yoda" in refusal("run", write("c.toml", text), "--dry-run")
    write("c.toml", text + "weights = 'w'")
    write("w", "/A\n/B/h")
    assert "B.yoda" in refusal("run", "c.toml", "--dry-run")
    write("w", "/A/h[muR=1 muF=1]")
    cli("run", "c.toml", "--dry-run")


def test_commands_that_only_show_data_list_their_faults(trained):
    write("ref/A.yoda", A + B.replace("10.3", "10,3"))
    for command in (["envelopes", "mc", "-H"], ["validate", "ipol.dat", "--no-plots"]):
        assert "/REF/B/h is corrupt" in cli(*command, "-d", "ref").output
