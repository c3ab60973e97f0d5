"""Professor's ``results.txt``, and the reading of any program's tune."""

import re
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError
from prof_hm.core.estimate import Estimate
from prof_hm.core.space import Limits
from prof_hm.core.version import VERSION
from prof_hm.formats.apprentice_tune import OBJECTIVE, minimum_in, read_minimum
from prof_hm.formats.files import PathLike, ends_in, is_number, lines_within_limit, read_text
from prof_hm.formats.moved_inputs import located_data, located_input
from prof_hm.formats.old_tunes import faults_of_tune, outdated_tune
from prof_hm.formats.parameters import format_parameters, parameters_in, read_parameters
from prof_hm.formats.records import notes_of, opened_record

_GOF = re.compile(r"^#\s*GOF\s", re.MULTILINE)
_SECTION = re.compile(
    "(Limits|Fixed|Minimisation result|MIGRAD errors|MINOS errors|Covariance matrix"
    "|Mean contribution|Settings):|Weights used"
)
_OF_LATER_FORMATS = "chi2 expected_chi2 emulator_limited emulator_share band_discrepancy"


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredTune(Estimate):
    """A tune as `read_tune` reads it, without its model. A parameter file gives only the values.

    Attributes
    ----------
    parameters, errors, covariance, budget, error_scale, minos, gof, ndof, valid, limits, notes
        As in a `Tune`. Of Professor's tunes, the first two, ``gof``, ``ndof`` and ``limits``.
        Apprentice's have no ``errors``.
    expected_chi2, emulator_limited, emulator_share
        As in a `Tune`, or None if they were not stored.
    source
        The file that was read.
    ipol_files, data, weights
        Where its inputs are now, and the lines of its weight file.
    record
        The whole of ``results.json``, for a tune of ours.
    implied
        The settings of a `Problem` that another program's tune was made with, unasked.

    Examples
    --------
    >>> prof_hm.read_tune("tunes").covariance.shape
    (2, 2)
    """

    source: str
    weights: str = ""
    ipol_files: tuple[str, ...] = ()
    data: str = ""
    record: Mapping[str, Any] = field(default_factory=dict)
    implied: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fitted_histograms(self) -> tuple[str, ...]:
        before = (self.record.get("settings", {}).get("stage") or {}).get("histograms", ())
        return tuple(dict.fromkeys([*before, *self.record.get("histograms", ())]))


def format_results(record: Mapping[str, Any]) -> str:
    """Lay a tune's record out as Professor does, with every line but the values a comment."""
    settings, names = record["settings"], list(record["parameters"])
    width = max(map(len, names))
    files = settings["ipol_files"]

    def rows(values: Mapping[str, Any], lead: str = "# ") -> list[str]:
        exact = {k: " ".join(repr(float(x)) for x in np.ravel(v)) for k, v in values.items()}
        return [f"{lead}{name:<{width}}\t{text}" for name, text in exact.items()]

    def section(title: str, lines: list[str]) -> list[str]:
        return ["#", f"# {title}", "#", *lines]

    covariance: Floats = np.array(record["covariance"])
    matrix = []
    for name, row in zip(names, covariance, strict=True):
        cells = (f"{x:.16e}" if covariance[j, j] and any(row) else "---" for j, x in enumerate(row))
        matrix.append(f"# {name:<{width}} {' '.join(cells)}")
    contributions = {path: h["gof"] / h["bins"] for path, h in record["histograms"].items()}
    weights = settings["weights"].splitlines() or [f"{path}$\t1.0" for path in contributions]
    lines = [
        f"# ProfVersion: prof_hm-{VERSION}",
        f"# Date: {time.strftime('%Y-%m-%d %H:%M:%S')}",
        f"# InterpolationFile{'s' * (len(files) > 1)}: {' '.join(files)}",
        f"# DataDirectory: {settings['data']}",
        *["#", "# Limits:", *rows(record["limits"], "#\t")],
        *["#", "# Fixed:", *rows(record["fixed"], "#\t")],
        *section("Minimisation result:", [f"# GOF {record['gof']:.10g}"]),
        f"# UNITGOF {record['unit_gof']:.10g}",
        f"# NDOF {record['ndof']:f}",
        *format_parameters(record["parameters"]).splitlines(),
        *section("MIGRAD errors:", rows(record["errors"])),
        *(section("MINOS errors:", rows(record["minos"])) if record["minos"] else []),
        *section("Covariance matrix:", matrix),
        *section("Weights used", [f"# {line}" for line in weights]),
        *section("Mean contribution:", [f"# {path}\t{x:f}" for path, x in contributions.items()]),
        *section("Settings:", [f"# Errors are {record['error_kind']}; results.json has the rest"]),
    ]
    return "".join(line.replace("\n", " ") + "\n" for line in lines)


def is_tune(path: Path) -> bool:
    """Tell a tune's directory or results from a file that the user typed."""
    if path.is_dir() or ends_in(path, ".json"):
        return True
    return bool(_GOF.search(text := read_text(path)) or OBJECTIVE.search(text))


def read_tune(source: PathLike) -> StoredTune:
    """Read a tune: ours, Professor's or Apprentice's. `load_tune` loads its model and data too.

    Parameters
    ----------
    source
        A tune's directory, its ``results.txt``, ``results.json`` or ``minimum_*.txt``, or a
        parameter file.

    Returns
    -------
    StoredTune

    Examples
    --------
    >>> prof_hm.read_tune("tunes").parameters == prof_hm.read_parameters("tunes/tune.dat")
    True
    """
    path = Path(source)
    if path.is_dir():
        names = ("results.txt", "results.json", "tune.dat", "params.dat")
        found = [path / name for name in names if (path / name).is_file()] or minimum_in(path)
        if not found:
            raise InputError(
                f"{path}: has no results.txt, tune.dat or minimum_*.txt; give a tune's directory"
            )
        path = found[0]
    if ends_in(path, ".json"):
        return _from_record(path)
    text = read_text(path)
    if OBJECTIVE.search(text):
        return StoredTune(source=str(path), **read_minimum(text, path))
    if not _GOF.search(text):
        return StoredTune(source=str(path), parameters=read_parameters(path))
    stored = _from_text(text, path)
    if path.with_suffix(".json").is_file():
        full = _from_record(path.with_suffix(".json"))
        # The record counts only if it is of this very fit, not one that Professor wrote over.
        return full if full.parameters == stored.parameters else stored
    return stored


def _from_record(path: Path) -> StoredTune:
    with opened_record(path, "tune") as r:
        s, bounds = r["settings"], {n: (float(a), float(b)) for n, (a, b) in r["limits"].items()}
        if s.get("runsdir"):
            s["runsdir"] = located_input(s["runsdir"], r, path)
        names = list(r["parameters"])
        errors = np.array([r["errors"][name] for name in names], dtype=float)
        covariance = np.array(r["covariance"], dtype=float).reshape(len(names), len(names))
        # Its rows go by the order of the keys, which a tool that sorts JSON changes without a word.
        a, b = errors**2, np.diag(covariance)
        if np.allclose(np.sort(a), np.sort(b), atol=0) and not np.allclose(a, b, atol=0):
            raise ValueError("its parameters are no longer in the order of its covariance")
        later: dict[str, Any] = {key: r.get(key) for key in _OF_LATER_FORMATS.split()}
        return StoredTune(
            source=str(path),
            parameters={name: float(x) for name, x in r["parameters"].items()},
            errors=dict(zip(names, errors.tolist(), strict=True)),
            covariance=covariance,
            budget=dict(r["error_budget"]),
            minos={name: (low, high) for name, (low, high) in r["minos"].items()},
            **{key: r[key] for key in ("gof", "error_scale", "ndof", "valid")},
            **later,
            limits=Limits(bounds, {name: float(x) for name, x in r["fixed"].items()}, str(path)),
            notes=(*notes_of(r), *(outdated_tune(str(path), *x) for x in faults_of_tune(r))),
            weights=s["weights"],
            ipol_files=tuple(located_input(name, r, path) for name in s["ipol_files"]),
            data=located_data(r, path),
            record=r,
        )


def _from_text(text: str, path: Path) -> StoredTune:
    sections: dict[str, list[str]] = defaultdict(list)
    current, settings = "", []
    for count, line in enumerate(lines_within_limit(text, path), 1):
        content = line.strip().removeprefix("#").strip()
        if _SECTION.fullmatch(title := " ".join(content.split())):
            current = title
        elif content and line.lstrip().startswith("#"):
            sections[current].append(content)
        elif content and current != "Covariance matrix:":
            settings.append((f"{path}:{count}", content.partition("#")[0].split()))
    if not settings:
        raise InputError(f"{path}: holds no parameter values; is it cut short?")

    def table(title: str, columns: int) -> dict[str, list[float]]:
        rows = (row.split() for row in sections[title])
        whole = (w for w in rows if len(w) == columns + 1 and all(map(is_number, w[1:])))
        return {words[0]: [float(word) for word in words[1:]] for words in whole}

    head = dict(line.partition(":")[::2] for line in sections[""])
    files = head.get("InterpolationFile", "").strip()
    several = re.findall(r"[^\s,'\[\]]+", head.get("InterpolationFiles", ""))
    fixed = {name: x for name, (x,) in table("Fixed:", 1).items()}
    bounds = {name: (a, b) for name, (a, b) in table("Limits:", 2).items() if a < b}
    errors = {name: x * (name not in fixed) for name, (x,) in table("MIGRAD errors:", 1).items()}
    figures = {name: x for name, (x,) in (table("", 1) | table("Minimisation result:", 1)).items()}
    return StoredTune(
        source=str(path),
        parameters=parameters_in(settings, path),
        errors=errors,
        gof=figures.get("GOF"),
        ndof=int(figures["NDOF"]) if "NDOF" in figures else None,
        limits=Limits(bounds, fixed, str(path)),
        weights="\n".join(sections["Weights used"]),
        ipol_files=(files,) if files else tuple(several),
        data=head.get("DataDirectory", "").strip(),
    )
