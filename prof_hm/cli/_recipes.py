"""Turn the options of training into a recipe."""

from collections.abc import Mapping
from typing import Any

import click

from prof_hm.cli._console import no_effect
from prof_hm.cli._options import ORDER_SEARCH
from prof_hm.core.settings import setting_names
from prof_hm.surrogates.recipe import OrderSearch, Recipe


def recipe_of(o: Mapping[str, Any], surrogate: str) -> Recipe:
    """Read the options of `training`."""
    bare = Recipe(surrogate, o["order"])
    if bare.order is not None or not bare.family.is_polynomial:
        no_effect("only a polynomial's --order auto uses it", *ORDER_SEARCH)
    elif "denominator" in bare.family.takes:
        no_effect("a ratio's order is chosen by leaving each run out", "auto_nit", "auto_split")
    if o["ierr"] != "symm":
        no_effect("only --ierr symm uses it", "eorder")
    if o["auto_omin"] > o["auto_omax"]:
        raise click.UsageError("--auto-omin is above --auto-omax")
    search = OrderSearch(*(o[name] for name in ORDER_SEARCH))
    named = {name: o[name] for name in setting_names(Recipe) if name in o and name != "surrogate"}
    cut = o["medianfilt"] if o["medianfilt"] > 0 else None
    return Recipe(surrogate, median_filter=cut, search=search, **named)
