"""How to train a surrogate."""

from __future__ import annotations

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from prof_hm.core.errors import InputError, require_choice
from prof_hm.surrogates import FAMILIES

if TYPE_CHECKING:
    from prof_hm.surrogates.family import Family

ERROR_MODELS = ("none", "mean", "median", "symm")
PENALTIES = ("none", "ridge", "lasso")
OWN_OPTIONS = {"penalty": "--penalty {}", "denominator": "--order M,{}"}
"""The fields of a recipe that only some families take, and how each is typed."""
CUBIC = 3  # Professor's default order, and the highest degree of the emulator's regression
USUAL = -1  # in place of an order: the family's own


@dataclass(frozen=True)
class OrderSearch:
    """How ``--order auto`` chooses: the orders to try, and the random splits that judge them."""

    lowest: int = 0
    highest: int = 4
    splits: int = 10
    test_fraction: float = 0.2


@dataclass(frozen=True)
class Recipe:
    """How to train. The fields are the options of ``prof-hm-ipol``.

    Parameters
    ----------
    surrogate
        ``bayes-linear`` for emulators, ``polynomial`` for least squares weighted by the MC errors,
        ``classic`` for Professor's unweighted fit, or ``rational`` for a ratio of two polynomials.
    order
        The polynomial's order, or a cap on the degree of the emulator's regression. With None, a
        polynomial's order is chosen by ``search``. The default is 3, and None for ``rational``.
    ierr
        The model of the MC error: ``none``, ``mean``, ``median``, or ``symm`` for a polynomial.
        By default the error follows the bin's value as the runs' errors do; for ``classic`` it is
        the median.
    eorder
        The order of the ``symm`` model, if it is not ``order``.
    logy
        Fit the logarithm of each bin.
    median_filter
        In each bin, drop the runs whose relative error is this many times the median or more.
    penalty
        ``none``, ``ridge`` or ``lasso``, for ``polynomial``. Its strength is cross-validated.
    search, seed
        The orders to try, and the seed of the random splits that judge them.
    denominator
        For ``rational``, the denominator's order: 0, 1 or 2, and by default 1.

    Examples
    --------
    >>> prof_hm.Recipe("polynomial", order=2, penalty="ridge").order
    2
    >>> prof_hm.Recipe("polynomal")
    Traceback (most recent call last):
    prof_hm.core.errors.InputError: ... did you mean polynomial?
    """

    surrogate: str = "bayes-linear"
    order: int | None = USUAL
    ierr: str | None = None
    eorder: int | None = None
    logy: bool = False
    median_filter: float | None = None
    penalty: str = "none"
    search: OrderSearch = field(default_factory=OrderSearch)
    seed: int = 0
    denominator: int | None = None

    def __post_init__(self) -> None:
        require_choice("surrogate", self.surrogate, FAMILIES)
        require_choice("ierr", "none" if self.ierr is None else self.ierr, ERROR_MODELS)
        require_choice("penalty", self.penalty, PENALTIES)
        if self.order == USUAL:
            vars(self)["order"] = None if self.surrogate == "rational" else CUBIC
        if (self.denominator or 0) < 0:
            raise InputError(f"denominator is {self.denominator}; give an order of 0 or more")

    def require_own_options(self) -> None:
        """Refuse an option that is for other families."""
        for name, typed in OWN_OPTIONS.items():
            value = getattr(self, name)
            if value not in (None, 0, "none") and name not in self.family.takes:
                offered = (other for other, (_, about) in FAMILIES.items() if about)
                able = " or ".join(x for x in offered if name in Recipe(x).family.takes)
                raise InputError(f"{typed.format(value)} needs --surrogate {able}")

    @property
    def family(self) -> type[Family]:
        return resolve_name(FAMILIES[self.surrogate][0])

    @property
    def fixed_order(self) -> int:
        """The order for a family that does not search for one."""
        return CUBIC if self.order is None else self.order
