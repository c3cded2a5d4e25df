"""The pruner, the mixer and the weight pruner close, reload, save and load alike."""

import copy
import threading
from pathlib import Path

import billhook
import numpy as np
import pytest


class Samples:
    hook, answer = "plan", "ctx:all()"

    def open(self, **settings):
        return billhook.Pruner(8, epochs=9, **settings)

    def step(self, pruner):
        pruner.advance(len(pruner.plan()))
        return pruner.epoch


class Sources:
    hook, answer = "weights", "ctx.weight"

    def open(self, **settings):
        return billhook.Mixer({"a": "xyz"}, steps=9, interval=1, **settings)

    def step(self, mixer):
        next(iter(mixer))
        return mixer.step


class Weights:
    hook, answer = "prune", "ctx.weights:top(ctx.target)"

    def open(self, **settings):
        return billhook.WeightPruner({"w": np.arange(100, dtype="f").reshape(10, 10)}, **settings)

    def step(self, pruner):
        return pruner.prune().round


@pytest.fixture(params=[Samples, Sources, Weights])
def job(request):
    return request.param()


def script(job, first=""):
    return f"return {{ {job.hook} = function(ctx) {first} return {job.answer} end }}"


def test_a_file_and_a_state_dict_are_one_checkpoint(job):
    saved, from_file, from_dict = (job.open(policy_source=script(job)) for _ in range(3))
    assert [job.step(saved), job.step(saved)] == [1, 2]
    saved.save("run.ckpt")
    assert Path("run.ckpt").read_bytes() == saved.state_dict()["checkpoint"].tobytes()
    from_file.load("run.ckpt")
    from_dict.load_state_dict(saved.state_dict())
    assert [job.step(each) for each in (saved, from_file, from_dict)] == [3, 3, 3]


@pytest.mark.parametrize("state", [None, {}, {"checkpoint": [0.5]}])
def test_what_is_no_state_dict_is_refused_and_changes_nothing(job, state):
    runner = job.open(policy_source=script(job))
    job.step(runner)
    with pytest.raises(billhook.CheckpointError, match="state_dict gives"):
        runner.load_state_dict(state)
    assert job.step(runner) == 2


def test_a_change_that_fails_is_dropped_with_a_warning(job):
    runner = job.open(policy_source=script(job))
    job.step(runner)
    runner.reload(policy_source=script(job, "error('broken')"))
    with pytest.warns(billhook.PruningWarning, match="broken"):
        assert job.step(runner) == 2


def test_another_thread_can_interrupt_the_script(job):
    runner = job.open(policy_source=script(job, "while true do end"))
    over = threading.Event()

    def keep_interrupting():
        while not over.wait(0.01):
            runner.interrupt()

    threading.Thread(target=keep_interrupting).start()
    try:
        with pytest.raises(billhook.InterruptError):
            job.step(runner)
    finally:
        over.set()


def test_it_is_neither_copied_nor_used_once_closed(job):
    with job.open() as runner, pytest.raises(TypeError, match="use state_dict"):
        copy.copy(runner)
    runner.close()
    for call in runner.state_dict, runner.reload, lambda: runner.save("run.ckpt"):
        with pytest.raises(billhook.OrderError, match="is closed"):
            call()


def test_a_weight_pruner_zeroes_what_a_file_has_pruned_and_keeps_its_schedule():
    saved, arrays = Weights().open(), {"w": np.arange(100, dtype="f").reshape(10, 10)}
    remaining = saved.prune().remaining
    saved.save("run.ckpt")
    resumed = billhook.WeightPruner(arrays)
    with pytest.raises(billhook.ArgumentError, match="no new schedule"):
        resumed.load("run.ckpt", new_schedule=True)
    resumed.load("run.ckpt")
    assert np.count_nonzero(arrays["w"]) == remaining
