"""Time and memory of a synthetic campaign.

python benchmarks/scale.py PARAMETERS RUNS BINS [--weights N] [--steps ipol,tune,match]
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import toys
from speed import ours, timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("parameters", "runs", "bins"):
        parser.add_argument(name, type=int)
    parser.add_argument(
        "--weights", type=int, default=0, help="unused weight variations in each file"
    )
    parser.add_argument("--steps", default="ipol,tune,match")
    a, rng = parser.parse_args(), np.random.default_rng(0)
    toy = toys.smooth(a.parameters, a.bins // 20, 20, active=min(6, a.parameters), noise=0.02)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        toys.write_runs(toy.runs(rng, a.runs), root / "mc")
        toys.write_data(toy.data(rng, np.full(a.parameters, 0.5), 0.05), root / "ref")
        for file in root.glob("mc/*/out.yoda") if a.weights else ():
            text = file.read_text()
            file.write_text(
                text + "".join(text.replace("\nPath", f"[w{k}]\nPath") for k in range(a.weights))
            )
        for step in a.steps.split(","):
            cpu, wall, memory = timed(
                ours(step, *(["mc"] if step == "ipol" else ["-d", "ref"])), root
            )
            print(f"{step}: {cpu:.1f} s CPU, {wall:.1f} s wall, {memory:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
