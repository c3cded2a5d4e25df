#!/usr/bin/env python3
"""Measures the packer's quality and speed, beside ISF in the engine and in plain Python."""

import argparse
import csv
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import billhook
import numpy as np
from numpy.typing import NDArray
from planning import parse_sizes
from tables import VERDICTS, describe_cpu, duration, print_table

Lengths = NDArray[np.int64]

RANKS = 8
QUALITY_SAMPLES = 100_000
TILE_TOKENS = 256

# For documents. The first two hold at any size, and the others at AIM_SAMPLES.
MOST_EXCESS, MOST_DIST_RATIO = 0.01, 0.01
AIM_SAMPLES, MOST_SECONDS, LEAST_SPEED_UP = 1_200_000, 1, 100


@dataclass(frozen=True)
class Shape:
    name: str
    tokens: Lengths
    tiles: Lengths
    max_tokens: int
    max_tiles: int = 0
    has_aims: bool = False

    def resized(self, samples: int) -> "Shape":
        return replace(
            self, tokens=np.resize(self.tokens, samples), tiles=np.resize(self.tiles, samples)
        )

    def pack(self, **settings: Any) -> billhook.Packing:
        limits: dict[str, Any] = {"max_tokens": self.max_tokens, "max_tiles": self.max_tiles}
        with billhook.Packer(self.tokens, self.tiles, ranks=RANKS, **limits, **settings) as packer:
            return packer.pack()


def text(rng: np.random.Generator, median: float, spread: float, longest: int) -> Lengths:
    lengths = median * rng.lognormal(0, spread, QUALITY_SAMPLES)
    return np.asarray(lengths.clip(1, longest), np.int64)


def documents(name: str, tokens: Lengths, tiles: Lengths) -> list[Shape]:
    return [Shape(name, tokens, tiles, 4096, limit, has_aims=True) for limit in (14, 9)]


def made_up_documents() -> list[Shape]:
    rng = np.random.default_rng(0)
    tiles = rng.choice([1, 3, 5], QUALITY_SAMPLES, p=[0.1, 0.35, 0.55])
    return documents("documents", TILE_TOKENS * tiles + text(rng, 100, 0.7, 1000), tiles)


def read_documents(path: Path) -> list[Shape]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file, restval=""))
    tokens = np.array([int(row.get("tokens") or row["token_num"]) for row in rows])
    tiles = np.array([int(row.get("tiles") or row.get("vit_num") or 0) for row in rows])
    billhook.Packer(tokens, tiles).close()  # refuses what are no lengths
    return documents(path.stem, tokens, tiles)


def other_shapes() -> list[Shape]:
    rng, count = np.random.default_rng(1), QUALITY_SAMPLES

    def images(name: str, tiles: Lengths, alone: Lengths | int, limits: tuple[int, int]) -> Shape:
        tokens = np.where(tiles > 0, TILE_TOKENS * tiles + text(rng, 100, 0.7, 1000), alone)
        return Shape(name, tokens, tiles, *limits)

    none = np.zeros(count, np.int64)
    some = rng.integers(1, 13, count) * (rng.random(count) < 0.5)
    return [
        Shape("long-tailed text", text(rng, 400, 1.1, 4096), none, 4096),
        Shape("long-tailed text", text(rng, 1800, 1.6, 131072), none, 131072),
        images("1 to 40 tiles", rng.integers(1, 41, count), 0, (16384, 60)),
        images("text and images", some, text(rng, 400, 1.1, 8192), (8192, 24)),
        images("text and images", some, text(rng, 1000, 1.4, 131072), (131072, 256)),
        Shape("no short samples", rng.integers(800, 2000, count), none, 4096),
        Shape("unrelated tiles", text(rng, 735, 0.7, 4096), rng.integers(1, 9, count), 4096, 20),
    ]


def isf_in_python(shape: Shape) -> list[list[int]]:
    tokens, tiles = shape.tokens.tolist(), shape.tiles.tolist()
    max_tokens, max_tiles = shape.max_tokens, shape.max_tiles or float("inf")
    rng, rest, kept = random.Random(0), list(range(len(tokens))), []
    for rounds_left in reversed(range(50)):
        rng.shuffle(rest)
        packs: list[tuple[list[int], int, int]] = []
        pack: list[int] = []
        own_tokens = own_tiles = 0
        for i in rest:
            if pack and (own_tokens + tokens[i] > max_tokens or own_tiles + tiles[i] > max_tiles):
                packs.append((pack, own_tokens, own_tiles))
                pack, own_tokens, own_tiles = [], 0, 0
            pack.append(i)
            own_tokens += tokens[i]
            own_tiles += tiles[i]
        packs.append((pack, own_tokens, own_tiles))
        rest = []
        for pack, own_tokens, own_tiles in packs:
            if own_tiles >= max_tiles or own_tokens >= max_tokens - 128 or not rounds_left:
                kept.append(pack)
            else:
                rest += pack
    return [pack for pack in kept if pack]


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The least processor time."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def label(shape: Shape) -> list[str]:
    return [
        shape.name,
        f"{shape.max_tokens:,}",
        str(shape.max_tiles or ""),
        f"{len(shape.tokens):,}",
    ]


def excess(packing: billhook.Packing) -> float:
    return packing.packs / packing.lower_bound - 1


def quality(shape: Shape) -> list[str]:
    ours, isf = shape.pack(), shape.pack(method="isf", order="random")
    line = [*label(shape), f"{ours.lower_bound:,}"]
    for made in ours, isf:
        line += [
            f"{excess(made):+.2%}",
            f"{made.tile_dist_ratio:.4f}",
            f"{made.token_dist_ratio:.4f}",
        ]
    worst_ratio = max(ours.tile_dist_ratio, ours.token_dist_ratio)
    met = excess(ours) <= MOST_EXCESS and worst_ratio <= MOST_DIST_RATIO
    return [*line, VERDICTS[met if shape.has_aims else None]]


def speed(shape: Shape, *, with_baseline: bool) -> list[str]:
    samples = len(shape.tokens)
    made, ours = shape.pack(), seconds(shape.pack, 3 if samples <= AIM_SAMPLES else 1)
    met, beside = ours < MOST_SECONDS, ["", ""]
    if with_baseline:
        theirs = seconds(partial(isf_in_python, shape), 1)
        met, beside = (
            met and theirs / ours >= LEAST_SPEED_UP,
            [duration(theirs), f"{theirs / ours:.0f}x"],
        )
    figures = [f"{excess(made):+.2%}", f"{made.peak_memory_bytes / samples:.0f}", duration(ours)]
    verdict = VERDICTS[met if shape.has_aims and samples == AIM_SAMPLES else None]
    return [*label(shape), *figures, *beside, verdict]


def show(title: str, lines: list[list[str]], headings: list[str]) -> None:
    headings = ["lengths", "T", "V", "samples", *headings, "aims met"]
    print(f"\n{title}\n")
    print_table(lines, headings, "<" + ">" * (len(headings) - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--lengths",
        type=Path,
        metavar="FILE.csv",
        help="real documents, with token_num and vit_num, or tokens and tiles",
    )
    parser.add_argument(
        "--sizes", type=parse_sizes, default="1.2M,12M", help="samples to time (default: 1.2M,12M)"
    )
    parser.add_argument("--quick", action="store_true", help="skip ISF in Python, a minute's work")
    arguments = parser.parse_args()
    try:
        shapes = read_documents(arguments.lengths) if arguments.lengths else made_up_documents()
    except KeyError as column:
        parser.error(f"{arguments.lengths} has no column {column}")
    except (OSError, ValueError) as error:
        parser.error(f"cannot use {arguments.lengths}: {error}")
    shapes += other_shapes()

    print(f"CPU: {describe_cpu()}; one thread; {RANKS} ranks")
    show(
        "Packs over the lower bound, and dist ratios, beside ISF in random order",
        [quality(shape) for shape in shapes],
        ["bound", "billhook", "tiles", "tokens", "ISF", "tiles", "tokens"],
    )
    for samples in arguments.sizes:
        # Python gets the first shape alone: at V = 9 it takes minutes, and is easier to beat.
        baseline = None if arguments.quick or samples != arguments.sizes[0] else shapes[0]
        show(
            "Processor time from lengths to the schedule's arrays, and the engine's peak memory",
            [speed(shape.resized(samples), with_baseline=shape is baseline) for shape in shapes],
            ["packs", "B a sample", "billhook", "Python ISF", "ratio"],
        )


if __name__ == "__main__":
    main()
