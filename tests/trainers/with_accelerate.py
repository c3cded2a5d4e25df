import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState
from accelerate.tracking import GeneralTracker
from billhook.accelerate import Pruner
from billhook.torch import ProgressLR, linear
from regression import Model, Outcome, dataset, optimizer_for


class Tracker(GeneralTracker):
    name = "list"
    requires_logging_directory = False
    tracker = None

    def __init__(self, kept):
        self.kept = kept

    def log(self, values, step):
        self.kept.append(values["pruning/kept"])


def new_accelerator(**options):
    AcceleratorState._reset_state()
    GradientState._reset_state()
    return Accelerator(cpu=True, **options)


def train(job):
    outcome, plain = Outcome(), Model()
    accelerator = new_accelerator(
        gradient_accumulation_steps=job.accumulation, log_with=[Tracker(outcome.kept)]
    )
    accelerator.init_trackers("test")
    pruner = Pruner(accelerator, dataset(), job.policy, epochs=job.epochs, **job.settings)
    optimizer = optimizer_for(plain)
    model, optimizer, scheduler, loader, held_out = accelerator.prepare(
        plain,
        optimizer,
        ProgressLR(optimizer, pruner, linear()),
        pruner.loader(job.batch, num_workers=job.workers),
        torch.utils.data.DataLoader(dataset(1), 16),
    )
    if job.resume:
        accelerator.load_state("state")

    for _ in pruner.epochs():
        for ids, batch in loader:
            job.stop_if_due(pruner.steps)
            with accelerator.accumulate(model):
                outcome.rows += batch["row"].tolist()
                accelerator.backward(pruner.update(ids, model(**batch)["losses"]))
                optimizer.step()
                if accelerator.sync_gradients:
                    outcome.step(optimizer)
                scheduler.step()
                optimizer.zero_grad()
            if accelerator.sync_gradients and pruner.steps == job.stop_after:
                accelerator.save_state("state")
                accelerator.wait_for_everyone()
        with torch.no_grad():
            for batch in held_out:
                model(**batch)
        outcome.evaluations += 1
    return outcome.finish(plain, optimizer, pruner)
