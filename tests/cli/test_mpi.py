"""replay under Open MPI, with real processes."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import driver
import pytest
from driver import BILLHOOK, heavy_tailed, saved, script

MPIRUN = Path(__file__).parents[1] / "mpi/mpirun.sh"

pytestmark = pytest.mark.skipif(
    not BILLHOOK.with_name("libbillhook_mpi.so").exists(), reason="built without MPI"
)


def launch(*groups, command=BILLHOOK):
    """Each group is a number of ranks, followed by their arguments to replay."""
    words = []
    for ranks, *arguments in groups:
        words += [":", "-n", ranks, command, "replay", *arguments]
    return subprocess.Popen(
        [MPIRUN, *map(str, words[1:])], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(job, status=0):
    """Standard output, and what billhook said."""
    out, err = job.communicate()
    assert job.returncode == status, err
    return out, [line for line in err.splitlines() if line.startswith("billhook: ")]


def plans(text):
    return [{**json.loads(line), "plan_seconds": None} for line in text.splitlines()]


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("ranks", "samples", "flags"),
    [
        (1, 1000, ["infobatch"]),
        (2, 40001, ["infobatch"]),
        (3, 1000, ["seta", "--save=0.3", "--step-size=12"]),
        (4, 1001, ["repb"]),
        (4, 3, ["infobatch"]),
    ],
)
def test_ranks_give_what_one_process_gives(ranks, samples, flags):
    words = [*flags, "--losses", saved(heavy_tailed(3, samples)), "--epochs=4"]
    alone = driver.run("replay", *words, "--dump=alone", "--checkpoint=alone/run")
    out, said = finish(
        launch([ranks, *words, "--dump=all", "--checkpoint=all/run", "--events=log"])
    )
    assert plans(out) == plans(alone.stdout)
    assert said == alone.stderr.splitlines()
    assert files("all") == files("alone")
    events = list(map(json.loads, Path("log").read_text().splitlines()))
    starts = [(event["ranks"], event["shards"]) for event in events if event["event"] == "start"]
    assert starts == [(ranks, ranks)]


def test_a_run_resumes_on_other_numbers_of_ranks():
    words = ["repb", "--losses", saved(heavy_tailed(6, 1001)), "--epochs=6", "--checkpoint=run"]
    unbroken = driver.run("replay", *words).stdout
    out, _ = finish(launch([4, *words, "--stop-after=2"]))
    assert finish(launch([3, *words, "--resume=run", "--stop-after=4", "-o", "middle"]))[0] == ""
    out += Path("middle").read_text() + driver.run("replay", *words, "--resume=run").stdout
    assert plans(out) == plans(unbroken)


def test_no_mpi_makes_separate_runs():
    words = ["full", "--losses", saved(heavy_tailed(10)), "--epochs=1", "--no-mpi"]
    assert len(plans(finish(launch([2, *words]))[0])) == 2


@pytest.mark.parametrize(
    ("first", "last", "message", "epochs"),
    [
        ([], ["--losses=gone.npy"], "on rank 2: cannot", 0),
        ([], ["--seed=1"], "the ranks differ in the seed: rank 0 has 0, and rank 2 1", 0),
        (["--checkpoint=no/run"], ["--checkpoint=no/run"], "no/run", 1),
        (["--dump=taken"], ["--dump=taken"], "taken/epoch-2.csv", 1),
        ([], [], "policy.lua:3: too late", 2),
    ],
)
def test_a_failure_on_any_rank_ends_all_with_one_message(first, last, message, epochs):
    Path("taken/epoch-2.csv").mkdir(parents=True)
    policy = script("if ctx.epoch == 3 then error('too late') end return ctx:all()")
    words = [policy, "--losses", saved(heavy_tailed(100)), "--epochs=4"]
    out, said = finish(launch([2, *words, *first], [1, *words, *last]), status=1)
    assert len(plans(out)) == epochs
    assert len(said) == 1
    assert message in said[0]


def test_shard_flags_are_wrong_usage():
    _, said = finish(launch([2, "full", "--losses=x", "--epochs=1", "--shards=2"]), status=2)
    assert "each rank is a shard" in said[0]


def test_a_missing_transport_is_an_error(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    Path("libbillhook_mpi.so.0").touch()  # or an installed one might be found
    words = ["full", "--losses", saved(heavy_tailed(10)), "--epochs=1"]
    out, said = finish(launch([2, *words], command=shutil.copy(BILLHOOK, "./billhook")), status=1)
    assert out == ""
    assert "the MPI transport does not load" in said[0]


def process_of(job, rank):
    for child in Path(f"/proc/{job.pid}/task").glob("*/children"):
        for pid in child.read_text().split():
            if (
                f"\0OMPI_COMM_WORLD_RANK={rank}\0".encode()
                in Path(f"/proc/{pid}/environ").read_bytes()
            ):
                return int(pid)
    raise AssertionError(f"there is no rank {rank}")


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGKILL, 137), (signal.SIGSTOP, 1)])
def test_a_killed_or_stuck_rank_ends_the_job(ending, status):
    words = ["full", "--losses", saved(heavy_tailed(100)), "--epochs=1000000"]
    job = launch([3, *words, "--sync-timeout=4", "--time-limit=2"])
    assert json.loads(job.stdout.readline())["epoch"] == 1
    os.kill(process_of(job, 1), ending)
    _, said = finish(job, status)
    if ending == signal.SIGSTOP:
        assert "has lost the other ranks: no answer over MPI within" in said[0]
