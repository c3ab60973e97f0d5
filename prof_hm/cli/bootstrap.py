"""``prof-hm bootstrap``."""

from __future__ import annotations

from typing import Any

from prof_hm.cli import _options
from prof_hm.cli._base import count, define, given, option
from prof_hm.cli._console import heading, no_effect, progress_bars, say, table, tell

_TRAINING = (
    "order",
    "ierr",
    "eorder",
    "logy",
    "medianfilt",
    "auto_omin",
    "auto_omax",
    "auto_nit",
    "auto_split",
)


@define("bootstrap", "ipol.dat -d ref -m tunes/results.txt -n 100")
@_options.ipol_files
@_options.results
@_options.comparison
@_options.outdir("bootstrap")
@option("-n", "number", type=count(1, 100_000), default=1, help="Replicas to fit.")
@option("--smear-data", is_flag=True, help="Smear the data. This is the default.")
@option(
    "--smear-signal",
    is_flag=True,
    help="Smear the runs and train again, as the ipol file was unless told otherwise.",
)
@_options.limits
@_options.error_cap
@option("--scan-n", type=count(0), default=0, help="Also start each fit from this many points.")
@_options.scan("latin", "the smearing and of those points")
@_options.pname
@_options.training()
@_options.jobs
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Tune again to smeared inputs, and give thresholds for eigentunes' --target."""
    from pathlib import Path

    import numpy as np

    from prof_hm.cli._inputs import load_tune
    from prof_hm.cli._outputs import claim
    from prof_hm.core.errors import FitError, Note
    from prof_hm.formats.records import format_json
    from prof_hm.formats.replicas import format_replicas, replicas_checksum
    from prof_hm.plots.canvas import render
    from prof_hm.plots.runs import distribution
    from prof_hm.results.tune import fit_of
    from prof_hm.sampling.cube import unit_points
    from prof_hm.tuning.bootstrap import bootstrap
    from prof_hm.tuning.tune import solution_of

    problem, tune = load_tune(ifiles, o["minres"], o)
    space, root, n = tune.space, Path(o["outdir"]), o["number"]
    names = f"bootstrap_gof_{n}.txt", f"bootstrap_gof_{n}.pdf", f"bootstrap_results_{n}.txt"
    basis = fit_of(tune) | {"inputs": problem.provenance.inputs}
    place = claim(root, "bootstrap", [*names, "bootstrap.json"], basis)
    if not o["smear_signal"]:
        no_effect("nothing is trained without --smear-signal", *_TRAINING, "pname")
    if not o["scan_n"]:
        no_effect("there is no scan without --scan-n", "scan_sampler")
    with progress_bars() as progress:
        found = bootstrap(
            tune,
            n,
            smear_data=o["smear_data"] or not o["smear_signal"],
            retrain=_retraining(problem.model, o) if o["smear_signal"] else None,
            starts=solution_of(tune).box.spread(
                unit_points(o["scan_sampler"], o["scan_n"], len(space), o["seed"])
            )
            if o["scan_n"]
            else None,
            seed=o["seed"],
            jobs=o["jobs"],
            progress=progress,
        )
    good = found.valid > 0
    if not good.any():
        raise FitError("no replica's fit converged; fix parameters with --limits")
    notes = [
        *tune.notes,
        *(Note("replica", str(i), "its fit did not converge") for i in np.flatnonzero(~good)),
    ]
    levels = {f"{p:g}%": float(np.percentile(found.rise[good], p)) for p in (68.8, 95, 99.9)}
    spread = dict(zip(space.names, found.points[good].std(axis=0).tolist(), strict=True))
    record = {
        "targets": levels,
        "spread": spread,
        "replica_gof": found.gof[good],
        "tune": str(Path(o["minres"]).resolve()),
        **fit_of(tune),
        "replicas": replicas_checksum(found.points[good]),
        **problem.provenance.record("bootstrap", notes),
    }
    label = "Rise of the original fit at each replica's point"
    contents: tuple[Any, ...] = (
        [f"{tune.gof + x!r}\n" for x in found.rise[good].tolist()],
        render(distribution(found.rise[good], label, marks=levels), "pdf"),
        format_replicas(space.names, found.points[good], len(problem.target.bins)),
    )
    files = dict(zip(names, contents, strict=True))
    place.write({**files, "bootstrap.json": format_json(record)}, record)
    tell(notes)
    heading(
        f"{good.sum()} replicas"
        + "; use -n 100 or more for thresholds that mean something" * (n < 30)
    )
    table(["percentile", "--target"], levels.items())
    table(
        ["parameter", "spread", "tune's error"],
        ([name, x, tune.errors[name]] for name, x in spread.items()),
    )
    say(
        "Bins are smeared independently, so correlated MC noise is in the tune's error only. "
        f"Wrote {root}."
    )


def _retraining(model: Any, o: dict[str, Any]) -> Any:
    """Return the runs and the trainer: the ipol file's recipe, but for the options that were
    typed."""
    from dataclasses import replace

    from prof_hm.cli._inputs import recipe_of
    from prof_hm.surrogates.recovery import with_runs
    from prof_hm.surrogates.training import train

    typed = recipe_of(o, model.recipe.surrogate)
    fields = {"medianfilt": "median_filter"} | dict.fromkeys(_TRAINING[5:], "search")
    changed = [fields.get(name, name) for name in _TRAINING if given(name)]
    recipe = replace(model.recipe, **{field: getattr(typed, field) for field in changed})
    runs = (
        with_runs(model, o["runsdir"], o["pname"] if given("pname") else None)
        .require_training("--smear-signal")
        .runs
    )
    return runs, lambda smeared: train(smeared, recipe, jobs=1)
