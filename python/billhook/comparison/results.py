"""What the runs show."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median
from typing import Literal

import numpy as np

from .runs import Run

UNPRUNED = "unpruned"


@dataclass(frozen=True)
class Result:
    """A policy at one `save`, or the unpruned run at one length, over the seeds."""

    policy: str
    save: float | None  # for the unpruned run, 1 - its length
    setting: Mapping[str, object]  # the tuned values
    at_edge: bool  # of the values tried, so a better one may lie beyond
    runs: Sequence[Run]

    @property
    def mean(self) -> float:
        """Of the test metric."""
        return float(np.mean([run.test for run in self.runs]))

    @property
    def deviation(self) -> float:
        """The standard deviation over the seeds; NaN for one seed."""
        if len(self.runs) < 2 or not math.isfinite(self.mean):
            return math.nan
        return float(np.std([run.test for run in self.runs], ddof=1))

    @property
    def cost(self) -> float:
        """In samples trained."""
        return fmean(run.cost for run in self.runs)

    @property
    def seconds(self) -> float:
        """The median, since a process's first run also pays for warming up."""
        return median(run.seconds for run in self.runs)

    @property
    def planning_seconds(self) -> float:
        return median(run.planning_seconds for run in self.runs)


@dataclass(frozen=True)
class SpeedUp:
    value: float
    bound: Literal["", ">", "<"] = ""  # outside the measured lengths, the truth is beyond `value`

    def __str__(self) -> str:
        return f"{self.bound}{self.value:.2f}" if math.isfinite(self.value) else "?"


@dataclass(frozen=True)
class Difference:
    value: float  # of the means, with the metric's own sign
    margin: float  # half of Welch's 95% interval; NaN for one seed
    verdict: Literal["better", "worse", "noise", "?"]

    def __str__(self) -> str:
        return f"{self.value:+.3g} {self.verdict}" if math.isfinite(self.value) else "?"


@dataclass(frozen=True)
class Comparison:
    """Printing it gives the table."""

    unpruned: Sequence[Result]  # from the shortest up
    policies: Sequence[Result]
    lower_is_better: bool = False
    metric: str = "test metric"

    def __str__(self) -> str:
        from .report import markdown

        return markdown(self)

    @property
    def full(self) -> Result:
        """The unpruned run of all the epochs."""
        return next(each for each in self.unpruned if each.save == 0)

    def nearest_in_cost(self, result: Result) -> Result:
        return min(self.unpruned, key=lambda each: abs(math.log(each.cost / result.cost)))

    def difference(self, ours: Result, theirs: Result) -> Difference:
        value, margin = ours.mean - theirs.mean, _margin(ours, theirs)
        if math.isnan(margin):
            return Difference(value, margin, "?")
        if abs(value) <= margin:
            return Difference(value, margin, "noise")
        return Difference(value, margin, "better" if self._sign * value > 0 else "worse")

    def speed_up(self, result: Result, *, by: Literal["cost", "seconds"] = "cost") -> SpeedUp:
        """What the unpruned run needs to reach this result, over what the policy used."""
        return self._speed_up(result, result.mean, by)

    def speed_up_range(self, result: Result) -> tuple[SpeedUp, SpeedUp]:
        """The speed-ups at both ends of the 95% interval of the difference over the seeds."""
        nearest = min(self._finite(), key=lambda each: abs(each.mean - result.mean), default=result)
        margin = self._sign * _margin(result, nearest)
        low, high = (self._speed_up(result, result.mean + m, "cost") for m in (-margin, margin))
        return low, high

    @property
    def _sign(self) -> int:
        return -1 if self.lower_is_better else 1

    def _finite(self) -> list[Result]:
        return [each for each in self.unpruned if math.isfinite(each.mean)]

    def _speed_up(self, result: Result, target: float, by: str) -> SpeedUp:
        """The first length to reach the target counts, so that overfitting is no speed-up."""
        curve = [
            (getattr(each, by) / getattr(result, by), self._sign * (each.mean - target))
            for each in self._finite()
        ]
        if not curve or not math.isfinite(target):
            return SpeedUp(math.nan)
        if curve[0][1] >= 0:
            return SpeedUp(curve[0][0], "<")
        for (shorter, below), (longer, above) in pairwise(curve):
            if above >= 0:  # a metric is nearer to linear in the logarithm of the cost
                return SpeedUp(shorter * (longer / shorter) ** (below / (below - above)))
        return SpeedUp(curve[-1][0], ">")


def _margin(ours: Result, theirs: Result) -> float:
    a, b = (each.deviation**2 / len(each.runs) for each in (ours, theirs))
    if not a + b > 0:
        return a + b
    freedom = (a + b) ** 2 / (a**2 / (len(ours.runs) - 1) + b**2 / (len(theirs.runs) - 1))
    return student_t(freedom) * math.sqrt(a + b)


def student_t(freedom: float) -> float:
    """The 97.5% quantile. With t = sqrt(freedom) tan(x), x has the density cos(x)^(freedom - 1)."""
    edges = np.linspace(0, math.pi / 2, 4097)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
