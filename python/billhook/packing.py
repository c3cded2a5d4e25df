"""Balanced batches, on NumPy arrays."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert
from ._handle import Handle
from ._library import CData, enum, filled, pointer, struct
from .errors import ArgumentError

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Limit: TypeAlias = int | Mapping[Any, int]


class PackSettings(TypedDict, total=False):
    """How to pack. See bh_pack_config in billhook/pack.h."""

    max_tokens: Limit | None  # in a pack: one number, or one for each group; else use `search`
    max_tiles: Limit | None  # likewise; no limit by default
    groups: ArrayLike | None  # each sample's source, by name or number; no pack mixes them
    parts: int  # packs for each rank in each step, under sequence parallelism
    method: Literal["tight", "isf", "padded"]
    order: Literal["group_random", "random", "length_group"]
    batch_size: int | None  # for "padded" alone
    seed: int | None


class Pack(NamedTuple):
    ids: NDArray[np.int64]
    weights: NDArray[np.float32]


class Limits(NamedTuple):
    """What a search found: numbers, or with groups, a dict of them by group."""

    max_tokens: Limit
    max_tiles: Limit  # 0 for text


@dataclass(frozen=True, eq=False)
class Packing:
    """One epoch's schedule, for all ranks. See bh_packing in billhook/pack.h."""

    ids: NDArray[np.int64]  # by step, then by rank, then by part
    weights: NDArray[np.float32]  # aligned with the ids; 1 without a pruner
    offsets: NDArray[np.int64]  # into the ids: where each slot's pack begins, and then the end
    ranks: int
    parts: int

    samples: int
    steps: int
    first_step: int  # those before it were done before a resume
    packs: int
    empty_slots: int  # only if there are too few samples to go round
    oversize: int  # samples that exceed a limit by themselves, each in a pack of its own
    lower_bound: int  # on the number of packs
    mean_batch: float
    pad_ratio: float
    tile_dist_ratio: float
    token_dist_ratio: float
    digest: int
    peak_memory_bytes: int

    def __len__(self) -> int:
        """The steps that are left to take."""
        return self.steps - self.first_step

    def pack(self, step: int, rank: int = 0, part: int = 0) -> Pack:
        for name, value, count in [
            ("step", step, self.steps),
            ("rank", rank, self.ranks),
            ("part", part, self.parts),
        ]:
            _convert.integer(name, value, range(count))
        slot = (step * self.ranks + rank) * self.parts + part
        span = slice(self.offsets[slot], self.offsets[slot + 1])
        return Pack(self.ids[span], self.weights[span])

    def of_rank(self, rank: int = 0, part: int = 0) -> Iterator[Pack]:
        """The rank's pack in each step that is left."""
        return (self.pack(step, rank, part) for step in range(self.first_step, self.steps))

    @cached_property
    def step_offsets(self) -> NDArray[np.int64]:
        """Where each step begins, and then the end. The differences are the steps' samples."""
        return self.offsets[:: self.ranks * self.parts].copy()


class Packer:
    """Packs samples of unequal length so that ranks neither pad nor wait for each other.

        packer = billhook.Packer(lengths, max_tokens=4096, ranks=8)
        for ids, _ in packer.pack(epoch).of_rank(rank):
            train_step(ids)

    `tokens` and `tiles` have a whole number for each sample; for the rest see `PackSettings`. Every
    rank works out the same schedule by itself. To pack a pruner's plan, see `Pruner.pack`.
    """

    def __init__(
        self,
        tokens: ArrayLike,
        tiles: ArrayLike | None = None,
        *,
        ranks: int = 1,
        **settings: Unpack[PackSettings],
    ) -> None:
        for name in settings.keys() - PackSettings.__annotations__.keys():
            raise TypeError(f"there is no setting {name!r} for packing")
        self.ranks = _convert.integer("ranks", ranks, range(1, _convert.INT32.stop))
        self.parts = _convert.integer(
            "parts", settings.get("parts", 1), range(1, _convert.INT32.stop)
        )
        methods, orders = enum("bh_pack_method", "BH_PACK_"), enum("bh_pack_order", "BH_ORDER_")
        config: dict[str, object] = {
            "ranks": self.ranks,
            "parts": self.parts,
            "method": _choice("method", settings.get("method", "tight"), methods),
            "order": _choice("order", settings.get("order", "group_random"), orders),
            "batch_size": _convert.integer("batch_size", settings.get("batch_size") or 0),
            "seed": _convert.integer("seed", settings.get("seed") or 0, _convert.UINT64),
        }
        arrays = {"tokens": _lengths("tokens", tokens)}
        self.samples = config["samples"] = len(arrays["tokens"])
        if tiles is not None:
            arrays["tiles"] = _lengths("tiles", tiles)
        self._groups: list[Hashable] = []
        if (groups := settings.get("groups")) is not None:
            self._groups, arrays["groups"] = _number(_column("groups", groups))
            config["group_count"] = len(self._groups)
            names = [str(group).encode(errors="replace") for group in self._groups]
            config["group_names"] = names
        for name, values in arrays.items():
            if len(values) != self.samples:
                raise ArgumentError(
                    f"tokens has {self.samples} values, but {name} has {len(values)}"
                )

        for name in "max_tokens", "max_tiles":
            limit = settings.get(name)
            if isinstance(limit, Mapping):
                arrays[f"group_{name}"] = self._by_group(name, limit)
            elif limit is not None:
                config[name] = _convert.integer(name, limit)
        self._handle = Handle("packer", "packer")
        self._handle.open(filled(struct("bh_pack_config"), config | arrays))

    def _by_group(self, name: str, limits: Mapping[Any, int]) -> NDArray[np.int64]:
        for group in limits.keys() - set(self._groups):
            raise ArgumentError(f"{name} names the group {group!r}, which no sample is in")
        for group in self._groups:
            if name == "max_tokens" and group not in limits:
                raise ArgumentError(f"max_tokens lacks the group {group!r}")
        found = [_convert.integer(name, limits.get(group, 0)) for group in self._groups]
        return np.array(found, np.int64)

    def close(self) -> None:
        """Frees the engine now, and not when the packer is collected."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a packer cannot be pickled or copied: open another with the same settings")

    def pack(self, epoch: int = 1, ids: ArrayLike | None = None) -> Packing:
        """Packs all samples, or those in `ids`. Each epoch has other packs and another order."""
        chosen = None if ids is None else _convert.indices("ids", ids)
        which = pointer(chosen), 0 if chosen is None else len(chosen)
        made = struct("bh_packing")
        with self._handle.locked():
            self._handle.call("bh_packer_pack", _convert.integer("epoch", epoch), *which, made)
            return self._copy_out(made)

    def search(self, batch: int, *, context: int | None = None) -> Limits:
        """Finds the most even limits with a mean batch from `batch` to `batch` + 1, and keeps them.

        The limit on tokens is at most `context`. If there are no such limits, it says why.
        """
        found = np.zeros((2, max(len(self._groups), 1)), np.int64)
        self._handle.call(
            "bh_packer_search",
            _convert.integer("batch", batch),
            _convert.integer("context", context or 0),
            *map(pointer, found),
        )
        if not self._groups:
            return Limits(*found[:, 0].tolist())
        return Limits(*(dict(zip(self._groups, row, strict=True)) for row in found.tolist()))

    def _pack_plan(self, pruner: Handle) -> Packing:
        made = struct("bh_packing")
        with self._handle.locked() as handle:
            pruner.call("bh_pruner_pack", handle, made)
            return self._copy_out(made)

    def _copy_out(self, made: CData) -> Packing:
        ids, weights = np.empty(made.samples, np.int64), np.empty(made.samples, np.float32)
        offsets = np.empty(made.steps * self.ranks * self.parts + 1, np.int64)
        self._handle.call("bh_packer_read", 0, len(ids), pointer(ids), pointer(weights))
        self._handle.call("bh_packer_offsets", 0, len(offsets), pointer(offsets))
        summary = {name: getattr(made, name) for name in dir(made) if name != "size"}
        return Packing(ids, weights, offsets, self.ranks, self.parts, **summary)


def _choice(name: str, value: str, codes: Mapping[str, int]) -> int:
    if value not in codes:
        raise ArgumentError(f"{name} must be one of {', '.join(codes)}, not {value!r}")
    return codes[value]


def _column(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        found = _convert.array(values)
    except ValueError:
        raise ArgumentError(f"{name} must have one value for each sample, not a sequence") from None
    if found.ndim != 1:
        raise ArgumentError(f"{name} must have one dimension, not the shape {found.shape}")
    return found


def _number(groups: NDArray[Any]) -> tuple[list[Hashable], NDArray[np.int64]]:
    """The distinct groups in sorted order, and each sample's place among them."""
    for sample in np.flatnonzero(groups != groups)[:1]:
        raise ArgumentError(f"the group of sample {sample} is missing")
    try:
        names, places = np.unique(groups, return_inverse=True)
    except TypeError:
        raise ArgumentError("groups must be all names or all numbers, with none missing") from None
    return names.tolist(), places.astype(np.int64, copy=False)


def _lengths(name: str, values: ArrayLike) -> NDArray[np.int64]:
    """Whole floats pass, since a table with a gap has them. The engine checks the range."""
    found = _column(name, values)
    if found.dtype.kind == "i" or (found.dtype.kind == "u" and found.itemsize < 8):
        return found.astype(np.int64, copy=False)
    if found.dtype.kind in "fu":
        whole = (found == np.floor(found)) & (np.abs(found) < np.float64(2**63))
    else:  # NumPy has made text of a whole list if one item is text
        found = np.array(values, object)
        whole = np.array([_is_whole(value) for value in found], bool)
    for sample in np.flatnonzero(~whole)[:1]:
        value = found[sample : sample + 1].tolist()[0]
        raise ArgumentError(f"the {name} of sample {sample} must be a length, not {value!r}")
    return found.astype(np.int64)


def _is_whole(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        return False
    return bool(-(2**63) < value < 2**63 and value % 1 == 0)
