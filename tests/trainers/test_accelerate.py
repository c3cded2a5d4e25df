"""What is special to accelerate, where the loop is the user's."""

import pytest
import torch
from accelerate import DataLoaderConfiguration
from accelerate.utils import GradientAccumulationPlugin
from billhook import ArgumentError, OrderError
from billhook.accelerate import Pruner
from regression import SAMPLES, Model, dataset, optimizer_for
from torch.utils.data import DataLoader
from with_accelerate import new_accelerator


def open_pruner(**options):
    return Pruner(new_accelerator(**options), dataset(), "full", epochs=2)


def test_the_cursor_moves_by_whole_steps_with_or_without_updates():
    pruner, cursors = open_pruner(gradient_accumulation_steps=2), []
    for index, (ids, _) in enumerate(pruner.loader(8)):
        if index not in (1, 2):
            pruner.update(ids, torch.ones(len(ids)))
        cursors.append(pruner.stats.cursor)
    assert cursors == [0, 0, 16, 32, 32, 48, SAMPLES]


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


def test_refused_accelerators():
    with pytest.raises(ArgumentError, match="split_batches"):
        open_pruner(dataloader_config=DataLoaderConfiguration(split_batches=True))
    plugin = GradientAccumulationPlugin(num_steps=2, sync_with_dataloader=False)
    with pytest.raises(ArgumentError, match="sync_with_dataloader"):
        open_pruner(gradient_accumulation_plugin=plugin)
