"""Fuzz the readers with atheris, outside CI: ``python tests/fuzz.py CPU_SECONDS [KIND...]``.

Any failure other than a `ProfHMError` is a finding, and so is an input that takes ten CPU seconds.
Each is saved in the current directory, and belongs in the tests. A JSON seed is changed value by
value as well as byte by byte, since few changes of its bytes leave it JSON.
"""

import contextlib
import gzip
import hashlib
import importlib
import io
import itertools
import json
import os
import pkgutil
import random
import shlex
import signal
import sys
import tarfile
import tempfile
import traceback
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import atheris

with atheris.instrument_imports(include=["prof_hm.formats", "prof_hm.core", "prof_hm.campaign"]):
    import prof_hm
    from prof_hm.campaign import job
    from prof_hm.campaign.config import read_config
    from prof_hm.campaign.job_files import read_failure, read_plan
    from prof_hm.formats import hdf5
    from prof_hm.formats.approximations import read_approximations
    from prof_hm.formats.files import encoded
    from prof_hm.formats.outputs import results_in
    from prof_hm.formats.ranges import read_normal_spec, read_ranges
    from prof_hm.formats.real_runs import read_real_runs
    from prof_hm.formats.replicas import read_replicas
    from prof_hm.formats.results import read_tune
    from prof_hm.formats.reweight import Room
    from prof_hm.formats.rivet import read_plot_styles
    from prof_hm.formats.run_lists import read_run_list
    from prof_hm.formats.scan_records import files_written, read_declared
    from prof_hm.formats.stored_data import format_stored_data
    from prof_hm.surrogates.storage import load_model

    for module in pkgutil.iter_modules(prof_hm.formats.__path__):
        importlib.import_module(f"prof_hm.formats.{module.name}")

import click
import h5py
import numpy as np
from approximations import entry, whole
from helpers import ROOT, estimate
from reweighting import write_scan

from prof_hm.cli import _campaigns, _summaries
from prof_hm.plots import sections
from prof_hm.plots.companions import companions_of
from prof_hm.plots.subject import subject_of
from prof_hm.plots.verdict import verdict
from prof_hm.results.nested import Checkpoint
from prof_hm.results.replicas import bootstrapped_tune

STORED = ROOT / "tests/data/format1"
SCRATCH = tempfile.TemporaryDirectory()
START, PROJECT = Path.cwd(), Path(SCRATCH.name)
os.chdir(PROJECT)
warnings.simplefilter("ignore")
with tarfile.open(max(ROOT.glob("tests/data/format*/project.tar.xz"))) as archive:
    archive.extractall(PROJECT, filter="data")
write_scan(PROJECT / "weighted", count=2)
(PROJECT / "tune-data.json").write_text(format_stored_data(prof_hm.load_data(PROJECT / "ref")))
SUBJECT = subject_of("tunes")
prof_hm.save_verification(prof_hm.verify("tunes", "first/scan/0000"), "far/verify", plots=False)
prof_hm.save_weighing(prof_hm.weigh("tunes"), "far/weights", plots=False)
prof_hm.save_variations(prof_hm.variations("tunes", 1), "far/variations", plots=False)
prof_hm.save_posterior(prof_hm.posterior("tunes", 100), "far/posterior", plots=False)
(CHECKPOINT := Checkpoint(PROJECT / "checkpoint.npz", "key")).write(np.eye(2))
ODD = [None, True, 0, -1, 1, 2, 0.5, 10**9, 10**30, 1e300, -1e300, np.nan, "", "a", "/", [], {}]
BINNING = load_model(STORED / "classic.dat.gz").binning
OLD = "# BEGIN YODA_PROFILE1D /h\nPath=/h\n0 1 1 1 1 1 1 1 1\n# END YODA_PROFILE1D\n"
SCATTER = (
    "BEGIN YODA_SCATTER2D_V2 /s\nErrorBreakdown: {0: {a: {dn: -1, up: 1}}}\n---\n1 1 1 1 1 1\n"
    "END YODA_SCATTER2D_V2\n"
)
CLASSIC = (
    "DataFormat: binned 3\nParamNames: a\nMinParamVals: 0\nMaxParamVals: 1\n---\n/h#0 0 1\n val: "
    "1 1 2 3 0 1\n err: 1 0 1 0 1\n"
)
RECORDS = gzip.decompress((STORED / "emulator.dat.gz").read_bytes()).decode()
TEMPLATE = "{a:.2f} {2*sqrt(a)} {{x}} {N} {a:off|on}"
PLOT = "# BEGIN PLOT /TOY/.*\nTitle=A\nLogY=0\n# END PLOT\n"
TUNE_TOML = (ROOT / "examples/toy/tune.toml").read_text()
TUNE_TOML += "runs = [9, 4]\nverify = 9000\n"
TUNE_TOML += "[reweight]\nparameters = 'a'\nentry = '{a}'\ncount = 2\n"
APPRENTICE_DATA = '{"/A/h#0": [1, 0.5], "/A/h#2": [null, 1e3]}'
APPROXIMATIONS = {"/A/h#0": entry([5, 1, 2], vmin=1), "/A/h#1": entry([1] * 3, [1, 0, 2])}
MINIMUM = (
    "# Objective value at best fit point: 1.5 (1 without weights)\n# Degrees of freedom: 5\n"
    "# Command line: app-tune2 w d a -e e --limits=l -o t\na 0.5 # FIX [ 0 ... 1 ]\n"
)
SPEC = {"command": "x", "files": {"a": ["1", 420]}, "setup": None, "timeout": 9, "retries": 1}
FAILURE = '{"reason": "exit status 1", "log": "attempt-a/job.log", "tail": "no card"}'
PLAN = '{"jobs": ["/a/job0", "/a/job1"], "options": [["time", "1:00"], ["exclusive"], ["n", 2]]}'
YODA_ARRAYS = {
    "aoinfo": ["/h", "HISTO1D", "/s", "SCATTER2D", "/e", "BINNEDESTIMATE<S>"],
    "aoinfo@meta": [1, 3],
    "content": [
        [0] * 5 + [8, 1, 16, 1, 4] + [0] * 5,
        [1, 7, 0.5, 0.5, 2] + [0] * 10,
        [0, 0, 1, 2, -3, 3, -4, 4, 9] + [0] * 6,
    ],
    "sizeinfo": [0, 0, 0, 15, 6, 10, 1, 5, 2, 0, 2, 1, 2, 0, 2, 0, 1, 0],
    "edges_d": [0.0, 2.0],
    "edges_s": ["a", "b"],
    "labels": ["stat", "sys"],
}
RUN_ARRAYS = {
    **{key: [[1, 2], [3, 4]] for key in ("params", "values", "errors")},
    "params@names": ["a", "b"],
    "index": ["/h#0", "/h#1"],
    "xmin": [0, 1],
    "xmax": [1, 2],
}


def hdf5_of(arrays):
    """Return the bytes of an HDF5 file. A key such as ``a@b`` is an attribute of the array a."""
    with h5py.File(stream := io.BytesIO(), "w") as top:
        for key, value in arrays.items():
            owner, _, attribute = key.partition("@")
            (top[owner].attrs if attribute else top)[attribute or owner] = value
    return stream.getvalue()


def put(file, data):
    file.unlink(missing_ok=True)  # writing over a file is many times slower
    file.write_bytes(data)
    return file


def summed(file):
    """Load an ipol file with its checksum made right, so that the records are reached."""
    head, fence, body = Path(file).read_bytes().partition(b"\n---\n")
    lines = [line.strip() for line in body.split(b"\n") if not line.startswith(b"End:")]
    end = f"End: sha256 {hashlib.sha256(b''.join(lines)).hexdigest()}\n".encode()
    load_model(put(file, head + fence + b"\n".join([*lines, end])))


def stored(pattern, read):
    """Return the reader and the seed for one file of the stored project."""
    place = min(PROJECT.glob(pattern))
    seed = place.read_bytes()

    def put_in_place(file):
        try:
            read(put(place, file.read_bytes()))
        finally:
            put(place, seed)

    return put_in_place, seed


def named(name, read):
    """Return a reader that is given its file under this name."""
    return lambda file: read(file.replace(PROJECT / name))


def arrays_in(name, read):
    """Return a reader of the HDF5 file that holds the arrays of some JSON."""

    def packed(file):
        try:
            put(PROJECT / name, hdf5_of(json.loads(file.read_bytes())))
        except Exception:  # no file holds these
            return
        with mock.patch.object(hdf5, "isolated", lambda read, _: read()):  # a child has no coverage
            read(PROJECT / name)

    return packed


def told(file):
    """Put the results in a file's directory into words, as the report does."""
    subject = subject_of(file.parent)
    blocks = [verdict(subject), *sections.findings(subject)]
    if subject.match:
        blocks += [*sections.waves_of(s := subject.match.summary), *sections.learnt_discrepancy(s)]
        _summaries.show_match(s)


def beside_tune(file):
    """Put a result that belongs to the stored tune into words, as the report does."""
    found, _ = companions_of(SUBJECT.tune, SUBJECT.record, PROJECT / "none/none", [file.parent])
    verdict(subject := replace(SUBJECT, companions=found))
    sections.of_companions(subject, found[0].kind, PROJECT)


def status(file):
    root = PROJECT / file.relative_to(PROJECT).parts[0]
    found = prof_hm.campaign_status(root)
    list(map(_campaigns.show_failures, found["waves"]))
    _campaigns.show_status(found)
    list(sections.progress_of(found))


def worked(file):
    """Go through the job in a file's folder. Nothing that its spec names is run or written."""

    def command(text, setup, folder, timeout):
        text.strip(), shlex.quote(setup or ""), f"{timeout:g}"
        if next(attempts) > 3:
            raise prof_hm.ProfHMError("it would go on retrying")
        return "failed"

    def written(files):
        list(encoded(files.values()))

    attempts = itertools.count()
    own = {"run_command": command, "write_files": written, "log_tail": str, "settled": callable}
    with (
        mock.patch.multiple(job, **own),
        mock.patch.object(Path, "chmod", lambda _, mode: oct(mode)),
        mock.patch.object(tempfile, "mkdtemp", return_value=file.parent),
    ):
        job.run_job(file.parent)


def planned(file):
    """Use a batch plan as the workflow does."""
    plan = read_plan(file.parent)
    return [*map(Path, plan["jobs"]), *(option[0] for option in plan["options"])]


def replaced(file):
    """Find out what a new result would do to those in a file's directory."""
    for one in results_in(file.parent):
        one.check(one.files(), SUBJECT.record | {"inputs": {}})


def entries(file):
    """Take a file's first two lines as a reweighted point's entry and its weight's name."""
    text, _, weight = Path(file).read_text(errors="replace").partition("\n")
    how, run = prof_hm.Reweight(["a", "b"], text, weight=weight), {"a": 1.0, "b": 2.0}
    how.entries(run, how.around({"0": run}, Room({"a": (0, 3), "b": (0, 3)}))["0"])


def changed(value, rng):
    """Return JSON with one part of it dropped, repeated or replaced."""
    if not (isinstance(value, list | dict) and value) or rng.random() < 0.15:
        return rng.choice([*ODD, [value]])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if (draw := rng.random()) < 0.08:
        del value[key]
    elif draw < 0.16 and isinstance(value, list):
        value.append(value[key])
    else:
        value[key] = changed(value[key], rng)
    return value


def mutated(data, most, number):
    rng, lines = random.Random(number), data.split(b"\n")
    each = [i for i, line in enumerate(lines) if line.startswith(b'{"record"')]
    part = slice(i := rng.choice(each), i + 1) if each else slice(None)
    with contextlib.suppress(ValueError, RecursionError):
        if rng.random() < 0.8:
            lines[part] = [json.dumps(changed(json.loads(b"".join(lines[part])), rng)).encode()]
            return b"\n".join(lines)[:most]
    return atheris.Mutate(data, most)


def mutated_case(seeds, data, most, number):
    """An input's first byte says which of a kind's readers it is for.

    A change often starts from a seed again, since one fault in stored JSON hides the next.
    """
    rng = random.Random(-number - 1)
    seed = rng.choice(seeds)
    if rng.random() < (0.6 if b'": ' in seed or b'":[' in seed else 0.05):
        data = seed
    return (data[:1] or b"0") + mutated(data[1:], most - 1, number)


def load_scan(file):
    prof_hm.load_runs(file.parents[1], jobs=1)


def load_packed(file):
    prof_hm.load_runs(file, jobs=1)


# Each kind is one parser, with a reader and a seed for each way in which it is reached.
KINDS = {
    "yoda": [
        (prof_hm.read_histograms, estimate("/h", [0, 1], ["1 -1 1"], extra="MaskedBins: [1]\n")),
        (prof_hm.read_histograms, estimate("/h", [0, 1], ["1 -1 1"]) + OLD + SCATTER),
    ],
    "yoda-h5": [(arrays_in("a.yoda.h5", prof_hm.read_histograms), json.dumps(YODA_ARRAYS))],
    "hdf5-bytes": [
        (named("b.yoda.h5", prof_hm.read_histograms), hdf5_of(YODA_ARRAYS)),
        (named("b.h5", load_packed), hdf5_of(RUN_ARRAYS)),
    ],
    "root": [
        (named("a.root", prof_hm.read_histograms), (ROOT / "tests/data/fills.root").read_bytes())
    ],
    "packed-runs": [
        (arrays_in("a.h5", load_packed), json.dumps(RUN_ARRAYS)),
        (
            named("a.yaml", load_packed),
            "- Params: {a: 1}\n  YodaFiles: [weighted/0000/out.yoda]\n",
        ),
    ],
    "run-folders": [
        stored("weighted/*/out.yoda", load_scan),
        stored("weighted/*/out.yoda", lambda f: [*read_real_runs(f, ["/T/h0"], "params.dat")]),
    ],
    "reweighted": [stored("weighted/*/reweighted.dat", load_scan)],
    "weights": [
        (
            lambda f: prof_hm.load_weights(f).apply(BINNING),
            "/TOY/h0.*#1:3 2 normA # x\n/TOY@-1:2e0 1\n'/TOY/h[a=1 b]'#2\n",
        )
    ],
    "apprentice": [(named("a.json", prof_hm.load_data), APPRENTICE_DATA)],
    "approximations": [
        (read, json.dumps(whole(APPROXIMATIONS))) for read in (read_approximations, load_model)
    ],
    "apprentice-tune": [(read_tune, MINIMUM)],
    "priors": [(prof_hm.load_priors, "a 1 2\nb = 3 +- 1e-2\n")],
    "parameters": [
        (prof_hm.read_parameters, "a 1\nb = 2e-3 # x\n"),
        (prof_hm.read_limits, "a 1 2\nb 3\n"),
    ],
    "ranges": [
        (read_ranges, "a 1 2 3 log(x)\nb off on\nc 1 4 integer\n"),
        (read_ranges, '{"a": [0, 1], "b": ["a", 2], "c": [1, 4, "choice"]}'),
        (lambda f: read_normal_spec(f"{f},{f},2", 1), "1\n"),
    ],
    "lists": [
        stored("bootstrap/*results*.txt", lambda f: read_replicas(f.parent)),
        (lambda f: read_run_list(f"{f}:1"), "a b\nb c\n"),
        (named("TOY.plot", lambda f: read_plot_styles(["/TOY/h"], [f])), PLOT),
    ],
    "template": [
        (lambda f: prof_hm.Template.read(f).fill({"a": 1.0, "N": "01"}), TEMPLATE),
        (entries, "{weight} a={a:.3f} b={2*b}\nw{K}"),
    ],
    "toml": [
        (read_config, (ROOT / "examples/toy/campaign.toml").read_text()),
        (lambda f: read_config(f).first_wave(), TUNE_TOML),
    ],
    "results": [(read_tune, (STORED / "tunes/results.txt").read_text())],
    "ipol": [(load_model, CLASSIC)],
    "ipol-records": [(summed, RECORDS), (summed, (PROJECT / "rational.dat").read_text())],
    "checkpoint": [(lambda f: replace(CHECKPOINT, path=f).read(), CHECKPOINT.path.read_bytes())],
    "tune-json": [
        stored("tune-staged/results.json", prof_hm.load_tune),
        stored("tune-priors/results.json", prof_hm.load_priors),
        stored("tune-priors/results.json", told),
    ],
    "match-json": [
        stored("match/region.json", lambda f: prof_hm.load_region(f.parent)),
        stored("match1/summary.json", told),
        stored("match1/points.csv", told),
    ],
    "tune-data": [
        stored("tune-data.json", lambda f: prof_hm.target(SUBJECT.tune.model, prof_hm.load_data(f)))
    ],
    "beside-tune": [
        stored(f"far/{kind}/{kind}.json", beside_tune)
        for kind in ("verify", "weights", "variations", "posterior")
    ]
    + [stored("far/posterior/points.dat", beside_tune)],
    "campaign-state": [
        stored(name, status)
        for root in ("campaign", "budget")
        for name in (f"{root}/campaign.json", f"{root}/wave2/wave.json", f"{root}/wave1/jobs.json")
    ]
    + [stored("budget/verify/verify.json", status)],
    "job-spec": [(named("job.json", worked), json.dumps(SPEC))],
    "job-failure": [
        (named("failed.json", lambda f: "".join(read_failure(f.parent).values())), FAILURE)
    ],
    "batch-plan": [(named("plan.json", planned), PLAN)],
    "ledgers": [
        stored(
            "first/scan/.sample-*", lambda f: files_written(f.parent) | {*read_declared(f.parent)}
        ),
        stored("tune-limits/.prof_hm-tune.files", replaced),
        stored("valley/tune-classic/Eigentunes_2.json", replaced),
        stored("bootstrap/bootstrap.json", lambda f: bootstrapped_tune(f.parent)),
    ],
}


class Overdue(BaseException):
    """A reader hangs. No handler of errors catches this."""


def overdue(*_):
    raise Overdue


def cpu_seconds():
    return sum(os.times()[:4])


def say(text):
    print(text, file=sys.__stdout__, flush=True)


def fuzz(kind, seconds):
    """Feed one reader until the time is spent, and end the process: with 1 after any finding."""
    readers = [read for read, _ in KINDS[kind]]
    seeds = [b"".join(encoded([bytes([i]), seed])) for i, (_, seed) in enumerate(KINDS[kind])]
    corpus, file = Path(tempfile.mkdtemp(dir=PROJECT)), PROJECT / "input"
    for seed, read in zip(seeds, readers, strict=True):
        (corpus / str(seed[0])).write_bytes(seed)
        read(put(file, seed[1:]))  # a seed that is refused would reach little
    start, findings, count = cpu_seconds(), set(), 0
    signal.signal(signal.SIGPROF, overdue)

    def one(data):
        nonlocal count
        count += 1
        signal.setitimer(signal.ITIMER_PROF, 10)
        try:
            with contextlib.suppress(prof_hm.ProfHMError):
                readers[sum(data[:1]) % len(readers)](put(file, data[1:]))
        except (Exception, Overdue) as error:
            frames = [x for x in traceback.extract_tb(error.__traceback__) if "prof_hm" in x[0]]
            if (place := tuple(frames[-1][:2]) if frames else ()) not in findings:
                findings.add(place)
                (saved := START / f"finding-{kind}-{len(findings)}").write_bytes(data[1:])
                say(f"{saved.name}: {error!r:.200}\n{''.join(traceback.format_list(frames[-3:]))}")
        signal.setitimer(signal.ITIMER_PROF, 0)
        # A run with findings has to be made again once they are mended, so it stops early.
        if (spent := cpu_seconds() - start) > min(seconds, 15 if findings else seconds):
            say(f"{kind}: {spent:.0f} CPU s, {count} runs, {len(findings)} findings")
            os._exit(bool(findings))

    # Its own limits are by the clock, which says little on a busy machine.
    options = ["-verbosity=0", "-timeout=3600", "-report_slow_units=3600"]
    options += [f"-max_len={2 * max(map(len, seeds)) + 4096}", str(corpus)]
    atheris.Setup([sys.argv[0], *options], one, custom_mutator=partial(mutated_case, seeds))
    atheris.Fuzz()


if __name__ == "__main__":
    failed, hdf5._STUCK_SECONDS = False, 1.0
    for kind in sys.argv[2:] or KINDS:
        if not os.fork():  # libFuzzer runs once in a process
            try:
                with open(os.devnull, "w") as sys.stdout, click.Context(click.Command("")):
                    fuzz(kind, float(sys.argv[1]))
            finally:
                traceback.print_exc()
                os._exit(1)
        failed |= bool(os.wait()[1])
    sys.exit(failed)
