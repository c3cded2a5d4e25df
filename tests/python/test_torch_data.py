"""The dataset and the sampler, in every kind of loader."""

import pickle
import warnings
from itertools import product

import datasets
import numpy as np
import pytest
import torch
from billhook import OrderError, PruningWarning
from billhook.torch import Pruner
from torch.utils.data import ChainDataset, DataLoader, Dataset, Subset
from torchdata.stateful_dataloader import StatefulDataLoader
from training import Run, assert_same_outcome

# Epochs of 4, 2 and 6 batches of 5.
UNEVEN = "return { plan = function(ctx) return ctx:all():limit(({20, 10, 30})[ctx.epoch]) end }"


def uneven(dataset=range(100, 140)):
    return Pruner(dataset, policy_source=UNEVEN, epochs=3)


@pytest.fixture(scope="module")
def unbroken():
    return Run().train()


FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}
SPAWNED = {"num_workers": 1, "multiprocessing_context": "spawn"}
PERSISTENT = {"persistent_workers": True}


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *product([DataLoader, StatefulDataLoader], [{}, FORKED, FORKED | PERSISTENT]),
        (DataLoader, SPAWNED | PERSISTENT),
    ],
)
def test_each_epoch_trains_its_plan_and_knows_its_length(kind, options):
    pruner = uneven()
    loader = kind(
        pruner.dataset,
        5,
        sampler=pruner.sampler,
        collate_fn=pruner.collate(torch.tensor),
        **options,
    )
    lengths = []
    for _ in pruner.epochs():
        lengths.append(len(loader))
        trained = []
        for ids, values in loader:
            assert torch.equal(values, ids + 100)
            pruner.update(ids, values.float())
            trained += ids.tolist()
        assert trained == pruner.current_plan.ids.tolist()
    assert (lengths, len(loader), list(pruner.sampler)) == ([4, 2, 6], 0, [])
    seen = np.flatnonzero(~np.isnan(pruner.scores()))
    assert np.array_equal(pruner.scores()[seen], seen + 100)


def test_looking_at_the_loader_changes_nothing(unbroken):
    run = Run()
    assert len(run.loader) == len(run.loader) == 8
    assert next(iter(run.loader))[0].tolist() == unbroken.steps[0]
    run.loader.sampler.set_epoch(3)
    assert list(run.pruner.sampler) == list(run.pruner.sampler)
    assert run.train().steps == unbroken.steps


def test_scores_that_come_after_the_length_was_asked_get_a_warning():
    pruner = uneven()
    len(pruner.sampler)
    with pytest.warns(PruningWarning, match=r"len\(loader\)"):
        pruner.score([0], [1.0])
    assert pruner.plan().epoch == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pruner.score([0], [1.0])


def test_a_long_plan_comes_out_whole_as_python_integers():
    pruner = Pruner(range(10000), "full", epochs=1)
    ids = list(pruner.sampler)
    assert ids == pruner.plan().ids.tolist()
    assert {type(index) for index in ids} == {int}


def test_batches_may_be_reported_late_and_out_of_order():
    pruner = Pruner(range(40), "full", epochs=2)
    for ids, values in reversed(list(DataLoader(pruner.dataset, 7, sampler=pruner.sampler))):
        pruner.update(ids, values.float())
    assert pruner.plan().epoch == 2
    assert pruner.scores().tolist() == list(range(40))


TABLE = datasets.Dataset.from_dict({"x": list(range(60))})


@pytest.mark.parametrize(
    ("dataset", "first"),
    [(TABLE, 0), (TABLE.with_format("torch"), 0), (Subset(TABLE, range(20, 60)), 20)],
)
def test_an_id_is_a_position_in_the_given_dataset(dataset, first):
    pruner = uneven(dataset)
    ids, batch = next(iter(DataLoader(pruner.dataset, 5, sampler=pruner.sampler)))
    assert ids.dtype == torch.int64
    assert torch.equal(batch["x"], ids + first)
    assert pruner.dataset[3] == (3, {"x": 3 + first})


class InBulk(Dataset):
    classes = ("shirt", "shoe")

    def __init__(self, finish=list):
        self.finish = finish

    def __len__(self):
        return 40

    def __getitem__(self, index):
        raise AssertionError("fetched alone")

    def __getitems__(self, indices):
        return self.finish(indices)


def test_bulk_fetching_and_attributes_pass_through_and_survive_pickling():
    data = pickle.dumps(uneven(InBulk()).dataset)
    assert b"Pruner" not in data
    dataset = pickle.loads(data)
    assert dataset.__getitems__([4, 2]) == [(4, 4), (2, 2)]
    assert dataset.classes == ("shirt", "shoe")


def test_a_dataset_that_fetches_finished_batches_keeps_them():
    pruner = uneven(InBulk(torch.tensor))
    collate = pruner.collate(lambda batch: batch * 2)
    ids, batch = next(
        iter(DataLoader(pruner.dataset, 5, sampler=pruner.sampler, collate_fn=collate))
    )
    assert torch.equal(batch, ids * 2)
    assert torch.equal(*next(iter(DataLoader(pruner.dataset, 5, sampler=pruner.sampler))))


@pytest.mark.parametrize("dataset", [ChainDataset([]), 100, iter([])])
def test_only_a_map_style_dataset_will_do(dataset):
    with pytest.raises(TypeError, match="map-style"):
        uneven(dataset)


@pytest.mark.parametrize(("workers", "stop"), [(0, 5), (0, 8), (0, 11), (2, 8), (2, 11)])
@pytest.mark.parametrize("kind", [DataLoader, StatefulDataLoader])
def test_a_resume_goes_on_from_what_was_trained_not_fetched(unbroken, kind, workers, stop):
    """Step 8 is the last of epoch 1."""
    options = {"loader": kind, "micro": 2, **(FORKED | PERSISTENT if workers else {})}
    Run(**options).train(stop).save("run.pt")
    resumed = Run(**options).load("run.pt").train()
    assert resumed.steps == unbroken.steps[stop:]
    assert_same_outcome(resumed.outcome(), unbroken.outcome())


def test_a_stateful_loader_saved_after_its_epoch_loses_none():
    pruner = uneven()
    loader = StatefulDataLoader(pruner.dataset, 5, sampler=pruner.sampler)
    for ids, values in loader:
        pruner.update(ids, values.float())
    resumed = uneven()
    resumed.load_state_dict(pruner.state_dict())
    again = StatefulDataLoader(resumed.dataset, 5, sampler=resumed.sampler)
    again.load_state_dict(loader.state_dict())
    assert [len([resumed.update(i, v.float()) for i, v in again]) for _ in resumed.epochs()] == [
        2,
        6,
    ]


def test_a_stateful_loader_resumes_at_the_cursor_and_needs_the_pruners_state(unbroken):
    run = Run(loader=StatefulDataLoader).train(3)
    state = run.loader.state_dict()
    run.loader.load_state_dict(state)
    assert next(iter(run.loader))[0].tolist() == unbroken.steps[3]

    fresh = Run(loader=StatefulDataLoader)
    fresh.loader.load_state_dict(state)
    with pytest.raises(OrderError, match="load the pruner's state_dict as well"):
        fresh.train()
