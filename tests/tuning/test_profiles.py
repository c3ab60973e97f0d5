from pathlib import Path

import numpy as np
import pytest
from helpers import cli, write
from numpy.testing import assert_allclose

import prof_hm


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


def test_a_linear_fit_s_profile_and_slice_are_the_parabolas_of_its_covariance(linear):
    fit = linear.tune()
    names, plain = list(fit.parameters), fit.plain_covariance
    for refit, variance in ((True, plain[0, 0]), (False, 1 / np.linalg.inv(plain)[0, 0])):
        found = prof_hm.profile(fit, names[0], points=5, refit=refit)
        shift = found.values[names[0]] - fit.parameters[names[0]]
        assert_allclose(found.rise, shift**2 / variance, rtol=0.01, atol=0.02)
    assert prof_hm.profile(fit, *names[:2], points=3).rise.shape == (3, 3)
    with pytest.raises(prof_hm.InputError, match="has not fitted 'nothing'"):
        prof_hm.profile(fit, "nothing")
