"""What is trained on what, and for how long."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from torch import nn

from . import data, losses, models


@dataclass(frozen=True)
class Task:
    data: Callable[[], data.Splits]
    model: Callable[[], nn.Module]
    loss: losses.Loss
    optimizer: Literal["SGD", "AdamW"]
    rate: float  # the middle of the learning rates to try
    epochs: int
    metric: Literal["Accuracy", "Loss"] = "Accuracy"
    batch: int = 128
    samples: int | None = None  # trains on only so many
    scored: bool = False  # a smaller model scores every sample first


MLP = Task(data.images, models.mlp, losses.cross_entropy, "SGD", 0.1, epochs=16)

TASKS = {
    "mlp": MLP,
    "flipped": replace(MLP, data=data.flipped_images, optimizer="AdamW", rate=0.006),
    "cnn": Task(data.images, models.cnn, losses.augmented, "AdamW", 0.016, epochs=12),
    "text": Task(
        data.words, models.TextClassifier, losses.cross_entropy, "AdamW", 0.04, epochs=6, batch=256
    ),
    "language": Task(
        data.characters,
        models.LanguageModel,
        losses.next_character,
        "AdamW",
        0.04,
        epochs=8,
        metric="Loss",
        batch=32,
        samples=6000,
    ),
    "regression": Task(
        data.half_images,
        partial(models.mlp, 98, 1),
        losses.squared_error,
        "SGD",
        0.24,
        epochs=12,
        metric="Loss",
    ),
}

# Where a policy should at least do no harm.
SHORT = replace(MLP, optimizer="AdamW", rate=0.016, epochs=8, samples=20_000)
UNLABELLED = replace(SHORT, rate=0.01, metric="Loss")
CHECKS = {
    "smoothing": replace(SHORT, loss=partial(losses.cross_entropy, smoothing=0.1)),
    "mixup": replace(SHORT, loss=losses.mixup),
    "diffusion": replace(UNLABELLED, model=partial(models.mlp, 198, 196), loss=losses.denoising),
    "contrastive": replace(UNLABELLED, model=partial(models.mlp, 196, 32), loss=losses.contrastive),
    "1-epoch": replace(MLP, rate=0.2, epochs=1, scored=True),
    "2-epochs": replace(MLP, rate=0.2, epochs=2),
    "3-epochs": replace(MLP, rate=0.2, epochs=3),
}
