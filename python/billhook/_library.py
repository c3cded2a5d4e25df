"""Finding and loading libbillhook. It is loaded on first use, which a data worker never makes."""

import ctypes
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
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


@cache
def function(name: str) -> Callable[..., Any]:
    """A function of the library, with its prototype set."""
    found = _library()[name]
    found.restype, *found.argtypes = _abi.PROTOTYPES[name]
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
