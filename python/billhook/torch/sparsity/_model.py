"""A module's parameters and buffers: finding them, each once, and showing them to the engine."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..._library import CData, address
from ...errors import ArgumentError
from ...sparsity import WeightSettings, _tensors
from ...sparsity.settings import NameFilter
from ._names import plain_name


@dataclass(frozen=True, eq=False)
class Slot:
    """Where a module keeps a tensor. Moving or loading a model may put another object there."""

    name: str
    module: nn.Module
    table: dict[str, Any]  # the module's own, of parameters or buffers
    key: str

    @property
    def tensor(self) -> Tensor:
        found: Tensor = self.table[self.key]
        return found


@dataclass(frozen=True, eq=False)
class Weight:
    """One tensor, with several slots if it is tied. It goes by the name of the first."""

    slots: list[Slot]
    dtype: torch.dtype  # at first, which is what the engine goes on seeing

    @property
    def name(self) -> str:
        return self.slots[0].name

    @property
    def tensor(self) -> Tensor:
        return self.slots[0].tensor

    def distinct_slots(self) -> list[Slot]:
        """Tied parameters are mostly one object, but may be several that share their memory."""
        return list({id(slot.tensor): slot for slot in self.slots}.values())

    def stage(self) -> Tensor:
        """Its values as the engine takes them: the tensor itself if it is so, or else a copy."""
        now = self.tensor.dtype
        if torch.promote_types(now, self.dtype) != self.dtype:
            raise ArgumentError(
                f"{self.name!r} has gone from {self.dtype} to {now}, whose values the snapshot "
                f"cannot hold: convert the model before opening the pruner"
            )
        return self.tensor.detach().to("cpu", self.dtype).contiguous()

    def stages_itself(self) -> bool:
        tensor = self.tensor
        return tensor.is_cpu and tensor.dtype == self.dtype and tensor.is_contiguous()

    def take(self, staged: Tensor) -> None:
        for slot in self.distinct_slots():
            slot.tensor.detach().copy_(staged)


def describe(name: str, values: Tensor, *, lend: bool = True) -> CData:
    dtype = str(values.dtype).removeprefix("torch.")
    start = address(values.data_ptr() if lend else 0)
    return _tensors.describe(name, values.shape, dtype, values.element_size(), start)


def find_weights(
    model: nn.Module, name_order: Callable[[str], Any] = lambda _: 0, *, plain: bool = True
) -> list[Weight]:
    """All parameters and lasting buffers. A tied one's names are sorted by `name_order`.

    Names that are not `plain` have the parts that torch.compile and DDP add.
    """
    ties: dict[Hashable, list[Slot]] = {}
    for slot in _slots(model, plain):
        _require_ordinary(slot)
        tensor = slot.tensor
        place = (tensor.device, tensor.data_ptr()) if tensor.numel() else id(tensor)
        tied = ties.setdefault(place, [])
        if tied and _layout(tied[0].tensor) != _layout(tensor):
            raise ArgumentError(
                f"{tied[0].name!r} and {slot.name!r} are different views of the same memory: tie "
                f"weights by using one parameter for both"
            )
        tied.append(slot)
    return [
        Weight(sorted(slots, key=lambda slot: name_order(slot.name)), slots[0].tensor.dtype)
        for slots in ties.values()
    ]


def _slots(model: nn.Module, plain: bool) -> Iterator[Slot]:
    for prefix, module in model.named_modules(remove_duplicate=False):
        for table in (module._parameters, module._buffers):
            for key, tensor in table.items():
                if tensor is not None and key not in module._non_persistent_buffers_set:
                    path = f"{prefix}.{key}" if prefix else key
                    yield Slot(plain_name(model, path) if plain else path, module, table, key)


def _layout(tensor: Tensor) -> object:
    return tensor.dtype, tensor.shape, tensor.stride()


def _require_ordinary(slot: Slot) -> None:
    tensor = slot.tensor
    if nn.parameter.is_lazy(tensor) or tensor.is_meta:
        raise ArgumentError(f"{slot.name!r} has no values yet: initialise the model first")
    if tensor.layout != torch.strided or hasattr(tensor, "__tensor_flatten__"):
        raise ArgumentError(
            f"{slot.name!r} is sparse, sharded or quantised, but weight pruning needs whole, dense "
            f"tensors on each rank"
        )


def choose_by_path(model: nn.Module, settings: WeightSettings) -> tuple[WeightSettings, set[str]]:
    """Settles filters such as "module.head", which the engine's plain names would not match.

    Returns the settings that are left for the engine, and the names of the tensors to leave dense.
    """
    filters = NameFilter(settings)
    ties = [[slot.name for slot in each.slots] for each in find_weights(model, plain=False)]
    paths = "\n".join(path for tie in ties for path in tie)
    plain = {path: plain_name(model, path) for tie in ties for path in tie}
    names = "\n".join(plain.values())
    by_path = [part for part in filters.include + filters.exclude if part in paths]
    if all(part in names for part in by_path):
        return settings, set()
    dense: set[str] = set()
    for tie in ties:
        first = min(map(filters.order, [*tie, *map(plain.__getitem__, tie)]))
        if first != (True, not filters.include):
            dense.update(plain[path] for path in tie)
    idle = [part for part in filters.include + filters.exclude[1:] if part not in paths + names]
    left = settings.copy()
    left["include"] = [part for part in filters.include if part in idle] or None
    left["exclude"] = [part for part in filters.exclude if part in idle]
    return left, dense
