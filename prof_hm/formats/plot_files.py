"""Titles, axis labels and log scales from Rivet's ``.plot`` files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from prof_hm.core.binning import analysis_of, bare_path
from prof_hm.core.errors import InputError
from prof_hm.core.patterns import pattern_of
from prof_hm.formats.files import PathLike, read_text
from prof_hm.formats.rivet import rivet_directories

_BEGIN = re.compile(r"^[# ]*BEGIN PLOT +(\S+)", re.MULTILINE)
_SETTING = re.compile(r"^(Title|XLabel|YLabel|LogX|LogY) *=(.*)", re.MULTILINE)


def read_plot_styles(
    paths: Iterable[str], beside: Sequence[PathLike] = ()
) -> dict[str, dict[str, str]]:
    """Return each histogram's settings. Files ``beside`` the data come before Rivet's own."""
    directories = [Path(p) if Path(p).is_dir() else Path(p).parent for p in beside]
    directories += rivet_directories("RIVET_PLOT_PATH")

    @cache
    def blocks(analysis: str) -> list[tuple[str, str]]:
        found = [file for d in directories if os.path.isfile(file := d / f"{analysis}.plot")]
        parts = _BEGIN.split(read_text(found[0])) if found else []
        return list(zip(parts[1::2], parts[2::2], strict=True))

    styles: dict[str, dict[str, str]] = {}
    too_slow = set()
    for path in paths:
        styles[path] = {}
        for pattern, text in blocks(analysis_of(path)):
            try:
                if pattern not in too_slow and pattern_of(pattern).starts(bare_path(path)):
                    settings = _SETTING.findall(text.partition("END PLOT")[0])
                    styles[path] |= {key: value.strip() for key, value in settings}
            except InputError:  # a broken pattern costs a label, not a result
                too_slow.add(pattern)
    return styles
