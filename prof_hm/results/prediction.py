"""What a model says at one point: its histograms, and how they respond to each parameter."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError, Note, announce, caution, require_choice
from prof_hm.core.estimate import OUTDATED, Estimate
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.space import Space
from prof_hm.formats.files import PathLike, digests, is_number
from prof_hm.formats.old_tunes import fault_of_band
from prof_hm.formats.outputs import sealed, write_file
from prof_hm.formats.records import Provenance
from prof_hm.formats.results import StoredTune, read_tune
from prof_hm.formats.weights import Weighting, load_weights
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.results.tune import load_tune
from prof_hm.surrogates.model import Model
from prof_hm.tuning.band import band_parts

Point = Mapping[str, float] | PathLike | Sequence[float]
_SCANNED = 21  # values of a parameter in a map of sensitivities


class Predicted(Shown, dict[str, Histogram]):
    """The histograms that `predict` returns: a dictionary from path to `Histogram`.

    Attributes
    ----------
    parts
        With a ``band``: the same histograms with each of its causes alone as their error.
    notes, inputs
        The warnings that `predict` gave, and the hash of each file that it read.

    Examples
    --------
    >>> prof_hm.predict("ipol.dat", "tunes")
    <Predicted: 3 histograms>
    """

    parts: Mapping[str, Mapping[str, Histogram]]
    notes: Sequence[Note]
    inputs: Mapping[str, str]

    def _headline(self) -> str:
        return f"{len(self)} histograms"


def predict(
    model: Model,
    parameters: Point,
    weights: Weighting = None,
    *,
    band: Estimate | PathLike | None = None,
) -> Predicted:
    """Predict the histograms at a point. A point outside the runs gives a `ProfHMWarning`.

    Parameters
    ----------
    model
        A model, or an ipol file.
    parameters
        A dictionary, a tune, a parameter file, or values in the order of ``model.space.names``.
    weights
        Predict only the histograms that these name.
    band
        A tune, or its directory. The errors are then the 68% band for a measurement of each bin,
        less that measurement's own error: the tune's errors, the surrogate's, the generator's
        variations and the discrepancy that the tune has learnt. The model may have other
        histograms than the tune's.

    Returns
    -------
    Predicted
        Histograms by path. Their error is the surrogate's standard deviation or, for a classic
        model, the modelled MC error. `to_yoda` turns them into ``yoda`` objects.

    Examples
    --------
    >>> histograms = prof_hm.predict("ipol.dat", {"p0": 0.4, "p1": 0.6})
    >>> data = prof_hm.load_data("ref").histograms
    >>> np.allclose(histograms["/TOY/h000"].value, data["/TOY/h000"].value, rtol=0.1)
    True
    >>> list(prof_hm.predict("ipol.dat", "tunes", band="tunes").parts)
    ['parameters', 'emulator', 'discrepancy']
    """
    model, notes = _selected(model, weights)
    point = _point(parameters, model.space, notes)
    lacking = model.binning.names(np.flatnonzero(~model.usable))
    notes += [Note("bin", name, "has no surrogate, and is written as nan") for name in lacking]
    found = Predicted(model.histograms(model.space.mapping(point)))
    found.parts, tune = {}, band and _with_band(band)
    if tune:
        assert tune.band_discrepancy is not None
        covariance, unit = _covariance(tune, model.space), model.space.to_unit(point)
        value, parts = band_parts(model, unit, covariance, tune.band_discrepancy)
        found |= histograms_of(model.binning, value, np.linalg.norm([*parts.values()], axis=0))
        found.parts = {name: histograms_of(model.binning, value, x) for name, x in parts.items()}
        notes += [note for note in tune.notes if (note.kind, note.name) == ("fit", "errors")]
        notes += tune.outdated
    read = digests(parameters, weights, getattr(tune, "source", None))
    found.notes, found.inputs = notes, model.origin.get("files", {}) | read
    announce(notes)
    return found


def _with_band(given: Estimate | PathLike) -> Estimate:
    """Read a tune. One that has no sound band of its own is set up again."""
    tune = given if isinstance(given, Estimate) else read_tune(given)
    if not tune.valid:
        raise InputError("the band's fit did not converge; tune again first")
    if not isinstance(tune, StoredTune):
        return tune
    if tune.band_discrepancy is None:
        return load_tune(tune)[1]
    wrong = fault_of_band(tune.record)
    # Only the ipol file tells a polynomial, whose errors lacked a part before format 5.
    if wrong or tune.record["format_version"] < 5:
        try:
            again = load_tune(tune)[1]
            mended = again.band_discrepancy if wrong else tune.band_discrepancy
            return replace(tune, band_discrepancy=mended, notes=again.notes)
        except InputError as error:
            if wrong:
                reason = f"is as wrong as it was stored, since it cannot be learnt again ({error})"
                return replace(tune, notes=(*tune.notes, caution(OUTDATED, "of this band", reason)))
    return tune


def _covariance(tune: Estimate, space: Space) -> Floats:
    """Return a tune's covariance in the unit cube of another model of its parameters."""
    space.vector(tune.parameters, "the band's tune")
    at = [list(tune.parameters).index(name) for name in space.names]
    return tune.local_covariance[np.ix_(at, at)] / np.outer(space.width, space.width)


def save_prediction(histograms: Predicted, file: PathLike) -> None:
    """Write a prediction as ``prof-hm predict`` does, with its inputs and warnings as comments.

    Parameters
    ----------
    histograms
        What `predict` returned.
    file
        The YODA file, which is gzipped if its name ends in ``.gz``.

    Examples
    --------
    >>> prof_hm.save_prediction(prof_hm.predict("ipol.dat", "tunes"), "pred.yoda")
    >>> len(prof_hm.read_histograms("pred.yoda").histograms)
    3
    """
    comments = Provenance(inputs=histograms.inputs).comments(histograms.notes)
    text = sealed(format_yoda(histograms.values(), comments), "predict")
    write_file(file, "predict", text, histograms.inputs)


@dataclass(frozen=True, eq=False)
class Sensitivities(Shown):
    """How each bin f responds to each parameter p, as `sensitivities` returns it.

    Attributes
    ----------
    point
        Where, in the parameters' own units.
    values
        (df/dp) / f, bins by parameters.

    Examples
    --------
    >>> scanned, values = prof_hm.sensitivities("ipol.dat").along("p0")
    >>> scanned.shape, values.shape
    ((21,), (21, 18))
    """

    model: Model
    point: Floats
    values: Floats
    notes: tuple[Note, ...]

    def along(self, name: str) -> tuple[Floats, Floats]:
        """Return values across a parameter's range, and each bin's sensitivity to it at each."""
        space = self.model.space
        require_choice("the parameter", name, space.names)
        i = space.names.index(name)
        values = np.linspace(space.low[i], space.high[i], _SCANNED)
        moved = np.where(np.arange(len(space)) == i, values[:, None], self.point)
        return values, np.array([self.model.sensitivity(x)[:, i] for x in moved])

    def _headline(self) -> str:
        return f"(df/dp) / f of {self.model.binning}"

    def _rows(self) -> Rows:
        rows = zip(self.model.binning.names(), self.values.tolist(), strict=True)
        return [["bin", *self.model.space.names], *([name, *row] for name, row in rows)]


def sensitivities(
    model: Model, parameters: Point | None = None, weights: Weighting = None
) -> Sensitivities:
    """Find the sensitivity (df/dp) / f of each bin to each parameter.

    Parameters
    ----------
    model, parameters, weights
        As for `predict`. The point is the centre of the box unless one is given.

    Returns
    -------
    Sensitivities

    Examples
    --------
    >>> prof_hm.sensitivities("ipol.dat", "tunes").values.shape
    (18, 2)
    """
    model, notes = _selected(model, weights)
    centre = model.space.low + model.space.width / 2
    point = centre if parameters is None else _point(parameters, model.space, notes)
    return Sensitivities(model, point, model.sensitivity(point), tuple(notes))


def _selected(model: Model, weighting: Weighting) -> tuple[Model, list[Note]]:
    """Keep the histograms that the weights name, and list their idle lines."""
    weights = load_weights(weighting)
    if weights is None:
        return model, []
    wanted = np.array([weights.wants(path) for path in model.binning.paths])
    notes = weights.unused(model.binning.paths)
    if not wanted.any():
        raise InputError(f"{notes[-1].name} {notes[-1].reason}, and no other line does")
    return model.select(np.flatnonzero(wanted[model.binning.histogram])), notes


def _point(given: Point, space: Space, notes: list[Note]) -> Floats:
    """Read a point, whose values may also be text with commas, and add to the notes."""
    place = "the point"
    if isinstance(given, str | os.PathLike):
        place = os.fspath(given)
        typed = not os.path.exists(place) and all(map(is_number, place.split(",")))
        given = list(map(float, place.split(","))) if typed else read_tune(place).parameters
    if not isinstance(given, Mapping):
        if len(given) != len(space):
            names = ", ".join(space.names)
            raise InputError(f"{place} has {len(given)} values; give one for each of {names}")
        given = dict(zip(space.names, given, strict=True))
    point = space.vector(given, place)
    if not np.isfinite(point).all():
        raise InputError(f"{place} has an infinite value; give values within the runs' ranges")
    idle = [name for name in given if name not in space.mapping(point)]
    notes += [Note("parameter", name, "the ipol file does not have it") for name in idle]
    notes += space.extrapolation_notes(point)
    return point
