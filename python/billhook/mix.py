"""Mixing sources by weight."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _loaders
from ._convert import StrPath
from ._handle import EventCallback
from ._library import CData, enum, lib, pointer, struct
from ._runner import Runner
from .errors import ArgumentError, CheckpointError, OrderError
from .pruner import Pruner
from .settings import OnError, config_fields
from .transport import Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack

Key = TypeVar("Key", bound=Hashable)
OnEnd = Literal["cycle", "drop", "stop"]


class MixSettings(TypedDict, total=False):
    """The settings of `Mixer`. None means the default. See bh_mixer_config in billhook/mix.h."""

    steps: int | None
    """The most steps that the run takes."""
    seed: int | None
    policy: StrPath | None
    """A script that sets the weights: "temperature", or the path of a .lua file."""
    policy_source: str | None
    params: Mapping[str, object] | None
    interval: int | None
    """Steps from one run of the script to the next. Default: 100."""
    keep_on_error: bool | None
    """If the running script fails, warn and keep the weights. False is on_error="raise"."""

    # These are as in `Settings`.
    watch: bool | None
    on_error: OnError | None
    resuming: bool | None
    time_limit: float | None
    memory_limit: int | None
    event_log: StrPath | None
    on_event: EventCallback | None
    transport: Transport | None
    sync_timeout: float | None


@dataclass(frozen=True)
class SourceStats:
    chance: float  # of being drawn now
    loss: float | None  # the mean over all ranks that the policy last saw
    taken: int  # batches, over all passes
    length: int | None  # the shortest over all ranks
    active: bool  # it was given a weight, and has not been dropped


class Mixer(Runner, Generic[Key]):
    """Yields (batch, source) from a dict of loaders. All ranks get the same source at each step.

        mixer = billhook.Mixer({"web": web, "books": books}, {"web": 3, "books": 1}, steps=1000)
        for batch, source in mixer:
            mixer.observe(source, train_step(batch))  # only a policy needs this

    Without `weights`, sources are weighed by their lengths. `on_end` says what becomes of a source
    that runs out, for all or by key. `lengths` overrules len(loader), with None for unknown. A
    source in `pruners` has a loader that reads its pruner's current plan: the mixer plans each
    epoch, and the source runs out when the pruner is done. For the rest see `MixSettings`.

    A mixer is one run. Of several in a row, give each its `epoch`: that is added to the seed, and
    is what `set_epoch` tells the loaders in their first pass. Without it, each loader starts at
    the epoch that it has been set to. Datasets are told too, also within a Subset or a
    ConcatDataset, and persistent workers start anew for each pass if theirs takes the epoch.

    With a transport, opening and iterating are collective.
    """

    _KIND = _NOUN = "mixer"

    def __init__(
        self,
        loaders: Mapping[Key, Iterable[Any]],
        weights: Mapping[Key, float] | None = None,
        *,
        on_end: OnEnd | Mapping[Key, OnEnd] = "cycle",
        lengths: Mapping[Key, int | None] | None = None,
        pruners: Mapping[Key, Pruner] | None = None,
        epoch: int | None = None,
        **settings: Unpack[MixSettings],
    ) -> None:
        if not isinstance(loaders, Mapping):
            raise TypeError(f"loaders must map names to loaders, not be {type(loaders).__name__}")
        self._keys = list(loaders)
        self._indices = {key: index for index, key in enumerate(self._keys)}
        self._epoch = _convert.integer("epoch", epoch or 0, range(2**63))
        seed = _convert.integer("seed", settings.get("seed") or 0, _convert.UINT64)
        self._seed = settings["seed"] = (seed + self._epoch) % 2**64
        self._settings = settings
        self._pruners = self._by_source("pruners", pruners)
        if not isinstance(on_end, Mapping):
            on_end = dict.fromkeys(loaders, on_end)
        rules = self._by_source("on_end", on_end)
        stated = self._by_source("lengths", lengths)
        first_epochs = {
            key: _loaders.epoch_of(loader) if epoch is None else self._epoch
            for key, loader in loaders.items()
        }
        self._sources = [
            self._source(key, loader, rules.get(key, "cycle"), stated, first_epochs[key])
            for key, loader in loaders.items()
        ]
        self._ended = False
        self._open_weighted(weights)

    def _open_weighted(self, weights: Mapping[Key, float] | None) -> None:
        config = _make_config(self._sources, self._settings)
        if weights is not None:
            config["weights"] = self._weights(self._by_source("weights", weights))
        self._open(config, self._settings)

    def _by_source(self, name: str, values: Mapping[Key, Any] | None) -> dict[Key, Any]:
        if not isinstance(values, Mapping | None):
            raise TypeError(f"{name} must be a dict by source, not {values!r}")
        for key in values or ():
            if key not in self._indices:
                raise ArgumentError(f"{name} names the source {key!r}, which has no loader")
        return dict(values or {})

    def _weights(self, weights: dict[Key, Any]) -> list[float]:
        for key in self._keys:
            if key not in weights:
                raise ArgumentError(f"source '{key}' has no weight")
        return [_convert.scalar(f"the weight of source '{k}'", weights[k]) for k in self._keys]

    def _source(
        self,
        key: Key,
        loader: Iterable[Any],
        on_end: str,
        lengths: dict[Key, int | None],
        epoch: int,
    ) -> _Source:
        name = str(key)
        if not isinstance(on_end, str) or on_end not in get_args(OnEnd):
            raise ArgumentError(
                f"on_end of source '{name}' must be 'cycle', 'drop' or 'stop', not {on_end!r}"
            )
        if not (isinstance(loader, Iterable) or hasattr(loader, "__getitem__")):
            raise TypeError(f"source '{name}' must be iterable, not {type(loader).__name__}")
        start = partial(self._starting, name, loader)
        cycles = on_end == "cycle"
        if (pruner := self._pruners.get(key)) is not None:
            if not isinstance(pruner, Pruner):
                raise TypeError(f"the pruner of source '{name}' must be a Pruner, not {pruner!r}")
            if sum(other is pruner for other in self._pruners.values()) > 1:
                raise ArgumentError(f"source '{name}' shares its pruner with another")
            pruned = _loaders.PrunedReader(name, loader, pruner, start)
            return _Source(name, pruned, None, "drop" if cycles else on_end, needs_confirming=False)

        def measure() -> int | None:
            return lengths[key] if key in lengths else self._length_of(loader)

        with nullcontext() if isinstance(loader, Iterator) else start(epoch):
            length = measure()
        if length is not None:
            length = _convert.integer(f"the length of source '{name}'", length, range(2**63))
        reader: _loaders.Reader = _loaders.LoaderReader(name, loader, measure, cycles, start, epoch)
        if isinstance(loader, Iterator):
            reader = _loaders.IteratorReader(name, loader, must_last=cycles or length is not None)
        return _Source(name, reader, length, on_end, needs_confirming=length is None and not cycles)

    @staticmethod
    def _length_of(loader: Iterable[Any]) -> int | None:
        return (
            len(loader) if isinstance(loader, Sized) and not isinstance(loader, Iterator) else None
        )

    def _starting(self, name: str, loader: Any, epoch: int) -> AbstractContextManager[object]:
        """Surrounds the start of a loader's pass."""
        for part in _loaders.parts_of(loader):
            if hasattr(part, "set_epoch"):
                part.set_epoch(epoch)
        return nullcontext()

    def close(self) -> None:
        """Frees the engine and the loaders' iterators now. The pruners stay open."""
        super().close()
        self._drop_iterators()

    def _drop_iterators(self) -> None:
        for source in self._sources:
            source.reader.forget()

    # ---- Steps -----------------------------------------------------------------------------------

    def __iter__(self) -> Iterator[tuple[Any, Key]]:
        """Goes on from where the run stands. A batch counts as taken once it has been yielded."""
        if self._ended:
            raise OrderError("this mix has ended: open another mixer, and give it the next epoch")
        while draw := self._draw():
            source = self._sources[draw.source]
            batch = source.reader.peek(draw.taken)
            has_batch = batch is not _loaders.END
            may_have_ended = source.needs_confirming or not has_batch
            if may_have_ended and self._run("bh_mixer_confirm", has_batch) == lib.BH_DONE:
                source.reader.finish()
                continue
            self._handle.call("bh_mixer_advance")
            source.reader.release()
            yield batch, self._keys[draw.source]
        self._ended = True
        self._drop_iterators()

    def _draw(self) -> CData | None:
        draw = struct("bh_draw")
        if self._handle.call("bh_mixer_meeting_due"):
            status = self._run("bh_mixer_draw", draw)
        else:
            status = self._handle.call("bh_mixer_draw", draw)
            self._handle.deliver_events()
        return None if status == lib.BH_DONE else draw

    def observe(self, source: Key, loss: ArrayLike, count: int | None = None) -> None:
        """Records a source's loss for the policy: one for each sample, or the mean of `count`."""
        if source not in self._indices:
            raise ArgumentError(f"there is no source {source!r}")
        index, losses = self._indices[source], _convert.losses(loss).astype(np.float64)
        if count is None:
            self._handle.call("bh_mixer_observe_each", index, pointer(losses), losses.size)
        elif losses.size == 1:
            count = _convert.integer("count", _convert.scalar("count", count))
            self._handle.call("bh_mixer_observe", index, losses.item(), count)
        else:
            raise ArgumentError(f"a count goes with one mean loss, not with {losses.size} losses")

    # ---- Where the run stands --------------------------------------------------------------------

    def _stats(self) -> CData:
        stats = struct("bh_mixer_stats")
        self._handle.call("bh_mixer_get_stats", stats)
        return stats

    @property
    def step(self) -> int:
        """The batches yielded so far, also before a resume."""
        return int(self._stats().step)

    @property
    def progress(self) -> float:
        """From 0 to 1. It stays 0 until the end if neither `steps` nor the lengths tell that."""
        return float(self._stats().progress)

    def __len__(self) -> int:
        """The steps that are left, if that can be known ahead."""
        stats = self._stats()
        if not stats.total_steps and not stats.done:
            raise TypeError("the length of this mix is not known ahead")
        return int(max(stats.total_steps - stats.step, 0))

    def __bool__(self) -> bool:
        return True

    @property
    def sources(self) -> dict[Key, SourceStats]:
        return {key: self._source_stats(index) for key, index in self._indices.items()}

    def _source_stats(self, index: int) -> SourceStats:
        now = struct("bh_source_stats")
        self._handle.call("bh_mixer_get_source", index, now)
        loss = None if math.isnan(now.loss) else now.loss
        length = None if now.length == lib.BH_UNKNOWN_LENGTH else now.length
        return SourceStats(now.chance, loss, now.taken, length, now.active)

    # ---- Checkpoints -----------------------------------------------------------------------------

    def sync(self) -> None:
        """Collective. Syncs the mixer and its pruners, so that any one rank can save by itself."""
        self._run("bh_mixer_sync")
        for pruner in self._named_pruners().values():
            pruner.sync()

    def state_dict(self) -> dict[str, Any]:
        """The checkpoints of the mixer and its pruners. It may sync, so call it on every rank."""
        state = super().state_dict()
        pruners = {name: pruner.state_dict() for name, pruner in self._named_pruners().items()}
        epochs = {name: reader.first_epoch for name, reader in self._loader_readers().items()}
        return {**state, "pruners": pruners, "epochs": epochs}

    def load_state_dict(self, state: Mapping[str, Any], *, new_schedule: bool = False) -> None:
        """Like `load`, from what `state_dict` gave, and then loads each pruner."""
        self._checkpoint_in(state, "pruners")
        pruners = self._named_pruners()
        if odd := pruners.keys() ^ state["pruners"].keys():
            raise CheckpointError(f"source '{min(odd)}' has a pruner in only one of the two runs")
        super().load_state_dict(state, new_schedule=new_schedule)
        for name, reader in self._loader_readers().items():
            reader.first_epoch = state.get("epochs", {}).get(name, self._epoch)
        for name, pruner in pruners.items():
            with _loaders.naming_source(name):
                pruner.load_state_dict(state["pruners"][name], new_schedule=new_schedule)

    def _forget_position(self) -> None:
        self._ended = False
        self._drop_iterators()

    def _loader_readers(self) -> dict[str, _loaders.LoaderReader]:
        return {
            s.name: s.reader for s in self._sources if isinstance(s.reader, _loaders.LoaderReader)
        }

    def _named_pruners(self) -> dict[str, Pruner]:
        """In an order that all ranks share."""
        return {str(key): self._pruners[key] for key in sorted(self._pruners, key=str)}


@dataclass(frozen=True)
class _Source:
    name: str
    reader: _loaders.Reader
    length: int | None
    on_end: str
    needs_confirming: bool  # it may run out on one rank alone, so the ranks confirm each batch


def _make_config(sources: list[_Source], settings: MixSettings) -> dict[str, Any]:
    """The fields of a bh_mixer_config, but for the weights and the callbacks."""
    on_end = enum("bh_on_end", "BH_ON_END_")
    config = {
        "sources": len(sources),
        "names": [_convert.string("a source's name", source.name) for source in sources],
        "lengths": [lib.BH_UNKNOWN_LENGTH if s.length is None else s.length for s in sources],
        "on_end": [on_end[source.on_end] for source in sources],
        **config_fields(settings, MixSettings.__annotations__),
    }
    config["ignore_edits"] = not config.pop("watch", True)
    if "keep_on_error" in config:
        config.setdefault("on_error", lib.BH_ON_ERROR_RETURN)
    return config
