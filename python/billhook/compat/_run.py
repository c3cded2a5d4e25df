"""A run whose epochs begin when its sampler is iterated."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch.distributed as dist
from numpy.typing import NDArray
from torch.utils.data import DistributedSampler, Sampler

from ..pruner import Plan
from ..settings import Settings
from ..torch import Pruner
from ..torch._callers import (
    LOADERS,
    Batching,
    callers,
    calling_batching,
    loader_batching,
    refuse_second_sharding,
)
from ..torch.data import MapDataset
from ..torch.distributed import is_distributed
from ._id_queue import IdQueue

_ENDLESS = 1_000_000  # epochs


class Run:
    def __init__(
        self,
        dataset: MapDataset[Any],
        policy: str,
        epochs: int,
        extra_ratio: float,
        settings: Settings,
    ) -> None:
        self._dataset = dataset
        self._policy = policy
        self._epochs = epochs
        self._extra_ratio = extra_ratio
        self._settings = settings
        # This one checks the arguments. The process group may not exist until the first epoch.
        alone: Settings = {**settings, "transport": None, "event_log": None, "on_event": None}
        self.pruner = Pruner(dataset, policy, epochs=epochs, **alone)
        self.queue: IdQueue | None = None
        self.planned_epochs = 0
        self.pruned = 0

    def begin_pass(self, batching: Batching | None, loader: object) -> IdQueue:
        """Collective. A pass that was only peeked into, as by next(iter(loader)), is repeated."""
        last = self.queue
        if last is None:
            self.pruner = Pruner(self._dataset, self._policy, epochs=self._epochs, **self._settings)
            plan = self._plan()
        elif last.reported == 0 and not last.exhausted:
            plan = last.plan
        else:
            last.close()
            ids, losses = last.matched_losses()
            if len(ids):
                self.pruner.observe(ids, losses, advance=False)
            # The ranks must agree on the cursor, whatever each of them could keep.
            self.pruner.advance(last.plan.kept - self.pruner.stats.cursor)
            plan = self._plan()
        self.queue = IdQueue(plan, batching, loader, last.proven_lag if last else None)
        return self.queue

    def scores(self) -> NDArray[np.float32]:
        scores = self.pruner.scores()
        if self.queue is not None:
            ids, losses = self.queue.matched_losses()
            scores[ids] = np.where(np.isfinite(losses), losses, np.nan)
        return scores

    def _plan(self) -> Plan:
        while (plan := self.pruner.plan()) is None:
            self._open_for_extra_epochs()
        self.planned_epochs += 1
        self.pruned += self.pruner.samples - plan.kept
        return plan

    def _open_for_extra_epochs(self) -> None:
        """A loop may run more epochs than it declared. Scores decide nothing in those."""
        scores = self.pruner.scores()
        settings: Settings = {**self._settings, "params": {"ratio": self._extra_ratio}}
        self.pruner = Pruner(self._dataset, "random", epochs=_ENDLESS, **settings)
        known = np.flatnonzero(~np.isnan(scores))
        self.pruner.score(known, scores[known])


class EpochSampler(Sampler[int]):
    """Each pass over it is an epoch. Its length is the latest epoch's, and at first a full one's,
    which is what loops size their schedules by."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __iter__(self) -> Iterator[int]:
        # A generator, so an unused one begins nothing.
        refuse_second_sharding()
        queue = self._run.queue
        if queue is None or not queue.on_trial:
            loader = next(callers(*LOADERS), None)
            queue = self._run.begin_pass(calling_batching(), loader)
            if loader is not None and loader_batching() is None:
                queue.try_batch_sampler(loader._index_sampler)
        yield from queue.draw()

    def __len__(self) -> int:
        if self._run.queue is not None:
            return len(self._run.queue if calling_batching() else self._run.queue.plan)
        ranks = dist.get_world_size() if is_distributed() else 1
        return -(-self._run.pruner.samples // ranks)

    def set_epoch(self, epoch: int) -> None:
        """Does nothing: each plan is shuffled already."""


class ShardedEpochSampler(EpochSampler, DistributedSampler[Any]):
    """Its type tells frameworks that it needs no further sharding."""

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.rank = dist.get_rank()
        self.num_replicas = dist.get_world_size()
