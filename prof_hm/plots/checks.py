"""The directories of the checks of a surrogate: their numbers, and figures if they are wanted.

matplotlib is imported only for figures, since it takes longer than the numbers do.
"""

from dataclasses import replace
from functools import partial
from glob import escape
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError
from prof_hm.formats.file_names import file_names
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.formats.yoda_text import format_counts
from prof_hm.likelihood.validation import Validation
from prof_hm.plots.labels import row_names
from prof_hm.surrogates.cross_validation import CrossValidation
from prof_hm.surrogates.residuals import Residuals
from prof_hm.surrogates.storage import format_model

_LARGEST_PULL, _LARGEST_RATIO = 5.0, 0.5  # that a histogram shows
_TOTAL, _TOTAL_PATH = "tot", "/TOT"  # of all histograms together, in file names and in res.yoda


def save_validation(
    found: Validation, directory: PathLike, *, plots: bool = True
) -> dict[str, Any]:
    """Write ``validation.json`` and ``diagnostics.pdf``.

    Parameters
    ----------
    found, directory
        What `validate` returned, and where to write.
    plots
        Whether to draw the figure.

    Returns
    -------
    dict
        The contents of ``validation.json``.

    Examples
    --------
    >>> prof_hm.save_validation(prof_hm.validate("ipol.dat"), "validation", plots=False)["runs"]
    40
    """
    record = found.summary() | Provenance(inputs=found.inputs).record("validation", found.notes)
    files: dict[str, Content] = {"validation.json": format_json(record)}
    if plots:
        from prof_hm.plots.canvas import render
        from prof_hm.plots.emulator import diagnostics

        files["diagnostics.pdf"] = render(diagnostics(found), "pdf")
    Result(Path(directory), "validation").write(files)
    return record


def save_residuals(
    found: Residuals,
    directory: PathLike,
    *,
    reach: float = _LARGEST_RATIO,
    bins: int = 30,
    plots: bool = True,
    totals_only: bool = False,
    log_x: bool = False,
) -> list[str]:
    """Write ``res.yoda``, ``res.log`` and plots, as ``prof-hm residuals`` does.

    Parameters
    ----------
    found, directory
        What `residuals` returned, and where to write.
    reach, bins
        The largest relative residual that is shown, and the bins of each histogram.
    plots, totals_only
        Whether to plot, and whether only the totals over all histograms.
    log_x
        Histogram the residuals' sizes on a log axis.

    Returns
    -------
    list of str
        The lines of ``res.log``. The totals come last.

    Examples
    --------
    >>> prof_hm.save_residuals(prof_hm.residuals("ipol.dat", "mc"), "res", plots=False)[-1]
    'Tot pull: mean = ... stddev = ...'
    """
    if not (bins > 0 and reach > 0):
        raise InputError(f"bins is {bins} and reach {reach:g}; make both positive")
    place, log, counts, drawn = Result(Path(directory), "residuals"), [], [], {}
    kinds = {"val": found.values, "err": found.errors, "pull": found.pulls}
    words = {"val": "value", "err": "error", "pull": "pull"}
    for stem, (path, at) in _groups(found.binning).items():
        total, stored = stem == _TOTAL, f"/{stem}" if path == _TOTAL_PATH else path or _TOTAL_PATH
        for kind, every in kinds.items():
            x, pull = every[:, at][np.isfinite(every[:, at])], kind == "pull"
            if x.size:
                name = f"Tot {kind}" if total else f"{path} {words[kind]}"
                log.append(f"{name}: mean = {x.mean():g} stddev = {x.std():g}")
            edges = np.linspace(-1, 1, bins + 1) * (_LARGEST_PULL if pull else reach)
            if sizes := log_x and not pull:
                x, edges = np.abs(x), np.geomspace(1e-4 * reach, reach, bins + 1)
            counts.append(format_counts(f"{stored}/res{kind}", x, edges))
            label = f"(fit - MC) / MC of the {words[kind]}"
            label = "(MC - fit) / error, with the run left out" if pull else label
            if total or not (totals_only or pull):
                drawn[f"res_{kind}_{stem}.pdf"] = (
                    (x, f"|{label}|" if sizes else label, edges),
                    sizes,
                    stem,
                )
    files = {"res.yoda": counts, "res.log": [f"{line}\n" for line in log]}
    if plots:
        from prof_hm.plots.canvas import write_drawn
        from prof_hm.plots.runs import distribution

        titles = _titles(found.binning)
        drawings = {
            name: partial(distribution, *x, log_x=sizes, title=titles[stem])
            for name, (x, sizes, stem) in drawn.items()
        }
        write_drawn(place, files, drawings)
    else:
        place.write(files)
    return log


def _groups(binning: Binning) -> dict[str, tuple[str, slice]]:
    """Return each histogram's path and bins by the stem of its figures, and last the total's."""
    stems = file_names({"": _TOTAL} | {path: path.strip("/") for path in binning.paths})
    return {stems[axis.path]: (axis.path, at) for axis, at in binning} | {_TOTAL: ("", slice(None))}


def _titles(binning: Binning) -> dict[str, str]:
    """Return the title of each histogram's figures by the stem of their names."""
    return dict(zip(_groups(binning), [*row_names(binning.paths), "All histograms"], strict=True))


def jackknife_place(file: PathLike) -> tuple[Result, list[str]]:
    """Return the result that a JSON file heads, and the names that it would take over."""
    path = Path(file)
    there = path.parent.glob(f"{escape(path.stem)}_I_*_O_*[0-9].dat")
    return Result(path.parent, "jackknife", path.stem), [path.name, *(x.name for x in there)]


def jackknife_plots(binning: Binning, totals_only: bool) -> dict[str, slice]:
    """Name each figure of a cross-validation, with its bins."""
    groups = {x: at for x, (_, at) in _groups(binning).items() if x == _TOTAL or not totals_only}
    return {f"{kind}_{stem}.pdf": at for stem, at in groups.items() for kind in ("pull", "ratio")}


def save_cross_validation(
    found: CrossValidation,
    directory: PathLike,
    *,
    prefix: str = "jackknife",
    summary: str = "",
    seed: int | None = None,
    plots: bool = True,
    totals_only: bool = False,
    log_x: bool = False,
    log_y: bool = False,
) -> None:
    """Write each polynomial's ipol file, each bin's best order and plots, as ``jackknife`` does.

    Parameters
    ----------
    found, directory
        What `cross_validate` returned, and where to write.
    prefix, summary, seed
        The start of the files' names, the text of their Summary line, and the seed to record.
    plots, totals_only
        Whether to plot, and whether only the totals over all histograms.
    log_x, log_y
        Plot the residuals' sizes, or the counts, on a log axis.

    Examples
    --------
    >>> prof_hm.save_cross_validation(prof_hm.cross_validate("mc", [2]), "jack", plots=False)
    >>> prof_hm.load_ipol("jack/jackknife_I_0_O_2.dat").recipe.order
    2
    """
    place, binning = jackknife_place(Path(directory, f"{prefix}.json"))[0], found.tested.binning
    record = {
        "error_ratio": found.error_ratios(),
        "best_order": dict(zip(binning.names(), found.best_orders().tolist(), strict=True)),
        **Provenance(seed, found.tested.inputs).record("jackknife", found.notes),
    }
    files: dict[str, Content] = {f"{place.label}.json": format_json(record)}
    for repeat, models in enumerate(found.polynomials):
        for model in models:
            text = format_model(replace(model, origin={"summary": summary}))
            files[f"{place.label}_I_{repeat}_O_{model.recipe.order}.dat"] = text
    if not plots:
        return place.write(files)
    from prof_hm.plots.canvas import write_drawn
    from prof_hm.plots.runs import distributions

    kinds = {
        "pull": ("(fit - MC) / MC error", _LARGEST_PULL, found.pulls()),
        "ratio": ("(fit - MC) / fit", _LARGEST_RATIO, found.ratios()),
    }
    drawings, titles = {}, _titles(binning)
    for name, at in jackknife_plots(binning, totals_only).items():
        kind, _, stem = name.removesuffix(".pdf").partition("_")
        label, reach, values = kinds[kind]
        sets = {order: x[:, at] for order, x in values.items()}
        drawings[name] = partial(
            distributions, sets, label, reach, titles[stem], log_x=log_x, log_y=log_y
        )
    return write_drawn(place, files, drawings)
