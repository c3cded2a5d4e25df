"""Undoes what a trial call of the user's code does to its generators, counters and buffers.

A deep copy would miss closures and globals, and would copy any model or dataset that is in reach.
"""

import random
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch

_MOST_OBJECTS = 256  # the nearest ones: a bound method may lead to the whole program
_MOST_ITEMS = 4096  # a longer container is data, and too slow to save for each batch
_ITEMS_TO_FOLLOW = 32

Undo = Callable[[Callable[[], object]], object]


@contextmanager
def state_restored(code: object) -> Iterator[None]:
    """Puts back the global random generators, and the state that `code` refers to."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        found, seen = [code], {id(code)}
        for value in islice(found, _MOST_OBJECTS):  # it grows on the way
            for part in _save(value, stack.callback):
                if id(part) not in seen and not isinstance(part, str | int | float | type | None):
                    seen.add(id(part))
                    found.append(part)
        yield


def _save(value: Any, undo: Undo) -> list[Any]:
    """Tells `undo` how to put the value back, and returns what it refers to."""
    match value:
        case random.SystemRandom():  # it has no state
            pass
        case random.Random():
            undo(partial(value.setstate, value.getstate()))
        case torch.Generator():
            undo(partial(value.set_state, value.get_state()))
        case np.random.RandomState():
            undo(partial(value.set_state, value.get_state()))
        case np.random.Generator(bit_generator=bits):
            undo(partial(setattr, bits, "state", bits.state))
        case partial():
            return [value.func, *value.args, *value.keywords.values()]
        case MethodType():
            return [value.__self__, value.__func__]
        case FunctionType():
            used = value.__globals__.keys() & _names(value.__code__)
            named = {name: value.__globals__[name] for name in sorted(used)}
            undo(partial(value.__globals__.update, named))
            defaults = value.__defaults__, value.__kwdefaults__
            return [*(value.__closure__ or ()), *named.values(), *defaults]
        case CellType():
            with suppress(ValueError):  # not assigned yet
                undo(partial(setattr, value, "cell_contents", value.cell_contents))
                return [value.cell_contents]
        case tuple():
            return list(value[:_ITEMS_TO_FOLLOW])
        case _ if type(value) in (list, deque, set, dict):
            if len(value) <= _MOST_ITEMS:
                undo(partial(_refill, value, value.copy()))
            return list(islice(value.values() if type(value) is dict else value, _ITEMS_TO_FOLLOW))
        # The standard library's queues and loggers are shared with other threads.
        case _ if type(value).__module__.partition(".")[0] not in sys.stdlib_module_names:
            if isinstance(attributes := getattr(value, "__dict__", None), dict):
                undo(partial(_refill, attributes, attributes.copy()))
                return [*attributes.values(), type(value).__call__]
    return []


def _names(code: CodeType) -> set[str]:
    inner = (_names(part) for part in code.co_consts if isinstance(part, CodeType))
    return set(code.co_names).union(*inner)


def _refill(container: Any, saved: Any) -> None:
    if isinstance(container, dict):  # never empty on the way: it may be an object's attributes
        for key in container.keys() - saved.keys():
            del container[key]
        container.update(saved)
    else:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(saved)
