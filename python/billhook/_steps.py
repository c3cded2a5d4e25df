"""Keeps `total_steps` true, once a scheduler may have been sized by it."""

from .errors import ArgumentError


class PromisedSteps:
    """Steps of `size` samples over all shards."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._confirmed = False
        self._latest: list[int] = []

    def check_batch(self, batch_size: int, shards: int) -> None:
        if self._size % (batch_size * shards):
            raise self._mismatch(f"the shards' batches have {batch_size * shards}")

    def step(self, cursor: int, reported: int) -> int:
        """How far an optimiser step moves the cursor: a skipped batch must not add a step."""
        self._confirmed |= reported == self._size
        if self._confirmed:
            return reported + -(cursor + reported) % self._size
        self._latest = [*self._latest[-2:], reported]
        if self._latest == [reported] * 3:  # so not just steps that a gradient scaler skipped
            raise self._mismatch(f"an optimiser step has {reported}")
        return reported

    def _mismatch(self, found: str) -> ArgumentError:
        return ArgumentError(
            f"total_steps counts steps of {self._size} samples, but {found}: set step_size to the "
            f"batch size x the batches of a step x the shards"
        )
