"""Which runs a comparison takes."""

import itertools
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any

from .._convert import StrPath
from ..describe import describe_policy
from ..describe import policies as built_in
from ..errors import ArgumentError
from ..pruner import Pruner
from . import report
from .results import UNPRUNED, Comparison, Result
from .runs import Run, Runs, Train

Policies = StrPath | Sequence[StrPath] | Mapping[str, Mapping[str, Any]]


def compare(
    train: Train,
    policies: Policies = "auto",
    *,
    epochs: int,
    save: float | Sequence[float | None] | None = 0.5,
    lengths: Sequence[float] = (0.35, 0.7, 1.5),
    seeds: int | Sequence[int] = 5,
    tune: Mapping[str, Sequence[Any]] | None = None,
    tune_seeds: int = 1,
    metric: str = "Test metric",
    lower_is_better: bool = False,
    folder: StrPath = "comparison",
    key: object = None,
    progress: bool = True,
) -> Comparison:
    """Trains with each policy at each `save`, and unpruned at several lengths, over the seeds.

        def train(pruning, lr):
            torch.manual_seed(pruning["seed"])
            pruner = billhook.torch.Pruner(dataset, **pruning)
            ...  # let the learning rate follow pruner.progress
            return {"validation": ..., "test": ...}

        print(billhook.compare(train, epochs=16, tune={"lr": [0.03, 0.1, 0.3]}))

    With a PruningTrainer, pass `pruning.pop("epochs")` as `num_train_epochs`,
    `pruning.pop("policy")` as `policy`, and the rest as `pruning`.

    `policies` are names or files, or a dict of labels to settings such as "policy" and "params".
    `lengths` are multiples of `epochs`; 1 and each 1 - save are always among them. For each policy
    and length, every combination in `tune` is tried on the first `tune_seeds` seeds, and the best
    on validation is run on the rest.

    `train` may also return "seconds", to leave out its set-up, and "forward_passes", the samples
    that it only scored. Each costs a third of a trained one. The default counts those that were
    scored before the first plan.

    `folder` gets table.md, report.html and each finished run, so the same call goes on after a
    kill. A run is trained again when its policy's text, its settings or `train` changes, with the
    values, tensors, datasets, models and code of your own that it uses. Name in `key` what it reads
    from elsewhere, such as a file's version or an environment variable.
    """
    saves = list(dict.fromkeys(save if isinstance(save, Iterable) else [save]))
    seeds = list(range(seeds) if isinstance(seeds, int) else seeds)
    if len(set(seeds)) < len(seeds) or not 1 <= tune_seeds <= len(seeds):
        raise ArgumentError("seeds must differ, and tune_seeds be from 1 to their number")
    arms = [
        _Arm(label, each, {**settings, "epochs": epochs, "save": each})
        for label, settings in _labelled(policies).items()
        for each in saves
    ]
    for arm, seed in itertools.product(arms, seeds):  # a mistake shows before any training
        Pruner(1000, **arm.pruning, seed=seed).close()
    baselines = _baselines(epochs, [*lengths, 1, *(1 - each for each in saves if each)])

    experiment = _Experiment(
        Runs(train, key, Path(folder)), seeds, tune or {}, tune_seeds, lower_is_better
    )
    results = experiment.run(arms + baselines, progress)
    comparison = Comparison(results[len(arms) :], results[: len(arms)], lower_is_better, metric)
    report.write(comparison, Path(folder))
    return comparison


@dataclass(frozen=True)
class _Arm:
    label: str
    save: float | None
    pruning: Mapping[str, Any]  # the pruner's arguments, but for the seed

    def __str__(self) -> str:
        if self.label == UNPRUNED and self.save is not None:
            return f"{self.label} length={1 - self.save:g}"
        return f"{self.label} save={self.save}"


def _labelled(policies: Policies) -> dict[str, dict[str, Any]]:
    if isinstance(policies, str | os.PathLike):
        policies = [policies]
    if not isinstance(policies, Mapping):
        policies = {os.fspath(policy): {} for policy in policies}
    labelled = {}
    for label, given in policies.items():
        if label == UNPRUNED or {"epochs", "save", "seed", "event_log"} & set(given):
            raise ArgumentError(
                f"{label!r}: compare itself sets epochs, save, seed, event_log and {UNPRUNED!r}"
            )
        settings = {**given, "policy": os.fspath(given.get("policy", label))}
        if settings["policy"] not in built_in() and "policy_source" not in settings:
            # The text as it is now: a later edit of the file must not reach only some of the runs.
            settings["policy_source"] = describe_policy(settings["policy"]).source
        labelled[label] = settings
    return labelled


def _baselines(epochs: int, lengths: Sequence[float]) -> list[_Arm]:
    if not all(0 < length < math.inf for length in lengths):
        raise ArgumentError(f"lengths must be positive multiples of epochs, not {lengths}")
    arms = []
    for length in sorted({round(float(length), 9) for length in lengths}):
        whole = max(epochs, math.ceil(length * epochs))
        save = round(1 - length * epochs / whole, 9)
        pruning = {"policy": "full", "epochs": whole, "save": save}
        arms.append(_Arm(UNPRUNED, round(1 - length, 9), pruning))
    return arms


class _Experiment:
    def __init__(
        self,
        runs: Runs,
        seeds: Sequence[int],
        tune: Mapping[str, Sequence[Any]],
        tune_seeds: int,
        lower_is_better: bool,
    ) -> None:
        for name, values in tune.items():
            if isinstance(values, str) or not isinstance(values, Iterable) or len(values) == 0:
                raise ArgumentError(f"tune[{name!r}] must be a list of values, not {values!r}")
        self._runs, self._tune = runs, tune
        self._grid = [dict(zip(tune, x, strict=True)) for x in itertools.product(*tune.values())]
        self._tuning, self._others = seeds[:tune_seeds], seeds[tune_seeds:]
        self._sign = -1 if lower_is_better else 1

    def run(self, arms: Sequence[_Arm], shown: bool) -> list[Result]:
        per_arm = len(self._grid) * len(self._tuning) + len(self._others)
        progress = _Progress(len(arms) * per_arm, shown)

        # The arms take turns, so that a machine whose speed drifts slows them alike.
        tried: list[list[list[Run]]] = [[[] for _ in self._grid] for _ in arms]
        for seed, (place, setting) in itertools.product(self._tuning, enumerate(self._grid)):
            for arm, runs in zip(arms, tried, strict=True):
                runs[place].append(self._run(arm, setting, seed, progress))
        best = [
            max(zip(self._grid, runs, strict=True), key=lambda pair: self._merit(pair[1]))
            for runs in tried
        ]

        for seed in self._others:
            for arm, (setting, chosen) in zip(arms, best, strict=True):
                chosen.append(self._run(arm, setting, seed, progress))
        progress.finish()
        return [
            Result(arm.label, arm.save, setting, self._at_edge(setting), chosen)
            for arm, (setting, chosen) in zip(arms, best, strict=True)
        ]

    def _run(
        self, arm: _Arm, setting: Mapping[str, object], seed: int, progress: "_Progress"
    ) -> Run:
        pruning = {**arm.pruning, "seed": seed}
        if (made := self._runs.find(pruning, setting)) is None:
            progress.begin(arm, {**setting, "seed": seed})
            made = self._runs.train(pruning, setting)
        progress.end(made)
        if made.validation is None and len(self._grid) > 1:
            raise ArgumentError("to tune, the training function must return 'validation' too")
        return made

    def _merit(self, runs: Sequence[Run]) -> float:
        values = [run.validation or 0 for run in runs]
        return self._sign * fmean(values) if all(map(math.isfinite, values)) else -math.inf

    def _at_edge(self, best: Mapping[str, object]) -> bool:
        return any(
            best[name] in (min(values), max(values))
            for name, values in self._tune.items()
            if len(values) > 1
            and all(isinstance(x, Real) and not isinstance(x, bool) for x in values)
        )


class _Progress:
    """Whole lines, since the training function may print too."""

    def __init__(self, total: int, shown: bool) -> None:
        self._total, self._shown = total, shown
        self._seconds: list[float] = []
        self._trained = 0

    def begin(self, arm: _Arm, setting: Mapping[str, object]) -> None:
        if not self._shown:
            return
        self._trained += 1
        done = len(self._seconds)
        words = " ".join(f"{name}={value}" for name, value in setting.items())
        left = timedelta(seconds=round(fmean(self._seconds or [0]) * (self._total - done)))
        estimate = f", about {left} left" if done else ""
        print(f"run {done + 1} of {self._total}{estimate}: {arm} {words}", file=sys.stderr)

    def end(self, run: Run) -> None:
        self._seconds.append(run.seconds)

    def finish(self) -> None:
        if self._shown and (reused := self._total - self._trained):
            print(
                f"{reused} of {self._total} runs were reused: if a file that they read has "
                f"changed, pass a new `key`",
                file=sys.stderr,
            )
