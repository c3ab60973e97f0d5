"""The history-matching paper's study: the table and the figures of docs/study.md.

    python benchmarks/study.py SHERPA_CAMPAIGN PYTHIA_CAMPAIGN [-o docs]

The campaigns are those of examples/sherpa-lep/study.toml and examples/pythia-lep/study.toml. The
script writes study.csv and images/study-*.png, and prints the other numbers that the page quotes.
"""

from __future__ import annotations

import argparse
import io
import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import prof_hm
from prof_hm.core.arrays import Floats
from prof_hm.formats.records import format_csv
from prof_hm.likelihood.descent import descend_all
from prof_hm.matching.best_fit import box_of, trusting
from prof_hm.matching.region import Region
from prof_hm.plots.canvas import BLUE, ORANGE, drawn_edges, render, steps
from prof_hm.sampling.subset import Population, draw

DATA = Path(__file__).parents[1] / "data/lep/ref"
MEMBERS = 800
"""Uniform points behind an envelope, as in the paper."""
BANANA = 10_000
"""Uniform points in AHADIC's projections, as in the paper. With 1,000, noise looks like maxima."""
PAPER_BOXES = {
    "AHADIC": (3.0e-3, 7.7e-4, 5.2e-4),
    "Pythia": (2.2e-2, 3.4e-3, 1.1e-5, 2.2e-6, 8.0e-9, 1.5e-13),
}
"""Its section 4.1."""
PAPER_CHI2 = 1.5
"""The peak of both models' last runs, in its section 4.3."""
PAIRS = (
    ("AHADIC", "BARYON_FRACTION", "P_QQ1_by_P_QQ0"),
    ("AHADIC", "BARYON_FRACTION", "P_QS_by_P_QQ_norm"),
    ("Pythia", "aLund", "bLund"),
    ("Pythia", "aLund", "sigma"),
)
"""Its Figures 5 and 6."""
OBSERVABLES = {
    "/ALEPH_1991_I319520/d01-x01-y01": "Charged particles in the event",
    "/OPAL_2003_I599181/d01-x01-y01": "Energy of B hadrons / beam energy",
    "/DELPHI_1996_I424112/d07-x01-y01": "Charged momentum / beam momentum",
    "/DELPHI_1996_I424112/d11-x01-y01": "1 - thrust",
    "/DELPHI_1996_I424112/d12-x01-y01": "Thrust major",
    "/DELPHI_1996_I424112/d13-x01-y01": "Thrust minor",
    "/DELPHI_1996_I424112/d27-x01-y01": "Durham resolution, 2 to 3 jets",
    "/DELPHI_1996_I424112/d29-x01-y01": "Durham resolution, 3 to 4 jets",
    "/DELPHI_1996_I424112/d33-x01-y01": "Energy correlation: cosine of the angle",
}
"""Its Figure 8, but for the last: the five-jet rate is not among our bins."""
HADRONS = {
    1: "π±", 2: "π⁰", 3: "K±", 4: "K⁰", 5: "η", 6: "η'", 15: "ρ⁰", 17: "ω", 18: "K*±", 19: "K*⁰",
    20: "φ", 8: "D⁰", 9: "Ds±", 21: "D*±", 24: "B*", 38: "p", 39: "Λ", 43: "Σ±", 44: "Ξ⁻",
    45: "Δ⁺⁺", 48: "Σ(1385)±", 49: "Ξ(1530)⁰",
}  # fmt: skip
"""By the number of their table in PDG_HADRON_MULTIPLICITIES."""


class Campaign:
    """A finished campaign's summary, its uniform points, and what those predict."""

    def __init__(self, name: str, colour: str, root: Path, points: int) -> None:
        self.name, self.colour = name, colour
        self.summary = json.loads((root / "summary.json").read_text(encoding="utf-8"))
        self.extent = np.genfromtxt(root / "extent.csv", delimiter=",", names=True)
        self.whole = prof_hm.read_histograms(root / "envelope.yoda").histograms
        self.region, models = prof_hm.load_region(root)
        space, self.binning = self.region.space, models[-1].binning
        stored = np.loadtxt(root / "points.csv", delimiter=",", skiprows=1)[:, : len(space)]
        start = Population(space.to_unit(stored), self.summary["volume"])
        more = draw(np.random.default_rng(0), self.region.walls, start, points)
        self.sample, self.models = space.from_unit(more), models
        predicted = models[-1].surrogate.mean(start.points[:MEMBERS])
        self.data = prof_hm.load_data(DATA, self.binning.paths).on(self.binning)
        self.span = np.array([predicted.min(axis=0), predicted.max(axis=0)])

    def column(self, name: str) -> Floats:
        """Return one parameter's values in the uniform points."""
        return self.sample[:, self.region.space.names.index(name)]

    def of(self, path: str) -> tuple[Any, Floats, Floats, Floats, Floats]:
        """Return a histogram's axis, data and errors, and the members' and the region's spans."""
        axis, at = next(x for x in self.binning if x[0].path == path)
        h = self.whole[path]
        whole = np.array([h.value - h.down, h.value + h.up])
        return axis, self.data[0][at], self.data[1][at], self.span[:, at], whole


def table(campaigns: list[Campaign]) -> str:
    """Return a row for each wave. Chi-squares are medians over the wave's real runs."""
    plain = ("wave", "runs", "runs_near_best_fit", "volume", "volume_error", "bounding_box_volume")
    chi2 = [f"runs_reduced_chi2{x}" for x in ("", "_at_floor", "_near_best_fit", "_elsewhere")]
    rows: list[list[Any]] = [["model", *plain, "cutoff", "raised_bins", *chi2]]
    for one in campaigns:
        for wave in one.summary["waves"]:
            values = [*map(wave.get, plain), wave["cutoff"], len(wave["raised_bins"])]
            values += [(wave.get(key) or {}).get("median") for key in chi2]
            rows.append([one.name, *("" if x is None else f"{x:.3g}" for x in values)])
    return format_csv(rows)


def waves(campaigns: list[Campaign]) -> Figure:
    """Draw the size of the region, and the chi-square of the real runs, wave by wave."""
    figure = Figure(figsize=(9.5, 3.9), layout="constrained")
    size, fit = figure.subplots(1, 2)
    for shift, one in zip((-0.04, 0.04), campaigns, strict=True):
        own, style = one.summary["waves"], {"color": one.colour, "ms": 5}
        for key, line in (("bounding_box_volume", "s-"), ("volume", "o--")):
            size.plot([1, *(wave[key] for wave in own)], line, **style)
        size.plot([1, *PAPER_BOXES[one.name]], "s:", mfc="white", **style)
        spread = [
            wave.get("runs_reduced_chi2_elsewhere") or wave["runs_reduced_chi2"] for wave in own
        ]
        low, middle, high = np.array([[x[k] for x in spread] for k in ("16%", "median", "84%")])
        x = np.arange(1, len(own) + 1) + shift
        fit.errorbar(x, middle, [middle - low, high - middle], fmt="o-", label=one.name, **style)
    for line, fill, label in (
        ("s-", "grey", "bounding box"),
        ("s:", "white", "the paper's bounding box"),
        ("o--", "grey", "volume"),
    ):
        size.plot([], line, color="grey", mfc=fill, ms=5, label=label)
    fit.axhline(PAPER_CHI2, color="grey", ls=":", label="the paper's last runs")
    size.set(yscale="log", xlabel="After wave", ylabel="Share of the first box")
    fit.set(yscale="log", xlabel="Wave", ylabel="χ² per bin of the real runs")
    fit.xaxis.get_major_locator().set_params(integer=True)
    fit.set_yticks(ticks := [1, 2, 5, 10, 20, 50], map(str, ticks))
    size.set_ylim(top=1e4)  # room for the key
    size.set_yticks(10.0 ** np.arange(-12, 1, 2))
    size.legend(frameon=False)
    fit.legend(frameon=False)
    return figure


def projections(campaigns: list[Campaign]) -> Figure:
    """Draw pairs of parameters over their first ranges, with the counts along each."""
    figure = Figure(figsize=(9, 8), layout="constrained")
    for part, (name, *pair) in zip(figure.subfigures(2, 2).flat, PAIRS, strict=True):
        one = next(one for one in campaigns if one.name == name)
        grid = part.subplots(
            2, 2, sharex="col", sharey="row", width_ratios=(5, 1), height_ratios=(1, 5)
        )
        (top, corner), (plot, side) = grid
        x, y = map(one.column, pair)
        searched = one.extent[one.extent["uniform"] == 0]
        plot.plot(*(searched[key] for key in pair), ".", color="#BBBBBB", ms=3, mew=0)
        plot.plot(x, y, ".", color=one.colour, ms=3 if len(x) <= 1000 else 1.5, mew=0)
        plot.plot(*(one.summary["best_fit"][key] for key in pair), "k*", ms=10, clip_on=False)
        box = one.summary["box"]
        plot.set(xlabel=pair[0], ylabel=pair[1], xlim=box[pair[0]], ylim=box[pair[1]])
        top.hist(x, 12, color=one.colour)
        side.hist(y, 12, color=one.colour, orientation="horizontal")
        corner.text(0.5, 0.5, name, ha="center", color=one.colour, transform=corner.transAxes)
        for margin in (top, side, corner):
            margin.set_axis_off()
        print(f"{name}: {' and '.join(pair)} have correlation {np.corrcoef(x, y)[0, 1]:.2f}")
    return figure


def envelopes(campaigns: list[Campaign]) -> Figure:
    """Draw the distributions, and under each its ratio to the data."""
    figure = Figure(figsize=(11, 10), layout="constrained")
    for part, (path, label) in zip(figure.subfigures(3, 3).flat, OBSERVABLES.items(), strict=True):
        plot, ratio = part.subplots(2, sharex=True, height_ratios=(3, 2))
        for one in campaigns:
            axis, data, error, span, whole = one.of(path)
            style = {"color": one.colour, "alpha": 0.45, "lw": 0}
            plot.fill_between(*steps(axis, *span), label=one.name, **style)
            over = np.where(data > 0, data, np.nan)
            ratio.fill_between(*steps(axis, *span / over), **style)
            for edge in whole / over:
                ratio.plot(*steps(axis, edge), color=one.colour, lw=0.7)
        x, dots = np.mean(drawn_edges(axis), axis=0), {"fmt": "k.", "ms": 3, "lw": 0.7}
        plot.errorbar(x, over, error, label=f"{path[1:].split('_')[0]} data", **dots)
        ratio.errorbar(x, over / over, error / over, **dots)
        plot.set(
            yscale="log", ylabel="Normalised rate", ylim=(np.nanmin(over) / 3, np.nanmax(over) * 3)
        )
        ratio.set(xlabel=label, ylabel="Model / data", ylim=(0.5, 1.5))
        plot.legend(frameon=False, fontsize=8)
    return figure


def yields(campaigns: list[Campaign]) -> Figure:
    """Draw each hadron's mean number in an event, and its ratio to the data."""
    figure = Figure(figsize=(9.5, 5.5), layout="constrained")
    plot, ratio = figure.subplots(2, 1, sharex=True, height_ratios=(1, 1.3))
    x = np.arange(len(HADRONS))
    for shift, one in zip((-0.22, 0.22), campaigns, strict=True):
        paths = (
            next(
                p for p in one.binning.paths if p.startswith(f"/PDG_HADRON_MULTIPLICITIES/d{k:02}")
            )
            for k in HADRONS
        )
        data, error, span, whole = map(np.hstack, zip(*(one.of(p)[1:] for p in paths), strict=True))
        for axes, unit in ((plot, 1), (ratio, data)):
            axes.vlines(x + shift, *whole / unit, color=one.colour, lw=0.8)
            low, high = span / unit
            axes.bar(x + shift, high - low, 0.26, low, color=one.colour, label=one.name)
        for name, ends, off in zip(HADRONS.values(), (span / data).T, error / data, strict=True):
            if ends[0] > 1 + off or ends[1] < 1 - off:
                print(f"{one.name}: {name} is {ends[0]:.2f} to {ends[1]:.2f} of 1 +- {off:.2f}")
    plot.errorbar(x, data, error, fmt="k.", label="Particle Data Group's averages")
    ratio.errorbar(x, data / data, error / data, fmt="k.")
    ratio.axhline(1, color="grey", lw=0.5)
    plot.set(yscale="log", ylabel="Mean number in a Z decay")
    ratio.set(ylabel="Model / data", ylim=(0, 2.5))
    ratio.set_xticks(x, HADRONS.values(), rotation=45)
    plot.legend(frameon=False)
    return figure


def ridge(one: Campaign) -> None:
    """Print, in fifths of the banana, how dense its points are and how well it can fit."""
    space, (_, across, along) = one.region.space, PAIRS[0]
    unit, k = space.to_unit(one.sample), space.names.index(along)
    x, y = one.column(across), one.column(along)
    objective, fifth = trusting(one.region.likelihood), np.minimum(unit[:, k] * 5, 4).astype(int)
    fitted = space.to_unit(space.vector(one.summary["best_fit"]))
    for i in range(5):
        own = fifth == i
        width = np.std(x[own] - np.polyval(np.polyfit(y[own], x[own], 1), y[own]))
        ends = np.outer([0.0, 1.0], np.ones(len(space)))
        ends[:, k] = (i + 0.5) / 5
        starts = np.clip([fitted, *unit[own][:8]], *ends)
        best, state = descend_all(objective, box_of(space.lattice, ends), starts)[0]
        print(
            f"{along} {space.from_unit(best)[k]:.1f}: {own.mean():.1%} of the points, at {across} "
            f"{x[own].mean():.3f} +- {width:.4f}, density {own.mean() / width:.2f}, "
            f"least chi-square {state.value:.0f}"
        )


def describe(one: Campaign) -> None:
    """Print what the page says of a campaign's last region."""
    summary, (data, error) = one.summary, one.data
    met = (one.span[0] <= data + error) & (data - error <= one.span[1])
    width = np.median(np.ptp(one.span, axis=0)[error > 0] / 2 / error[error > 0])
    print(f"{one.name}: {len(summary['modes'])} mode(s); {summary['stopping']['advice']}:")
    print(f"  {summary['stopping']['reason']}\n  {summary['discrepancy']['statement']}")
    print(f"  the envelope meets the error bar in {met.mean():.0%} of the bins")
    print(f"  its median half-width is {width:.1f} data errors")
    for number, (before, model) in enumerate(pairwise(one.models), 2):
        runs = model.runs
        new = runs.take(np.flatnonzero([not name.startswith("wave") for name in runs.names]))
        test = prof_hm.validate(before, new).summary()
        space, cuts = one.region.space, one.region.cuts[: number - 1]
        inside = Region(space, cuts).contains(new.points_in(space)).mean()
        print(f"  wave {number}'s runs in the region before: {inside:.0%}")
        print(
            f"  wave {number}'s runs against the emulator before: {test['within_1_sigma']:.1%} "
            f"within 1 sigma, {test['beyond_3_sigma']:.2%} beyond 3"
        )
    for name, (low, high) in summary["box"].items():
        best, (a, b) = summary["best_fit"][name], summary["ranges"][name]
        edge = ", on the edge" * (min(best - low, high - best) < (high - low) / 100)
        print(f"  {name}: {a:.3g} to {b:.3g} of {low:.3g} to {high:.3g}; best {best:.3g}{edge}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sherpa", "pythia"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs"))
    given = parser.parse_args()
    campaigns = [
        Campaign("AHADIC", BLUE, given.sherpa, BANANA),
        Campaign("Pythia", ORANGE, given.pythia, 1000),
    ]
    (given.output / "images").mkdir(parents=True, exist_ok=True)
    (given.output / "study.csv").write_text(table(campaigns), encoding="utf-8")
    for one in campaigns:
        describe(one)
    ridge(campaigns[0])
    for figure in (waves, projections, envelopes, yields):
        image = Image.open(io.BytesIO(render(figure(campaigns), "png", dpi=100))).convert("RGB")
        small = image.quantize(128, Image.Quantize.FASTOCTREE)
        small.save(given.output / f"images/study-{figure.__name__}.png", optimize=True)


if __name__ == "__main__":
    main()
