"""Set tunes and real runs side by side."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from prof_hm.core.arrays import Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError
from prof_hm.formats.files import PathLike
from prof_hm.formats.records import Provenance, plain
from prof_hm.formats.results import StoredTune
from prof_hm.likelihood.objective import Objective
from prof_hm.results.contenders import Contenders, Labelled, RealRuns, Side, letters, read_sides
from prof_hm.results.region import load_region
from prof_hm.tuning.fit import restore
from prof_hm.tuning.forecast import Ranking, rank
from prof_hm.tuning.solution import Search

_DECIMALS = 6  # that Professor's files keep


class Comparison(Shown, dict[str, Any]):
    """The contents of ``compare.json``."""

    def _headline(self) -> str:
        names = [*self["labels"].values(), *self["runs"]]
        return f"{', '.join(names[:-1])} and {names[-1]}"

    def _rows(self) -> Rows:
        keys, rows = list(self["labels"]), []
        for name, x in self["parameters"].items():
            shifts = ["differs" if y is None else f"{y:+.2f}" for y in x["shifts"].values()]
            error = [x["error"] or ""] * (len(keys) == 2)
            rows.append([name, *(x[key] for key in keys), *error, *shifts])
        shifts = [f"shift of {key.upper()}" for key in keys[1:]]
        last = ["larger error", "shift / error"] if len(keys) == 2 else shifts
        return [["parameter", *map(str.upper, keys), *last], *rows]


def compare(
    a: Labelled,
    b: Labelled | None = None,
    *more: Labelled,
    runs: RealRuns = (),
    pname: str = "params.dat",
    tolerance: float = 3.0,
    region: PathLike | None = None,
    **settings: Any,
) -> Comparison:
    """Give each parameter's shift from the first tune to each other one, and the goodness of fit of
    all in one problem.

    A shift is in units of the larger of the two errors: tunes to the same data are not
    independent, so their errors do not add. It is None where neither side has an error.

    Parameters
    ----------
    a, b, *more
        Each a tune, what `read_tune` returns, or what it reads; or a dictionary of those by label.
    runs, pname
        Real runs as `verify` takes them, in a list or by label, and their parameter file's name.
    tolerance
        The shift above which a parameter is listed in ``beyond_tolerance``.
    region
        The directory of a match, which then judges each tune.
    **settings
        Changes to the problem, as in `Problem.changed`. It is the first that a tune names.

    Returns
    -------
    dict
        The contents of ``compare.json``, in which the tunes are ``a``, ``b``, ``c`` and so on, with
        their ``labels``. A parameter has its ``shifts``, and the largest as ``shift``. There is a
        ``gof`` if a model and data were found. ``better`` then names the tune that real runs should
        favour, or is None if its lead in ``expected_gof`` lies within twice the emulator's
        ``difference_error``. ``runs`` has each run's real chi-square.

    Examples
    --------
    >>> fit = prof_hm.Problem("ipol.dat", "ref").tune()
    >>> found = prof_hm.compare(fit, "tunes")
    >>> found["beyond_tolerance"], round(found["gof"]["b"] / fit.gof, 3)
    ([], 1.0)
    >>> found = prof_hm.compare({"new": fit, "old": "tunes"}, runs={"first": "more/0000"})
    >>> found["labels"], found["runs"]["first"]["bins"]
    ({'a': 'new', 'b': 'old'}, 18)
    """
    tunes = read_sides(x for x in (a, b, *more) if x is not None)
    if not tunes or (len(tunes) < 2 and not runs):
        raise InputError("there is nothing to compare; give two tunes, or a tune and a real run")
    found = Contenders.of(tunes, runs, pname, settings)
    labels = {letters(i): label for i, label in enumerate(tunes)}
    sides = {key: tunes[label] for key, label in labels.items()}
    names = {k: x.source if isinstance(x, StoredTune) else labels[k] for k, x in sides.items()}
    record: dict[str, Any] = {**names, "labels": labels, "runs": found.real_chi2()}
    if objective := found.objective:
        points = {key: found.points[label] for key, label in labels.items()}
        states = {key: objective(point) for key, point in points.items()}
        record["gof"] = {key: x.value for key, x in states.items()}
        record["histograms"] = {
            axis.path: {"bins": len(axis), **{key: x.terms[at].sum() for key, x in states.items()}}
            for axis, at in objective.target.binning
        }
        record |= _ranked(objective, points)
        if not any(side.errors for side in sides.values()):
            # Bare parameter files: the errors are those that a fit at A's point would have.
            errors = restore(objective, Search(extrapolate=True), points["a"]).errors
            sides["a"] = replace(sides["a"], errors=errors)
    if region:
        match = load_region(region)[0]
        record["region"] = {
            k: match.judge(match.space.vector(x.parameters, names[k])) for k, x in sides.items()
        }
    record["parameters"] = shifts = {name: _shifts(name, sides) for name in sides["a"].parameters}
    beyond = [n for n, x in shifts.items() if x["shift"] is None or abs(x["shift"]) > tolerance]
    origin = Provenance(inputs=found.inputs).record("comparison", found.notes)
    return Comparison(plain(record | {"tolerance": tolerance, "beyond_tolerance": beyond} | origin))


def _ranked(objective: Objective, points: Mapping[str, Floats]) -> dict[str, Any]:
    """Name the tune that clearly beats each other one. The error is that of its least sure lead."""

    def against(key: str) -> dict[str, Ranking]:
        found = {k: rank(objective, points[key], x) for k, x in points.items() if k != key}
        return {k: x for k, x in found.items() if x}

    if not (rankings := against("a")):
        return {"better": None}
    expected = {"a": rankings["b"].expected[0]} | {k: x.expected[1] for k, x in rankings.items()}
    best = min(expected, key=expected.__getitem__)
    leads = (rankings if best == "a" else against(best)).values()
    closest = min(leads, key=lambda x: x.difference / (x.error or 1e-300))
    better = best if closest.better == 0 else None
    return {"expected_gof": expected, "difference_error": closest.error, "better": better}


def _shifts(name: str, sides: Mapping[str, Side]) -> dict[str, Any]:
    found = {key: _shift(name, sides["a"], side) for key, side in sides.items() if key != "a"}
    shift, error = max(
        found.values(), key=lambda x: math.inf if x[0] is None else abs(x[0]), default=(0.0, None)
    )
    values = {key: side.parameters[name] for key, side in sides.items()}
    return values | {"error": error, "shift": shift, "shifts": {k: x[0] for k, x in found.items()}}


def _shift(name: str, a: Side, b: Side) -> tuple[float | None, float | None]:
    x, y, error = a.parameters[name], b.parameters[name], max(s.errors.get(name, 0) for s in (a, b))
    rounded = round(x, _DECIMALS) == y or round(y, _DECIMALS) == x
    same = rounded or math.isclose(x, y, rel_tol=10**-_DECIMALS)
    return (y - x) / error if error else 0.0 if same else None, error or None
