"""What is special to Lightning: the many places where it saves and stops."""

import pickle
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from billhook import ArgumentError, CheckpointError, OrderError, PruningWarning
from lightning.pytorch.callbacks import ModelCheckpoint, OnExceptionCheckpoint
from lightning.pytorch.tuner import Tuner
from regression import RATE, Job, StoppedError, assert_same, by_hand, dataset, optimizer_for
from with_lightning import Module, trainer_for

JOB = Job(accumulation=3, settings={"params": {"ratio": 0.8}})


def fit(module, *callbacks, resume=None, **options):
    trainer = trainer_for(module, *callbacks, **options)
    trainer.fit(module, ckpt_path=resume)
    return trainer


def assert_resumes(path, **options):
    step = torch.load(path, weights_only=True)["global_step"]
    module, expected = Module(JOB), by_hand(JOB)
    trainer = fit(module, resume=path, **options)
    assert_same([module.finish()], expected, step)
    assert (trainer.global_step, trainer.current_epoch) == (len(expected.steps), JOB.epochs)


@pytest.mark.parametrize(
    ("saving", "options"),
    [
        ({"every_n_train_steps": 1}, {}),
        ({"every_n_train_steps": 1}, {"max_steps": 1000}),
        ({"save_on_train_epoch_end": True}, {"max_epochs": 4}),
        ({"save_on_train_epoch_end": False}, {}),
        ({"save_on_train_epoch_end": False}, {"val_check_interval": 4}),  # within a step
    ],
    ids=str,
)
def test_every_checkpoint_resumes(saving, options):
    fit(Module(JOB), ModelCheckpoint("saved", save_top_k=-1, **saving), **options)
    checkpoints = list(Path("saved").iterdir())
    assert len(checkpoints) >= 4
    for path in checkpoints:
        assert_resumes(path, **options)


def test_a_checkpoint_from_an_exception_resumes():
    with pytest.raises(StoppedError):
        fit(Module(replace(JOB, stop_after=6)), OnExceptionCheckpoint("."))
    assert_resumes("on_exception.ckpt")


@pytest.mark.parametrize("steps", [5, 6])
def test_a_fit_that_max_steps_stopped_resumes(steps):
    fit(Module(JOB), max_steps=steps).save_checkpoint("stopped.ckpt")
    assert_resumes("stopped.ckpt")


def test_a_loader_may_be_given_to_fit_and_a_checkpoint_to_validate():
    module = pickle.loads(pickle.dumps(Module(JOB)))  # as ddp_spawn does
    trainer = trainer_for(module, val_check_interval=0.5)
    trainer.fit(module, module.pruning.loader(JOB.batch), module.val_dataloader())
    trainer.save_checkpoint("done.ckpt")
    trainer.validate(module, ckpt_path="done.ckpt")
    assert_same([module.finish()], by_hand(JOB))


def test_an_epoch_shorter_than_the_validation_interval_validates_at_its_end():
    class Validating(Module):
        def on_validation_start(self):
            validated.append(self.global_step)

    validated = []
    module = Validating(Job(policy="full", settings={"save": 0.4}))  # 13, 13 and 5 batches
    trainer = fit(module, val_check_interval=10, num_sanity_val_steps=0)
    assert (validated, trainer.val_check_interval) == ([10, 23, 31], 10)


def test_manual_optimisation():
    class Manual(Module):
        def training_step(self, batch):
            self.optimizers().zero_grad()
            self.manual_backward(super().training_step(batch))
            self.optimizers().step()
            self.lr_schedulers().step()

    module = Manual(Job())
    module.automatic_optimization = False
    fit(module)
    assert_same([module.finish()], by_hand(Job()))


def test_skipped_batches_still_move_the_cursor():
    class Skipping(Module):
        def training_step(self, batch, batch_idx):
            return super().training_step(batch) if batch_idx % 2 else None

    module = Skipping(Job(policy="random", settings={"save": 0.5}))
    fit(module)
    assert module.finish().spent == 100


@pytest.mark.parametrize(("option", "spent"), [("limit_train_batches", 32), ("fast_dev_run", 8)])
def test_shortened_runs(option, spent):
    module = Module(Job())
    fit(module, logger=False, **{option: 2})
    assert module.finish().spent == spent


def test_max_epochs_must_not_cut_the_run():
    with pytest.raises(ArgumentError, match="max_epochs=-1"):
        fit(Module(Job(settings={"save": 0.3})), max_epochs=4)
    with pytest.warns(PruningWarning, match="max_epochs=1"):
        fit(Module(Job()), max_epochs=1)


def test_a_share_of_each_epoch_cannot_spend_a_budget():
    with pytest.raises(ArgumentError, match="never spent"):
        fit(Module(Job(settings={"save": 0.3})), limit_train_batches=0.5)


def test_another_loader_is_refused():
    module = Module(JOB)
    module.train_dataloader = lambda: torch.utils.data.DataLoader(dataset())
    with pytest.raises(ArgumentError, match="this callback's loader"):
        fit(module)
    with pytest.raises(ArgumentError, match="leave out shuffle"):
        module.pruning.loader(4, shuffle=True)


def test_update_in_validation_is_refused():
    class Confused(Module):
        def validation_step(self, batch):
            self.pruning.update(batch["row"], self.model(**batch)["losses"])

    with pytest.raises(OrderError, match="training_step"):
        fit(Confused(JOB), num_sanity_val_steps=0)


def test_the_tuner_is_refused_by_name():
    module = Module(Job())
    module.lr = 0.1
    with pytest.raises(OrderError, match="as Tuner does"):
        Tuner(trainer_for(module)).lr_find(module)


def test_one_cycle_needs_a_known_number_of_steps():
    class OneCycle(Module):
        def configure_optimizers(self):
            self.optimizer = optimizer_for(self)
            steps = self.pruning.pruner.total_steps or 52
            self.cycle = torch.optim.lr_scheduler.OneCycleLR(self.optimizer, 0.05, steps)
            return [self.optimizer], [{"scheduler": self.cycle, "interval": "step"}]

    with pytest.raises(ArgumentError, match="ProgressLR"):
        fit(OneCycle(Job()))
    module = OneCycle(Job(settings={"save": 0.3, "step_size": 4}))
    fit(module)
    assert module.cycle.last_epoch == module.cycle.total_steps == 35
    with pytest.raises(ArgumentError, match="set step_size=8"):
        fit(OneCycle(Job(accumulation=2, settings={"save": 0.3, "step_size": 4})))
    with pytest.raises(ArgumentError, match="limit_train_batches=3"):
        fit(
            OneCycle(Job(accumulation=2, settings={"save": 0.3, "step_size": 8})),
            limit_train_batches=3,
        )


def test_a_schedule_by_epoch_needs_a_known_number_of_epochs():
    class Cosine(Module):
        def configure_optimizers(self):
            self.optimizer = optimizer_for(self)
            return [self.optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, 4)]

    with pytest.raises(ArgumentError, match="counts epochs"):
        fit(Cosine(Job(settings={"save": 0.3})))
    module = Cosine(Job())
    fit(module)
    assert module.finish().final_rate == pytest.approx(0)


def test_a_checkpoint_without_the_pruner_is_refused():
    fit(Module(JOB), max_steps=2).save_checkpoint("plain.ckpt")
    torch.save({**torch.load("plain.ckpt"), "callbacks": {}}, "plain.ckpt")
    with pytest.raises(CheckpointError, match="without Pruning"):
        fit(Module(JOB), resume="plain.ckpt")


def test_a_closure_may_run_several_times_in_a_step():
    class SecondOrder(Module):
        def configure_optimizers(self):
            self.optimizer = torch.optim.LBFGS(self.parameters(), 0.1, max_iter=3)
            return self.optimizer

        def on_train_batch_end(self, *_):
            cursors.append(self.pruning.pruner.stats.cursor)

    cursors, module = [], SecondOrder(Job(batch=20, policy="full", epochs=2))
    fit(module)
    assert len(module.outcome.steps) > len(cursors)
    assert cursors == [20, 40, 50] * 2


def test_drop_last_spends_a_budget_in_whole_batches_and_resumes():
    class Dropping(Module):
        def train_dataloader(self):
            return self.pruning.loader(16, drop_last=True)

    job = Job(policy="full", settings={"save": 0.5})
    module = Dropping(job)
    fit(module, ModelCheckpoint("saved", "{step}", save_top_k=-1, every_n_train_steps=1))
    whole = module.finish()
    assert (list(map(len, whole.steps)), whole.spent) == ([16] * 7, 100)
    for step in (2, 3, 6):
        module = Dropping(job)
        fit(module, resume=f"saved/step={step}.ckpt")
        assert module.outcome.steps == whole.steps[step:]


@pytest.mark.parametrize("same_trainer", [False, True])
def test_a_callback_is_used_again_for_the_next_fold(same_trainer):
    first, second = Module(JOB), Module(JOB)
    second.pruning = first.pruning
    loader = first.pruning.loader(JOB.batch)
    trainer = trainer_for(first)
    trainer.fit(first, loader)
    second.on_fit_start = lambda: second.trainer.fit_loop.epoch_progress.reset()
    (trainer if same_trainer else trainer_for(second)).fit(second, loader)
    assert_same([second.finish()], by_hand(JOB))


def test_a_callback_takes_other_data_and_another_seed():
    module = Module(JOB)
    module.pruning.seed = 7
    fit(module)
    assert_same([module.finish()], by_hand(replace(JOB, settings={**JOB.settings, "seed": 7})))
    module.outcome.steps.clear()
    module.pruning.dataset = dataset()[30:]
    fit(module)
    assert {row for step in module.outcome.steps for row in step} == set(range(30, 50))

    module.setup = lambda stage: setattr(module.pruning, "dataset", dataset()[:30])
    with pytest.raises(OrderError, match="dataset changed during the fit"):
        fit(module)


def test_a_finished_run_goes_on_with_more_epochs():
    job, rates = Job(batch=25, policy="full", epochs=2), [RATE * n / 8 for n in (4, 3, 2, 1)]
    module = Module(job)
    trainer = fit(module, max_epochs=2)
    trainer.save_checkpoint("done.ckpt")
    with pytest.raises(ArgumentError, match="epochs=2: raise that too"):
        fit(Module(job), resume="done.ckpt", max_epochs=4)
    resumed = Module(replace(job, epochs=4))
    fit(resumed, resume="done.ckpt", max_epochs=4)
    assert resumed.outcome.rates == pytest.approx(rates)

    module.pruning.epochs = trainer.fit_loop.max_epochs = 4
    trainer.fit(module)
    assert module.outcome.steps[4:] == resumed.outcome.steps
    assert module.outcome.rates[4:] == pytest.approx(rates)


def test_a_second_fit_takes_what_the_first_left():
    module = Module(Job(batch=10, policy="full", epochs=1))
    module.on_train_epoch_start = lambda: module.trainer.fit_loop.epoch_progress.reset()
    trainer = fit(module, max_steps=2)
    trainer.fit_loop.epoch_loop.max_steps = -1
    trainer.fit(module)
    assert sorted(row for step in module.outcome.steps for row in step) == list(range(50))


def test_the_default_limit_of_epochs_does_not_cut_a_budget(monkeypatch):
    monkeypatch.setattr("billhook.lightning._DEFAULT_MAX_EPOCHS", 4)
    module = Module(Job(settings={"save": 0.1, "params": {"ratio": 0.9}}))
    assert fit(module, max_epochs=4).current_epoch > 4
    assert module.finish().spent == 180
