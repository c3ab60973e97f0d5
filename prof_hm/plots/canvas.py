"""The look of every figure, and how one is saved."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from prof_hm.core.arrays import Floats
from prof_hm.core.binning import Axis
from prof_hm.core.parallel import parallel_map
from prof_hm.formats.files import Content
from prof_hm.formats.outputs import Result

Drawing = Callable[[], Figure]

# Okabe and Ito's colours, which stay apart under the common forms of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, ORANGE, GREEN, RED = COLOURS[:4]
DASHES = ("-", "--", ":", "-.")
_LONGEST_LABEL = 44


def canvas(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.5, 4.0), **grid: Any
) -> tuple[Figure, Any]:
    """Return a figure and its axes."""
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, **grid)


def literal(text: str) -> str:
    """Keep a user's name from being read as mathtext."""
    return text.replace("$", r"\$")


def legend_label(text: str) -> str:
    """Return a user's label for a legend, which would leave out one that starts with ``_``. Of a
    long one, usually a path, the end is kept."""
    text = f"…{text[-_LONGEST_LABEL:]}" if len(text) > _LONGEST_LABEL + 1 else text
    return " " * text.startswith("_") + literal(text)


def look(number: int, dashed: int = 0) -> tuple[str, str]:
    """Return a colour and a dash for one of any number of lines. Black is left for the data."""
    turn, k = divmod(number, len(COLOURS) - 1)
    return COLOURS[k], DASHES[(2 * turn + dashed) % len(DASHES)]


def render(figure: Figure, kind: str, dpi: int = 130) -> bytes:
    """Return a figure as ``pdf`` or ``png``; the same figure gives the same bytes."""
    data = io.BytesIO()
    with matplotlib.rc_context({"text.usetex": False}), warnings.catch_warnings():
        # Very long names and rare letters spoil a label, which is no reason to alarm anybody.
        warnings.filterwarnings("ignore", "constrained_layout not applied|Glyph .* missing")
        undated = {"CreationDate": None} if kind == "pdf" else None
        figure.savefig(data, format=kind, dpi=dpi, metadata=undated)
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


def label_bins(plot: Any, axis: Axis) -> None:
    """Write a discrete axis's labels under its bins."""
    if axis.labels and len(axis) <= 30:
        turn = 60 if sum(map(len, axis.labels)) > 40 else 0
        plot.set_xticks(axis.low, [literal(label[:24]) for label in axis.labels], rotation=turn)


def mathtext(label: str) -> str:
    """Return a Rivet label as mathtext if that can draw it, and as plain text if not."""
    text = re.sub(r"\\(text|textrm|mbox)\b", r"\\mathrm", label)
    text = re.sub(r"\\([GMT]eV)\b", r"\\mathrm{\1}", text).replace(r"\pT", r"p_\mathrm{T}")
    text = re.sub(r"\\([lg])e\b", r"\\\1eq", text).replace("\\newline", "\n").replace("~", " ")
    try:
        if len(text) > 300:
            raise ValueError
        for line in filter(is_math_text, text.split("\n")):
            MathTextParser("path").parse(line)
    except (ValueError, RecursionError):
        return re.sub(r"[$\\{}]", "", label)[:120]
    return text
