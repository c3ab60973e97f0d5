"""The files of ``tune-nest``, in the layout that MultiNest's tools read."""

import io
import json
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike, unpacked_arrays
from prof_hm.formats.outputs import Result, write_file
from prof_hm.formats.records import format_json
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.results.tune import provenance_of
from prof_hm.sampling.posterior import resample
from prof_hm.tuning.nested import Nested, Nesting
from prof_hm.tuning.tune import Tune

NEST_FILES = (
    *(f"PROFNEST{x}" for x in (".txt", "post_equal_weights.dat", "params.json", "params.info")),
    *("nest_ipolhistos.yoda", "PROFNESTstats.json"),
)


@dataclass(frozen=True)
class Checkpoint:
    """The objective's values so far. ``key`` identifies the inputs that they belong to."""

    path: Path
    key: str

    @classmethod
    def of(cls, path: Path, tune: Tune, settings: Nesting) -> Self:
        """The tolerance is no part of the key, so that a run can go on to a smaller one."""
        inputs = sorted(provenance_of(tune).inputs.values())
        asked = {**vars(settings), "tolerance": None}
        return cls(path, json.dumps([inputs, tune.gof, tune.errors, asked]))

    def write(self, values: Floats) -> None:
        data = io.BytesIO()
        np.savez(data, key=self.key, values=values)
        write_file(self.path, "checkpoint", data.getvalue())

    def read(self) -> Floats | None:
        if not self.path.exists():
            return None
        try:
            stored = unpacked_arrays(self.path.read_bytes())
            if str(stored["key"]) == self.key:
                return np.array(stored["values"])
        except (ValueError, KeyError) as error:
            raise InputError(f"{self.path}: damaged; run without --nest-resume") from error
        raise InputError(f"{self.path}: has other inputs or settings; run without --nest-resume")


def _rows(*columns: Floats) -> list[str]:
    return [" ".join(f"{x:.12e}" for x in row) + "\n" for row in np.column_stack(columns).tolist()]


def save_nested(tune: Tune, found: Nested, directory: PathLike) -> dict[str, Any]:
    """Write the files of ``tune-nest``, in the layout that MultiNest's tools read.

    Parameters
    ----------
    tune, found, directory
        A tune, what `nested_sampling` made of it, and where to write.

    Returns
    -------
    dict
        The contents of ``PROFNESTstats.json``.

    Examples
    --------
    >>> fit = prof_hm.load_tune("tunes")[1]
    >>> found = prof_hm.nested_sampling(fit, points=200, tolerance=1)
    >>> prof_hm.save_nested(fit, found, "tunes")["parameters"]
    ['p0', 'p1']
    """
    levels = [0.5, *(NormalDist().cdf(sign * k) for k in (1, 2, 3) for sign in (-1, 1))]
    marginals = [
        {"median": q[0], "sigma": (q[2] - q[1]) / 2}
        | {f"{k}sigma": q[2 * k - 1 : 2 * k + 1] for k in (1, 2, 3)}
        for q in found.quantiles(levels).tolist()
    ]
    stats = {
        "global evidence": found.log_evidence,
        "global evidence error": found.log_evidence_error,
        "effective sample size": found.effective_size,
        "parameters": (names := list(found.names)),
        "marginals": marginals,
        "best_fit": tune.parameters,
        **provenance_of(tune).record("tune-nest", found.notes),
    }
    equal = resample(found.weights, int(found.effective_size))
    contents = (
        _rows(found.weights, found.gof, found.points),
        _rows(found.points[equal], -found.gof[equal] / 2),
        json.dumps(names),
        [f"{name}\n" for name in names],
        format_yoda(tune.histograms().values()),
        format_json(stats),
    )
    Result(Path(directory), "tune-nest").write(dict(zip(NEST_FILES, contents, strict=True)), stats)
    return stats
