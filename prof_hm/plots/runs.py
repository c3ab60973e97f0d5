"""Figures of the runs themselves, and simple distributions."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats
from prof_hm.core.binning import Axis
from prof_hm.plots.canvas import BLUE, COLOURS, DASHES, canvas, label_bins, literal, steps


def distribution(
    values: Floats,
    label: str,
    bins: int | Floats = 30,
    *,
    marks: Mapping[str, float] | None = None,
    cumulative: bool = False,
    log_x: bool = False,
) -> Figure:
    """Draw a histogram of numbers, with a labelled line at each mark."""
    figure, plot = canvas()
    finite = values[np.isfinite(values)]
    plot.hist(finite, bins, color=BLUE, cumulative=cumulative, density=cumulative)
    for i, (name, x) in enumerate((marks or {}).items()):
        plot.axvline(x, color=COLOURS[1 + i % 6], ls=DASHES[i % 4], label=literal(name))
    plot.set(xlabel=literal(label), xscale="log" if log_x else "linear")
    plot.set_ylabel("Share at or below" if cumulative else "Count")
    if marks:
        plot.legend(frameon=False)
    return figure


def scatter(x: Floats, y: Floats, labels: Sequence[str]) -> Figure:
    """Draw points in two parameters."""
    figure, plot = canvas()
    plot.plot(x, y, "o", ms=3, color=BLUE)
    plot.set(xlabel=literal(labels[0]), ylabel=literal(labels[1]))
    return figure


def lines_over_bins(axis: Axis, lines: Mapping[str, Floats], label: str) -> Figure:
    """Draw a step line over a histogram's bins for each name."""
    figure, plot = canvas(size=(6.5, 4.0))
    for i, (name, y) in enumerate(lines.items()):
        plot.plot(*steps(axis, y), color=COLOURS[i % 7], ls=DASHES[i // 7 % 4], label=literal(name))
    plot.axhline(0, color="grey", lw=0.5)
    plot.set(title=literal(axis.path), ylabel=label)
    figure.legend(loc="outside right upper", fontsize=7, frameon=False)
    label_bins(plot, axis)
    return figure


def map_over_bins(axis: Axis, name: str, scanned: Floats, values: Floats, label: str) -> Figure:
    """Colour bins against a scanned parameter; ``values`` is scan points by bins."""
    figure, plot = canvas()
    reach = np.abs(values[np.isfinite(values)]).max(initial=1e-300)
    mesh = plot.pcolormesh(
        axis.index, scanned, values, cmap="RdBu_r", vmin=-reach, vmax=reach, shading="nearest"
    )
    figure.colorbar(mesh, label=label)
    plot.set(title=literal(axis.path), xlabel="Bin number", ylabel=literal(name))
    return figure


def distributions(
    sets: Mapping[str, Floats], label: str, reach: float, *, log_x: bool, log_y: bool
) -> Figure:
    """Overlay histograms of residuals out to ``reach``; the outermost bins hold all beyond."""
    figure, plot = canvas()
    edges = np.geomspace(1e-4 * reach, reach, 41) if log_x else np.linspace(-reach, reach, 41)
    for i, (name, x) in enumerate(sets.items()):
        inside = np.clip(np.abs(x) if log_x else x, edges[0], edges[-1])[np.isfinite(x)]
        counts = np.histogram(inside, edges)[0]
        plot.stairs(counts, edges, color=COLOURS[i % 7], ls=DASHES[i % 4], label=name)
    plot.set(xlabel=label, xscale="log" if log_x else "linear")
    plot.set(ylabel="Count", yscale="symlog" if log_y else "linear")
    plot.legend(title="Order", frameon=False)
    return figure
