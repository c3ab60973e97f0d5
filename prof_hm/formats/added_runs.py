"""Join the runs of several directories, which were made at other times and perhaps otherwise."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from prof_hm.core.errors import InputError, Note, caution, listing
from prof_hm.core.pairing import gather, pair_binnings, pair_bins
from prof_hm.core.runs import Runs
from prof_hm.core.variations import Member
from prof_hm.formats.files import PathLike
from prof_hm.formats.scan_records import wariest


def label_of(added: PathLike, first: PathLike) -> str:
    """Return what the names of an added directory's runs start with.

    That is its path from beside the first directory, which stays the same in a moved project. An
    ipol file separates names by blanks.
    """
    return re.sub(r"\s", "_", os.path.relpath(Path(added).resolve(), Path(first).resolve().parent))


def with_added(runs: Runs, more: Runs, first: PathLike, added: PathLike) -> Runs:
    """Add runs to those of the ``first`` directory, which decide the histograms and their bins."""
    label, both = label_of(added, first), f"{first} and {added}"
    if odd := sorted(set(runs.parameters) ^ set(more.parameters)):
        raise InputError(
            f"{both} do not both set {listing(odd)}; add to each parameter file that lacks one "
            "the value that its run was made with"
        )
    ours, theirs = ({axis.path: axis for axis in x.binning.axes} for x in (runs, more))
    if not (shared := sorted(ours.keys() & theirs.keys())):
        raise InputError(f"{both} have no histogram in common; run the same analyses")
    for path in shared:
        # One side may lack the bins that are masked in all of its runs.
        if (pair_bins(ours[path], theirs[path]) >= 0).sum() < min(
            len(ours[path]), len(theirs[path])
        ):
            raise InputError(
                f"{both} have other bins in {path}; run them alike, or leave it out with -w"
            )
    paired = pair_binnings(runs.binning, more.binning)
    columns = [more.parameters.index(name) for name in runs.parameters]
    twins = {(member.group, member.name): member for member in more.variations}
    weights = {(member.group, member.name) for member in runs.variations if member.shifts}
    if odd := sorted(name for _, name in weights ^ twins.keys()):
        raise InputError(
            f"{both} do not both have the variation {listing(odd)}; run them with the same weights"
        )

    def extended(member: Member) -> Member:
        twin = twins[member.group, member.name]
        points = np.vstack([member.points, twin.points[:, columns]])
        values = np.vstack([member.values, gather(twin.values, paired)])
        return replace(member, points=points, values=values)

    notes = [
        *(replace(n, name=f"{label}/{n.name}") for n in more.notes if n.kind == "run"),
        *(n for n in more.notes if n.kind == "file"),
        *(
            Note("histogram", p, f"{added} has it, but not {first}")
            for p in theirs
            if p not in ours
        ),
        *(
            caution("histogram", path, f"is trained without {added}, whose runs mostly lack it")
            for path in ours
            if path not in theirs
        ),
    ]
    return replace(
        runs.followed_by(more, label),
        notes=(*runs.notes, *notes),
        inputs={**runs.inputs, **more.inputs},
        fingerprints=runs.fingerprints | more.fingerprints,
        variations=tuple(extended(x) if x.shifts else x for x in runs.variations),
        declared=wariest([*runs.declared.items(), *more.declared.items()]),
    )
