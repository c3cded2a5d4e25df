"""Calls the training function, and keeps each finished run."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..describe import describe_policy, version
from ..errors import ArgumentError
from .fingerprint import fingerprint, printed

Train = Callable[..., Mapping[str, Any]]

RETURNED = ("validation", "test", "forward_passes", "seconds")
FORWARD_COST = 1 / 3  # of a trained sample, whose backward pass costs two forward ones


@dataclass(frozen=True)
class Run:
    """One call of the training function."""

    seed: int
    validation: float | None
    test: float
    samples: int  # trained on
    forward_passes: float  # samples that were only scored
    seconds: float
    planning_seconds: float  # part of `seconds`
    events: str  # its event log, within the comparison's folder

    @property
    def cost(self) -> float:
        return self.samples + FORWARD_COST * self.forward_passes


class Runs:
    def __init__(self, train: Train, key: object, folder: Path) -> None:
        self._train = train
        self._identity = version(), fingerprint((train, key, printed(key)))
        self._folder = folder
        (folder / "runs").mkdir(parents=True, exist_ok=True)

    def find(self, pruning: Mapping[str, Any], setting: Mapping[str, object]) -> Run | None:
        with suppress(FileNotFoundError, ValueError, TypeError):  # a damaged run is trained again
            run = Run(**json.loads(self._path(pruning, setting).read_bytes()))
            return run if (self._folder / run.events).is_file() else None
        return None

    def train(self, pruning: Mapping[str, Any], setting: Mapping[str, object]) -> Run:
        path = self._path(pruning, setting)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix="unfinished-") as scratch:
            log = Path(scratch, "events.jsonl").absolute()
            log.touch()
            began = time.perf_counter()
            returned = self._train({**pruning, "event_log": str(log)}, **setting)
            seconds = time.perf_counter() - began

            figures = _figures(returned)
            plans, done = _read_events(log, pruning)
            run = Run(
                seed=pruning["seed"],
                validation=figures.get("validation"),
                test=figures["test"],
                samples=done["spent"],
                forward_passes=figures.get("forward_passes", plans[0]["scores"]["count"]),
                seconds=figures.get("seconds", seconds),
                planning_seconds=sum(plan["seconds"] for plan in plans),
                events=f"runs/{path.stem}.jsonl",
            )
            log.replace(self._folder / run.events)
            with Path(scratch, path.name).open("w") as file:
                json.dump(asdict(run), file)
                file.flush()
                os.fsync(file)
            Path(file.name).replace(path)
        return run

    def _path(self, pruning: Mapping[str, Any], setting: Mapping[str, object]) -> Path:
        source = pruning.get("policy_source") or describe_policy(pruning["policy"]).source
        parts = self._identity, source, sorted(pruning.items()), setting, printed(setting)
        return self._folder / "runs" / f"{fingerprint(parts)}.json"


def _figures(returned: object) -> dict[str, float]:
    if not isinstance(returned, Mapping) or "test" not in returned or set(returned) - {*RETURNED}:
        raise ArgumentError(
            f"the training function must return a dict with 'test', and otherwise only keys "
            f"among {RETURNED}, not {returned!r}"
        )
    figures = {}
    for name, value in returned.items():
        try:
            figures[name] = float(value)
        except (TypeError, ValueError) as error:
            raise ArgumentError(
                f"the training function must return one number as {name!r}, not {value!r}"
            ) from error
    if not figures.get("seconds", 1) > 0:
        raise ArgumentError(f"'seconds' must be positive, not {figures['seconds']}")
    return figures


def _read_events(log: Path, pruning: Mapping[str, Any]) -> tuple[list[Any], Any]:
    """The plans and the end of the run, which must be the one that was asked for."""
    events = [json.loads(line) for line in log.read_bytes().splitlines()]
    starts, plans, ends, fallbacks = (
        [event for event in events if event["event"] == kind]
        for kind in ("start", "plan", "done", "fallback")
    )
    if not starts:
        raise ArgumentError("the training function must open its pruner with **pruning")
    for name in ("epochs", "save", "seed", "policy"):
        renamed = name == "policy" and "policy_source" in pruning and starts[-1][name] == "policy"
        if starts[-1][name] != pruning[name] and not renamed:
            raise ArgumentError(
                f"the training function opened its pruner with {name}={starts[-1][name]}, but was "
                f"given {pruning[name]}"
            )
    if fallbacks:
        raise ArgumentError(f"the policy failed during the run: {fallbacks[0]['message']}")
    if not (plans and ends):
        raise ArgumentError(
            "the training function stopped before the pruner's last epoch: loop over "
            "pruner.epochs()"
        )
    return plans, ends[-1]
