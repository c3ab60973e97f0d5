"""Intervals and eigentunes from a bootstrap's replicas, be they in memory or stored."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.formats.files import PathLike
from prof_hm.formats.kinds import agree, record_in
from prof_hm.formats.moved_inputs import located
from prof_hm.formats.old_tunes import made_before
from prof_hm.formats.records import read_record
from prof_hm.formats.replicas import FEWEST_REPLICAS, read_replicas
from prof_hm.results.tune import fit_of, provenance_of
from prof_hm.tuning.bootstrap import Replicas
from prof_hm.tuning.eigentunes import Eigentunes, bound_notes, eigentunes
from prof_hm.tuning.rivals import RIVALS
from prof_hm.tuning.tune import Tune, solution_of


@dataclass(frozen=True, eq=False)
class ReplicaErrors(Shown):
    """A tune's errors from the spread of its replicas, as `replica_errors` returns them.

    Attributes
    ----------
    points, gof, covariance
        The replicas, the tune's goodness of fit at each, and their covariance.
    rise, eigentunes
        The rise within which ``cl`` percent of them lie, and the eigentunes for that level.
    intervals
        The ends of each parameter's central interval.

    Examples
    --------
    >>> replicas = prof_hm.bootstrap("tunes", 10, jobs=1)
    >>> prof_hm.replica_errors(replicas.tune, replicas)
    <ReplicaErrors: 95% of 10 replicas lie within a rise of ...>
    """

    tune: Tune
    cl: float
    points: Floats
    gof: Floats
    covariance: Floats
    rise: float
    eigentunes: Eigentunes
    notes: tuple[Note, ...]

    @property
    def intervals(self) -> dict[str, list[float]]:
        ends = np.percentile(self.points, [50 - self.cl / 2, 50 + self.cl / 2], axis=0)
        return dict(zip(self.tune.space.names, ends.T.tolist(), strict=True))

    def _headline(self) -> str:
        return f"{self.cl:g}% of {len(self.points)} replicas lie within a rise of {self.rise:.3g}"

    def _rows(self) -> Rows:
        rows = ([name, self.tune.parameters[name], *x] for name, x in self.intervals.items())
        return [["parameter", "tune", "from", "to"], *rows]


def replica_errors(tune: Tune, replicas: Replicas | PathLike, cl: float = 95.0) -> ReplicaErrors:
    """Find intervals and eigentunes from replicas, as ``prof-hm errors`` does.

    Parameters
    ----------
    tune
        A tune, or its directory.
    replicas
        What `bootstrap` returned for that tune, or the directory that holds it.
    cl
        The confidence level, in percent.

    Returns
    -------
    ReplicaErrors

    Examples
    --------
    >>> replicas = prof_hm.bootstrap("tunes", 20, jobs=1)
    >>> low, high = prof_hm.replica_errors("tunes", replicas).intervals["p0"]
    >>> low < 0.4 < high
    True
    """
    if not 1 <= cl < 100:
        raise InputError(f"cl is {cl:g}; give it in percent, such as 95")
    if not isinstance(replicas, Replicas):
        points, gof, notes = _stored(tune, Path(replicas))
    elif agree(fit_of(tune), fit_of(replicas.tune)) and replicas.valid.sum() >= FEWEST_REPLICAS:
        points, gof = replicas.points[replicas.valid], tune.gof + replicas.rise[replicas.valid]
        notes = [note for note in replicas.notes if note.kind == "replica"]
    else:
        raise InputError("the replicas are too few, or of another tune; call bootstrap(tune, 100)")
    rise = max(float(np.percentile(gof, cl)) - tune.gof, 1e-9)
    covariance = np.atleast_2d(np.cov(points, rowvar=False))
    # Calibrated errors differ from chi-square's curvature by another factor in each direction.
    found = eigentunes(tune, cl=cl, rise=None if tune.calibrated else rise, directions=covariance)
    told = *tune.notes, *notes, *bound_notes(found)
    return ReplicaErrors(tune, cl, points, gof, covariance, rise, found, told)


def bootstrapped_tune(directory: PathLike) -> str:
    """Return where the tune is whose replicas a directory holds."""
    read_replicas(directory)  # a directory without any is refused for that
    file = Path(directory, "bootstrap.json")
    record = read_record(file, "bootstrap")
    if not record["tune"]:
        raise InputError(f"{file}: does not name its tune; give that with -r")
    return located(record["tune"], file, record["inputs"].values(), "results.json")


def _stored(tune: Tune, root: Path) -> tuple[Floats, Floats, list[Note]]:
    """Return the points and the goodness of fit at each, if all are this tune's.

    Tables of one seed repeat each other, but within a table many replicas may end on one bound.
    """
    tables, remedy = read_replicas(root), "run prof-hm-bootstrap again on this tune"
    basis = fit_of(tune) | {"inputs": provenance_of(tune).inputs}
    if not agree(basis, record := record_in(root, "bootstrap")):
        raise InputError(f"{root}: holds the replicas of another tune; {remedy}")
    found = Counter[tuple[float, ...]]()
    for table in tables:
        points = np.array([tune.space.vector(x, str(table.file)) for x in table.points])
        gof = [tune.gof + solution_of(tune).rise(x) for x in tune.space.to_unit(points)]
        if table.gof and not np.allclose(gof, table.gof, rtol=1e-3, atol=0.05):
            raise InputError(
                f"{table.file}: holds the replicas of another tune; move it away, or {remedy}"
            )
        found |= Counter(map(tuple, np.column_stack([points, gof]).tolist()))
    reason = "is used, but has no table of the goodness of fit beside it to show whose it is"
    notes = [caution("file", str(table.file), reason) for table in tables if not table.gof]
    if RIVALS in tune.budget and made_before(6, record):
        reason = "are from prof_hm 0.5.0 or earlier, which counted other whole values twice"
        notes.append(caution("replicas", f"in {root}", f"{reason}; {remedy}"))
    rows = np.array(list(found.elements()))
    return rows[:, :-1], rows[:, -1], notes
