"""What goes into the paper: the tables of a tune, other tunes, its variations and real runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.weights import Weights
from prof_hm.formats import kinds
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.records import Provenance, opened_record, plain
from prof_hm.formats.results import StoredTune
from prof_hm.formats.tables import Cell, Measured, Table, fixed
from prof_hm.results.cards import decimals_of, rounded
from prof_hm.results.chosen import chosen_target, hash_of
from prof_hm.results.contenders import Contenders, Labelled, RealRuns, Side, read_sides
from prof_hm.results.tune import fit_of, load_tune, provenance_of
from prof_hm.results.variations import ENOUGH, UNSETTLED, Variations, brief
from prof_hm.tuning.remarks import OF_THE_FIT
from prof_hm.tuning.tune import Tune

_BANDS = {
    "parameters": "the band of the tune's errors",
    "data": "a band that holds 68% of the measurements",
    "data-errors": "a band as wide as the data's errors",
}


@dataclass(frozen=True, eq=False)
class Publication(Shown):
    """A tune with what is shown beside it, as `publish` returns them.

    Attributes
    ----------
    tune
        The tune that is published.
    tables
        By name: ``parameters``, ``correlations``, ``chi2`` and ``variations``. Each gives its text
        with ``latex(label)``, ``markdown()`` and ``csv()``.
    variations
        Each variation's parameters, by name.
    notes
        What was left out, and warnings.

    Examples
    --------
    >>> print(prof_hm.publish({"Ours": "tunes"}).tables["parameters"].csv())
    Parameter,Ours,Ours error
    p0,0...,0.00...
    p1,0...,0.00...
    """

    tune: Tune
    tables: Mapping[str, Table]
    variations: Mapping[str, Mapping[str, float]]
    contenders: Contenders

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.contenders.notes

    def record(self) -> dict[str, Any]:
        """Return the contents of ``publication.json``."""
        found = self.contenders
        own = {"tunes": list(found.tunes), "runs": found.real_chi2(), "variations": self.variations}
        origin = Provenance(inputs=found.inputs).record("publication", found.notes)
        return dict(plain(fit_of(self.tune) | own | origin))

    def _headline(self) -> str:
        found, pairs = self.contenders, len(self.variations) // 2
        counts = {"tune": len(found.tunes), "pair": pairs, "real run": len(found.runs)}
        return ", ".join(f"{n} {what}{'s' * (n > 1)}" for what, n in counts.items() if n)

    def _rows(self) -> Rows:
        return self.tables["parameters"].texts()


def publish(
    tune: Labelled,
    *others: Labelled,
    runs: RealRuns = (),
    variations: Variations | PathLike | None = None,
    histograms: Weights | None = None,
    pname: str = "params.dat",
    **settings: Any,
) -> Publication:
    """Make the tables of a tune, with values rounded to their errors.

    Parameters
    ----------
    tune, *others
        Tunes as `compare` takes them, perhaps by label. The first is the one to publish, and its
        model and data judge all. The others may be bare parameter files.
    runs, pname
        Real runs as `verify` takes them, in a list or by label, and their parameter file's name.
    variations
        The first tune's `variations`, or their directory.
    histograms
        Weights that select the bins of the chi-square table and the figures, fitted or not. By
        default they are the first tune's, of all its stages.
    **settings
        As in `load_tune`, for ``ipol_files`` or ``data`` that have moved.

    Returns
    -------
    Publication

    Examples
    --------
    >>> found = prof_hm.publish("tunes", {"Run 0": "mc/0000"}, runs={"Run 0": "mc/0000"})
    >>> list(found.tables), found.tables["chi2"].header
    (['parameters', 'correlations', 'chi2'], ['Histogram', 'Bins', 'tunes', 'Run 0', 'Run 0 (run)'])
    """
    sides, inputs = read_sides([tune, *others]), {}
    if not sides:
        raise InputError("there is no tune to publish; give one")
    label, main = next(iter(sides.items()))
    if isinstance(main, StoredTune):
        inputs, main = digests(main.source), load_tune(main, **settings)[1]
    elif settings:
        raise InputError(f"a tune in memory has its model and data; drop {next(iter(settings))}")
    if not main.valid:
        raise InputError(f"{label}: that fit did not converge; tune again first")
    found = Contenders.of(sides | {label: main}, runs, pname, {}, chosen_target(main, histograms))
    tables = {"parameters": _parameters(main, found.tunes)}
    for number, (name, side) in enumerate(found.tunes.items(), 1):
        if table := _correlations(name, side):
            tables["correlations" + f"-{number}" * (number > 1)] = table
    tables["chi2"], points = _chi2(found), dict[str, dict[str, float]]()
    if isinstance(variations, Variations):
        points, tables["variations"] = _variations(main, label, variations.record(), "they")
    elif variations is not None:
        file = Path(variations, "variations.json") if Path(variations).is_dir() else variations
        with opened_record(file, "variations") as record:
            points, tables["variations"] = _variations(main, label, record, f"{file}: these")
        inputs |= digests(file)
    notes = *found.notes, *_doubts(main, label)
    inputs = {**provenance_of(main).inputs, **inputs, **found.inputs, **hash_of(histograms)}
    return Publication(main, tables, points, replace(found, notes=notes, inputs=inputs))


def _doubts(tune: Tune, label: str) -> Iterator[Note]:
    yield from (n for n in tune.notes if n.kind in OF_THE_FIT)
    if tune.emulator_limited:
        yield caution("tune", label, "is limited by the emulator; more runs would change it")


def _told(side: Side, key: str) -> Any:
    """Return what a tune of ours says of itself, whether it is in memory or stored."""
    return side.record.get(key, ()) if isinstance(side, StoredTune) else getattr(side, key)


def _measured(side: Side, name: str, whole: bool) -> Measured:
    calibrated = (
        side.calibrated if isinstance(side, Tune) else _told(side, "error_kind") == "calibrated"
    )
    error = 0.0 if whole else side.errors.get(name, 0.0)
    remarks = {
        "other whole values fit about as well": whole and side.errors.get(name, 0.0) > UNSETTLED,
        "fixed": name in _held(side) and not error,
        "on a bound of its range": name in _told(side, "on_bound"),
        "with a prior": name in _told(side, "prior_pulls"),
        "not constrained by the data": name in _told(side, "unconstrained"),
        "error for a rise of 1 in χ², without the surrogate's": bool(error) and not calibrated,
    }
    return Measured(side.parameters[name], error, tuple(text for text in remarks if remarks[text]))


def _held(side: Side) -> set[str]:
    return {*side.limits.fixed, *(side.space.constants if isinstance(side, Tune) else ())}


def _parameters(tune: Tune, tunes: Mapping[str, Side]) -> Table:
    names, whole = tune.parameters, tune.space.levels
    rows: list[list[Cell]] = [
        [name, *(_measured(side, name, name in whole) for side in tunes.values())] for name in names
    ]
    return Table("The parameters, with their 68% errors.", ["Parameter", *tunes], rows)


def _correlations(label: str, side: Side) -> Table | None:
    if side.covariance is None or len(at := np.flatnonzero(np.diag(side.covariance) > 0)) < 2:
        return None
    errors, names = np.sqrt(np.diag(side.covariance)[at]), [list(side.parameters)[i] for i in at]
    matrix = side.covariance[np.ix_(at, at)] / np.outer(errors, errors)
    rows: list[list[Cell]] = [
        [name, *(fixed(x, 2) for x in row)] for name, row in zip(names, matrix, strict=True)
    ]
    caption = f"Correlations of the parameters of {label}."
    return Table(caption, ["Parameter", *names], rows, numbered=True)


def chi2_by_histogram(found: Contenders) -> dict[str, list[tuple[int, float]]]:
    """Return by the title of a tune or run the bins and the chi-square of each histogram."""
    assert found.objective
    binning, columns = found.objective.target.binning, {}
    unweighted = found.objective.as_chi2()
    for label, point in found.points.items():
        terms = unweighted(point).terms
        columns[label] = [(len(axis), float(terms[at].sum())) for axis, at in binning]
    for label, run in found.real_chi2().items():
        columns[f"{label} (run)"] = [
            (h["bins"], h["real_chi2"]) for h in run["histograms"].values()
        ]
    return columns


def _chi2(found: Contenders) -> Table:
    assert found.objective
    columns, binning = chi2_by_histogram(found), found.objective.target.binning

    def row(name: str, bins: int, own: Iterator[tuple[float, float]]) -> list[Cell]:
        fewer = ("the run lacks some of the bins",)
        cells = (Measured(x, 0.0, fewer * int(n < bins), 1) if n else "" for n, x in own)
        return [name, bins, *cells]

    rows = [
        row(axis.path, len(axis), (column[i] for column in columns.values()))
        for i, axis in enumerate(binning.axes)
    ]
    rows.append(row("All histograms", len(binning), (np.sum(x, axis=0) for x in columns.values())))
    if prior := found.objective.likelihood.prior:
        own = (fixed(float(prior.chi2(point)), 1) for point in found.points.values())
        rows.append(["Priors", int(prior.used.sum()), *own, *[""] * len(found.runs)])
    caption = (
        "χ² of each histogram, without weights. For a tune it is that of the surrogate, with the "
        f"errors of the fit of {next(iter(found.tunes))}."
    )
    caption += " For a run it has the errors of the data and the run alone." * bool(found.runs)
    return Table(caption, ["Histogram", "Bins", *columns], rows)


def _variations(
    tune: Tune, label: str, record: Mapping[str, Any], which: str
) -> tuple[dict[str, dict[str, float]], Table]:
    if not kinds.agree(fit_of(tune), record):
        raise InputError(f"{which} are variations of another tune than {label}; make them again")
    points = {name: dict(values) for name, values in record["variations"].items()}
    columns = {"Central": rounded(tune, tune.parameters)}
    columns |= {brief(name): values for name, values in points.items()}
    places = decimals_of(tune)
    rows: list[list[Cell]] = [
        [name, *(Measured(x[name], places=places.get(name)) for x in columns.values())]
        for name in tune.parameters
    ]
    share = int(100 * record["share"]["quadrature"]["reached"])
    caption = (
        f"The variations {', '.join(record['pairs'])} of {label}, as on the cards. Added in "
        "quadrature, the pairs reach "
        f"{ENOUGH:.0%} of {_BANDS[record['cover']]} in {share}% of the bins that were chosen."
    )
    return points, Table(caption, ["Parameter", *columns], rows)
