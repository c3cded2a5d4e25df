"""billhook/mix.h in ctypes."""

from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from typing import Any

from . import Error, TextFn, Transport

UNKNOWN_LENGTH = -1
ON_END = {"cycle": 0, "drop": 1, "stop": 2}

CONSTANTS = {
    "BH_UNKNOWN_LENGTH": UNKNOWN_LENGTH,
    **{f"BH_ON_END_{name.upper()}": code for name, code in ON_END.items()},
}


class MixerConfig(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("sources", c_int64),
        ("names", POINTER(c_char_p)),
        ("weights", POINTER(c_double)),
        ("lengths", POINTER(c_int64)),
        ("on_end", POINTER(c_int)),
        ("steps", c_int64),
        ("seed", c_uint64),
        ("policy", c_char_p),
        ("policy_source", c_char_p),
        ("params", c_char_p),
        ("interval", c_int64),
        ("keep_on_error", c_bool),
        ("ignore_edits", c_bool),
        ("resuming", c_bool),
        ("time_limit", c_double),
        ("memory_limit", c_int64),
        ("event_log", c_char_p),
        ("on_event", TextFn),
        ("on_warning", TextFn),
        ("user", c_void_p),
        ("transport", POINTER(Transport)),
        ("sync_timeout", c_double),
        ("interrupt", POINTER(c_int)),
        ("on_error", c_int),
    ]


class Draw(Structure):
    _fields_ = [("size", c_size_t), ("source", c_int64), ("step", c_int64), ("taken", c_int64)]


class MixerStats(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("step", c_int64),
        ("total_steps", c_int64),
        ("progress", c_double),
        ("weighings", c_int64),
        ("done", c_bool),
    ]


class SourceStats(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("chance", c_double),
        ("loss", c_double),
        ("taken", c_int64),
        ("length", c_int64),
        ("active", c_bool),
    ]


_status = c_int
_mixer = c_void_p

PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "bh_mixer_config_init": (None, POINTER(MixerConfig), c_size_t),
    "bh_mixer_open": (_status, POINTER(MixerConfig), POINTER(_mixer), POINTER(Error)),
    "bh_mixer_close": (None, _mixer),
    "bh_mixer_error": (POINTER(Error), _mixer),
    "bh_mixer_draw": (_status, _mixer, POINTER(Draw)),
    "bh_mixer_meeting_due": (c_bool, _mixer),
    "bh_mixer_confirm": (_status, _mixer, c_bool),
    "bh_mixer_advance": (_status, _mixer),
    "bh_mixer_observe": (_status, _mixer, c_int64, c_double, c_int64),
    "bh_mixer_observe_each": (_status, _mixer, c_int64, c_void_p, c_int64),
    "bh_mixer_get_stats": (_status, _mixer, POINTER(MixerStats)),
    "bh_mixer_get_source": (_status, _mixer, c_int64, POINTER(SourceStats)),
    "bh_mixer_reload": (_status, _mixer, c_char_p, c_char_p, c_char_p),
    "bh_mixer_sync": (_status, _mixer),
    "bh_mixer_save": (_status, _mixer, c_char_p),
    "bh_mixer_save_buffer": (_status, _mixer, c_void_p, c_size_t, POINTER(c_size_t)),
    "bh_mixer_load": (_status, _mixer, c_char_p, c_uint),
    "bh_mixer_load_buffer": (_status, _mixer, c_void_p, c_size_t, c_uint),
}
