"""The four methods, each as a wrapper around a dataset."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, Subset

from ..errors import ArgumentError, OrderError
from ..pruner import Pruner
from ..settings import Settings
from ..torch.data import SAMPLES_TO_CHECK, IndexedDataset, MapDataset
from ..torch.distributed import is_distributed
from ._id_queue import PlannedId, refuse_reordering
from ._run import EpochSampler, Run, ShardedEpochSampler

if TYPE_CHECKING:
    from typing_extensions import Unpack

T_co = TypeVar("T_co", covariant=True)


class InfoBatch(Dataset[T_co]):
    """Qin et al., "InfoBatch: Lossless Training Speed Up by Unbiased Dynamic Data Pruning".

    Give the loader `sampler`, and pass each batch's losses to `update`, once and in order. Further
    keywords, such as `seed` and `event_log`, are a pruner's `Settings`.
    """

    _run: Run | None = None
    _unchecked = SAMPLES_TO_CHECK

    def __init__(
        self,
        dataset: MapDataset[T_co],
        num_epochs: int,
        prune_ratio: float = 0.5,
        delta: float = 0.875,
        **settings: Unpack[Settings],
    ) -> None:
        params = {"ratio": prune_ratio, "delta": delta}
        self._open(dataset, num_epochs, "infobatch", params, settings)

    def _open(
        self,
        dataset: MapDataset[T_co],
        epochs: int,
        policy: str,
        params: Mapping[str, float],
        settings: Settings,
        extra_ratio: float = 0,
    ) -> None:
        for name in ("params", "save", "shard", "shards"):
            if name in settings:
                raise ArgumentError(f"billhook.compat has no {name!r}: use billhook.torch.Pruner")
        self._run = Run(dataset, policy, epochs, extra_ratio, {**settings, "params": params})
        self._whole = len(dataset)
        self.dataset = dataset
        self.num_epochs = epochs
        self.keep_ratio = 1 - params.get("ratio", 0)
        self.delta = params.get("delta", 1)

    # ---- As a dataset ----------------------------------------------------------------------------

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> T_co:
        return self.dataset[index]

    def __getitems__(self, indices: list[int]) -> list[T_co]:
        samples = [self[int(index) if isinstance(index, PlannedId) else index] for index in indices]
        if self._unchecked > 0 and len(samples) > 1 and isinstance(indices[0], PlannedId):
            self._unchecked -= len(samples)
            refuse_reordering(samples)
        return samples

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "dataset":
            raise AttributeError(name)
        return getattr(self.dataset, name)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_run": None}  # a spawned worker needs only the samples

    # ---- Training --------------------------------------------------------------------------------

    @property
    def _own_run(self) -> Run:
        if self._run is None:
            raise TypeError("a pickled or copied dataset gives samples, but cannot prune")
        return self._run

    @property
    def sampler(self) -> EpochSampler:
        """For the DataLoader. Under torch.distributed it is sharded already."""
        return (
            ShardedEpochSampler(self._own_run) if is_distributed() else EpochSampler(self._own_run)
        )

    def update(self, values: Tensor) -> Tensor:
        """Records the next batch's losses, one per sample, and returns their weighted mean."""
        if not isinstance(values, Tensor) or not values.is_floating_point():
            found = values.dtype if isinstance(values, Tensor) else type(values).__name__
            raise TypeError(f"the losses must be a floating-point tensor, not {found}")
        if values.ndim != 1 or len(values) == 0:
            raise ArgumentError(
                f"update needs one loss per sample (reduction='none'), "
                f"not the shape {tuple(values.shape)}"
            )
        queue = self._own_run.queue
        if queue is None:
            if torch.is_grad_enabled():
                raise OrderError("nothing is pruned until the loader has sampler=dataset.sampler")
            return values.mean()
        weights = queue.record(values)
        return values.mean() if weights is None else (values * weights).mean()

    # ---- Where the run stands --------------------------------------------------------------------

    @property
    def scores(self) -> Tensor:
        """Each sample's latest loss, or NaN. Those of other ranks arrive with the next epoch."""
        return torch.from_numpy(self._own_run.scores())

    @property
    def weights(self) -> Tensor:
        """This rank's weights in the latest epoch, by sample, and 1 for the other samples."""
        weights = np.ones(len(self), np.float32)
        if queue := self._own_run.queue:
            weights[queue.plan.ids] = queue.plan.weights
        return torch.from_numpy(weights)

    @property
    def num_pruned_samples(self) -> int:
        return self._own_run.pruned + self._own_run.planned_epochs * (self._whole - len(self))

    @property
    def iterations(self) -> int:
        """How many epochs have begun."""
        return self._own_run.planned_epochs

    @property
    def stop_prune(self) -> float:
        return self.num_epochs * self.delta

    def mean_score(self) -> Tensor:
        return self.scores.nanmean()

    def get_weights(self, indexes: Any) -> Tensor:
        return self.weights[indexes]

    def get_pruned_count(self) -> int:
        return self.num_pruned_samples

    def get_saved_ratio(self) -> float:
        return self.num_pruned_samples / (self._whole * self.num_epochs)


class SeTa(InfoBatch[T_co]):
    """Zhou et al., "Scale Efficient Training for Large Datasets"."""

    def __init__(
        self,
        dataset: MapDataset[T_co],
        num_epochs: int,
        prune_ratio: float = 0.0,
        num_group: int = 10,
        window_scale: float = 0.5,
        delta: float = 0.875,
        **settings: Unpack[Settings],
    ) -> None:
        params = {"ratio": prune_ratio, "groups": num_group, "window": window_scale, "delta": delta}
        self._open(dataset, num_epochs, "seta", params, settings, extra_ratio=prune_ratio)
        self.num_group = num_group
        self.window_scale = window_scale


class RePB(InfoBatch[T_co]):
    """The method of "Pruning within a Batch and Rescaling over Epochs", in batches of `alpha`."""

    def __init__(
        self,
        dataset: MapDataset[T_co],
        num_epochs: int,
        prune_ratio: float = 0.5,
        alpha: int = 128,
        **settings: Unpack[Settings],
    ) -> None:
        self._open(dataset, num_epochs, "repb", {"ratio": prune_ratio, "batch": alpha}, settings)


class Static(InfoBatch[T_co]):
    """A fixed random part of the dataset. Lengths and indices are those of the part."""

    def __init__(
        self,
        dataset: MapDataset[T_co],
        num_epoch: int,
        prune_ratio: float = 0.5,
        **settings: Unpack[Settings],
    ) -> None:
        whole, seed = len(IndexedDataset(dataset)), settings.get("seed")
        with Pruner(whole, "static", epochs=1, params={"ratio": prune_ratio}, seed=seed) as chooser:
            plan = chooser.plan()
        assert plan is not None
        part = Subset(cast("Dataset[T_co]", dataset), np.sort(plan.ids).tolist())
        self._open(part, num_epoch, "full", {}, settings)
        self._whole = whole


_METHODS: dict[str, tuple[type[InfoBatch[Any]], tuple[str, ...]]] = {
    "InfoBatch": (InfoBatch, ("epochs", "prune_ratio", "delta")),
    "SeTa": (SeTa, ("epochs", "prune_ratio", "num_group", "window_scale", "delta")),
    "RePB": (RePB, ("epochs", "prune_ratio", "alpha")),
    "Static": (Static, ("epochs", "prune_ratio")),
}


def prune(dataset: MapDataset[T_co], args: Any, **settings: Unpack[Settings]) -> InfoBatch[T_co]:
    """Wraps the dataset in the method that `args.prune_type` names; None or "none" prunes nothing.

    `args` is a namespace or a dict, with `epochs` and that method's arguments.
    """

    def argument(name: str) -> Any:
        try:
            return args[name] if isinstance(args, Mapping) else getattr(args, name)
        except (KeyError, AttributeError):
            raise ArgumentError(f"args has no {name!r}") from None

    kind = argument("prune_type")
    if str(kind).lower() == "none":
        return InfoBatch(dataset, argument("epochs"), 0, 0, **settings)
    if kind not in _METHODS:
        spellings = {name.lower(): name for name in _METHODS}
        near = difflib.get_close_matches(str(kind).lower(), spellings, n=1)
        advice = f"did you mean {spellings[near[0]]!r}?" if near else f"use {', '.join(_METHODS)}"
        raise ArgumentError(f"there is no prune_type {kind!r} ({advice})")
    method, names = _METHODS[kind]
    return method(dataset, *map(argument, names), **settings)
