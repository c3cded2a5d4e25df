"""The logs that `billhook report` reads, and those that it refuses."""

import json
import os
import random
import re
from pathlib import Path

import pytest
from driver import refusal, run
from pages import RELEASED_LOG, event, log, parse, planned, report, start, value

TEXT = RELEASED_LOG.read_text()
LINES = [line for line in TEXT.splitlines() if line.endswith("}")]
EVENTS = list(map(json.loads, LINES))


def drawn(content):
    return parse(run("report", "-", input=content, encoding="utf-8").stdout).all("main")[0]


def saved_as(content):
    Path("events.jsonl").write_bytes(content)
    return report("events.jsonl").all("main")[0]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.encode("utf-8-sig"), id="bom"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="utf-16 crlf"),
        pytest.param(TEXT.replace("\n", "\r").encode(), id="cr"),
        pytest.param(TEXT.rstrip().encode(), id="no last line end"),
        pytest.param(TEXT.replace("\n", "\n\ufeff \n\0\0").encode(), id="gaps"),
        pytest.param(json.dumps(EVENTS, indent=2).encode(), id="one array"),
        pytest.param((TEXT + '{"event":"of a later release","epoch":99}\n').encode(), id="unknown"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(content):
    assert saved_as(content) == saved_as(TEXT.encode())


def test_a_growing_log_is_drawn_up_to_its_last_whole_line():
    for whole in range(1, len(LINES)):
        head = "".join(line + "\n" for line in LINES[:whole])
        page = drawn(head + LINES[whole][: len(LINES[whole]) * whole // len(LINES)])
        assert page == drawn(head)
        assert page.all("details")[-1].facts()["Epochs"].endswith("so far")


def test_the_end_of_a_log_is_drawn_without_its_start():
    page = drawn("\n".join(LINES[-3:]))
    assert page.lines("Samples kept and saved") == {"kept": {"7": "71", "8": "71"}}
    assert "lacks the start" in page.text


@pytest.mark.parametrize("numbers", [[0, 0], [5, 5], [-1e300, 1e300], [5e-324, 0], [1, 1 + 2e-16]])
def test_any_range_of_values_gets_an_axis(numbers):
    values = [value("v", number, 1, spent) for spent, number in enumerate(numbers)]
    figure = report(log(start(), *values)).figure("v")
    assert len(figure.all(".y")) >= 2
    corners = figure.all(".spine")[0].attributes["d"][1:].split()
    assert all(0 <= float(corner) <= 100 for corner in corners)


def test_a_value_that_is_unknown_leaves_a_gap():
    values = [value("v", number, 1, spent) for spent, number in enumerate([1, 2, None, 2, 1])]
    figure = report(log(start(), *values)).figure("v")
    assert figure.all(".spine")[0].attributes["d"] == "M0 100 25 0M75 0 100 100"


def test_fields_of_any_type_give_a_sound_page():
    odd = [None, True, -1, 0, 0.5, 2**63, 1e300, -1e300, 1e999, "x", [], [[]], [1, 2, 3], {"a": {}}]
    chance = random.Random(0)

    def spoil(item):
        if chance.random() < 0.06:
            return chance.choice(odd)
        if isinstance(item, dict):
            return {name: spoil(member) for name, member in item.items()}
        return list(map(spoil, item)) if isinstance(item, list) else item

    tensors = [{"name": "a", "weights": 4, "remaining": 2}]
    others = [
        value("v", 1, 1, 1),
        event("sparsity_start", weights=4, tensors=tensors),
        event("prune", round=1, share=0.5, cutoff=1, tensors=tensors),
        event("metric", round=1, share=0.5, metric=1, best_round=1),
        event("mix_weights", step=5, sources=[{"name": "a", "chance": 1, "taken": 5}]),
    ]
    for _ in range(30):
        run("report", log(*map(spoil, (EVENTS + others) * 2)), "-o", "report.html")
        body = Path("report.html").read_text().partition("<main>")[2]
        assert not re.search(r"\b(nan|inf)\b", body)


@pytest.mark.parametrize(
    "content", ["id,loss\n0,1\n", '{"loss": 1}\n', "[" * 100000, '{"a":\n' * 100000], ids=len
)
def test_a_file_without_events_is_refused_and_the_old_page_stays(content):
    Path("other").write_text(content)
    Path("report.html").write_text("old")
    assert "other holds no events" in refusal("report", RELEASED_LOG, "other", "-o", "report.html")
    assert Path("report.html").read_text() == "old"


def test_wrong_usage_names_its_cause():
    name = log(start(), planned(1))
    assert "missing.jsonl: No such file" in refusal("report", "missing.jsonl")
    assert "would be written over" in refusal("report", name, "-o", name)
    assert "at most 100 runs" in refusal("report", name, "--last", 101, status=2)
    assert "an event log" in refusal("report", status=2)
    keyboard, terminal = os.openpty()
    assert "-o report.html" in run("report", name, status=2, stdout=terminal).stderr
    os.close(keyboard)
    os.close(terminal)
