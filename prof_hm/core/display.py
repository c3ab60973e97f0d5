"""How a result shows itself: a line at the prompt, and a table when printed or in a notebook."""

import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from itertools import zip_longest

Rows = Sequence[Sequence[object]]
"""A table whose first row holds the column headings."""

WIDTH = 100  # of a printed table
_NARROWEST = 24  # to which a column of sentences is folded; a value with its error stays whole
_MOST_ROWS = 60  # about a screen; the result's fields hold the rest


def cells_of(rows: Rows, digits: str) -> list[list[str]]:
    """Turn a table into text, with this format for the floats."""
    return [[format(x, digits) if isinstance(x, float) else str(x) for x in row] for row in rows]


def padded(cells: Sequence[Sequence[str]]) -> list[list[str]]:
    """Give each column one width."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in cells]


def column_blocks(widths: Sequence[float], room: float) -> list[list[int]]:
    """Deal the columns into blocks that fit the room. Each starts with the first column."""
    blocks = [[0]]
    for i in range(1, len(widths)):
        if blocks[-1][1:] and sum(widths[k] for k in (*blocks[-1], i)) > room:
            blocks.append([0])
        blocks[-1].append(i)
    return blocks


def table_lines(cells: Sequence[Sequence[str]], room: int = WIDTH) -> Iterator[tuple[bool, str]]:
    """Yield each line of a table, after whether it is a heading.

    A table that is too wide has its headings folded, then its sentences, and then goes on in
    further blocks. No word is ever cut.
    """
    columns = list(zip(*cells, strict=True))
    if not columns:
        return
    words = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    body = [max(map(len, column[1:]), default=0) for column in columns]
    for most in range(room, _NARROWEST - 1, -1):
        widths = [max(word, min(cell, most)) for word, cell in zip(words, body, strict=True)]
        if (spare := room + 2 - sum(widths) - 2 * len(widths)) >= 0:
            break
    for i, heading in enumerate(cells[0]):
        if 0 < (more := len(heading) - widths[i]) <= spare:
            widths[i], spare = len(heading), spare - more
    for block in column_blocks([width + 2 for width in widths], room + 2):
        for number, row in enumerate(cells):
            for line in zip_longest(*(_folded(row[i], widths[i]) for i in block), fillvalue=""):
                yield (
                    not number,
                    "  ".join(map(str.ljust, line, (widths[i] for i in block))).rstrip(),
                )


def _folded(text: str, width: int) -> list[str]:
    return [text] if len(text) <= width else textwrap.wrap(text, width, break_on_hyphens=False)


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
        lines = (line for _, line in table_lines(self._cells()))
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
