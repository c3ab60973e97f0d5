"""Make a release's stored project: ``python tests/make_stored.py ENVIRONMENT``.

ENVIRONMENT is a virtual environment in which the release is installed. Its commands tune, match and
run a campaign in ``/tmp/project``, which is packed as ``tests/data/formatN/project.tar.xz``.
``then/`` in it holds what the release itself made of those results, for later ones to agree with.
Pictures keep their names and lose their contents.
"""

import io
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

# Results record paths, so they are made where the paths say nothing of the machine.
PROJECT = Path("/tmp/project")

GENERATOR = '''"""Usage: generator.py A B C EVENTS SEED OUTPUT. The sign of A has no effect."""
import math, random, sys

a, b, c, events, seed = map(float, sys.argv[1:6])
data, noise = sys.argv[6].startswith("ref"), random.Random(int(seed))
shapes = {
    "peak": lambda x: 0.5 + c * math.exp(-((x - 1 - a * a) ** 2) / 4),
    "tail": lambda x: (1 + x) * math.exp(-x / b),
    "slope": lambda x: 1 + c * x + 0.2 * b,
}
with open(sys.argv[6], "w") as out:
    for name, shape in shapes.items():
        values = [shape(x + 0.5) * noise.gauss(1, events**-0.5) for x in range(5)]
        sources = {"stat": events**-0.5, **({"lumi": 0.02} if data else {})}
        for weight, tilt in {"": 0, **({} if data else {"[UP]": 0.004, "[DOWN]": -0.003})}.items():
            path = "/REF" * data + f"/TOY/{name}{weight}"
            outflow = "nan" + " --- ---" * len(sources)
            rows = [
                f"{y * (1 + tilt * x):.5f}"
                + "".join(f" {-y * e:.5f} {y * e:.5f}" for e in sources.values())
                for x, y in enumerate(values)
            ]
            labels = str(list(sources)).replace("'", '"')
            head = [f"BEGIN YODA_ESTIMATE1D_V3 {path}", f"Path: {path}", "Type: Estimate1D", "---"]
            head += ["Edges(A1): [0, 1, 2, 3, 4, 5]", f"ErrorLabels: {labels}", "# value"]
            print(*head, outflow, *rows, outflow, "END YODA_ESTIMATE1D_V3\\n", sep="\\n", file=out)
'''

CAMPAIGN = """ranges = "ranges.dat"

[data]
reference = "ref"
weights = "weights.txt"

[job]
command = "{python} {here}/generator.py {a} {b} {c} {events} {seed} toy.yoda"

[waves]
runs = [24, 12]
events = [2500, 10000]
least = 2
most = 2

[match]
discrepancy = "1%"
particles = 300
points = 50
"""

TYPED = {
    "generator.py": GENERATOR,
    "campaign.toml": CAMPAIGN,
    "tune.toml": 'goal = "tune"\n' + CAMPAIGN.split("runs =")[0] + "budget = 200000\nmost = 2\n",
    "priors.dat": "b 2.3 0.05\n",
    "ranges.dat": "a -1.5 1.5\nb 1 4\nc 0.5 2\n",
    "weights.txt": "/TOY/peak 1\n/TOY/tail#0:4 2\n/TOY/slope 1\n",
    "shapes.txt": "/TOY/peak 1\n/TOY/tail 1 normA\n/TOY/slope@1:5 0.5\n",
    "limits.dat": "a 0.2 1.5\nc 1.2\n",
    "positive.dat": "a 0 1.5\n",
    "card.cmnd": "Toy:a = {a}\nToy:b = {b}\nToy:c = {c}\n",
    "job.sh": "python ../../../generator.py {a} {b} {c} 10000 1{N} toy.yoda\n",
}
TRUTH = (0.9, 2.2, 1.2)
# A line through the truth, its twin, and a corner: points on both sides of the cutoff.
PROBES = [(0.9, 2.2 + 0.06 * k, 1.2 + 0.02 * k) for k in range(-4, 5)]
PROBES += [(-0.9, 2.2, 1.2), (0.1, 3.9, 0.6)]

# A line that is a directory runs the generator in each of its folders.
STEPS = """
sample ranges.dat -n 36 -o first/scan -t job.sh --sampler latin
first/scan
ipol first/scan wave1.dat --variation scale:envelope:UP|DOWN
ipol first/scan classic.dat --surrogate classic --order 3 --ierr symm
ipol first/scan polynomial.dat --surrogate polynomial
match wave1.dat -d ref -w weights.txt -o match1 --discrepancy 3% {small} --next 16 -t job.sh
match1/next
ipol match1/next wave2.dat --variation scale:envelope:UP|DOWN --reuse match1
match wave1.dat wave2.dat -d ref -w weights.txt -o match --discrepancy 3%,1% {small} {lumi}
match wave1.dat -d ref -w shapes.txt -o match-multivariate --rule multivariate {small}
tune wave1.dat -d ref -w weights.txt -o tunes --region match {lumi}
tune wave1.dat -d ref -w shapes.txt -o tune-limits --limits limits.dat --theory-error 2
tune classic.dat -d ref -w shapes.txt -o tune-classic --limits positive.dat --theory-error 3
tune polynomial.dat -d ref -o tune-polynomial --limits positive.dat --theory-error 2
eigentunes -m tunes/results.txt -o valley/tunes -t card.cmnd
eigentunes -m tune-limits/results.txt -o valley/tune-limits -t card.cmnd
eigentunes -m tune-classic/results.txt -o valley/tune-classic -t card.cmnd
eigentunes -m tune-polynomial/results.txt -o valley/tune-polynomial -t card.cmnd
bootstrap -m tune-classic/results.txt -n 30 -o bootstrap
errors bootstrap ref classic.dat
ipol first/scan rational.dat --surrogate rational --order 2,1
tune rational.dat -d ref -o tune-rational --limits positive.dat --theory-error 2
tune wave1.dat -d ref -o tune-priors --limits positive.dat --priors priors.dat
tune wave1.dat -d ref -w weights.txt -o tune-staged --from tune-priors --free c
run tune.toml -o budget
run campaign.toml -o campaign
compare tunes tune-limits --tolerance 1000 --region match -o then/compare.json
compare campaign/mode1 tunes --tolerance 1000 --region campaign -o then/compare-campaign.json
""".format(small="--particles 300 -n 50 --tunes 2 --check probes", lumi="--correlate all:lumi")

VERDICTS = """
import json, pathlib, prof_hm
region = prof_hm.load_region("campaign")[0]
read = lambda run: region.space.vector(prof_hm.read_parameters(run / "params.dat"))
print(json.dumps({run.name: region.judge(read(run)) for run in pathlib.Path("probes").iterdir()}))
"""


def fill(python):
    """Type the inputs, and run the steps, in the working directory."""
    env = {"PATH": f"{python.parent}:{os.defpath}", "OMP_NUM_THREADS": "1", "LANG": "C.UTF-8"}

    def run(*words, cwd=None):
        return subprocess.check_output(list(map(str, words)), cwd=cwd, env=env, text=True)

    probes = {
        f"probes/{i:02d}/params.dat": "a {:g}\nb {:g}\nc {:g}\n".format(*point)
        for i, point in enumerate(PROBES)
    }
    for name, text in (TYPED | probes).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("ref").mkdir()
    run(python, "generator.py", *TRUTH, 10000, 0, "ref/TOY.yoda")
    for step in STEPS.strip().splitlines():
        if Path(step).is_dir():
            for job in sorted(Path(step).glob("*/job.sh")):
                run("sh", job.name, cwd=job.parent)
        else:
            run(python, "-m", "prof_hm", *shlex.split(step), "-q")
    Path("then/status.json").write_text(run(python, "-m", "prof_hm", "status", "--json"))
    Path("then/campaign-check.json").write_text(run(python, "-c", VERDICTS))


def pack(file, private):
    """Pack the working directory without owners or times, unless a file fits a private pattern."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as archive:
        for path in sorted(Path().rglob("*")):
            entry, content = tarfile.TarInfo(str(path)), b""
            if path.is_symlink():
                entry.type, entry.linkname = tarfile.SYMTYPE, os.readlink(path)
            elif path.is_dir():
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            elif path.suffix not in (".pdf", ".png"):  # pictures are nine tenths of the bytes
                content = re.sub(rb"(?<=image/png;base64,)[\w+/=]+", b"", path.read_bytes())
                entry.size = len(content)
            if found := [word for word in private if re.search(word.encode(), content)]:
                sys.exit(f"{path} holds {found}, which tells of this machine")
            archive.addfile(entry, io.BytesIO(content))
    file.parent.mkdir(exist_ok=True)
    with file.open("xb") as out:  # what a release stored is never made again
        out.write(packed.getvalue())


def main(environment):
    tests, environment = Path(__file__).resolve().parent, Path(environment).resolve()
    PROJECT.mkdir()
    try:
        os.chdir(PROJECT)
        Path("venv").symlink_to(environment)
        fill(PROJECT / "venv/bin/python")
        Path("venv").unlink()
        number = json.loads(Path("tunes/results.json").read_text())["format_version"]
        file = tests / f"data/format{number}/project.tar.xz"
        places = [re.escape(f"{place}/") for place in (environment, tests.parent, Path.home())]
        pack(file, [*places, rf"[\s\"'@]{re.escape(socket.gethostname())}[\s\"':]"])
    finally:
        shutil.rmtree(PROJECT)
    print(f"{file}: {file.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
