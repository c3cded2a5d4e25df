"""billhook/meter.h in ctypes."""

from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from . import Error, Transport

DEFAULT_WINDOW = 20

CONSTANTS = {"BH_DEFAULT_WINDOW": DEFAULT_WINDOW}


class Reading(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("held", c_int64),
        ("latest", c_double),
        ("max", c_double),
        ("window_mean", c_double),
        ("median", c_double),
        ("count", c_double),
        ("total", c_double),
        ("mean", c_double),
        ("own_count", c_double),
        ("own_total", c_double),
    ]


class Progress(Structure):
    _fields_ = [
        ("size", c_size_t),
        ("header", c_char_p),
        ("delimiter", c_char_p),
        ("done", c_int64),
        ("length", c_int64),
        ("share", c_double),
        ("meters", c_char_p),
        ("step_time", c_void_p),
        ("data_time", c_void_p),
        ("peak_gpu_bytes", c_int64),
    ]


_status = c_int
_meter = c_void_p
_meters = c_void_p

PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "bh_meter_open": (_status, c_int64, POINTER(_meter), POINTER(Error)),
    "bh_meter_close": (None, _meter),
    "bh_meter_update": (_status, _meter, c_double, c_double),
    "bh_meter_read": (_status, _meter, POINTER(Reading)),
    "bh_meter_values": (c_int64, _meter, POINTER(c_double), c_int64),
    "bh_meter_restore": (_status, _meter, POINTER(Reading), POINTER(c_double)),
    "bh_meters_open": (_status, POINTER(Transport), c_double, POINTER(_meters), POINTER(Error)),
    "bh_meters_close": (None, _meters),
    "bh_meters_error": (POINTER(Error), _meters),
    "bh_meters_get": (_status, _meters, c_char_p, POINTER(_meter)),
    "bh_meters_add": (_status, _meters, c_char_p, _meter),
    "bh_meters_name": (c_char_p, _meters, c_int64),
    "bh_meters_sync": (_status, _meters),
    "bh_meters_text": (c_size_t, _meters, c_char_p, c_char_p, c_size_t),
    "bh_progress_line": (c_size_t, POINTER(Progress), c_char_p, c_size_t),
    "bh_progress_summary": (c_size_t, POINTER(Progress), c_char_p, c_size_t),
}
