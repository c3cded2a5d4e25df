"""Trainer's batches, with the id of each of their samples."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from ..errors import ArgumentError
from ..torch._trainers import PlanLoader
from .losses import Batch, sequence_starts

IDS = "billhook_ids"
Collator = Callable[[list[Any]], Any]


class Loader(PlanLoader):
    """Puts the ids inside each batch, since Trainer fetches a whole step before it trains."""

    drawn = 0  # batches of this epoch

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self.drawn = 0
        for ids, batch in super().__iter__():
            if len(ids) and not isinstance(batch, Mapping):
                raise TypeError(f"the collator must give a dict, not {type(batch).__name__}")
            self.drawn += 1
            yield {**batch, IDS: ids} if len(ids) else {IDS: ids}


class InRowOrder:
    """A collator that leaves its list in the batch's order, which `billhook.torch.Collate` follows.

    `strip` copies the samples without their unused columns, and so would hide from Collate what
    the collator does to its list. Nor can Collate find the samples in a flattened batch.
    """

    def __init__(self, collator: Collator, strip: Collator) -> None:
        self._collator, self._strip = collator, strip

    def __call__(self, samples: Any) -> Any:
        if not isinstance(samples, list):  # a batch that the dataset has put together itself
            return self._collator(samples)
        stripped = self._strip(samples)
        originals = {id(copy): sample for copy, sample in zip(stripped, samples, strict=True)}
        given = list(stripped)
        batch = self._collator(given)
        if all(id(copy) in originals for copy in given):
            samples[:] = [originals[id(copy)] for copy in given]
        if len(samples) > 1 and isinstance(batch, Mapping):
            samples[:] = _in_flattened_order(samples, batch)
        return batch


def _in_flattened_order(samples: list[Any], batch: Batch) -> list[Any]:
    """Found by their tokens, less the empty ones, which DataCollatorWithFlattening drops."""
    row = batch.get("input_ids")
    flattened = isinstance(row, torch.Tensor) and row.ndim == 2 and len(row) == 1
    if not flattened or not all(isinstance(s, Mapping) and "input_ids" in s for s in samples):
        return samples
    if (starts := sequence_starts(batch)) is None:
        return samples
    assert row is not None
    sequences = [tuple(part.tolist()) for part in row[0].tensor_split(starts[1:])]
    tokens = [tuple(torch.as_tensor(sample["input_ids"]).tolist()) for sample in samples]
    waiting = defaultdict[tuple[int, ...], deque[int]](deque)
    for position, key in enumerate(tokens):
        waiting[key].append(position)
    found = [waiting[key].popleft() if waiting[key] else None for key in sequences]
    present = [position for position, key in enumerate(tokens) if key]
    if None not in found[: len(present)]:
        return [samples[position] for position in found if position is not None]
    if any(match not in (None, position) for match, position in zip(found, present, strict=False)):
        raise ArgumentError(
            "the collator changes the samples' tokens, and reorders or drops samples as it "
            "flattens them: have it change its list in place, as samples.sort(...) does"
        )
    return [samples[position] for position in present]
