"""``prof-hm errors``."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli import _options
from prof_hm.cli._base import Number, define, option, stack
from prof_hm.cli._console import heading, no_effect, say, table, tell

# Professor declares these and never reads them.
_IDLE_VALUES = (
    ["--ierr"],
    ["-n"],
    ["-j"],
    ["-s", "--strategy"],
    ["-o", "--outfile"],
    ["-p", "--prefix"],
    ["-S", "--subrun"],
)
_IDLE_FLAGS = (["--minos"], ["-g", "--gradient"])
_idle = stack(
    *(
        option(*flags, f"idle{i}", is_flag=flags in _IDLE_FLAGS, hidden=True)
        for i, flags in enumerate(_IDLE_VALUES + _IDLE_FLAGS)
    )
)


@define("errors", "bootstrap ref ipol.dat -r tunes/results.txt")
@click.argument("directory", metavar="DIR")
@click.argument("refdir")
@click.argument("ifile", required=False)
@option(
    "-r",
    "--result",
    metavar="FILE",
    help="The tune's results.txt.  [default: the one that was bootstrapped]",
)
@option(
    "--cl",
    "--perc",
    type=Number(1, 100, max_open=True),
    default=95.0,
    help="Confidence level, in percent.",
)
@option("-O", "--outdir", metavar="DIR", help="Output directory.  [default: DIR]")
@_options.weights
@_options.zero_filter
@_options.limits
@_idle
def command(directory: str, refdir: str, ifile: str | None, **o: Any) -> None:
    """Make eigentunes and uncertainty bands from the replicas that bootstrap wrote to DIR."""
    from pathlib import Path
    from statistics import NormalDist

    import numpy as np

    from prof_hm.cli._inputs import load_tune
    from prof_hm.cli._outputs import claim
    from prof_hm.formats.files import file_name
    from prof_hm.formats.kinds import record_in
    from prof_hm.formats.records import located, read_record
    from prof_hm.formats.replicas import read_replicas, replicas_checksum
    from prof_hm.formats.yoda_text import format_yoda
    from prof_hm.plots.canvas import render
    from prof_hm.plots.runs import distribution
    from prof_hm.results.eigentunes import replicas_of, save_eigentunes
    from prof_hm.results.tune import fit_of
    from prof_hm.tuning.eigentunes import bound_notes, eigentunes
    from prof_hm.tuning.solution import own_covariance
    from prof_hm.tuning.tune import solution_of

    no_effect("Professor does not use it either", *(key for key in o if key.startswith("idle")))
    tables, root = read_replicas(directory), Path(o["outdir"] or directory)
    told = Path(directory, "bootstrap.json")
    made = record_in(told.parent, "bootstrap") if o["result"] else read_record(told, "bootstrap")
    results = o["result"] or located(made["tune"], told, made["inputs"].values(), "results.json")
    problem, tune = load_tune([ifile] if ifile else [], results, {**o, "datadir": refdir})
    points, gof, notes = replicas_of(tune, tables, made)
    own = own_covariance(tune.space, solution_of(tune).uncertainty.covariance)
    rise = max(float(np.percentile(gof, o["cl"])) - tune.gof, 1e-9)
    covariance = np.atleast_2d(np.cov(points, rowvar=False))
    label, replicas = f"{rise:.1f}", replicas_checksum(points)
    claim(root, "eigentunes", [f"Eigentunes_{label}.json"], fit_of(tune), label)
    found = eigentunes(tune, rise=rise, directions=covariance)

    sigmas = NormalDist().inv_cdf(0.5 + o["cl"] / 200)
    files: dict[str, str | bytes] = {
        f"ih_comberr_{name}_{o['cl']:g}.yoda": format_yoda(tune.band(sigmas**2 * one).values())
        for name, one in (("mincov", own), ("eigcov", covariance))
    }
    marks = {"tune": tune.gof, f"{o['cl']:g}%": tune.gof + rise}
    for name, cumulative in (("myprofgof", False), ("myprofgofcumulative", True)):
        figure = distribution(gof, "Goodness of fit", marks=marks, cumulative=cumulative)
        files[f"{name}.pdf"] = render(figure, "pdf")
    for name, column in zip(tune.space.names, points.T, strict=True):
        figure = distribution(column, name, marks={"tune": tune.parameters[name]})
        files[f"distr_{file_name(name)}.pdf"] = render(figure, "pdf")
    save_eigentunes(
        tune, found, root, label, None, problem.provenance, replicas=replicas, more=files
    )
    tell([*tune.notes, *notes, *bound_notes(found)])
    heading(f"{o['cl']:g}% of {len(points)} replicas lie within a rise of {rise:.3g}")
    ends = np.percentile(points, [50 - o["cl"] / 2, 50 + o["cl"] / 2], axis=0).T.tolist()
    table(
        ["parameter", "tune", "from", "to"],
        ([n, tune.parameters[n], *x] for n, x in zip(tune.space.names, ends, strict=True)),
    )
    say(f"Wrote eigentunes, bands and plots to {root}.")
