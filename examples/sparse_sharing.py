#!/usr/bin/env python3
"""Two tasks in one convolutional network: Fashion-MNIST's garments and scikit-learn's digits.

After a warm-up on both, each task prunes its own subnetwork. The subnetworks are then trained
together, and compared with the same training of the whole network."""

import argparse
import copy
from contextlib import nullcontext
from pathlib import Path

import billhook.torch
import torch
import torch.nn.functional as F
from billhook.torch import SparseSharing
from pytorch_fashion_mnist import DATA, load
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

BATCH = 64
TEST_DIGITS = 597

Tasks = dict[str, TensorDataset]


class Network(nn.Module):
    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            *(nn.Conv2d(1, 16, 5, stride=2, padding=2), nn.ReLU()),
            *(nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(32 * 6 * 6, 64), nn.ReLU()),
        )
        self.heads = nn.ModuleDict({task: nn.Linear(64, 10) for task in tasks})

    def forward(self, images: Tensor, task: str) -> Tensor:
        logits: Tensor = self.heads[task](self.trunk(images.view(-1, 1, 28, 28)))
        return logits


def load_tasks(folder: Path) -> tuple[Tasks, Tasks]:
    """The training sets and the test sets."""
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    images = F.interpolate(pixels.float().view(-1, 1, 8, 8) / 6 - 0.8, (28, 28), mode="bilinear")
    digits = TensorDataset(images[:-TEST_DIGITS], labels[:-TEST_DIGITS])
    test_digits = TensorDataset(images[-TEST_DIGITS:], labels[-TEST_DIGITS:])
    return (
        {"garments": load(folder, "train"), "digits": digits},
        {"garments": load(folder, "t10k"), "digits": test_digits},
    )


def train(model: Network, tasks: Tasks, steps: int, sharing: SparseSharing | None = None) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    loaders = {
        task: DataLoader(data, None, sampler=BatchSampler(RandomSampler(data), BATCH, False))
        for task, data in tasks.items()
    }
    weights = {task: len(data) ** 0.5 for task, data in tasks.items()}
    mixer = billhook.torch.Mixer(loaders, weights, steps=steps, seed=torch.initial_seed())
    for (images, labels), task in mixer:
        with sharing.task(task) if sharing else nullcontext():
            optimizer.zero_grad()
            F.cross_entropy(model(images, task), labels).backward()
            optimizer.step()
        scheduler.step()


@torch.no_grad()
def accuracy(model: Network, task: str, data: TensorDataset) -> float:
    images, labels = data.tensors
    logits = torch.cat([model(part, task) for part in images.split(500)])
    return float((logits.argmax(1) == labels).float().mean())


def find_mask(model: Network, task: Tasks, options: argparse.Namespace) -> billhook.WeightMask:
    """Prunes a copy, so that the model stays at the point from which all tasks start."""
    model = copy.deepcopy(model)
    sparse = billhook.torch.WeightPruner(
        model, final=options.final, rounds=options.rounds, include="trunk"
    )
    for _ in range(options.rounds):
        train(model, task, options.steps // 8)
        sparse.prune()
        sparse.rewind()
    return sparse.mask


def compare(options: argparse.Namespace) -> None:
    tasks, tests = load_tasks(options.data)
    torch.manual_seed(options.seed)
    model = Network(tasks)
    train(model, tasks, options.steps // 20)
    masks = {task: find_mask(model, {task: data}, options) for task, data in tasks.items()}
    print(f"overlap of the masks: {masks['garments'].overlap(masks['digits']).ratio:.1%}")

    whole = copy.deepcopy(model)
    train(whole, tasks, options.steps)
    sharing = SparseSharing(model, masks)
    train(model, tasks, options.steps, sharing)
    for task, data in tests.items():
        with sharing.task(task):
            sparse = accuracy(model, task, data)
        print(f"{task}: {sparse:.2%} in its subnetwork, {accuracy(whole, task, data):.2%} in all")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--final", type=float, default=0.3, help="each task's share of the weights")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--steps", type=int, default=4000, help="of the training together")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=DATA, help="Fashion-MNIST's folder")
    options = parser.parse_args()
    if options.steps < 20:
        parser.error("--steps must be at least 20")
    try:
        compare(options)
    except (OSError, billhook.Error) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
