import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import LEP, ROOT, cli, write

import prof_hm

EVENTS = 300
CHARGED, PROTONS = "/DELPHI_1996_I424112/d35-x01-y01", "/PDG_HADRON_MULTIPLICITIES/d38-x01-y03"


def test_the_sherpa_example_builds_and_its_hadrons_follow_the_card(rivet, monkeypatch):
    example = Path("examples/sherpa-lep").resolve()
    shutil.copytree(
        ROOT / "examples/sherpa-lep", example, ignore=shutil.ignore_patterns("build", "scan19")
    )
    shutil.copytree(LEP, "data/lep", ignore=shutil.ignore_patterns("mc"))
    study = example / "study.toml"
    write(study, study.read_text().replace('first = "scan19"', ""))
    assert "is sound" in cli("run", study, "--dry-run").output

    monkeypatch.setenv("PATH", f"{rivet}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("CONDA_PREFIX", str(rivet))
    subprocess.run([example / "build.sh"], check=True)
    middle = {x.name: np.mean(x.edges) for x in prof_hm.read_ranges(example / "ranges19.dat")}

    def generate(baryons):
        fields = middle | {"BARYON_FRACTION": baryons, "seed": 7, "events": EVENTS}
        write(f"{baryons}/Sherpa.yaml", (example / "Sherpa.yaml").read_text().format(**fields))
        subprocess.run([example / "generate.sh", str(EVENTS)], cwd=str(baryons), check=True)
        return prof_hm.read_histograms(f"{baryons}/rivet.yoda.gz").histograms

    few, many = generate(0.05), generate(0.6)
    lines = (LEP / "weights.txt").read_text().splitlines()
    assert {line.split()[0] for line in lines if line.startswith("/")} <= few.keys()
    # LEP measured 21 charged particles and 1.05 protons in an event.
    assert few[CHARGED].value[0] == pytest.approx(21, rel=0.2)
    assert few[PROTONS].value[0] < 0.7 < 1.4 < many[PROTONS].value[0]
