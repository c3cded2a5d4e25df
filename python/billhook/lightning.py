"""Pruning with Lightning's Trainer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor

from ._convert import StrPath
from ._engine import warn
from .errors import ArgumentError, CheckpointError, OrderError
from .settings import Settings
from .torch._trainers import PlanLoader, check_loader_options, check_step_scheduler, epoch_figures
from .torch.data import IndexedDataset, MapDataset
from .torch.pruner import Pruner

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Pruning"]

_DEFAULT_MAX_EPOCHS = 1000  # Lightning's, when none is given


class Pruning(Callback):
    """A callback that owns a pruner, and gives the training loader and the weighted loss.

        pruning = Pruning(dataset, "infobatch", epochs=10)
        trainer = Trainer(max_epochs=-1, callbacks=[pruning])
        trainer.fit(module, pruning.loader(batch_size=32))

        def training_step(self, batch):
            ids, (x, y) = batch
            return pruning.update(ids, F.cross_entropy(self(x), y, reduction="none"))

    It ends the fit when the run is done, and is part of Lightning's checkpoints.
    """

    def __init__(
        self,
        dataset: MapDataset[Any],
        policy: StrPath | None = "infobatch",
        *,
        epochs: int,
        **settings: Unpack[Settings],
    ) -> None:
        self._dataset = IndexedDataset(dataset).dataset
        self._policy = policy
        self._epochs = epochs
        self._settings = settings
        self._pruner: Pruner[Any] | None = None
        self._trainer: Trainer | None = None  # while it fits
        self._validation_interval: int | None = None  # if it counts batches within an epoch
        # These count the batches of Lightning's epoch, which a resume does not restart.
        self._resumed_at = 0
        self._stepped = 0
        self._batch: int | None = None  # the one being trained on

    @property
    def pruner(self) -> Pruner[Any]:
        """It is opened once the ranks are known, before the module's `setup`."""
        if self._pruner is None:
            raise OrderError(
                "the pruner opens when the fit begins: add Pruning to the Trainer's callbacks, and "
                "use it from the module's setup or configure_optimizers on"
            )
        return self._pruner

    def loader(
        self, batch_size: int, collate_fn: Callable[[list[Any]], Any] | None = None, **options: Any
    ) -> _Loader:
        """For `fit` or `train_dataloader`. Gives (ids, batch); the options are a DataLoader's."""
        check_loader_options(batch_size, options)
        return _Loader(self, batch_size, {"collate_fn": collate_fn, **options})

    def update(self, ids: Any, losses: Tensor, **options: Any) -> Tensor:
        """As `billhook.torch.Pruner.update`, scaled to be returned from `training_step`.

        The batches of a step add up to the mean over its samples, in a short last step too.
        """
        pruner, trainer, batch = self.pruner, self._trainer, self._batch
        if trainer is not None and self not in trainer.callbacks:  # type: ignore[attr-defined]
            raise OrderError(
                "Pruning was taken out of the callbacks, as Tuner does: tune without pruning"
            )
        if trainer is None or batch is None:
            raise OrderError("update is for training_step: in evaluation, take the losses' mean")
        if options.pop("advance", None) is not None:
            raise ArgumentError("leave out advance: the cursor follows the optimiser's steps")
        loss = pruner.update(ids, losses, advance=False, **options)

        # Lightning divides by the accumulation count, however many batches the step has.
        accumulation = trainer.accumulate_grad_batches
        if options.get("count") is not None:
            return loss * accumulation
        first = batch - batch % accumulation
        stop = int(min(first + accumulation, trainer.num_training_batches))
        step = range(max(first - self._resumed_at, 0), stop - self._resumed_at)
        share = self._batches(trainer).share_of_step(batch - self._resumed_at, step)
        return loss * (accumulation * share)

    # ---- Lightning's hooks -----------------------------------------------------------------------

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage != "fit":
            return
        self._check_limits(trainer)
        if self._pruner is None:
            layout = trainer.distributed_sampler_kwargs or {"rank": 0, "num_replicas": 1}
            shards: Settings = {"shard": layout["rank"], "shards": layout["num_replicas"]}
            settings: Settings = {**shards, **self._settings}
            self._pruner = Pruner(self._dataset, self._policy, epochs=self._epochs, **settings)
        else:  # a second fit takes what the first left of its plan
            self._pruner.load_state_dict(self._pruner.state_dict())
        self._trainer = trainer
        self._resumed_at = self._stepped = 0
        # Otherwise Lightning measures the loader once, and cuts every epoch to that length.
        trainer.reload_dataloaders_every_n_epochs = 1  # type: ignore[attr-defined]
        trainer.fit_loop._last_train_dl_reload_epoch = -math.inf
        interval = trainer.val_check_interval
        within_epoch = trainer.check_val_every_n_epoch is not None
        self._validation_interval = interval if isinstance(interval, int) and within_epoch else None

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if stage == "fit":
            self._trainer = None
            if self._validation_interval is not None:
                trainer.val_check_interval = self._validation_interval

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._batches(trainer)
        if trainer.ckpt_path and trainer.global_step > 0 and self.pruner.stats.spent == 0:
            raise CheckpointError(
                f"{trainer.ckpt_path} was saved without Pruning: to start from its weights, use "
                f"load_from_checkpoint and leave out ckpt_path"
            )
        for config in trainer.lr_scheduler_configs:
            if config.interval == "step":
                check_step_scheduler(config.scheduler, self.pruner)

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.pruner.current_plan is not None:
            for logger in trainer.loggers:
                logger.log_metrics(epoch_figures(self.pruner), step=trainer.global_step)

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        self._batch = batch_idx

    def on_before_optimizer_step(
        self, trainer: Trainer, pl_module: LightningModule, optimizer: Any
    ) -> None:
        self._advance(trainer)  # the last hook before the schedulers read the progress

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if trainer.is_last_batch:
            self._advance(trainer)  # manual optimisation need not step here
        self._batch = None

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._batch = None
        if (trainer.should_stop or trainer.global_step == trainer.max_steps) and self._mid_epoch():
            return  # the rest of the plan is left for a resume
        self._resumed_at = self._stepped = 0
        if self.pruner.plan() is None:
            trainer.should_stop = True

    def _advance(self, trainer: Trainer) -> None:
        if self._batch is not None:
            self._stepped = self._batch + 1
            self._batches(trainer).advance_to(self._stepped - self._resumed_at)

    def _batches(self, trainer: Trainer) -> PlanLoader:
        loader = trainer.train_dataloader
        if not (isinstance(loader, _Loader) and loader.pruning is self):
            raise ArgumentError(
                f"the one training loader must come from this callback's loader(batch_size), "
                f"not be a {type(loader).__name__}"
            )
        return loader.batches

    def _validate_within(self, batches: int) -> None:
        """Lightning fails on an epoch shorter than the interval. That one validates at its end."""
        if self._trainer is not None and self._validation_interval is not None and batches > 0:
            self._trainer.val_check_interval = min(self._validation_interval, batches)

    def _mid_epoch(self) -> bool:
        plan = self.pruner.current_plan
        return plan is not None and 0 < self.pruner.stats.cursor < plan.kept

    def _check_limits(self, trainer: Trainer) -> None:
        if trainer.overfit_batches:  # type: ignore[attr-defined]
            raise ArgumentError("overfit_batches repeats the same batches: leave out Pruning")
        share = trainer.limit_train_batches
        if self._settings.get("save") is not None and 0 < share < 1:
            raise ArgumentError(
                f"limit_train_batches={share} leaves part of every epoch, so the budget of save "
                f"is never spent: give a number of batches, or shorten the run with max_steps"
            )
        limit = trainer.max_epochs
        if trainer.fast_dev_run or limit is None or limit == -1:  # type: ignore[attr-defined]
            return
        if self._settings.get("save") is not None and limit < _DEFAULT_MAX_EPOCHS:
            raise ArgumentError(
                f"with save, the run takes as many epochs as its budget needs, and max_epochs="
                f"{limit} could cut it short: set max_epochs=-1"
            )
        if limit < self._epochs:
            warn(f"max_epochs={limit} stops the fit before the pruner's {self._epochs} epochs")

    # ---- Checkpoints -----------------------------------------------------------------------------

    def state_dict(self) -> dict[str, Any]:
        if self._pruner is None:
            return {}
        return {**self._pruner.state_dict(), "batches": self._stepped if self._mid_epoch() else 0}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self._trainer is not None:  # validate and test load checkpoints too
            self.pruner.load_state_dict(state_dict)
            self._resumed_at = self._stepped = state_dict["batches"]

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        if self._pruner is None:
            return
        stats, mid_epoch = self._pruner.stats, self._mid_epoch()
        unfinished = mid_epoch or (stats.cursor == 0 and self._pruner.current_plan is not None)
        loop = checkpoint["loops"]["fit_loop"]
        _align(loop, stats.epoch - unfinished, self._stepped if mid_epoch else 0)


def _align(loop: dict[str, Any], epochs: int, batches: int) -> None:
    """Sets a saved fit loop's counters to the pruner's place: after so many epochs and batches.

    Lightning infers its place from the hook that saved and the loader's length. That fails when the
    next epoch has another length, and would skip the batches of a step that was not yet taken.
    """
    for tracker in (loop["epoch_progress"]["total"], loop["epoch_progress"]["current"]):
        begun = epochs + (batches > 0)
        tracker.update(ready=begun, started=begun, processed=epochs, completed=epochs)

    progress = loop["epoch_loop.batch_progress"]
    total, current = progress["total"], progress["current"]
    repeated = current["ready"] - batches if batches else 0
    if total["completed"] < total["processed"] and not repeated:  # saved as a step ended
        loop["epoch_loop.state_dict"]["_batches_that_stepped"] += 1
    total.update(dict.fromkeys(total, total["ready"] - repeated))
    current.update(dict.fromkeys(current, batches))
    progress["is_last_batch"] = False


class _Loader:
    """Can be made before the pruner is open. Its length includes what came before a resume."""

    def __init__(self, pruning: Pruning, batch_size: int, options: dict[str, Any]) -> None:
        self.pruning = pruning
        self.batch_size = batch_size
        self._options = options

    @cached_property
    def batches(self) -> PlanLoader:
        return PlanLoader(self.pruning.pruner, self.batch_size, **self._options)

    def __len__(self) -> int:
        length = self.pruning._resumed_at + len(self.batches)
        self.pruning._validate_within(length)  # no hook runs between this and Lightning's check
        return length

    def __iter__(self) -> Iterator[Any]:
        return iter(self.batches)

    # With these two, Lightning knows that the loader can resume. The place is the pruner's.

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        pass
