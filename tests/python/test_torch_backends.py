"""A collective goes to a device that its group serves, however the backend is spelled."""

import pytest
import torch
import torch.distributed as dist
from billhook.torch import mean_count
from test_torch_ranks import on_ranks


def moves_to_the_gpu(rank):
    moved = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "cuda", lambda tensor: moved.append(tensor) or tensor)
        patch.setattr(dist, "all_reduce", lambda tensor, group: tensor.mul_(2))
        assert mean_count(5, dist.new_group(backend="cuda:gloo")) == 5
        assert len(moved) == 1
        assert mean_count(5) == 5
    return len(moved)


def test_a_count_goes_to_the_gpu_only_if_its_group_does_not_serve_the_cpu():
    assert on_ranks(2, moves_to_the_gpu) == [1, 1]
