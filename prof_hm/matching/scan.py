"""How the region depends on the discrepancy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prof_hm.core.arrays import Progress, silent
from prof_hm.core.display import Rows, Shown
from prof_hm.core.parallel import using
from prof_hm.likelihood.discrepancy import Discrepancy, levels_of, percent
from prof_hm.matching.extent import Extent
from prof_hm.matching.match import Match, jobs_for, ranges_of
from prof_hm.matching.wave import Wave, apply_waves


@dataclass(frozen=True, eq=False)
class DiscrepancyScan(Shown):
    """How a region changes with the discrepancy, as `scan_discrepancy` returns it.

    Attributes
    ----------
    flat
        For each level as the discrepancy of every bin: the ``discrepancy``, ``volume``,
        ``volume_error``, ``ranges`` (none if the region is empty) and the numbers of
        ``raised_bins`` and of ``bins_in_doubt``.
    learnt
        The same for each level as the floor from which it is learnt. Pseudo-data have none.
    box
        Each parameter's range in the first wave.

    Examples
    --------
    >>> found = prof_hm.match("ipol.dat", "ref", particles=300)
    >>> list(prof_hm.scan_discrepancy(found, "5%").flat[0]["ranges"])
    ['p0', 'p1']
    """

    flat: list[dict[str, Any]]
    learnt: list[dict[str, Any]]
    box: dict[str, list[float]]

    def _headline(self) -> str:
        return "volume and ranges against the discrepancy"

    def _rows(self) -> Rows:
        return self.table()

    def table(self) -> list[list[str]]:
        """Return a header and rows of text, with a column for each region that differs."""
        rows = [*self.flat, *(row for row in self.learnt if _is_widened(row))]

        def span(row: dict[str, Any], name: str) -> str:
            return "{:.3g} to {:.3g}".format(*row["ranges"][name]) if row["ranges"] else ""

        return [
            ["", *(percent(x["discrepancy"]) + " and up" * _is_widened(x) for x in rows)],
            ["volume", *(f"{x['volume']:.2g}" if x["volume"] else "empty" for x in rows)],
            ["bins raised", *(str(x["raised_bins"]) for x in rows)],
            *([name, *(span(x, name) for x in rows)] for name in self.box),
        ]


def scan_discrepancy(
    result: Match,
    levels: str | Sequence[str | float],
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> DiscrepancyScan:
    """Repeat a match at several levels of discrepancy: flat, and as the floor of a learnt one.

    A discrepancy that was set for a pattern stays. Later waves were run within the match's own
    region, so they say little about a much larger one.

    Parameters
    ----------
    result, levels
        The match, and the levels, such as ``"2%,5%,10%"`` or ``[0.02, 0.05]``.
    jobs, progress
        As in `match`.

    Returns
    -------
    DiscrepancyScan

    Examples
    --------
    >>> found = prof_hm.match("ipol.dat", "ref", particles=300)
    >>> low, high = prof_hm.scan_discrepancy(found, "2%,10%").flat
    >>> low["volume"] < high["volume"]
    True
    """
    kept = tuple(rule for rule in Discrepancy.rules(result.settings.discrepancy) if rule.pattern)

    def last_wave(**changes: Any) -> Wave:
        settings = replace(result.settings, **changes)
        return apply_waves(result.pairs, settings, progress, explain=False)[-1]

    flat, learnt, space = [], [], result.space
    with using(jobs_for(result.pairs) or jobs):
        for level in levels_of(levels):
            if not result.target.pseudo:
                learnt.append(_row(level, last_wave(discrepancy=kept, floor=level)))
            # Where a lone wave has learnt nothing, its region is the flat one.
            same = learnt and len(result.pairs) == 1 and not _is_widened(learnt[-1])
            rules = (*kept, Discrepancy((level,)))
            flat.append(learnt[-1] if same else _row(level, last_wave(discrepancy=rules)))
    return DiscrepancyScan(flat, learnt, ranges_of(space, space.low, space.high))


def _ranges(wave: Wave) -> dict[str, list[float]]:
    space, points = wave.region.space, wave.particles().points
    found = Extent.of(np.random.default_rng(0), wave, points, np.zeros(len(points), np.intp))
    return ranges_of(space, space.from_unit(found.points))


def _row(level: float, wave: Wave) -> dict[str, Any]:
    return {
        "discrepancy": level,
        "volume": wave.volume,
        "volume_error": wave.volume_error,
        "ranges": {} if wave.empty else _ranges(wave),
        "raised_bins": len(wave.raised),
        "bins_in_doubt": len(wave.in_doubt),
    }


def _is_widened(row: dict[str, Any]) -> bool:
    return bool(row["raised_bins"] or row["bins_in_doubt"])
