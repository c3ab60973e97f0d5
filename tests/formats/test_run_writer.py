"""What sample writes: whole numbers, a template's own bytes, and nothing over a user's file."""

import gzip
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, read_points, refusal, write

from prof_hm import InputError, Template, read_ranges
from prof_hm.formats.scan_records import read_declared

RANGES = "on 0 1 integer\nmode 4 0 1 choice  # with a gap\nx 0 2 continuous\n"
CARD = b"\xef\xbb\xbf! m\xfcller \xc3\xa9\r\nx = {x:.1f}\r\nold\rend\xff"


def everything(root="scan"):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("options", "slack"),
    [
        (["--sampler", "latin", "-n", 60], 0),
        (["--sampler", "grid", "-n", 5], 0),
        (["--sampler", "sobol", "-n", 128], 0.02),
        (["-n", 400, "--hsphere"], 0.07),  # three binomial deviations
        (["--sampler", "normal", "--normal-spec", "mean,cov,1", "-n", 400], 0.07),
    ],
)
def test_every_sampler_draws_allowed_values_evenly(options, slack):
    write("mean", "1 1 1"), write("cov", "0 0 0 0 0 0 0 0 .01")
    cli("sample", write("ranges", RANGES), *options)
    points = read_points("scan/points.dat")[1]
    assert len(np.unique(points, axis=0)) == len(points)
    for column, values in zip(points.T, ([0, 1], [0, 1, 4]), strict=False):
        found, counts = np.unique(column, return_counts=True)
        assert found.tolist() == values
        assert np.abs(counts / len(points) - 1 / len(values)).max() <= slack


def test_whole_numbers_have_no_point_and_ordinary_parameters_keep_theirs():
    card = write("card", "{on} {mode:d} {mode:02d} {2**mode:d} {mode+1} {mode:.1f} {x}")
    cli("sample", write("ranges", RANGES), "--sampler", "grid", "-n", 3, "-t", card)
    cli("sample", "--extend", "-t", write("more", card.read_text()))
    assert Path("scan/0017/params.dat").read_text() == "on 1\nmode 4\nx 2.000000e+00\n"
    assert Path("scan/points.dat").read_text().endswith("\n1 4 2.000000e+00 0017\n")
    for name in ("card", "more"):
        assert Path("scan/0017", name).read_text() == "1 4 04 16 5 4.0 2.0"
    assert read_declared("scan") == {"on": "integer", "mode": "choice", "x": "continuous"}
    cli("sample", write("r", "a 0 1\nb 0 2"), "-o", "plain", "--sampler", "grid", "-n", 3)
    assert Path("plain/0008/params.dat").read_text() == "a 1.000000e+00\nb 2\n"
    assert "declare its range" in refusal("sample", "ranges", "-t", write("bad", "{x:d}"))


@pytest.mark.parametrize(
    "ranges", ["A:b off on", "A:b Yes No", '{"A:b": [false, true]}', '{"A:b": ["on", "off"]}']
)
def test_a_switch_is_typed_and_written_in_words(ranges):
    card = write("card", "{A:b} {A:b:No|Yes} {1-A:b:a|b|c}{A:b:| --fast}")
    cli("sample", write("r", ranges), "--sampler", "grid", "-t", card)
    assert [p.read_text() for p in sorted(Path("scan").glob("*/card"))] == [
        "0 No b",
        "1 Yes a --fast",
    ]
    for field, cause in (("{A:b-1:a|b}", "the value is -1"), ("{A:b/2:a|b}", "no whole number")):
        assert cause in refusal("sample", "r", "-t", write("bad", field))


def test_long_whole_numbers_keep_every_digit():
    cli("sample", write("r", "id 123456789 987654321 choice"), "--sampler", "grid")
    assert Path("scan/0000/params.dat").read_text() == "id 123456789\n"


def test_json_ranges_say_what_text_ranges_say():
    text = write("r", "a 0 1 2\nn 2 5 8 Integer\nm 4 0 1 choice\nc 0 1 continuous")
    same = '{"a": [0, 1, 2], "n": [2, 5, 8, "integer"], "m": [4, 0, 1, "choice"], '
    assert read_ranges(write("j", same + '"c": [0, 1, "continuous"]}')) == read_ranges(text)
    cli("sample", "j", "-n", 4, "--sampler", "latin", "--overlap-fraction", 0.1)
    points = read_points("scan/points.dat")[1]
    assert Counter(points[:, 1].tolist()) == dict.fromkeys(range(2, 9), 2) | {5: 4}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n 0 2.5 integer", "has 2.5"),
        ("n 0 1e9 integer", "limit of 10,000"),
        ("n 0 3 int", "one of integer"),
        ("n 1 9 integer log(x)", "one of integer"),
        ('{"n": [0, 3, "integr"]}', "did you mean integer"),
        ('{"n": [0, "integer"]}', "no number"),
        ('{"n": [0, 2, 1]}', "must rise"),
        ('{"n": [0, "m", 1], "m": [0, 1]}', "not a number"),
    ],
)
def test_bad_declarations_are_explained(text, cause):
    with pytest.raises(InputError, match=f"^r.*{cause}"):
        read_ranges(write("r", text))


def test_templates_keep_their_bytes():
    write("packed.gz", gzip.compress(CARD))
    cli("sample", write("r", "x 2 2"), "-n", 1, "-t", write("card", CARD), "-t", "packed.gz")
    write("scan/0000/out.yoda", "")
    cli("sample", "--extend", "-t", "card", "-t", write("more", CARD))
    found = [Path("scan/0000", name).read_bytes() for name in ("card", "more", "packed.gz")]
    assert {*found[:2], gzip.decompress(found[2])} == {CARD.replace(b"{x:.1f}", b"2.0")}
    told = cli("sample", "r", "-n", 1, "-t", "card", "-t", write("job", "#!/bin/sh\r\n")).output
    assert "card: starts with a byte-order mark" in told
    assert "job: is a script with Windows" in told
    assert "bad:1" in refusal("sample", "r", "-t", write("bad", b"{\xfc}"))


@pytest.mark.parametrize("seed", range(20))
def test_any_bytes_pass_and_the_hashed_text_is_the_decoded_file(seed):
    pieces = [b"\r", b"\n", b"a", b"\xef\xbb\xbf", b"\xc3", b"\xa9", b"\xed\xb2\x80", b"\xff"]
    data = b"".join(pieces[i] for i in np.random.default_rng(seed).integers(8, size=30))
    card = write("card", data)
    assert Template.read(card).text == card.read_text("utf-8-sig", "replace")
    cli("sample", write("r", "x 0 1"), "-n", 1, "-t", card)
    assert Path("scan/0000/card").read_bytes() == data


@pytest.mark.parametrize("table", ["my points\n", "", "# x N\n5.000000e-01 0000\n", "# x N\n"])
def test_a_table_that_sample_did_not_write_stays(table):
    write("scan/points.dat", table)
    before = everything()
    assert "points.dat is not the table" in refusal("sample", write("r", "x 0 1"))
    assert everything() == before


def test_own_table_is_replaced_until_it_is_edited():
    cli("sample", write("r", "x 0 1"), "-n", 2)
    for record in Path("scan").glob(".*"):  # as in a scan of Professor's
        record.unlink()
    cli("sample", "r", "-n", 2)
    Path("scan/0003").rename("removed")
    cli("sample", "r", "-n", 2)
    assert len(read_points("scan/points.dat")[1]) == 5
    write("scan/points.dat", Path("scan/points.dat").read_text() + "# 0002 crashed\n")
    assert "move it away" in refusal("sample", "r")


def test_extending_replaces_only_what_sample_wrote():
    cli("sample", write("r", "x 0 1"), "-n", 2, "-t", write("card", "first"))
    for text in ("second", "third"):
        cli("sample", "--extend", "-t", write("card", text))
        assert Path("scan/0001/card").read_text() == text
    write("scan/0001/card", "edited"), write("scan/0001/notes", "mine")
    before = everything()
    for name in ("card", "notes"):
        assert f"0001/{name} would be" in refusal("sample", "--extend", "-t", write(name, "new"))
    assert "outside the run" in refusal("sample", "r", "-o", "new", "-p", "../../r")
    assert everything() == before
