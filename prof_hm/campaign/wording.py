"""A campaign's waves as a table, for the terminal and the report."""

from collections.abc import Mapping
from typing import Any

from prof_hm.matching.wording import raised_level
from prof_hm.results.quality import figure


def _of_match(w: Mapping[str, Any]) -> list[object]:
    return [f"{w['volume']:.2g}{raised_level(w)}" if w["volume"] else "empty", w["modes"]]


def _of_tune(w: Mapping[str, Any]) -> list[object]:
    chi2 = map(figure, (w["chi2"], w["expected_chi2"]))
    return [f"{w['events_spent']:,}", *chi2, f"{w['emulator_share']:.0%}"]


_OUTCOMES = {
    "match": (["share of the box", "modes"], _of_match),
    "tune": (["events so far", "fit's chi2", "real chi2 to expect", "emulator's share"], _of_tune),
}


def wave_table(status: Mapping[str, Any]) -> list[list[Any]]:
    """Return a header, and each wave's jobs and outcome, given what `campaign_status` returns."""
    titles, outcome = _OUTCOMES[status["goal"]]
    rows: list[list[Any]] = [["wave", "runs", "jobs done", "failed", "waiting", *titles]]
    for w in status["waves"]:
        cells = outcome(w) if "stopping" in w else [""] * len(titles)
        rows.append([w["wave"], w["runs"], *w["jobs"].values(), *cells])
    return rows
