"""Sparse sharing: several tasks in one model, each with a subnetwork of its own."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import torch
from torch import Tensor, nn

from ...errors import ArgumentError, FileError, OrderError, warn
from ...sparsity import WeightMask
from ...sparsity.mask import MaskSource, as_mask
from . import _constraints
from ._masking import TensorMask
from ._model import find_weights
from ._names import renamed_mask, unwrap
from ._ranks import print_once

if TYPE_CHECKING:
    from typing_extensions import Self


class SparseSharing:
    """Trains one model on several tasks, each of which sees and changes only its mask's weights.

        sharing = billhook.torch.SparseSharing(model, {"pos": "pos.mask", "ner": "ner.mask"})
        for (x, y), task in mixer:
            with sharing.task(task):
                optimizer.zero_grad()
                F.cross_entropy(model(x, task), y).backward()
                optimizer.step()

    The masks must be for the same tensors. Other parameters, such as biases and the tasks' own
    heads, train as usual. `quiet` leaves out the lines on standard error that say what each keeps.
    """

    def __init__(
        self, model: nn.Module, masks: Mapping[str, MaskSource], *, quiet: bool = False
    ) -> None:
        named = {slot.name: each for each in find_weights(unwrap(model)) for slot in each.slots}
        self.masks: Mapping[str, WeightMask] = {
            task: renamed_mask(mask, named) for task, mask in _load(masks).items()
        }
        first = next(iter(self.masks.values()))
        for task, mask in self.masks.items():
            try:
                mask.require_fit({name: tuple(each.tensor.shape) for name, each in named.items()})
                mask.overlap(first)
            except ArgumentError as error:
                raise ArgumentError(f"the task {task!r} does not fit: {error}") from None
            if mask.remaining() == 0:
                warn(f"the mask of the task {task!r} keeps no weight at all")
        if len({named[name] for name in first}) < len(first):
            raise ArgumentError("the masks have a tied weight under two of its names: keep one")

        unions = {frozenset([task]): mask for task, mask in self.masks.items()}
        self._shared = {named[name]: _Shared(name, unions) for name in first}
        self._task: str | None = None
        self._closed = False
        for weight, constraint in self._shared.items():
            _constraints.constrain(weight, constraint)
        _constraints.follow_wrappers()
        _constraints.save_whole_weights()
        if not quiet:
            for task, mask in self.masks.items():
                print_once(f"task {task!r}: {mask}")

    @contextmanager
    def task(self, name: str) -> Iterator[None]:
        """Inside, the model is the task's subnetwork: other weights are zero until the block ends.

        The forward and the backward pass belong inside. A step inside changes only this task's
        weights, and one outside only those of the tasks that gave gradients since the last.
        """
        if self._closed:
            raise OrderError("the sharing is closed")
        if name not in self.masks:
            raise ArgumentError(f"there is no mask for the task {name!r}, only {list(self.masks)}")
        outer = self._task
        try:
            self._switch(name)
            yield
        finally:
            self._switch(None if self._closed else outer)

    def _switch(self, task: str | None) -> None:
        self._task = task
        torch.clear_autocast_cache()  # it holds the weights of the task before
        for weight, constraint in self._shared.items():
            if task is not None:  # a pruner may have had the model since
                _constraints.constrain(weight, constraint)
            constraint.switch(weight.tensor, task)
            for slot in weight.slots:
                if task is None:
                    _constraints.partly_hidden.pop(id(slot.tensor), None)
                else:
                    _constraints.partly_hidden[id(slot.tensor)] = constraint

    def close(self) -> None:
        """Lets go of the model, which can then be trained whole again."""
        self._closed = True
        self._switch(None)
        for weight, constraint in self._shared.items():
            _constraints.release(weight, only=constraint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a sharing cannot be pickled or copied: make one from its masks")


class _Shared(_constraints.Constraint):
    """One tensor that the tasks share."""

    def __init__(self, name: str, unions: dict[frozenset[str], WeightMask]) -> None:
        self._name = name
        self._unions = unions
        self._masks: dict[frozenset[str], TensorMask] = {}
        self._hidden: tuple[str, Tensor] | None = None  # the current task, and the whole tensor
        self._trained: set[str] = set()  # the tasks that gave gradients since the last step
        self._stepped: set[str] = set()  # those of the step in hand, which may be within another

    def switch(self, parameter: Tensor, task: str | None) -> None:
        if self._hidden:
            self._mask_of(self._hidden[0]).restore(parameter, self._hidden[1])
            self._hidden = None
        if task is not None:
            self._hidden = task, parameter.detach().clone()
            self._mask_of(task).apply(parameter)

    def mask_gradient(self, gradient: Tensor) -> Tensor:
        if not self._hidden:
            raise OrderError(
                f"the gradient of {self._name!r} belongs to no task: call backward inside `with "
                f"sharing.task(name)`, or close the sharing to train the whole model"
            )
        self._trained.add(self._hidden[0])
        return self._mask_of(self._hidden[0]).masked(gradient)

    def mask_weights(self, values: Tensor) -> None:
        """No weight is pruned for good: it may be another task's."""

    def whole(self, parameter: Tensor) -> Tensor:
        if not self._hidden:
            return parameter
        values = parameter.detach().clone()
        self._mask_of(self._hidden[0]).restore(values, self._hidden[1])
        return values

    def begin_step(self, parameter: Tensor) -> _constraints.Finish:
        self._stepped = set()
        if self._hidden:  # the other weights are safe, and need only stay out of sight
            return partial(self._end_step_inside, parameter)
        return partial(self._end_step_outside, parameter, parameter.detach().clone())

    def _end_step_inside(self, parameter: Tensor) -> None:
        if self._hidden:
            self._mask_of(self._hidden[0]).apply(parameter)
        self._trained.clear()

    def _end_step_outside(self, parameter: Tensor, before: Tensor) -> None:
        self._stepped |= self._trained
        self._trained.clear()
        if self._stepped:
            self._mask_of(*self._stepped).restore(parameter, before)
        else:
            parameter.detach().copy_(before)

    def _mask_of(self, *names: str) -> TensorMask:
        tasks = frozenset(names)
        if tasks not in self._unions:
            masks = (self._unions[frozenset([task])] for task in tasks)
            self._unions[tasks] = reduce(operator.or_, masks)
        if tasks not in self._masks:
            self._masks[tasks] = TensorMask(self._unions[tasks], self._name)
        return self._masks[tasks]


def _load(masks: Mapping[str, MaskSource]) -> dict[str, WeightMask]:
    if not isinstance(masks, Mapping) or isinstance(masks, WeightMask):
        raise TypeError("masks must map each task's name to its mask, or to a mask's file")
    if not masks:
        raise ArgumentError("there are no masks: each task needs one")
    missing = [
        f"{source} (task {task!r})"
        for task, source in masks.items()
        if isinstance(source, str | os.PathLike) and not Path(source).exists()
    ]
    if missing:
        raise FileError(f"missing masks: {', '.join(missing)}; prune for each task first")
    return {task: as_mask(source) for task, source in masks.items()}
