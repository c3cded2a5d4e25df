"""A comparison as a table and as a page."""

import json
import math
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from .._library import _find as library_path
from ..errors import FileError
from .results import Comparison, Result


def rows(comparison: Comparison) -> list[list[str]]:
    """The headings, then a row for each result."""
    headings = ["Policy", "Save", "Samples", "Tuned", comparison.metric, "Seconds", "Planning"]
    headings += ["Against same cost", "Against full", "Speed-up", "95% range", "In time"]
    table = [headings]
    for result in comparison.unpruned:
        table.append(_measured(result) + [""] * 5)
    for result in comparison.policies:
        low, high = comparison.speed_up_range(result)
        nearest = comparison.nearest_in_cost(result)
        same_cost = math.isclose(nearest.cost, result.cost, rel_tol=0.02)
        judged = [
            comparison.difference(result, nearest) if same_cost else "",
            comparison.difference(result, comparison.full),
            comparison.speed_up(result),
            f"{low} to {high}" if math.isfinite(low.value) else "?",
            comparison.speed_up(result, by="seconds"),
        ]
        table.append([*_measured(result), *map(str, judged)])
    return table


def _measured(result: Result) -> list[str]:
    setting = ", ".join(f"{name}={value}" for name, value in result.setting.items())
    spread = f" ± {result.deviation:.2g}" if math.isfinite(result.deviation) else ""
    return [
        result.policy,
        "" if result.save is None else f"{result.save:.3g}",
        f"{result.cost:,.0f}",
        setting + " (edge)" * result.at_edge,
        f"{result.mean:#.4g}".rstrip(".") + spread,
        f"{result.seconds:.3g}",
        f"{result.planning_seconds:.2g}",
    ]


def notes(comparison: Comparison) -> list[str]:
    seeds = len(comparison.full.runs)
    direction = "lower" if comparison.lower_is_better else "higher"
    lines = [
        f"Means and standard deviations over {seeds} seeds; {direction} is better. A difference is "
        f"noise unless Welch's t-test at 5% says otherwise."
        if seeds > 1
        else "With one seed the noise is unknown, so no difference here shows anything.",
        "Speed-up: the samples that the unpruned run needs to reach the result, over the samples "
        "used. > and < mark a bound, where that lies outside the lengths that were run.",
    ]
    results = (*comparison.unpruned, *comparison.policies)
    if any(result.at_edge for result in results):
        lines.append("(edge): the best value was the smallest or largest tried, so try more.")
    if not all(math.isfinite(result.mean) for result in results):
        lines.append("A row where any seed's metric is not finite is left out of every judgement.")
    shortest, *longer = comparison.unpruned
    sign = -1 if comparison.lower_is_better else 1
    if longer and all(sign * each.mean < sign * shortest.mean for each in longer):
        lines.append(
            f"The shortest unpruned run is the best. Unless the model overfits, pass "
            f"lower_is_better={not comparison.lower_is_better}."
        )
    return lines


def markdown(comparison: Comparison) -> str:
    """Aligned, so that it also reads well in a terminal."""
    headings, *body = ([_escape(cell) for cell in row] for row in rows(comparison))
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    ruled: Sequence[Sequence[str]] = [headings, ["-" * width for width in widths], *body]
    table = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled]
    return "\n".join([*table, "", *notes(comparison)])


def write(comparison: Comparison, folder: Path) -> None:
    """The page also shows the first seed's run of each policy, and of the full length."""
    (folder / "table.md").write_text(f"{markdown(comparison)}\n", encoding="utf-8")
    shown = [result.runs[0].events for result in (comparison.full, *comparison.policies)]
    command = [_command(), "report", "--title=billhook comparison", "-o", "report.html", "-"]
    logs = b"".join((folder / events).read_bytes() for events in shown)
    text = logs + json.dumps(_event(comparison)).encode() + b"\n"
    drawn = subprocess.run(command, input=text, cwd=folder, capture_output=True, check=False)
    if drawn.returncode != 0:
        raise FileError(f"the table is in {folder}, but no page: {drawn.stderr.decode().strip()}")


def _event(comparison: Comparison) -> dict[str, object]:
    results: dict[str, list[object]] = {}
    for result in (*comparison.unpruned, *comparison.policies):
        figures = {name: getattr(result, name) for name in ("cost", "seconds", "mean", "deviation")}
        finite = {name: value for name, value in figures.items() if math.isfinite(value)}
        results.setdefault(result.policy, []).append(finite)
    return {
        "event": "comparison",
        "metric": comparison.metric,
        "table": rows(comparison),
        "notes": notes(comparison),
        "results": results,
    }


def _command() -> str:
    """A build has it beside the library, and a wheel among the scripts."""
    places = [library_path().parent, sysconfig.get_path("scripts")]
    found = shutil.which("billhook", path=":".join(map(str, places)))
    return found or "billhook"


def _escape(text: str) -> str:
    printable = "".join(each if each.isprintable() else "?" for each in text)
    return re.sub(r"[\\|`*\[]|<(?!\d)", r"\\\g<0>", printable)
