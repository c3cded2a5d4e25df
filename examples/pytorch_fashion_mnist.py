#!/usr/bin/env python3
"""Trains a small network on Fashion-MNIST with a pruning policy, in plain PyTorch."""

import argparse
import gzip
from pathlib import Path

import billhook.torch
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

DATA = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


def load(folder: Path, part: str) -> TensorDataset:
    def read(name: str, header: int) -> torch.Tensor:
        data = gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header)

    images = read("images-idx3", header=16).view(-1, 784)
    return TensorDataset((images / 255 - 0.286) / 0.353, read("labels-idx1", header=8).long())


def train(
    dataset: TensorDataset, policy: str, epochs: int, save: float | None, device: str = "cpu"
) -> nn.Module:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)

    pruner = billhook.torch.Pruner(dataset, policy, epochs=epochs, save=save)
    loader = DataLoader(pruner.dataset, batch_size=128, sampler=pruner.sampler)
    scheduler = billhook.torch.ProgressLR(optimizer, pruner)
    for epoch in pruner.epochs():
        for ids, (images, labels) in loader:
            losses = F.cross_entropy(model(images.to(device)), labels.to(device), reduction="none")
            loss = pruner.update(ids, losses)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            scheduler.step()
        print(f"epoch {epoch:2}: {len(loader)} steps, {pruner.stats.saved:.1%} saved so far")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="auto", help="a built-in name or a .lua file")
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--save", type=float, help="train on exactly this share fewer samples")
    parser.add_argument("--data", type=Path, default=DATA, help="the dataset's folder")
    parser.add_argument("--device", default="cpu", help="where to train, such as cuda")
    arguments = parser.parse_args()

    try:
        dataset = load(arguments.data, "train")
        images, labels = load(arguments.data, "t10k").tensors
        model = train(dataset, arguments.policy, arguments.epochs, arguments.save, arguments.device)
    except (OSError, billhook.Error) as error:
        parser.exit(1, f"{error}\n")
    print(f"test accuracy: {(model.cpu()(images).argmax(1) == labels).float().mean():.2%}")


if __name__ == "__main__":
    main()
