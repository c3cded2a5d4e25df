"""The policies of a comparison, as the command line names them."""

import codecs
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import billhook

BUILT_IN = Path(__file__).parents[2] / "policies"


class ComparisonError(Exception):
    """Something that the user can put right."""


@dataclass(frozen=True)
class Entrant:
    label: str = field(compare=False)
    policy: str  # a built-in name, or a path
    params: str  # as JSON, with sorted keys
    source: bytes = field(repr=False)

    @property
    def is_file(self) -> bool:
        return _is_file(self.policy)


def _is_file(policy: str) -> bool:
    return "/" in policy or policy.endswith(".lua")


def _value(text: str) -> object:
    if text in ("true", "false"):
        return text == "true"
    try:
        return float(text)
    except ValueError:
        return text


def _listed(path: Path) -> list[str]:
    content = path.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        lines = map(str.strip, content.decode("utf-16" if wide else "utf-8-sig").splitlines())
    except UnicodeDecodeError:
        raise ComparisonError(f"{path} is not text in UTF-8 or UTF-16") from None
    return [line for line in lines if line and not line.startswith("#")]


def expand(words: Iterable[str]) -> Iterator[str]:
    """An @FILE stands for its lines, apart from empty ones and comments."""
    for word in words:
        yield from _listed(Path(word[1:])) if word.startswith("@") else [word]


def parse(text: str) -> Entrant:
    """Reads POLICY or POLICY:NAME=VALUE,... and has the engine check it, before any training."""
    policy, colon, settings = text.rpartition(":")
    if not colon or _is_file(settings):
        policy, settings = text, ""
    params = {}
    for setting in filter(None, settings.split(",")):
        name, equals, value = setting.partition("=")
        if not equals or name in params:
            raise ComparisonError(f"{text}: give each parameter once, as in band:low=0.6,high=0.9")
        params[name] = _value(value)

    try:
        billhook.Pruner(1, policy, epochs=1, params=params).close()
    except (billhook.Error, ValueError) as error:
        raise ComparisonError(f"{text}: {error}") from None
    path = Path(policy) if _is_file(policy) else BUILT_IN / f"{policy}.lua"
    return Entrant(text, policy, json.dumps(params, sort_keys=True), path.read_bytes())
