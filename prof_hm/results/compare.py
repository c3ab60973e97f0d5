"""Set two tunes side by side."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from prof_hm import api
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.kinds import data_among
from prof_hm.formats.records import Provenance, plain
from prof_hm.formats.results import StoredTune, read_tune
from prof_hm.likelihood.objective import Objective
from prof_hm.results.problem import Problem
from prof_hm.results.region import load_region
from prof_hm.results.tune import same_gof, stored_problem
from prof_hm.tuning.forecast import rank
from prof_hm.tuning.solution import Search
from prof_hm.tuning.tune import Tune, restore, solution_of

Side = Tune | StoredTune

_DECIMALS = 6  # that Professor's files keep


class Comparison(Shown, dict[str, Any]):
    """The contents of ``compare.json``."""

    def _headline(self) -> str:
        return f"{self['a']} and {self['b']}"

    def _rows(self) -> Rows:
        rows: list[list[Any]] = [["parameter", "A", "B", "larger error", "shift / error"]]
        for name, x in self["parameters"].items():
            shift = "differs" if x["shift"] is None else f"{x['shift']:+.2f}"
            rows.append([name, x["a"], x["b"], x["error"] or "", shift])
        return rows


def compare(
    a: Side | PathLike,
    b: Side | PathLike,
    *,
    tolerance: float = 3.0,
    region: PathLike | None = None,
    **settings: Any,
) -> Comparison:
    """Give each parameter's shift from A to B, and the goodness of fit of both in one problem.

    A shift is in units of the larger of the two errors: tunes to the same data are not
    independent, so their errors do not add. It is None where neither side has an error.

    Parameters
    ----------
    a, b
        Each a tune, what `read_tune` returns, or what it reads.
    tolerance
        The shift above which a parameter is listed in ``beyond_tolerance``.
    region
        The directory of a match, which then judges both.
    **settings
        Changes to the problem, as in `Problem.changed`. It is the first that a side names.

    Returns
    -------
    dict
        The contents of ``compare.json``. It has ``gof`` if a model and data were found. ``better``
        then names the side that real runs should favour, or is None if the difference in
        ``expected_gof`` lies within twice the emulator's ``difference_error``.

    Examples
    --------
    >>> fit = prof_hm.Problem("ipol.dat", "ref").tune()
    >>> found = prof_hm.compare(fit, "tunes")
    >>> found["beyond_tolerance"], round(found["gof"]["b"] / fit.gof, 3)
    ([], 1.0)
    """
    sides = {key: x if isinstance(x, Side) else read_tune(x) for key, x in (("a", a), ("b", b))}
    files = {key: x.source for key, x in sides.items() if isinstance(x, StoredTune)}
    names = {key: files.get(key, f"tune {key.upper()}") for key in sides}
    first, second = sides.values()
    if odd := sorted(set(first.parameters) ^ set(second.parameters)):
        raise InputError(
            f"{names['a']} and {names['b']} do not both set {listing(odd)}; compare tunes of the "
            "same parameters"
        )
    record, (objective, inputs) = Comparison(names), _common([first, second], settings)
    notes = [Note("table", "of chi-squares", "no ipol file or data was found; give --ipol and -d")]
    if objective:
        space, notes = objective.space, list(objective.target.notes)
        points = {k: space.to_unit(space.vector(x.parameters, names[k])) for k, x in sides.items()}
        terms = {key: objective(point).terms for key, point in points.items()}
        record["gof"] = {key: objective(point).value for key, point in points.items()}
        record["histograms"] = {
            axis.path: {"bins": len(axis), **{key: x[at].sum() for key, x in terms.items()}}
            for axis, at in objective.target.binning
        }
        record["better"] = None
        if ranking := rank(objective, points["a"], points["b"]):
            record["expected_gof"] = dict(zip("ab", ranking.expected, strict=True))
            record["difference_error"] = ranking.error
            record["better"] = None if ranking.better is None else "ab"[ranking.better]
        for key, side in sides.items():
            notes += _other_inputs(side, names[key], record["gof"][key], inputs)
        if not (first.errors or second.errors):
            # Two bare parameter files: the errors are those that a fit at A's point would have.
            errors = restore(objective, Search(extrapolate=True), points["a"]).errors
            first = replace(first, errors=errors)
    if region:
        found = load_region(region)[0]
        record["region"] = {
            k: found.judge(found.space.vector(x.parameters, names[k])) for k, x in sides.items()
        }
    record["parameters"] = shifts = {name: _shift(name, first, second) for name in first.parameters}
    beyond = [n for n, x in shifts.items() if x["shift"] is None or abs(x["shift"]) > tolerance]
    origin = Provenance(inputs={**inputs, **digests(*files.values())}).record("comparison", notes)
    return Comparison(plain(record | {"tolerance": tolerance, "beyond_tolerance": beyond} | origin))


def _shift(name: str, a: Side, b: Side) -> dict[str, float | None]:
    x, y, error = a.parameters[name], b.parameters[name], max(s.errors.get(name, 0) for s in (a, b))
    rounded = round(x, _DECIMALS) == y or round(y, _DECIMALS) == x
    same = rounded or math.isclose(x, y, rel_tol=10**-_DECIMALS)
    shift = (y - x) / error if error else 0.0 if same else None
    return {"a": x, "b": y, "error": error or None, "shift": shift}


def _common(
    sides: Sequence[Side], settings: Mapping[str, Any]
) -> tuple[Objective | None, Mapping[str, str]]:
    """Return the one objective for both sides, if there is one, and the hashes of its inputs."""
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
    problem = problem.changed(**{**found, **method, **settings})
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
