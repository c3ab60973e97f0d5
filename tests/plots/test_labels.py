import os
import random
import re
from importlib import resources

import pytest
from helpers import write

from prof_hm.plots.labels import labels_of, pieces_of, plain_text, unlabelled
from prof_hm.plots.lettering import formula

THRUST = "/DELPHI_1996_I424112/d11-x01-y01"


@pytest.fixture(autouse=True)
def no_rivet(monkeypatch):
    monkeypatch.setenv("RIVET_PLOT_PATH", "::")


def test_every_histogram_of_the_demo_has_labels_that_can_be_drawn():
    weights = (resources.files("prof_hm.data") / "lep/weights.txt").read_text()
    labels = labels_of(word for word in weights.split() if word.startswith("/"))
    assert len({x.name for x in labels.values()}) == 53
    assert not unlabelled(labels)
    assert labels[THRUST].name == "Thrust (DELPHI 1996)"
    assert labels["/PDG_HADRON_MULTIPLICITIES/d39-x01-y03"].name == "Yield of Λ (PDG)"
    assert plain_text(labels["/OPAL_1994_I372772/d02-x01-y01"].x) == "p [GeV]"
    for text in {text for x in labels.values() for text in (x.title, x.x, x.y)}:
        assert all(formula(f"${tex}$") for tex in text.split("$")[1::2]), text


def test_old_names_and_options_have_the_labels_and_equal_titles_stay_apart():
    paths = "/DELPHI_1996_S3430090/d11-x01-y01", "/DELPHI_1996_I424112:A=1/d11-x01-y01"
    assert [x.name for x in labels_of(paths).values()] == [f"Thrust ({path})" for path in paths]


def test_a_plot_file_beside_the_data_overrides_only_what_it_sets():
    write("ref/DELPHI_1996_I424112.plot", f"BEGIN PLOT {THRUST}\nTitle=Mine\nLogY=0\nEND PLOT\n")
    label = labels_of([THRUST], "ref")[THRUST]
    assert (label.title, label.x, label.log_y) == ("Mine", "$1-T$", False)


def test_missing_labels_are_named_with_the_remedy():
    labels = labels_of([THRUST, "/MY_ANALYSIS/mass"])
    assert labels["/MY_ANALYSIS/mass"].name == "/MY_ANALYSIS/mass"
    assert "MY_ANALYSIS.plot" in unlabelled(labels)
    assert "DELPHI" not in unlabelled(labels)


def test_our_yields_name_the_particles_that_rivet_names(rivet, monkeypatch):
    paths = [f"/PDG_HADRON_MULTIPLICITIES/d{k:02}-x01-y01" for k in range(1, 55)]
    ours = labels_of(paths)
    monkeypatch.setenv("RIVET_PLOT_PATH", f"{os.environ['PROF_HM_RIVET']}/share/Rivet")
    for path, label in labels_of(paths).items():
        assert plain_text(label.title).split()[1][0] == plain_text(ours[path].title).split()[2][0]


@pytest.mark.parametrize(
    ("tex", "text"),
    [
        (r"$\pi^0$ at $\sqrt{s}=91$~GeV", "π⁰ at √s=91 GeV"),
        (r"$\frac{\mathrm{d}\sigma}{\mathrm{d}p_\perp}$ [$\text{GeV}^{-1}$]", "dσ/dp⊥ [GeV⁻¹]"),
        (r"$\bar\Lambda$, $\bar{p}$", "Λ\u0304, p\u0304"),
        (r"$\langle n_\mathrm{ch} \rangle$, $m_{K^-\pi^+}$", "⟨n_ch⟩, m_K⁻π⁺"),
        (r"$\log_{10}x$, $\cos\theta$", "log₁₀x, cos θ"),
        ("my_name^2", "my_name^2"),
    ],
)
def test_tex_reads_as_plain_text(tex, text):
    assert plain_text(tex) == text


def test_a_page_gets_the_scripts_that_unicode_lacks():
    assert pieces_of(r"$\mathrm{d}n/\mathrm{d}p_T^\mathrm{in}$ of my_name, $x_{p_T}^2$") == [
        *[("", "dn/dp"), ("sub", "T"), ("sup", "in")],
        *[("", " of my_name, x"), ("sub", "p_T"), ("", "²")],
    ]


def test_no_markup_survives_in_plain_text_and_a_page_has_the_same_letters():
    pieces = [*"${}^_\\ a1~\x01\x03", r"\bar", r"\frac", r"\pi", r"\mathrm", r"\var", r"\vec"]
    rng, signs = random.Random(0), {"sub": "_", "sup": "^", "": ""}
    for _ in range(3000):
        text = plain_text(tex := "".join(rng.choices(pieces, k=12)))
        assert not set(text) & set("${}\\\x01\x02\x03")
        shown = "".join(signs[tag] + x for tag, x in pieces_of(tex))
        assert re.sub("[_^ ]", "", shown) == re.sub("[_^ ]", "", text)
