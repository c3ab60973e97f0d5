"""Read single runs as users name them: a folder, a YODA file, or a directory of folders."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from prof_hm.core.errors import InputError, Note
from prof_hm.formats.files import PathLike, byte_lines, digests
from prof_hm.formats.histograms import histogram_files, passed_over, why_unreachable
from prof_hm.formats.outputs import results_in
from prof_hm.formats.parameters import read_parameters
from prof_hm.formats.run_directories import (
    Reading,
    read_run,
    require_nothing_lost,
    run_folders,
    unreachable_runs,
)
from prof_hm.formats.signatures import is_output


def read_real_runs(
    given: PathLike, paths: Collection[str], pname: str
) -> Iterator[tuple[Reading, dict[str, str]]]:
    """Yield each run that a path names, with its files' hashes.

    Its parameters are those of the parameter file in its folder, or empty without one. In a
    directory of runs, an unfinished one gives only a note.
    """
    place = Path(given)
    if why := why_unreachable(place):
        raise InputError(f"{place}: {why}; give a run's folder, or its YODA file")
    if files := _generated(histogram_files(place) if place.is_dir() else [place]):
        reading, inputs = _read(place, files, paths, pname)
        if not (reading.run or reading.skipped):
            raise InputError(f"{place}: holds no histograms (failed job?); run the generator again")
        if not reading.run:
            raise InputError(f"{place}: has none of the tune's histograms; run the same analyses")
        yield reading, inputs
        return
    if not place.is_dir():
        raise InputError(f"{place}: is a prediction by prof_hm; give the generator's own output")
    folders = [] if _parameter_file(place, pname) else run_folders(place)
    found = [_read(x, _generated(histogram_files(x)), paths, pname) for x in folders]
    if not any(reading.run for reading, _ in found):
        raise InputError(
            f"{place}: holds no generator output of the tune's histograms; run the generator"
        )
    yield from found
    lost = [replace(n, name=str(place / n.name)) for n in unreachable_runs(place, pname)]
    yield Reading(notes=lost), {}


def _generated(files: list[Path]) -> list[Path]:
    """Leave out predictions, such as a tune's ``ipolhistos.yoda``, which would pass any test."""
    ours = {name for x in files[:1] for result in results_in(x.parent) for name in result.files()}
    return [x for x in files if x.name not in ours and not _is_prediction(x)]


def _is_prediction(file: Path) -> bool:
    return next(byte_lines(file), b"").startswith(b"# prof_hm predict ") or is_output(
        file, "predict"
    )


def _parameter_file(folder: Path, pname: str) -> Path | None:
    return next((folder / x for x in (pname, "tune.dat") if (folder / x).is_file()), None)


def _read(
    place: Path, files: list[Path], paths: Collection[str], pname: str
) -> tuple[Reading, dict[str, str]]:
    file, wanted = _parameter_file(place if place.is_dir() else place.parent, pname), set(paths)
    parameters = read_parameters(file) if file else {}
    reading = read_run(str(place), parameters, files, wanted.__contains__)
    require_nothing_lost([reading], wanted.__le__)
    notes: list[Note] = passed_over(place) if place.is_dir() else []
    read = [x for x in (*files, file) if x and not why_unreachable(x)]
    return replace(reading, notes=[*reading.notes, *notes]), digests(*read)
