"""Compare our reader with the yoda library on a directory of files. Run it where yoda is
installed."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import yoda

from prof_hm.core.parallel import parallel_map
from prof_hm.formats.histograms import read_histograms


def verdict(ours, theirs):
    if ours is None:
        return "listed: more than one axis" if theirs.dim() > 2 else "difference"
    bins = [theirs] if theirs.dim() == 1 else theirs.bins()
    kept = np.ones(len(ours.value), bool) if ours.masked is None else ~ours.masked
    if len(bins) != kept.sum() or not np.allclose(
        [b.val() for b in bins], ours.value[kept], 1e-12, 0, True
    ):
        return "difference"
    if theirs.type() == "Estimate1D":
        edges = np.reshape([(b.xMin(), b.xMax()) for b in bins], (-1, 2))
        if not np.allclose(edges.T, [ours.axis.low[kept], ours.axis.high[kept]], 1e-12, 0):
            return "difference"
    elif theirs.dim() == 2 and list(theirs.xEdges()) != list(ours.axis.labels or ours.axis.low):
        return "difference"
    if {label for b in bins for label in b.sources()} - set(ours.sources):
        return "difference"
    errors = np.abs(np.reshape([b.totalErr() for b in bins], (-1, 2))).T
    mine = np.array([ours.down[kept], ours.up[kept]])
    differs = ~np.isclose(errors, mine, 1e-9, 0, True).all(axis=0)
    if not differs.any():
        return "equal"
    # The deliberate differences must each have their cause in every bin that differs.
    pairs = [[b.err(s) for s in b.sources()] for b, odd in zip(bins, differs, strict=True) if odd]
    if all(any(down == up != 0 for down, up in sources) for sources in pairs):
        return "deliberate: a source written +e +e is symmetric"
    if all(np.isnan(sources).any() for sources in pairs):
        return "deliberate: a NaN error stays NaN"
    return "difference"


def compare(file):
    ours = read_histograms(file, lambda path: True).histograms
    return [(verdict(ours.get(path), item), path) for path, item in yoda.read(str(file)).items()]


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.yoda*"))
    found = [pair for pairs in parallel_map(compare, files) for pair in pairs]
    wrong = [path for kind, path in found if kind == "difference"]
    print(len(files), "files,", len(found), "objects:", dict(Counter(kind for kind, _ in found)))
    print(len(wrong), "differences", *wrong[:20])
