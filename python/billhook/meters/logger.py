"""Named meters, and loops that print their progress."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from .. import _convert, _library
from .._library import CData, ffi, filled, lib, struct
from ..errors import ArgumentError
from ..mix import Key, OnEnd
from ..transport import Transport
from . import world
from .choice import random_choice_iterators
from .value import SmoothedValue, synchronize

T = TypeVar("T")


class MetricLogger:
    """Meters by name, each also an attribute. Without a `transport`, the ranks are PyTorch's."""

    def __init__(self, delimiter: str = "\t", *, transport: Transport | None = None) -> None:
        self.meters: dict[str, SmoothedValue] = defaultdict(SmoothedValue)
        self.delimiter = delimiter
        self._transport = transport

    def update(self, /, **values: Any) -> None:
        numbers = {name: _convert.scalar(name, value) for name, value in values.items()}
        for name, number in numbers.items():
            self.meters[name].update(number)

    def add_meter(self, name: str, meter: SmoothedValue) -> None:
        self.meters[name] = meter

    def __getattr__(self, name: str) -> SmoothedValue:
        meters: dict[str, SmoothedValue] = vars(self).get("meters", {})  # none while unpickling
        if name not in meters:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return meters[name]

    def __str__(self) -> str:
        return self.delimiter.join(f"{name}: {meter}" for name, meter in self.meters.items())

    def synchronize_between_processes(self) -> None:
        """Collective. Syncs all meters in one exchange. A rank gains those that it lacks."""
        ours = {str(name): meter for name, meter in self.meters.items() if _syncs_as_ours(meter)}
        others = sorted((name for name in self.meters if str(name) not in ours), key=str)
        self.meters.update(synchronize(ours, self._transport))
        for name in others:
            self.meters[name].synchronize_between_processes()

    def log_every(
        self, iterable: Iterable[T], print_freq: int, header: str | None = None
    ) -> Iterator[T]:
        """Yields the items. Rank 0 prints a line after every `print_freq`th, and after the last."""
        try:
            length = len(iterable)  # type: ignore[arg-type]
        except TypeError:
            length = 0
        yield from self._with_progress(iterable, length, print_freq, header)

    def _with_progress(
        self, items: Iterable[T], length: int, print_freq: int, header: str | None
    ) -> Iterator[T]:
        if not _convert.real("print_freq", print_freq) > 0:
            raise ArgumentError(f"print_freq must be above 0, not {print_freq}")
        prints = (self._transport.rank if self._transport else world.get_rank()) == 0
        step_time, data_time = SmoothedValue(), SmoothedValue()
        fields = {
            "header": _convert.string("header", str(header or "")),
            "delimiter": _convert.string("delimiter", self.delimiter),
            "length": length,
            "step_time": step_time._pointer,
            "data_time": data_time._pointer,
        }
        progress = filled(struct("bh_progress"), fields)
        began, shown = time.perf_counter(), 0
        for index, item in enumerate(items):
            data_time.update(time.perf_counter() - began)
            yield item
            step_time.update(time.perf_counter() - began)
            progress.done = index + 1
            if prints and (index % print_freq == 0 or progress.done == length):
                self._show(progress)
                shown = progress.done
            began = time.perf_counter()
        if prints:
            if shown < progress.done:  # the end came unannounced
                progress.length = length and progress.done
                self._show(progress)
            _print(lib.bh_progress_summary, progress)

    def _show(self, progress: CData) -> None:
        meters = str(self).encode(errors="replace")
        now = filled(progress, {"meters": meters, "peak_gpu_bytes": world.peak_gpu_bytes()})
        _print(lib.bh_progress_line, now)
        progress.meters = ffi.NULL


def _syncs_as_ours(meter: object) -> bool:
    method = getattr(type(meter), "synchronize_between_processes", None)
    return method is SmoothedValue.synchronize_between_processes


def _print(write: Callable[..., int], progress: CData) -> None:
    text = ffi.new("char[]", write(progress, ffi.NULL, 0) + 1)
    write(progress, text, len(text))
    print(_library.text(text), flush=True)


class MultiDataIterMetricLogger(MetricLogger):
    """A `MetricLogger` whose loop takes each batch from one of several sources."""

    def log_every(  # type: ignore[override]
        self,
        iter_len: int,
        sample_weight_dict: Mapping[Key, float],
        dataloader_dict: Mapping[Key, Any],
        print_freq: int,
        header: str | None = None,
        *,
        on_end: OnEnd | Mapping[Key, OnEnd] = "cycle",
    ) -> Iterator[tuple[Any, Key]]:
        """Collective. Yields (batch, source), as `random_choice_iterators` does."""
        batches = random_choice_iterators(
            iter_len, sample_weight_dict, dataloader_dict, on_end=on_end, transport=self._transport
        )
        return self._with_progress(batches, iter_len, print_freq, header)
