"""The files of a tune's eigentunes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from prof_hm.core.arrays import Floats
from prof_hm.core.display import padded
from prof_hm.core.errors import announce
from prof_hm.core.histogram import histograms_of
from prof_hm.formats.file_names import file_names
from prof_hm.formats.files import Content, PathLike
from prof_hm.formats.kinds import threshold_tag
from prof_hm.formats.outputs import Result
from prof_hm.formats.records import Provenance, format_json
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.templates import template_notes
from prof_hm.formats.yoda_text import format_yoda
from prof_hm.results.cards import EIGENTUNES, cards
from prof_hm.results.tune import fit_of, provenance_of
from prof_hm.tuning.eigentunes import Eigentune, bound_notes, shifts_of
from prof_hm.tuning.tune import Tune


def save_eigentunes(
    tune: Tune,
    found: Sequence[Eigentune],
    directory: PathLike,
    label: str | None = None,
    layout: Layout | None = None,
    provenance: Provenance | None = None,
    *,
    replicas: str | None = None,
    more: Mapping[str, Content] | None = None,
) -> dict[str, Any]:
    """Write Professor's tables and bands, and a run directory for each eigentune.

    For a confidence level, the ``*velopes`` also hold the emulator's error and the discrepancy,
    and ``Band_*`` has each part by itself.

    Parameters
    ----------
    tune, found
        A tune, and its `eigentunes`.
    directory
        Where to write. The runs go to ``runs_LABEL`` in it.
    label
        The threshold in the names of files: a number for Professor's names, or any word.
    layout
        The templates to fill in each run.
    provenance
        The seed and inputs to record, in place of those of the tune's problem.
    replicas, more
        If the directions come from a bootstrap: its checksum, and other files made from it.

    Returns
    -------
    dict
        The contents of ``Eigentunes_LABEL.json``.

    Examples
    --------
    >>> problem, fit = prof_hm.load_tune("tunes")
    >>> record = prof_hm.save_eigentunes(fit, prof_hm.eigentunes(fit), "valley")
    >>> record["threshold"], list(record["eigentunes"])
    ('cl68', ['1+', '1-', '2+', '2-'])
    """
    binning = tune.model.binning
    label = str(label or getattr(found, "label", "chosen"))
    provenance = provenance or provenance_of(tune)
    tunes = {"Central": tune.parameters} | {one.name: one.parameters for one in found}
    tag, centre = threshold_tag(label), tune.predict()[0]
    predictions = tune.predict(np.reshape([one.point for one in found], (-1, len(tune.space))))
    down, up = shifts_of(tune, found)

    def band(*sides: Floats, value: Floats = centre) -> str:
        return format_yoda(histograms_of(binning, value, *sides).values())

    rows = ([name, *map(repr, x.values())] for name, x in tunes.items())
    table = [f"| {' | '.join(row)} |\n" for row in padded([["Tune", *tune.parameters], *rows])]
    files: dict[str, Content] = {
        **(more or {}),
        f"Eigentunes_{label}.params": f"Eigentunes for the threshold {label}\n" + "".join(table),
    }
    for one, mean, error in zip(found, *predictions, strict=True):
        files[f"Eigentunes_{tag}_{one.name}.yoda"] = band(error, value=mean)
    for i, pair in enumerate(zip(down, up, strict=True), 1):
        files[f"EigentunesComb_{tag}_{i}.yoda"] = band(*pair)
    sigmas = getattr(found, "sigmas", 0.0) * tune.calibrated
    others = {name: sigmas * x for name, x in tune.other_errors().items()} if sigmas else {}
    rest = np.sqrt(sum(part**2 for part in others.values()))
    for name, order in (("Tot", np.inf), ("Quad", 2), ("Lin", 1)):
        sides = np.linalg.norm([down, up], order, axis=1)
        files[f"{name}velopes_{tag}.yoda"] = band(*np.hypot(sides, rest))
    if others:
        files[f"Band_{tag}_parameters.yoda"] = band(*np.linalg.norm([down, up], axis=1))
    for name, stem in file_names({x: re.sub(r"[^A-Za-z0-9.-]", "_", x) for x in others}).items():
        files[f"Band_{tag}_{stem}.yoda"] = band(others[name])
    record = {"threshold": label, **fit_of(tune), **({"replicas": replicas} if replicas else {})}
    record["eigentunes"] = {
        x.name: {"parameters": x.parameters, "target": x.wanted, "rise": x.rise}
        | {"on_bound": x.on_bound, "one_sided": x.one_sided, "blocked_by": x.blocked_by}
        for x in found
    }
    record |= provenance.record("eigentunes", (*tune.notes, *bound_notes(found)))
    modes = {}
    announce(template_notes(layout.templates if layout else (), tune.space.names))
    for i, (run, values) in enumerate(tunes.items()):
        what = f"eigentune {run} for the threshold {label}"
        for name, (text, mode) in cards(tune, layout, values, what, EIGENTUNES + i).items():
            files[path := f"runs_{label}/{run}/{name}"], modes[path] = text, mode
    files[f"Eigentunes_{label}.json"] = format_json(record)
    Result(Path(directory), "eigentunes", label).write(files, record, modes=modes)
    return record
