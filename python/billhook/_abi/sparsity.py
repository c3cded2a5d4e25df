"""billhook/sparsity.h in ctypes."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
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

from . import Error, TextFn, Transport

ALL_TENSORS = -1
CURRENT_ROUND = -1
BOTH, EITHER, WITHOUT = range(3)

CONSTANTS = {
    "BH_ALL_TENSORS": ALL_TENSORS,
    "BH_CURRENT_ROUND": CURRENT_ROUND,
    "BH_COMBINE_BOTH": BOTH,
    "BH_COMBINE_EITHER": EITHER,
    "BH_COMBINE_WITHOUT": WITHOUT,
}


class Tensor(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("shape", POINTER(c_int64)),
        ("dimensions", c_int32),
        ("dtype", c_int),
        ("values", c_void_p),
        ("dense", c_bool),
    ]


class MaskInfo(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("tensors", c_int64),
        ("weights", c_int64),
        ("remaining", c_int64),
        ("name", c_char_p),
        ("shape", POINTER(c_int64)),
        ("dimensions", c_int32),
    ]


class Overlap(Structure):
    _fields_ = [("size", c_size_t), ("both", c_int64), ("either", c_int64), ("ratio", c_double)]


class SparsityConfig(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("tensors", POINTER(POINTER(Tensor))),
        ("tensor_count", c_int64),
        ("include", POINTER(c_char_p)),
        ("include_count", c_int64),
        ("exclude", POINTER(c_char_p)),
        ("exclude_count", c_int64),
        ("final_share", c_double),
        ("rounds", c_int64),
        ("lower_is_better", c_bool),
        ("watch", c_bool),
        ("resuming", c_bool),
        ("scalar_only", c_bool),
        ("threads", c_int32),
        ("seed", c_uint64),
        ("policy", c_char_p),
        ("policy_source", c_char_p),
        ("params", c_char_p),
        ("time_limit", c_double),
        ("memory_limit", c_int64),
        ("interrupt", POINTER(c_int)),
        ("event_log", c_char_p),
        ("on_event", TextFn),
        ("on_warning", TextFn),
        ("user", c_void_p),
        ("transport", POINTER(Transport)),
        ("sync_timeout", c_double),
        ("on_error", c_int),
    ]


class Round(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("round", c_int64),
        ("remaining", c_int64),
        ("share", c_double),
        ("cutoff", c_double),
        ("metric", c_double),
    ]


class SparsityStats(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("memory_bytes", c_int64),
        ("peak_memory_bytes", c_int64),
        ("snapshot_bytes", c_int64),
        ("has_snapshot", c_bool),
    ]


_status = c_int
_mask = _run = c_void_p
_new = POINTER(c_void_p)
_tensor = POINTER(Tensor)
_error = POINTER(Error)
_room = (c_void_p, c_size_t, POINTER(c_size_t))

PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "bh_weight_mask_new": (_status, POINTER(_tensor), c_int64, _new, _error),
    "bh_weight_mask_copy": (_status, _mask, _new, _error),
    "bh_weight_mask_free": (None, _mask),
    "bh_weight_mask_info": (_status, _mask, c_int64, POINTER(MaskInfo), _error),
    "bh_weight_mask_read": (_status, _mask, c_char_p, c_void_p, c_size_t, _error),
    "bh_weight_mask_write": (_status, _mask, c_char_p, c_void_p, c_size_t, _error),
    "bh_weight_mask_apply": (_status, _mask, _tensor, _error),
    "bh_weight_mask_restore": (_status, _mask, _tensor, c_void_p, _error),
    "bh_weight_mask_combine": (_status, _mask, _mask, c_int, _new, _error),
    "bh_weight_mask_compare": (_status, _mask, _mask, c_char_p, POINTER(Overlap), _error),
    "bh_weight_mask_save": (_status, _mask, c_char_p, _error),
    "bh_weight_mask_save_buffer": (_status, _mask, *_room, _error),
    "bh_weight_mask_load": (_status, c_char_p, _new, _error),
    "bh_weight_mask_load_buffer": (_status, c_void_p, c_size_t, _new, _error),
    "bh_sparsity_config_init": (None, POINTER(SparsityConfig), c_size_t),
    "bh_sparsity_open": (_status, POINTER(SparsityConfig), _new, _error),
    "bh_sparsity_close": (None, _run),
    "bh_sparsity_error": (_error, _run),
    "bh_sparsity_move": (_status, _run, _tensor),
    "bh_sparsity_mask": (_mask, _run),
    "bh_sparsity_narrow": (_status, _run, _mask),
    "bh_sparsity_attach": (_status, _run, c_char_p, _tensor),
    "bh_sparsity_prune": (_status, _run),
    "bh_sparsity_apply": (_status, _run),
    "bh_sparsity_snapshot": (_status, _run),
    "bh_sparsity_rewind": (_status, _run),
    "bh_sparsity_reload": (_status, _run, c_char_p, c_char_p, c_char_p),
    "bh_sparsity_round": (_status, _run, c_int64, POINTER(Round)),
    "bh_sparsity_record": (_status, _run, c_int64, c_double),
    "bh_sparsity_best": (_status, _run, c_double, POINTER(Round)),
    "bh_sparsity_measure": (_status, _run, POINTER(SparsityStats)),
    "bh_sparsity_save": (_status, _run, c_char_p),
    "bh_sparsity_save_buffer": (_status, _run, *_room),
    "bh_sparsity_load": (_status, _run, c_char_p),
    "bh_sparsity_load_buffer": (_status, _run, c_void_p, c_size_t),
}
