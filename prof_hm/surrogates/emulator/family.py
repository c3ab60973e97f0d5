"""Train the emulator, adjust it by the runs, and store it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Bools, Floats, Progress, column_mean, ratio
from prof_hm.core.parallel import thread_map, threads_for
from prof_hm.core.runs import Runs
from prof_hm.formats.ipol import floats
from prof_hm.surrogates.diagnostics import geometric_mean
from prof_hm.surrogates.emulator.block import Beliefs, Block, adjust
from prof_hm.surrogates.emulator.drivers import Driver, adjusted
from prof_hm.surrogates.emulator.fit import Fitted, fit_beliefs
from prof_hm.surrogates.emulator.inflation import doubted_runs, inflated
from prof_hm.surrogates.emulator.kernel import Kernel
from prof_hm.surrogates.emulator.start import Start
from prof_hm.surrogates.emulator.surrogate import Emulator
from prof_hm.surrogates.emulator.update import Update
from prof_hm.surrogates.family import FEWEST_RUNS, Family
from prof_hm.surrogates.protocol import Prediction
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import Records, flat, restored
from prof_hm.surrogates.siblings import Siblings
from prof_hm.surrogates.trained import Design, Training


@dataclass(frozen=True, eq=False)
class BayesLinear(Family):
    """Each block's prior specification, the ``constant`` of the bins in no block, and drivers.

    ``siblings`` says how reweighted points share their noise, and ``start`` where the kernel
    searches began. ``shared`` is the kernel that suits all blocks, kept to start from.
    """

    beliefs: tuple[Beliefs, ...]
    constant: Floats
    drivers: tuple[Driver, ...] = ()
    siblings: Siblings | None = None
    start: Start = field(default_factory=Start)
    shared: Kernel | None = None

    knows_shared_events = True
    leaves_runs_out = True
    can_start = True

    @property
    def started_from(self) -> int:
        return self.start.runs

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        super().check(runs, recipe)
        remedy = "merge seeds, or choose with --rc"
        limits.require_within("the emulator", "runs", len(runs), limits.EMULATED_RUNS, remedy)

    @classmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        siblings, start = Siblings.of(design.runs), Start.of(design.earlier, design.runs)

        def fitted(doubted: Bools) -> tuple["BayesLinear", Floats, Emulator, Training]:
            found = fit_beliefs(design, siblings, recipe, doubted, start, progress)
            fit = cls(found.beliefs, found.constant, found.drivers, siblings, start, found.shared)
            return fit, found.driven[1], *fit.on(design, found)

        fit, inputs, emulator, training = fitted(np.zeros(len(design.runs), bool))
        if (doubted := doubted_runs(training)).any():
            del emulator, training  # two would not always fit in memory
            fit, inputs, emulator, training = fitted(doubted)
        wider, passed, notes = inflated(fit.beliefs, training)
        if changed := [i for i, one in enumerate(wider) if one is not fit.beliefs[i]]:
            fit, left_out = replace(fit, beliefs=wider), training.left_out
            blocks = dict(enumerate(emulator.blocks))
            chosen = [(wider[i], blocks[i].update) for i in changed]
            blocks |= zip(changed, fit._adjusted(chosen, inputs, design, left_out), strict=True)
            emulator = replace(emulator, blocks=tuple(blocks.values()))
            training = Training.tested(training, fit, emulator, left_out)
        # A bin that no run filled has an unknown small value, not a known zero.
        known = np.nan_to_num(fit.constant) != 0
        for one in wider:
            known[one.bins] = True
        return replace(training, trusted=passed & known, notes=notes)

    def on(self, design: Design, found: Fitted | None = None) -> tuple[Emulator, Training]:
        """Adjust the beliefs by the runs, which gives the leave-one-out prediction in closed form.

        What was ``found`` in learning them saves making it again.
        """
        drivers, inputs = (
            found.driven if found else adjusted(self.drivers, design.points, self.siblings)
        )
        left_out = Prediction(*(np.empty(design.runs.values.shape) for _ in range(2)))
        rest = np.ones(len(self.constant), bool)
        for b in self.beliefs:
            rest[b.bins] = False
        left_out.mean[:, rest] = self.constant[rest]
        left_out.variance[:, rest] = 0 * self.constant[rest]
        chosen = list(zip_longest(self.beliefs, found.updates if found else ()))
        blocks = self._adjusted(chosen, inputs, design, left_out)
        emulator = Emulator(
            tuple(blocks), tuple(b.bins for b in self.beliefs), self.constant, drivers
        )
        return emulator, Training.tested(design, self, emulator, left_out)

    def _adjusted(
        self,
        chosen: Sequence[tuple[Beliefs, Update | None]],
        inputs: Floats,
        design: Design,
        left_out: Prediction,
    ) -> list[Block]:
        """Make blocks, and fill their bins in ``left_out``."""

        def one(pair: tuple[Beliefs, Update | None]) -> Block:
            b, update = pair
            block, own = adjust(b, inputs, design.runs.values[:, b.bins], self.siblings, update)
            left_out.mean[:, b.bins], left_out.variance[:, b.bins] = own.mean, own.variance
            return block

        return thread_map(one, chosen, threads_for(len(inputs)))

    def records(self) -> Iterator[dict[str, Any]]:
        yield {"record": "constant", "value": self.constant}
        if self.siblings:
            yield {"record": "samples", **flat(self.siblings)}
        yield from ({"record": "driver", **flat(d)} for d in self.drivers)
        yield from ({"record": "block", **flat(b)} for b in self.beliefs)
        if self.shared:
            yield {"record": "shared", **flat(self.shared)}
        yield from self.start.records()

    @classmethod
    def load(cls, stored: Records, design: Design, version: int) -> Training:
        if not stored["constant"]:
            return super().load(stored, design, version)
        count = len(design.runs)  # in version 1, the rank followed from it
        old = {"rank": count if count <= 1200 else 600} if version == 1 else {}
        beliefs = tuple(restored(Beliefs, record | old) for record in stored["block"])
        drivers = tuple(restored(Driver, record) for record in stored["driver"])
        siblings = restored(Siblings, stored["samples"][0]) if design.runs.reweighting else None
        constant = floats(stored["constant"][0]["value"])
        shared = next((restored(Kernel, record) for record in stored["shared"]), None)
        return cls(beliefs, constant, drivers, siblings, Start.load(stored), shared).on(design)[1]

    def replaced(self, shape: tuple[int, ...]) -> Bools:
        marks = super().replaced(shape)
        for b in self.beliefs:
            run, column = b.imputed.reshape(-1, 3)[:, :2].astype(np.intp).T
            marks[run, b.bins[column]] = True
        return marks

    def gains(self, design: Design, z: Floats) -> tuple[float, float]:
        """Estimate from the learning curve for runs, and by halving the noise for events."""
        if not self.beliefs:
            return super().gains(design, z)
        siblings = self.siblings
        if siblings and siblings.number.max() + 1 < FEWEST_RUNS:
            return np.nan, np.nan

        def every_other(b: Beliefs) -> Floats:
            order = siblings.number + 1 if siblings else np.cumsum(b.precision > 0)
            return np.asarray(order % 2, float)

        def variance(factor: Callable[[Beliefs], Floats | float]) -> Floats:
            drivers = tuple(d.reweighted(factor(d.beliefs)) for d in self.drivers)
            inputs, values = adjusted(drivers, design.points, siblings)[1], design.runs.values
            each = (
                adjust(b.reweighted(factor(b)), inputs, values[:, b.bins], siblings)
                for b in self.beliefs
            )
            return np.concatenate([column_mean(left_out.variance) for _, left_out in each])

        now, better = variance(lambda _: 1.0), variance(lambda _: 2.0)
        fewer = variance(every_other)
        return 1 - geometric_mean(ratio(now, fewer)), 1 - geometric_mean(ratio(better, now))
