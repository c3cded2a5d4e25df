"""Counts the samples of a plan that a loop has reported, each once however often it comes."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]


class Tally:
    """For one shard's part of a plan. While the reports are in its order, it allocates nothing."""

    def __init__(self, planned: Ids, samples: int) -> None:
        self.count = 0
        self.repeats = 0  # ids since the last new one, but for a batch given twice in a row
        self._planned = planned
        self._samples = samples
        self._previous = b""
        self._seen: NDArray[np.bool_] | None = None
        self._batch_of: NDArray[np.int32] | None = None

    def add(self, ids: Ids, batch_size: int | None = None) -> int:
        """How many are new. With a `batch_size`, each id stands for its whole batch of the plan."""
        report, previous = ids.tobytes(), self._previous
        self._previous = report
        if self._seen is None and report == self._next(len(ids)).tobytes():
            new = len(ids)
        elif report == previous:
            return 0
        else:
            ids = ids[(ids >= 0) & (ids < self._samples)]  # on a GPU, a bad id is raised later
            new = self._mark(self._whole_batches(ids, batch_size) if batch_size else ids)
        self.count += new
        self.repeats = 0 if new else self.repeats + len(ids)
        return new

    def add_unread(self, count: int) -> int:
        """For ids that are not at hand: they are taken to be the next ones."""
        self.count += count
        return count

    @property
    def left(self) -> int:
        return len(self._planned) - self.count

    def begin_pass(self) -> None:
        self._previous = b""

    def _next(self, count: int) -> Ids:
        return self._planned[self.count : self.count + count]

    def _mark(self, ids: Ids) -> int:
        if self._seen is None:
            self._seen = np.zeros(self._samples, bool)
            self._seen[self._planned[: self.count]] = True
        new = np.sort(ids[~self._seen[ids]])
        self._seen[new] = True
        return len(new) - int(np.count_nonzero(new[1:] == new[:-1]))

    def _whole_batches(self, ids: Ids, size: int) -> Ids:
        if self._batch_of is None:
            self._batch_of = np.full(self._samples, -1, np.int32)
            # Backwards, so that an id which is also padding gets its first batch.
            self._batch_of[self._planned[::-1]] = np.arange(len(self._planned))[::-1] // size
        batches = set(self._batch_of[ids].tolist()) - {-1}
        return np.concatenate([ids, *(self._planned[b * size : (b + 1) * size] for b in batches)])
