"""Turn users' names of histograms, parameters and variations into parts of file names."""

import re
import unicodedata
from collections.abc import Mapping
from itertools import count
from typing import TypeVar

Key = TypeVar("Key")


def file_name(text: str) -> str:
    """Replace what no file name may hold. Two texts can give one name; see `file_names`."""
    return re.sub(r"[/\\\0]", "_", text)


def file_names(texts: Mapping[Key, str]) -> dict[Key, str]:
    """Give each text a `file_name` of its own, also on a file system that ignores case.

    The first to ask for a name gets it. The others get ``-2``, ``-3`` and so on after it, but
    never a name that another asks for.
    """
    names = {key: file_name(text) for key, text in texts.items()}
    asked, given = set(map(_folded, names.values())), set()
    for key, name in names.items():
        if _folded(name) in given:
            numbered = (f"{name}-{k}" for k in count(2))
            names[key] = next(x for x in numbered if _folded(x) not in asked)
            asked.add(_folded(names[key]))
        given.add(_folded(name))
    return names


def _folded(name: str) -> str:
    """Return what macOS compares, which ignores case and how an accent is encoded."""
    return unicodedata.normalize("NFD", name).casefold()
