"""The files of a match directory."""

from __future__ import annotations

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.errors import InputError, Note
from prof_hm.core.histogram import Histogram, histograms_of
from prof_hm.core.pairing import gather, pair_bins
from prof_hm.formats.files import PathLike
from prof_hm.formats.outputs import Result
from prof_hm.formats.parameters import format_parameters, format_points
from prof_hm.formats.proposals import propose, withdraw
from prof_hm.formats.records import Provenance, format_csv, format_json, plain
from prof_hm.formats.run_writer import Layout, number_after
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.matching import uses
from prof_hm.matching.match import Match, Outcome
from prof_hm.matching.stopping import run_pulls, stopping
from prof_hm.results.region import region_record
from prof_hm.surrogates.joining import over_space
from prof_hm.surrogates.model import Model

TUNES = 10
_PREDICTED = 2000  # points behind an envelope
MATCH_FILES = (
    "points.dat",
    "points.csv",
    "envelope.yoda",
    "active_variables.csv",
    "output_covariance.npz",
    "region.json",
    "summary.json",
)


def _ranges(result: Match, sample: Floats) -> dict[str, list[float]]:
    ends = np.column_stack([sample.min(axis=0), sample.max(axis=0)])
    return dict(zip(result.space.names, ends.tolist(), strict=True))


def _quantiles(values: Floats) -> dict[str, float]:
    found = np.quantile(values, [0, 0.16, 0.5, 0.84, 1])
    return dict(zip(("min", "16%", "median", "84%", "max"), found.tolist(), strict=True))


def _wave_summary(outcome: Outcome) -> dict[str, Any]:
    wave, population, pulls = outcome.wave, outcome.population, run_pulls(outcome)
    shares = wave.likelihood.discrepancy
    return {
        "wave": wave.number,
        "volume": population.volume,
        "volume_error": population.volume_error,
        "bounding_box_volume": outcome.model.space.lattice.bounding_volume(population.points),
        "cutoff": wave.cutoff,
        "discrepancy": [shares.min(), shares.max()],
        "empty": outcome.conflict is not None,
        "smallest_discrepancy": outcome.least_discrepancy,
        "conflict": outcome.conflict,
        "runs_reduced_chi2": None if pulls is None else _quantiles(np.nanmean(pulls**2, axis=1)),
        "bins": len(shares),
        "outputs": wave.likelihood.target.binning.names(wave.outputs),
    }


def _best_rows(result: Match, chi2: Floats) -> list[int]:
    """Return each island's point of least chi-square."""
    islands = range(result.islands.max() + 1)
    return [int(np.where(result.islands == i, chi2, np.inf).argmin()) for i in islands]


def match_summary(result: Match, chi2: tuple[Floats, Floats] | None = None) -> dict[str, Any]:
    """Return what ``summary.json`` says of the region."""
    sample, space, likely = result.sample, result.space, result.space.from_unit(result.likely)
    outer, full = chi2 or uses.reduced_chi2(result, result.points)
    relaxed = [outcome for outcome in result.outcomes if outcome.conflict]
    modes = [
        {
            "share": (result.islands == i).mean(),
            "ranges": _ranges(result, sample[result.islands == i]),
            "best_point": space.mapping(sample[row]),
            "best_reduced_chi2": outer[row],
            "best_implausibility": result.region.judge(sample[row])["implausibility"],
        }
        for i, row in enumerate(_best_rows(result, outer))
    ]
    summary = {
        "empty": result.empty,
        "region": "at a raised discrepancy, not the one asked for" if relaxed else "as asked for",
        "volume": result.volume,
        "volume_error": result.volume_error,
        "bounding_box_volume": space.lattice.bounding_volume(result.points),
        "smallest_discrepancy": max((o.least_discrepancy or 0 for o in relaxed), default=None),
        "discrepancy_used": max((o.raised_to or 0 for o in relaxed), default=None),
        "conflict": relaxed[0].conflict if relaxed else None,
        "points": len(sample),
        "box": _ranges(result, np.array([space.low, space.high])),
        "ranges": _ranges(result, np.vstack([sample, likely])),
        "value_shares": space.shares(sample),
        "best_fit": space.mapping(likely[0]) if len(likely) else None,
        "modes": modes,
        "reduced_chi2": _quantiles(outer),
        "reduced_chi2_with_emulator_variance": _quantiles(full),
        "stopping": stopping(result),
        "rule": result.settings.rule,
        "waves": [_wave_summary(outcome) for outcome in result.outcomes],
    }
    return dict(plain(summary))


def envelope(model: Model, points: Floats, centre: Floats) -> dict[str, Histogram]:
    """Return the prediction at a unit point, with errors that span those at the other points."""
    value, mean = model.surrogate.mean(centre[None])[0], model.surrogate.mean(points[:_PREDICTED])
    down, up = np.maximum(value - mean.min(axis=0), 0.0), np.maximum(mean.max(axis=0) - value, 0.0)
    return histograms_of(model.binning, value, down, up)


def combined_envelope(
    ours: Mapping[str, Histogram], theirs: Mapping[str, Histogram]
) -> tuple[list[Histogram], list[Note]]:
    """Span two models' envelopes, about the mean of their central values."""
    notes = [
        Note("histogram", path, "only one envelope has it")
        for path in sorted(set(ours) ^ set(theirs))
    ]
    both = []
    for a, b in ((ours[path], theirs[path]) for path in ours if path in theirs):
        paired = pair_bins(a.axis, b.axis)
        value, down, up = gather(np.array([b.value, b.down, b.up]), paired)
        notes += [
            Note("bin", f"{a.path}#{n}", "only one envelope has it")
            for n in a.axis.index[paired < 0]
        ]
        low, high = (
            np.minimum(a.value - a.down, value - down),
            np.maximum(a.value + a.up, value + up),
        )
        middle = (a.value + value) / 2
        both.append(Histogram(a.axis, middle, middle - low, high - middle))
    if not both:
        raise InputError(
            "the two matches have no histogram in common, so there is nothing to combine"
        )
    return both, notes


def _escaped(name: str) -> tuple[str, str]:
    path, _, number = name.rpartition("#")
    return re.escape(path).replace("\\-", "-"), number


def _covariance(names: Sequence[str], predictions: Floats) -> bytes:
    """Store a factor F with covariance F F^T, which stays small however many bins there are."""
    centred = np.nan_to_num(predictions - predictions.mean(axis=0)) / np.sqrt(
        max(len(predictions) - 1, 1)
    )
    scale = np.sqrt((centred**2).sum(axis=0))
    _, s, vt = np.linalg.svd(centred / np.where(scale > 0, scale, 1.0), full_matrices=False)
    kept = s > 1e-4 * s[0]
    data = io.BytesIO()
    np.savez(
        data,
        bins=names,
        mean=predictions.mean(axis=0),
        factor=vt[kept].T * s[kept] * scale[:, None],
    )
    return data.getvalue()


def _identity(result: Match) -> str:
    """Return what tells one region from another, however many points are drawn from it."""
    return hashlib.sha256(result.outcomes[-1].population.points.tobytes()).hexdigest()


def save_next_wave(
    result: Match, count: int, directory: PathLike, layout: Layout | None = None
) -> list[str]:
    """Write the next wave's run directories in place of unused earlier ones; return the new names.

    Numbers go on from the earlier waves', so that ``{N}`` never repeats a random seed.
    """
    points = [result.space.mapping(x) for x in uses.next_design(result, count)]
    earlier = [name for o in result.outcomes if o.model.runs for name in o.model.runs.names]
    return propose(
        Path(directory), points, layout or Layout(), number_after(earlier), _identity(result)
    )


def save_match(
    result: Match,
    directory: PathLike,
    provenance: Provenance | None = None,
    *,
    check: Mapping[str, Mapping[str, float]] | None = None,
    tunes: int = TUNES,
    posterior: int = 0,
    unmatched: Sequence[Model] = (),
    combine: Mapping[str, Histogram] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Write a match directory, and return the contents of its ``summary.json``.

    Parameters
    ----------
    check
        Named points to judge in ``check.json``.
    tunes, posterior
        How many representative tunes and posterior samples to write.
    unmatched
        Models of more histograms, to add to the envelope.
    combine
        Another model's envelope, to span together with this one.
    """
    root, space, sample = Path(directory), result.space, result.sample
    model, target = result.outcomes[-1].model, result.outcomes[-1].wave.likelihood.target
    provenance, notes = provenance or Provenance(result.settings.seed), list(result.notes)
    chi2 = uses.reduced_chi2(result, result.points)
    summary, best = match_summary(result, chi2), _best_rows(result, chi2[0])
    rows = np.union1d(np.arange(min(len(sample), _PREDICTED)), best)
    predictions = model.surrogate.mean(result.points[rows])
    centre = result.likely[0] if len(result.likely) else result.points[chi2[0].argmin()]
    bands: dict[str, Histogram] = {}
    for source in (*(over_space(other, space) for other in unmatched), model):
        bands |= envelope(source, np.vstack([result.likely, result.points]), centre)
    label = [f"Region {summary['region']}", *provenance.comments()]

    effect, active = uses.effects(result)
    names = np.array(space.names)
    summary["parameter_blocks"] = [
        names[block].tolist() for block in uses.parameter_blocks(effect, active)
    ]
    files: dict[str, bytes | str] = {
        "points.dat": format_points(space.names, sample),
        "points.csv": format_csv(
            [
                [*space.names, "mode", "reduced_chi2"],
                *(
                    [*map(space.mapping(x).get, space.names), i + 1, c]
                    for x, i, c in zip(
                        sample, result.islands.tolist(), chi2[0].tolist(), strict=True
                    )
                ),
            ]
        ),
        "envelope.yoda": format_yoda(bands.values(), label),
        "active_variables.csv": format_csv(
            [
                ["bin", *space.names],
                *(
                    [name, *(float(f"{x:.4g}") for x in row)]
                    for name, row in zip(
                        target.binning.names(), np.where(active, effect, 0.0), strict=True
                    )
                ),
            ]
        ),
        "output_covariance.npz": _covariance(model.binning.names(), predictions[:1000]),
        "region.json": format_json(region_record(result, root) | provenance.record("region")),
    }
    for outcome in result.outcomes[:-1]:
        spanned = envelope(outcome.model, outcome.population.points, centre)
        files[f"envelope_wave{outcome.wave.number}.yoda"] = format_yoda(spanned.values(), label)
    if result.empty:
        worst = dict.fromkeys(
            name for o in result.outcomes if o.conflict for name in o.conflict.worst
        )
        lines = ["{}$#{} 0\n".format(*_escaped(name)) for name in worst]
        files["conflicts.txt"] = (
            "# Add these lines to the weight file to leave the bins out.\n" + "".join(lines)
        )
    if tunes:
        picked, share = uses.representative(
            np.nan_to_num(predictions), np.searchsorted(rows, best).tolist(), tunes
        )
        summary["representative_tunes"] = {"count": len(picked), "share_of_envelope": share}
        for i, row in enumerate(rows[picked]):
            files[f"tunes/tune_{i:02d}.dat"] = format_parameters(space.mapping(sample[row]))
    if posterior:
        drawn = uses.posterior(
            result, posterior, np.random.default_rng([result.settings.seed, 0, 1])
        )
        summary["posterior"] = {"samples": posterior, "effective_sample_size": drawn.effective_size}
        files["posterior.dat"] = format_points(space.names, drawn.points)
    if combine is not None:
        both, missing = combined_envelope(bands, combine)
        files["combined_envelope.yoda"], notes = format_yoda(both, label), notes + missing
    if check is not None:
        verdicts = {name: result.region.judge(space.vector(x, name)) for name, x in check.items()}
        # A verdict at a raised discrepancy must not pass for one at the discrepancy asked for.
        raised = {"discrepancy_raised_to": summary["discrepancy_used"]} if result.empty else {}
        files["check.json"] = format_json({name: x | raised for name, x in verdicts.items()})
        summary["checked"] = {
            "points": len(verdicts),
            "ruled_out": [n for n, x in verdicts.items() if x["ruled_out"]],
        }
    summary |= {"settings": settings or {}, **provenance.record("match", notes)}
    files["summary.json"] = format_json(summary)
    place = Result(root, "match")
    place.check(files, summary)
    withdraw(root / "next", _identity(result))
    place.write(files, summary)
    return summary
