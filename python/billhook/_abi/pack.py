"""billhook/pack.h in ctypes."""

from ctypes import (
    POINTER,
    Structure,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any

from . import Error

METHODS = {"tight": 0, "isf": 1, "padded": 2}
ORDERS = {"group_random": 0, "random": 1, "length_group": 2}

CONSTANTS = {
    **{f"BH_PACK_{name.upper()}": code for name, code in METHODS.items()},
    **{f"BH_ORDER_{name.upper()}": code for name, code in ORDERS.items()},
}


class PackConfig(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("samples", c_int64),
        ("tokens", c_void_p),
        ("tiles", c_void_p),
        ("max_tokens", c_int64),
        ("max_tiles", c_int64),
        ("groups", c_void_p),
        ("group_count", c_int64),
        ("group_max_tokens", c_void_p),
        ("group_max_tiles", c_void_p),
        ("group_names", POINTER(c_char_p)),
        ("ranks", c_int32),
        ("parts", c_int32),
        ("method", c_int),
        ("order", c_int),
        ("batch_size", c_int64),
        ("seed", c_uint64),
    ]


class Packing(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("samples", c_int64),
        ("steps", c_int64),
        ("first_step", c_int64),
        ("packs", c_int64),
        ("empty_slots", c_int64),
        ("oversize", c_int64),
        ("lower_bound", c_int64),
        ("mean_batch", c_double),
        ("pad_ratio", c_double),
        ("tile_dist_ratio", c_double),
        ("token_dist_ratio", c_double),
        ("digest", c_uint64),
        ("peak_memory_bytes", c_int64),
    ]


_status = c_int
_packer = c_void_p

PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "bh_packer_open": (_status, POINTER(PackConfig), POINTER(_packer), POINTER(Error)),
    "bh_packer_close": (None, _packer),
    "bh_packer_error": (POINTER(Error), _packer),
    "bh_packer_pack": (_status, _packer, c_int64, c_void_p, c_int64, POINTER(Packing)),
    "bh_packer_offsets": (_status, _packer, c_int64, c_int64, c_void_p),
    "bh_packer_read": (_status, _packer, c_int64, c_int64, c_void_p, c_void_p),
    "bh_packer_search": (_status, _packer, c_int64, c_int64, c_void_p, c_void_p),
    "bh_pruner_pack": (_status, c_void_p, _packer, POINTER(Packing)),
}
