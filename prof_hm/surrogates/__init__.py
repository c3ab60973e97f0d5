"""Fast stand-ins for the generator, and the table of their families.

A family is a subpackage with a subclass of `family.Family`, and a row of `FAMILIES`. This module
and `recipe` import no numerics, so that ``--help`` can list the choices at once.
"""

FAMILIES = {
    "bayes-linear": ("prof_hm.surrogates.emulator.family:BayesLinear", "emulators"),
    "polynomial": ("prof_hm.surrogates.weighted.family:Weighted", "weighted by the MC errors"),
    "classic": ("prof_hm.surrogates.classic.family:Classic", "Professor's fit and file"),
    "rational": ("prof_hm.surrogates.rational.family:Rational", "ratios without poles"),
    "apprentice": ("prof_hm.surrogates.apprentice.family:Apprentice", ""),
    "custom": ("prof_hm.surrogates.custom.family:Custom", ""),
}
"""By name: where the family's class is, and what ``--surrogate`` says of it, if it offers it."""
