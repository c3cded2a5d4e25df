"""billhook.compare, on training functions whose results are known."""

import math
import re
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from functools import partial
from types import ModuleType

import billhook
import numpy as np
import pandas as pd
import pytest
import torch
from billhook.comparison import Comparison, Result, Run
from billhook.comparison.fingerprint import fingerprint
from billhook.comparison.results import student_t
from scipy import sparse, stats
from torch.utils.data import DataLoader, TensorDataset

SMALL = {"epochs": 2, "lengths": [2], "seeds": 2}
POLICY = "return { plan = function(ctx) return ctx:all() end }"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(pruning, lr=None, *, worth=1.5, sign=1, scored=False):
    """The metric is the logarithm of the samples, of which a policy's count `worth` times."""
    pruner = billhook.Pruner(100, **pruning)
    pruned = pruning["policy"] != "full"
    if scored and pruned:
        pruner.score(np.arange(75), np.ones(75))
    while plan := pruner.plan():
        pruner.observe(plan.ids, plan.ids / 100)
    value = math.log(pruner.stats.spent * (worth if pruned else 1))
    off = 0 if lr is None else abs(lr - (2 if pruned else 1))
    validation = math.nan if lr == 0 else sign * (value - off)
    test = sign * (value + off)  # would mislead the tuning
    return {"validation": validation, "test": test, "seconds": pruner.stats.spent * (1 + pruned)}


def trained(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("run ")]


@pytest.mark.parametrize("sign", [1, -1])
def test_each_side_is_tuned_on_validation_and_the_speed_up_is_interpolated(sign, capsys):
    found = billhook.compare(
        partial(train, sign=sign),
        "random",
        tune={"lr": [0, 1, 2]},
        lower_is_better=sign < 0,
        **SMALL,
    )
    [result] = found.policies
    assert (result.setting, result.at_edge) == ({"lr": 2}, True)
    assert [(r.cost, r.setting["lr"], r.at_edge) for r in found.unpruned] == [
        (100, 1, False),
        (200, 1, False),
        (400, 1, False),
    ]
    assert found.speed_up(result).value == pytest.approx(1.5)
    assert found.speed_up(result, by="seconds").value == pytest.approx(0.75)
    assert found.difference(result, found.nearest_in_cost(result)).verdict == "better"
    assert found.difference(result, found.full).verdict == "worse"
    assert 0 < result.planning_seconds < 60
    assert trained(capsys)[-1].startswith("run 16 of 16, about ")


def test_scores_given_first_are_paid_for():
    found = billhook.compare(partial(train, scored=True), "random", **SMALL)
    assert found.policies[0].cost == 125
    assert found.speed_up(found.policies[0]).value == pytest.approx(150 / 125)


def result(cost, *tests):
    runs = [Run(seed, None, test, cost, 0, 1, 0, "") for seed, test in enumerate(tests)]
    return Result("any", 0, {}, False, runs)


@pytest.mark.parametrize(
    ("reached", "expected"),
    [(0, "<1.00"), (2, "2.00"), (2.5, "2.83"), (3, "4.00"), (3.1, ">16.00"), (math.nan, "?")],
)
def test_a_speed_up_outside_the_lengths_is_a_bound(reached, expected):
    overfitting = [result(100, 1), result(400, 3), result(800, math.nan), result(1600, 2)]
    assert str(Comparison(overfitting, []).speed_up(result(100, reached))) == expected


def test_noise_is_judged_as_by_scipy():
    ours, theirs = [1.0, 1.4, 2.1, 1.2], [0.9, 0.8, 1.1]
    low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    found = Comparison([result(100, *theirs), result(800, 9, 9, 9)], [])
    difference = found.difference(result(100, *ours), result(100, *theirs))
    assert (difference.margin, difference.verdict) == (pytest.approx((high - low) / 2), "noise")
    assert found.difference(result(1, 5), result(1, 0)).verdict == "?"
    least, most = found.speed_up_range(result(100, *ours))
    assert (least.bound, most.value) == ("<", pytest.approx(8 ** (high / (9 - np.mean(theirs)))))
    for freedom in (1, 1.3, 4, 200):
        assert student_t(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-4)


def test_only_what_changed_is_trained_again(tmp_path, capsys):
    def count(function=train, settings=None, **more):
        billhook.compare(function, {"p": {"policy": "p.lua", **(settings or {})}}, **SMALL, **more)
        return len(trained(capsys))

    (tmp_path / "p.lua").write_text(POLICY)
    assert (count(), count()) == (8, 0)
    (tmp_path / "p.lua").write_text(POLICY + " -- edited")
    assert count() == 2
    assert count(settings={"normalize_weights": True}) == 2
    assert count(partial(train, worth=2)) == count(key=date.min) == count(key=date.max) == 8
    for path in (tmp_path / "comparison/runs").glob("*.json"):
        path.write_text(path.read_text()[:20])
    assert count() == 8


def test_settings_that_print_alike_are_told_apart():
    def by_choice(pruning, choice):
        return {**train(pruning), "validation": choice()}

    found = billhook.compare(by_choice, "random", tune={"choice": [lambda: 1, lambda: 2]}, **SMALL)
    assert found.full.runs[0].validation == 2


def test_the_fingerprint_follows_what_a_function_reads():
    def of(size=1, data=0, step="+", unused=0):
        models = ModuleType("models")
        vars(models).update(SIZE=size, DATA=np.full(3, data), UNUSED=unused)
        exec(f"class Net:\n @property\n def step(self): return SIZE {step} DATA", vars(models))
        return fingerprint(lambda: [models.Net() for _ in "a"])

    assert of() == of(unused=1)
    assert len({of(), of(size=2), of(data=1), of(step="-")}) == 4


@dataclass(slots=True)
class Slotted:
    value: int


def hidden(value):
    """Where printing leaves it out."""
    return np.insert(np.ones(2000), 1000, value)


@pytest.mark.parametrize(
    "make",
    [
        lambda x: DataLoader(TensorDataset(torch.tensor(hidden(x)))),
        lambda x: torch.tensor(hidden(x)).bfloat16().requires_grad_(),
        lambda x: torch.tensor([x]).to_sparse(),
        lambda x: torch.nn.Sequential(torch.nn.Dropout(x / 10)),
        lambda x: (torch.float16, torch.float32)[x - 1],
        lambda x: pd.DataFrame({"label": hidden(x), "text": "a"}),
        lambda x: sparse.csr_array([hidden(x)]),
        Slotted,
    ],
    ids=["loader", "bfloat16", "sparse tensor", "model", "dtype", "frame", "matrix", "slots"],
)
def test_the_fingerprint_follows_data_and_models(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_the_fingerprint_follows_what_a_function_imports_as_it_runs(tmp_path, monkeypatch):
    def function():
        from my_models.net import Net

        return Net()

    def of(width):
        (tmp_path / "my_layers.py").write_text(f"raise SystemExit({width})")
        return fingerprint(function)

    (tmp_path / "my_models").mkdir()
    (tmp_path / "my_models/net.py").write_text("import numpy, my_layers, absent")
    (tmp_path / "my_layers.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert of(1) == of(1) != of(2)


def test_the_notes_tell_of_a_loss_and_of_runs_that_diverged():
    def table(*means, **options):
        unpruned = [result(100 * cost, mean) for cost, mean in enumerate(means, 1)]
        return str(Comparison(unpruned, [result(100, means[-1])], **options))

    assert "pass lower_is_better=True" in table(3, 2, 1)
    assert "pass lower_is_better=False" in table(1, 2, 3, lower_is_better=True)
    assert "lower_is_better" not in table(3, 2, 1, lower_is_better=True) + table(2, 3, 1)
    assert "not finite" in table(1, math.nan)
    assert "not finite" not in table(1, 2)
    assert "+nan" not in table(1, math.nan)


KILLED = """
import os, signal, billhook
from dataclasses import dataclass

@dataclass
class Config:
    samples: int = 100
    names: frozenset = frozenset("abcdef")

config = Config()

def train(pruning):
    pruner = billhook.Pruner(config.samples, **pruning)
    while plan := pruner.plan():
        pruner.observe(plan.ids, plan.ids / 100)
        if os.environ.get("KILL") and pruning["policy"] == "full":
            os.kill(os.getpid(), signal.SIGKILL)
    return {"test": pruning["seed"]}

billhook.compare(train, "random", epochs=2, lengths=[], seeds=2)
"""


def test_it_goes_on_after_a_kill(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(billhook.__path__[0]) + "/..")
    begun = []
    for kill in ("yes", ""):
        monkeypatch.setenv("KILL", kill)
        ran = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, text=True)
        assert ran.returncode == (-9 if kill else 0), ran.stderr
        begun.append([int(number) for number in re.findall(r"run (\d+) of", ran.stderr)])
    assert begun == [[1, 2], [2, 3, 4, 5, 6]]  # the arms take turns
    assert "1 of 6 runs were reused" in ran.stderr


def test_the_page_has_the_table_and_the_plot_and_keeps_labels_as_text(tmp_path):
    found = billhook.compare(train, {"<b>|x": {"policy": "random"}}, metric="Merit", **SMALL)
    assert (tmp_path / "comparison/table.md").read_text() == f"{found}\n"
    assert r"| \<b>\|x " in str(found)
    page = (tmp_path / "comparison/report.html").read_text()
    assert '<td data-column="Speed-up">1.50</td>' in page
    assert 'aria-label="Merit by samples trained"' in page
    assert 'data-values="100=4.605;200=5.298;400=5.991"' in page
    assert "<b>|x" not in page


def stops_early(pruning):
    billhook.Pruner(100, **pruning).plan()
    return {"test": 1}


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda pruning: 0.9, {}, "must return a dict"),
        (lambda pruning: {"test": 1, "valid": 1}, {}, "only keys among"),
        (lambda pruning: {"test": 1}, {}, r"with \*\*pruning"),
        (lambda pruning: train({**pruning, "epochs": 3}), {}, "epochs=3, but was given 2"),
        (lambda pruning: train({**pruning, "policy": "auto"}), {}, "auto, but was given random"),
        (lambda pruning: {"test": torch.ones(3)}, {}, "one number as 'test'"),
        (lambda pruning: {"test": 1, "validation": None}, {}, "one number as 'validation'"),
        (lambda pruning: {"test": 1, "seconds": 0}, {}, "'seconds' must be positive"),
        (stops_early, {}, "stopped before"),
        (lambda p, lr: {"test": train(p)["test"]}, {"tune": {"lr": [1, 2]}}, "'validation' too"),
        (train, {"tune": {"lr": 0.1}}, "list of values"),
        (None, {"save": [0.5, 1.5]}, "save"),
        (None, {"lengths": [0]}, "lengths"),
        (None, {"seeds": 0}, "seeds"),
    ],
)
def test_mistakes_are_named(function, options, message):
    with pytest.raises(billhook.ArgumentError, match=message):
        billhook.compare(function, "random", **{**SMALL, **options})
