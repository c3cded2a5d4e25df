"""What the planning benchmark's figures are held to."""

from collections.abc import Callable
from typing import Any, NamedTuple

from sides import MILLION, Side, Sides

IMAGENET = 1_280_000
TEN, HUNDRED, BILLION = 10 * MILLION, 100 * MILLION, 1000 * MILLION


class Aim(NamedTuple):
    job: str  # what --only looks at
    samples: int
    subject: str
    figure: Callable[[Sides, str, int], float]  # from the policy and the samples
    unit: str
    least: float | None = None
    most: float | None = None

    @property
    def policy(self) -> str:
        return self.job.split()[1] if self.job.startswith(("plan", "memory")) else "infobatch"

    @property
    def bound(self) -> str:
        if self.least is not None:
            return f"at least {self.least:g}{self.unit}"
        return "" if self.most is None else f"at most {self.most:g}{self.unit}"

    def met_by(self, figure: float) -> bool | None:
        if self.least is not None:
            return figure >= self.least
        return None if self.most is None else figure <= self.most


def time_against(sides: Sides, usual: Side, other: Side) -> float:
    first, second = sides.measure(usual, other)
    return first.plan_seconds / second.plan_seconds


def against_numpy(sides: Sides, policy: str, samples: int) -> float:
    return 1 / time_against(sides, Side(policy, samples), Side(policy, samples, numpy=True))


def over_infobatch(sides: Sides, policy: str, samples: int) -> float:
    return time_against(sides, Side(policy, samples), Side("infobatch", samples))


def cost_with(**settings: Any) -> Callable[[Sides, str, int], float]:
    def figure(sides: Sides, policy: str, samples: int) -> float:
        return 1 / time_against(sides, Side(policy, samples), Side(policy, samples, **settings))

    return figure


def second_thread(sides: Sides, policy: str, samples: int) -> float:
    return 1 / cost_with(threads=2)(sides, policy, samples)


def growth(sides: Sides, policy: str, samples: int) -> float:
    return time_against(sides, Side(policy, samples), Side(policy, TEN)) * TEN / samples


def slowest(sides: Sides, policy: str, samples: int) -> float:
    return sides.measure(Side(policy, samples))[0].slowest_plan_seconds


def peak(sides: Sides, policy: str, samples: int) -> float:
    return sides.measure(Side(policy, samples))[0].peak_bytes


def reporting(sides: Sides, policy: str, samples: int) -> float:
    ours, theirs = sides.measure(Side(policy, samples), Side(policy, samples, numpy=True))
    return theirs.batch_seconds / ours.batch_seconds


def saving(sides: Sides, _policy: str, samples: int) -> float:
    saved = sides.saving(samples)
    return saved.seconds / saved.plain_seconds


AIMS = [
    Aim("plan infobatch", IMAGENET, "speed against NumPy", against_numpy, "x", least=6),
    Aim("plan infobatch", TEN, "speed against NumPy", against_numpy, "x", least=10),
    Aim("plan seta", IMAGENET, "speed against NumPy", against_numpy, "x", least=20),
    Aim("plan seta", TEN, "speed against NumPy", against_numpy, "x", least=200),
    Aim("plan repb", IMAGENET, "time against infobatch", over_infobatch, "x", most=3),
    Aim("plan repb", TEN, "time against infobatch", over_infobatch, "x", most=2),
    *(
        Aim(f"plan {policy}", TEN, "time against infobatch", over_infobatch, "x")
        for policy in ("random", "band", "greedy")
    ),
    *(
        Aim(f"plan {policy}", TEN, subject, figure, "x", least, most)
        for policy in ("auto", "boundary", "ucb")
        for subject, figure, least, most in (
            ("time against infobatch", over_infobatch, None, 2),
            ("speed against NumPy", against_numpy, 10, None),
        )
    ),
    Aim("plan infobatch", TEN, "speed with two threads", second_thread, "x", least=1.7),
    *(
        Aim(f"plan {policy}", HUNDRED, subject, figure, "x", least, most)
        for subject, figure, least, most in (
            ("speed with two threads", second_thread, 1.6, None),
            ("time a sample against 10M", growth, None, 1.5),
        )
        for policy in ("infobatch", "seta", "repb")
    ),
    Aim("plan infobatch", TEN, "time for 1 of 64 shards", cost_with(shards=64), "x", most=0.5),
    Aim("plan infobatch", HUNDRED, "time for 1 of 64 shards", cost_with(shards=64), "x", most=0.5),
    Aim("plan infobatch", TEN, "time if read 128 at a time", cost_with(read=128), "x"),
    Aim("plan infobatch", HUNDRED, "time if read 128 at a time", cost_with(read=128), "x"),
    Aim("plan infobatch", BILLION, "slowest of three plans", slowest, " s", most=15),
    Aim("plan seta", BILLION, "slowest of three plans", slowest, " s", most=15),
    Aim("memory infobatch", TEN, "peak a sample", peak, " B", most=20),
    Aim("memory seta", TEN, "peak a sample", peak, " B", most=24),
    Aim("memory repb", TEN, "peak a sample", peak, " B", most=32),
    Aim("report 128 losses", IMAGENET, "speed against NumPy", reporting, "x", least=10),
    Aim("save a checkpoint", TEN, "time against a write and fsync", saving, "x", most=3),
]
