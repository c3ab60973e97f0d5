"""Turn the shared options into models, data and recipes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from prof_hm import api
from prof_hm.cli._console import no_effect, tell
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.space import Limits, Space
from prof_hm.core.arrays import Floats
from prof_hm.core.target import Reference, Target
from prof_hm.core.weights import Weights
from prof_hm.formats.files import digest, is_number
from prof_hm.formats.parameters import read_limits
from prof_hm.formats.records import Provenance
from prof_hm.formats.results import StoredTune, read_tune
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.templates import Template, unused_parameters
from prof_hm.formats.weights import parse_weights
from prof_hm.surrogates.classic import OrderSearch
from prof_hm.surrogates.model import Model, Recipe
from prof_hm.surrogates.noise import CappedError
from prof_hm.tuning.objective import Goodness, Objective
from prof_hm.tuning.tune import Search, Tune, restore

Options = Mapping[str, Any]


def data_source(o: Options, positional: str | None = None, *, required: bool = True) -> str | None:
    """Return where the data are: -d, -R, or the folder that old scripts give as an argument."""
    sources = [x for x in (o.get("datadir"), o.get("rivet") and api.RIVET, positional) if x]
    if len(sources) > 1 or (required and not sources):
        raise click.UsageError("give the reference data once: -d DIR, or -R for Rivet's own")
    return sources[0] if sources else None


def split_arguments(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tell ipol files from the folders that old scripts put among them."""
    folders = [name for name in arguments if Path(name).is_dir()]
    return [name for name in arguments if name not in folders] or ["ipol.dat"], folders


def hashes(o: Options, *names: str) -> dict[str, str]:
    """Hash the files that the named options give."""
    return {o[name]: digest(o[name]) for name in names if o.get(name) and Path(o[name]).is_file()}


def limits_of(o: Options) -> Limits:
    """Read --limits."""
    return read_limits(o["limits"]) if o.get("limits") else Limits()


def layout_of(o: Options, names: Sequence[str]) -> Layout:
    """Read the templates, and warn of parameters that they do not use."""
    templates = [Template.read(name) for name in o["templates"]]
    tell(unused_parameters(templates, names))
    return Layout(templates, o.get("pname", "params.dat"))


def recipe_of(o: Options, surrogate: str) -> Recipe:
    """Read the options of `training`."""
    if o["order"] is not None or surrogate == "bayes-linear":
        no_effect(
            "only a polynomial's --order auto uses it",
            "auto_omin",
            "auto_omax",
            "auto_nit",
            "auto_split",
        )
    if o["ierr"] != "symm":
        no_effect("only --ierr symm uses it", "eorder")
    if o["auto_omin"] > o["auto_omax"]:
        raise click.UsageError("--auto-omin is above --auto-omax")
    return Recipe(
        surrogate,
        o["order"],
        o["ierr"],
        o["eorder"],
        o["logy"],
        o["medianfilt"] if o["medianfilt"] > 0 else None,
        o.get("penalty", "none"),
        OrderSearch(o["auto_omin"], o["auto_omax"], o["auto_nit"], o["auto_split"]),
        o.get("seed", 0),
    )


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
    exact = o.get("theory_error", 0) > 0 and not o.get("drop_exact")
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
    if not o.get("limit_errs"):
        if click.get_current_context().command.name != "bootstrap":
            no_effect("only --limit-errs uses the runs", "runsdir")
        return model
    if (
        model.mc_error is None
        or (o.get("method") or ("error" if model.classic else "conv")) != "error"
    ):
        no_effect("this fit uses no modelled MC error", "limit_errs")
        return model
    runs = api.with_runs(model, o.get("runsdir")).require_runs("--limit-errs")
    largest = np.nan_to_num(np.fmax.reduce(runs.errors, axis=0), nan=np.inf)
    return replace(model, mc_error=CappedError(model.mc_error, largest))


def goodness_of(o: Options) -> Goodness:
    """Read the options that define the goodness of fit."""
    keys = ("method", "function", "theory_error", "norm_weights", "variance")
    return Goodness(**{key: o[key] for key in keys if o.get(key) is not None})


def stored_options(stored: StoredTune, o: Options) -> tuple[dict[str, Any], Weights | None]:
    """Fill the options that were not typed with those that a tune was made with."""
    settings = stored.record.get("settings", {})
    merged = {**settings, **{key: x for key, x in o.items() if x or key not in settings}}
    return merged, parse_weights(stored.weights, stored.source) if stored.weights else None


def load_tune(arguments: Sequence[str], results: str, o: Options) -> tuple[Problem, Tune]:
    """Set a stored tune up again, and make sure that these inputs are the ones it was made with."""
    stored = read_tune(results)
    if stored.gof is None:
        raise InputError(f"{results}: has no GOF line; give the results.txt of a tune")
    if not stored.record.get("valid", True):
        raise InputError(f"{results}: that fit did not converge; tune again first")
    files, folders = split_arguments(
        arguments or [x for x in stored.ipol_files if Path(x).exists()]
    )
    options, weights = stored_options(stored, o)
    source = data_source(o, *folders[:1], required=not stored.data) or stored.data
    problem = load_problem(files, source, options, weights)
    typed, kept = limits_of(o), stored.limits
    fixed = {name: stored.parameters[name] for name in kept.fixed} | dict(typed.fixed)
    limits = Limits(
        {**kept.bounds, **typed.bounds}, fixed, typed.source if o.get("limits") else kept.source
    )
    extrapolate = options.get(
        "extrapolate", len(kept.bounds) + len(kept.fixed) < len(stored.parameters)
    )
    objective = Objective(problem.model, problem.target, goodness_of(options))
    space = problem.model.space
    point = space.to_unit(space.vector(stored.parameters, results))
    found = objective(point).value
    if abs(found - stored.gof) > 0.01 + 1e-4 * abs(stored.gof):
        raise InputError(
            f"{results} has GOF {stored.gof:.6g}, but these inputs give {found:.6g} at its point; "
            "give the ipol file, data and weights of that tune, or tune again"
        )
    honest = stored.record.get("error_kind", "calibrated") == "calibrated"
    result = restore(objective, Search(limits, extrapolate), point, honest=honest)
    if not result.calibrated:
        tell([caution("fit", "errors", "are for a rise of 1, without the surrogate's own error")])
    return problem, result


def selected(model: Model, wfile: str | None) -> tuple[Model, list[Note]]:
    """Keep the histograms that a weight file names, and list its idle lines."""
    weights = api.load_weights(wfile)
    if weights is None:
        return model, []
    wanted = np.array([weights.wants(path) for path in model.binning.paths])
    notes = weights.unused(model.binning.paths)
    if not wanted.any():
        raise InputError(f"{notes[-1].name} {notes[-1].reason}, and no other line does")
    return model.select(np.flatnonzero(wanted[model.binning.histogram])), notes


def point_of(text: str, space: Space) -> tuple[Floats, list[Note]]:
    """Read a point from a file, or from values separated by commas."""
    words = text.split(",")
    if Path(text).exists() or not all(map(is_number, words)):
        values = read_tune(text).parameters
    elif len(words) == len(space):
        values = dict(zip(space.names, map(float, words), strict=True))
    else:
        raise InputError(
            f"{text} has {len(words)} values; give one for each of {', '.join(space.names)}"
        )
    point = space.vector(values, text)
    idle = [name for name in values if name not in space.mapping(point)]
    notes = [Note("parameter", name, "the ipol file does not have it") for name in idle]
    return point, notes + space.extrapolation_notes(point)
