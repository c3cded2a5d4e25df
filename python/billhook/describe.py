"""What can be asked without a pruner."""

import itertools
import json
from dataclasses import dataclass, field
from typing import Any

from . import _convert, _library
from ._convert import StrPath
from ._library import CData, ffi, lib


@dataclass(frozen=True)
class ParamInfo:
    name: str
    type: str  # "number", "integer", "boolean" or "string"
    default: str | None  # as text; None if the parameter is off unless set
    allowed: str | None  # such as "0 to 0.99"; None if anything goes
    help: str


@dataclass(frozen=True)
class PolicyInfo:
    help: str
    params: dict[str, ParamInfo]
    source: str = field(default="", repr=False)  # the script's text


def version() -> str:
    """The engine's version, as "major.minor.patch"."""
    return _library.text(lib.bh_version())


def policies() -> list[str]:
    """The names of the built-in policies."""
    names = map(lib.bh_policy_builtin, itertools.count())
    return [_library.text(name) for name in itertools.takewhile(bool, names)]


def describe_policy(policy: StrPath) -> PolicyInfo:
    """Loads a built-in policy or a .lua file, and gives its help text and parameters."""
    info = _library.create("bh_policy_info", "bh_policy_describe", _convert.path("policy", policy))
    try:
        params = [_param(info.params[i]) for i in range(info.param_count)]
        named = {param.name: param for param in params}
        return PolicyInfo(_library.text(info.help), named, _library.text(info.source))
    finally:
        lib.bh_policy_info_free(info)


def _param(info: CData) -> ParamInfo:
    return ParamInfo(
        name=_library.text(info.name),
        type=_library.text(info.type),
        default=_library.text(info.fallback) if info.fallback else None,
        allowed=_library.text(info.allowed) if info.allowed else None,
        help=_library.text(info.help),
    )


def describe_checkpoint(path: StrPath) -> dict[str, Any]:
    """Checks a file that `Pruner.save` wrote and describes it, without running its script."""
    lines: list[bytes] = []
    receive = _library.receiver(lines.append)
    _library.call("bh_checkpoint_describe", _convert.path("path", path), receive, ffi.NULL)
    return dict(json.loads(_library.text(lines[0])))
