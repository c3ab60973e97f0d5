import os

import pytest
from helpers import cli, refusal, run_in, write
from scans import line, told, tuned, write_scan

import prof_hm
from prof_hm.formats.rivet import rivet_directories

OLD, NEW = "EXP_1996_S11", "EXP_1996_I22"


@pytest.fixture(autouse=True)
def no_rivet(monkeypatch):
    for name in [name for name in os.environ if name.startswith("RIVET_")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    "ends", [("", "", ""), ("::", "", ""), ("", "::", ""), ("", "", "::")], ids=str
)
def test_the_search_order_is_rivets(rivet, monkeypatch, ends):
    monkeypatch.setenv("PATH", f"{rivet}/bin", prepend=":")
    for name, end in zip(("REF", "DATA", "ANALYSIS"), ends, strict=True):
        monkeypatch.setenv(f"RIVET_{name}_PATH", f"/{name}1:/{name}2{end}")
    theirs = run_in(rivet, "python", "-c", "import rivet; print(*rivet.getAnalysisRefPaths())")
    assert list(map(str, rivet_directories())) == theirs.split()


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (f"{NEW}.info", "SpiresID: 11\nInspireID: 22\n"),
        (f"{NEW}.cc", f"RIVET_DECLARE_ALIASED_PLUGIN({NEW}, {OLD});"),
    ],
)
def test_renamed_data_are_found_or_the_renaming_is_named(monkeypatch, file, text):
    monkeypatch.setenv("RIVET_DATA_PATH", "share::")
    write_scan(lambda a: line(f"/{OLD}/h", a))
    write(f"share/{NEW}.yoda", line(f"/REF/{NEW}/h", 0.3, 0.05))
    write("share/EXP_1996_I33.info", "SpiresID: 111\n")
    cli("ipol", "mc")
    assert "renamed" in refusal("tune", "-R")
    assert f"{NEW} is; Rivet 4 has renamed" in refusal("tune", "-d", "share")
    write(f"share/{file}", text)
    result = tuned("-R")
    assert result["parameters"]["a"] == pytest.approx(0.3, abs=1e-3)
    assert NEW in told(result)[OLD]


def test_the_real_rivets_data_are_found_by_a_rivet_3_name(rivet, monkeypatch):
    monkeypatch.setenv("PATH", f"{rivet}/bin", prepend=":")
    paths = [f"/DELPHI_1996_{name}/d11-x01-y01" for name in ("S3430090", "I424112")]
    old, new = (prof_hm.load_data(prof_hm.RIVET, [path]).find(path) for path in paths)
    assert old.value.tolist() == new.value.tolist()
