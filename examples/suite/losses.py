"""Each function gives a model's loss on each sample of a batch."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .data import Samples

Loss = Callable[[nn.Module, Samples], Tensor]


def cross_entropy(model: nn.Module, batch: Samples, smoothing: float = 0) -> Tensor:
    logits = model(batch.inputs)
    return F.cross_entropy(logits, batch.labels, reduction="none", label_smoothing=smoothing)


def _moves() -> Tensor:
    """Where each pixel comes from, for every shift by up to one pixel, mirrored or not."""
    pixels = F.pad(torch.arange(196.0).view(1, 14, 14), (1, 1, 1, 1), mode="replicate")[0].long()
    shifted = pixels.unfold(0, 14, 1).unfold(1, 14, 1).flatten(0, 1)
    return torch.cat([shifted, shifted.flip(2)]).flatten(1)


MOVES = _moves()


def _moved(images: Tensor) -> Tensor:
    return images.gather(1, MOVES[torch.randint(len(MOVES), (len(images),))])


def augmented(model: nn.Module, batch: Samples) -> Tensor:
    return cross_entropy(model, batch._replace(inputs=_moved(batch.inputs)))


def mixup(model: nn.Module, batch: Samples) -> Tensor:
    """The usual code, in which a sample's loss is partly that of its partner."""
    share, partners = torch.rand(()), torch.randperm(len(batch.labels))
    logits = model(share * batch.inputs + (1 - share) * batch.inputs[partners])
    own, other = (
        F.cross_entropy(logits, labels, reduction="none")
        for labels in (batch.labels, batch.labels[partners])
    )
    return share * own + (1 - share) * other


def next_character(model: nn.Module, batch: Samples) -> Tensor:
    logits = model(batch.inputs).flatten(0, 1)
    losses = F.cross_entropy(logits, batch.labels.flatten(), reduction="none")
    return losses.view_as(batch.labels).mean(1)


def squared_error(model: nn.Module, batch: Samples) -> Tensor:
    return F.mse_loss(model(batch.inputs).squeeze(1), batch.labels, reduction="none")


def denoising(model: nn.Module, batch: Samples) -> Tensor:
    """Diffusion on a cosine schedule: the squared error of the velocity, at a random time."""
    angle = torch.rand(len(batch.inputs), 1) * torch.pi / 2
    signal, level, noise = angle.cos(), angle.sin(), torch.randn_like(batch.inputs)
    noisy = torch.cat([signal * batch.inputs + level * noise, signal, level], 1)
    velocity = signal * noise - level * batch.inputs
    return F.mse_loss(model(noisy), velocity, reduction="none").mean(1)


def contrastive(model: nn.Module, batch: Samples) -> Tensor:
    """InfoNCE: which of the batch's lower halves belongs to each upper half."""
    upper, lower = batch.inputs.chunk(2, 1)
    blank = torch.zeros_like(upper)
    halves = torch.cat([torch.cat([upper, blank], 1), torch.cat([blank, lower], 1)])
    queries, keys = F.normalize(model(halves)).chunk(2)
    return F.cross_entropy(queries @ keys.T / 0.1, torch.arange(len(keys)), reduction="none")
