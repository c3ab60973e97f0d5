"""Load generator runs, in any of their forms, with the variations asked for."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from prof_hm.core.arrays import Floats, Progress, silent
from prof_hm.core.assembly import Run
from prof_hm.core.binning import split_variation
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.pairing import gather, pair_bins
from prof_hm.core.runs import Runs
from prof_hm.core.variations import Group, Member, in_natural_order
from prof_hm.core.weight_names import may_need, resolve
from prof_hm.formats.added_runs import with_added
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import PathLike, digests, ends_in
from prof_hm.formats.packed_runs import read_hdf5, read_yaml
from prof_hm.formats.run_directories import (
    Reading,
    combine,
    read_run_directory,
    require_nothing_lost,
)
from prof_hm.formats.scan_records import read_declared
from prof_hm.formats.weights import Weighting, load_weights


def load_runs(
    source: PathLike,
    weights: Weighting = None,
    *,
    add: Sequence[PathLike] = (),
    paths: Collection[str] | None = None,
    pname: str = "params.dat",
    only: Collection[str] | None = None,
    variations: Sequence[Group | str] = (),
    known: Runs | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Runs:
    """Read generator runs.

    Parameters
    ----------
    source
        A directory with a folder for each run, or an HDF5 or YAML file of runs. Each row of a
        folder's ``reweighted.dat`` is a further point, named ``RUN[WEIGHT]``.
    weights
        Keep the histograms that any line names, whatever its range and weight.
    add
        Further sources of runs, of any size. Their runs are named ``DIRECTORY/NAME``, and
        ``source`` decides the histograms.
    variations
        Systematic errors to carry: each a `Group`, or ``"NAME:COMBINATION:PATTERN"``.
    paths
        Keep exactly these histograms instead.
    pname
        The name of each run's parameter file.
    only
        Of ``source``, read only the runs with these names.
    known
        Runs that were read before, such as a model's. Those whose files have the same contents as
        then are not parsed again. The result is the same without.
    jobs, progress
        The cores to use, and a function to call with a step's name, the units done and all units.

    Returns
    -------
    Runs

    Examples
    --------
    >>> prof_hm.load_runs("mc", {"/TOY/h001": 1}).values.shape
    (40, 6)
    >>> prof_hm.load_runs("mc", add=["more"]).names[39:41]
    ('0039', 'more/0000')
    """
    groups = [Group.parse(x) if isinstance(x, str) else x for x in variations]
    chosen = load_weights(weights)
    names = [group.name for group in groups]
    if len(set(names)) < len(names) or "all" in names:
        raise InputError("each variation group needs a name of its own, other than 'all'")
    exact = None if paths is None else frozenset(paths)

    @cache
    def observed(path: str) -> bool:
        if exact is not None:
            return path in exact
        if not is_observable(path):
            return False
        return chosen.wants(path) if chosen else not split_variation(path)[1]

    @cache
    def needed(name: str) -> bool:
        return any(may_need(group, name) for group in groups)

    @cache
    def wanted(path: str) -> bool:
        nominal, name = split_variation(path)
        return observed(path) or (needed(name) and observed(nominal))

    def enough(found: set[str]) -> bool:
        if exact is not None:
            return exact <= found
        return bool(chosen and all(any(map(line.catches, found)) for line in chosen.lines))

    place = Path(source)
    options: dict[str, Any] = {"pname": pname, "jobs": jobs, "progress": progress}
    if place.is_file() and ends_in(place, ".h5", ".hdf5"):
        readings = read_hdf5(place, wanted, only)
    elif place.is_file() and ends_in(place, ".yaml", ".yml"):
        readings = read_yaml(place, wanted, only)
    else:
        readings = read_run_directory(place, wanted, only=only, known=known, **options)
    require_nothing_lost(readings, enough)
    whole = {reading.run.name: reading.run for reading in readings if reading.run}
    runs = combine(_nominal(readings, observed), str(source), chosen)
    members, notes, inputs = [], list(runs.notes), {**runs.inputs, **digests(weights)}
    if patterns := [group for group in groups if group.pattern]:
        # A weight that is a systematic error is relative to the run's own parameters.
        nominal = runs.take(runs.weighing().own)
        read = [whole[name] for name in nominal.names]
        seen = {p for r in readings for p in r.skipped} | {p for run in read for p in run.axes}
        named = {name for bare, name in map(split_variation, seen) if name and observed(bare)}
        for group, own in resolve(patterns, in_natural_order(named), notes).items():
            members += _weights(group, own, nominal, read, notes)
    for group in groups:
        for directory in group.directories:
            other = load_runs(directory, paths=runs.binning.paths, **options)
            members.append(_scan(group, directory, runs, other))
            lost = (note for note in other.notes if note.kind == "run")
            notes += [replace(note, name=f"{directory}/{note.name}") for note in lost]
            inputs |= other.inputs
    runs = replace(runs, variations=tuple(members), notes=tuple(notes), inputs=inputs)
    runs, places = replace(runs, declared=read_declared(place)), [str(place.resolve())]
    for added in add:
        if (full := str(Path(added).resolve())) in places:
            raise InputError(
                f"{added}: is given twice, so its runs would count twice; give it once"
            )
        places.append(full)
        reading: dict[str, Any] = {"paths": paths, "pname": pname, "known": known, "jobs": jobs}
        try:
            more = load_runs(added, chosen, variations=patterns, progress=progress, **reading)
        except InputError as error:
            if str(added) in str(error):
                raise
            raise InputError(f"{added}: {error}") from None
        runs = with_added(runs, more, source, added)
    origin = {"data_dir": places[0], "pname": pname} | ({"added": places[1:]} if add else {})
    return replace(runs, origin=origin)


def _nominal(readings: list[Reading], observed: Callable[[str], bool]) -> list[Reading]:
    each = {id(x.run.axes): x.run.axes for x in readings if x.run}
    kept = {k: {p: axis for p, axis in axes.items() if observed(p)} for k, axes in each.items()}
    return [replace(x, run=x.run and replace(x.run, axes=kept[id(x.run.axes)])) for x in readings]


def _weights(
    group: Group, names: Sequence[str], runs: Runs, read: Sequence[Run], notes: list[Note]
) -> list[Member]:
    present = {path for run in read for path in run.axes}

    def values(name: str, otherwise: Floats) -> Floats:
        found = otherwise.copy()
        for axis, at in runs.binning:
            path = f"{axis.path}[{name}]"
            if path not in present:
                notes.append(caution("histogram", axis.path, f"no run has its variation {name}"))
                continue
            if lacking := [run.name for run in read if path not in run.axes]:
                raise InputError(
                    f"variation group {group.name}: {path} is missing from run {listing(lacking)}; "
                    "rerun those with the same weights, or leave them out"
                )
            found[:, at] = [
                gather(run.rows(path)[0], pair_bins(axis, run.axes[path])) for run in read
            ]
        return found

    centre = values(group.central, runs.values) if group.central else runs.values
    return [Member(group, n, runs.points, values(n, centre) - centre, shifts=True) for n in names]


def _scan(group: Group, directory: str, runs: Runs, other: Runs) -> Member:
    lacking = sorted(set(runs.binning.paths) - set(other.binning.paths))
    if lacking := lacking or sorted(set(runs.parameters) ^ set(other.parameters)):
        raise InputError(
            f"variation group {group.name}: {directory} and the nominal runs do not both have "
            f"{listing(lacking)}; run them alike"
        )
    points = other.points[:, [other.parameters.index(name) for name in runs.parameters]]
    return Member(group, directory, points, other.on(runs.binning).values, shifts=False)
