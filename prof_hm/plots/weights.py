"""The directory of a weighing: its numbers, the proposed weight files, and a figure."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_csv, format_json
from prof_hm.results.weights import PROPOSALS, Weighing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FILES = ("weights.json", "influence.csv", *(f"{name}.txt" for name in PROPOSALS), "influence.pdf")
_MOST_HISTOGRAMS = 60  # that one page shows legibly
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


def by_histogram(found: Weighing) -> Figure:
    """Draw each histogram's chi-square, what it drives, and how the tune moves without it."""
    from prof_hm.plots.canvas import BLUE, ORANGE, RED, canvas, literal

    own, paths = found.influence, list(found.histograms)
    names = list(map(literal, found.tune.space.names))
    shifts = np.array([list(h["shifts"].values()) for h in found.histograms.values()])
    interest = np.max(
        [own.z_scores / 3, abs(shifts).max(axis=1), 3 * own.drives.max(axis=1)], axis=0
    )
    at = np.sort(np.argsort(-interest)[:_MOST_HISTOGRAMS])
    y, wide = np.arange(len(at)), 1.0 + 0.13 * len(names)
    size = 6.0 + 2 * wide, 2.4 + 0.15 * len(at) + 0.05 * max(map(len, names))
    figure, (fit, *maps) = canvas(1, 3, size, sharey=True, width_ratios=[2.6, wide, wide])
    chi2, alone, tension = (x[at] / own.bins[at] for x in (own.chi2, own.alone, own.tension))
    fit.barh(y, chi2, color=BLUE, label="at the tune")
    fit.barh(y, tension, left=chi2, color=ORANGE, label="tension")
    fit.plot(alone, y, "k|", markersize=6, label="fitted alone")
    fit.set_xscale("symlog", linthresh=1)
    fit.set_yticks(y, [literal(paths[h]) for h in at], fontsize=6)
    for tick, h in zip(fit.get_yticklabels(), at, strict=True):
        tick.set_color(RED if paths[h] in found.outliers else "black")
    fit.set(xlabel="χ² per bin", xlim=(0, None))
    fit.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=8)
    reach = float(np.clip(np.abs(shifts).max(), 1.0, _FURTHEST))
    shown = {
        "Share of the information": (own.drives, "Greens", 0, min(max(own.drives.max(), 0.1), 1)),
        f"Shift without it, in errors, up to {reach:.2g}": (shifts, "RdBu_r", -reach, reach),
    }
    for plot, (title, (values, colours, low, high)) in zip(maps, shown.items(), strict=True):
        image = plot.imshow(
            values[at], colours, vmin=low, vmax=high, aspect="auto", interpolation="none"
        )
        figure.colorbar(image, location="top", pad=0.01, aspect=25).set_label(title, size=8)
        plot.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    cut = f"; the {len(at)} that matter most" * (len(at) < len(paths))
    figure.suptitle(found._headline() + " (red)" * bool(found.outliers) + cut, fontsize=10)
    return figure
