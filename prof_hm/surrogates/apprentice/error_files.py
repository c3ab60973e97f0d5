"""Pair approximations of values with those of their MC errors.

Nothing in a file says which it holds. But both are made from the same runs, so a second file of the
same histograms over the same box can only be meant as the errors, and their sizes bear that out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats, ratio
from prof_hm.core.errors import InputError, listing
from prof_hm.core.pairing import pair_binnings
from prof_hm.surrogates.combined import Mapped
from prof_hm.surrogates.model import Model

_SAME_BOX = 1e-5  # of a range; parameter files keep seven digits
_LARGEST_ERROR = 0.8  # of the value, in the median bin; a bin with two entries has 0.71


def file_groups(models: Sequence[Model | None]) -> list[list[int]]:
    """List the place of each model of values, with that of its errors if it has any."""
    groups: list[list[int]] = []
    for i, model in enumerate(models):
        own = next((group for group in groups if _of_same_runs(models[group[0]], model)), None)
        if own is None:
            groups.append(own := [])
        own.append(i)
    return groups


def with_error_files(models: Sequence[Model]) -> list[Model]:
    """Make each of Apprentice's error files the MC error model of its file of values."""
    return [_paired(*(models[i] for i in group)) for group in file_groups(models)]


def _of_same_runs(a: Model | None, b: Model | None) -> bool:
    if not (a and b) or a.envelope is None or b.envelope is None:
        return False
    if set(a.space.names) != set(b.space.names) or set(a.binning.paths).isdisjoint(b.binning.paths):
        return False
    onto = Mapped.onto(b.surrogate, b.space, a.space)
    return bool(np.abs([onto.offset, onto.scale - 1]).max() < _SAME_BOX)


def _paired(values: Model, *others: Model) -> Model:
    if not others:
        return values
    first, second, *more = (listing([*model.origin["files"]]) for model in (values, *others))
    if more:
        raise InputError(
            f"{first}, {second} and {more[0]} are of the same histograms and runs; give one file "
            "of values, and then one of errors"
        )
    errors, at = others[0], pair_binnings(values.binning, others[0].binning)
    if lacking := values.binning.names(
        np.flatnonzero(values.usable & ~(errors.usable[at] & (at >= 0)))
    ):
        raise InputError(
            f"{second} has no errors for {listing(lacking, 2)} of {first}; run app-build --errs "
            "with the same runs and -w"
        )
    relative = ratio(_size(errors)[at], _size(values), np.nan)[values.usable]
    if (relative >= _LARGEST_ERROR).sum() > (relative < _LARGEST_ERROR).sum():
        raise InputError(
            f"{second} is of the same histograms and runs as {first}, but too large to be its "
            "errors; give one file of values, and then the one from app-build --errs"
        )
    poles = [
        replace(x, name=f"{x.name}'s error") for x in errors.notes if x.kind == "approximation"
    ]
    n = values.recipe.denominator or errors.recipe.denominator
    return replace(
        values,
        recipe=replace(values.recipe, ierr="symm", eorder=errors.recipe.order, denominator=n),
        mc_error=Mapped.onto(errors.surrogate.select(at), errors.space, values.space),
        notes=(*values.notes, *poles),
        origin={**values.origin, "files": values.origin["files"] | errors.origin["files"]},
    )


def _size(model: Model) -> Floats:
    """Return each bin's largest size in the runs or, if that is not recorded, at the centre."""
    assert model.envelope is not None
    largest = np.abs(model.envelope).max(axis=0)
    centre = model.surrogate.mean(np.full((1, len(model.space)), 0.5))[0]
    return np.where(np.isfinite(largest), largest, np.abs(centre))
