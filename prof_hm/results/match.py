"""The files of a match directory."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpstrf

from prof_hm.core.arrays import Bools, Floats, Ints, ratio, zeroed
from prof_hm.core.errors import InputError, Note, announce, caution
from prof_hm.core.histogram import Histogram
from prof_hm.core.parallel import thread_map, using
from prof_hm.core.priors import Priors
from prof_hm.core.space import Space
from prof_hm.design.in_region import next_design, representative
from prof_hm.formats.files import PathLike
from prof_hm.formats.histograms import read_histograms
from prof_hm.formats.outputs import Result
from prof_hm.formats.parameters import format_parameters, format_points
from prof_hm.formats.proposals import propose, withdraw
from prof_hm.formats.records import Provenance, format_csv, format_json, plain
from prof_hm.formats.results import read_tune
from prof_hm.formats.reweight import Room
from prof_hm.formats.run_directories import points_of_runs
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.weights import exact_patterns
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.matching.effects import active_effects, parameter_blocks
from prof_hm.matching.envelopes import combined_envelope, envelope, means
from prof_hm.matching.extent import PREDICTED
from prof_hm.matching.match import Match, jobs_for
from prof_hm.matching.summary import best_rows, match_summary
from prof_hm.results.region import region_files
from prof_hm.results.run_numbers import first_unused
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model

Named = Mapping[str, Mapping[str, float]]
Envelope = Mapping[str, Histogram]

_COVARIANCE_POINTS, _RANK = 1000, 1e-3
"""Points that give the outputs' covariance, to 4%. Directions along which no point moves
by this share of the usual distance carry under 1e-6 of the variance, and are not stored."""
_BINS_AT_ONCE = 1000
_NOTHING = "is not written: the region is empty, so it has no points"
_ALWAYS = """points.dat points.csv extent.csv envelope.yoda envelope_fitting.yoda
active_variables.csv output_covariance.npz region.json summary.json"""


def match_files(waves: int, tunes: int, check: Any, posterior: Any, combine: Any) -> list[str]:
    """Name the files that `save_match` writes with these options, before there is a match."""
    asked = {"check.json": check, "posterior.dat": posterior, "combined_envelope.yoda": combine}
    names = [*_ALWAYS.split(), *filter(asked.get, asked)]
    names += [f"envelope_wave{k}.yoda" for k in range(1, waves)]
    return names + [f"tunes/tune_{i:02d}.dat" for i in range(tunes)]


def save_match(
    result: Match,
    directory: PathLike,
    provenance: Provenance | None = None,
    *,
    check: Named | Iterable[PathLike] | PathLike | None = None,
    tunes: int = 10,
    posterior: int = 0,
    priors: Priors | None = None,
    unmatched: Sequence[Model] = (),
    combine: Envelope | PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    figures: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Write a match directory, which `load_region` and the commands read.

    A wave's model that no file holds is written too, as ``waveK-ipol.dat``. An empty match has
    no points, envelope, tunes or posterior, and has ``conflicts.txt``.

    Parameters
    ----------
    result, directory
        The match, and where to write it. An earlier match there is replaced.
    provenance, settings
        The seed and inputs to record in place of the match's own, and a `Problem.record`.
    check
        Points to judge in ``check.json``: by name, or parameter files, tunes and runs directories.
    tunes, posterior
        How many representative tunes and posterior samples to write.
    priors
        The posterior's priors.
    unmatched
        Models of more histograms, to add to the envelope.
    combine
        Another model's match directory or envelope, to span together with this one.
    figures
        More files of this result, by name.

    Returns
    -------
    dict
        The contents of ``summary.json``.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> found = prof_hm.match(model, prof_hm.target(model, "ref"), particles=300)
    >>> prof_hm.save_match(found, "mine", check="tunes")["checked"]
    {'points': 1, 'ruled_out': []}
    """
    root, space, sample = Path(directory), result.space, result.sample
    region, files, inputs, notes = region_files(result, root)
    provenance = provenance or Provenance(result.settings.seed, inputs)
    checked = None if check is None else points_to_check(check, space)
    models = [over_space(model, space) for model in (*unmatched, result.model)]
    with using(jobs_for(result.pairs)):
        if not result.empty:
            extent = result.extent
            for model in models[:-1]:
                extent = extent.with_extremes(model.surrogate)
            given = [space.to_unit(space.vector(x)) for x in (checked or {}).values()]
            given = [x for x in given if not result.region.judge(space.from_unit(x))["ruled_out"]]
            result = result.reaching(extent.including(np.reshape(given, (-1, len(space)))))
        summary, names = match_summary(result), space.names
        files |= {
            **(figures or {}),
            "points.dat": format_points(names, sample),
            "points.csv": _table(
                space, sample, mode=result.modes + 1, reduced_chi2=result.reduced_chi2[0]
            ),
            "region.json": format_json(region | provenance.record("region")),
        }
        if conflict := result.waves[-1].conflict:
            files["conflicts.txt"] = _weight_lines(conflict.worst, result)
            asked = {"posterior.dat": posterior, "combined_envelope.yoda": combine}
            notes += [caution("file", name, _NOTHING) for name in filter(asked.get, asked)]
        else:
            label = [f"Region {summary['region']}", *provenance.comments()]
            files["extent.csv"] = _extent_table(result)
            rows = np.union1d(result.extent.predicted, best_rows(result))
            each = [(model, means(model, result.extent.points[rows])) for model in models]
            files |= _envelopes(result, rows, each, combine, label, notes)
            files |= _predictions(result, rows, each[-1][1], tunes, summary)
        if posterior and not result.empty:
            drawn = result.posterior(posterior, priors)
            summary["posterior"] = {
                "samples": posterior,
                "effective_sample_size": drawn.effective_size,
            }
            files["posterior.dat"] = format_points(names, drawn.points)
            notes += drawn.notes
    if checked is not None:
        verdicts = {name: _verdict(result, x) for name, x in checked.items()}
        files["check.json"] = format_json(verdicts)
        out = [name for name, verdict in verdicts.items() if verdict["ruled_out"]]
        summary["checked"] = {"points": len(verdicts), "ruled_out": out}
    summary |= {"settings": settings or {}, **provenance.record("match", [*result.notes, *notes])}
    files["summary.json"] = format_json(summary := dict(plain(summary)))

    # A model that an earlier save wrote here may be this match's input.
    place, spare = Result(root, "match"), [x["path"] for w in region["waves"] for x in w["files"]]
    place.check(files, summary, spare=spare)
    withdraw(root / "next", _identity(result))
    place.write(files, summary, spare=spare)
    announce(notes)
    return summary


def save_next_wave(
    result: Match, count: int, directory: PathLike, layout: Layout | None = None
) -> list[str]:
    """Write run directories that fill the region, in place of unused earlier ones.

    Parameters
    ----------
    result, count, directory
        The match, how many runs to write, and where.
    layout
        The templates to fill, the name of the parameter file, and any reweighting.

    Returns
    -------
    list of str
        The new runs' names. They go on from the earlier waves', so that ``{N}`` in a template
        never repeats a random seed. An empty match writes none, and warns.

    Examples
    --------
    >>> model = prof_hm.load_ipol("ipol.dat")
    >>> found = prof_hm.match(model, prof_hm.target(model, "ref"), particles=300)
    >>> prof_hm.save_next_wave(found, 3, "wave2")
    ['0040', '0041', '0042']
    """
    if result.empty:
        announce([caution("design", f"in {directory}", _NOTHING)])
        return []
    points = [result.space.mapping(x) for x in next_design(result, count)]
    first = first_unused(wave.model for wave in result.waves)
    room = Room.of_space(result.space, result.space.low, result.space.high)
    return propose(Path(directory), points, layout or Layout(), first, _identity(result), room)


def points_to_check(
    given: Named | Iterable[PathLike] | PathLike, space: Space, pname: str = "params.dat"
) -> Named:
    """Name each point by its run or file, or by its whole path where two share a name."""
    if not isinstance(given, Mapping):
        found: dict[Path, Any] = {}
        for path in map(Path, [given] if isinstance(given, str | os.PathLike) else given):
            file = path / pname if (path / pname).is_file() else path
            if file.is_dir() and not (path / "tune.dat").is_file():
                found |= {path / run: x for run, x in points_of_runs(path, pname).items()}
            else:
                found[path] = read_tune(file).parameters
        distinct = len({path.name for path in found}) == len(found)
        given = {(distinct and path.name) or str(path): x for path, x in found.items()}
    return {name: space.mapping(space.vector(x, name)) for name, x in given.items()}


def load_envelope(given: Envelope | PathLike) -> Envelope:
    """Read a match directory's envelope."""
    if isinstance(given, Mapping):
        return given
    if Path(given, "conflicts.txt").is_file() and not Path(given, "envelope.yoda").exists():
        raise InputError(f"{given}: that match is empty, so it has no envelope")
    return read_histograms(Path(given, "envelope.yoda")).histograms


def _verdict(result: Match, point: Mapping[str, float]) -> dict[str, Any]:
    """Judge a point, and say whether it is allowed because it fits."""
    verdict, unit = result.region.judge(point), result.space.to_unit(result.space.vector(point))
    allowed = not (verdict["ruled_out"] or result.empty)
    return verdict | {"fits": allowed and bool(result.extent.fitting.hold(unit[None])[0])}


def _table(space: Space, points: Floats, **columns: Any) -> str:
    """Format points, with more columns after their values."""
    more = zip(*(column.tolist() for column in columns.values()), strict=True)
    values = (map(space.mapping(x).get, space.names) for x in points)  # without the constants
    rows = ([*x, *rest] for x, rest in zip(values, more, strict=True))
    return format_csv([[*space.names, *columns], *rows])


def _extent_table(result: Match) -> str:
    extent = result.extent
    uniform = np.arange(len(extent.points)) < extent.uniform
    told = {"mode": extent.modes + 1, "reduced_chi2": result.extent_chi2}
    return _table(
        result.space, result.extent_points, **told, fits=1 * extent.fits, uniform=1 * uniform
    )


def _predictions(
    result: Match, rows: Ints, predicted: Floats, tunes: int, summary: dict[str, Any]
) -> dict[str, Any]:
    """Format what some ``rows`` of the extent predict, and add to the ``summary``."""
    space, extent, effect = result.space, result.extent, active_effects(result)
    summary["parameter_blocks"] = [np.array(space.names)[at] for at in parameter_blocks(effect)]
    bins = zip(result.target.binning.names(), effect.tolist(), strict=True)
    effects = ([name, *(x and float(f"{x:.4g}") for x in row)] for name, row in bins)
    files = {
        "active_variables.csv": format_csv([["bin", *space.names], *effects]),
    }
    if tunes:
        # Half of the tunes span the part that fits, and the others then span all of the region.
        best = best_rows(result)
        good = np.union1d(np.flatnonzero(extent.fits[rows]), np.searchsorted(rows, best))
        first = np.searchsorted(rows[good], best).tolist()
        half = representative(predicted, good, first, max(tunes // 2, len(first)))[0]
        picked, share = representative(predicted, slice(None), good[half].tolist(), tunes)
        summary["representative_tunes"] = {
            "count": len(picked),
            "share_of_envelope": share,
            "fit": extent.fits[rows[picked]],
        }
        for i, point in enumerate(result.extent_points[rows[picked]]):
            files[f"tunes/tune_{i:02d}.dat"] = format_parameters(space.mapping(point))
    uniform = predicted[: min(extent.uniform, _COVARIANCE_POINTS)]
    return files | {"output_covariance.npz": _covariance(result.model, uniform)}


def _envelopes(
    result: Match,
    rows: Ints,
    each: Sequence[tuple[Model, Floats]],
    combine: Any,
    label: list[str],
    notes: list[Note],
) -> dict[str, str]:
    """Format every wave's envelope, about the best fit, and add to the ``notes``.

    ``each`` model comes with its predictions at some ``rows`` of the extent.
    """
    near, sample = map(result.space.to_unit, (result.waves[-1].near_best_fit, result.sample))
    centre = near[0] if len(near) else sample[result.reduced_chi2[0].argmin()]
    extent = result.extent

    def over(own: Bools | slice) -> dict[str, Histogram]:
        found = (envelope(model, mean, centre, own) for model, mean in each)
        return {path: h for histograms in found for path, h in histograms.items()}

    bands = over(slice(None))
    spans: dict[str, Iterable[Histogram]] = {
        "envelope.yoda": bands.values(),
        "envelope_fitting.yoda": over(extent.fits[rows]).values(),
    }
    for wave in result.waves[:-1]:
        points = np.vstack([wave.particles().points[:PREDICTED], extent.points[extent.uniform :]])
        own = envelope(whole := wave.region.likelihood.whole, means(whole, points), centre)
        spans[f"envelope_wave{wave.number}.yoda"] = own.values()
    if combine is not None:
        spans["combined_envelope.yoda"], missing = combined_envelope(bands, load_envelope(combine))
        notes += missing
    return {name: format_yoda(histograms, label) for name, histograms in spans.items()}


def _weight_lines(worst: Iterable[str], result: Match) -> str:
    """Return the lines of a weight file that leave out the bins in conflict."""
    patterns = exact_patterns(list({x for wave in result.waves for x in wave.model.binning.paths}))
    bins = (name.rpartition("#") for name in worst)
    lines = (f"{patterns[path]}#{n} 0\n" for path, _, n in bins)
    return "# Add these lines to the weight file to leave the bins out.\n" + "".join(lines)


def _covariance(model: Model, predicted: Floats) -> bytes:
    """Store a factor F with covariance F F^T, which stays small however many bins there are."""
    mean, data = predicted.mean(axis=0), io.BytesIO()
    parts = np.array_split(np.arange(len(mean)), 1 + len(mean) // _BINS_AT_ONCE)

    def centred(bins: Ints) -> Floats:
        return zeroed(predicted[:, bins] - mean[bins]) / np.sqrt(max(len(predicted) - 1, 1))

    def products(bins: Ints) -> Floats:
        shapes = ratio(own := centred(bins), np.linalg.norm(own, axis=0))
        return shapes @ shapes.T

    # Pivoting takes point after point, until the rest are mixtures of those.
    gram = sum(thread_map(products, parts))
    root, order, rank, _ = dpstrf(gram, _RANK**2 * np.trace(gram) / len(predicted), lower=True)
    mixtures = np.linalg.qr(np.tril(root)[:, :rank])[0][np.argsort(order)]
    factor = np.vstack(thread_map(lambda bins: centred(bins).T @ mixtures, parts))
    np.savez(data, bins=model.binning.names(), mean=mean, factor=factor)
    return data.getvalue()


def _identity(result: Match) -> str:
    """Return what tells one region from another, however many points are drawn from it."""
    return hashlib.sha256(result.waves[-1].particles().points.tobytes()).hexdigest()
