"""Figures of a surrogate's quality."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from prof_hm.core.arrays import Floats, column_mean, ratio
from prof_hm.likelihood.validation import CUTOFF, Validation
from prof_hm.plots.canvas import BLUE, RED, canvas, literal
from prof_hm.surrogates.activity import activity, most_responsive
from prof_hm.surrogates.model import Model

_MOST_DOTS = 20_000
_MOST_ROWS = 300


def diagnostics(result: Validation) -> Figure:
    """Draw the paper's three diagnostics, with all bins together."""
    figure, (agreement, classes, errors) = canvas(1, 3, (12, 3.8))
    values, z = result.runs.values, result.z
    centre = column_mean(values)
    spread = np.sqrt(column_mean((values - centre) ** 2))
    shown = np.isfinite(z) & (np.random.default_rng(0).random(z.shape) < _MOST_DOTS / z.size)
    scaled = [ratio(x - centre, spread) for x in (values, result.prediction.mean)]
    panels = (
        (agreement, scaled[0], scaled[1], np.abs(z) > CUTOFF, "beyond 3σ"),
        (classes, result.simulated, result.emulated, result.misclassified, "wrongly ruled out"),
    )
    for plot, x, y, bad, name in panels:
        good, wrong, share = shown & ~bad, shown & bad, bad.sum() / np.isfinite(z).sum()
        dots = partial(plot.plot, rasterized=True)
        dots(x[good], y[good], ".", ms=1.5, color=BLUE, alpha=0.4)
        dots(x[wrong], y[wrong], "x", ms=3, color=RED, label=f"{name}: {share:.2%}")
        plot.legend(loc="upper left")
    agreement.axline((0, 0), slope=1, color="black", lw=0.8)
    agreement.set(xlabel="Simulator (in units of each bin's spread)", ylabel="Emulator")
    classes.axhline(CUTOFF, color="black", lw=0.8)
    classes.axvline(CUTOFF, color="black", lw=0.8)
    classes.set(xlabel="Simulator implausibility", xlim=(0, 12))
    classes.set(ylabel="Emulator implausibility", ylim=(0, 12))
    grid = np.linspace(-6, 6, 61)
    errors.hist(np.clip(z[np.isfinite(z)], -6, 6), grid, density=True, color=BLUE, log=True)
    normal = np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi)
    errors.plot(grid, normal, color="black", label="standard normal")
    errors.set(xlabel="Standardised error", ylabel="Density", ylim=(2e-5, 2))
    errors.legend(loc="upper left")
    return figure


def active_variables(model: Model) -> Figure:
    """Map each parameter's effect on each histogram; a frame marks an active one."""
    table, framed = (x[:_MOST_ROWS] for x in activity(model))
    figure, plot = canvas(size=(5 + 0.3 * table.shape[1], 1.8 + 0.14 * len(table)))
    image = plot.imshow(table, aspect="auto", cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(framed):
        plot.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, lw=0.5))
    plot.set_xticks(range(table.shape[1]), map(literal, model.space.names), rotation=90, fontsize=8)
    plot.set_yticks(range(len(table)), map(literal, model.binning.paths[:_MOST_ROWS]), fontsize=6)
    figure.colorbar(image, shrink=0.6, label="Effect / strongest")
    return figure


def surface(model: Model, centre: Floats) -> Figure:
    """Draw the most responsive bin's mean and deviation over its two strongest parameters."""
    (b, pair), grid = most_responsive(model, centre), np.linspace(0, 1, 30)
    points = np.tile(centre, (len(grid) ** 2, 1))
    points[:, pair] = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    found, space = model.select(np.array([b])).unit_predict(points), model.space
    figure, plots = canvas(1, 2, (10, 4))
    x, y = (space.low[k] + grid * space.width[k] for k in pair)
    maps = {"Mean": found.mean, "Standard deviation": np.sqrt(found.variance)}
    for plot, (name, values) in zip(plots, maps.items(), strict=True):
        table = values.reshape(len(grid), -1)
        mesh = plot.pcolormesh(x, y, table, cmap="cividis", shading="gouraud", rasterized=True)
        figure.colorbar(mesh, label=name)
        plot.set(xlabel=literal(space.names[pair[0]]), ylabel=literal(space.names[pair[1]]))
    figure.suptitle(literal(model.binning.names([b])[0]), fontsize=10)
    return figure
