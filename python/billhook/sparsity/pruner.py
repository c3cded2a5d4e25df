"""The weight pruner on NumPy arrays, and the part of it that PyTorch's shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from .. import _convert
from .._convert import Array
from .._library import CData, ffi, lib, struct
from .._runner import Runner
from ..errors import ArgumentError, OrderError, warn
from . import _tensors
from .mask import MaskSource, WeightMask, as_mask
from .results import Round, Sweep
from .settings import NameFilter, Ties, WeightSettings, make_config

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BaseWeightPruner(Runner, ABC):
    """What the weight pruners of NumPy and PyTorch share: all but where the weights are."""

    _KIND, _NOUN = "sparsity", "weight pruner"

    def _open_tensors(
        self,
        tensors: Sequence[CData],
        ties: Ties,
        final: float,
        rounds: int,
        settings: WeightSettings,
    ) -> None:
        self._open(make_config(tensors, ties, final, rounds, settings), settings)
        self._columns: dict[str, dict[str, Array]] = {}
        if not settings.get("resuming"):
            for part in NameFilter(settings).idle_excludes(ties):
                warn(f"exclude has {part!r}, which is in no tensor's name")

    @abstractmethod
    def _lend(self, *, everything: bool) -> AbstractContextManager[object]:
        """Has the engine see the chosen tensors' values, or those of all, for a while."""

    @abstractmethod
    def apply(self) -> None:
        """Zeroes the pruned weights."""

    # ---- Pruning ---------------------------------------------------------------------------------

    def prune(self) -> Round | None:
        """Collective. Zeroes the next round's weights; None once all rounds are done."""
        with self._lend(everything=False):
            done = self._handle.run(self._prune)
        return None if done else self._describe(lib.BH_CURRENT_ROUND)

    def _prune(self) -> bool:
        with self._attached(self._columns):
            done: bool = self._handle.call("bh_sparsity_prune") == lib.BH_DONE
        self._columns = {}
        return done

    def snapshot(self) -> None:
        """Makes the model as it is now the point to rewind to. At first that is its start."""
        with self._lend(everything=True):
            self._run("bh_sparsity_snapshot")

    def rewind(self) -> None:
        """Takes all tensors back to the snapshot, with the pruned weights at zero."""
        self._run("bh_sparsity_rewind")

    def attach(self, name: str, scores: Mapping[str, ArrayLike]) -> None:
        """Gives the next prune a score for each chosen weight, as ctx.columns[name].

        The built-in policies rank by its magnitude if their parameter `by` is that name.
        """
        if missing := [tensor for tensor in self.mask if tensor not in scores]:
            raise ArgumentError(f"the column {name!r} has no scores for {missing[0]!r}")
        column = {tensor: _convert.array(values).copy() for tensor, values in scores.items()}
        with self._attached({name: column}):  # has the engine check it now
            self._columns[name] = column

    @contextmanager
    def _attached(self, columns: Mapping[str, Mapping[str, Array]]) -> Iterator[None]:
        lent = []
        try:
            for name, column in columns.items():
                label = _convert.string("name", name)
                for part in map(_tensors.of_array, column, column.values()):
                    self._handle.call("bh_sparsity_attach", label, part)
                    lent.append((label, part))
            yield
        finally:
            for label, part in lent:
                part.values = ffi.NULL
                self._handle.call("bh_sparsity_attach", label, part)

    def _narrow(self, source: MaskSource) -> None:
        mask = as_mask(source)
        self._run("bh_sparsity_narrow", mask._pointer)

    # ---- Where the run stands --------------------------------------------------------------------

    @property
    def mask(self) -> WeightMask:
        """Of the chosen tensors, as it is now."""
        return self._handle.run(
            lambda: WeightMask._from("bh_weight_mask_copy", self._handle.call("bh_sparsity_mask"))
        )

    @property
    def round(self) -> int:
        """Prunes so far, with those that a starting mask stood in for."""
        return self._describe(lib.BH_CURRENT_ROUND).round

    @property
    def share(self) -> float:
        """Of the chosen weights that remain."""
        return self._describe(lib.BH_CURRENT_ROUND).share

    def record(self, metric: float, round: int | None = None) -> Round:
        """Notes and logs how well the model did once trained, in this round or an earlier one."""
        number = self.round if round is None else _convert.integer("round", round)
        self._run("bh_sparsity_record", number, as_metric(metric))
        return self._describe(number)

    def results(self, tolerance: float = 0) -> Sweep:
        """The best round is the sparsest within `tolerance` of the dense model, or better."""
        rounds = [self._describe(round) for round in range(self.round + 1)]
        best = struct("bh_round")
        try:
            self._handle.call("bh_sparsity_best", _convert.real("tolerance", tolerance), best)
        except OrderError:  # no round has a metric
            return Sweep((), None)
        return Sweep(tuple(each for each in rounds if each.metric is not None), Round._of(best))

    def _describe(self, round: int) -> Round:
        info = struct("bh_round")
        self._handle.call("bh_sparsity_round", round, info)
        return Round._of(info)

    # ---- Checkpoints -----------------------------------------------------------------------------

    def state_dict(self) -> dict[str, Any]:
        """The mask, rounds, snapshot, script and attached scores. Save the model beside it."""
        return {**super().state_dict(), "columns": dict(self._columns)}

    def load_state_dict(self, state: Mapping[str, Any], *, new_schedule: bool = False) -> None:
        """Also zeroes what that run has pruned. The state holds a script, which this runs."""
        self._checkpoint_in(state)
        columns = {
            name: {tensor: _convert.array(values) for tensor, values in column.items()}
            for name, column in state.get("columns", {}).items()
        }
        super().load_state_dict(state, new_schedule=new_schedule)
        self._columns = columns

    def _sync_for_checkpoint(self) -> None:
        """The ranks agree after every prune, so there is nothing to exchange."""

    def _load(self, function: str, *source: object, new_schedule: bool) -> None:
        super()._load(function, *source, new_schedule=new_schedule)
        self.apply()

    def _load_flags(self, new_schedule: bool) -> tuple[int, ...]:
        if new_schedule:
            raise ArgumentError("a weight pruner takes no new schedule: start one from its mask")
        return ()

    def _forget_position(self) -> None:
        self._columns = {}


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
        self._open_tensors(tensors, ties, final, rounds, settings)
        if mask is not None:
            self._narrow(mask)
        self.snapshot()
        self.apply()

    def _lend(self, *, everything: bool) -> AbstractContextManager[object]:
        return nullcontext()

    def apply(self) -> None:
        """Zeroes the pruned weights. Call it after each step."""
        self._handle.call("bh_sparsity_apply")


def as_metric(value: Any) -> float:
    """A number, also from a tensor or an array of one."""
    is_single = hasattr(value, "item") and all(length == 1 for length in value.shape)
    return _convert.real("the metric", value.item() if is_single else value)
