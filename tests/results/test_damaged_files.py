import json
import math
import shutil
import tarfile

import pytest
from helpers import ROOT, load, refusal, tuned, write

import prof_hm
from prof_hm.formats.stored_data import format_stored_data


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
        ("tunes/results.json", ["valid"], ["eigentunes", "-m", "tunes"]),
        ("tunes/results.json", ["settings", "pseudo_data"], ["eigentunes", "-m", "tunes"]),
        ("tunes/results.json", ["warnings"], ["report", "tunes"]),
        ("tunes/results.json", ["goodness"], ["report", "tunes"]),
        ("match/summary.json", ["volume"], ["report", "match"]),
        ("match/summary.json", ["ranges", "p0", 1], ["report", "match"]),
        ("match/region.json", ["waves", 0, "target", "pseudo"], ["report", "match"]),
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


def test_a_null_in_place_of_a_figure_that_is_needed_is_named(toy):
    shutil.copytree(toy, ".", dirs_exist_ok=True)
    record = load("match/summary.json")
    record["fitting"]["share"] = None
    write("match/summary.json", json.dumps(record))
    assert "summary.json: damaged (it lacks 'share')" in refusal("report", "match")


def test_a_region_without_waves_is_damaged(toy):
    record = load(toy / "match/region.json") | {"waves": []}
    with pytest.raises(prof_hm.InputError, match="damaged"):
        prof_hm.load_region(write("match/region.json", json.dumps(record)).parent)


def test_a_campaigns_damaged_record_is_named_with_the_key():
    with tarfile.open(ROOT / "tests/data/format5/project.tar.xz") as archive:
        records = [x for x in archive if x.name.endswith((".json", "/runs"))]
        archive.extractall(members=records, filter="data")
    run = {"at_tune": True, "consistent": True, "real_chi2": 1, "predicted_chi2": None}
    for file, change, cause in [
        ("campaign/campaign.json", {"fingerprint": {"goal": "a"}}, 'goal cannot be "a"'),
        ("campaign/wave1/wave.json", {"volume": -1}, "volume cannot be -1"),
        ("campaign/wave1/wave.json", {"volume": None}, "it lacks 'volume'"),
        ("campaign/wave1/wave.json", {"stopping": {}}, "it lacks 'advice'"),
        ("campaign/wave1/wave.json", {"merges": [{"kind": "run"}]}, "merges[0] cannot be"),
        ("budget/wave1/wave.json", {"chi2": True}, "chi2 cannot be true"),
        ("budget/verify/verify.json", {"runs": []}, "runs cannot be []"),
        ("budget/verify/verify.json", {"runs": {"a": run}}, "it lacks 'predicted_chi2'"),
    ]:
        write(file, json.dumps((sound := load(file)) | change))
        said = " ".join(refusal("status", file.partition("/")[0]).split())
        assert f"{file}: damaged" in said
        assert cause in said
        write(file, json.dumps(sound))


@pytest.mark.parametrize("change", [{"value": [1.0]}, {"masked": [True]}, {"sources": {"a": [1]}}])
def test_stored_data_whose_arrays_do_not_fit_are_damaged(change, toy):
    record = json.loads(format_stored_data(prof_hm.load_data(toy / "ref")))
    record["histograms"]["/TOY/h000"] |= change
    with pytest.raises(prof_hm.InputError, match=r"tune-data\.json: damaged"):
        prof_hm.load_data(write("tune-data.json", json.dumps(record)))


def test_an_impossible_name_in_a_ledger_is_no_file_of_the_result(toy):
    shutil.copytree(toy / "tunes", "tunes")
    with open("tunes/.prof_hm-tune.files", "a") as ledger:
        ledger.write(f"{'0' * 64}  {'x' * 5000}\n")
    assert tuned(toy)["valid"]


def test_a_figure_that_was_not_finite_is_no_damage(toy):
    record = load(toy / "tunes/results.json") | {"nuisance_pulls": {"lumi": None}}
    stored = prof_hm.read_tune(write("results.json", json.dumps(record)))
    assert math.isnan(stored.record["nuisance_pulls"]["lumi"])


def test_a_tune_whose_keys_were_put_in_another_order_is_refused(toy):
    record = load(toy / "tunes/results.json")
    record["parameters"] = dict(reversed(record["parameters"].items()))
    with pytest.raises(prof_hm.InputError, match="order of its covariance"):
        prof_hm.load_priors(write("results.json", json.dumps(record)))
