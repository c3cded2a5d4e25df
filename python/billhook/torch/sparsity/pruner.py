"""The weight pruner, on a module."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar, cast

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ... import _convert
from ..._convert import StrPath
from ...errors import ArgumentError, CheckpointError, OrderError
from ...sparsity import Round, Sweep, WeightMask, WeightSettings
from ...sparsity.mask import MaskSource, as_mask
from ...sparsity.pruner import BaseWeightPruner, as_metric
from ...sparsity.settings import NameFilter
from ..distributed import GroupTransport, choose_transport
from . import _constraints, _folder
from ._averages import Averages
from ._masking import TensorMask, has_nan
from ._model import Weight, choose_by_path, describe, find_weights
from ._names import fit_state, renamed, renamed_mask, unwrap
from ._ranks import Ranks, print_once

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup
    from typing_extensions import Unpack

Model = TypeVar("Model", bound=nn.Module)

_NOT_COPIED = ("event_log", "on_event", "transport")


class ScalarWriter(Protocol):
    """Such as TensorBoard's SummaryWriter."""

    def add_scalar(self, tag: str, value: float, step: int, /) -> object: ...


class _KeepAtZero(_constraints.Constraint):
    def __init__(self, mask: TensorMask) -> None:
        self._mask = mask

    @property
    def mask(self) -> TensorMask:
        return self._mask

    def mask_gradient(self, gradient: Tensor) -> Tensor:
        return self._mask.masked(gradient)

    def mask_weights(self, values: Tensor) -> None:
        self._mask.apply(values)

    def begin_step(self, parameter: Tensor) -> _constraints.Finish:
        return partial(self._mask.apply, parameter)


class WeightPruner(BaseWeightPruner, Generic[Model]):
    """Takes a model down to the share `final` of its weights, in rounds.

        sparse = billhook.torch.WeightPruner(model, final=0.1, rounds=10, folder="run")
        print(sparse.run(train, evaluate))

    It prunes the trainable parameters whose names pass `include` and `exclude`; for those and the
    rest see `WeightSettings`. Pruned weights and their gradients stay zero under any optimiser
    until `close`, or until another pruner takes the model over.

    `weights` and `mask` are to start from, and may be files. Rounds are saved in `folder`, and if
    that holds a run already, the model and the pruner go on from there. `quiet` leaves out the line
    on standard error that says so, or what a mask has left.

    Once torch.distributed is initialised, all ranks (or those of `group`) prune together, and must
    all make the calls marked collective, this one included. Only rank 0 reads and writes.
    """

    def __init__(
        self,
        model: Model,
        *,
        final: float = 0.1,
        rounds: int = 10,
        weights: Mapping[str, Any] | StrPath | None = None,
        mask: MaskSource | None = None,
        folder: StrPath | None = None,
        writer: ScalarWriter | None = None,
        quiet: bool = False,
        group: ProcessGroup | None = None,
        **settings: Unpack[WeightSettings],
    ) -> None:
        if writer is not None and not hasattr(writer, "add_scalar"):
            raise TypeError(f"writer must have add_scalar, as a SummaryWriter does: {writer!r}")
        self.model = model
        self._module = unwrap(model)
        self._all = find_weights(self._module, NameFilter(settings).order)
        settings, self._dense = choose_by_path(model, settings)
        self._dense |= {each.name for each in self._all if not _is_trainable(each.tensor)}
        self._schedule = final, rounds
        self._settings = {k: v for k, v in settings.items() if k not in _NOT_COPIED}
        self._folder = None if folder is None else _folder.RunFolder(folder)
        self._own_transport = choose_transport(group, settings)
        transport = settings.get("transport")
        group = transport.group if isinstance(transport, GroupTransport) else None
        if self._folder and transport and transport.ranks > 1 and group is None:
            raise ArgumentError(
                "ranks share a folder only through torch.distributed: with a transport of your "
                "own, save and load state_dict() yourself"
            )
        self._ranks = Ranks(group)
        self._writer = writer if self._ranks.rank == 0 else None

        run = self._ranks.first(self._folder.load_run) if self._folder else None
        if self._folder is None or run is None:
            self._open_engine(settings)
            self._start(weights, mask)
        else:
            self._open_engine({**settings, "resuming": True})
            self._resume(run, self._folder.path)
        if self._folder and run and not quiet:
            print_once(f"resuming {self._folder.path} after round {self.round}: {self.mask}")
        elif mask is not None and not quiet:
            print_once(f"starting from a mask: {self.mask}")

    def _open_engine(self, settings: WeightSettings) -> None:
        self._engine_settings = settings
        tensors = []
        for each in self._all:
            like = torch.empty(each.tensor.shape, dtype=each.dtype, device="meta")
            tensors.append(describe(each.name, like, lend=False))
            tensors[-1].dense = each.name in self._dense
        ties = [[slot.name for slot in each.slots] for each in self._all]
        self._open_tensors(tensors, ties, *self._schedule, settings)
        chosen = self.mask
        self._chosen = [each for each in self._all if each.name in chosen]
        self._constraints: dict[Weight, _KeepAtZero] = {}
        self._averages = Averages(self._module, {})
        self._enforced: WeightMask | None = None  # the mask that the constraints have
        self._finished: list[int] = []  # the rounds that have been trained
        self._saved_generators: list[dict[str, Any]] = []  # by rank

    def _start(self, weights: Mapping[str, Any] | StrPath | None, mask: MaskSource | None) -> None:
        """The model is only touched once both have been found to fit."""
        if mask is not None:
            self._narrow(renamed_mask(self._ranks.first(partial(as_mask, mask)), self.weights))
        if weights is not None:
            if not isinstance(weights, Mapping):
                weights = self._ranks.first(partial(_folder.read, weights))
            weights = fit_state(self._module, weights, "the starting weights")
            self._require_numbers(renamed(weights, self.weights), "cannot start from these weights")
            self._module.load_state_dict(weights)
        self.snapshot()
        self.apply()

    def _require_numbers(self, weights: Mapping[str, Tensor], failure: str) -> None:
        """The engine would only find a NaN at the next prune, which is a whole training later."""
        mask = self.mask
        for name in mask:
            if name in weights and has_nan(weights[name], mask, name):
                raise ArgumentError(f"{failure}: a weight of {name!r} is NaN")

    def _resume(self, run: Mapping[str, Any], path: Path) -> None:
        weights = fit_state(self._module, run["model"], f"the weights saved in {path}")
        try:
            self.load_state_dict(run["pruner"])
        except CheckpointError as error:
            raise CheckpointError(f"cannot resume {path}: {error}") from None
        self._module.load_state_dict(weights)
        self.apply()
        self._saved_generators = run["generators"]

    def close(self) -> None:
        """Lets go of the model, whose pruned weights may then grow back."""
        for weight, constraint in self._constraints.items():
            _constraints.release(weight, only=constraint)
        self._ranks = Ranks(None)  # a forked process that collected a destroyed group would crash
        super().close()

    # ---- One round at a time ---------------------------------------------------------------------

    @property
    def weights(self) -> dict[str, Tensor]:
        """The chosen parameters, by the names that masks and `attach` use."""
        return {each.name: each.tensor for each in self._chosen}

    def attach(self, name: str, scores: Mapping[str, ArrayLike]) -> None:
        super().attach(name, renamed(scores, self.weights))

    def prune(self) -> Round | None:
        """Collective. Zeroes the next round's weights; None once all rounds are done."""
        before = self.round
        try:
            pruned = super().prune()
        finally:
            if self.round != before:  # also if a warning was raised as an error
                self._enforce_mask(just_pruned=True)
        if pruned:
            self._write_scalars(pruned.round, remaining=pruned.share, cutoff=pruned.cutoff)
        return pruned

    def snapshot(self) -> None:
        """Collective. Makes the model as it is now the point to rewind to, in place of its start.

        As in DDP, rank 0's model counts.
        """
        with self._lent(self._ranks.first(partial(_stage, self._all))):
            self._run("bh_sparsity_snapshot")

    def rewind(self) -> None:
        """Takes all parameters and buffers back to the snapshot, with pruned weights at zero."""
        staged = _stage(self._all)
        with self._lent(staged):
            super().rewind()
        for each in self._all:
            each.take(staged[each.name])
        on_gpu = any(each.tensor.is_cuda for each in self._all)
        self._module.zero_grad(set_to_none=not on_gpu)  # a CUDA graph may point to the gradients
        self.apply()

    def apply(self) -> None:
        """Zeroes the pruned weights now, such as after loading others. Each step does so too.

        It also zeroes them in each copy of the model that holds a running average of it.
        """
        self._enforce_mask(just_pruned=False)
        for weight, mask in self._averages.weights():
            mask.apply(weight)

    def _enforce_mask(self, *, just_pruned: bool) -> None:
        if (whole := self.mask) != self._enforced:
            self._change_constraints(whole)
        torch.clear_autocast_cache()
        for weight, constraint in self._constraints.items():
            _constraints.constrain(weight, constraint)
            if whole.share(weight.name) == 1:
                continue
            for parameter in (slot.tensor for slot in weight.distinct_slots()):
                if just_pruned and weight.stages_itself():  # so the engine has zeroed it
                    torch.autograd.graph.increment_version(parameter)
                else:
                    constraint.mask_weights(parameter)
                if (gradient := parameter.grad) is None:
                    continue
                if gradient.is_sparse or gradient.requires_grad:
                    parameter.grad = constraint.mask_gradient(gradient)
                else:
                    constraint.mask.apply(gradient)

    def _change_constraints(self, whole: WeightMask) -> None:
        for weight in self._chosen:
            if weight in self._constraints:
                self._constraints[weight].mask.change(whole)
            else:
                self._constraints[weight] = _KeepAtZero(TensorMask(whole, weight.name))
        self._enforced = whole
        if whole.share() < 1:
            _constraints.follow_wrappers()
            masks = {weight.name: each.mask for weight, each in self._constraints.items()}
            self._averages = Averages(self._module, masks)

    def record(self, metric: float | Tensor, round: int | None = None) -> Round:
        """Notes and logs how well the model did once trained, in this round or an earlier one."""
        for weight, constraint in self._constraints.items() if round is None else ():
            if constraint.mask.covers_values(weight.tensor):
                raise OrderError(
                    f"pruned weights of {weight.name!r} are not zero, so this is not the metric of "
                    f"round {self.round}: after copying weights into the model, such as an "
                    f"average, call apply() before you evaluate it"
                )
        if round is None and any(mask.covers_values(w) for w, mask in self._averages.weights()):
            raise OrderError(
                f"a copy of the model holds an average whose pruned weights are not zero, so this "
                f"may not be the metric of round {self.round}: call apply() before you evaluate"
            )
        result = super().record(as_metric(metric), round)
        if result.cutoff is None:  # no prune has written this round's share
            self._write_scalars(result.round, remaining=result.share)
        self._write_scalars(result.round, metric=result.metric)
        return result

    def _write_scalars(self, round: int, **values: float | None) -> None:
        for name, value in values.items():
            if self._writer is not None and value is not None:
                self._writer.add_scalar(f"sparsity/{name}", value, round)

    @contextmanager
    def _lend(self, *, everything: bool) -> Iterator[None]:
        with self._lent(_stage(self._all if everything else self._chosen)):
            yield

    @contextmanager
    def _lent(self, staged: Mapping[str, Tensor]) -> Iterator[None]:
        try:
            for name, values in staged.items():
                self._handle.call("bh_sparsity_move", describe(name, values))
            yield
        finally:
            for name, values in staged.items():
                self._handle.call("bh_sparsity_move", describe(name, values, lend=False))

    # ---- All rounds ------------------------------------------------------------------------------

    def rounds(self, *, rewind: bool = True) -> Iterator[int]:
        """Collective. Yields each round that is still to be trained, and saves it afterwards.

        Between two it prunes and rewinds. A resumed run gets back the state of Python's, NumPy's
        and PyTorch's global generators here, so that it ends as an unbroken one would.
        """
        if self._ranks.rank < len(self._saved_generators):
            _folder.set_random_state(self._saved_generators[self._ranks.rank])
        self._saved_generators = []
        while True:
            if self.round in self._finished:
                if not self.prune():
                    return
                if rewind:
                    self.rewind()
            self._require_no_nan(f"cannot train round {self.round}")
            with _keeping_modes(self.model):
                yield self.round
            self._finish_round()

    def run(
        self,
        train: Callable[[Model], object],
        evaluate: Callable[[Model], float | Tensor],
        *,
        rewind: bool = True,
    ) -> Sweep:
        """Collective. Trains and evaluates the model in all `rounds`. Rank 0's metric counts."""
        for _ in self.rounds(rewind=rewind):
            train(self.model)
            self.apply()  # it may have ended by copying in other weights, such as an average
            self.record(self._evaluate(evaluate))
        return self.results()

    def sweep(self, evaluate: Callable[[Model], float | Tensor], *, tolerance: float = 0) -> Sweep:
        """Collective. Evaluates each saved round anew, for `results`, and restores the model."""
        if self._folder is None or not self._finished:
            raise OrderError("there are no saved rounds to sweep: give a folder, and run first")
        self.results(tolerance)  # refuses a bad one before the work
        metrics = {}
        original = copy.deepcopy(self._module.state_dict())
        try:
            for round in self._finished:
                path = self._folder.weights_of(round)
                weights = self._ranks.first(partial(_folder.read, path))
                weights = fit_state(self._module, weights, f"the weights in {path}")
                self._module.load_state_dict(weights)
                metrics[round] = self._evaluate(evaluate)
        finally:
            self._module.load_state_dict(original)
        for round, metric in metrics.items():
            self._write_scalars(round, sweep=super().record(metric, round).metric)
        return self.results(tolerance)

    def _evaluate(self, evaluate: Callable[[Model], float | Tensor]) -> float:
        with _keeping_modes(self.model):
            metric = evaluate(self.model.eval())
        return self._ranks.first(partial(as_metric, metric))

    def _require_no_nan(self, failure: str) -> None:
        self._ranks.first(partial(self._require_numbers, self.weights, failure))

    def _finish_round(self) -> None:
        """Saving a round that has diverged would leave a folder that could never go on."""
        self.apply()
        self._require_no_nan(f"round {self.round} has diverged, and does not count")
        finished = [*self._finished, self.round]
        if self._folder:
            generators = self._ranks.gather(_folder.random_state())
            self._ranks.first(partial(self._save, self._folder, finished, generators))
        self._finished = finished

    def _save(self, folder: _folder.RunFolder, finished: list[int], generators: object) -> None:
        weights = self._module.state_dict()
        folder.save_round(self.round, weights, self.mask)
        state = {**self.state_dict(), "finished": finished}
        folder.save_run({"model": weights, "pruner": state, "generators": generators})

    # ---- Checkpoints and copies ------------------------------------------------------------------

    def state_dict(self) -> dict[str, Any]:
        """The mask, rounds, snapshot, script and attached scores. Save the model beside it."""
        state = super().state_dict()
        return {
            "checkpoint": torch.from_numpy(state["checkpoint"]),
            "columns": {
                name: {tensor: torch.from_numpy(values) for tensor, values in column.items()}
                for name, column in state["columns"].items()
            },
            "finished": list(self._finished),
        }

    def load(self, path: StrPath, *, new_schedule: bool = False) -> None:
        """Goes on from what `save` wrote. The rounds that have a metric count as trained."""
        super().load(path, new_schedule=new_schedule)
        self._finished = [each.round for each in self.results().rounds]

    def load_state_dict(self, state: Mapping[str, Any], *, new_schedule: bool = False) -> None:
        try:
            super().load_state_dict(state, new_schedule=new_schedule)
        except CheckpointError:
            if not self._load_by_path(state):
                raise
        self._finished = list(state.get("finished", ()))

    def _load_by_path(self, state: Mapping[str, Any]) -> bool:
        """Goes on with a stored run whose names have the wrappers of inner blocks in them."""
        paths = find_weights(self._module, NameFilter(self._engine_settings).order, plain=False)
        pairs = list(zip(self._all, paths, strict=False))
        found = state.get("checkpoint") if isinstance(state, Mapping) else None
        data = _convert.array(found).tobytes()
        if not any(ours.name != by.name and by.name.encode() in data for ours, by in pairs):
            return False
        before = dict(vars(self))
        self._all = [Weight(by.slots, ours.dtype) for ours, by in pairs]
        self._dense = {by.name for ours, by in pairs if ours not in self._chosen}
        self._settings = {**self._settings, "include": None, "exclude": None}
        try:
            opening = {**self._engine_settings, **self._settings, "resuming": True}
            self._open_engine(cast(WeightSettings, opening))
            super().load_state_dict(state)
        except BaseException:
            vars(self).update(before)
            raise
        before["_handle"].close()
        return True

    def __getstate__(self) -> dict[str, Any]:
        """A copy has a model of its own, and no folder, log, writer or other ranks."""
        kept = ("model", "_module", "_all", "_dense", "_schedule", "_settings")
        return {"state": self.state_dict(), **{name: getattr(self, name) for name in kept}}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        state = pickled.pop("state")
        vars(self).update(pickled)
        self._folder = self._writer = self._own_transport = None
        self._ranks = Ranks(None)
        self._open_engine(cast(WeightSettings, {**self._settings, "resuming": True}))
        self.load_state_dict(state)


def _is_trainable(tensor: Tensor) -> bool:
    return isinstance(tensor, nn.Parameter) and tensor.requires_grad


def _stage(weights: Iterable[Weight]) -> dict[str, Tensor]:
    return {each.name: each.stage() for each in weights}


@contextmanager
def _keeping_modes(model: nn.Module) -> Iterator[None]:
    """If a round could leave the model in eval() for the next, a resumed run would differ."""
    modes = {module: module.training for module in model.modules()}
    yield
    for module, training in modes.items():
        module.training = training
