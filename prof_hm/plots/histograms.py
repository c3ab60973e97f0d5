"""Figures of histograms: predictions and bands against data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.binning import Axis
from prof_hm.core.target import Target
from prof_hm.formats.files import file_name
from prof_hm.plots.canvas import (
    Drawing,
    canvas,
    drawn_edges,
    label_bins,
    legend_label,
    literal,
    mathtext,
    steps,
)
from prof_hm.plots.labels import Label, labels_of

_DATA = {"fmt": "o", "color": "black", "lw": 0.8, "label": "Data"}
_YIELDS_AT_ONCE = 40


@dataclass(frozen=True)
class Picture:
    """A figure to be drawn, of the histograms ``paths``. The filter searches its ``words``."""

    stem: str
    caption: str
    draw: Drawing
    words: str = ""
    paths: tuple[str, ...] = ()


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
    label: str | None = legend_label(layer.label)
    if layer.low is not None and layer.high is not None:
        x, low, high = steps(axis, *(ratio(y, divisor, np.nan) for y in (layer.low, layer.high)))
        hatched = {"facecolor": "none", "edgecolor": layer.colour, "hatch": layer.hatch}
        look = hatched if layer.hatch else {"color": layer.colour}
        own = label if layer.line is None or layer.dash == "-" else None  # a dash says more
        plot.fill_between(x, low, high, alpha=layer.alpha, lw=0, label=own, **look)
        label = None if own else label
    if layer.line is not None:
        x, y = steps(axis, ratio(layer.line, divisor, np.nan))
        plot.plot(x, y, layer.dash, color=layer.colour, lw=1.3, label=label)


def overlay(
    axis: Axis,
    layers: Sequence[Layer],
    data: tuple[Floats, Floats] | None = None,
    label: Label | None = None,
) -> Figure:
    """Draw layers over the data's values and errors, with a ratio panel."""
    figure, (top, bottom) = canvas(2, 1, (5.2, 4.4), sharex=True, height_ratios=(2.2, 1))
    # Fixed margins: there is one such figure per histogram, and a solved layout doubles its cost.
    figure.set_layout_engine(None)
    margin = 0.2 if axis.labels else 0.13
    figure.subplots_adjust(left=0.16, right=0.97, bottom=margin, top=0.89, hspace=0.06)
    label, (low, high) = label or Label(axis.path), drawn_edges(axis)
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
    if positive.size and (wide if label.log_y is None else label.log_y):
        top.set(yscale="log", ylim=(positive.min() / 3, positive.max() * 3))
    if label.log_x and high.max() > 0:
        bottom.set(xscale="log", xlim=(low[low > 0].min(initial=high.max() / 2), high.max()))
    lines = np.array([layer.line for layer in layers if layer.line is not None] or [first])
    misses, reach = np.fmax.reduce(np.abs(ratio(lines, base, np.nan) - 1)), 0.5
    if np.isfinite(misses).any() and measured:
        reach = float(np.clip(2 * np.quantile(misses[np.isfinite(misses)], 0.85), 0.15, 0.95))
    bottom.axhline(1, color="black", lw=0.6)
    bottom.set(ylim=(1 - reach, 1 + reach), ylabel="MC / data" if measured else "Ratio")
    bottom.set_xlabel(mathtext(label.x))
    top.set_ylabel(mathtext(label.y))
    title = mathtext(label.title)
    top.set_title(f"{title}\n{literal(axis.path)}".strip(), fontsize=9, y=1.0)
    top.legend(fontsize=7, frameon=False, ncols=1 + len(layers) // 10)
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
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=7)
    return figure


def _cut(layers: Sequence[Layer], target: Target, at: slice | Ints) -> tuple[Any, Any]:
    """Return the layers and the data of some bins."""

    def part(x: Floats | None) -> Floats | None:
        return None if x is None else x[at]

    cut = [replace(x, line=part(x.line), low=part(x.low), high=part(x.high)) for x in layers]
    return cut, (target.value[at], target.error[at])


def pictures(
    target: Target, layers: Sequence[Layer], data: str, suffix: str = ""
) -> Iterator[Picture]:
    """Yield a figure of each fitted histogram, and some that share those of one bin.

    The layers span the target's bins. Rivet's ``.plot`` files are looked for beside the ``data``.
    """
    binning = target.binning
    labels = labels_of(binning.paths, data)
    single = np.array([at.start for axis, at in binning if len(axis) == 1], dtype=np.intp)
    for number, (axis, at) in enumerate(binning):
        if len(axis) > 1:
            stem = f"{number:03d}_{file_name(axis.path.strip('/'))[:150]}{suffix}"
            label = labels[axis.path]
            draw = partial(overlay, axis, *_cut(layers, target, at), label=label)
            yield Picture(stem, "", draw, f"{axis.path} {label.name} {suffix[1:]}", (axis.path,))
    for k in range(0, len(single), _YIELDS_AT_ONCE):
        bins = single[k : k + _YIELDS_AT_ONCE]
        paths = [binning.paths[h] for h in binning.histogram[bins]]
        titles = [labels[path].name for path in paths]
        names = list(map(literal, titles))
        stem, words = f"yields{k // _YIELDS_AT_ONCE}{suffix}", [*paths, *titles, suffix[1:]]
        draw = partial(yields, names, *_cut(layers, target, bins))
        yield Picture(stem, "Histograms of one bin.", draw, " ".join(words), tuple(paths))
