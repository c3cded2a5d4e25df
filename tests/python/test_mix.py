"""The mixer, without PyTorch."""

import itertools
import json
import math
import pickle
from collections import Counter
from functools import partial
from pathlib import Path

import billhook
import numpy as np
import pytest
from billhook import ArgumentError, CheckpointError, Mixer, OrderError, PolicyError, PruningWarning
from stored_events import assert_stored_fields_kept

BY_LOSS = """return { weights = function(ctx)
  ctx.state.calls = (ctx.state.calls or 0) + 1
  ctx:log("calls", ctx.state.calls)
  return ctx.loss:fill(1)
end }"""


def items(**lengths):
    return {name: [f"{name}{i}" for i in range(length)] for name, length in lengths.items()}


class Unsized:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return iter(self.batches)


def script(body):
    return f"return {{ weights = function(ctx) {body} end }}"


def test_sources_come_by_weight_and_cycle_in_order():
    mixer = Mixer(items(a=3, b=2, c=5), {"a": 6, "b": 2, "c": 0}, steps=4000)
    assert len(mixer) == 4000
    pairs = list(mixer)
    of_a = [batch for batch, source in pairs if source == "a"]
    assert of_a == [f"a{i % 3}" for i in range(len(of_a))]
    assert abs(len(of_a) - 3000) < 4 * math.sqrt(4000 * 0.75 * 0.25)
    assert {source for _, source in pairs} == {"a", "b"}
    assert mixer.sources["a"] == billhook.SourceStats(0.75, None, len(of_a), 3, True)
    assert (mixer.step, mixer.progress, len(mixer)) == (4000, 1, 0)
    with pytest.raises(OrderError, match="has ended"):
        list(mixer)


def test_the_order_of_the_keys_does_not_matter_and_the_seed_does():
    loaders, weights = items(a=3, b=2, c=5), {"a": 1, "b": 2, "c": 3}
    runs = [
        list(Mixer({key: loaders[key] for key in order}, weights, steps=50))
        for order in itertools.permutations(loaders)
    ]
    assert all(run == runs[0] for run in runs)
    assert list(Mixer(loaders, weights, steps=50, seed=1)) != runs[0]


def test_keys_need_not_be_strings():
    assert {source for _, source in Mixer({1: "x", (2, 3): "y"}, steps=30)} == {1, (2, 3)}


def test_drop_uses_everything_once():
    loaders = items(a=2, b=5, c=3)
    mixer = Mixer(loaders, on_end="drop")
    assert len(mixer) == 10
    assert sorted(batch for batch, _ in mixer) == sorted(itertools.chain(*loaders.values()))


@pytest.mark.parametrize("on_end", ["drop", "stop"])
@pytest.mark.parametrize("hide", [iter, Unsized])
def test_a_run_is_the_same_whether_or_not_the_lengths_are_known(on_end, hide):
    loaders, weights = items(a=4, b=20, c=9), {"a": 1, "b": 1, "c": 1}
    known = list(Mixer(loaders, weights, on_end=on_end))
    assert list(Mixer({k: hide(v) for k, v in loaders.items()}, weights, on_end=on_end)) == known
    assert (len(known) == 33) == (on_end == "drop")


def test_one_source_can_stop_a_run_in_which_the_others_cycle():
    taken = Counter(
        source for _, source in Mixer(items(a=40, b=2), {"a": 1, "b": 1}, on_end={"a": "stop"})
    )
    assert taken["a"] == 40
    assert taken["b"] > 10


@pytest.mark.parametrize(
    ("loaders", "weights", "message"),
    [
        (items(a=0, b=4), None, "'a' is empty"),
        (items(b=4, a=0), {"a": 1, "b": 1}, "'a' is empty"),
        ({"a": iter(()), "b": "x"}, {"a": 9, "b": 1}, "'a'.* 0 batches"),
        ({"a": Unsized(()), "b": "x"}, {"a": 9, "b": 1}, "'a' is empty"),
        ({"a": iter("xy")}, {"a": 1}, "'a' ran out after 2 batches"),
        ({"a": iter("xy")}, None, "'a' has no length"),
        (items(a=1, b=1), {"a": 1, "b": -1}, "'b' has a weight that is negative"),
        (items(a=1, b=1), {"a": 1, "b": math.nan}, "'b' has a weight that is NaN"),
        (items(a=1, b=1), {"a": math.inf, "b": 1}, "'a' has a weight that is infinite"),
        (items(a=1, b=1), {"a": 0, "b": 0}, "'a' has the weight 0, as all"),
        (items(a=1, b=1), {"a": 1}, "'b' has no weight"),
        (items(a=1), {"a": 1, "c": 1}, "'c', which has no loader"),
        ({1: "x", "1": "y"}, None, "'1' is listed twice"),
        ({}, None, "1 to 4096 sources"),
    ],
)
def test_errors_name_the_source(loaders, weights, message):
    with pytest.raises(ArgumentError, match=message):
        list(Mixer(loaders, weights, steps=20))


def test_an_empty_stream_is_not_dropped_in_silence():
    with pytest.raises(ArgumentError, match="'a' is empty"):
        list(Mixer({"a": iter(()), "b": "xy"}, {"a": 1, "b": 1}, on_end="drop"))


def test_a_loader_that_falls_short_of_its_length_is_named():
    with pytest.raises(ArgumentError, match="'a' gave 7 batches, but its length is 10"):
        list(Mixer({"a": range(7)}, lengths={"a": 10}, on_end="drop"))


def test_a_loaders_length_may_change_from_pass_to_pass():
    class Varying(list):
        def set_epoch(self, epoch):
            self[:] = [epoch] * (4, 2, 6)[epoch]

    mixer = Mixer({"a": Varying()}, steps=12)
    before = list(itertools.islice(mixer, 7))
    resumed = Mixer({"a": Varying()}, steps=12)
    resumed.load_state_dict(mixer.state_dict())
    assert [batch for batch, _ in before + list(resumed)] == [0] * 4 + [1] * 2 + [2] * 6


def test_a_loader_that_has_grown_goes_on_at_its_place_after_an_exception():
    def fail_once_at_3(batch):
        if batch == 3 and failures:
            raise failures.pop()
        return batch

    class Flaky(list):
        def __iter__(self):
            return map(fail_once_at_3, super().__iter__())

    data, failures = Flaky(range(2)), [OSError("try again")]
    mixer = Mixer({"a": data}, steps=8)
    got = [batch for batch, _ in itertools.islice(mixer, 2)]
    data += [2, 3, 4]
    with pytest.raises(OSError, match="try again"):
        got.extend(batch for batch, _ in mixer)
    assert got + [batch for batch, _ in mixer] == [0, 1, 0, 1, 2, 3, 4, 0]


def test_a_loaders_exception_loses_no_step():
    class Flaky(list):
        failures = 1

        def __iter__(self):
            for batch in super().__iter__():
                if batch == 2 and self.failures:
                    self.failures -= 1
                    raise OSError("try again")
                yield batch

    mixer, got = Mixer({"a": Flaky(range(4))}, on_end="drop"), []
    with pytest.raises(OSError, match="try again"):
        got.extend(batch for batch, _ in mixer)
    assert got + [batch for batch, _ in mixer] == [0, 1, 2, 3]


class Shuffled:
    """Its one batch is the epoch that it was told."""

    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        yield self.epoch


def test_each_epoch_has_its_own_draws_and_orders():
    def draws(**settings):
        return list(Mixer(items(a=1, b=1), steps=40, **settings))

    assert draws(seed=5, epoch=2) == draws(seed=7) != draws(seed=5)
    loaders = {"a": Shuffled()}
    assert [batch for batch, _ in Mixer(loaders, {"a": 1}, steps=3, epoch=4)] == [4, 5, 6]


def test_a_loader_starts_at_the_epoch_that_the_host_set_and_resumes_from_it():
    loaders = {"a": Shuffled()}
    loaders["a"].set_epoch(4)
    mixer = Mixer(loaders, {"a": 1}, steps=4)
    before = list(itertools.islice(mixer, 2))
    for again in (loaders, {"a": Shuffled()}):
        resumed = Mixer(again, {"a": 1}, steps=4)
        resumed.load_state_dict(mixer.state_dict())
        assert [batch for batch, _ in before + list(resumed)] == [4, 5, 6, 7]


def test_an_iterators_epoch_is_left_alone():
    class Running(Shuffled):
        def __iter__(self):
            return self

        def __next__(self):
            return self.epoch

    running = Running()
    running.set_epoch(3)
    assert list(Mixer({"a": running}, {"a": 1}, steps=1)) == [(3, "a")]


# ---- Policies ------------------------------------------------------------------------------------


def weighings(events):
    return [event for event in events if event["event"] == "mix_weights"]


def test_the_temperature_follows_progress():
    events = []
    settings = {"policy": "temperature", "params": {"first": 4, "ramp": 0.5}, "interval": 25}
    list(Mixer(items(a=81, b=1), steps=100, on_event=events.append, **settings))
    assert [event["log"]["temperature"] for event in weighings(events)] == [4, 2.5, 1, 1]
    chances = [event["sources"][1]["chance"] for event in weighings(events)]
    assert chances == pytest.approx([1 / 4, 1 / (1 + 81**0.4), 1 / 82, 1 / 82])
    assert "temperature" not in billhook.policies()


def test_a_script_sees_each_sources_mean_loss():
    events = []
    mixer = Mixer(
        items(a=2, b=2), steps=41, policy_source=BY_LOSS, interval=20, on_event=events.append
    )
    for _, source in mixer:
        if source == "a":
            mixer.observe("a", [1.0, 2.0, 3.0])
            mixer.observe("a", 6.0)
            mixer.observe("a", math.nan)
    last = weighings(events)[-1]
    assert [(s["loss"], s["chance"]) for s in last["sources"]] == [(3, 0.75), (None, 0.25)]
    assert last["sources"][0]["non_finite"] > 0
    assert last["log"] == {"calls": 3}


def test_the_mean_loss_does_not_depend_on_how_samples_are_batched():
    losses = np.append(np.random.default_rng(0).random(59), math.nan)

    def mean(batches):
        mixer = Mixer(items(a=1), steps=1, policy="temperature")
        for batch in np.split(losses, batches):
            mixer.observe("a", batch)
        list(mixer)
        return mixer.sources["a"].loss

    assert mean(1) == mean(4) == mean(60) == pytest.approx(np.nanmean(losses))
    with pytest.raises(ArgumentError, match="one mean loss, not with 60"):
        Mixer(items(a=1)).observe("a", losses, count=7)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return {web = 1, books = -1}", "'books' is negative"),
        ("return {web = 1}", "'books' is missing"),
        ("return {web = 1, books = 0/0}", "'books' is missing or NaN"),
        ("return {web = 1, books = 'x'}", "'books' is 'x', not a number"),
        ("return {web = 1, boks = 1}", "did you mean 'books'"),
        ("return ctx.weight * 0", "'books' is 0, as are all"),
        ("return ctx.active", "returned a mask"),
        ("while true do end", "time"),
        ("return io.open('x')", "io"),
    ],
)
def test_a_bad_answer_is_an_error_or_keeps_the_weights(body, message):
    settings = {
        "steps": 5,
        "policy_source": script(body),
        "time_limit": 1 if "while" in body else 0,
    }
    with pytest.raises(PolicyError, match=message):
        list(Mixer(items(web=3, books=1), **settings))
    with pytest.warns(PruningWarning, match="keep their weights"):
        kept = list(Mixer(items(web=3, books=1), keep_on_error=True, **settings))
    assert kept == list(Mixer(items(web=3, books=1), steps=5))


def test_a_script_is_asked_early_when_its_only_source_has_run_out():
    one_by_one = script("return {a = 1, b = ctx.active[ctx.ids.a] and 0 or 1}")
    mixer = Mixer(items(a=3, b=2), on_end="drop", policy_source=one_by_one)
    assert [batch for batch, _ in mixer] == ["a0", "a1", "a2", "b0", "b1"]


def test_an_edit_takes_over_at_the_next_interval_unless_it_fails():
    path = Path("mix.lua")
    path.write_text(script("return {a = 1, b = 0}"))
    pairs = iter(Mixer(items(a=2, b=2), steps=12, policy=path, interval=4))

    def sources(count):
        return "".join(source for _, source in itertools.islice(pairs, count))

    assert sources(2) == "aa"
    path.write_text(script("return {a = 0, b = 1}"))
    assert sources(4) == "aabb"
    path.write_text(script("return {a = -1, b = 1}"))
    with pytest.warns(PruningWarning, match="refused.*mix.lua:1.*'a' is negative"):
        assert sources(6) == "bbbbbb"


def test_parameters_can_be_handed_over():
    mixer = Mixer(items(a=9, b=1), steps=9, policy="temperature")
    with pytest.raises(ArgumentError, match="first"):
        mixer.reload(params={"first": 0})
    mixer.reload(params={"first": 2})
    next(iter(mixer))
    assert mixer.sources["b"].chance == pytest.approx(0.25)
    with pytest.raises(OrderError, match="constant weights"):
        Mixer(items(a=1)).reload("temperature")
    with pytest.raises(ArgumentError, match="set steps"):
        Mixer(items(a=1), policy="temperature")


# ---- Pruners and checkpoints ---------------------------------------------------------------------


class PlanLoader:
    def __init__(self, pruner):
        self.pruner = pruner

    def __iter__(self):
        ids = self.pruner.current_plan.ids.tolist()
        return (ids[first : first + 4] for first in range(0, len(ids), 4))


def elaborate(**settings):
    pruner = billhook.Pruner(30, "infobatch", epochs=3, params={"delta": 1})
    loaders = {
        "pruned": PlanLoader(pruner),
        "list": range(5),
        "unsized": Unsized(range(3)),
        "stream": iter(range(6)),
    }
    mixer = Mixer(
        loaders,
        dict.fromkeys(loaders, 1),
        on_end={"stream": "drop"},
        pruners={"pruned": pruner},
        **{"steps": 70, "policy_source": BY_LOSS, "interval": 7, **settings},
    )
    return mixer, pruner


def train(mixer, pruner, steps=None):
    done = []
    for batch, source in itertools.islice(mixer, steps):
        if source == "pruned":
            pruner.observe(batch, np.array(batch) / 7)
        mixer.observe(source, np.array(batch) / 7 + 0.1)
        done.append((batch, source))
    return done


def test_a_pruned_source_goes_through_all_its_epochs():
    mixer, pruner = elaborate()
    trained = [batch for batch, source in train(mixer, pruner) if source == "pruned"]
    assert pruner.progress == 1
    assert 30 < sum(map(len, trained)) == pruner.stats.spent < 90
    assert not mixer.sources["pruned"].active
    assert mixer.step == 70


def pruned_alone(epochs, loader=PlanLoader):
    pruner = billhook.Pruner(30, "random", epochs=epochs)
    return partial(
        Mixer, {"pruned": loader(pruner)}, {"pruned": 1}, pruners={"pruned": pruner}
    ), pruner


def test_a_pruners_epoch_goes_on_in_the_next_mixer():
    open_mixer, pruner = pruned_alone(2)
    unbroken = train(open_mixer(), pruner)
    open_mixer, pruner = pruned_alone(2)
    first = train(open_mixer(steps=2), pruner)
    assert first + train(open_mixer(epoch=1), pruner) == unbroken


@pytest.mark.parametrize("batches", [3, 20])
def test_a_step_that_accumulates_over_two_epochs_counts_all_its_samples(batches):
    open_mixer, pruner = pruned_alone(3)
    trained = 0
    for step, (ids, _) in enumerate(open_mixer(), 1):
        pruner.observe(ids, np.ones(len(ids)), advance=False)
        trained += len(ids)
        if step % batches == 0:
            pruner.advance()
    assert (pruner.stats.spent, pruner.progress) == (trained, 1)


def test_a_pruned_loaders_exception_loses_no_step():
    class Flaky(PlanLoader):
        failures = 1

        def __iter__(self):
            for place, batch in enumerate(super().__iter__()):
                if place == 2 and self.failures:
                    self.failures -= 1
                    raise OSError("try again")
                yield batch

    open_mixer, pruner = pruned_alone(2)
    unbroken = train(open_mixer(), pruner)
    open_mixer, pruner = pruned_alone(2, Flaky)
    mixer = open_mixer()
    with pytest.raises(OSError, match="try again"):
        train(mixer, pruner)
    assert train(mixer, pruner) == unbroken[2:]


@pytest.mark.parametrize("on_end", ["drop", "stop"])
def test_a_finished_pruner_can_be_given_more_epochs(on_end):
    open_mixer, pruner = pruned_alone(1)
    first = train(mixer := open_mixer(on_end=on_end), pruner)
    open_longer, pruner = pruned_alone(2)
    longer = open_longer(on_end=on_end)
    longer.load_state_dict(mixer.state_dict(), new_schedule=True)
    assert len(train(longer, pruner)) == len(first)
    assert pruner.progress == 1


def test_a_run_resumes_exactly():
    whole, pruner = elaborate()
    unbroken = train(whole, pruner)
    for stop in (0, 1, 7, 8, 20, 33, 47, 69, 70):
        mixer, pruner = elaborate()
        before = train(mixer, pruner, stop)
        state = pickle.loads(pickle.dumps(mixer.state_dict()))
        mixer, pruner = elaborate()
        mixer.load_state_dict(state)
        assert mixer.state_dict()["checkpoint"].tobytes() == state["checkpoint"].tobytes()
        assert before + train(mixer, pruner) == unbroken
        assert mixer.sources == whole.sources


def test_a_checkpoint_of_another_mix_is_refused():
    saved = Mixer(items(a=3, b=3), steps=6)
    before = list(saved)
    saved.save("mix.ckpt")
    for other, message in [
        (Mixer(items(a=3), steps=6), "has a source 'b'"),
        (Mixer(items(a=3, b=3, c=1), steps=6), "no source 'c'"),
        (Mixer(items(a=3, b=4), steps=6), "source 'b' has 3 batches"),
        (Mixer(items(a=3, b=3), {"a": 3, "b": 1}, steps=6), "source 'b' has the weight 3"),
        (Mixer(items(a=3, b=3), steps=6, seed=1), "seed = 0"),
        (longer := Mixer(items(a=3, b=3), steps=9), "steps = 6"),
    ]:
        with pytest.raises(CheckpointError, match=message):
            other.load("mix.ckpt")
        assert other.step == 0
    longer.load("mix.ckpt", new_schedule=True)
    assert before + list(longer) == list(Mixer(items(a=3, b=3), steps=9))


def test_the_event_log_tells_the_story():
    mixer = Mixer(items(a=1, b=1), on_end="drop", policy="temperature", event_log="log.jsonl")
    list(mixer)
    mixer.load_state_dict(mixer.state_dict())
    kinds = [json.loads(line)["event"] for line in Path("log.jsonl").read_text().splitlines()]
    story = ["start", "weights", "source_end", "source_end", "done", "checkpoint", "resume"]
    assert kinds == [f"mix_{kind}" for kind in story]


def log_every_kind_of_event():
    """As tests/data/v1-mix-events.jsonl was written."""
    events = []
    fails_once = script("assert(ctx.step ~= 2) ctx:log('step', ctx.step) return ctx.weight")
    settings = {"policy_source": fails_once, "interval": 2, "keep_on_error": True}
    mixer = Mixer(items(a=3, b=5), on_end="drop", on_event=events.append, **settings)
    with pytest.warns(PruningWarning):  # noqa: PT031
        for _, source in mixer:
            mixer.observe(source, [mixer.step, math.inf])
            if mixer.step == 3:
                mixer.reload(policy_source=script("return 1"))
            if mixer.step == 5:
                mixer.reload(policy_source=BY_LOSS)
    mixer.load_state_dict(mixer.state_dict())
    return events


def test_events_keep_their_stored_fields():
    assert_stored_fields_kept("v1-mix-events.jsonl", log_every_kind_of_event())
