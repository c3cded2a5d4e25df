"""Finding and loading libbillhook. It is loaded on first use, which a data worker never makes."""

import ctypes
import importlib
import os
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _abi, errors

_NAME = "libbillhook.so"


def _find() -> Path:
    if chosen := os.environ.get("BILLHOOK_LIBRARY"):
        return Path(chosen).resolve()
    package = Path(__file__).resolve().parent
    checkout = package.parent.parent
    if not (package / _NAME).exists() and (checkout / "CMakeLists.txt").exists():
        return checkout / "build" / _NAME
    return package / _NAME


@cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(_find()))
    except OSError as cause:
        raise ImportError(
            f"cannot load billhook's engine: {cause} (in a checkout, run make)"
        ) from cause


def declarations() -> list[ModuleType]:
    """The modules of `_abi`, one for each header."""
    names = (module.name for module in pkgutil.iter_modules(_abi.__path__))
    return [_abi, *(importlib.import_module(f".{name}", _abi.__name__) for name in names)]


@cache
def _prototypes() -> dict[str, tuple[Any, ...]]:
    return {name: types for module in declarations() for name, types in module.PROTOTYPES.items()}


@cache
def function(name: str) -> Callable[..., Any]:
    """A function of the library, with its prototype set."""
    found = _library()[name]
    found.restype, *found.argtypes = _prototypes()[name]
    return found


def text(raw: bytes) -> str:
    """Decodes what the engine wrote, which may quote a path or a script in any encoding."""
    return raw.decode(errors="replace")


def exception(error: _abi.Error) -> errors.Error:
    return errors.BY_STATUS.get(error.status, errors.Error)(text(error.message))


def call(name: str, *arguments: object) -> None:
    """Calls a function whose last argument is a bh_error, and raises that."""
    error = _abi.Error()
    if function(name)(*arguments, error) < 0:
        raise exception(error)
