"""Titles, axis labels and log scales from Rivet's ``.plot`` files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from prof_hm.core.target import data_paths
from prof_hm.formats.files import PathLike, read_text
from prof_hm.formats.reference import rivet_directories

_BLOCK = re.compile(r"^[# ]*BEGIN PLOT +(\S+)[^\n]*\n(.*?)^[# ]*END PLOT", re.MULTILINE | re.DOTALL)
_SETTING = re.compile(r"^(Title|XLabel|YLabel|LogX|LogY) *= *(.*?)\s*$", re.MULTILINE)


def read_plot_styles(
    paths: Iterable[str], beside: Sequence[PathLike] = ()
) -> dict[str, dict[str, str]]:
    """Return each histogram's settings. Files ``beside`` the data come before Rivet's own."""
    directories = [Path(p) if Path(p).is_dir() else Path(p).parent for p in beside]
    directories += [Path(d) for d in os.environ.get("RIVET_PLOT_PATH", "").split(":") if d]
    directories += rivet_directories()

    @cache
    def blocks(analysis: str) -> list[tuple[str, str]]:
        found = [file for d in directories if (file := d / f"{analysis}.plot").is_file()]
        return _BLOCK.findall(read_text(found[0])) if found else []

    styles: dict[str, dict[str, str]] = {}
    for path in paths:
        bare, styles[path] = data_paths(path)[-1], {}
        for pattern, text in blocks(bare.lstrip("/").partition("/")[0]):
            with suppress(re.error):  # a broken pattern costs a label, not a result
                if re.match(pattern, bare):
                    styles[path] |= dict(_SETTING.findall(text))
    return styles
