"""A figure whose plots have a given size, and which grows to hold their labels and its key.

So no name is too long for a figure. matplotlib draws what lies inside the frames. Its ticks,
legends and layout engines take several times as long as that, and `Ink` does their work.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, ScaledTranslation

from prof_hm.core.arrays import Floats
from prof_hm.plots.lettering import LINE, Ink, TeX, shortened, width_of, wrapped
from prof_hm.plots.pixels import Pixels
from prof_hm.plots.ticks import Ticks, linear_ticks, log_ticks

TICK, SMALL, NORMAL = 3.0, 8.0, 9.5  # points
MOST_ROWS = 60  # that one page shows legibly
ROW = 0.155  # inches, for a row that has a name
_EDGE, _BETWEEN, _SWATCH, _LONGEST = 6.0, 8.0, 16.0, 76


class Plot(Axes):
    """Axes of a fixed ``size`` in points, with ``ink`` measured from their lower left corner.

    Scales, limits, labels and the title are set as usual, and the labels may be ``tex``. Ticks are
    round values, or what `name_ticks` gives. ``whole`` names the axes whose ticks are whole
    numbers, and ``bare`` those whose ticks have no text.
    """

    def __init__(self, figure: Figure, size: tuple[float, float], **shared: Any) -> None:
        super().__init__(figure, (0, 0, 1, 1), **shared)
        self.set_axis_off()
        super().set_title("", y=1)  # or its place is sought in every drawing
        self.size, self.ink = 72 * np.array(size), Ink()
        self.tex, self.framed, self.whole, self.bare = False, True, "", ""
        self._named: dict[str, tuple[Any, list[str], Sequence[str]]] = {}
        self._title = ""
        frame: Any = self.transAxes
        corner = ScaledTranslation(0, 0, frame)
        self.ink.set_transform(Affine2D().scale(1 / 72) + figure.dpi_scale_trans + corner)
        figure.add_artist(self.ink)

    def grid(self, *_: Any, **__: Any) -> None:
        """Draw no grid, and empty the axes' lists of ticks.

        New axes call this before they would make ticks, which are half of their cost. Only time
        rests on that, since matplotlib's own axes are never drawn.
        """
        for axis in (self.xaxis, self.yaxis):
            axis.majorTicks, axis.minorTicks = [], []

    def set_title(self, label: str, *_: Any, **__: Any) -> Any:
        self._title = label

    def name_ticks(
        self, axis: str, names: Iterable[str], at: Any = None, colours: Sequence[str] = ()
    ) -> None:
        """Name places on the ``x`` or ``y`` axis; or rows or columns, the first row on top."""
        texts = [shortened(name, _LONGEST) for name in names]
        self._named[axis] = np.arange(len(texts)) if at is None else at, texts, colours
        if at is None:
            self.set(**{f"{axis}lim": (-0.5, len(texts) - 0.5)[:: 1 if axis == "x" else -1]})

    def along(self, axis: str, values: Any) -> Floats:
        """Return where values of ``x`` or ``y`` lie, in points. The limits must be final."""
        k, own = "xy".index(axis), getattr(self, f"{axis}axis")
        ends = getattr(self, f"get_{axis}lim")()
        scaled = own.get_transform().transform(np.append(ends, values))
        return (scaled[2:] - scaled[0]) / (scaled[1] - scaled[0]) * self.size[k]

    def _ticks(self, axis: str) -> Ticks:
        if axis in self._named:
            return self._named[axis][:2]
        low, high = sorted(getattr(self, f"get_{axis}lim")())
        scale, length = getattr(self, f"get_{axis}scale")(), self.size["xy".index(axis)]
        for most in range(int(np.clip(length / (36 if axis == "x" else 20), 3, 8)), 1, -1):
            if scale == "log":
                values, texts = log_ticks(low, high, most)
            elif scale == "symlog" and high >= 5:  # which is linear from 0 to 1
                values, texts = log_ticks(1, high, most)
                values, texts = np.append(0, values), ["0", *texts]
            else:
                values, texts = linear_ticks(low, high, most, whole=axis in self.whole)
            if axis == "y" or not self._crowded(values, texts):
                break
        return values, texts

    def _crowded(self, values: Floats, texts: Sequence[str]) -> bool:
        widths = np.array([width_of(text, SMALL) for text in texts])
        places, widths = self.along("x", values)[widths > 0], widths[widths > 0]
        return bool((np.abs(np.diff(places)) < (widths[1:] + widths[:-1]) / 2 + 4).any())

    def bars(self, start: Any, end: Any, rows: Any = None, **style: Any) -> None:
        """Draw a level bar in each row, as one line that is ``lw`` thick."""
        y = np.arange(len(end)) if rows is None else rows
        points = (np.ravel(np.broadcast_arrays(*z, np.nan), "F") for z in ((start, end), (y, y)))
        self.plot(*points, solid_capstyle="butt", **style)

    def _image(self, image: Any, corners: Any, transform: Any) -> None:
        pixels = Pixels(image, corners)
        pixels.set_transform(transform)
        self.add_artist(pixels)

    def cells(
        self,
        table: Floats,
        cmap: Any,
        low: float | None = None,
        high: float | None = None,
        corners: Any = None,
    ) -> ScalarMappable:
        """Colour a table, whose first row is the lowest, and return the scale for `colour_bar`.

        It fills the plot, or what lies between two corners.
        """
        scale = ScalarMappable(Normalize(low, high), cmap)
        place = ([(0, 0), (1, 1)], self.transAxes) if corners is None else (corners, self.transData)
        self._image(scale.to_rgba(np.ma.masked_invalid(table), bytes=True), *place)
        return scale

    def dots(self, sets: Iterable[tuple[Floats, Floats, Any]], size: float) -> None:
        """Draw sets of very many points, each with its RGB colour, as one image whose pixels have
        this ``size``. The limits must be final."""
        width, height = np.ceil(self.size / size).astype(int)
        image = np.full((height, width, 4), (255, 255, 255, 0), np.uint8)
        for x, y, colour in sets:
            i, j = np.floor(
                [self.along("x", x), self.along("y", y)] / self.size[:, None] * [[width], [height]]
            )
            inside = (i >= 0) & (i < width) & (j >= 0) & (j < height)
            at, counts = np.unique((j * width + i)[inside].astype(np.intp), return_counts=True)
            image.reshape(-1, 4)[at, :3] = np.multiply(255, colour)
            image.reshape(-1, 4)[at, 3] = 255 * (1 - 0.4**counts)
        self._image(image, [(0, 0), (1, 1)], self.transAxes)

    def stripe(self) -> None:
        """Shade every other row, to lead the eye from a name to its values."""
        rows = np.arange(1, len(self._named["y"][0]), 2)
        style = {"lw": self.size[1] / len(self._named["y"][0]), "color": "0.95", "zorder": 0}
        self.bars(0, np.ones(len(rows)), rows, transform=self.get_yaxis_transform(), **style)

    def per_bin(self, label: str) -> None:
        """Make x a chi-square per bin: linear up to a line at 1, and logarithmic beyond."""
        self.axvline(1, color="black", lw=0.6)
        self.set_xscale("symlog", linthresh=1)
        self.set(xlabel=label, xlim=(0, 1.3 * max(self.dataLim.x1, 1)))
        self.stripe()

    def show_ranges(self, low: Floats, high: Floats) -> None:
        """Write beside each row the range that its scale from 0 to 1 stands for."""
        for a, b, y in zip(low, high, self.along("y", range(len(low))), strict=True):
            self.ink.write(f"{a:.3g} to {b:.3g}", self.size[0] + 6, y, SMALL, across=0)

    def colour_bar(self, scale: ScalarMappable, label: str, ticks: Ticks | None = None) -> None:
        """Draw the scale of `cells` to the right."""
        (low, high), top = scale.get_clim(), self.size[1]
        high = high if high > low else low + (abs(low) or 1.0)
        left, height = max(self.ink.box()[2], self.size[0]) + _BETWEEN, min(top, 220)
        colours = scale.get_cmap()(np.linspace(0, 1, 128)[:, None], bytes=True)
        self._image(colours, [(left, top - height), (left + 9, top)], self.ink.get_transform())
        self.ink.frame(left, top - height, left + 9, top)
        for value, text in zip(*(ticks or linear_ticks(low, high, 5)), strict=True):
            y = top - height * (high - value) / (high - low)
            self.ink.rules.append((left + 9, y, left + 9 + TICK, y))
            self.ink.write(text, left + 11 + TICK, y, SMALL, across=0)
        x, text = self.ink.box()[2] + 2, wrapped(label, NORMAL, max(height, 110))
        self.ink.write(text, x, top - height / 2, NORMAL, across=0, turned=True)

    def finish(self) -> None:
        """Add the frame, the ticks, the labels and the title."""
        ink, (width, height), kind = self.ink, self.size, TeX if self.tex else str
        if not self.framed:
            return
        ink.frame(0, 0, width, height)
        for axis, style in (("x", {"up": 1}), ("y", {"across": 1})):
            values, texts = self._ticks(axis)
            colours = self._named.get(axis, [()])[-1] or ["black"] * len(texts)
            turned = axis == "x" and self._crowded(values, texts)
            for at, text, colour in zip(self.along(axis, values), texts, colours, strict=True):
                length, gap = -TICK * (1 if text else 0.55), -TICK - 1.5
                ink.rules.append((at, 0, at, length) if axis == "x" else (0, at, length, at))
                if text and axis not in self.bare:
                    a, b = (at, gap) if axis == "x" else (gap, at)
                    ink.write(text, a, b, SMALL, turned=turned, colour=colour, **style)
        left, bottom, *_ = ink.box()
        if x := self.get_xlabel():
            ink.write(wrapped(kind(x), NORMAL, width + 30), width / 2, bottom - 1, NORMAL, up=1)
        if y := self.get_ylabel():
            text = wrapped(kind(y), NORMAL, height + 20)
            ink.write(text, min(left, -27) - 2, height / 2, NORMAL, across=1, turned=True)
        if self._title:
            ink.write(wrapped(self._title, SMALL, width), width / 2, height + 1, SMALL, up=0)


class Sheet(Figure):
    """A grid of ``plots`` with these widths and heights in inches, under ``headings`` and a key.

    The first heading is the title. Whatever is drawn with a ``label`` goes into the key. With
    ``share``, the plots of a column have one ``x`` axis, or those of a row one ``y`` axis.
    """

    def __init__(
        self,
        widths: Sequence[float],
        heights: Sequence[float],
        *headings: str,
        share: str = "",
        count: int | None = None,
    ) -> None:
        super().__init__(facecolor="white")
        self.set_layout_engine("none")
        self._gaps = _BETWEEN, _BETWEEN / (2 if share == "x" else 0.8)
        self.headings, self.ink = list(headings), Ink()
        self.plots: list[Any] = []
        self._columns, self._finished = len(widths), False
        for k in range(count or len(widths) * len(heights)):
            row, column = divmod(k, len(widths))
            first = {"x": column, "y": k - column}.get(share, k)
            shared = {f"share{share}": self.plots[first]} if first < k else {}
            self.plots.append(Plot(self, (widths[column], heights[row]), **shared))
            self.plots[-1].bare = share * (column > 0 if share == "y" else row < len(heights) - 1)
            self.add_axes(self.plots[-1])
        self.ink.set_transform(Affine2D().scale(1 / 72) + self.dpi_scale_trans)
        self.add_artist(self.ink)

    def key(self) -> dict[str, Any]:
        """Return the first artist of each label."""
        found: dict[str, Any] = {}
        for plot in self.plots:
            for artist, label in zip(*plot.get_legend_handles_labels(), strict=True):
                found.setdefault(label, artist[0] if isinstance(artist, Container) else artist)
        return found

    def _swatch(self, artist: Any, x: float, y: float) -> None:
        swatch: Line2D | Rectangle
        if isinstance(artist, Line2D):
            swatch = Line2D([x, x + _SWATCH / 2, x + _SWATCH], [y] * 3, markevery=[1])
            swatch.update_from(artist)
            swatch.set(lw=min(artist.get_linewidth(), 6), solid_capstyle="butt")
        else:
            face, edge = (np.ravel(c)[:4] for c in (artist.get_facecolor(), artist.get_edgecolor()))
            swatch = Rectangle((x, y - 3), _SWATCH, 6, lw=0, hatch=artist.get_hatch())
            swatch.set(**{k: tuple(c) or "none" for k, c in (("fc", face), ("ec", edge))})
        swatch.set(transform=self.ink.get_transform(), clip_on=False)
        self.add_artist(swatch)

    def _head(self, left: float, right: float, bottom: float) -> float:
        """Write the key and the headings above ``bottom``, and return their top."""
        lines: list[list[tuple[str, Any, float]]] = []
        x = np.inf
        for label, artist in self.key().items():
            room = _SWATCH + 4 + width_of(label, SMALL)
            if x + room > right:
                lines, x = [*lines, []], left
            lines[-1].append((label, artist, x))
            x += room + 10
        for line in lines[::-1]:
            for label, artist, x in line:
                self._swatch(artist, x, bottom + SMALL)
                self.ink.write(label, x + _SWATCH + 4, bottom + SMALL, SMALL, across=0)
            bottom += 1.1 * LINE * SMALL
        bottom += 3 * bool(lines)
        for k, text in reversed(list(enumerate(self.headings))):
            size, colour = (SMALL, "0.25") if k else (NORMAL + 1, "black")
            if text := wrapped(text, size, right - left):
                words = self.ink.write(text, left, bottom, size, across=0, up=0, colour=colour)
                bottom = words.box()[3]
        return bottom

    def finish(self) -> None:
        """Label and place the plots, and give the figure its size. Nothing is added after this."""
        if self._finished:
            return
        self._finished = True
        rows, columns = np.divmod(np.arange(len(self.plots)), self._columns)
        for plot in self.plots:
            plot.finish()
        boxes = np.array([plot.ink.box() for plot in self.plots])
        boxes[:, 2:] = np.maximum(boxes[:, 2:], [plot.size for plot in self.plots])
        origins, ends = [], []
        for k, lines in enumerate((columns, rows.max() - rows)):
            before, after = np.zeros((2, lines.max() + 1))
            np.maximum.at(before, lines, -boxes[:, k])
            np.maximum.at(after, lines, boxes[:, k + 2])
            edges = _EDGE + np.cumsum(before + after + self._gaps[k])
            origins.append((edges - after - self._gaps[k])[lines])
            ends.append(edges[-1] - self._gaps[k])
        right = max(ends[0] + _EDGE, 300.0)
        left = origins[0][0] if origins[0][0] < right / 4 else _EDGE
        top = self._head(left, right - _EDGE, ends[1] + 2) + _EDGE
        size = np.array([max(right, self.ink.box()[2] + _EDGE), top])
        self.set_size_inches(*size / 72)
        for plot, origin in zip(self.plots, np.transpose(origins), strict=True):
            plot.set_position((*origin / size, *plot.size / size))


def single(width: float, height: float, *headings: str) -> tuple[Sheet, Any]:
    """Return a sheet of one plot, and the plot."""
    sheet = Sheet([width], [height], *headings)
    return sheet, sheet.plots[0]


def listed(
    names: Sequence[str], widths: Sequence[float], *headings: str, row: float = ROW
) -> tuple[Sheet, Any]:
    """Return a sheet of plots side by side that have a row for each name, and the plots."""
    sheet = Sheet(widths, [max(row * len(names), 0.4)], *headings, share="y")
    for plot in sheet.plots:
        plot.name_ticks("y", names)
    return sheet, sheet.plots


def some_of(shown: int, count: int, which: str = "The worst") -> str:
    """Say how many histograms a figure has room for, unless it has them all."""
    return f"{which} {shown} of {count:,} histograms." * (shown < count)


def panels(count: int, columns: int, size: tuple[float, float], *headings: str) -> Sheet:
    """Return a sheet of equal plots, in up to so many columns."""
    columns = min(count, columns)
    return Sheet([size[0]] * columns, [size[1]] * -(-count // columns), *headings, count=count)
