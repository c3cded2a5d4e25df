"""The batch sampler and the collate function, alone and on real ranks."""

import re
import runpy
import sys
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from billhook import ArgumentError, OrderError, RanksError
from billhook.torch import PackCollate, PackSampler, Pruner, mean_count
from test_torch_ranks import on_ranks
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

EXAMPLE = Path(__file__).parents[2] / "examples" / "packed_language_model.py"
FORKED = {"num_workers": 2, "multiprocessing_context": "fork"}

_rng = np.random.default_rng(0)
SAMPLES = [_rng.integers(0, 16, _rng.integers(2, 30)).tolist() for _ in range(120)]
LENGTHS = [len(sample) for sample in SAMPLES]

# ---- Collating -----------------------------------------------------------------------------------


def test_no_target_crosses_into_the_next_sample():
    batch = PackCollate()([[1, 2, 3], np.array([4], np.uint16), torch.tensor([5, 6])])
    assert batch.input_ids.tolist() == [1, 2, 3, 4, 5, 6]
    assert batch.position_ids.tolist() == [0, 1, 2, 0, 0, 1]
    assert batch.labels.tolist() == [-100, 2, 3, -100, -100, 6]
    assert batch.targets.tolist() == [2, 3, -100, -100, 6, -100]
    assert batch.offsets.tolist() == batch.cu_seqlens.tolist() == [0, 3, 4, 6]
    assert (batch.cu_seqlens.dtype, batch.max_seqlen) == (torch.int32, 3)
    blocks = (torch.ones(n, n).tril() for n in (3, 1, 2))
    assert torch.equal(batch.attention_mask(), torch.block_diag(*blocks).bool())


def test_labels_padding_and_other_fields_are_carried_along():
    batch = PackCollate(pad_to=7, pad_id=9)(
        [
            {"input_ids": [1, 2, 3], "labels": [-100, -100, 3], "pixels": torch.ones(2, 4)},
            {"input_ids": [4, 5, 0], "attention_mask": [1, 1, 0], "pixels": np.ones((1, 4), "f")},
            {"input_ids": [], "source": "web"},
        ]
    ).to("cpu")
    assert batch.input_ids.tolist() == [1, 2, 3, 4, 5, 9, 9]
    assert batch.targets.tolist() == [-100, 3, -100, 5, -100, -100, -100]
    assert (batch.offsets.tolist(), batch.cu_seqlens.tolist()) == ([0, 3, 5, 5], [0, 3, 5, 7])
    assert (batch.extras["pixels"].shape, batch.extras["source"]) == ((3, 4), [None, None, "web"])


def test_an_empty_pack_becomes_a_filler_without_targets():
    batch = PackCollate(filler={"input_ids": [1, 2], "pixels": torch.ones(1, 4)})([])
    assert (batch.input_ids.tolist(), batch.offsets.tolist()) == ([1, 2], [0])
    assert not batch.mask.any()
    assert "pixels" in batch.extras


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ({"text": "x"}, "needs input_ids"),
        ({"input_ids": [1, 2], "labels": [1]}, r"labels have the shape \(1,\), not \(2,\)"),
        ([[1, 2]], r"the shape \(1, 2\)"),
        ("some text", "must be token ids, not 'some text'"),
        ((7, [1, 2]), r"use pruner\.collate"),
    ],
)
def test_a_bad_sample_is_named(sample, message):
    with pytest.raises(ArgumentError, match=message):
        PackCollate()([sample])


def test_a_field_that_cannot_be_joined_is_named():
    with pytest.raises(ArgumentError, match="pixels end to end"):
        PackCollate()([{"input_ids": [1], "pixels": torch.ones(1, side)} for side in (2, 3)])


# ---- Without a pruner ----------------------------------------------------------------------------


def test_shards_cover_each_epoch_in_new_packs_and_resume_by_step():
    samplers = [PackSampler(LENGTHS, max_tokens=64, shard=s, shards=4, parts=2) for s in range(4)]
    epochs = []
    for epoch in range(2):
        for sampler in samplers:
            sampler.set_epoch(epoch)
        epochs.append([list(sampler) for sampler in samplers])
        assert {len(packs) for packs in epochs[-1]} == {len(samplers[0])}
        assert sorted(chain(*chain(*epochs[-1]))) == list(range(120))
    assert epochs[0] != epochs[1]
    samplers[3].set_epoch(0, first_step=3)
    assert list(samplers[3]) == epochs[0][3][3:]
    assert len(samplers[3]) == len(epochs[0][3]) - 3
    samplers[3].set_epoch(0, first_step=99)
    with pytest.raises(OrderError, match="cannot resume after 99 steps"):
        len(samplers[3])


def test_lengths_that_have_grown_are_refused():
    lengths = list(LENGTHS)
    sampler = PackSampler(lengths, max_tokens=64)
    lengths.append(5)
    with pytest.raises(OrderError, match=r"120 lengths .* now are 121"):
        list(sampler)


# ---- With one ------------------------------------------------------------------------------------


class Run:
    """A bigram model, in doubles so that sums in another order agree."""

    def __init__(self, samples=SAMPLES, kind=DataLoader, max_tokens=64, **loading):
        torch.manual_seed(0)
        self.model = self.wrapped = torch.nn.Embedding(16, 16).double()
        if dist.is_initialized():
            self.wrapped = torch.nn.parallel.DistributedDataParallel(self.model)
        self.pruner = Pruner(samples, "infobatch", epochs=3, params={"delta": 1})
        lengths = [len(sample) for sample in samples]
        self.sampler = PackSampler(lengths, max_tokens=max_tokens, pruner=self.pruner)
        collate = self.pruner.collate(PackCollate())
        self.loader = kind(
            self.pruner.dataset, batch_sampler=self.sampler, collate_fn=collate, **loading
        )

    def steps(self):
        for epoch in self.pruner.epochs():
            expected, taken = len(self.loader), 0
            for ids, batch in self.loader:
                losses = F.cross_entropy(
                    self.wrapped(batch.input_ids), batch.targets, reduction="none"
                )
                count = mean_count(batch.mask.sum())
                self.model.zero_grad()
                self.pruner.update(
                    ids, losses, offsets=batch.offsets, mask=batch.mask, count=count
                ).backward()
                taken += 1
                yield epoch, ids.tolist(), self.pruner.progress
            assert taken == expected

    def own_losses(self, sample):
        tokens = torch.tensor(sample)
        return F.cross_entropy(self.model(tokens[:-1]), tokens[1:], reduction="none")


def test_each_samples_score_is_the_loss_that_it_has_alone():
    run = Run()
    steps = list(run.steps())
    assert steps[-1][2] == 1
    assert sum(epoch == 2 for epoch, *_ in steps) < sum(epoch == 1 for epoch, *_ in steps)
    alone = [run.own_losses(sample).mean().item() for sample in SAMPLES]
    np.testing.assert_allclose(run.pruner.scores(), alone, rtol=1e-6)


def longest_first(samples):
    return sorted(samples, key=len, reverse=True)


def without_long_ones(samples):
    return [sample for sample in samples if len(sample) < 20]


@pytest.mark.parametrize("change", [longest_first, without_long_ones])
def test_scores_follow_samples_that_are_sorted_or_dropped_before_packing(change):
    run = Run()
    run.loader.collate_fn = run.pruner.collate(lambda samples: PackCollate()(change(samples)))
    list(run.steps())
    alone = [run.own_losses(s).mean().item() if change([s]) else np.nan for s in SAMPLES]
    np.testing.assert_allclose(run.pruner.scores(), alone, rtol=1e-6)


def test_a_resume_after_a_skipped_pack_gives_what_was_not_trained():
    run, resumed = Run(), Run()
    first, _, third = islice(run.sampler, 3)
    for ids in (first, third, third):
        run.pruner.update(ids, torch.ones(len(ids)))
    resumed.pruner.load_state_dict(run.pruner.state_dict())
    assert sorted(chain(first, third, *resumed.sampler)) == list(range(120))


def test_the_pruners_seed_is_the_default():
    def first_epoch(run_seed, **settings):
        pruner = Pruner(SAMPLES, "full", epochs=1, seed=run_seed)
        return list(PackSampler(LENGTHS, max_tokens=64, pruner=pruner, **settings))

    assert first_epoch(0) != first_epoch(1) == first_epoch(0, seed=1)


def test_a_new_sampler_packs_the_rest_of_the_epoch():
    run = Run()
    done = [ids for _, ids, _ in islice(run.steps(), 3)]
    with pytest.raises(ArgumentError, match="119 lengths for the pruner's 120"):
        PackSampler(LENGTHS[1:], max_tokens=32, pruner=run.pruner)
    rest = list(PackSampler(LENGTHS, max_tokens=32, pruner=run.pruner))
    assert max(sum(LENGTHS[i] for i in pack) for pack in rest) <= 32
    assert sorted(chain(*done, *rest)) == list(range(120))


@pytest.mark.parametrize("kind", [DataLoader, StatefulDataLoader])
@pytest.mark.parametrize("loading", [{}, FORKED | {"persistent_workers": True}], ids=["0", "2"])
def test_a_resume_goes_on_after_the_last_step_trained_however_many_were_fetched(kind, loading):
    unbroken = list(Run().steps())
    first_epoch = sum(epoch == 1 for epoch, *_ in unbroken)
    for stop in (first_epoch + 3,) if loading else (first_epoch, first_epoch + 3):
        run, resumed = Run(kind=kind, **loading), Run(kind=kind, **loading)
        assert list(islice(run.steps(), stop)) == unbroken[:stop]
        resumed.pruner.load_state_dict(run.pruner.state_dict())
        if kind is StatefulDataLoader:
            resumed.loader.load_state_dict(run.loader.state_dict())
        else:
            iter(resumed.sampler)
        assert list(resumed.steps()) == unbroken[stop:]


# ---- On real ranks -------------------------------------------------------------------------------


def gradients_in_epoch_2(_):
    """DDP's, and that of the weighted mean over the whole step's tokens, without packing."""
    run, found = Run(), []
    for epoch, ids, progress in islice(run.steps(), 18):
        if epoch == 2:
            packing = run.sampler.packing
            bounds = packing.step_offsets[len(found) :]
            step = slice(bounds[0], bounds[1])
            each = [run.own_losses(SAMPLES[i]) for i in packing.ids[step]]
            total = sum(
                float(w) * own.sum() for w, own in zip(packing.weights[step], each, strict=True)
            )
            [expected] = torch.autograd.grad(total / sum(map(len, each)), run.model.weight)
            torch.testing.assert_close(run.model.weight.grad, expected, rtol=1e-6, atol=1e-9)
            found.append((len(ids), progress, packing.weights[step].max()))
    return found


def three_short_samples(_):
    run = Run([[1, 2], [3, 4, 5], [6, 7]])
    [(_, ids, progress)] = islice(run.steps(), 1)
    losses = torch.cat([run.own_losses(sample) for sample in run.pruner.dataset.dataset])
    [expected] = torch.autograd.grad(losses.mean(), run.model.weight)
    torch.testing.assert_close(run.model.weight.grad, expected)
    return len(run.loader), ids, progress


def several_jobs(rank):
    with pytest.raises(RanksError, match="the same lengths, settings and seed"):
        len(Run(max_tokens=64 + rank).loader)
    return gradients_in_epoch_2(rank), three_short_samples(rank)


def test_four_ranks_share_one_mean_and_one_cursor():
    uneven, short = zip(*on_ranks(4, several_jobs), strict=True)
    sizes, progress, heaviest = np.array(uneven).T
    assert len(sizes) > 3
    assert np.ptp(sizes, axis=1).any()
    assert not np.ptp(progress, axis=1).any()
    assert heaviest.max() == 2
    assert sorted(short) == [(1, ids, 1 / 3) for ids in ([], [0], [1], [2])]


def resume():
    run = Run()
    run.pruner.load_state_dict(torch.load("run.pt"))
    return list(run.steps())


def save_in_epoch_2_and_resume(rank):
    run = Run()
    steps = run.steps()
    before = list(islice(steps, 20))
    state = run.pruner.state_dict()
    if rank == 0:
        torch.save(state, "run.pt")
    dist.barrier()
    assert resume() == list(steps)
    return before


def test_a_packed_epoch_resumes_on_the_same_ranks_and_on_fewer():
    before = on_ranks(2, save_in_epoch_2_and_resume)
    assert before[0][-1][0] == 2
    steps = [*chain(*before), *resume()]
    unbroken = list(Run().steps())
    for epoch in 1, 2, 3:
        ours, theirs = (
            sorted(chain(*(ids for e, ids, _ in run if e == epoch))) for run in (steps, unbroken)
        )
        assert ours == theirs


# ---- The example ---------------------------------------------------------------------------------


def test_the_examples_attention_stays_within_a_sample():
    model = runpy.run_path(str(EXAMPLE))["Model"](context=32)
    alone = torch.cat([model(PackCollate()([sample])) for sample in SAMPLES[:4]])
    torch.testing.assert_close(model(PackCollate()(SAMPLES[:4])), alone)


def test_the_example_prunes_packs_and_learns(monkeypatch, capsys):
    arguments = ["--epochs=3", "--paragraphs=100", "--max-tokens=128"]
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, *arguments])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    output = capsys.readouterr().out
    first, second, _ = map(int, re.findall(r"(\d+) samples in", output))
    assert second < first == 90
    before, after = map(float, re.search(r"loss (.+) -> (.+)", output).groups())
    assert after < 0.6 * before
