"""Compares policies for draws with uniform ones, each at its own best learning rate."""

import argparse
import itertools
import json
import statistics
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import billhook
import torch

UNIFORM = "full"  # shuffled passes over all prompts
FIRST_TUNING_SEED = 100


class Result(NamedTuple):
    validation: float  # the expected reward of a sampled answer, in percent
    test: float
    wasted: float  # groups whose rewards were all the same, in percent


class Length(NamedTuple):
    steps: int
    draw: int  # prompts a step

    def __str__(self) -> str:
        return f"{self.steps}x{self.draw}"

    @classmethod
    def parse(cls, text: str) -> "Length":
        steps, draw = map(int, text.split("x"))
        return cls(steps, draw)


Train = Callable[[str, str, Length, float, int], Result]  # of a task, policy, length, rate and seed


class Runs:
    """Keeps each result in a folder, so that a stopped comparison goes on where it was."""

    def __init__(self, folder: Path, train: Train) -> None:
        self._folder, self._train = folder, train
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, task: str, policy: str, length: Length, rate: float, seed: int) -> Result:
        script = zlib.crc32(billhook.describe_policy(policy).source.encode())
        path = (
            self._folder / f"{task}-{Path(policy).stem}-{script:08x}-{length}-{rate:g}-{seed}.json"
        )
        if not path.exists():
            draft = path.with_suffix(".part")
            draft.write_text(json.dumps(self._train(task, policy, length, rate, seed)))
            draft.replace(path)
        return Result(*json.loads(path.read_text()))

    def best_rate(self, task: str, policy: str, length: Length, rate: float, seeds: int) -> float:
        """Doubles or halves the rate until both neighbours are worse."""

        tuning = range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + seeds)

        def score(rate: float) -> float:
            return sum(self.get(task, policy, length, rate, s).validation for s in tuning)

        while (better := max(rate, rate / 2, rate * 2, key=score)) != rate:
            rate = better
        return rate


def summary(values: list[float]) -> str:
    error = statistics.stdev(values) / len(values) ** 0.5 if len(values) > 1 else float("nan")
    return f"{statistics.mean(values):.2f} ± {error:.2f}"


def compare(description: str, train: Train, rates: dict[str, float], full: Length) -> None:
    """A command that prints the table. `rates` has where each task's search for one starts."""
    two_thirds = Length(full.steps * 2 // 3, full.draw), Length(full.steps, full.draw * 2 // 3)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("policies", nargs="*", default=["frontier"], help="names or .lua files")
    parser.add_argument("--tasks", nargs="+", choices=rates, default=list(rates))
    parser.add_argument(
        "--lengths",
        type=Length.parse,
        nargs="+",
        default=[full, *two_thirds],
        help=f"steps and the prompts in each, such as {full}",
    )
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tuning-seeds", type=int, default=5)  # two can miss a collapse
    parser.add_argument("--rate-factor", type=float, default=1, help="multiplies the tuned rates")
    parser.add_argument("--folder", type=Path, required=True, help="keeps the results")
    args = parser.parse_args()

    torch.set_num_threads(1)
    runs = Runs(args.folder, train)
    print(
        "| Task | Policy | Steps x prompts | Rate | Test reward ± standard error | Wasted groups |"
    )
    print("|---|---|---|---|---|---|")
    policies = [UNIFORM, *args.policies]
    for task, policy, length in itertools.product(args.tasks, policies, args.lengths):
        rate = runs.best_rate(task, policy, length, rates[task], args.tuning_seeds)
        rate *= args.rate_factor
        results = [runs.get(task, policy, length, rate, seed) for seed in range(args.seeds)]
        reward = summary([result.test for result in results])
        wasted = statistics.mean(result.wasted for result in results)
        print(f"| {task} | {policy} | {length} | {rate:g} | {reward} | {wasted:.0f}% |", flush=True)
