"""Figures of how a campaign, or a match of several waves, went."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats, ratio
from prof_hm.plots.canvas import BLUE, GREEN, GREY, ORANGE, RED
from prof_hm.plots.sheet import SMALL, Sheet

Waves = Sequence[Mapping[str, Any]]


def volume_bars(volume: Floats, error: Floats) -> list[Floats]:
    """Return a volume's errors below and above, which are equal on a log axis."""
    return [volume - ratio(volume, 1 + ratio(error, volume)), error]


def of_match(waves: Waves) -> Figure:
    """Draw the volume after each wave, with the bounding box that the paper gives; and how well
    each wave's real runs fit, where that is known."""
    runs = {w["wave"]: w["runs_reduced_chi2"] for w in waves if w.get("runs_reduced_chi2")}
    runs = runs if len(runs) > 1 else {}
    sheet = Sheet([3.6] * (1 + bool(runs)), [2.8], "What each wave leaves")
    plot, x = sheet.plots[0], np.arange(len(waves) + 1)
    volume, error, box = (
        np.array([start, *(w[key] or np.nan for w in waves)])
        for key, start in (("volume", 1), ("volume_error", 0), ("bounding_box_volume", 1))
    )
    plot.errorbar(x, volume, volume_bars(volume, error), fmt="none", color=BLUE)
    plot.plot(x, volume, "o-", color=BLUE, label="region")
    plot.plot(x, box, "s--", color=ORANGE, label="its bounding box")
    plot.set(yscale="log", xlabel="After wave", ylabel="Share of the first box")
    for plot in sheet.plots[1:]:
        low, middle, high = ([x[k] for x in runs.values()] for k in ("16%", "median", "84%"))
        plot.fill_between(list(runs), low, high, color=GREEN, alpha=0.25, lw=0)
        plot.plot(list(runs), middle, "o-", color=GREEN, label="runs: median and middle 68%")
        plot.set(yscale="log", xlabel="Wave", ylabel="χ² per bin of the real runs")
        plot.axhline(1, color="black", lw=0.6)
    for plot in sheet.plots:
        plot.whole = "x"
    return sheet


def of_tune(waves: Waves, verification: Mapping[str, Any] | None = None) -> Figure:
    """Draw against the events spent each wave's chi-square, the emulator's share of its errors,
    and how far its parameters are from the last wave's. These are as `campaign_status` has them."""
    waves = [wave for wave in waves if "parameters" in wave]
    sheet = Sheet([3.3] * 3, [2.6], "The tune after each wave", "The numbers count the waves.")
    fit, share, moves = sheet.plots
    x, own, expected, shares = (
        np.array([wave[key] for wave in waves], float)
        for key in ("events_spent", "chi2", "expected_chi2", "emulator_share")
    )
    fit.plot(x, expected, "o-", color=BLUE, label="expected of a real run")
    fit.plot(x, own, "s--", color=GREY, ms=4, label="of the fit, which the emulator's error lowers")
    if verification:
        style = {"color": RED, "ms": 12, "label": "of the real run that verified the tune"}
        fit.plot(x[-1], verification["real_chi2"], "*", **style)
    share.plot(x, 100 * shares, "o-", color=BLUE)
    last = waves[-1]
    names = [name for name, error in last["errors"].items() if error]
    values = np.array([[wave["parameters"][name] for name in names] for wave in waves])
    shifts = np.abs(values[:-1] - values[-1]) / [last["errors"][name] for name in names]
    if names:
        moves.plot(x[:-1], shifts.max(axis=1), "^:", color=ORANGE, label="the furthest parameter")
        moves.plot(x[:-1], np.sqrt((shifts**2).mean(axis=1)), "o-", color=GREEN, label="RMS of all")
    moves.axhline(1, color="black", lw=0.6)
    fit.set(ylabel="χ²", ylim=(0, 1.1 * fit.get_ylim()[1]))
    share.set(ylabel="The emulator's share of the error [%]", ylim=(0, 112))
    moves.set(ylabel="Distance from the last tune, in its errors", ylim=(0, None))
    for plot in sheet.plots:
        plot.set(xlabel="Events spent", xlim=(0, 1.06 * x[-1] or 1))
    for plot, y in ((fit, expected), (share, 100 * shares)):
        for wave, a, b in zip(waves, plot.along("x", x), plot.along("y", y), strict=True):
            if np.isfinite(b):
                plot.ink.write(str(wave["wave"]), a, b + 4, SMALL, up=0, colour=BLUE)
    return sheet
