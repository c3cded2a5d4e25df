"""Which weights of a model remain."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _convert, _library
from .._convert import Array, StrPath
from .._library import CData, ffi, lib, pointer, struct
from ..errors import ArgumentError
from . import _tensors


@dataclass(frozen=True)
class Overlap:
    both: int  # weights that remain in both masks
    either: int
    ratio: float  # both / either, the Jaccard index


class WeightMask(Mapping[str, NDArray[np.bool_]]):
    """Maps tensors' names to boolean arrays, True where a weight remains, at one bit a weight.

    A mask never changes. Those of the same names and shapes combine like sets: a & b, a | b, a - b.
    """

    def __init__(self, arrays: Mapping[str, ArrayLike]) -> None:
        kept = {name: _booleans(name, values) for name, values in arrays.items()}
        shapes = [_tensors.describe(n, a.shape, "float32", 4, ffi.NULL) for n, a in kept.items()]
        self._make("bh_weight_mask_new", shapes, len(shapes))
        for name, values in kept.items():
            bits = np.packbits(values, axis=None, bitorder="little")
            self._call("bh_weight_mask_write", name.encode(), pointer(bits), len(bits))

    def _make(self, function: str, *arguments: object) -> None:
        made = _library.create("bh_weight_mask", function, *arguments)
        self._pointer = ffi.gc(made, lib.bh_weight_mask_free)

    @classmethod
    def _from(cls, function: str, *arguments: object) -> WeightMask:
        mask = cls.__new__(cls)
        mask._make(function, *arguments)
        return mask

    def _call(self, function: str, *arguments: object) -> None:
        _library.call(function, self._pointer, *arguments)

    # ---- Reading ---------------------------------------------------------------------------------

    def __getitem__(self, name: str) -> NDArray[np.bool_]:
        shape = self.shape(name)
        kept = np.unpackbits(self.bits(name), count=math.prod(shape), bitorder="little")
        return kept.view(np.bool_).reshape(shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __contains__(self, name: object) -> bool:
        return name in self._parts

    def shape(self, name: str) -> tuple[int, ...]:
        part = self._parts[name]
        return tuple(part.shape[i] for i in range(part.dimensions))

    def bits(self, name: str) -> NDArray[np.uint8]:
        """One tensor's mask, packed: weight i is bit i % 8 of byte i // 8."""
        bits = np.empty((self.weights(name) + 7) // 8, np.uint8)
        self._call("bh_weight_mask_read", name.encode(), pointer(bits), len(bits))
        return bits

    def weights(self, name: str | None = None) -> int:
        """How many there are, in one tensor or in all."""
        return int(self._about(name).weights)

    def remaining(self, name: str | None = None) -> int:
        return int(self._about(name).remaining)

    def share(self, name: str | None = None) -> float:
        """Of the weights that remain."""
        return self.remaining(name) / self.weights(name) if self.weights(name) else 1.0

    def __str__(self) -> str:
        return f"{self.remaining():,} of {self.weights():,} weights remain ({self.share():.2%})"

    def __repr__(self) -> str:
        return f"<WeightMask: {self}>"

    def _about(self, name: str | None) -> CData:
        return self._info(lib.BH_ALL_TENSORS) if name is None else self._parts[name]

    def _info(self, index: int) -> CData:
        info = struct("bh_mask_info")
        self._call("bh_weight_mask_info", index, info)
        return info

    @cached_property
    def _parts(self) -> dict[str, CData]:
        parts = map(self._info, range(self._about(None).tensors))
        return {_library.text(part.name): part for part in parts}

    def apply(self, arrays: Mapping[str, Array]) -> None:
        """Zeroes the pruned places of weights or gradients, in place. Other names are ignored."""
        self.require_fit({name: np.shape(values) for name, values in arrays.items()})
        tensors = [_tensors.borrow(name, arrays[name]) for name in self]
        for name in self:
            if "float" not in arrays[name].dtype.name or arrays[name].itemsize not in (2, 4, 8):
                raise TypeError(f"{name!r} must hold floats, not {arrays[name].dtype}")
        for tensor in tensors:
            self._call("bh_weight_mask_apply", tensor)

    def require_fit(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Raises unless each of the mask's tensors is among these."""
        for name in self:
            if name not in shapes:
                raise ArgumentError(f"the mask is for a tensor {name!r}, which is not there")
            if shapes[name] != self.shape(name):
                raise ArgumentError(
                    f"the mask has the shape {self.shape(name)} for {name!r}, not {shapes[name]}"
                )

    # ---- Two masks -------------------------------------------------------------------------------

    def __and__(self, other: WeightMask) -> WeightMask:
        return self._combine(other, lib.BH_COMBINE_BOTH)

    def __or__(self, other: WeightMask) -> WeightMask:
        return self._combine(other, lib.BH_COMBINE_EITHER)

    def __sub__(self, other: WeightMask) -> WeightMask:
        return self._combine(other, lib.BH_COMBINE_WITHOUT)

    def _combine(self, other: WeightMask, how: int) -> WeightMask:
        return self._from("bh_weight_mask_combine", self._pointer, _pointer_of(other), how)

    def overlap(self, other: WeightMask, name: str | None = None) -> Overlap:
        """In one tensor, or in all."""
        found = struct("bh_overlap")
        tensor = ffi.NULL if name is None else _convert.string("name", name)
        self._call("bh_weight_mask_compare", _pointer_of(other), tensor, found)
        return Overlap(found.both, found.either, found.ratio)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, WeightMask):
            return NotImplemented
        try:
            overlap = self.overlap(other)
        except ArgumentError:  # other names or shapes
            return False
        return overlap.both == overlap.either

    # ---- Files -----------------------------------------------------------------------------------

    def save(self, path: StrPath) -> None:
        """Whole or not at all."""
        self._call("bh_weight_mask_save", _convert.path("path", path))

    @classmethod
    def load(cls, path: StrPath) -> WeightMask:
        return cls._from("bh_weight_mask_load", _convert.path("path", path))

    def __getstate__(self) -> bytes:
        size = ffi.new("size_t *")
        self._call("bh_weight_mask_save_buffer", ffi.NULL, 0, size)
        data = np.empty(size[0], np.uint8)
        self._call("bh_weight_mask_save_buffer", pointer(data), len(data), size)
        return data.tobytes()

    def __setstate__(self, data: bytes) -> None:
        self._make("bh_weight_mask_load_buffer", data, len(data))


MaskSource = WeightMask | Mapping[str, Any] | StrPath


def as_mask(source: MaskSource) -> WeightMask:
    """A mask, from one, from boolean arrays, or from a file."""
    if isinstance(source, WeightMask):
        return source
    return WeightMask(source) if isinstance(source, Mapping) else WeightMask.load(source)


def _pointer_of(mask: object) -> CData:
    if not isinstance(mask, WeightMask):
        raise TypeError(f"a mask goes with another WeightMask, not with {type(mask).__name__}")
    return mask._pointer


def _booleans(name: str, values: object) -> NDArray[np.bool_]:
    """Zeros and ones will do too, which is how torch.nn.utils.prune keeps its masks."""
    found = _convert.array(values)
    if found.dtype != np.bool_ and not ((found == 0) | (found == 1)).all():
        raise ArgumentError(f"the mask of {name!r} must hold only booleans, or zeros and ones")
    return found.astype(np.bool_, copy=False)
