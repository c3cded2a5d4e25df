"""Holds weights to a mask through every backward pass and every optimiser's step.

The hooks are PyTorch's own: one on each parameter, and a pair that all optimisers call. None is in
a module, so the model copies and pickles as if it had never been pruned. A guard lasts as long as
its module, even if whoever set it is forgotten, and a new guard replaces the old one.
"""

from __future__ import annotations

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Any

from torch import Tensor, nn
from torch._compile import _disable_dynamo
from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils.hooks import RemovableHandle, unserializable_hook

from ._model import Slot, Weight

Finish = Callable[[], None]


class Guard(ABC):
    @abstractmethod
    def mask_gradient(self, gradient: Tensor) -> Tensor:
        """Before it is accumulated, so neither DDP nor a clipping norm ever sees the rest."""

    @abstractmethod
    def begin_step(self, parameter: Tensor) -> Finish:
        """Returns what to do once the optimiser has made its step."""


class _Post:
    """A guard at one slot. Nothing leads from here to the module, or from the parameter to here."""

    def __init__(self, guard: Guard, slot: Slot) -> None:
        self.guard = guard
        self._table, self._key = slot.table, slot.key
        self._hooked: Tensor | None = None
        self._hook: RemovableHandle | None = None

    def parameter(self) -> Tensor | None:
        """Follows it, should another object have taken its place."""
        parameter: Tensor | None = self._table.get(self._key)
        if parameter is not self._hooked and parameter is not None and _could_train(parameter):
            self.leave()
            trains = parameter.requires_grad  # a frozen one takes no hook, but keeps one it has
            parameter.requires_grad_()
            self._hook = parameter.register_hook(_gradient_hook(weakref.ref(self.guard)))
            parameter.requires_grad_(trains)
            self._hooked = parameter
        return parameter

    def leave(self) -> None:
        if self._hook:
            self._hook.remove()


def _could_train(tensor: Tensor) -> bool:
    return tensor.requires_grad or (tensor.is_floating_point() and not tensor.is_inference())


def _gradient_hook(find_guard: Callable[[], Guard | None]) -> Callable[..., Any]:
    def hook(gradient: Tensor | None) -> Tensor | None:
        guard = find_guard()
        return guard.mask_gradient(gradient) if guard and gradient is not None else None

    unserializable_hook(hook)
    return hook


_posts = weakref.WeakKeyDictionary[nn.Module, dict[str, _Post]]()
_steps = weakref.WeakKeyDictionary[Optimizer, list[list[Finish]]]()  # a step may call another


def set_guard(weight: Weight, guard: Guard) -> None:
    _hook_optimizers()
    slots = weight.distinct_slots()
    if any(_guard_at(slot) is not guard for slot in slots):
        release(weight)
        for slot in slots:
            _posts.setdefault(slot.module, {})[slot.key] = _Post(guard, slot)
    for slot in slots:
        _posts[slot.module][slot.key].parameter()


def release(weight: Weight, only: Guard | None = None) -> None:
    for slot in weight.slots:
        if (guard := _guard_at(slot)) and only in (None, guard):
            _posts[slot.module].pop(slot.key).leave()


def _guard_at(slot: Slot) -> Guard | None:
    post = _posts.get(slot.module, {}).get(slot.key)
    return post.guard if post else None


@cache
def _hook_optimizers() -> None:
    """A compiled step must not trace these. torch.compiler.disable would import the compiler."""
    register_optimizer_step_pre_hook(_disable_dynamo(_before_step))
    register_optimizer_step_post_hook(_disable_dynamo(_after_step))


def _before_step(optimizer: Optimizer, *_: object) -> None:
    finishes = []
    if posts := [post for in_module in _posts.values() for post in in_module.values()]:
        stepped = {id(each) for group in optimizer.param_groups for each in group["params"]}
        for post in posts:
            if (parameter := post.parameter()) is not None and id(parameter) in stepped:
                finishes.append(post.guard.begin_step(parameter))
    _steps.setdefault(optimizer, []).append(finishes)


def _after_step(optimizer: Optimizer, *_: object) -> None:
    if begun := _steps.get(optimizer):
        for finish in begun.pop():
            finish()
