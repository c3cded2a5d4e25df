"""Small models and training for the tests of weight pruning."""

import copy
import random

import numpy as np
import pytest
import torch
from torch import nn

GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])

OPTIMIZERS = {
    "momentum": lambda model: torch.optim.SGD(model.parameters(), 0.05, 0.9, weight_decay=0.01),
    "adamw": lambda model: torch.optim.AdamW(model.parameters(), 0.01, eps=1e-4, weight_decay=0.1),
    "fused": lambda model: torch.optim.AdamW(model.parameters(), 0.01, eps=1e-4, fused=True),
}
each_optimizer = pytest.mark.parametrize("make_optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)


class Net(nn.Module):
    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.conv = nn.Conv2d(3, 5, 3)
        self.norm = nn.BatchNorm2d(5)
        self.dropout = nn.Dropout(0.1)
        self.head = nn.Linear(20, 7)

    def forward(self, x):
        return self.head(self.dropout(self.norm(self.conv(x)).tanh().flatten(1)))


def backward(model, target=1):
    like = next(model.parameters())
    (model(torch.randn(8, 3, 4, 4).to(like)).float() - target).square().mean().backward()


def step(model, optimizer):
    optimizer.zero_grad()
    backward(model)
    optimizer.step()


def train(model):
    """Depends on all three global generators, and leaves the model in another mode."""
    optimizer = OPTIMIZERS["momentum"](model)
    for _ in range(3):
        optimizer.zero_grad()
        backward(model, target=random.random() + np.random.random())  # noqa: NPY002
        optimizer.step()
    model.eval()


def evaluate(model):
    assert not model.training
    return model(torch.ones(1, 3, 4, 4)).sum()


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    torch.manual_seed(seed)


def state_of(model):
    return copy.deepcopy(model.state_dict())


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def kept(mask, name, device="cpu"):
    return torch.from_numpy(mask[name]).to(device)


def assert_zero_where_pruned(model, mask):
    assert mask.share() < 1
    for name in mask:
        weight = model.get_parameter(name)
        assert torch.equal(weight != 0, kept(mask, name, weight.device)), name
