"""Figures of histograms: predictions and bands against data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.binning import Axis
from prof_hm.plots.canvas import canvas, drawn_edges, label_bins, literal, mathtext, steps

_DATA = {"fmt": "o", "color": "black", "lw": 0.8, "label": "Data"}


@dataclass(frozen=True, eq=False)
class Layer:
    """A line, a band from ``low`` to ``high``, or both."""

    label: str
    colour: str
    line: Floats | None = None
    low: Floats | None = None
    high: Floats | None = None
    alpha: float = 0.3
    dash: str = "-"
    hatch: str | None = None


def _draw(plot: Any, axis: Axis, layer: Layer, divisor: Floats) -> None:
    label: str | None = literal(layer.label)
    if layer.low is not None and layer.high is not None:
        x, low, high = steps(axis, *(ratio(y, divisor, np.nan) for y in (layer.low, layer.high)))
        hatched = {"facecolor": "none", "edgecolor": layer.colour, "hatch": layer.hatch}
        look = hatched if layer.hatch else {"color": layer.colour}
        plot.fill_between(x, low, high, alpha=layer.alpha, lw=0, label=label, **look)
        label = None
    if layer.line is not None:
        x, y = steps(axis, ratio(layer.line, divisor, np.nan))
        plot.plot(x, y, layer.dash, color=layer.colour, lw=1.3, label=label)


def overlay(
    axis: Axis,
    layers: Sequence[Layer],
    data: tuple[Floats, Floats] | None = None,
    style: Mapping[str, str] | None = None,
) -> Figure:
    """Draw layers over the data's values and errors, with a ratio panel.

    ``style`` holds the keys of a Rivet ``.plot`` file.
    """
    figure, (top, bottom) = canvas(2, 1, (5.2, 4.4), sharex=True, height_ratios=(2.2, 1))
    # Fixed margins: there is one such figure per histogram, and a solved layout doubles its cost.
    figure.set_layout_engine(None)
    margin = 0.2 if axis.labels else 0.13
    figure.subplots_adjust(left=0.16, right=0.97, bottom=margin, top=0.89, hspace=0.06)
    style, (low, high) = style or {}, drawn_edges(axis)
    measured = data is not None and bool(np.isfinite(data[0]).any())
    first = next(x for layer in reversed(layers) for x in (layer.line, layer.high) if x is not None)
    base = data[0] if data and measured else first
    for plot, divisor in ((top, np.ones(len(axis))), (bottom, base)):
        for layer in layers:
            _draw(plot, axis, layer, divisor)
        if data and measured:
            y, error = (ratio(x, divisor, np.nan) for x in data)
            plot.errorbar((low + high) / 2, y, np.abs(error), (high - low) / 2, ms=2.5, **_DATA)

    seen = np.concatenate([base, first])
    positive = seen[seen > 0]
    wide = positive.size and positive.max() > 50 * positive.min() and not (base < 0).any()
    if positive.size and style.get("LogY", "1" if wide else "0") == "1":
        top.set(yscale="log", ylim=(positive.min() / 3, positive.max() * 3))
    if style.get("LogX") == "1" and high.max() > 0:
        bottom.set(xscale="log", xlim=(low[low > 0].min(initial=high.max() / 2), high.max()))
    misses, reach = np.abs(ratio(first, base, np.nan) - 1), 0.5
    if np.isfinite(misses).any() and measured:
        reach = float(np.clip(2 * np.quantile(misses[np.isfinite(misses)], 0.85), 0.15, 0.95))
    bottom.axhline(1, color="black", lw=0.6)
    bottom.set(ylim=(1 - reach, 1 + reach), ylabel="MC / data" if measured else "Ratio")
    bottom.set_xlabel(mathtext(style.get("XLabel", "")))
    top.set_ylabel(mathtext(style.get("YLabel", "")))
    title = mathtext(style.get("Title", ""))
    top.set_title(f"{title}\n{literal(axis.path)}".strip(), fontsize=9, y=1.0)
    top.legend(fontsize=7, frameon=False)
    label_bins(bottom, axis)
    return figure


def yields(names: Sequence[str], layers: Sequence[Layer], data: tuple[Floats, Floats]) -> Figure:
    """Draw single-bin histograms side by side, each over its data."""
    figure, plot = canvas(size=(max(6.0, 2.5 + 0.26 * len(names)), 6.0))
    x = np.arange(len(names), dtype=float)
    for layer in layers:
        _draw(plot, Axis("", x - 0.4, x + 0.4), layer, data[0])
    plot.errorbar(x, np.ones(len(x)), np.abs(ratio(data[1], data[0])), ms=3, **_DATA)
    plot.set_xticks(x, names, rotation=90, fontsize=7)
    low, high = plot.get_ylim()
    plot.set(ylabel="MC / data", ylim=(max(low, 0), min(high, 2.5)))
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8)
    return figure
