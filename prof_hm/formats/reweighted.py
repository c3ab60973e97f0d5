"""``reweighted.dat``: the further points to which a run's events are reweighted."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from prof_hm.core import limits
from prof_hm.core.assembly import Run
from prof_hm.core.binning import split_variation
from prof_hm.core.errors import InputError, Note, listing, require_among
from prof_hm.formats.files import PathLike, number, typed_lines
from prof_hm.formats.parameters import exponent_form

REWEIGHTED = "reweighted.dat"
Points = Mapping[str, Mapping[str, float]]
"""By the name of a weight, the parameters that it sets."""

_COUNTER = "/_EVTCOUNT"
_AUXILIARY = "AUX_"  # Pythia's own HepMC interface puts this before a group's name


def read_reweighted(path: PathLike, run: Mapping[str, float]) -> Points:
    """Read the table of a run with these parameters."""
    lines = typed_lines(path)
    place, (first, *names) = next(lines, (str(path), [""]))
    if first.lower() != "weight" or not names:
        raise InputError(
            f"{place}: expected the word 'weight' and then the parameters' names, with blanks "
            "between them and no # in front"
        )
    for name in names:
        require_among(name, run, f"{place}: {name[:60]} is not a parameter of the run", "names")
        if names.count(name) > 1:
            raise InputError(f"{place}: {name} is given twice; keep one column")
    points: dict[str, dict[str, float]] = {}
    for place, (weight, *words) in lines:
        if len(words) != len(names):
            raise InputError(
                f"{place}: expected a weight's name and a value for each of {listing(names)}, "
                f"found {len(words)} value(s); put blanks between them, and none in the name"
            )
        if weight in points:
            raise InputError(f"{place}: the weight {weight[:60]} is given twice; keep one row")
        points[weight] = {n: number(word, place) for n, word in zip(names, words, strict=True)}
        limits.require_within(path, "weights", len(points), limits.WEIGHTS, "keep fewer rows")
    return points


def points_in(folder: Path, run: Mapping[str, float]) -> Points:
    """Return the points of the run in a folder; most runs have none."""
    table = folder / REWEIGHTED
    return read_reweighted(table, run) if os.path.lexists(table) else {}


def format_reweighted(points: Points) -> str:
    """Return a table that reads back exactly."""
    rows = [[weight, *map(exponent_form, values.values())] for weight, values in points.items()]
    header = ["weight", *next(iter(points.values()))]
    return "".join(f"{' '.join(row)}\n" for row in (header, *rows))


def _spellings(points: Points) -> set[str]:
    return {prefix + weight for weight in points for prefix in ("", _AUXILIARY)}


def with_weights(wanted: Callable[[str], bool], points: Points) -> Callable[[str], bool]:
    """Also want the histograms of the points' weights, and the sums of all weights."""
    names = _spellings(points)

    def also(path: str) -> bool:
        bare, weight = split_variation(path)
        if weight and weight not in names:
            return wanted(path)
        return bare == _COUNTER or wanted(bare)

    return also


def split_points(whole: Run, points: Points) -> tuple[list[Run], list[Note]]:
    """Divide what `with_weights` read into the run itself and, after it, its usable points."""
    names, paths = _spellings(points), dict[str, dict[str, str]]()
    for path in whole.axes:
        bare, weight = split_variation(path)
        own = weight not in names
        paths.setdefault("" if own else weight, {})[path if own else bare] = path

    def part(name: str, weight: str, values: Mapping[str, float]) -> Run:
        held = {bare: path for bare, path in paths.get(weight, {}).items() if bare != _COUNTER}
        axes = {bare: replace(whole.axes[path], path=bare) for bare, path in held.items()}
        contents = {bare: whole.rows(path) for bare, path in held.items()}
        return Run.holding(name, {**whole.parameters, **values}, axes, contents)

    runs, notes = [run := part(whole.name, "", {})], list[Note]()
    for given, values in points.items():
        weight = given if given in paths or _AUXILIARY + given in points else _AUXILIARY + given
        point = part(f"{run.name}[{given}]", weight, values)
        counted = (paths.get(x, {}).get(_COUNTER, "") for x in ("", weight))
        counters = [whole.rows(path) if path in whole.spans else None for path in counted]
        if not point.axes:
            notes.append(Note("run", point.name, f"{REWEIGHTED} names a weight that has no output"))
        elif fault := point.fault_as_point_of(run):
            notes.append(Note("run", point.name, fault))
        else:
            runs.append(point.as_point_of(run, *counters))
    return runs, notes
