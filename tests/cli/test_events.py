"""The event log, against figures worked out here from the losses and the dumped plans."""

import json
import resource
import time
from pathlib import Path

import numpy as np
import pytest
from driver import heavy_tailed, refusal, replay, run, saved, script


def not_json(word):
    raise ValueError(word)


def events(*kinds):
    lines = Path("events").read_bytes().decode().splitlines()
    parsed = [json.loads(line, parse_constant=not_json) for line in lines]
    return [event for event in parsed if not kinds or event["event"] in kinds]


def logged(policy, *flags, samples=100, **options):
    words = ["--losses", saved(heavy_tailed(samples)), "--epochs=4", "--events=events", *flags]
    return run("replay", policy, *words, **options)


def has(event, **fields):
    assert {name: event[name] for name in fields} == fields


def score_figures(scores):
    known = scores[~np.isnan(scores)].astype(np.float64)
    levels = {"min": 0, "p5": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95, "max": 1}
    if len(known) == 0:
        return {"count": 0, "mean": None} | dict.fromkeys(levels)
    figures = {name: np.quantile(known, level) for name, level in levels.items()}
    return pytest.approx({"count": len(known), "mean": known.mean()} | figures, rel=1e-12)


UNEVEN = """local some = ctx:keep(ctx:random():lt(0.4))
if ctx.epoch % 2 == 0 then return some:weigh(1 + ctx:random()) end
return some:thin(ctx:mask(true), 0.5)"""


@pytest.mark.parametrize("policy", ["infobatch", "seta", "repb", UNEVEN])
def test_the_figures_of_each_plan_and_of_the_end(policy):
    samples, epochs = 3000, 6
    losses = heavy_tailed(epochs, samples)
    losses[1, :200], losses[5, ::9] = np.nan, np.inf
    policy = script(policy) if "\n" in policy else policy
    lines, plans = replay(policy, losses, epochs, "--events=events")

    scores = np.full(samples, np.nan, np.float32)
    visits, rest = np.zeros(samples), np.zeros(samples)
    spent = non_finite = 0

    def check_the_past(event):
        has(event, spent=spent, non_finite=non_finite, scores=score_figures(scores))
        has(event, never_trained=(visits == 0).sum(), longest_rest=rest.max())

    for event, line, plan, row in zip(events("plan"), lines, plans, losses, strict=True):
        epoch, kept = line["epoch"], len(plan.ids)
        check_the_past(event)
        has(event, epoch=epoch, kept=kept, selected=kept, cursor=0, padding=0)
        has(event, digest=line["digest"], progress=(epoch - 1) / epochs)
        has(event, weight_min=float(plan.weights.min()), weight_max=float(plan.weights.max()))
        has(event, weight_sum=pytest.approx(plan.weights.sum(dtype=np.float64), rel=1e-12))
        share = pytest.approx(1 - (spent + kept) / (samples * epoch), abs=1e-15)
        has(event, saved=share, saved_by_selection=share, saved_by_stopping=0)
        assert 0 < event["seconds"] <= line["plan_seconds"] + 1e-6

        reported = row[plan.ids]
        scores[plan.ids] = np.where(np.isfinite(reported), reported, np.nan)
        non_finite = (~np.isfinite(reported)).sum()
        spent += kept
        visits[plan.ids] += 1
        rest += 1
        rest[plan.ids] = 0

    (done,) = events("done")
    check_the_past(done)
    has(done, epoch=epochs, progress=1, saved=pytest.approx(1 - spent / (samples * epochs)))


def test_the_start_holds_the_settings():
    flags = ["--save=0.25", "--step-size=8", "--shards=4", "--score-decay=0.1", "--set=ratio=0.3"]
    before = time.time()
    logged("infobatch", *flags, "--normalize-weights", "--seed", 2**64 - 1)
    assert all(before - 0.001 <= event["time"] <= time.time() + 0.001 for event in events())
    (start,) = events("start")
    assert start == events()[0]
    has(start, format=1, version=run("--version").stdout.split()[1], ranks=1, shards=4)
    has(start, samples=100, epochs=4, seed=2**64 - 1, save=0.25, budget=296, step_size=8)
    has(start, score_decay=0.1, decay_from_zero=False, normalize_weights=True)
    has(start, policy="infobatch", params={"delta": 0.875, "ratio": 0.3})
    has(start, fingerprint=None, signals=[])


def test_cuts_and_padding():
    logged(script("return ctx:all():limit(70)"), "--save=0.75", "--shards=4")
    first, second = events("plan")
    has(first, selected=70, kept=70, padding=2)
    has(second, selected=70, kept=30, padding=2, progress=0.7)
    has(events("done")[0], saved=0.75, saved_by_selection=0.15, saved_by_stopping=0.6)


def test_what_the_script_logs():
    body = r"""ctx:log("list", {1, 2.5}) ctx:log("nan", 0 / 0) ctx:log('a"\n', "\255é\0")
    if ctx.epoch == 1 then ctx:log("once", true) end return ctx:all()"""
    logged(script(body))
    always = {"list": [1, 2.5], "nan": None, 'a"\n': "\ufffdé\0"}
    assert [event["log"] for event in events("plan")] == [always | {"once": True}] + [always] * 3


def test_the_story_of_a_run_that_is_resumed_and_edited():
    policy = script("return ctx:all():limit(10)")
    again = [policy, "--checkpoint=run", "--resume=run", "--on-error=train-all"]
    logged(policy, "--checkpoint=run", "--stop-after=1")
    size = Path("run").stat().st_size
    script("error('broken')")
    logged(*again, "--stop-after=2")
    script("assert(ctx.epoch < 4, 'late') return ctx:all():limit(20)")
    logged(*again)

    assert " ".join(event["event"] for event in events()) == (
        "start plan checkpoint start resume refusal plan checkpoint "
        "start resume reload plan checkpoint fallback plan checkpoint done checkpoint"
    )
    old = events("start")[0]["script_hash"]
    for event in (events("checkpoint")[0], events("resume")[0]):
        has(event, path="run", bytes=size, epoch=1, cursor=10, spent=10, progress=0.25)
        has(event, policy=policy, script_hash=old, params={})
    has(events("refusal")[0], epoch=2, policy=policy, message="policy.lua:3: broken")
    has(events("reload")[0], epoch=3, script_hash=events("checkpoint")[-1]["script_hash"])
    has(events("fallback")[0], epoch=4, message="policy.lua:3: late")
    assert len({old} | {event["script_hash"] for event in events("refusal", "reload")}) == 3
    assert [event["kept"] for event in events("plan")] == [10, 10, 20, 100]


def test_a_plan_under_one_percent_is_warned_of():
    result = logged(script("return ctx:all():limit(13 - ctx.epoch)"), samples=1000)
    message = "epoch 4: policy.lua keeps 9 of 1000 samples, under 1%"
    assert [event["message"] for event in events("warning")] == [message]
    assert f"billhook: warning: {message}\n" in result.stderr


def test_a_torn_last_line_spoils_no_other():
    Path("events").write_text('{"event":"plan","ti')
    logged("random")
    torn, rest = Path("events").read_text().split("\n", 1)
    assert torn == '{"event":"plan","ti'
    Path("events").write_text(rest)
    assert [event["event"] for event in events()] == ["start", *["plan"] * 4, "done"]


def test_a_full_disk_warns_once_and_the_run_goes_on():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = logged("random", preexec_fn=limit_files)
    assert len(result.stdout.splitlines()) == 4
    assert result.stderr.count("events are being lost: cannot write events: File too large") == 1
    assert Path("events").stat().st_size == 1000


def test_a_log_that_cannot_be_opened_or_a_refused_run():
    command = ["replay", "random", "--losses", saved(heavy_tailed(10)), "--epochs=2"]
    assert "cannot write the event log no/events" in refusal(*command, "--events=no/events")
    refusal(*command, "--events=events", "--set=ratio=2")
    assert not Path("events").exists()
