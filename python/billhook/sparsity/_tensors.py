"""Arrays as the engine's tensors."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _abi, _convert
from .._abi.sparsity import Tensor
from ..errors import ArgumentError


def describe(name: str, shape: Sequence[int], dtype: str, itemsize: int, address: int) -> Tensor:
    """A type that the engine lacks goes as bytes, which it can rewind but refuses to prune."""
    if dtype not in _abi.DTYPES:
        shape, dtype = (*shape, itemsize), "uint8"
    return Tensor(
        size=ctypes.sizeof(Tensor),
        name=_convert.string("a tensor's name", name),
        shape=(ctypes.c_int64 * len(shape))(*shape),
        dimensions=len(shape),
        dtype=_abi.DTYPES[dtype],
        values=address,
    )


def of_array(name: str, values: _convert.Array) -> Tensor:
    return describe(name, values.shape, values.dtype.name, values.itemsize, values.ctypes.data)


def borrow(name: str, values: object) -> Tensor:
    """An array that the engine is to change in place, so that a copy would not do."""
    if not isinstance(values, np.ndarray):
        raise TypeError(f"{name!r} must be a NumPy array, not {type(values).__name__}")
    if not (values.flags.carray and values.dtype.isnative):
        raise ArgumentError(
            f"{name!r} is changed in place, so it must be writable, C-contiguous, aligned and in "
            f"native byte order"
        )
    return of_array(name, values)


def listed(tensors: Sequence[Tensor]) -> "ctypes.Array[Any]":
    return (ctypes.POINTER(Tensor) * len(tensors))(*map(ctypes.pointer, tensors))
