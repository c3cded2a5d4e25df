"""Which runs a comparison takes."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from .entrants import ComparisonError, Entrant, parse
from .trainer import Run, Trainer


@dataclass(frozen=True)
class Row:
    label: str
    normalize: str  # "off", "on", or "either" where the two are the same run
    runs: list[Run]

    @property
    def percents(self) -> list[float]:
        return [100 * run.accuracy for run in self.runs]


@dataclass(frozen=True)
class Contest:
    """Everything that was trained under one budget."""

    save: float
    full: Row
    random: Row
    others: list[Row]


def _rows(trainer: Trainer, entrant: Entrant, save: float, seeds: range, both: bool) -> list[Row]:
    print(f"== {entrant.label}, {100 * save:g}% saved", file=sys.stderr)
    plain = trainer.runs(entrant, save, seeds)
    weighted = [run.seed for run in plain if run.weighted]
    if not weighted:
        return [Row(entrant.label, "either", plain)]
    if not both:
        return [Row(entrant.label, "off", plain)]
    again = {run.seed: run for run in trainer.runs(entrant, save, weighted, normalize=True)}
    normalized = [again.get(run.seed, run) for run in plain]
    return [Row(entrant.label, "off", plain), Row(entrant.label, "on", normalized)]


def hold(
    trainer: Trainer, entrants: Sequence[Entrant], save: float, seeds: range, both: bool
) -> Contest:
    """`both` is whether to train with normalize_weights as well as without."""
    baselines = [parse("full"), parse(f"random:ratio={save}")]
    # The baselines go last, so that a mistake in a script shows before any wait for them.
    rivals = [entrant for entrant in dict.fromkeys(entrants) if entrant not in baselines]
    rows = [
        row for entrant in rivals + baselines for row in _rows(trainer, entrant, save, seeds, both)
    ]

    counts = sorted({run.samples for row in rows for run in row.runs})
    if len(counts) > 1:
        raise ComparisonError(f"the runs trained on unequal numbers of samples: {counts}")
    *others, full, random = rows
    return Contest(save, full, random, others)


def unpruned(trainer: Trainer, seeds: range) -> Row:
    print("== the unpruned run", file=sys.stderr)
    return Row("unpruned", "either", trainer.runs(parse("full"), None, seeds))
