"""Processes that each hold the whole model, of which only the first touches files."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import torch.distributed as dist

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

T = TypeVar("T")


class Ranks:
    def __init__(self, group: ProcessGroup | None) -> None:
        self._group = group
        self.rank = 0 if group is None else group.rank()

    def first(self, work: Callable[[], T]) -> T:
        """Collective. Rank 0 does the work, and every rank gets its result or its exception."""
        if self._group is None:
            return work()
        outcome: list[Any] = [None, None]
        if self.rank == 0:
            try:
                outcome[0] = work()
            except Exception as error:
                outcome[1] = error
        dist.broadcast_object_list(outcome, group=self._group, group_src=0)
        result: T = outcome[0]
        if outcome[1] is not None:
            raise outcome[1]
        return result

    def gather(self, value: T) -> list[T]:
        """Collective."""
        values = [value]
        if self._group is not None:
            values *= self._group.size()
            dist.all_gather_object(values, value, group=self._group)
        return values


def print_once(message: str) -> None:
    """Once for the whole job."""
    if not (dist.is_available() and dist.is_initialized()) or dist.get_rank() == 0:
        print(f"billhook: {message}", file=sys.stderr)
