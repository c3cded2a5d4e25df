"""What only holds on a GPU. test_torch_update.py checks the values there."""

import numpy as np
import pytest
import torch
from billhook import ArgumentError, OrderError
from billhook.torch import Pruner

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]

BUSY_CYCLES = 2 * 10**9  # about a second


@pytest.fixture
def pruner():
    """In its first epoch, and on the GPU already."""
    pruner = Pruner(range(64), "infobatch", epochs=8)
    pruner.plan()
    pruner.update([0], torch.zeros(1, device="cuda"), advance=False)
    assert pruner.stats.device_bytes > 0, "the library was built without CUDA"
    return pruner


def test_no_form_of_update_waits_for_the_gpu(pruner):
    ids, losses = torch.arange(4), torch.ones(4, 3, device="cuda", requires_grad=True)

    def report():
        pruner.update(ids, losses[:, 0]).backward()
        pruner.update(ids, losses, mask=losses > 0).backward()
        pruner.update(ids, losses.flatten(), offsets=[0, 3, 6, 9, 12]).backward()
        pruner.score(ids, losses[:, 0])

    report()  # loading a kernel for the first time may wait
    torch.cuda.synchronize()
    torch.cuda._sleep(BUSY_CYCLES)
    awake = torch.cuda.current_stream().record_event()
    torch.cuda.set_sync_debug_mode("error")
    try:
        report()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert not awake.query()


def test_losses_are_read_on_the_current_stream(pruner):
    with torch.cuda.stream(torch.cuda.Stream()):
        losses = torch.zeros(64, device="cuda")
        torch.cuda._sleep(BUSY_CYCLES // 10)
        pruner.update(torch.arange(64), losses.add_(5))
    pruner.plan()
    assert pruner.scores().tolist() == [5] * 64


def test_a_captured_update_uses_the_weights_of_the_epoch_that_replays_it(pruner):
    ids = torch.zeros(8, dtype=torch.int64, device="cuda")
    losses = torch.zeros(8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(OrderError, match="advance=False"):
            pruner.update(ids, losses)
        loss = pruner.update(ids, losses, advance=False)

    pruner.observe(range(64), np.arange(64.0))
    plan = pruner.plan()
    ids.copy_(torch.from_numpy(plan.ids[:8]))
    losses.fill_(3)
    graph.replay()
    pruner.advance(8)
    assert loss.item() == pytest.approx(3 * plan.weights[:8].mean())
    pruner.plan()
    assert pruner.scores()[plan.ids[:8]].tolist() == [3] * 8


def test_a_bad_id_is_found_at_the_next_wait(pruner):
    pruner.update([1, 64], torch.ones(2, device="cuda"))
    with pytest.raises(ArgumentError, match="64"):
        pruner.wait_for_gpu()


def test_the_gpus_reports_are_in_a_checkpoint_and_survive_leaving_it(pruner):
    pruner.update(torch.arange(64), torch.full((64,), 2.0, device="cuda"))
    resumed = Pruner(range(64), "infobatch", epochs=8)
    resumed.load_state_dict({name: data.cuda() for name, data in pruner.state_dict().items()})
    pruner.leave_gpu()
    assert pruner.stats.device_bytes == 0
    for each in (pruner, resumed):
        each.plan()
        assert each.scores().tolist() == [2] * 64
