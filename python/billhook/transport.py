"""How the ranks of a run reach each other, for hosts with collectives of their own."""

import ctypes
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _abi, _convert
from .errors import ArgumentError


class Transport(Protocol):
    """Three blocking collectives. Each must return or raise within `seconds`, which may be inf.

    They are called a few times an epoch, on a thread of billhook's while the caller waits. An
    exception reaches the caller, and every later collective call raises `TransportError`.
    """

    @property
    def rank(self) -> int: ...

    @property
    def ranks(self) -> int: ...

    def reduce_max(self, values: NDArray[np.float32], seconds: float) -> NDArray[np.float32]:
        """Returns each value's maximum over all ranks. It may reuse the array."""

    def gather(self, data: bytes, seconds: float) -> bytes:
        """Returns the data of all ranks, joined in rank order. It has one length on all."""

    def broadcast(self, data: bytes, root: int, seconds: float) -> bytes:
        """Returns the data of rank `root`. It has one length on all."""


class TransportBridge:
    """A `Transport` as a bh_transport. It hands out copies, which may outlive the call."""

    def __init__(self, transport: Transport) -> None:
        self.active = False
        self._transport = transport
        self._exception: BaseException | None = None
        self.table = _abi.Transport(
            size=ctypes.sizeof(_abi.Transport),
            rank=_convert.integer("the transport's rank", transport.rank, _convert.INT32),
            ranks=_convert.integer("the transport's ranks", transport.ranks, _convert.INT32),
            reduce_max=_abi.ReduceFn(self._guard(self._reduce_max)),
            gather=_abi.GatherFn(self._guard(self._gather)),
            broadcast=_abi.BroadcastFn(self._guard(self._broadcast)),
        )

    def take_exception(self) -> BaseException | None:
        exception, self._exception = self._exception, None
        return exception

    def _guard(self, exchange: Callable[..., None]) -> Callable[..., int]:
        def callback(_user: None, *arguments: Any) -> int:
            self.active = True
            try:
                exchange(*arguments[:-1])
            except BaseException as exception:
                self._exception = exception
                reason = str(exception) or type(exception).__name__
                arguments[-1].contents.message = reason.encode(errors="replace")[:900]
                return _abi.ERROR_TRANSPORT
            finally:
                self.active = False
            return _abi.OK

        return callback

    def _reduce_max(self, address: int, count: int, seconds: float) -> None:
        values = np.empty(count, np.float32)
        ctypes.memmove(values.ctypes.data, address, values.nbytes)
        merged = _convert.array(self._transport.reduce_max(values, seconds))
        if merged.dtype != np.float32 or merged.shape != (count,) or np.isnan(merged.max()):
            raise ArgumentError(f"reduce_max must return {count} float32 values, none of them NaN")
        ctypes.memmove(address, merged.ctypes.data, merged.nbytes)

    def _gather(self, mine: int, everyones: int, size: int, seconds: float) -> None:
        data = self._transport.gather(ctypes.string_at(mine, size), seconds)
        _write("gather", everyones, data, size * self.table.ranks)

    def _broadcast(self, address: int, size: int, root: int, seconds: float) -> None:
        data = self._transport.broadcast(ctypes.string_at(address, size), root, seconds)
        _write("broadcast", address, data, size)


def _write(name: str, address: int, data: bytes, size: int) -> None:
    if not isinstance(data, bytes) or len(data) != size:
        raise ArgumentError(f"{name} must return {size} bytes")
    ctypes.memmove(address, data, size)
