#!/usr/bin/env python3
"""Measures billhook beside NumPy doing the same job, on one thread, and prints one table."""

import argparse
import platform
import re
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from rows import IMAGENET, ROWS, TARGET_SIZES, Results, Row
from sides import Measurement, Side, engine_side, measure, measure_saving, numpy_side
from workload import read_recording, write_losses

HEADINGS = ("job", "samples", "billhook", "NumPy", "ratio", "target", "met", "notes")
ALIGNMENTS = "<>>>><<<"
VERDICTS = {True: "yes", False: "NO", None: ""}

# SeTa's window has six positions, whose plans differ much in length.
TIMED_EPOCHS = 6
QUICK_TIMED_EPOCHS = 2
FEWEST_SAMPLES = 1000


def parse_sizes(text: str) -> list[int]:
    sizes = []
    for word in text.split(","):
        match = re.fullmatch(r"(\d+(?:\.\d+)?)([kM]?)", word)
        if not match:
            raise argparse.ArgumentTypeError(f"'{word}' is not a size such as 50000, 200k or 1.28M")
        sizes.append(round(float(match[1]) * {"": 1, "k": 1e3, "M": 1e6}[match[2]]))
    if min(sizes) < FEWEST_SAMPLES:
        raise argparse.ArgumentTypeError(f"a size must be at least {FEWEST_SAMPLES}")
    return sizes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR", help="the build folder")
    parser.add_argument(
        "--losses", type=Path, metavar="FILE.npy", help="resample these, not synthetic losses"
    )
    parser.add_argument("--sizes", type=parse_sizes, help="sample counts (default: 1.28M,10M)")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the jobs with this in name")
    parser.add_argument("--quick", action="store_true", help="time two epochs, at 1.28M alone")
    arguments = parser.parse_args()

    arguments.program = arguments.build / "bench" / "bench_measure"
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} is missing; 'make bench' builds it")
    arguments.jobs = [job for job in ROWS if arguments.only in job]
    if not arguments.jobs:
        parser.error(f"no job has '{arguments.only}' in its name; there are: {', '.join(ROWS)}")
    try:
        arguments.recorded = read_recording(arguments.losses) if arguments.losses else None
    except (OSError, ValueError) as error:
        parser.error(f"cannot use {arguments.losses}: {error}")
    arguments.sizes = arguments.sizes or ([IMAGENET] if arguments.quick else TARGET_SIZES)
    arguments.epochs = QUICK_TIMED_EPOCHS if arguments.quick else TIMED_EPOCHS
    return arguments


def describe_cpu() -> str:
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.+)", info, re.MULTILINE)
    return f"{name[1] if name else platform.machine()}, {'with' if ' avx2' in info else 'no'} AVX2"


def to_cells(job: str, samples: int, row: Row) -> tuple[str, ...]:
    figures = (f"{samples:,}", row.billhook, row.numpy, f"{row.ratio:.1f}x")
    return (job, *figures, row.target, VERDICTS[row.met], row.note)


def print_table(lines: list[tuple[str, ...]], headings: tuple[str, ...] = HEADINGS) -> None:
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    for line in (headings, *lines):
        cells = zip(line, ALIGNMENTS, widths, strict=True)
        print("  ".join(f"{cell:{alignment}{width}}" for cell, alignment, width in cells).rstrip())


def main() -> None:
    arguments = parse_arguments()
    versions: dict[str, str] = {}

    def on_demand(side: Side, losses: Path, samples: int) -> Callable[[str], Measurement]:
        @cache
        def run(policy: str) -> Measurement:
            measurement = measure(side, policy, losses, samples, arguments.epochs)
            versions[side.name] = measurement.versions
            return measurement

        return run

    sides = (engine_side(arguments.program), numpy_side())
    lines: dict[str, list[tuple[str, ...]]] = {job: [] for job in arguments.jobs}
    with tempfile.TemporaryDirectory() as folder:
        losses = Path(folder, "losses.f32")
        for samples in arguments.sizes:
            write_losses(losses, samples, arguments.recorded)
            engine, numpy = (on_demand(side, losses, samples) for side in sides)
            saving = partial(measure_saving, arguments.build, samples)
            results = Results(samples, engine, numpy, saving)
            for job in arguments.jobs:
                lines[job].append(to_cells(job, samples, ROWS[job](results)))

    source = f"resampled from {arguments.losses.name}" if arguments.losses else "synthetic"
    print(f"\nCPU:      {describe_cpu()}; one thread")
    print(f"Versions: {', '.join([*versions.values(), f'Python {platform.python_version()}'])}")
    print(f"Losses:   {source}")
    print(f"Figures:  the median time of {arguments.epochs} epochs; peak bytes a sample\n")
    print_table([line for job in arguments.jobs for line in lines[job]])


if __name__ == "__main__":
    main()
