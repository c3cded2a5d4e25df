"""What a sampler or a dataset can learn of the loader that is calling it.

PyTorch tells neither the batch size nor the collate function, so they are read off the stack.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import OrderError
from ..pruner import Plan
from .distributed import is_distributed

LOADERS = ("torch.utils.data.dataloader", "torchdata.stateful_dataloader.stateful_dataloader")
_BATCH_SAMPLERS = ("torch.utils.data.sampler", "torchdata.stateful_dataloader.sampler")


@dataclass(frozen=True)
class Batching:
    size: int
    drop_last: bool

    def repeats(self, plan: Plan) -> NDArray[np.int64]:
        """The positions that must come again, for a batch at all and for no last batch of one.

        BatchNorm cannot train on one sample, and a plan may have any length. They are the last
        batch's own, so that its mean loss and a resumed run stay as they would be.
        """
        samples = len(plan)
        if self.drop_last:
            missing = self.size - samples if plan.start == 0 else 0
            return np.arange(max(missing, 0)) % samples
        return np.full(int(samples % self.size == 1), samples - 1)


@dataclass
class Pass:
    """What a pruner knows of the loader's pass over the current plan. The sampler fills it in."""

    batching: Batching | None = None
    exhausted: bool = False


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if not _module(frame).startswith("billhook."):
            yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def callers(*modules: str) -> Iterator[Any]:
    """The objects whose methods in these modules are running, from the innermost."""
    return (frame.f_locals.get("self") for frame in _frames() if _module(frame) in modules)


def calling_batching() -> Batching | None:
    """None unless the caller is a BatchSampler, which cuts the ids into batches as they come."""
    frame = next(_frames())
    if _module(frame) not in _BATCH_SAMPLERS:
        return None
    known = vars(frame.f_locals["self"]) | dict(frame.f_locals)  # torchdata calls from __init__
    return Batching(known["batch_size"], known["drop_last"]) if "drop_last" in known else None


def loader_batching() -> Batching | None:
    """None also if other code takes that BatchSampler's lists, as pools to cut batches from."""
    taker = next((frame for frame in _frames() if _module(frame) not in _BATCH_SAMPLERS), None)
    return calling_batching() if taker and _module(taker) in LOADERS else None


def refuse_second_sharding() -> None:
    for caller in callers("accelerate.data_loader"):
        dispatches = type(caller).__name__ == "DataLoaderDispatcher" and is_distributed()
        if dispatches or getattr(caller, "num_processes", 1) > 1:
            raise OrderError(
                "accelerator.prepare has sharded a loader that was sharded already, so most of "
                "each plan would be left out: do not prepare this loader, or use "
                "billhook.accelerate.Pruner and its loader(...)"
            )
