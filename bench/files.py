#!/usr/bin/env python3
"""Measures plans in blocks, reading tar files beside WebDataset, and what the order costs."""

import argparse
import io
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import billhook
import numpy as np
import torch
import webdataset
from billhook._library import lib
from billhook.torch import Pruner, TarFiles
from PIL import Image
from sklearn.datasets import load_sample_images
from suite.data import Splits
from suite.tasks import TASKS
from suite.training import train
from tables import describe_cpu, duration, print_table
from torch.utils.data import DataLoader
from workload import synthetic_rows

# ---- Planning ------------------------------------------------------------------------------------


def plan_seconds(policy: str, losses: list[Any], **settings: Any) -> float:
    """The median time to make a plan and read this shard's ids and weights."""
    ids, times = np.arange(len(losses[0])), []
    with billhook.Pruner(len(ids), policy, epochs=1000, **settings) as pruner:
        for row in [*losses, *losses]:
            began = time.process_time()
            plan = pruner.plan()
            times.append(time.process_time() - began)
            assert plan is not None
            pruner.score(ids, row)
            pruner.advance(plan.kept)
    return statistics.median(times[1:])


def planning(_: argparse.Namespace) -> None:
    lines = []
    for samples in (1_280_000, 10_000_000):
        losses = list(synthetic_rows(samples))
        cases = [("auto", 1), ("repb", 1), ("infobatch", 1), ("infobatch", 8), ("full", 1)]
        for policy, shards in cases:
            measure = partial(plan_seconds, policy, losses, shards=shards)
            plain = measure()
            ratios = (measure(blocks=[size] * (samples // size)) / plain for size in (10_000, 100))
            cells = (f"{ratio:.2f}" for ratio in ratios)
            lines.append((policy, f"{samples:,}", str(shards), duration(plain), *cells))
    headings = ("policy", "samples", "shards", "no blocks", "files of 10,000", "of 100")
    print_table(lines, headings, "<>>>>>")


# ---- Reading -------------------------------------------------------------------------------------

FILES = 96
BATCH = 32


def write_photos(folder: Path, samples: int) -> list[str]:
    """Crops of scikit-learn's two photographs, as JPEGs of ImageNet's usual size."""
    photos = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    random = np.random.default_rng(0)
    names = [str(folder / f"{file}.tar") for file in range(FILES)]
    for name in names:
        with webdataset.TarWriter(name) as writer:
            for row in range(samples // FILES):
                label, left, top = random.integers([2, 640 - 500, 427 - 375]).tolist()
                jpeg = io.BytesIO()
                photos[label].crop((left, top, left + 500, top + 375)).save(
                    jpeg, "JPEG", quality=95
                )
                writer.write({"__key__": str(row), "jpg": jpeg.getvalue(), "cls": label})
    return names


def decode(sample: dict[str, Any]) -> tuple[Any, int]:
    image = Image.open(io.BytesIO(sample["jpg"])).resize((224, 224), Image.Resampling.BILINEAR)
    return np.array(image), int(sample["cls"])


def plain_epoch(names: list[str], workers: int) -> Iterable[Any]:
    data = webdataset.WebDataset(names, shardshuffle=FILES).shuffle(1000).map(decode)
    return DataLoader(data, BATCH, num_workers=workers)


def pruned_epoch(files: TarFiles, save: float, workers: int) -> Iterable[Any]:
    pruner = Pruner(files, "full", epochs=1, save=save)
    for ids, (_, labels) in DataLoader(
        pruner.dataset, BATCH, sampler=pruner.sampler, num_workers=workers
    ):
        yield pruner.update(ids, labels.float())


def reading(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        names = write_photos(Path(folder), arguments.images)
        seekable, streamed = TarFiles(names, decode), TarFiles(names, decode)
        streamed.streamed = True
        sides: dict[str, Callable[[int], Iterable[Any]]] = {
            "WebDataset": partial(plain_epoch, names)
        }
        for name, files in (("local", seekable), ("streamed", streamed)):
            sides[name] = partial(pruned_epoch, files, 0)
            sides[f"{name}, half saved"] = partial(pruned_epoch, files, 0.5)
        times: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
        for _, (name, epoch) in itertools.product(range(arguments.repeats), sides.items()):
            began = np.array([time.perf_counter(), sum(os.times()[:4])])
            for _ in epoch(arguments.workers):
                pass
            times[name].append(tuple([time.perf_counter(), sum(os.times()[:4])] - began))
    medians = {name: np.median(pairs, axis=0) for name, pairs in times.items()}
    lines = [
        (name, duration(pair[0]), *(f"{share:.0%}" for share in pair / medians["WebDataset"]))
        for name, pair in medians.items()
    ]
    print(f"{len(seekable):,} images in {FILES} files, {arguments.workers} workers")
    print_table(lines, ("reader", "an epoch", "of WebDataset's time", "of its CPU time"), "<>>>")


# ---- Accuracy ------------------------------------------------------------------------------------


def sorted_by_class(splits: Splits) -> Splits:
    return splits._replace(train=splits.train.pick(splits.train.labels.argsort(stable=True)))


def accuracy(arguments: argparse.Namespace) -> None:
    task = TASKS[arguments.task]
    splits = task.data()
    by_class = replace(task, data=partial(sorted_by_class, splits))
    whole, rest = divmod(len(splits.train.labels), arguments.file_size)
    blocks = {"blocks": [arguments.file_size] * whole + [rest]}
    classes = len(splits.train.labels.unique())  # as TarFiles and ParquetFiles find them
    orders = {
        "no blocks": (task, {}),
        "mixed files": (task, blocks),
        "sorted files": (by_class, {**blocks, "lanes": lib.bh_lanes_for(whole + 1, classes)}),
        **{f"sorted, {n} lanes": (by_class, {**blocks, "lanes": n}) for n in arguments.lanes},
    }
    lines = []
    for name, (job, settings) in orders.items():
        cells = []
        for policy in ({"policy": "full"}, {"policy": "auto", "save": 0.5}):
            runs = ({"seed": seed, "epochs": job.epochs} for seed in range(arguments.seeds))
            results = [train(job, run | policy | settings, job.rate)["test"] for run in runs]
            cells.append(f"{statistics.mean(results):.2f}±{statistics.stdev(results):.2f}")
        lines.append((name, *cells))
    print_table(lines, ("order", "unpruned", "auto, half saved"), "<>>")


PARTS = {"planning": planning, "reading": reading, "accuracy": accuracy}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--images", type=int, default=3840)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="of reading")
    parser.add_argument("--task", choices=["mlp", "flipped", "cnn", "text"], default="mlp")
    parser.add_argument("--file-size", type=int, default=500, help="in samples, for accuracy")
    parser.add_argument("--lanes", type=int, nargs="*", default=[24], help="others to try")
    parser.add_argument("--seeds", type=int, default=4)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"CPU: {describe_cpu()}")
    for name in [arguments.only] if arguments.only else PARTS:
        print()
        PARTS[name](arguments)


if __name__ == "__main__":
    main()
