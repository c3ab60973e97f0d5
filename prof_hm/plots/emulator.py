"""Figures of a surrogate's quality."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, column_mean, ratio
from prof_hm.likelihood.validation import CUTOFF, Validation
from prof_hm.plots.canvas import BLUE, RED
from prof_hm.plots.labels import labels_of, row_names
from prof_hm.plots.runs import outline
from prof_hm.plots.sheet import Sheet, listed, some_of
from prof_hm.surrogates.activity import activity, most_responsive
from prof_hm.surrogates.model import Model

_MOST_DOTS = 20_000
_MOST_ROWS = 150
_FURTHEST = 12  # implausibility


def diagnostics(result: Validation) -> Figure:
    """Draw the paper's three diagnostics, with all bins together."""
    sheet = Sheet([2.9] * 3, [2.7], "Every bin of every run, as the other runs predict it")
    agreement, classes, errors = sheet.plots
    values, z = result.runs.values, result.z
    centre = column_mean(values)
    spread = np.sqrt(column_mean((values - centre) ** 2))
    shown = np.isfinite(z) & (np.random.default_rng(0).random(z.shape) < _MOST_DOTS / z.size)
    scaled = [ratio(x - centre, spread) for x in (values, result.prediction.mean)]
    reach = np.clip(np.nanmax(np.abs(scaled[0][shown]), initial=1.0), 1, 10) * 1.05
    units = "in units of the bin's spread"
    agreement.set(xlabel=f"Generator, {units}", ylabel=f"Emulator, {units}")
    classes.set(xlabel="Implausibility from the generator", ylabel="From the emulator")
    panels: Any = (
        (agreement, *scaled, (-reach, reach), np.abs(z) > CUTOFF, "beyond 3σ"),
        (classes, result.simulated, result.emulated, (0, _FURTHEST), result.misclassified, ""),
    )
    for plot, x, y, ends, bad, name in panels:
        good, wrong, share = shown & ~bad, shown & bad, bad.sum() / np.isfinite(z).sum()
        plot.set(xlim=ends, ylim=ends, title=f"Red: {share:.2%} {name or 'wrongly ruled out'}")
        plot.dots([(x[good], y[good], to_rgb(BLUE))], 1.0)
        plot.plot(x[wrong], y[wrong], "x", ms=3, color=RED)
    agreement.plot(*[(-reach, reach)] * 2, color="black", lw=0.8)
    cross = [0, _FURTHEST, np.nan, CUTOFF, CUTOFF]
    classes.plot(cross, cross[::-1], color="black", lw=0.8)
    grid = np.linspace(-6, 6, 61)
    x, y = outline(*np.histogram(np.clip(z[np.isfinite(z)], -6, 6), grid, density=True))
    errors.fill(x, np.maximum(y, 1e-6), color=BLUE, lw=0)
    errors.plot(grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), color="black")
    errors.set(xlabel="Emulator's miss / its stated error", ylabel="Density", xlim=(-6, 6))
    errors.set(yscale="log", ylim=(2e-5, 2), title="Line: the standard normal")
    return sheet


def active_variables(model: Model, data: str) -> Figure:
    """Map each parameter's effect on each histogram; a dot marks an active one."""
    (table, active), names = activity(model), model.space.names
    at = np.unique(np.linspace(0, len(table) - 1, min(len(table), _MOST_ROWS)).round().astype(int))
    rows = row_names([model.binning.paths[h] for h in at], data)
    cut = some_of(len(at), len(table), "An even choice of")
    width = max(0.22 * len(names), 1.5)
    sheet, (plot,) = listed(rows, [width], "Which parameters move which histograms", cut)
    scale = plot.cells(table[at][::-1], "Blues", 0, 1)
    style = {"ms": 3, "mfc": "white", "mec": "black", "mew": 0.5}
    plot.plot(*np.nonzero(active[at])[::-1], "o", label="active in at least one bin", **style)
    plot.name_ticks("x", names)
    plot.colour_bar(scale, "Effect / the strongest parameter's")
    return sheet


def surface(model: Model, centre: Floats, data: str) -> Figure:
    """Draw the most responsive bin's mean and deviation over its two strongest parameters."""
    (b, pair), grid, space = most_responsive(model, centre), (np.arange(30) + 0.5) / 30, model.space
    points = np.tile(centre, (len(grid) ** 2, 1))
    points[:, pair] = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    one = model.select(np.array([b]))
    found, (axis,) = one.unit_predict(points), one.binning.axes
    title = f"{labels_of([axis.path], data)[axis.path].row}, at {axis.describe(0)}"
    sheet = Sheet([3.0] * 2, [2.7], title, one.binning.names()[0])
    x, y = ((space.low[k], space.high[k]) for k in pair)
    maps = {"Emulator's value": found.mean, "Emulator's error": np.sqrt(found.variance)}
    for plot, (name, values) in zip(sheet.plots, maps.items(), strict=True):
        scale = plot.cells(values.reshape(len(grid), -1), "cividis")
        plot.plot(*space.from_unit(centre)[pair], "*", color=RED, ms=9, label="best fit")
        plot.set(xlabel=space.names[pair[0]], ylabel=space.names[pair[1]])
        plot.set(xlim=x, ylim=y)
        plot.colour_bar(scale, name)
    return sheet
