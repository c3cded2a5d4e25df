"""Long replays: checkpoints, resuming, edits, limits and --on-error."""

import json
from pathlib import Path

import pytest
from driver import heavy_tailed, refusal, run, saved, script

COUNTING = """ctx.state.sum = (ctx.state.sum or 0) + ctx.score:fill(1)
return ctx:keep(ctx.state.sum:top(ctx:share(p.keep, ctx.samples)))"""


def command(policy, *flags):
    return ["replay", policy, "--losses", saved(heavy_tailed(4, 500)), "--epochs=6", *flags]


def lines(policy, *flags):
    printed = run(*command(policy, *flags)).stdout.splitlines()
    return [json.loads(line) | {"plan_seconds": None} for line in printed]


def kept(policy, *flags):
    return [line["kept"] for line in lines(policy, *flags)]


def counting():
    return script(COUNTING, "keep = { default = 0.5 }")


@pytest.mark.parametrize("policy", ["infobatch", "seta", "repb"])
@pytest.mark.parametrize("flags", [[], ["--save=0.3", "--step-size=12", "--shards=3"]])
def test_a_run_stopped_after_every_epoch_prints_the_same_lines(policy, flags):
    unbroken = lines(policy, *flags)
    pieces = lines(policy, *flags, "--checkpoint=run", "--stop-after=1")
    for epoch in range(2, len(unbroken) + 1):
        assert len(pieces) == epoch - 1
        pieces += lines(policy, *flags, "--checkpoint=run", "--resume=run", "--stop-after", epoch)
    assert pieces == unbroken
    assert lines(policy, *flags, "--resume=run") == []


def test_the_summary_covers_the_whole_run():
    stopped = run(*command("random", "--checkpoint=run", "--stop-after=3"))
    assert stopped.stderr == "billhook: stopped after epoch 3, 50.0% through the run\n"
    assert run(*command("random", "--resume=run")).stderr == run(*command("random")).stderr


def test_a_stop_that_has_been_passed_does_nothing():
    lines("random", "--checkpoint=run", "--stop-after=3")
    assert lines("random", "--resume=run", "--stop-after=2", "--checkpoint=copy") == []
    assert Path("copy").read_bytes() == Path("run").read_bytes()


def test_the_script_and_its_parameters_come_from_the_checkpoint():
    policy = counting()
    unbroken = lines(policy, "--set=keep=0.3")
    first = lines(policy, "--set=keep=0.3", "--checkpoint=run", "--stop-after=2")
    Path(policy).unlink()
    assert first + lines(policy, "--resume=run") == unbroken
    assert first + lines(policy, "--resume=run", "--set=keep=0.3", "--shards=2") == unbroken
    assert kept(policy, "--resume=run", "--set=keep=0.1") == [50] * 4
    assert kept("random", "--resume=run") == [350] * 4


def test_an_edit_applies_unless_the_file_is_not_watched():
    lines(counting(), "--checkpoint=run", "--stop-after=4")
    policy = script("return ctx:all():limit(7)")
    assert kept(policy, "--resume=run") == [7, 7]
    assert kept(policy, "--resume=run", "--no-watch") == [250, 250]


def test_a_failed_run_resumes_once_it_is_mended():
    policy = script("assert(ctx.epoch < 3) return ctx:all():limit(9)")
    run(*command(policy, "--checkpoint=run"), status=1)
    script("return ctx:all():limit(ctx.epoch)")
    assert kept(policy, "--resume=run") == [3, 4, 5, 6]


def test_a_new_schedule_has_to_be_asked_for():
    lines("random", "--checkpoint=run")
    longer = ["--resume=run", "--epochs=8"]
    assert "epochs = 6, and this one 8" in refusal(*command("random", *longer))
    assert lines("random", *longer, "--new-schedule") == lines("random", "--epochs=8")[6:]
    assert "needs --resume" in refusal(*command("random", "--new-schedule"), status=2)


def test_checkpoints_that_cannot_be_used():
    lines("random", "--checkpoint=run", "--stop-after=1")
    assert "seed = 0, and this one 1" in refusal(*command("random", "--resume=run", "--seed=1"))
    assert "cannot read none: No such file" in refusal(*command("random", "--resume=none"))
    result = run(*command("random", "--checkpoint=none/run"), status=1)
    assert "cannot write none/run: No such file" in result.stderr


def test_on_error():
    policy = script("assert(ctx.epoch ~= 2, 'not now') return ctx:all():limit(9)")
    assert "policy.lua:3: not now" in run(*command(policy, "--on-error=stop"), status=1).stderr
    assert kept(policy, "--on-error=train-all") == [9, 500, 9, 9, 9, 9]
    assert "stop or train-all" in refusal(*command(policy, "--on-error=retry"), status=2)


def test_the_time_limit():
    endless = command(script("while true do end"), "--time-limit=0.2")
    assert "time limit of 0.2 s" in refusal(*endless)


@pytest.mark.parametrize("size", ["8388608", "8192K", "8M"])
def test_the_memory_limit(size):
    policy = script("local t = {} for i = 1, 1e9 do t[i] = i end")
    assert "memory limit of 8 MiB" in refusal(*command(policy, "--memory-limit", size))


@pytest.mark.parametrize("size", ["M", "-1", "1.5G", "8MB", "9999999999T", " 8"])
def test_a_malformed_size(size):
    assert "number of bytes" in refusal(*command("full", f"--memory-limit={size}"), status=2)
