"""Learning rates that follow a pruner's progress, since the number of steps may be unknown."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from ..errors import ArgumentError
from ..pruner import Pruner

Curve = Callable[[float], float]


def cosine(warmup: float = 0, final: float = 0) -> Curve:
    """Rises from 0 to 1 over the `warmup` share of the run, then falls on a cosine to `final`."""
    return _with_warmup(lambda share: (1 + math.cos(math.pi * share)) / 2, warmup, final)


def linear(warmup: float = 0, final: float = 0) -> Curve:
    """Rises from 0 to 1 over the `warmup` share of the run, then falls straight to `final`."""
    return _with_warmup(lambda share: 1 - share, warmup, final)


def _with_warmup(fall: Curve, warmup: float, final: float) -> Curve:
    if not 0 <= warmup < 1:
        raise ArgumentError(f"warmup is a share of the run, at least 0 and below 1, not {warmup}")
    if not 0 <= final <= 1:
        raise ArgumentError(f"final is a share of the learning rate, from 0 to 1, not {final}")

    def curve(progress: float) -> float:
        if progress < warmup:
            return progress / warmup
        return final + (1 - final) * fall((progress - warmup) / (1 - warmup))

    return curve


class ProgressLR(LRScheduler):
    """Sets each group's rate to its initial rate x curve(pruner.progress); by default `cosine()`.

    Step it after the optimiser. It counts nothing, so a step too many does no harm.
    """

    def __init__(self, optimizer: Optimizer, pruner: Pruner, curve: Curve | None = None) -> None:
        self.pruner = pruner
        self.curve = curve or cosine()
        super().__init__(optimizer)

    def get_lr(self) -> list[float | Tensor]:
        factor = self.curve(self.pruner.progress)
        return [rate * factor for rate in self.base_lrs]

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        del state["pruner"], state["curve"]
        return state
