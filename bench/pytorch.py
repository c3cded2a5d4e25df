#!/usr/bin/env python3
"""Measures what billhook.torch costs a training step and a whole run, on one thread."""

import argparse
import contextlib
import io
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pytorch_fashion_mnist as example
import torch
from billhook import PruningWarning, _library
from billhook.torch import Pruner
from tables import VERDICTS, describe_cpu, duration, print_table
from torch import Tensor
from torch.utils.data import TensorDataset

HEADINGS = ("job", "samples", "billhook", "baseline", "ratio", "target", "met", "notes")
POLICIES = ("infobatch", "seta", "repb", "static")
UPDATE_SAMPLES = 60_000
UPDATE_EPOCHS = 20
MOST_SHARE = 0.01


class PlainUpdate:
    """The steps of InfoBatch's published update in one process, without its checks."""

    def __init__(self, samples: int) -> None:
        self.weights = torch.ones(samples)
        self.scores = torch.ones(samples)

    def update(self, ids: Tensor, losses: Tensor) -> Tensor:
        weights = self.weights[ids].to(losses.device)
        self.scores[ids.to(losses.device).cpu().long()] = losses.detach().clone().cpu()
        return losses.mul_(weights).mean()


def time_updates(update: Callable[[Tensor, Tensor], Tensor], batches: list[Tensor]) -> float:
    losses = [torch.rand(128, requires_grad=True).exp() for _ in batches]
    start = time.perf_counter()
    for ids, values in zip(batches, losses, strict=True):
        update(ids, values)
    return (time.perf_counter() - start) / len(batches)


def update_row() -> tuple[str, ...]:
    pruner = Pruner(range(UPDATE_SAMPLES), "infobatch", epochs=UPDATE_EPOCHS, step_size=128)
    plain = PlainUpdate(UPDATE_SAMPLES)
    times = []
    while plan := pruner.plan():
        batches = list(torch.from_numpy(plan.ids).split(128))
        times.append([time_updates(side.update, batches) for side in (pruner, plain)])
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    figures = (f"{UPDATE_SAMPLES:,}", duration(ours), duration(theirs), f"{theirs / ours:.1f}x")
    note = "against the same job in plain PyTorch"
    return ("update 128 losses", *figures, "no slower", VERDICTS[ours <= theirs], note)


class Stopwatch:
    """Adds up the time spent in the functions that it wraps."""

    seconds = 0.0

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            self.seconds += time.perf_counter() - start
            return result

        return timed


def share_row(dataset: TensorDataset, policy: str, epochs: int) -> tuple[str, ...]:
    """The engine is the C library, with what cffi takes to call it."""
    print(f"{policy} on Fashion-MNIST", file=sys.stderr)
    engine, package, run = Stopwatch(), Stopwatch(), Stopwatch()
    names = set(re.findall(r"\b(bh_\w+)\(", _library.text(_library.lib.bh_declarations())))
    functions = {name: engine.wrap(getattr(_library.lib, name)) for name in names}
    with contextlib.ExitStack() as patches:
        patches.enter_context(contextlib.redirect_stdout(io.StringIO()))
        patches.enter_context(patch.dict(vars(_library.lib), functions))
        for name in ("__init__", "update", "plan", "ensure_plan"):
            patches.enter_context(patch.object(Pruner, name, package.wrap(getattr(Pruner, name))))
        run.wrap(example.train)(dataset, policy, epochs, save=None)

    share = engine.seconds / run.seconds
    figures = (f"{len(dataset):,}", duration(engine.seconds), duration(run.seconds), f"{share:.2%}")
    note = f"of the example's run; update and plan, whole: {package.seconds / run.seconds:.1%}"
    verdict = VERDICTS[share < MOST_SHARE]
    return (f"engine, {policy}", *figures, f"under {MOST_SHARE:.0%}", verdict, note)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=16, help="of the example (default: 16)")
    parser.add_argument("--data", type=Path, default=example.DATA, help="Fashion-MNIST's folder")
    arguments = parser.parse_args()
    try:
        dataset = example.load(arguments.data, "train")
    except OSError as error:
        parser.error(str(error))

    torch.set_num_threads(1)
    warnings.simplefilter("ignore", PruningWarning)
    # PyTorch imports much on an optimiser's first use, which would pad the first run.
    example.train(TensorDataset(*dataset[:256]), "full", 1, save=None)
    lines = [update_row(), *(share_row(dataset, policy, arguments.epochs) for policy in POLICIES)]
    print(f"\nCPU:      {describe_cpu()}; one thread")
    print(f"Versions: PyTorch {torch.__version__}\n")
    print_table(lines, HEADINGS)


if __name__ == "__main__":
    main()
