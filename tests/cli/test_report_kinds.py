"""What `billhook report` draws of weight pruning and of mixing, from the engine's own events."""

import billhook
import numpy as np
import pytest
from billhook.sparsity import WeightPruner
from pages import RELEASED_LOG, report

pytestmark = pytest.mark.filterwarnings("ignore::billhook.PruningWarning")

LOG = "events.jsonl"
METRICS = [0.9, 0.92, 0.9, 0.5]


def weight_pruner():
    arrays = {"small": np.arange(1, 41, dtype="f"), "large": np.arange(41, 81, dtype="f")}
    return WeightPruner(arrays, final=1 / 8, rounds=3, event_log=LOG)


def finish(pruner, between=lambda: None):
    while True:
        between()
        pruner.record(METRICS[pruner.round])
        if not pruner.prune():
            return pruner


def test_the_sweep_marks_the_sparsest_round_that_is_no_worse():
    finish(weight_pruner())
    page = report(LOG)
    assert page.facts()["Sparsest no worse than dense"] == "round 2, 25% left"
    assert page.lines("metric")["metric"] == {
        "0%": "0.9",
        "50%": "0.92",
        "75%": "0.9",
        "87.5%": "0.5",
    }
    plot = page.figure("metric").all(".plot")[0]
    assert plot.all(".level")[0].attributes["style"] == "top:20%"  # 0.9, from 0.5 to 1
    assert plot.all(".spot")[0].attributes["style"] == "left:66.67%;top:20%"  # 2 halvings of 3
    remaining = page.lines("Weights remaining")["Weights remaining"]
    assert remaining == {"0": "100%", "1": "50%", "2": "25%", "3": "12.5%"}
    assert page.lines("Cutoff")["Cutoff"] == {"1": "40", "2": "60", "3": "70"}
    tensors = page.rows("Share remaining by tensor")
    assert tensors["small"][:2] == ["round 0: 100%", "round 1: 0%"]
    assert tensors["large"][3] == "round 3: 25%"
    assert [notice[:2] for notice in page.notices()] == [("warning", "round 1")]


def test_a_stored_log_of_weight_pruning_is_drawn():
    page = report(RELEASED_LOG.with_name("v1-weights-events.jsonl"))
    assert page.facts()["Sparsest no worse than dense"] == "round 1, 50% left"
    assert page.lines("Cutoff")["Cutoff"] == {"1": "8", "2": "16"}


def test_a_later_sweep_replaces_a_rounds_metric():
    finish(weight_pruner()).record(0.1, 2)
    page = report(LOG)
    assert list(page.lines("metric")["metric"].values()) == ["0.9", "0.92", "0.1", "0.5"]
    assert page.facts()["Sparsest no worse than dense"] == "round 1, 50% left"


def test_resumed_weight_pruning_is_one_run():
    first = weight_pruner()
    first.record(METRICS[0])
    first.prune()
    state = first.state_dict()
    first.prune()
    second = weight_pruner()
    second.load_state_dict(state)
    finish(second)
    page = report(LOG)
    assert page.run_names() == ["magnitude"]
    assert list(page.lines("metric")["metric"].values()) == list(map(str, METRICS))
    assert page.notices()[-1][:2] == ("resume", "round 1")


def test_samples_and_weights_share_a_log_and_keep_their_own_warnings():
    def train():
        pruner = billhook.Pruner(10, "auto", epochs=1, event_log=LOG)
        while pruner.plan():
            pruner.advance(10)

    finish(weight_pruner(), between=train)
    samples, weights = report(LOG).all("section")
    assert samples.run_names() == [f"auto (run {number})" for number in range(2, 6)]
    assert ["without having pruned" in notice[2] for notice in samples.notices()] == [True] * 4
    assert ["'small'" in notice[2] for notice in weights.notices()] == [True]


def test_a_mixers_chances_follow_its_script():
    loaders = {"a": range(90), "b": range(10)}
    mixer = billhook.Mixer(
        loaders, steps=100, policy="temperature", params={"first": 2}, interval=50, event_log=LOG
    )
    for _, source in mixer:
        mixer.observe(source, [1.0 if source == "a" else 2.0])
    page = report(LOG)
    chance = page.lines("Chance of each source")["a"]
    assert (chance["0"], chance["49"], chance["50"]) == ("75%", "75%", "81.2%")  # 9^(1/T) to 1
    taken = page.lines("Steps taken from each source")
    assert taken["b"]["100"] == str(mixer.sources["b"].taken)
    assert page.lines("Loss of each source")["b"]["50"] == "2"


def test_a_source_that_runs_out_loses_its_chance():
    loaders = {"a": range(30), "b": range(3)}
    list(billhook.Mixer(loaders, {"a": 1, "b": 1}, on_end="drop", event_log=LOG))
    page = report(LOG)
    assert (page.run_names(), page.facts()["Steps"]) == (["fixed weights"], "33")
    chance = page.lines("Chance of each source")["b"]
    assert (chance["0"], chance["33"]) == ("50%", "0%")
