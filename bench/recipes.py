"""How well scores follow the samples under mixup, cutmix and diffusion.

Each figure is Spearman's correlation between the last epoch's scores and the samples' true losses:
those of the unmixed images, or the mean over 50 timesteps. The images are Fashion-MNIST's first
8,192 at half size, the models have one hidden layer, and nothing is pruned.
"""

import gzip
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from billhook.torch import Pruner
from scipy.stats import spearmanr
from torch import Tensor, nn

DATA = Path("/usr/share/datasets/fashion-mnist")
SAMPLES, SIDE, EPOCHS = 8192, 14, 8
PIXELS = SIDE * SIDE

Mix = Callable[[Tensor, float], tuple[Tensor, float]]


def read(name: str, header: int, size: int) -> Tensor:
    with gzip.open(DATA / name) as file:
        return torch.tensor(np.frombuffer(file.read(header + size * SAMPLES), np.uint8)[header:])


def mixup(x: Tensor, lam: float) -> tuple[Tensor, float]:
    return lam * x + (1 - lam) * x.roll(1, 0), lam


def cutmix(x: Tensor, lam: float) -> tuple[Tensor, float]:
    size = round(SIDE * (1 - lam) ** 0.5)
    top, left = torch.randint(SIDE - size + 1, (2,)).tolist()
    box = torch.zeros(SIDE, SIDE, dtype=torch.bool)
    box[top : top + size, left : left + size] = True
    return torch.where(box.flatten(), x.roll(1, 0), x), 1 - size**2 / PIXELS


def batches(model: nn.Module) -> Iterator[Tensor]:
    """Takes an optimiser step after each."""
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3)
    for _ in range(EPOCHS):
        for ids in torch.randperm(SAMPLES).split(128):
            optimizer.zero_grad()
            yield ids
            optimizer.step()


def correlation(truth: Tensor, scores: Tensor, covariates: Tensor | None = None) -> float:
    covariate = None if covariates is None else "c"
    with Pruner(range(SAMPLES), "random", epochs=1, covariate=covariate) as pruner:
        pruner.score(range(SAMPLES), scores, signals={"c": covariates} if covariate else None)
        pruner.plan()
        return float(spearmanr(pruner.scores(), truth).statistic)


def mixed(images: Tensor, labels: Tensor, mix: Mix, alpha: float) -> list[float]:
    model = nn.Sequential(nn.Linear(PIXELS, 128), nn.ReLU(), nn.Linear(128, 10))
    obvious, larger, shares = torch.zeros(3, SAMPLES)
    for ids in batches(model):
        x, lam = mix(images[ids], torch.distributions.Beta(alpha, alpha).sample().item())
        logits = model(x)
        own = F.cross_entropy(logits, labels[ids], reduction="none")
        lent = F.cross_entropy(logits.roll(-1, 0), labels[ids], reduction="none")
        (lam * own + (1 - lam) * lent).mean().backward()
        obvious[ids] = (lam * own + (1 - lam) * lent.roll(1, 0)).detach()
        larger[ids] = (own if lam > 0.5 else lent).detach()
        shares[ids] = max(lam, 1 - lam)
    truth = F.cross_entropy(model(images), labels, reduction="none").detach()
    return [correlation(truth, obvious), correlation(truth, larger, shares)]


def diffusion(images: Tensor) -> list[float]:
    model = nn.Sequential(nn.Linear(PIXELS + 2, 384), nn.SiLU(), nn.Linear(384, PIXELS))
    signal = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000), 0)

    def losses(x: Tensor, t: Tensor) -> Tensor:
        """Of the predicted noise, by a model that predicts the velocity."""
        a, noise = signal[t, None], torch.randn_like(x)
        noisy = a.sqrt() * x + (1 - a).sqrt() * noise
        velocity: Tensor = model(torch.cat([noisy, a, t[:, None] / 1000], 1))
        return (a.sqrt() * velocity + (1 - a).sqrt() * noisy - noise).square().mean(1)

    latest, timesteps = torch.zeros(SAMPLES), torch.zeros(SAMPLES, dtype=torch.int64)
    for ids in batches(model):
        timesteps[ids] = torch.randint(1000, ids.shape)
        batch = losses(images[ids], timesteps[ids])
        batch.mean().backward()
        latest[ids] = batch.detach()
    with torch.no_grad():
        grid = [losses(images, torch.full((SAMPLES,), t)) for t in range(10, 1000, 20)]
    truth = torch.stack(grid).mean(0)
    return [correlation(truth, latest), correlation(truth, latest, timesteps)]


def main() -> None:
    torch.manual_seed(0)
    pixels = read("train-images-idx3-ubyte.gz", 16, 784).view(-1, 1, 28, 28) / 127.5 - 1
    images = F.avg_pool2d(pixels, 2).flatten(1)
    labels = read("train-labels-idx1-ubyte.gz", 8, 1).long()
    rows = {
        "mixup, alpha 0.2": mixed(images, labels, mixup, 0.2),
        "mixup, alpha 1": mixed(images, labels, mixup, 1.0),
        "cutmix, alpha 1": mixed(images, labels, cutmix, 1.0),
        "diffusion": diffusion(images),
    }
    print(f"{'':18}{'the loss':>10}{'the recipe':>12}")
    for name, (obvious, recipe) in rows.items():
        print(f"{name:18}{obvious:10.2f}{recipe:12.2f}")


if __name__ == "__main__":
    main()
