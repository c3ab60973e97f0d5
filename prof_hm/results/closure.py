"""A closure test of tuning and matching together, and its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.runs import Runs
from prof_hm.core.target import Target
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.formats.weights import Weighting, load_weights
from prof_hm.likelihood.objective import Goodness
from prof_hm.likelihood.validation import overlap_notes
from prof_hm.matching.match import judge_truth
from prof_hm.matching.settings import Matching
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.recovery import with_runs
from prof_hm.tuning import closure as trials

_PARTICLES = 300  # a match is made for every run, and only its volume's size is wanted
_COLUMNS = {
    "coverage": ("68% intervals cover", ".0%"),
    "pull_mean": ("pull mean", "+.2f"),
    "pull_rms": ("pull RMS", ".2f"),
    "bias": ("bias / range", "+.3f"),
    "rms_miss": ("RMS miss / range", ".3f"),
}


@dataclass(frozen=True, eq=False)
class Closure(Shown):
    """What `closure` returns. It also unpacks as ``figures, notes``.

    Attributes
    ----------
    figures
        Bias, pulls and coverage, overall and by parameter, and each trial.
    notes
        What was left out, what makes the test unfair, and the fits that did not converge.

    Examples
    --------
    >>> print(prof_hm.closure("ipol.dat", "more", count=3, match=False))
    Closure: 3 runs as the data
    parameter  68% intervals cover  pull mean  pull RMS  bias / range  RMS miss / range
    p0  ...
    """

    figures: dict[str, Any]
    notes: list[Note]
    provenance: Provenance

    def __getitem__(self, i: int) -> Any:
        return (self.figures, self.notes)[i]

    def _headline(self) -> str:
        return f"{self.figures['runs']} runs as the data"

    def _rows(self) -> Rows:
        rows = {**self.figures["parameters"], "(all)": self.figures}.items()
        return [
            ["parameter", *(title for title, _ in _COLUMNS.values())],
            *([n, *(format(x[key], how) for key, (_, how) in _COLUMNS.items())] for n, x in rows),
        ]


def closure(
    model: Model,
    runs: Runs | None = None,
    *,
    weights: Weighting = None,
    goodness: Goodness | None = None,
    match: bool = True,
    count: int | None = None,
    folds: int = 10,
    seed: int = 0,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Closure:
    """Tune and match with runs as the data, to see whether the errors hold.

    Parameters
    ----------
    model
        A model, or an ipol file.
    runs
        The runs to use as the data. Without them, the model's own are left out in ``folds``, and it
        is trained again without each.
    weights, goodness
        As for `target` and `tune`.
    match
        Also test whether history matching keeps the truth.
    count
        Use only this many runs as the data.

    Returns
    -------
    Closure

    Examples
    --------
    >>> figures, notes = prof_hm.closure("ipol.dat", "more", count=5, match=False)
    >>> figures["rms_miss"] < 0.02
    True
    """

    def judge(trained: Model, data: Target, truth: Floats) -> Mapping[str, Any]:
        return judge_truth(trained, data, truth, Matching(particles=_PARTICLES, seed=seed))

    if folds < 2:
        raise InputError("no runs would be left to train on; make folds 2 or more")
    model = model if runs else with_runs(model)
    found = trials.closure(
        model,
        runs,
        weights=load_weights(weights),
        goodness=goodness,
        count=count,
        folds=folds,
        judge=judge if match else None,
        seed=seed,
        jobs=jobs,
        progress=progress,
    )
    notes = (
        [*runs.notes, *overlap_notes(model, runs.on(model.binning))]
        if runs
        else trials.unfair(model)
    )
    notes += [note for trial in found for note in trial.notes]
    notes += [caution("run", x.run, "its fit did not converge") for x in found if not x.valid]
    inputs = {**model.origin.get("files", {}), **(runs.inputs if runs else {}), **digests(weights)}
    return Closure(trials.closure_summary(model, found), notes, Provenance(seed, inputs))


def save_closure(found: Closure, directory: PathLike) -> None:
    """Write ``closure.json``.

    Parameters
    ----------
    found, directory
        What `closure` returned, and where to write.

    Examples
    --------
    >>> import json, pathlib
    >>> prof_hm.save_closure(prof_hm.closure("ipol.dat", "more", count=2, match=False), "closure")
    >>> json.loads(pathlib.Path("closure/closure.json").read_text())["runs"]
    2
    """
    record = found.figures | found.provenance.record("closure", found.notes)
    Result(Path(directory), "closure").write({"closure.json": format_json(record)})
