"""Each trainer must do what a loop written by hand does, step for step."""

import signal
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import with_accelerate
import with_lightning
import with_transformers
from billhook import PruningWarning
from processes import in_processes
from regression import SAMPLES, Job, StoppedError, assert_same, by_hand

JOBS = {
    "plain": Job(),
    "odd tails": Job(accumulation=3),
    "epochs that shrink and grow": Job(policy="seta", epochs=5, settings={"params": {"groups": 4}}),
    "first epoch shortest": Job(policy="repb", accumulation=2, workers=2),
    "budget": Job(accumulation=2, settings={"save": 0.1, "params": {"ratio": 0.9}}),
    "whole steps": Job(accumulation=2, settings={"save": 0.3, "step_size": 8}),
}


@pytest.fixture(
    params=[with_accelerate, with_lightning, with_transformers], ids=lambda m: m.__name__
)
def train(request):
    return request.param.train


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_run_matches_one_by_hand(train, job):
    expected, outcome = by_hand(job), train(job)
    assert len(set(expected.kept)) > 1
    assert_same([outcome], expected)
    assert outcome.kept == expected.kept
    assert outcome.evaluations == len(expected.kept)


def test_a_budget_takes_more_epochs_than_it_names(train):
    outcome = train(JOBS["budget"])
    assert len(outcome.kept) > 4
    assert sum(map(len, outcome.steps)) == 0.9 * 4 * SAMPLES


def test_each_odd_tail_is_a_step_of_its_own_epoch(train):
    outcome = train(Job(batch=10, accumulation=2, policy="full", epochs=3))
    assert list(map(len, outcome.steps)) == [20, 20, 10] * 3


@pytest.mark.parametrize(
    ("epoch", "offset"), [(0, -2), (0, 0), (1, -1), (1, 0), (1, 1), (2, 0), (3, -1)]
)
def test_a_resume_matches_an_unbroken_run(train, epoch, offset):
    job = Job(accumulation=2, settings={"params": {"ratio": 0.8}})
    expected = by_hand(job)
    step = expected.epoch_ends[epoch] + offset
    with pytest.raises(StoppedError):
        train(replace(job, stop_after=step))
    assert_same([train(replace(job, resume=True))], expected, step)


@pytest.mark.parametrize("settings", [{}, {"params": {"ratio": 0.8}}], ids=["plain", "params"])
def test_a_run_of_the_former_default_keeps_its_policy_through_two_resumes(train, settings):
    former = Job(policy="infobatch", settings=settings)
    expected = by_hand(former)
    first = expected.epoch_ends[0] + 1
    second = 2 * first  # Trainer keeps the interval between saves that it had
    with pytest.raises(StoppedError):
        train(replace(former, stop_after=first))
    restarted = replace(former, policy=None, resume=True)
    with pytest.raises(StoppedError):
        train(replace(restarted, stop_after=second))
    assert_same([train(restarted)], expected, second)


def test_the_default_is_auto(train):
    assert_same([train(Job(policy=None))], by_hand(Job(policy="auto")))


def test_a_run_that_cannot_prune_says_so_before_its_first_step(train):
    with pytest.warns(PruningWarning, match="scores up front"), pytest.raises(StoppedError):
        train(Job(policy=None, epochs=1, stop_after=0))


def test_a_broken_edit_of_the_policy_does_not_stop_a_resume(train):
    script = Path("my.lua")
    script.write_text("return { plan = function(ctx) return ctx:all():limit(40 - ctx.epoch) end }")
    job = Job(policy=str(script))
    expected = by_hand(job)
    step = expected.epoch_ends[0] + 1
    with pytest.raises(StoppedError):
        train(replace(job, stop_after=step))
    script.write_text("return {")
    with pytest.warns(PruningWarning, match="my.lua:1:"):
        assert_same([train(replace(job, resume=True))], expected, step)


def test_a_killed_process_is_resumed_by_another_with_workers(train):
    job = JOBS["budget"]
    expected = by_hand(job)
    step = expected.epoch_ends[0] + 2
    assert step not in expected.epoch_ends
    doomed = replace(job, stop_after=step, kill=True, workers=0)
    in_processes(1, partial(train, doomed), -signal.SIGKILL)
    assert_same([train(replace(job, resume=True, workers=2))], expected, step)


ON_TWO = Job(batch=2, accumulation=2, settings={"step_size": 8})
PADDED = Job(batch=3, accumulation=2, policy="random", epochs=2)  # 35 samples an epoch
STOP = 8


def on_a_rank(train):
    whole, padded = train(ON_TWO), train(PADDED)
    with suppress(StoppedError):
        train(replace(ON_TWO, stop_after=STOP))
    return whole, padded, train(replace(ON_TWO, resume=True))


def test_two_processes_train_as_one(train):
    whole, padded, resumed = zip(*in_processes(2, partial(on_a_rank, train)), strict=True)
    expected = by_hand(ON_TWO, ranks=2)
    assert STOP not in expected.epoch_ends
    assert_same(whole, expected)
    assert whole[0].kept == expected.kept
    assert_same(resumed, expected, STOP)
    assert_same([train(replace(ON_TWO, batch=4, resume=True))], expected, STOP)

    planned = Counter(row for step in by_hand(PADDED).steps for row in step)
    trained = Counter(row for outcome in padded for step in outcome.steps for row in step)
    assert not planned - trained
    assert (trained - planned).total() == 2  # one repeat an epoch evens out the ranks
    np.testing.assert_array_equal(padded[0].weight, padded[1].weight)
    np.testing.assert_array_equal(padded[0].scores, padded[1].scores)
