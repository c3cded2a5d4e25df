#!/usr/bin/env python3
"""Spoils a tenth of each suite task's labels, and counts how many are among the top tenth.

cleanlab ranks by cross-validation, which takes further runs of the same training.
"""

import argparse
import time
from collections.abc import Iterator
from typing import Any

import billhook
import numpy as np
import torch
from cleanlab.rank import get_label_quality_scores
from cleanlab.regression.rank import get_label_quality_scores as regression_quality
from numpy.typing import NDArray
from suite.data import Samples
from suite.tasks import TASKS, Task
from suite.training import fit
from tables import describe_cpu, print_table
from torch import nn

SPOILT = 0.1
FOLDS = 3
RUNS: dict[str, dict[str, Any]] = {
    "full": {"policy": "full"},
    "auto, save=0.5": {"policy": "auto", "save": 0.5},
    "infobatch, save=0.5": {"policy": "infobatch", "save": 0.5},
}
HEADINGS = ("task", "run", "suspects", "no label", "mean loss", "last loss", "cleanlab", "its time")


def spoil(samples: Samples, seed: int) -> tuple[Samples, NDArray[np.int64]]:
    """A class becomes another, and a number that of another sample."""
    labels, generator = samples.labels.clone(), torch.Generator().manual_seed(seed)
    wrong = torch.randperm(len(labels), generator=generator)[: int(SPOILT * len(labels))]
    if labels.is_floating_point():
        labels[wrong] = labels[wrong.roll(1)]
    else:
        classes = int(labels.max()) + 1
        shift = torch.randint(1, classes, wrong.shape, generator=generator)
        labels[wrong] = (labels[wrong] + shift) % classes
    return samples._replace(labels=labels), wrong.numpy()


def train(task: Task, samples: Samples, seed: int, **run: Any) -> tuple[nn.Module, billhook.Pruner]:
    torch.manual_seed(seed)
    model = task.model()
    size = len(samples.labels)
    pruner = billhook.Pruner(size, epochs=task.epochs, step_size=task.batch, seed=seed, **run)
    fit(task, model, samples, pruner, task.rate)
    return model, pruner


def own_rankings(pruner: billhook.Pruner, samples: Samples, count: int) -> Iterator[Any]:
    without_label = pruner.suspects(count)
    if not samples.labels.is_floating_point():
        pruner.attach("label", samples.labels)
    yield from (pruner.suspects(count), without_label)
    frame = pruner.to_frame()
    yield from (frame.nlargest(count, column)["id"] for column in ("mean_loss", "score"))


def cleanlab_ranking(task: Task, samples: Samples, seed: int) -> NDArray[np.int64]:
    """The samples come shuffled, so a fold is a run of them."""
    rows, held_out = torch.arange(len(samples.labels)), []
    for fold in rows.chunk(FOLDS):
        model, _ = train(task, samples.pick(rows[~torch.isin(rows, fold)]), seed, policy="full")
        with torch.no_grad():
            held_out.append(model.eval()(samples.inputs[fold]))
    outputs, labels = torch.cat(held_out).double(), samples.labels.numpy()
    if samples.labels.is_floating_point():
        return np.argsort(regression_quality(labels, outputs.squeeze(1).numpy(), method="residual"))
    return np.argsort(get_label_quality_scores(labels, outputs.softmax(1).numpy()))


def measure(name: str, seeds: int) -> Iterator[list[str]]:
    task = TASKS[name]
    found: dict[str, list[list[float]]] = {run: [] for run in RUNS}
    seconds = dict.fromkeys([*RUNS, "cleanlab"], 0.0)
    for seed in range(seeds):
        samples, wrong = spoil(task.data().train, seed)
        began = time.process_time()
        theirs = cleanlab_ranking(task, samples, seed)[: len(wrong)]
        seconds["cleanlab"] += time.process_time() - began
        for run, settings in RUNS.items():
            began = time.process_time()
            _, pruner = train(task, samples, seed, **settings)
            seconds[run] += time.process_time() - began
            rankings = [*own_rankings(pruner, samples, len(wrong)), theirs]
            found[run].append([float(np.isin(wrong, ids).mean()) for ids in rankings])
    for run, shares in found.items():
        cost = f"{seconds['cleanlab'] / seconds[run]:.1f} runs"
        yield [name, run, *(f"{share:.1%}" for share in np.mean(shares, 0)), cost]


def main() -> None:
    labelled = ["mlp", "cnn", "text", "regression"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=labelled, default=labelled)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"{describe_cpu()}; the mean of {arguments.seeds} seeds; cleanlab with {FOLDS} folds")
    lines = [line for name in arguments.tasks for line in measure(name, arguments.seeds)]
    print_table(lines, HEADINGS, "<<>>>>>>")


if __name__ == "__main__":
    main()
