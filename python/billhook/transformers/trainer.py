"""A Trainer whose epochs are a pruner's plans."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau
from torch.utils.data import DataLoader
from transformers import ProgressCallback, Trainer, TrainerCallback
from transformers.optimization import GreedyLR
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR, seed_worker

from .._convert import StrPath
from ..errors import ArgumentError, CheckpointError, OrderError
from ..pruner import Plan
from ..settings import Settings
from ..torch import Collate, ProgressLR, Pruner
from ..torch._trainers import PlanLoader, epoch_figures, unknown_length
from .losses import IGNORED, Losses, check_against, from_logits, is_causal, targets_of, unpacked

CHECKPOINT_NAME = "pruner.ckpt"
_IDS = "billhook_ids"
_LABELS = ("labels", "shift_labels")


class PruningTrainer(Trainer):
    """Takes Trainer's arguments, a `policy`, and the pruner's other settings as `pruning`.

        trainer = PruningTrainer(model, args, train_dataset=data, policy="infobatch")
        trainer.train()

    `args.num_train_epochs` is the length of the unpruned run. The learning-rate schedule is
    stretched over the run that takes place. The pruner is `trainer.pruner`.
    """

    loss_is_scaled_for_ga = True

    def __init__(
        self,
        *arguments: Any,
        policy: StrPath | None = "infobatch",
        pruning: Settings | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        self._policy = policy
        self._settings: Settings = pruning or {}
        self._open()
        self._ids: Tensor | None = None  # of the batch inside training_step
        self._step_counts = torch.ones(2)  # the samples and labels of the step, per process
        self._shift = self._loss_shifts_labels or is_causal(self.model)
        self._loss_checked = False
        self._stretched: object = None
        self.callback_handler.callbacks.insert(0, _Cursor(self))

    # ---- Losses ----------------------------------------------------------------------------------

    def compute_losses(self, model: nn.Module, inputs: dict[str, Any]) -> Losses:
        """Runs the model, and gives a loss for each sample or token. Override it for another loss.

        Per-token losses are divided by the number of the step's labels that are not -100.
        """
        config = getattr(self.accelerator.unwrap_model(model), "config", None)
        targets = targets_of(inputs, self._shift)
        check = not self._loss_checked or model is not self.model_wrapped
        if not (check or getattr(config, "is_encoder_decoder", True)):
            inputs = {name: value for name, value in inputs.items() if name not in _LABELS}
        outputs = model(**inputs)  # without labels it spares itself a second cross-entropy
        problem = getattr(config, "problem_type", None)
        losses = from_logits(outputs, targets, problem, self.args.label_smoothing_factor)
        if check:
            check_against(outputs.get("loss"), from_logits(outputs, targets, problem, 0))
            self._loss_checked = model is self.model_wrapped
        return losses

    def _losses_of(self, ids: Tensor, model: nn.Module, inputs: dict[str, Any]) -> Losses:
        positions = inputs.get("position_ids")
        losses = self.compute_losses(model, inputs)
        if not isinstance(losses, Losses):
            raise TypeError(f"compute_losses must return Losses, not {type(losses).__name__}")
        flattened = len(ids) > 1 and losses.values.shape[:-1] == (1,) and losses.mask is not None
        return unpacked(losses, positions) if flattened and positions is not None else losses

    def score(self, model: nn.Module | None = None) -> None:
        """Scores every training sample with this model or another, for the next plan to use.

        It trains nothing. With several processes, call it on all: each takes a part.
        """
        scorer = self.model if model is None else model.to(self.args.device)
        assert scorer is not None
        pruner, was_training = self.pruner, scorer.training
        loader = DataLoader(
            pruner.dataset,
            self.args.per_device_eval_batch_size,
            sampler=range(pruner.shard, pruner.samples, pruner.shards),
            collate_fn=Collate(self._collator()),
            num_workers=self.args.dataloader_num_workers,
            generator=torch.Generator(),
        )
        scorer.eval()
        try:
            for ids, inputs in loader:
                with torch.no_grad(), self.accelerator.autocast():
                    losses = self._losses_of(ids, scorer, self._prepare_inputs(dict(inputs)))
                pruner.score(ids, losses.values, mask=losses.mask, offsets=losses.offsets)
        finally:
            scorer.train(was_training)

    def get_batch_samples(self, *arguments: Any, **keywords: Any) -> Any:
        batches, items = super().get_batch_samples(*arguments, **keywords)
        counts = torch.zeros(2, dtype=torch.int64, device=self.args.device)
        for batch in batches:
            if _IDS not in batch:
                raise ArgumentError(
                    "a training batch has no ids: the loader must be the one that "
                    "PruningTrainer.get_train_dataloader gives"
                )
            counts[0] += len(batch[_IDS])
            if (targets := targets_of(batch, self._shift)) is not None:
                counts[1] += (targets != IGNORED).sum()
        processes = self.args.world_size if self.args.average_tokens_across_devices else 1
        if processes > 1:
            counts = self.accelerator.reduce(counts, "sum")
        self._step_counts = counts.clamp(min=1) / processes  # their gradients are averaged
        return batches, items

    def training_step(
        self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None
    ) -> Tensor:
        inputs = dict(inputs)
        self._ids = inputs.pop(_IDS)
        try:
            loss = super().training_step(model, inputs, num_items_in_batch)
            if self._ids is not None:
                raise OrderError(
                    "the pruner got no losses: override compute_losses, and not compute_loss"
                )
        finally:
            self._ids = None
        return loss

    def compute_loss(
        self,
        model: nn.Module,
        inputs: Any,
        return_outputs: bool = False,
        num_items_in_batch: Any = None,
    ) -> Any:
        if self._ids is None:  # evaluation
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        if return_outputs:
            raise OrderError("for the outputs of a training batch, override compute_losses")
        ids, self._ids = self._ids, None
        labelled = targets_of(inputs, shift=False) is not None
        values, mask, offsets = self._losses_of(ids, model, inputs)
        by_token = mask is not None or offsets is not None
        if by_token and not labelled:
            raise ArgumentError("per-token losses need `labels` in the batch, to count the tokens")
        count = self._step_counts[1 if by_token else 0]
        return self.pruner.update(
            ids, values, mask=mask, offsets=offsets, count=count, advance=False
        )

    # ---- Opening ---------------------------------------------------------------------------------

    def _open(self) -> None:
        self._check_setup()
        self._opened_for = self._run_shape()
        epochs, step_size = self._opened_for
        settings: Settings = {"seed": self._seed(), "step_size": step_size, **self._settings}
        dataset: Any = self.train_dataset
        if hasattr(dataset, "remove_columns"):
            dataset = self._remove_unused_columns(dataset, description="Training")
        self.pruner: Pruner[Any] = Pruner(dataset, self._policy, epochs=epochs, **settings)

    def _seed(self) -> int:
        return self.args.seed if self.args.data_seed is None else self.args.data_seed

    def _run_shape(self) -> tuple[int, int | None]:
        step_size = self._samples_per_step() if self.args.dataloader_drop_last else None
        return int(self.args.num_train_epochs), step_size

    def _samples_per_step(self) -> int:
        args = self.args
        return int(args.train_batch_size * args.gradient_accumulation_steps * args.world_size)

    def _check_setup(self) -> None:
        args = self.args
        model_parallel = self.get_tp_size() * self.get_cp_size() * self.get_sp_size() > 1
        step_size = self._settings.get("step_size")
        whole_step = self._samples_per_step()
        shorten = "pruning={'save': ...} shortens the run"
        if self.train_dataset is None:
            raise ArgumentError("pass train_dataset when the trainer is made")
        if args.max_steps > 0:
            raise ArgumentError(f"leave out max_steps and set num_train_epochs: {shorten}")
        if args.num_train_epochs % 1:
            raise ArgumentError(f"num_train_epochs must be whole: {shorten}")
        if args.train_sampling_strategy != "random":
            raise ArgumentError("leave out train_sampling_strategy: the plan gives the order")
        if self.compute_loss_func is not None:
            raise ArgumentError("compute_loss_func gives a batch one loss: override compute_losses")
        if args.auto_find_batch_size:
            raise ArgumentError("turn auto_find_batch_size off: it restarts a half-trained epoch")
        if args.n_gpu > 1:
            raise ArgumentError("DataParallel is not supported: start a process for each GPU")
        if model_parallel:
            raise ArgumentError(
                "with tensor, context or sequence parallelism, use billhook.torch.Pruner in a loop "
                "of your own, with shard and shards"
            )
        if step_size not in (None, whole_step):
            raise ArgumentError(
                f"step_size must be {whole_step}, the samples of one step: or leave it out, and "
                f"set dataloader_drop_last"
            )

    def _collator(self) -> Callable[[list[Any]], Any]:
        if hasattr(self.train_dataset, "remove_columns"):
            return self.data_collator
        return self._get_collator_with_removed_columns(self.data_collator, description="Training")

    def get_train_dataloader(self) -> Any:
        args = self.args
        workers = args.dataloader_num_workers
        return _Loader(
            self.pruner,
            args.train_batch_size,
            self._collator(),
            num_workers=workers,
            pin_memory=args.dataloader_pin_memory,
            persistent_workers=args.dataloader_persistent_workers,
            multiprocessing_context=args.dataloader_multiprocessing_context,
            prefetch_factor=args.dataloader_prefetch_factor,
            in_order=args.dataloader_in_order,
            worker_init_fn=partial(seed_worker, num_workers=workers, rank=args.process_index),
        )

    # ---- The loop --------------------------------------------------------------------------------

    def _inner_training_loop(self, *arguments: Any, **keywords: Any) -> Any:
        self._check_setup()
        starts_again = self.pruner.stats.spent > 0 and not keywords.get("resume_from_checkpoint")
        if starts_again or self._run_shape() != self._opened_for:
            self._open()
        return super()._inner_training_loop(*arguments, **keywords)

    def set_initial_training_values(self, args: Any, dataloader: Any) -> Any:
        """Trainer sizes the run by its first epoch. These are bounds, until `_run_epoch` knows."""
        samples, step_size = self.pruner.samples, self._samples_per_step()
        epochs, budget = int(args.num_train_epochs), self.pruner.stats.budget
        steps = samples // step_size if self.pruner.step_size else math.ceil(samples / step_size)
        steps = max(steps, 1)
        max_steps = math.ceil(budget / step_size) if budget else epochs * steps
        batches = steps * args.gradient_accumulation_steps
        most_epochs = budget or epochs  # a plan may hold a single sample
        return (
            most_epochs,
            steps,
            samples,
            budget or epochs * samples,
            step_size,
            batches,
            max_steps,
        )

    def _init_training_state(
        self,
        max_steps: int,
        num_update_steps_per_epoch: int,
        num_train_epochs: int,
        resume_from_checkpoint: str | None,
        trial: Any,
    ) -> tuple[int, int]:
        super()._init_training_state(
            max_steps, num_update_steps_per_epoch, num_train_epochs, resume_from_checkpoint, trial
        )
        self.state.num_train_epochs = int(self.args.num_train_epochs)
        if resume_from_checkpoint is None:
            return 0, 0
        path = Path(resume_from_checkpoint, CHECKPOINT_NAME)
        if not path.exists():
            raise CheckpointError(
                f"{path} is missing, so the run cannot resume: to start from these weights, load "
                f"them with from_pretrained"
            )
        self.pruner.load(path)
        plan = self.pruner.ensure_plan()
        # The plan holds only what is left of its epoch, so Trainer has no batches to skip.
        return num_train_epochs if plan is None else plan.epoch - 1, 0

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """Trainer's own schedule, read at the pruner's progress and not at a count of steps."""
        given = self.lr_scheduler
        scheduler = super().create_scheduler(num_training_steps, optimizer)
        if given is None and isinstance(scheduler, LambdaLR):

            def stretch(curve: Callable[[Any], float]) -> Callable[[int], float]:
                # Rounding keeps a whole step whole, for curves that change at one.
                return lambda _: curve(round(self.pruner.progress * num_training_steps, 6))

            scheduler.lr_lambdas = [stretch(curve) for curve in scheduler.lr_lambdas]
            self._stretched = scheduler
        return scheduler

    def _run_epoch(self, **loop: Any) -> None:  # type: ignore[override]
        scheduler, pruner = self.lr_scheduler, self.pruner
        counts_nothing = isinstance(scheduler, ProgressLR | ReduceLROnPlateau | GreedyLR)
        if not (counts_nothing or scheduler is self._stretched or pruner.total_steps):
            raise unknown_length(scheduler)

        plan = pruner.ensure_plan()
        assert plan is not None
        pruner.advance(0)  # forgets the batches of a step that an earlier train() failed in
        batches = len(loop["train_dataloader"])
        steps = math.ceil(batches / self.args.gradient_accumulation_steps)
        self._expect_steps(steps + self._steps_after(plan))
        if plan.start == 0:
            self.log(epoch_figures(pruner))
        loop.update(steps_in_epoch=batches, num_update_steps_per_epoch=steps)
        super()._run_epoch(**loop)  # type: ignore[no-untyped-call]

        stopped = self.control.should_training_stop and pruner.progress < 1
        if not stopped and pruner.plan() is None:
            self.control.should_training_stop = True

    def _steps_after(self, plan: Plan) -> int:
        """An estimate, which is 0 in the last epoch and in no other."""
        stats, step_size = self.pruner.stats, self._samples_per_step()
        if stats.budget:
            return math.ceil((stats.budget - stats.spent - (plan.kept - plan.start)) / step_size)
        return (int(self.args.num_train_epochs) - plan.epoch) * math.ceil(plan.kept / step_size)

    def _expect_steps(self, steps: int) -> None:
        self.state.max_steps = self.state.global_step + steps
        for callback in self.callback_handler.callbacks:
            if isinstance(callback, ProgressCallback) and callback.training_bar is not None:
                callback.training_bar.total = self.state.max_steps

    def _finalize_training(self, trial: Any, num_train_samples: int, start_time: float) -> Any:
        # Trainer takes its samples per second from this count, as that of max_steps steps.
        per_step = self.pruner.stats.spent / max(self.state.global_step, 1)
        samples = per_step * self.state.max_steps
        return super()._finalize_training(trial, samples, start_time)  # type: ignore[no-untyped-call]

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        # First, so that a checkpoint that Trainer has finished is sure to have it.
        if not self.args.save_only_model:
            self.pruner.sync()
            if self.args.should_save:
                name = f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}"
                folder = Path(self._get_output_dir(trial=trial), name)
                folder.mkdir(parents=True, exist_ok=True)
                self.pruner.save(folder / CHECKPOINT_NAME)
        super()._save_checkpoint(model, trial)


class _Loader(PlanLoader):
    """Puts the ids inside each batch, since Trainer fetches a whole step before it trains."""

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for ids, batch in super().__iter__():
            if not isinstance(batch, Mapping):
                raise TypeError(f"the collator must give a dict, not {type(batch).__name__}")
            yield {**batch, _IDS: ids}


class _Cursor(TrainerCallback):
    """Runs before the other callbacks, so that they see the step as done."""

    def __init__(self, trainer: PruningTrainer) -> None:
        self._trainer = trainer

    def on_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._trainer.pruner.advance()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        pruner = self._trainer.pruner
        if plan := pruner.current_plan:  # Trainer's own figure restarts the epoch on a resume
            state.epoch = plan.epoch - 1 + min(pruner.stats.cursor / plan.kept, 1)
