"""The ids of a batch are those of its rows, whatever the collate function does."""

import random
from functools import partial

import numpy as np
import pytest
import torch
from billhook import ArgumentError
from billhook.torch import Collate, IndexedDataset
from torch.nn.utils.rnn import pack_sequence, pad_sequence
from torch.utils.data import DataLoader, default_collate

# Sample i is i + 1, repeated 1 to 7 times, and a label.
TEXTS = [(torch.full((1 + i * 5 % 7,), i + 1), i % 2) for i in range(96)]


def batches(collate_fn, samples=TEXTS, size=8):
    return list(DataLoader(IndexedDataset(samples), size, collate_fn=Collate(collate_fn)))


def length(sample):
    return len(sample[0])


def padded(samples):
    """Time first, with a padding that is also a token."""
    texts, labels = zip(*samples, strict=True)
    return {"x": pad_sequence(texts, padding_value=3), "y": torch.tensor(labels)}


def sorts_in_place(samples):
    samples.sort(key=length, reverse=True)
    return padded(samples)


def sorts_a_copy(samples):
    return padded(sorted(samples, key=length, reverse=True))


def drops_late(samples):
    return padded([sample for sample in samples if sample[0][0] not in (70, 91)])


def drops_and_sorts(samples):
    return sorts_a_copy([sample for sample in samples if sample[0][0] not in (70, 91)])


@pytest.mark.parametrize("size", [3, 8])
@pytest.mark.parametrize(
    ("collate_fn", "kept"),
    [
        (padded, 96),
        (sorts_in_place, 96),
        (sorts_a_copy, 96),
        (drops_late, 94),
        (drops_and_sorts, 94),
    ],
)
def test_ids_follow_their_samples(collate_fn, kept, size):
    found = batches(collate_fn, size=size)
    for ids, batch in found:
        assert torch.equal(batch["x"][0], ids + 1)
    assert len(torch.cat([ids for ids, _ in found]).unique()) == kept


def test_ids_follow_samples_of_which_nothing_is_left_as_it_was():
    words = ["x" * (1 + i * 7 % 40) for i in range(40)]
    for ids, doubled in batches(lambda rows: torch.tensor(sorted(2 * len(r) for r in rows)), words):
        assert doubled.tolist() == [2 * len(words[i]) for i in ids]


def test_unreadable_samples_lose_their_ids_also_when_a_whole_batch_does():
    def readable(samples):
        samples = [sample for sample in samples if sample is not None]
        return default_collate(samples) if samples else None

    found = batches(readable, [None if i == 2 or 40 <= i < 49 else i for i in range(56)])
    assert [len(ids) for ids, _ in found] == [7, 8, 8, 8, 8, 0, 7]
    assert all(torch.equal(ids, values) for ids, values in found if values is not None)


@pytest.mark.parametrize("size", [1, 4])
def test_the_first_batch_may_be_dropped_whole(size):
    for ids, values in batches(
        lambda rows: torch.tensor([r for r in rows if r > 4]), range(12), size
    ):
        assert ids.tolist() == values.tolist()


def test_a_drop_that_depends_on_the_whole_batch_is_refused():
    def within_a_budget(rows):
        return torch.tensor(rows if sum(rows) < 300 else rows[1:])

    with pytest.raises(ArgumentError, match="drops samples"):
        batches(within_a_budget, range(64))


def test_mixup_keeps_its_order_its_draws_and_its_samples():
    def mixup(samples):
        x, y = default_collate([(sample.pop("x").mul_(2), sample.pop("y")) for sample in samples])
        other, share = torch.randperm(len(x)), random.random()
        return share * x + (1 - share) * x[other], y, y[other]

    def run(load):
        torch.manual_seed(0)
        random.seed(0)
        return load([{"x": torch.tensor([i + 0.5]), "y": i % 5} for i in range(48)])

    ids, found = zip(*run(lambda data: batches(mixup, data)), strict=True)
    assert torch.cat(ids).tolist() == list(range(48))
    torch.testing.assert_close(found, run(lambda data: list(DataLoader(data, 8, collate_fn=mixup))))


def random_flips(rows):
    flipped = torch.rand(len(rows)) < 0.5
    return torch.tensor(rows) * (1 - 2 * flipped), flipped


def shuffled_negatives(rows):
    x = torch.tensor(rows)
    return x + torch.rand(len(x)), x[torch.randperm(len(x))]


def rolled_negatives(rows):
    x = torch.tensor(rows)
    return x + torch.rand(len(x)), x.roll(1)


def flipped_labels(rows):
    x = torch.tensor(rows)
    return x + torch.rand(len(x)), (x % 3).flip(0)


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize(
    "collate_fn", [random_flips, shuffled_negatives, rolled_negatives, flipped_labels]
)
def test_random_and_rolled_parts_are_not_taken_for_a_new_order(collate_fn, size):
    for seed in range(6):
        torch.manual_seed(seed)
        ids, _ = zip(*batches(collate_fn, range(1, 33), size), strict=True)
        assert torch.cat(ids).tolist() == list(range(32))


def test_ids_follow_a_sort_beside_a_random_part():
    def noisy(rows):
        x = torch.tensor(sorted(rows, reverse=True))
        return x, x + torch.rand(len(x))

    for ids, (x, _) in batches(noisy, range(48)):
        assert torch.equal(ids, x)


@pytest.mark.parametrize(
    "collate_fn",
    [
        lambda rows: rolled_negatives(rows)[::-1],
        lambda rows: (torch.rand(len(rows)), torch.tensor(sorted(rows, reverse=True))),
    ],
)
def test_an_order_that_may_be_of_one_part_or_of_all_is_refused(collate_fn):
    with pytest.raises(ArgumentError, match="reorders samples"):
        batches(collate_fn, range(16))


def test_parts_that_are_joined_end_to_end_drop_nothing():
    counts = [1] * 40 + [0, 1, 1, 1, 2, 0, 0, 1]
    samples = [(torch.rand(count, 4), torch.rand(3)) for count in counts]
    found = batches(lambda rows: [torch.cat(part) for part in zip(*rows, strict=True)], samples, 4)
    assert torch.cat([ids for ids, _ in found]).tolist() == list(range(48))


class Seeded:
    def __init__(self):
        self.calls, self.earlier = 0, []
        self.generators = random.Random(0), np.random.RandomState(0), torch.Generator()

    def __call__(self, rows):
        self.calls += 1
        self.earlier += rows
        python, numpy, pytorch = self.generators
        draws = python.random(), numpy.rand(), torch.rand((), generator=pytorch).item()
        return rows, self.calls, len(self.earlier), draws


def seeded_closure():
    calls, generator = 0, np.random.default_rng(0)

    def collate(rows):
        nonlocal calls
        calls += 1
        return calls, [row + generator.random() for row in rows]

    return collate


def seeded_globals():
    names = {"calls": 0, "generator": random.Random(0)}
    exec("def f(rows): global calls; calls += 1; return calls, generator.random()", names)
    return names["f"]


@pytest.mark.parametrize(
    "make", [Seeded, lambda: partial(Seeded().__call__), seeded_closure, seeded_globals]
)
def test_a_function_keeps_its_own_draws_and_counts(make):
    found = [batch for _, batch in batches(make(), range(48))]
    assert found == list(DataLoader(range(48), 8, collate_fn=make()))


def test_an_order_that_the_batch_does_not_show_is_refused_unless_made_in_place():
    def packed(samples):
        samples.sort(key=length, reverse=True)
        texts, labels = zip(*samples, strict=True)
        return pack_sequence(texts), torch.tensor(labels)

    with pytest.raises(ArgumentError, match=r"reorders samples.*in place"):
        batches(lambda samples: packed(list(samples)))
    for ids, (texts, _) in batches(packed):
        assert torch.equal(texts.data[:8], ids + 1)


def test_a_function_that_keeps_its_samples_is_soon_called_once_a_batch(capsys):
    batches(lambda samples: print(len(samples)) or padded(samples))
    sizes = list(map(int, capsys.readouterr().out.split()))
    assert sizes == [8, *[1] * 8] * 4 + [8] * 8


def test_the_epoch_and_other_attributes_reach_the_dataset():
    class Augmented(list):
        def set_epoch(self, epoch):
            self.epoch = epoch

    data = Augmented()
    wrapped = IndexedDataset(data)
    wrapped.set_epoch(3)
    wrapped.size = 224
    assert (data.epoch, data.size) == (3, 224)
    IndexedDataset([]).set_epoch(3)
