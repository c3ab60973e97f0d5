"""Words for a stored match. The sampler is not imported here, so a tune's summary stays quick."""

from collections.abc import Mapping
from typing import Any

from prof_hm.core.errors import listing
from prof_hm.likelihood.discrepancy import percent

_NOTABLE = 0.05
"""Of a volume or a range; less is within the noise of a calibrated cutoff."""


def neediest(summary: Mapping[str, Any]) -> list[list[str]]:
    """List the histograms with raised bins, the worst first: how many bins, and how far.

    A share of the value ranks them. One of the error, where that is the larger, is of another size.
    """
    told = summary.get("discrepancy", {})  # formats 1 and 2 have none
    most: dict[str, dict[str, float]] = {}
    for name, raised in told.get("raised_bins", {}).items():  # the largest come first
        own = most.setdefault(name.rpartition("#")[0], {})
        own.setdefault(raised["share_of"], raised["discrepancy"])
    return [
        [
            path,
            "{raised} of {bins}".format_map(told["histograms"][path]),
            "; ".join(f"{percent(own[of])} of the {of}" for of in ("value", "error") if of in own),
        ]
        for path, own in sorted(most.items(), key=lambda one: -one[1].get("value", 0.0))
    ]


def discrepancy_in(wave: Mapping[str, Any]) -> str:
    """Give a wave's discrepancy. Raised bins are counted, since their shares do not compare."""
    least, most = map(percent, wave["discrepancy"])
    if raised := len(wave.get("raised_bins", ())):
        return f"{least}, more in {raised} bin{'s' * (raised > 1)}"
    return least if least == most else f"{least} to {most}"


def ignorance(summary: Mapping[str, Any]) -> str:
    """Say how much of a region only the emulator's error allows, if that is worth a word."""
    fitting = summary.get("fitting")  # formats 1 to 3 have none
    if not (fitting and summary["ranges"]):
        return ""
    if not fitting["ranges"]:
        return "No point is known to fit: only the emulator's error allows this region."
    wider = [
        name
        for name, (low, high) in summary["ranges"].items()
        for a, b in [fitting["ranges"][name]]
        if b - a < (1 - _NOTABLE) * (high - low)
    ]
    if not wider and fitting["share"] > 1 - _NOTABLE:
        return ""
    return (
        f"{1 - fitting['share']:.1%} of the volume is allowed only because the emulator's error is "
        f"large there{f'. That widens the range of {listing(wider)}' * bool(wider)}."
    )


def raised_level(record: Mapping[str, Any]) -> str:
    """Label the region that formats 1 and 2 stored in place of an empty one."""
    level = record.get("discrepancy_used")
    return f" (empty; shown at {percent(level)} discrepancy)" if level else ""


def wave_cells(wave: Mapping[str, Any]) -> list[object]:
    """Give a wave's number, bins, cutoff, discrepancy, volume, bounding box and runs' chi2/bin."""
    runs = wave.get("runs_reduced_chi2")
    return [
        wave["wave"],
        f"{len(wave['outputs'])} of {wave['bins']}",
        f"{wave['cutoff']:.2f}",
        discrepancy_in(wave),
        *(f"{wave[key]:.2g}" for key in ("volume", "bounding_box_volume")),
        f"{runs['median']:.3g}" if runs else "",
    ]
