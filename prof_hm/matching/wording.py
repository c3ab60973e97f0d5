"""Words for a stored match. The sampler is not imported here, so a tune's summary stays quick."""

from collections.abc import Mapping
from typing import Any

from prof_hm.likelihood.discrepancy import percent


def neediest(summary: Mapping[str, Any]) -> list[list[str]]:
    """List the histograms with raised bins, the worst first: how many bins, and how far."""
    told = summary.get("discrepancy", {})  # formats 1 and 2 have none
    rows: dict[str, list[str]] = {}
    for name, worst in told.get("raised_bins", {}).items():
        own = told["histograms"][path := name.rpartition("#")[0]]
        most = percent(worst["discrepancy"]) + " of the error" * (worst["share_of"] == "error")
        rows.setdefault(path, [path, f"{own['raised']} of {own['bins']}", most])
    return list(rows.values())


def raised_level(record: Mapping[str, Any]) -> str:
    """Label the region that formats 1 and 2 stored in place of an empty one."""
    level = record.get("discrepancy_used")
    return f" (empty; shown at {percent(level)} discrepancy)" if level else ""
