import gzip

import numpy as np
import pytest
from helpers import ROOT, estimate, run_in, write
from numpy.testing import assert_allclose, assert_array_equal

import prof_hm
from prof_hm import Axis, Histogram, InputError, read_histograms
from prof_hm.core.pairing import pair_bins


def one(text):
    (histogram,) = read_histograms(write("a.yoda", text)).histograms.values()
    return histogram


OLD_HISTO = """# BEGIN YODA_HISTO1D /A/h

Path=/A/h
Title=x = 3

Total Total 1 1 1 1 1
Underflow Underflow 9 9 9 9 9
0 2 8 16 0 0 4
3 4 3 9 0 0 1
# END YODA_HISTO1D
"""


@pytest.mark.parametrize(
    "change", [str, lambda t: t.replace("# ", ""), lambda t: "\ufeff" + t.replace("\n", "\r\n")]
)
def test_old_histogram_with_a_gap_is_a_density(change):
    h = one(change(OLD_HISTO))
    assert_array_equal(
        [h.axis.low, h.axis.high, h.value, h.error], [[0, 3], [2, 4], [4, 3], [2, 3]]
    )


@pytest.mark.parametrize("version", [2, 3])
def test_profile_gives_the_mean_and_its_standard_error(version):
    y = np.array([1.0, 2.0, 6.0])
    rows = [f"3 3 0 0 {y.sum()} {y @ y} 3", "1 1 0 0 5 25 1", "0 0 0 0 0 0 0"]
    if version == 2:
        body = "\n".join(f"{i} {i + 1} {row}" for i, row in enumerate(rows))
    else:
        body = "Edges(A1): [0, 1, 2, 3]\n" + "\n".join([rows[2], *rows, rows[2]])
    h = one(
        f"BEGIN YODA_PROFILE1D_V{version} /A/p\nPath: /A/p\n---\n{body}\nEND "
        f"YODA_PROFILE1D_V{version}\n"
    )
    assert_allclose(h.value, [3, 5, np.nan])
    assert_allclose(h.error, [y.std(ddof=1) / np.sqrt(3), np.nan, np.nan])


@pytest.mark.parametrize(
    ("labels", "row", "down", "up"),
    [
        (("a", "b"), "1 -3 3 2 4", 3, 5),
        (("a", "b"), "1 3 -4 --- ---", 4, 3),
        (("a", "b"), "1 0 3 -4 0", 4, 3),
        (("a", "b"), "1 3 3 4 4", 5, 5),
        (("", "b"), "1 -1 1 -4 4", 1, 1),
        (("", "b"), "1 --- --- -4 4", 4, 4),
        (("a",), "1 nan nan", np.nan, np.nan),
    ],
)
def test_error_sources_add_by_side_and_are_kept(labels, row, down, up):
    h = one(estimate("/A/h", [0, 1], [row], labels))
    assert_allclose([h.down[0], h.up[0]], [down, up])
    assert tuple(h.sources) == labels


def test_labels_and_masks():
    labels = ['a, "b"', "π: 1", "3"]
    text = estimate(
        "/A/h", labels, ["1 -1 1"] * 3, extra="MaskedBins: [2]\n", kind="BINNEDESTIMATE<S>"
    )
    h = one(text.replace("\\u03c0", "π"))
    assert h.axis.labels == tuple(labels)
    assert_array_equal(h.value, [1, np.nan, 1])


def test_error_breakdown_over_several_lines():
    h = one(
        "BEGIN YODA_SCATTER2D_V2 /A/s\nErrorBreakdown: {0: {stat: {dn: -3, up: 3}, 'sys,a "
        "b': {dn: -4,\n"
        "      up: 4}}, 1: {stat: {up: 1, dn: -2}}}\n\nPath: /A/s\n---\n1 1 1 7 5 5\n3 1 1 8 "
        "2 1\nEND YODA_SCATTER2D_V2\n"
    )
    assert_array_equal(h.error, [5, 1.5])
    assert_array_equal(h.sources["stat"], [[-3, 3], [-2, 1]])
    assert_array_equal(h.sources["sys,a b"], [[-4, 4], [np.nan, np.nan]])


def test_unwanted_objects_are_not_parsed_and_2d_ones_are_listed():
    broken = "BEGIN YODA_HISTO1D_V3 {}\nnonsense\nEND YODA_HISTO1D_V3\n"
    text = "".join(map(broken.format, ["/RAW/A/h", "/TMP/x", "/A/_aux[v]"]))
    text += broken.replace("1D", "2D").format("/A/map") + estimate("/RAWDATA/h", [0, 1], ["1 -1 1"])
    contents = read_histograms(write("a.yoda", text))
    assert list(contents.histograms) == ["/RAWDATA/h"]
    assert [note.name for note in contents.notes] == ["/A/map"]


def test_every_cut_inside_an_object_is_named():
    first = estimate("/A/g", [0, 1], ["1 -1 1"])
    text = first + estimate("/A/h", [0, 1, 2], ["1 -1 1", "2 -1 1"])
    for end in range(len(first) + 1, text.rindex("_V3")):
        with pytest.raises(InputError, match=r"cut\.yoda"):
            read_histograms(write("cut.yoda", text[:end]))
    with pytest.raises(InputError, match=r"cut\.yoda\.gz: truncated"):
        read_histograms(write("cut.yoda.gz", gzip.compress(text.encode())[:-9]))


@pytest.mark.parametrize("rows", [["1 -1 1"], ["1 -1", "1 -1 1"], ["1,5 -1 1", "1 -1 1"]])
def test_corrupt_rows_are_refused(rows):
    with pytest.raises(InputError, match=r"a\.yoda: /A/h is corrupt"):
        one(estimate("/A/h", [0, 1, 2], rows))


@pytest.mark.parametrize("seed", range(10))
def test_written_histograms_read_back_equal(seed):
    rng = np.random.default_rng(seed)
    n, scale = rng.integers(1, 30), 10.0 ** rng.integers(-12, 12)
    edges, at = np.sort(rng.normal(size=n + 1)) * scale, np.arange(1.0, n + 1)
    axis = (
        Axis("/A:x=1/h", edges[:-1], edges[1:])
        if seed % 2
        else Axis("/A/h", at, at, tuple(f'π "{i}"' for i in at))
    )
    h = Histogram(axis, *rng.random((3, n)) / scale)
    prof_hm.write_yoda({h.path: h}, "a.yoda.gz")
    back = read_histograms("a.yoda.gz").histograms[h.path]
    assert_allclose([back.value, back.down, back.up], [h.value, h.down, h.up], rtol=1e-11)
    assert back.axis.labels == axis.labels
    assert_array_equal(pair_bins(axis, back.axis), np.arange(n))


def test_reader_agrees_with_yoda_on_all_of_rivets_data(professor, rivet):
    printed = run_in(professor, "python", ROOT / "tests/against_yoda.py", rivet / "share/Rivet")
    assert "1954 files" in printed
    assert "\n0 differences" in printed


def test_yoda_opens_all_that_we_write(professor, demo):
    files = sorted(demo.glob("*.yoda")) + sorted(demo.glob("[tvm]*/*.yoda"))
    code = (
        "import sys, yoda\nfor f in sys.argv[1:]: print(sum(p.y() for s in yoda.read(f).values() "
        "for p in s.points()))"
    )
    theirs = np.array(run_in(professor, "python", "-c", code, *files).split(), float)
    assert len(files) == 28
    assert_allclose(
        theirs, [sum(h.value.sum() for h in read_histograms(f).histograms.values()) for f in files]
    )


def test_public_files_are_read_or_refused_by_name(public_files):
    files = list(public_files.rglob("*.yoda*"))
    assert all(read_histograms(file).histograms for file in files)
    tuning = public_files / "tuning"
    assert all(prof_hm.load_weights(file).lines for file in tuning.glob("*.txt"))
    assert len(prof_hm.load_weights(tuning / "apprentice_weights.txt").notes) == 3
    assert prof_hm.read_parameters(tuning / "params_colon_names.dat")["StringZ:aLund"] == 0.2
