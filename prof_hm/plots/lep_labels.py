"""Our own titles and axis labels for the analyses of the bundled campaign.

A key is a histogram's name, or only its table, such as ``d07``. Yields count antiparticles too.
"""

Texts = tuple[str, str, str]

_D = r"\mathrm{d}"
_IN, _OUT = r"p_T^\mathrm{in}", r"p_T^\mathrm{out}"
_XP, _XE = r"$x_p = 2p/\sqrt{s}$", r"$x_E = 2E/\sqrt{s}$"
_ENERGY = r"$\sqrt{s}$ [GeV]"
_FLAVOURS = ("light-quark", "charm", "bottom")
_HADRONS = ("Charged pions", "Charged kaons", "Protons and antiprotons")


def _shape(title: str, symbol: str) -> Texts:
    """Label a distribution with one entry for each event."""
    of = f"({symbol})" if set(symbol) & set("-/ ") else symbol
    return title, f"${symbol}$", rf"$(1/N)\ {_D}N/{_D}{of}$"


def _spectrum(title: str, symbol: str, x: str = "", gev: bool = False) -> Texts:
    """Label a distribution with one entry for each particle."""
    y = f"${_D}n/{_D}{symbol}$ per event" + " [1/GeV]" * gev
    return title, (x or f"${symbol}$") + " [GeV]" * gev, y


def _yield(particle: str) -> Texts:
    return f"Yield of {particle}", _ENERGY, "Particles per event"


def _tables(first: int, *texts: Texts) -> dict[str, Texts]:
    return {f"d{k:02}": one for k, one in enumerate(texts, first)}


def _columns(name: str, *texts: Texts) -> dict[str, Texts]:
    return {f"{name}-y{k:02}": one for k, one in enumerate(texts, 1)}


def _yields(particles: str) -> list[Texts]:
    return [_yield(f"${particle}$") for particle in particles.split()]


def _b_hadrons(which: str) -> Texts:
    return f"b fragmentation: {which} hadrons", r"$x_B = 2E/\sqrt{s}$", _shape("", "x_B")[2]


def _mean_b(which: str) -> Texts:
    return f"Mean energy fraction of {which} b hadrons", _ENERGY, r"$\langle x_B \rangle$"


def _jet_scale(n: int, algorithm: str) -> Texts:
    return _shape(f"{algorithm} jet rate: from {n} to {n + 1} jets", f"y_{{{n}{n + 1}}}")


_XI = r"\xi", r"$\xi = \ln(1/x_p)$"
_MAJOR = _shape("Thrust major", r"T_\mathrm{major}")
_OBLATENESS, _SPHERICITY = _shape("Oblateness", "O"), _shape("Sphericity", "S")
_APLANARITY, _C = _shape("Aplanarity", "A"), _shape("C parameter", "C")
_WIDE, _TOTAL = _shape("Wide jet broadening", "B_W"), _shape("Total jet broadening", "B_T")
_HEAVY = _shape("Heavy hemisphere mass", r"M_H^2/E_\mathrm{vis}^2")

_DELPHI = _tables(
    1,
    _spectrum("Charged particles: $p_T$ in the thrust plane", _IN, gev=True),
    _spectrum("Charged particles: $p_T$ out of the thrust plane", _OUT, gev=True),
    _spectrum("Charged particles: $p_T$ in the sphericity plane", _IN, gev=True),
    _spectrum("Charged particles: $p_T$ out of the sphericity plane", _OUT, gev=True),
    _spectrum("Charged particles: rapidity along the thrust axis", "y_T"),
    _spectrum("Charged particles: rapidity along the sphericity axis", "y_S"),
    _spectrum("Charged particles: momentum fraction", "x_p", _XP),
    _spectrum("Charged particles: log of the momentum fraction", *_XI),
    ("Mean out-of-plane $p_T$ by momentum fraction", _XP, rf"$\langle {_OUT} \rangle$ [GeV]"),
    ("Mean $p_T$ by momentum fraction", _XP, r"$\langle p_T \rangle$ [GeV]"),
    _shape("Thrust", "1-T"),
    _MAJOR,
    _shape("Thrust minor", r"T_\mathrm{minor}"),
    *(_OBLATENESS, _SPHERICITY, _APLANARITY, _shape("Planarity", "P")),
    *(_C, _shape("D parameter", "D"), _HEAVY),
    _shape("Light hemisphere mass", r"M_L^2/E_\mathrm{vis}^2"),
    _shape("Difference of the hemisphere masses", r"M_D^2/E_\mathrm{vis}^2"),
    *(_WIDE, _shape("Narrow jet broadening", "B_N"), _TOTAL),
    _shape("Difference of the jet broadenings", "B_D"),
    *(_jet_scale(n, algorithm) for n in (2, 3, 4) for algorithm in ("Durham", "JADE")),
    ("Energy correlation of particle pairs (EEC)", r"$\cos\chi$", rf"${_D}\Sigma/{_D}\,\cos\chi$"),
    ("Asymmetry of the energy correlation", r"$\cos\chi$", "AEEC"),
    _yield("charged particles"),
)
for _table, _particles in {
    36: r"\pi^\pm \pi^0 K^\pm K^0 \eta \eta' D^\pm D^0 B^{\pm,0}",
    37: "f_0(980)",
    38: r"\rho^0 K^{*\pm} K^{*0} \phi D^{*\pm}",
    39: "f_2(1270) K_2^{*0}(1430)",
    40: r"p \Lambda \Xi^- \Omega^- \Delta^{++} \Sigma^{*\pm} \Xi^{*0} \Lambda_b",
}.items():
    _DELPHI |= _columns(f"d{_table}-x01", *_yields(_particles))

_PDG = r"""
    \pi^\pm \pi^0 K^\pm K^0 \eta \eta' D^\pm D^0 D_s^\pm B^{\pm,0} B^\pm B_s^0 f_0(980) a_0^\pm(980)
    \rho^0 \rho^\pm \omega K^{*\pm} K^{*0} \phi D^{*\pm} D^{*0} D_s^{*\pm} B^* J/\psi \psi(2S)
    \Upsilon(1S) f_1(1285) f_1(1420) \chi_{c1} f_2(1270) f_2'(1525) K_2^{*\pm}(1430) K_2^{*0}(1430)
    B^{**} D_{s1}^\pm D_{s2}^{*\pm} p \Lambda \Sigma^0 \Sigma^- \Sigma^+ \Sigma^\pm \Xi^-
    \Delta^{++} \Sigma^{*-} \Sigma^{*+} \Sigma^{*\pm} \Xi^{*0} \Omega^- \Lambda_c^+ \Lambda_b
    \Sigma_c^{++,0} \Lambda(1520)
"""

_SLD = {"d01": _spectrum("Charged particles: momentum", "p", gev=True)}
for _k, _name in enumerate((*_HADRONS, "Charged particles")):
    if _k < len(_HADRONS):
        _SLD[f"d{_k + 2:02}-x01-y02"] = _spectrum(f"{_name}: momentum fraction", "x_p", _XP)
        _SLD[f"d{_k + 2:02}-x02-y02"] = _yield(_name.lower())
    _SLD |= _columns(
        f"d{_k + 5:02}-x01", *(_spectrum(f"{_name} in {f} events", "x_p", _XP) for f in _FLAVOURS)
    )
    _SLD |= _columns(
        f"d{_k + 5:02}-x02", *(_yield(f"{_name.lower()} in {f} events") for f in _FLAVOURS)
    )

_TAGGED = [f"particles in {flavour} events" for flavour in (*_FLAVOURS, "all")]
_WEAK, _PRIMARY = "weakly decaying", "primary"

# Each analysis under its names in Rivet 4 and in earlier versions.
_ANALYSES: dict[str, dict[str, Texts]] = {
    "ALEPH_1991_I319520 ALEPH_1991_S2435284": _tables(
        1,
        ("Charged multiplicity", "Charged particles in the event", "Share of events"),
        _yield("charged particles"),
    ),
    "ALEPH_1999_I507422 ALEPH_1999_S4193598": {
        "d01": (
            r"$D^{*\pm}$ mesons: energy fraction",
            _XE,
            rf"BR $\times\ {_D}n/{_D}x_E$ per 1,000 events",
        )
    },
    "ALEPH_2001_I558327 ALEPH_2001_S4656318": {
        **_columns("d01-x01", _b_hadrons(_WEAK), _b_hadrons(_PRIMARY)),
        **_columns("d07-x01", _mean_b(_WEAK), _mean_b(_PRIMARY)),
    },
    "ALEPH_2004_I636645 ALEPH_2004_S5765862": {  # at the Z pole
        "d54": _shape("Thrust", "T"),
        "d62": _HEAVY,
        "d70": _TOTAL,
        "d78": _WIDE,
        "d86": _C,
        "d94": _MAJOR,
        "d102": _shape("Thrust minor", r"\ln T_\mathrm{minor}"),
        "d118": _APLANARITY,
        "d133": _OBLATENESS,
        "d141": _SPHERICITY,
    },
    "DELPHI_1996_I424112 DELPHI_1996_S3430090": _DELPHI,
    "OPAL_1994_I372772 OPAL_1994_S2927284": _tables(
        1, *(_spectrum(f"{name}: momentum", "p", gev=True) for name in _HADRONS)
    ),
    "OPAL_1998_I472637 OPAL_1998_S3780481": {
        **_tables(1, *(_spectrum(f"Charged {x}", "x_p", _XP) for x in _TAGGED)),
        **_tables(5, *(_spectrum(f"Charged {x}", *_XI) for x in _TAGGED)),
        **_columns("d09-x01", *(_yield(f"charged {x}") for x in _TAGGED)),
    },
    "OPAL_2000_I529898 OPAL_2000_S4418603": {
        "d03": _spectrum("Neutral kaons: energy fraction", "x_E", _XE)
    },
    "OPAL_2003_I599181": {"d01": _b_hadrons(_WEAK), "d05": _mean_b(_WEAK)},
    "PDG_HADRON_MULTIPLICITIES": _tables(1, *_yields(_PDG)),
    "SLD_2004_I630327 SLD_2004_S5693039": _SLD,
}
_BY_NAME = {name: texts for names, texts in _ANALYSES.items() for name in names.split()}


def own_style(analysis: str, name: str) -> dict[str, str]:
    """Return a histogram's labels under the keys of a ``.plot`` file, if we have them."""
    known = _BY_NAME.get(analysis, {})
    texts = known.get(name) or known.get(name.partition("-")[0]) or ()
    return dict(zip(("Title", "XLabel", "YLabel"), texts, strict=False))
