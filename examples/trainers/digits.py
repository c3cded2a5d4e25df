"""The 8 x 8 digits that come with scikit-learn, and a small model for them."""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.utils.data import TensorDataset

HELD_OUT = 297


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--epochs", type=int, default=20)
    return parser


def load() -> tuple[TensorDataset, TensorDataset]:
    """The training set and the held-out set."""
    images, labels = load_digits(return_X_y=True)
    x, y = torch.tensor(images / 16, dtype=torch.float32), torch.tensor(labels)
    return TensorDataset(x[HELD_OUT:], y[HELD_OUT:]), TensorDataset(x[:HELD_OUT], y[:HELD_OUT])


def model() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))


def accuracy(network: nn.Module, data: TensorDataset) -> float:
    x, y = data.tensors
    with torch.no_grad():
        logits: Tensor = network(x.to(next(network.parameters()).device))
    return (logits.argmax(1).cpu() == y).float().mean().item()
