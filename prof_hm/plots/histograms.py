"""Figures of histograms: predictions and bands against data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats
from prof_hm.core.binning import Axis
from prof_hm.core.pairing import gather
from prof_hm.formats.file_names import file_name
from prof_hm.plots.canvas import Drawing, drawn_edges, legend_label, steps
from prof_hm.plots.labels import Label, labels_of
from prof_hm.plots.lettering import TeX, shortened, width_of
from prof_hm.plots.sheet import SMALL, Plot, Sheet, listed, panels, some_of
from prof_hm.plots.view import View, joined

LEFT_OUT, BEYOND = "Left out of the fit", "Off scale"
_YIELDS_AT_ONCE, _MOST_PANELS = 40, 120
_MOST_NAMES = 30  # of discrete bins, along an axis


@dataclass(frozen=True)
class Picture:
    """A figure to be drawn, of the histograms ``paths``. A second of theirs has a ``suffix``."""

    stem: str
    caption: str
    draw: Drawing
    suffix: str = ""
    paths: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Layer:
    """A line, a band from ``low`` to ``high``, or both, over all of a model's bins."""

    label: str
    colour: str
    line: Floats | None = None
    low: Floats | None = None
    high: Floats | None = None
    alpha: float = 0.3
    dash: str = "-"
    hatch: str | None = None

    def over(self, view: View, divisor: Floats | float = 1.0) -> "Layer":
        """Return the layer in a view's bins, divided by something."""
        given = {k: x for k in ("line", "low", "high") if (x := vars(self)[k]) is not None}
        with np.errstate(all="ignore"):
            parts: dict[str, Any] = {k: gather(x, view.bins) / divisor for k, x in given.items()}
        return replace(self, **parts)

    def nearest(self, to: float) -> Floats:
        """Return the line, or else the point of the band that is nearest to a value."""
        if self.line is not None or self.low is None or self.high is None:
            return np.asarray(self.line)
        return np.clip(to, np.minimum(self.low, self.high), np.maximum(self.low, self.high))


def has_log_x(axis: Axis, label: Label) -> bool:
    """Tell whether bins are drawn on a log axis: as their label says, or if they crowd near 0."""
    low, high = drawn_edges(axis)
    crowded = 0 < 40 * low.min() < high.max() and (high - low).max() > 15 * (high - low).min()
    wanted = crowded if label.log_x is None else label.log_x
    return bool(wanted and high.max() > 0 and not axis.labels)


def _xy(pair: Iterable[Any], turned: bool) -> tuple[Any, Any]:
    x, y = pair
    return (y, x) if turned else (x, y)


def _boxes(plot: Plot, *edges: Any, turned: bool, **style: Any) -> None:
    """Fill rectangles with these left, right, lower and upper edges."""
    left, right, low, high = table = np.array(np.broadcast_arrays(*edges))
    corners = _xy(([left, right, right, left], [low, low, high, high]), turned)
    corners = np.transpose(corners)[np.isfinite(table).all(axis=0)]
    plot.add_collection(PolyCollection(corners, linewidths=0, snap=True, **style), autolim=False)


def _limits(plot: Plot, turned: bool) -> tuple[float, float]:
    return plot.get_xlim() if turned else plot.get_ylim()


def _draw(plot: Plot, view: View, layers: Sequence[Layer], turned: bool = False) -> None:
    """Draw layers and data within a plot's limits, and a grey veil over what was left out."""
    (left, right), (floor, ceiling) = drawn_edges(view.axis), _limits(plot, turned)
    # A value far outside, or below zero on a log axis, must still leave through the right side.
    log, span = plot.get_yscale() == "log", ceiling - floor
    near = partial(np.clip, a_min=floor / 2 if log else floor - span, a_max=ceiling + span)
    for layer in layers:
        label: str | None = legend_label(layer.label)
        if layer.low is not None and layer.high is not None:
            hatched = {"facecolor": "none", "edgecolor": layer.colour, "hatch": layer.hatch}
            look = (hatched if layer.hatch else {"facecolor": layer.colour}) | {"turned": turned}
            own = label if layer.line is None or layer.dash == "-" else None  # a dash says more
            ends = near(layer.low), near(layer.high)
            _boxes(plot, left, right, *ends, alpha=layer.alpha, label=own, **look)
            label = None if own else label
        if layer.line is not None:
            points = _xy(steps(view.axis, near(layer.line)), turned)
            plot.plot(*points, color=layer.colour, ls=layer.dash, lw=1.3, label=label)
    if np.isfinite(view.value).any():
        x, y, gap = (left + right) / 2, view.value, np.full(len(left), np.nan)
        ends = near(y - np.abs(view.error)), near(y + np.abs(view.error))
        bars = [x, x, gap, left, right, gap], [*ends, gap, y, y, gap]
        plot.plot(*_xy((np.ravel(z, "F") for z in bars), turned), color="black", lw=0.7)
        plot.plot(*_xy((x, y), turned), color="black", marker="o", ls="", ms=2.5, label="Data")
    if (out := ~view.fitted).any():
        veil = {"facecolor": "0.82", "alpha": 0.62, "zorder": 3, "label": LEFT_OUT}
        _boxes(plot, left[out], right[out], floor, ceiling, turned=turned, **veil)


def _mark_beyond(plot: Plot, view: View, layers: Sequence[Layer], turned: bool) -> None:
    """Put an arrow at the edge for each ratio beyond it, with its value where there is room."""
    (floor, ceiling), middles = _limits(plot, turned), np.mean(drawn_edges(view.axis), axis=0)
    places, depth = plot.along("y" if turned else "x", middles), plot.size[int(not turned)]
    style: dict[str, Any] = {"ls": "", "ms": 5, "mec": "black", "mew": 0.4, "label": BEYOND}
    style["transform"], style["clip_on"] = plot.ink.get_transform(), False
    for side, markers in enumerate(("v<", "^>")):
        edge, marker, taken = depth - 4 if side else 4, markers[turned], [np.inf]
        shifts = np.zeros(len(places))  # so that several arrows in a bin all show
        marked = [x for x in layers if x.line is not None] or layers
        for layer in reversed(marked):  # the last one is on top, and matters most
            values = layer.nearest(1.0)
            beyond = np.flatnonzero(values > ceiling if side else values < floor)
            if beyond.size:
                at = _xy((places[beyond] + shifts[beyond], np.full(len(beyond), edge)), turned)
                order = 4 - shifts[beyond].max() / 1000
                plot.plot(*at, marker=marker, color=layer.colour, zorder=order, **style)
                shifts[beyond] += 2.5
            for i in beyond[np.argsort(-np.abs(values[beyond] - 1))]:
                size = abs(values[i])
                text = f"{values[i]:.{3 if 1 <= size < 2 or 100 <= size < 999 else 2}g}"
                text = text.replace("inf", "∞").replace("-", "−")
                half = 4 if turned else width_of(text, SMALL - 1) / 2 + 1
                place = np.clip(places[i], half, plot.size[int(turned)] - half)
                if np.abs(np.subtract(taken, place)).min() > 2 * half + 4 * (not turned):
                    taken.append(place)
                    at = _xy((place, edge + 4 - 8 * side), turned)
                    align = "across" if turned else "up"
                    plot.ink.write(
                        text, *at, SMALL - 1, backed=True, colour=layer.colour, **{align: side}
                    )


def draw_ratio(
    plot: Plot, view: View, layers: Sequence[Layer], base: Floats, *, turned: bool = False
) -> None:
    """Draw layers and data divided by ``base``, in a range that suits most of the fitted bins."""
    layers = [layer.over(view, base) for layer in layers]
    with np.errstate(all="ignore"):
        view = replace(view, value=view.value / base, error=view.error / base)
    misses = np.fmax.reduce([np.abs(layer.nearest(1.0) - 1) for layer in layers])
    bands = [np.abs(x - 1) for one in layers for x in (one.low, one.high) if x is not None]
    widths, reach = np.fmax.reduce([np.abs(view.error), *bands]), 0.05
    for sizes, share, room in (
        (misses, 1.0 if turned else 0.85, 1.7),
        (widths, 0.9 if turned else 0.7, 1.3),
    ):
        if (sizes := sizes[(view.fitted | np.isfinite(view.chi2)) & np.isfinite(sizes)]).size:
            reach = max(reach, room * np.quantile(sizes, share))
    # A miss that is only a little further is better shown than pointed at.
    near = misses[misses < np.clip(2 * reach, 0.25, 0.85)]
    reach = min(max(reach, 1.12 * near.max(initial=0)), 0.97)
    plot.set(**{"xlim" if turned else "ylim": (1 - reach, 1 + reach)})
    one, end = plot.size[int(not turned)] / 2, plot.size[int(turned)]
    plot.ink.rules.append((*_xy((0, one), turned), *_xy((end, one), turned)))
    _draw(plot, view, layers, turned)
    _mark_beyond(plot, view, layers, turned)


def set_bins(plot: Plot, axis: Axis, label: Label) -> None:
    """Give a plot the x axis of a histogram."""
    (low, high), plot.tex = drawn_edges(axis), True
    ends = low.min(), high.max()
    if has_log_x(axis, label):
        plot.set_xscale("log")
        ends = np.where(low > 0, low, high / 2)[high > 0].min(), ends[1]
    plot.set(xlim=ends, xlabel=label.x)
    plot.whole = "x" * bool(np.array_equal(axis.low, axis.high) and not (axis.low % 1).any())
    if axis.labels and len(axis) <= _MOST_NAMES:
        plot.name_ticks("x", [shortened(name, 24) for name in axis.labels], axis.low)


def headings(label: Label, *more: str) -> list[str]:
    """Return a histogram's title, and below it its path with any remarks."""
    path = shortened(label.path, 90)
    return [TeX(label.title) or path, ", ".join(filter(None, [path * bool(label.title), *more]))]


def _chi2(view: View, whose: str) -> str:
    total, count = np.nansum(view.chi2), np.isfinite(view.chi2).sum()
    told = f"χ² = {total:,.{int(total < 100)}f} for {count} bin{'s' * bool(count != 1)}"
    return f"{told} {shortened(whose, 40)}".strip() if count else ""


def _value_range(lines: Floats, ends: Floats, log: bool | None) -> dict[str, Any]:
    """Return the scale and limits for rows of values, the data first, and the ends of errors."""
    seen, every = lines[np.isfinite(lines)], np.append(lines, ends)
    every = every[np.isfinite(every)]
    if room := np.abs(seen).max(initial=0):  # a huge band must not flatten the data
        every = np.clip(every, seen.min() - room, seen.max() + 2 * room)
    # A prediction can dip below zero, so the data choose the scale.
    data = lines[0] if np.isfinite(lines[0]).any() else seen
    if (positive := data[data > 0]).size:
        wide = positive.max() > 50 * positive.min() and not (data < 0).any()
        if wide if log is None else log:
            floor = max(seen[seen > 0].min(), positive.min() / 100)
            return {"yscale": "log", "ylim": (floor / 2.5, every.max() * 2.5)}
    low, high = (every.min(), every.max()) if every.size else (0.0, 1.0)
    low = 0.0 if 0 <= low < high / 3 else low
    margin = (high - low) / 15 or abs(high) / 10 or 1.0
    return {"ylim": (low - margin * bool(low), high + margin)}


def overlay(view: View, layers: Sequence[Layer], label: Label, whose: str = "") -> Figure:
    """Draw layers over the data's values and errors, with a ratio panel."""
    sheet = Sheet([4.3], [2.3, 1.15], *headings(label, _chi2(view, whose)), share="x")
    (top, bottom), own = sheet.plots, [layer.over(view) for layer in layers]
    for plot in sheet.plots:
        set_bins(plot, view.axis, label)
    lines = [view.value, *(x.line for x in own if x.line is not None)]
    ends = [x for layer in own for x in (layer.low, layer.high) if x is not None]
    ends += [view.value - view.error, view.value + view.error]
    top.set(xlabel="", ylabel=label.y, **_value_range(np.array(lines), np.array(ends), label.log_y))
    _draw(top, view, own)
    measured = np.isfinite(view.value).any()
    bottom.set_ylabel("MC / data" if measured else f"MC / {layers[-1].label.lower()}")
    draw_ratio(bottom, view, layers, view.value if measured else own[-1].nearest(0.0))
    return sheet


def yields(
    views: Sequence[View], layers: Sequence[Layer], names: Sequence[str], whose: str
) -> Figure:
    """Draw histograms of one bin in a row each, over their data."""
    rows = np.arange(len(views), dtype=float)
    view = joined(list(views), Axis("", rows - 0.4, rows + 0.4))
    sheet, (plot,) = listed(
        names, [3.2], "Yields, and other single values", _chi2(view, whose), row=0.19
    )
    plot.set_xlabel("MC / data")
    draw_ratio(plot, view, layers, view.value, turned=True)
    columns = {
        "Data": [f"{x:.4g}" for x in view.value],
        "χ²": [f"{x:.1f}" for x in view.chi2],
    }
    right, heights = plot.size[0], [plot.size[1] + 5, *plot.along("y", rows)]
    for title, cells in columns.items():
        if set(cells) != {"nan"}:
            right += 8 + max(width_of(cell, SMALL) for cell in (title, *cells))
            for cell, y in zip((title, *cells), heights, strict=True):
                plot.ink.write(cell.replace("nan", ""), right, y, SMALL, across=1)
    return sheet


def ratios(views: Sequence[View], layers: Sequence[Layer], data: str, title: str) -> Figure:
    """Draw the ratio panels of many histograms on one sheet."""
    shown = views[:_MOST_PANELS]
    sheet = panels(len(shown), 6, (2.1, 0.95), title, some_of(len(shown), len(views), "The first"))
    labels = labels_of([view.axis.path for view in shown], data).values()
    for k, (plot, view, label) in enumerate(zip(sheet.plots, shown, labels, strict=True)):
        set_bins(plot, view.axis, label)
        if len(view.axis) == 1:
            plot.name_ticks("x", [], [])
            plot.set_xlabel("")
        plot.set(title=f"{label.row}\n{_chi2(view, '')}", ylabel="MC / data" * (k % 6 == 0))
        draw_ratio(plot, view, layers, view.value)
    return sheet


def pictures(
    views: Iterable[View], layers: Sequence[Layer], data: str, suffix: str = "", whose: str = ""
) -> Iterator[Picture]:
    """Yield a figure of each histogram, and some that share those of one bin.

    Rivet's ``.plot`` files are looked for beside the ``data``. ``whose`` follows each chi-square,
    where that could be another.
    """
    views = list(views)
    labels, single = labels_of([view.axis.path for view in views], data), []
    for number, (view, (path, label)) in enumerate(zip(views, labels.items(), strict=True)):
        if len(view.axis) == 1:
            single.append(view)
        else:
            stem = f"{number:03d}_{file_name(path.strip('/'))[:150]}{suffix}"
            draw = partial(overlay, view, layers, label, whose)
            yield Picture(stem, "", draw, suffix, (path,))
    for k in range(0, len(single), _YIELDS_AT_ONCE):
        some = single[k : k + _YIELDS_AT_ONCE]
        paths = tuple(view.axis.path for view in some)
        draw = partial(yields, some, layers, [labels[path].row for path in paths], whose)
        stem = f"yields{k // _YIELDS_AT_ONCE}{suffix}"
        yield Picture(stem, "Histograms of one bin.", draw, suffix, paths)
