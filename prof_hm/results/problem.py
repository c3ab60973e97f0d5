"""A model with its data, set up from options or again from a stored tune.

Options are named as the commands' options are, which is also how ``results.json`` keeps them.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm import api
from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.space import Limits
from prof_hm.core.target import Reference, Target
from prof_hm.core.weights import Weights
from prof_hm.formats.files import PathLike, digest
from prof_hm.formats.kinds import agree
from prof_hm.formats.parameters import read_limits
from prof_hm.formats.records import Provenance
from prof_hm.formats.replicas import Table
from prof_hm.formats.results import StoredTune, read_tune
from prof_hm.formats.weights import parse_weights
from prof_hm.likelihood.objective import Goodness, Objective
from prof_hm.results.tune import fit_of
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import CappedError
from prof_hm.tuning.tune import Search, Tune, restore

Options = Mapping[str, Any]


def hashes(o: Options, *names: str) -> dict[str, str]:
    """Hash the files that the named options give."""
    return {o[name]: digest(o[name]) for name in names if o.get(name) and Path(o[name]).is_file()}


def limits_of(o: Options) -> Limits:
    """Read --limits."""
    return read_limits(o["limits"]) if o.get("limits") else Limits()


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with its data, and the record of where they came from."""

    model: Model
    reference: Reference
    target: Target
    provenance: Provenance
    settings: dict[str, Any]


def load_problem(
    files: Sequence[str], source: str, o: Options, weights: Weights | None = None
) -> Problem:
    """Load ipol files and line the data up with them. -w overrides ``weights``."""
    model = api.load_ipol(*files).without_variations(o.get("without_variation", ()))
    weights = api.load_weights(o.get("wfile")) or weights
    model = _capped(model, o)
    reference = api.load_data(source, model.binning.paths, pseudo=o.get("pseudo_data", False))
    exact = bool(o.get("theory_error")) and not o.get("drop_exact")
    target = api.target(
        model, reference, weights, correlations=o.get("correlate", ()), keep_exact=exact
    )
    inputs = {**model.origin["files"], **reference.inputs, **hashes(o, "wfile", "limits", "minres")}
    settings = {
        "ipol_files": [str(Path(name).resolve()) for name in files],
        "data": source if source == api.RIVET else str(Path(source).resolve()),
        "weights": "\n".join(line.text for line in weights.lines) if weights else "",
        **{key: o.get(key) or [] for key in ("correlate", "without_variation")},
        **{key: o.get(key, False) for key in ("drop_exact", "limit_errs")},
        "runsdir": o.get("runsdir") and str(Path(o["runsdir"]).resolve()),
    }
    return Problem(model, reference, target, Provenance(o.get("seed"), inputs), settings)


def _capped(model: Model, o: Options) -> Model:
    if not o.get("limit_errs") or model.mc_error is None:
        return model
    runs = api.with_runs(model, o.get("runsdir")).require_runs("--limit-errs")
    largest = np.nan_to_num(np.fmax.reduce(runs.errors, axis=0), nan=np.inf)
    return replace(model, mc_error=CappedError(model.mc_error, largest))


def goodness_of(o: Options) -> Goodness:
    """Read the options that define the goodness of fit."""
    keys = ("method", "function", "theory_error", "norm_weights", "variance")
    given = {key: o[key] for key in keys if o.get(key) is not None}
    return Goodness(**given, discrepancy=o.get("discrepancy", ()))


def stored_options(stored: StoredTune, o: Options) -> tuple[dict[str, Any], Weights | None]:
    """Fill the options that were not typed with those that a tune was made with."""
    settings = stored.record.get("settings", {})
    merged = {**settings, **{key: x for key, x in o.items() if x or key not in settings}}
    return merged, parse_weights(stored.weights, stored.source) if stored.weights else None


def load_tune(
    results: PathLike,
    o: Options | None = None,
    files: Sequence[str] = (),
    source: str | None = None,
) -> tuple[Problem, Tune]:
    """Set a stored tune up again, and make sure that these inputs are the ones it was made with.

    Ipol ``files``, the ``source`` of the data and options replace those that the tune names.
    """
    stored, o = read_tune(results), o or {}
    if o.get("minres") and Path(results).is_dir():
        o = {**o, "minres": stored.source}
    if stored.gof is None:
        raise InputError(f"{results}: has no GOF line; give the results.txt of a tune")
    if not stored.record.get("valid", True):
        raise InputError(f"{results}: that fit did not converge; tune again first")
    files = files or [x for x in stored.ipol_files if Path(x).exists()] or ["ipol.dat"]
    options, weights = stored_options(stored, o)
    problem = load_problem(files, source or stored.data, options, weights)
    typed, kept = limits_of(o), stored.limits
    fixed = {name: stored.parameters[name] for name in kept.fixed} | dict(typed.fixed)
    limits = Limits(
        {**kept.bounds, **typed.bounds}, fixed, typed.source if o.get("limits") else kept.source
    )
    extrapolate = options.get(
        "extrapolate", len(kept.bounds) + len(kept.fixed) < len(stored.parameters)
    )
    objective = Objective.of(problem.model, problem.target, goodness_of(options))
    space = problem.model.space
    point = space.to_unit(space.vector(stored.parameters, str(results)))
    found = objective(point).value
    if abs(found - stored.gof) > 0.01 + 1e-4 * abs(stored.gof):
        raise InputError(
            f"{results} has GOF {stored.gof:.6g}, but these inputs give {found:.6g} at its point; "
            "give the ipol file, data and weights of that tune, or tune again"
        )
    honest = stored.record.get("error_kind", "calibrated") == "calibrated"
    result = restore(objective, Search(limits, extrapolate), point, honest=honest)
    return problem, result


def replicas_of(
    tune: Tune, problem: Problem, tables: Sequence[Table], record: Mapping[str, Any]
) -> tuple[Floats, Floats, list[Note]]:
    """Return the tables' distinct points and the goodness of fit at each, if all are this tune's.

    ``record`` is that of the bootstrap which wrote them, if there is one.
    """
    remedy = "run prof-hm-bootstrap again on this tune"
    if not agree(fit_of(tune) | {"inputs": problem.provenance.inputs}, record):
        raise InputError(f"{tables[0].file.parent}: holds the replicas of another tune; {remedy}")
    found: dict[tuple[float, ...], float] = {}
    for table in tables:
        points = np.array([tune.space.vector(x, str(table.file)) for x in table.points])
        gof = [tune.objective(x).value for x in tune.space.to_unit(points)]
        if table.gof and not np.allclose(gof, table.gof, rtol=1e-3, atol=0.05):
            raise InputError(
                f"{table.file}: holds the replicas of another tune; move it away, or {remedy}"
            )
        found |= zip(map(tuple, points.tolist()), gof, strict=True)
    reason = "is used, but has no table of the goodness of fit beside it to show whose it is"
    notes = [caution("file", str(table.file), reason) for table in tables if not table.gof]
    return np.array(list(found)), np.array(list(found.values())), notes
