"""Pruning in a loop that uses accelerate."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import torch
from accelerate import Accelerator
from accelerate.data_loader import DataLoaderStateMixin
from accelerate.utils import send_to_device
from torch import Tensor

from ._convert import StrPath
from .errors import ArgumentError, OrderError
from .settings import Settings
from .torch import pruner as base
from .torch._trainers import PlanLoader, check_step_scheduler, epoch_figures
from .torch.data import MapDataset

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Pruner"]

Sample = TypeVar("Sample")


class Pruner(base.Pruner[Sample]):
    """A `billhook.torch.Pruner` that follows an Accelerator's accumulation, trackers and states.

        pruner = billhook.accelerate.Pruner(accelerator, dataset, "infobatch", epochs=10)
        loader = pruner.loader(batch_size=32)
        for epoch in pruner.epochs():
            for ids, (x, y) in loader:
                with accelerator.accumulate(model):
                    losses = F.cross_entropy(model(x), y, reduction="none")
                    accelerator.backward(pruner.update(ids, losses))

    `accelerator.save_state` and `load_state` include it. Call them on every process.
    """

    def __init__(
        self,
        accelerator: Accelerator,
        dataset: MapDataset[Sample],
        policy: StrPath | None = "infobatch",
        *,
        epochs: int,
        **settings: Unpack[Settings],
    ) -> None:
        _check_setup(accelerator, settings)
        super().__init__(dataset, policy, epochs=epochs, **settings)
        self.accelerator = accelerator
        self.steps = 0  # the optimiser's, over the whole run
        self._running: _Loader | None = None
        accelerator.register_for_checkpointing(self)

    def loader(
        self, batch_size: int, collate_fn: Callable[[list[Any]], Any] | None = None, **options: Any
    ) -> PlanLoader:
        """Gives (ids, batch) on the device. The options are a DataLoader's.

        It is sharded already, and after `load_state` it starts where the run stopped.
        """
        return _Loader(self, batch_size, collate_fn, **options)

    def epochs(self) -> Iterator[int]:
        """Collective. Plans each epoch, gives its figures to the trackers and yields its number."""
        for prepared in self.accelerator._schedulers:
            check_step_scheduler(prepared.scheduler, self)
        for epoch in super().epochs():
            if self.stats.cursor == 0:
                self.accelerator.log(epoch_figures(self), step=self.steps)
            yield epoch

    def update(self, ids: Any, losses: Tensor, **options: Any) -> Tensor:
        """As `billhook.torch.Pruner.update`, scaled for `accelerator.backward`.

        The batches of a step add up to the mean over its samples, in a short last step too.
        """
        loader = self._running
        if loader is None:
            raise OrderError(
                "update takes the batches of pruner.loader(...), inside the loop over it: "
                "accelerate would shard a DataLoader with the pruner's sampler a second time"
            )
        if not torch.is_grad_enabled():
            raise OrderError("update is for training: in evaluation, take the losses' mean")
        if options.pop("advance", None) is not None:
            raise ArgumentError("leave out advance: the cursor follows the accumulation steps")
        loss = super().update(ids, losses, advance=False, **options)
        share = loader.share_of_step(loader.batch, loader.step)
        loader.finish_batch()
        # backward divides by the accumulation count, however many batches the step has.
        return loss * (len(loader.step) * (share if options.get("count") is None else 1))

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "steps": self.steps}

    def load_state_dict(self, state: Mapping[str, Any], *, new_schedule: bool = False) -> None:
        super().load_state_dict(state, new_schedule=new_schedule)
        self.steps = state.get("steps", 0)


class _Loader(PlanLoader, DataLoaderStateMixin):  # type: ignore[misc]
    """Tells `accumulate` where the epoch ends, as a prepared loader does."""

    pruner: Pruner[Any]
    batch = 0
    step = range(1)  # the batches of a full step, around this one

    def __iter__(self) -> Iterator[Any]:
        accelerator = self.pruner.accelerator
        batches, last = super().__iter__(), len(self) - 1
        accumulation = accelerator.gradient_accumulation_steps
        self.gradient_state = accelerator.gradient_state
        accelerator.step = 0  # a state saved within a step resumes at that step's first batch
        self.begin()
        self.pruner._running = self
        try:
            for index, batch in enumerate(batches):
                first = index - index % accumulation
                self.batch, self.step = index, range(first, first + accumulation)
                self.end_of_dataloader = index == last
                if accelerator.device_placement:
                    batch = send_to_device(batch, accelerator.device, accelerator.non_blocking)
                yield batch
                self.finish_batch()  # in case the loop skipped its update
        finally:
            self.pruner._running = None
            self.end()

    def finish_batch(self) -> None:
        if self.batch == self.step[-1] or self.end_of_dataloader:
            self.pruner.steps += self.advance_to(self.batch + 1)

    @property
    def sampler(self) -> NoReturn:
        raise ArgumentError(
            "this loader cannot be rebuilt around its sampler: leave out skip_first_batches and "
            "set_epoch, since it starts where the pruner stands"
        )


def _check_setup(accelerator: Accelerator, settings: Settings) -> None:
    if accelerator.split_batches:
        raise ArgumentError("turn split_batches off, and give loader the batch size per process")
    if not accelerator.gradient_state.sync_with_dataloader:
        raise ArgumentError(
            "turn sync_with_dataloader on: an epoch's last step must be taken before the next plan"
        )
    layout = accelerator.parallelism_config
    if layout is not None and layout.non_data_parallel_size > 1 and "shards" not in settings:
        raise ArgumentError(
            "several processes read the same data: pass shard and shards, as the data-parallel "
            "rank and size"
        )
