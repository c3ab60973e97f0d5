"""Runs that come as one file: Professor's and Apprentice's HDF5, or Professor's YAML list."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.assembly import Run
from prof_hm.core.binning import Axis
from prof_hm.core.errors import InputError, optional_import
from prof_hm.core.histogram import Histogram
from prof_hm.formats import hdf5
from prof_hm.formats.contents import is_observable
from prof_hm.formats.files import digest, number, read_text
from prof_hm.formats.histograms import why_unreachable
from prof_hm.formats.run_directories import Reading, read_run, require_known

_NUMBERS = "params", "values", "errors", "xmin", "xmax"


def read_hdf5(
    file: Path, wanted: Callable[[str], bool], only: Collection[str] | None
) -> list[Reading]:
    """Read the arrays ``index``, ``values``, ``errors``, ``xmin``, ``xmax`` and ``params``."""
    h5py = optional_import("h5py", f"reading {file}")

    def arrays() -> list[Any]:
        with h5py.File(file, "r") as packed:
            size = max(packed[key].size for key in ("index", *_NUMBERS))
            limits.require_within(file, "runs x bins", size, limits.VALUES, "split it")
            texts = packed["index"][:], packed["params"].attrs["names"]
            return [
                *(np.char.decode(np.array(x, dtype=bytes)).tolist() for x in texts),
                *(np.array(packed[key], dtype=float) for key in _NUMBERS),
            ]

    try:
        bins, names, points, values, errors, low, high = hdf5.isolated(arrays, file)
        index, shape = [x.rpartition("#") for x in bins], (len(bins), len(points))
        if not (values.shape == errors.shape == shape and low.shape == high.shape == shape[:1]):
            raise ValueError("its arrays do not fit together")
        if not (points.ndim == 2 and np.isfinite(points).all()):
            raise ValueError("its params are no table of numbers")
        if len(set(bins)) < len(bins) or len(set(names)) < len(names):
            raise ValueError("a bin or a parameter is given twice")
        rows: dict[str, list[int]] = {}
        for row in sorted(range(len(index)), key=lambda row: int(index[row][2])):
            rows.setdefault(index[row][0], []).append(row)
        axes = {path: Axis(path, low[at], high[at]) for path, at in rows.items() if wanted(path)}
        parameters = [dict(zip(names, point, strict=True)) for point in points.tolist()]
    except hdf5.FAULTS as error:
        raise InputError(f"{file}: not an HDF5 file of runs ({error}); make it again") from error
    skipped = [path for path in rows if path not in axes and is_observable(path)]
    readings = [Reading(skipped=skipped, hashes=digest(file))]
    for i in _chosen(file, len(points), only):
        found = [
            Histogram(a, values[rows[p], i], errors[rows[p], i], errors[rows[p], i])
            for p, a in axes.items()
        ]
        if any(np.isfinite(h.value).any() for h in found):
            readings.append(Reading(Run.of(str(i), parameters[i], found)))
        else:
            readings.append(Reading.failed(str(i), "every value is NaN (failed job?)"))
    return readings


def read_yaml(
    file: Path, wanted: Callable[[str], bool], only: Collection[str] | None
) -> list[Reading]:
    """Read a list of ``{Params: {...}, YodaFiles: [...]}``, with paths from the current
    directory."""
    yaml = optional_import("yaml", f"reading {file}", "pip install pyyaml")
    try:
        entries = [
            (sorted(entry["Params"].items()), [Path(name) for name in entry["YodaFiles"]])
            for entry in yaml.load(read_text(file), yaml.BaseLoader)
        ]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = " ".join(str(error).split())[:160]
        raise InputError(
            f"{file}: expected a list of Params and YodaFiles entries ({cause})"
        ) from error
    readings = [Reading(hashes=digest(file))]
    for i in _chosen(file, len(entries), only):
        pairs, files = entries[i]
        place = f"{file}, entry {i}"
        parameters = {name: number(x if isinstance(x, str) else "", place) for name, x in pairs}
        if missing := [f"{path}: {why}" for path in files if (why := why_unreachable(path))]:
            readings.append(Reading.failed(str(i), missing[0]))
        else:
            readings.append(read_run(str(i), parameters, files, wanted))
    return readings


def _chosen(file: Path, count: int, only: Collection[str] | None) -> list[int]:
    limits.require_within(file, "runs", count, limits.RUNS, "split it")
    require_known(file, only, [str(i) for i in range(count)])
    return [i for i in range(count) if only is None or str(i) in only]
