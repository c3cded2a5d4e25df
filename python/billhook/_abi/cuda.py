"""billhook/cuda.h in ctypes."""

from ctypes import POINTER, Structure, c_double, c_int, c_int32, c_int64, c_uint64, c_void_p
from typing import Any

from . import Batch, Error, Tokens


class CudaTotals(Structure):
    _fields_ = [("weighted_sum", c_double), ("unmasked", c_int64), ("scratch", c_uint64 * 4094)]


_status = c_int
_pruner = c_void_p

PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "bh_cuda_devices": (_status, POINTER(c_int32), POINTER(Error)),
    "bh_cuda_attach": (_status, _pruner, c_int32),
    "bh_cuda_detach": (None, _pruner),
    "bh_cuda_wait": (_status, _pruner),
    "bh_cuda_observe": (_status, _pruner, POINTER(Batch), c_void_p, c_void_p),
    "bh_cuda_score": (_status, _pruner, POINTER(Batch), c_void_p),
    "bh_cuda_observe_tokens": (
        _status,
        _pruner,
        POINTER(Batch),
        POINTER(Tokens),
        c_void_p,
        c_void_p,
    ),
    "bh_cuda_apply_mask": (
        _status,
        c_int32,
        c_void_p,
        c_int,
        c_int64,
        c_void_p,
        c_int64,
        c_void_p,
        POINTER(Error),
    ),
}
