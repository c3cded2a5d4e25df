"""Compares policies for draws with uniform ones, by GRPO on tasks whose answer is a class.

A small model is first trained on a few labels, as a language model is before reinforcement
learning. It then samples 8 answers to each prompt, and a right one gets a reward of 1. Each arm has
its learning rate chosen on the validation set, and is then tested with other seeds.
"""

import copy
import functools
from collections.abc import Callable
from typing import NamedTuple

import billhook
import torch
import torch.nn.functional as F
from suite import data, models
from suite.draws import Length, Result, compare
from torch import nn

PROMPTS, DRAW, ROLLOUTS, STEPS = 16_000, 512, 8, 300
LABELLED = 2_000  # other samples than the prompts


class Task(NamedTuple):
    data: Callable[[], data.Splits]
    model: Callable[[], nn.Module]
    rate: float  # where the search for a learning rate starts


TASKS = {
    "images": Task(data.images, models.mlp, 0.008),
    "text": Task(data.words, models.TextClassifier, 0.016),
}


@functools.cache
def starting_model(task: str, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    model = TASKS[task].model()
    labelled = TASKS[task].data().train.pick(slice(PROMPTS, PROMPTS + LABELLED))
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    for _ in range(5):
        for rows in torch.randperm(LABELLED).split(128):
            batch = labelled.pick(rows)
            optimizer.zero_grad()
            torch.autograd.backward(F.cross_entropy(model(batch.inputs), batch.labels))
            optimizer.step()
    return model.eval()  # without dropout, as is usual in reinforcement learning


@torch.no_grad()
def expected_reward(model: nn.Module, samples: data.Samples) -> float:
    chances = model(samples.inputs).softmax(1).gather(1, samples.labels[:, None])
    return 100 * float(chances.mean())


def train(task: str, policy: str, length: Length, rate: float, seed: int) -> Result:
    splits = TASKS[task].data()
    model = copy.deepcopy(starting_model(task, seed))
    torch.manual_seed(seed)
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, length.steps)
    pruner = billhook.Pruner(PROMPTS, policy, steps=length.steps, step_size=length.draw, seed=seed)
    while (ids := pruner.draw(length.draw)) is not None:
        prompts = splits.train.pick(torch.from_numpy(ids))
        with torch.no_grad():
            answers = torch.multinomial(model(prompts.inputs).softmax(1), ROLLOUTS, True)
        rewards = (answers == prompts.labels[:, None]).float()
        pruner.reward(ids, rewards)

        spread, mean = torch.std_mean(rewards, 1, keepdim=True)
        useful = spread[:, 0] > 0  # the other groups' advantages are 0
        optimizer.zero_grad(set_to_none=False)
        if useful.any():
            advantages = ((rewards - mean) / (spread + 1e-4))[useful]
            log_chances = model(prompts.inputs[useful]).log_softmax(1).gather(1, answers[useful])
            torch.autograd.backward(-(advantages * log_chances).sum() / rewards.numel())
        optimizer.step()
        schedule.step()
    totals = pruner.draw_stats
    return Result(
        expected_reward(model, splits.validation),
        expected_reward(model, splits.test),
        100 * (1 - totals.unequal / totals.groups),
    )


if __name__ == "__main__":
    compare(__doc__, train, {name: task.rate for name, task in TASKS.items()}, Length(STEPS, DRAW))
