"""libbillhook through cffi. It is loaded on first use, which a data worker never makes.

Every type, function and constant comes from the library's own copy of its public headers.
"""

import io
import os
import threading
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import errors

CData: TypeAlias = Any  # a pointer, array or struct of cffi's

_NAME = "libbillhook.so"

# ---- Loading -------------------------------------------------------------------------------------


def _find() -> Path:
    if chosen := os.environ.get("BILLHOOK_LIBRARY"):
        return Path(chosen).resolve()
    package = Path(__file__).resolve().parent
    checkout = package.parent.parent
    if not (package / _NAME).exists() and (checkout / "CMakeLists.txt").exists():
        return checkout / "build" / _NAME
    return package / _NAME


@cache
def _load() -> dict[str, Any]:
    from cffi import FFI
    from cffi.recompiler import make_py_source

    path, parser = str(_find()), FFI()
    parser.cdef("const char *bh_declarations(void);")
    try:
        library: Any = parser.dlopen(path)
        declarations = parser.string(library.bh_declarations())
    except (OSError, AttributeError) as cause:
        raise ImportError(
            f"cannot load billhook's engine: {cause} (in a checkout, run make)"
        ) from cause
    parser.cdef(text(declarations), override=True)

    # cffi's out-of-line mode, in memory. The parser's own methods are slower, and take a lock that
    # a signal handler which saves a checkpoint could wait on for ever.
    source = io.StringIO()
    make_py_source(parser, "billhook", source)
    module: dict[str, Any] = {}
    exec(source.getvalue(), module)
    return {"ffi": module["ffi"], "lib": module["ffi"].dlopen(path)}


class _OnFirstUse:
    _lock = threading.RLock()  # the types of two loads would not mix

    def __init__(self, part: str) -> None:
        self._part = part

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # a debugger or a pickler that looks around is no use
            raise AttributeError(name)
        with self._lock:
            value = getattr(_load()[self._part], name)
        setattr(self, name, value)
        return value


ffi = _OnFirstUse("ffi")
lib = _OnFirstUse("lib")

# ---- From Python to C ----------------------------------------------------------------------------


@cache
def enum(name: str, prefix: str) -> dict[str, int]:
    """An enum's values in order, by their names in lower case without the prefix."""
    members = sorted(ffi.typeof(name).elements.items())
    return {member.removeprefix(prefix).lower(): value for value, member in members}


@cache
def dtypes() -> dict[str, int]:
    """The values of bh_dtype, by NumPy's names."""
    return enum("bh_dtype", "BH_")


@cache
def dtype_code(dtype: "np.dtype[Any]") -> int | None:
    """Its value in bh_dtype, if it has one. NumPy takes 3 microseconds to give a type's name."""
    return dtypes().get(dtype.name)


def pointer(array: NDArray[Any] | None) -> CData:
    """To a contiguous array. It keeps the array alive, but a struct that is given it does not."""
    return ffi.NULL if array is None else ffi.from_buffer("void *", array)


def address(number: int) -> CData:
    """A pointer from a number, such as a tensor's data_ptr(). It keeps nothing alive."""
    return ffi.cast("void *", number)


def struct(name: str, *fields: object) -> CData:
    """A struct that knows its size. The fields after that are these, and then zeros."""
    kind, size = _struct_type(name)
    return ffi.new(kind, (size, *fields))


@cache
def _struct_type(name: str) -> tuple[Any, int]:
    return ffi.typeof(f"{name} *"), ffi.sizeof(name)


def keeping(target: CData, kept: object) -> CData:
    """The same pointer, which keeps `kept` alive. In cffi, a struct's fields keep nothing."""
    return ffi.gc(target, lambda _: kept)


def filled(target: CData, fields: Mapping[str, object]) -> CData:
    """Sets a struct's fields, and returns a pointer to it that keeps alive all they point to.

    A pointer field takes bytes, a NumPy array, a list or None, as well as what cffi takes.
    """
    types, kept = dict(ffi.typeof(target).item.fields), []

    def convert(value: object, kind: Any) -> object:
        if isinstance(value, bytes):
            value = ffi.new("char[]", value)
        elif isinstance(value, list):
            value = ffi.new(ffi.getctype(kind.item, "[]"), [convert(v, kind.item) for v in value])
        elif isinstance(value, np.ndarray) or value is None:
            value = pointer(value)
        kept.append(value)
        return value

    for name, value in fields.items():
        setattr(target, name, convert(value, types[name].type))
    return keeping(target, kept)


# ---- From C to Python ----------------------------------------------------------------------------


def text(raw: bytes | CData) -> str:
    """Decodes what the engine wrote, which may quote a path or a script in any encoding."""
    return (raw if isinstance(raw, bytes) else ffi.string(raw)).decode(errors="replace")


def receiver(take: Callable[[bytes], object]) -> CData:
    """A callback for events or warnings. It must be kept for as long as the engine may call it."""
    return ffi.callback("bh_event_fn", lambda _, line: take(ffi.string(line)))


def exception(error: CData) -> errors.Error:
    status = ffi.typeof("bh_status").elements.get(error.status)
    return errors.BY_STATUS.get(status, errors.Error)(text(error.message))


def call(name: str, *arguments: object) -> None:
    """Calls a function whose last argument is a bh_error, and raises that."""
    error = ffi.new("bh_error *")
    if getattr(lib, name)(*arguments, error) < 0:
        raise exception(error)


def create(kind: str, name: str, *arguments: object) -> CData:
    """Like `call`, for a function that gives a new `kind` through its last argument but one."""
    made = ffi.new(f"{kind} **")
    call(name, *arguments, made)
    return made[0]
