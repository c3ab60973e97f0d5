import json
import shutil

import pytest
from helpers import load, refusal, write

import prof_hm


@pytest.mark.parametrize(
    ("file", "keys", "command"),
    [
        ("tunes/results.json", ["settings"], ["eigentunes", "-m", "tunes/results.json"]),
        ("tunes/results.json", ["parameters", "p0"], ["predict", "tunes/results.json"]),
        ("tunes/results.json", ["covariance", 0], ["tune", "-d", "ref", "--priors", "tunes"]),
        ("tunes/results.json", ["errors", "p0"], ["tune", "-d", "ref", "--priors", "tunes"]),
        ("tunes/results.json", ["settings", "stage"], ["tune", "-d", "ref", "--priors", "tunes"]),
        ("tunes/results.json", ["gof"], ["eigentunes", "-m", "tunes"]),
        ("tunes/results.json", ["minima"], ["eigentunes", "-m", "tunes"]),
        ("tunes/results.json", ["settings", "run_size"], ["eigentunes", "-m", "tunes"]),
        ("tunes/results.json", ["settings", "theory_error"], ["eigentunes", "-m", "tunes"]),
        ("match/region.json", ["waves", 0, "variations"], ["report", "match"]),
        ("match/region.json", ["waves", 0, "cutoff"], ["report", "match"]),
        ("match/region.json", ["waves", 0, "target", "value"], ["report", "match"]),
        ("match/summary.json", ["modes"], ["tune", "-d", "ref", "--region", "match"]),
    ],
)
def test_a_damaged_result_is_named(file, keys, command, toy):
    shutil.copytree(toy, ".", dirs_exist_ok=True)
    record = inner = load(file)
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = "lost"
    assert write(file, json.dumps(record)).name + ": damaged" in refusal(*command)


def test_an_impossible_path_in_a_region_is_a_missing_file(toy):
    record = load(toy / "match/region.json")
    record["waves"][0]["files"][0] |= {"path": "x" * 5000, "was": "x" * 5000}
    with pytest.raises(prof_hm.InputError, match="missing or has changed"):
        prof_hm.load_region(write("match/region.json", json.dumps(record)).parent)


def test_a_region_without_waves_is_damaged(toy):
    record = load(toy / "match/region.json") | {"waves": []}
    with pytest.raises(prof_hm.InputError, match="damaged"):
        prof_hm.load_region(write("match/region.json", json.dumps(record)).parent)
