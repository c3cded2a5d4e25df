"""Arrays as the engine's tensors."""

from collections.abc import Sequence

import numpy as np

from .. import _convert
from .._library import CData, dtypes, ffi, keeping, pointer, struct
from ..errors import ArgumentError


def describe(name: str, shape: Sequence[int], dtype: str, itemsize: int, values: CData) -> CData:
    """A bh_tensor. A type that the engine lacks goes as bytes, to be rewound but not pruned."""
    if dtype not in dtypes():
        shape, dtype = (*shape, itemsize), "uint8"
    label = ffi.new("char[]", _convert.string("a tensor's name", name))
    lengths = ffi.new("int64_t[]", tuple(shape))
    tensor = struct("bh_tensor", label, lengths, len(shape), dtypes()[dtype], values)
    return keeping(tensor, (label, lengths, values))


def of_array(name: str, values: _convert.Array) -> CData:
    return describe(name, values.shape, values.dtype.name, values.itemsize, pointer(values))


def borrow(name: str, values: object) -> CData:
    """An array that the engine is to change in place, so that a copy would not do."""
    if not isinstance(values, np.ndarray):
        raise TypeError(f"{name!r} must be a NumPy array, not {type(values).__name__}")
    if not (values.flags.carray and values.dtype.isnative):
        raise ArgumentError(
            f"{name!r} is changed in place, so it must be writable, C-contiguous, aligned and in "
            f"native byte order"
        )
    return of_array(name, values)
