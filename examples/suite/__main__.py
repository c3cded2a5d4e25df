"""The command line, which `make compare` runs."""

import argparse
import json
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import billhook
import torch
from billhook.comparison import Comparison

from .tasks import CHECKS, TASKS, Task
from .training import train


def policy(text: str) -> tuple[str, dict[str, Any]]:
    """A label and its settings, from NAME or NAME:PARAMETER=VALUE,..."""
    name, _, assignments = text.partition(":")
    params: dict[str, Any] = {}
    for assignment in filter(None, assignments.split(",")):
        key, value = assignment.split("=")
        params[key] = value
        with suppress(ValueError):
            params[key] = json.loads(value)
    return text, {"policy": name, "params": params}


def share(text: str) -> float | None:
    return None if text == "none" else float(text)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="compare", description="Compares policies with the tuned unpruned run."
    )
    add = parser.add_argument
    add("policies", nargs="+", type=policy, metavar="POLICY", help="as in my.lua or band:low=0.6")
    add("--tasks", nargs="+", choices=[*TASKS, *CHECKS], default=[*TASKS, *CHECKS])
    add("--save", nargs="+", type=share, default=[0.5], help="the shares to save, or none")
    add("--lengths", nargs="+", type=float, default=[0.35, 0.7], help="of more unpruned runs")
    add("--seeds", type=int, default=5, metavar="N", help="runs of each policy (default 5)")
    add("--validate", action="store_true", help="judge on validation data, to tune a policy")
    add("--folder", type=Path, default="build/compare", help="for the runs, tables and reports")
    return parser.parse_args(words)


def validate(task: Task, pruning: dict[str, Any], lr: float) -> dict[str, float]:
    figures = train(task, pruning, lr)
    return {**figures, "test": figures["validation"]}


def compare(name: str, arguments: argparse.Namespace) -> Comparison:
    task = {**TASKS, **CHECKS}[name]
    return billhook.compare(
        partial(validate if arguments.validate else train, task),
        dict(arguments.policies),
        epochs=task.epochs,
        save=arguments.save,
        lengths=arguments.lengths,
        seeds=arguments.seeds,
        tune={"lr": [task.rate / 2, task.rate, task.rate * 2]},
        tune_seeds=min(3, arguments.seeds),
        metric=f"Validation {task.metric.lower()}" if arguments.validate else task.metric,
        lower_is_better=task.metric == "Loss",
        folder=arguments.folder / name,
    )


def main(arguments: argparse.Namespace) -> None:
    torch.set_num_threads(1)  # results then do not depend on the number of cores
    torch.set_flush_denormal(True)  # the gradients of learnt samples would be slow

    classified: dict[str, Comparison] = {}
    for name in arguments.tasks:
        comparison = compare(name, arguments)
        report = arguments.folder / name / "report.html"
        print(f"## {name}\n\n{comparison}\nThe plot is in {report}.\n", flush=True)
        if name in TASKS and TASKS[name].metric == "Accuracy":
            classified[name] = comparison

    if classified:
        print(f"## Geometric mean of the speed-ups on {', '.join(classified)}\n")
    for results in zip(*(each.policies for each in classified.values()), strict=True):
        speed_ups = list(map(Comparison.speed_up, classified.values(), results))
        bounds = "".join(sorted({each.bound for each in speed_ups}))
        mean = geometric_mean(each.value for each in speed_ups)
        print(f"{results[0].policy}, save={results[0].save}: {bounds}{mean:.2f}")


if __name__ == "__main__":
    try:
        main(parse_arguments(sys.argv[1:]))
    except (OSError, billhook.Error) as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        print("\ncompare: stopped. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)
