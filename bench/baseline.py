"""NumPy's side of the benchmark: the job and the JSON of measure.c, and its arguments to SAMPLES.

The policies give exact counts, weights and a shuffled order. To NumPy's advantage, they check no
input, compute no digest, work in float32, and never meet a loss that is not finite. To its
disadvantage, the ids and weights that it returns are new arrays, so they count in its time and its
peak, at 12 bytes for each kept sample. measure.c reads into the host's buffers, which exist
beforehand and count in neither.
"""

import json
import math
import sys
import time

import numpy as np
import sklearn
from memory import resident_bytes
from numpy.typing import NDArray
from sklearn.cluster import KMeans

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]

BATCH_SIZE = 128
PIECE_SIZE = 4096
KEEP = 0.5
UNTRAINED_LOSS = 2.3


def share(fraction: float, count: int) -> int:
    return math.floor(fraction * count + 1e-9)


class Pruner:
    """Keeps the scores and weights, by id. A policy says which ids to train on."""

    def __init__(self, samples: int) -> None:
        self.samples = samples
        self.epoch = 0
        self.random = np.random.default_rng(0)
        self.scores = np.full(samples, np.nan, np.float32)
        self.fresh = np.full(samples, -np.inf, np.float32)
        self.weights = np.ones(samples, np.float32)
        self.ids: Ids = np.empty(0, np.int64)
        self.reported: Ids = np.empty(0, np.int64)

    def select(self) -> Ids:
        raise NotImplementedError

    def plan(self) -> tuple[Ids, Floats]:
        self.epoch += 1
        self.reported = np.flatnonzero(self.fresh > -np.inf)  # twice as fast as np.where here
        self.scores[self.reported] = self.fresh[self.reported]
        self.fresh.fill(-np.inf)
        self.ids = self.select()
        self.random.shuffle(self.ids)
        return self.ids, self.weights[self.ids]

    def observe(self, ids: Ids, losses: Floats) -> float:
        self.fresh[ids] = np.maximum(self.fresh[ids], losses)
        return float(self.weights[ids].dot(losses)) / len(ids)

    def sample(self, ids: Ids, count: int) -> Ids:
        # Twice as fast as Generator.choice without replacement.
        keys = self.random.random(len(ids), np.float32)
        return ids[np.argpartition(keys, count)[:count]] if count < len(ids) else ids


class InfoBatch(Pruner):
    def select(self) -> Ids:
        is_easy = self.scores < self.scores.mean(dtype=np.float64).astype(np.float32)
        easy = np.flatnonzero(is_easy)
        kept_easy = self.sample(easy, share(KEEP, len(easy)))
        self.weights.fill(1)
        self.weights[kept_easy] = 1 / KEEP
        return np.concatenate([np.flatnonzero(~is_easy), kept_easy])


class SeTa(Pruner):
    GROUPS = 10
    WIDTH = 5

    def select(self) -> Ids:
        if self.epoch == 1:
            return np.arange(self.samples)
        clusters = KMeans(self.GROUPS, n_init=1, random_state=0).fit(self.scores.reshape(-1, 1))
        start = (self.epoch - 1) % (self.GROUPS - self.WIDTH + 1)
        in_window = np.zeros(self.GROUPS, np.bool_)
        in_window[np.argsort(clusters.cluster_centers_[:, 0])[start : start + self.WIDTH]] = True
        return np.flatnonzero(in_window[clusters.labels_])


class RePB(Pruner):
    CHUNK = 128

    def __init__(self, samples: int) -> None:
        super().__init__(samples)
        self.visits = np.zeros(samples, np.float32)

    def survivors(self, chunks: Ids) -> Ids:
        """Each row's hard samples, and a random share of its easy ones."""
        scores = self.scores[chunks]
        below = scores < scores.mean(axis=1, keepdims=True)
        # A plan is in random order, so a chunk's first easy samples are random ones.
        place = below.cumsum(axis=1, dtype=np.int16)
        kept: Ids = chunks[~below | (place <= KEEP * place[:, -1:])]
        return kept

    def select(self) -> Ids:
        whole = len(self.ids) // self.CHUNK * self.CHUNK
        parts = (self.ids[:whole].reshape(-1, self.CHUNK), self.ids[whole:].reshape(1, -1))
        kept = [self.survivors(part) for part in parts if part.size]

        is_rested = np.ones(self.samples, np.bool_)
        is_rested[self.ids] = False
        rested = np.flatnonzero(is_rested)
        wanted = share(KEEP, self.samples - sum(map(len, kept)))
        ids = np.concatenate([*kept, self.sample(rested, min(len(rested), wanted))])

        visits = self.visits[ids] + 1
        self.visits[ids] = visits
        self.weights[ids] = self.epoch / visits
        return ids


class UCB(Pruner):
    STEP = 0.8

    def __init__(self, samples: int) -> None:
        super().__init__(samples)
        self.mean = np.full(samples, np.nan, np.float32)
        self.variance = np.zeros(samples, np.float32)

    def select(self) -> Ids:
        ids = self.reported
        scores, mean = self.scores[ids], self.mean[ids]
        np.copyto(mean, scores, where=np.isnan(mean))
        surprise = scores - mean
        self.mean[ids] = mean + self.STEP * surprise
        self.variance[ids] = (1 - self.STEP) * self.variance[ids] + self.STEP * surprise**2
        dropped = self.samples - share(KEEP, self.samples)
        return np.argpartition(self.mean + self.variance, dropped)[dropped:]  # NaN sorts last


class Boundary(Pruner):
    STEP = 0.3
    PEAK = math.sqrt(27)  # twice the doubt over its highest value

    def __init__(self, samples: int) -> None:
        super().__init__(samples)
        self.q = np.full(samples, np.nan, np.float32)

    def select(self) -> Ids:
        ids = self.reported
        latest, before = np.exp(-np.maximum(self.scores[ids], 0)), self.q[ids]
        np.copyto(before, latest, where=np.isnan(before))
        self.q[ids] = before + self.STEP * (latest - before)
        chance = np.clip(self.PEAK * np.sqrt(self.q) * (1 - self.q), 0.15, 1)
        self.weights.fill(0.2)
        return np.flatnonzero(~(self.random.random(self.samples, np.float32) >= chance))


class Auto(Pruner):
    """Its rule for a classifier without a budget. It does not look whether the losses show one."""

    def __init__(self, samples: int) -> None:
        super().__init__(samples)
        self.offsets = self.random.random(samples, np.float32)
        self.mean = UNTRAINED_LOSS

    def select(self) -> Ids:
        if self.epoch == 1:
            return np.arange(self.samples)
        low, _, high = np.quantile(self.scores, [0.02, 0.5, 0.98]).astype(np.float32)
        doubt = 1 - np.exp(low - np.clip(self.scores, low, high))
        mean = float(self.scores.mean())
        fall, self.mean = 1 - mean / self.mean, mean
        need = np.clip(doubt * (1.8 / doubt.mean()), min(max(fall / 0.3, 0.2), 0.9), 1)
        turn = self.offsets + self.epoch * (math.sqrt(5) - 1) / 2 % 1
        ids = np.flatnonzero(turn - np.floor(turn) < need)
        weights = 1 - doubt[ids] / 2
        self.weights[ids] = weights / weights.mean()
        return ids


POLICIES = {
    policy.__name__.lower(): policy for policy in (InfoBatch, SeTa, RePB, UCB, Boundary, Auto)
}


def report_plan(pruner: Pruner, ids: Ids, row: Floats) -> float:
    """Reports the whole plan in order, and returns the seconds that a batch took."""
    seconds = 0.0
    for first in range(0, len(ids), PIECE_SIZE):
        starts = range(first, min(first + PIECE_SIZE, len(ids)), BATCH_SIZE)
        batches = [(batch := ids[i : i + BATCH_SIZE], row[batch % len(row)]) for i in starts]
        if pruner.epoch == 1 and first == 0:
            batches[0][1].fill(UNTRAINED_LOSS)
        start = time.perf_counter()
        for batch_ids, losses in batches:
            pruner.observe(batch_ids, losses)
        seconds += time.perf_counter() - start
    return seconds * BATCH_SIZE / len(ids)


def run_epoch(pruner: Pruner, row: Floats) -> dict[str, float]:
    batch_seconds = report_plan(pruner, pruner.ids, row) if pruner.epoch else 0
    start = time.thread_time()
    ids, _ = pruner.plan()
    plan_seconds = time.thread_time() - start
    return {"kept": len(ids), "plan_seconds": plan_seconds, "batch_seconds": batch_seconds}


def main() -> None:
    policy, path = sys.argv[1:3]
    row_length, samples = map(int, sys.argv[3:])
    losses = np.fromfile(path, np.float32).reshape(-1, row_length)
    versions = f"NumPy {np.__version__}, scikit-learn {sklearn.__version__}"

    resident_before = resident_bytes("VmRSS:")
    pruner = POLICIES[policy](samples)
    for _ in sys.stdin:
        times = run_epoch(pruner, losses[(pruner.epoch - 1) % len(losses)])
        peak_bytes = resident_bytes("VmHWM:") - resident_before
        print(json.dumps({"versions": versions, **times, "peak_bytes": peak_bytes}), flush=True)


if __name__ == "__main__":
    main()
