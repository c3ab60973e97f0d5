"""A campaign whose generator refuses anything but its own values."""

from pathlib import Path

import pytest
from helpers import load, write

import prof_hm

GENERATOR = """
import math, random, sys
on, step = {"No": 0, "Yes": 1}[sys.argv[1]], {"0": 0, "1": 0.6, "4": 0.3}[sys.argv[2]]
x, seed = float(sys.argv[3]), int(sys.argv[4])
random.seed(seed)
path = "/T/h" if seed else "/REF/T/h"
print(f"BEGIN YODA_SCATTER2D_V2 {path}\\nPath: {path}\\n---")
for i in range(8):
    y = 2 + on * math.cos(i) + step * math.sin(2 * i) + x * i / 7
    print(i, 0.5, 0.5, y + random.gauss(0, 0.01) * (seed > 0), 0.01, 0.01)
print("END YODA_SCATTER2D_V2")
"""
FILE = """
[parameters]
on = [false, true]
mode = [0, 1, 4, "choice"]
x = [0, 1]
[data]
reference = "data.yoda"
[job]
command = "{python} -S {here}/generator.py {on:No|Yes} {mode} {x} {seed} > out.yoda"
templates = ["card"]
[waves]
runs = [24, 8]
least = 2
most = 2
[match]
particles = 300
points = 50
"""


@pytest.mark.slow
def test_jobs_and_tunes_get_allowed_values_after_the_switches_settle(capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["", "Yes", "4", "0.6", "0"])
    exec(write("generator.py", GENERATOR).read_text())
    write("data.yoda", capsys.readouterr().out), write("card", b"\xfc {on}\r\n")
    prof_hm.run_campaign(prof_hm.plan_campaign(prof_hm.read_config(write("c.toml", FILE))), "out")
    assert not load("out/wave1/jobs.json")["failed"]
    assert {path.read_bytes() for path in Path("out/wave2").rglob("card")} == {b"\xfc 1\r\n"}
    found = load("out/mode1/results.json")["parameters"]
    assert found == {"on": 1, "mode": 4, "x": pytest.approx(0.6, abs=0.02)}
