import copy
import itertools
import logging
import math
import pickle
import random
import re
import statistics
from pathlib import Path

import numpy as np
import pytest
from billhook import ArgumentError, MetricLogger, MultiDataIterMetricLogger, SmoothedValue
from billhook.meters import init_log, logger, random_choice_iterators, synchronize_random_choice
from test_mix import Shuffled


@pytest.mark.parametrize("window", [1, 2, 20, 33, None])
def test_figures_follow_their_definitions(window):
    meter, values, count, total = SmoothedValue(window), [], 0, 0.0
    draws = random.Random(0)
    for _ in range(90):
        value, n = draws.gauss(0, 1), draws.randint(1, 5)
        meter.update(value, n=n)
        values, count, total = [*values, value][-(window or 0) :], count + n, total + value * n
        assert (meter.value, meter.max) == (value, max(values))
        assert meter.median == statistics.median_low(values)
        assert meter.avg == pytest.approx(statistics.fmean(values))
        assert (meter.count, meter.total, meter.global_avg) == (count, total, total / count)
        assert list(meter.deque) == values


def test_formats_get_integers_back_as_integers():
    meter = SmoothedValue(fmt="{value:d} {max:d} {median} {avg}")
    assert str(meter) == "nan"
    meter.update(5)
    meter.update(np.int64(2))
    assert str(meter) == "2 5 2 3.5"


def test_an_empty_meter_and_a_nan_are_no_errors():
    meter = SmoothedValue(2)
    assert (str(meter), meter.count) == ("nan (nan)", 0)
    for value in (math.nan, 1.0):
        meter.update(value)
        assert math.isnan(meter.median)
    meter.update(2.0)
    assert str(meter) == "1.0000 (nan)"


def test_a_logger_can_be_copied_pickled_and_reset():
    metrics = MetricLogger(" | ")
    metrics.add_meter("lr", SmoothedValue(1, "{value:.2f}"))
    metrics.update(loss=1.0, lr=0.5)
    metrics.meters["acc"].update(50, n=4)
    for twin in (copy.deepcopy(metrics), pickle.loads(pickle.dumps(metrics))):
        twin.update(loss=3.0)
        assert str(twin) == "lr: 0.50 | loss: 1.0000 (2.0000) | acc: 50.0000 (50.0000)"
    assert metrics.loss.count == 1
    metrics.loss.count = metrics.loss.total = 0
    metrics.update(loss=7.0)
    assert metrics.loss.global_avg == 7
    assert not hasattr(metrics, "other")


def test_the_window_can_be_changed_through_deque():
    meter = SmoothedValue(2, "{median} {value}")
    meter.update(9.5)
    meter.deque.clear()
    assert (len(meter.deque), meter.deque.maxlen, meter.count) == (0, 2, 1)
    meter.deque.extend([1, 2, 3])
    assert str(meter) == "2 3"
    meter.deque[0] = 0.5
    assert (str(meter), meter.deque.pop(), meter.value) == ("0.5 3", 3, 0.5)
    meter.deque = [4.0]
    assert np.mean(meter.deque) == meter.avg == 4


def test_a_bad_value_is_named_and_changes_nothing():
    metrics = MetricLogger()
    with pytest.raises(TypeError, match="acc must be a number"):
        metrics.update(loss=1.0, acc="high")
    with pytest.raises(ArgumentError, match="loss must be one number"):
        metrics.update(loss=np.ones(2))
    assert not metrics.meters
    with pytest.raises(ArgumentError, match="at least 1"):
        SmoothedValue(0)


def test_the_progress_line(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(logger.time, "perf_counter", lambda: now[0])

    class Slow(list):
        def __iter__(self):
            for item in super().__iter__():
                now[0] += 2
                yield item

    metrics = MetricLogger("  ")
    for item in metrics.log_every(Slow(range(12)), 10, "Epoch: [0]"):
        metrics.update(loss=float(item))
        now[0] += 8
    assert capsys.readouterr().out.splitlines() == [
        "Epoch: [0]  [ 0/12]  eta: 0:01:50  loss: 0.0000 (0.0000)  time: 10.0000  data: 2.0000",
        "Epoch: [0]  [10/12]  eta: 0:00:10  loss: 5.0000 (5.0000)  time: 10.0000  data: 2.0000",
        "Epoch: [0]  [11/12]  eta: 0:00:00  loss: 5.0000 (5.5000)  time: 10.0000  data: 2.0000",
        "Epoch: [0] Total time: 0:02:00 (10.0000 s / it)",
    ]


def test_empty_loops_and_loops_without_a_length(capsys):
    assert list(MetricLogger().log_every([], 1)) == []
    assert list(MultiDataIterMetricLogger().log_every(0, {"a": 1}, {"a": iter("x")}, 1)) == []
    assert capsys.readouterr().out == "Total time: 0:00:00 (0.0000 s / it)\n" * 2
    assert list(MetricLogger().log_every(iter("xy"), 1, "{braces} %s")) == ["x", "y"]
    assert re.match(r"\{braces} %s\t\[0]\ttime: ", capsys.readouterr().out)


def test_the_last_step_is_shown_when_the_end_comes_unannounced(capsys):
    def positions():
        return re.findall(r"^\[.*?]", capsys.readouterr().out, re.MULTILINE)

    list(MetricLogger().log_every(iter(range(6)), 4.0))
    assert positions() == ["[0]", "[4]", "[5]"]
    list(MultiDataIterMetricLogger().log_every(9, {"a": 1}, {"a": "xyz"}, 5, on_end="drop"))
    assert positions() == ["[0/9]", "[2/3]"]
    with pytest.raises(ArgumentError, match="print_freq must be above 0"):
        list(MetricLogger().log_every("x", 0))


def test_iterators_go_on_from_one_loop_to_the_next(capsys):
    random.seed(0)
    iterators = {"a": itertools.count(), "b": itertools.count(), "unused": None}
    weights = {"a": 3, "b": 1, "absent": 0}
    loops = [list(MultiDataIterMetricLogger().log_every(100, weights, iterators, 50)) for _ in "12"]
    of_a = [batch for batch, source in itertools.chain(*loops) if source == "a"]
    assert of_a == list(range(len(of_a)))
    assert 125 < len(of_a) < 175
    assert [source for _, source in loops[0]] != [source for _, source in loops[1]]
    assert capsys.readouterr().out.count("[ 99/100]") == 2
    assert synchronize_random_choice({"a": 0, "b": 1}) == "b"


def test_weights_may_change_within_a_loop():
    weights, sources = {"a": 1, "b": 0}, ""
    for _, source in MultiDataIterMetricLogger().log_every(5, weights, {"a": "x", "b": "y"}, 9):
        sources += source
        if len(sources) == 2:
            weights.update(a=0, b=1)
    assert sources == "aabbb"


@pytest.mark.parametrize("wrap", [iter, list])
def test_changing_weights_neither_repeats_nor_loses_a_batch(wrap):
    weights, batches = {"a": 50, "b": 1}, []
    sources = {"a": wrap("x"), "b": wrap("12345"), "late": iter("yz")}
    for batch, _ in random_choice_iterators(99, weights, sources, on_end="drop"):
        batches.append(batch)
        weights.update(b=len(batches) + 1, late=1)
    assert sorted(batches) == list("12345xyz")


def test_a_loader_cycles_from_the_epoch_that_the_caller_set():
    loader = Shuffled()
    loader.set_epoch(7)
    assert [batch for batch, _ in random_choice_iterators(3, {"a": 1}, {"a": loader})] == [7, 8, 9]


def test_the_launchers_rank_counts_until_there_is_a_process_group(capsys, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    init_log("launched").warning("unspoken")
    assert not capsys.readouterr().err


def test_only_rank_0_logs_and_each_line_once(capsys):
    init_log("leader", 0, log_file="0.log")
    init_log("leader", 0, logging.DEBUG, "0.log").debug("spoken")
    init_log("follower", 1, log_file="1.log").warning("unspoken")
    logging.getLogger("follower.child").warning("unspoken")
    line = r"[\d :,-]+-rk0-test_meters.py#\d+:spoken\n"
    assert re.fullmatch(line, capsys.readouterr().err)
    assert re.fullmatch(line, Path("0.log").read_text())
    assert not Path("1.log").exists()
