"""What a pruner knows of the loader's pass over the current plan."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ._callers import Batching


@dataclass
class Pass:
    """The sampler fills it in."""

    batching: Batching | None = None
    exhausted: bool = False


class DeviceIds:
    """Decides whether ids that are on a GPU are worth the wait of reading them.

    They are read for a loader's first batches, for those of another size, and from then on if an id
    has ever come twice.
    """

    _FIRST_BATCHES = 2  # the second shows a closure that runs twice

    def __init__(self) -> None:
        self.repeated = False
        self._batches = 0
        self._previous: tuple[Any, int] = None, 0

    def must_read(self, count: int, left: int, batching: Batching | None) -> bool:
        self._batches += 1
        if batching is None:
            return False
        usual = count == batching.size <= left
        return self.repeated or self._batches <= self._FIRST_BATCHES or not usual

    def is_previous(self, ids: Tensor) -> bool:
        """Whether this very tensor came last time, and has not been written to since."""
        (previous, version), now = self._previous, 0 if ids.is_inference() else ids._version
        self._previous = ids, now
        return previous is ids and version == now
