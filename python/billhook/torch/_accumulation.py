"""Makes the batches of an optimiser step add up to the gradient of one large batch."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ..errors import ArgumentError

Count = float | Tensor


class StepMean:
    """Weighs each batch's mean loss by its share of the step's samples or tokens.

    Their number is known only at the step's last batch. So earlier batches are divided by an
    estimate, and the gradients so far are rescaled whenever it changes. It is exact from the start
    for losses by sample, unless samples are dropped or skipped.

    `parameters` gives those that are trained, or None if the framework hides their gradients.
    """

    def __init__(
        self, parameters: Callable[[], Iterable[Tensor] | None], device: torch.device
    ) -> None:
        self._parameters = parameters
        self._device = device
        self._given_count = False  # the loop divides by the step's count itself
        self.begin_step()
        self.begin_batch(0, 0)

    def begin_step(self) -> None:
        self._count: Count = 0  # the samples or tokens whose gradients have been added up
        self._drawn = 0  # the plan's samples that they came from
        self._divisor: Count = 1  # what those gradients are divided by
        self.holds_gradients = False

    def begin_batch(self, size: int, ahead: int) -> None:
        """Of the plan's samples, the batch was drawn from `size`. The step has `ahead` more."""
        self._size, self._ahead = size, ahead
        self._own: Count = 0
        self._share: Count | None = None
        self._correction: Tensor | None = None  # from this rank's estimate to that of all
        self.trained = False  # a backward pass has reached the batch's loss

    def end_batch(self) -> None:
        if self.trained and self._share is not None:
            self._count = self._count + self._own
            self._drawn += self._size
            self.holds_gradients = True
        elif self._correction is not None:  # it has the other ranks'
            self.holds_gradients = True
        if not self.trained:
            self.forget_if_cleared()

    def forget_if_cleared(self) -> None:
        """A loop may give up a whole step, with zero_grad."""
        if self.holds_gradients and self._gradients() == []:
            self.begin_step()

    def weigh(self, loss: Tensor, ids: Any, options: Mapping[str, Any]) -> Tensor:
        """Takes the result of `Pruner.update`, and what that was given."""
        self._given_count = options.get("count") is not None
        if not self._given_count:
            if self._share is None:  # else a closure reports the same batch again
                self._own = _count(ids, options.get("mask"), options.get("offsets"))
                self._divide_by(_at_least_one(self._estimate(self._own)))
                self._share = self._own / self._divisor
            loss = loss * self._share
        if loss.requires_grad:
            loss.register_hook(self._in_backward)
        else:
            self.trained = True
        return loss

    def sync_divisor(self) -> None:
        """Collective. Call it before each backward pass that averages the ranks' gradients.

        It is no part of `weigh`, which a rank that skips the batch would never reach.
        """
        estimate = self._estimate(self._own)
        sums = torch.zeros(3, device=self._device)  # filled in place: a copy would wait for a GPU
        sums[0], sums[1], sums[2] = self._share is not None, estimate, self._divisor
        dist.all_reduce(sums)
        reports, new, old = sums  # with no report yet, this pass is for another loss
        divisor = torch.where(reports > 0, new, old).clamp(min=1) / dist.get_world_size()
        self._divide_by(divisor)
        self._correction = _at_least_one(estimate) / divisor

    def leave_out_batch(self) -> None:
        """For a step that is taken without its last batch."""
        self._divide_by(_at_least_one(self._estimate(0)))

    def _in_backward(self, gradient: Tensor) -> Tensor:
        self.trained = True
        if self._correction is None or self._given_count:
            return gradient
        return gradient * self._correction.to(gradient)

    def _estimate(self, own: Count) -> Count:
        drawn = self._drawn + self._size
        return (self._count + own) * (drawn + self._ahead) / drawn

    @torch.no_grad()
    def _divide_by(self, divisor: Count) -> None:
        factor, self._divisor = self._divisor / divisor, divisor
        changed = isinstance(factor, Tensor) or factor != 1
        if not (changed and self.holds_gradients) or self._given_count:
            return
        gradients = self._gradients()
        if gradients is None:
            raise ArgumentError(
                "under DeepSpeed or FSDP, accumulating over tokens or skipped samples needs "
                "count: pass the whole step's number of them, per process, to update"
            )
        for gradient in gradients:
            gradient.mul_(factor.to(gradient.device) if isinstance(factor, Tensor) else factor)

    def _gradients(self) -> list[Tensor] | None:
        parameters = self._parameters()
        if parameters is None:
            return None
        return [each.grad for each in set(parameters) if each.grad is not None]


def _at_least_one(count: Count) -> Count:
    return count.clamp(min=1) if isinstance(count, Tensor) else max(count, 1)


def _count(ids: Any, mask: Any, offsets: Any) -> Count:
    """How many samples or tokens a batch's loss is the mean over."""
    if mask is None:
        return len(ids) if offsets is None else offsets[-1] - offsets[0]
    counted = torch.as_tensor(mask) != 0
    if offsets is not None:
        ends = torch.as_tensor(offsets).to(counted.device)
        positions = torch.arange(len(counted), device=counted.device)
        counted &= (positions >= ends[0]) & (positions < ends[-1])
    return counted.sum()


def parameters_of(optimizers: Iterable[Any]) -> list[Tensor]:
    groups = (group for optimizer in optimizers for group in optimizer.param_groups)
    return [parameter for group in groups for parameter in group["params"]]


def leaves_of(loss: Tensor) -> set[Tensor]:
    """The tensors in which a backward pass from `loss` leaves gradients."""
    seen, waiting = set[Any](), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting.extend(parent for parent, _ in node.next_functions)
    return {node.variable for node in seen if hasattr(node, "variable")}
