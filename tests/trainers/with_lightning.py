import lightning
import torch
from billhook.lightning import Pruning
from billhook.torch import ProgressLR, linear
from lightning.pytorch.callbacks import Checkpoint, ModelCheckpoint
from lightning.pytorch.loggers import Logger
from regression import Model, Outcome, dataset, optimizer_for


class ListLogger(Logger):
    name = "list"
    version = 0

    def __init__(self, kept):
        super().__init__()
        self.kept = kept

    def log_metrics(self, metrics, step=None):
        self.kept.append(metrics["pruning/kept"])

    def log_hyperparams(self, *_):
        pass


class Module(lightning.LightningModule):
    def __init__(self, job):
        super().__init__()
        self.job, self.model, self.outcome = job, Model(), Outcome()
        self.pruning = Pruning(dataset(), job.policy, epochs=job.epochs, **job.settings)

    def configure_callbacks(self):
        return self.pruning

    def train_dataloader(self):
        return self.pruning.loader(self.job.batch, num_workers=self.job.workers)

    def val_dataloader(self):
        return torch.utils.data.DataLoader(dataset(1), 16)

    def training_step(self, batch):
        self.job.stop_if_due(self.global_step)
        ids, samples = batch
        assert self.current_epoch == self.pruning.pruner.epoch - 1
        self.outcome.rows += samples["row"].tolist()
        return self.pruning.update(ids, self.model(**samples)["losses"])

    def on_before_optimizer_step(self, optimizer):
        self.outcome.step(optimizer)

    def validation_step(self, batch):
        self.model(**batch)

    def on_validation_end(self):
        self.outcome.evaluations += not self.trainer.sanity_checking

    def configure_optimizers(self):
        self.optimizer = optimizer_for(self)
        scheduler = ProgressLR(self.optimizer, self.pruning.pruner, linear())
        return [self.optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def finish(self):
        return self.outcome.finish(self.model, self.optimizer, self.pruning.pruner)


def trainer_for(module, *callbacks, **options):
    ranks = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
    defaults = {
        "accelerator": "cpu",
        "devices": ranks,
        "strategy": "ddp" if ranks > 1 else "auto",
        "max_epochs": -1,
        "accumulate_grad_batches": module.job.accumulation,
        "logger": ListLogger(module.outcome.kept),
        "enable_checkpointing": any(isinstance(each, Checkpoint) for each in callbacks),
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return lightning.Trainer(callbacks=list(callbacks), **defaults | options)


def train(job):
    module = Module(job)
    every = {"every_n_train_steps": job.stop_after, "enable_version_counter": False}
    saving = [ModelCheckpoint(".", "state", **every)]
    trainer = trainer_for(module, *(saving if job.stop_after else []))
    trainer.fit(module, ckpt_path="state.ckpt" if job.resume else None)
    return module.finish()
