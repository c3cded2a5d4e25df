"""What the weight pruners of NumPy and PyTorch share: all but where the weights are."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _convert
from .._convert import Array, StrPath
from .._engine import Engine, warn
from .._library import CData, ffi, lib, pointer, struct
from ..errors import ArgumentError, CheckpointError, OrderError
from . import _tensors
from .mask import MaskSource, WeightMask, as_mask
from .results import Round, Sweep
from .settings import NameFilter, Ties, WeightSettings, make_config

if TYPE_CHECKING:
    from typing_extensions import Self


class BaseWeightPruner(ABC):
    def _open(
        self,
        tensors: Sequence[CData],
        ties: Ties,
        final: float,
        rounds: int,
        settings: WeightSettings,
    ) -> None:
        config = make_config(tensors, ties, final, rounds, settings)
        self._columns: dict[str, dict[str, Array]] = {}
        self._engine = Engine(
            settings.get("transport"),
            settings.get("on_event"),
            kind="sparsity",
            noun="weight pruner",
        )
        self._engine.open(config)
        if not settings.get("resuming"):
            for part in NameFilter(settings).idle_excludes(ties):
                warn(f"exclude has {part!r}, which is in no tensor's name")

    @abstractmethod
    def _lend(self, *, everything: bool) -> AbstractContextManager[object]:
        """Has the engine see the chosen tensors' values, or those of all, for a while."""

    @abstractmethod
    def apply(self) -> None:
        """Zeroes the pruned weights."""

    def close(self) -> None:
        """Frees the engine and its snapshot now, and not when the pruner is collected."""
        self._engine.run(self._engine.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, function: str, *arguments: object) -> Any:
        return self._engine.run(lambda: self._engine.call(function, *arguments))

    # ---- Pruning ---------------------------------------------------------------------------------

    def prune(self) -> Round | None:
        """Collective. Zeroes the next round's weights; None once all rounds are done."""
        with self._lend(everything=False):
            done = self._engine.run(self._prune)
        return None if done else self._describe(lib.BH_CURRENT_ROUND)

    def _prune(self) -> bool:
        with self._attached(self._columns):
            done: bool = self._engine.call("bh_sparsity_prune") == lib.BH_DONE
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
                    self._engine.call("bh_sparsity_attach", label, part)
                    lent.append((label, part))
            yield
        finally:
            for label, part in lent:
                part.values = ffi.NULL
                self._engine.call("bh_sparsity_attach", label, part)

    def _narrow(self, source: MaskSource) -> None:
        mask = as_mask(source)
        self._run("bh_sparsity_narrow", mask._pointer)

    def reload(
        self,
        policy: StrPath | None = None,
        *,
        params: Mapping[str, object] | None = None,
        policy_source: str | None = None,
    ) -> None:
        """As `billhook.Pruner.reload`: the change is tried at the next prune."""
        self._run("bh_sparsity_reload", *_convert.change(policy, policy_source, params))

    # ---- Where the run stands --------------------------------------------------------------------

    @property
    def mask(self) -> WeightMask:
        """Of the chosen tensors, as it is now."""
        return self._engine.run(
            lambda: WeightMask._from("bh_weight_mask_copy", self._engine.call("bh_sparsity_mask"))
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
            self._engine.call("bh_sparsity_best", _convert.real("tolerance", tolerance), best)
        except OrderError:  # no round has a metric
            return Sweep((), None)
        return Sweep(tuple(each for each in rounds if each.metric is not None), Round._of(best))

    def _describe(self, round: int) -> Round:
        info = struct("bh_round")
        self._engine.call("bh_sparsity_round", round, info)
        return Round._of(info)

    # ---- Checkpoints -----------------------------------------------------------------------------

    def state_dict(self) -> dict[str, Any]:
        """The mask, rounds, snapshot, script and attached scores. Save the model beside it."""
        checkpoint = self._engine.run(self._engine.snapshot)
        return {"checkpoint": checkpoint, "columns": dict(self._columns)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Also zeroes what that run has pruned. The state holds a script, which this runs."""
        data = _convert.array(state.get("checkpoint") if isinstance(state, Mapping) else None)
        if data.dtype != np.uint8:
            raise CheckpointError("this is not what a weight pruner's state_dict gives")
        columns = {
            name: {tensor: _convert.array(values) for tensor, values in column.items()}
            for name, column in state.get("columns", {}).items()
        }
        self._run("bh_sparsity_load_buffer", pointer(data), data.size)
        self._columns = columns
        self.apply()


def as_metric(value: Any) -> float:
    """A number, also from a tensor or an array of one."""
    is_single = hasattr(value, "item") and all(length == 1 for length in value.shape)
    return _convert.real("the metric", value.item() if is_single else value)
