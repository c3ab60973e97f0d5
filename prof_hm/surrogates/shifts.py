"""Generator systematics as shifts that move every run and bin together."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats, Ints, column_mean, ratio
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.core.space import Space
from prof_hm.core.variations import Group, Member
from prof_hm.surrogates.combined import Mapped
from prof_hm.surrogates.polynomial import LEAST_SPARE, coefficient_count, monomials
from prof_hm.surrogates.protocol import Surrogate

_RIDGES = np.logspace(2, -6, 9)  # from a flat shift to all but plain least squares
_MOST_TERMS = 60  # of a quadratic, which holds up to nine parameters; beyond, a shift is linear
_NEAR_ZERO = 1e-3  # of its usual size; a bin that falls so low has no relative shift


@dataclass(frozen=True, eq=False)
class Shifts:
    """One standard deviation of each nuisance, as a polynomial in 2u - 1.

    ``coefficients`` is nuisances by bins by monomials. In a bin whose ``relative`` is 1 the
    polynomial multiplies the prediction; where it is 0 the polynomial is the shift itself.
    """

    names: tuple[str, ...]
    groups: tuple[str, ...]
    order: int
    relative: Floats
    coefficients: Floats

    @property
    def envelopes(self) -> list[str]:
        """The groups that are envelopes. Those alone give their name to their one nuisance."""
        return [name for name, group in zip(self.names, self.groups, strict=True) if name == group]

    def take(self, bins: Ints) -> Shifts:
        return replace(self, relative=self.relative[bins], coefficients=self.coefficients[:, bins])

    def without(self, groups: Collection[str]) -> Shifts | None:
        """Leave some groups out; None if that is all of them."""
        if unknown := sorted(set(groups) - set(self.groups)):
            known = ", ".join(dict.fromkeys(self.groups))
            raise InputError(f"there is no variation group {unknown[0]}; the groups are {known}")
        kept = [k for k, group in enumerate(self.groups) if group not in groups]
        names, left = (tuple(x[k] for k in kept) for x in (self.names, self.groups))
        rest = replace(self, names=names, groups=left, coefficients=self.coefficients[kept])
        return rest if kept else None

    def only(self, group: str) -> Shifts:
        found = self.without(set(self.groups) - {group})
        assert found
        return found

    def scale(self, mean: Floats) -> Floats:
        return np.where(self.relative > 0, mean, 1.0)

    def at(self, point: Floats, mean: Floats) -> Floats:
        """Return the shifts, bins by nuisances, given the prediction there."""
        basis = monomials(len(point), self.order)
        return (self.coefficients @ basis.at(2 * point - 1) * self.scale(mean)).T

    def slope(self, point: Floats, mean: Floats, jacobian: Floats, y: Floats, v: Floats) -> Floats:
        """Return the gradient of ``y @ at(point) @ v``."""
        basis = monomials(len(point), self.order)
        values, summed = basis.at(2 * point - 1), np.tensordot(v, self.coefficients, 1)
        direct = 2 * (y * self.scale(mean)) @ summed @ basis.slopes(values)
        return direct + y * self.relative * (summed @ values) @ jacobian


def fit_shifts(runs: Runs, space: Space, surrogate: Surrogate) -> Shifts:
    """Model the shifts of ``runs.variations`` from the nominal, which ``surrogate`` predicts."""
    d, columns = len(space), [runs.parameters.index(name) for name in space.names]
    points = space.to_unit(runs.points[:, columns])
    order = 2 if coefficient_count(d, 2) <= min(len(points) / 2, _MOST_TERMS) else 1
    basis, mean = monomials(d, order), surrogate.mean(points)
    design, level = basis.at(2 * points - 1), np.nan_to_num(column_mean(np.abs(runs.values)))
    relative = np.fmin.reduce(mean, axis=0) > _NEAR_ZERO * level

    def smoothed(member: Member) -> Floats:
        at = space.to_unit(member.points[:, columns])
        nominal = mean if np.array_equal(at, points) else surrogate.mean(at)
        shift = member.values if member.shifts else member.values - nominal
        return _smooth(basis.at(2 * at - 1), ratio(shift, np.where(relative, nominal, 1.0)))

    names, groups, fields = [], [], []
    for group in dict.fromkeys(member.group for member in runs.variations):
        members = [member for member in runs.variations if member.group == group]
        each, size = np.array([smoothed(m) for m in members]), np.where(relative, 1.0, level)
        for name, field in _combine(group, [m.name for m in members], each, design, size):
            names.append(name)
            groups.append(group.name)
            fields.append(field.T)
    return Shifts(tuple(names), tuple(groups), order, relative.astype(float), np.array(fields))


def _smooth(design: Floats, shift: Floats) -> Floats:
    """Return ridge coefficients, monomials by bins, with each strength by leave-one-out."""
    level = np.nan_to_num(column_mean(shift))
    y, centre = np.nan_to_num(shift - level), design[:, 1:].mean(axis=0)
    u, s, vt = np.linalg.svd(design[:, 1:] - centre, full_matrices=False)
    seen, ridges = u.T @ y, _RIDGES * s[0] ** 2
    errors = []
    for ridge in ridges:
        kept = s**2 / (s**2 + ridge)
        spare = np.maximum(1 - 1 / len(y) - u**2 @ kept, LEAST_SPARE)
        errors.append((((y - u * kept @ seen) / spare[:, None]) ** 2).sum(axis=0))
    slopes = vt.T @ (s[:, None] / (s[:, None] ** 2 + ridges[np.argmin(errors, axis=0)]) * seen)
    return np.vstack([level - centre @ slopes, slopes])


def _combine(
    group: Group, names: Sequence[str], members: Floats, design: Floats, size: Floats
) -> list[tuple[str, Floats]]:
    """Turn members, of shape ``(n_members, n_monomials, n_bins)``, into nuisances."""
    if group.combination == "envelope":
        shifts = design @ members
        flat = ratio(shifts, size).reshape(len(members), -1)
        pattern = np.linalg.eigh(flat @ flat.T)[1][:, -1]
        pattern *= 1.0 if pattern[np.abs(pattern) > 1e-6][-1] > 0 else -1.0
        signed = np.abs(shifts).max(axis=0) * np.sign(np.tensordot(pattern, shifts, 1))
        return [(group.name, np.linalg.lstsq(design, signed, rcond=None)[0])]
    if group.combination == "replicas":
        if len(members) < 2:
            raise InputError(f"variation group {group.name}: replicas need two members or more")
        fields = (members - members.mean(axis=0)) / np.sqrt(len(members) - 1)
    elif group.combination == "hessian":
        if len(members) % 2:
            raise InputError(
                f"variation group {group.name}: Hessian pairs need an even number of members, not "
                f"{len(members)}; leave the central one out, or use symmetric"
            )
        fields, names = (members[::2] - members[1::2]) / 2, names[::2]
    else:
        fields = members
    fields = fields / group.sigmas
    return [(f"{group.name}[{name}]", field) for name, field in zip(names, fields, strict=True)]


def join_shifts(
    parts: Sequence[Shifts | None], maps: Sequence[Mapped], places: Sequence[Ints], dimension: int
) -> Shifts | None:
    """Express several models' shifts over one box; nuisances of the same name are the same."""
    groups = {n: g for part in parts if part for n, g in zip(part.names, part.groups, strict=True)}
    if not groups:
        return None
    order, names = max(part.order for part in parts if part), tuple(groups)
    basis, size = monomials(dimension, order), sum(map(len, places))
    # A polynomial stays one under a change of box, so refitting it at any points is exact.
    points = np.random.default_rng(0).random((3 * len(basis), dimension))
    inverse = np.linalg.pinv(basis.at(2 * points - 1))
    relative, fields = np.zeros(size), np.zeros((len(names), size, len(basis)))
    for part, mapped, at in zip(parts, maps, places, strict=True):
        if part:
            own = monomials(len(mapped.columns), part.order).at(2 * mapped.own(points) - 1)
            rows, turn = np.array([names.index(name) for name in part.names]), inverse @ own
            relative[at], fields[np.ix_(rows, at)] = part.relative, part.coefficients @ turn.T
    return Shifts(names, tuple(groups.values()), order, relative, fields)
