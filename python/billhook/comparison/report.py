"""A comparison as a table and as a page."""

import math
import re
from collections.abc import Sequence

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
        "" if result.save is None or result.save < 0 else f"{result.save:.3g}",
        f"{result.cost:,.0f}",
        setting + " (edge)" * result.at_edge,
        f"{result.mean:#.4g}{spread}",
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
    if any(result.at_edge for result in (*comparison.unpruned, *comparison.policies)):
        lines.append("(edge): the best value was the smallest or largest tried, so try more.")
    return lines


def markdown(comparison: Comparison) -> str:
    """Aligned, so that it also reads well in a terminal."""
    headings, *body = ([_escape(cell) for cell in row] for row in rows(comparison))
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    ruled: Sequence[Sequence[str]] = [headings, ["-" * width for width in widths], *body]
    table = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled]
    return "\n".join([*table, "", *notes(comparison)])


def _escape(text: str) -> str:
    printable = "".join(each if each.isprintable() else "?" for each in text)
    return re.sub(r"[\\|`*\[]|<(?!\d)", r"\\\g<0>", printable)
