#!/usr/bin/env python3
"""Finds a lottery ticket: prunes LeNet-300-100 on Fashion-MNIST, and retrains it from its start."""

import argparse
import tempfile
from pathlib import Path

import billhook.torch
import torch
import torch.nn.functional as F
from pytorch_fashion_mnist import DATA, load
from torch import Tensor, nn

BATCH = 128
HELD_OUT = 5000  # training images that only choose the round


def train(model: nn.Module, images: Tensor, labels: Tensor, options: argparse.Namespace) -> None:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9, weight_decay=1e-4)
    pruner = billhook.torch.Pruner(
        range(len(images)),
        options.policy,
        epochs=options.epochs,
        save=options.save,
        seed=options.seed,
    )
    scheduler = billhook.torch.ProgressLR(optimizer, pruner)
    while plan := pruner.plan():
        for ids in torch.from_numpy(plan.ids).split(BATCH):
            losses = F.cross_entropy(model(images[ids]), labels[ids], reduction="none")
            optimizer.zero_grad()
            pruner.update(ids, losses).backward()
            optimizer.step()
            scheduler.step()


@torch.no_grad()
def accuracy(model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    logits: Tensor = model(images)
    return 100 * (logits.argmax(1) == labels).float().mean()


def find_ticket(options: argparse.Namespace, folder: Path) -> None:
    images, labels = load(options.data, "train").tensors
    test_images, test_labels = load(options.data, "t10k").tensors
    torch.manual_seed(options.seed)
    model = nn.Sequential(
        nn.Linear(784, 300), nn.ReLU(), nn.Linear(300, 100), nn.ReLU(), nn.Linear(100, 10)
    )

    sparse = billhook.torch.WeightPruner(
        model, final=options.final, rounds=options.rounds, folder=folder, event_log=options.events
    )
    held_out = sparse.run(
        lambda model: train(model, images[HELD_OUT:], labels[HELD_OUT:], options),
        lambda model: accuracy(model, images[:HELD_OUT], labels[:HELD_OUT]),
    )
    print(f"Accuracy on held-out images:\n\n{held_out}\n")
    test = sparse.sweep(lambda model: accuracy(model, test_images, test_labels))
    print(f"Accuracy on the test set:\n\n{test}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--final", type=float, default=0.1, help="the share of weights to keep")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=10, help="of each round")
    parser.add_argument("--policy", default="full", help="for pruning samples as well")
    parser.add_argument("--save", type=float, help="train on exactly this share fewer samples")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, help="keep the rounds here, and resume from it")
    parser.add_argument("--events", type=Path, help="an event log, for billhook report")
    parser.add_argument("--data", type=Path, default=DATA, help="the dataset's folder")
    options = parser.parse_args()

    try:
        with tempfile.TemporaryDirectory() as scratch:
            find_ticket(options, options.folder or Path(scratch))
    except (OSError, billhook.Error) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
