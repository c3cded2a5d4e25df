"""How the ranks of a run reach each other, for hosts with collectives of their own."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _convert, _library
from ._library import CData, ffi, lib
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
        self.table = table = _library.struct("bh_transport")
        table.rank = _convert.integer("the transport's rank", transport.rank, _convert.INT32)
        table.ranks = _convert.integer("the transport's ranks", transport.ranks, _convert.INT32)
        self._callbacks = (
            self._callback(table.reduce_max, self._reduce_max),
            self._callback(table.gather, self._gather),
            self._callback(table.broadcast, self._broadcast),
        )
        table.reduce_max, table.gather, table.broadcast = self._callbacks

    def take_exception(self) -> BaseException | None:
        exception, self._exception = self._exception, None
        return exception

    def _callback(self, field: CData, exchange: Callable[..., None]) -> CData:
        def callback(_user: CData, *arguments: Any) -> Any:
            self.active = True
            try:
                exchange(*arguments[:-1])
            except BaseException as exception:
                self._exception = exception
                reason = str(exception) or type(exception).__name__
                arguments[-1].message = reason.encode(errors="replace")[:900]
                return lib.BH_ERROR_TRANSPORT
            finally:
                self.active = False
            return lib.BH_OK

        return ffi.callback(ffi.typeof(field), callback, error=lib.BH_ERROR_TRANSPORT)

    def _reduce_max(self, address: CData, count: int, seconds: float) -> None:
        values = np.empty(count, np.float32)
        ffi.memmove(values, address, values.nbytes)
        merged = _convert.array(self._transport.reduce_max(values, seconds))
        if merged.dtype != np.float32 or merged.shape != (count,) or np.isnan(merged.max()):
            raise ArgumentError(f"reduce_max must return {count} float32 values, none of them NaN")
        ffi.memmove(address, merged, merged.nbytes)

    def _gather(self, mine: CData, everyones: CData, size: int, seconds: float) -> None:
        data = self._transport.gather(ffi.buffer(mine, size)[:], seconds)
        _write("gather", everyones, data, size * self.table.ranks)

    def _broadcast(self, address: CData, size: int, root: int, seconds: float) -> None:
        data = self._transport.broadcast(ffi.buffer(address, size)[:], root, seconds)
        _write("broadcast", address, data, size)


def _write(name: str, address: CData, data: bytes, size: int) -> None:
    if not isinstance(data, bytes) or len(data) != size:
        raise ArgumentError(f"{name} must return {size} bytes")
    ffi.memmove(address, data, size)
