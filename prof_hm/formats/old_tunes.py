"""What earlier releases got wrong in a tune, as far as its stored record shows it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from prof_hm.core.errors import Note, caution, listing
from prof_hm.core.estimate import OUTDATED, Estimate

Record = Mapping[str, Any]

UNRUN_VALUES = (
    "Of joined ipol files, prof_hm 0.5.0 or earlier allowed a whole value that only one had run."
)
_NO_DISAGREEMENT = (
    "The tune's errors are from prof_hm 0.2.0 or earlier, which left out the disagreement between "
    "histograms."
)
_UNCONSTRAINED = (
    "The tune leaves {} unconstrained. For that, prof_hm 0.5.0 or earlier gave too small MINOS "
    "errors, and may have counted another minimum too little."
)
_NO_ENVELOPES = (
    "With --fit-envelopes, prof_hm 0.5.0 or earlier left the envelopes out of the tune's stored "
    "chi2 and its published table."
)


def made_before(minor: int, record: Record) -> bool:
    """Tell a record of a release before 0.``minor``. Its format version may not show that."""
    release = re.match(r"0\.(\d{1,3})\.", record.get("version", ""))
    return bool(release and int(release[1]) < minor)


def fault_of_band(record: Record) -> str:
    """Say if the stored band's discrepancy was learnt with other errors than the band holds."""
    settings = record.get("settings", {})
    if not made_before(6, record) or record.get("band_discrepancy") is None:
        return ""
    usual = "error" if record.get("expected_chi2") is None else "conv"  # classic files expect none
    method, size = settings.get("method") or usual, settings.get("run_size")
    if settings.get("pseudo_data") or (method == usual and not size):
        return ""
    cause = "--run-size" if size else f"--method {method}"
    return (
        f"With {cause}, prof_hm 0.5.0 or earlier could give the tune too "
        f"{'narrow' if size or method == 'error' else 'wide'} a band"
        f"{', and a misplaced posterior' * bool(size)}. Do not use what that release made from it."
    )


def may_have_unrun_values(record: Record) -> bool:
    """Tell a tune or match of 0.5.0 or earlier that joined ipol files with whole numbers."""
    values = record.get("parameters", {}).values()
    whole = record.get("value_shares") or any(type(x) is int for x in values)
    joined = record.get("settings", {}).get("ipol_files", [])[1:]
    return bool(made_before(6, record) and whole and joined)


def faults_of_tune(record: Record) -> Iterator[tuple[str, str]]:
    """Yield each fault of a ``results.json``: what it spoils, and sentences without a remedy."""
    if not made_before(6, record):
        return
    if record["error_kind"] == "calibrated" and record["format_version"] < 3:
        yield "errors", _NO_DISAGREEMENT
    if record["unconstrained"]:
        yield "errors", _UNCONSTRAINED.format(listing(record["unconstrained"]))
    if may_have_unrun_values(record):
        yield "values", UNRUN_VALUES
    if record["settings"].get("fit_envelopes"):
        yield "chi2", _NO_ENVELOPES
    if fault := fault_of_band(record):
        yield "band", fault


def outdated_tune(source: str, spoilt: str, fault: str) -> Note:
    """Return the warning that goes with a stored tune into all that is made from it."""
    return caution(OUTDATED, f"{source}, its {spoilt}", f"{fault} Tune again with this release.")


def inherited(tune: Estimate, kind: str) -> list[Note]:
    """Return as another ``kind`` the warnings that matter to a fit that builds on a tune."""
    return [replace(x, kind=kind) for x in tune.outdated if x.name.endswith(("errors", "values"))]
