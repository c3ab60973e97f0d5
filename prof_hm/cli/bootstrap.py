"""``prof-hm bootstrap``."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import Count, define, given, theirs
from prof_hm.cli._console import no_effect, progress_bars, say, show, table, tell
from prof_hm.cli._outputs import claim

# Each option of training, and the field of the recipe that it sets.
_TRAINING = {name: name for name in ("order", "ierr", "eorder", "logy")}
_TRAINING |= {"medianfilt": "median_filter"} | dict.fromkeys(_options.ORDER_SEARCH, "search")


@define("bootstrap", "ipol.dat -d ref -m tunes/results.txt -n 100")
@_options.ipol_files
@_options.results
@_options.comparison
@_options.outdir("bootstrap")
@theirs("-n number", Count(1, 100_000), "Replicas to fit.", default=1)
@theirs("--smear-data", bool, "Smear the data. This is the default.")
@theirs(
    "--smear-signal",
    bool,
    "Smear the runs and train again, as the ipol file was unless told otherwise.",
)
@_options.limits
@_options.error_cap
@theirs("--scan-n", Count(0), "Also start each fit from this many points.", default=0)
@_options.scan("latin", "the smearing and of those points")
@_options.pname
@_options.training()
@_options.jobs
def command(ifiles: tuple[str, ...], **o: Any) -> None:
    """Tune again to smeared inputs, and give thresholds for eigentunes' --target."""
    from prof_hm.cli._inputs import stored_tune
    from prof_hm.formats.replicas import bootstrap_files
    from prof_hm.results.tune import fit_of

    problem, tune = stored_tune(ifiles, o["minres"], o)
    basis = fit_of(tune) | {"inputs": problem.provenance.inputs}
    root = claim(o["outdir"], "bootstrap", bootstrap_files(o["number"]), basis).root
    if not o["smear_signal"]:
        no_effect("nothing is trained without --smear-signal", *_TRAINING, "pname")
    if not o["scan_n"]:
        no_effect("there is no scan without --scan-n", "scan_sampler")
    with progress_bars() as progress:
        found = prof_hm.bootstrap(
            tune,
            o["number"],
            smear_data=o["smear_data"] or not o["smear_signal"],
            retrain=_retraining(problem.model, o) if o["smear_signal"] else None,
            scan=o["scan_n"],
            scan_sampler=o["scan_sampler"],
            seed=o["seed"],
            progress=progress,
        )
    prof_hm.save_bootstrap(found, root, o["minres"])
    tell(found.notes)
    show(found)
    table(["percentile", "--target"], found.targets.items())
    say(f"Wrote {root}.")


def _retraining(model: prof_hm.Model, o: dict[str, Any]) -> Any:
    """Return the runs and the trainer: the ipol file's recipe, but for the options typed."""
    from prof_hm.cli._recipes import recipe_of

    typed = recipe_of(o, model.recipe.surrogate)
    changed = {field: getattr(typed, field) for name, field in _TRAINING.items() if given(name)}
    changed |= {} if typed.denominator is None else {"denominator": typed.denominator}
    model = prof_hm.with_runs(model, o["runsdir"], o["pname"] if given("pname") else None)
    runs, recipe = model.require_training("--smear-signal").runs, replace(model.recipe, **changed)
    return runs, lambda smeared: prof_hm.train(smeared, recipe, jobs=1)
