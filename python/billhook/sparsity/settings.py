"""A weight pruner's optional settings."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from .. import _convert
from .._convert import StrPath
from .._handle import EventCallback
from .._library import CData
from ..errors import ArgumentError
from ..settings import OnError, config_fields
from ..transport import Transport

Ties = Sequence[Sequence[str]]  # each tensor's names, in `NameFilter.order`


class WeightSettings(TypedDict, total=False):
    """The keyword arguments of `WeightPruner`. Those without a comment are as in `Settings`."""

    include: str | Sequence[str] | None
    """Prune only tensors whose name contains one of these. Default: any name."""
    exclude: str | Sequence[str] | None
    """Never prune those whose name contains one of these, or "bias"."""
    lower_is_better: bool | None
    """Of the metric, as for a loss."""
    policy: StrPath | None
    """The default is "magnitude". Or "layerwise", or the path of a .lua file."""
    params: Mapping[str, object] | None
    policy_source: str | None
    seed: int | None
    watch: bool | None
    on_error: OnError | None
    time_limit: float | None
    memory_limit: int | None
    threads: int | None
    scalar_only: bool | None
    resuming: bool | None
    event_log: StrPath | None
    on_event: EventCallback | None
    transport: Transport | None
    sync_timeout: float | None


class NameFilter:
    """Chooses tensors that may have several names, for the engine, which knows each by one."""

    def __init__(self, settings: WeightSettings) -> None:
        self.include = _parts("include", settings.get("include"))
        self._own_exclude = _parts("exclude", settings.get("exclude"))
        self.exclude = ["bias", *self._own_exclude]
        if not self.include and settings.get("include") is not None:
            raise ArgumentError(
                "include is empty, so it matches nothing: leave it out for any name"
            )

    def order(self, name: str) -> tuple[bool, bool]:
        """Puts the name that decides first: any one excludes a tensor, or else any includes it."""
        return not _has_any(name, self.exclude), not _has_any(name, self.include)

    def needed(self, ties: Ties) -> list[str]:
        """`include`, less the parts that only match further names of tensors that it chooses."""
        chosen = [names for names in ties if self.order(names[0]) == (True, False)]
        first = [names[0] for names in chosen]
        further = [name for names in chosen for name in names[1:]]
        return [part for part in self.include if _in_any(part, first) or not _in_any(part, further)]

    def idle_excludes(self, ties: Ties) -> list[str]:
        every = [name for names in ties for name in names]
        return [part for part in self._own_exclude if not _in_any(part, every)]


def _has_any(name: str, parts: Sequence[str]) -> bool:
    return any(part in name for part in parts)


def _in_any(part: str, names: Sequence[str]) -> bool:
    return any(part in name for name in names)


def _parts(name: str, given: str | Sequence[str] | None) -> list[str]:
    parts = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(parts, Sequence) or not all(isinstance(part, str) for part in parts):
        raise TypeError(f"{name} must be a string or a list of strings, not {given!r}")
    return list(parts)


def make_config(
    tensors: Sequence[CData], ties: Ties, final: float, rounds: int, settings: WeightSettings
) -> dict[str, Any]:
    """The fields of a bh_sparsity_config, but for the callbacks."""
    config = config_fields(settings, WeightSettings.__annotations__)
    config["tensors"], config["tensor_count"] = list(tensors), len(tensors)
    config["final_share"] = _convert.real("final", final)
    config["rounds"] = _convert.integer("rounds", rounds)
    names = NameFilter(settings)
    for field, parts in ("include", names.needed(ties)), ("exclude", names.exclude):
        config[field] = [_convert.string(field, part) for part in parts]
        config[f"{field}_count"] = len(parts)
    return config
