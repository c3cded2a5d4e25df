"""Finds the optimisers that PyTorch's step hooks miss, such as Lookahead.

They wrap another optimiser and never call Optimizer.__init__, which is what hooks a class's step.
They may write to the weights once the inner step, and so its hooks, are over.
"""

import gc
from collections.abc import Callable, Iterator
from functools import wraps
from inspect import isfunction
from typing import Any

from torch import nn

Step = Callable[..., Any]

_MARK = "_billhook_follows"


def follow_steps(around: Callable[..., Any]) -> None:
    """From now on, each such step(*args) goes through around(step, *args)."""
    kinds = [kind for kind in _classes() if _is_optimizer(kind)]
    fresh = [kind for kind in kinds if _is_unfollowed(vars(kind)["step"])]
    for kind in fresh:
        kind.step = _followed(vars(kind)["step"], around)
    # A learning-rate scheduler gives its optimiser a step of its own, which calls the old one.
    for each in gc.get_referrers(*_classes(*fresh)) if fresh else ():
        if issubclass(type(each), tuple(fresh)):
            step = getattr(each, "__dict__", {}).get("step")
            if _is_unfollowed(step):
                vars(each)["step"] = _followed(step, around)


def _classes(*roots: type) -> Iterator[Any]:
    """The roots and all that derive from them. The default is every class."""
    waiting, seen = list(roots or [object]), set()
    while waiting:
        kind = waiting.pop()
        if id(kind) not in seen:
            seen.add(id(kind))
            waiting += type.__subclasses__(kind)
            yield kind


def _is_optimizer(kind: type) -> bool:
    return (
        "step" in vars(kind)
        and hasattr(kind, "zero_grad")
        and not issubclass(kind, nn.Module)
        and not kind.__module__.startswith("torch.")
    )


def _is_unfollowed(step: object) -> bool:
    return isfunction(step) and not hasattr(step, _MARK) and not hasattr(step, "hooked")


def _followed(step: Any, around: Callable[..., Any]) -> Step:
    @wraps(step)
    def followed(*args: object, **kwargs: object) -> Any:
        return around(step, *args, **kwargs)

    setattr(followed, _MARK, True)
    return followed
