"""Options that several commands have."""

from __future__ import annotations

from typing import Any

import click

from prof_hm.cli._base import Decorator, Number, count, extra, option, stack
from prof_hm.surrogates.recipe import ERROR_MODELS

ORDER_SEARCH = ("auto_omin", "auto_omax", "auto_nit", "auto_split")

weights = option(
    "-w", "--wfile", metavar="FILE", help="Weight file: the histograms and bins to use."
)
pname = option(
    "--pname", "--pfile", default="params.dat", metavar="NAME", help="Each run's parameter file."
)
limits = option(
    "--limits", metavar="FILE", help="Bounds ('name low high') and fixed values ('name value')."
)
jobs = option(
    "-j", "jobs", type=count(1, 1024), help="Cores to use.  [default: those granted, or at most 4]"
)
seed = extra("--seed", type=count(0, 2**32 - 1), default=0, help="Seed of the random numbers.")
templates = extra(
    "-t",
    "--template",
    "templates",
    multiple=True,
    metavar="FILE",
    help="Fill this file for each point; repeatable.",
)
zero_filter = option(
    "--filter",
    "drop_exact",
    is_flag=True,
    help="Drop bins whose data error is 0, even with a discrepancy. Without one they always are.",
)
results = option(
    "-m",
    "--minres",
    required=True,
    metavar="FILE",
    help="The tune's results.txt. Its weights, limits and settings carry over.",
)
ipol_files = click.argument("ifiles", nargs=-1, metavar="[IFILE]...")
method = extra(
    "--method",
    type=click.Choice(["conv", "error", "noerror"]),
    help=(
        "What joins the data error: the surrogate's variance, the modelled MC error, or "
        "nothing.  [default: conv; error for a classic file]"
    ),
)


def scan(sampler: str, seeded: str) -> Decorator:
    """Return the options for how a scan is drawn; ``seeded`` says what the seed decides."""
    return stack(
        option(
            "--scan-sampler",
            type=click.Choice(["uniform", "latin", "sobol"]),
            default=sampler,
            help="How the scan's points are drawn.",
        ),
        option(
            "--scan-seed",
            "--seed",
            "seed",
            type=count(0, 2**32 - 1),
            default=0,
            help=f"Seed of {seeded}.",
        ),
    )


def discrepancy(default: str) -> Decorator:
    """Return the two ways to give the discrepancy."""
    return stack(
        option(
            "--theory-error",
            type=Number(0, 100),
            help="One discrepancy for all bins, in percent of the data.",
        ),
        extra(
            "--discrepancy",
            multiple=True,
            metavar="[PATTERN=]X%[,...]",
            help=(
                "Model discrepancy as a share of the data, for all or some histograms; a match "
                f"takes one value per wave. Repeatable.  [default: {default}]"
            ),
        ),
    )


def outdir(default: str) -> Decorator:
    """Return the option for the output directory."""
    return option("-o", "--outdir", default=default, metavar="DIR", help="Output directory.")


data = stack(
    option(
        "-d", "--datadir", "--refdir", metavar="PATH", help="Reference data: a directory or a file."
    ),
    option("-R", "--rivet", is_flag=True, help="Use the data of the installed Rivet."),
)
correlations = stack(
    extra(
        "--correlate",
        multiple=True,
        metavar="SCOPE:PATTERN",
        help=(
            "Correlate the data's error sources that fit PATTERN within each histogram, analysis "
            "or all, or in none; variation=NAME ties them to a generator variation. Repeatable."
        ),
    ),
    extra(
        "--ignore-labels",
        is_flag=True,
        help=(
            "Let only --correlate decide. Otherwise luminosities and normalisations are correlated "
            "within an analysis, and sources that call themselves uncorrelated never are."
        ),
    ),
)
comparison = stack(
    data,
    weights,
    extra(
        "--pseudo-data",
        is_flag=True,
        help="The data are a generator run, with noise like the training runs'.",
    ),
    correlations,
    extra(
        "--average-errors",
        is_flag=True,
        help="Take the mean of an asymmetric data error, not the side facing the prediction.",
    ),
    extra(
        "--without-variation",
        multiple=True,
        metavar="GROUP",
        help="Leave out a variation group of the ipol file, or 'all'.",
    ),
    zero_filter,
)
error_cap = stack(
    option("-r", "--runsdir", metavar="DIR", help="The runs, for --limit-errs."),
    option(
        "--limit-errs", is_flag=True, help="Cap each modelled MC error at the largest in the runs."
    ),
)


def _order(ctx: click.Context, param: click.Parameter, value: Any) -> int | None:
    return None if value == "auto" else int(count(0, 20).convert(value, param, ctx))


def training() -> Decorator:
    """Return Professor's options for the polynomial fit."""
    return stack(
        option(
            "--order",
            default="3",
            callback=_order,
            metavar="N|auto",
            help="Polynomial order; for bayes-linear, a cap on the regression degree.",
        ),
        option(
            "--ierr",
            type=click.Choice(ERROR_MODELS),
            help=(
                "MC error model for --method error.  [default: follows the bin's value; median "
                "for classic]"
            ),
        ),
        option(
            "--eorder", type=count(0, 20), help="Order of the symm error model.  [default: --order]"
        ),
        option("--logy", is_flag=True, help="Fit the logarithm of each bin."),
        option(
            "--medianfilt",
            type=Number(),
            default=-1.0,
            metavar="K",
            help=(
                "Per bin, drop runs whose relative error is K times the median or more; "
                "-1 keeps all."
            ),
        ),
        option("--auto-omin", type=count(0, 20), default=0, help="Lowest order for --order auto."),
        option("--auto-omax", type=count(0, 20), default=4, help="Highest order for --order auto."),
        option(
            "--auto-nit", type=count(1, 1000), default=10, help="Random splits for --order auto."
        ),
        option(
            "--auto-split",
            type=Number(0, 1, min_open=True, max_open=True),
            default=0.2,
            help="Share of runs tested in each split.",
        ),
    )
