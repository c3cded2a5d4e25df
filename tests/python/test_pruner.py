"""billhook.Pruner offers what the C API does."""

import gc
import json
import subprocess
import sys
from pathlib import Path

import billhook
import numpy as np
import pytest
from billhook import Pruner, PruningWarning
from runs import finish, losses_of, script, train


def second_epoch(**settings):
    pruner = Pruner(100, "infobatch", epochs=8, **settings)
    train(pruner, pruner.plan())
    return pruner, pruner.plan()


def test_the_ratio_applies_below_the_mean_and_the_real_saving_is_reported():
    events = []
    pruner = Pruner(100, "infobatch", epochs=8, params={"ratio": 0.5}, on_event=events.append)
    ids = pruner.plan().ids
    pruner.observe(ids, (ids >= 60).astype(np.float32))
    plan = pruner.plan()
    assert (plan.epoch, len(plan), plan.kept, plan.weight_sum) == (2, 70, 70, 100)
    assert np.array_equal(plan.weights, np.where(plan.ids < 60, 2, 1))
    assert pruner.stats.saved == pytest.approx(30 / 200)
    assert [event["event"] for event in events] == ["start", "plan", "plan"]
    assert (events[0]["params"]["ratio"], events[2]["kept"]) == (0.5, 70)


def test_observe_gives_the_weighted_mean_and_the_weights():
    pruner, plan = second_epoch()
    weights = np.zeros(len(plan), np.float32)
    mean = pruner.observe(plan.ids, losses_of(plan.ids), weights_out=weights, epoch=2)
    assert mean == pytest.approx(np.mean(plan.weights * losses_of(plan.ids)))
    assert np.array_equal(weights, plan.weights)
    assert set(weights) == {1, 2}


def test_the_cursor_moves_by_the_batch_times_the_shards_or_when_told():
    pruner = Pruner(100, "full", epochs=2, shard=1, shards=2)
    ids = pruner.plan().ids
    assert np.array_equal(ids, Pruner(100, "full", epochs=2).plan().ids[1::2])
    pruner.observe(ids[:5], np.ones(5))
    pruner.observe(ids[5:8], np.ones(3), advance=False)
    pruner.observe(ids[8:10], np.ones(2), advance=False)
    assert pruner.stats.cursor == 10
    pruner.advance()
    assert pruner.stats.cursor == 20
    pruner.advance(30)
    assert pruner.progress == 0.25


def test_a_budget_is_spent_exactly():
    pruner = Pruner(100, "infobatch", epochs=5, save=0.4, step_size=10)
    assert pruner.total_steps == 30
    assert sum(len(train(pruner, pruner.current_plan)) for _ in pruner.epochs()) == 300
    assert (pruner.progress, pruner.plan(), pruner.current_plan) == (1, None, None)
    assert Pruner(100, epochs=5).total_steps is None


def test_ensure_plan_plans_once_for_each_epoch():
    pruner = Pruner(100, epochs=3)
    first = pruner.ensure_plan()
    assert pruner.ensure_plan() is first
    with pytest.raises(billhook.OrderError, match="the cursor has not moved"):
        pruner.plan()
    train(pruner, first)
    assert pruner.ensure_plan().epoch == pruner.ensure_plan().epoch == 2


def test_read_gives_any_part_of_the_plan():
    pruner, plan = second_epoch()
    ids, weights = pruner.read(3, 5)
    assert np.array_equal(ids, plan.ids[3:8])
    assert np.array_equal(weights, plan.weights[3:8])
    for count in (-1, 101, 2**60):
        with pytest.raises(billhook.ArgumentError, match=f"cannot read {count} positions"):
            pruner.read(0, count)


def test_arrays_outlive_the_pruner():
    pruner, plan = second_epoch()
    arrays = [plan.ids, plan.weights, pruner.scores(), pruner.state_dict()["checkpoint"]]
    copies = [array.copy() for array in arrays]
    train(pruner, plan)
    finish(pruner)
    pruner.close()
    del pruner, plan
    gc.collect()
    assert all(map(np.array_equal, arrays, copies))


@pytest.mark.parametrize("report", [Pruner.observe, Pruner.score])
@pytest.mark.parametrize(
    "tokens",
    [
        {"losses": [[1, 3, np.nan], [5, 6, 7]], "mask": [[1, 1, 0], [1, 1, 1]]},
        {"losses": [1, 3, 5, 6, 7], "offsets": [0, 2, 5]},
        {"losses": [1, 3, 9, 5, 6, 7], "offsets": [0, 3, 6], "mask": np.arange(6) != 2},
    ],
)
def test_a_samples_score_is_the_mean_of_its_tokens(report, tokens):
    pruner = Pruner(3, "full", epochs=2)
    pruner.plan()
    assert report(pruner, [2, 0], **tokens) in (None, 22 / 5)
    pruner.advance(1)
    pruner.plan()
    np.testing.assert_array_equal(pruner.scores(), [6, np.nan, 2])


def test_a_batch_mean_counts_for_each_sample_and_wants_a_decay():
    pruner, plan = second_epoch(score_decay=0.9)
    before = pruner.scores()
    assert pruner.observe(plan.ids, 3.0) == pytest.approx(3 * plan.weights.mean())
    pruner.plan()
    assert pruner.scores()[plan.ids] == pytest.approx(0.9 * before[plan.ids] + 0.3)

    pruner, plan = second_epoch()
    with pytest.warns(PruningWarning, match="one batch mean") as caught:
        pruner.observe(plan.ids[:2], 3.0), pruner.observe(plan.ids[2:], 3.0)
    assert len(caught) == 1


def test_scores_up_front_prune_a_single_pass():
    pruner = Pruner(10, policy_source=script("return ctx:keep(ctx.score:ge(7))"), epochs=1)
    pruner.score(range(10), np.arange(10.0))
    assert sorted(pruner.plan().ids) == [7, 8, 9]


def test_signals_reach_the_script_by_name():
    source = script("return ctx:keep(ctx.signals.correct:lt(1):both(ctx.signals.margin:ge(2)))")
    pruner = Pruner(4, policy_source=source, epochs=1, signals=["margin", "unused", "correct"])
    signals = {"correct": np.array([True, False, False, True]), "margin": [0, 1, 2, 3]}
    pruner.score(range(4), np.ones(4), signals=signals)
    assert list(pruner.plan().ids) == [2]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int32, np.uint64, np.float16, ">f8"])
def test_columns_of_any_type_reach_the_script(dtype):
    pruner = Pruner(4, policy_source=script("return ctx:keep(ctx.columns.flag:ge(1))"), epochs=1)
    pruner.attach("flag", np.array([0, 1, 0, 1], dtype))
    assert sorted(pruner.plan().ids) == [1, 3]


def test_a_reload_and_an_edit_take_over_at_the_next_plan():
    pruner = Pruner(100, "random", epochs=9)
    train(pruner, pruner.plan())
    assert not pruner.change_waiting()
    pruner.reload(params={"ratio": np.float32(0.75)})
    assert pruner.change_waiting()
    assert len(train(pruner, pruner.plan())) == 25

    path = Path("mine.lua")
    path.write_text(script("return ctx:all():limit(7)"))
    pruner.reload(path, params={})
    assert len(train(pruner, pruner.plan())) == 7
    path.write_text(script("error('oops')"))
    with pytest.warns(PruningWarning, match="refused.*mine.lua:1: oops") as caught:
        assert len(pruner.plan()) == 7
    assert caught[0].filename == __file__


def test_a_failing_policy_raises_or_trains_on_all():
    broken = {"policy": "broken.lua", "policy_source": script("error('oops')"), "epochs": 2}
    with pytest.raises(billhook.PolicyError, match=r"^broken\.lua:1: oops$"):
        Pruner(10, **broken).plan()
    with pytest.warns(PruningWarning, match="trains on all samples"):
        assert len(Pruner(10, **broken, on_error="train_all").plan()) == 10


def test_the_event_log_holds_what_the_callback_gets():
    events = []
    with Pruner(100, epochs=3, event_log=Path("run.jsonl"), on_event=events.append) as pruner:
        finish(pruner)
    assert list(map(json.loads, Path("run.jsonl").read_text().splitlines())) == events
    assert events[-1]["event"] == "done"


@pytest.mark.parametrize("through_file", [False, True])
def test_a_resumed_run_goes_on_as_the_unbroken_one(through_file):
    pruner, plan = second_epoch()
    pruner.observe(plan.ids[:30], losses_of(plan.ids[:30], 2))
    resumed = Pruner(100, None, epochs=8, resuming=True)
    if through_file:
        pruner.save(Path("run.ckpt"))
        assert billhook.describe_checkpoint("run.ckpt")["cursor"] == 30
        resumed.load("run.ckpt")
    else:
        resumed.load_state_dict(pruner.state_dict())
    assert np.array_equal(resumed.state_dict()["checkpoint"], pruner.state_dict()["checkpoint"])

    rest = train(resumed, resumed.plan())
    assert (rest.start, list(rest.ids)) == (30, list(plan.ids[30:]))
    train(pruner, rest)
    assert finish(resumed) == finish(pruner)


def test_a_checkpoint_of_another_run_is_refused():
    state = second_epoch()[0].state_dict()
    longer = Pruner(100, epochs=9)
    with pytest.raises(billhook.CheckpointError, match="epochs = 8"):
        longer.load_state_dict(state)
    for wrong in ({}, {"checkpoint": [1.5]}, {"checkpoint": state["checkpoint"][:-1]}, "file"):
        with pytest.raises(billhook.CheckpointError):
            longer.load_state_dict(wrong)
    with pytest.raises(billhook.FileError, match="missing"):
        longer.load("missing")
    longer.load_state_dict(state, new_schedule=True)
    assert len(finish(longer)) == 8


def test_policies_describe_themselves():
    assert {"infobatch", "repb", "seta", "static"} <= set(billhook.policies())
    ratio = billhook.describe_policy("infobatch").params["ratio"]
    assert (ratio.type, ratio.default, ratio.allowed) == ("number", "0.5", "0 to 0.99")
    assert billhook.describe_policy("repb").params["max_weight"].default is None
    with pytest.raises(billhook.ArgumentError, match="infobatch"):
        billhook.describe_policy("infobach")


def test_importing_loads_neither_pytorch_nor_the_engine():
    code = "import sys, billhook; print('torch' in sys.modules, open('/proc/self/maps').read())"
    folder = Path(billhook.__file__).parents[1]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    assert output.startswith("False")
    assert "libbillhook" not in output
    assert "cffi" not in output.replace(str(folder), "")
