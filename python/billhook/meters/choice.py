"""Loops over several sources that need no set-up, and cannot be resumed."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .. import _convert
from .._library import lib, pointer
from .._loaders import parts_with_an_epoch
from ..mix import Key, Mixer, OnEnd
from ..transport import Transport
from . import world


def random_choice_iterators(
    iter_len: int,
    sample_weight_dict: Mapping[Key, float],
    iterator_dict: Mapping[Key, Any],
    *,
    on_end: OnEnd | Mapping[Key, OnEnd] = "cycle",
    transport: Transport | None = None,
) -> Iterator[tuple[Any, Key]]:
    """Collective. Yields (batch, source) up to `iter_len` times, from iterators or loaders.

    It is a `Mixer`, seeded from rank 0's `random`. The weights may be changed meanwhile, which all
    ranks must do at the same step.

    Loaders start afresh in each loop, at the epoch that they are set to, and cycle. Iterators go on
    from loop to loop, and one that runs out is an error. With `on_end` "drop" or "stop" either may
    end, at the cost of a small gather in each step.
    """
    if _convert.integer("iter_len", iter_len) < 1:
        return
    transport = world.transport() if transport is None else transport
    loaders = {
        key: _iterable(source)
        for key, source in iterator_dict.items()
        if key in sample_weight_dict or hasattr(source, "__next__")  # it may get a weight later
    }

    def current_weights() -> dict[Key, float]:
        given = {key: weight for key, weight in sample_weight_dict.items() if weight != 0}
        return dict.fromkeys(loaders, 0.0) | given

    weights, seed = current_weights(), _shared_seed(transport)
    with _LoopMixer(
        loaders,
        weights,
        on_end=on_end,
        epoch=0,
        steps=iter_len,
        seed=seed,
        transport=transport,
        sync_timeout=world.timeout(transport),
    ) as mixer:
        for pair in mixer:
            yield pair
            if (latest := current_weights()) != weights and mixer.step < iter_len:
                weights = latest
                mixer.reweigh(weights)


def synchronize_random_choice(sample_weight_dict: Mapping[Key, float]) -> Key:
    """Collective. One key, drawn by weight, and the same on all ranks."""
    nothing = dict.fromkeys(sample_weight_dict, (None,))
    [(_, key)] = random_choice_iterators(1, sample_weight_dict, nothing)
    return key


class _LoopMixer(Mixer[Key]):
    """Reads each loader as a plain loop would: to its end, from the epoch that the caller set."""

    @staticmethod
    def _length_of(loader: Iterable[Any]) -> None:
        return None

    def _starting(self, name: str, loader: Any, epoch: int) -> AbstractContextManager[object]:
        if epoch > 0:
            for part, last in [(part, part.epoch) for part in parts_with_an_epoch(loader)]:
                part.set_epoch(last + 1)
        return nullcontext()

    def reweigh(self, weights: Mapping[Key, float]) -> None:
        """Collective. A new engine resumes the run, while the loaders stay where they are."""
        saved = self._handle.run(self._checkpoint)
        self._open_weighted(weights)
        self._run("bh_mixer_load_buffer", pointer(saved), saved.size, lib.BH_LOAD_NEW_SCHEDULE)


def _iterable(source: Any) -> Any:
    if hasattr(source, "__next__") and not isinstance(source, Iterator):
        return map(next, itertools.repeat(source))
    return source


def _shared_seed(transport: Transport | None) -> int:
    seed = random.randbytes(8) if transport is None or transport.rank == 0 else bytes(8)
    if transport is not None:
        seed = transport.broadcast(seed, 0, world.timeout(transport))
    return int.from_bytes(seed, "little")
