"""What tells one training function from another, in the same words in every process."""

import dis
import hashlib
import inspect
import json
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from importlib.util import find_spec
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

_NEVER_OWN = {"billhook", *sys.stdlib_module_names}
_ARRAY_LIBRARIES = {"jax", "jaxlib", "pandas", "polars"}


def fingerprint(value: object) -> str:
    """Covers data, models, and the user's own code with the globals and modules that it reads.

    Of a library's function or class it covers only the name, and of its loggers, files and the like
    only the type.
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
            return _library_parts(value)
        if inspect.isfunction(value):
            defaults = value.__defaults__, value.__kwdefaults__
            return value.__code__, *defaults, *_read_by(value), *_imported_by(value)
        if inspect.isclass(value):  # a dataclass's docstring may print a set, in any order
            return value.__bases__, *(item for item in vars(value).items() if item[0] != "__doc__")
        slots = inspect.getmembers(type(value), inspect.ismemberdescriptor)
        held = (getattr(value, name, None) for name, _ in slots)
        return type(value), getattr(value, "__dict__", None), *held

    return hashlib.sha256(json.dumps(describe(value)).encode()).hexdigest()[:32]


def printed(value: object) -> str:
    """What tells a library's objects apart, such as two dates or two layers."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _library_parts(value: Any) -> tuple[object, ...]:
    library = type(value).__module__.partition(".")[0]
    if inspect.isclass(value) or (library in sys.stdlib_module_names and library != "datetime"):
        return ()
    if isinstance(value, np.ndarray):  # of objects
        return (value.tolist(),)
    if (torch := sys.modules.get("torch")) and torch.is_tensor(value):
        with suppress(TypeError, ValueError, RuntimeError):  # sparse, or without values
            plain = value.float() if value.is_floating_point() and value.itemsize < 4 else value
            return str(value.dtype), plain.numpy(force=True)
        return (printed(value),)
    if library in _ARRAY_LIBRARIES and hasattr(value, "__array__"):
        return np.asarray(value), printed(value)  # which has a table's headings
    if library == "torch" and hasattr(value, "_orig_mod"):  # compiled, with addresses in its state
        return (value._orig_mod,)
    if hasattr(value, "__dict__") and (callable(value) or isinstance(value, Sized)):
        return (vars(value),)  # a dataset, model, transform or tokenizer
    text = printed(value)
    return () if text.startswith("<") else (text,)  # such as a dtype or a date


def _is_own(module: object) -> bool:
    if not isinstance(module, str):
        return False
    if module.partition(".")[0] in _NEVER_OWN:
        return False
    return not _is_installed(getattr(sys.modules.get(module), "__file__", None) or "")


def _is_installed(path: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(PurePath(path).parts))


def _read_by(function: FunctionType) -> list[object]:
    """Its closure and globals, and of the user's modules among those, the members that it names."""
    names = dict.fromkeys(name for code in _nested(function.__code__) for name in code.co_names)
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


def _imported_by(function: FunctionType) -> list[bytes]:
    """The text of the user's packages that it imports as it runs, and of those that they import.

    They are read and not imported, since the function may have to set something up first.
    """
    packages = list(_imports(function.__code__, function.__globals__.get("__package__") or ""))
    texts, opened = [], {"", "__main__", *_NEVER_OWN}
    for package in packages:  # which grows
        if package in opened:
            continue
        opened.add(package)
        for file in _files_of(package):
            texts.append(file.read_bytes())
            with suppress(SyntaxError, ValueError):
                packages += _imports(compile(texts[-1], file, "exec"), package)
    return texts


def _files_of(package: str) -> list[Path]:
    try:
        spec = find_spec(package)
    except ValueError:  # a module that was made by hand
        return []
    if spec is None or _is_installed(spec.origin or ""):
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.origin and spec.origin.endswith(".py") else []
    folders = [Path(each) for each in spec.submodule_search_locations if not _is_installed(each)]
    return sorted(file for folder in folders for file in folder.rglob("*.py"))


def _imports(code: CodeType, package: str) -> Iterator[str]:
    """The top-level packages. `package` is the one that the code is in."""
    for part in _nested(code):
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for level, step in zip(steps, steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                yield (package if level.argval else step.argval).partition(".")[0]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
