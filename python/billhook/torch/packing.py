"""Balanced batches for a DataLoader, and the count that keeps a mean true under DDP."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sized
from typing import TYPE_CHECKING

import torch
import torch.distributed as dist
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Sampler

from .. import _convert
from ..errors import ArgumentError, OrderError
from ..packing import Packer, Packing, PackSettings
from ..pruner import Pruner
from ._callers import refuse_second_sharding
from .data import require_loaded
from .distributed import is_distributed

if TYPE_CHECKING:
    from typing_extensions import Unpack


class PackSampler(Sampler[list[int]]):
    """A batch sampler that gives this shard's pack in each step. It is sharded already.

        sampler = PackSampler(lengths, max_tokens=4096, pruner=pruner)
        loader = DataLoader(
            pruner.dataset, batch_sampler=sampler, collate_fn=pruner.collate(PackCollate())
        )

    With a pruner, the rest of its run is packed, and it knows the epoch, the shards, the default
    seed and where to resume. Without one, call `set_epoch`; the shards are those of
    torch.distributed unless they are given. With `parts`, that many neighbouring shards form one
    rank.

    Iterating and measuring it move nothing. A pack is empty if there are too few samples to go
    round, and the step must be taken all the same.
    """

    def __init__(
        self,
        tokens: ArrayLike,
        tiles: ArrayLike | None = None,
        *,
        pruner: Pruner | None = None,
        shard: int | None = None,
        shards: int | None = None,
        **settings: Unpack[PackSettings],
    ) -> None:
        shard, shards = _find_shard(pruner, shard, shards)
        parts = _convert.integer("parts", settings.get("parts", 1))
        if parts < 1 or shards % parts:
            raise ArgumentError(f"{shards} shards cannot form ranks of {parts} parts")
        if pruner is not None and settings.get("seed") is None:
            settings["seed"] = pruner._seed
        self.packer = Packer(tokens, tiles, ranks=shards // parts, **settings)
        self.pruner = pruner
        self._tokens = tokens
        self._place = divmod(shard, parts)
        self._epoch, self._first_step = 1, 0
        self._packing: Packing | None = None
        if pruner is not None:
            if self.packer.samples != pruner.samples:
                raise ArgumentError(
                    f"there are {self.packer.samples} lengths for the pruner's {pruner.samples} "
                    f"samples"
                )
            pruner._packer, pruner._packing = self.packer, None

    def set_epoch(self, epoch: int, *, first_step: int = 0) -> None:
        """Picks the epoch. To resume in one, give the steps that were trained, not those fetched.

        With a pruner it does nothing, for loops written for DistributedSampler.
        """
        if self.pruner is not None and first_step:
            raise ArgumentError("the pruner's cursor says where to resume: load its state instead")
        self._first_step = _convert.integer("first_step", first_step, range(_convert.INT64.stop))
        if epoch != self._epoch:
            self._epoch, self._packing = epoch, None

    @property
    def packing(self) -> Packing | None:
        """The current epoch's schedule; None once the pruner's run is done.

        Before the first plan or right after a load it has the epoch planned, which is collective.
        """
        if self.pruner is None:
            if self._packing is None:
                self._packing = self.packer.pack(self._epoch)
            if self._first_step > self._packing.steps:
                raise OrderError(
                    f"cannot resume after {self._first_step} steps: epoch {self._epoch} has "
                    f"{self._packing.steps}"
                )
            return self._packing
        if self.pruner._coming_plan() is not None and self.pruner.current_packing is None:
            self.pruner.pack(self.packer)
        return self.pruner.current_packing

    def __len__(self) -> int:
        return len(self.packing or ()) - self._first_step

    def __iter__(self) -> Iterator[list[int]]:
        if self.packer.ranks * self.packer.parts > 1:
            refuse_second_sharding()
        if isinstance(self._tokens, Sized) and len(self._tokens) > self.packer.samples:
            raise OrderError(
                f"there were {self.packer.samples} lengths when the sampler was made, and now are "
                f"{len(self._tokens)}: make a new sampler, or the new samples are never packed"
            )
        packing = self.packing
        if packing is None:
            return iter(())
        if self.pruner is None:
            return _packs(packing, self._first_step, self._place)
        return _PlannedPacks(self.pruner, packing, self._place)


def _find_shard(pruner: Pruner | None, shard: int | None, shards: int | None) -> tuple[int, int]:
    if shard is None and shards is None:
        if pruner is not None:
            return pruner.shard, pruner.shards
        return (dist.get_rank(), dist.get_world_size()) if is_distributed() else (0, 1)
    if pruner is not None:
        raise ArgumentError("with a pruner, it is the pruner that takes shard and shards")
    if shard is None or shards is None:
        raise ArgumentError("give both shard and shards, or neither")
    shards = _convert.integer("shards", shards, range(1, _convert.INT32.stop))
    return _convert.integer("shard", shard, range(shards)), shards


def _packs(packing: Packing, first_step: int, place: tuple[int, int]) -> Iterator[list[int]]:
    return (packing.pack(step, *place).ids.tolist() for step in range(first_step, packing.steps))


class _PlannedPacks(Iterator[list[int]]):
    """Like PlanSampler's iterator, it keeps StatefulDataLoader from skipping past the cursor."""

    def __init__(self, pruner: Pruner, packing: Packing, place: tuple[int, int]) -> None:
        self._pruner, self._packing, self._place = pruner, packing, place
        self._packs = _packs(packing, packing.first_step, place)

    def __next__(self) -> list[int]:
        return next(self._packs)

    def state_dict(self) -> dict[str, int]:
        return {"spent": self._pruner.stats.spent}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        require_loaded(self._pruner, state)
        self._packs = _packs(self._packing, self._pruner._packed_step(), self._place)


def mean_count(count: int | Tensor, group: dist.ProcessGroup | None = None) -> Tensor:
    """Collective. The mean over ranks of a step's count of tokens or samples: what to divide by.

    DDP averages the ranks' gradients. If each divided its summed loss by its own count, a token
    would weigh more on a rank that has fewer. Under accumulation, give the whole step's count.
    """
    total = torch.as_tensor(count).to(torch.float32, copy=True)
    if total.ndim != 0:
        raise ArgumentError(f"count must be one number, not of the shape {tuple(total.shape)}")
    if not is_distributed():
        return total.clamp(min=1)
    if total.is_cpu and "cpu:" not in dist.get_backend_config(group):
        total = total.cuda()
    dist.all_reduce(total, group=group)
    return total.clamp(min=1) / dist.get_world_size(group)
