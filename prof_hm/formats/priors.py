"""Priors: lines of ``name mean sigma``, or an earlier tune."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.errors import InputError, Note, caution
from prof_hm.core.estimate import Estimate
from prof_hm.core.priors import Priors
from prof_hm.formats.files import PathLike, digests, number, typed_lines
from prof_hm.formats.old_tunes import inherited
from prof_hm.formats.parameters import require_new
from prof_hm.formats.results import is_tune, read_tune

GivenPriors = Priors | PathLike | Estimate | Mapping[str, Sequence[float]] | None

_PLUS_MINUS = re.compile(r"(?<=[\d.])\s*(\+/?-|±)")


def load_priors(priors: GivenPriors) -> Priors | None:
    """Read priors. Every function that takes ``priors`` takes each of these forms.

    Parameters
    ----------
    priors
        A file of ``name mean sigma`` lines; a dictionary from name to ``(mean, sigma)``; or an
        earlier tune or its directory, which gives its values and their covariance.

    Returns
    -------
    Priors or None

    Examples
    --------
    >>> prof_hm.load_priors({"p0": (0.45, 0.1)}).sigma.tolist()
    [0.1]
    >>> prof_hm.load_priors("tunes")
    <Priors: p0, p1>
    """
    if priors is None or isinstance(priors, Priors):
        return priors
    if isinstance(priors, Estimate):
        return _of_tune(priors)
    if isinstance(priors, str | os.PathLike):
        return _of_tune(read_tune(priors)) if is_tune(Path(priors)) else _read(priors)
    try:
        pairs = {name: (float(mean), float(sigma)) for name, (mean, sigma) in priors.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f'cannot read the priors {priors!r}; write {{"name": (mean, sigma)}}, or give a file '
            "or a tune"
        ) from None
    for name, (_, sigma) in pairs.items():
        _require_width(name, sigma, Priors.source)
    return _independent(pairs, Priors.source) if pairs else None


def _read(path: PathLike) -> Priors:
    pairs: dict[str, tuple[float, float]] = {}
    for place, (name, *rest) in typed_lines(path):
        words = _PLUS_MINUS.sub(" ", " ".join(rest).removeprefix("="), count=1).split()
        if len(words) != 2:
            raise InputError(
                f"{place}: expected 'name mean sigma' with blanks between them, found "
                f"{' '.join([name, *rest])[:80]!r}; start a comment with #, and for an earlier "
                "tune give its directory"
            )
        require_new(name, pairs, place)
        pairs[name] = number(words[0], place), number(words[1], place)
        _require_width(name, pairs[name][1], place)
        limits.require_within(path, "priors", len(pairs), limits.PARAMETERS, "give one for each")
    if not pairs:
        raise InputError(f"{path}: no priors; write one 'name mean sigma' line for each")
    return _independent(pairs, str(path), inputs=digests(path))


def _require_width(name: str, sigma: float, place: str) -> None:
    if not 0 < sigma * sigma < np.inf or sigma < 0:
        raise InputError(
            f"{place}: the sigma of {name} is {sigma:g}; give one above 0, or fix it with --limits"
        )


def _independent(pairs: Mapping[str, tuple[float, float]], source: str, **more: Any) -> Priors:
    names = tuple(sorted(pairs))  # so that the order of the lines decides nothing
    mean, sigma = np.array([pairs[name] for name in names]).T
    return Priors(names, mean, np.diag(sigma**2), source=source, **more)


def _of_tune(tune: Estimate) -> Priors:
    source = getattr(tune, "source", "the earlier tune")
    if not tune.valid:
        raise InputError(
            f"{source}: that fit did not converge, so it is no prior; tune again first"
        )
    known = np.array([tune.errors.get(name, 0.0) > 0 for name in tune.parameters])
    if not known.any():
        raise InputError(
            f"{source}: has no errors, so it is no prior; write 'name mean sigma' lines"
        )
    names, reason = np.array(list(tune.parameters)), f"has no error in {source}"
    notes = [Note("prior", name, reason) for name in names[~known].tolist()]
    if tune.covariance is None:
        covariance = np.diag([tune.errors[name] ** 2 for name in names[known]])
        reason = (
            "has no results.json, so its errors are taken as independent; if they are Professor's "
            "they are far too small, so tune again with prof-hm"
        )
        notes.append(caution("prior", source, reason))
    else:
        covariance = tune.covariance[np.ix_(known, known)]
    return Priors(
        tuple(names[known].tolist()),
        np.array(list(tune.parameters.values()))[known],
        covariance,
        source=source,
        inputs=digests(source),
        notes=(*notes, *inherited(tune, "prior")),
        of_tune=True,
        histograms=tune.fitted_histograms,
    )
