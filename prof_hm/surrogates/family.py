"""What a family of surrogates says: how to check a recipe, fit, leave out, store and load."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from prof_hm.core.arrays import Bools, Floats, Progress, column_mean
from prof_hm.core.errors import InputError
from prof_hm.core.runs import Runs
from prof_hm.formats.ipol import OWN_FORMAT
from prof_hm.surrogates.diagnostics import geometric_mean
from prof_hm.surrogates.model import Model
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import Records, flat, format_file, read_file, restored
from prof_hm.surrogates.trained import Design, Training

FEWEST_RUNS = 4  # a level, a slope and the noise, with one run left out


class Family(ABC):
    """A subclass is a family of surrogates, and an instance holds the numbers of one fit.

    Only `train` is required. With `records` and `load` the family has an ipol file, and if its
    surrogate has `protocol.exported`, the report has sliders. All else comes with `training.train`.

    Attributes
    ----------
    has_variance
        The fit knows its own error. If not, the MC error model stands in, as in Professor.
    is_polynomial
        The form is the user's choice: ``--order auto`` applies, ``--logy`` needs positive values,
        and blind spots are named but add no variance.
    takes
        Those of a recipe's `OWN_OPTIONS` that apply.
    knows_shared_events
        The fit itself allows for reweighted points, and for runs with the very same values.
    leaves_runs_out
        Its test leaves a run's reweighted points out together. If not, `training.train` sees to it.
    can_start, started_from
        Its training can start from a design's ``earlier`` fit, and this one did, of so many runs.
    data_format, format, read
        The file's layout: by default the JSON lines of `records`.
    model
        Makes the `Model` of a `Training`.
    """

    has_variance: ClassVar[bool] = True
    is_polynomial: ClassVar[bool] = False
    takes: ClassVar[tuple[str, ...]] = ()
    knows_shared_events: ClassVar[bool] = False
    leaves_runs_out: ClassVar[bool] = False
    can_start: ClassVar[bool] = False
    data_format: ClassVar[str] = OWN_FORMAT
    format = staticmethod(format_file)
    read = staticmethod(read_file)
    model = staticmethod(Model.of)

    @property
    def started_from(self) -> int:
        return 0

    @classmethod
    def prepared(cls, runs: Runs, recipe: Recipe) -> tuple[Runs, Recipe]:
        """Return the runs to train on, and the recipe with the family's defaults."""
        return runs.without_copies(), recipe

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        """Refuse a recipe that these runs cannot serve."""
        if len(runs) < FEWEST_RUNS:
            raise InputError(
                f"the {recipe.surrogate} surrogate needs {FEWEST_RUNS} runs, and only {len(runs)} "
                "are usable; add runs"
            )

    @classmethod
    @abstractmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        """Fit every bin, predict each run without it, and return `Training.tested` of the two.

        A value that a run lacks is NaN. Where no formula leaves a run out, `custom.family` has
        `cross_validated`.
        """

    def records(self) -> Iterator[dict[str, Any]]:
        """Return the lines of the ipol file that hold this fit, each with a ``record`` key."""
        raise InputError(
            "an ipol file cannot hold a surrogate of your own; keep the model with pickle, or "
            "train it again when you need it"
        )

    @classmethod
    def load(cls, stored: Records, design: Design, version: int) -> Training:
        """Undo `records`, as they were in the given version of the format."""
        raise ValueError("it holds no surrogate")

    def replaced(self, shape: tuple[int, ...]) -> Bools:
        """Mark the values, runs by bins, in whose place the fit used others."""
        return np.zeros(shape, dtype=bool)

    def gains(self, design: Design, z: Floats) -> tuple[float, float]:
        """Return the shares of the variance that twice the runs, and twice the events, would
        remove, given the standardised errors ``z`` of runs that the fit did not see."""
        return least_squares_gains(z)


class OneRecord(Family):
    """A dataclass whose fields are one ``record`` of the file. `on` works out all the rest."""

    record: ClassVar[str]

    @abstractmethod
    def on(self, design: Design) -> Training:
        """Return the training that these numbers give for the runs."""

    def records(self) -> Iterator[dict[str, Any]]:
        yield {"record": self.record, **flat(self)}

    @classmethod
    def load(cls, stored: Records, design: Design, version: int) -> Training:
        for record in stored[cls.record]:
            return restored(cls, record).on(design)
        return super().load(stored, design, version)


def least_squares_gains(z: Floats) -> tuple[float, float]:
    """Return `Family.gains` where the noise's part of the error halves, and the misfit stays."""
    misfit = 1 - 1 / max(geometric_mean(column_mean(z**2)), 1.0)
    return (1 - misfit) / 2, max(0.5 - misfit, 0.0)
