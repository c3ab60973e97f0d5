"""Tables for a paper, as LaTeX, Markdown and CSV. Every name in one stays text.

The LaTeX needs no package. A table that is too wide or too long for a page goes on in further ones.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from string import ascii_lowercase

from prof_hm.core.display import column_blocks, padded
from prof_hm.formats.records import format_csv

_PLAIN = range(-5, 6)  # orders of magnitude that are written without a power of ten
_LONGEST_WORD = 24  # of a heading; a longer one is a path, and is broken
_MOST_ROWS = 45  # of small type on a page, under a caption
_PAGE, _LETTER, _CAPITAL, _GAP = 345.0, 4.4, 6.4, 7.0  # widths in points, for the article class
_SMALLER = 0.93  # the width of \scriptsize over that of \footnotesize
_MOST_FLOATS = 10  # in a row; LaTeX can hold back only a few dozen
_GREEK = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_LATEX = {
    **{c: f"\\{c}" for c in "&%#_{}"},
    "$": r"{\char36}",
    '"': r"{\ttfamily\char34}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": "${}^2$",
    "±": r"$\pm$",
}


@dataclass(frozen=True)
class Measured:
    """A value that is shown to the second digit of its ``error``. Without one it has so many
    ``places`` after the point, or else six digits. Its ``remarks`` become footnotes.
    """

    value: float
    error: float = 0.0
    remarks: tuple[str, ...] = ()
    places: int | None = None

    def rounded(self) -> list[Decimal]:
        """Return the value, and the error if it has one."""
        places = 1 - int(f"{self.error:.1e}".partition("e")[2]) if self.error else self.places
        if places is None:
            return [Decimal(f"{self.value:.6g}")]
        return [fixed(x, places) for x in (self.value, *filter(None, [self.error]))]

    def __str__(self) -> str:
        return _text(self, {}, False)


def fixed(value: float, decimals: int) -> Decimal:
    """Round to a place before or after the point, keeping trailing zeros."""
    return Decimal(round(value * 10.0**decimals)).scaleb(-decimals)


Cell = str | int | Decimal | Measured
"""Text, or a number that is written as it is, or a `Measured`."""


@dataclass(frozen=True)
class Table:
    """``rows`` under a ``header``. If ``numbered``, the columns are the rows' names again, and go
    by number where room is short."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numbered: bool = False

    def csv(self) -> str:
        """Return the table with a column for each value, error and remark."""
        columns: list[list[object]] = []
        for title, cells in zip(self.header, zip(*self.rows, strict=True), strict=True):
            parts = zip(*map(_fields, cells), strict=True)
            for ending, part in zip(("", " error", " remark"), parts, strict=True):
                if not ending or any(x != "" for x in part):
                    columns.append([title + ending, *part])
        return format_csv(zip(*columns, strict=True))

    def markdown(self) -> str:
        """Return the table in GitHub's dialect, after its caption."""
        head, *rows = padded([[_markdown(x).ljust(3) for x in row] for row in self.texts()])
        rule = ["-" * (len(x) - 1) + "-:"[i > 0] for i, x in enumerate(head)]
        lines = "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *rows))
        return f"{_markdown(self.legend())}\n\n{lines}"

    def latex(self, label: str) -> str:
        """Return one ``table`` environment, or as many as it takes to fit the page."""
        (titles, *texts), (_, *cells) = self.texts(), self.texts(latex=True)
        widths, header = [], []
        for i, (title, column) in enumerate(zip(titles, zip(*texts, strict=True), strict=True)):
            word = min(max(map(len, title.split()), default=1), _LONGEST_WORD)
            lines = textwrap.wrap(title, max(word, *map(len, column)))
            widths.append(_GAP + max(map(_width, (*lines, *column))))
            stacked = "\\\\".join(map(latex, lines))
            header.append(
                f"\\shortstack[{'lr'[i > 0]}]{{\\strut {stacked}}}" if lines[1:] else stacked
            )
        size = math.ceil(len(cells) / math.ceil(len(cells) / _MOST_ROWS))
        small = sum(widths) > _PAGE
        parts = [
            [
                " & ".join(row[i] for i in block) + " \\\\\n"
                for row in (header, *cells[k : k + size])
            ]
            for k in range(0, len(cells), size)
            for block in column_blocks(widths, _PAGE / _SMALLER if small else _PAGE)
        ]
        font = "\\scriptsize" if small else "\\footnotesize"
        text = ""
        for number, (head, *rows) in enumerate(parts):
            caption = f"\\caption{{{latex(self.legend())}}}\n\\label{{{label}}}"
            more = "Table~\\thetable, continued.\\par"
            text += (
                f"\\begin{{table}}[htbp]\n\\centering\n{more if number else caption}\n\\smallskip\n"
                f"{font}\n\\setlength{{\\tabcolsep}}{{3pt}}\n"
                f"\\begin{{tabular}}{{l{'r' * head.count(' & ')}}}\n"
                f"\\hline\n{head}\\hline\n{''.join(rows)}\\hline\n\\end{{tabular}}\n\\end{{table}}\n"
            ) + "\\clearpage\n" * ((number + 1) % _MOST_FLOATS == 0)
        return text

    def _marks(self) -> dict[str, str]:
        found = (r for row in self.rows for x in row if isinstance(x, Measured) for r in x.remarks)
        return dict(zip(dict.fromkeys(found), ascii_lowercase, strict=False))

    def legend(self) -> str:
        """Return the caption and the footnotes."""
        notes = (f"({mark}) {text[0].upper()}{text[1:]}." for text, mark in self._marks().items())
        return " ".join([self.caption, *notes])

    def texts(self, *, latex: bool = False) -> list[list[str]]:
        """Return the header and the rows as plain text, or as LaTeX."""
        header, rows, marks = self.header, self.rows, self._marks()
        if self.numbered:
            header = [header[0], *map(str, range(1, len(header)))]
            rows = [[f"{i} {name}", *rest] for i, (name, *rest) in enumerate(rows, 1)]
        return [[_text(x, marks, latex) for x in row] for row in (header, *rows)]


def _fields(cell: Cell) -> list[object]:
    if not isinstance(cell, Measured):
        return [cell, "", ""]
    return [*[*cell.rounded(), ""][:2], "; ".join(cell.remarks)]


def _text(cell: Cell, marks: dict[str, str], tex: bool) -> str:
    if isinstance(cell, str):
        return latex(cell) if tex else cell
    numbers = cell.rounded() if isinstance(cell, Measured) else [Decimal(cell)]
    power = max((x.adjusted() for x in numbers if x), default=0)
    power = 0 if power in _PLAIN else power
    text = (r" \pm " if tex else " ± ").join(f"{x.scaleb(-power):f}" for x in numbers)
    if power:
        text = f"({text})" if numbers[1:] else text
        text += rf" \times 10^{{{power}}}" if tex else f"e{power}"
    own = ",".join(sorted(marks[x] for x in cell.remarks)) if isinstance(cell, Measured) else ""
    if tex:
        return f"${text}$" + f"\\textsuperscript{{{own}}}" * bool(own)
    return text + f" ({own})" * bool(own)


def _width(text: str) -> float:
    text = re.sub(r"^-", "±", text)  # a minus is as wide
    return sum(_CAPITAL if c.isupper() or c in "±mw" else _LETTER for c in text)


def _markdown(text: str) -> str:
    """Escape what could be markup. An underscore inside a word never is."""
    line = "".join(c if c.isprintable() else " " for c in text)
    return re.sub(r"[\\`*\[\]<>|~$&#@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)", r"\\\g<0>", line)


def latex(text: str) -> str:
    """Return text that pdflatex prints as it is, with its default fonts."""
    found = "".join(_latex_letters(text)).replace("$$", "")
    # Braces part a ligature, and keep a line break from taking what follows as its option.
    return re.sub(r"(?<=-)(?=-)|(?<=')(?=')|(?<=[`!?])(?=`)|^(?= *[\[*])", "{}", found)


def _latex_letters(text: str) -> Iterator[str]:
    for c in unicodedata.normalize("NFC", text):
        words = unicodedata.name(c, "").replace("LAMDA", "LAMBDA").split()
        if c in _LATEX or " " <= c <= "~" or ("À" <= c <= "ÿ" and c not in "ÐÞðþ×÷"):
            yield _LATEX.get(c, c)
        elif "α" <= c <= "ω" and c not in "ος":
            yield f"$\\{words[-1].lower()}$"
        elif "Α" <= c <= "Ω" and words and words[-1].title() in _GREEK.split():
            yield f"$\\{words[-1].title()}$"
        else:
            yield " " if c.isspace() else f"(U+{ord(c):04X})"


def latex_document(files: Sequence[str]) -> str:
    """Return a document that shows the tables in these files."""
    inputs = "".join(f"\\input{{{name}}}\n\\clearpage\n" for name in files)
    return f"\\documentclass{{article}}\n\\begin{{document}}\n{inputs}\\end{{document}}\n"
