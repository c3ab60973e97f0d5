import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from campaigns import FOUR, LOSSY, config, histograms, starts
from helpers import ROOT, cli, refusal, write

import prof_hm
from prof_hm import Axis, Histogram
from prof_hm.campaign.merging import UnlikeJobsError, averaged, merge_run
from prof_hm.formats.histograms import histogram_files

# Rivet 4.1.4 drops the first two. Told to keep them, it reproduces only the first one's results.
UNMARKED, UNSAFE, MARKED = "DELPHI_1995_I377487", "ALEPH_1995_I398426", "OPAL_1994_I372772"


def flat(path, value, error=1.0):
    value = np.array(value, dtype=float)
    edges, error = np.arange(len(value) + 1.0), np.broadcast_to(error, value.shape)
    return Histogram(Axis(path, edges[:-1], edges[1:]), value, error, error)


def leave(part, name, *contents):
    folder = Path(f"run/job{part}/output")
    folder.mkdir(parents=True, exist_ok=True)
    prof_hm.write_yoda({h.path: h for h in contents}, folder / name)


def merge(line=""):
    return merge_run(prof_hm.read_config(config(job=f"split = 2\n{line}")), Path("run").absolute())


@pytest.mark.parametrize("seed", range(5))
def test_the_mean_of_normalised_parts_is_the_histogram_of_all_events(seed):
    rng = np.random.default_rng(seed)

    def filled(x, w):
        sums = [np.histogram(x, 6, (0, 1), weights=w**k)[0] for k in (1, 2)]
        return flat("/A/h", sums[0] / w.sum(), np.sqrt(sums[1]) / w.sum())

    samples = [(rng.random(n), rng.normal(1, 1, n)) for n in rng.integers(30, 300, 2 + seed)]
    mean = averaged([filled(*one) for one in samples], [w.sum() for _, w in samples])
    whole = filled(*np.hstack(samples))
    np.testing.assert_allclose([mean.value, mean.error], [whole.value, whole.error])


def test_a_part_has_no_say_in_a_bin_that_it_left_undefined():
    mean = averaged([flat("/A/h", [1, np.nan, np.nan]), flat("/A/h", [3, 5, np.nan])], [1, 3])
    np.testing.assert_allclose(mean.value, [2.5, 5, np.nan])
    np.testing.assert_allclose(mean.error, [10**0.5 / 4, 1, np.nan])


def test_files_are_paired_by_what_they_hold_whatever_their_names():
    leave(0, "1.yoda", flat("/A/h", [1]))
    leave(0, "5.yoda", flat("/B/h", [10]))
    leave(1, "9.yoda", flat("/A/h", [3]))
    leave(1, "5.yoda", flat("/B/h", [30]))
    merge("merge = 'set -- {inputs}; echo ${{@##*/}} >> {here}/calls; gzip < $2 > {output}'")
    assert Path("calls").read_text() == "1.yoda 9.yoda\n5.yoda 5.yoda\n"
    assert [h.value[0] for h in histograms(*histogram_files(Path("run"))).values()] in (
        [3, 30],
        [30, 3],
    )


def test_jobs_that_left_different_files_are_not_merged():
    leave(0, "a.yoda", flat("/A/h", [1]))
    leave(0, "b.yoda", flat("/B/h", [1]))
    leave(1, "a.yoda", flat("/A/h", [1]))
    with pytest.raises(UnlikeJobsError, match="job0 and job1"):
        merge()


def test_files_of_one_job_with_the_same_histogram_are_pooled_only_on_request():
    for part in (0, 1):
        leave(part, "a.yoda", flat("/A/h", [1]))
        leave(part, "b.yoda", flat("/A/h", [2]))
        leave(part, "empty.yoda")
    command = "merge = 'set -- {inputs}; echo $# > {here}/count; gzip < $1 > {output}'"
    with pytest.raises(prof_hm.InputError, match=r"a.yoda and b.yoda both hold /A/h.*job.pool"):
        merge(command)
    merge(f"{command}\npool = true")
    assert Path("count").read_text() == "4\n"


def test_rivets_pooling_is_trusted_only_where_it_reproduces_a_job_that_has_fills():
    for part, rare in enumerate([0, 4]):
        leave(part, "o.yoda", flat("/A/rare", [rare]), flat("/A/stateful", [2 + 2 * part]))
    prof_hm.write_yoda({"a": flat("/A/rare", [5]), "b": flat("/A/stateful", [99])}, "all.yoda")
    prof_hm.write_yoda({"a": flat("/A/rare", [4]), "b": flat("/A/stateful", [99])}, "one.yoda")
    write(
        "rivet-merge",
        f'case "$*" in --assume*job0*job1*) cat {Path.cwd()}/all.yoda;;\n'
        f"--assume*) cat {Path.cwd()}/one.yoda;; esac",
    )
    merge("merge = 'sh {here}/rivet-merge {inputs} | gzip > {output}'")
    found = {path: h.value[0] for path, h in histograms(*histogram_files(Path("run"))).items()}
    assert found == {"/A/rare": 5, "/A/stateful": 3}


def test_what_a_merge_drops_or_empties_is_averaged_by_its_own_sum_of_weights():
    for part, (value, events, varied) in enumerate([(1, 1, 3), (5, 3, 1)]):
        results = [flat(path, [value]) for path in ("/A/h", "/A/h[up]", "/B/h", "/C/h")]
        counts = flat("/_EVTCOUNT", [events]), flat("/_EVTCOUNT[up]", [varied])
        leave(part, "o.yoda", *results, *counts, flat("/C/odd", [1] * (part + 1)))
    prof_hm.write_yoda({"b": flat("/B/h", [np.nan]), "c": flat("/C/h", [7])}, "theirs.yoda.gz")
    notes = merge("merge = 'cp {here}/theirs.yoda.gz {output}'")
    files = histogram_files(Path("run"))
    assert sum(len(histograms(file)) for file in files) == 4
    found = {path: h.value[0] for path, h in histograms(*files).items()}
    assert found == pytest.approx({"/A/h": 4, "/A/h[up]": 2, "/B/h": 4, "/C/h": 7})
    assert [(n.name, n.left_out) for n in notes] == [("/C/odd", True), ("/A", False), ("/B", False)]


@pytest.mark.slow
def test_a_failed_merge_can_be_mended_and_a_lossy_one_is_told_everywhere():
    config(job="split = 2\nmerge = 'no-such-merger {inputs}'", waves=FOUR)
    assert "no-such-merger: command not found" in refusal("run", "c.toml", "-o", "out")
    config(job=f"split = 2\n{LOSSY}", waves=FOUR)
    said = cli("run", "c.toml", "-o", "out").output
    assert len(starts()) == 8
    assert prof_hm.load_ipol("out/wave1/ipol.dat").binning.paths == ("/TOY/peak", "/TOY/tail")
    for text in (said, cli("status", "out").output, Path("out/report.html").read_text()):
        assert "/TOY: job.merge loses" in text
    config(job="split = 2", waves=FOUR)
    assert "job.merge changed" in refusal("run", "c.toml", "-o", "out")


def test_split_jobs_give_what_rivet_gives_for_all_their_events(rivet, monkeypatch):
    monkeypatch.setenv("PATH", f"{rivet}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CONDA_PREFIX", str(rivet))
    monkeypatch.setenv("PYTHIA8DATA", f"{rivet}/share/Pythia8/xmldoc")
    example = ROOT / "examples/pythia-lep"
    shutil.copy(example / "build.sh", ".")
    # The example's generator, but able to pass over events: two jobs then share one sample.
    source = (example / "generate.cc").read_text()
    skipping = 'if (made >= std::atoi(std::getenv("SKIP"))) rivet.analyze(event);'
    write("generate.cc", source.replace("rivet.analyze(event);", skipping))
    subprocess.run(["bash", "build.sh"], check=True)
    card = (example / "pythia6.cmnd").read_text().split("Random:")[0]

    def generate(output, first, last, *analyses):
        write("card", f"{card}Main:numberOfEvents = {last}\n")
        Path(output).parent.mkdir(parents=True, exist_ok=True)
        environment = {**os.environ, "SKIP": str(first)}
        subprocess.run(["./generate", "card", output, *analyses], env=environment, check=True)

    generate("whole.yoda", 0, 600, UNMARKED, UNSAFE, MARKED)
    for part, events in enumerate([(0, 250), (250, 600)]):
        generate(f"run/job{part}/output/kaons.yoda", *events, UNMARKED, UNSAFE)
        generate(f"run/job{part}/output/pions.yoda", *events, MARKED)
    notes = merge()
    whole, merged = histograms("whole.yoda"), histograms(*histogram_files(Path("run")))
    assert merged.keys() == whole.keys()
    for path, one in whole.items():
        if UNSAFE not in path:
            got = [merged[path].value, merged[path].error]
            np.testing.assert_allclose(got, [one.value, one.error], rtol=1e-5, err_msg=path)
        else:  # the mean of ratios is right only within errors
            assert np.nanmax(abs(merged[path].value - one.value) - 0.2 * one.error) <= 0
    assert [note.name for note in notes] == [f"/{UNSAFE}"]
