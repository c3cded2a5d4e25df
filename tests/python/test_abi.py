"""The ctypes declarations against the headers, as the C compiler reads them."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import billhook
import pytest
from billhook import _abi, _library, errors

INCLUDE = Path(__file__).parents[2] / "engine" / "include"

each_module = pytest.mark.parametrize("module", _library.declarations(), ids=lambda m: m.__name__)


def header_of(module):
    return "billhook.h" if module is _abi else f"billhook/{Path(module.__file__).stem}.h"


def code_of(module):
    return re.sub(r"/\*.*?\*/", "", (INCLUDE / header_of(module)).read_text(), flags=re.DOTALL)


def assert_in_c(module, expected):
    checks = [f'_Static_assert(({e}) == {value}, "{e}");' for e, value in expected.items()]
    source = "\n".join([f'#include "{header_of(module)}"', *checks])
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{INCLUDE}", "-xc", "-"]
    result = subprocess.run(command, input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


@each_module
def test_structs_have_the_headers_fields_sizes_and_offsets(module):
    structs = re.findall(r"typedef struct (bh_\w+) \{(.*?)\} \1;", code_of(module), re.DOTALL)
    assert len(structs) == len(re.findall(r"struct \w* ?\{", code_of(module)))
    expected = {}
    for name, body in structs:
        struct = getattr(module, name.removeprefix("bh_").title().replace("_", ""))
        assert len(struct._fields_) == body.count(";"), name
        expected[f"sizeof({name})"] = ctypes.sizeof(struct)
        for field, kind in struct._fields_:
            member = f"(({name} *)0)->{field}"
            expected[f"offsetof({name}, {field})"] = getattr(struct, field).offset
            expected[f"sizeof({member})"] = ctypes.sizeof(kind)
            expected[f"_Generic({member}, double: 1, default: 0)"] = int(kind is ctypes.c_double)
    assert_in_c(module, expected)


@each_module
def test_constants_have_the_headers_values(module):
    assert_in_c(module, getattr(module, "CONSTANTS", {}))


def test_each_status_has_its_class():
    found = re.findall(r"BH_ERROR_(\w+) = (-\d+)", code_of(_abi))
    statuses = {int(code): name for name, code in found}
    assert statuses.keys() == errors.BY_STATUS.keys()
    for code, kind in errors.BY_STATUS.items():
        assert statuses[code].removesuffix("ED") in kind.__name__.upper()
        assert getattr(billhook, kind.__name__) is kind


@each_module
def test_each_function_is_declared_with_all_its_arguments(module):
    declared = dict(re.findall(r"BH_API [^(]*?(bh_\w+)\((.*?)\);", code_of(module), re.DOTALL))
    assert declared.keys() == module.PROTOTYPES.keys()
    for name, arguments in declared.items():
        count = 0 if arguments == "void" else arguments.count(",") + 1
        assert len(_library.function(name).argtypes) == count, name


def test_each_field_of_the_config_is_a_setting():
    set_by_the_package = {"size", "signal_count", "on_warning", "user", "interrupt"}
    fields = {name for name, _ in _abi.Config._fields_} - set_by_the_package
    assert fields == {"samples", "policy", "epochs", *billhook.Settings.__annotations__}
