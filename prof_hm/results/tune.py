"""A tune's files: writing them, and setting the tune up again from them."""

import hashlib
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.errors import FitError, InputError, announce, listing
from prof_hm.core.space import Limits
from prof_hm.formats.files import PathLike, intact
from prof_hm.formats.old_tunes import outdated_tune
from prof_hm.formats.outputs import Result
from prof_hm.formats.parameters import format_parameters
from prof_hm.formats.proposals import withdraw
from prof_hm.formats.records import FORMAT_VERSION, Provenance, format_json, plain
from prof_hm.formats.results import StoredTune, format_results, read_tune
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.stored_data import STORED_DATA
from prof_hm.formats.templates import template_notes
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.likelihood.measures import measures
from prof_hm.results.cards import cards_of_tune
from prof_hm.results.in_memory import STORED_MODEL, with_problem
from prof_hm.results.problem import Problem
from prof_hm.tuning.fit import restore
from prof_hm.tuning.forecast import RUN_SIZE
from prof_hm.tuning.noisy_slopes import SLOPES
from prof_hm.tuning.remarks import OF_THE_FIT
from prof_hm.tuning.tune import LocalFit, Tune, solution_of

_AS_THEY_ARE = """parameters errors covariance local_covariance gof ndof valid error_scale minos
nuisance_pulls on_bound unconstrained minima modes chi2 minos_at_limit band_discrepancy
prior_pulls held"""
TUNE_FILES = ("results.txt", "tune.dat", "tune.npy", "ipolhistos.yoda", "results.json")


def by_histogram(tune: Tune) -> dict[str, dict[str, float]]:
    """Return each histogram's number of bins, and its share of the weighted and unweighted fit."""
    fit = solution_of(tune)
    terms, unweighted = fit.state.terms, fit.objective.unweighted()(fit.point).terms
    return {
        axis.path: {"bins": len(axis), "gof": terms[at].sum(), "unit_gof": unweighted[at].sum()}
        for axis, at in tune.target.binning
    }


def tune_record(tune: Tune, provenance: Provenance, directory: PathLike = ".") -> dict[str, Any]:
    """Return the contents of ``results.json``, for a tune that has a problem."""
    space, fit, histograms = tune.space, solution_of(tune), by_histogram(tune)
    ranges = list(zip(space.names, *fit.search.bounds(space), strict=True))
    stage, goodness = fit.search.stage, fit.objective.goodness
    # What the fit has decided is stored, so that loading it decides nothing anew.
    settled: dict[str, Any] = {"priors": goodness.priors, "stage": stage, "method": goodness.method}
    settled["variance"] = "held" if fit.held else "floating"
    plain_errors = np.sqrt(np.maximum(np.diag(tune.plain_covariance), 0.0))
    record = {
        **{name: getattr(tune, name) for name in _AS_THEY_ARE.split()},
        **forecast_of(tune),
        "goodness": {name: x.value for name, x in measures(fit.objective, fit.point).items()},
        "unit_gof": sum(h["unit_gof"] for h in histograms.values()),
        "error_kind": fit_of(tune)["error_kind"],
        "minuit_errors": dict(zip(tune.parameters, plain_errors, strict=True)),
        "minuit_covariance": tune.plain_covariance,
        "error_budget": tune.budget,
        "limits": {name: [a, b] for name, a, b in ranges if -np.inf < a < b < np.inf},
        "fixed": {name: a for name, a, b in ranges if a == b} | dict(space.constants),
        "histograms": histograms,
        "settings": tune.problem.changed(**settled).record(directory),
        **provenance.record("tune", (*tune.model.notes, *tune.notes)),
    }
    if stage:
        record["stage"] = {"from": stage.source, "moved": stage.moved(tune)}
    return dict(plain(record))


def save_tune(
    tune: Tune,
    directory: PathLike,
    provenance: Provenance | None = None,
    *,
    figures: Mapping[str, bytes] | None = None,
    layout: Layout | None = None,
) -> dict[str, Any]:
    """Write Professor's four files and ``results.json``, which `load_tune` and the commands read.

    A model or data that no file holds are written too, as ``tune-ipol.dat`` and
    ``tune-data.json``. A fit that did not converge raises `FitError` instead.

    Parameters
    ----------
    tune, directory
        The tune, and where to write it. An earlier tune there is replaced.
    provenance
        The seed and inputs to record, in place of those of the tune's problem.
    figures
        More files of this result, by name.
    layout
        Templates to fill at the tune, with its values rounded far within their errors, a comment
        on their origin, and an ``{N}`` that is no run's.

    Returns
    -------
    dict
        The contents of ``results.json``.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> fit = prof_hm.tune(model, prof_hm.target(model, "ref"))
    >>> record = prof_hm.save_tune(fit, "mine")
    >>> prof_hm.read_tune("mine").parameters == fit.parameters
    True
    """
    root, seed, beside = Path(directory), solution_of(tune).search.seed, dict[str, str]()
    if tune.problem is None:
        before = len(tune.notes)
        tune, beside, inputs = with_problem(tune, root)
        provenance = provenance or Provenance(seed, inputs)
        announce(tune.notes[before:])
    record = tune_record(tune, provenance or tune.problem.provenance, root)
    place = Result(root, "tune")
    if not tune.valid:
        earlier = any((root / name).exists() for name in TUNE_FILES[:-1])
        name = "failed.json" if earlier else "results.json"
        place.write({name: format_json(record)}, spare=place.files())
        raise FitError(
            f"MIGRAD did not converge, so no tune was written ({root / name} says where it "
            "stopped); raise --max-calls, or fix parameters with --limits"
        )
    vector = io.BytesIO()
    np.save(vector, np.array(list(tune.parameters.values())))
    contents: tuple[str | bytes, ...] = (
        format_results(record),
        format_parameters(tune.parameters),
        vector.getvalue(),
        format_yoda(tune.histograms().values()),
        format_json(record),
    )
    files: dict[str, str | bytes] = {
        **(figures or {}),
        **beside,
        **dict(zip(TUNE_FILES, contents, strict=True)),
    }
    cards = cards_of_tune(tune, replace(layout, pname="tune.dat")) if layout else {}
    if clash := sorted(cards.keys() & files.keys() - {"tune.dat"}):
        raise InputError(f"the template {clash[0]} has the name of a tune's own file; rename it")
    files = {name: text for name, (text, _) in cards.items()} | files
    # What is written now is no input to protect, and what an earlier save wrote may still be one.
    written = {str(root / name) for name in beside}
    read = {name: sha for name, sha in record["inputs"].items() if name not in written}
    spare = {STORED_MODEL, STORED_DATA} & {*record["settings"]["relative"].values()}
    place.write(
        files,
        record | {"inputs": read},
        spare=spare,
        modes={name: mode for name, (_, mode) in cards.items()},
    )
    announce(template_notes(layout.templates, list(tune.parameters)) if layout else ())
    withdraw(root / "next", identity_of(tune))
    return record


def identity_of(tune: Tune) -> str:
    """Return what tells one tune from another."""
    return f"tune:{hashlib.sha256(repr(fit_of(tune)).encode()).hexdigest()}"


def fit_of(tune: Tune) -> dict[str, Any]:
    """Return the keys by which a result that rests on a tune names it."""
    kind = "calibrated" if tune.calibrated else "plain"
    return {"gof": tune.gof, "central": tune.parameters, "error_kind": kind}


def forecast_of(tune: Tune) -> dict[str, Any]:
    """Return the keys that say what a real run should give, and what limits the tune."""
    names = ("expected_chi2", "emulator_limited", "emulator_share")
    return {name: getattr(tune, name) for name in names} | {"expected_chi2_run_size": RUN_SIZE}


def provenance_of(tune: Tune) -> Provenance:
    """Return the seed and the inputs of a tune's problem, if it has one."""
    return tune.problem.provenance if tune.problem else Provenance()


def same_gof(found: float, stored: float) -> bool:
    """Tell whether two values are of one fit: a hundredth is a tenth of an error in a parameter,
    and Professor's six decimals can change a large value by the relative amount."""
    return abs(found - stored) <= 0.01 + 1e-4 * abs(stored)


def stored_problem(stored: StoredTune) -> Problem:
    """Return the problem that a stored tune names, with its files where they are now."""
    kept = stored.limits
    fixed = {name: x for name, x in stored.parameters.items() if name in kept.fixed}
    # Professor's files, and ours of formats 1 and 2, give only the box that was searched.
    # Those tunes of ours keep the errors that they were stored with.
    implied = {
        "limits": Limits(kept.bounds, fixed),
        "without_disagreement": bool(stored.record),
        "extrapolate": len(kept.bounds) + len(fixed) < len(stored.parameters),
        **stored.implied,
    }
    if stored.record.get("format_version", FORMAT_VERSION) < 3:
        implied |= dict.fromkeys(("fit_envelopes", "ignore_labels", "average_errors"), True)
    found = {name: getattr(stored, name) for name in ("ipol_files", "data", "weights")}
    return Problem.from_record(implied | stored.record.get("settings", {}) | found, stored.source)


def load_tune(results: PathLike | StoredTune, **settings: Any) -> tuple[Problem, Tune]:
    """Set a stored tune up again with its model and data, which must be those it was made with.

    Parameters
    ----------
    results
        A tune's directory or ``results.txt``, ours or Professor's.
    **settings
        As in `Problem.changed`, such as ``ipol_files`` or ``data`` that have moved. Any
        ``limits`` add to the tune's own.

    Returns
    -------
    problem : Problem
    tune : Tune

    Examples
    --------
    >>> problem, fit = prof_hm.load_tune("tunes")
    >>> len(problem.target.bins), fit.ndof
    (18, 16)
    """
    stored = results if isinstance(results, StoredTune) else read_tune(results)
    if stored.gof is None:
        raise InputError(f"{stored.source}: has no GOF line; give the results.txt of a tune")
    if not stored.valid:
        raise InputError(f"{stored.source}: that fit did not converge; tune again first")
    problem = found_problem(stored, settings)
    return problem, set_up(stored, problem)


def found_problem(stored: StoredTune, settings: Mapping[str, Any]) -> Problem:
    """Return a stored tune's problem with some settings changed, once sure that it is whole."""
    named = stored_problem(stored)
    there = [x for x in named.ipol_files if Path(x).exists()] or ["ipol.dat"]
    problem = named.changed(**{"ipol_files": there, **settings})
    if not (problem.data and all(Path(x).exists() for x in problem.ipol_files)):
        missing = listing((settings.get("ipol_files") and problem.ipol_files) or named.ipol_files)
        raise InputError(
            f"{stored.source}: cannot find its ipol file ({missing or 'none was stored'}) or its "
            f"data ({problem.data or 'none were stored'}); give them, or tune again"
        )
    if (priors := problem.goodness.priors) and not priors.same_as(named.goodness.priors):
        raise InputError(
            f"{stored.source}: was not tuned with the priors of {priors.source}; tune again with "
            "them, or leave them out, since a tune's own carry over"
        )
    kept, typed = named.limits, problem.limits
    limits = Limits({**kept.bounds, **typed.bounds}, {**kept.fixed, **typed.fixed}, typed.source)
    return replace(problem, limits=limits)


def set_up(stored: StoredTune, problem: Problem) -> Tune:
    """Return a stored tune in a problem, which has to give its goodness of fit."""
    assert stored.gof is not None
    objective, space = problem.objective(), problem.model.space
    point = space.to_unit(space.vector(stored.parameters, stored.source))
    if not same_gof(found := objective(point).value, stored.gof):
        raise InputError(
            f"{stored.source} has GOF {stored.gof:.6g}, but these inputs give {found:.6g} at its "
            "point; give the ipol file, data and weights of that tune, or tune again"
        )
    calibrated = stored.record.get("error_kind", "calibrated") == "calibrated"
    fit = restore(objective, problem.search, point, calibrated, stored)
    remarks = [note for note in stored.notes if note.kind in OF_THE_FIT]
    if fit.calibrated and fit.model.recipe.family.is_polynomial and SLOPES not in fit.budget:
        fault = f"The tune's errors leave out the {SLOPES}, and may be far too small."
        remarks.append(outdated_tune(stored.source, "errors", fault))
    more: dict[str, Any] = {"minos": stored.minos, "notes": (*fit.notes, *remarks)}
    with intact(stored.source, "tune result", "make it again"):
        for key in ("minima", "modes"):
            more[key] = tuple(LocalFit(**x) for x in stored.record.get(key, ()))
    more["minos_at_limit"] = stored.record.get("minos_at_limit", {})
    return replace(fit, problem=problem, **more)
