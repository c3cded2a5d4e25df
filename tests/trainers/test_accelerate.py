"""What is special to accelerate, where the loop is the user's."""

import pytest
import torch
from accelerate import DataLoaderConfiguration
from accelerate.utils import GradientAccumulationPlugin
from billhook import ArgumentError, OrderError
from billhook.accelerate import Pruner
from processes import in_processes
from regression import RATE, SAMPLES, Job, Model, dataset, optimizer_for
from torch.optim.lr_scheduler import LambdaLR, PolynomialLR
from torch.utils.data import DataLoader
from transformers import get_linear_schedule_with_warmup
from with_accelerate import new_accelerator, train


def open_pruner(**options):
    return Pruner(new_accelerator(**options), dataset(), "full", epochs=2)


@pytest.mark.parametrize(
    ("outside", "inside", "steps"),
    [
        ([0], [], [[1, 2], [3, 4], [5, 6]]),
        ([1, 2], [], [[0, 3], [4, 5], [6]]),
        ([], [0], [[1], [2, 3], [4, 5], [6]]),
        ([], [1], [[0, 2, 3], [4, 5], [6]]),  # its step is not taken, so its gradients stay
        ([], [2, 3], [[0, 1], [4, 5], [6]]),
    ],
    ids=str,
)
def test_skipped_batches_leave_each_step_the_mean_of_those_trained(outside, inside, steps):
    pruner = open_pruner(gradient_accumulation_steps=2)
    accelerator, slopes = pruner.accelerator, torch.zeros(SAMPLES, requires_grad=True)
    optimizer = accelerator.prepare(torch.optim.SGD([slopes], 0))
    batches, taken = [], []
    for index, (ids, _) in enumerate(pruner.loader(8)):
        batches.append(ids)
        if index in outside:
            continue
        with accelerator.accumulate():
            if index in inside:
                continue
            cursor = pruner.stats.cursor
            accelerator.backward(pruner.update(ids, slopes[ids]))
            if accelerator.sync_gradients:
                taken.append(slopes.grad.clone())
                cursor = min(8 * index + 8, SAMPLES)
            assert pruner.stats.cursor == cursor
            optimizer.zero_grad()
    assert pruner.steps == len(steps)
    for gradient, step in zip(taken, steps, strict=True):
        ids = torch.cat([batches[index] for index in step])
        torch.testing.assert_close(gradient, torch.zeros(SAMPLES).index_fill(0, ids, 1 / len(ids)))


def test_a_step_that_was_given_up_does_not_count_in_the_next():
    pruner = open_pruner(gradient_accumulation_steps=2)
    accelerator, slope = pruner.accelerator, torch.zeros(1, requires_grad=True)
    optimizer, taken = accelerator.prepare(torch.optim.SGD([slope], 0)), []
    for index, (ids, _) in enumerate(pruner.loader(8)):
        with accelerator.accumulate():
            if index not in (1, 6):  # else out of memory, say
                accelerator.backward(pruner.update(ids, slope.expand(8)))
                taken += [slope.grad.item()] * accelerator.sync_gradients
            optimizer.zero_grad()
    assert (taken, pruner.stats.cursor) == ([1, 1], SAMPLES)


def test_tokens_are_averaged_over_a_step_with_nothing_prepared():
    accelerator = new_accelerator(gradient_accumulation_steps=2)
    pruner = Pruner(accelerator, torch.tensor([1, 3]), "full", epochs=1)
    slopes = torch.zeros(2, requires_grad=True)
    for ids, (length,) in pruner.loader(1):
        loss = pruner.update(ids, slopes[ids].expand(length), offsets=[0, int(length)])
        accelerator.backward(loss)
    assert slopes.grad.tolist() == [0.25, 0.75]


def test_a_state_saved_within_a_step_repeats_that_step():
    pruner = open_pruner(gradient_accumulation_steps=2)
    accelerator, loader = pruner.accelerator, pruner.loader(8)

    def go_through():
        for ids, _ in loader:
            with accelerator.accumulate():
                pruner.update(ids, torch.ones(len(ids)))
            yield ids.tolist(), accelerator.sync_gradients

    unbroken = []
    for batch in go_through():
        unbroken.append(batch)
        if len(unbroken) == 3:
            accelerator.save_state("state")
    accelerator.load_state("state")
    assert list(go_through()) == unbroken[2:]


def test_a_resume_after_a_skipped_batch_gives_what_was_not_yet_read():
    pruner, rest = open_pruner(gradient_accumulation_steps=2), []
    accelerator, loader = pruner.accelerator, pruner.loader(8)
    for index, (ids, _) in enumerate(loader):
        if index > 0:
            with accelerator.accumulate():
                pruner.update(ids, torch.ones(len(ids)))
        if index == 2:
            accelerator.save_state("state")
        rest += ids.tolist() * (index > 2)
    accelerator.load_state("state")
    assert [row for ids, _ in loader for row in ids.tolist()] == rest


def test_a_count_is_that_of_the_whole_step():
    pruner = open_pruner(gradient_accumulation_steps=2)
    losses = torch.ones(2, SAMPLES // 2, 3, requires_grad=True)
    for (ids, _), tokens in zip(pruner.loader(SAMPLES // 2), losses, strict=True):
        loss = pruner.update(ids, tokens, mask=torch.ones_like(tokens), count=losses.numel())
        pruner.accelerator.backward(loss)
    torch.testing.assert_close(losses.grad, torch.full_like(losses, 1 / losses.numel()))


def test_a_prepared_loader_around_the_sampler_is_refused():
    pruner = open_pruner()
    loader = pruner.accelerator.prepare(DataLoader(pruner.dataset, 8, sampler=pruner.sampler))
    ids, _ = next(iter(loader))
    with pytest.raises(OrderError, match="a second time"):
        pruner.update(ids, torch.ones(8))


def test_misuses_of_the_loader_are_refused():
    pruner = open_pruner()
    loader = pruner.loader(SAMPLES)
    with pytest.raises(ArgumentError, match="leave out skip_first_batches"):
        pruner.accelerator.skip_first_batches(loader, 2)
    with pytest.raises(ArgumentError, match="leave out shuffle"):
        pruner.loader(8, shuffle=True)
    for ids, _ in loader:
        with torch.no_grad(), pytest.raises(OrderError, match="in evaluation"):
            pruner.update(ids, torch.ones(SAMPLES))
    with pytest.raises(OrderError, match=r"pruner\.epochs"):
        list(loader)


def test_a_scheduler_that_counts_steps_is_refused():
    pruner, optimizer = open_pruner(), optimizer_for(Model())
    pruner.accelerator.prepare(optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 14))
    with pytest.raises(ArgumentError, match="ProgressLR"):
        next(pruner.epochs())


def test_a_falling_schedule_of_another_length_is_refused():
    for settings, advice in [({}, "ProgressLR"), ({"save": 0.5, "step_size": 5}, "the run has 10")]:
        pruner = Pruner(new_accelerator(), dataset(), "full", epochs=2, **settings)
        schedule = get_linear_schedule_with_warmup(optimizer_for(Model()), 2, 20)
        pruner.accelerator.prepare(schedule)
        with pytest.raises(ArgumentError, match=advice):
            next(pruner.epochs())


def test_total_steps_must_count_the_steps_that_are_taken():
    accelerator = new_accelerator(gradient_accumulation_steps=2)
    pruner = Pruner(accelerator, dataset(), "full", epochs=2, save=0.5, step_size=5)
    assert len(list(pruner.loader(5))) == 10  # no harm while nothing is sized by it
    assert pruner.total_steps == 10
    with pytest.raises(ArgumentError, match="set step_size=10"):
        list(pruner.loader(5))


def rates_of_prepared_schedulers():
    accelerator = new_accelerator(gradient_accumulation_steps=2)
    pruner = Pruner(accelerator, dataset(), "full", epochs=2, save=0.2, step_size=8)
    schedulers, rates = [], []
    for steps in (pruner.total_steps, 2 * pruner.total_steps):  # the second as accelerate advises
        schedulers += [
            PolynomialLR(optimizer_for(Model()), steps),
            get_linear_schedule_with_warmup(optimizer_for(Model()), 0, steps),
            LambdaLR(optimizer_for(Model()), lambda step, steps=steps: max(1 - step / steps, 0)),
        ]
    optimizers = accelerator.prepare(*(scheduler.optimizer for scheduler in schedulers))
    schedulers = accelerator.prepare(*schedulers)
    for _ in pruner.epochs():
        for ids, _ in pruner.loader(2):
            with accelerator.accumulate():
                pruner.update(ids, torch.ones(2))
                for each in (*optimizers, *schedulers):
                    each.step()
            if accelerator.sync_gradients:
                rates.append([scheduler.get_last_lr()[0] for scheduler in schedulers])
    return rates


def test_prepared_schedulers_end_with_a_run_on_two_processes():
    expected = [pytest.approx([RATE * (1 - step / 10)] * 6) for step in range(1, 11)]
    assert in_processes(2, rates_of_prepared_schedulers) == [expected] * 2


def test_a_closed_pruner_leaves_the_accelerator_to_the_next_fold():
    accelerator = new_accelerator()
    for fold in (dataset()[:20], dataset()[20:]):
        with Pruner(accelerator, fold, "full", epochs=1) as pruner:
            accelerator.save_state("state")
    accelerator = new_accelerator()
    pruner = Pruner(accelerator, dataset()[20:], "full", epochs=1)
    accelerator.load_state("state")
    assert len(pruner.plan()) == 30


def test_a_finished_run_goes_on_with_more_epochs():
    train(Job(batch=25, policy="full", epochs=2, stop_after=4))
    longer = train(Job(batch=25, policy="full", epochs=4, resume=True))
    assert longer.rates == pytest.approx([RATE * left / 8 for left in (4, 3, 2, 1)])


def test_refused_accelerators():
    with pytest.raises(ArgumentError, match="split_batches"):
        open_pruner(dataloader_config=DataLoaderConfiguration(split_batches=True))
    plugin = GradientAccumulationPlugin(num_steps=2, sync_with_dataloader=False)
    with pytest.raises(ArgumentError, match="sync_with_dataloader"):
        open_pruner(gradient_accumulation_plugin=plugin)
