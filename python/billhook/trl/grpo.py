"""A GRPOTrainer whose prompts are a pruner's draws."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import DataLoader
from trl import GRPOTrainer

from .._convert import StrPath
from .._private_names import require
from ..describe import describe_checkpoint
from ..errors import ArgumentError, CheckpointError, OrderError
from ..settings import Settings
from ..transformers.checkpoints import load_pruner, pruner_file, save_pruner
from ..transformers.columns import Columns, attach_columns, by_name
from ..transformers.run import Run, RunPruner, data_seed
from .group_rewards import Group, as_groups, differs

require("trl:GRPOTrainer", "_calculate_rewards", "_get_train_sampler")

_SET_BY_ARGUMENTS = {"save", "steps", "unpruned_steps", "step_size", "shard", "shards"}


class PruningGRPOTrainer(GRPOTrainer):
    """Takes GRPOTrainer's arguments, a `policy`, and the pruner's other settings as `pruning`.

        trainer = PruningGRPOTrainer(model, reward_funcs, args, train_dataset=prompts)
        trainer.train()

    It takes as many steps as GRPOTrainer, but an epoch is only a length: the policy, by default
    "frontier", chooses each generation's prompts. They are drawn and read just before their
    rollouts, so every earlier reward counts, and the loader's workers are not used for training.

    The pruner, `trainer.pruner`, gets the weighted sum of the reward functions for each rollout
    that any has scored. "pruning/groups_with_gradient" in the logs is the share of prompts whose
    advantages differ. An id is a row of `train_dataset`, and `columns` names those of its columns
    that the policy is to see.

    Rollouts are not in a checkpoint. A run that resumes before it has used them up rolls the same
    prompts out again, as under GRPOTrainer, and only the new rewards count.
    """

    args: Any  # a GRPOConfig
    model: Any
    num_generations: int
    train_dataset: Dataset
    pruner: RunPruner

    def __init__(
        self,
        model: Any,
        reward_funcs: Any = None,
        args: Any = None,
        train_dataset: Any = None,
        *arguments: Any,
        policy: StrPath | None = None,
        pruning: Settings | None = None,
        columns: Columns = (),
        **keywords: Any,
    ) -> None:
        _check_dataset(train_dataset)  # before TRL reads a stream, or makes up empty prompts
        super().__init__(model, reward_funcs, args, train_dataset, *arguments, **keywords)
        self._policy, self._columns = policy, by_name(columns)
        self._settings: Settings = pruning or {}
        self._run: Run | None = None
        self._ids: NDArray[np.int64] | None = None  # of the generation that is being trained on
        self._groups: list[Group] | None = None  # its rewards
        # Not an override, so that it sees what a subclass makes of the rewards.
        vars(self)["_calculate_rewards"] = partial(self._keep_rewards, self._calculate_rewards)
        self._open()

    # ---- Generations -----------------------------------------------------------------------------

    @property
    def _prompts_per_generation(self) -> int:
        return int(self.args.generation_batch_size // self.num_generations)

    @property
    def _batches_per_generation(self) -> int:
        return int(self.args.steps_per_generation * self.num_iterations)

    def _generations_in(self, steps: int) -> int:
        batches = steps * self.args.gradient_accumulation_steps
        return math.ceil(int(batches) / self._batches_per_generation)

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Any:
        if self._ids is None:
            inputs = self._draw()
        loss = super().training_step(model, inputs, num_items_in_batch)
        if self._groups is None:
            raise OrderError("the pruner got no rewards: they must come from _calculate_rewards")
        if self._step % self._batches_per_generation == 0:
            self._report()  # no sooner, so that a checkpoint has the ids to roll out again
        return loss

    def _draw(self) -> Any:
        """This process's part of the next generation's rows, in TRL's order."""
        resumed = self.pruner.in_flight if self._buffered_inputs is None else ()
        ids = resumed if len(resumed) else self.pruner.draw(self._prompts_per_generation)
        if ids is None:
            raise OrderError("the run has gone on for longer than it was to when train() began")
        self._ids = np.asarray(ids)
        parts = self._ids.repeat(self.num_generations).reshape(self.args.world_size, -1)
        return self.data_collator(self._rows.__getitems__(parts[self.args.process_index].tolist()))

    def _keep_rewards(
        self, calculate: Callable[..., Tensor], *arguments: Any, **keywords: Any
    ) -> Tensor:
        rewards = calculate(*arguments, **keywords)  # those of all processes
        if self._ids is None or not self.model.training:
            return rewards
        if self._groups is not None or len(rewards) != self.args.generation_batch_size:
            raise OrderError(
                f"the pruner needs the rewards of a generation's {self.args.generation_batch_size} "
                f"rollouts from one call of _calculate_rewards"
            )
        self._groups = as_groups(
            rewards.reshape(len(self._ids), self.num_generations, -1),
            self.reward_weights,
            normalize_first=self.multi_objective_aggregation == "normalize_then_sum",
        )
        share = sum(map(differs, self._groups)) / len(self._groups)
        self._metrics["train"]["pruning/groups_with_gradient"].append(share)
        return rewards

    def _report(self) -> None:
        if self._ids is None or self._groups is None:
            return
        sizes = np.array([len(group) for group in self._groups])
        self.pruner.release(self._ids[sizes == 0])
        for size in np.unique(sizes[sizes > 0]):
            groups = [group for group in self._groups if len(group) == size]
            self.pruner.reward(self._ids[sizes == size], groups)
        self._ids = self._groups = None

    # ---- Opening ---------------------------------------------------------------------------------

    def _open(self) -> None:
        """Makes a pruner for the present data and arguments, unless there is an unused one."""
        args, dataset = self.args, self.train_dataset
        self._check_setup()
        self._rows = self._remove_unused_columns(dataset, description="Training")
        *_, steps = self.set_initial_training_values(args, self.get_train_dataloader())
        settings: Settings = {
            "seed": data_seed(self),
            **self._settings,
            "steps": self._generations_in(steps),
            "step_size": self._prompts_per_generation,
            "shards": 1,  # a group may span processes, so each has the whole draw
        }
        run = Run(len(dataset), None, settings)
        old = self.pruner if self._run and self.pruner.dataset.dataset is dataset else None
        if old and run == self._run and not old.stats.spent:
            return
        self.pruner, self._run = RunPruner(dataset, self._policy, **settings), run
        if old:
            self.pruner.attach_columns_of(old)
        else:
            attach_columns(self.pruner, dataset, self._columns)

    def _check_setup(self) -> None:
        _check_dataset(self.train_dataset)
        for name, value in self._settings.items():
            if name in _SET_BY_ARGUMENTS and value is not None:
                raise ArgumentError(
                    f"leave out {name}: GRPOConfig gives the run's length and batches. To save "
                    f"rollouts, lower max_steps or num_train_epochs"
                )
        for name in ("_get_train_sampler", "get_train_dataloader"):
            for base in type(self).__mro__:
                if name in vars(base) and base not in PruningGRPOTrainer.__mro__:
                    raise ArgumentError(
                        f"{base.__name__}.{name} cannot choose the prompts: write that as a policy"
                    )
        if not self.shuffle_dataset:
            raise ArgumentError("leave out shuffle_dataset=False: the policy gives the order")
        if self.args.n_gpu > 1 or self.get_tp_size() > 1:
            raise ArgumentError(
                "DataParallel and tensor parallelism are not supported: each process must have one "
                "GPU, and rollouts of its own"
            )
        if len(self.train_dataset) < self._prompts_per_generation:
            raise ArgumentError(
                f"a generation takes {self._prompts_per_generation} prompts, but train_dataset has "
                f"{len(self.train_dataset)}: lower generation_batch_size"
            )

    # ---- The loop --------------------------------------------------------------------------------

    def get_train_dataloader(self) -> DataLoader[Any]:
        """Empty batches, for as many steps as TRL's epoch has. A loader would draw ahead."""
        samples, accumulation = len(self.train_dataset), self.args.gradient_accumulation_steps
        batches = samples // self._prompts_per_generation * self._batches_per_generation
        batches += -batches % accumulation  # on a resume, TRL takes every step to have been whole
        unread: Any = range(samples)
        return DataLoader(
            unread, batch_sampler=[[]] * batches, collate_fn=list, generator=torch.Generator()
        )

    def _inner_training_loop(self, *arguments: Any, **keywords: Any) -> Any:
        self._open()
        self._ids = self._groups = self._buffered_inputs = None  # an earlier train() may have some
        return super()._inner_training_loop(*arguments, **keywords)

    def _prepare_for_training(self, max_steps: int, loader: Any, checkpoint: str | None) -> Any:
        self._step = self.state.global_step * self.args.gradient_accumulation_steps
        if checkpoint is not None:
            self._resume(checkpoint, max_steps)
        return super()._prepare_for_training(max_steps, loader, checkpoint)

    def _resume(self, checkpoint: str, max_steps: int) -> None:
        """Checks before it loads, since the pruner's own errors call a generation a step."""
        steps, prompts = self.state.global_step, self._prompts_per_generation
        if self._generations_in(steps) > self._generations_in(max_steps):
            raise CheckpointError(
                f"{checkpoint} has taken {steps} steps, but these arguments give only {max_steps}: "
                f"raise max_steps or num_train_epochs"
            )
        spent = describe_checkpoint(pruner_file(checkpoint))["spent"]
        misfit = CheckpointError(
            f"{checkpoint} drew {spent} prompts in {steps} steps, which does not fit these "
            f"arguments: resume with as many prompts and optimiser steps for each generation as "
            f"before"
        )
        if spent != self._generations_in(steps) * prompts:
            raise misfit
        load_pruner(self.pruner, checkpoint)
        unfinished = self._step % self._batches_per_generation > 0
        if len(self.pruner.in_flight) != unfinished * prompts:
            raise misfit

    def _run_epoch(self, **loop: Any) -> None:  # type: ignore[override]
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(**loop)
        else:  # resumed at its end
            self.control.should_training_stop = True

    def _finalize_training(self, *arguments: Any, **keywords: Any) -> Any:
        self._report()
        self.pruner.sync()
        return super()._finalize_training(*arguments, **keywords)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        save_pruner(self.pruner, self, trial)
        super()._save_checkpoint(model, trial)


def _check_dataset(dataset: object) -> None:
    if not isinstance(dataset, Dataset):
        raise ArgumentError(
            f"to choose among its prompts, train_dataset must be a datasets.Dataset, not "
            f"{type(dataset).__name__}"
        )
