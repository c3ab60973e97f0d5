"""Find the inputs of a stored result again."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from prof_hm.formats.files import PathLike, digest, ends_in
from prof_hm.formats.kinds import data_among


def located(
    stored: str, result: PathLike, hashes: Collection[str] = (), inside: str = "", near: str = ""
) -> str:
    """Find an input of a ``result`` file again, after its project may have been moved or copied.

    ``near`` is its path from the result's directory. That is tried first, and then the ends of the
    stored path in the directories above the result, the nearest first. A place is right if it, or
    the file ``inside`` it, has one of the ``hashes``. If none is, and the stored place is gone,
    the first that exists is returned for the caller to judge.
    """
    if not os.path.isabs(stored):
        return stored
    parts = Path(stored).parts
    above = [*Path(os.path.abspath(result)).parents, *Path(result).resolve().parents]
    tried = [Path(Path(result).resolve().parent, near).resolve()] if near else []
    tried += (up.joinpath(*parts[k:]) for up in above for k in range(1, len(parts)))
    places = [place for place in dict.fromkeys(map(str, tried)) if os.path.exists(place)]
    if places == [stored] and not inside:
        return stored
    # The input may be the project's own directory, which may have another name now.
    for place in [*places, *map(str, above)]:
        if any(os.path.isfile(x) and digest(x) in hashes for x in (place, Path(place, inside))):
            return place
    return places[0] if places and not os.path.exists(stored) else stored


def located_input(
    stored: str, record: Mapping[str, Any], result: PathLike, inside: str = ""
) -> str:
    """Find a file that the settings of a tune or match name."""
    near = record["settings"].get("relative", {}).get(stored, "")
    return located(stored, result, record["inputs"].values(), inside, near)


def located_data(record: Mapping[str, Any], result: PathLike) -> str:
    """Find the data of a tune or match again."""
    inside = (name for name in data_among(record["inputs"]) if not ends_in(name, ".json"))
    first = Path(next(inside, "")).name
    return located_input(record["settings"].get("data", ""), record, result, first)
