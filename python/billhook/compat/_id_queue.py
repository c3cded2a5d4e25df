"""Pairs losses that carry no ids with the batches that a loader has handed out.

A loader counts the batches that it has handed out. Most loops report the latest of them, and one
with a prefetcher of its own stays a steady number behind, its lag. A first report that is late may
also follow a skipped batch, so a lag only counts once an epoch with it has reached its last batch.
"""

import weakref
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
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


def _batch_starts(batches: Iterable[Any], ids: NDArray[np.int64], end: int) -> list[int] | None:
    """Where each batch starts in `ids`, and then the end. None if they do not keep to `ids`."""
    starts = [0]
    try:
        for batch in batches:
            starts.append(starts[-1] + np.size(batch))
            if not np.array_equal(batch, ids[starts[-2] : starts[-1]]):
                return None
            if starts[-1] >= end:  # an endless one goes on to the next epoch
                break
    except ValueError:  # a generator object, which cannot be run a second time
        return None
    return starts


class IdQueue:
    """One pass over this shard's part of a plan. `loader` is the DataLoader's iterator."""

    def __init__(self, plan: Plan, batching: Batching | None, loader: Any, lag: int | None) -> None:
        self.plan = plan
        self.proven_lag = lag
        self.reported = 0  # batches, up to the latest that was reported
        self._lag = lag
        self._loader = None if loader is None else weakref.ref(loader)  # it holds the workers
        self._in_order = getattr(loader, "_in_order", True)
        self.on_trial = False  # a batch sampler is being tried on these ids
        self._drawn = 0
        positions = np.arange(len(plan))
        if batching:
            positions = np.concatenate([positions, batching.repeats(plan)])
        self._ids = plan.ids[positions]
        self._starts: Sequence[int] | None = None  # of each batch, and then the end; if known
        if batching:
            stop = len(positions) + (1 if batching.drop_last else batching.size)
            self._starts = range(0, stop, batching.size)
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
        counts = not self.on_trial
        for index in self._ids:
            self._drawn += counts
            yield int(index) if self._starts is None else PlannedId(index)

    def try_batch_sampler(self, batch_sampler: Iterable[Any]) -> None:
        """Learns where one of the user's own cuts the ids, and whether it keeps their order."""
        end = min(self._starts[-1], len(self)) if self._starts else len(self)
        self.on_trial = True
        try:
            with state_restored(batch_sampler):
                starts = _batch_starts(batch_sampler, self._ids, end)
        finally:
            self.on_trial = False
        self._starts = starts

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
        if self._starts is None or not self._in_order:
            raise OrderError(
                f"update cannot tell which samples these are, unless a DataLoader draws from "
                f"dataset.sampler and keeps its order: {_REMEDY}"
            )
        starts, total = self._starts, len(self._starts) - 1
        if (batch := self._current_batch(starts, total)) is None:
            return None
        self.reported = batch + 1
        assert self._lag is not None
        if self.reported == total or self._lag == 0:
            self.proven_lag = self._lag
        steady = self._lag == self.proven_lag and self.reported + self._lag < total
        if self.reported == total or steady:
            self._certain = starts[self.reported]
        return slice(starts[batch], starts[self.reported])

    def _current_batch(self, starts: Sequence[int], total: int) -> int | None:
        loader = self._loader() if self._loader else None
        drawn = min(bisect_left(starts, self._drawn), total)
        handed = drawn if loader is None else loader._num_yielded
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
