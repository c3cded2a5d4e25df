"""The losses that both sides of the benchmark report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

LONGEST_ROW = 10_000_000


def synthetic_rows(samples: int) -> Iterator[Floats]:
    """Four epochs of losses like those of a small network on Fashion-MNIST.

    A sample has a lasting margin for its class, which wavers from epoch to epoch, and its loss is
    the logistic loss of that. As in a real run the median is about 0.01 and the mean 0.3, the tail
    passes 10, and float32 rounds some 3% to exactly zero.
    """
    random = np.random.default_rng(0)
    lasting = random.gamma(5.0, 2.15, samples) - 5.5
    for _ in range(4):
        margin = (lasting + random.laplace(0.0, 1.1, samples)).astype(np.float32)
        yield np.log(1 + np.exp(-margin))


def read_recording(path: Path) -> Floats:
    """A .npy file of losses, as rows. Raises ValueError or OSError if it cannot serve."""
    with path.open("rb") as file:
        recorded = np.lib.format.read_array(file)
    if recorded.dtype.kind != "f" or recorded.ndim not in (1, 2) or recorded.size == 0:
        raise ValueError("it must be a 1-D or 2-D array of floats that is not empty")
    rows: Floats = np.atleast_2d(recorded).astype(np.float32)
    if not np.isfinite(rows).all():
        raise ValueError("its losses must all be finite")
    return rows


def resampled_rows(recorded: Floats, samples: int) -> Iterator[Floats]:
    """Each new sample follows one recorded sample through all the rows."""
    sources = np.random.default_rng(0).integers(recorded.shape[1], size=samples)
    for row in recorded:
        yield row[sources]


@dataclass(frozen=True)
class Losses:
    """Files of raw float32 rows. Past LONGEST_ROW samples, a row starts over."""

    folder: Path
    recorded: Floats | None

    def file_for(self, samples: int) -> tuple[Path, int]:
        """A file, and the length of its rows."""
        length = min(samples, LONGEST_ROW)
        path = self.folder / f"{length}.f32"
        if not path.exists():
            source = self.recorded
            rows = synthetic_rows(length) if source is None else resampled_rows(source, length)
            with path.open("wb") as file:
                for row in rows:
                    row.tofile(file)
        return path, length
