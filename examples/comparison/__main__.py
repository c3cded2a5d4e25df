"""The command line, which `make compare` runs."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from . import contest, entrants, tables
from .trainer import Trainer

# The trainer checks these.
PASSED_ON = {
    "--epochs": ("E", "the length of the unpruned run (default 16)"),
    "--validate": ("N", "judge on N held-out training samples, and leave the test set unread"),
    "--flip": ("SHARE", "give this share of the training samples a wrong label"),
    "--score-decay": ("A", "average each score over the epochs"),
}


def share(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 0.999:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text} is not a share above 0 and up to 0.999, like 0.5")


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="compare",
        description="Trains with each policy on equal numbers of samples, beside the baselines.",
    )
    add = parser.add_argument
    add("policies", nargs="+", metavar="POLICY", help="as in my.lua, band:low=0.6 or @list.txt")
    add("--save", nargs="+", type=share, default=[0.5], help="the budgets, as shares saved")
    add("--seeds", type=int, default=5, metavar="N", help="runs of each policy (default 5)")
    add("--seed", type=int, default=0, metavar="N", help="the first seed (default 0)")
    add("--data", type=Path, default="/usr/share/datasets/fashion-mnist", metavar="DIR")
    add("--trainer", type=Path, default="build/examples/fashion_mnist", metavar="PROGRAM")
    add("--cache", type=Path, default="build/compare", metavar="DIR", help="of finished runs")
    add("--batch-means", action="store_true", help="report only each batch's mean loss")
    add("--no-normalized", action="store_true", help="skip the runs with normalize_weights")
    for flag, (metavar, meaning) in PASSED_ON.items():
        add(flag, dest=flag, metavar=metavar, help=meaning)
    arguments = parser.parse_args(words)
    if arguments.seeds < 1 or arguments.seed < 0:
        parser.error("--seeds must be at least 1, and --seed at least 0")
    return arguments


def compare(arguments: argparse.Namespace) -> str:
    policies = [entrants.parse(text) for text in entrants.expand(arguments.policies)]
    given = {flag: value for flag in PASSED_ON if (value := vars(arguments)[flag]) is not None}
    flags = [f"{flag}={value}" for flag, value in given.items()]
    flags += ["--batch-means"] * arguments.batch_means
    trainer = Trainer(arguments.trainer, arguments.data, flags, arguments.cache)

    seeds = range(arguments.seed, arguments.seed + arguments.seeds)
    both = not arguments.no_normalized
    budgets = dict.fromkeys(arguments.save)
    contests = [contest.hold(trainer, policies, save, seeds, both) for save in budgets]
    measure = "Validation" if "--validate" in given else "Test"
    return tables.report(contests, contest.unpruned(trainer, seeds), measure)


if __name__ == "__main__":
    try:
        print(compare(parse_arguments(sys.argv[1:])))
    except entrants.ComparisonError as error:
        sys.exit(f"compare: {error}")
    except OSError as error:
        sys.exit(f"compare: {error.filename or 'error'}: {error.strerror}")
    except KeyboardInterrupt:
        print("\ncompare: stopped. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)
