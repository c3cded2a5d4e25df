"""The mixer, for DataLoaders."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, IterableDataset, Sampler

from .. import _convert
from .. import mix as base
from .._loaders import parts_of
from ..mix import Key, MixSettings, OnEnd
from ..pruner import Pruner
from .data import IndexedDataset
from .distributed import choose_transport, is_distributed

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup
    from typing_extensions import Unpack


class Mixer(base.Mixer[Key]):
    """A `billhook.Mixer` that knows DataLoaders and torch.distributed.

    It finds a source's pruner through the loader's sampler. It seeds each pass's shuffle and
    workers from `seed`, the source, the pass and `shard`, so that a resumed run gets the same
    batches. `shard` is the rank, unless several read the same data.

    Once torch.distributed is initialised, all ranks mix together. `group` names other ranks to do
    so, and transport=None keeps this process to itself.
    """

    def __init__(
        self,
        loaders: Mapping[Key, Iterable[Any]],
        weights: Mapping[Key, float] | None = None,
        *,
        on_end: OnEnd | Mapping[Key, OnEnd] = "cycle",
        lengths: Mapping[Key, int | None] | None = None,
        pruners: Mapping[Key, Pruner] | None = None,
        epoch: int | None = None,
        group: ProcessGroup | None = None,
        shard: int | None = None,
        **settings: Unpack[MixSettings],
    ) -> None:
        if shard is None:
            shard = torch.distributed.get_rank() if is_distributed() else 0
        self._shard = _convert.integer("shard", shard)
        found = _find_pruners(loaders) if isinstance(loaders, Mapping) else {}
        pruners = {**found, **(pruners or {})}
        self._own_transport = choose_transport(group, settings)
        super().__init__(
            loaders,
            weights,
            on_end=on_end,
            lengths=lengths,
            pruners=pruners,
            epoch=epoch,
            **settings,
        )

    def state_dict(self) -> dict[str, Any]:
        """As tensors, which torch.load takes with weights_only=True."""
        state = super().state_dict()
        for part in (state, *state["pruners"].values()):
            part["checkpoint"] = torch.as_tensor(part["checkpoint"], device="cpu")
        return state

    @staticmethod
    def _length_of(loader: Iterable[Any]) -> int | None:
        if isinstance(loader, DataLoader) and isinstance(loader.dataset, IterableDataset):
            return None  # at best an estimate, since each worker ends on a batch of its own
        return base.Mixer._length_of(loader)

    @contextmanager
    def _starting(self, name: str, loader: Any, epoch: int) -> Iterator[None]:
        """The host's generators are left as they were."""
        with torch.random.fork_rng(devices=[]), ExitStack() as undo:
            torch.default_generator.manual_seed(self._seed_for(name, epoch))
            undo.enter_context(super()._starting(name, loader, epoch))
            if getattr(loader, "persistent_workers", False) and _takes_epoch(loader.dataset):
                loader._iterator = None  # its workers have copies, which would never be told
            for place, part in enumerate(parts_of(loader)):
                if isinstance(part, DataLoader | Sampler):
                    undo.enter_context(self._own_generator(part, name, epoch, place))
            yield

    @contextmanager
    def _own_generator(self, part: Any, *purpose: object) -> Iterator[None]:
        """Lends a generator that has no past, where a loader or a sampler takes one."""
        given = getattr(part, "generator", False)
        if not isinstance(given, torch.Generator | None):
            yield
            return
        seed = self._seed_for(*purpose, given and given.initial_seed())
        device = given.device if given else torch.get_default_device()
        part.generator = torch.Generator(device).manual_seed(seed)
        try:
            yield
        finally:
            part.generator = given

    def _seed_for(self, *purpose: object) -> int:
        """Saved runs go on from these seeds: they must never change."""
        text = repr((self._seed, self._shard, *purpose))
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest(), "little")


def _takes_epoch(dataset: object) -> bool:
    return any(
        hasattr(part, "set_epoch") and not isinstance(part, IndexedDataset)
        for part in parts_of(dataset)
    )


def _find_pruners(loaders: Mapping[Key, Any]) -> dict[Key, Pruner]:
    return {
        key: pruner
        for key, loader in loaders.items()
        for part in parts_of(loader)
        if isinstance(part, Sampler) and isinstance(pruner := getattr(part, "pruner", None), Pruner)
    }
