"""Figures of a surrogate's quality."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import column_mean, ratio
from prof_hm.plots.canvas import BLUE, RED, canvas
from prof_hm.surrogates.validation import CUTOFF, Validation

_MOST_DOTS = 20_000


def diagnostics(result: Validation) -> Figure:
    """Draw the paper's three diagnostics, with all bins together."""
    figure, (agreement, classes, errors) = canvas(1, 3, (12, 3.8))
    values, z = result.runs.values, result.z
    centre = column_mean(values)
    spread = np.sqrt(column_mean((values - centre) ** 2))
    shown = np.isfinite(z) & (np.random.default_rng(0).random(z.shape) < _MOST_DOTS / z.size)
    scaled = [ratio(x - centre, spread) for x in (values, result.prediction.mean)]
    panels = (
        (agreement, *scaled, np.abs(z) > CUTOFF, "beyond 3σ"),
        (classes, result.simulated, result.emulated, result.misclassified, "wrongly ruled out"),
    )
    for plot, x, y, bad, name in panels:
        plot.plot(
            x[shown & ~bad], y[shown & ~bad], ".", ms=1.5, color=BLUE, alpha=0.4, rasterized=True
        )
        share = bad.sum() / np.isfinite(z).sum()
        plot.plot(
            x[shown & bad],
            y[shown & bad],
            "x",
            ms=3,
            color=RED,
            label=f"{name}: {share:.2%}",
            rasterized=True,
        )
        plot.legend(loc="upper left")
    agreement.axline((0, 0), slope=1, color="black", lw=0.8)
    agreement.set(xlabel="Simulator (in units of each bin's spread)", ylabel="Emulator")
    classes.axhline(CUTOFF, color="black", lw=0.8)
    classes.axvline(CUTOFF, color="black", lw=0.8)
    classes.set(
        xlabel="Simulator implausibility",
        ylabel="Emulator implausibility",
        xlim=(0, 12),
        ylim=(0, 12),
    )
    grid = np.linspace(-6, 6, 61)
    errors.hist(np.clip(z[np.isfinite(z)], -6, 6), grid, density=True, color=BLUE, log=True)
    errors.plot(
        grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), color="black", label="standard normal"
    )
    errors.set(xlabel="Standardised error", ylabel="Density", ylim=(2e-5, 2))
    errors.legend(loc="upper left")
    return figure
