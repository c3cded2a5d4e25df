"""What the rounds of weight pruning gave."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .._library import CData


@dataclass(frozen=True)
class Round:
    round: int  # prunes so far: 0 is the dense model
    remaining: int  # weights
    share: float  # of the chosen weights
    cutoff: float | None  # the largest magnitude that the round pruned
    metric: float | None  # once trained, unless it was not finite

    @classmethod
    def _of(cls, info: CData) -> Round:
        cutoff, metric = (None if math.isnan(x) else x for x in (info.cutoff, info.metric))
        return cls(info.round, info.remaining, info.share, cutoff, metric)


@dataclass(frozen=True)
class Sweep:
    """The rounds that have a metric. It prints as a Markdown table."""

    rounds: tuple[Round, ...]
    best: Round | None  # the sparsest that is no worse than the first

    def __str__(self) -> str:
        rows = [("round", "weights", "share", "cutoff", "metric", "best")]
        rows += [
            (
                str(each.round),
                f"{each.remaining:,}",
                f"{each.share:.2%}",
                "" if each.cutoff is None else f"{each.cutoff:#.3g}",
                f"{each.metric:#.4g}",
                "*" if each == self.best else "",
            )
            for each in self.rounds
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [list(map(str.rjust, row, widths)) for row in rows]
        lines.insert(1, [":".rjust(width, "-") for width in widths])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
