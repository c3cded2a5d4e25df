"""The public headers in ctypes: billhook.h here, and billhook/NAME.h in the module NAME.

Each module has a class for each struct (bh_some_thing is SomeThing), PROTOTYPES, and CONSTANTS if
Python needs any. tests/python/test_abi.py holds them to the headers.
"""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
    sizeof,
)
from typing import Any

OK = 0
DONE = 1
ERROR_TRANSPORT = -8
NO_BUDGET = -1.0
LOAD_NEW_SCHEDULE = 1
ON_ERROR = {"raise": 0, "train_all": 1, "recover": 2}

FLOAT_DTYPES = {"float32": 0, "float16": 1, "bfloat16": 2, "float64": 3}
DTYPES = {**FLOAT_DTYPES, "uint8": 4, "int32": 5, "int64": 6}

# C expressions, and the values that Python takes them to have.
CONSTANTS = {
    "BH_OK": OK,
    "BH_DONE": DONE,
    "BH_ERROR_TRANSPORT": ERROR_TRANSPORT,
    "(int)BH_NO_BUDGET": int(NO_BUDGET),
    "BH_LOAD_NEW_SCHEDULE": LOAD_NEW_SCHEDULE,
    "BH_ON_ERROR_RETURN": ON_ERROR["raise"],
    "BH_ON_ERROR_TRAIN_ALL": ON_ERROR["train_all"],
    "BH_ON_ERROR_RECOVER": ON_ERROR["recover"],
    "sizeof(sig_atomic_t)": sizeof(c_int),
    **{f"BH_{name.upper()}": code for name, code in DTYPES.items()},
}


class Error(Structure):
    _fields_ = [("status", c_int), ("message", c_char * 1020)]


TextFn = CFUNCTYPE(None, c_void_p, c_char_p)
ReduceFn = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_double, POINTER(Error))
GatherFn = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_double, POINTER(Error))
BroadcastFn = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_int32, c_double, POINTER(Error))


class Transport(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("rank", c_int32),
        ("ranks", c_int32),
        ("user", c_void_p),
        ("reduce_max", ReduceFn),
        ("gather", GatherFn),
        ("broadcast", BroadcastFn),
        ("reduce_max_device", ReduceFn),
    ]


class Config(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("samples", c_int64),
        ("epochs", c_int64),
        ("seed", c_uint64),
        ("policy", c_char_p),
        ("policy_source", c_char_p),
        ("params", c_char_p),
        ("save", c_double),
        ("step_size", c_int64),
        ("shard", c_int32),
        ("shards", c_int32),
        ("score_decay", c_double),
        ("decay_from_zero", c_bool),
        ("normalize_weights", c_bool),
        ("scalar_only", c_bool),
        ("threads", c_int32),
        ("signals", POINTER(c_char_p)),
        ("signal_count", c_int64),
        ("on_warning", TextFn),
        ("user", c_void_p),
        ("time_limit", c_double),
        ("memory_limit", c_int64),
        ("on_error", c_int),
        ("watch", c_bool),
        ("resuming", c_bool),
        ("fingerprint", c_char_p),
        ("event_log", c_char_p),
        ("on_event", TextFn),
        ("transport", POINTER(Transport)),
        ("sync_timeout", c_double),
        ("interrupt", POINTER(c_int)),
    ]


class Plan(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("epoch", c_int64),
        ("count", c_int64),
        ("padding", c_int64),
        ("kept", c_int64),
        ("weight_sum", c_double),
        ("digest", c_uint64),
        ("start", c_int64),
    ]


class Batch(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("count", c_int64),
        ("ids", c_void_p),
        ("losses", c_void_p),
        ("dtype", c_int),
        ("signal_dtype", c_int),
        ("signals", POINTER(c_void_p)),
        ("epoch", c_int64),
        ("weights", c_void_p),
    ]


class Tokens(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("length", c_int64),
        ("offsets", c_void_p),
        ("mask", c_void_p),
        ("score_only", c_bool),
        ("weighted_sum", c_double),
        ("unmasked", c_int64),
    ]


class Stats(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("epoch", c_int64),
        ("cursor", c_int64),
        ("spent", c_int64),
        ("budget", c_int64),
        ("total_steps", c_int64),
        ("non_finite", c_int64),
        ("saved", c_double),
        ("saved_by_selection", c_double),
        ("saved_by_stopping", c_double),
        ("memory_bytes", c_int64),
        ("peak_memory_bytes", c_int64),
        ("allocations", c_int64),
        ("device_bytes", c_int64),
        ("pinned_bytes", c_int64),
    ]


class ParamInfo(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("name", c_char_p),
        ("type", c_char_p),
        ("fallback", c_char_p),
        ("allowed", c_char_p),
        ("help", c_char_p),
        ("min", c_double),
        ("max", c_double),
        ("choice_count", c_int64),
        ("choices", POINTER(c_char_p)),
    ]


class PolicyInfo(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("help", c_char_p),
        ("param_count", c_int64),
        ("params", POINTER(POINTER(ParamInfo))),
        ("source", c_char_p),
        ("hook", c_char_p),
    ]


_status = c_int
_pruner = c_void_p

# Each function's result, then its arguments.
PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "bh_version": (c_char_p,),
    "bh_config_init": (None, POINTER(Config), c_size_t),
    "bh_pruner_open": (_status, POINTER(Config), POINTER(_pruner), POINTER(Error)),
    "bh_pruner_close": (None, _pruner),
    "bh_pruner_error": (POINTER(Error), _pruner),
    "bh_pruner_attach": (_status, _pruner, c_char_p, c_void_p, c_int, c_int64),
    "bh_pruner_scores": (_status, _pruner, c_int64, c_int64, c_void_p),
    "bh_pruner_plan": (_status, _pruner, POINTER(Plan)),
    "bh_pruner_read": (_status, _pruner, c_int64, c_int64, c_void_p, c_void_p),
    "bh_pruner_advance": (_status, _pruner, c_int64),
    "bh_pruner_observe": (_status, _pruner, POINTER(Batch), POINTER(c_double)),
    "bh_pruner_score": (_status, _pruner, POINTER(Batch)),
    "bh_pruner_observe_tokens": (_status, _pruner, POINTER(Batch), POINTER(Tokens)),
    "bh_pruner_progress": (c_double, _pruner),
    "bh_pruner_stats": (_status, _pruner, POINTER(Stats)),
    "bh_pruner_log": (_status, _pruner, c_char_p, c_double),
    "bh_pruner_reload": (_status, _pruner, c_char_p, c_char_p, c_char_p),
    "bh_pruner_change_waiting": (_status, _pruner, POINTER(c_bool)),
    "bh_pruner_reopen": (_status, _pruner),
    "bh_pruner_sync": (_status, _pruner),
    "bh_pruner_save": (_status, _pruner, c_char_p),
    "bh_pruner_save_buffer": (_status, _pruner, c_void_p, c_size_t, POINTER(c_size_t)),
    "bh_pruner_load": (_status, _pruner, c_char_p, c_uint),
    "bh_pruner_load_buffer": (_status, _pruner, c_void_p, c_size_t, c_uint),
    "bh_checkpoint_describe": (_status, c_char_p, TextFn, c_void_p, POINTER(Error)),
    "bh_policy_builtin": (c_char_p, c_int64),
    "bh_policy_describe": (_status, c_char_p, POINTER(POINTER(PolicyInfo)), POINTER(Error)),
    "bh_policy_info_free": (None, POINTER(PolicyInfo)),
}
