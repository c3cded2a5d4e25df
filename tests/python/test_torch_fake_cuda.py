"""The CUDA branch without a GPU, on PyTorch's fake tensors.

They have a device and a shape but no values, so mixing devices or reading a value is an error. No
kernel runs: each call reaches the engine, which refuses it for lack of a device.
"""

from types import SimpleNamespace

import billhook
import pytest
import torch
from billhook.torch import Pruner
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

STREAM = 0x1234


@pytest.fixture
def pruner():
    pruner = Pruner(range(8), "full", epochs=2, score_decay=0.9, signals=["correct"])
    pruner.plan()
    return pruner


@pytest.fixture
def calls(pruner, monkeypatch):
    """The pruner's calls of billhook/cuda.h."""
    calls, real = [], pruner._handle.call

    def call(name, *arguments):
        if not name.startswith("bh_cuda"):
            return real(name, *arguments)
        calls.append((name, *arguments))
        if name != "bh_cuda_attach":
            with pytest.raises((billhook.OrderError, billhook.DeviceError)):
                real(name, *arguments)

    def address(tensor):
        assert tensor.is_cuda
        assert tensor.is_contiguous()
        return 4096

    monkeypatch.setattr(pruner._handle, "call", call)
    monkeypatch.setattr(FakeTensor, "data_ptr", address, raising=False)
    monkeypatch.setattr(FakeTensor, "pin_memory", lambda tensor: tensor, raising=False)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=STREAM))
    with FakeTensorMode():
        yield calls


@pytest.mark.parametrize(
    ("shape", "layout", "functions"),
    [
        ((4,), {}, ["observe", "score"]),
        ((), {}, ["observe", "score"]),
        ((4, 3), {"mask": (4, 3)}, ["observe_tokens"] * 2),
        ((12,), {"offsets": (5,), "mask": (12,)}, ["observe_tokens"] * 2),
    ],
)
def test_each_form_stays_on_the_device_and_its_stream(pruner, calls, shape, layout, functions):
    ids, losses = torch.arange(4), torch.ones(shape, dtype=torch.float16, device="cuda:0")
    options = {name: torch.ones(size, dtype=torch.int32) for name, size in layout.items()}
    loss = pruner.update(ids, losses, signals={"correct": ids > 1}, **options)
    pruner.score(ids, losses, **options)

    assert (loss.device, loss.shape, loss.dtype) == (losses.device, (), torch.float32)
    assert calls[0] == ("bh_cuda_attach", 0)
    assert [(call[0], call[-1]) for call in calls[1:]] == [
        (f"bh_cuda_{function}", billhook._library.address(STREAM)) for function in functions
    ]
    assert pruner.stats.cursor == 4
