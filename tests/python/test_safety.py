"""Ctrl-C, callbacks that raise, closed pruners, threads and forks."""

import math
import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from billhook import InterruptError, OrderError, Pruner, PruningWarning
from runs import finish, script, train

SPINNER = script(
    "ctx.state.plans = (ctx.state.plans or 0) + 1 "
    "local n = 0 "
    "if ctx.columns.spin[0] == 1 then while true do n = n + 1 end end "
    "return ctx:all():limit(10 * ctx.state.plans)"
)


@contextmanager
def once_the_engine_runs(action):
    def act():
        while not any(thread.name == "billhook" for thread in threading.enumerate()):
            threading.Event().wait(0.01)
        threading.Event().wait(0.1)
        action()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    actor = threading.Thread(target=act, daemon=True)
    actor.start()
    try:
        yield
    finally:
        actor.join()
        signal.signal(signal.SIGINT, previous)


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@pytest.mark.parametrize("by_key", [True, False])
def test_an_endless_plan_can_be_stopped_and_nothing_changes(by_key):
    pruner = Pruner(100, policy_source=SPINNER, epochs=3, time_limit=math.inf, on_error="train_all")
    pruner.attach("spin", np.zeros(100))
    first = train(pruner, pruner.plan())
    pruner.attach("spin", np.ones(100))
    before = pruner.state_dict()["checkpoint"]

    action, kind = (
        (press_ctrl_c, KeyboardInterrupt) if by_key else (pruner.interrupt, InterruptError)
    )
    with once_the_engine_runs(action), pytest.raises(kind):
        pruner.plan()
    assert pruner.current_plan is first
    assert np.array_equal(pruner.state_dict()["checkpoint"], before)
    pruner.attach("spin", np.zeros(100))
    assert len(pruner.plan()) == 20


def test_ctrl_c_stops_a_script_that_never_finishes_loading():
    with once_the_engine_runs(press_ctrl_c), pytest.raises(KeyboardInterrupt):
        Pruner(100, policy_source="while true do end", epochs=3, time_limit=math.inf)


def test_a_callbacks_exception_comes_after_the_call_and_loses_no_plan():
    def on_event(event):
        assert threading.current_thread() is threading.main_thread()
        if event["event"] == "plan" and pruner.epoch == 2:
            raise ZeroDivisionError

    pruner = Pruner(100, epochs=4, on_event=on_event)
    digests = [train(pruner, pruner.plan()).digest]
    with pytest.raises(ZeroDivisionError):
        pruner.plan()
    assert digests + finish(pruner) == finish(Pruner(100, epochs=4))


def test_a_warning_can_be_an_error():
    pruner = Pruner(1000, policy_source=script("return ctx:all():limit(1)"), epochs=2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(PruningWarning, match="under 1%"):
            pruner.plan()
        assert pruner.plan().epoch == 1


@pytest.mark.parametrize(
    "use",
    [
        Pruner.plan,
        Pruner.ensure_plan,
        Pruner.scores,
        Pruner.state_dict,
        Pruner.advance,
        lambda pruner: pruner.progress,
        lambda pruner: pruner.observe([0], [1.0]),
    ],
)
def test_a_closed_pruner_says_so(use):
    with Pruner(10, epochs=2) as pruner:
        pruner.plan()
    pruner.close()
    with pytest.raises(OrderError, match="closed"):
        use(pruner)


def test_threads_take_turns():
    pruner = Pruner(4000, "full", epochs=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda ids: pruner.observe(ids, ids * 1.0), pruner.plan().ids.reshape(-1, 4)))
    assert pruner.stats.cursor == 4000
    pruner.plan()
    assert np.array_equal(pruner.scores(), np.arange(4000))


def test_closing_while_other_threads_work_is_an_error_for_them():
    pruner = Pruner(20000, "random", epochs=10**6)
    busy = threading.Semaphore(0)

    def work(job):
        while True:
            job()
            busy.release()

    jobs = [lambda: train(pruner, pruner.plan()), pruner.state_dict, pruner.scores]
    with ThreadPoolExecutor(len(jobs)) as pool:
        workers = [pool.submit(work, job) for job in jobs]
        while pruner.epoch < 3 and not any(worker.done() for worker in workers):
            busy.acquire()
        pruner.close()
    assert [str(worker.exception()) for worker in workers] == ["the pruner is closed"] * 3


def test_a_signal_handler_may_save_in_the_middle_of_a_step():
    pruner = Pruner(10**5, "full", epochs=1)
    ids = pruner.plan().ids[:1000]
    states = []

    def save(*_):
        states.append(pruner.state_dict())
        if len(states) < 30:
            signal.setitimer(signal.ITIMER_REAL, 0.001)

    previous = signal.signal(signal.SIGALRM, save)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
    while len(states) < 30:
        pruner.observe(ids, ids * 1.0, advance=False)
    signal.signal(signal.SIGALRM, previous)
    resumed = Pruner(10**5, "full", epochs=1)
    resumed.load_state_dict(states[-1])
    assert resumed.epoch == 1


def test_a_forked_child_goes_on_with_its_copy():
    pruner = Pruner(100, epochs=4, threads=2)
    train(pruner, pruner.plan())
    expected = finish(Pruner(100, epochs=4))[1:]
    if (child := os.fork()) == 0:
        with suppress(BaseException):
            os._exit(finish(pruner) != expected)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert finish(pruner) == expected
