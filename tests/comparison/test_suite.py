"""The tasks behind `make compare`, on a small part of their data."""

from dataclasses import replace

import pytest
import torch
from suite import __main__ as command
from suite import data
from suite.tasks import CHECKS, TASKS
from suite.training import train

EVERY = {**TASKS, **CHECKS}

pytestmark = pytest.mark.filterwarnings("ignore::billhook.PruningWarning")


@pytest.fixture(autouse=True)
def _torch_as_it_was():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
    torch.set_flush_denormal(False)


def small(task):
    def part():
        return data.Splits(*(each.pick(slice(1024)) for each in task.data()))

    return replace(task, data=part, epochs=min(task.epochs, 4), batch=64)


@pytest.mark.parametrize("name", EVERY)
def test_every_task_learns(name):
    task = small(EVERY[name])
    pruning = {"policy": "auto", "epochs": task.epochs, "save": 0.3, "seed": 0}
    untrained, trained = (train(task, pruning, lr)["test"] for lr in (0, task.rate / 2))
    assert trained < 0.9 * untrained if task.metric == "Loss" else trained > untrained + 10


def test_a_fifth_of_the_training_labels_are_flipped_and_no_others():
    pairs = zip(data.images(), data.flipped_images(), strict=True)
    assert [int((a.labels != b.labels).sum()) for a, b in pairs] == [6000, 0, 0]


def test_the_language_model_does_not_see_what_it_predicts():
    model, text = TASKS["language"].model(), torch.ones(2, 24, dtype=torch.long)
    text[1, 10:] = 2
    first, second = model(text)
    assert torch.allclose(first[:11], second[:11], atol=1e-6)
    assert not torch.allclose(first[11], second[11], atol=1e-3)


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(TASKS, "mlp", small(TASKS["mlp"]))

    def run(*words):
        flags = ["--tasks=mlp", "--seeds=2", "--lengths=0.5", f"--folder={tmp_path}"]
        command.main(command.parse_arguments([*words, *flags]))
        return capsys.readouterr()

    return run


def test_the_command_reports_each_policy_and_trains_nothing_twice(compare, tmp_path):
    words = "auto", "static:pick=first,ratio=0.9", "--save", "0.5", "none"
    first, again = compare(*words), compare(*words)
    assert "static:pick=first,ratio=0.9, save=0.5: <1.00" in first.out
    assert "auto, save=None: " in first.out
    assert (tmp_path / "mlp/report.html").exists()
    assert first.err.count("run ") == 36
    assert again.out == first.out
    assert again.err.startswith("36 of 36 runs were reused")


def test_validation_shows_no_test_figure():
    task, pruning = small(TASKS["mlp"]), {"policy": "full", "epochs": 1, "seed": 0}
    figures = train(task, pruning, 0.1)
    assert command.validate(task, pruning, 0.1)["test"] == figures["validation"] != figures["test"]
