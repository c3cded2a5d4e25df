"""What the first release offers must stay. Later versions may add to it, and never take away.

The text files in this folder list it. Changing a line there breaks users' programs, and needs an
upgrade step in CHANGELOG.md. Plans are pinned by the golden tests, and files by tests/data.
"""

import ctypes
import inspect
import os
import pkgutil
import re
import subprocess
from pathlib import Path

import billhook
import numpy as np
import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BILLHOOK = os.environ.get("BILLHOOK", ROOT / "build/billhook")
LIBRARY = os.environ.get("BILLHOOK_LIBRARY", ROOT / "build/libbillhook.so")


def outline(file):
    """Each line that is not indented, with the indented ones under it."""
    entries = re.findall(r"^([^#\s].*)\n((?: .*\n)*)", (HERE / file).read_text(), re.MULTILINE)
    return [pytest.param(head, body, id=head.partition("(")[0]) for head, body in entries]


# ---- Python -------------------------------------------------------------------------------------


def assert_takes_the_same_calls(function, parameters):
    old = inspect.signature(eval(f"lambda {parameters}: None")).parameters
    new = dict(inspect.signature(function).parameters)
    new.pop("self", None)
    for place, was in enumerate(old.values()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            assert was.kind in [now.kind for now in new.values()], f"{was} is gone"
            continue
        assert was.name in new, f"{was} is gone"
        now = new[was.name]
        assert now.kind in (was.kind, now.POSITIONAL_OR_KEYWORD), f"{was} is passed differently"
        assert was.kind is was.KEYWORD_ONLY or list(new).index(was.name) == place, f"{was} moved"
        assert was.default in (was.empty, now.default), f"{was} has another default"
    for now in new.values():
        optional = now.default is not now.empty or now.kind in (now.VAR_POSITIONAL, now.VAR_KEYWORD)
        assert optional or now.name in old, f"{now} is new, and required"


@pytest.mark.parametrize(("head", "members"), outline("python.txt"))
def test_python(head, members):
    name, _, parameters = head.partition("(")
    value = pkgutil.resolve_name(name)
    if parameters:
        assert_takes_the_same_calls(value, parameters[:-1])
    for line in map(str.strip, members.splitlines()):
        method, _, parameters = line.partition("(")
        if parameters:
            assert_takes_the_same_calls(getattr(value, method), parameters[:-1])
        elif line.startswith("is "):
            assert issubclass(value, pkgutil.resolve_name(line.removeprefix("is ")))
        else:
            declared = [field for base in value.__mro__ for field in inspect.get_annotations(base)]
            assert set(line.split()) <= {*dir(value), *declared}


@pytest.mark.parametrize(
    "changed",
    [
        lambda a, *, c=2: None,
        lambda b, a=1, *, c=2: None,
        lambda a, *, b=1, c=2: None,
        lambda a, b=0, *, c=2: None,
        lambda a, b=1, *, c: None,
        lambda a, b=1, *, c=2, d: None,
    ],
)
def test_a_changed_signature_is_noticed(changed):
    assert_takes_the_same_calls(lambda a=0, b=1, c=2, d=3: None, "a, b=1, *, c=2")
    with pytest.raises(AssertionError):
        assert_takes_the_same_calls(changed, "a, b=1, *, c=2")


# ---- C ------------------------------------------------------------------------------------------

HEADERS = (HERE / "c.txt").read_text()
PROTOTYPES = re.findall(r"^(?!typedef)(\w[\w *]*?(bh_\w+)\([^;]*;)", HEADERS, re.MULTILINE)


def struct_checks(name, body):
    yield f"struct old_{name} {{{body}}};"
    for declaration in body.split(";")[:-1]:
        field = re.search(r"(\w+)[)[]|(\w+)$", declaration)
        field = field[1] or field[2]
        old, new = f"((struct old_{name} *)0)->{field}", f"(({name} *)0)->{field}"
        yield f"SAME(offsetof(struct old_{name}, {field}), offsetof({name}, {field}));"
        yield f"SAME(__builtin_types_compatible_p(__typeof__({old}), __typeof__({new})), 1);"
    if "size_t size;" not in body:  # only a struct that says its size can grow
        yield f"SAME(sizeof(struct old_{name}), sizeof({name}));"


def test_c_structs_constants_and_prototypes():
    lines = re.findall(r"#include .*", HEADERS)
    lines += ['#define SAME(a, b) _Static_assert((a) == (b), #a " differs from " #b)']
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", HEADERS, re.DOTALL):
        lines += struct_checks(name, body)
    for name, value in re.findall(r"(BH_\w+) (?:= )?([^,\n]+)", HEADERS):
        lines += [f"SAME({name}, {value});"]
    for name, kind in re.findall(r"#define (BH_(\w+)_INIT)", HEADERS):
        lines += [f"void use_{name}(void) {{ bh_{kind.lower()} value = {name}; }}"]
    # C lets a function or a type be declared again only if nothing about it differs.
    lines += re.findall(r"^typedef [^{;]*;", HEADERS, re.MULTILINE)
    lines += [f"SAME(sizeof &{name}, sizeof(void *)); {text}" for text, name in PROTOTYPES]

    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{ROOT}/engine/include", "-xc", "-"]
    result = subprocess.run(command, input="\n".join(lines), text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


def test_c_functions_are_exported():
    library = ctypes.CDLL(str(LIBRARY))
    assert len(PROTOTYPES) == 116
    assert [name for _, name in PROTOTYPES if not hasattr(library, name)] == []


# ---- Lua ----------------------------------------------------------------------------------------


@pytest.mark.parametrize(("expression", "names"), outline("lua.txt"))
def test_lua(expression, names):
    checks = " ".join(f"assert(({expression}).{name}, '{name} is gone')" for name in names.split())
    hook = next((hook for hook in ("weights", "prune") if expression.startswith(hook)), "plan")
    answer = {
        "plan": "plan:all()",
        "weights": "weights.weight",
        "prune": "prune.weights:top(prune.target)",
    }[hook]
    source = f"return {{ {hook} = function({hook}) {checks} return {answer} end }}"
    if hook == "plan":
        assert billhook.Pruner(4, policy_source=source, epochs=2).plan()
    elif hook == "weights":
        assert list(billhook.Mixer({"a": [1]}, steps=1, policy="test", policy_source=source))
    else:
        arrays = {"w": np.ones((10, 10), np.float32)}
        assert billhook.WeightPruner(arrays, policy_source=source).prune()


@pytest.mark.parametrize(("policy", "params"), outline("policies.txt"))
def test_built_in_policies(policy, params):
    found = billhook.describe_policy(policy).params.values()
    texts = {each.name if each.default is None else f"{each.name}={each.default}" for each in found}
    assert set(params.split()) <= texts


# ---- The command --------------------------------------------------------------------------------


@pytest.mark.parametrize(("command", "flags"), outline("command.txt"))
def test_command(command, flags):
    text = subprocess.check_output([BILLHOOK, command, "--help"], text=True)
    listed = re.findall(r"^ +(?:(-\w), )?(--[a-z-]+)( [A-Z])?", text, re.MULTILINE)
    found = {name + ("=" if value else "") for *names, value in listed for name in names}
    assert set(flags.split()) <= found
