"""PDF errors against the symmetric formulas of LHAPDF's ``PDFSet::uncertainty``."""

import numpy as np
import pytest
from helpers import cli, refusal
from scans import multiweight
from scipy.stats import chi2

import prof_hm
from prof_hm.core.weight_names import pdf_member

ATLAS, SHERPA = "MUR{}_MUF{}_PDF{}", "MUR={}__MUF={}__LHAPDF={}"
SCALES = {(0.5, 0.5): 1.2, (0.5, 1): 1.1, (1, 2): 0.95, (2, 2): 0.85}


def weights(first, values, form=ATLAS):
    """Return scale weights of the nominal set 261000, and a PDF set from the ID ``first`` on."""
    found = {form.format(*mu, 261000): x for mu, x in SCALES.items()}
    return found | {form.format(1, 1, first + k): x for k, x in enumerate(values)}


def shares(*groups):
    """Return the output of training, and each group's error as a share of the value."""
    output = cli("ipol", "mc", *(x for group in groups for x in ("--variation", group))).output
    shifts = prof_hm.load_ipol("ipol.dat").shifts
    at = np.array([0.5]), np.ones(1)
    return output, {g: np.linalg.norm(shifts.only(g).at(*at)) for g in shifts.groups}


LHAPDF = {
    "replicas": lambda v: np.std(v[1:], ddof=1),
    "symmetric": lambda v: np.linalg.norm(v[1:] - v[0]),
    "hessian": lambda v: np.linalg.norm(v[1::2] - v[2::2]) / 2,
}
SET = 1.02 + np.r_[0, np.random.default_rng(0).normal(0, 0.002, 30)]


@pytest.mark.parametrize("how", LHAPDF)
@pytest.mark.parametrize("pattern", ["MUR1_MUF1_PDF904*", r"MUR1_MUF1_PDF904(?!00)\d+"])
def test_a_set_off_the_nominal_is_measured_from_its_member_0(how, pattern):
    multiweight(weights(90400, SET))
    output, found = shares(f"pdf:{how}:{pattern}")
    assert found["pdf"] == pytest.approx(LHAPDF[how](SET), rel=1e-3)
    assert "member 0 is MUR1_MUF1_PDF90400): MUR1_MUF1_PDF90401," in output
    assert "22 more, up to MUR1_MUF1_PDF90430" in output
    assert "variation group" not in output


@pytest.mark.parametrize(
    ("first", "how", "level"),
    [(27400, "hessian90", 0.9), (14000, "hessian", 0.9), (14000, "hessian68", None)],
)
def test_a_set_at_90_percent_is_scaled_to_one_sigma(first, how, level):
    multiweight(weights(first, SET))
    output, found = shares(f"pdf:{how}:*PDF{first // 100}??")
    scale = np.sqrt(chi2.ppf(level, 1)) if level else 1
    assert found["pdf"] == pytest.approx(LHAPDF["hessian"](SET) / scale, rel=1e-3)
    assert ("divided by 1.645" in output) == bool(level)


@pytest.mark.parametrize(
    ("form", "scale", "pdf"),
    [
        (ATLAS, "MUR*_PDF261000", "MUR1_MUF1_PDF261???"),
        (SHERPA, "MUR=*__LHAPDF=261000", "MUR=1__MUF=1__LHAPDF=261???"),
    ],
)
def test_the_documented_patterns_keep_the_kinds_apart(form, scale, pdf):
    values = SET / 1.02
    named = weights(261000, values, form) | {form.format(1, 1, 13000): 1.5}
    multiweight(named | {f"ME_ONLY_{name}": 2 * x for name, x in named.items()}, count=8)
    output, found = shares(f"scale:envelope:{scale}", f"pdf:replicas:{pdf}")
    assert found == pytest.approx({"scale": 0.2, "pdf": LHAPDF["replicas"](values)}, rel=1e-3)
    assert "variation group" not in output


@pytest.mark.parametrize(
    ("groups", "warning"),
    [
        (["s:envelope:MUR*"], "mixes scale and PDF weights"),
        (["s:envelope:*PDF261000"], "mixes matrix-element-only"),
        (["s:envelope:MUR*261000", "t:envelope:MUR2*"], "shares MUR2_MUF2_PDF261000 with group s"),
        (["p:replicas:*PDF9040?"], "leaves out MUR1_MUF1_PDF90410"),
        (["p:symmetric:*PDF904[123]?"], "has no member 0"),
    ],
)
def test_doubtful_groups_are_warned_of(groups, warning):
    multiweight(weights(90400, SET) | {"ME_ONLY_MUR2_MUF2_PDF261000": 0.9}, count=8)
    assert warning in shares(*groups)[0]


def test_members_from_the_nominal_set_need_no_member_0():
    multiweight(weights(261001, [1.03, 0.96]))
    output, found = shares("pdf:symmetric:MUR1_MUF1_*")
    assert found["pdf"] == pytest.approx(0.05, rel=1e-3)
    assert "variation group" not in output


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("*PDF261*", "another kind, MUR0.5_MUF0.5_PDF261000"), ("MUR1_MUF1*", "than one PDF set")],
)
def test_a_pdf_group_of_mixed_weights_is_refused(pattern, cause):
    multiweight(weights(261000, SET[:5]) | weights(90400, SET[:5]), count=8)
    assert cause in refusal("ipol", "mc", "--variation", f"pdf:replicas:{pattern}")


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("ME_ONLY_MUR05_MUF1_PDF303200_PSMUR05_PSMUF1", 303200),
        ("MUR=1.0_MUF=1.0_PDF=303401", 303401),
        ("PDF=260000_MemberID=7", 7),
        ("isr:PDF:member=12", 12),
        ("NNPDF30_nlo_as_0118/5", 5),
        ("PDF4LHC21_40_3", 3),
        ("CT18NNLO_0", 0),
        ("mur0.5", None),
        ("NP0", None),
    ],
)
def test_the_member_in_a_name(name, number):
    assert (pdf_member(name) or (None, None))[1] == number
