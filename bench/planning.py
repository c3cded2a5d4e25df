#!/usr/bin/env python3
"""Measures planning beside NumPy doing the same job and a memcpy of the scores."""

import argparse
import platform
import re
import tempfile
from pathlib import Path

from aims import AIMS, HUNDRED, IMAGENET, TEN, Aim
from sides import NUMPY_UP_TO, WARM_UP_EPOCHS, Side, Sides, memcpy_seconds
from tables import VERDICTS, describe_cpu, duration, print_table
from workload import Losses, read_recording

PLAN_HEADINGS = (
    *("policy", "samples", "kept", "1 thread", "slowest", "2 threads", "NumPy", "memcpy"),
    *("bytes", "NumPy's"),
)
AIM_HEADINGS = ("job", "samples", "figure", "", "aim", "met")
SUFFIXES = {"": 1, "k": 1e3, "M": 1e6, "B": 1e9}
FEWEST_SAMPLES = 1000


def parse_sizes(text: str) -> list[int]:
    sizes = []
    for word in text.split(","):
        match = re.fullmatch(r"(\d+(?:\.\d+)?)([kMB]?)", word)
        if not match:
            raise argparse.ArgumentTypeError(f"'{word}' is not a size such as 50000, 200k or 1.28M")
        sizes.append(round(float(match[1]) * SUFFIXES[match[2]]))
    if min(sizes) < FEWEST_SAMPLES:
        raise argparse.ArgumentTypeError(f"a size must be at least {FEWEST_SAMPLES}")
    return sizes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR", help="the build folder")
    parser.add_argument(
        "--losses", type=Path, metavar="FILE.npy", help="resample these, not synthetic losses"
    )
    parser.add_argument("--sizes", type=parse_sizes, help="sample counts (default: 1.28M,10M,100M)")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the jobs with this in name")
    parser.add_argument("--quick", action="store_true", help="time two epochs, at 1.28M alone")
    arguments = parser.parse_args()

    program = arguments.build / "bench" / "bench_measure"
    if not program.is_file():
        parser.error(f"{program} is missing; 'make bench' builds it")
    if not any(arguments.only in aim.job for aim in AIMS):
        jobs = ", ".join(dict.fromkeys(aim.job for aim in AIMS))
        parser.error(f"no job has '{arguments.only}' in its name; there are: {jobs}")
    try:
        arguments.recorded = read_recording(arguments.losses) if arguments.losses else None
    except (OSError, ValueError) as error:
        parser.error(f"cannot use {arguments.losses}: {error}")
    usual_sizes = [IMAGENET] if arguments.quick else [IMAGENET, TEN, HUNDRED]
    arguments.sizes = arguments.sizes or usual_sizes
    return arguments


def plan_line(sides: Sides, policy: str, samples: int) -> tuple[str, ...]:
    side = Side(policy, samples)
    one, two = sides.measure(side, side._replace(threads=2))
    gain, numpy = one.plan_seconds / two.plan_seconds, None
    if samples <= NUMPY_UP_TO:
        one, numpy = sides.measure(side, side._replace(numpy=True))
    return (
        *(policy, f"{samples:,}", f"{one.kept:.0%}"),
        *map(duration, (one.plan_seconds, one.slowest_plan_seconds)),
        f"{gain:.2f}x",
        duration(numpy.plan_seconds) if numpy else "",
        duration(memcpy_seconds(samples)),
        f"{max(one.peak_bytes, two.peak_bytes):.1f}",
        f"{numpy.peak_bytes:.0f}" if numpy else "",
    )


def aim_line(sides: Sides, aim: Aim) -> tuple[str, ...]:
    figure = aim.figure(sides, aim.policy, aim.samples)
    verdict = VERDICTS[aim.met_by(figure)]
    return (aim.job, f"{aim.samples:,}", aim.subject, f"{figure:.3g}{aim.unit}", aim.bound, verdict)


def main() -> None:
    arguments = parse_arguments()
    policies = [
        policy
        for policy in WARM_UP_EPOCHS
        if any(arguments.only in f"{job} {policy}" for job in ("plan", "memory"))
    ]
    aims = [aim for aim in AIMS if arguments.only in aim.job and aim.samples in arguments.sizes]
    with tempfile.TemporaryDirectory() as folder:
        sides = Sides(arguments.build, Losses(Path(folder), arguments.recorded), arguments.quick)
        plans = [
            plan_line(sides, policy, samples)
            for policy in policies
            for samples in arguments.sizes
            if samples <= NUMPY_UP_TO
            or policy in ("infobatch", "seta")  # the others need more memory
        ]
        verdicts = [aim_line(sides, aim) for aim in aims]

    source = f"resampled from {arguments.losses.name}" if arguments.losses else "synthetic"
    print(f"\nCPU:      {describe_cpu()}")
    print(f"Versions: {', '.join(sorted(sides.versions))}, Python {platform.python_version()}")
    print(f"Losses:   {source}")
    print("Figures:  the least time of a plan, the gain from two threads, and peak bytes a sample")
    print("          (only NumPy's include the ids and weights read out: 12 for each kept sample)")
    for lines, headings, alignments in (
        (plans, PLAN_HEADINGS, "<>>>>>>>>>"),
        (verdicts, AIM_HEADINGS, "<><><<"),
    ):
        if lines:
            print()
            print_table(lines, headings, alignments)


if __name__ == "__main__":
    main()
