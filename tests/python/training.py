"""A small training run in PyTorch, in float64 so that any split of a step gives one result."""

from contextlib import nullcontext

import torch
import torch.nn.functional as F
from billhook.torch import ProgressLR, Pruner
from torch.utils.data import DataLoader, TensorDataset

SAMPLES = 96
STEP = 12


def make_dataset(samples=SAMPLES):
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(samples, 5, dtype=torch.float64, generator=generator)
    return TensorDataset(x, x[:, :3].argmax(1))


def make_model():
    torch.manual_seed(0)
    return torch.nn.Linear(5, 3, dtype=torch.float64)


class Run:
    """Steps of STEP samples, over however many ranks there are, in `micro` batches each."""

    def __init__(self, micro=1, loader=DataLoader, **loader_options):
        self.pruner = Pruner(make_dataset(), epochs=4, save=0.25, step_size=STEP, sync_timeout=60)
        self.model = self.forward = make_model()
        if self.pruner.shards > 1:
            self.forward = torch.nn.parallel.DistributedDataParallel(self.model)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.5, momentum=0.9)
        self.scheduler = ProgressLR(self.optimizer, self.pruner)
        self.pruner.follow(self.optimizer)
        self.micro = micro
        self.loader = loader(
            self.pruner.dataset,
            batch_size=STEP // self.pruner.shards // micro,
            sampler=self.pruner.sampler,
            **loader_options,
        )
        self.steps = []  # each step's ids on this rank

    def train(self, stop_after=None):
        for _ in self.pruner.epochs():
            step = []
            for index, (ids, (x, y)) in enumerate(self.loader, 1):
                last = index % self.micro == 0
                with nullcontext() if last else getattr(self.forward, "no_sync", nullcontext)():
                    losses = F.cross_entropy(self.forward(x), y, reduction="none")
                    self.pruner.update(ids, losses, count=STEP // self.pruner.shards).backward()
                step += ids.tolist()
                if last:
                    self.optimizer.step()
                    self.optimizer.zero_grad()
                    self.scheduler.step()
                    self.steps.append(step)
                    step = []
                    if len(self.steps) == stop_after:
                        return self
        return self

    def _parts(self):
        names = ["model", "optimizer", "scheduler", "pruner", "loader"]
        return {n: getattr(self, n) for n in names if hasattr(getattr(self, n), "state_dict")}

    def save(self, path):
        state = {name: part.state_dict() for name, part in self._parts().items()}
        if self.pruner.shard == 0:
            torch.save(state, path)
        return self

    def load(self, path):
        state = torch.load(path, weights_only=True)
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        return self

    def outcome(self):
        return {"weight": self.model.weight.detach().numpy(), "scores": self.pruner.scores()}


def assert_same_outcome(outcome, expected):
    torch.testing.assert_close(outcome, expected)
