"""The directory of a weighing: its numbers, the proposed weight files, and a figure."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_csv, format_json
from prof_hm.results.weights import PROPOSALS, Weighing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Record = Mapping[str, Any]

FILES = ("weights.json", "influence.csv", *(f"{name}.txt" for name in PROPOSALS), "influence.pdf")
_FURTHEST = 2.0  # errors; the colours end here, or one large shift would hide all others


def save_weighing(found: Weighing, directory: PathLike, *, plots: bool = True) -> dict[str, Any]:
    """Write ``weights.json``, ``influence.csv``, ``influence.pdf``, and the weight files
    ``histograms.txt``, ``analyses.txt`` and ``portfolio.txt``.

    Parameters
    ----------
    found, directory
        What `weigh` returned, and where to write. An earlier weighing there is replaced.
    plots
        Whether to draw the figure.

    Returns
    -------
    dict
        The contents of ``weights.json``.

    Examples
    --------
    >>> record = prof_hm.save_weighing(prof_hm.weigh("tunes"), "weights", plots=False)
    >>> prof_hm.load_weights("weights/histograms.txt")
    <Weights: /TOY/h000 1, /TOY/h001 1, /TOY/h002 1>
    """
    record, names = found.record(), found.tune.space.names
    keys = ("bins", "chi2", "alone", "tension", "z_score")
    each = (f"{what} {name}" for what in ("drives", "shift of") for name in names)
    rows: list[list[Any]] = [["histogram", *keys, "outlier", "against", *each]]
    for (path, h), drives in zip(found.histograms.items(), found.influence.drives, strict=True):
        numbers = [float(f"{x:.4g}") for x in (*drives, *h["shifts"].values())]
        own = [round(h[key], 2) for key in keys]
        rows.append([path, *own, path in found.outliers, " ".join(h["against"]), *numbers])
    texts = format_json(record), format_csv(rows), *(x.text for x in found.proposals.values())
    files: dict[str, Content] = dict(zip(FILES, texts, strict=False))
    if plots:
        from prof_hm.plots.canvas import render

        files[FILES[-1]] = render(by_histogram(found), "pdf")
    Result(Path(directory), "weights").write(files, record)
    return record


def furthest(histogram: Record) -> tuple[str, float]:
    """Return the parameter that moves most without a histogram of the record, and how far."""
    return max(histogram["shifts"].items(), key=lambda x: abs(x[1]))


def ranked(histograms: Record) -> list[tuple[str, Record]]:
    """List the record's histograms, with those that move the tune most first."""
    return sorted(histograms.items(), key=lambda x: -abs(furthest(x[1])[1]))


def opposed(histograms: Record) -> list[tuple[float, str, str]]:
    """List each gain in chi-square, the largest first, with the histogram that is left out and the
    one that gains."""
    pairs = ((x, a, b) for a, h in histograms.items() for b, x in h["against"].items())
    return sorted(pairs, reverse=True)


def by_histogram(found: Weighing) -> Figure:
    """Draw each histogram's chi-square, what it drives, and how the tune moves without it."""
    from prof_hm.plots.canvas import BLUE, ORANGE, RED
    from prof_hm.plots.fit import data_of
    from prof_hm.plots.labels import row_names
    from prof_hm.plots.sheet import MOST_ROWS, listed, some_of

    own, paths = found.influence, list(found.histograms)
    names = found.tune.space.names
    shifts = np.array([list(h["shifts"].values()) for h in found.histograms.values()])
    interest = np.max(
        [own.z_scores / 3, abs(shifts).max(axis=1), 3 * own.drives.max(axis=1)], axis=0
    )
    at, wide = np.sort(np.argsort(-interest)[:MOST_ROWS]), max(0.17 * len(names), 1.3)
    rows = row_names([paths[h] for h in at], data_of(found.tune))
    title = found._headline() + " (red)" * bool(found.outliers)
    cut = some_of(len(at), len(paths), "The most influential")
    sheet, (fit, *maps) = listed(rows, [2.4, wide, wide], title, cut)
    fit.name_ticks("y", rows, colours=[RED if paths[h] in found.outliers else "black" for h in at])
    chi2, alone, tension = (x[at] / own.bins[at] for x in (own.chi2, own.alone, own.tension))
    fit.bars(0, chi2, color=BLUE, lw=8, label="at the tune")
    fit.bars(chi2, chi2 + tension, color=ORANGE, lw=8, label="tension")
    fit.plot(alone, range(len(at)), "k|", markersize=6, label="fitted alone")
    fit.per_bin("χ² per bin")
    reach = float(np.clip(np.abs(shifts).max(), 1.0, _FURTHEST))
    shown = {
        "Share of the information": (own.drives, "Greens", 0, min(max(own.drives.max(), 0.1), 1)),
        f"Shift without it, in errors, up to {reach:.2g}": (shifts, "RdBu_r", -reach, reach),
    }
    for plot, (title, (values, colours, low, high)) in zip(maps, shown.items(), strict=True):
        scale = plot.cells(values[at][::-1], colours, low, high)
        plot.name_ticks("x", names)
        plot.colour_bar(scale, title)
    return sheet
