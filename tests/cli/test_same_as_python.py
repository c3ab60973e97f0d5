"""Python writes what each helper command writes, and gives the same warnings."""

import pickle
import re
import warnings

import pytest
from helpers import cli, contents, write

import prof_hm

CASES = {
    "sample ranges.dat -n 3 --sampler latin -t card -o out": (
        "write_scan('ranges.dat', 3, 'out', 'latin', 'card')"
    ),
    "ipol mc out/i.dat --surrogate classic": "save_model(train('mc', 'classic'), 'out/i.dat')",
    "runcombs mc 3:2 -o out/lists": "save_run_lists('mc', '3:2', 'out/lists')",
    "predict 9,0.5,0.5 ipol.dat -w w -o out/p.yoda": (
        "save_prediction(predict('ipol.dat', [9, 0.5, 0.5], 'w'), 'out/p.yoda')"
    ),
    "sens ipol.dat -w w -r tunes -o out": (
        "save_sensitivities(sensitivities('ipol.dat', 'tunes', 'w'), 'out')"
    ),
    "envelopes mc -d ref -w w -H -o out": (
        "save_envelopes(envelopes(load_runs('mc', 'w'), 'ref'), 'out', html=False)"
    ),
    "residuals mc classic.dat --no-plots -o out": (
        "save_residuals(residuals('classic.dat', 'mc'), 'out', plots=False)"
    ),
    "jackknife mc -M 2 --no-plots -o out": (
        "save_cross_validation(cross_validate('mc', [1, 2]), 'out', seed=0, plots=False)"
    ),
    "validate classic.dat -d ref --no-plots -o out": (
        "save_validation(validate('classic.dat', reference='ref'), 'out', plots=False)"
    ),
    "verify tunes mc/0000 --beside mc/0001 --no-plots -o out": (
        "save_verification(verify('tunes', 'mc/0000', beside='mc/0001'), 'out', plots=False)"
    ),
    "closure ipol.dat --runs mc -n 2 --no-match -o out": (
        "save_closure(closure('ipol.dat', 'mc', count=2, match=False), 'out')"
    ),
}


@pytest.fixture(autouse=True)
def project(toy, tmp_path):
    for name in ("mc", "ref", "ipol.dat", "classic.dat", "tunes"):
        (tmp_path / name).symlink_to(toy / name)
    write("w", "/TOY/h001 1\n/TOY/absent 1\n")
    write("ranges.dat", "a 0 1\nb 0 1\n")
    write("card", "{a}\n")


def written():
    files = {name: x for name, x in contents("out").items() if not name.endswith(".files")}
    return {name: re.sub(rb'Date: .*|"summary": ?"", ?', b"", x) for name, x in files.items()}


@pytest.mark.parametrize("line", CASES, ids=lambda line: line.split()[0])
def test_python_writes_the_commands_files(line, tmp_path):
    cli(*line.split())
    expected = written()
    (tmp_path / "out").rename("earlier")
    eval(CASES[line], {name: getattr(prof_hm, name) for name in prof_hm.__all__})
    assert written() == expected != {}


def test_replicas_give_the_commands_errors_from_memory_and_from_files():
    cli("bootstrap", "-m", "tunes", "-n", 5, "-o", "typed", "-j", 1)
    replicas = prof_hm.bootstrap("tunes", 5, jobs=1)
    prof_hm.save_bootstrap(replicas, "saved")
    table = "bootstrap_results_5.txt"
    assert contents("saved")[table] == contents("typed")[table]
    assert "give that with -r" in cli("errors", "saved", "ref", code=1).output
    printed = cli("errors", "saved", "ref", "-r", "tunes").output
    found = prof_hm.replica_errors("tunes", replicas)
    assert f"within a rise of {found.rise:.3g}" in printed
    assert found.intervals == prof_hm.replica_errors("tunes", "typed").intervals
    with pytest.raises(prof_hm.InputError, match="another tune"):
        prof_hm.replica_errors(prof_hm.tune("ipol.dat", "ref", limits={"p0": 0.3}), replicas)


def test_predict_warns_at_the_callers_line_and_only_outside_the_runs():
    with warnings.catch_warnings(action="error"):
        prof_hm.predict("ipol.dat", [0.5, 0.5, 0.5])
    with pytest.warns(prof_hm.ProfHMWarning) as caught:
        prof_hm.predict("ipol.dat", [9, 0.5, 0.5])
    (warning,) = caught
    assert warning.filename == __file__
    assert f"Warning: {warning.message}" in cli("predict", "9,0.5,0.5").output


def test_a_save_warns_of_what_it_removes_and_a_scan_of_an_idle_parameter():
    fit = prof_hm.tune("ipol.dat", "ref")
    prof_hm.save_tune(fit, "out")
    prof_hm.save_eigentunes(fit, prof_hm.eigentunes(fit), "out")
    with pytest.warns(prof_hm.ProfHMWarning, match="eigentunes.*has been removed"):
        prof_hm.save_tune(prof_hm.tune("ipol.dat", "ref", limits={"p0": 0.3}), "out")
    with pytest.warns(prof_hm.ProfHMWarning, match="parameter b: appears in no template"):
        prof_hm.write_scan("ranges.dat", 2, "scan", layout="card")
    fit = prof_hm.load_tune("out")[1]
    with pytest.warns(prof_hm.ProfHMWarning, match="appears in no template"):
        prof_hm.save_eigentunes(fit, prof_hm.eigentunes(fit), "v", layout=write("t", "{p0}"))


@pytest.mark.parametrize(
    "call",
    [
        "load_runs('mc')",
        "load_weights({'/TOY/h.*': 1})",
        "load_data('ref')",
        "target('ipol.dat', 'ref', 'w')",
        "predict('ipol.dat', 'tunes')",
        "sensitivities('ipol.dat')",
        "envelopes('mc', 'ref')",
        "residuals('ipol.dat', 'mc')",
        "validate('ipol.dat')",
        "cross_validate('mc', 1)",
        "closure('ipol.dat', 'mc', count=1, match=False)",
        "bootstrap('tunes', 3, jobs=1)",
        "posterior('tunes', 100)",
        "replica_errors('tunes', bootstrap('tunes', 4, jobs=1))",
    ],
)
def test_a_result_is_exported_pickles_and_is_brief(call):
    found = eval(call, {name: getattr(prof_hm, name) for name in prof_hm.__all__})
    again = pickle.loads(pickle.dumps(found))
    assert type(again) is getattr(prof_hm, type(found).__name__)
    assert (str(again), again.notes) == (str(found), found.notes)
    assert len(repr(found)) < 100
