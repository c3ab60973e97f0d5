"""The words and tables of a report below its first screen."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from prof_hm.campaign.wording import wave_table
from prof_hm.core.errors import Note, grouped
from prof_hm.formats.files import intact, read_text
from prof_hm.formats.records import notes_of
from prof_hm.formats.tables import Measured
from prof_hm.matching.wording import neediest, wave_cells
from prof_hm.plots import verification
from prof_hm.plots.companions import Companion
from prof_hm.plots.histograms import Picture
from prof_hm.plots.subject import Subject
from prof_hm.plots.verdict import span
from prof_hm.plots.weights import furthest, opposed, ranked
from prof_hm.results.quality import figure, tense, with_error
from prof_hm.results.variations import ENOUGH, brief
from prof_hm.results.verify import Verification
from prof_hm.tuning.tune import Tune

Record = Mapping[str, Any]

_MOST_PAIRS = 8  # influence.csv has them all


@dataclass(frozen=True)
class Grid:
    """A table. The page folds all but its first rows away, unless it is ``whole``."""

    kind: ClassVar = "grid"
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    whole: bool = False


@dataclass(frozen=True)
class Items:
    """A list under a ``title``. Each item is a text, and the names that it is about."""

    kind: ClassVar = "items"
    title: str
    items: Sequence[tuple[str, Sequence[str]]]


@dataclass(frozen=True)
class Links:
    """Links to the files of a result, from the page's own directory."""

    kind: ClassVar = "links"
    paths: Sequence[str]


Passage = str | Grid | Items | Links | Picture


def findings(subject: Subject) -> Iterator[Passage]:
    """Yield the histograms in tension, what was left out, and the warnings."""
    s = subject.match.summary if subject.match else {}
    each = sorted(subject.by_histogram.items(), key=lambda one: -one[1][0] / max(one[1][1], 1))
    rows = [[path, n, figure(x), figure(x / n)] for path, (x, n) in each if tense(x, n)]
    if rows:
        yield (
            f"In tension, with a plain chi2 of over 3 per bin and beyond chance: {len(rows)} of "
            f"{len(each)} histograms. No weight or robust function hides a miss from this list."
        )
        yield Grid(["Histogram", "Bins", "Plain χ²", "Per bin"], rows)
    if s and s["empty"]:
        conflict = s["conflict"]
        told = [
            *(f"{name}: no parameters match this bin" for name in conflict["bins"]),
            *(f"{name}: its bins cannot be matched together" for name in conflict["histograms"]),
            *(f"{a} cannot be matched together with {b}" for a, b in conflict["pairs"]),
            *(
                f"{name}: {x:.1f} errors away at the best fit"
                for name, x in conflict["worst"].items()
            ),
        ]
        yield Items("What empties the region", [(text, ()) for text in told])
    notes = [note for record in (*subject.records, *[s] * bool(s)) for note in notes_of(record)]
    yield from _listed([*notes, *subject.strangers])


def _listed(notes: Iterable[Note]) -> Iterator[Items]:
    groups = grouped(sorted(notes, key=lambda note: note.kind in ("bin", "emulator")))
    for title, wanted in (("Warnings", False), ("Left out", True)):
        items = [
            (f"{kind} {names[0]}: {reason}", [])
            if len(names) == 1
            else (
                f"{len(names)} {kind}{'e' * kind.endswith('ch')}s: {reason}",
                _by_histogram(names),
            )
            for (left_out, kind, reason), names in groups.items()
            if left_out == wanted
        ]
        if items:
            yield Items(title, items)


def _by_histogram(names: Iterable[str]) -> list[str]:
    """Join the bins of each histogram, as ``/ANA/h#2, #3``."""
    bins: dict[str, list[str]] = {}
    for name in names:
        path, mark, number = name.rpartition("#")
        own = bool(mark) and number.isdecimal()
        bins.setdefault(path if own else name, []).extend([f"#{number}"] * own)
    return [path + ", ".join(numbers) for path, numbers in bins.items()]


def of_companions(subject: Subject, kind: str, root: Path) -> list[Passage]:
    """Return the section on the tune's results of one kind, for a page in ``root``."""
    passages: list[Passage] = []
    tell, files = _COMPANIONS[kind]
    for number, one in enumerate((x for x in subject.companions if x.kind == kind), 1):
        assert subject.record
        assert subject.tune
        with intact(one.file, f"{kind} result", "make it again, or move it away"):
            passages += tell(one, subject.record)
            passages += _redrawn(one, subject.tune, f"{kind}{number}")
            known = set(notes_of(subject.record))
            passages += _listed(note for note in notes_of(one.record) if note not in known)
        there = (one.directory / name for name in (*files.split(), one.file.name))
        passages.append(
            Links([os.path.relpath(x.resolve(), root.resolve()) for x in there if x.is_file()])
        )
    return passages


def _redrawn(one: Companion, tune: Tune, stem: str) -> Iterator[Picture]:
    """Yield the figure of a result whose files hold all that it needs."""
    record = one.record
    if one.kind == "verify":
        found = Verification(record["runs"], tune, (), {})
        caption = "Each histogram's real chi2 beside the predicted one."
        yield Picture(stem, caption, partial(verification.by_histogram, found))
    elif one.kind == "posterior":
        from prof_hm.plots import posterior  # its sampler brings SciPy, which is slow to import
        from prof_hm.tuning.posterior import Samples

        names = list(tune.parameters)
        lines = read_text(one.directory / "points.dat", 2**31).splitlines()
        points = np.loadtxt(lines, usecols=[*map(names.index, tune.space.names)], ndmin=2)
        modes = np.arange(len(points)) % len(record["modes"])  # only their number is drawn
        told = record["effective_sample_size"], record["r_hat"], record["converged"]
        samples = Samples(tune.space.names, points, np.zeros(len(modes)), modes, *told, tune, 0, ())
        yield Picture(
            stem, "The samples, by parameter and pair.", partial(posterior.corner, samples)
        )


def _verification(one: Companion, tune: Record) -> Iterator[Passage]:
    words = {True: "as predicted", False: "FAILS", None: "not tested"}
    header = ["Bins", "Predicted χ²", "Real χ²", "±", "Miss", "Limit", "Outcome"]

    def cells(x: Record) -> list[object]:
        keys = "predicted_chi2", "real_chi2", "real_chi2_error"
        chi2 = ("" if x.get(key) is None else figure(x[key]) for key in keys)
        miss = ("" if x[key] is None else f"{x[key]:.2f}" for key in ("miss", "limit"))
        return [x["bins"], *chi2, *miss, words[x["consistent"]]]

    yield (
        f"Real runs against the emulator and the data, from {one.directory}/. A run's real chi2 "
        "has its own errors and the data's alone, and ± is how far another seed would move it. Its "
        "miss is its RMS distance from the emulator, in errors, and it fails if that passes the "
        "limit over all bins or in one histogram."
    )
    runs = sorted(
        one.record["runs"].items(),
        key=lambda x: (x[1]["consistent"] is not False, not x[1]["at_tune"]),
    )
    rows = [
        [
            name,
            "the tune" if x["at_tune"] else "elsewhere" if x["parameters"] else "unknown",
            *cells(x),
        ]
        for name, x in runs
    ]
    yield Grid(["Run", "Made at", *header], rows)
    name, run = runs[0]
    worst = sorted(
        run["histograms"].items(),
        key=lambda x: (x[1]["consistent"] is not False, -x[1]["real_chi2"]),
    )
    yield Grid([f"Histogram of run {Path(name).name}", *header], [[p, *cells(h)] for p, h in worst])


def _influence(one: Companion, tune: Record) -> Iterator[Passage]:
    record = one.record
    yield (
        f"From {one.directory}/: the fit was made again without each histogram. Those that move "
        "the tune most come first. Tension is how much better all others then fit, in chi2. A "
        "histogram drives a parameter with the share of the information that it holds."
    )
    rows = [
        [
            path + " (outlier)" * (path in record["outliers"]),
            "{} by {:+.1f} errors".format(*furthest(h)),
            figure(h["tension"]),
            ", ".join(f"{name} {share:.0%}" for name, share in h["drives"].items()),
        ]
        for path, h in ranked(record["histograms"])
    ]
    yield Grid(["Histogram", "Without it, the tune moves", "Tension", "Drives"], rows)
    if pairs := opposed(record["histograms"]):
        rows = [[a, b, figure(x)] for x, a, b in pairs[:_MOST_PAIRS]]
        yield f"Histograms pull against each other in {len(pairs)} cases. These are the strongest."
        yield Grid(["Without", "This fits better", "By χ²"], rows)
    yield "Each proposed weight file gives another tune, which can be set beside this one."
    tunes = {f"{name}.txt": x for name, x in record["tunes"].items() if name != "given"}
    rows = [[n, *(with_error(x, n) for x in (tune, *tunes.values()))] for n in tune["parameters"]]
    yield Grid(["Parameter", "This tune", *tunes], rows, whole=True)


def _variations(one: Companion, tune: Record) -> Iterator[Passage]:
    record, points = one.record, one.record["variations"]
    yield (
        f"Up and down tunes that carry the errors, each in a folder of {one.directory}/ that is "
        f"ready to run. Added in quadrature, they reach {ENOUGH:.0%} of the band in "
        f"{record['share']['quadrature']['reached']:.0%} of the bins."
        + f" That band is {record['scale']:.2f} times that of the tune's errors."
        * (record["cover"] != "parameters")
    )
    rows = [
        [n, with_error(tune, n), *(f"{x[n]:.10g}" for x in points.values())]
        for n in tune["parameters"]
    ]
    yield Grid(["Parameter", "Tune", *map(brief, points)], rows, whole=True)
    rows = [
        [name, f"{pair['share']:.0%}", "; ".join(pair["histograms"])]
        for name, pair in record["pairs"].items()
    ]
    yield Grid(["Pair", "Share of the variance", "Matters most in"], rows)


def _posterior(one: Companion, tune: Record) -> Iterator[Passage]:
    record, modes = one.record, len(one.record["modes"])
    yield (
        f"{record['effective_sample_size']:,.0f} effective samples of the likelihood and priors, "
        f"in {one.directory}/."
        + f" They lie in {modes} separate peaks, and the intervals span all." * (modes > 1)
        + " They have NOT CONVERGED, so do not use them; raise --samples."
        * (not record["converged"])
    )
    rows = [
        [n, with_error(tune, n), Measured(x["mean"], x["sigma"]), span(x["68%"]), span(x["95%"])]
        for n, x in record["intervals"].items()
    ]
    yield Grid(["Parameter", "Tune", "Posterior's mean", "68%", "95%"], rows, whole=True)


_COMPANIONS = {
    "verify": (_verification, "verify.pdf"),
    "weights": (
        _influence,
        "influence.pdf influence.csv histograms.txt analyses.txt portfolio.txt",
    ),
    "variations": (_variations, "variations.pdf band.yoda"),
    "posterior": (_posterior, "corner.pdf bands.pdf points.dat"),
}


def learnt_discrepancy(s: Record) -> Iterator[Passage]:
    """Yield where a match found that the model needs more than the floor."""
    if rows := neediest(s):
        yield s["discrepancy"]["statement"]
        yield Grid(["Histogram", "Bins raised", "Up to"], rows)


def waves_of(s: Record) -> Iterator[Passage]:
    """Yield what each wave of a match left."""
    yield "A point is ruled out if a bin lies further from the data than the cutoff, in errors."
    header = ["Wave", "Bins used", "Cutoff", "Discrepancy", "Share of the box left"]
    header += ["Its bounding box", "Median χ² per bin of its runs"]
    yield Grid(header, [*map(wave_cells, s["waves"])], whole=True)


def progress_of(status: Record) -> Iterator[Passage]:
    """Yield how far a campaign has come, wave by wave."""
    count, (header, *rows) = len(status["waves"]), wave_table(status)
    state = "has finished after" if status["finished"] else "is under way, and has begun"
    note = " The fit's own chi2 can rise as the emulator's error, which hides misses, falls."
    note *= status["goal"] == "tune"
    yield f"The campaign {state} {count} wave{'s' * (count > 1)}.{note}"
    yield Grid([x.capitalize().replace("chi2", "χ²") for x in header], rows, whole=True)
    failed = (
        Note("run", run, x["reason"])
        for w in status["waves"]
        for run, x in w.get("failed", {}).items()
    )
    yield from _listed(failed)
