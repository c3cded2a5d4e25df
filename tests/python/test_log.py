"""Pruner.log puts the host's values into the event log."""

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
