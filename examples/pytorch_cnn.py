#!/usr/bin/env python3
"""A small convolutional network on Fashion-MNIST, as a trainer for `make compare`."""

import argparse
import json
import warnings
from pathlib import Path

import billhook.torch
import torch
import torch.nn.functional as F
from pytorch_fashion_mnist import DATA, load
from torch import nn

Labelled = tuple[torch.Tensor, torch.Tensor]


def network() -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 28, 28)),
        nn.Conv2d(1, 16, 4, stride=3),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, stride=2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    ).to(memory_format=torch.channels_last)


def train(
    model: nn.Module, pruner: billhook.Pruner, images: torch.Tensor, labels: torch.Tensor
) -> bool:
    """Returns whether some plan's weights had a mean other than 1."""
    optimizer = torch.optim.SGD(
        model.parameters(), lr=0.05, momentum=0.9, weight_decay=5e-4, fused=True
    )
    scheduler = billhook.torch.ProgressLR(optimizer, pruner)
    pruner.attach("label", labels)
    weighted = False
    while plan := pruner.plan():
        weighted |= plan.weight_sum != len(plan)
        batches = torch.tensor(plan.ids).split(128), torch.tensor(plan.weights).split(128)
        for ids, weights in zip(*batches, strict=True):
            logits = model(images[ids])
            losses = F.cross_entropy(logits, labels[ids], reduction="none")
            optimizer.zero_grad()
            (weights * losses).mean().backward()
            optimizer.step()
            correct = logits.argmax(1) == labels[ids]
            pruner.observe(ids, losses.detach(), signals={"correct": correct})
            scheduler.step()
    return weighted


@torch.inference_mode()
def accuracy(model: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    model.eval()
    guesses = torch.cat([model(batch).argmax(1) for batch in images.split(500)])
    return (guesses == labels).double().mean().item()


def split(data: Path, validate: int | None) -> tuple[Labelled, Labelled]:
    """The samples to train on, and those to judge on."""
    images, labels = load(data, "train").tensors
    if validate is None:
        test_images, test_labels = load(data, "t10k").tensors
        return (images, labels), (test_images, test_labels)
    if not 0 < validate < len(labels):
        raise SystemExit(f"--validate takes a number from 1 to {len(labels) - 1}, not {validate}")
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    held_out, rest = order[:validate], order[validate:]
    return (images[rest], labels[rest]), (images[held_out], labels[held_out])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="auto", help="a built-in name or a .lua file")
    parser.add_argument("--params", type=json.loads, default={}, help="a JSON object")
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--save", type=float, help="train on exactly this share fewer samples")
    parser.add_argument("--normalize-weights", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--data", type=Path, default=DATA, help="the dataset's folder")
    parser.add_argument("--validate", type=int, help="judge on this many held-out training samples")
    parser.add_argument("--json", action="store_true", help="the results are JSON in any case")
    return parser.parse_args()


def main(arguments: argparse.Namespace) -> None:
    torch.set_num_threads(1)  # results then do not depend on the number of cores
    if arguments.policy == "full":  # that the baseline prunes nothing is its purpose
        warnings.simplefilter("ignore", billhook.PruningWarning)
    (images, labels), held_out = split(arguments.data, arguments.validate)
    for seed in range(arguments.seed, arguments.seed + arguments.seeds):
        torch.manual_seed(seed)
        model = network()
        with billhook.Pruner(
            len(labels),
            arguments.policy,
            params=arguments.params,
            epochs=arguments.epochs,
            save=arguments.save,
            normalize_weights=arguments.normalize_weights,
            seed=seed,
            signals=["correct"],
        ) as pruner:
            weighted = train(model, pruner, images, labels)
            run = {"seed": seed, "samples": pruner.stats.spent, "weighted": weighted}
        print(json.dumps({**run, "accuracy": accuracy(model, *held_out)}), flush=True)


if __name__ == "__main__":
    try:
        main(parse_arguments())
    except (OSError, billhook.Error) as error:
        raise SystemExit(error) from None
