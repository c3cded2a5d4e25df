"""Prints what pruning costs in PyTorch: a step beside other ways, and its share of a CNN's run."""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from billhook.torch import Pruner
from pytorch_fashion_mnist import DATA, load
from torch import Tensor, nn

BATCH = 128
ROUNDS = 7
Update = Callable[[Tensor, Tensor], Tensor]  # a batch's ids and losses, to the loss to train on
Step = Callable[[Tensor, Update], object]


class HostScores:
    """The steps of InfoBatch's published update, which RePB's begins with too.

    Scores and weights stay on the CPU, so that each step waits for the GPU.
    """

    def __init__(self, samples: int) -> None:
        self.weights = torch.ones(samples)
        self.scores = torch.ones(samples)

    def update(self, ids: Tensor, losses: Tensor) -> Tensor:
        weights = self.weights[ids].to(losses.device)
        self.scores[ids.to(losses.device).cpu()] = losses.detach().clone().cpu()
        return losses.mul_(weights).mean()


def update_reference(dataset: Any, ids: Tensor, losses: Tensor) -> Any:
    dataset.set_active_indices(ids)
    return dataset.update(losses)


def ways_to_update(samples: int, reference: Path | None) -> dict[str, Update]:
    pruner = Pruner(range(samples), "infobatch", epochs=8)
    pruner.plan()
    ways: dict[str, Update] = {
        "no pruning": lambda _, losses: losses.mean(),
        "billhook.torch": partial(pruner.update, advance=False),
        "scores on the host": HostScores(samples).update,
    }
    if reference:
        classes = runpy.run_path(str(reference))
        for name in ("InfoBatch", "RePB"):
            dataset = classes[name](range(samples), 8)
            ways[f"{name} of {reference.name}"] = partial(update_reference, dataset)
    return ways


def now(device: torch.device) -> float:
    """The time at which the device has finished its work."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def cnn_step(images: Tensor, labels: Tensor) -> Step:
    torch.manual_seed(0)
    model = nn.Sequential(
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
    model.to(images.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)

    def step(ids: Tensor, update: Update) -> None:
        rows = ids.to(images.device, non_blocking=True)
        losses = F.cross_entropy(model(images[rows]), labels[rows], reduction="none")
        optimizer.zero_grad()
        update(ids, losses).backward()
        optimizer.step()

    return step


def time_steps(
    step: Step, ways: dict[str, Update], batches: tuple[Tensor, ...], device: torch.device
) -> dict[str, float]:
    """Seconds a step: the median of rounds in which the ways take turns, after one to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(1 + ROUNDS):
        for name, update in ways.items():
            began = now(device)
            for ids in batches:
                step(ids, update)
            seconds[name].append((now(device) - began) / len(batches))
    return {name: statistics.median(rounds[1:]) for name, rounds in seconds.items()}


def print_steps(images: Tensor, labels: Tensor, steps: int, reference: Path | None) -> None:
    ways = ways_to_update(len(labels), reference)
    batches = torch.randperm(len(labels)).split(BATCH)[:-1][:steps]
    losses = torch.rand(BATCH, device=images.device)
    alone = time_steps(lambda ids, update: update(ids, losses), ways, batches, images.device)
    whole = time_steps(cnn_step(images, labels), ways, batches, images.device)

    print(f"A step of {BATCH} losses, of {len(labels):,} samples, in us")
    print(f"  {'':<24}{'update':>10}{'CNN step':>10}{'over no pruning':>17}")
    for name in ways:
        extra = whole[name] / whole["no pruning"] - 1
        print(f"  {name:<24}{alone[name] * 1e6:>10.1f}{whole[name] * 1e6:>10.1f}{extra:>+17.1%}")


def print_share(images: Tensor, labels: Tensor, epochs: int) -> None:
    step, device = cnn_step(images, labels), images.device
    updating = planning = 0.0

    def update(ids: Tensor, losses: Tensor) -> Tensor:
        nonlocal updating
        began = time.perf_counter()
        loss = pruner.update(ids, losses)
        updating += time.perf_counter() - began
        return loss

    start = planning_began = now(device)
    with Pruner(range(len(labels)), "infobatch", epochs=epochs) as pruner:
        while plan := pruner.plan():
            planning += now(device) - planning_began
            for ids in torch.tensor(plan.ids).split(BATCH):
                step(ids, update)
            planning_began = now(device)
        total = now(device) - start
        print(f"\nThe CNN for {epochs} epochs: {total:.2f} s, {pruner.stats.saved:.1%} saved")
    print(f"  the host's time in opening and planning {planning / total:>7.2%}")
    print(f"  the host's time in update               {updating / total:>7.2%}")
    print(f"  the pruner's share                      {(planning + updating) / total:>7.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="Fashion-MNIST's folder")
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    parser.add_argument("--steps", type=int, default=200, help="in a round")
    parser.add_argument("--epochs", type=int, default=8, help="of the CNN's run")
    parser.add_argument("--reference", type=Path, help="a file that defines InfoBatch and RePB")
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    device = arguments.device
    images, labels = (part.to(device) for part in load(arguments.data, "train").tensors)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    print(f"PyTorch {torch.__version__} on {name}\n")
    print_steps(images, labels, arguments.steps, arguments.reference)
    print_share(images, labels, arguments.epochs)


if __name__ == "__main__":
    main()
