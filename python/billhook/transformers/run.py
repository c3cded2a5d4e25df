"""The pruner that a Trainer's arguments call for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike
from transformers import Trainer

from ..errors import ArgumentError
from ..settings import Settings
from ..torch import Pruner
from ..torch._step_counts import in_whole_epochs


@dataclass(frozen=True)
class Run:
    """What a pruner is opened for. Trainer reads all of it anew in each `train`."""

    samples: int
    epochs: int | None
    settings: Settings

    @classmethod
    def of(cls, trainer: Trainer, samples: int, given: Settings) -> Run:
        args, per_step = trainer.args, samples_per_step(trainer)
        steps, epochs = steps_or_epochs(trainer, given)
        usable, step_size = samples, None
        if args.dataloader_drop_last:
            usable -= samples % (batch_size(trainer) * args.world_size)
        # Trainer takes one short step if the data make no whole one.
        if epochs is None or epochs % 1:
            usable = usable or samples
            step_size = min(per_step, usable + -usable % args.world_size)
        elif args.dataloader_drop_last:
            step_size = min(per_step, usable or samples + 1)
        settings: Settings = {"seed": data_seed(trainer), **given, "steps": steps}
        settings["step_size"] = given.get("step_size") or step_size
        return cls(samples, *in_whole_epochs(usable, epochs, settings))


class RunPruner(Pruner[Any]):
    """Keeps its columns, for the next run on the same data."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.columns: dict[str, tuple[ArrayLike, list[str] | None]] = {}

    def attach(self, name: str, values: ArrayLike, *, names: Sequence[str] | None = None) -> None:
        super().attach(name, values, names=names)
        self.columns[name] = values, None if names is None else list(names)

    def attach_columns_of(self, other: RunPruner) -> None:
        for name, (values, names) in other.columns.items():
            self.attach(name, values, names=names)

    def attach_lengths(self, lengths: ArrayLike) -> None:
        """Those that the trainer has counted, and counts anew for the next run."""
        super().attach("length", lengths)


def steps_or_epochs(trainer: Trainer, given: Settings) -> tuple[int | None, float | None]:
    """The run's length. One of the two is None."""
    args = trainer.args
    steps = args.max_steps if args.max_steps > 0 else given.get("steps")
    return steps, float(args.num_train_epochs) if steps is None else None


def data_seed(trainer: Trainer) -> int:
    args = trainer.args
    return args.seed if args.data_seed is None else args.data_seed


def batch_size(trainer: Trainer) -> int:
    args = trainer.args
    return int(trainer._train_batch_size if args.auto_find_batch_size else args.train_batch_size)


def samples_per_step(trainer: Trainer) -> int:
    args = trainer.args
    return int(batch_size(trainer) * args.gradient_accumulation_steps * args.world_size)


def check_setup(trainer: Trainer, settings: Settings) -> None:
    args = trainer.args
    model_parallel = trainer.get_tp_size() * trainer.get_cp_size() * trainer.get_sp_size() > 1
    whole_step = samples_per_step(trainer)
    if settings.keys() & {"epochs", "policy"}:
        raise ArgumentError(
            "pruning holds neither the epochs nor the policy: pass "
            'num_train_epochs=pruning.pop("epochs") and policy=pruning.pop("policy")'
        )
    if args.max_steps > 0 and settings.get("save") is not None:
        raise ArgumentError(
            "max_steps and save are both budgets: leave out save, and lower max_steps to save"
        )
    if args.max_steps > 0 and settings.get("steps") not in (None, args.max_steps):
        raise ArgumentError(f"leave out steps, since max_steps={args.max_steps} gives them")
    if args.train_sampling_strategy != "random":
        raise ArgumentError("leave out train_sampling_strategy: the plan gives the order")
    if args.auto_find_batch_size and settings.get("step_size") is not None:
        raise ArgumentError("leave out step_size, since auto_find_batch_size may change it")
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
