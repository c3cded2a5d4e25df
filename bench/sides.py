"""Runs each side of the benchmark in a process of its own, so that its memory can be measured."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Until then RePB has many samples that it never saw.
WARM_UP_EPOCHS = 3


@dataclass(frozen=True)
class Side:
    name: str
    command: list[str]
    environment: dict[str, str]


@dataclass(frozen=True)
class Measurement:
    """Times are medians over the timed epochs, and bytes are peaks, for one sample."""

    versions: str
    kept: float
    plan_seconds: float
    slowest_plan_seconds: float
    batch_seconds: float
    resident_bytes: float
    counted_bytes: float


@dataclass(frozen=True)
class Saving:
    """Median times of a checkpoint, and of a plain write and fsync of its bytes."""

    size: int
    seconds: float
    plain_seconds: float


def engine_side(program: Path) -> Side:
    return Side("billhook", [str(program)], dict(os.environ))


def numpy_side() -> Side:
    # These would keep OpenBLAS from choosing its best code for the machine.
    overrides = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {name: value for name, value in os.environ.items() if name not in overrides}
    for library in ("OMP", "OPENBLAS", "MKL"):
        environment[f"{library}_NUM_THREADS"] = "1"
    script = Path(__file__).with_name("baseline.py")
    return Side("NumPy", [sys.executable, str(script)], environment)


def measure(side: Side, policy: str, losses: Path, samples: int, epochs: int) -> Measurement:
    print(f"{policy} at {samples:,} samples: {side.name}", file=sys.stderr)
    command = [*side.command, policy, *map(str, (losses, samples, WARM_UP_EPOCHS, epochs))]
    process = subprocess.run(command, env=side.environment, stdout=subprocess.PIPE, check=False)
    if process.returncode != 0:
        sys.exit(f"bench: {side.name}'s side failed with status {process.returncode}")

    result = json.loads(process.stdout)
    plan_seconds = [epoch["plan_seconds"] for epoch in result["epochs"]]
    return Measurement(
        versions=result["versions"],
        kept=statistics.mean(epoch["kept"] for epoch in result["epochs"]) / samples,
        plan_seconds=statistics.median(plan_seconds),
        slowest_plan_seconds=max(plan_seconds),
        batch_seconds=statistics.median(epoch["batch_seconds"] for epoch in result["epochs"]),
        resident_bytes=result["resident_bytes"] / samples,
        counted_bytes=result.get("counted_bytes", 0) / samples,
    )


def measure_saving(build: Path, samples: int) -> Saving:
    print(f"saving {samples:,} samples", file=sys.stderr)
    # In the build folder, since the system's temporary one may be in memory.
    with tempfile.TemporaryDirectory(dir=build) as folder:
        command = [str(build / "bench" / "bench_save"), str(samples), folder]
        process = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if process.returncode != 0:
        sys.exit(f"bench: saving failed with status {process.returncode}")
    result = json.loads(process.stdout)
    return Saving(result["bytes"], *map(statistics.median, zip(*result["seconds"], strict=True)))
