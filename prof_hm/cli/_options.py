"""Options that several commands have."""

import os
from typing import Any

import click

from prof_hm.cli._base import Count, Decorator, Number, ours, stack, theirs
from prof_hm.core import limits as most
from prof_hm.core.errors import ProfHMError
from prof_hm.surrogates.recipe import ERROR_MODELS, Recipe

ORDER_SEARCH = ("auto_omin", "auto_omax", "auto_nit", "auto_split")

weights = theirs("-w --wfile", "FILE", "Weight file: the histograms and bins to use.")
pname = theirs("--pname --pfile", "NAME", "Each run's parameter file.", default="params.dat")
limits = theirs("--limits", "FILE", "Bounds ('name low high') and fixed values ('name value').")
priors = ours(
    "--priors", "FILE", "Gaussian priors: lines of 'name mean sigma', or an earlier tune."
)
jobs = theirs("-j jobs", Count(1, 1024), "Cores to use.  [default: those granted, or at most 4]")
seed = ours("--seed", Count(0, 2**32 - 1), "Seed of the random numbers.", default=0)
templates = ours("-t --template templates", "FILE", "Fill this file for each point.", multiple=True)
reweight = stack(
    ours(
        "--reweight",
        "NAME,...",
        "Have each new run reweighted to nearby values of these parameters.",
        multiple=True,
    ),
    ours("--entry", "TEXT", "Template for one such point; {reweighted} in a card lists them."),
    ours("--entry-separator", "TEXT", "What stands between two entries.", default=", "),
    ours("--weight-name", "TEXT", "The name of point K's weight in the output.", default="w{K}"),
    ours(
        "--points-per-run",
        Count(1, most.WEIGHTS),
        "Reweighted points for each run.  [default: one for each parameter]",
    ),
    ours(
        "--reach",
        Number(0, 1, min_open=True),
        "Their distance from the run, as a share of the ranges that the new runs span.",
        default=0.2,
    ),
)
zero_filter = theirs(
    "--filter drop_exact",
    bool,
    "Drop bins whose data error is 0, even with a discrepancy. Without one they always are.",
)
results = theirs(
    "-m --minres",
    "TUNE",
    "The tune's directory or results.txt. Its weights, limits, priors and settings carry over.",
    required=True,
)


def _keep_error_files(ctx: click.Context, param: click.Parameter, files: tuple[str, ...]) -> None:
    ctx.meta["error_files"] = files


def _add_error_files(ctx: click.Context, param: click.Parameter, files: tuple[str, ...]) -> Any:
    """Put the files of -e after the others, once sure that none would be taken for values."""
    if errors := ctx.meta["error_files"]:
        from prof_hm.surrogates.storage import with_their_errors

        try:
            groups = with_their_errors([*filter(os.path.isfile, files), *errors])
        except ProfHMError as error:
            raise click.ClickException(str(error)) from error
        if alone := set(errors) - {name for group in groups for name in group[1:]}:
            raise click.UsageError(
                f"-e {min(alone)} goes with no IFILE; give Apprentice's approximations of the "
                "values too, made from the same runs and histograms"
            )
    return (*files, *errors)


ipol_files = stack(
    click.argument("ifiles", nargs=-1, metavar="[IFILE]...", callback=_add_error_files),
    ours(
        "-e --errorapprox",
        "FILE",
        "Apprentice's approximations of the MC errors of an IFILE.",
        multiple=True,
        is_eager=True,
        expose_value=False,
        callback=_keep_error_files,
    ),
)
method = ours(
    "--method",
    ["conv", "error", "noerror"],
    "What joins the data error: the surrogate's variance, the modelled MC error, or "
    "nothing.  [default: conv; error for a classic file]",
)


def scan(sampler: str, seeded: str) -> Decorator:
    """Return the options for how a scan is drawn; ``seeded`` says what the seed decides."""
    return stack(
        theirs(
            "--scan-sampler",
            ["uniform", "latin", "sobol"],
            "How the scan's points are drawn.",
            default=sampler,
        ),
        theirs("--scan-seed --seed seed", Count(0, 2**32 - 1), f"Seed of {seeded}.", default=0),
    )


def discrepancy(default: str) -> Decorator:
    """Return the two ways to give the discrepancy."""
    return stack(
        theirs(
            "--theory-error",
            Number(0, 100),
            "One discrepancy for all bins, in percent of the data.",
        ),
        ours(
            "--discrepancy",
            "[PATTERN=]X%[,...]",
            "Model discrepancy as a share of the data, for all or some histograms; a match "
            f"takes one value per wave.  [default: {default}]",
            multiple=True,
        ),
    )


def outdir(default: str) -> Decorator:
    """Return the option for the output directory."""
    return theirs("-o --outdir", "DIR", "Output directory.", default=default)


data = stack(
    theirs("-d --datadir --refdir", "PATH", "Reference data: a directory or a file."),
    theirs("-R --rivet", bool, "Use the data of the installed Rivet."),
)
correlations = stack(
    ours(
        "--correlate",
        "SCOPE:PATTERN",
        "Correlate the data's error sources that fit PATTERN within each histogram, analysis "
        "or all, or in none; variation=NAME ties them to a generator variation.",
        multiple=True,
    ),
    ours(
        "--ignore-labels",
        bool,
        "Let only --correlate decide. Otherwise luminosities and normalisations are correlated "
        "within an analysis, and sources that call themselves uncorrelated never are.",
    ),
)
comparison = stack(
    data,
    weights,
    ours(
        "--pseudo-data", bool, "The data are a generator run, with noise like the training runs'."
    ),
    correlations,
    ours(
        "--average-errors",
        bool,
        "Take the mean of an asymmetric data error, not the side facing the prediction.",
    ),
    ours(
        "--without-variation",
        "GROUP",
        "Leave out a variation group of the ipol file, or 'all'.",
        multiple=True,
    ),
    zero_filter,
    ours(
        "--apprentice-bins",
        bool,
        "With Apprentice's files, leave out the bins that it does: data outside the runs' values.",
    ),
    priors,
)
error_kinds = stack(
    ours(
        "--plain-errors", bool, "Give Minuit's errors for a rise of 1 instead of calibrated ones."
    ),
    ours(
        "--without-disagreement",
        bool,
        "Leave the disagreement between histograms and between analyses out of the errors.",
    ),
    ours(
        "--fit-envelopes",
        bool,
        "Fit each envelope as a Gaussian nuisance, instead of adding its shift to the errors.",
    ),
)
error_cap = stack(
    theirs("-r --runsdir", "DIR", "The runs, for --limit-errs."),
    theirs("--limit-errs", bool, "Cap each modelled MC error at the largest in the runs."),
)


def _order(ctx: click.Context, param: click.Parameter, value: Any) -> int | None:
    """Read N or auto, and set the ``denominator`` that may follow after a comma."""
    ctx.params["denominator"] = None
    if value is None:
        return Recipe.order
    (above, comma, below), whole = value.partition(","), Count(0, most.ORDER)
    if comma:
        ctx.params["denominator"] = whole.convert(below, param, ctx)
    return None if above == "auto" else int(whole.convert(above, param, ctx))


def training() -> Decorator:
    """Return Professor's options for the polynomial fit."""
    return stack(
        theirs(
            "--order",
            "N|auto",
            "Polynomial order; for bayes-linear, a cap on the regression degree. For rational, "
            "M,N gives the denominator's order too, which is otherwise 1.  [default: 3; auto for "
            "rational]",
            callback=_order,
        ),
        theirs(
            "--ierr",
            ERROR_MODELS,
            "MC error model for --method error.  [default: follows the bin's value; median "
            "for classic]",
        ),
        theirs("--eorder", Count(0, 20), "Order of the symm error model.  [default: --order]"),
        theirs("--logy", bool, "Fit the logarithm of each bin."),
        theirs(
            "--medianfilt",
            Number(),
            "Per bin, drop runs whose relative error is K times the median or more; -1 keeps all.",
            default=-1.0,
            metavar="K",
        ),
        theirs("--auto-omin", Count(0, 20), "Lowest order for --order auto.", default=0),
        theirs("--auto-omax", Count(0, 20), "Highest order for --order auto.", default=4),
        theirs("--auto-nit", Count(1, 1000), "Random splits for --order auto.", default=10),
        theirs(
            "--auto-split",
            Number(0, 1, min_open=True, max_open=True),
            "Share of runs tested in each split.",
            default=0.2,
        ),
    )
