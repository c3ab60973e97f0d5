"""How a result shows itself: a line at the prompt, and a table when printed or in a notebook."""

from collections.abc import Sequence
from html import escape

Rows = Sequence[Sequence[object]]
"""A table whose first row holds the column headings."""

_MOST_ROWS = 60  # about a screen; the result's fields hold the rest


def cells_of(rows: Rows, digits: str) -> list[list[str]]:
    """Turn a table into text, with this format for the floats."""
    return [[format(x, digits) if isinstance(x, float) else str(x) for x in row] for row in rows]


def padded(cells: Sequence[Sequence[str]]) -> list[list[str]]:
    """Give each column one width."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in cells]


class Shown:
    """A base for results. A subclass gives `_headline`, and `_rows` if it has a table."""

    def __init_subclass__(cls) -> None:
        # A dataclass writes a repr of all its fields unless the class itself has one.
        cls.__repr__ = Shown.__repr__  # type: ignore[method-assign]

    def _headline(self) -> str:
        raise NotImplementedError

    def _rows(self) -> Rows:
        return []

    def _cells(self) -> list[list[str]]:
        rows = self._rows()
        cells = cells_of(rows[: _MOST_ROWS + 1], ".6g")
        if hidden := len(rows) - len(cells):
            cells.append([f"and {hidden} more", *[""] * (len(cells[0]) - 1)])
        return cells

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._headline()}>"

    def __str__(self) -> str:
        lines = ("  ".join(row).rstrip() for row in padded(self._cells()))
        return "\n".join([f"{type(self).__name__}: {self._headline()}", *lines])

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{escape(x)}</{tag}>" for x in row)
            for i, row in enumerate(self._cells())
            for tag in ["td" if i else "th"]
        )
        caption = escape(f"{type(self).__name__}: {self._headline()}")
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        plain = "tex2jax_ignore mathjax_ignore"  # a name between dollar signs is not a formula
        return f'<table class="{plain}"><caption>{caption}</caption>{body}</table>'
