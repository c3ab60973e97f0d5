from pathlib import Path

from helpers import cli, write


def test_profiles_contours_and_scans(toy):
    cli(
        "tune",
        toy / "classic.dat",
        "-d",
        toy / "ref",
        "--limits",
        write("l", "p2 0.5"),
        "--profiles",
        "--contours",
        "--scan-n",
        8,
        "--scan-sa",
        "sobol",
        "-s",
        2,
    )
    assert {p.name for p in Path("tunes").glob("mn*.pdf")} == {
        "mnprofile_p0.pdf",
        "mnprofile_p1.pdf",
        "mncontour_p1_p0.pdf",
    }
