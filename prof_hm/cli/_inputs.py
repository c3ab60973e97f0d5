"""Turn the shared options into models and data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from prof_hm import api
from prof_hm.cli._console import no_effect, tell_once
from prof_hm.core.arrays import Progress
from prof_hm.core.errors import InputError, caution
from prof_hm.core.runs import Runs
from prof_hm.formats.results import read_tune
from prof_hm.formats.reweight import Reweight
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.runs import load_runs
from prof_hm.formats.templates import Template
from prof_hm.likelihood.prior import Prior
from prof_hm.results.problem import SETTINGS, Problem
from prof_hm.results.tune import load_tune
from prof_hm.surrogates.model import Model
from prof_hm.tuning.tune import Tune

Options = Mapping[str, Any]
"""A command's options, as click gives them."""

# Professor's options whose names are not those of their settings.
_SETTING_OF = {"wfile": "weights", "allow_extrapolation": "extrapolate"}


def settings_of(o: Options) -> dict[str, Any]:
    """Return the settings of a `Problem` that the options give."""
    # A typed 0 counts, or a stored tune's value would take its place.
    named = {_SETTING_OF.get(key, key): x for key, x in o.items() if x or type(x) is float}
    exact = {"keep_exact": False} if o.get("drop_exact") else {}
    return {name: x for name, x in named.items() if name in SETTINGS} | exact


def data_source(o: Options, positional: str | None = None, *, required: bool = True) -> str | None:
    """Return where the data are: -d, -R, or the folder that old scripts give as an argument."""
    sources = [x for x in (o.get("datadir"), o.get("rivet") and api.RIVET, positional) if x]
    if len(sources) > 1 or (required and not sources):
        raise click.UsageError("give the reference data once: -d DIR, or -R for Rivet's own")
    return sources[0] if sources else None


def split_arguments(arguments: Sequence[str], most: int = 1) -> tuple[list[str], list[str]]:
    """Tell ipol files from the folders that old scripts put among them, the data's first."""
    folders = [name for name in arguments if Path(name).is_dir()]
    if folders[most:]:
        raise click.UsageError(f"{folders[most]} is a directory, not an ipol file")
    return [name for name in arguments if name not in folders], folders


def layout_of(o: Options) -> Layout:
    """Read the templates, and the options of `reweight`."""
    templates, reweight = [Template.read(name) for name in o["templates"]], None
    how = "entry", "points_per_run", "reach", "weight_name", "entry_separator"
    if names := [name for x in o.get("reweight", ()) for name in x.replace(",", " ").split()]:
        if not o["entry"]:
            raise InputError(
                "--reweight needs --entry, the text that asks the generator for one point, such as "
                "'{weight} frag:aLund={aLund}'"
            )
        reweight = Reweight(names, *(o[key] for key in how))
    elif "reweight" in o:
        no_effect("no point is reweighted without --reweight", *how)
    return Layout(templates, o.get("pname", "params.dat"), reweight=reweight)


def load_problem(arguments: Sequence[str], o: Options) -> Problem:
    """Set a fit up, and say which of the options on MC errors have no effect."""
    files, folders = split_arguments(arguments)
    problem = Problem(tuple(files or ["ipol.dat"]), str(data_source(o, *folders)))
    problem = problem.changed(**settings_of(o))
    model, _ = problem.model, problem.target  # so that a faulty input shows before all else
    if problem.goodness.priors:
        Prior.of(problem.goodness.priors, model.space)
    method = o.get("method") or ("conv" if model.has_variance else "error")
    if not o.get("limit_errs"):
        no_effect("only --limit-errs uses the runs", "runsdir")
    elif not model.mc_error or method != "error":
        no_effect("this fit uses no modelled MC error", "limit_errs")
    return problem


def stored_tune(arguments: Sequence[str], results: str, o: Options) -> tuple[Problem, Tune]:
    """Set a stored tune up again, with any ipol files and data that were typed."""
    files, folders = split_arguments(arguments)
    if not (o.get("limit_errs") or o.get("smear_signal")):
        no_effect("nothing here uses the runs", "runsdir")
    stored = read_tune(results)
    typed = {
        "ipol_files": files,
        "data": data_source(o, *folders, required=False),
        "other_files": o.get("minres") and (stored.source if Path(results).is_dir() else results),
    }
    problem, tune = load_tune(stored, **settings_of({**o, **typed}))
    plain = caution("fit", "errors", "are for a rise of 1, without the surrogate's own error")
    tell_once([*tune.outdated, *[plain] * (not tune.calibrated)])
    return problem, tune


def other_runs(model: Model, o: Options, progress: Progress) -> Runs | None:
    """Read the model's histograms from the runs that --runs names, if it does."""
    reading = {"pname": o["pname"], "jobs": o["jobs"], "progress": progress}
    return load_runs(o["runs"], paths=model.binning.paths, **reading) if o["runs"] else None
