"""The cursor and the learning rate follow the optimiser's steps."""

import math
from itertools import pairwise

import pytest
import torch
from billhook import ArgumentError, OrderError
from billhook.torch import ProgressLR, Pruner, cosine, linear
from torch.utils.data import DataLoader
from training import STEP, Run


def make_optimizer():
    weight = torch.ones((), requires_grad=True)
    return weight, torch.optim.SGD([weight], lr=0.1)


def test_total_steps_is_known_at_the_start_and_the_rate_ends_at_zero():
    run = Run(micro=3)
    assert run.pruner.total_steps == 0.75 * 96 * 4 / STEP
    assert len(run.train().steps) == run.pruner.total_steps
    assert run.pruner.stats.saved_by_selection > 0
    assert run.scheduler.get_last_lr() == [0]


def test_the_rate_follows_progress_through_epochs_of_any_length():
    source = "return { plan = function(c) return c:all():limit(c.epoch == 2 and 70 or 100) end }"
    pruner = Pruner(range(100), policy_source=source, epochs=3)
    weight, optimizer = make_optimizer()
    scheduler = ProgressLR(optimizer, pruner, lambda progress: 1 - progress)
    rates = [optimizer.param_groups[0]["lr"]]
    for _ in pruner.epochs():
        for ids, values in DataLoader(pruner.dataset, 10, sampler=pruner.sampler):
            pruner.update(ids, weight * values).backward()
            optimizer.step()
            scheduler.step()
            rates.append(optimizer.param_groups[0]["lr"])
    assert (len(rates), rates[0], rates[-1]) == (28, 0.1, 0)
    assert rates[17] == pytest.approx(0.1 / 3)
    assert all(later < earlier for earlier, later in pairwise(rates))


def test_the_curves_warm_up_and_fall_to_their_final_share():
    points = [0, 0.1, 0.2, 0.4, 1]
    assert list(map(linear(0.2, 0.2), points)) == pytest.approx([0, 0.5, 1, 0.8, 0.2])
    assert list(map(cosine(0.2), points)) == pytest.approx([0, 0.5, 1, 0.5 + math.sqrt(1 / 8), 0])
    with pytest.raises(ArgumentError, match="warmup is a share"):
        cosine(warmup=500)


@pytest.mark.parametrize("follow", [False, True])
def test_under_accumulation_the_cursor_moves_with_the_steps_and_odd_tails_count(follow):
    pruner = Pruner(range(20), "random", params={"ratio": 0.5}, epochs=3)
    loader = DataLoader(pruner.dataset, 2, sampler=pruner.sampler)
    weight, optimizer = make_optimizer()
    if follow:
        pruner.follow(optimizer)
    cursors = []
    for _ in pruner.epochs():
        for index, (ids, values) in enumerate(loader, 1):
            pruner.update(ids, weight * values, advance=None if follow else False).backward()
            if index % 2 == 0 or index == len(loader):
                optimizer.step()
                if not follow:
                    pruner.advance()
            cursors.append(pruner.stats.cursor)
    assert cursors == [0, 4, 4, 8, 10] * 3


def test_steps_that_a_scaler_skips_still_count():
    pruner = Pruner(range(12), "random", params={"ratio": 0.5}, epochs=2)
    weight, optimizer = make_optimizer()
    pruner.follow(optimizer)
    scaler = torch.amp.GradScaler("cpu")
    cursors = []
    for _ in pruner.epochs():
        for index, (ids, _) in enumerate(DataLoader(pruner.dataset, 2, sampler=pruner.sampler)):
            losses = weight * torch.full((2,), 1.0 if index == 1 else math.inf)
            optimizer.zero_grad()
            scaler.scale(pruner.update(ids, losses)).backward()
            scaler.step(optimizer)
            scaler.update()
            cursors.append(pruner.stats.cursor)
    assert (cursors, pruner.stats.spent) == ([0, 4, 4] * 2, 12)


def test_an_epoch_without_updates_is_an_error_not_an_endless_loop():
    with pytest.raises(OrderError, match="the cursor has not moved"):
        list(Pruner(range(10), epochs=2).epochs())


def test_a_loop_without_epochs_is_told_what_it_lacks():
    pruner = Pruner(range(10), epochs=2)
    loader = DataLoader(pruner.dataset, 10, sampler=pruner.sampler)
    ids, values = next(iter(loader))
    pruner.update(ids, values.float())
    ids, values = next(iter(loader))
    with pytest.raises(ArgumentError, match=r"has 0 left.*pruner\.epochs\(\)"):
        pruner.update(ids, values.float())
