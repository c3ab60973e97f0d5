"""The real chi-square of tunes against the events spent on them, as a table and a figure.

    python benchmarks/budget.py FILE FIGURE --follow DIR --campaign DIR ... --scan EVENTS=DIR ...
                                --other "LABEL[@EVENTS]=RUN" ...

Each DIR is a finished campaign with the goal "tune", and FILE is the campaign file of the first.
For --follow, the generator is run at each wave's tune, into DIR-waves. A --scan is a campaign of
one wave, `waves.first`, that cost so many events. An --other is any run of the verification's size.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

import prof_hm
from prof_hm.campaign import generation, wave
from prof_hm.campaign.config import Config
from prof_hm.core.arrays import silent
from prof_hm.plots.canvas import COLOURS, render

Point = tuple[float, float]  # events spent, and the real chi-square
FIRST_NUMBER = 9000  # beyond the campaign's own runs, so that the seeds are new


def real_chi2(campaign: str, run: str | Path) -> float:
    [found] = prof_hm.verify(Path(campaign, "tunes"), beside=[run]).runs.values()
    return found["real_chi2"]


def outcome(campaign: str) -> Point:
    status = prof_hm.campaign_status(campaign)
    return status["waves"][-1]["events_spent"], status["verification"]["real_chi2"]


def follow(config: Config, campaign: str, waves: list[int] | None) -> Iterator[Point]:
    """Yield the events spent and the real chi-square after some waves."""
    for one in prof_hm.campaign_status(campaign)["waves"][:-1]:
        if not waves or one["wave"] in waves:
            name = str(FIRST_NUMBER + one["wave"])
            place, design = Path(f"{campaign}-waves", name).absolute(), {name: one["parameters"]}
            place.mkdir(parents=True, exist_ok=True)
            if not (place / "runs").is_dir():
                generation.write_design(config, config.budget.verification, place, design)
            wave.generate(config, place, dict, config.budget.verification, silent)
            yield one["events_spent"], real_chi2(campaign, place / "runs" / name)
    yield outcome(campaign)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("figure", type=Path)
    parser.add_argument("--follow", required=True)
    parser.add_argument("--waves", type=int, nargs="*")
    for name in ("--campaign", "--scan", "--other"):
        parser.add_argument(name, action="append", default=[])
    given = parser.parse_args()
    path = list(follow(prof_hm.read_config(given.file), given.follow, given.waves))
    scans = [(float(x.split("=")[0]), outcome(x.split("=")[1])[1]) for x in given.scan]
    series = [
        ("prof_hm: one campaign, wave by wave", path, "o-", COLOURS[0]),
        ("prof_hm: other campaigns", [outcome(x) for x in given.campaign], "D", COLOURS[5]),
        ("prof_hm on one space-filling scan", scans, "s--", COLOURS[1]),
    ]
    figure = Figure(figsize=(6.4, 4.0), layout="constrained")
    plot = figure.subplots()
    for text, colour in zip(given.other, ("0.3", COLOURS[3], COLOURS[2]), strict=False):
        label, run = text.split("=", 1)
        label, _, events = label.partition("@")
        value = real_chi2(given.follow, run)
        if events:
            series.append((label, [(float(events), value)], "^", colour))
        else:
            print(f"{label}: {value:.0f}")
            plot.axhline(value, color=colour, linestyle=":", label=label)
    for label, points, style, colour in series:
        print(f"{label}:", ", ".join(f"{value:.0f} after {n:,.0f}" for n, value in points))
        if points:
            plot.plot(*zip(*points, strict=True), style, color=colour, label=label, markersize=5)
    plot.set(xscale="log", yscale="log", xlabel="Events generated")
    plot.set_ylabel(r"$\chi^2$ of a real run at the tune")
    plot.xaxis.set_major_formatter(lambda x, _: f"{x:,.0f}")
    for formatter in plot.yaxis.set_major_formatter, plot.yaxis.set_minor_formatter:
        formatter(lambda y, _: f"{y:,.0f}")
    plot.legend(frameon=False, fontsize="small")
    given.figure.write_bytes(render(figure, "png"))


if __name__ == "__main__":
    main()
