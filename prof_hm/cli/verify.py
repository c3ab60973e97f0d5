"""``prof-hm verify``."""

import math
from typing import Any

import click

import prof_hm
from prof_hm.cli import _options
from prof_hm.cli._base import define, ours
from prof_hm.cli._console import flag, say, show, table, tell
from prof_hm.cli._outputs import claim
from prof_hm.core.errors import FitError, InputError, listing

_MOST_HISTOGRAMS = 5
_SMALLER = 1.2  # a ratio of two runs' sizes that their errors tell from 1


@define("verify", "tunes tuned-run --beside defaults.yoda -o verify")
@click.argument("tune")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@ours(
    "--beside",
    "RUN",
    "Compare this run with the data only, such as the generator's defaults.",
    multiple=True,
)
@ours("--ipol ipol_files", "IFILE", "The tune's ipol file, if it has moved.", multiple=True)
@_options.data
@_options.pname
@_options.outdir("verify")
@ours("--no-plots", bool, "Write verify.json only.")
def command(tune: str, runs: tuple[str, ...], **o: Any) -> None:
    """Hold real runs against the emulator and the data, and exit with 1 if they are not as the
    emulator predicts.

    A RUN is a run's folder with its parameter file, a directory of those, or a YODA file made at
    the tune.
    """
    from prof_hm.cli._inputs import data_source, settings_of
    from prof_hm.plots.verification import FILES

    names = FILES[: 1 if o["no_plots"] else None]
    place = claim(o["outdir"], "verify", names)
    settings = settings_of({**o, "data": data_source(o, required=False)})
    found = prof_hm.verify(tune, *runs, beside=o["beside"], pname=o["pname"], **settings)
    prof_hm.save_verification(found, place.root, plots=not o["no_plots"])
    tell(found.notes, FILES[0])
    show(found)
    failed = [name for name, run in found.runs.items() if run["consistent"] is False]
    tuned = [name for name, run in found.runs.items() if run["at_tune"]]
    for name in (failed or tuned)[: None if flag("debug") else 1]:
        _show_histograms(name, found.runs[name])
    if sound := [name for name in tuned if name not in failed]:
        _show_rivals(found.runs, sound[0])
    if found.consistent and found.tune.emulator_limited:
        say("The emulator's error is large, and limits this tune; go on with tune --next.")
    say(f"Wrote {place.root / ' and '.join(names)}.")
    if failed:
        raise FitError(
            f"{listing(failed)}: not as the emulator predicts; check the card and the parameters "
            "against the training runs', and give a run that was made otherwise with --beside. If "
            "all is right, the emulator is wrong there: add runs with tune --next"
        )
    if found.consistent is None:
        raise InputError("no run could be tested against the emulator; give one made at the tune")


def _show_histograms(name: str, run: Any) -> None:
    from prof_hm.results.verify import COLUMNS, cells

    def interest(path: str) -> tuple[float, float]:
        h = run["histograms"][path]
        return h["miss"] / h["limit"] if h["consistent"] is False else 0.0, h["real_chi2"]

    paths = sorted(run["histograms"], key=interest, reverse=True)
    shown = ((path, run["histograms"][path]) for path in paths)
    rows = [[path, h["bins"], *cells(h), "FAILS" * (h["consistent"] is False)] for path, h in shown]
    table(
        [f"worst in {name}", "bins", *COLUMNS, ""],
        rows[: None if flag("debug") else _MOST_HISTOGRAMS],
    )


def _show_rivals(runs: Any, tuned: str) -> None:
    """Name the runs that fit the same bins better than the tune's."""
    from prof_hm.tuning.forecast import CLEAR

    def bins(run: Any) -> dict[str, int]:
        return {path: h["bins"] for path, h in run["histograms"].items()}

    own = runs[tuned]
    for name, run in runs.items():
        if not run["at_tune"] and bins(run) == bins(own) and run["real_chi2"] < own["real_chi2"]:
            fewer = run["run_size"] and (own["run_size"] or 0) > _SMALLER * run["run_size"]
            noise = math.hypot(*(x["real_chi2_error"] or 0 for x in (run, own)))
            if fewer:
                but = ", but fewer events, whose noise hides a misfit"
            elif own["real_chi2"] - run["real_chi2"] < CLEAR * noise:
                but = ", but within the noise of the two runs"
            else:
                but = ""
            say(f"{name} has a lower chi-square than the tune{but}.")
