"""What the pruner, the mixer and the weight pruner share: each runs a script in the engine."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _convert
from ._convert import StrPath
from ._handle import Handle
from ._library import CData, ffi, lib, pointer
from .errors import CheckpointError, OrderError

if TYPE_CHECKING:
    from typing_extensions import Self

    from .torch.distributed import GroupTransport


class Runner:
    """Opens, closes, reloads, saves and loads a bh_KIND. Calls from several threads take turns."""

    _KIND: ClassVar[str]
    _NOUN: ClassVar[str]  # what messages call it

    _own_transport: GroupTransport | None = None  # made for it alone, and so closed with it

    # ---- Opening and closing ---------------------------------------------------------------------

    def _open(self, fields: Mapping[str, object], settings: Mapping[str, Any]) -> CData:
        """Returns the whole config, which has the engine's defaults beside these fields."""
        handle = Handle(self._KIND, self._NOUN, settings.get("transport"), settings.get("on_event"))
        config = handle.open_config(fields)
        self._handle = handle
        return config

    def close(self) -> None:
        """Frees the engine now, and not when this object is collected."""
        self._handle.run(self._handle.close)
        if self._own_transport:
            self._own_transport.destroy()
            self._own_transport = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        raise TypeError(
            f"a {self._NOUN} cannot be pickled or copied: use state_dict and load_state_dict"
        )

    def _run(self, function: str, *arguments: object) -> Any:
        """For a function that may take long, or give events or warnings."""
        return self._handle.run(lambda: self._handle.call(function, *arguments))

    # ---- The script ------------------------------------------------------------------------------

    def reload(
        self,
        policy: StrPath | None = None,
        *,
        params: Mapping[str, object] | None = None,
        policy_source: str | None = None,
    ) -> None:
        """Hands over another policy or other parameters, for the next plan, interval or prune.

        What is None stays as it is. If the change then fails, it is dropped with a warning. With
        several ranks, rank 0's call counts.
        """
        self._before_reload()
        self._run(
            f"bh_{self._KIND}_reload",
            ffi.NULL if policy is None else _convert.path("policy", policy),
            ffi.NULL if policy_source is None else _convert.string("policy_source", policy_source),
            ffi.NULL if params is None else _convert.params(params),
        )

    def _before_reload(self) -> None:
        """May refuse it."""

    def interrupt(self) -> None:
        """Stops the script that another thread is waiting for, which gets `InterruptError`."""
        self._handle.interrupt()

    # ---- Checkpoints -----------------------------------------------------------------------------

    def save(self, path: StrPath) -> None:
        """Writes the engine's checkpoint, whole or not at all. Ranks that can `sync` do so first.

        Unlike `state_dict`, it leaves out a mixer's pruners and a weight pruner's attached scores.
        """
        self._run(f"bh_{self._KIND}_save", _convert.path("path", path))

    def load(self, path: StrPath, *, new_schedule: bool = False) -> None:
        """Goes on with a saved run. A checkpoint holds the policy's script, which this runs.

        `new_schedule` takes this run's schedule over the saved one: a pruner's epochs, save and
        step_size, or a mixer's weights, lengths and steps.
        """
        self._load("load", _convert.path("path", path), new_schedule=new_schedule)

    def state_dict(self) -> dict[str, Any]:
        """The checkpoint that `save` would write, as an array of bytes in a dict.

        It syncs the ranks if they need it. So call it on every rank, even if only one writes the
        result.
        """
        return {"checkpoint": self._handle.run(self._checkpoint)}

    def load_state_dict(self, state: Mapping[str, Any], *, new_schedule: bool = False) -> None:
        """Like `load`, from what `state_dict` gave."""
        data = self._checkpoint_in(state)
        self._load("load_buffer", pointer(data), data.size, new_schedule=new_schedule)

    def _checkpoint(self) -> NDArray[np.uint8]:
        save, size = f"bh_{self._KIND}_save_buffer", ffi.new("size_t *")
        with suppress(OrderError):
            self._handle.call(save, ffi.NULL, 0, size)
        if size[0] == 0:
            self._sync_for_checkpoint()
            self._handle.call(save, ffi.NULL, 0, size)
        data = np.empty(size[0], np.uint8)
        self._handle.call(save, pointer(data), len(data), size)
        return data

    def _sync_for_checkpoint(self) -> None:
        self._handle.call(f"bh_{self._KIND}_sync")

    def _checkpoint_in(self, state: Mapping[str, Any], *other_keys: str) -> NDArray[np.uint8]:
        data = _convert.array(state.get("checkpoint") if isinstance(state, Mapping) else None)
        if data.dtype != np.uint8 or any(key not in state for key in other_keys):
            raise CheckpointError(f"this is not what a {self._NOUN}'s state_dict gives")
        return data

    def _load(self, function: str, *source: object, new_schedule: bool) -> None:
        def work() -> None:
            flags = self._load_flags(new_schedule)
            self._handle.call(f"bh_{self._KIND}_{function}", *source, *flags)
            self._forget_position()  # before a warning can raise

        self._handle.run(work)

    def _load_flags(self, new_schedule: bool) -> tuple[int, ...]:
        return (lib.BH_LOAD_NEW_SCHEDULE if new_schedule else 0,)

    def _forget_position(self) -> None:
        """Drops what Python knew of the run, which a load has just replaced."""
