"""The weight pruner, on NumPy arrays."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, NoReturn

from .. import _convert
from .._convert import Array
from . import _tensors
from ._base import BaseWeightPruner
from .mask import MaskSource
from .settings import NameFilter, WeightSettings

if TYPE_CHECKING:
    from typing_extensions import Unpack


class WeightPruner(BaseWeightPruner):
    """Takes named arrays down to the share `final` of their weights, in rounds and in place.

        sparse = billhook.WeightPruner(arrays, final=0.1, rounds=10)
        while True:
            sparse.record(train(arrays, after_step=sparse.apply))
            if not sparse.prune():
                break
            sparse.rewind()

    `mask` is one to start from, or its file. For the rest see `WeightSettings`.
    """

    def __init__(
        self,
        arrays: Mapping[str, Array],
        *,
        final: float = 0.1,
        rounds: int = 10,
        mask: MaskSource | None = None,
        **settings: Unpack[WeightSettings],
    ) -> None:
        self._arrays = dict(arrays)  # keeps them alive, and NumPy from resizing them
        names: dict[int, list[str]] = {}  # an array under two names counts once
        for name, values in self._arrays.items():
            _convert.string("a tensor's name", name)
            names.setdefault(id(values), []).append(name)
        order = NameFilter(settings).order
        ties = [sorted(tied, key=order) for tied in names.values()]
        tensors = [_tensors.borrow(name, self._arrays[name]) for name, *_ in ties]
        self._open(tensors, ties, final, rounds, settings)
        if mask is not None:
            self._narrow(mask)
        self.snapshot()
        self.apply()

    def _lend(self, *, everything: bool) -> AbstractContextManager[object]:
        return nullcontext()

    def apply(self) -> None:
        """Zeroes the pruned weights. Call it after each step."""
        self._engine.call("bh_sparsity_apply")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a pruner cannot be pickled or copied: use state_dict and load_state_dict")
