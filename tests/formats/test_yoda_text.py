import numpy as np
import pytest
from helpers import run_in, write

from prof_hm import read_histograms
from prof_hm.formats import yoda_objects
from prof_hm.formats.contents import Contents

CLEAN = (
    "BEGIN YODA_SCATTER2D_V2 /A/h\nPath: /A/h\nType: Scatter2D\n---\n"
    "1 1 1 7 2 2\n3 1 1 8 2 2\nEND YODA_SCATTER2D_V2\n\n"
)
# Each gives the text to replace, its replacement, and what is then listed.
BLEMISHES = [
    ("V2 /A/h", "V2 /A/other", "Path is used"),
    ("V2 /A/h", "V2", ""),
    ("Path: /A/h\n", "", ""),
    ("Path: /A/h", "Path: '/A/h'", ""),
    ("Path: /A/h", "Title: x\nPath:   /A/h  ", ""),
    ("BEGIN YODA", "BEGIN  YODA", ""),
    ("END YODA_SCATTER2D", "END YODA_SCATTER3D", "another type"),
    ("8 2 2", "8 2 2 # last", ""),
    ("8 2 2", "8 2 2 0", "last column"),
    ("V2\n\n", "V2\nJob finished\n", "outside any object"),
    ("BEGIN", CLEAN.replace(" 7 ", " 9 ") + "BEGIN", "the last is used"),
    ("Type", "ErrorBreakdown: {0: {a: {dn: x, up: 1}}}\nType", "ErrorBreakdown"),
]


@pytest.mark.parametrize(("old", "new", "listed"), BLEMISHES)
def test_a_blemish_changes_nothing_and_is_listed(old, new, listed):
    contents = read_histograms(write("a.yoda", CLEAN.replace(old, new)))
    assert {p: h.value.tolist() for p, h in contents.histograms.items()} == {"/A/h": [7, 8]}
    assert [listed in note.reason for note in contents.notes] == [True] * bool(listed)


def test_yoda_reads_the_blemished_files_alike(professor):
    accepted = [b[:2] for b in BLEMISHES if "outside" not in b[2]]
    files = [write(f"{i}.yoda", CLEAN.replace(*change)) for i, change in enumerate(accepted)]
    code = (
        "import sys, yoda\nfor f in sys.argv[1:]: "
        "print({p: [x.y() for x in s.points()] for p, s in yoda.read(f).items()})"
    )
    printed = run_in(professor, "python", "-c", code, *files)
    assert printed.splitlines() == ["{'/A/h': [7.0, 8.0]}"] * len(files)


def test_the_path_line_decides_what_is_wanted():
    swapped = CLEAN.replace("V2 /A/h", "V2 /A/g") + CLEAN.replace(": /A/h", ": /A/g")
    contents = read_histograms(write("a.yoda", swapped.replace(" 7 ", " 5 ", 1)), "/A/h".__eq__)
    assert (contents.histograms["/A/h"].value[0], contents.skipped) == (5, ["/A/g"])


def test_the_quick_way_for_usual_estimates_reads_what_the_general_way_does(monkeypatch):
    rng, usual, quick = np.random.default_rng(0), yoda_objects._usual, []
    odd = ["---", "nan", "inf", "-inf", "0", "1e999", "x", "", "3 4", "# 1", "-2.5", "\n", "1_0"]

    def read(name, body, way):
        monkeypatch.setattr(yoda_objects, "_usual", way)
        contents = Contents("f")
        with np.errstate(invalid="ignore"):
            yoda_objects.add_object(contents, name, "/h", body)
        found = [
            (h.axis.key, h.value, h.down, h.up, h.sources) for h in contents.histograms.values()
        ]
        return repr((found, contents.faults, contents.notes))

    for _ in range(400):
        name = rng.choice(["ESTIMATE1D_V3", "BINNEDESTIMATE<I>_V3"])
        rows = np.array(
            [[f"{x:e}", f"{-x / 9:e}", f"{x / 9:e}"] for x in rng.random(4) + 1], object
        )
        for _ in range(rng.integers(3)):
            rows[rng.integers(4), rng.integers(3)] = str(rng.choice(odd))
        table = "".join("\t".join(row) + "\t\n" for row in rows[rng.random(4) < 0.95])
        body = f'\nPath: /h\n---\nEdges(A1): [1, 2, 3]\nErrorLabels: ["stats"]\n# value\n{table}'
        both = (lambda *x: quick.append(usual(*x)) or quick[-1]), lambda *x: None
        assert read(name, body, both[0]) == read(name, body, both[1])
    assert 100 < sum(found is not None for found in quick) < 300
