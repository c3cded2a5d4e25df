"""The host's values and a script's arrive in the event log as they were."""

import billhook
import numpy as np
import pytest
from runs import train


def test_a_value_is_logged_with_the_samples_trained():
    events = []
    pruner = billhook.Pruner(100, "full", epochs=2, on_event=events.append)
    train(pruner, pruner.plan())
    pruner.log("accuracy", np.float32(0.75))
    wanted = {"event": "log", "name": "accuracy", "value": 0.75, "epoch": 1, "spent": 100}
    assert wanted.items() <= events[-1].items()


def test_what_is_no_name_or_no_number_is_refused():
    pruner = billhook.Pruner(100, "full", epochs=2)
    with pytest.raises(billhook.ArgumentError, match="needs a name"):
        pruner.log("", 1)
    with pytest.raises(TypeError, match="value must be a number"):
        pruner.log("accuracy", "0.5")
    with pytest.raises(TypeError, match="value must be a number"):
        pruner.log("accuracy", np.ones(2))


def test_a_tensor_of_one_number_is_a_value():
    torch = pytest.importorskip("torch")
    from billhook.torch import Pruner

    events = []
    pruner = Pruner(range(10), "full", epochs=1, on_event=events.append)
    pruner.log("loss", torch.tensor([1.0, 2.0], requires_grad=True).bfloat16().mean())
    assert events[-1]["value"] == 1.5


def doubles():
    """Of every magnitude, and those that fewer than 17 digits would change."""
    drawn = np.random.default_rng(0).integers(0, 2**64, 500, np.uint64).view(np.float64)
    chosen = [0.1 + 0.2, 1 / 3, 2.0**53 - 1, 2.0**62, 2.0**63, 5e-324, np.finfo(float).max]
    return [float(value) for value in (*chosen, *drawn[np.isfinite(drawn)])]


def events_of(body, declared="", **settings):
    events = []
    plan = f"function(ctx, p) {body} return ctx:all() end"
    source = f"return {{ params = {{ {declared} }}, plan = {plan} }}"
    pruner = billhook.Pruner(4, policy_source=source, epochs=2, on_event=events.append, **settings)
    while pruner.plan():
        pruner.advance(4)
    return events


def last_log(events):
    return [event["log"] for event in events if event["event"] == "plan"][-1]


def test_a_hosts_doubles_are_exact():
    events = []
    pruner = billhook.Pruner(4, "full", epochs=1, on_event=events.append)
    for value in doubles():
        pruner.log("x", value)
    assert [event["value"] for event in events[1:]] == doubles()


def test_doubles_are_exact_through_parameters_the_state_and_the_log():
    params = {f"x{i:03}": value for i, value in enumerate(doubles())}
    body = """ctx:log("kept", ctx.state.kept)
              ctx.state.kept = {}
              for name, value in pairs(p) do ctx.state.kept[name] = value end"""
    events = events_of(body, ", ".join(f"{name} = {{}}" for name in params), params=params)
    assert events[0]["params"] == params
    assert last_log(events)["kept"] == params


@pytest.mark.parametrize(
    ("lua", "expected"),
    [
        ("{ 5, 'a', false, { 1 } }", [5, "a", False, [1]]),
        ("{}", {}),
        ("{ [0] = 5, 6 }", {"0": 5, "1": 6}),
        ("{ [3] = 5 }", {"3": 5}),
        ("{ [11] = 5, [2] = 6, [-1] = 7 }", {"-1": 7, "2": 6, "11": 5}),
        ("{ [1e15] = 1, [2 ^ 53 - 1] = 2 }", {"1000000000000000": 1, "9007199254740991": 2}),
        ("{ [0.1 + 0.2] = 1, [0.3] = 2 }", {"0.3": 2, "0.30000000000000004": 1}),
        ("{ 1, b = 2, a = 3, [true] = 4 }", {"1": 1, "a": 3, "b": 2, "true": 4}),
        ("{ 0 / 0, 1 / 0, -1 / 0 }", [None, None, None]),
        (r"""{ ['"é\n'] = 'a\0\\/' }""", {'"é\n': "a\0\\/"}),
    ],
)
def test_a_table_keeps_its_keys_in_their_order(lua, expected):
    assert repr(last_log(events_of(f"ctx:log('x', {lua})"))["x"]) == repr(expected)


def test_a_figure_for_each_of_thousands_of_classes_fits():
    body = "local by = {} for class = 0, 7999 do by[class] = class / 7 end ctx:log('x', by)"
    assert last_log(events_of(body))["x"] == {str(label): label / 7 for label in range(8000)}
