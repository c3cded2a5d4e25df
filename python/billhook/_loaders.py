"""A mixer's loaders, each as one run of batches that can be entered at any place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count, islice
from typing import Any

from .errors import ArgumentError, Error, OrderError
from .pruner import Plan, Pruner

END = object()

# Surrounds the start of a loader's pass, given the epoch that the loader is to be told.
PassStart = Callable[[int], AbstractContextManager[object]]


@contextmanager
def naming_source(source: str) -> Iterator[None]:
    """Puts the source's name into a pruner's errors."""
    try:
        yield
    except Error as error:
        error.args = (f"source '{source}': {error}",)
        raise


def parts_of(loader: Any) -> list[Any]:
    """The loader, its datasets and its samplers, however deeply they wrap each other."""
    parts = [loader]
    for part in parts:
        for name in ("batch_sampler", "sampler", *(["dataset"] if part is loader else [])):
            inner = getattr(part, name, None)
            if inner is not None and not any(inner is known for known in parts):
                parts.append(inner)
    known = {id(part): part for part in parts}  # their places seed the passes, so they come first
    for dataset in (loader, getattr(loader, "dataset", None)):
        known |= {id(inner): inner for inner in _hidden_datasets(dataset)}
    return list(known.values())


def _hidden_datasets(outer: Any) -> Iterator[Any]:
    """Those that take an epoch, within one that passes none on, such as Subset or ConcatDataset."""
    held = getattr(outer, "__dict__", {})
    several = held.get("datasets")
    for inner in [held.get("dataset"), *(several if isinstance(several, list | tuple) else ())]:
        if hasattr(inner, "set_epoch"):
            if not hasattr(outer, "set_epoch"):
                yield inner
        elif inner is not None:
            yield from _hidden_datasets(inner)


def parts_with_an_epoch(loader: Any) -> list[Any]:
    """Those that show what `set_epoch` has told them, as DistributedSampler does."""
    return [
        part
        for part in ([] if isinstance(loader, Iterator) else parts_of(loader))
        if hasattr(part, "set_epoch") and isinstance(getattr(part, "epoch", None), int)
    ]


def epoch_of(loader: Any) -> int:
    return max([0, *(part.epoch for part in parts_with_an_epoch(loader))])


class Reader(ABC):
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

    def finish(self) -> None:
        """Gives END from now on, until it is told to forget."""
        self._batches, self._held = iter(()), END

    @abstractmethod
    def _after(self, taken: int) -> Iterator[Any]: ...


class LoaderReader(Reader):
    """A loader that can be iterated again. `measure` gives the length of the current pass."""

    def __init__(
        self,
        name: str,
        loader: Iterable[Any],
        measure: Callable[[], int | None],
        cycles: bool,
        start: PassStart,
        first_epoch: int,
    ) -> None:
        super().__init__()
        self._name, self._loader, self._measure = name, loader, measure
        self._cycles, self._start, self.first_epoch = cycles, start, first_epoch
        self._pass = 0, 0  # the current one, and the batches before it

    def forget(self) -> None:
        super().forget()
        self._pass = 0, 0

    def _after(self, taken: int) -> Iterator[Any]:
        first, before = self._pass  # earlier ones cannot be measured again if the data has grown
        skip = taken - before
        for number in count(first) if self._cycles else [0]:
            self._pass = number, before
            # A sampler may shuffle as late as the first batch.
            with self._start(self.first_epoch + number):
                length = self._measure()
                if length and skip >= length:
                    skip, before = skip - length, before + length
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
            before += given


class IteratorReader(Reader):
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


class PrunedReader(Reader):
    """A loader that reads a pruner's current plan. The place to go on is the pruner's cursor."""

    def __init__(self, name: str, loader: Iterable[Any], pruner: Pruner, start: PassStart) -> None:
        super().__init__()
        self._name, self._loader, self._pruner, self._start = name, loader, pruner, start
        self._plan: Plan | None = None
        self._taken_before_plan = 0

    def forget(self) -> None:
        super().forget()
        self._plan = None

    def _after(self, taken: int) -> Iterator[Any]:
        with naming_source(self._name):
            if self._plan is None or self._plan is not self._pruner.current_plan:
                self._plan, self._taken_before_plan = self._plan_from_cursor(), taken
            while self._plan is not None:
                with self._start(self._plan.epoch - 1):
                    batches = iter(self._loader)
                for batch in islice(batches, taken - self._taken_before_plan, None):
                    taken += 1
                    yield batch
                self._plan, self._taken_before_plan = self._pruner._plan_after_loader(), taken

    def _plan_from_cursor(self) -> Plan | None:
        """Collective. An epoch that an earlier mixer began is resumed: planning would end it."""
        pruner, plan = self._pruner, self._pruner.current_plan
        if plan is not None and plan.start < pruner.stats.cursor < plan.kept:
            pruner._reopen()
        return pruner.ensure_plan()
