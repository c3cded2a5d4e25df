"""What the adapters for Trainer, Lightning and accelerate have in common."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim import lr_scheduler
from torch.utils.data import DataLoader, default_collate

from ..errors import ArgumentError, OrderError
from .data import Collate
from .pruner import Pruner

_REFUSED_OPTIONS = {
    "shuffle": "each plan is shuffled already",
    "sampler": "the plan gives the order",
    "batch_sampler": "the plan gives the order",
    "generator": "the workers are seeded from the plan",
    "drop_last": "open the pruner with step_size, which cuts each plan to whole steps",
}

_FIXED_LENGTH = (lr_scheduler.OneCycleLR, lr_scheduler.CosineAnnealingLR, lr_scheduler.PolynomialLR)


def check_loader_options(batch_size: int, options: dict[str, Any]) -> None:
    if not isinstance(batch_size, int) or batch_size < 1:
        raise ArgumentError(f"batch_size must be a positive integer, not {batch_size!r}")
    for name, reason in _REFUSED_OPTIONS.items():
        if options.get(name) not in (None, False):
            raise ArgumentError(f"leave out {name}: {reason}")
    if not options.get("in_order", True):
        raise ArgumentError("leave out in_order=False: a checkpoint counts batches in plan order")


class PlanLoader:
    """This shard's part of the current plan, as (ids, batch).

    It is no DataLoader, so no framework shards it again. And it leaves the global generator alone,
    so that dropout draws the same after a resume in mid-epoch.
    """

    def __init__(
        self,
        pruner: Pruner[Any],
        batch_size: int,
        collate_fn: Callable[[list[Any]], Any] | None = None,
        **options: Any,
    ) -> None:
        check_loader_options(batch_size, options)
        self.pruner = pruner
        self.dataset = pruner.dataset
        self.batch_size = batch_size
        self._generator = torch.Generator()
        options.update(sampler=pruner.sampler, generator=self._generator)
        self._loader = DataLoader(
            pruner.dataset, batch_size, collate_fn=Collate(collate_fn or default_collate), **options
        )

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[Any]:
        if plan := self.pruner._coming_plan():
            if self.pruner.stats.cursor > plan.start:
                raise OrderError(
                    f"epoch {plan.epoch} has been trained on: go through the loader once in each "
                    f"turn of `for epoch in pruner.epochs()`"
                )
            self._generator.manual_seed((plan.digest + self.pruner.shard) % 2**63)
        return iter(self._loader)

    def samples_in(self, batches: int) -> int:
        """How many samples the first batches hold, on this shard."""
        return min(batches * self.batch_size, len(self.pruner.current_plan or ()))

    def advance_to(self, batches: int) -> bool:
        """Puts the cursor after the first batches, reported or not. Says whether it moved."""
        plan = self.pruner.current_plan
        if plan is None:
            return False
        end = min(plan.start + self.samples_in(batches) * self.pruner.shards, plan.kept)
        distance = end - self.pruner.stats.cursor
        if distance > 0:
            self.pruner.advance(distance)
        return distance > 0

    def share_of_step(self, batch: int, step: range) -> float:
        """The part of an optimiser step's samples that one of its batches holds."""
        own = self.samples_in(batch + 1) - self.samples_in(batch)
        return own / (self.samples_in(step.stop) - self.samples_in(step.start))


def epoch_figures(pruner: Pruner[Any]) -> dict[str, float]:
    """The current plan, for a trainer's logger."""
    plan, stats = pruner.current_plan, pruner.stats
    assert plan is not None
    figures = {
        "epoch": plan.epoch,
        "kept": plan.kept,
        "kept_share": plan.kept / pruner.samples,
        "mean_weight": plan.weight_sum / plan.kept,
        "saved": stats.saved,
        "non_finite": stats.non_finite,
    }
    return {f"pruning/{name}": value for name, value in figures.items()}


def check_step_scheduler(scheduler: object, pruner: Pruner[Any]) -> None:
    """Refuses one that counts steps towards an end, unless the run's steps are known."""
    if isinstance(scheduler, lr_scheduler.SequentialLR | lr_scheduler.ChainedScheduler):
        for part in scheduler._schedulers:
            check_step_scheduler(part, pruner)
    elif isinstance(scheduler, _FIXED_LENGTH) and pruner.total_steps is None:
        raise unknown_length(scheduler)


def unknown_length(scheduler: object) -> ArgumentError:
    return ArgumentError(
        f"{type(scheduler).__name__} counts steps, but how many there are depends on the losses: "
        f"use billhook.torch.ProgressLR, or set save and step_size and size it by "
        f"pruner.total_steps"
    )
