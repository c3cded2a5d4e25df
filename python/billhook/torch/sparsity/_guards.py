"""Holds weights to a mask through every backward pass and every optimiser's step.

There is a hook on each parameter, and a pair that all optimisers call. What PyTorch has no hook for
is wrapped: the step of an optimiser around another, the update of an AveragedModel and, for sparse
sharing, state_dict. Nothing is in a module, so the model copies and pickles as if it had never been
pruned. A guard lasts as long as its module, even if whoever set it is forgotten, and a new guard
replaces the old one.
"""

from __future__ import annotations

import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, wraps
from typing import Any

from torch import Tensor, nn
from torch._compile import _disable_dynamo
from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.optim.swa_utils import AveragedModel
from torch.utils.hooks import RemovableHandle, unserializable_hook

from ._model import Slot, Weight
from ._wrappers import Step, follow_steps

Finish = Callable[[], None]


class Guard(ABC):
    @abstractmethod
    def mask_gradient(self, gradient: Tensor) -> Tensor:
        """Before it is accumulated, so neither DDP nor a clipping norm ever sees the rest."""

    @abstractmethod
    def begin_step(self, parameter: Tensor) -> Finish:
        """Returns what to do once the optimiser has made its step. That may be done twice."""

    @abstractmethod
    def mask_weights(self, values: Tensor) -> None:
        """Zeroes what is pruned for good, in the parameter or in an average of it."""

    def whole(self, parameter: Tensor) -> Tensor:
        """The parameter, or a copy with the weights that are set aside for now."""
        return parameter


class _Post:
    """A guard at one slot. Nothing leads from here to the module, or from the parameter to here."""

    def __init__(self, guard: Guard, slot: Slot) -> None:
        self.guard = guard
        self.awaits_step = False  # it has had a gradient since an optimiser last moved it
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
            self._hook = parameter.register_hook(_gradient_hook(weakref.ref(self)))
            parameter.requires_grad_(trains)
            self._hooked = parameter
        return parameter

    def leave(self) -> None:
        if self._hook:
            self._hook.remove()


def _could_train(tensor: Tensor) -> bool:
    return tensor.requires_grad or (tensor.is_floating_point() and not tensor.is_inference())


def _gradient_hook(find_post: Callable[[], _Post | None]) -> Callable[..., Any]:
    def hook(gradient: Tensor | None) -> Tensor | None:
        post = find_post()
        if post is None or gradient is None:
            return None
        post.awaits_step = True
        return post.guard.mask_gradient(gradient)

    unserializable_hook(hook)
    return hook


_posts = weakref.WeakKeyDictionary[nn.Module, dict[str, _Post]]()
_Begun = list[tuple[_Post, Finish]]
_steps = weakref.WeakKeyDictionary[Optimizer, list[_Begun]]()  # a step may call another
hiding = weakref.WeakValueDictionary[int, Guard]()  # by the id of a parameter that is shown in part
_thread = threading.local()  # has `inner_steps` during the step of an optimiser around others


def set_guard(weight: Weight, guard: Guard) -> None:
    _hook_pytorch()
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


def _all_posts() -> list[_Post]:
    return [post for in_module in _posts.values() for post in in_module.values()]


@cache
def _hook_pytorch() -> None:
    """A compiled step must not trace these. torch.compiler.disable would import the compiler."""
    register_optimizer_step_pre_hook(_disable_dynamo(_before_step))
    register_optimizer_step_post_hook(_disable_dynamo(_after_step))
    update = AveragedModel.update_parameters

    @wraps(update)
    def update_parameters(self: AveragedModel, model: nn.Module) -> None:
        _update_average(update, self, model)

    AveragedModel.update_parameters = update_parameters  # type: ignore[method-assign]


def _before_step(optimizer: Optimizer, *_: object) -> None:
    begun = []
    if posts := _all_posts():
        stepped = {id(each) for group in optimizer.param_groups for each in group["params"]}
        for post in posts:
            if (parameter := post.parameter()) is not None and id(parameter) in stepped:
                begun.append((post, post.guard.begin_step(parameter)))
    _steps.setdefault(optimizer, []).append(begun)


def _after_step(optimizer: Optimizer, *_: object) -> None:
    if stack := _steps.get(optimizer):
        _finish(stack.pop())


def _finish(begun: _Begun) -> None:
    for post, finish in begun:
        finish()
        post.awaits_step = False
    if (inner_steps := getattr(_thread, "inner_steps", None)) is not None:
        inner_steps.append(begun)


# ---- Averages and checkpoints --------------------------------------------------------------------


@_disable_dynamo
def _update_average(update: Step, average: AveragedModel, model: nn.Module) -> None:
    """It must take in the weights that are set aside, and forget those that have been pruned."""
    guards = {id(post.parameter()): post.guard for post in _all_posts()}
    pairs = zip(average.parameters(), model.parameters(), strict=False)
    guarded = [(mean, each, guards[id(each)]) for mean, each in pairs if id(each) in guards]
    with ExitStack() as undo:
        for _, parameter, guard in guarded:
            if (whole := guard.whole(parameter)) is not parameter:
                undo.callback(setattr, parameter, "data", parameter.data)
                parameter.data = whole
        update(average, model)
    for mean, _, guard in guarded:
        guard.mask_weights(mean)


@cache
def save_whole_weights() -> None:
    """Has state_dict give the weights that are set aside too, so that no checkpoint loses them."""
    save = nn.Module._save_to_state_dict

    @wraps(save)
    def save_whole(self: nn.Module, destination: Any, prefix: str, keep_vars: bool) -> None:
        save(self, destination, prefix, keep_vars)
        if not keep_vars:  # which is how tracing and exporting ask for the model as it runs
            for key, parameter in self._parameters.items():
                if parameter is not None and (guard := hiding.get(id(parameter))):
                    destination[prefix + key] = guard.whole(parameter).detach()

    nn.Module._save_to_state_dict = save_whole  # type: ignore[method-assign]


# ---- Optimisers around others --------------------------------------------------------------------


def follow_wrappers() -> None:
    """Call it when a mask changes: a wrapper that exists by then may hold the earlier weights."""
    follow_steps(_around_wrapper)


def _around_wrapper(step: Step, /, *args: object, **kwargs: object) -> Any:
    outer = _enter_wrapper()
    try:
        return step(*args, **kwargs)
    finally:
        _leave_wrapper(outer)


@_disable_dynamo
def _enter_wrapper() -> list[_Begun] | None:
    outer, _thread.inner_steps = getattr(_thread, "inner_steps", None), []
    return outer


@_disable_dynamo
def _leave_wrapper(outer: list[_Begun] | None) -> None:
    inner_steps, _thread.inner_steps = _thread.inner_steps, outer
    if not inner_steps:  # as under accumulation
        return
    _finish([each for begun in inner_steps for each in begun])
    for post in _all_posts():  # the inner optimiser may have stepped master copies in their place
        if post.awaits_step and (parameter := post.parameter()) is not None:
            post.guard.mask_weights(parameter)
            post.awaits_step = False
