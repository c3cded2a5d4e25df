"""Makes the batches of an optimiser step add up to the gradient of one large batch."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._compile import _disable_dynamo

from ..errors import ArgumentError

Count = float | Tensor

_ROUNDING = 1e-5  # of an estimate in float32


class StepMean:
    """Weighs each batch's mean loss by its share of the step's samples or tokens.

    Their number is known only at the step's last batch. So earlier batches are divided by an
    estimate, and the gradients so far are rescaled whenever it changes. It is exact from the start
    for losses by sample, unless samples are dropped or skipped.

    That also rescales any other term of the loss. Beside losses by sample, it is therefore weighed
    by its batch's share too. Tokens are no measure of it, and only a second backward pass could
    keep its gradient apart, so beside those it is refused.

    `parameters` gives those that are trained, or None if the framework hides their gradients.
    """

    def __init__(
        self, parameters: Callable[[], Iterable[Tensor] | None], device: torch.device
    ) -> None:
        self._parameters = parameters
        self._device = device
        self._given_count = False  # the loop divides by the step's count itself
        self._by_token = False
        self.begin_step()
        self.begin_batch(0, 0)

    def begin_step(self) -> None:
        self._count: Count = 0  # the samples or tokens whose gradients have been added up
        self._drawn = 0  # the plan's samples that they came from
        self._divisor: Count = 1  # what those gradients are divided by
        self.holds_gradients = False
        self._has_other_term = False

    def begin_batch(self, size: int, ahead: int) -> None:
        """Of the plan's samples, the batch was drawn from `size`. The step has `ahead` more."""
        self._size, self._ahead = size, ahead
        self._own: Count = 0
        self._share: Count | None = None
        self._correction: Tensor | None = None  # from this rank's estimate to that of all
        self._terms: set[Any] = set()  # the graph's nodes for what `weigh` has returned
        self._whole_factor: Count = 1  # what this backward pass has given all terms already
        self.trained = False  # a backward pass has reached the batch's loss

    def end_batch(self) -> None:
        self._terms.clear()  # they would keep a skipped batch's activations in memory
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

    @_disable_dynamo
    def weigh(self, loss: Tensor, ids: Any, options: Mapping[str, Any]) -> Tensor:
        """Takes the result of `Pruner.update`, and what that was given."""
        self._given_count = options.get("count") is not None
        self._by_token = options.get("mask") is not None or options.get("offsets") is not None
        if not self._given_count:
            if self._share is None:  # else a closure reports the same batch again
                self._own = _count(ids, options.get("mask"), options.get("offsets"))
                self._divide_by(_at_least_one(self._estimate(self._own)))
                self._share = self._own / self._divisor
            loss = loss * self._share
        if loss.requires_grad:
            loss.register_hook(self._in_backward)
            self._terms.add(loss.grad_fn)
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

    def before_backward(self, loss: Tensor, accumulation: int) -> None:
        """Takes the loop's whole loss, which the framework divides by `accumulation`."""
        self._whole_factor = 1
        if self._given_count or accumulation == 1 or not any(_leaves(loss, self._terms)):
            return
        if self._share is None:  # before the report, or in place of one: a zero loss is a skip
            self._has_other_term = self._has_other_term or bool(loss.detach().any())
            return
        self._has_other_term = True
        if self._by_token:
            return
        factor = self._share * accumulation
        if self._correction is not None:
            factor = factor * self._correction
        if isinstance(factor, Tensor) or not math.isclose(factor, 1):

            def weigh_all_terms(gradient: Tensor) -> Tensor:
                hook.remove()
                return gradient * factor

            hook = loss.register_hook(weigh_all_terms)
            self._whole_factor = factor if self._own else 1

    def leave_out_batch(self) -> None:
        """For a step that is taken without its last batch."""
        self._divide_by(_at_least_one(self._estimate(0)))

    def _in_backward(self, gradient: Tensor) -> Tensor:
        self.trained = True
        gradient = gradient / self._whole_factor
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
        if self._by_token and self._has_other_term and abs(float(factor) - 1) > _ROUNDING:
            raise ArgumentError(
                "the loss has a term besides update's result, and accumulating over a varying "
                "number of tokens would change its weight: pass count= to update, as the whole "
                "step's number of tokens per process"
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
    return {node.variable for node in _leaves(loss, set())}


def _leaves(loss: Tensor, beside: set[Any]) -> Iterator[Any]:
    """Their nodes in the graph, but for those that are only reached through one of `beside`."""
    seen, waiting = {None, *beside}, [loss.grad_fn]
    while waiting:
        node: Any = waiting.pop()
        if node in seen or (beside and _is_times_zero(node)):
            continue
        seen.add(node)
        waiting.extend(parent for parent, _ in node.next_functions)
        if hasattr(node, "variable"):
            yield node


def _is_times_zero(node: Any) -> bool:
    """As in `0 * unused.sum()`, which DDP needs for a parameter that has no part in the loss."""
    if node.name() != "MulBackward0" or node.next_functions[1][0] or node._input_metadata[0].shape:
        return False
    return bool(node._saved_other.is_cpu and node._saved_other == 0)
