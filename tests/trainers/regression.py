"""One small training job, and how it must turn out under any trainer."""

import os
import signal
from dataclasses import dataclass, field
from itertools import pairwise

import billhook
import numpy as np
import pytest
import torch

SAMPLES = 50
RATE = 0.05


def dataset(seed=0):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(SAMPLES, 4, generator=generator, dtype=torch.float64)
    y = x.sum(1) + torch.randn(SAMPLES, generator=generator, dtype=torch.float64)
    return [{"x": x[i], "y": y[i], "row": torch.tensor(i)} for i in range(SAMPLES)]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(4, dtype=torch.float64))

    def forward(self, x, y, row):
        losses = (x @ self.weight - y) ** 2
        return {"loss": losses.mean(), "losses": losses}


def optimizer_for(model):
    return torch.optim.SGD(model.parameters(), RATE, momentum=0.5)


class StoppedError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    batch: int = 4
    accumulation: int = 1
    policy: str | None = "infobatch"
    epochs: int = 4
    settings: dict = field(default_factory=dict)
    workers: int = 0
    stop_after: int | None = None  # saves after this step, and fails in the next
    kill: bool = False
    resume: bool = False

    def stop_if_due(self, steps_done):
        if steps_done == self.stop_after:
            if self.kill:
                os.kill(os.getpid(), signal.SIGKILL)
            raise StoppedError


@dataclass
class Outcome:
    steps: list = field(default_factory=list)  # the rows that each optimiser step trained on
    rates: list = field(default_factory=list)
    kept: list = field(default_factory=list)  # each epoch's, as logged
    evaluations: int = 0
    rows: list = field(default_factory=list)  # since the last step

    def step(self, optimizer):
        self.steps.append(sorted(self.rows))
        self.rates.append(optimizer.param_groups[0]["lr"])
        self.rows = []

    def finish(self, model, optimizer, pruner):
        self.weight = model.weight.detach().numpy().copy()
        self.final_rate = optimizer.param_groups[0]["lr"]
        self.scores = pruner.scores()
        self.spent = pruner.stats.spent
        return self


def by_hand(job, ranks=1):
    """The job without a trainer, a loader or accumulation: one whole step at a time."""
    data, model, outcome = torch.utils.data.default_collate(dataset()), Model(), Outcome()
    optimizer, size = optimizer_for(model), job.batch * job.accumulation * ranks
    pruner = billhook.Pruner(SAMPLES, job.policy, epochs=job.epochs, **job.settings)
    outcome.epoch_ends = []
    while plan := pruner.plan():
        outcome.kept.append(plan.kept)
        ends = [*range(0, len(plan), size), len(plan)]
        if len(plan) % size == 1 and len(ends) > 2:  # no batch is left with one sample
            ends[-2] -= 1
        for first, stop in pairwise(ends):
            ids, weights = plan.ids[first:stop], plan.weights[first:stop]
            losses = model(**{name: values[ids] for name, values in data.items()})["losses"]
            optimizer.zero_grad()
            (losses * torch.from_numpy(weights)).mean().backward()
            optimizer.step()
            outcome.rows = ids.tolist() * (2 if len(plan) == 1 else 1)
            outcome.step(optimizer)
            pruner.observe(ids, losses.detach().numpy())
            optimizer.param_groups[0]["lr"] = RATE * (1 - pruner.progress)
        outcome.epoch_ends.append(len(outcome.steps))
    return outcome.finish(model, optimizer, pruner)


def assert_same(outcomes, expected, first_step=0):
    """`outcomes` has one for each rank."""
    by_step = zip(*(outcome.steps for outcome in outcomes), strict=True)
    steps = [sorted(row for part in parts for row in part) for parts in by_step]
    assert steps == expected.steps[first_step:]
    for outcome in outcomes:
        assert outcome.rates == pytest.approx(expected.rates[first_step:], abs=1e-7)
        assert outcome.final_rate == 0
        assert outcome.spent == expected.spent
        np.testing.assert_allclose(outcome.weight, expected.weight, rtol=1e-5)
        np.testing.assert_allclose(outcome.scores, expected.scores, rtol=1e-3, atol=1e-6)
