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
    from prof_hm.formats.files import write_files
    from prof_hm.formats.records import read_record
    from prof_hm.formats.replicas import read_replicas
    from prof_hm.formats.yoda_text import format_yoda
    from prof_hm.plots.canvas import file_name, save
    from prof_hm.plots.runs import distribution
    from prof_hm.tuning.eigentunes import bound_notes, eigentunes
    from prof_hm.tuning.outputs import save_eigentunes

    no_effect("Professor does not use it either", *(key for key in o if key.startswith("idle")))
    replicas, root = read_replicas(directory), Path(o["outdir"] or directory)
    results = o["result"] or read_record(Path(directory, "bootstrap.json"), "bootstrap")["tune"]
    problem, tune = load_tune([ifile] if ifile else [], results, {**o, "datadir": refdir})
    points = np.array([tune.space.vector(values, directory) for values in replicas])
    unit = tune.space.to_unit(points)
    gof = np.array([tune.objective(x).value for x in unit])
    rise = max(float(np.percentile(gof, o["cl"])) - tune.gof, 1e-9)
    covariance = np.atleast_2d(np.cov(unit, rowvar=False))
    found = eigentunes(tune, rise=rise, directions=covariance)
    save_eigentunes(tune, found, root, f"{rise:.1f}", provenance=problem.provenance)

    sigmas = NormalDist().inv_cdf(0.5 + o["cl"] / 200)
    for name, one in (("mincov", tune.uncertainty.covariance), ("eigcov", covariance)):
        write_files(
            {
                root / f"ih_comberr_{name}_{o['cl']:g}.yoda": format_yoda(
                    tune.band(sigmas**2 * one).values()
                )
            }
        )
    for name, cumulative in (("myprofgof", False), ("myprofgofcumulative", True)):
        marks = {"tune": tune.gof, f"{o['cl']:g}%": tune.gof + rise}
        save(
            distribution(gof, "Goodness of fit", marks=marks, cumulative=cumulative),
            root / f"{name}.pdf",
        )
    for name, column in zip(tune.space.names, points.T, strict=True):
        save(
            distribution(column, name, marks={"tune": tune.parameters[name]}),
            root / f"distr_{file_name(name)}.pdf",
        )
    tell([*tune.notes, *bound_notes(found)])
    heading(f"{o['cl']:g}% of {len(points)} replicas lie within a rise of {rise:.3g}")
    ends = np.percentile(points, [50 - o["cl"] / 2, 50 + o["cl"] / 2], axis=0).T.tolist()
    table(
        ["parameter", "tune", "from", "to"],
        ([n, tune.parameters[n], *x] for n, x in zip(tune.space.names, ends, strict=True)),
    )
    say(f"Wrote eigentunes, bands and plots to {root}.")
