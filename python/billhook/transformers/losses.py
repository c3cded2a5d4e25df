"""The usual losses of transformers' models, before they are reduced."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import ArgumentError

IGNORED = -100
Batch = Mapping[str, Any]


class Losses(NamedTuple):
    """A batch's unweighted losses, in one of the forms of `billhook.torch.Pruner.update`."""

    values: Tensor
    mask: Tensor | None = None
    offsets: Tensor | None = None
    scores: Tensor | None = None  # one for each sample, to be recorded in place of its loss
    signals: Mapping[str, Tensor] | None = None


def counted(losses: Losses) -> Tensor:
    return losses.values if losses.mask is None else losses.values[losses.mask]


def targets_of(inputs: Batch, shift: bool) -> Tensor | None:
    """The labels, lined up with the logits that predict them."""
    labels = inputs.get("shift_labels", inputs.get("labels"))
    if not isinstance(labels, Tensor):
        return None
    if shift and "shift_labels" not in inputs:
        return F.pad(labels[..., 1:], (0, 1), value=IGNORED)
    return labels


def count_labels(inputs: Batch, shift: bool) -> Tensor:
    targets = targets_of(inputs, shift)
    return torch.tensor(0) if targets is None else (targets != IGNORED).sum()


# ---- The kinds of loss ---------------------------------------------------------------------------

# Takes the model's outputs and inputs. Gives None if their shapes do not fit this kind.
Kind = Callable[..., Losses | None]


def _cross_entropy(
    outputs: Batch, inputs: Batch, smoothing: float = 0, *, shift: bool
) -> Losses | None:
    logits, targets = outputs.get("logits"), targets_of(inputs, shift)
    if logits is None or targets is None or targets.is_floating_point():
        return None
    classes, rows = logits.shape[-1], len(targets)
    if targets.numel() * classes != logits.numel() or classes == 1 or (shift and targets.ndim < 2):
        return None
    targets = targets.to(logits.device).reshape(rows, -1)
    mask = (targets >= 0) & (targets < classes)  # a model may ignore another label than -100
    values = F.cross_entropy(
        logits.float().flatten(0, -2),
        targets.long().masked_fill(~mask, IGNORED).flatten(),
        reduction="none",
        label_smoothing=smoothing,
    )
    return Losses(values.view(rows, -1), mask)


def _against_numbers(loss: Callable[..., Tensor], outputs: Batch, inputs: Batch) -> Losses | None:
    logits, targets = outputs.get("logits"), targets_of(inputs, shift=False)
    if logits is None or targets is None or targets.numel() != logits.numel():
        return None
    logits = logits.float().reshape(len(targets), -1)
    values = loss(logits, targets.to(logits).view_as(logits), reduction="none")
    return Losses(values.view(len(targets), -1).mean(1))


def answer_spans(outputs: Batch, inputs: Batch) -> Losses | None:
    halves = []
    for end in ("start", "end"):
        logits, positions = outputs.get(f"{end}_logits"), inputs.get(f"{end}_positions")
        if logits is None or positions is None:
            return None
        outside = logits.shape[1]  # an answer that was cut off has no loss
        positions = positions.to(logits.device).flatten().clamp(0, outside)
        half = F.cross_entropy(logits.float(), positions, ignore_index=outside, reduction="none")
        halves.append(half / 2)
    return Losses(halves[0] + halves[1])


classes = partial(_cross_entropy, shift=False)
next_tokens = partial(_cross_entropy, shift=True)
regression = partial(_against_numbers, F.mse_loss)
multi_label = partial(_against_numbers, F.binary_cross_entropy_with_logits)
soft_labels = partial(_against_numbers, F.cross_entropy)
KINDS: tuple[Kind, ...] = (classes, next_tokens, regression, multi_label, soft_labels, answer_spans)


# ---- Flattened batches ---------------------------------------------------------------------------


def split_by_sample(losses: Losses, inputs: Batch, samples: int) -> Losses:
    """For a batch that was flattened into one row."""
    assert losses.mask is not None
    values, mask = losses.values.flatten(), losses.mask.flatten()
    if (starts := sequence_starts(inputs)) is None:
        raise ArgumentError(
            f"the collator made one row of {samples} samples, and does not say where each starts: "
            f"have it return position_ids, seq_idx or cu_seq_lens_q"
        )
    starts = starts.to(mask.device)
    # Sequences past the last sample are padding, if they have no label.
    if len(starts) < samples or (len(starts) > samples and mask[starts[samples] :].any()):
        raise ArgumentError(
            f"the collator flattened {samples} samples into {len(starts)} sequences, so their "
            f"losses cannot be told apart: give it one sequence for each sample"
        )
    offsets = F.pad(starts[:samples], (0, 1), value=len(values))
    return losses._replace(values=values, mask=mask, offsets=offsets)


def sequence_starts(inputs: Batch) -> Tensor | None:
    if (bounds := inputs.get("cu_seq_lens_q")) is not None:
        return torch.as_tensor(bounds, dtype=torch.int64).flatten()[:-1]
    if (owners := inputs.get("seq_idx")) is not None:
        breaks = owners.flatten().diff() != 0
    elif (positions := inputs.get("position_ids")) is not None:
        breaks = positions.reshape(-1, positions.shape[-1])[0].diff() != 1
    else:
        return None
    return F.pad(breaks, (1, 0), value=True).nonzero().flatten()
