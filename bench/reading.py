#!/usr/bin/env python3
"""Times the billhook command on a large CSV file, beside numpy.loadtxt on the same file."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROUNDS = 3
CHUNK = 100_000

# The name of each file, how it writes a loss, and whether its ids are shuffled.
FILES = (
    ("6 decimals", "{:.6f}", False),
    ("17 digits", "{!r}", False),
    ("6 decimals, ids shuffled", "{:.6f}", True),
)

# A short plan, so that the command does little besides loading and scoring.
PLAN = ("plan", "static", "--set", "ratio=0.99", "--epoch", "1", "--output", os.devnull)

LOADTXT = """
import sys, time, numpy
start = time.process_time()
table = numpy.loadtxt(sys.argv[1], delimiter=",", skiprows=1, dtype=[("id", "i8"), ("loss", "f8")])
print(time.process_time() - start)
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def write_table(path: Path, rows: int, form: str, shuffled: bool) -> None:
    random = np.random.default_rng(0)
    stride = 7_368_787 if shuffled else 1  # a prime, so that each id comes once
    line = "{}," + form + "\n"
    with path.open("w") as file:
        file.write("id,loss\n")
        for first in range(0, rows, CHUNK):
            ids = np.arange(first, min(first + CHUNK, rows)) * stride % rows
            losses = random.lognormal(-1, 1.5, len(ids))
            file.writelines(map(line.format, ids.tolist(), losses.tolist()))


def measure(*command: str | Path) -> tuple[Cost, str]:
    """The CPU time and peak memory of a process, and what it printed."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024), printed


def compare(billhook: Path, table: Path) -> tuple[Cost, Cost]:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(measure(billhook, *PLAN, "--losses", table)[0])
        cost, printed = measure(sys.executable, "-c", LOADTXT, table)
        theirs.append(cost._replace(seconds=float(printed)))
    return min(ours), min(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR", help="the build folder")
    parser.add_argument("--rows", type=int, default=10_000_000, help="default: 10,000,000")
    arguments = parser.parse_args()

    print(f"{arguments.rows:,} rows of id,loss; CPU time, the best of {ROUNDS}, and peak memory")
    print(f"A whole `billhook plan`, beside the call of loadtxt alone (NumPy {np.__version__})\n")
    print(f"{'losses':26}{'file':>8}{'billhook':>18}{'loadtxt':>18}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "losses.csv")
        for name, form, shuffled in FILES:
            write_table(table, arguments.rows, form, shuffled)
            ours, theirs = compare(arguments.build / "billhook", table)
            costs = "".join(
                f"{cost.seconds:8.2f} s{cost.peak_bytes / 1e6:5.0f} MB" for cost in (ours, theirs)
            )
            ratio = theirs.seconds / ours.seconds
            size = table.stat().st_size / 1e6
            print(f"{name:26}{size:5.0f} MB{costs}{ratio:6.1f}x")


if __name__ == "__main__":
    main()
