"""Fuzz a parser with atheris, outside CI: ``python tests/fuzz.py KIND -max_total_time=120``.

Any failure other than a `ProfHMError` is a finding, and belongs in the tests.
"""

import contextlib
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
    from prof_hm.surrogates.storage import load_model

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
KINDS = {
    "yoda": (
        prof_hm.read_histograms,
        estimate("/h", [0, 1], ["1 -1 1"], extra="MaskedBins: [1]\n") + OLD + SCATTER,
    ),
    "weights": (
        lambda f: prof_hm.load_weights(f).apply(BINNING),
        "/TOY/h0.*#1:3 2 normA # x\n/TOY@-1:2e0 1\n",
    ),
    "parameters": (prof_hm.read_parameters, "a 1\nb = 2e-3 # x\n"),
    "limits": (prof_hm.read_limits, "a 1 2\nb 3\n"),
    "ranges": (read_ranges, "a 1 2 3 log(x)\n"),
    "json-ranges": (read_ranges, '{"a": [0, 1], "b": ["a", 2]}'),
    "template": (
        lambda f: prof_hm.Template.read(f).fill({"a": 1.0, "N": "01"}),
        "{a:.2f} {2*sqrt(a)} {{x}} {N}",
    ),
    "toml": (read_config, (ROOT / "examples/toy/campaign.toml").read_text()),
    "results": (read_tune, (STORED / "tunes/results.txt").read_text()),
    "ipol": (load_model, CLASSIC),
}

if __name__ == "__main__":
    read, seed = KINDS[sys.argv.pop(1)]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus, tempfile.NamedTemporaryFile() as file:
        Path(corpus, "seed").write_text(seed)

        def one(data):
            Path(file.name).write_bytes(data)
            with contextlib.suppress(prof_hm.ProfHMError):
                read(file.name)

        atheris.Setup([*sys.argv, corpus], one)
        atheris.Fuzz()
