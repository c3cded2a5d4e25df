"""The suite's networks, each small enough to train in seconds on one core."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .data import ALPHABET, WORDS


def mlp(inputs: int = 196, outputs: int = 10) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(inplace=True), nn.Linear(128, outputs))


def cnn() -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 14, 14)),
        nn.Conv2d(1, 16, 5, stride=3),
        nn.ReLU(),
        nn.Conv2d(16, 16, 2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 3 * 3, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )


class TextClassifier(nn.Module):
    """Reads the mean of the first four words and that of all, and drops a tenth in training."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, 32)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.head = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 45))

    def forward(self, words: Tensor) -> Tensor:
        if self.training:
            words = words * (torch.rand(words.shape) > 0.1)
        vectors = self.embedding.weight.index_select(0, words.flatten()).view(*words.shape, -1)
        logits: Tensor = self.head(torch.cat([vectors[:, :4].mean(1), vectors.mean(1)], 1))
        return logits


class LanguageModel(nn.Module):
    """Predicts each character from the six before it."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(ALPHABET), 12)
        self.head = nn.Sequential(nn.Linear(72, 128), nn.ReLU(), nn.Linear(128, len(ALPHABET)))

    def forward(self, text: Tensor) -> Tensor:
        before = self.embedding(F.pad(text, (6, -1))).unfold(1, 6, 1)
        logits: Tensor = self.head(before.flatten(2))
        return logits
