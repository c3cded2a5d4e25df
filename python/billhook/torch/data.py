"""What goes into a DataLoader. The dataset and the collate function hold no engine, so that workers
can have them; the sampler stays in the main process."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch.utils.data import Dataset, IterableDataset, Sampler

from ..errors import OrderError
from ..pruner import Plan, Pruner

T_co = TypeVar("T_co", covariant=True)


class MapDataset(Protocol[T_co]):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> T_co: ...


class IndexedDataset(Dataset[tuple[int, T_co]]):
    """Gives (id, sample), so that each batch carries its own ids: `for ids, batch in loader`.

    An id is a position in the wrapped dataset. Its public attributes can be read through this one.
    """

    def __init__(self, dataset: MapDataset[T_co]) -> None:
        if isinstance(dataset, IterableDataset) or not (
            hasattr(dataset, "__len__") and hasattr(dataset, "__getitem__")
        ):
            raise TypeError(
                f"pruning needs a map-style dataset, with a length and samples by index, "
                f"not {type(dataset).__name__}"
            )
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> tuple[int, T_co]:
        return index, self.dataset[index]

    def __getitems__(self, indices: list[int]) -> "list[tuple[int, T_co]] | _Fetched":
        fetch = getattr(self.dataset, "__getitems__", None)
        samples = fetch(indices) if fetch else [self.dataset[index] for index in indices]
        if isinstance(samples, list) and len(samples) == len(indices):
            return list(zip(indices, samples, strict=True))
        return _Fetched(indices, samples)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dataset":
            raise AttributeError(name)
        return getattr(self.dataset, name)


class _Fetched:
    """A batch that the dataset has put together itself. `Collate` passes it on as it is."""

    def __init__(self, ids: list[int], batch: Any) -> None:
        self.ids = ids
        self.batch = batch

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> tuple[int, Any]:
        if len(self.batch) != len(self.ids):
            raise TypeError(
                "this dataset fetches whole batches: use collate_fn=pruner.collate(...)"
            )
        return self.ids[index], self.batch[index]


class Collate(Generic[T_co]):
    """Wraps a collate function for an `IndexedDataset`: it sees the samples without their ids."""

    def __init__(self, collate_fn: Callable[[list[Any]], T_co]) -> None:
        self.collate_fn = collate_fn

    def __call__(self, pairs: Sequence[tuple[int, Any]] | _Fetched) -> tuple[torch.Tensor, T_co]:
        if isinstance(pairs, _Fetched):
            ids, samples = pairs.ids, pairs.batch
        else:
            ids, samples = [index for index, _ in pairs], [sample for _, sample in pairs]
        return torch.tensor(ids, dtype=torch.int64, device="cpu"), self.collate_fn(samples)


class PlanSampler(Sampler[int]):
    """This shard's part of the current plan. Iterating and measuring it move nothing.

    Asked before the first plan or right after a load, it has the coming epoch planned, which is
    collective; `Pruner.epochs` then starts with that plan.
    """

    def __init__(self, pruner: Pruner) -> None:
        self.pruner = pruner

    def __len__(self) -> int:
        return len(self.pruner._coming_plan() or ())

    def __iter__(self) -> Iterator[int]:
        return _PlanIterator(self.pruner, self.pruner._coming_plan())

    def set_epoch(self, epoch: int) -> None:
        """Does nothing, for loops written for DistributedSampler: the pruner knows the epoch."""


class _PlanIterator(Iterator[int]):
    """Has the two methods that StatefulDataLoader looks for, which would otherwise skip ahead.

    The loader takes this state at every prefetch. The place to resume is the pruner's cursor, so
    the state only serves to notice a pruner that has not been loaded.
    """

    _CHUNK = 4096  # ids become Python integers this many at a time

    def __init__(self, pruner: Pruner, plan: Plan | None) -> None:
        self._pruner = pruner
        self._plan = plan
        self._seek(0)

    def _seek(self, position: int) -> None:
        self._ids: Iterator[int] = iter(())
        if self._plan:
            ids = self._plan.ids
            firsts = range(position, len(ids), self._CHUNK)
            self._ids = chain.from_iterable(ids[i : i + self._CHUNK].tolist() for i in firsts)

    def __next__(self) -> int:
        return next(self._ids)

    def state_dict(self) -> dict[str, int]:
        return {"spent": self._pruner.stats.spent}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        require_loaded(self._pruner, state)
        if self._plan:
            self._seek(-((self._plan.start - self._pruner.stats.cursor) // self._pruner.shards))


def require_loaded(pruner: Pruner, loader_state: Mapping[str, int]) -> None:
    if (spent := pruner.stats.spent) < loader_state["spent"]:
        raise OrderError(
            f"the loader was saved after {loader_state['spent']} samples, but the pruner is at "
            f"{spent}: save and load the pruner's state_dict as well"
        )
