"""The shapes that a batch's losses may have, and a batch of NumPy arrays as the engine takes it."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from . import _convert
from ._library import CData, dtype_code, dtypes, ffi, pointer, struct
from .errors import ArgumentError

Shape = tuple[int, ...]


class Form(Enum):
    SAMPLES = auto()  # a loss for each id
    MEAN = auto()  # one loss for the whole batch
    PADDED = auto()  # [ids, tokens], with a mask
    PACKED = auto()  # the tokens of all samples in a row, with offsets


# Looking a member up in its enum takes 0.1 microseconds, at every step.
SAMPLES, MEAN, PADDED, PACKED = Form


def form_of(count: int, losses: Shape, mask: Shape | None, offsets: Shape | None) -> Form:
    """Tells the form from the shapes. Nothing is broadcast."""
    if mask is not None and mask != losses:
        raise ArgumentError(
            f"the mask has the shape {tuple(mask)}, but the losses have {tuple(losses)}"
        )
    if offsets is not None:
        if len(losses) == 1 and offsets == (count + 1,):
            return PACKED
        raise ArgumentError(
            f"{count} packed samples need losses of the shape (tokens,) and offsets of the shape "
            f"({count + 1},), not {tuple(losses)} and {tuple(offsets)}"
        )
    if mask is None and losses == (count,):
        return SAMPLES
    if mask is None and losses == ():
        return MEAN
    if mask is not None and len(losses) == 2 and losses[0] == count:
        return PADDED
    raise ArgumentError(
        f"the losses have the shape {tuple(losses)}, {'without' if mask is None else 'with'} a "
        f"mask; {count} ids need ({count},), or ({count}, tokens) with a mask, or () for a "
        "batch mean"
    )


def signal_pointers(signals: Mapping[str, CData], declared: Sequence[str]) -> CData:
    """In the declared order, with NULL for the signals that a batch leaves out."""
    for name in signals:
        if name not in declared:
            raise ArgumentError(
                f"the signal {name!r} is not among those declared: {declared}. Open the pruner "
                f"with it in signals=, or as covariate="
            )
    return ffi.new("void *[]", [signals.get(name, ffi.NULL) for name in declared])


def require_one_each(name: str, shape: Shape, count: int) -> None:
    if shape != (count,):
        raise ArgumentError(f"{name} has the shape {tuple(shape)}, but there are {count} ids")


class HostBatch:
    """The structs of one report. It keeps alive the arrays that they point to."""

    def __init__(
        self, ids: ArrayLike, losses: ArrayLike, mask: ArrayLike | None, offsets: ArrayLike | None
    ) -> None:
        self.ids = _convert.indices("ids", ids)
        self._losses = _convert.losses(losses)
        self._mask = None if mask is None else _convert.numbers("mask", mask).astype(bool)
        self._offsets = None if offsets is None else _convert.indices("offsets", offsets)
        self.count = len(self.ids)
        self.form = form_of(
            self.count,
            self._losses.shape,
            None if self._mask is None else self._mask.shape,
            None if self._offsets is None else self._offsets.shape,
        )
        if self.form is MEAN:
            self._losses = np.full(self.count, self._losses)
        ids_at, losses_at = pointer(self.ids), pointer(self._losses)
        dtype = dtype_code(self._losses.dtype)
        self.struct = struct("bh_batch", self.count, ids_at, losses_at, dtype)

    def tokens(self, *, score_only: bool) -> CData | None:
        if self.form in (SAMPLES, MEAN):
            return None
        tokens = struct("bh_tokens")
        tokens.length = self._losses.shape[-1]
        tokens.offsets = pointer(self._offsets)
        tokens.mask = pointer(self._mask)
        tokens.score_only = score_only
        return tokens

    def add_signals(self, signals: Mapping[str, ArrayLike], declared: Sequence[str]) -> None:
        self._signals = {}
        for name, given in signals.items():
            values = _convert.numbers(f"the signal {name!r}", given)
            require_one_each(f"the signal {name!r}", values.shape, self.count)
            self._signals[name] = values.astype(np.float64)
        pointers = {name: pointer(values) for name, values in self._signals.items()}
        self.struct.signals = self._signal_pointers = signal_pointers(pointers, declared)
        self.struct.signal_dtype = dtypes()["float64"]

    def add_weights(self, out: object) -> None:
        if not (isinstance(out, np.ndarray) and out.dtype == np.float32 and out.flags.carray):
            raise TypeError("weights_out must be a writable, contiguous NumPy array of float32")
        require_one_each("weights_out", out.shape, self.count)
        self.struct.weights = self._weights = pointer(out)
