"""Train the emulator, adjust it by the runs, and store it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prof_hm.core import limits
from prof_hm.core.arrays import Bools, Floats, Progress, column_mean, ratio
from prof_hm.core.parallel import thread_map
from prof_hm.core.runs import Runs
from prof_hm.formats.ipol import floats
from prof_hm.surrogates.blind_spots import blind_spots
from prof_hm.surrogates.diagnostics import geometric_mean
from prof_hm.surrogates.emulator.block import Beliefs, Block, adjust
from prof_hm.surrogates.emulator.drivers import Driver, adjusted
from prof_hm.surrogates.emulator.fit import fit_beliefs
from prof_hm.surrogates.emulator.inflation import doubted_runs, inflated
from prof_hm.surrogates.emulator.surrogate import Emulator, constant_prediction
from prof_hm.surrogates.emulator.update import Update
from prof_hm.surrogates.family import FEWEST_RUNS, Family
from prof_hm.surrogates.recipe import Recipe
from prof_hm.surrogates.records import Records, flat, restored
from prof_hm.surrogates.samples import Samples
from prof_hm.surrogates.trained import Design, Training

_WORTH_THREADS = 200  # runs; smaller decompositions are quicker without threads


@dataclass(frozen=True, eq=False)
class BayesLinear(Family):
    """Each block's prior specification, the ``constant`` of the bins in no block, and drivers.

    ``samples`` says how reweighted points share their noise.
    """

    beliefs: tuple[Beliefs, ...]
    constant: Floats
    drivers: tuple[Driver, ...] = ()
    samples: Samples | None = None

    knows_shared_events = True
    leaves_runs_out = True
    costly_variance = True

    @classmethod
    def check(cls, runs: Runs, recipe: Recipe) -> None:
        super().check(runs, recipe)
        remedy = "merge seeds, or choose with --rc"
        limits.require_within("the emulator", "runs", len(runs), limits.EMULATED_RUNS, remedy)

    @classmethod
    def train(cls, design: Design, recipe: Recipe, progress: Progress) -> Training:
        spots, samples = blind_spots(design.points, design.space), Samples.of(design.runs)

        def fitted(doubted: Bools) -> "BayesLinear":
            return cls(*fit_beliefs(design, samples, recipe, spots, doubted, progress), samples)

        fit = fitted(np.zeros(len(design.runs), bool))
        emulator, training = fit.on(design)
        if (doubted := doubted_runs(training)).any():
            del emulator, training  # two would not always fit in memory
            fit = fitted(doubted)
            emulator, training = fit.on(design)
        wider, passed, notes = inflated(fit.beliefs, training)
        updates = [block.update for block in emulator.blocks]
        del emulator, training
        # A bin that no run filled has an unknown small value, not a known zero.
        known = np.nan_to_num(fit.constant) != 0
        for one in wider:
            known[one.bins] = True
        training = replace(fit, beliefs=wider).on(design, updates)[1]
        return replace(training, trusted=passed & known, notes=notes)

    def on(self, design: Design, updates: Sequence[Update] = ()) -> tuple[Emulator, Training]:
        """Adjust the beliefs by the runs, which gives the leave-one-out prediction in closed form.

        The ``updates`` of the same kernels and runs save making them again.
        """
        values = design.runs.values
        drivers, points = adjusted(self.drivers, design.points, self.samples)
        left_out = constant_prediction(self.constant, len(points))

        def one(i: int) -> Block:
            b = self.beliefs[i]
            update = updates[i] if updates else None
            block, own = adjust(b, points, values[:, b.bins], self.samples, update)
            left_out.mean[:, b.bins], left_out.variance[:, b.bins] = own.mean, own.variance
            return block

        jobs = None if len(points) > _WORTH_THREADS else 1
        blocks = tuple(thread_map(one, range(len(self.beliefs)), jobs))
        emulator = Emulator(blocks, tuple(b.bins for b in self.beliefs), self.constant, drivers)
        return emulator, Training.tested(design, self, emulator, left_out)

    def records(self) -> Iterator[dict[str, Any]]:
        yield {"record": "constant", "value": self.constant}
        if self.samples:
            yield {"record": "samples", **flat(self.samples)}
        yield from ({"record": "driver", **flat(d)} for d in self.drivers)
        yield from ({"record": "block", **flat(b)} for b in self.beliefs)

    @classmethod
    def load(cls, stored: Records, design: Design, version: int) -> Training:
        if not stored["constant"]:
            return super().load(stored, design, version)
        count = len(design.runs)  # in version 1, the rank followed from it
        old = {"rank": count if count <= 1200 else 600} if version == 1 else {}
        beliefs = tuple(restored(Beliefs, record | old) for record in stored["block"])
        drivers = tuple(restored(Driver, record) for record in stored["driver"])
        samples = restored(Samples, stored["samples"][0]) if design.runs.reweighting else None
        return cls(beliefs, floats(stored["constant"][0]["value"]), drivers, samples).on(design)[1]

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
        samples = self.samples
        if samples and samples.number.max() + 1 < FEWEST_RUNS:
            return np.nan, np.nan

        def every_other(b: Beliefs) -> Floats:
            order = samples.number + 1 if samples else np.cumsum(b.precision > 0)
            return np.asarray(order % 2, float)

        def variance(factor: Callable[[Beliefs], Floats | float]) -> Floats:
            drivers = tuple(d.reweighted(factor(d.beliefs)) for d in self.drivers)
            inputs, values = adjusted(drivers, design.points, samples)[1], design.runs.values
            each = (
                adjust(b.reweighted(factor(b)), inputs, values[:, b.bins], samples)
                for b in self.beliefs
            )
            return np.concatenate([column_mean(left_out.variance) for _, left_out in each])

        now, better = variance(lambda _: 1.0), variance(lambda _: 2.0)
        fewer = variance(every_other)
        return 1 - geometric_mean(ratio(now, fewer)), 1 - geometric_mean(ratio(better, now))
