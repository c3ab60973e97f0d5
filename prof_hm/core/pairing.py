"""Find the same bin in two histograms, by edges or labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.binning import Axis, Binning

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_LABEL = re.compile(rf"\s*({_NUMBER})\s*(?:(?:-|to|TO)\s*({_NUMBER})\s*)?")
_PRINTED = 1e-5  # Professor's ipol files keep six digits of an edge; YODA keeps seven


def label_edges(axis: Axis) -> tuple[Floats, Floats]:
    """Read labels such as ``91.2`` or ``0.1 - 0.2`` as edges; NaN for any other label."""
    found = [_LABEL.fullmatch(label) for label in axis.labels or ()]
    edges = np.array([(m[1], m[2] or m[1]) if m else ("nan", "nan") for m in found], dtype=float)
    return edges[:, 0], edges[:, 1]


def pair_bins(ours: Axis, theirs: Axis) -> Ints:
    """Return, for each of our bins, the position of the same bin in theirs, or -1."""
    if not len(ours) or not len(theirs):
        return np.full(len(ours), -1)
    if ours.labels is not None and theirs.labels is not None:
        return _pair_labels(ours.labels, theirs.labels)
    a, b = (label_edges(x) if x.labels is not None else (x.low, x.high) for x in (ours, theirs))
    paired = _pair_edges(*a, *b)
    if (ours.labels or theirs.labels) and paired.min() < 0:
        # A scatter or a classic ipol file cannot hold labels, and numbers such bins from 1.
        plain, labelled = (theirs, ours) if ours.labels else (ours, theirs)
        counted = np.array_equal(plain.low, plain.high) and np.isin(plain.low, labelled.low).all()
        if counted and plain.low.max() == labelled.low.max():
            return _pair_edges(ours.low, ours.high, theirs.low, theirs.high)
    return paired


def pair_binnings(ours: Binning, theirs: Binning) -> Ints:
    """Apply `pair_bins` to each histogram that both have."""
    places = {axis.path: (axis, at.start) for axis, at in theirs}
    paired = np.full(len(ours), -1)
    for axis, at in ours:
        if axis.path in places:
            other, start = places[axis.path]
            found = pair_bins(axis, other)
            paired[at] = np.where(found >= 0, found + start, -1)
    return paired


def gather(values: Floats, paired: Ints) -> Floats:
    """Index the last axis by a pairing, with NaN for the bins that have no partner."""
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
    return padded[..., paired]


def _pair_labels(ours: Sequence[str], theirs: Sequence[str]) -> Ints:
    if ours == theirs:
        return np.arange(len(ours))
    a, b = (
        [float(x) if re.fullmatch(_NUMBER, x.strip()) else x.strip() for x in side]
        for side in (ours, theirs)
    )
    counts = Counter(a) + Counter(b)
    where = {label: i for i, label in enumerate(b) if counts[label] == 2}
    return np.array([where.get(label, -1) for label in a])


def _pair_edges(low: Floats, high: Floats, their_low: Floats, their_high: Floats) -> Ints:
    if np.array_equal(low, their_low) and np.array_equal(high, their_high):
        return np.arange(len(low))
    wide, their_wide = high > low, their_high > their_low
    paired = np.full(len(low), -1)
    for i, (lo, hi) in enumerate(zip(low, high, strict=True)):
        finite = [abs(edge) for edge in (lo, hi) if np.isfinite(edge)]
        slack = _PRINTED * max(finite, default=0.0)
        slack = min(slack, 0.25 * (hi - lo)) if wide[i] else slack
        same = np.isclose(their_low, lo, 0, slack) & np.isclose(their_high, hi, 0, slack)
        if not same.any():
            # One generation of an analysis has a bin where another has the point inside it.
            if wide[i]:
                same = ~their_wide & (lo <= their_low) & (their_low < hi)
            else:
                same = their_wide & (their_low <= lo) & (lo < their_high)
        if same.sum() == 1:
            paired[i] = same.argmax()
    taken = np.bincount(paired + 1)
    return np.where(taken[paired + 1] == 1, paired, -1)
