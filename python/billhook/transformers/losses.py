"""The usual losses of transformers' models, before they are reduced."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from ..errors import ArgumentError

IGNORED = -100
_ADVICE = "override PruningTrainer.compute_losses"


class Losses(NamedTuple):
    """A batch's unweighted losses, in one of the forms of `billhook.torch.Pruner.update`."""

    values: Tensor
    mask: Tensor | None = None
    offsets: Tensor | None = None


def is_causal(model: Any) -> bool:
    """By its class. Trainer goes by the name's ending, and so misses GPT2LMHeadModel."""
    if hasattr(model, "get_base_model"):  # a PEFT wrapper
        model = model.get_base_model()
    causal = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()
    return any(kind.__name__ in causal for kind in type(model).__mro__)


def targets_of(inputs: Mapping[str, Any], shift: bool) -> Tensor | None:
    """The labels, lined up with the logits that predict them."""
    labels = inputs.get("shift_labels", inputs.get("labels"))
    if not isinstance(labels, Tensor):
        return None
    if shift and "shift_labels" not in inputs:
        return F.pad(labels[..., 1:], (0, 1), value=IGNORED)
    return labels


def from_logits(
    outputs: Any, targets: Tensor | None, problem: str | None, smoothing: float
) -> Losses:
    logits = outputs.get("logits") if isinstance(outputs, Mapping) else None
    if logits is None or targets is None:
        raise ArgumentError(f"a loss per sample needs labels and the model's logits: {_ADVICE}")
    if outputs.get("aux_loss") is not None:
        raise ArgumentError(f"the model has an auxiliary loss, which would be lost: {_ADVICE}")
    logits, targets, rows = logits.float(), targets.to(logits.device), len(targets)

    if problem in ("regression", "multi_label_classification"):
        loss = F.mse_loss if problem == "regression" else F.binary_cross_entropy_with_logits
        values = loss(logits.view(rows, -1), targets.view(rows, -1).float(), reduction="none")
        return Losses(values.mean(1))
    if targets.is_floating_point() or targets.numel() != logits[..., 0].numel():
        raise ArgumentError(
            f"labels of {targets.dtype} and the shape {tuple(targets.shape)} do not name classes "
            f"of logits of the shape {tuple(logits.shape)}: {_ADVICE}"
        )
    values = F.cross_entropy(
        logits.flatten(0, -2), targets.flatten(), reduction="none", label_smoothing=smoothing
    )
    return Losses(values.view(rows, -1), targets.reshape(rows, -1) != IGNORED)


def unpacked(losses: Losses, position_ids: Tensor) -> Losses:
    """For a batch that was flattened into one row, in which each sample starts at position 0."""
    assert losses.mask is not None
    starts = (position_ids.flatten() == 0).nonzero().flatten()
    offsets = F.pad(starts, (0, 1), value=position_ids.numel())
    return Losses(losses.values.flatten(), losses.mask.flatten(), offsets)


def check_against(own: Tensor | None, losses: Losses) -> None:
    """Refuses a model whose own loss is not the mean of these."""
    values = losses.values.detach()
    mean = (values if losses.mask is None else values[losses.mask]).mean()
    # The tolerance leaves room for a model that reduces in half precision.
    if own is not None and not torch.allclose(own.float(), mean, 2e-2, 1e-4, equal_nan=True):
        raise ArgumentError(
            f"the model's own loss is {own.mean().item():.4g}, but its logits and labels give "
            f"{mean.item():.4g}, so it computes something else: {_ADVICE}"
        )
