"""Python values as the engine takes them. What does not fit gets an error that names it."""

import json
import operator
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._library import dtype_code
from .errors import ArgumentError

StrPath: TypeAlias = str | os.PathLike[str]
Array: TypeAlias = NDArray[Any]

INT32 = range(-(2**31), 2**31)
INT64 = range(-(2**63), 2**63)
UINT64 = range(2**64)

# ---- Single values -------------------------------------------------------------------------------


def integer(name: str, value: Any, allowed: range = INT64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not allowed.start <= number < allowed.stop:
        raise ArgumentError(f"{name} is out of range: {number}")
    return number


def real(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def scalar(name: str, value: Any) -> float:
    """A number, or an array or tensor that holds one. An integer stays one."""
    try:
        number = value.item() if hasattr(value, "item") else value
    except (RuntimeError, ValueError):
        raise ArgumentError(f"{name} must be one number, not {value!r}") from None
    return number if isinstance(number, int) else real(name, number)


def string(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {value!r}")
    return _without_nul(name, value.encode())


def path(name: str, value: object) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a string or a path, not {value!r}")
    return _without_nul(name, os.fsencode(value))


def _without_nul(name: str, raw: bytes) -> bytes:
    if b"\0" in raw:
        raise ArgumentError(f"{name} must not hold a NUL character")
    return raw


def params(values: Mapping[str, object]) -> bytes:
    """As JSON. The keys are sorted, since a resume compares the text."""
    if not isinstance(values, Mapping):
        raise TypeError(f"params must map names to values, not be {values!r}")
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
    try:
        return json.dumps(plain, sort_keys=True, allow_nan=False).encode()
    except (TypeError, ValueError):
        raise ArgumentError(
            f"params must be finite numbers, strings or booleans, not {plain!r}"
        ) from None


# ---- Arrays --------------------------------------------------------------------------------------


def array(values: Any) -> Array:
    """Anything like an array, on the host, contiguous, aligned and in native byte order."""
    if hasattr(values, "detach"):  # NumPy cannot read a tensor with a gradient, or in bfloat16
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    elif hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        values = np.from_dlpack(values)
    found = np.asarray(values)
    if found.flags.c_contiguous and found.flags.aligned and found.dtype.isnative:
        return found
    return found.astype(found.dtype.newbyteorder("="), order="C")


def indices(name: str, values: object) -> NDArray[np.int64]:
    found = array(values)
    if found.dtype.kind not in "iu" and found.size > 0:
        raise TypeError(f"{name} must be integers, not {found.dtype}")
    if found.ndim != 1:
        raise ArgumentError(f"{name} must have one dimension, not the shape {found.shape}")
    return found.astype(np.int64, copy=False)


def losses(values: object) -> Array:
    found = array(values)
    if found.dtype.kind == "i" and isinstance(values, list | tuple | int):
        return found.astype(np.float64)
    if found.dtype.kind in "iu" or dtype_code(found.dtype) is None:
        raise TypeError(f"losses must be float32, float16, bfloat16 or float64, not {found.dtype}")
    return found


def numbers(name: str, values: object) -> Array:
    """In one of the engine's types, without losing a value."""
    found = array(values)
    if dtype_code(found.dtype) is not None:
        return found
    if found.dtype.kind not in "biu":
        raise TypeError(f"{name} must be numbers or booleans, not {found.dtype}")
    if found.dtype == np.uint64 and found.max(initial=0) >= np.uint64(INT64.stop):
        raise ArgumentError(f"{name} must be below 2^63")
    return found.astype(np.int64)
