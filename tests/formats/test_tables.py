import csv
import io
import string
import subprocess
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from helpers import write
from markdown_it import MarkdownIt

from prof_hm.formats.tables import Measured, Table, fixed, latex, latex_document

NAMES = [
    "P_QQ1_by_P_QQ0",
    "MultipartonInteractions:pT0Ref",
    "ALPHAS(MZ)",
    "[mur0.5]",
    "*a* _b_ __c__ `d` ~~e~~ <b>f</b> [g](h) &amp; $x$ a|b",
    r"\input{none} \end{tabular} ^^M 5% #1",
    'α_s Λ Müller 中 --- !` "q"',
    "=SUM(A1)",
    string.punctuation[:16],
    string.punctuation[16:],
]


def named():
    rows = [[name, Measured(-0.5, 0.25, ("on a bound",)), "x"] for name in NAMES]
    return Table(f"Of {' '.join(NAMES)}.", ["Name", *NAMES[4:6]], rows)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.138075, 0.00168, "0.1381 ± 0.0017"),
        (0.795282, 0.0996, "0.80 ± 0.10"),
        (-0.0004, 0.59, "0.00 ± 0.59"),
        (12345.6, 234.0, "12350 ± 230"),
        (-1.2345e-9, 5.67e-11, "(-1.234 ± 0.057)e-9"),
        (2.5e12, 0, "2.5e12"),
        (2, 0, "2"),
        (0.0546178, 0, "0.0546178"),
    ],
)
def test_a_value_is_rounded_to_two_digits_of_its_error(value, error, text):
    assert Table("", ["x"], [[Measured(value, error)]]).texts()[1] == [text]


def test_rounding_keeps_every_value_within_a_twentieth_of_its_error():
    rng = np.random.default_rng(0)
    errors = 10 ** rng.uniform(-12, 12, 300)
    values = errors * rng.normal(size=300) * 10 ** rng.uniform(-2, 6, 300)
    table = Table("", ["x"], [[Measured(*pair)] for pair in zip(values, errors, strict=True)])
    found = np.loadtxt(io.StringIO(table.csv()), delimiter=",", skiprows=1)
    assert (np.abs(found.T - [values, errors]) <= 0.0501 * errors).all()


def test_names_stay_text_in_markdown():
    tokens = MarkdownIt("js-default", {"html": True}).parse(named().markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in cells for part in parts} == {"text"}
    caption, *texts = ("".join(part.content for part in parts) for parts in cells)
    assert caption == f"{named().caption} (a) On a bound."
    assert texts == ["Name", *NAMES[4:6], *(x for n in NAMES for x in (n, "-0.50 ± 0.25 (a)", "x"))]


def test_names_stay_text_in_csv_and_numbers_stay_numbers():
    _, *rows = csv.reader(io.StringIO(named().csv()))
    assert [row[0] for row in rows] == [name.replace("=SUM", "'=SUM") for name in NAMES]
    assert rows[0][1:] == ["-0.50", "0.25", "on a bound", "x"]


def test_tex_sets_every_name_as_text_and_every_table_within_the_page(pdflatex):
    names = [f"MultipartonInteractions:pT0Ref{i}" for i in range(23)]
    paths = [f"/PDG_HADRON_MULTIPLICITIES/d{i}-x01-y03" for i in range(300)]
    tables = {
        "wide": Table("W", ["P", *names], [[n, *[fixed(-0.88, 2)] * 23] for n in names], True),
        "long": Table("L", ["H", *names[:9]], [[p, *[Decimal("1045.1")] * 9] for p in paths]),
        "tiny": Table("T", ["P", "This tune"], [["a", Measured(-1e-9, 1e-11, ("held",))]]),
        "names": named(),
    }
    for name, table in tables.items():
        write(f"{name}.tex", table.latex(name))
    write("box.tex", f"\\showoutput\\noindent {latex(NAMES[5])}\n")
    write("all.tex", latex_document([*tables, "box"]))
    done = subprocess.run([pdflatex, "-halt-on-error", "all"], capture_output=True, input=b"")
    log = Path("all.log").read_text("latin-1")
    assert done.returncode == 0, log[-2000:]
    assert "Overfull" not in log.partition("names.tex")[0]
    assert not any(word in log for word in ("too large", "Missing character"))
    letters = "".join(x[-1] for x in log.splitlines() if "/cmr/m/n/10 " in x and x[-2] == " ")
    assert "inputnoneendtabular^^M5%#1" in letters
