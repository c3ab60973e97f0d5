"""Fuzz a parser with atheris, outside CI: ``python tests/fuzz.py KIND -max_total_time=120``.

Any failure other than a `ProfHMError` is a finding, and belongs in the tests. A JSON seed is
changed value by value as well as byte by byte, since few changes of its bytes leave it JSON.
"""

import contextlib
import gzip
import hashlib
import json
import random
import shutil
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["prof_hm.formats", "prof_hm.core", "prof_hm.campaign"]):
    import prof_hm
    from prof_hm.campaign.config import read_config
    from prof_hm.formats.ranges import read_ranges
    from prof_hm.formats.real_runs import read_real_runs
    from prof_hm.formats.replicas import read_replicas
    from prof_hm.formats.results import read_tune
    from prof_hm.formats.reweight import Room
    from prof_hm.formats.scan_records import files_written, read_declared
    from prof_hm.formats.stored_data import format_stored_data
    from prof_hm.surrogates.storage import load_model

import numpy as np
from approximations import entry, whole
from helpers import ROOT, estimate
from reweighting import write_scan

STORED = ROOT / "tests/data/format1"
SCRATCH = tempfile.TemporaryDirectory()
PROJECT = Path(SCRATCH.name)
with tarfile.open(max(ROOT.glob("tests/data/format*/project.tar.xz"))) as archive:
    archive.extractall(PROJECT, filter="data")
write_scan(PROJECT / "weighted", count=2)
(PROJECT / "tune-data.json").write_text(format_stored_data(prof_hm.load_data(PROJECT / "ref")))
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


def summed(file):
    """Load an ipol file with its checksum made right, so that the records are reached."""
    head, fence, body = Path(file).read_bytes().partition(b"\n---\n")
    lines = [line.strip() for line in body.split(b"\n") if not line.startswith(b"End:")]
    end = f"End: sha256 {hashlib.sha256(b''.join(lines)).hexdigest()}\n".encode()
    Path(file).write_bytes(head + fence + b"\n".join([*lines, end]))
    load_model(file)


def stored(pattern, read):
    """Return the reader and the seed for one file of the stored project."""
    place = min(PROJECT.glob(pattern))

    def put_in_place(file):
        shutil.copy(file, place)
        read(place)

    return put_in_place, place.read_text()


def entries(file):
    """Take a file's first two lines as a reweighted point's entry and its weight's name."""
    text, _, weight = Path(file).read_text(errors="replace").partition("\n")
    how, run = prof_hm.Reweight(["a", "b"], text, weight=weight), {"a": 1.0, "b": 2.0}
    how.entries(run, how.around({"0": run}, Room({"a": (0, 3), "b": (0, 3)}))["0"])


def changed(value, rng):
    """Return JSON with one part of it dropped, repeated or replaced."""
    if not (isinstance(value, list | dict) and value) or rng.random() < 0.1:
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


KINDS = {
    "yoda": (
        prof_hm.read_histograms,
        estimate("/h", [0, 1], ["1 -1 1"], extra="MaskedBins: [1]\n") + OLD + SCATTER,
    ),
    "weights": (
        lambda f: prof_hm.load_weights(f).apply(BINNING),
        "/TOY/h0.*#1:3 2 normA # x\n/TOY@-1:2e0 1\n'/TOY/h[a=1 b]'#2\n",
    ),
    "apprentice": (
        lambda f: prof_hm.load_data(shutil.copy(f, f"{f}.json")),
        '{"/A/h#0": [1, 0.5], "/A/h#2": [null, 1e3]}',
    ),
    "approximations": (
        load_model,
        json.dumps(
            whole({"/A/h#0": entry([5, 1, 2], vmin=1), "/A/h#1": entry([1] * 3, [1, 0, 2])})
        ),
    ),
    "apprentice-tune": (
        read_tune,
        "# Objective value at best fit point: 1.5 (1 without weights)\n# Degrees of freedom: 5\n"
        "# Command line: app-tune2 w d a -e e --limits=l -o t\na 0.5 # FIX [ 0 ... 1 ]\n",
    ),
    "parameters": (prof_hm.read_parameters, "a 1\nb = 2e-3 # x\n"),
    "reweighted": stored(
        "weighted/*/reweighted.dat", lambda f: prof_hm.load_runs(f.parents[1], jobs=1)
    ),
    "reweighted-yoda": stored(
        "weighted/*/out.yoda", lambda f: prof_hm.load_runs(f.parents[1], jobs=1)
    ),
    "entry": (entries, "{weight} a={a:.3f} b={2*b}\nw{K}"),
    "real-run": stored(
        "weighted/*/out.yoda", lambda f: [*read_real_runs(f, ["/T/h0"], "params.dat")]
    ),
    "limits": (prof_hm.read_limits, "a 1 2\nb 3\n"),
    "priors": (prof_hm.load_priors, "a 1 2\nb = 3 +- 1e-2\n"),
    "ranges": (read_ranges, "a 1 2 3 log(x)\n"),
    "json-ranges": (read_ranges, '{"a": [0, 1], "b": ["a", 2]}'),
    "template": (
        lambda f: prof_hm.Template.read(f).fill({"a": 1.0, "N": "01"}),
        "{a:.2f} {2*sqrt(a)} {{x}} {N}",
    ),
    "toml": (read_config, (ROOT / "examples/toy/campaign.toml").read_text()),
    "results": (read_tune, (STORED / "tunes/results.txt").read_text()),
    "ipol": (load_model, CLASSIC),
    "ipol-records": (summed, RECORDS),
    "ipol-rational": (summed, (PROJECT / "rational.dat").read_text()),
    "tune-toml": (
        lambda f: read_config(f).first_wave(),
        (ROOT / "examples/toy/tune.toml").read_text()
        + "runs = [9, 4]\nverify = 9000\n[reweight]\nparameters = 'a'\nentry = '{a}'\ncount = 2\n",
    ),
    "tune-json": stored("tune-staged/results.json", prof_hm.load_tune),
    "tune-priors": stored("tune-priors/results.json", prof_hm.load_priors),
    "tune-data": stored("tune-data.json", prof_hm.load_data),
    "region": stored("match/region.json", lambda f: prof_hm.load_region(f.parent)),
    "replicas": stored("bootstrap/*results*.txt", lambda f: read_replicas(f.parent)),
    "scan": stored(
        "first/scan/.sample-*", lambda f: (files_written(f.parent), read_declared(f.parent))
    ),
}

if __name__ == "__main__":
    read, seed = KINDS[sys.argv.pop(1)]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as work:
        Path(corpus, "seed").write_text(seed)

        def one(data):
            Path(work, "input").write_bytes(data)
            with contextlib.suppress(prof_hm.ProfHMError):
                read(Path(work, "input"))

        atheris.Setup([*sys.argv, corpus], one, custom_mutator=mutated)
        atheris.Fuzz()
