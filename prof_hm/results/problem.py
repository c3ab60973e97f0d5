"""What is to be fitted or matched. Commands, campaigns and Python all build this one thing.

A new setting is a field of `Problem` or `Goodness`, and a command's option of the same name.
Results then store it, and the commands that go on from a result take it over.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from prof_hm import api
from prof_hm.core.display import Rows, Shown
from prof_hm.core.errors import InputError
from prof_hm.core.priors import Priors
from prof_hm.core.settings import setting_names, with_settings
from prof_hm.core.space import Limits
from prof_hm.core.target import Reference, Target
from prof_hm.core.weights import Weights
from prof_hm.formats.files import PathLike, digests, intact
from prof_hm.formats.parameters import as_limits
from prof_hm.formats.records import Provenance, plain
from prof_hm.formats.results import StoredTune
from prof_hm.formats.weights import load_weights, parse_weights
from prof_hm.likelihood.discrepancy import Discrepancy, in_use, rules_for
from prof_hm.likelihood.likelihood import Likelihood
from prof_hm.likelihood.objective import Goodness, Objective
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.noise import CappedError
from prof_hm.surrogates.recovery import with_runs
from prof_hm.tuning.fit import tune
from prof_hm.tuning.solution import Search
from prof_hm.tuning.stage import Stage
from prof_hm.tuning.tune import Tune

_LISTS = ("ipol_files", "correlate", "without_variation", "other_files")
_NOT_STORED = ("goodness", "seed", "other_files")  # as settings; each has its own place
# What a problem has read stays with it, unless one of these settings is given again.
_READ = {
    "model": {"ipol_files", "without_variation", "limit_errs", "runsdir"},
    "reference": {"ipol_files", "data", "pseudo_data"},
}


@dataclass(frozen=True, eq=False)
class Problem(Shown):
    """Which model to set against which data, and how. The fields are the options of ``tune``.

    The weight and limits files are read at once, and `model` and `target` on first use.

    Parameters
    ----------
    ipol_files, data
        One or more ipol files, and the data's file or directory, or `RIVET`.
    weights
        Whatever `load_weights` takes.
    limits, extrapolate
        As in `Search`.
    goodness
        The method, the function, the discrepancy and the priors. `changed` takes each by name.
    pseudo_data, correlate, ignore_labels, average_errors, apprentice_bins
        As in `target`, where ``correlate`` is called ``correlations``.
    without_variation
        Groups of the model's variations to leave out, or ``"all"``.
    keep_exact
        Whether to fit bins whose data error is 0, or in which histograms. By default, only those
        that have a discrepancy.
    limit_errs, runsdir
        Cap each modelled MC error at the largest in the runs, and where a classic file's runs are.
    stage
        What is held at an earlier tune; `after` sets it.
    seed, other_files
        The seed, and more files for a result to list among its inputs.

    Examples
    --------
    >>> problem = prof_hm.Problem("ipol.dat", "ref", weights="weights.txt", limits="limits.dat")
    >>> fit = problem.changed(discrepancy="5%").tune()
    >>> fit.parameters["p1"], len(problem.target.bins)
    (0.6, 18)
    """

    ipol_files: tuple[str, ...]
    data: str
    _: KW_ONLY
    weights: Weights | None = None
    limits: Limits = field(default_factory=Limits)
    extrapolate: bool = False
    goodness: Goodness = field(default_factory=Goodness)
    pseudo_data: bool = False
    correlate: tuple[str, ...] = ()
    ignore_labels: bool = False
    average_errors: bool = False
    apprentice_bins: bool = False
    without_variation: tuple[str, ...] = ()
    keep_exact: bool | Sequence[str] | None = None
    limit_errs: bool = False
    runsdir: str | None = None
    stage: Stage | None = None
    seed: int = 0
    other_files: tuple[str, ...] = ()
    _start: str = field(default_factory=os.getcwd, init=False)  # of the relative paths

    def __post_init__(self) -> None:
        given = vars(self)  # Fields take what users write, and hold one type each.
        listed = {k: given[k] if isinstance(given[k], list | tuple) else [given[k]] for k in _LISTS}
        if not all(isinstance(x, str | os.PathLike) for x in (*listed["ipol_files"], self.data)):
            raise InputError(
                "a Problem names files; for what is in memory call tune(model, target)"
            )
        paths = [x for x in (self.weights, self.limits) if isinstance(x, str | os.PathLike)]
        listed["other_files"] = [*listed["other_files"], *paths]
        given.update(
            {name: tuple(map(str, values)) for name, values in listed.items()},
            data=str(self.data),
            weights=load_weights(self.weights),
            limits=as_limits(self.limits),
        )

    def changed(self, **settings: Any) -> Self:
        """Return the problem with other values for any of its own fields or of `Goodness`'s.

        A model and data that have been read are kept, unless their files are named again.
        """
        own, goodness = with_settings(settings, self, settings.get("goodness", self.goodness))
        old, new = self.goodness.priors, goodness.priors
        if old and new and new.stiffness is None and new.same_as(old):
            # Given again, a tune's priors are still as it weighed them.
            goodness = replace(goodness, priors=replace(new, stiffness=old.stiffness))
        other = replace(own, goodness=goodness)
        kept = (name for name, rests_on in _READ.items() if rests_on.isdisjoint(settings))
        vars(other).update({name: vars(self)[name] for name in kept if name in vars(self)})
        return other

    def after(self, earlier: Tune | StoredTune | PathLike, free: str | Sequence[str]) -> Self:
        """Return the problem as a later stage, as ``tune --from EARLIER --free PATTERN`` does."""
        from prof_hm.results.earlier import stage_from

        return self.changed(stage=stage_from(earlier, free, self))

    def sharing(self, other: Self) -> Self:
        """Return the problem with another's model, if that is the same and already read."""
        own, theirs = (
            [os.path.realpath(x) for x in one.ipol_files]
            + [vars(one)[name] for name in sorted(_READ["model"] - {"ipol_files"})]
            for one in (self, other)
        )
        shared = self.changed()
        if own == theirs and "model" in vars(other):
            vars(shared)["model"] = other.model
        return shared

    def with_data(self, reference: Reference) -> Self:
        """Return the problem with its data already read, so that they are not read again."""
        other = self.changed()
        vars(other)["reference"] = reference
        return other

    def with_discrepancy_of(self, matched: Likelihood) -> Self:
        """Return the problem with each bin's discrepancy as in a match's ``region.likelihood``.

        Bins that were not matched get the commonest one.
        """
        target, _ = matched.target, self.reference  # read once, for both changed problems
        exact = [axis.path for axis, at in target.binning if not target.error[at].all()]
        rules, own = rules_for(matched.discrepancy, target), self.changed(keep_exact=exact)
        return own.changed(discrepancy=in_use(rules, own.target), theory_error=0.0)

    @cached_property
    def model(self) -> Model:
        model = api.load_ipol(*self.ipol_files).without_variations(self.without_variation)
        if not self.limit_errs or model.mc_error is None:
            return model
        runs = with_runs(model, self.runsdir).require_training("--limit-errs").runs
        largest = np.nan_to_num(np.fmax.reduce(runs.errors, axis=0), nan=np.inf)
        return replace(model, mc_error=CappedError(model.mc_error, largest))

    @cached_property
    def reference(self) -> Reference:
        return api.load_data(self.data, self.model.binning.paths, pseudo=self.pseudo_data)

    @cached_property
    def target(self) -> Target:
        exact = set(filter(self._keeps_exact, self.model.binning.paths))
        return api.target(
            self.model,
            self.reference,
            self.weights,
            correlations=self.correlate,
            ignore_labels=self.ignore_labels,
            average_errors=self.average_errors,
            keep_exact=exact,
            apprentice_bins=self.apprentice_bins,
        )

    def _keeps_exact(self, path: str) -> bool:
        if (keep := self.keep_exact) is not None:
            return path in keep if isinstance(keep, Sequence) else keep
        rules = [x for x in Discrepancy.rules(self.goodness.discrepancy) if x.applies(path)]
        rules.sort(key=lambda rule: rule.reach)
        return all(rules[-1].shares) if rules else bool(self.goodness.theory_error)

    @cached_property
    def provenance(self) -> Provenance:
        """The seed, and each input's hash."""
        inputs = {**self.model.origin["files"], **self.reference.inputs}
        for read in (self.goodness.priors, self.stage):
            inputs |= read.inputs if read else {}
        return Provenance(self.seed, inputs | digests(*self.other_files))

    @property
    def search(self) -> Search:
        return Search(self.limits, self.extrapolate, seed=self.seed, stage=self.stage)

    def objective(self) -> Objective:
        """Return the goodness of fit as a function of the model's unit cube."""
        return Objective.of(self.model, self.target, self.goodness)

    def tune(self, **options: Any) -> Tune:
        """Fit the model to the data. Options are `tune`'s, such as ``minos`` or ``earlier``."""
        own = {name: options.pop(name) for name in SETTINGS if name in options}
        problem = self.changed(**own) if own else self
        if options.get("earlier") is not None:
            problem = problem.after(options.pop("earlier"), options.pop("free", ()))
        found = tune(problem.model, problem.target, problem.goodness, problem.search, **options)
        return replace(found, problem=problem)

    def record(self, directory: PathLike = ".") -> dict[str, Any]:
        """Return the settings as a result in ``directory`` stores them.

        Paths are absolute, and ``relative`` gives each from that directory, for a moved project.
        """
        relative, root = {}, Path(directory).resolve()

        def stored(name: str | None) -> str | None:
            if not name or name == api.RIVET:
                return name
            path = Path(self._start, name)
            # A link within the project moves with it, wherever it leads.
            relative[str(path.resolve())] = os.path.relpath(path.parent.resolve() / path.name, root)
            return str(path.resolve())

        record = {name: vars(self)[name] for name in setting_names(self) if name not in _NOT_STORED}
        record |= vars(self.goodness) | {
            "ipol_files": list(map(stored, self.ipol_files)),
            "data": stored(self.data),
            "runsdir": stored(self.runsdir),
            "weights": "\n".join(line.text for line in self.weights.lines) if self.weights else "",
            "limits": {**self.limits.bounds, **self.limits.fixed},
            "discrepancy": list(map(str, Discrepancy.rules(self.goodness.discrepancy))),
            "priors": self.goodness.priors and self.goodness.priors.record(),
            "stage": self.stage and self.stage.record(),
            "relative": relative,
        }
        return dict(plain(record))

    @classmethod
    def from_record(cls, record: Mapping[str, Any], source: str = "the settings") -> Self:
        """Undo `record`, of any format. What is absent has its default."""
        known = {"keep_exact": False} if record.get("drop_exact") else {}  # formats 1 and 2
        settings = known | {name: x for name, x in record.items() if name in SETTINGS}
        with intact(source, "settings", "make them again"):
            settings["weights"] = parse_weights(x, source) if (x := record.get("weights")) else None
            settings["limits"] = replace(as_limits(record.get("limits")), source=source)
            settings["theory_error"] = float(record.get("theory_error") or 0)
            settings["priors"] = Priors(**x) if (x := record.get("priors")) else None
            settings["stage"] = Stage.from_record(x) if (x := record.get("stage")) else None
            return cls((), "").changed(**settings)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self.record() == other.record()

    def _headline(self) -> str:
        return f"{', '.join(self.ipol_files)} against {self.data}"

    def _rows(self) -> Rows:
        lines = self.weights and f"{len(self.weights.lines)} lines"
        priors = self.goodness.priors and self.goodness.priors._headline()
        shown = self.record() | {"relative": None, "weights": lines, "priors": priors}
        shown["stage"] = self.stage and f"after {self.stage.source}"
        return [("setting", "value"), *((name, x) for name, x in shown.items() if x)]


SETTINGS = setting_names(Problem, Goodness)
"""The names that `Problem.changed` takes."""
