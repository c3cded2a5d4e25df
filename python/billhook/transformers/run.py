"""The pruner that a Trainer's arguments call for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike
from transformers import Trainer, TrainingArguments

from ..errors import ArgumentError
from ..settings import Settings
from ..torch import Pruner


@dataclass(frozen=True)
class Run:
    """What a pruner is opened for. Trainer reads all of it anew in each `train`."""

    samples: int
    epochs: int
    seed: int
    step_size: int | None

    @classmethod
    def of(cls, args: TrainingArguments, samples: int) -> Run:
        step_size = None
        if args.dataloader_drop_last:  # Trainer takes one short step if the data make no whole one
            whole_batches = samples - samples % (args.train_batch_size * args.world_size)
            step_size = min(samples_per_step(args), whole_batches or samples + 1)
        seed = args.seed if args.data_seed is None else args.data_seed
        return cls(samples, int(args.num_train_epochs), seed, step_size)


class RunPruner(Pruner[Any]):
    """Keeps its columns, for the next run on the same data."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.columns: dict[str, ArrayLike] = {}

    def attach(self, name: str, values: ArrayLike) -> None:
        super().attach(name, values)
        self.columns[name] = values


def samples_per_step(args: TrainingArguments) -> int:
    return int(args.train_batch_size * args.gradient_accumulation_steps * args.world_size)


def check_setup(trainer: Trainer, settings: Settings) -> None:
    args = trainer.args
    model_parallel = trainer.get_tp_size() * trainer.get_cp_size() * trainer.get_sp_size() > 1
    whole_step = samples_per_step(args)
    shorten = "pruning={'save': ...} shortens the run"
    if args.max_steps > 0:
        raise ArgumentError(f"leave out max_steps and set num_train_epochs: {shorten}")
    if args.num_train_epochs % 1:
        raise ArgumentError(f"num_train_epochs must be whole: {shorten}")
    if args.train_sampling_strategy != "random":
        raise ArgumentError("leave out train_sampling_strategy: the plan gives the order")
    if args.auto_find_batch_size:
        raise ArgumentError("turn auto_find_batch_size off: it restarts a half-trained epoch")
    if args.n_gpu > 1:
        raise ArgumentError("DataParallel is not supported: start a process for each GPU")
    if model_parallel:
        raise ArgumentError(
            "with tensor, context or sequence parallelism, use billhook.torch.Pruner in a loop "
            "of your own, with shard and shards"
        )
    if settings.get("step_size") not in (None, whole_step):
        raise ArgumentError(
            f"step_size must be {whole_step}, the samples of one step: or leave it out, and "
            f"set dataloader_drop_last"
        )
