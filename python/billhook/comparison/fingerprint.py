"""What tells one training function from another, in the same words in every process."""

import hashlib
import inspect
import json
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np


def fingerprint(value: object, package: str = "") -> str:
    """Covers plain data, arrays, and the code of `package` with the globals that it reads.

    Of any other object it covers only the name, or the type.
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
        if hasattr(value, "__wrapped__"):
            return (value.__wrapped__,)
        if isinstance(value, Namespace | SimpleNamespace):
            return (vars(value),)
        if package_of(value) != package and not is_dataclass(value):
            return ()
        if inspect.isfunction(value):
            read = [value.__globals__.get(name) for name in _names(value.__code__)]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__code__, value.__defaults__, value.__kwdefaults__, *read, *cells
        if inspect.isclass(value):
            return value.__bases__, *vars(value).items()
        return type(value), getattr(value, "__dict__", None)

    return hashlib.sha256(json.dumps(describe(value)).encode()).hexdigest()[:32]


def package_of(value: object) -> str:
    if isinstance(value, partial):
        return package_of(value.func)
    return str(getattr(value, "__module__", None)).partition(".")[0]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
