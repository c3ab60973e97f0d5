"""Split the data's errors into nuisances and an independent rest, and list their sources."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from prof_hm.core.arrays import Floats, Ints, ratio
from prof_hm.core.binning import analysis_of
from prof_hm.core.correlations import BY_LABEL, Correlation, Source, Treatment, says_uncorrelated
from prof_hm.core.errors import Note, caution
from prof_hm.core.histogram import Histogram, total_errors

_LEAST_INDEPENDENT = 1e-4  # of the total error; keeps the covariance invertible
_SAME_SHARE = 1.15  # rounding and backgrounds spread one luminosity's share by less than this


def split_errors(
    placed: Sequence[tuple[Histogram, Ints, Ints]], treatment: Treatment, notes: list[Note]
) -> tuple[tuple[Source, ...], Floats]:
    """Return the nuisances, and the error that is left independent as the rows down and up.

    ``placed`` holds each data histogram with the target's bins and its own that they pair with.
    A source's shift is half of up minus down.
    """
    rules = treatment.rules((label for data, _, _ in placed for label in data.sources), notes)
    pieces: dict[tuple[str, Correlation], list[_Piece]] = {}
    sides = np.zeros((2, sum(len(ours) for _, ours, _ in placed)))
    for data, ours, theirs in placed:
        labels = [label for label in data.sources if label in rules]
        shifts = np.zeros((len(ours), len(labels), 2))
        for k, label in enumerate(labels):
            shifts[:, k] = np.nan_to_num(data.sources[label][theirs])
        whole = np.array([data.down[theirs], data.up[theirs]])
        # Unasked, a bin's only error is not taken from it: the fit would have to go through it.
        bare = ~_rest(whole, shifts, treatment.facing).any(axis=0)
        shifts[np.outer(bare, [rules[label] == BY_LABEL for label in labels]) > 0] = 0.0
        rest = _rest(whole, shifts, treatment.facing)
        sides[:, ours] = np.maximum(rest, _LEAST_INDEPENDENT * whole.mean(axis=0))
        analysis = data.path.removeprefix("/").partition("/")[0]  # with its options
        place = {"histogram": data.path, "analysis": analysis, "all": ""}
        for label, (down, up) in zip(labels, shifts.transpose(1, 2, 0), strict=True):
            if (shift := (up - down) / 2).any():
                key = f"{label} {place[rules[label].scope]}".strip(), rules[label]
                pieces.setdefault(key, []).append(_Piece(ours, shift, data.value[theirs]))
    sources = tuple(
        Source(name + share, rule, np.hstack([p.bins for p in x]), np.hstack([p.shift for p in x]))
        for (name, rule), found in pieces.items()
        for share, x in (_by_data_set(found) if rule == BY_LABEL else {"": found}).items()
    )
    reason = (
        "taken as fully correlated within the analysis, as a luminosity or normalisation; "
        "--correlate 'none:*' turns that off"
    )
    notes += [caution("error source", repr(s.name), reason) for s in sources if s.rule == BY_LABEL]
    return sources, sides


def _rest(whole: Floats, shifts: Floats, facing: bool) -> Floats:
    """Return what sources, of shape ``(n_bins, n_sources, 2)``, leave of the errors down and up."""
    if facing:
        left = whole**2 - np.array(total_errors(shifts)) ** 2
    else:
        left = 0 * whole + whole.mean(axis=0) ** 2 - (np.diff(shifts) ** 2).sum(axis=(1, 2)) / 4
    left = np.where(left > (_LEAST_INDEPENDENT * whole.mean(axis=0)) ** 2, left, 0.0)
    # A side without an error would forbid the prediction to be there, so it takes the other's.
    return np.sqrt(np.where(left > 0, left, left[::-1]))


class _Piece(NamedTuple):
    """One histogram's part of a nuisance."""

    bins: Ints
    shift: Floats
    value: Floats


def _by_data_set(pieces: Sequence[_Piece]) -> dict[str, list[_Piece]]:
    """Split a normalisation whose histograms have it as different shares of their values.

    An analysis of several energies has one label for their luminosities, each with its own size.
    """
    shares = [np.abs(ratio(p.shift, p.value, np.nan)) for p in pieces]
    shares = [x[x > 0] if (x > 0).any() else np.ones(1) for x in shares]
    flat = np.sort([np.median(x) for x in shares if x.max() < _SAME_SHARE * x.min()])
    levels = flat[flat > _SAME_SHARE * np.r_[0, flat][:-1]]
    if len(levels) < 2:
        return {"": list(pieces)}
    found: dict[str, list[_Piece]] = {}
    for piece, share in zip(pieces, shares, strict=True):
        nearest = flat[np.abs(np.log(flat / np.median(share))).argmin()]
        level = levels[levels <= nearest][-1]
        found.setdefault(f" {100 * level:.3g}%", []).append(piece)
    return found


def list_sources(
    histograms: Collection[Histogram], treatment: Treatment
) -> list[tuple[str, str, int, str, str]]:
    """Return a row for each source of each analysis: the two names, the number of histograms, the
    median share of the value, and how the source is treated."""
    rules = treatment.rules((label for data in histograms for label in data.sources), [])
    shares: dict[tuple[str, str], list[Floats]] = {}
    for data in histograms:
        for label, shifts in (data.sources or {"": np.c_[data.down, data.up]}).items():
            share = ratio(np.abs(shifts).mean(axis=1), np.abs(data.value), np.nan)
            shares.setdefault((analysis_of(data.path), label), []).append(share[share > 0])

    def treated(label: str) -> str:
        if (rule := rules.get(label)) is None:
            return "independent" + ", as its label says" * says_uncorrelated(label)
        if rule == BY_LABEL:
            return "correlated within the analysis, as a luminosity or normalisation"
        return f"correlated by {rule}"

    def typical(found: Floats) -> str:
        return f"{100 * np.median(found):.3g}%" if found.size else "0"

    return [
        (analysis, label or "(total)", len(found), typical(np.hstack(found)), treated(label))
        for (analysis, label), found in sorted(shares.items())
    ]
