"""Masks on CUDA tensors. The other tests of weight pruning check the values there."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from billhook import WeightMask, _library
from billhook.torch import WeightPruner
from billhook.torch.sparsity import _masking
from sparse_models import GPU, Net, assert_zero_where_pruned
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=GPU)])
def test_a_step_never_waits_and_can_be_captured(device):
    assert _masking._engine_reaches_gpus(), "the library was built without CUDA"
    model = Net().to(device, memory_format=torch.channels_last).eval()
    sparse = WeightPruner(model, final=0.25, rounds=2)
    optimizer = torch.optim.SGD(model.parameters(), 0.05, 0.9)
    x = torch.randn(8, 3, 4, 4, device=device)

    def step():
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()  # gives every weight momentum
        torch.cuda.set_sync_debug_mode("error")
        try:
            step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    with torch.cuda.graph(graph, stream=stream):
        step()
    while sparse.prune():  # the graph is from the dense round
        sparse.rewind()
        before = model.head.weight.clone()
        graph.replay()
        assert not torch.equal(model.head.weight, before)
        assert_zero_where_pruned(model, sparse.mask)


def test_a_fake_cuda_tensor_goes_to_the_kernel_with_its_device_and_stream(monkeypatch):
    """No kernel runs: fake tensors have a device and strides, but no values."""
    launches, real = [], _library.call

    def call(name, *arguments):
        if name != "bh_cuda_apply_mask":
            return real(name, *arguments)
        launches.append(arguments)

    mask = _masking.TensorMask(WeightMask({"w": np.ones((5, 3, 3, 3))}), "w")
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    monkeypatch.setattr(_masking, "_captured", set())
    monkeypatch.setattr(_library, "call", call)
    monkeypatch.setattr(_masking, "_engine_reaches_gpus", lambda: True)
    places = {(torch.device("cuda:0"), torch.half): 4096, (torch.device("cuda:0"), torch.uint8): 64}
    monkeypatch.setattr(FakeTensor, "data_ptr", lambda t: places[t.device, t.dtype], raising=False)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=7))
    with FakeTensorMode(allow_non_fake_inputs=True):
        weight = torch.empty_strided((5, 3, 3, 3), (27, 1, 9, 3), dtype=torch.half, device="cuda:0")
        mask.apply(weight)
    values, bits, stream = map(_library.address, [*places.values(), 7])
    assert launches == [(0, values, _library.lib.BH_FLOAT16, 135, bits, 0, stream)]
    assert mask in _masking._captured
