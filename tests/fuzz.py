"""Fuzz a parser with atheris, outside CI: ``python tests/fuzz.py KIND -max_total_time=120``.

Any failure other than a `ProfHMError` is a finding, and belongs in the tests.
"""

import contextlib
import gzip
import hashlib
import json
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["prof_hm"]):
    import prof_hm
    from prof_hm.campaign.config import read_config
    from prof_hm.formats.ranges import read_ranges
    from prof_hm.formats.results import read_tune
    from prof_hm.formats.reweighted import read_reweighted
    from prof_hm.surrogates.storage import load_model

from approximations import entry, whole
from helpers import ROOT, estimate

STORED = ROOT / "tests/data/format1"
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


def stored(name, read):
    """Return the reader and the seed for one file of the stored results."""

    def put_in_place(file):
        root = Path(file).with_name("stored")
        if not root.exists():
            shutil.copytree(STORED, root)
        shutil.copy(file, root / name)
        read(root / name)

    return put_in_place, json.dumps(json.loads((STORED / name).read_text()))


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
    "reweighted": (lambda f: read_reweighted(f, {"a": 1, "b": 2}), "weight b a\nw1 2 1e-3 # x\n"),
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
    "tune-json": stored("tunes/results.json", read_tune),
    "region": stored("match/region.json", lambda f: prof_hm.load_region(f.parent)),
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

        atheris.Setup([*sys.argv, corpus], one)
        atheris.Fuzz()
