"""Runs each side of the benchmark in a process of its own, so that its memory can be measured.

A shared machine is often slowed by half, for a moment or for minutes. So two sides that are
compared take turns, an epoch at a time, and each counts its fastest.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from workload import Losses

MILLION = 1_000_000
NUMPY_UP_TO = 100 * MILLION  # it takes up to 75 bytes a sample

# Until its fourth epoch RePB has many samples that it never saw, and the last three are still
# taking new memory for their state.
WARM_UP_EPOCHS = {"infobatch": 1, "seta": 1, "repb": 3, "auto": 3, "boundary": 3, "ucb": 3}
# SeTa's window has six positions, whose plans differ much in length.
TIMED_EPOCHS = 12
LONGEST_READ = 1 << 26


class Side(NamedTuple):
    policy: str
    samples: int
    numpy: bool = False
    threads: int = 1
    shards: int = 1
    read: int = LONGEST_READ


@dataclass(frozen=True)
class Measurement:
    """Times are the least of the timed epochs, and bytes are peaks, for one sample.

    A plan on one thread is timed in processor time.
    """

    kept: float
    plan_seconds: float
    slowest_plan_seconds: float  # of the warm-up too
    batch_seconds: float
    peak_bytes: float


@dataclass(frozen=True)
class Saving:
    """Median times of a checkpoint, and of a plain write and fsync of its bytes."""

    size: int
    seconds: float
    plain_seconds: float


def numpy_environment() -> dict[str, str]:
    # These would keep OpenBLAS from choosing its best code for the machine.
    overrides = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    kept = {name: value for name, value in os.environ.items() if name not in overrides}
    # As the engine does, it reuses freed arrays. Faulting in new ones takes a very unsteady time.
    kept |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
    return kept | {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Run:
    """A side's process, which has done its warm-up."""

    def __init__(self, side: Side, process: subprocess.Popen[bytes]) -> None:
        self.side, self.process = side, process
        self.epochs: list[Any] = []
        self.warm_up = WARM_UP_EPOCHS.get(side.policy, 1)
        for _ in range(self.warm_up):
            self.step()

    def step(self) -> None:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(b"\n")
        if not (line := self.process.stdout.readline()):
            sys.exit(f"bench: {self.side} failed with status {self.process.wait()}")
        self.epochs.append(json.loads(line))

    def measurement(self) -> Measurement:
        timed = self.epochs[self.warm_up :]
        return Measurement(
            kept=statistics.mean(epoch["kept"] for epoch in timed) / self.side.samples,
            plan_seconds=min(epoch["plan_seconds"] for epoch in timed),
            batch_seconds=min(epoch["batch_seconds"] for epoch in timed),
            slowest_plan_seconds=max(epoch["plan_seconds"] for epoch in self.epochs),
            peak_bytes=timed[-1]["peak_bytes"] / self.side.samples,
        )


@dataclass
class Sides:
    """Each measurement is taken when it is first asked for."""

    build: Path
    losses: Losses
    quick: bool
    versions: set[str] = field(default_factory=set)
    taken: dict[tuple[Side, ...], list[Measurement]] = field(default_factory=dict)

    def measure(self, *sides: Side) -> list[Measurement]:
        if len(sides) > 1 and max(side.samples for side in sides) > NUMPY_UP_TO:
            return [self.measure(side)[0] for side in sides]  # memory holds only one
        if sides not in self.taken:
            print(" beside ".join(map(str, sides)), file=sys.stderr)
            with ExitStack() as stack:
                runs = [Run(side, stack.enter_context(self._start(side))) for side in sides]
                for _ in range(min(map(self._timed_epochs, sides))):
                    for run in runs:
                        run.step()
            self.versions.update(run.epochs[0]["versions"] for run in runs)
            self.taken[sides] = [run.measurement() for run in runs]
        return self.taken[sides]

    def _timed_epochs(self, side: Side) -> int:
        if side.numpy and side.samples > 10 * MILLION:
            return 1  # scikit-learn can take ten minutes an epoch at 100M
        return 2 if self.quick or side.samples > NUMPY_UP_TO else TIMED_EPOCHS

    def _start(self, side: Side) -> subprocess.Popen[bytes]:
        job = [side.policy, *self.losses.file_for(side.samples), side.samples]
        if side.numpy:
            command = [sys.executable, Path(__file__).with_name("baseline.py"), *job]
        else:
            settings = [side.threads, side.shards, side.read]
            command = [self.build / "bench" / "bench_measure", *job, *settings]
        process = subprocess.Popen(
            list(map(str, command)),
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=numpy_environment(),
        )
        if side.threads == 1:  # on one core, since a virtual machine's differ in speed
            os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
        return process

    def saving(self, samples: int) -> Saving:
        print(f"saving {samples:,} samples", file=sys.stderr)
        # In the build folder, since the system's temporary one may be in memory.
        with tempfile.TemporaryDirectory(dir=self.build) as folder:
            program = self.build / "bench" / "bench_save"
            result = json.loads(subprocess.check_output([program, str(samples), folder]))
        medians = map(statistics.median, zip(*result["seconds"], strict=True))
        return Saving(result["bytes"], *medians)


def memcpy_seconds(samples: int) -> float:
    """The median time to copy the scores into memory that has been used before."""
    source, target = np.ones(samples, np.float32), np.ones(samples, np.float32)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        np.copyto(target, source)
        times.append(time.perf_counter() - start)
    return statistics.median(times)
