"""Pairs losses that carry no ids with the ids that a sampler gave out.

The nth loss belongs to the nth id, as long as every batch is reported once. A loader keeps a steady
lead over the loop, so a lead that grows betrays a lost batch, and one that shrinks a foreign one. A
batch lost before the first report, or after the last draw, shows only in the epoch's balance.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .._engine import warn
from ..pruner import Plan

_LOST = "an update was skipped, or the loader is sharded a second time"
_FOREIGN = "update was called for a batch that the sampler did not give"


class Ledger:
    """One pass over this shard's part of a plan."""

    def __init__(self, plan: Plan, proven_lead: int | None) -> None:
        self.plan = plan
        self.proven_lead = proven_lead  # that of the latest epoch that balanced
        self.drawn = 0
        self.reported = 0
        self._fetched = 0  # samples read in this process, in the plan's order
        self._lead: int | None = None
        self._batch_size = 0
        self._doubted = False
        self._said: set[str] = set()
        self._weights = torch.from_numpy(plan.weights)
        self._losses = torch.empty(len(plan), dtype=torch.float32, device="cpu")

    @property
    def exhausted(self) -> bool:
        return self.drawn == len(self.plan)

    def draw(self) -> Iterator[int]:
        for index in self.plan.ids:
            self.drawn += 1
            yield int(index)

    def note_fetch(self, index: int) -> None:
        if self._fetched < self.drawn and index == self.plan.ids[self._fetched]:
            self._fetched += 1

    def record(self, losses: Tensor) -> Tensor | None:
        """The batch's weights, or None if it is not known which samples these are."""
        if not torch.is_grad_enabled():
            self._say("update was called without gradients, as in validation: it scores nothing")
            return None
        if self._doubted or not self._accept(len(losses)):
            return None
        if self._losses.device != losses.device:
            self._losses = self._losses.to(losses.device)
            self._weights = self._weights.to(losses.device)
        batch = slice(self.reported, self.reported + len(losses))
        self._losses[batch] = losses.detach()
        self.reported = batch.stop
        return self._weights[batch]

    def trusted(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The ids and losses that would be kept if the epoch ended now."""
        count = self.reported if self._lead == 0 or self._holds() else 0
        return self.plan.ids[:count], self._losses[:count].cpu().numpy()

    def close(self) -> None:
        if self._balanced() and not self._doubted:
            self.proven_lead = self._lead
        elif not self._doubted and self._lead != 0 and not self._holds():
            self._doubt(
                f"the sampler gave {self.drawn} samples and update got {self.reported} losses: "
                f"the loop ended early, {_LOST}"
            )

    def _accept(self, count: int) -> bool:
        lead = self.drawn - self.reported - count
        if lead < 0 and not self._lead:
            self._say(f"{_FOREIGN}: it scores nothing")
            return False
        if self._lead is None:
            self._lead, self._batch_size = lead, count
        if lead > self._lead:
            self._doubt(_LOST)
        elif 0 < self._fetched < self.reported + count and lead >= 0:
            self._doubt("the loader does not keep the sampler's order, or is sharded a second time")
        elif lead < self._lead and not self._may_be_draining(count, lead):
            self._doubt(f"{_FOREIGN}, or the loader is sharded a second time")
        return not self._doubted

    def _may_be_draining(self, count: int, lead: int) -> bool:
        return self.exhausted and (lead == 0 or (lead > 0 and count == self._batch_size))

    def _balanced(self) -> bool:
        # Less than a batch may be left over, which is what drop_last does.
        return self.exhausted and self.drawn - self.reported < self._batch_size

    def _holds(self) -> bool:
        steady = not self.exhausted and self._lead is not None and self._lead == self.proven_lead
        return not self._doubted and (self._balanced() or steady)

    def _doubt(self, cause: str) -> None:
        self._doubted = True
        lost = "the rest of its losses" if self._lead == 0 else "its losses"
        self._say(f"{cause}. So {lost} cannot be matched to samples, and are not kept")

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            warn(f"epoch {self.plan.epoch}: {message}")
