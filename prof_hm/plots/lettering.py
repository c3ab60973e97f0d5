"""Words and rules in a figure, placed in points.

matplotlib shapes a text anew each time that it measures or draws it, which is most of what a
figure costs. Here each letter and each formula is outlined once for all figures. A text is never
read as TeX unless it is marked so.
"""

import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D, Bbox, BboxTransformTo

from prof_hm.core.arrays import Floats
from prof_hm.plots.labels import LONGEST, plain_text

LINE, _CAPITALS, _TAILS = 1.25, 0.73, 0.25  # heights, over the font's size
_FORMULA = re.compile(r"(\$[^$]+\$)")
_OUTLINED_AT = 100  # points; so large that hinting changes nothing
_parser = threading.Lock()


class TeX(str):
    """A label as Rivet writes it, with formulas between dollars."""


@cache
def _letter(letter: str) -> tuple[Floats, Any, float]:
    """Return a letter's vertices, their codes and its width, at size 1."""
    font = get_font(findfont(FontProperties()))
    font.set_size(_OUTLINED_AT, 72)
    width = font.load_glyph(font.get_char_index(ord(letter))).linearHoriAdvance / 2**16
    vertices, codes = font.get_path()
    return vertices.reshape(-1, 2) / _OUTLINED_AT, codes, width / _OUTLINED_AT


@lru_cache(4096)
def _outline(text: str) -> Path:
    vertices, codes, widths = zip(*map(_letter, text), strict=True)
    every = np.concatenate(vertices)
    every[:, 0] += np.repeat(np.cumsum(widths) - widths, list(map(len, codes)))
    return Path(every, np.concatenate(codes))


@lru_cache(4096)
def formula(tex: str) -> Path | None:
    """Return the outline of a formula between dollars, if mathtext can draw it."""
    tex = re.sub(r"\\(text|textrm|mbox)\b", r"\\mathrm", tex).replace(r"\pT", r"p_\mathrm{T}")
    tex = re.sub(r"\\([GMT]eV)\b", r"\\mathrm{\1}", re.sub(r"\\([lg])e\b", r"\\\1eq", tex))
    try:
        with _parser:
            found = TextPath((0, 0), tex.replace(r"\dfrac", r"\frac"), size=1)
    except (ValueError, RecursionError):
        return None
    return found if len(found.vertices) else None


@lru_cache(4096)
def _pieces(line: str, tex: bool) -> tuple[list[tuple[str | Path, float]], float]:
    """Return a line's plain texts and formulas, each with its start; and its width, at size 1."""
    pieces, width = list[tuple[str | Path, float]](), 0.0
    for k, piece in enumerate(_FORMULA.split(line[:LONGEST]) if tex else [line]):
        if k % 2 and (found := formula(piece)):
            pieces.append((found, width))
            width += np.max(found.vertices, axis=0)[0] + 0.04
        elif text := plain_text(f"|{piece}|")[1:-1] if tex else piece:  # the bars keep outer spaces
            pieces.append((text, width))
            width += sum(_letter(letter)[2] for letter in text)
    return pieces, width


def width_of(text: str, size: float) -> float:
    """Return the width of the longest line, in points."""
    return size * max(_pieces(line, isinstance(text, TeX))[1] for line in text.split("\n"))


def wrapped(text: str, size: float, width: float) -> str:
    """Break a text between words, and outside formulas, into lines of about this width."""
    kind, lines = type(text), [""]
    if width_of(text, size) <= width:
        return text
    if kind is not TeX and " " not in text:
        return broken(text)
    for word in re.findall(r"(?:\$[^$]+\$|[^ ])+" if kind is TeX else "[^ ]+", text):
        if lines[-1] and width_of(kind(f"{lines[-1]} {word}"), size) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    return kind("\n".join(lines))


def shortened(text: str, most: int) -> str:
    """Leave out the middle of a long text."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def broken(name: str) -> str:
    """Put a long name such as ``StringFlav:probQQtoQ`` on two lines."""
    name = shortened(name, 90)
    ends = [found.end() for found in re.finditer(r"[:/._ ](?=.)", name)]
    at = min(ends, key=lambda k: abs(2 * k - len(name)), default=0)
    return f"{name[:at]}\n{name[at:]}" if at and len(name) > 14 else name


@dataclass(frozen=True)
class Words:
    """A text at a place. ``across`` and ``up`` say which point of its box lies there, from 0 to 1,
    as the reader sees them. A ``turned`` text runs upward, and a ``backed`` one lies on white."""

    text: str
    x: float
    y: float
    size: float = 9.0
    across: float = 0.5
    up: float = 0.5
    turned: bool = False
    colour: str = "black"
    backed: bool = False

    def _sides(self) -> tuple[float, float]:
        height = self.size * (self.text.count("\n") * LINE + _CAPITALS + 2 * _TAILS)
        return width_of(self.text, self.size), height

    def box(self) -> tuple[float, float, float, float]:
        """Return the left, bottom, right and top."""
        width, height = self._sides()[:: -1 if self.turned else 1]
        left, bottom = self.x - self.across * width, self.y - self.up * height
        return left, bottom, left + width, bottom + height

    def pieces(self) -> Iterator[tuple[str | Path, float, float]]:
        """Yield each plain text and formula with the start of its baseline."""
        (left, bottom, _, top), width = self.box(), self._sides()[0]
        for k, line in enumerate(self.text.split("\n")):
            pieces, own = _pieces(line, isinstance(self.text, TeX))
            indent = (width - self.size * own) * (self.up if self.turned else self.across)
            down = self.size * (k * LINE + _CAPITALS + _TAILS)
            for piece, start in pieces:
                along = indent + self.size * start
                x, y = (left + down, bottom + along) if self.turned else (left + along, top - down)
                yield piece, x, y


class Ink(Artist):
    """Any number of ``words``, and of ``rules`` from one point to another, as a single artist."""

    zorder = 5

    def __init__(self) -> None:
        super().__init__()
        self.words: list[Words] = []
        self.rules: list[tuple[float, float, float, float]] = []

    def write(self, text: str, x: float, y: float, size: float = 9.0, **style: Any) -> Words:
        """Add words."""
        self.words.append(Words(text, x, y, size, **style))
        return self.words[-1]

    def frame(self, left: float, bottom: float, right: float, top: float) -> None:
        """Add the four rules of a rectangle."""
        self.rules += [(left, y, right, y) for y in (bottom, top)]
        self.rules += [(x, bottom, x, top) for x in (left, right)]

    def box(self) -> Floats:
        """Return the left, bottom, right and top of all that there is."""
        corners = np.reshape([*self.rules, *(x.box() for x in self.words), (0,) * 4], (-1, 2))
        return np.concatenate([corners.min(axis=0), corners.max(axis=0)])

    def draw(self, renderer: Any) -> None:
        to_device, pen = self.get_transform().get_affine(), renderer.new_gc()
        if self.rules:
            pen.set_linewidth(0.6)
            pen.set_capstyle("projecting")
            codes = np.tile([Path.MOVETO, Path.LINETO], len(self.rules))
            pen.set_snap(True)
            renderer.draw_path(pen, Path(np.reshape(self.rules, (-1, 2)), codes), to_device)
        pen.set_linewidth(0)
        pen.set_snap(False)
        (scale, _, x0), (_, _, y0), _ = to_device.get_matrix()
        for words in self.words:
            pen.set_foreground(colour := to_rgba(words.colour), isRGBA=True)
            if words.backed:
                backing = BboxTransformTo(Bbox.from_extents(*words.box())) + to_device
                renderer.draw_path(pen, Path.unit_rectangle(), backing, (1, 1, 1, 1))
            size = scale * words.size
            cos, sin = (0, size) if words.turned else (size, 0)
            for piece, *at in words.pieces():
                x, y = x0 + scale * at[0], y0 + scale * at[1]
                if isinstance(piece, str) and not isinstance(renderer, RendererAgg):
                    # In a PDF it stays text, which can be searched and copied.
                    renderer.draw_text(pen, x, y, piece, _font(words.size), 90 * words.turned)
                else:
                    path = _outline(piece) if isinstance(piece, str) else piece
                    place = Affine2D.from_values(cos, sin, -sin, cos, x, y)
                    renderer.draw_path(pen, path, place, colour)
        pen.restore()


@cache
def _font(size: float) -> FontProperties:
    return FontProperties(size=size)
