"""torch.distributed as a pruner's transport."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from .. import _convert
from ..errors import ArgumentError, TransportError

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

_LONGEST_WAIT = timedelta(days=20)  # backends count milliseconds in 32 bits


def is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1


def _deadline(seconds: float) -> timedelta:
    # No less than a millisecond, since zero would mean "never".
    return timedelta(seconds=min(max(seconds, 1e-3), _LONGEST_WAIT.total_seconds()))


def _timeout_of(group: ProcessGroup) -> float:
    """The seconds that the group waits for a rank. PyTorch has no public way to ask."""
    backends: list[Any] = [group._get_backend(device) for device in group._device_types]
    timeouts = [backend.options._timeout for backend in backends if hasattr(backend, "options")]
    longest: timedelta = max(timeouts, default=dist.default_pg_timeout)
    return longest.total_seconds()


class GroupTransport:
    """Exchanges over a process group: on the CPU if it can, else on the current CUDA device."""

    def __init__(self, group: ProcessGroup) -> None:
        if not isinstance(group, dist.ProcessGroup):
            raise ArgumentError(
                f"group must be a process group that holds this rank, not {group!r}"
            )
        self.group = group
        self.rank = group.rank()
        self.ranks = group.size()
        self.device = torch.device("cpu")
        if "cpu:" not in dist.get_backend_config(group):
            self.device = torch.device("cuda", torch.cuda.current_device())

    @classmethod
    def of_world(cls, seconds: float) -> GroupTransport:
        """Collective. All ranks, in a gloo group of their own where there is gloo.

        The losses are in host memory by the time they are merged. And in a group of its own, a rank
        that is out of step gets an error, where it would be paired with a gradient all-reduce.
        """
        backend = "gloo" if dist.is_gloo_available() else None
        try:
            group = dist.new_group(backend=backend, timeout=_deadline(seconds))
        except RuntimeError as cause:
            raise TransportError(
                f"cannot reach the other ranks (each must open the pruner or mixer): {cause}"
            ) from cause
        return cls(cast("ProcessGroup", group))

    def destroy(self) -> None:
        """Frees the group's sockets and threads, unless it has gone with the default group."""
        # Let go of it now: a forked DataLoader worker that collected it as garbage would crash.
        if (group := vars(self).pop("group", None)) is not None:
            with suppress(ValueError):
                dist.destroy_process_group(group)

    def reduce_max(self, values: NDArray[np.float32], seconds: float) -> NDArray[np.float32]:
        tensor = torch.from_numpy(values).to(self.device)
        options = dist.AllreduceOptions()
        options.reduceOp = dist.ReduceOp.MAX
        self._exchange(self.group.allreduce, [tensor], options=options, seconds=seconds)
        return tensor.cpu().numpy()

    def gather(self, data: bytes, seconds: float) -> bytes:
        mine = self._tensor(data)
        everyones = [torch.empty_like(mine) for _ in range(self.ranks)]
        options = torch._C._distributed_c10d.AllgatherOptions()
        self._exchange(self.group.allgather, [everyones], [mine], options=options, seconds=seconds)
        return torch.cat(everyones).cpu().numpy().tobytes()

    def broadcast(self, data: bytes, root: int, seconds: float) -> bytes:
        tensor = self._tensor(data)
        options = dist.BroadcastOptions()
        options.rootRank = root
        self._exchange(self.group.broadcast, [tensor], options=options, seconds=seconds)
        return tensor.cpu().numpy().tobytes()

    def _tensor(self, data: bytes) -> torch.Tensor:
        return torch.frombuffer(bytearray(data), dtype=torch.uint8).to(self.device)

    def _exchange(
        self, start: Callable[..., Any], *tensors: object, options: Any, seconds: float
    ) -> None:
        # gloo takes its deadline from the options, NCCL from the wait.
        options.timeout = _deadline(seconds)
        try:
            with torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext():
                start(*tensors, options).wait(options.timeout)
        except RuntimeError as cause:
            raise TransportError(str(cause)) from cause


def choose_transport(group: ProcessGroup | None, settings: Any) -> GroupTransport | None:
    """Puts `group` into the settings, or else all ranks, unless they name a transport already.

    Unless they say otherwise, a rank is waited for as long as the user's process group would.
    Returns the transport if it has a new group, which the caller must destroy.
    """
    if group is not None:
        if "transport" in settings:
            raise ArgumentError("give a group or a transport, not both")
        settings["transport"] = GroupTransport(group)
    elif "transport" not in settings and is_distributed():
        world = cast("ProcessGroup", dist.group.WORLD)
        timeout = settings["sync_timeout"] = settings.get("sync_timeout") or _timeout_of(world)
        own = settings["transport"] = GroupTransport.of_world(
            _convert.real("sync_timeout", timeout)
        )
        return own
    if isinstance(given := settings.get("transport"), GroupTransport):
        settings["sync_timeout"] = settings.get("sync_timeout") or _timeout_of(given.group)
    return None
