"""Pruners whose steps and progress are those of SFTTrainer, with and without packing."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._convert import StrPath
from ..errors import ArgumentError
from ..packing import Packer, Packing
from ..pruner import Plan, Stats
from ..settings import Settings
from ..torch._step_counts import in_whole_epochs
from ..transformers.lengths import token_counts
from ..transformers.run import Run, RunPruner, data_seed, samples_per_step, steps_or_epochs

Packs = list[NDArray[np.int64]]


class UnpackedPruner(RunPruner):
    """An epoch's short last step is as much progress as any other, so the rates are TRL's."""

    def __init__(self, dataset: Any, policy: StrPath | None, run: Run, step: int) -> None:
        super().__init__(dataset, policy, epochs=run.epochs, **run.settings)
        self._run_epochs, self._whole_step = run.epochs, step

    @property
    def progress(self) -> float:
        plan, stats = self.current_plan, self.stats
        if plan is None or stats.budget or not self._run_epochs:
            return super().progress
        taken, steps = (math.ceil(count / self._whole_step) for count in (stats.cursor, plan.kept))
        return (plan.epoch - 1 + taken / steps) / self._run_epochs


@dataclass(frozen=True)
class PackedRun(Run):
    """Its steps hold so many packs, and so differ in their number of samples."""

    steps: int | None  # max_steps
    mean_step: Fraction  # its samples, if none are pruned
    process: int
    processes: int
    packer: Packer = field(compare=False)  # with a rank for each pack of a step
    shape: tuple[int, int]  # of a step: its packs, and their length

    @classmethod
    def of_examples(cls, trainer: Any, dataset: Any, given: Settings) -> PackedRun:
        args, packs = trainer.args, samples_per_step(trainer)
        for name in sorted(given.keys() & {"step_size", "shard", "shards"}):
            raise ArgumentError(f"leave out {name}: packed steps differ in their samples")
        if (lengths := token_counts(dataset, encoder_decoder=False)) is None:
            raise ArgumentError("packing needs a tokenised train_dataset, without a transform")
        # Every process has the whole plan, and takes its packs from that.
        settings: Settings = {"seed": data_seed(trainer), **given, "shard": 0, "shards": 1}
        packer = Packer(lengths, max_tokens=args.max_length, ranks=packs, seed=settings["seed"])
        mean_step = Fraction(len(lengths), packer.pack().steps)
        steps, epochs = steps_or_epochs(trainer, given)
        if epochs is None or epochs % 1:  # steps of one sample make a budget in samples
            settings["steps"] = steps and math.ceil(steps * mean_step)
            settings["step_size"] = 1
        length = in_whole_epochs(len(lengths), epochs, settings)
        place = args.process_index, args.world_size
        return cls(
            len(lengths), *length, steps, mean_step, *place, packer, (packs, args.max_length)
        )


class PackedPruner(RunPruner):
    """Under max_steps, the engine's budget is the samples of so many unpruned steps.

    A plan of short examples is then spread over its share of the steps, and a run of long ones ends
    before that budget does.
    """

    steps_taken = 0

    def __init__(self, dataset: Any, policy: StrPath | None, run: PackedRun) -> None:
        super().__init__(dataset, policy, epochs=run.epochs, **run.settings)
        self._packed = run

    @property
    def shard(self) -> int:
        return self._packed.process

    @property
    def shards(self) -> int:
        return self._packed.processes

    @property
    def step_size(self) -> None:
        return None

    @property
    def total_steps(self) -> int | None:
        return self._packed.steps

    @property
    def stats(self) -> Stats:
        return replace(super().stats, total_steps=self.total_steps or 0)

    @property
    def progress(self) -> float:
        plan, packing, epochs = self.current_plan, self.current_packing, self._packed.epochs
        if self.total_steps:
            return self.steps_taken / self.total_steps
        if plan is None or packing is None or self.stats.budget or not epochs:
            return super().progress
        left = (1 - self._packed_step() / packing.steps) * packing.samples / plan.kept
        return (plan.epoch - left) / epochs

    def plan(self) -> Plan | None:
        if self.current_plan and self.steps_taken == self.total_steps:
            self._run("bh_pruner_stop")
        return super().plan()

    def coming_steps(self) -> list[Packs]:
        """Collective. The packs of each step that is left of the plan."""
        plan, least = self.ensure_plan(), 0
        assert plan is not None
        if self.total_steps:
            by_its_end = self.stats.spent + plan.kept - plan.start
            least = self.total_steps * by_its_end // self.stats.budget - self.steps_taken
        return _steps_of(self.pack(self._packed.packer), least)


def _steps_of(packing: Packing, least: int) -> list[Packs]:
    """In the order that the cursor counts along. Packs are split if there are too few steps."""
    bounds = packing.step_offsets[packing.first_step :]
    cuts = np.unique(packing.offsets[packing.offsets >= bounds[0]])
    if least > len(packing):
        inside = np.setdiff1d(np.arange(bounds[0], bounds[-1]), cuts)
        more = min(least * packing.ranks - (len(cuts) - 1), len(inside))
        cuts = np.union1d(cuts, inside[np.arange(more) * len(inside) // max(more, 1)])
        bounds = np.unique(cuts[np.arange(least + 1) * (len(cuts) - 1) // least])
    packs = np.split(packing.ids[cuts[0] :], cuts[1:-1] - cuts[0])
    return [packs[first:end] for first, end in pairwise(cuts.searchsorted(bounds))]
