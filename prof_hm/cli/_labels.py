"""Arguments of the form ``LABEL=PATH``."""

import os
from collections.abc import Iterable

import click

from prof_hm.cli._base import ours

real_runs = ours(
    "--run runs",
    "[LABEL=]RUN",
    "A real run to show too: its folder or YODA file, or a directory of runs.",
    multiple=True,
)


def split(word: str) -> tuple[str, str]:
    """Return the label, if any, and the path. Either may hold ``=``, so the longest path that
    exists is taken."""
    ways = [("", word), *((word[:i], word[i + 1 :]) for i, c in enumerate(word) if c == "=")]
    # The shell leaves a ~ after the = as it is.
    ways = [(label, os.path.expanduser(path)) for label, path in ways]
    return next((way for way in ways if os.path.lexists(way[1])), ways[-1])


def tunes_of(words: Iterable[str]) -> list[str | dict[str, str]]:
    """Return tunes as `compare` takes them."""
    return [{label: path} if label else path for label, path in map(split, words)]


def by_label(words: Iterable[str]) -> dict[str, str]:
    """Return paths by their labels. One without a label goes by itself."""
    found: dict[str, str] = {}
    for label, path in map(split, words):
        if (label or path) in found:
            raise click.UsageError(f"the label {label or path} is given twice; give each its own")
        found[label or path] = path
    return found
