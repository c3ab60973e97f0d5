"""The directories of a bootstrap, and of the errors that follow from it."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import NormalDist

from prof_hm.formats.file_names import file_names
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import format_json
from prof_hm.formats.replicas import bootstrap_files, format_replicas, replicas_checksum
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.plots.canvas import Drawing, render, rendered
from prof_hm.plots.runs import distribution
from prof_hm.results.eigentunes import save_eigentunes
from prof_hm.results.replicas import ReplicaErrors
from prof_hm.results.tune import fit_of, provenance_of
from prof_hm.tuning.bootstrap import Replicas
from prof_hm.tuning.solution import own_covariance
from prof_hm.tuning.tune import solution_of


def save_bootstrap(found: Replicas, directory: PathLike, results: PathLike | None = None) -> None:
    """Write the valid replicas in Professor's files, and ``bootstrap.json``.

    Parameters
    ----------
    found, directory
        What `bootstrap` returned, and where to write.
    results
        Where the tune is stored, so that ``prof-hm errors`` finds it without ``-r``.

    Examples
    --------
    >>> prof_hm.save_bootstrap(prof_hm.bootstrap("tunes", 5, jobs=1), "bootstrap", "tunes")
    >>> np.loadtxt("bootstrap/bootstrap_results_5.txt").shape
    (5, 2)
    """
    tune, points, rise = found.tune, found.points[found.valid], found.rise[found.valid]
    provenance = replace(provenance_of(tune), seed=found.seed)
    record = {
        "targets": found.targets,
        "spread": found.spread,
        "replica_gof": found.gof[found.valid],
        "tune": results and os.path.realpath(results),
        **fit_of(tune),
        "replicas": replicas_checksum(points),
        **provenance.record("bootstrap", found.notes),
    }
    label = "Rise of the original fit at each replica's point"
    contents: list[Content] = [
        [f"{tune.gof + x!r}\n" for x in rise.tolist()],
        render(distribution(rise, label, marks=found.targets, counted="Replicas"), "pdf"),
        format_replicas(tune.space.names, points, len(tune.target.bins)),
        format_json(record),
    ]
    files = dict(zip(bootstrap_files(len(found.valid)), contents, strict=True))
    Result(Path(directory), "bootstrap").write(files, record)


def save_replica_errors(found: ReplicaErrors, directory: PathLike) -> None:
    """Write the eigentunes, bands and plots of ``prof-hm errors``.

    Parameters
    ----------
    found, directory
        What `replica_errors` returned, and where to write.

    Examples
    --------
    >>> errors = prof_hm.replica_errors("tunes", prof_hm.bootstrap("tunes", 5, jobs=1))
    >>> prof_hm.save_replica_errors(errors, "errors")
    >>> len(prof_hm.read_histograms("errors/ih_comberr_eigcov_95.yoda").histograms)
    3
    """
    tune, cl = found.tune, found.cl
    fit = solution_of(tune)
    own = own_covariance(tune.space, fit.covariance if tune.held else fit.uncertainty.covariance)
    sigmas = NormalDist().inv_cdf(0.5 + cl / 200)
    files: dict[str, Content] = {
        f"ih_comberr_{name}_{cl:g}.yoda": format_yoda(tune.band(sigmas**2 * one).values())
        for name, one in (("mincov", own), ("eigcov", found.covariance))
    }
    marks = {"tune": tune.gof, f"{cl:g}%": tune.gof + found.rise}
    drawings: dict[str, Drawing] = {}
    draw = partial(distribution, counted="Replicas")
    for name, cumulative in (("myprofgof", False), ("myprofgofcumulative", True)):
        drawings[name] = partial(
            draw, found.gof, "Goodness of fit", marks=marks, cumulative=cumulative
        )
    stems = file_names({name: f"distr_{name}" for name in tune.space.names})
    for name, column in zip(tune.space.names, found.points.T, strict=True):
        own_mark = {"tune": tune.parameters[name]}
        drawings[stems[name]] = partial(draw, column, name, marks=own_mark)
    files |= rendered({f"{stem}.pdf": drawing for stem, drawing in drawings.items()})
    label, checksum = f"{found.rise:.1f}", replicas_checksum(found.points)
    save_eigentunes(tune, found.eigentunes, directory, label, replicas=checksum, more=files)
