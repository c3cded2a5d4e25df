"""The mixer with DataLoaders, and it and the meters between real processes."""

import contextlib
import io
import itertools
import random
import warnings
import weakref
from datetime import timedelta

import billhook
import pytest
import torch
from billhook.meters import MetricLogger, MultiDataIterMetricLogger, SmoothedValue
from billhook.torch import Mixer, Pruner
from billhook.torch.distributed import GroupTransport
from test_torch_ranks import on_ranks
from torch.utils.data import (
    ConcatDataset,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    Sampler,
    Subset,
)


def elaborate(rank=0, ranks=1, **loading):
    pruners = {
        name: Pruner(range(size), "infobatch", epochs=3, params={"delta": 1})
        for name, size in (("pruned", 24), ("pruned too", 12))
    }
    sharded = DistributedSampler(range(12), ranks, rank)
    seeded = torch.Generator().manual_seed(3)
    loaders = {
        "shuffled": DataLoader(range(9 + 2 * rank), 2, shuffle=True, **loading),
        "seeded": DataLoader(range(6), 2, shuffle=True, generator=seeded),
        "sharded": DataLoader(range(12), 2, sampler=sharded),
        "pruned": DataLoader(
            pruners["pruned"].dataset, 2, sampler=pruners["pruned"].sampler, **loading
        ),
        "pruned too": DataLoader(
            pruners["pruned too"].dataset, 2, sampler=pruners["pruned too"].sampler
        ),
    }
    loaders = dict(reversed(loaders.items())) if rank else loaders
    by_loss = "return { weights = function(ctx) return ctx.loss:fill(1):clamp(0.5, 2) end }"
    mixer = Mixer(loaders, dict.fromkeys(loaders, 1), steps=90, policy_source=by_loss, interval=16)
    return mixer, pruners


def train(mixer, pruners, steps=None):
    done = []
    for batch, source in itertools.islice(mixer, steps):
        ids = batch[0] if source in pruners else batch
        losses = (ids / 7).requires_grad_()
        if source in pruners:
            pruners[source].update(ids, losses)
        mixer.observe(source, losses)
        done.append((source, ids.tolist()))
    return done


def test_each_pass_is_shuffled_anew_without_the_hosts_generator():
    before = torch.get_rng_state()
    done = train(*elaborate())
    assert torch.equal(torch.get_rng_state(), before)
    for name, size in (("shuffled", 9), ("seeded", 6), ("sharded", 12)):
        ids = [i for source, batch in done if source == name for i in batch]
        assert sorted(ids[:size]) == sorted(ids[size : 2 * size]) == list(range(size))
        assert ids[:size] != ids[size : 2 * size]


@pytest.mark.parametrize(
    "loading", [{}, {"num_workers": 2}, {"num_workers": 1, "persistent_workers": True}]
)
def test_a_resume_repeats_nothing_that_workers_had_fetched_ahead(loading):
    unbroken = train(*elaborate())
    mixer, pruners = elaborate(**loading)
    before = train(mixer, pruners, 41)
    torch.save(mixer.state_dict(), "mix.pt")
    mixer, pruners = elaborate(**loading)
    mixer.load_state_dict(torch.load("mix.pt", weights_only=True))
    iter(mixer)  # an unused iterator changes nothing
    assert before + train(mixer, pruners) == unbroken


def test_a_distributed_sampler_is_told_the_epoch():
    sampler = DistributedSampler(range(8), 1, 0)
    [(batch, _)] = Mixer({"a": DataLoader(range(8), 8, sampler=sampler)}, on_end="drop", epoch=3)
    sampler.set_epoch(3)
    assert batch.tolist() == list(sampler)


class Augmented(Dataset):
    """Each sample is the epoch that it was told."""

    told = -1

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.told

    def set_epoch(self, epoch):
        self.told = epoch


@pytest.mark.parametrize("loading", [{}, {"num_workers": 1, "persistent_workers": True}])
@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: Subset(ConcatDataset([d]), range(4))])
def test_a_dataset_is_told_the_epoch_with_or_without_a_pruner(wrap, loading):
    loader = DataLoader(wrap(Augmented()), 4, **loading)
    mixer = Mixer({"a": loader}, steps=2, epoch=3)
    assert [batch.tolist() for batch, _ in mixer] == [[3] * 4, [4] * 4]

    pruner, told = Pruner(wrap(Augmented()), "full", epochs=2), []
    loader = DataLoader(pruner.dataset, 4, sampler=pruner.sampler, **loading)
    for (ids, batch), _ in Mixer({"a": loader}, {"a": 1}):
        pruner.update(ids, batch.float())
        told.append(batch.tolist())
    assert told == [[0] * 4, [1] * 4]


def test_persistent_workers_stay_if_their_dataset_takes_no_epoch():
    pruner, workers = Pruner(range(2), "full", epochs=2), []
    loader = DataLoader(
        pruner.dataset, 2, sampler=pruner.sampler, num_workers=1, persistent_workers=True
    )
    for (ids, _), _ in Mixer({"a": loader}, {"a": 1}):
        pruner.update(ids, ids.float())
        workers.append(loader._iterator)
    assert workers[0] is workers[1]


def test_a_pruned_source_survives_skipped_batches_and_never_gives_a_batch_of_one():
    pruner, norm = Pruner(range(9), "full", epochs=3), torch.nn.BatchNorm1d(1)
    loader = DataLoader(pruner.dataset, 4, sampler=pruner.sampler)
    for step, ((ids, values), _) in enumerate(Mixer({"a": loader}, {"a": 1})):
        norm(values[:, None].float())
        if step not in (1, 5):
            pruner.update(ids, values.float())
    assert pruner.scores().tolist() == list(range(9))


def test_a_pruned_source_that_has_grown_is_named():
    data = list(range(4))
    pruner = Pruner(data, "full", epochs=2)
    mixer = Mixer({"a": DataLoader(pruner.dataset, 4, sampler=pruner.sampler)}, {"a": 1})
    (ids, values), _ = next(iter(mixer))
    pruner.update(ids, values.float())
    data.append(4)
    with pytest.raises(billhook.OrderError, match=r"source 'a'.*now has 5"):
        next(iter(mixer))


def test_golden_seeds_of_the_passes():
    """A saved run goes on from them, so every later release must give these."""

    class Seeds(Sampler):
        generator = None

        def __iter__(self):
            yield self.generator.initial_seed(), torch.initial_seed()

    mixer = Mixer({"a": Seeds()}, {"a": 1}, steps=2, seed=7, epoch=1, shard=2)
    assert [seeds for seeds, _ in mixer] == [
        (60552471457816821, 53074151465293503),
        (52636589936816364, 16386941497039344),
    ]


def test_a_pruners_error_names_the_source():
    with pytest.raises(billhook.OrderError, match=r"source 'pruned.*cursor has not moved"):
        list(elaborate()[0])


class Stream(IterableDataset):
    def __init__(self, length):
        self.length = length

    def __iter__(self):
        return iter(range(self.length))

    def __len__(self):
        return 1  # as estimates go


# ---- Ranks ---------------------------------------------------------------------------------------


def mix_and_resume(rank):
    unbroken = train(*elaborate(rank, 2))
    mixer, pruners = elaborate(rank, 2)
    before = train(mixer, pruners, 27)
    state = mixer.state_dict()
    if rank == 0:
        torch.save(state, "mix.pt")
    torch.distributed.barrier()
    mixer, pruners = elaborate(rank, 2)
    mixer.load_state_dict(torch.load("mix.pt"))
    assert before + train(mixer, pruners) == unbroken
    assert all(pruner.progress == 1 for pruner in pruners.values())
    return unbroken


def mix_uneven_loaders(rank):
    loaders = {"sized": DataLoader(range(3 + rank)), "stream": DataLoader(Stream(6 - rank))}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with Mixer(loaders, {"sized": 1, "stream": 1}, on_end="drop") as mixer:
            return [source for _, source in mixer], [str(warning.message) for warning in caught]


def meter(rank):
    random.seed(rank)
    logger, printed = MultiDataIterMetricLogger(), io.StringIO()
    iterators = {"a": itertools.count(), "b": itertools.count()}
    with contextlib.redirect_stdout(printed):
        sources = [source for _, source in logger.log_every(30, {"a": 1, "b": 1}, iterators, 10)]
        list(MetricLogger().log_every("xy", 1))
    if rank == 1:
        logger.update(rare=torch.tensor(5.0))
    logger.meters["loss"].update(1 + rank, n=1 + 2 * rank)
    alone = SmoothedValue()
    alone.update(rank)
    for _ in range(2):
        logger.synchronize_between_processes()
        alone.synchronize_between_processes()
    assert (logger.loss.count, logger.loss.global_avg, logger.loss.value) == (4, 1.75, 1 + rank)
    assert (logger.rare.global_avg, alone.global_avg) == (5, 0.5)
    return sources, printed.getvalue()


def meters_wait_as_long_as_the_group():
    waits = set()

    class Watched(GroupTransport):
        def gather(self, data, timeout):
            waits.add(round(timeout / 3600))
            return super().gather(data, timeout)

    transport = Watched(torch.distributed.new_group(timeout=timedelta(hours=3)))
    logger = MultiDataIterMetricLogger(transport=transport)
    list(logger.log_every(1, {"a": 1}, {"a": "x"}, 1))
    logger.synchronize_between_processes()
    assert waits == {3}


def close_and_let_go_of_the_group():
    """As garbage, it would crash the DataLoader worker that came to collect it."""
    for owner in (Mixer({"a": "x"}), Pruner(range(4), epochs=1)):
        group = weakref.ref(owner._own_transport.group)
        owner.close()
        assert group() is None


def all_jobs(rank):
    close_and_let_go_of_the_group()
    meters_wait_as_long_as_the_group()
    return mix_and_resume(rank), mix_uneven_loaders(rank), meter(rank)


def test_two_ranks():
    mixed, uneven, metered = zip(*on_ranks(2, all_jobs), strict=True)
    assert [source for source, _ in mixed[0]] == [source for source, _ in mixed[1]]
    assert [ids for s, ids in mixed[0] if s == "seeded"] != [
        i for s, i in mixed[1] if s == "seeded"
    ]

    sources, said = uneven[0]
    assert uneven[1] == uneven[0]
    assert sorted(sources) == ["sized"] * 3 + ["stream"] * 5
    assert "'sized' has 4 batches on one rank and 3 on another" in said[0]
    assert "'stream' ran out after 5 batches on 1 of 2 ranks" in said[1]

    assert metered[1] == (metered[0][0], "")
    assert metered[0][1].count("eta: ") == 4 + 2


def mix_of_one(pruner):
    loader = DataLoader(pruner.dataset, 8, sampler=pruner.sampler)
    return Mixer({"only": loader}, {"only": 1}, pruners={"only": pruner})


@pytest.mark.parametrize("policy", ["full", "random"])
def test_a_prefetcher_around_a_pruned_source_is_refused_at_the_first_late_batch(policy):
    pruner = Pruner(range(32), policy, epochs=3)
    with pytest.raises(billhook.OrderError, match="prefetch inside"):  # noqa: PT012
        for ((ids, values), _), _ in itertools.pairwise(mix_of_one(pruner)):
            pruner.update(ids, values.float())
    assert (pruner.epoch, pruner.stats.cursor) == (2, 0)


def test_a_pruned_sources_last_batch_may_be_skipped():
    pruner = Pruner(range(32), "random", epochs=3)
    for (ids, values), _ in mix_of_one(pruner):
        if pruner.stats.cursor + len(ids) < pruner.current_plan.kept:
            pruner.update(ids, values.float())
    assert pruner.epoch == 3
