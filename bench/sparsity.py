"""Times one global prune beside NumPy and PyTorch, and applying a mask beside a memcpy.

Each side has one thread, the same weights, and a process of its own, so that its memory can be
measured. The sides take turns, and each one's best time counts. Times are processor time.
"""

import argparse
import ctypes
import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import billhook
import numpy as np
from memory import resident_bytes
from numpy.typing import NDArray
from tables import VERDICTS, describe_cpu, duration, print_table

if TYPE_CHECKING:
    import torch

Weights = NDArray[np.float32]
Prune = Callable[[], object]

TENSORS = 25
KEEP = 0.1 ** (1 / 10)  # the first of ten rounds down to 10%


@cache
def make_weights(count: int) -> Weights:
    """A row for each tensor, whose scales differ by up to four times."""
    weights = np.random.default_rng(0).standard_normal((TENSORS, count // TENSORS), np.float32)
    weights *= np.geomspace(0.01, 0.04, TENSORS, dtype=np.float32)[:, None]
    return weights


def processor_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


# ---- The sides: each gets ready, and returns the call to time ------------------------------------


def with_billhook(weights: Weights) -> Prune:
    arrays = {f"layer{i}": row for i, row in enumerate(weights)}
    return billhook.WeightPruner(arrays, final=KEEP, rounds=1).prune


def with_numpy(weights: Weights) -> Prune:
    flat = weights.reshape(-1)  # spared the concatenation that separate tensors would need

    def prune() -> None:
        magnitudes = np.abs(flat)
        gone = flat.size - round(KEEP * flat.size)
        mask = magnitudes >= np.partition(magnitudes, gone)[gone]
        np.multiply(flat, mask, out=flat)

    return prune


def as_module(weights: Weights) -> "torch.nn.ModuleList":
    import torch

    torch.set_num_threads(1)
    layers = torch.nn.ModuleList(torch.nn.Module() for _ in weights)
    for layer, row in zip(layers, weights, strict=True):
        layer.weight = torch.nn.Parameter(torch.from_numpy(row))
    return layers


def with_billhook_torch(weights: Weights) -> Prune:
    from billhook.torch import WeightPruner

    return WeightPruner(as_module(weights), final=KEEP, rounds=1).prune


def pytorch_pruning(layers: "torch.nn.ModuleList", amount: int) -> Prune:
    from torch.nn.utils import prune

    chosen = [(layer, "weight") for layer in layers]
    return partial(prune.global_unstructured, chosen, prune.L1Unstructured, amount=amount)


def with_torch(weights: Weights) -> Prune:
    return pytorch_pruning(as_module(weights), weights.size - round(KEEP * weights.size))


@dataclass(frozen=True)
class Side:
    name: str
    prepare: Callable[[Weights], Prune]
    takes_snapshot: bool = False
    turns: int = 9


@dataclass(frozen=True)
class Contest:
    ours: Side
    baseline: Side
    speedup: int


CONTESTS = [
    Contest(
        Side("billhook", with_billhook, takes_snapshot=True),
        Side("NumPy's partition and mask", with_numpy),
        speedup=2,
    ),
    Contest(
        Side("billhook.torch", with_billhook_torch, takes_snapshot=True),
        Side("global_unstructured", with_torch, turns=2),
        speedup=50,
    ),
]


# ---- One prune -----------------------------------------------------------------------------------


@dataclass(frozen=True)
class Result:
    seconds: float
    extra_bytes: float  # resident, at the peak, for one weight


def prune_once(side: Side, count: int) -> Result:
    side.prepare(make_weights(1000).copy())()  # loads the code
    weights = make_weights(count).copy()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident_bytes("VmRSS:") + (weights.nbytes if side.takes_snapshot else 0)
    seconds = processor_seconds(side.prepare(weights))
    return Result(seconds, (resident_bytes("VmHWM:") - before) / weights.size)


def measure(sides: Sequence[Side], count: int) -> list[Result]:
    """Memory is that of the first turn, since later ones reuse what it has freed."""
    results: dict[Side, list[Result]] = {side: [] for side in sides}
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        processes = {side: stack.enter_context(ProcessPoolExecutor(1, spawn)) for side in sides}
        for turn in range(max(side.turns for side in sides)):
            for side in sides:
                if turn < side.turns:
                    results[side].append(processes[side].submit(prune_once, side, count).result())
    return [
        Result(min(each.seconds for each in turns), turns[0].extra_bytes)
        for turns in results.values()
    ]


@dataclass(frozen=True)
class Target:
    what: str
    ours: str
    baseline: str
    ratio: str
    target: str
    met: bool


def race(contest: Contest, count: int) -> list[Target]:
    ours, theirs = measure([contest.ours, contest.baseline], count)
    ratio = theirs.seconds / ours.seconds
    return [
        Target(
            f"{contest.ours.name} beside {contest.baseline.name}",
            duration(ours.seconds),
            duration(theirs.seconds),
            f"{ratio:.1f}x",
            f"{contest.speedup}x as fast",
            ratio >= contest.speedup,
        ),
        Target(
            "  extra bytes a weight",
            f"{ours.extra_bytes:.2f}",
            f"{theirs.extra_bytes:.2f}",
            "",
            "at most 1",
            ours.extra_bytes <= 1,
        ),
    ]


def compare_masks(count: int) -> Target:
    """On shuffled neighbours among the floats from 2^-10 up, so that all magnitudes differ."""
    size = count // TENSORS * TENSORS
    generator = np.random.default_rng(0)
    encodings = generator.permutation(size).astype(np.uint32) + np.float32(2**-10).view(np.uint32)
    encodings |= generator.integers(0, 2, size, np.uint32) << 31
    weights = encodings.view(np.float32).reshape(TENSORS, -1)
    layers = as_module(weights.copy())
    pytorch_pruning(layers, size - round(KEEP * size))()
    with_billhook_torch(weights)()
    theirs = np.stack([layer.get_buffer("weight_mask").bool().numpy() for layer in layers])
    ours = weights != 0
    return Target(
        "  weights kept",
        f"{ours.sum():,}",
        f"{theirs.sum():,}",
        "",
        "the same ones",
        np.array_equal(ours, theirs),
    )


# ---- Applying a mask -----------------------------------------------------------------------------


def time_applying(count: int, dtype: str) -> Target:
    """A mask that keeps a random half."""
    values = make_weights(count).astype(dtype)
    copy = values.copy()
    with billhook.WeightPruner({"all": values}, final=0.5, rounds=1) as sparse:
        sparse.prune()
        memcpy = partial(ctypes.memmove, copy.ctypes.data, values.ctypes.data, values.nbytes)
        pairs = [(processor_seconds(sparse.apply), processor_seconds(memcpy)) for _ in range(15)]
    applying, copying = map(min, zip(*pairs, strict=True))
    return Target(
        f"applying a mask to {dtype} beside a memcpy",
        duration(applying),
        duration(copying),
        f"{applying / copying:.2f}",
        "at most 1.5",
        applying <= 1.5 * copying,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=int, default=25_000_000)
    count = parser.parse_args().weights
    if not 1000 <= count <= 1_000_000_000:
        parser.error("--weights must be from 1,000 to 1,000,000,000")

    print(f"One global prune of {count:,} weights, on {describe_cpu()}\n", flush=True)
    targets = [target for contest in CONTESTS for target in race(contest, count)]
    targets.append(compare_masks(count))
    targets += [time_applying(count, dtype) for dtype in ("float32", "float16")]
    print_table(
        [(t.what, t.ours, t.baseline, t.ratio, t.target, VERDICTS[t.met]) for t in targets],
        ("", "billhook", "baseline", "ratio", "target", "met"),
        "<>>><<",
    )


if __name__ == "__main__":
    main()
