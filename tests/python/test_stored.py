"""Every build must open the first release's files whole, and go on from them as their runs did."""

import copy
import json
import os
import subprocess
from pathlib import Path

import pytest
from stored_events import assert_stored_fields_kept
from stored_runs import RUNS, log_three_jobs

STORED = Path(__file__).parents[1] / "data" / "v1-python"
EXPECTED = json.loads((STORED / "expected.json").read_text())
BILLHOOK = os.environ.get("BILLHOOK", Path(__file__).parents[2] / "build/billhook")


def command(*words):
    result = subprocess.run([BILLHOOK, *words], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_goes_on_as_the_unbroken_one_did(name):
    assert RUNS[name].resume(STORED / name) == EXPECTED[name]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["mid-epoch.ckpt", "reloaded.ckpt", "packed.ckpt"])
def test_a_run_of_the_former_default_keeps_its_policy_through_two_resumes(name):
    run = copy.copy(RUNS[name])
    assert run.policy == "infobatch"
    run.policy = None
    assert run.resume(STORED / name) == EXPECTED[name]

    with run.open() as pruner:
        pruner.load(STORED / name)
        pruner.save("again.ckpt")
    assert run.resume("again.ckpt") == EXPECTED[name]


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith((".ckpt", ".mask"))])
def test_the_command_describes_a_stored_file(name):
    description = json.loads(command("inspect", "--json", STORED / name))
    assert (description["format"], description["bytes"]) == (1, (STORED / name).stat().st_size)


def test_the_same_runs_still_log_every_stored_field():
    log_three_jobs("events.jsonl")
    events = map(json.loads, Path("events.jsonl").read_text().splitlines())
    assert_stored_fields_kept("v1-python/events.jsonl", list(events))


def test_the_report_draws_each_job_of_the_stored_log():
    page = command("report", STORED / "events.jsonl", "-o", "-")
    for word in "infobatch", "remembering", "accuracy", "by_loss", "news", "magnitude":
        assert word in page
