"""The ctypes declarations against the headers, as the C compiler reads them."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import billhook
from billhook import _abi, _library, errors

INCLUDE = Path(__file__).parents[2] / "engine" / "include"
HEADERS = re.sub(
    r"/\*.*?\*/",
    "",
    (INCLUDE / "billhook.h").read_text() + (INCLUDE / "billhook" / "cuda.h").read_text(),
    flags=re.DOTALL,
)
STRUCTS = dict(re.findall(r"typedef struct (bh_\w+) \{(.*?)\} \1;", HEADERS, re.DOTALL))


def mirror(name):
    return getattr(_abi, name.removeprefix("bh_").title().replace("_", ""))


def assert_in_c(expected):
    checks = [f'_Static_assert(({e}) == {value}, "{e}");' for e, value in expected.items()]
    source = "\n".join(['#include "billhook/cuda.h"', *checks])
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_structs_have_the_headers_fields_sizes_and_offsets():
    assert "bh_config" in STRUCTS
    expected = {}
    for name, body in STRUCTS.items():
        struct = mirror(name)
        assert len(struct._fields_) == body.count(";"), name
        expected[f"sizeof({name})"] = ctypes.sizeof(struct)
        for field, kind in struct._fields_:
            member = f"(({name} *)0)->{field}"
            expected[f"offsetof({name}, {field})"] = getattr(struct, field).offset
            expected[f"sizeof({member})"] = ctypes.sizeof(kind)
            expected[f"_Generic({member}, double: 1, default: 0)"] = int(kind is ctypes.c_double)
    assert_in_c(expected)


def test_constants_have_the_headers_values():
    assert_in_c(
        {
            "BH_OK": _abi.OK,
            "BH_DONE": _abi.DONE,
            "BH_ERROR_TRANSPORT": _abi.ERROR_TRANSPORT,
            "(int)BH_NO_BUDGET": int(_abi.NO_BUDGET),
            "BH_LOAD_NEW_SCHEDULE": _abi.LOAD_NEW_SCHEDULE,
            "BH_ON_ERROR_RETURN": _abi.ON_ERROR["raise"],
            "BH_ON_ERROR_TRAIN_ALL": _abi.ON_ERROR["train_all"],
            "sizeof(sig_atomic_t)": ctypes.sizeof(ctypes.c_int),
            **{f"BH_{name.upper()}": code for name, code in _abi.DTYPES.items()},
        }
    )


def test_each_status_has_its_class():
    statuses = {int(code): name for name, code in re.findall(r"BH_ERROR_(\w+) = (-\d+)", HEADERS)}
    assert statuses.keys() == errors.BY_STATUS.keys()
    for code, kind in errors.BY_STATUS.items():
        assert statuses[code].removesuffix("ED") in kind.__name__.upper()
        assert getattr(billhook, kind.__name__) is kind


def test_each_function_is_declared_with_all_its_arguments():
    declared = dict(re.findall(r"BH_API [^(]*?(bh_\w+)\((.*?)\);", HEADERS, re.DOTALL))
    assert declared.keys() == _abi.PROTOTYPES.keys()
    for name, arguments in declared.items():
        count = 0 if arguments == "void" else arguments.count(",") + 1
        assert len(_library.function(name).argtypes) == count, name


def test_each_field_of_the_config_is_a_setting():
    set_by_the_package = {"size", "signal_count", "on_warning", "user", "interrupt"}
    fields = {name for name, _ in _abi.Config._fields_} - set_by_the_package
    assert fields == {"samples", "policy", "epochs", *billhook.Settings.__annotations__}
