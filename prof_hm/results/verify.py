"""Check a tune with real runs of the generator."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.assembly import Run, assemble
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.histogram import histograms_of
from prof_hm.core.runs import Runs
from prof_hm.formats.files import PathLike, digests
from prof_hm.formats.real_runs import read_real_runs
from prof_hm.formats.records import Provenance, plain
from prof_hm.formats.results import read_tune
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.results.tune import fit_of, forecast_of, load_tune, provenance_of
from prof_hm.tuning import verification
from prof_hm.tuning.tune import Tune, solution_of

_SAME = 1e-3  # of a parameter's range: a value that was copied with four digits or so
_BEYOND = 0.1  # of a range: how far outside the training runs a prediction is still put to the test
_TUNE, _OTHER, _UNKNOWN = "the tune", "another point", "unknown"


@dataclass(frozen=True, eq=False)
class Verification(Shown):
    """Real runs against the emulator and the data, as `verify` returns them.

    Attributes
    ----------
    consistent
        Whether every run that could be tested is as the emulator predicts; None if none could.
    runs
        By name: ``at_tune``, ``parameters``, ``run_size`` and ``histograms``. A run and each of its
        histograms have ``bins``, ``real_chi2``, its scatter between seeds as ``real_chi2_error``
        and, if tested, ``predicted_chi2``, ``consistent``, and the RMS pull from the emulator as
        ``miss``, with its ``limit``.
    notes
        What was left out, and warnings.

    Examples
    --------
    >>> print(prof_hm.verify("tunes", "more/0000"))
    Verification: consistent with the emulator, in 1 of 1 runs tested
    run        made at        bins  predicted chi2  real chi2  +-    miss  limit  verdict
    more/0000  another point  18    ...                                           consistent
    """

    runs: Mapping[str, Mapping[str, Any]]
    tune: Tune
    notes: tuple[Note, ...]
    inputs: Mapping[str, str]

    @property
    def consistent(self) -> bool | None:
        return all(self._verdicts) if self._verdicts else None

    @property
    def _verdicts(self) -> list[bool]:
        return [run["consistent"] for run in self.runs.values() if run["consistent"] is not None]

    def record(self) -> dict[str, Any]:
        """Return the contents of ``verify.json``."""
        own = {"consistent": self.consistent, "runs": self.runs, **fit_of(self.tune)}
        own |= forecast_of(self.tune)
        return dict(plain(own | Provenance(inputs=self.inputs).record("verify", self.notes)))

    def _headline(self) -> str:
        if self.consistent is None:
            return "no run could be tested against the emulator"
        count = self._verdicts.count(self.consistent)
        word = "consistent" if self.consistent else "NOT CONSISTENT"
        return f"{word} with the emulator, in {count} of {len(self._verdicts)} runs tested"

    def _rows(self) -> Rows:
        words = {True: "consistent", False: "NOT CONSISTENT", None: "not tested"}
        rows = (
            [
                name,
                _TUNE if run["at_tune"] else _OTHER if run["parameters"] else _UNKNOWN,
                run["bins"],
                *cells(run),
                words[run["consistent"]],
            ]
            for name, run in self.runs.items()
        )
        return [["run", "made at", "bins", *COLUMNS, "verdict"], *rows]


COLUMNS = {
    "predicted chi2": ("predicted_chi2", ".1f"),
    "real chi2": ("real_chi2", ".1f"),
    "+-": ("real_chi2_error", ".1f"),
    "miss": ("miss", ".2f"),
    "limit": ("limit", ".2f"),
}


def cells(figures: Mapping[str, Any]) -> list[str]:
    """Return the `COLUMNS` of a run or of one of its histograms."""
    found = ((figures.get(key), form) for key, form in COLUMNS.values())
    return ["" if x is None else format(x, form) for x, form in found]


def verify(
    tune: Tune | PathLike,
    *runs: PathLike | Runs,
    beside: Sequence[PathLike | Runs] = (),
    pname: str = "params.dat",
    **settings: Any,
) -> Verification:
    """Hold real runs against the emulator's prediction of them, and against the data.

    The real chi-square is the sum of (run - data)^2 / (data error^2 + run's error^2) over the
    tune's bins, with its norm modes but without weights, correlations or discrepancy.

    Parameters
    ----------
    tune
        A tune, or its directory.
    *runs
        Each a run's folder, a directory of those, `Runs`, or a YODA file made at the tune. A run
        is tested at its own parameters. A folder without any is only compared with the data.
    beside
        More runs in any of these forms, such as the generator's defaults, to compare with the data
        only.
    pname
        The name of a folder's parameter file.
    **settings
        As in `load_tune`, for ``ipol_files`` or ``data`` that have moved.

    Returns
    -------
    Verification
        Check its ``consistent``.

    Examples
    --------
    >>> prof_hm.verify("tunes", "more").consistent
    True
    >>> found = prof_hm.verify("tunes", "more/0000/out.yoda")  # not made at the tune
    >>> found.consistent, found.runs["more/0000/out.yoda"]["at_tune"]
    (False, False)
    """
    if not (runs or beside):
        raise InputError("name a run to verify the tune with: its folder, or its YODA file")
    if isinstance(tune, Tune) and settings:
        raise InputError(f"a tune in memory has its model and data; drop {listing([*settings])}")
    own = {}
    if not isinstance(tune, Tune):
        stored = read_tune(tune)
        own, tune = digests(stored.source), load_tune(stored, **settings)[1]
    notes, inputs = [*tune.target.notes, *tune.outdated], {**provenance_of(tune).inputs, **own}
    found: dict[str, tuple[Run, bool, Floats | None]] = {}
    for number, given in enumerate((*runs, *beside)):
        for run in real_runs_of(given, tune.target.binning.paths, pname, notes, inputs):
            if run.name in found:
                raise InputError(f"run {run.name} is given twice; give each run once")
            lone = not isinstance(given, Runs) and Path(given).is_file()
            tested = number < len(runs)
            found[run.name] = run, *_place(run, tune, notes, lone=lone, tested=tested)
    chance = verification.FALSE_ALARM / max(sum(x[2] is not None for x in found.values()), 1)
    results = {
        name: {"at_tune": at_tune, **_figures(run, tune, point, chance, notes)}
        for name, (run, at_tune, point) in found.items()
    }
    if not any(run["at_tune"] for run in results.values()):
        reason = "no run is known to be made there, so its own chi-square is not confirmed"
        notes.append(caution("fit", "at the tune", reason))
    if not tune.model.has_variance:
        reason = "does not know its own error, so the test allows it the MC error that it models"
        notes.append(caution("surrogate", "of a classic file", reason))
    return Verification(results, tune, tuple(notes), inputs)


def real_runs_of(
    given: PathLike | Runs,
    paths: Sequence[str],
    pname: str,
    notes: list[Note],
    inputs: dict[str, str],
) -> Iterator[Run]:
    """Yield the real runs that the user names, and add to the notes and the inputs' hashes."""
    if isinstance(given, Runs):
        notes += given.notes
        inputs |= given.inputs
        for i, name in enumerate(given.names):
            histograms = histograms_of(given.binning, given.values[i], given.errors[i])
            yield Run.of(name, given.point(i), histograms.values())
        return
    for reading, hashes in read_real_runs(given, paths, pname):
        notes += reading.notes
        inputs |= hashes
        if reading.run:
            yield reading.run


def _place(
    run: Run, tune: Tune, notes: list[Note], *, lone: bool, tested: bool
) -> tuple[bool, Floats | None]:
    """Tell whether a run was made at the tune, and at which unit point to test it, if any.

    A ``lone`` file is said to be made there, and is tested there whatever lies beside it.
    """
    space, best, point, why = tune.space, solution_of(tune).point, None, ""
    if not run.parameters:
        why = "has no parameter file; if it was made at the tune, give its YODA file"
    elif unknown := sorted(set(run.parameters) - set(tune.parameters)):
        why = f"sets {listing(unknown)}, which the emulator does not know"
    else:
        try:
            point = space.to_unit(space.vector(run.parameters, "it"))
        except InputError as error:
            why = str(error).removeprefix("it ")
    at_tune = point is not None and bool(np.abs(point - best).max() <= _SAME)
    if not tested:
        return at_tune, None
    if lone:
        if run.parameters and not at_tune:
            reason = (
                "is tested as if made at the tune, but the parameter file beside it says "
                "otherwise; to test it at those values give its folder, or give it with --beside"
            )
            notes.append(caution("run", run.name, reason))
        return at_tune or not run.parameters, best
    if point is not None and not at_tune and (far := np.abs(point - 0.5) > 0.5 + _BEYOND).any():
        names = [space.names[i] for i in np.flatnonzero(far)]
        point, why = None, f"lies far outside the training runs in {listing(names)}"
    if why:
        notes.append(caution("run", run.name, f"is compared with the data only, since it {why}"))
    return at_tune, point


def values_of(run: Run, likelihood: Likelihood, notes: list[Note]) -> tuple[Floats, Floats]:
    """Return a run's values and errors in the fitted bins, and note those that it lacks."""
    binning = likelihood.target.binning
    whole = assemble([run], run.name).on(binning)
    values, errors = whole.values[0], whole.errors[0]
    errors = np.where(np.isnan(errors).all(), 0.0, errors)
    values = np.where(np.isfinite(values + errors), values, np.nan)
    if not (there := np.isfinite(verification.real_terms(likelihood, values, errors))).any():
        raise InputError(f"{run.name}: has none of the tune's bins; run the same analyses")
    if lacking := [axis.path for axis, at in binning if not there[at].all()]:
        reason = f"lacks bins of {listing(lacking)}, so its chi-square is of fewer bins"
        notes.append(caution("run", run.name, reason))
    return values, errors


def _figures(
    run: Run, tune: Tune, point: Floats | None, chance: float, notes: list[Note]
) -> dict[str, Any]:
    likelihood, binning = solution_of(tune).floating.likelihood, tune.target.binning
    values, errors = values_of(run, likelihood, notes)
    real = verification.real_terms(likelihood, values, errors)
    there, trained = np.isfinite(real), tune.model.runs
    if trained and (trained.values[:, tune.target.bins] == values)[:, there].all(axis=1).any():
        notes.append(caution("run", run.name, "is a training run, so it is no fair test"))

    groups = [slice(None), *(at for _, at in binning)]
    misses: Sequence[verification.Miss | None] = [None] * len(groups)
    predicted = None
    if point is not None:
        predicted = verification.predicted_terms(likelihood, point, values, errors)
        misses = verification.misses(likelihood, point, values, errors, chance)
    noise = verification.real_noise(likelihood, values, errors, groups)
    total, *each = (
        {
            "bins": int(there[at].sum()),
            "real_chi2": float(real[at][there[at]].sum()),
            "real_chi2_error": error,
            "predicted_chi2": None if predicted is None else float(predicted[at][there[at]].sum()),
            "miss": miss and miss.size,
            "limit": miss and miss.limit,
            "consistent": miss and miss.consistent,
        }
        for at, miss, error in zip(groups, misses, noise, strict=True)
    )
    return total | {
        "consistent": misses[0] and all(miss.consistent for miss in misses if miss),
        "parameters": dict(run.parameters) or None,
        "run_size": verification.run_size(likelihood, values, errors),
        "histograms": {path: x for path, x in zip(binning.paths, each, strict=True) if x["bins"]},
    }
