"""Give the cuts of a small region of very many bins a `Replica`, which spares most predictions."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.matching.cut import Cut
from prof_hm.matching.region import Region
from prof_hm.sampling.cube import reflected
from prof_hm.sampling.mixture import spread
from prof_hm.sampling.replica import Replica

_MANY = 900
"""Outputs of a cut, from which on it is worth while to choose among them, or to copy them."""
_CHECKED = 30
"""Points of the region at which a replica is set against whole predictions."""
_NEAREST, _CLOSE = 30, 0.01
"""A replica serves if so many of the nearest walls usually miss by less than this."""
_WIDER = 1.1
"""A replica is fitted over this many times a cloud's spread."""


def large(cut: Cut) -> bool:
    """Tell whether a cut has very many walls."""
    return len(cut.outputs) >= _MANY and not cut.whiteners


def screened(region: Region, cloud: Floats) -> Region:
    """Return the same region, quicker about some unit points if its walls are smooth there."""
    cuts = (replace(x, replica=_replica(region, x, cloud)) if large(x) else x for x in region.cuts)
    return replace(region, cuts=tuple(cuts))


def _replica(region: Region, cut: Cut, cloud: Floats) -> Replica | None:
    snap, d = region.space.lattice.snap, cloud.shape[1]
    steps = np.random.default_rng(0).standard_normal((Replica.points_needed(d), d))
    around = cloud.mean(axis=0) + _WIDER * steps @ np.linalg.cholesky(spread(cloud)).T
    around = snap(reflected(around))
    typical = snap(cloud[:: 1 + len(cloud) // _CHECKED])
    if not cut.domain.covers(np.vstack([around, typical])).all():
        return None
    real, held = cut.rough.with_variance_held(typical)
    if np.median(np.abs(held(typical) - real).max(axis=1)) > 10 * _CLOSE:
        return None
    replica = Replica.fit(
        around, region.in_batches(lambda x: held(x).astype("f4"), around)
    ).checked(typical, real)
    return replica if np.median(replica.miss[replica.nearest(_NEAREST)]) < _CLOSE else None
