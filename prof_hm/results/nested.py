"""The files of ``tune-nest``, in the layout that MultiNest's tools read."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike
from prof_hm.formats.outputs import Result, write_file
from prof_hm.formats.records import format_json
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.tuning.nested import Nested
from prof_hm.tuning.tune import Tune, solution_of

NEST_FILES = (
    "PROFNEST.txt",
    "PROFNESTpost_equal_weights.dat",
    "PROFNESTparams.json",
    "PROFNESTparams.info",
    "nest_ipolhistos.yoda",
    "PROFNESTstats.json",
)


@dataclass(frozen=True)
class Checkpoint:
    """The objective's values so far. ``key`` identifies the inputs that they belong to."""

    path: Path
    key: str

    def write(self, values: Floats) -> None:
        data = io.BytesIO()
        np.savez(data, key=self.key, values=values)
        write_file(self.path, "checkpoint", data.getvalue())

    def read(self) -> Floats | None:
        if not self.path.exists():
            return None
        try:
            with open(self.path, "rb") as file, np.load(file) as stored:
                if str(stored["key"]) == self.key:
                    return np.array(stored["values"])
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path}: damaged; run without --nest-resume") from error
        raise InputError(
            f"{self.path}: made with other inputs or settings; run without --nest-resume"
        )


def _rows(*columns: Floats) -> list[str]:
    return [" ".join(f"{x:.12e}" for x in row) + "\n" for row in np.column_stack(columns).tolist()]


def save_nested(
    tune: Tune, found: Nested, directory: PathLike, record: Mapping[str, Any]
) -> dict[str, Any]:
    """Write the samples and their statistics, and return the latter."""
    root, names = Path(directory), np.array(tune.space.names)[solution_of(tune).box.varied].tolist()
    levels = [0.5, *(NormalDist().cdf(sign * k) for k in (1, 2, 3) for sign in (-1, 1))]
    marginals = [
        {
            "median": q[0],
            "sigma": (q[2] - q[1]) / 2,
            "1sigma": q[1:3],
            "2sigma": q[3:5],
            "3sigma": q[5:],
        }
        for q in found.quantiles(levels).tolist()
    ]
    stats = {
        "global evidence": found.log_evidence,
        "global evidence error": found.log_evidence_error,
        "parameters": names,
        "marginals": marginals,
        "best_fit": tune.parameters,
        **record,
    }
    count = int(1 / (found.weights @ found.weights))
    equal = np.searchsorted(np.cumsum(found.weights), (np.arange(count) + 0.5) / count)
    contents = (
        _rows(found.weights, found.gof, found.points),
        _rows(found.points[equal], -found.gof[equal] / 2),
        json.dumps(names),
        [f"{name}\n" for name in names],
        format_yoda(tune.histograms().values()),
        format_json(stats),
    )
    Result(root, "tune-nest").write(dict(zip(NEST_FILES, contents, strict=True)), stats)
    return stats
