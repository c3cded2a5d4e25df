"""Under Lightning and accelerate, a step's gradient is that of its batches as one."""

from dataclasses import dataclass
from functools import partial

import lightning
import pytest
import torch
import torch.distributed as dist
from billhook import ArgumentError
from billhook.accelerate import Pruner
from billhook.lightning import Pruning
from billhook.torch._accumulation import StepMean
from processes import in_processes
from with_accelerate import new_accelerator

LENGTHS = [0, 0, 9, 1, 4, 0, 7, 2, 2, 8, 1, 1, 6, 3, 9, 5, 0, 2, 7, 1]
ROWS = range(len(LENGTHS))


@dataclass(frozen=True)
class Case:
    form: str
    accumulation: int = 3
    skipped: tuple = ()  # batches, on rank 0
    dropping: bool = False
    other_term: float | None = None  # its weight
    count: int | None = None

    def collate(self, rows):
        kept = [row for row in rows if not (self.dropping and row % 3 == 0)]
        return torch.tensor(sorted(kept, key=LENGTHS.__getitem__), dtype=torch.int64)


class Slopes(torch.nn.Module):
    """Each of a row's losses has slope 1 in that row's entry. It keeps each step's gradient."""

    def __init__(self, case):
        super().__init__()
        self.case, self.slopes = case, torch.nn.Parameter(torch.zeros(len(ROWS)))
        self.counts, self.steps = torch.zeros(len(ROWS)), []
        if case.other_term is not None:
            self.other = torch.nn.Parameter(torch.ones(()))

    def forward(self, pruner, *batch):
        loss = self.pruned_loss(pruner, *batch)
        if loss is None or self.case.other_term is None:
            return loss
        return loss + self.case.other_term * self.other

    def pruned_loss(self, pruner, index, ids, rows):
        form, lengths = self.case.form, torch.tensor(LENGTHS)[rows]
        if index in self.case.skipped and not (dist.is_initialized() and dist.get_rank()):
            return 0 * self.slopes.sum() if dist.is_initialized() else None
        assert ids.tolist() == rows.tolist()
        self.counts[rows] += 1 if form == "samples" else lengths
        if form == "samples":
            return pruner.update(ids, self.slopes[rows])
        if form in ("padded", "unpadded"):
            mask = torch.arange(9) < lengths[:, None]
            losses = self.slopes[rows, None].expand(-1, 9)
            return pruner.update(
                ids, losses, mask=mask | (form == "unpadded"), count=self.case.count
            )
        offsets = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
        tokens = torch.cat([self.slopes[rows].repeat_interleave(lengths), self.slopes[:1]])
        return pruner.update(ids, tokens, offsets=offsets, mask=torch.ones_like(tokens))

    def note_step(self):
        full = self.counts.count_nonzero() > 2  # an epoch ends on a step of one short batch
        if self.case.other_term is not None and (full or self.case.form == "samples"):
            assert self.other.grad.item() == pytest.approx(self.case.other_term)
        self.steps.append((self.counts, self.slopes.grad.clone()))
        self.counts = torch.zeros(len(ROWS))


def under_accelerate(case, syncing_each_batch=False):
    accelerator, plain = (
        new_accelerator(gradient_accumulation_steps=case.accumulation),
        Slopes(case),
    )
    pruner = Pruner(accelerator, ROWS, "full", epochs=2)
    model, optimizer = accelerator.prepare(plain, torch.optim.SGD(plain.parameters(), 0))
    for _ in pruner.epochs():
        for index, batch in enumerate(pruner.loader(3, case.collate)):
            with accelerator.accumulate(*[] if syncing_each_batch else [model]):
                if (loss := model(pruner, index, *batch)) is None:
                    continue
                accelerator.backward(loss)
                if accelerator.sync_gradients:
                    plain.note_step()
                    assert pruner.steps == len(plain.steps)
                optimizer.zero_grad()
    return plain.steps


def under_lightning(case):
    class Module(lightning.LightningModule):
        def training_step(self, batch, index):
            return self.model(pruning, index, *batch)

        def on_before_optimizer_step(self, optimizer):
            self.model.note_step()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0)

    module, pruning = Module(), Pruning(ROWS, "full", epochs=2)
    module.model = Slopes(case)
    lightning.Trainer(
        accelerator="cpu",
        **{"devices": 2, "strategy": "ddp"} if dist.is_initialized() else {},
        max_epochs=-1,
        accumulate_grad_batches=case.accumulation,
        callbacks=[pruning],
        barebones=True,
    ).fit(module, pruning.loader(3, case.collate))
    return module.model.steps


def assert_means(*ranks):
    assert len(ranks[0]) >= 4
    for step in zip(*ranks, strict=True):
        counts = sum(counts for counts, _ in step)
        for _, gradient in step:
            torch.testing.assert_close(gradient, counts / counts.sum().clamp(min=1))


CASES = [
    Case("padded"),
    Case("packed"),
    Case("padded", accumulation=1),
    Case("samples", dropping=True),
    Case("padded", dropping=True, skipped=(0,)),
    Case("samples", skipped=(2,)),
    Case("packed", skipped=(1, 2)),
    Case("padded", other_term=0),
    Case("padded", accumulation=1, other_term=1),
    Case("samples", dropping=True, other_term=1),
]


@pytest.mark.parametrize("train", [under_accelerate, under_lightning])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_on_one_process(train, case):
    assert_means(train(case))


@pytest.mark.parametrize("train", [under_accelerate, under_lightning])
def test_another_term_keeps_its_weight_or_is_refused(train):
    assert_means(train(Case("samples", skipped=(1,), other_term=1)))
    for case in (Case("padded", other_term=1, count=40), Case("unpadded", other_term=1)):
        assert len(train(case)) == 6  # each step checks the weight
    for form in ("padded", "packed"):
        with pytest.raises(ArgumentError, match=r"term besides update's result.*pass count="):
            train(Case(form, other_term=1))


@pytest.mark.parametrize("first", [False, True])
def test_a_backward_pass_of_its_own_is_another_term_too(first):
    accelerator, slope = new_accelerator(gradient_accumulation_steps=2), torch.ones(2)
    accelerator.prepare(torch.optim.SGD([slope.requires_grad_()], 0))
    pruner = Pruner(accelerator, ROWS, "full", epochs=1)
    with pytest.raises(ArgumentError, match="pass count="):  # noqa: PT012
        for tokens, (ids, _) in enumerate(pruner.loader(5), 1):
            if first:
                accelerator.backward(slope[0])
            losses = slope[1].expand(5, tokens)
            accelerator.backward(pruner.update(ids, losses, mask=torch.ones(5, tokens)))
            if not first:
                accelerator.backward(slope[0])
    assert tokens == 2


def slope_of_another_loss():
    accelerator, slope = new_accelerator(gradient_accumulation_steps=2), torch.zeros(2)
    accelerator.prepare(torch.optim.SGD([slope.requires_grad_()], 0))
    pruner = Pruner(accelerator, ROWS, "full", epochs=1)
    for ids, _ in pruner.loader(5):
        accelerator.backward(slope[0])
        accelerator.backward(pruner.update(ids, slope[1].expand(5)))
    return slope.grad.tolist()


def every_case():
    assert slope_of_another_loss() == pytest.approx([1, 1])
    trains = under_accelerate, partial(under_accelerate, syncing_each_batch=True), under_lightning
    return [train(case) for train in trains for case in CASES]


def test_on_two_processes():
    for ranks in zip(*in_processes(2, every_case), strict=True):
        assert_means(*ranks)


def test_gradients_that_cannot_be_rescaled_need_a_count_for_tokens():
    def shares(**options):
        mean = StepMean(lambda: None, torch.device("cpu"))
        for ahead in (2, 0):
            mean.begin_batch(2, ahead)
            yield mean.weigh(torch.ones(()), [0, 1], options).item()
            mean.end_batch()

    assert list(shares()) == [0.5, 0.5]
    assert list(shares(mask=torch.ones(2, 3), count=12)) == [1, 1]
    with pytest.raises(ArgumentError, match="needs count"):
        list(shares(mask=torch.ones(2, 3)))
