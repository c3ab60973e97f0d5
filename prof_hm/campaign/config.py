"""The campaign file. All of it is checked here, before any job starts."""

import hashlib
import math
import re
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from prof_hm.api import RIVET
from prof_hm.campaign.budget import Budget, of_wave
from prof_hm.core import limits
from prof_hm.core.errors import InputError, Note, caution, require_choice, suggestion
from prof_hm.core.priors import Priors
from prof_hm.core.ranges import Range
from prof_hm.core.weights import Weights
from prof_hm.core.whole import CONTINUOUS
from prof_hm.formats.files import PathLike, read_text
from prof_hm.formats.priors import load_priors
from prof_hm.formats.ranges import ranges_from, read_ranges
from prof_hm.formats.records import one_line, plain
from prof_hm.formats.reweight import Reweight, Room
from prof_hm.formats.reweighted import Points
from prof_hm.formats.run_writer import Layout
from prof_hm.formats.templates import Template
from prof_hm.formats.weights import load_weights
from prof_hm.likelihood.discrepancy import Discrepancy
from prof_hm.likelihood.objective import Goodness
from prof_hm.matching.settings import Matching, Rule
from prof_hm.results.problem import Problem

ENGINES = ("local", "slurm", "htcondor")
MOST_SPLIT = 1000
JOB_FIELDS = ("N", "seed", "events", "here", "python")

_TEXT, _TEXTS = "text in quotes", "text in quotes, or a list of texts"
_WHOLE, _WHOLES = "a whole number", "a whole number above 0, or one for each wave"
_FLAG, _NUMBER, _TABLE = "true or false", "a number", "a table"
# Each key's kind, its default (... if it is required), and any bounds.
_KEYS: dict[str, tuple[Any, ...]] = {
    "ranges": (_TEXT, None),
    "parameters": (_TABLE, None),
    "goal": (_TEXT, "match"),
    "priors": (_TEXT, None),
    "seed": (_WHOLE, 0, 0, 10_000),
    "data.reference": (_TEXT, ...),
    "data.weights": (_TEXT, None),
    "data.pseudo_data": (_FLAG, False),
    "data.correlate": (_TEXTS, []),
    "data.ignore_labels": (_FLAG, False),
    "data.average_errors": (_FLAG, False),
    "data.fit_envelopes": (_FLAG, False),
    "data.variations": (_TEXTS, []),
    "job.command": (_TEXT, ...),
    "job.templates": (_TEXTS, []),
    "job.timeout": (_NUMBER, 86_400, 0.01, 1e8),
    "job.retries": (_WHOLE, 1, 0, 100),
    "job.split": (_WHOLE, 1, 1, MOST_SPLIT),
    "job.merge": (_TEXT, "rivet-merge -e -o {output} {inputs}"),
    "job.pool": (_FLAG, False),
    "reweight.parameters": (_TEXTS, []),
    "reweight.entry": (_TEXT, None),
    "reweight.count": (_WHOLE, None, 1, limits.WEIGHTS),
    "reweight.reach": (_NUMBER, Reweight.reach, 1e-6, 1),
    "reweight.weight": (_TEXT, Reweight.weight),
    "reweight.separator": (_TEXT, Reweight.separator),
    "waves.first": (_TEXT, None),
    "waves.pname": (_TEXT, "params.dat"),
    "waves.runs": (_WHOLES, None),
    "waves.events": (_WHOLES, None),
    "waves.least": (_WHOLE, 1, 1, 100),
    "waves.most": (_WHOLE, None, 1, 100),
    "waves.budget": (_WHOLE, None, 1, 1e15),
    "waves.verify": (_WHOLE, None, 1, 1e15),
    "match.discrepancy": (_TEXTS, []),
    "match.rule": (_TEXT, "max"),
    "match.nth": (_WHOLE, 1),
    "match.cutoff": (_NUMBER, None),
    "match.keep": (_NUMBER, 0.95),
    "match.outputs": (_TEXT, "all"),
    "match.points": (_WHOLE, 1000, 10, limits.POINTS),
    "match.particles": (_WHOLE, None, 100, limits.POINTS),
    "batch.engine": (_TEXT, "local"),
    "batch.jobs": (_WHOLE, None, 1, 100_000),
    "batch.queue": (_TEXT, None),
    "batch.time": (_TEXT, None),
    "batch.memory": (_TEXT, None),
    "batch.setup": (_TEXT, None),
    "batch.poll": (_NUMBER, 30, 1, 86_400),
    "batch.options": (_TABLE, {}),
}
_MOST_WAVES = {"match": 5, "tune": 100}  # by goal; a tune's budget ends it sooner
_MAY_CHANGE = (
    "batch.",
    *(f"waves.{key}" for key in ("least", "most", "budget", "verify")),
    "job.timeout",
    "job.retries",
)
# A range's other fields count only where they are set, so that stored fingerprints stay valid.
_ALWAYS_HASHED = ("name", "edges", "bias", "above", "below")
_BY_CONTENT = "ranges parameters priors data.reference data.weights job.templates waves.first"


@dataclass(frozen=True, eq=False)
class Config:
    """A checked campaign file. Index it by dotted key, as in ``config["job.timeout"]``."""

    file: Path
    values: Mapping[str, Any]
    ranges: list[Range]
    templates: list[Template]
    weights: Weights | None
    matching: Matching
    priors: Priors | None = None
    reweight: Reweight | None = None

    def __getitem__(self, key: str) -> Any:
        return self.values[key]

    def path(self, key: str) -> Path:
        """Return a path from the file; a relative one starts where the file is."""
        return self.file.parent / Path(self[key]).expanduser()

    def for_wave(self, key: str, wave: int) -> Any:
        """Return a wave's value of a key that may have one for each."""
        return of_wave(self[key], wave)

    @property
    def tunes(self) -> bool:
        """Whether the goal is a tune, and not a match."""
        return bool(self["goal"] == "tune")

    @property
    def budget(self) -> Budget:
        """How the goal "tune" divides its events."""
        keys = ("budget", "runs", "events", "most", "verify")
        free = sum(min(one.edges) < max(one.edges) for one in self.ranges)
        given = [self[f"waves.{key}"] for key in keys]
        return Budget(free, self["job.split"], bool(self["waves.first"]), *given)

    def first_wave(self) -> tuple[int, int | None]:
        """Return the first wave's number of runs, and the events in each."""
        if self.tunes:
            return self.budget.first_wave()
        return self.for_wave("waves.runs", 1), self.for_wave("waves.events", 1)

    def unused(self) -> list[Note]:
        """List the keys that are set, but that this goal has no use for."""
        idle = (key for key in _KEYS if key.startswith("match.") and key != "match.discrepancy")
        changed = [key for key in idle if self.tunes and self[key] != _KEYS[key][1]]
        return [caution("key", key, 'has no effect, since the goal is "tune"') for key in changed]

    @property
    def setup(self) -> str | None:
        """The script to source before each command."""
        return str(self.path("batch.setup")) if self["batch.setup"] else None

    @property
    def layout(self) -> Layout:
        real = [one.name for one in self.ranges if one.kind == CONTINUOUS]
        return Layout(self.templates, self["waves.pname"], real, reweight=self.reweight)

    def reweighted(self, runs: Mapping[str, Mapping[str, float]]) -> dict[str, Points]:
        """Return the points to which each run of a wave is to be reweighted."""
        texts = [*self.templates, Template("", "", self["job.command"], 0)]
        return replace(self.layout, templates=texts).points(runs, Room.of_ranges(self.ranges))

    def problem(self, ipol: Path) -> Problem:
        """Return the problem of one wave's ipol file."""
        data = self["data.reference"]
        return Problem(
            (str(ipol),),
            data if data == RIVET else str(self.path("data.reference")),
            weights=self.weights,
            goodness=Goodness(
                discrepancy=self.matching.discrepancy,
                fit_envelopes=self["data.fit_envelopes"],
                priors=self.priors,
            ),
            pseudo_data=self["data.pseudo_data"],
            correlate=self["data.correlate"],
            ignore_labels=self["data.ignore_labels"],
            average_errors=self["data.average_errors"],
            seed=self["seed"],
        )

    def command(self, fields: Mapping[str, Any]) -> str:
        """Fill the job's command. Text goes in quoted, so that the shell takes it as one word."""
        quoted = {k: shlex.quote(x) if isinstance(x, str) else x for k, x in fields.items()}
        return Template(f"{self.file}: job.command", "", self["job.command"], 0).fill(quoted)

    def merge_command(self, output: str, inputs: list[str], command: str = "") -> str:
        """Fill ``job.merge``, or another command with its fields."""
        fields = {
            "output": shlex.quote(output),
            "inputs": shlex.join(inputs),
            "here": shlex.quote(str(self.file.parent)),
        }
        return Template(f"{self.file}: job.merge", "", command or self["job.merge"], 0).fill(fields)

    def fingerprint(self, contents: Mapping[str, Any]) -> dict[str, Any]:
        """Return what decides the results, with files by what is in them."""
        weights = [line.text for line in self.weights.lines] if self.weights else None
        files = {
            "ranges": [
                {k: x for k, x in vars(one).items() if x or k in _ALWAYS_HASHED}
                for one in self.ranges
            ],
            "job.templates": [(t.name, t.text) for t in self.templates],
            "data.weights": weights,
            "priors": self.priors and self.priors.record() | {"source": None},
            **contents,
        }
        return _fingerprint(self.values, files)


def unset_fingerprint() -> dict[str, Any]:
    """Return what a fingerprint holds for a key that is not set, as in a release without it."""
    defaults = {key: kind[1] for key, kind in _KEYS.items() if kind[1] is not ...}
    return _fingerprint(defaults, {"priors": None})


def _fingerprint(values: Mapping[str, Any], files: Mapping[str, Any]) -> dict[str, Any]:
    sums = {k: hashlib.sha256(one_line({k: x}).encode()).hexdigest() for k, x in files.items()}
    fixed = {k: x for k, x in values.items() if not k.startswith(_MAY_CHANGE)}
    return dict(plain({k: x for k, x in fixed.items() if k not in _BY_CONTENT.split()} | sums))


def read_config(path: PathLike) -> Config:
    """Read and check a campaign file.

    Parameters
    ----------
    path
        A TOML file with the keys of ``docs/campaigns.md``.

    Returns
    -------
    Config
        For `plan_campaign`. Index it by dotted key.

    Examples
    --------
    >>> prof_hm.read_config("toy/campaign.toml")["waves.runs"]
    [40, 30]
    """
    file = Path(path).absolute()
    try:
        values = _values(_document(read_text(path)))
        if (values["ranges"] is None) == (values["parameters"] is None):
            raise InputError('give the ranges once: ranges = "FILE", or a [parameters] table')
        require_choice("goal", values["goal"], tuple(_MOST_WAVES))
        values["waves.most"] = values["waves.most"] or _MOST_WAVES[values["goal"]]
        _check_goal(values)
        _check_together(values)
        rule = Rule(*(values[f"match.{k}"] for k in ("rule", "nth", "cutoff", "keep", "outputs")))
        discrepancy = tuple(map(Discrepancy.parse, values["match.discrepancy"]))
        reweight = _reweight(values)
    except (RecursionError, InputError) as error:
        place = "" if str(error).startswith(str(path)) else f"{path}: "
        raise InputError(f"{place}{error}") from error

    def beside(name: str) -> Path:
        return file.parent / Path(name).expanduser()

    ranges = (
        read_ranges(beside(values["ranges"]))
        if values["ranges"]
        else ranges_from(values["parameters"], str(path))
    )
    for one in ranges:
        if len(one.patches()) > 1 or one.above or one.below:
            raise InputError(
                f"{path}: {one.name} has patches or a dependent bound; a campaign needs a plain box"
            )
        if one.name in JOB_FIELDS:
            raise InputError(
                f"{path}: {{{one.name}}} is one of a job's own fields; rename that parameter"
            )
    if priors := load_priors(beside(values["priors"]) if values["priors"] else None):
        priors.require_known([one.name for one in ranges])
    return Config(
        file,
        values,
        ranges,
        [Template.read(beside(name)) for name in values["job.templates"]],
        load_weights(beside(values["data.weights"])) if values["data.weights"] else None,
        Matching(
            rule, discrepancy, values["match.points"], values["match.particles"], values["seed"]
        ),
        priors,
        reweight,
    )


def _reweight(v: Mapping[str, Any]) -> Reweight | None:
    own = {key: v[key] for key in _KEYS if key.startswith("reweight.")}
    if all(x == _KEYS[key][1] for key, x in own.items()):
        return None
    if not (v["reweight.parameters"] and v["reweight.entry"]):
        raise InputError("[reweight] needs both parameters and entry")
    return Reweight(*own.values())


def _document(text: str) -> dict[str, Any]:
    """Parse TOML. A fault quotes its line, with any invisible character spelled out."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        usual = "write key = value, with text in quotes"
        hint = "retype its no-break space" if "\xa0" in line else usual
        raise InputError(f"{error} in {line[:80]!r}; {hint}") from error


def _values(document: Mapping[str, Any]) -> dict[str, Any]:
    sections = {key.partition(".")[0] for key in _KEYS if "." in key}
    given: dict[str, Any] = {}
    for name, value in document.items():
        inner = name in sections and isinstance(value, dict)
        given |= {f"{name}.{key}": x for key, x in value.items()} if inner else {name: value}
    for key in (key for key in given if key not in _KEYS):
        moved = [known for known in _KEYS if known.split(".")[-1] == key.split(".")[-1]]
        hint = suggestion(key, {*_KEYS, *sections} - {key}) or "; docs/campaigns.md lists the keys"
        raise InputError(f"unknown key {key}{f'; did you mean {moved[0]}?' if moved else hint}")
    values = {}
    for key, (kind, default, *bounds) in _KEYS.items():
        if key not in given and default is ...:
            raise InputError(f"{key} is missing; give it as {kind}")
        values[key] = _typed(key, kind, given[key]) if key in given else default
        if bounds and values[key] is not None and not bounds[0] <= values[key] <= bounds[1]:
            raise InputError(f"{key} = {values[key]} is outside {bounds[0]:g} to {bounds[1]:g}")
    return values


def _typed(key: str, kind: str, value: Any) -> Any:
    def whole(x: Any) -> bool:
        return type(x) is int or (type(x) is float and x.is_integer())

    listed = value if isinstance(value, list) else [value]
    if kind == _WHOLES and listed and all(whole(x) and x > 0 for x in listed):
        return [int(x) for x in listed]
    if kind == _TEXTS and all(isinstance(x, str) for x in listed):
        return listed
    if kind == _WHOLE and whole(value):
        return int(value)
    simple = {_TEXT: (str,), _FLAG: (bool,), _NUMBER: (int, float), _TABLE: (dict,)}
    filled = value != "" and (type(value) is not float or math.isfinite(value))
    if type(value) in simple.get(kind, ()) and filled:
        return value
    raise InputError(f"{key} = {value!r} should be {kind}")


def _check_goal(v: Mapping[str, Any]) -> None:
    if v["goal"] == "match":
        if v["waves.budget"] or v["waves.verify"]:
            raise InputError('waves.budget and waves.verify need goal = "tune", on the first line')
        if not v["waves.runs"]:
            raise InputError(f"waves.runs is missing; give it as {_WHOLES}")
    elif not v["waves.budget"]:
        raise InputError('goal = "tune" needs waves.budget, the most events to generate in all')
    elif any(Discrepancy.parse(text).shares[1:] for text in v["match.discrepancy"]):
        raise InputError('goal = "tune" takes one value for each match.discrepancy, not one a wave')


def _check_together(v: Mapping[str, Any]) -> None:
    if v["batch.engine"] not in ENGINES:
        hint = suggestion(v["batch.engine"], ENGINES)
        raise InputError(f"batch.engine is one of {', '.join(ENGINES)}{hint}")
    if v["waves.least"] > v["waves.most"]:
        raise InputError("waves.least is above waves.most")
    runs = v["waves.runs"] or [4]
    if not 4 <= min(runs) <= max(runs) <= limits.EMULATED_RUNS:
        raise InputError(f"waves.runs should be from 4 to {limits.EMULATED_RUNS:,}")
    jobs = max(runs) * v["job.split"]
    limits.require_within("job.split", "jobs in a wave", jobs, limits.RUNS, "lower it")
    if v["batch.time"] and not re.fullmatch(r"\d+:\d\d:\d\d", v["batch.time"]):
        raise InputError('write batch.time as hours, minutes and seconds: "02:00:00"')
    if v["batch.memory"] and not re.fullmatch(r"\d+[MG]", v["batch.memory"]):
        raise InputError('write batch.memory like "2000M" or "4G"')
    for key, value in {"queue": v["batch.queue"] or "", **v["batch.options"]}.items():
        single = str(value).isprintable() and not isinstance(value, list | dict)
        if not (single and re.fullmatch(r"\+?[\w.-]+", key)):
            raise InputError(
                f"the batch option {key!r} should be one name with one value on one line"
            )
