import pickle
import warnings
from argparse import Namespace

import billhook
import numpy as np
import pytest
import torch
from accelerate.data_loader import BatchSamplerShard
from billhook import ArgumentError, OrderError, PruningWarning
from billhook.compat import InfoBatch, RePB, SeTa, Static, prune
from processes import in_processes
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset

N = 100
TRUE = torch.randperm(N, generator=torch.Generator().manual_seed(0)) / 10.0 + 1
ARGS = {"epochs": 4, "prune_ratio": 0.5, "delta": 0.875, "num_group": 4, "window_scale": 0.5}
ARGS["alpha"] = 32
POLICIES = {
    "InfoBatch": ("infobatch", {"ratio": 0.5}),
    "SeTa": ("seta", {"ratio": 0.5, "groups": 4}),
    "RePB": ("repb", {"ratio": 0.5, "batch": 32}),
}


def rows():
    return TensorDataset(torch.arange(N))


def loader_of(data, **options):
    return DataLoader(data, batch_size=8, sampler=data.sampler, **options)


def epoch(data, batches, skip=(), before=lambda step: None):
    """The rows that were seen, and the weight that each got."""
    seen, weights = [], []
    for step, (batch,) in enumerate(batches):
        before(step)
        if step in skip:
            continue
        losses = TRUE[batch].requires_grad_()
        data.update(losses).backward()
        assert torch.equal(losses, TRUE[batch])
        seen += batch.tolist()
        weights += (losses.grad * len(batch)).tolist()
    return seen, weights


def scored(data):
    """How many samples have a score. None may have a wrong one."""
    known = ~data.scores.isnan()
    assert torch.equal(data.scores[known], TRUE[: len(data)][known])
    return int(known.sum())


def begin_next(loader):
    next(iter(loader.sampler))


def plans_for(kind):
    policy, params = POLICIES[kind]
    pruner = billhook.Pruner(N, policy, epochs=4, params=params)
    while plan := pruner.plan():
        yield plan
        pruner.observe(plan.ids, TRUE[plan.ids].numpy())


@pytest.mark.parametrize("kind", POLICIES)
@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 1, "persistent_workers": True}], ids=str
)
def test_a_loop_trains_on_the_policys_plans(kind, options):
    data = prune(rows(), Namespace(prune_type=kind, **ARGS))
    loader, pruned = loader_of(data, **options), 0
    assert len(loader) == 13
    for plan in plans_for(kind):
        seen, weights = epoch(data, loader)
        if len(plan) % 8 == 1:
            assert (seen.pop(), weights.pop()) == (seen[-1], weights[-1])
        assert seen == plan.ids.tolist()
        np.testing.assert_allclose(weights, plan.weights, rtol=1e-6)
        np.testing.assert_array_equal(data.get_weights(seen), plan.weights)
        assert len(data.sampler) == len(seen)
        assert data.iterations == plan.epoch
        pruned += N - len(seen)
    assert data.get_pruned_count() == pruned > 0
    assert data.get_saved_ratio() == pruned / (4 * N)
    assert scored(data) > N / 2
    assert data.mean_score() == pytest.approx(TRUE[~data.scores.isnan()].mean())


def test_spawned_workers_get_the_samples():
    data = InfoBatch(rows(), 4)
    epoch(data, loader_of(data, num_workers=1, multiprocessing_context="spawn"))
    assert scored(data) == N
    with pytest.raises(TypeError, match="cannot prune"):
        pickle.loads(pickle.dumps(data)).update(TRUE)


def test_nothing_is_patched():
    assert torch.utils.data.dataloader._BaseDataLoaderIter.__next__.__module__.startswith("torch")


def test_static_keeps_one_random_part():
    data = Static(rows(), 2, 0.75)
    first, second = (epoch(data, loader_of(data))[0] for _ in range(2))
    assert len(data) == len(set(first)) == 25
    assert first != second
    assert set(first) == set(second) != set(range(25))
    assert data.get_saved_ratio() == 0.75


@pytest.mark.parametrize("kind", [None, "none", "None"])
def test_no_pruning(kind):
    data = prune(rows(), {"prune_type": kind, "epochs": 3})
    for _ in range(3):
        seen, weights = epoch(data, loader_of(data))
        assert sorted(seen) == list(range(N))
        assert weights == pytest.approx([1] * N)


@pytest.mark.parametrize(("method", "kept"), [(InfoBatch, N), (RePB, N), (SeTa, N // 2)])
def test_a_loop_may_outlast_its_epochs(method, kept):
    data = method(rows(), 2, 0.5)
    assert [len(epoch(data, loader_of(data))[0]) for _ in range(4)][2:] == [kept, kept]
    assert scored(data) >= kept


def test_a_peek_costs_no_epoch():
    data = InfoBatch(rows(), 4)
    loader = loader_of(data)
    iter(loader), next(iter(loader))
    assert epoch(data, loader)[0] == next(plans_for("InfoBatch")).ids.tolist()


@pytest.mark.parametrize("workers", [0, 2])
def test_drop_last_is_no_cause_for_doubt(workers):
    data = InfoBatch(rows(), 4)
    loader = loader_of(data, drop_last=True, num_workers=workers)
    epoch(data, loader)
    begin_next(loader)
    assert scored(data) == 96


def test_a_loop_that_looks_ahead_scores_the_right_samples():
    data = InfoBatch(rows(), 4)
    epoch(data, list(loader_of(data)))
    assert scored(data) == N


def one_behind(loader):
    """As a prefetcher gives the batches."""
    batches = iter(loader)
    held = next(batches)
    for batch in batches:
        yield held
        held = batch
    yield held


@pytest.mark.parametrize(("workers", "read"), [(0, iter), (1, iter), (0, one_behind)])
@pytest.mark.parametrize("step", [0, 1, 5])
def test_a_skipped_update_costs_only_its_own_batch(workers, read, step):
    data = InfoBatch(rows(), 4)
    loader = loader_of(data, num_workers=workers)
    epoch(data, read(loader))
    seen, weights = epoch(data, read(loader), skip=[step])
    assert set(weights) != {1}
    np.testing.assert_allclose(weights, data.get_weights(seen), rtol=1e-6)
    assert scored(data) == N


def test_a_skipped_first_batch_of_the_run_cannot_be_told_from_a_prefetcher():
    data = InfoBatch(rows(), 4)
    loader = loader_of(data)
    with pytest.warns(PruningWarning, match="epoch 1") as said:  # noqa: PT031
        epoch(data, loader, skip=[0])
        begin_next(loader)
    assert "not kept" in str(said[-1].message)
    assert scored(data) == 0
    epoch(data, loader)
    assert scored(data) == N


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("position", [2, 50, 99])
def test_a_dropped_sample_costs_only_its_own_batch(workers, position):
    bad = int(next(plans_for("InfoBatch")).ids[position])
    data = InfoBatch(range(N), 4)
    loader = loader_of(
        data,
        num_workers=workers,
        collate_fn=lambda ids: [torch.tensor([i for i in ids if i != bad])],
    )
    with pytest.warns(PruningWarning, match="lacks some samples"):
        epoch(data, loader)
    assert scored(data) == (96 if position == 99 else 92)


def test_a_collate_function_that_sorts_is_refused_only_for_training():
    data = InfoBatch(range(N), 4)
    options = {"collate_fn": lambda ids: torch.tensor(sorted(ids, reverse=True))}
    assert len(list(DataLoader(data, 8, **options))) == 13
    with pytest.raises(OrderError, match="reorders its samples"):
        next(iter(loader_of(data, **options)))


def test_a_last_batch_of_one_is_doubled():
    data = InfoBatch(TensorDataset(torch.arange(17)), 4)
    seen, _ = epoch(data, loader_of(data))
    assert (len(seen), seen[-1], scored(data)) == (18, seen[-2], 17)


def test_a_dataset_that_has_grown_is_refused():
    samples = [(i,) for i in range(16)]
    data = InfoBatch(samples, 4)
    epoch(data, loader_of(data))
    samples.append((16,))
    with pytest.raises(OrderError, match="now has 17"):
        epoch(data, loader_of(data))


@pytest.mark.parametrize("workers", [0, 2])
def test_validation_without_gradients_scores_nothing(workers):
    data = InfoBatch(rows(), 4)

    def validate(_):
        with torch.no_grad():
            assert data.update(torch.full((8,), 99.0)) == 99

    with pytest.warns(PruningWarning, match="validation"):
        epoch(data, loader_of(data, num_workers=workers), before=validate)
    assert scored(data) == N


@pytest.mark.parametrize("workers", [0, 1])
def test_a_second_update_for_one_batch_is_refused(workers):
    data = InfoBatch(rows(), 4)
    batches = iter(loader_of(data, num_workers=workers))
    epoch(data, [next(batches)])
    with pytest.raises(OrderError, match="twice for one"):
        data.update(torch.full((8,), 99.0))
    epoch(data, batches)
    with pytest.warns(PruningWarning, match="after the loader's last batch"):
        assert data.update(torch.full((8,), 99.0)) == 99
    assert scored(data) == N


def test_a_loader_that_accelerate_shards_again_is_refused():
    data = InfoBatch(rows(), 4)
    shard = BatchSamplerShard(loader_of(data).batch_sampler, num_processes=2, process_index=1)
    with pytest.raises(OrderError, match="sharded already"):
        epoch(data, DataLoader(data, batch_sampler=shard))


@pytest.mark.parametrize(
    "load",
    [
        lambda data: DataLoader(data, 8, sampler=list(data.sampler)[1::2]),
        lambda data: DataLoader(data, 8, sampler=sorted(data.sampler)),
        lambda data: loader_of(data, num_workers=1, in_order=False),
        lambda data: DataLoader(data, 8, shuffle=True),
    ],
)
def test_a_loader_that_does_not_keep_to_the_sampler_is_refused(load):
    data = InfoBatch(rows(), 4)
    with pytest.raises(OrderError, match=r"dataset\.sampler"):
        epoch(data, load(data))
    assert scored(data) == 0


class Batches:
    """A batch sampler of the user's own."""

    def __init__(self, sampler, cut):
        self.sampler, self.cut = sampler, cut

    def __iter__(self):
        yield from self.cut(self.sampler)


def growing(sampler):
    """It reads one id past each batch, as one with a budget of tokens does."""
    batch, size = [], 2
    for index in sampler:
        if len(batch) == size:
            yield batch
            batch, size = [], size + 1
        batch.append(index)
    yield batch


def eights(ids):
    return list(BatchSampler(ids, 8, drop_last=False))


@pytest.mark.parametrize(
    ("cut", "workers"), [(growing, 0), (growing, 1), (eights, 0), (lambda s: eights(list(s)), 0)]
)
def test_a_batch_sampler_that_keeps_the_order_is_followed(cut, workers):
    data = InfoBatch(rows(), 4)
    loader = DataLoader(data, batch_sampler=Batches(data.sampler, cut), num_workers=workers)
    epoch(data, loader)
    assert scored(data) == N
    seen, weights = epoch(data, loader, skip=[3])
    assert set(weights) != {1}
    np.testing.assert_allclose(weights, data.get_weights(seen), rtol=1e-6)
    assert (scored(data), data.iterations) == (N, 2)


@pytest.mark.parametrize(
    "cut",
    [
        lambda sampler: map(sorted, growing(sampler)),
        lambda sampler: map(sorted, eights(sampler)),
        lambda sampler: eights(sampler)[::-1],
        lambda sampler: growing(index for index in sampler if index != 7),
    ],
)
def test_a_batch_sampler_that_changes_the_order_is_refused(cut):
    data = InfoBatch(rows(), 4)
    with pytest.raises(OrderError, match="keeps its order"):
        epoch(data, DataLoader(data, batch_sampler=Batches(data.sampler, cut)))
    assert scored(data) == 0


def test_an_early_end_keeps_its_scores_however_far_the_workers_are():
    data = InfoBatch(rows(), 8, 0)
    loader = loader_of(data, num_workers=1)
    epoch(data, (batch for _, batch in zip(range(3), loader, strict=False)))
    begin_next(loader)
    assert scored(data) == 24


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({**ARGS, "prune_type": "infobatch"}, "did you mean 'InfoBatch'"),
        ({**ARGS, "prune_type": "Other"}, "use InfoBatch, SeTa"),
        ({**ARGS, "prune_type": "InfoBatch", "prune_ratio": 1.5}, "ratio"),
        ({**ARGS, "prune_type": "RePB", "alpha": 8}, "batch"),
        ({"prune_type": "SeTa", "epochs": 3}, "no 'prune_ratio'"),
    ],
)
def test_wrong_arguments(args, message):
    with pytest.raises(billhook.Error, match=message):
        prune(rows(), args)


@pytest.mark.parametrize("shape", [(), (8, 1)])
def test_wrong_shapes(shape):
    with pytest.raises(ArgumentError, match="one loss per sample"):
        InfoBatch(rows(), 4).update(torch.ones(shape))


def on_a_rank():
    data = InfoBatch(rows(), 4)
    loader, epochs = loader_of(data, num_workers=1, multiprocessing_context="fork"), []
    assert isinstance(loader.sampler, DistributedSampler)
    assert len(loader) == 7
    for number in range(4):
        loader.sampler.set_epoch(number)
        epochs.append(epoch(data, loader)[0])

    lopsided = InfoBatch(rows(), 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        epoch(lopsided, loader_of(lopsided), skip=[2] * torch.distributed.get_rank())
        next(iter(lopsided.sampler))
    return epochs, scored(lopsided), len(caught)


def test_two_processes_share_each_plan():
    (first, *zero), (second, *one) = in_processes(2, on_a_rank)
    for plan, a, b in zip(plans_for("InfoBatch"), first, second, strict=True):
        assert len(a) == len(b)
        assert np.ravel([a, b], order="F")[: plan.kept].tolist() == plan.ids.tolist()
    assert (zero, one) == ([92, 0], [92, 0])
