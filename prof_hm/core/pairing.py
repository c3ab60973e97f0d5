"""Find the same bin in two histograms, by edges, labels or numbers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.binning import Axis, Binning
from prof_hm.core.rounding import edge_tolerance

_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d+)(?:[eE][-+]?\d+)?"
_LABEL = re.compile(rf"\s*({_NUMBER})\s*(?:(?:-|to|TO)\s*({_NUMBER})\s*)?")
_PRINTED = 1e-5  # Professor's ipol files keep six digits of an edge; YODA keeps seven
_NO_SHIFT, _MOST_LONE_SHIFT, _MOST_SHIFT = 0.002, 0.1, 0.35  # of a bin's width


def label_edges(axis: Axis) -> tuple[Floats, Floats]:
    """Read labels such as ``91.2`` or ``0.1 - 0.2`` as edges; NaN for any other label."""
    found = [_LABEL.fullmatch(label) for label in axis.labels or ()]
    edges = np.array([(m[1], m[2] or m[1]) if m else ("nan", "nan") for m in found], dtype=float)
    return edges[:, 0], edges[:, 1]


def pair_bins(ours: Axis, theirs: Axis) -> Ints:
    """Return, for each of our bins, the position of the same bin in theirs, or -1."""
    if not len(ours) or not len(theirs):
        return np.full(len(ours), -1)
    if not (ours.placed and theirs.placed):
        where = {n: i for i, n in enumerate(theirs.index.tolist())}
        return np.array([where.get(n, -1) for n in ours.index.tolist()])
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
    ours, theirs = np.array([low, high]), np.array([their_low, their_high])
    size = np.abs(np.where(np.isfinite(ours), ours, 0.0)).max(axis=0)
    width = np.where(high > low, high, np.inf) - np.where(high > low, low, 0.0)
    slack = np.minimum(_PRINTED * size, 0.25 * width)
    paired = _same_edges(ours, theirs, np.array([slack, slack]), np.zeros_like(theirs))
    if (paired >= 0).sum() < min(len(low), len(their_low)):
        rounded = _pair_rounded(ours, theirs, slack)
        paired = np.where((paired < 0) & ~np.isin(rounded, paired), rounded, paired)
    # One generation of an analysis has a bin where another has the point inside it.
    their_wide = their_high > their_low
    for i in np.flatnonzero(paired < 0):
        if high[i] > low[i]:
            inside = ~their_wide & (low[i] <= their_low) & (their_low < high[i])
        else:
            inside = their_wide & (their_low <= low[i]) & (low[i] < their_high)
        if inside.sum() == 1:
            paired[i] = inside.argmax()
    return _one_to_one(paired)


def _pair_rounded(ours: Floats, theirs: Floats, slack: Floats) -> Ints:
    """Pair bins whose edges agree as far as they were printed, unless that looks like chance."""
    paired = _same_edges(ours, theirs, edge_tolerance(*ours) + slack, edge_tolerance(*theirs))
    shift = edge_shifts(ours, theirs, paired)
    # Rounding moves many edges. One that is far off, among exact ones, belongs to another binning.
    moved = np.unique(ours[shift > _NO_SHIFT])
    most = _MOST_SHIFT if len(moved) >= max(2, ours.shape[1] / 4) else _MOST_LONE_SHIFT
    paired[shift.max(axis=0) > most] = -1
    # Rounding also explains a whole binning, while a few bins of another one agree by chance.
    shared = min(_overlapping(ours, theirs), _overlapping(theirs, ours))
    return paired if 2 * (paired >= 0).sum() > shared else np.full(len(paired), -1)


def edge_shifts(ours: Floats, theirs: Floats, paired: Ints) -> Floats:
    """Return how far each low and high edge is from its partner's, over the narrower width."""
    theirs = gather(theirs, paired)
    with np.errstate(invalid="ignore"):  # open-ended bins
        width = np.minimum(ours[1] - ours[0], theirs[1] - theirs[0])
        return np.nan_to_num(np.abs(ours - theirs) / np.where(width > 0, width, np.nan))


def _same_edges(ours: Floats, theirs: Floats, slack: Floats, their_slack: Floats) -> Ints:
    """Pair each bin with the only one whose low and high edges lie within either's slack."""
    ours, theirs = (np.clip(edges, -1e300, 1e300) for edges in (ours, theirs))
    paired = np.full(ours.shape[1], -1)
    for i in range(len(paired)):
        near = np.abs(theirs - ours[:, i, None]) <= np.maximum(slack[:, i, None], their_slack)
        if len(same := np.flatnonzero(near[0] & near[1])) == 1:
            paired[i] = same[0]
    return _one_to_one(paired)


def _one_to_one(paired: Ints) -> Ints:
    return np.where(np.bincount(paired + 1)[paired + 1] == 1, paired, -1)


def _overlapping(edges: Floats, others: Floats) -> int:
    """Count the bins that reach into the others' range."""
    first, last = np.fmin.reduce(others[0]), np.fmax.reduce(others[1])
    return int(((edges[1] >= first) & (edges[0] <= last)).sum())
