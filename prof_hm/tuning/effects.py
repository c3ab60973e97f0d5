"""A fit's errors, source by source, so that two fits can tell what they have in common.

A source is one unknown of unit variance: a bin's measurement, a run's noise, a systematic shift, a
prior, or the pull of a histogram. A covariance is the sum of the sources' squared moves. Where two
stages of a tune share a source, its moves add before they are squared, so no data count twice.
"""

from __future__ import annotations

import base64
import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.binning import bare_path
from prof_hm.formats.files import unpacked_arrays
from prof_hm.likelihood.descent import Box
from prof_hm.likelihood.objective import Objective, State
from prof_hm.likelihood.prior import PRIORS
from prof_hm.tuning.disagreement import groupings
from prof_hm.tuning.matrices import invert_among, root_of
from prof_hm.tuning.uncertainty import real_errors

_OWN = 1e-6  # of an error: the size of sources that take up only what no named one can
_NEEDED = 1e-5  # of an error: such a source that ends up smaller has taken up nothing


@dataclass(frozen=True, eq=False)
class Effects:
    """Column k of ``moves`` is how the parameters move by ``sources[k]``, a cause and a name."""

    sources: tuple[tuple[str, str], ...]
    moves: Floats

    @classmethod
    def named(cls, cause: str, names: Iterable[str], moves: Floats) -> Effects:
        return cls(tuple((cause, name) for name in names), moves)

    @classmethod
    def unshared(cls, cause: str, covariance: Floats) -> Effects:
        """Return a covariance as sources that no other fit has."""
        tag = hashlib.sha256(covariance.tobytes()).hexdigest()[:12]
        return cls.named(cause, (f"{tag} {k}" for k in range(len(covariance))), root_of(covariance))

    @classmethod
    def sum(cls, parts: Sequence[Effects]) -> Effects:
        """Add up the moves by each source."""
        every = [source for part in parts for source in part.sources]
        places = {source: k for k, source in enumerate(dict.fromkeys(every))}
        moves = np.zeros((len(places), len(parts[0].moves)))
        rows = np.array([places[source] for source in every], int)
        np.add.at(moves, rows, np.hstack([part.moves for part in parts]).T)
        return cls(tuple(places), moves.T)

    @property
    def covariance(self) -> Floats:
        return self.moves @ self.moves.T

    def by_cause(self) -> dict[str, Floats]:
        """Split the covariance, as an error budget does."""
        causes = np.array([cause for cause, _ in self.sources])
        parts = {name: self.moves[:, causes == name] for name in dict.fromkeys(causes.tolist())}
        return {name: part @ part.T for name, part in parts.items()}

    def through(self, response: Floats) -> Effects:
        """Return the effects on ``response @ parameters``, without the idle sources."""
        moves = response @ self.moves
        kept = np.flatnonzero(moves.any(axis=0))
        return Effects(tuple(self.sources[k] for k in kept), moves[:, kept])

    def matched(self, covariance: Floats, cause: str, scale: Floats | None = None) -> Effects:
        """Return the nearest moves that give exactly this covariance, as a rotation of its root.

        Nearness is measured by the covariance ``scale``, or else by that one. What these sources
        cannot give goes to new ones of the ``cause``.
        """
        own = Effects.unshared(cause, covariance)
        whiten = np.linalg.pinv(root_of(covariance if scale is None else scale), 1e-12)
        both = Effects.sum([self, replace(own, moves=_OWN * own.moves)])
        left, _, right = np.linalg.svd((whiten @ own.moves).T @ whiten @ both.moves, False)
        moves = own.moves @ left @ right
        needed = _NEEDED * np.sqrt(np.abs(np.diag(covariance))) < np.abs(moves).T
        moves[:, len(self.sources) :] *= needed[len(self.sources) :].any(axis=1)
        return replace(both, moves=moves)

    def packed(self) -> str:
        """Return the effects as one word of text."""
        stream = io.BytesIO()
        np.savez_compressed(stream, sources=np.array(self.sources, str), moves=self.moves)
        return base64.b64encode(stream.getvalue()).decode()

    @classmethod
    def unpacked(cls, text: str) -> Effects:
        """Undo `packed`. Damage raises `ValueError`."""
        stored = unpacked_arrays(base64.b64decode(text))
        return cls(tuple(map(tuple, stored["sources"].tolist())), stored["moves"])


def inverse_at(box: Box, state: State) -> tuple[Floats, Floats]:
    """Return the inverse curvature among the free parameters, and C^-1 J."""
    solved = state.solve(state.jacobian)
    return invert_among(box.free, state.jacobian.T @ solved, state.stiffness)[0], solved


def effects_of(
    objective: Objective,
    box: Box,
    state: State,
    budget: Mapping[str, Floats],
    covariance: Floats,
) -> Effects:
    """Split one fit's unit covariance into sources. Without a ``budget`` its errors are plain.

    The slopes say which sources move the fit which way, and the budget how far in all.
    """
    (inverse, solved), target = inverse_at(box, state), objective.target
    gain = inverse @ solved.T
    numbered = (f"{bare_path(axis.path)}#{n}" for axis in target.binning.axes for n in axis.index)
    bins = [f"{name} {value:.4g}" for name, value in zip(numbered, target.value, strict=True)]
    size = np.sqrt(state.finite_variance)
    raw = {"data": Effects.named("data", bins, gain * size)}
    if budget:
        errors = dict(real_errors(objective, state.at.points))
        errors |= {t.name: t.errors(state.at, np.empty((0, len(bins)))) for t in objective.offset}
        terms = {term.name: term for term in objective.likelihood.terms}
        for cause, (variance, columns) in errors.items():
            term = terms.get(cause)
            names = [*(x.name for x in term.sources), *term.nuisances] if term else []
            runs = [f"run {k}" for k in range(len(columns.T) - len(names))]
            moves = np.hstack([gain * np.sqrt(variance), gain @ columns])
            raw[cause] = Effects.named(cause, [*bins, *runs, *names], moves)
    known = Effects.sum(list(raw.values()))
    if prior := objective.likelihood.prior:
        given = zip(prior.given.names, prior.given.mean, prior.given.sigma, strict=True)
        names = [f"{name} {mean:.6g} {sigma:.6g}" for name, mean, sigma in given]
        raw[PRIORS] = Effects.named(PRIORS, names, -inverse @ state.stiffness @ prior.errors)
    for kind, groups in groupings(target.binning).items():
        cause = f"disagreement of {kind}"
        pulls = np.array([gain[:, at] @ state.residual[at] for at in groups.values()]).T
        raw[cause] = Effects.named(cause, groups, pulls)
    parts = [raw[cause] for cause in ("data", PRIORS) if cause in raw and not budget]
    for cause, part in budget.items():
        # A cause without sources of its own is taken to be shared as the known errors are.
        alike = Effects.named(cause, map(" ".join, known.sources), known.moves)
        parts.append(raw.get(cause, alike).matched(part, cause, covariance))
    return Effects.sum(parts).matched(covariance, "data").through(np.eye(len(covariance)))
