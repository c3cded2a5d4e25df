"""The loader that all trainers share."""

import pytest
import torch
from billhook.torch import Pruner
from billhook.torch._trainers import PlanLoader


@pytest.mark.parametrize(
    ("samples", "size", "drop_last", "sizes"),
    [
        (8, 4, False, [4, 4]),
        (9, 4, False, [4, 3, 2]),
        (10, 4, False, [4, 4, 2]),
        (5, 2, False, [2, 2, 2]),
        (3, 1, False, [1, 1, 1]),
        (1, 4, False, [2]),
        (9, 4, True, [4, 4]),
        (3, 4, True, [4]),
    ],
)
def test_no_batch_is_too_small_and_the_cursor_follows(samples, size, drop_last, sizes):
    pruner = Pruner(range(samples), "full", epochs=1)
    loader, seen = PlanLoader(pruner, size, drop_last=drop_last), []
    batches = [ids.tolist() for ids, _ in loader]
    assert (list(map(len, batches)), len(loader)) == (sizes, len(sizes))
    for done, ids in enumerate(batches, 1):
        seen = list(dict.fromkeys(seen + ids))
        loader.advance_to(done)
        assert seen == pruner.current_plan.ids[: pruner.stats.cursor].tolist()


def test_the_dataset_is_told_each_epoch_unless_the_loop_tells_it():
    class Augmented(list):
        def set_epoch(self, epoch):
            self[:] = [epoch] * 2

    pruner, read = Pruner(Augmented([None] * 2), "full", epochs=3), []
    loader = PlanLoader(pruner, 2)
    for epoch in pruner.epochs():
        if epoch == 2:
            loader.set_epoch(20)
        read += [batch[0].item() for _, batch in loader]
        loader.advance_to(1)
    assert read == [0, 20, 2]


def test_even_the_first_batch_may_be_dropped_whole():
    loader = PlanLoader(Pruner(range(4), "full", epochs=1), 2, lambda _: torch.zeros(0))
    assert [len(ids) for ids, _ in loader] == [0, 0]
