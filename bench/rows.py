"""The rows of the benchmark's table, and the target that each is held to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sides import Measurement, Saving

IMAGENET = 1_280_000
TEN_MILLION = 10_000_000
TARGET_SIZES = (IMAGENET, TEN_MILLION)

# The least ratio to NumPy, by the number of samples.
PLAN_SPEEDUP = {
    "infobatch": {IMAGENET: 2.5, TEN_MILLION: 5.0},
    "seta": {IMAGENET: 20.0, TEN_MILLION: 20.0},
}
REPORT_SPEEDUP = {IMAGENET: 10.0}
MOST_REPB_OVER_INFOBATCH = 3.0
MOST_SAVE_OVER_WRITE = 3.0
MOST_BYTES = {"infobatch": 24, "seta": 24, "repb": 32}


@dataclass(frozen=True)
class Results:
    """What was measured at one size, by policy. A policy runs when it is first asked for."""

    samples: int
    engine: Callable[[str], Measurement]
    numpy: Callable[[str], Measurement]
    saving: Callable[[], Saving]


class Row(NamedTuple):
    billhook: str
    numpy: str
    ratio: float
    target: str
    met: bool | None  # None where no target is set for the size
    note: str = ""


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    if seconds >= 0.9995e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} us"


def speed_row(ours: float, theirs: float, least_ratio: float | None) -> Row:
    row = Row(duration(ours), duration(theirs), theirs / ours, "", None)
    if least_ratio is None:
        return row
    return row._replace(target=f"{least_ratio:g}x NumPy", met=row.ratio >= least_ratio)


def plan_row(policy: str, results: Results) -> Row:
    ours, theirs = results.engine(policy), results.numpy(policy)
    least_ratio = PLAN_SPEEDUP.get(policy, {}).get(results.samples)
    return speed_row(ours.plan_seconds, theirs.plan_seconds, least_ratio)._replace(
        note=f"slowest {duration(ours.slowest_plan_seconds)}; "
        f"kept {ours.kept:.0%}, NumPy {theirs.kept:.0%}"
    )


def repb_row(results: Results) -> Row:
    row = plan_row("repb", results)
    cost = results.engine("repb").plan_seconds / results.engine("infobatch").plan_seconds
    row = row._replace(note=f"{cost:.2f}x infobatch; {row.note}")
    if results.samples not in TARGET_SIZES:
        return row
    most = MOST_REPB_OVER_INFOBATCH
    return row._replace(target=f"within {most:g}x infobatch", met=cost <= most)


def report_row(results: Results) -> Row:
    ours, theirs = results.engine("infobatch"), results.numpy("infobatch")
    return speed_row(ours.batch_seconds, theirs.batch_seconds, REPORT_SPEEDUP.get(results.samples))


def memory_row(policy: str, results: Results) -> Row:
    ours, theirs = results.engine(policy), results.numpy(policy)
    peak = max(ours.counted_bytes, ours.resident_bytes)
    note = f"{ours.counted_bytes:.1f} B counted by the engine, {ours.resident_bytes:.1f} B resident"
    ratio = theirs.resident_bytes / peak
    row = Row(f"{peak:.1f} B", f"{theirs.resident_bytes:.1f} B", ratio, "", None, note)
    if results.samples not in TARGET_SIZES:
        return row
    return row._replace(target=f"{MOST_BYTES[policy]} B", met=peak <= MOST_BYTES[policy])


def save_row(results: Results) -> Row:
    saving = results.saving()
    cost = saving.seconds / saving.plain_seconds
    row = speed_row(saving.seconds, saving.plain_seconds, None)._replace(
        note=f"{cost:.2f}x a plain write and fsync of {saving.size / 1e6:.3g} MB, in NumPy's place"
    )
    if results.samples != TEN_MILLION:
        return row
    most = MOST_SAVE_OVER_WRITE
    return row._replace(target=f"within {most:g}x a write", met=cost <= most)


ROWS: dict[str, Callable[[Results], Row]] = {
    "plan infobatch": partial(plan_row, "infobatch"),
    "plan seta": partial(plan_row, "seta"),
    "plan repb": repb_row,
    "report 128 losses": report_row,
    "save a checkpoint": save_row,
    **{f"memory {policy}": partial(memory_row, policy) for policy in MOST_BYTES},
}
