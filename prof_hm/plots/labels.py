"""What each histogram is called and what its axes show, in TeX and as plain text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from prof_hm.core.binning import analysis_of, bare_path
from prof_hm.core.errors import listing
from prof_hm.formats.rivet import read_plot_styles
from prof_hm.plots.lep_labels import own_style

LONGEST = 300  # characters of a label

_SIGNS = dict(
    re.findall(
        r"(\w+)(\W)",
        "pm± mp∓ to→ rightarrow→ leftarrow← leftrightarrow↔ perp⊥ parallel∥ sqrt√ langle⟨ rangle⟩ "
        "le≤ leq≤ ge≥ geq≥ in∈ cdot· times× sum∑ int∫ prime′ ast* star* mid| vert| circ° infty∞ "
        "approx≈ sim~ neq≠ dots… ",
    )
) | {"ell": "ℓ", "pT": "pT", "quad": " "}
_STYLES = r"math[a-z]+|text[a-z]*|mbox|rm|it|bf|left|right|[lL]arge|small|normalsize|limits"
_ACCENTS = {"bar": "\u0304", "overline": "\u0304", "tilde": "\u0303", "hat": "\u0302", "vec": ""}
_SCRIPTS = {
    "^": dict(zip("0123456789+-±∓*′°,", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻±∓*′°,", strict=True)),
    "_": dict(zip("0123456789⊥∥", "₀₁₂₃₄₅₆₇₈₉⊥∥", strict=True)),
}
# Until a label is written out, these enclose a script that Unicode has no signs for.
_OPEN, _CLOSE = {"_": "\x01", "^": "\x02"}, "\x03"
_TAGS = {_OPEN["_"]: "sub", _OPEN["^"]: "sup"}
_AS_PLAIN = str.maketrans({mark: sign for sign, mark in _OPEN.items()} | {_CLOSE: ""})

Pieces = list[tuple[str, str]]
"""Texts in a row, each after its tag in HTML: ``sub``, ``sup`` or none."""


@dataclass(frozen=True)
class Label:
    """One histogram's texts, in TeX as Rivet writes it. ``title`` is empty where none is known.

    ``source`` tells it from others of that title, as ``DELPHI 1996`` does. A log scale is None
    where the bins or the values decide.
    """

    path: str
    title: str = ""
    x: str = "Observable"
    y: str = "Value"
    source: str = ""
    log_x: bool | None = None
    log_y: bool | None = None

    @property
    def name(self) -> str:
        """Plain text for a list, such as ``Thrust (DELPHI 1996)``; without a title, the path."""
        return f"{plain_text(self.title)} ({self.source})" if self.title else self.path

    @property
    def pieces(self) -> Pieces:
        """The name, for a page."""
        source = f" ({self.source})" if self.title else self.path
        return [*pieces_of(self.title), ("", source)]

    @property
    def row(self) -> str:
        """The name with the histogram's number, for a figure: ``Thrust (DELPHI 1996 d11)``."""
        number = self.path.rpartition("/")[2].removesuffix("-x01-y01")
        return self.name if self.path in self.name else f"{self.name[:-1]} {number})"


def _command(found: re.Match[str]) -> str:
    name = found[1]
    letter = name.removeprefix("var").upper().replace("LAMBDA", "LAMDA")
    try:
        case = "CAPITAL" if name[0].isupper() else "SMALL"
        return _SIGNS.get(name) or unicodedata.lookup(f"GREEK {case} LETTER {letter}")
    except KeyError:
        function = name in ("ln", "log", "cos", "sin", "tan", "exp")
        return name + " " * (function and not found.string.startswith(tuple("(_^"), found.end()))


def _script(found: re.Match[str]) -> str:
    signs, text = _SCRIPTS[found[1]], found[2].translate(_AS_PLAIN)
    if set(text) <= set(signs):
        return "".join(map(signs.__getitem__, text))
    return _OPEN[found[1]] + text + _CLOSE


def _formula(found: re.Match[str]) -> str:
    text = re.sub(r"\\[,;: ]", " ", found[1]).replace(r"\!", "")
    text = re.sub(r"(?<=\\langle) | (?=\\rangle)", "{}", text)
    text = re.sub(r"\\d?frac *(\{(?:[^{}]|\{[^{}]*\})*\})", r"\1/", text)
    accent = rf"\\({'|'.join(_ACCENTS)}) *(\{{?(?:\\[A-Za-z]+|\w))"
    text = re.sub(accent, lambda m: "{}" + m[2] + _ACCENTS[m[1]], text)
    text = re.sub(r"\\([A-Za-z]+)", _command, text)
    text = re.sub(r"([_^]) *([^{} ])", _script, text)
    return re.sub(r"([_^]) *\{+([^{}]+)\}", _script, text)


def _marked(tex: str) -> str:
    text = re.sub(r"~|\\newline|[\x01-\x03]", " ", tex[:LONGEST])
    text = re.sub(rf"\\(?:{_STYLES})(?![A-Za-z]) *", "", text)
    return re.sub(r"[$\\{}]", "", re.sub(r"\$([^$]*)\$", _formula, text))


def plain_text(tex: str) -> str:
    """Return a label with Greek letters and raised or lowered digits, but otherwise as ``p_T``."""
    return " ".join(_marked(tex).translate(_AS_PLAIN).split())


def pieces_of(tex: str) -> Pieces:
    """Return the same for a page, which can raise and lower any text."""
    parts = re.split(f"([{''.join(_TAGS)}][^{_CLOSE}]*){_CLOSE}", " ".join(_marked(tex).split()))
    tagged = ((_TAGS[x[0]], x[1:]) if k % 2 else ("", x) for k, x in enumerate(parts))
    return [(tag, text) for tag, text in tagged if text]


def _label(path: str, style: Mapping[str, str]) -> Label:
    analysis, default = analysis_of(path), Label(path)
    style = own_style(analysis, bare_path(path).rpartition("/")[2]) | dict(style)
    paper = re.match(r"([A-Z0-9]+)_(\d{4})_|(PDG)_", analysis)
    return Label(
        path,
        style.get("Title", ""),
        style.get("XLabel") or default.x,
        style.get("YLabel") or default.y,
        " ".join(filter(None, paper.groups())) if paper else analysis,
        *(style[key] == "1" if key in style else None for key in ("LogX", "LogY")),
    )


def labels_of(paths: Iterable[str], data: str | None = None) -> dict[str, Label]:
    """Return each histogram's label, and give no two the same name.

    ``.plot`` files beside the ``data`` come first, then Rivet's, then our own labels.
    """
    styles = read_plot_styles(paths, [data] if data else [])
    labels = [_label(path, style) for path, style in styles.items()]
    names = Counter(label.name for label in labels)
    return {x.path: replace(x, source=x.path) if names[x.name] > 1 else x for x in labels}


def row_names(paths: Iterable[str], data: str | None = None) -> list[str]:
    """Return what a figure calls each of some histograms."""
    return [label.row for label in labels_of(paths, data).values()]


def unlabelled(labels: Mapping[str, Label]) -> str:
    """Say which analyses lack titles and how to get them, or nothing."""
    missing = list(dict.fromkeys(analysis_of(x.path) for x in labels.values() if not x.title))
    return (
        f"No titles or axis labels were found for histograms of {listing(missing)}. They come from "
        f"Rivet's .plot files, such as {missing[0]}.plot: put rivet-config on your PATH, set "
        "RIVET_PLOT_PATH to their folder (share/Rivet), or copy them beside the data."
        if missing
        else ""
    )
