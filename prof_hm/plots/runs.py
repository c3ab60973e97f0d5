"""Figures of the runs themselves, of sensitivities, and simple distributions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats
from prof_hm.core.binning import Axis
from prof_hm.core.pairing import gather
from prof_hm.plots.canvas import BLUE, COLOURS, DASHES, GREY, drawn_edges, legend_label, look, steps
from prof_hm.plots.histograms import headings, set_bins
from prof_hm.plots.labels import Label
from prof_hm.plots.sheet import listed, single

_MOST_LINES = 8  # that can be told apart


def outline(counts: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Return the points of a histogram's outline, from zero to zero."""
    return np.repeat(edges, 2), np.pad(np.repeat(counts, 2), 1)


def distribution(
    values: Floats,
    label: str,
    bins: int | Floats = 30,
    *,
    marks: Mapping[str, float] | None = None,
    cumulative: bool = False,
    log_x: bool = False,
    title: str = "",
    counted: str = "Count",
) -> Figure:
    """Draw a histogram of numbers, with a labelled line at each mark."""
    finite = values[np.isfinite(values)]
    counts, edges = np.histogram(finite, bins)
    beyond = len(finite) - counts.sum()
    remark = f"{beyond:,} of {len(finite):,} lie beyond the axis." * bool(beyond)
    sheet, plot = single(4.4, 2.9, title, remark)
    heights = np.cumsum(counts) / max(len(finite), 1) if cumulative else counts
    plot.fill(*outline(heights, edges), color=BLUE, lw=0, alpha=0.45 if marks else 1)
    for i, (name, x) in enumerate((marks or {}).items()):
        plot.axvline(x, color=COLOURS[1 + i % 6], ls=DASHES[i % 4], label=legend_label(name))
    if log_x:
        plot.set_xscale("log")
    plot.set(xlabel=label, ylim=(0, 1.05 * (heights.max() or 1)))
    plot.set_ylabel("Share at or below" if cumulative else counted)
    plot.whole = "y" * (not cumulative)
    return sheet


def scatter(x: Floats, y: Floats, labels: Sequence[str]) -> Figure:
    """Draw points in two parameters."""
    sheet, plot = single(4.0, 3.2)
    plot.plot(x, y, "o", ms=3, color=BLUE)
    plot.set(xlabel=labels[0], ylabel=labels[1])
    return sheet


def lines_over_bins(
    axis: Axis, label: Label, lines: Mapping[str, Floats], widths: Floats, what: str
) -> Figure:
    """Draw each parameter's sensitivity over a histogram's bins, or as a bar for a single bin.

    Those that move it most over their ranges, which have these ``widths``, are named.
    """
    table = np.array(list(lines.values()))
    if len(axis) == 1:
        sheet, (plot,) = listed(list(lines), [3.6], *headings(label))
        plot.bars(0, table[:, 0], color=BLUE, lw=8)
        plot.axvline(0, color="black", lw=0.6)
        plot.set_xlabel(what)
        return sheet
    sheet, plot = single(5.0, 3.0, *headings(label))
    order = np.argsort(-np.nan_to_num(np.abs(table)).mean(axis=1) * widths, kind="stable")
    named = sorted(order[:_MOST_LINES]) if len(order) > _MOST_LINES + 1 else range(len(order))
    for k, i in enumerate(named):
        colour, dash = look(k)
        plot.plot(*steps(axis, table[i]), dash, color=colour, label=legend_label(list(lines)[i]))
    if rest := [steps(axis, table[i]) for i in order if i not in named]:
        x, y = np.hstack([np.pad(one, [(0, 0), (0, 1)], constant_values=np.nan) for one in rest])
        name = f"{len(rest)} that matter less over their ranges"
        plot.plot(x, y, color=GREY, lw=0.6, zorder=1, label=name)
    plot.axhline(0, color="black", lw=0.6)
    set_bins(plot, axis, label)
    plot.set_ylabel(what)
    return sheet


def map_over_bins(
    axis: Axis, label: Label, name: str, scanned: Floats, values: Floats, what: str
) -> Figure:
    """Colour bins against a scanned parameter; ``values`` is scan points by bins."""
    sheet, plot = single(4.2, 2.9, *headings(label))
    reach = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
    set_bins(plot, axis, label)
    plot.tex, half = "$" not in name, (scanned[1] - scanned[0]) / 2
    plot.set(ylabel=name, ylim=(scanned[0] - half, scanned[-1] + half))
    left, right = (plot.along("x", ends) for ends in drawn_edges(axis))
    x = np.arange(plot.size[0])
    inside = (np.floor(left)[:, None] <= x) & (x < right[:, None])
    table = gather(values, np.where(inside.any(axis=0), inside.argmax(axis=0), -1))
    plot.colour_bar(plot.cells(table, "RdBu_r", -reach, reach), what)
    return sheet


def distributions(
    sets: Mapping[str, Floats], label: str, reach: float, title: str, *, log_x: bool, log_y: bool
) -> Figure:
    """Overlay histograms of residuals out to ``reach``; the outermost bins hold all beyond."""
    sheet, plot = single(4.4, 2.9, title, "The outermost bins also hold what lies beyond them.")
    edges = np.geomspace(1e-4 * reach, reach, 41) if log_x else np.linspace(-reach, reach, 41)
    for i, (name, x) in enumerate(sets.items()):
        inside = np.clip(np.abs(x) if log_x else x, edges[0], edges[-1])[np.isfinite(x)]
        style = {"color": COLOURS[i % 7], "ls": DASHES[i % 4], "lw": 1.1}
        name = f"order {name}" if str(name).isdigit() else name
        plot.plot(*outline(np.histogram(inside, edges)[0], edges), label=name, **style)
    plot.set(xlabel=f"|{label}|" if log_x else label, ylabel="Count")
    if log_x:
        plot.set_xscale("log")
    if log_y:
        plot.set_yscale("symlog", linthresh=1, linscale=0.3)
    plot.set_ylim(0, None)
    plot.whole = "y"
    return sheet
