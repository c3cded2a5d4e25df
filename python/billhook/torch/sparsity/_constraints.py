"""Holds weights to a mask through every backward pass and every optimiser's step.

There is a hook on each parameter, and a pair that all optimisers call. What PyTorch has no hook for
is wrapped: the step of an optimiser around another, the update of an AveragedModel and, for sparse
sharing, state_dict. Nothing is in a module, so the model copies and pickles as if it had never been
pruned. A constraint lasts as long as its module, even if whoever set it is forgotten, and a new one
replaces the old.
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


class Constraint(ABC):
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


class _Hook:
    """A constraint on one slot. It has no reference to the module, nor the parameter to it."""

    def __init__(self, constraint: Constraint, slot: Slot) -> None:
        self.constraint = constraint
        self.awaits_step = False  # it has had a gradient since an optimiser last moved it
        self._table, self._key = slot.table, slot.key
        self._hooked: Tensor | None = None
        self._removable: RemovableHandle | None = None

    def parameter(self) -> Tensor | None:
        """Follows it, should another object have taken its place."""
        parameter: Tensor | None = self._table.get(self._key)
        if parameter is not self._hooked and parameter is not None and _could_train(parameter):
            self.remove()
            trains = parameter.requires_grad  # a frozen one takes no hook, but keeps one it has
            parameter.requires_grad_()
            self._removable = parameter.register_hook(_gradient_hook(weakref.ref(self)))
            parameter.requires_grad_(trains)
            self._hooked = parameter
        return parameter

    def remove(self) -> None:
        if self._removable:
            self._removable.remove()


def _could_train(tensor: Tensor) -> bool:
    return tensor.requires_grad or (tensor.is_floating_point() and not tensor.is_inference())


def _gradient_hook(find_hook: Callable[[], _Hook | None]) -> Callable[..., Any]:
    def on_gradient(gradient: Tensor | None) -> Tensor | None:
        hook = find_hook()
        if hook is None or gradient is None:
            return None
        hook.awaits_step = True
        return hook.constraint.mask_gradient(gradient)

    unserializable_hook(on_gradient)
    return on_gradient


_hooks = weakref.WeakKeyDictionary[nn.Module, dict[str, _Hook]]()
_Begun = list[tuple[_Hook, Finish]]
_steps = weakref.WeakKeyDictionary[Optimizer, list[_Begun]]()  # a step may call another
partly_hidden = weakref.WeakValueDictionary[int, Constraint]()  # by the parameter's id
_thread = threading.local()  # has `inner_steps` during the step of an optimiser around others


def constrain(weight: Weight, constraint: Constraint) -> None:
    _hook_pytorch()
    slots = weight.distinct_slots()
    if any(_constraint_at(slot) is not constraint for slot in slots):
        release(weight)
        for slot in slots:
            _hooks.setdefault(slot.module, {})[slot.key] = _Hook(constraint, slot)
    for slot in slots:
        _hooks[slot.module][slot.key].parameter()


def release(weight: Weight, only: Constraint | None = None) -> None:
    for slot in weight.slots:
        if (constraint := _constraint_at(slot)) and only in (None, constraint):
            _hooks[slot.module].pop(slot.key).remove()


def _constraint_at(slot: Slot) -> Constraint | None:
    hook = _hooks.get(slot.module, {}).get(slot.key)
    return hook.constraint if hook else None


def _all_hooks() -> list[_Hook]:
    return [hook for in_module in _hooks.values() for hook in in_module.values()]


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
    if hooks := _all_hooks():
        stepped = {id(each) for group in optimizer.param_groups for each in group["params"]}
        for hook in hooks:
            if (parameter := hook.parameter()) is not None and id(parameter) in stepped:
                begun.append((hook, hook.constraint.begin_step(parameter)))
    _steps.setdefault(optimizer, []).append(begun)


def _after_step(optimizer: Optimizer, *_: object) -> None:
    if stack := _steps.get(optimizer):
        _finish(stack.pop())


def _finish(begun: _Begun) -> None:
    for hook, finish in begun:
        finish()
        hook.awaits_step = False
    if (inner_steps := getattr(_thread, "inner_steps", None)) is not None:
        inner_steps.append(begun)


# ---- Averages and checkpoints --------------------------------------------------------------------


@_disable_dynamo
def _update_average(update: Step, average: AveragedModel, model: nn.Module) -> None:
    """It must take in the weights that are set aside, and forget those that have been pruned."""
    constraints = {id(hook.parameter()): hook.constraint for hook in _all_hooks()}
    pairs = zip(average.parameters(), model.parameters(), strict=False)
    constrained = [
        (mean, each, constraints[id(each)]) for mean, each in pairs if id(each) in constraints
    ]
    with ExitStack() as undo:
        for _, parameter, constraint in constrained:
            if (whole := constraint.whole(parameter)) is not parameter:
                undo.callback(setattr, parameter, "data", parameter.data)
                parameter.data = whole
        update(average, model)
    for mean, _, constraint in constrained:
        constraint.mask_weights(mean)


@cache
def save_whole_weights() -> None:
    """Has state_dict give the weights that are set aside too, so that no checkpoint loses them."""
    save = nn.Module._save_to_state_dict

    @wraps(save)
    def save_whole(self: nn.Module, destination: Any, prefix: str, keep_vars: bool) -> None:
        save(self, destination, prefix, keep_vars)
        if not keep_vars:  # which is how tracing and exporting ask for the model as it runs
            for key, parameter in self._parameters.items():
                if parameter is not None and (constraint := partly_hidden.get(id(parameter))):
                    destination[prefix + key] = constraint.whole(parameter).detach()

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
    for hook in _all_hooks():  # the inner optimiser may have stepped master copies in their place
        if hook.awaits_step and (parameter := hook.parameter()) is not None:
            hook.constraint.mask_weights(parameter)
            hook.awaits_step = False
