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
from ..torch.distributed import is_distributed
from ._ledger import Ledger

_ENDLESS = 1_000_000  # epochs


class Run:
    def __init__(
        self, samples: int, policy: str, epochs: int, overtime_ratio: float, settings: Settings
    ) -> None:
        self._ids = range(samples)
        self._policy = policy
        self._epochs = epochs
        self._overtime_ratio = overtime_ratio
        self._settings = settings
        # This one checks the arguments. The process group may not exist until the first epoch.
        alone: Settings = {**settings, "transport": None, "event_log": None, "on_event": None}
        self.pruner = Pruner(self._ids, policy, epochs=epochs, **alone)
        self.ledger: Ledger | None = None
        self.planned_epochs = 0
        self.pruned = 0

    def begin_pass(self) -> Ledger:
        """Collective. A pass that was only peeked into, as by next(iter(loader)), is repeated."""
        last = self.ledger
        if last is None:
            self.pruner = Pruner(self._ids, self._policy, epochs=self._epochs, **self._settings)
            self.ledger = Ledger(self._plan(), None)
        elif last.reported == 0 and not last.exhausted:
            self.ledger = Ledger(last.plan, last.proven_lead)
        else:
            last.close()
            ids, losses = last.trusted()
            if len(ids):
                self.pruner.observe(ids, losses, advance=False)
            # The ranks must agree on the cursor, whatever each of them could keep.
            self.pruner.advance(last.plan.kept - self.pruner.stats.cursor)
            self.ledger = Ledger(self._plan(), last.proven_lead)
        return self.ledger

    def scores(self) -> NDArray[np.float32]:
        scores = self.pruner.scores()
        if self.ledger is not None:
            ids, losses = self.ledger.trusted()
            scores[ids] = np.where(np.isfinite(losses), losses, np.nan)
        return scores

    def _plan(self) -> Plan:
        while (plan := self.pruner.plan()) is None:
            self._go_into_overtime()
        self.planned_epochs += 1
        self.pruned += len(self._ids) - plan.kept
        return plan

    def _go_into_overtime(self) -> None:
        """A loop may run more epochs than it declared. Scores decide nothing in those."""
        scores = self.pruner.scores()
        settings: Settings = {**self._settings, "params": {"ratio": self._overtime_ratio}}
        self.pruner = Pruner(self._ids, "random", epochs=_ENDLESS, **settings)
        known = np.flatnonzero(~np.isnan(scores))
        self.pruner.score(known, scores[known])


class EpochSampler(Sampler[int]):
    """Each pass over it is an epoch. Its length is the latest epoch's, and at first a full one's,
    which is what loops size their schedules by."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __iter__(self) -> Iterator[int]:
        yield from self._run.begin_pass().draw()  # a generator, so an unused one begins nothing

    def __len__(self) -> int:
        if self._run.ledger is not None:
            return len(self._run.ledger.plan)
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
