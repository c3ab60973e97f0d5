"""The printed summaries of a tune and of a match."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from prof_hm.cli._console import heading, say, table, tell
from prof_hm.core.errors import caution, listing
from prof_hm.matching.wording import ignorance, neediest, raised_level, wave_cells
from prof_hm.results.next_steps import Advice, one_step
from prof_hm.results.quality import (
    error_quality,
    fit_quality,
    real_run_of,
    remarks_on,
    stage_of,
    untested_form,
)

_WORST = 5  # histograms


def show_tune(r: Mapping[str, Any], verified: bool | None = None) -> None:
    """Print the contents of ``results.json``."""
    settings = r["settings"]
    held = ", variance held at the best fit" if settings["variance"] == "held" else ""
    quality = fit_quality(r, verified)
    heading(f"{quality.answer} Method {settings['method']}{held}.")
    say(quality.detail)

    def remark(name: str) -> str:
        minos = "MINOS {:+.3g} {:+.3g}".format(*r["minos"][name]) if name in r["minos"] else ""
        minos += "".join(f" ({side} cut by a limit)" for side in r["minos_at_limit"].get(name, ()))
        return ", ".join(filter(None, [minos, *remarks_on(r, name)]))

    table(
        ["parameter", "value", "error", "Minuit's", ""],
        (
            [n, f"{x:.6g}", f"{r['errors'][n]:.3g}", f"{r['minuit_errors'][n]:.3g}", remark(n)]
            for n, x in r["parameters"].items()
        ),
    )
    if r["error_kind"] == "calibrated":
        factor = f"{r['error_scale']:.2f} for the fit's quality."
        if untested_form(r):
            say(f"{error_quality(r)} Their scale factor is {factor}")
        else:
            say(f"Errors are 68% intervals that include the surrogate's; scale factor {factor}")
        if r["band_discrepancy"]:
            say("The generator misses these data, and the tuned values absorb some of its faults.")
        heading("Error budget, with that factor; the parts add in quadrature")
        budget, scale = r["error_budget"], r["error_scale"]
        table(
            ["parameter", *budget],
            ([n, *(f"{scale * part[n]:.3g}" for part in budget.values())] for n in r["parameters"]),
        )
    if pulls := r["nuisance_pulls"]:
        heading(f"Largest of {len(pulls)} nuisance pulls")
        table(
            ["nuisance", "pull"],
            ([n, f"{pulls[n]:+.2f}"] for n in sorted(pulls, key=lambda n: -abs(pulls[n]))[:8]),
        )
    for key, title in (("minima", "Distinct minima"), ("modes", "Fits from the region's modes")):
        if len(r[key]) > 1:
            heading(title)
            columns = [str(i + 1) for i in range(len(r[key]))]
            rows = [
                [n, *(f"{fit['parameters'][n]:.5g} +- {fit['errors'][n]:.2g}" for fit in r[key])]
                for n in r["parameters"]
            ]
            table(
                ["", *columns],
                [
                    [
                        "GOF",
                        *(f"{fit['gof']:.6g}" + " (failed)" * (not fit["valid"]) for fit in r[key]),
                    ],
                    *rows,
                ],
            )
    if "stage" in r:
        heading(stage_of(r))
    if verified is None and (forecast := real_run_of(r)):
        say(forecast)


def show_advice(tune: Advice | None, match: Advice | None = None) -> None:
    """Print what limits a tune, and the one step to take after it, after a match, or after both."""
    if tune:
        heading(f"{tune.limit} {tune.detail}")
    for number, step in enumerate(one_step(tune, match).chain()):
        say(f"{'Next step: ' * (not number)}{step.text}\n  {step.command}")


def show_match(s: Mapping[str, Any]) -> None:
    """Print the contents of ``summary.json``."""
    if statement := s.get("discrepancy", {}).get("statement"):
        first, _, rest = statement.partition(". ")
        heading(first + "." * bool(rest))
        if rows := neediest(s):
            table([f"worst {len(rows[:_WORST])}", "bins raised", "up to"], rows[:_WORST])
        if rest:
            say(f"{rest} summary.json lists every raised bin.")
    for wave in s["waves"]:
        if wave["empty"]:
            _show_conflict(wave)
    if s["modes"]:
        _show_region(s)
    if "checked" in s:
        out = s["checked"]["ruled_out"]
        say(
            f"Checked {s['checked']['points']} point(s): {len(out)} ruled "
            f"out{': ' * bool(out)}{listing(out)}."
        )
    heading(f"Advice on the region: {s['stopping']['advice']}")
    say(f"{s['stopping']['reason'][0].upper()}{s['stopping']['reason'][1:]}.")


def _show_region(s: Mapping[str, Any]) -> None:
    label = raised_level(s)
    heading(
        f"Region{label}: {s['volume']:.2g} +- {s['volume_error']:.1g} of the box, in "
        f"{len(s['modes'])} mode(s)"
    )
    table(
        ["wave", "outputs", "cutoff", "discrepancy", "volume", "bounding box", "runs' chi2/bin"],
        map(wave_cells, s["waves"]),
    )
    modes = s["modes"][:4] if len(s["modes"]) > 1 else []
    spans, told = {"box": s["box"], "region": s["ranges"]}, ignorance(s)
    if told and s["fitting"]["ranges"]:
        spans["part that fits"] = s["fitting"]["ranges"]
    for i, mode in enumerate(modes, 1):
        share = f"{mode['share']:.0%}" if mode["share"] >= 0.01 else "under 1%"
        spans[f"mode {i} ({share})"] = mode["ranges"]
    table(
        ["parameter", *spans],
        ([n, *("{:.4g} to {:.4g}".format(*x[n]) for x in spans.values())] for n in s["box"]),
    )
    if told:
        say(told)
    for name, shares in s.get("value_shares", {}).items():
        each = listing([f"{value} ({share:.0%})" for value, share in shares.items()], 12)
        say(f"{name} takes whole numbers; in the region it is {each}.")
    if s["best_fit"] is None:
        say("The best fit is not in this region, which its worst bins shape.")
    chi2 = s["reduced_chi2"]
    say(
        f"Chi-square per bin over the region, on all bins: median {chi2['median']:.3g}, least "
        f"{chi2['min']:.3g}."
    )
    if "posterior" in s:
        say(
            "The posterior's effective sample size is "
            f"{s['posterior']['effective_sample_size']:.0f}."
        )


def _show_conflict(wave: Mapping[str, Any]) -> None:
    conflict = wave["conflict"]
    heading(
        f"Wave {wave['wave']}: the region asked for is EMPTY. The model cannot match all "
        "of these data."
    )
    found = {
        "Bins that no parameters match": [
            f"{name} ({x:.1f})" for name, x in conflict["bins"].items()
        ],
        "Histograms whose bins cannot match together": list(conflict["histograms"]),
        "Histograms in conflict with each other": [
            " against ".join(pair) for pair in conflict["pairs"]
        ],
        "Bins beyond the cutoff at the best fit": [
            f"{name} ({x:.1f})" for name, x in conflict["worst"].items()
        ],
    }
    for title, names in found.items():
        if names:
            say(f"{title} ({len(names)}):" + "".join(f"\n  {name}" for name in names[:5]))
    say(
        "The least flat discrepancy that leaves a point is "
        f"{100 * wave['smallest_discrepancy']:.3g}%."
    )


def show_outdated(warnings: Iterable[str], place: str) -> None:
    """Print what is wrong with stored results."""
    tell(caution("result", place, text) for text in warnings)
