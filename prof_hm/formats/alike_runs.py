"""What the runs of a directory have in common, and runs that were read before.

Nearly all runs have the first one's histograms and bins, so a table of numbers is all that such a
run adds. If an ipol file holds those numbers, its files need not be parsed again.
"""

import hashlib
from collections.abc import Iterator, Mapping

import numpy as np

from prof_hm.core.arrays import Floats, Ints
from prof_hm.core.assembly import Run
from prof_hm.core.binning import Binning
from prof_hm.core.pairing import pair_binnings
from prof_hm.core.runs import Runs
from prof_hm.core.version import VERSION


class AlikeRuns:
    """The histograms of one ``run``, whose files held the ``rest`` besides."""

    def __init__(self, run: Run, rest: object, known: Runs | None = None) -> None:
        self._run, self._rest, self._known = run, rest, known
        self._keys = [(path, axis.key) for path, axis in run.axes.items()]
        binning = Binning(tuple(run.axes.values()))
        self._digest = hashlib.sha256(repr((VERSION, self._keys, rest)).encode()).digest()
        self._paired: Ints = pair_binnings(binning, known.binning if known else binning)

    def include(self, run: Run, rest: object) -> bool:
        """Tell whether a run is laid out alike."""
        return rest == self._rest and [(p, x.key) for p, x in run.axes.items()] == self._keys

    def run(self, name: str, parameters: Mapping[str, float], table: Floats) -> Run:
        return Run(name, parameters, self._run.axes, self._run.spans, table)

    def fingerprint(self, hashes: str, table: Floats) -> str:
        """Stand for the fact that files of these ``hashes`` read as this table."""
        numbers = np.where(np.isnan(table), np.nan, table)  # NaN has many forms
        return hashlib.sha256(self._digest + hashes.encode() + numbers.tobytes()).hexdigest()

    def recalled(
        self, parameters: Mapping[str, float], hashes: Iterator[str]
    ) -> tuple[Floats, str, str] | None:
        """Return the table of some files, their joined ``hashes`` and the fingerprint, if the known
        runs are proven to hold that table.

        Whatever changed since, be it a file, the choice of histograms or the known numbers, changes
        the fingerprint.
        """
        if not (known := self._known) or not known.fingerprints:
            return None
        point = [parameters.get(name, np.nan) for name in known.parameters]
        rows = np.flatnonzero((known.points == point).all(axis=1))
        joined, held = "".join(hashes) if rows.size else "", self._paired >= 0
        for row in rows:
            table, at = self._run.table.copy(), self._paired[held]
            table[:2, held] = known.values[row, at], known.errors[row, at]
            if (fingerprint := self.fingerprint(joined, table)) in known.fingerprints:
                return table, joined, fingerprint
        return None
