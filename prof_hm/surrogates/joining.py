"""Make one model of several ipol files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Ints, ratio
from prof_hm.core.binning import Binning
from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.pairing import pair_binnings
from prof_hm.core.space import Space
from prof_hm.surrogates.apprentice.error_files import with_error_files
from prof_hm.surrogates.combined import Joined, Mapped, Patched, side_by_side
from prof_hm.surrogates.diagnostics import Scatter, geometric_mean
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import Noise
from prof_hm.surrogates.shifts import join_shifts

_UNLIKE = 2.0  # times the events; a noise model is surer than that


def combine_models(models: Sequence[Model]) -> Model:
    """Join models of different histograms, and patch models of the same ones over other boxes.

    Joined models are used where all of their boxes overlap; patches span all of theirs.
    """
    models = with_error_files(models)
    if len({model.has_variance for model in models}) > 1:
        raise InputError(
            f"{_names(models)}: only some are classic files or Apprentice's; train them all alike"
        )
    same: dict[frozenset[str], list[Model]] = {}
    for model in models:
        same.setdefault(frozenset(model.binning.paths), []).append(model)
    parts = [group[0] if len(group) == 1 else _patch(group) for group in same.values()]
    return parts[0] if len(parts) == 1 else _join(parts)


def over_space(model: Model, space: Space) -> Model:
    """Let a model take the unit points of another box of the same parameters, or of more."""
    if model.space is space:
        return model
    if unknown := sorted(set(model.space.names) - set(space.names)):
        lacked = listing(unknown)
        raise InputError(f"{_names([model])} has parameters that the others lack: {lacked}")
    mapped, every = Mapped.onto(model.surrogate, model.space, space), np.arange(len(model.binning))
    return replace(
        model,
        space=space,
        surrogate=mapped,
        mc_error=model.mc_error and replace(mapped, inner=model.mc_error),
        shifts=join_shifts([model.shifts], [mapped], [every], len(space)),
    )


def _names(models: Sequence[Model]) -> str:
    return listing([name for model in models for name in model.origin.get("files", ["a model"])])


def _space(models: Sequence[Model], *, overlap: bool) -> Space:
    """Return the box, and the whole numbers, that all models have; or else that any has."""
    lower, upper = (max, min) if overlap else (min, max)
    names = tuple(dict.fromkeys(name for model in models for name in model.space.names))
    spaces = [model.space for model in models]
    boxes = [[(s, s.names.index(name)) for s in spaces if name in s.names] for name in names]
    low = np.array([lower(space.low[i] for space, i in one) for one in boxes])
    high = np.array([upper(space.high[i] for space, i in one) for one in boxes])
    constants = {name: x for model in models for name, x in model.space.constants.items()}
    clash = [
        n for m in models for n, x in m.space.constants.items() if n in names or x != constants[n]
    ]
    apart, levels = [name for name, a, b in zip(names, low, high, strict=True) if a >= b], {}
    for name, one, a, b in zip(names, boxes, low, high, strict=True):
        each = [set(space.levels[name]) for space, _ in one if name in space.levels]
        if each and (overlap or len(each) == len(one)):
            allowed = (set.intersection if overlap else set.union)(*each)
            levels[name] = tuple(sorted(x for x in allowed if a <= x <= b))
    if apart := clash or apart or [name for name, own in levels.items() if len(own) < 2]:
        raise InputError(
            f"{_names(models)} share no range of {listing(apart)}; sample common ranges"
        )
    return Space(names, low, high, constants, levels)


def _merged(models: Sequence[Model], **changes: Any) -> Model:
    files = {name: x for model in models for name, x in model.origin.get("files", {}).items()}
    notes = tuple(note for model in models for note in model.notes)
    return replace(models[0], training=None, notes=notes, origin={"files": files}, **changes)


def _join(models: Sequence[Model]) -> Model:
    paths = Counter(path for model in models for path in model.binning.paths)
    if shared := sorted(path for path, count in paths.items() if count > 1):
        raise InputError(
            f"{_names(models)} share {listing(shared, 2)} but not all histograms; train each "
            "histogram in one file only, choosing with -w"
        )
    space = _space(models, overlap=True)
    binning = Binning(tuple(axis for model in models for axis in model.binning.axes))
    size, ends = len(binning), np.cumsum([len(model.binning) for model in models])
    places = tuple(np.split(np.arange(size), ends[:-1]))
    maps = [Mapped.onto(model.surrogate, model.space, space) for model in models]
    errors = [
        (replace(f, inner=m.mc_error), at)
        for m, f, at in zip(models, maps, places, strict=True)
        if m.mc_error
    ]
    rows = _shared_first([m.runs.names if m.runs else () for m in models])
    envelopes = [model.envelope for model in models if model.envelope is not None]
    noises = [vars(model.noise).values() for model in models if model.noise]
    return _merged(
        models,
        space=space,
        binning=binning,
        surrogate=Joined(tuple(maps), places, size, rows=rows),
        trusted=np.concatenate([model.trusted for model in models]),
        mc_error=Joined(tuple(e for e, _ in errors), tuple(at for _, at in errors), size, 0.0),
        noise=Noise(*map(np.concatenate, zip(*noises, strict=True))) if noises else None,
        scatter=_joined_scatter(models, places, size),
        shifts=join_shifts([m.shifts for m in models], maps, places, len(space)),
        envelope=np.hstack(envelopes) if len(envelopes) == len(models) else None,
    )


def _shared_first(names: Sequence[Sequence[str]]) -> tuple[Ints | slice, ...]:
    """Order each list of runs so that those in all lists line up, and keep their correlation.

    Runs that line up without being the same add mere noise.
    """
    shared = set(names[0]).intersection(*names)
    return tuple(
        np.lexsort((own, [name not in shared for name in own])) if shared else slice(None)
        for own in names
    )


def _joined_scatter(models: Sequence[Model], places: Sequence[Ints], size: int) -> Scatter | None:
    scatters = [model.scatter for model in models if model.scatter]
    if len(scatters) < len(models):
        return None
    names: list[list[str]] = [
        np.array(m.runs.names)[s.kept].tolist() if m.runs and s.kept is not None else []
        for m, s in zip(models, scatters, strict=True)
    ]
    each = [s.vectors[order] for s, order in zip(scatters, _shared_first(names), strict=True)]
    rows = max(map(len, each))
    vectors = side_by_side([one * np.sqrt(rows / len(one)) for one in each], places, size)
    return Scatter(vectors, np.concatenate([s.excess for s in scatters]))


def _patch(models: Sequence[Model]) -> Model:
    first, space = models[0], _space(models, overlap=False)
    if any(len(model.space) != len(space) for model in models):
        raise InputError(f"{_names(models)} are patches, but their parameters differ")
    orders = [pair_binnings(first.binning, model.binning) for model in models]
    if any((order < 0).any() for order in orders) or len({len(m.binning) for m in models}) > 1:
        raise InputError(f"{_names(models)} are patches, but their bins differ; train them alike")
    maps = [
        Mapped.onto(m.surrogate.select(at), m.space, space)
        for m, at in zip(models, orders, strict=True)
    ]
    low = np.array([(-f.offset / f.scale)[np.argsort(f.columns)] for f in maps])
    high = np.array([((1 - f.offset) / f.scale)[np.argsort(f.columns)] for f in maps])
    if len(np.unique(np.hstack([low, high]).round(9), axis=0)) < len(models):
        raise InputError(
            f"{_names(models)} have the same histograms over the same box, so only one could be "
            "used; give one of them"
        )
    triples = list(zip(models, maps, orders, strict=True))
    errors = tuple(replace(f, inner=m.mc_error.select(at)) for m, f, at in triples if m.mc_error)
    vectors = [m.scatter.vectors[:, at] for m, _, at in triples if m.scatter]
    excess = [m.scatter.excess[at] for m, _, at in triples if m.scatter]
    if any(model.shifts for model in models) or 0 < len(errors) < len(models):
        raise InputError(
            f"{_names(models)} are patches, which need the same --ierr and no variations"
        )
    patched = _merged(
        models,
        space=space,
        surrogate=Patched(tuple(maps), low, high),
        envelope=None,
        trusted=np.all([m.trusted[at] for m, _, at in triples], axis=0),
        mc_error=Patched(errors, low, high) if errors else None,
        scatter=Scatter(np.vstack(vectors), np.mean(excess, axis=0)) if vectors else None,
    )
    return replace(patched, notes=(*patched.notes, *_of_unlike_noise(models, orders)))


def _of_unlike_noise(models: Sequence[Model], orders: Sequence[Ints]) -> Iterator[Note]:
    """Warn of patches whose runs are far from the size of the first one's, which stand for all."""
    first, centre = models[0], np.full((1, len(models[0].space)), 0.5)
    mean = first.surrogate.mean(centre)[0]
    for model, at in zip(models[1:], orders[1:], strict=True):
        if not (first.noise and model.noise):
            continue
        factor = geometric_mean(ratio(first.noise.stated(mean), model.noise.take(at).stated(mean)))
        if max(factor, 1 / factor) > _UNLIKE:
            reason = (
                f"its runs seem to have {factor:.2g} times the events of those of "
                f"{_names([first])}, whose noise stands for all patches in the chi2 to expect, "
                "--run-size and the error for a polynomial's misfit; name first the patch that "
                "holds the fit, or train one file with ipol --add"
            )
            yield caution("patch", _names([model]), reason)
