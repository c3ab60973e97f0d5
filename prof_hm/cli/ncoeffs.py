"""``prof-hm ncoeffs``."""

import math

import click

from prof_hm.cli._base import Count, define, theirs


@define("ncoeffs", "6 --order 3")
@click.argument("dim", type=Count(1, 10_000))
@theirs("--order", Count(0, 100), "Only this order.  [default: 0 to 10]")
def command(dim: int, order: int | None) -> None:
    """Count a polynomial's coefficients, and so the runs it needs. Emulators need no such
    number."""
    click.echo(f"{dim} dimensional parameter space:\nPolynomial order\tMinimum samples")
    for k in range(11) if order is None else [order]:
        click.echo(f"{k}\t{math.comb(dim + k, k)}")
