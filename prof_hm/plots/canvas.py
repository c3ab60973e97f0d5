"""The look of every figure, and how one is saved."""

import io
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from prof_hm.core.arrays import Floats
from prof_hm.core.binning import Axis
from prof_hm.core.parallel import parallel_map
from prof_hm.formats.files import Content
from prof_hm.formats.outputs import Result
from prof_hm.plots.sheet import Sheet

Drawing = Callable[[], Figure]

# Okabe and Ito's colours, which stay apart under the common forms of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN, RED = COLOURS[:4]
GREY = "#999999"
MARKERS = "osD^v"
DASHES = ("-", "--", ":", "-.")
_LONGEST_LABEL = 44


def legend_label(text: str) -> str:
    """Return a user's label for a legend, which would leave out one that starts with ``_``. Of a
    long one, usually a path, the end is kept."""
    text = f"…{text[-_LONGEST_LABEL:]}" if len(text) > _LONGEST_LABEL + 1 else text
    return " " * text.startswith("_") + text


def look(number: int, dashed: int = 0) -> tuple[str, str]:
    """Return a colour and a dash for one of any number of lines. Black is left for the data."""
    turn, k = divmod(number, len(COLOURS) - 1)
    return COLOURS[k], DASHES[(2 * turn + dashed) % len(DASHES)]


def shade(number: int) -> tuple[float, ...]:
    """Return a colour for one of any number of bars. Each turn through the colours is paler."""
    turn, k = divmod(number, len(COLOURS))
    return tuple(1 - (1 - x) / (1 + 1.5 * turn) for x in to_rgb(COLOURS[k]))


def render(figure: Figure, kind: str, dpi: int = 130) -> bytes:
    """Return a figure as ``pdf`` or ``png``; the same figure gives the same bytes."""
    data = io.BytesIO()
    with warnings.catch_warnings():
        # A rare letter spoils a label, which is no reason to alarm anybody.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if isinstance(figure, Sheet):
            figure.finish()
        figure.set_dpi(dpi)
        # Unlike savefig, this takes no margins or colours from a user's matplotlibrc.
        canvas: Any = (FigureCanvasPdf if kind == "pdf" else FigureCanvasAgg)(figure)
        if kind == "pdf":
            canvas.print_pdf(data, metadata={"CreationDate": None})
        else:
            canvas.print_png(data, pil_kwargs={"compress_level": 3})
    return data.getvalue()


def rendered(drawings: Mapping[str, Drawing], jobs: int | None = None) -> dict[str, bytes]:
    """Draw figures, each in the format that its name ends in."""

    def one(name: str) -> bytes:
        return render(drawings[name](), name.rpartition(".")[2])

    return dict(zip(drawings, parallel_map(one, list(drawings), jobs), strict=True))


def write_drawn(
    place: Result, files: Mapping[str, Content], drawings: Mapping[str, Drawing]
) -> None:
    """Write a result with its figures, which are drawn only once their place is sure."""
    place.check([*files, *drawings])
    place.write({**files, **rendered(drawings)})


def drawn_edges(axis: Axis) -> tuple[Floats, Floats]:
    """Return edges to draw by: a discrete or open-ended bin gets a width like its neighbours'."""
    low, high = axis.finite_edges()
    gaps = np.diff(np.unique(low))
    half = (gaps.min() if gaps.size else 1.0) / 2 * (low == high)
    return low - half, high + half


def steps(axis: Axis, *values: Floats) -> tuple[Floats, ...]:
    """Return x and each y for a step line, broken where the bins leave a gap."""
    low, high = drawn_edges(axis)
    joined = np.isclose(high, np.append(low[1:], high[-1]), rtol=1e-5)
    x = np.column_stack([low, high, np.where(joined, high, np.nan)]).ravel()
    return x, *(np.column_stack([y, y, np.where(joined, y, np.nan)]).ravel() for y in values)
