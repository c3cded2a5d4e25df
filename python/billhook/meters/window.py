"""A meter's latest values, for code that handles them itself."""

from collections.abc import Callable, Iterator, MutableSequence
from typing import Any


class Window(MutableSequence[float]):
    """Reads and writes the meter, so that `meter.deque.clear()` does what it says."""

    def __init__(
        self,
        read: Callable[[], list[float]],
        write: Callable[[list[float]], None],
        maxlen: int | None,
    ) -> None:
        self._read, self._write = read, write
        self.maxlen = maxlen

    def __len__(self) -> int:
        return len(self._read())

    def __iter__(self) -> Iterator[float]:
        return iter(self._read())

    def __getitem__(self, index: Any) -> Any:
        return self._read()[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        values = self._read()
        values[index] = value
        self._write(values)

    def __delitem__(self, index: Any) -> None:
        values = self._read()
        del values[index]
        self._write(values)

    def insert(self, index: int, value: float) -> None:
        self[index:index] = [value]

    def clear(self) -> None:
        self._write([])

    def __repr__(self) -> str:
        return f"Window({self._read()}, maxlen={self.maxlen})"
