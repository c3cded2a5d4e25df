"""One tensor's mask, applied wherever that tensor is and however it is laid out."""

from __future__ import annotations

from functools import cache

import torch
from torch import Tensor

from ... import _library
from ..._library import address, dtypes, ffi
from ...errors import ArgumentError, DeviceError
from ...sparsity import WeightMask
from ._model import describe

_ENGINE_DTYPES = (torch.float32, torch.float16, torch.bfloat16)

Order = tuple[int, ...]

_captured: set[TensorMask] = set()  # a CUDA graph points to their bits, for who knows how long


@cache
def _engine_reaches_gpus() -> bool:
    try:
        _library.call("bh_cuda_devices", ffi.NULL)
    except DeviceError:
        return False
    return True


def has_nan(tensor: Tensor, mask: WeightMask, name: str) -> bool:
    """Among the weights that remain."""
    tensor = tensor.detach()
    if not tensor.numel() or not tensor.max().isnan():  # which allocates nothing
        return False
    return bool(tensor.isnan().cpu()[torch.from_numpy(mask[name])].any())


class TensorMask:
    """The engine masks memory in its order, so channels_last gets its own copy of the bits.

    What the engine cannot reach, such as other accelerators, takes a byte a weight and PyTorch.
    Bits that are on a device never move, since a CUDA graph may point to them.
    """

    def __init__(self, mask: WeightMask, name: str) -> None:
        self._name = name
        self._shape = mask.shape(name)
        self._on_gpu: dict[tuple[Order, torch.device], Tensor] = {}
        self._pruned: dict[torch.device, Tensor] = {}
        self.change(mask)

    def change(self, mask: WeightMask) -> None:
        self._whole = mask
        self._keeps_all = mask.remaining(self._name) == mask.weights(self._name)
        self._reordered: dict[Order, WeightMask] = {tuple(range(len(self._shape))): mask}
        with torch.inference_mode():  # in which they may have been made
            for (order, _), bits in self._on_gpu.items():
                bits.copy_(self._bits(order))
            for pruned in self._pruned.values():
                pruned.copy_(torch.from_numpy(mask[self._name]).logical_not())

    def _is_idle(self, tensor: Tensor) -> bool:
        """On a GPU it never is: a graph captured in the dense round must mask in the later ones."""
        return self._keeps_all and not tensor.is_cuda

    def fits(self, tensor: Tensor) -> bool:
        return tensor.shape == self._shape and tensor.is_floating_point()

    def covers_values(self, tensor: Tensor) -> bool:
        """Whether any pruned place is not zero."""
        if self._keeps_all:
            return False
        return bool(self.masked(tensor.detach()).count_nonzero() != tensor.count_nonzero())

    def apply(self, tensor: Tensor) -> None:
        """Zeroes the pruned places."""
        if self._is_idle(tensor):
            return
        if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
            _captured.add(self)
        order = self._memory_order(tensor)
        if order is None:
            tensor.detach().masked_fill_(self._pruned_on(tensor.device), 0)
            return
        if tensor.is_cpu:
            self._on_host("bh_weight_mask_apply", order, tensor)
        else:
            self._launch(order, tensor)
        torch.autograd.graph.increment_version(tensor)

    def restore(self, tensor: Tensor, saved: Tensor) -> None:
        """Gives the pruned places their values from `saved`."""
        order = self._memory_order(tensor)
        saved = saved.to(tensor)
        if order is not None and tensor.is_cpu and saved.stride() == tensor.stride():
            self._on_host("bh_weight_mask_restore", order, tensor, address(saved.data_ptr()))
            torch.autograd.graph.increment_version(tensor)
        else:
            values = tensor.detach()
            torch.where(self._pruned_on(tensor.device), saved, values, out=values)

    def masked(self, gradient: Tensor) -> Tensor:
        """With zeros in the pruned places. The original, which autograd may share, is unchanged."""
        if self._is_idle(gradient):
            return gradient
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            pruned = self._pruned_on(gradient.device)[tuple(gradient.indices())]
            values = gradient.values().masked_fill(pruned, 0)
            return torch.sparse_coo_tensor(
                gradient.indices(), values, gradient.shape, check_invariants=False
            )
        if gradient.requires_grad:  # for a second derivative
            return gradient.masked_fill(self._pruned_on(gradient.device), 0)
        copy = gradient.clone()
        self.apply(copy)
        return copy

    def _memory_order(self, tensor: Tensor) -> Order | None:
        """Its dimensions, outermost first; None if the engine cannot work on it."""
        if tensor.shape != self._shape:
            raise ArgumentError(
                f"{self._name!r} has changed its shape from {self._shape} to {tuple(tensor.shape)}"
            )
        in_reach = tensor.is_cpu or (tensor.is_cuda and _engine_reaches_gpus())
        if not in_reach or tensor.dtype not in _ENGINE_DTYPES:
            return None
        if tensor.is_contiguous():
            return tuple(range(tensor.ndim))
        order = tuple(sorted(range(tensor.ndim), key=tensor.stride, reverse=True))
        return order if tensor.detach().permute(order).is_contiguous() else None

    def _in_order(self, order: Order) -> WeightMask:
        if order not in self._reordered:
            kept = self._whole[self._name].transpose(order)
            self._reordered[order] = WeightMask({self._name: kept})
        return self._reordered[order]

    def _bits(self, order: Order) -> Tensor:
        return torch.from_numpy(self._in_order(order).bits(self._name))

    def _on_host(self, function: str, order: Order, tensor: Tensor, *others: object) -> None:
        as_stored = describe(self._name, tensor.detach().permute(order))
        self._in_order(order)._call(function, as_stored, *others)

    def _launch(self, order: Order, tensor: Tensor) -> None:
        device = tensor.device
        if (order, device) not in self._on_gpu:
            self._on_gpu[order, device] = self._bits(order).to(device)
        _library.call(
            "bh_cuda_apply_mask",
            device.index,
            address(tensor.data_ptr()),
            dtypes()[str(tensor.dtype).removeprefix("torch.")],
            tensor.numel(),
            address(self._on_gpu[order, device].data_ptr()),
            0,
            address(torch.cuda.current_stream(device).cuda_stream),
        )

    def _pruned_on(self, device: torch.device) -> Tensor:
        if device not in self._pruned:
            self._pruned[device] = (
                torch.from_numpy(self._whole[self._name]).logical_not().to(device)
            )
        return self._pruned[device]
