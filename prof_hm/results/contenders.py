"""Any number of labelled tunes and real runs, held against one set of data."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from prof_hm import api
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.runs import Runs
from prof_hm.core.target import Target
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.kinds import data_among
from prof_hm.formats.results import StoredTune, read_tune
from prof_hm.likelihood.objective import Objective
from prof_hm.results.problem import Problem
from prof_hm.results.tune import same_gof, stored_problem
from prof_hm.results.verify import real_runs_of, values_of
from prof_hm.tuning.tune import Tune, solution_of
from prof_hm.tuning.verification import real_terms

Side = Tune | StoredTune
Labelled = Side | PathLike | Mapping[str, Side | PathLike]
"""A tune, or several by their labels."""
RealRuns = Mapping[str, PathLike | Runs] | Sequence[PathLike | Runs]


def read_sides(given: Iterable[Labelled]) -> dict[str, Side]:
    """Read tunes. One without a label goes by its path, or else by its place among them."""
    found: dict[str, Side] = {}
    for one in given:
        for label, x in one.items() if isinstance(one, Mapping) else [("", one)]:
            if label in found:
                raise InputError(f"two tunes have the label {label}; give each its own")
            own = x.source if isinstance(x, StoredTune) else "" if isinstance(x, Tune) else str(x)
            by_place = f"{own or 'tune'} {letters(len(found)).upper()}"
            name = label or (by_place if not own or own in found else own)
            found[name] = x if isinstance(x, Side) else read_tune(x)
    return found


def letters(number: int) -> str:
    """Count ``a`` to ``z``, and on from ``aa``."""
    return (letters(number // 26 - 1) if number >= 26 else "") + chr(ord("a") + number % 26)


@dataclass(frozen=True, eq=False)
class Contenders:
    """``tunes`` and ``runs`` by label, and the one ``objective`` that judges them, if any is found.

    ``points`` are the tunes' in its unit cube. A run is its values and errors in the fitted bins.
    """

    tunes: Mapping[str, Side]
    objective: Objective | None
    points: Mapping[str, Floats]
    runs: Mapping[str, tuple[Floats, Floats]]
    notes: tuple[Note, ...]
    inputs: Mapping[str, str]

    @classmethod
    def of(
        cls,
        tunes: Mapping[str, Side],
        runs: RealRuns,
        pname: str,
        settings: Mapping[str, Any],
        shown: Target | None = None,
    ) -> Self:
        """Line tunes and runs up in the first problem that a tune names, with these settings, and
        perhaps with other bins ``shown`` than it has."""
        files = {label: x.source for label, x in tunes.items() if isinstance(x, StoredTune)}
        names = {label: files.get(label, label) for label in tunes}
        first = next(iter(tunes))
        for label, side in tunes.items():
            if odd := sorted(set(tunes[first].parameters) ^ set(side.parameters)):
                raise InputError(
                    f"{names[first]} and {names[label]} do not both set {listing(odd)}; compare "
                    "tunes of the same parameters, or give a real run of the other with --run"
                )
        objective, used = _common(list(tunes.values()), settings)
        inputs = {**used, **digests(*files.values())}
        old = [note for side in tunes.values() for note in side.outdated]
        if not objective:
            lack = "no ipol file or data was found; give --ipol and -d"
            if runs:
                raise InputError(f"the runs cannot be judged: {lack}")
            return cls(tunes, None, {}, {}, (*old, Note("table", "of chi-squares", lack)), inputs)
        space, notes, points = objective.space, [*old, *(shown or objective.target).notes], {}
        for label, side in tunes.items():
            point = space.vector(side.parameters, names[label])
            points[label] = space.to_unit(point)
            notes += _other_inputs(side, names[label], objective(points[label]).value, used)
            if far := [space.names[i] for i in np.flatnonzero(space.outside(point))]:
                reason = f"lies outside the runs in {listing(far)}, so its prediction is a guess"
                notes.append(caution("tune", names[label], reason))
        if shown:
            objective = Objective.of(objective.whole, shown, objective.goodness.within(shown))
        real: dict[str, tuple[Floats, Floats]] = {}
        for label, values in _real_runs(runs, objective, pname, notes, inputs):
            if label in real:
                raise InputError(f"two runs have the label {label}; give each its own")
            real[label] = values
        return cls(tunes, objective, points, real, tuple(notes), inputs)

    def real_chi2(self) -> dict[str, dict[str, Any]]:
        """Return each run's ``bins`` and ``real_chi2``, as `verify` has them, and its
        ``histograms``."""

        def figures(terms: Floats) -> dict[str, float]:
            return {"bins": int(np.isfinite(terms).sum()), "real_chi2": float(np.nansum(terms))}

        found = {}
        for label, run in self.runs.items():
            assert self.objective
            terms = real_terms(self.objective.likelihood, *run)
            each = {axis.path: figures(terms[at]) for axis, at in self.objective.target.binning}
            found[label] = {**figures(terms), "histograms": each}
        return found


def _real_runs(
    runs: RealRuns, objective: Objective, pname: str, notes: list[Note], inputs: dict[str, str]
) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    """Yield each run with its label. Those of a directory have their own names after its label."""
    for label, given in runs.items() if isinstance(runs, Mapping) else (("", x) for x in runs):
        found = list(real_runs_of(given, objective.target.binning.paths, pname, notes, inputs))
        for run in found:
            name = f"{label} {Path(run.name).name}" if found[1:] else label
            yield name if label else run.name, values_of(run, objective.likelihood, notes)


def _common(
    sides: Sequence[Side], settings: Mapping[str, Any]
) -> tuple[Objective | None, Mapping[str, str]]:
    """Return the one objective for all sides, if there is one, and the hashes of its inputs."""
    tunes = [x for x in sides if isinstance(x, Tune)]
    if tunes and not settings:
        files, lineup = tunes[0].model.origin.get("files", {}), tunes[0].target.lineup
        data_files = lineup.reference.inputs if lineup else {}
        return solution_of(tunes[0]).floating, {**files, **data_files}
    stored = sorted((x for x in sides if isinstance(x, StoredTune)), key=lambda x: not x.record)
    problems = [*(x.problem for x in tunes if x.problem), *map(stored_problem, stored)]
    whole = [p for p in problems if p.ipol_files and all(map(os.path.isfile, p.ipol_files))]
    problem = (whole or problems or [Problem((), "")])[0]
    data = [p.data for p in (problem, *problems) if p.data == api.RIVET or os.path.exists(p.data)]
    found = {"ipol_files": problem.ipol_files if whole else (), "data": data[0] if data else ""}
    # A tune's method may not suit another kind of surrogate.
    method = {"method": None} if "ipol_files" in settings else {}
    problem = problem.changed(**{**found, **method, **settings}).sharing(problem)
    if problem.ipol_files and problem.data:
        return problem.objective(), problem.provenance.inputs
    if tunes:
        raise InputError(
            "a tune from memory names no files to change; give ipol_files and data too"
        )
    return None, {}


def _other_inputs(side: Side, name: str, gof: float, inputs: Mapping[str, str]) -> list[Note]:
    """Warn if a side was not fitted to the problem of the comparison."""
    if side.gof is None or same_gof(gof, side.gof):
        return []
    theirs = side.record.get("inputs", {}) if isinstance(side, StoredTune) else {}
    files = dict([*theirs.items()][:1]) | data_among(theirs)
    other = listing([file for file, sha in files.items() if sha not in inputs.values()])
    reason = (
        f"was fitted with different inputs ({other or 'model, data or settings'}) than the "
        f"chi-squares here; its own was {side.gof:.6g}"
    )
    return [caution("tune", name, reason)]
