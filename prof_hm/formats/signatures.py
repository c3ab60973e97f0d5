"""Know our output by its name and its look, where no ledger lists it.

That is so for a lone file, for a result that was copied without its hidden files, and for all that
releases 0.1.0 and 0.2.0 wrote. A new kind of result needs no entry here.
"""

import re
from collections.abc import Collection
from glob import escape
from itertools import islice
from pathlib import Path
from typing import Any

from prof_hm.formats import kinds
from prof_hm.formats.files import byte_lines

_FIGURES = (
    "[0-9][0-9][0-9]*_* yields[0-9]* profiles contours correlations error_budget chi2_by_histogram "
    "region region_chi2 least_implausibility volumes diagnostics active_variables surface"
)
# The names that a result may have beside its record. {} is its label.
_NAMES = {
    "tune": "failed.json results.txt tune.dat tune.npy ipolhistos.yoda profile_*.pdf "
    "mnprofile_*.pdf contour_*.pdf mncontour_*.pdf",
    "tune-nest": "nest_ipolhistos.yoda PROFNEST.txt PROFNESTpost_equal_weights.dat "
    "PROFNESTparams.json PROFNESTparams.info",
    "match": "region.json check.json points.dat points.csv posterior.dat conflicts.txt "
    "extent.csv envelope_fitting.yoda "
    "envelope.yoda envelope_wave[0-9]*.yoda combined_envelope.yoda active_variables.csv "
    "output_covariance.npz tunes/tune_[0-9][0-9].dat tunes/tune_[0-9][0-9][0-9].dat",
    "eigentunes": "Eigentunes_{}.params Eigentunes_{tag}_*[+-].yoda "
    "EigentunesComb_{tag}_*[0-9].yoda *velopes_{tag}.yoda Band_{tag}_*.yoda runs_{}/*/*",
    "errors": "ih_comberr_*.yoda myprofgof*.pdf distr_*.pdf",
    "bootstrap": "bootstrap_gof_*[0-9].txt bootstrap_gof_*[0-9].pdf bootstrap_results_*[0-9].txt",
    "jackknife": "{}_I_*_O_*[0-9].dat pull_*.pdf ratio_*.pdf",
    "validation": "diagnostics.pdf",
    "next": "[0-9]*/*",
    "report": "report.html " + " ".join(f"figures/{stem}.p??" for stem in _FIGURES.split()),
    "envelopes": "index.html",
    "plotspace": "dist_param_*.pdf scatter_param_*.pdf",
    "residuals": "res_val_*.pdf res_err_*.pdf res_pull_*.pdf",
    "sens": "sens_*.pdf",
}
_SCATTERS = r"BEGIN YODA_SCATTER2D_V2 (.*)\nPath: \1\nTitle: \1\n"
_POINTS = r"# .* N\n(?:(?:-?\d(?:\.\d+e[-+])?\d* )+\S.*\n)*\Z"
_IPOL = r"Summary: .*\nDataDir: .*\nProfVersion: prof_hm-"
_REPORT = r"(?s)<!doctype html>.{,999}: prof_hm report</title>"
# How a file starts, by the first pattern that fits its name. Any other needs its result's record.
_LOOKS = {
    "*.pdf": r"(?s)%PDF(?!.*/CreationDate).*/Creator \(Matplotlib",
    "*.png": r"(?s).PNG.{,99}Matplotlib",
    "res.yoda": r"BEGIN YODA_HISTO1D_V2 .*/resval\n",
    "*.yoda": rf"(?:# .*\n)*{_SCATTERS}",
    "res.log": r"(?:.*: mean = \S+ stddev = \S+\n)+\Z",
    "results.txt": r"# ProfVersion: prof_hm-",
    "points.dat": _POINTS,
    "tune_*.dat": r"(?:\S+ *\t\S+\n)+\Z",
    "*_I_*_O_*.dat": _IPOL,
    "sensitivities.csv": r"bin,.*\n\"?/",
    "index.html": r"<!doctype html>\n.*\n.*\n<title>Envelopes of the runs</title>",
    "report.html": _REPORT,
    "prof2-*": r"#!/bin/sh\n# Written by prof-hm shims\.\nexec .*\n\Z",
}
_LONE_LOOKS = {
    "ipol": _IPOL,
    "predict": r"# prof_hm [\d.]+: .*\n# input ",
    "compare": r'(?s)\{\n "a": .*\n "format": "prof_hm comparison"',
    "sample": _POINTS,
    "checkpoint": r"(?s)PK.{,99}key\.npy",
    "histograms": rf"(?!.* /REF){_SCATTERS}",
    "data": rf"(?=.* /REF){_SCATTERS}",
}


def _text(path: Path, lines: int | None = None) -> str:
    return b"".join(islice(byte_lines(path), lines)).decode(errors="replace")


def is_output(path: Path, kind: str) -> bool:
    """Tell whether a lone file looks like this kind's output."""
    lines = 200_000 if kind in ("compare", "sample") else 9
    return bool(re.match(_LONE_LOOKS[kind], _text(path, lines)))


def results_by_look(root: Path) -> set[tuple[str, str]]:
    """Return the kind and label of each fit or report in a directory."""
    found = {(kind, "") for kind in kinds.FITS}
    found |= {("eigentunes", p.stem.partition("_")[2]) for p in root.glob("Eigentunes_*.json")}
    report = {("report", "")} if re.match(_REPORT, _text(root / "report.html", 9)) else set()
    return report | {one for one in found if kinds.record_in(root, *one)}


def files_of(root: Path, kind: str, label: str, coming: Collection[str]) -> list[str]:
    """Return the files of a result, among its usual names and those that are ``coming``."""
    record = _proposer(root) if kind == "next" else kinds.record_in(root, kind, label)
    if not record and kind in (*kinds.RECORDS, "next"):
        return []
    patterns = [kinds.RECORDS.get(kind, ""), _NAMES.get(kind, "")]
    patterns += [_NAMES["errors"]] * (kind == "eigentunes" and "replicas" in record)
    fields = {"tag": escape(kinds.threshold_tag(label))}
    found = (root.glob(x.format(escape(label), **fields)) for x in " ".join(patterns).split())
    names = {*coming, *(path.relative_to(root).as_posix() for paths in found for path in paths)}
    if kind == "envelopes":
        names |= set(re.findall(r'(?:href|src)="\./([^/"]+)"', _text(root / "index.html")))

    def is_ours(name: str) -> bool:
        path = root / name
        if kind in ("next", "eigentunes") and "/" in name:
            return _is_run_file(path, record, coming=name in coming)
        if name == "tune.dat":
            return _holds(path, record.get("parameters", {}))
        if path.suffix == ".png" and not is_ours(name.removesuffix("png") + "pdf"):
            return False
        look = next((x for pattern, x in _LOOKS.items() if path.match(pattern)), None)
        return bool(re.match(look, _text(path)) if look else record)

    return sorted(name for name in names if (root / name).is_file() and is_ours(name))


def _proposer(root: Path) -> dict[str, Any]:
    """Return the record of the match, itself without a ledger, that proposed the runs here."""
    record = kinds.record_in(root.parent, "match")
    command = record.get("command", "")
    here = root.name == "next" and re.search(r" --next[ =]", command) and "--next-" not in command
    return record if here and not (root.parent / kinds.LEDGER.format("match")).exists() else {}


def _holds(path: Path, values: dict[str, float]) -> bool:
    """Tell whether a parameter file has these values and nothing else."""
    try:
        return {n: float(x) for n, x in map(str.split, _text(path).splitlines())} == values
    except ValueError:
        return False


def _is_run_file(path: Path, record: dict[str, Any], *, coming: bool) -> bool:
    """Tell whether a file in a run's folder is its parameter file or a filled template."""
    if path.name == "params.dat":
        run = record.get("eigentunes", {}).get(path.parent.name, {})
        if values := run.get("parameters", record.get("central")):
            return _holds(path, values)
        return bool(re.fullmatch(r"(\S+ -?\d(\.\d+e[-+])?\d*\n)+", _text(path)))
    option = rf" (-t|--(tem|pn|pf)\w*)[ =]?'?(\S*/)?{re.escape(path.name)}(\.tmpl)?'?( |$)"
    return coming or bool(re.search(option, record.get("command", "")))
