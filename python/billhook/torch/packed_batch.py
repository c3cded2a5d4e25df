"""A pack's samples as one sequence, with all that keeps them apart."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..errors import ArgumentError

IGNORED = -100  # cross_entropy's ignore_index


class PackedBatch(NamedTuple):
    """The first three have the shape (tokens,). Filler and padding come after the last offset."""

    input_ids: Tensor
    position_ids: Tensor  # from 0 in each sample
    labels: Tensor  # as Hugging Face models take them: not shifted, and -100 at each first token
    offsets: Tensor  # where each sample begins, and then the end; for `Pruner.update`
    cu_seqlens: Tensor  # the same as int32, with filler and padding too; for varlen attention
    max_seqlen: int
    # The other fields: tensors end to end, the rest in lists, with None where a sample has none.
    extras: dict[str, Any]

    @property
    def targets(self) -> Tensor:
        """What each position predicts: the next label, and -100 at the end of a sample."""
        return self.labels.roll(-1)

    @property
    def mask(self) -> Tensor:
        """The positions that have a target."""
        return self.targets != IGNORED

    def attention_mask(self) -> Tensor:
        """(tokens, tokens), true where a row may look: back, and within its own sample."""
        index = torch.arange(len(self.input_ids), device=self.input_ids.device)
        return (index <= index[:, None]) & (index >= (index - self.position_ids)[:, None])

    def to(self, device: torch.device | str, *, non_blocking: bool = False) -> "PackedBatch":
        def move(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: move(item) for name, item in value.items()}
            return (
                value.to(device, non_blocking=non_blocking) if isinstance(value, Tensor) else value
            )

        return PackedBatch(*map(move, self))


class PackCollate:
    """A collate function that makes a `PackedBatch`.

    A sample is its token ids, or a mapping with "input_ids" and perhaps "labels" and other fields.
    `pad_to` gives all batches one length, for compiled models; a longer one stays as it is.

    An empty pack becomes `filler` without labels, so that its rank still takes the step. That is
    one token by default: give a real sample if every step needs an image, say.
    """

    def __init__(self, *, pad_to: int = 0, pad_id: int = 0, filler: Any = None) -> None:
        self.pad_to = pad_to
        self.pad_id = pad_id
        self.filler = [pad_id] if filler is None else filler

    def __call__(self, samples: Sequence[Any]) -> PackedBatch:
        tokens, labels, others = [], [], []
        for sample in samples if len(samples) else [self.filler]:
            fields = dict(sample) if isinstance(sample, Mapping) else {"input_ids": sample}
            own_tokens, own_labels = _take_text(fields)
            tokens.append(own_tokens)
            labels.append(own_labels)
            others.append(fields)
        if padding := max(max(self.pad_to, 1) - sum(map(len, tokens)), 0):
            tokens.append(torch.full((padding,), self.pad_id, device="cpu"))
            labels.append(tokens[-1])

        lengths = torch.tensor([0, *map(len, tokens)], device="cpu")
        bounds = lengths.cumsum(0)
        index = torch.arange(int(bounds[-1]), device="cpu")
        positions = index - bounds[:-1].repeat_interleave(lengths[1:])
        unlabelled = (positions == 0) | (index >= bounds[len(samples)])
        names = dict.fromkeys(name for fields in others for name in fields)
        return PackedBatch(
            input_ids=torch.cat(tokens),
            position_ids=positions,
            labels=torch.cat(labels).masked_fill(unlabelled, IGNORED),
            offsets=bounds[: len(samples) + 1],
            cu_seqlens=bounds.unique_consecutive().int(),
            max_seqlen=int(lengths.max()),
            extras={name: _join(name, others) for name in names},
        )


def _take_text(fields: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """Takes a sample's tokens and labels out of its fields, without padding of its own."""
    if "input_ids" not in fields:
        raise ArgumentError(f"a sample to pack needs input_ids, and this has only {list(fields)}")
    tokens = _row("input_ids", fields.pop("input_ids"))
    labels = _row("labels", fields.pop("labels"), len(tokens)) if "labels" in fields else tokens
    if "attention_mask" not in fields:
        return tokens, labels
    real = _row("attention_mask", fields.pop("attention_mask"), len(tokens)).bool()
    return tokens[real], labels[real]


def _row(name: str, values: Any, length: int | None = None) -> Tensor:
    if isinstance(values, np.ndarray):  # a memory map of uint16 is neither writable nor PyTorch's
        values = values.astype(np.int64)
    try:
        row = torch.as_tensor(values, dtype=torch.int64, device="cpu")
    except (TypeError, ValueError, RuntimeError) as error:
        paired = isinstance(values, tuple) and len(values) == 2
        hint = "; with pruner.dataset, use pruner.collate(PackCollate())" if paired else ""
        raise ArgumentError(
            f"a sample's {name} must be token ids, not {reprlib.repr(values)}{hint}"
        ) from error
    if row.ndim != 1 or length not in (None, len(row)):
        wanted = "(tokens,)" if length is None else f"({length},), like its input_ids"
        raise ArgumentError(f"a sample's {name} have the shape {tuple(row.shape)}, not {wanted}")
    return row


def _join(name: str, samples: list[dict[str, Any]]) -> Any:
    values = [fields[name] for fields in samples if name in fields]
    if not all(isinstance(value, Tensor | np.ndarray) for value in values):
        return [fields.get(name) for fields in samples]
    try:
        return torch.cat([torch.atleast_1d(torch.as_tensor(value)) for value in values])
    except (RuntimeError, TypeError) as error:
        raise ArgumentError(
            f"cannot put the samples' {name} end to end; wrap each in a list to keep them apart"
        ) from error
