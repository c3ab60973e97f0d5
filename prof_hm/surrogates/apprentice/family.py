"""Make a model of an approximation file."""

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Bools, Floats
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.formats.approximations import BinsOfForm, Form, read_approximations
from prof_hm.formats.files import PathLike
from prof_hm.surrogates.classic.family import Classic
from prof_hm.surrogates.combined import Joined, Mapped
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.polynomial import Polynomial, monomials
from prof_hm.surrogates.rational.surrogate import Ratio
from prof_hm.surrogates.recipe import Recipe

NAME = "apprentice"
_PROBES = 256  # points at which a denominator's sign is tried; half of them are corners
_BINS_AT_ONCE = 4096
_LARGEST = 1e100  # a larger coefficient overflows chi-square, so it counts as infinite
_POLE = "has a pole within the box, near which it fits any data; give it weight 0"


class Apprentice(Classic):
    """Its polynomials are Professor's, so they can be fitted again, as `with_runs` does."""

    data_format = NAME
    takes = ("denominator",)

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        if recipe.denominator or recipe.order is None:
            raise InputError(
                "Apprentice's rational or mixed approximations cannot be fitted again, which this "
                "needs; train on the runs with prof-hm-ipol --surrogate rational"
            )
        super().check(runs, recipe)


def read_model(path: PathLike) -> Model:
    """Read an approximation file, of values or of errors. Its box holds those of all its bins."""
    found = read_approximations(path)
    groups, binning, first = found.groups, found.binning, found.groups[0].form
    boxes = np.array([_box(group.form, first.names) for group in groups])
    space = Space(first.names, boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0))
    parts, places, sound = [], [], np.zeros(len(binning), dtype=bool)
    envelope = np.where(np.isnan(found.envelope), [[-np.inf], [np.inf]], found.envelope)
    for group, box in zip(groups, boxes, strict=True):
        q = group.denominator
        kept = (np.abs(np.hstack([group.numerator, q])) < _LARGEST).all(axis=1) & q.any(axis=1)
        parts.append(part := _surrogate(group, space).select(np.flatnonzero(kept)))
        places.append(group.bins[kept])
        sound[places[-1]] = (
            ~_poles(part, part.inner.denominator) if isinstance(part.inner, Ratio) else True
        )
        if not np.allclose(box, boxes[0]):
            envelope[:, group.bins] = np.nan
    surrogate = Joined(tuple(parts), tuple(places), len(binning))
    lacking = np.setdiff1d(np.arange(len(binning)), np.concatenate(places))
    if len(lacking) == len(binning):
        raise InputError(f"{path}: no bin has finite coefficients; run app-build again")
    poles = np.setdiff1d(np.flatnonzero(~sound), lacking)
    notes = [Note("bin", x, "its coefficients are not finite") for x in binning.names(lacking)]
    notes += [caution("approximation", x, _POLE) for x in binning.names(poles)]
    notes += [
        caution("histogram", axis.path, "some bins are missing from the approximation file")
        for axis in binning.axes
        if len(axis) != axis.index[-1] + 1
    ]
    m, n = np.max([group.form.orders for group in groups], axis=0).tolist()
    alike = all(group.form.orders[0] == m for group in groups)
    recipe = Recipe(NAME, m if alike else None, "none", denominator=n)
    return Model(space, binning, surrogate, recipe, sound, notes=tuple(notes), envelope=envelope)


def _box(form: Form, names: tuple[str, ...]) -> Floats:
    return np.array([form.low, form.high])[:, [form.names.index(name) for name in names]]


def _surrogate(group: BinsOfForm, space: Space) -> Mapped:
    form, sides = group.form, (group.numerator, group.denominator)
    p, q = (
        Polynomial(monomials(len(space), k), x) for k, x in zip(form.orders, sides, strict=True)
    )
    at = np.array([space.names.index(name) for name in form.names])
    offset = (space.low[at] - form.low) * form.scale + form.start
    plain = (group.denominator == 1).all() and not form.orders[1]
    return Mapped(p if plain else Ratio(p, q), at, offset, space.width[at] * form.scale)


def _poles(part: Mapped, whole: Polynomial) -> Bools:
    """Mark the bins whose denominator changes sign in the box. For a linear one this is exact."""
    d = len(part.columns)
    points = np.random.default_rng(0).random((_PROBES, d))
    points[::2] = points[::2].round()
    bins, found = np.arange(len(whole.coefficients)), []
    for some in np.array_split(bins, 1 + len(bins) // _BINS_AT_ONCE):
        q = whole.select(some)
        rising = replace(part, inner=q).tangent(np.full(d, 0.5)).jacobian > 0
        corners = q.basis.at(part.own(np.array([rising, ~rising], dtype=float)))
        values = np.vstack([q.mean(part.own(points)), (corners * q.coefficients).sum(axis=2)])
        found.append((values.min(axis=0) <= 0) & (values.max(axis=0) >= 0))
    return np.concatenate(found)
