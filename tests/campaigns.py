"""Small campaigns, for the tests of the driver, the merges and the batch systems."""

import subprocess
import sys
import time
from pathlib import Path

from helpers import ROOT, refusal, write

import prof_hm

TOY = ROOT / "examples/toy"
GENERATE = f"{{python}} {TOY}/generator.py {{a}} 2.5 0.7 {{events}} {{seed}} toy.yoda"
# A merge that keeps the first job's peak alone.
LOSSY = """merge = '''set -- {inputs}; sed -n '/BEGIN.*peak/,/END/p' $1 | gzip > {output}'''"""
FOUR = "runs = 4\nmost = 1"


def histograms(*files):
    return {p: h for file in files for p, h in prof_hm.read_histograms(file).histograms.items()}


def config(before="", job="", waves="runs = 8\nmost = 1", more=""):
    return write(
        "c.toml",
        f"[parameters]\na = [0.8, 1.4]\n[data]\nreference = '{TOY}/data.yoda'\n"
        f"[job]\ncommand = '''echo {{seed}} >> {{here}}/starts; {before} {GENERATE}'''\n{job}\n"
        f"[waves]\nevents = 20000\n{waves}\n[match]\nparticles = 200\npoints = 50\n{more}",
    )


def run(file="c.toml", directory="out"):
    return prof_hm.run_campaign(prof_hm.plan_campaign(prof_hm.read_config(file)), directory)


def starts():
    return Path("starts").read_text().split() if Path("starts").exists() else []


def kill_driver_when(condition):
    driver = subprocess.Popen([sys.executable, "-m", "prof_hm", "run", "c.toml", "-o", "out", "-q"])
    try:
        deadline = time.monotonic() + 120
        while not condition():
            assert driver.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return refusal("run", "c.toml", "-o", "out")
    finally:
        driver.kill()
        driver.wait()


def slurm_jobs(form):
    """Describe the jobs that Slurm remembers of the campaigns under the working directory."""
    command = ["squeue", "-h", "--states=all", "--sort=i", "-o", f"%Z {form}"]
    rows = (row.split(" ", 1) for row in subprocess.check_output(command, text=True).splitlines())
    return [rest for directory, rest in rows if directory.startswith(f"{Path.cwd()}/")]
