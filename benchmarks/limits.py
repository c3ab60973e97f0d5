"""Give each command input past its limits, under a cap of 2 GB and 30 CPU seconds.

python benchmarks/limits.py
"""

from __future__ import annotations

import gzip
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from timing import ours

OBJECT = "BEGIN YODA_SCATTER2D_V2 {}\n---\n{}END YODA_SCATTER2D_V2\n"
ROW = "1 0 0 1 1 1\n"
HEADER = "DataFormat: binned 3\nParamNames: a\nMinParamVals: 0\nMaxParamVals: 1\n---\n"


def packed(name: str, text: str, times: int = 1, start: str = "") -> str:
    """Write a small file that unpacks to a huge one."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(start.encode()) + gzip.compress(text.encode(), 1) * times)
    return name


def runs(name: str, text: str, times: int = 1, count: int = 1) -> list[str]:
    """Write runs that all have the same file."""
    file = Path(packed(f"{name}.yoda.gz", text, times)).resolve()
    for i in range(count):
        Path(name, str(i)).mkdir(parents=True)
        Path(name, str(i), "params.dat").write_text(f"a {i}\n")
        Path(name, str(i), "out.yoda.gz").symlink_to(file)
    return ["ipol", name]


def cases() -> Iterator[tuple[str, list[str]]]:
    """Yield each case's name and command."""
    yield "100 GB of blanks as YODA", runs("blank", " " * 10**7, 10**4)
    yield "100 GB of unwanted objects", runs("raw", OBJECT.format("/RAW/h", ROW * 10**6), 10**4)
    yield "1e9 empty objects", runs("empty", OBJECT.format("/RAW/h", "") * 10**5, 10**4)
    yield "9e6 bins in one histogram", runs("long", OBJECT.format("/h", ROW * 9 * 10**6))
    many = "".join(OBJECT.format(f"/h{i}", ROW * 100) for i in range(50_000))
    yield "5e6 bins in many", runs("many", many)
    yield "1e9 runs x bins", runs("wide", OBJECT.format("/h", ROW * 10**5), count=10**4)
    for i in range(100_001):
        Path("crowd", str(i)).mkdir(parents=True)
    yield "100,001 runs", ["ipol", "crowd"]
    yield "10,001 runs to emulate", runs("more", OBJECT.format("/h", ROW), count=10_001)
    names = [f"p{i}" for i in range(10**6)]
    yield "1e6 ranges", ["sample", packed("r.gz", "".join(f"{x} 0 1\n" for x in names))]
    yield "1e6 ranges as JSON", ["sample", packed("j.gz", json.dumps({x: [0, 1] for x in names}))]
    yield "1e6 limits", ["ipol", "more", "--limits", "r.gz"]
    yield "100 GB of weights", ["ipol", "more", "-w", packed("w.gz", "/h 1\n" * 10**6, 20_000)]
    yield "1e7 weight lines", ["ipol", "more", "-w", packed("v.gz", "/h\n" * 10**6, 10)]
    yield "an endless ipol line", ["ls", packed("line.gz", "1" * 10**7, 10**4, HEADER)]
    yield "1e11 blank ipol lines", ["ls", packed("lines.gz", "\n" * 10**7, 10**4, HEADER)]
    toml = "[parameters]\na = [0, 1]\n[data]\nreference = 'x'\n[waves]\nruns = 10000\n"
    Path("c.toml").write_text(toml + "[job]\ncommand = '{seed}'\nsplit = 1000\n")
    yield "1e7 jobs", ["run", "c.toml"]


def cap() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def main() -> None:
    failed = False
    for name, arguments in cases():
        start, command = time.perf_counter(), list(map(str, ours(*arguments, "-q")))
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, check=False)
        refused = done.returncode == 1 and "more than the limit" in done.stderr
        failed |= not refused
        said = done.stderr.strip().rpartition("\n")[2][:110] if refused else f"FAILED {done}"
        print(f"{name:28} {time.perf_counter() - start:5.1f} s  {said}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        main()
