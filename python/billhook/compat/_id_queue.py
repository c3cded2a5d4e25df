"""Pairs losses that carry no ids with the batches that a loader has handed out.

A loader counts the batches that it has handed out. Most loops report the latest of them, and one
with a prefetcher of its own stays a steady number behind, its lag. A first report that is late may
also follow a skipped batch, so a lag only counts once an epoch with it has reached its last batch.
"""

import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import default_collate

from ..errors import OrderError, warn
from ..pruner import Plan
from ..torch._callers import Batching, callers
from ..torch._restore import state_restored
from ..torch._rows import copies
from ..torch.data import Collate

_REMEDY = "use billhook.torch.Pruner, whose batches carry their ids"


class PlannedId(int):
    """An id that tells the dataset, also in a worker, that the loader is the one for training."""


def refuse_reordering(samples: list[Any]) -> None:
    """Tries the collate function of the loader that is fetching these samples, on copies."""
    for fetcher in callers("torch.utils.data._utils.fetch"):
        if fetcher.collate_fn is default_collate:
            return
        with state_restored(fetcher.collate_fn):
            rows = Collate(fetcher.collate_fn)(list(enumerate(copies(samples))))[0].tolist()
        if rows != sorted(rows):
            raise OrderError(f"the collate function reorders its samples: {_REMEDY}")


class IdQueue:
    """One pass over this shard's part of a plan. `loader` is the DataLoader's iterator."""

    def __init__(self, plan: Plan, batching: Batching | None, loader: Any, lag: int | None) -> None:
        self.plan = plan
        self.proven_lag = lag
        self.reported = 0  # batches, up to the latest that was reported
        self._lag = lag
        self._batching = batching
        self._loader = None if loader is None else weakref.ref(loader)  # it holds the workers
        self._in_order = getattr(loader, "_in_order", True)
        self._drawn = 0
        positions = np.arange(len(plan))
        if batching:
            positions = np.concatenate([positions, batching.repeats(plan)])
        self._ids = plan.ids[positions]
        self._weights = torch.from_numpy(plan.weights[positions])
        self._losses = torch.empty(len(self._ids), dtype=torch.float32, device="cpu")
        self._matched = np.zeros(len(self._ids), bool)
        self._certain = 0  # positions up to which no batch can have been skipped unnoticed
        self._warned: set[str] = set()

    def __len__(self) -> int:
        return len(self._ids)

    @property
    def exhausted(self) -> bool:
        return self._drawn == len(self._ids)

    def draw(self) -> Iterator[int]:
        for index in self._ids:
            self._drawn += 1
            yield PlannedId(index) if self._batching else int(index)

    def record(self, losses: Tensor) -> Tensor | None:
        """The batch's weights, or None if it is no batch of the plan."""
        if not torch.is_grad_enabled():
            self._warn_once(
                "update was called without gradients, as in validation: it scores nothing"
            )
            return None
        if (rows := self._next_rows()) is None:
            self._warn_once("update was called after the loader's last batch: it scores nothing")
            return None
        if self._losses.device != losses.device:
            self._losses = self._losses.to(losses.device)
            self._weights = self._weights.to(losses.device)
        weights = self._weights[rows]
        if len(losses) > len(weights):
            raise OrderError(
                f"update got {len(losses)} losses for a batch of {len(weights)}: take the mean "
                f"over each sample's rows, or {_REMEDY}"
            )
        if len(losses) < len(weights):
            self._warn_once(
                "a batch lacks some samples: it gets their mean weight, and scores nothing"
            )
            return weights.mean()
        self._losses[rows], self._matched[rows] = losses.detach(), True
        return weights

    def matched_losses(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The ids and losses that would be kept if the epoch ended now."""
        kept = np.flatnonzero(self._matched[: self._certain])
        return self._ids[kept], self._losses.cpu().numpy()[kept]

    def close(self) -> None:
        if lost := int(self._matched[self._certain :].sum()):
            self._warn_once(
                f"the loop reads ahead of update, and ended early or skipped a batch: {lost} "
                f"losses cannot be matched to samples, and are not kept"
            )

    def _next_rows(self) -> slice | None:
        """The positions of the batch that is being reported."""
        if self._batching is None or not self._in_order:
            raise OrderError(
                f"update cannot tell which samples these are, unless a DataLoader batches "
                f"dataset.sampler itself and keeps its order: {_REMEDY}"
            )
        size = self._batching.size
        total = len(self._ids) // size if self._batching.drop_last else -(-len(self._ids) // size)
        if (batch := self._current_batch(size, total)) is None:
            return None
        self.reported = batch + 1
        assert self._lag is not None
        if self.reported == total or self._lag == 0:
            self.proven_lag = self._lag
        steady = self._lag == self.proven_lag and self.reported + self._lag < total
        if self.reported == total or steady:
            self._certain = self.reported * size
        return slice(batch * size, self.reported * size)

    def _current_batch(self, size: int, total: int) -> int | None:
        loader = self._loader and self._loader()
        handed = loader._num_yielded if loader else min(-(-self._drawn // size), total)
        left = self._loader is not None and loader is None  # the loop is over, or made a list
        if self.reported == total or (left and self.reported and self._lag == 0):
            return None
        if self._lag is None or (self.reported == 0 and (left or handed <= self._lag < total)):
            self._lag = handed - 1
        batch = self.reported if left else handed - 1 - self._lag
        if batch < self.reported and not (self._lag and handed == total):
            raise OrderError(
                f"update was called twice for one of the loader's batches, and cannot tell a "
                f"closure from another loader's losses: take the mean of those, or {_REMEDY}"
            )
        return max(batch, self.reported)

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(f"epoch {self.plan.epoch}: {message}")
