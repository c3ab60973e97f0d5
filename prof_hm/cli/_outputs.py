"""Make sure of the place for a command's output before the work is done."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from prof_hm.formats.files import PathLike
from prof_hm.formats.outputs import Result


def typed_paths(*outputs: str) -> list[str]:
    """Return every word of the command line that may name an input; ``outputs`` are options."""
    given = click.get_current_context().params
    skipped = ("outdir", "output", "next_dir", "prefix", "pname", "pfile", "summ", *outputs)
    values = (x for name, x in given.items() if name not in skipped)
    words = (word for x in values for word in (x if isinstance(x, tuple) else [x]))
    return [word for word in words if isinstance(word, str)]


def claim(
    directory: PathLike,
    kind: str,
    names: Iterable[str],
    record: Mapping[str, Any] | None = None,
    label: str = "",
) -> Result:
    """Return a result's place, once sure that files of these names would cost nothing there."""
    place = Result(Path(directory), kind, label)
    place.check(names, record, typed_paths())
    return place
