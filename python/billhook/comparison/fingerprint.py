"""What tells one training function from another, in the same words in every process."""

import hashlib
import inspect
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np


def fingerprint(value: object) -> str:
    """Covers plain data, arrays, and the user's own code with the globals that it reads.

    Of an installed library's object it covers only the name, or the type.
    """
    seen: dict[int, tuple[int, object]] = {}  # holds the objects, so that no id is used again

    def describe(value: Any) -> object:
        if isinstance(value, str | bytes | Number | Enum | PurePath | range | None):
            return repr(value)
        if isinstance(value, tuple):
            return [describe(each) for each in value]
        if isinstance(value, set | frozenset):
            return sorted(fingerprint(each) for each in value)
        if id(value) in seen:
            return seen[id(value)][0]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return [value.shape, str(value.dtype), hashlib.sha256(content.data).hexdigest()]
        seen[id(value)] = len(seen), value
        return [getattr(value, "__qualname__", type(value).__name__), describe(parts(value))]

    def parts(value: Any) -> tuple[object, ...]:
        if isinstance(value, list):
            return tuple(value)
        if isinstance(value, Mapping):
            return tuple(value.items())
        if isinstance(value, partial):
            return value.func, value.args, value.keywords
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if inspect.ismethod(value):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return (value.fget,)
        if hasattr(value, "__wrapped__"):
            return (value.__wrapped__,)
        if isinstance(value, Namespace | SimpleNamespace):
            return (vars(value),)
        if not (_is_own(getattr(value, "__module__", None)) or is_dataclass(value)):
            return ()
        if inspect.isfunction(value):
            return value.__code__, value.__defaults__, value.__kwdefaults__, *_read_by(value)
        if inspect.isclass(value):  # a dataclass's docstring may print a set, in any order
            return value.__bases__, *(item for item in vars(value).items() if item[0] != "__doc__")
        return type(value), getattr(value, "__dict__", None)

    return hashlib.sha256(json.dumps(describe(value)).encode()).hexdigest()[:32]


def printed(value: object) -> str:
    """What tells a library's objects apart, such as two dates or two layers."""
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _is_own(module: object) -> bool:
    if not isinstance(module, str):
        return False
    if module.partition(".")[0] in {"billhook", *sys.stdlib_module_names}:
        return False
    file = PurePath(getattr(sys.modules.get(module), "__file__", None) or "")
    return not {"site-packages", "dist-packages"} & set(file.parts)


def _read_by(function: FunctionType) -> list[object]:
    """Its closure and globals, and of the user's modules among those, the members that it names."""
    names = dict.fromkeys(_names(function.__code__))
    read = [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            read.append(cell.cell_contents)
    opened = set()
    for each in read:  # which grows
        if inspect.ismodule(each) and _is_own(each.__name__) and each not in opened:
            opened.add(each)
            read += [vars(each).get(name) for name in names]
    return read


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
