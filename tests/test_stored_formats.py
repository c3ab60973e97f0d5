import pytest
from helpers import ROOT, load, write
from numpy.testing import assert_allclose

import prof_hm

STORED = ROOT / "tests/data/format1"


@pytest.mark.parametrize(
    "name", ["1/emulator", "1/polynomial", "1/classic", "1/many-runs", "2/many-runs"]
)
def test_ipol_files_of_each_format_predict_what_they_did(name):
    then = prof_hm.read_histograms(ROOT / f"tests/data/format{name}.yoda").histograms
    model = prof_hm.load_ipol(ROOT / f"tests/data/format{name}.dat.gz")
    now = prof_hm.predict(model, {"p0": 0.3, "p1": 0.6, "p2": 0.4, "p3": 0.2, "p4": 0.7})
    for path, h in then.items():
        assert_allclose([now[path].value, now[path].error], [h.value, h.error], rtol=1e-6)


def test_results_of_format_1_open():
    region, _ = prof_hm.load_region(STORED / "match")
    then = load(STORED / "match/check.json")["point.dat"]
    assert region.judge(region.space.vector({"p0": 0.3, "p1": 0.6}))[
        "implausibility"
    ] == pytest.approx(then["implausibility"], rel=1e-6)
    assert prof_hm.read_tune(STORED / "tunes").parameters == prof_hm.read_parameters(
        STORED / "tunes/tune.dat"
    )
    assert prof_hm.campaign_status(STORED / "campaign")["finished"]


def test_a_campaign_of_format_1_is_still_its_files():
    command = "{python} {here}/generator.py {a} 2.5 0.7 {events} {seed} toy.yoda"
    text = f"[parameters]\na = [0.8, 1.4]\n[data]\nreference = '{ROOT}/examples/toy/data.yoda'\n"
    text += f"[job]\ncommand = '{command}'\n[waves]\nruns = 4\nevents = 5000\n"
    plan = prof_hm.plan_campaign(prof_hm.read_config(write("c.toml", text)))
    assert (
        load(STORED / "campaign/campaign.json")["fingerprint"].items() <= plan.fingerprint.items()
    )
