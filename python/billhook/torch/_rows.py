"""Tells which sample is in which row of a collated batch.

A collate function may drop and sort samples, and says nothing of it. So each sample is collated
alone, and the result is looked for among the batch's rows.
"""

import copy
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from .. import _convert
from .._convert import Array
from ..errors import ArgumentError
from ._restore import state_restored
from .packed_batch import PackedBatch

Path = tuple[Hashable, ...]
Keys = Sequence[Hashable]

_DEEPEST = 4  # levels of a batch to look into: objects may refer to each other
_ROWS_TO_REPEAT = 64  # so many do not come out the same by chance


@dataclass(frozen=True)
class Place:
    """A part of a batch, and its axis that has a row for each sample."""

    path: Path
    axis: int

    def rows(self, batch: Any) -> int | None:
        try:
            for key in self.path:
                batch = _parts(batch)[key]
            return int(batch.shape[self.axis]) if hasattr(batch, "shape") else len(batch)
        except (LookupError, TypeError):
            return None


@dataclass(frozen=True)
class _Column:
    place: Place
    rows: Keys  # equal keys mean equal content, padding apart
    samples: Keys

    @property
    def moved(self) -> bool:
        return self.rows != self.samples


def copies(samples: Sequence[Any]) -> list[Any]:
    """For a function that may change them. deepcopy would copy all that a tensor is a view of."""
    return [
        tree_map(lambda leaf: leaf.clone() if isinstance(leaf, Tensor) else _copy(leaf), sample)
        for sample in samples
    ]


def _copy(leaf: Any) -> Any:
    try:
        return copy.copy(leaf)
    except (TypeError, copy.Error):  # such as an open file
        return leaf


def find_rows(
    collate_fn: Callable[[list[Any]], Any], samples: Sequence[Any], batch: Any, place: Place | None
) -> tuple[list[int], Place | None]:
    """Each row's position in `samples`, and where the rows can be counted: so far, at `place`.

    If no part of the batch shows its samples, as after mixup, they are taken to be in order.
    """
    with state_restored(collate_fn):
        results = [_try_collate(collate_fn, [sample]) for sample in samples]
        kept = [position for position, result in enumerate(results) if not is_empty(result)]
        alone = [results[position] for position in kept]

        def collate_again(shift: int) -> list[_Column | None]:
            given = [samples[position] for position in kept[shift:] + kept[:shift]]
            return list(
                _columns(_try_collate(collate_fn, given), alone[shift:] + alone[:shift], ())
            )

        parts = list(_columns(batch, alone, ())) if kept else []
        if first := next(filter(None, parts), None):
            return [kept[position] for position in _order(parts, collate_again)], first.place
    # A part that is joined end to end may have had one row for each sample by chance.
    if place and (rows := place.rows(batch)) is not None:
        expected = sum(place.rows(one) or 0 for one in alone)
        if rows < min(expected, len(samples)):
            raise _unknown_rows("drops")
    return list(range(len(samples))), place


def _order(
    parts: list[_Column | None], collate_again: Callable[[int], list[_Column | None]]
) -> Sequence[int]:
    """A new order counts if every part shows it, or if it is a sort and the first part does.

    Beside parts that show nothing, it may be that of negatives or of mixup's second labels alone.
    """
    columns = list(filter(None, parts))
    unchanged = range(len(columns[0].rows))
    shown = [column for column in columns if Counter(column.rows) == Counter(column.samples)]
    whole = len(shown) == len(parts)
    for _ in range(0 if whole else max(_ROWS_TO_REPEAT // len(unchanged), 1)):
        if any(column.moved for column in shown):
            again = collate_again(0)
            shown = [column for column in shown if column in again]  # the others are random
    moved = [column for column in shown if column.moved]
    if not moved:
        return unchanged
    rows, samples = _side_by_side(shown)
    agree = Counter(rows) == Counter(samples)
    if not agree and any(not column.moved and len(set(column.rows)) > 1 for column in shown):
        return unchanged
    if not whole:
        is_sort = _depends_on_content(moved, collate_again(1))
        if not is_sort and parts[0] not in moved:
            return unchanged
        # Rows that look equal may differ in the parts that show nothing.
        agree &= is_sort and parts[0] in shown and len(set(rows)) == len(rows)
    if not agree:
        raise _unknown_rows("reorders")
    positions = defaultdict[Hashable, deque[int]](deque)
    for position, key in enumerate(samples):
        positions[key].append(position)
    return [positions[key].popleft() for key in rows]


def _side_by_side(columns: list[_Column]) -> tuple[Keys, Keys]:
    """The keys of the rows and of the samples, over all of these columns."""
    rows = zip(*(column.rows for column in columns), strict=True)
    samples = zip(*(column.samples for column in columns), strict=True)
    return list(rows), list(samples)


def _depends_on_content(moved: list[_Column], shifted: list[_Column | None]) -> bool:
    """A roll or a flip moves the same positions when the samples come in another order."""
    others = {column.place: column for column in shifted if column}
    pairs = ([column, others[column.place]] for column in moved if column.place in others)
    return any(Counter(rows) != Counter(samples) for rows, samples in map(_side_by_side, pairs))


def _unknown_rows(change: str) -> ArgumentError:
    advice = "; if it moves only a part, such as negatives, return that part last"
    return ArgumentError(
        f"the collate function {change} samples, and its result does not show which is in which "
        f"row: have it change its list in place, as samples.sort(...) and samples[:] = ... do"
        f"{advice if change == 'reorders' else ''}"
    )


def _try_collate(collate_fn: Callable[[list[Any]], Any], samples: Sequence[Any]) -> Any:
    try:
        return collate_fn(copies(samples))
    except Exception:  # most functions fail once they have dropped their only sample
        return None


# ---- The parts of a batch ------------------------------------------------------------------------


def _is_array(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.layout is torch.strided and not value.is_nested
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _parts(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, PackedBatch):  # its rows lie end to end, and a filler is none of them
        spans = [slice(*span) for span in pairwise(value.offsets.tolist())]
        rows = [(value.input_ids[span], value.labels[span]) for span in spans]
        return {"rows": rows, "extras": value.extras} if rows else {}
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return {} if callable(value) else getattr(value, "__dict__", {})


def is_empty(value: Any) -> bool:
    if _is_array(value):
        return 0 in value.shape
    if isinstance(value, Mapping | list | tuple):
        return all(map(is_empty, _parts(value).values()))
    return value is None


def _columns(batch: Any, alone: list[Any], path: Path) -> Iterator[_Column | None]:
    """The parts that have a row for each of `alone`, and None for each other array."""
    if _is_array(batch):
        if batch.ndim > 0:
            yield _array_column(batch, alone, path)
    elif (
        isinstance(batch, list | tuple)
        and len(batch) == len(alone)
        and all(isinstance(one, list | tuple) and len(one) == 1 for one in alone)
    ):
        yield _Column(Place(path, 0), [_key(row) for row in batch], [_key(x) for (x,) in alone])
    elif len(path) < _DEEPEST:
        others = [_parts(one) for one in alone]
        for key, part in _parts(batch).items():
            if all(key in other for other in others):
                yield from _columns(part, [other[key] for other in others], (*path, key))


def _array_column(batch: Any, alone: list[Any], path: Path) -> _Column | None:
    if not all(_is_array(one) and one.ndim == batch.ndim for one in alone):
        return None
    for axis, size in enumerate(batch.shape):  # an RNN's batches have time first
        if size == len(alone) and all(one.shape[axis] == 1 for one in alone):
            rows = list(np.moveaxis(_convert.array(batch), axis, 0))
            samples = [_convert.array(one) for one in alone]
            if any(sample.size != rows[0].size for sample in samples):
                fill = _padding(rows, samples)
                rows, samples = ([x[x != fill] for x in arrays] for arrays in (rows, samples))
            return _Column(Place(path, axis), list(map(_key, rows)), list(map(_key, samples)))
    return None


def _padding(rows: list[Array], samples: list[Array]) -> Any:
    """The value that the rows have most in excess of the samples."""
    padded, plain = (np.concatenate(arrays, axis=None) for arrays in (rows, samples))
    values, inverse = np.unique(np.concatenate([padded, plain]), return_inverse=True)
    return values[np.bincount(inverse, np.repeat([1, -1], [len(padded), len(plain)])).argmax()]


def _key(row: Any) -> Hashable:
    if _is_array(row) or isinstance(row, np.number):
        return _convert.array(row).tobytes()
    if isinstance(row, Mapping | list | tuple):
        return tuple(map(_key, _parts(row).values()))
    return row if isinstance(row, str | bytes | int | float | None) else object()
