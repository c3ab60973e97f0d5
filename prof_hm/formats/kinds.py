"""The kinds of result: where each has its record, and which belong together."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prof_hm.formats.files import byte_lines, ends_in
from prof_hm.formats.shapes import parse_record, require_shape

LEDGER, CAMPAIGN = ".prof_hm-{}.files", "campaign.json"
_DATA = re.compile(r"\.(yoda(\.gz|\.h5)?|root|json)$", re.IGNORECASE)
# {} is a result's label.
RECORDS = {
    "tune": "results.json",
    "tune-nest": "PROFNESTstats.json",
    "posterior": "posterior.json",
    "match": "summary.json",
    "eigentunes": "Eigentunes_{}.json",
    "bootstrap": "bootstrap.json",
    "jackknife": "{}.json",
    "validation": "validation.json",
    "closure": "closure.json",
    "verify": "verify.json",
    "variations": "variations.json",
    "publication": "publication.json",
    "weights": "weights.json",
    "stages": "stages.json",
}
DERIVED = {"eigentunes", "bootstrap", "variations", "stages", "publication"}  # from a stored tune
# Results of these kinds share a directory only if they `agree`.
FITS = {"tune", "tune-nest", "posterior", "match", *DERIVED}
# What a new result removes from its directory, unless the two `agree`.
RESTING_ON = {
    "tune": (
        "tune-nest",
        "posterior",
        "eigentunes",
        "bootstrap",
        "variations",
        "stages",
        "publication",
        "report",
    ),
    "match": ("report",),
    "bootstrap": ("eigentunes",),
    "eigentunes": ("eigentunes",),
}


def record_in(root: Path, kind: str, label: str = "") -> dict[str, Any]:
    """Return the record of a directory's result of this kind, or nothing."""
    return record_at(root / RECORDS.get(kind, "").format(label), kind)


def record_at(file: Path, kind: str) -> dict[str, Any]:
    """Return a file's record if it is a sound one of this kind, or nothing."""
    try:
        require_shape(record := parse_record(b"".join(byte_lines(file)), kind, file), kind)
    except (ValueError, RecursionError):
        return {}
    if kind == "eigentunes" and re.match(r"\S+[- ]errors ", record.get("command", "")):
        record.setdefault("replicas", "not recorded")
    return record


def data_among(inputs: Mapping[str, str]) -> dict[str, str]:
    """Return those of a result's inputs that may be files of histograms.

    Apprentice's approximations are named as its data are, so they count, unless they come first.
    """
    others = {*RECORDS.values(), *(Path(x).name for x in [*inputs][:1] if ends_in(x, ".json"))}
    return {x: sha for x, sha in inputs.items() if _DATA.search(x) and Path(x).name not in others}


def agree(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    """Tell whether two records are of one fit or, where one has no fit, of one model and data."""
    if any(len({r[key] for r in (a, b) if key in r}) > 1 for key in ("error_kind", "replicas")):
        return False
    ours, theirs = (r.get("central", r.get("parameters")) for r in (a, b))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        same = all(math.isclose(x, theirs.get(n, math.nan), rel_tol=1e-9) for n, x in ours.items())
        return same and math.isclose(*(r["gof"] or 0.0 for r in (a, b)), rel_tol=1e-4, abs_tol=0.01)
    inputs = [r.get("inputs", {}) for r in (a, b)]
    first, second = (list(x.values()) for x in inputs)  # each starts with an ipol file
    one_model = not (first and second) or first[0] in second or second[0] in first
    if "prof_hm match" in (a.get("format"), b.get("format")):  # more ipol files, and no limits
        first, second = (list(data_among(x).values()) for x in inputs)
    return one_model and (set(first) <= set(second) or set(second) <= set(first))


def threshold_tag(label: str) -> str:
    """Return an eigentunes' label as Professor puts it in the names of YODA files."""
    return f"{float(label):.1f}" if re.fullmatch(r"\d+(\.\d)?", label) else label
