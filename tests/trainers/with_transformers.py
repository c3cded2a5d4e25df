from accelerate.state import AcceleratorState, GradientState
from billhook.transformers import Losses, PruningTrainer
from regression import Model, Outcome, dataset, optimizer_for
from transformers import TrainerCallback, TrainingArguments


def arguments(**options):
    AcceleratorState._reset_state()
    GradientState._reset_state()
    defaults = {"use_cpu": True, "disable_tqdm": True, "save_strategy": "no", "seed": 0}
    return TrainingArguments("out", **defaults | options)


class Recorder(TrainerCallback):
    def __init__(self, outcome):
        self.outcome = outcome

    def on_optimizer_step(self, *_, optimizer, **__):
        self.outcome.step(optimizer)

    def on_log(self, *_, logs, **__):
        if "pruning/kept" in logs:
            self.outcome.kept.append(logs["pruning/kept"])

    def on_evaluate(self, *_, **__):
        self.outcome.evaluations += 1


def train(job):
    class RegressionTrainer(PruningTrainer):
        def compute_losses(self, model, inputs):
            job.stop_if_due(self.state.global_step)
            outcome.rows += inputs["row"].tolist()
            return Losses(model(**inputs)["losses"])

    outcome, model = Outcome(), Model()
    optimizer = optimizer_for(model)
    args = arguments(
        num_train_epochs=job.epochs,
        per_device_train_batch_size=job.batch,
        gradient_accumulation_steps=job.accumulation,
        dataloader_num_workers=job.workers,
        max_grad_norm=0,
        eval_strategy="epoch",
        label_names=["y"],
        prediction_loss_only=True,
        save_strategy="steps" if job.stop_after else "no",
        save_steps=job.stop_after or 500,
    )
    trainer = RegressionTrainer(
        model,
        args,
        train_dataset=dataset(),
        eval_dataset=dataset(1),
        optimizers=(optimizer, None),
        callbacks=[Recorder(outcome)],
        policy=job.policy,
        pruning=job.settings,
    )
    try:
        trainer.train(resume_from_checkpoint=job.resume)
    finally:
        trainer.accelerator.wait_for_everyone()
    assert trainer.state.global_step == trainer.state.max_steps
    return outcome.finish(model, optimizer, trainer.pruner)
