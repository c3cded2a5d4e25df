"""The suite's two datasets, as tensors in memory. Both are Debian packages."""

import functools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pytorch_fashion_mnist import DATA, load
from torch import Tensor

WORDNET = Path("/usr/share/wordnet")  # Debian's wordnet-base
HELD_OUT = 10_000  # definitions for validation, and as many for the test
WORDS = 8192  # the vocabulary, in which 0 is padding
ALPHABET = "? abcdefghijklmnopqrstuvwxyz"  # the first stands for any other character


class Samples(NamedTuple):
    inputs: Tensor
    labels: Tensor

    def pick(self, rows: Tensor | slice) -> "Samples":
        if isinstance(rows, slice):
            return Samples(self.inputs[rows], self.labels[rows])
        return Samples(self.inputs.index_select(0, rows), self.labels.index_select(0, rows))


class Splits(NamedTuple):
    train: Samples
    validation: Samples
    test: Samples


def fixed() -> torch.Generator:
    """For choices that belong to the data, and so are the same in every run."""
    return torch.Generator().manual_seed(0)


@functools.cache
def images() -> Splits:
    """Fashion-MNIST at 14 x 14 pixels, flattened. Half of its training set is for validation."""

    def read(part: str) -> Samples:
        pixels, labels = load(DATA, part).tensors
        return Samples(F.avg_pool2d(pixels.view(-1, 1, 28, 28), 2).flatten(1), labels)

    known = read("train")
    return Splits(known.pick(slice(30_000)), known.pick(slice(30_000, None)), read("t10k"))


@functools.cache
def flipped_images() -> Splits:
    """A fifth of the training labels are another class's."""
    inputs, labels = images().train
    generator = fixed()
    wrong = torch.randperm(len(labels), generator=generator)[: len(labels) // 5]
    labels = labels.clone()
    labels[wrong] = (labels[wrong] + torch.randint(1, 10, wrong.shape, generator=generator)) % 10
    return images()._replace(train=Samples(inputs, labels))


@functools.cache
def half_images() -> Splits:
    """Each image's upper half, and the mean brightness of its lower half."""
    halves = (part.inputs.chunk(2, 1) for part in images())
    return Splits(*(Samples(upper.contiguous(), lower.mean(1)) for upper, lower in halves))


@functools.cache
def _definitions() -> tuple[list[str], Tensor]:
    """WordNet's definitions, shuffled, and which of its 45 topics each is filed under."""
    lines = [
        line
        for part in ("noun", "verb", "adj", "adv")
        for line in (WORDNET / f"data.{part}").read_text().splitlines()
        if not line.startswith(" ")  # the licence
    ]
    lines = [lines[row] for row in torch.randperm(len(lines), generator=fixed()).tolist()]
    texts = [line.partition("| ")[2].partition('"')[0].lower() for line in lines]
    return texts, torch.tensor([int(line.split(maxsplit=2)[1]) for line in lines])


def _split(samples: Samples) -> Splits:
    parts = slice(2 * HELD_OUT, None), slice(HELD_OUT), slice(HELD_OUT, 2 * HELD_OUT)
    return Splits(*map(samples.pick, parts))


def _padded(rows: list[list[int]], length: int) -> Tensor:
    return torch.tensor([(row + [0] * length)[:length] for row in rows])


@functools.cache
def words() -> Splits:
    """Each definition's first 12 common words, and its topic."""
    texts, topics = _definitions()
    rows = [re.findall("[a-z]+", text) for text in texts]
    counts = Counter(word for row in rows[2 * HELD_OUT :] for word in row)
    number = {word: place for place, (word, _) in enumerate(counts.most_common(WORDS - 1), 1)}
    known = [[number[word] for word in row if word in number] for row in rows]
    return _split(Samples(_padded(known, 12), topics))


@functools.cache
def characters() -> Splits:
    """The first 24 characters of each definition that has as many, as input and as label."""
    texts = [text[:24] for text in _definitions()[0] if len(text) >= 24]
    rows = torch.tensor([[max(ALPHABET.find(letter), 0) for letter in text] for text in texts])
    return _split(Samples(rows, rows))
