"""One meter, and syncing any number of them."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import _convert, _library
from .._handle import Handle
from .._library import CData, ffi, filled, lib, struct
from ..errors import OutOfMemoryError
from ..transport import Transport
from . import world
from .window import Window

_EVERY_VALUE = 2**63 - 1
_FIGURES = ("value", "max", "avg", "median", "global_avg")


class SmoothedValue:
    """A series of values: figures over the latest `window_size` of them, and the overall mean.

    `fmt` may name median, avg, global_avg, max and value. Figures of nothing are NaN.
    A `window_size` of None keeps all values. Meters can be copied and pickled.
    """

    def __init__(self, window_size: int | None = 20, fmt: str | None = None) -> None:
        self.fmt = "{median:.4f} ({global_avg:.4f})" if fmt is None else fmt
        self._window = None if window_size is None else _convert.integer("window_size", window_size)
        self._integers = 0  # in a row, among the latest values: "{value:d}" needs one back
        self._open()

    def _open(self) -> None:
        self._lock = threading.RLock()
        window = _EVERY_VALUE if self._window is None else self._window
        opened = _library.create("bh_meter", "bh_meter_open", window)
        self._pointer = ffi.gc(opened, lib.bh_meter_close)

    def _call(self, name: str, *arguments: object) -> Any:
        with self._lock:
            result = getattr(lib, name)(self._pointer, *arguments)
        if result < 0:
            raise OutOfMemoryError("out of memory while widening a meter's window")
        return result

    def _read(self) -> CData:
        reading = struct("bh_reading")
        self._call("bh_meter_read", reading)
        return reading

    def _restore(self, reading: CData, values: Sequence[float]) -> None:
        reading.held = len(values)
        self._call("bh_meter_restore", reading, list(values))

    def update(self, value: Any, n: Any = 1) -> None:
        """Records the mean of `n` items. Either may be a tensor of one element."""
        number = _convert.scalar("a meter's value", value)
        self._call("bh_meter_update", number, _convert.scalar("n", n))
        self._integers = self._integers + 1 if isinstance(number, int) else 0

    def synchronize_between_processes(self, transport: Transport | None = None) -> None:
        """Collective. Sums `count` and `total` over the ranks, and leaves the window as it is."""
        synchronize({"": self}, transport)

    # ---- The window ------------------------------------------------------------------------------

    def _as_given(self, number: float, among_latest: int) -> float:
        return int(number) if 0 < among_latest <= self._integers else number

    @property
    def value(self) -> float:
        return self._as_given(self._read().latest, 1)

    @property
    def median(self) -> float:
        """Of an even number of values, the lower middle."""
        reading = self._read()
        return self._as_given(reading.median, reading.held)

    @property
    def max(self) -> float:
        reading = self._read()
        return self._as_given(reading.max, reading.held)

    @property
    def avg(self) -> float:
        return float(self._read().window_mean)

    @property
    def deque(self) -> Window:
        """The window's values, oldest first."""
        return Window(self._values, self._set_values, self._window)

    @deque.setter
    def deque(self, values: Iterable[float]) -> None:
        self._set_values(values)

    def _values(self) -> list[float]:
        values = ffi.new("double[]", self._call("bh_meter_values", ffi.NULL, 0))
        self._call("bh_meter_values", values, len(values))
        return [self._as_given(value, len(values) - place) for place, value in enumerate(values)]

    def _set_values(self, values: Iterable[float]) -> None:
        numbers = [_convert.scalar("a meter's value", value) for value in values]
        self._restore(self._read(), numbers)
        latest_integers = itertools.takewhile(lambda n: isinstance(n, int), reversed(numbers))
        self._integers = len(list(latest_integers))

    # ---- The whole series ------------------------------------------------------------------------

    @property
    def global_avg(self) -> float:
        return float(self._read().mean)

    @property
    def count(self) -> float:
        count = float(self._read().count)
        return int(count) if count.is_integer() else count

    @count.setter
    def count(self, count: float) -> None:
        self._assign("count", count)

    @property
    def total(self) -> float:
        return float(self._read().total)

    @total.setter
    def total(self, total: float) -> None:
        self._assign("total", total)

    def _assign(self, name: str, value: float) -> None:
        reading = self._read()
        for field in (name, f"own_{name}"):
            setattr(reading, field, _convert.scalar(name, value))
        self._restore(reading, self._values())

    def __str__(self) -> str:
        try:
            return self.fmt.format_map({name: getattr(self, name) for name in _FIGURES})
        except ValueError:
            if self._read().held:
                raise
            return "nan"  # under a format for integers

    def __getstate__(self) -> dict[str, Any]:
        plain = {k: v for k, v in vars(self).items() if k not in ("_lock", "_pointer")}
        reading = self._read()
        sums = {f: getattr(reading, f) for f in ("count", "total", "own_count", "own_total")}
        return {"attributes": plain, "sums": sums, "values": self._values()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state["attributes"])
        self._open()
        self._restore(filled(struct("bh_reading"), state["sums"]), state["values"])


def synchronize(
    meters: Mapping[str, SmoothedValue], transport: Transport | None
) -> dict[str, SmoothedValue]:
    """Collective. Syncs all the meters in one exchange, and returns those that only others have."""
    transport = world.transport() if transport is None else transport
    if transport is None:
        return {}
    handle = Handle("meters", "meters", transport)

    def work() -> dict[str, SmoothedValue]:
        handle.open(handle.transport, world.timeout(transport))
        try:
            for name, meter in meters.items():
                handle.call(
                    "bh_meters_add", _convert.string("a meter's name", name), meter._pointer
                )
            handle.call("bh_meters_sync")
            names = (handle.call("bh_meters_name", i) for i in itertools.count(len(meters)))
            gained = map(ffi.string, itertools.takewhile(bool, names))
            return {_library.text(name): _copy_gained(handle, name) for name in gained}
        finally:
            handle.close()

    return handle.run(work)


def _copy_gained(handle: Handle, name: bytes) -> SmoothedValue:
    meter, reading = ffi.new("bh_meter **"), struct("bh_reading")
    handle.call("bh_meters_get", name, meter)
    lib.bh_meter_read(meter[0], reading)
    copy = SmoothedValue()
    copy._restore(reading, [])
    return copy
