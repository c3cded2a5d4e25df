"""A mixer's loaders, each as one run of batches that can be entered at any place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count, islice
from typing import Any

from .errors import ArgumentError, Error, OrderError
from .pruner import Pruner

END = object()

# Surrounds the start of a loader's pass, given its number from 0.
PassStart = Callable[[int], AbstractContextManager[object]]


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Puts the source's name into a pruner's errors."""
    try:
        yield
    except Error as error:
        error.args = (f"source '{source}': {error}",)
        raise


class Feed(ABC):
    """Holds each batch until it is released, so that an interrupted step loses none."""

    def __init__(self) -> None:
        self._batches: Iterator[Any] | None = None
        self._held: Any = END

    def peek(self, taken: int) -> Any:
        """The batch after the first `taken`, or END."""
        if self._held is END:
            batches, self._batches = self._batches or self._after(taken), None
            self._held = next(batches, END)
            self._batches = batches  # one that has raised is started anew
        return self._held

    def release(self) -> None:
        self._held = END

    def forget(self) -> None:
        """Lets go of the loader's iterator, and so of its workers."""
        self._batches, self._held = None, END

    @abstractmethod
    def _after(self, taken: int) -> Iterator[Any]: ...


class Passes(Feed):
    """A loader that can be iterated again. `measure` gives the length of the current pass."""

    def __init__(
        self,
        name: str,
        loader: Iterable[Any],
        measure: Callable[[], int | None],
        cycles: bool,
        start: PassStart,
    ) -> None:
        super().__init__()
        self._name, self._loader, self._measure = name, loader, measure
        self._cycles, self._start = cycles, start

    def _after(self, taken: int) -> Iterator[Any]:
        skip = taken
        for number in count() if self._cycles else [0]:
            with self._start(number):  # a sampler may shuffle as late as the first batch
                length = self._measure()
                if length and skip >= length:
                    skip -= length
                    continue
                batches = islice(self._loader, length)
                given = sum(1 for _ in islice(batches, skip))
                head = [] if given else list(islice(batches, 1))
            skip -= given
            while (batch := head.pop() if head else next(batches, END)) is not END:
                given += 1
                yield batch
            if length and given < length:
                raise ArgumentError(
                    f"source '{self._name}' gave {given} batches, but its length is {length}: "
                    f"if that is an estimate, set its entry in lengths to None"
                )
            if given == 0 and self._cycles:
                raise ArgumentError(f"source '{self._name}' is empty in its pass {number + 1}")


class Stream(Feed):
    """An iterator, which gives each batch once."""

    def __init__(self, name: str, iterator: Iterator[Any], must_last: bool) -> None:
        super().__init__()
        self._name, self._iterator, self._must_last = name, iterator, must_last
        self._given = 0

    def _after(self, taken: int) -> Iterator[Any]:
        if self._given > taken:
            raise OrderError(f"source '{self._name}' is an iterator, and cannot go back")
        for batch in self._iterator:
            self._given += 1
            if self._given > taken:
                yield batch
        if self._must_last:
            raise ArgumentError(
                f"source '{self._name}' ran out after {self._given} batches, and an iterator "
                f"cannot start again: pass the loader itself, or set on_end to 'drop' or 'stop'"
            )


class Pruned(Feed):
    """A loader that reads a pruner's current plan. The place to go on is the pruner's cursor."""

    def __init__(self, name: str, loader: Iterable[Any], pruner: Pruner, start: PassStart) -> None:
        super().__init__()
        self._name, self._loader, self._pruner, self._start = name, loader, pruner, start

    def _after(self, taken: int) -> Iterator[Any]:
        with naming(self._name):
            for epoch in self._pruner.epochs():
                with self._start(epoch - 1):
                    batches = iter(self._loader)
                yield from batches
