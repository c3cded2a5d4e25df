"""The cursor follows what was trained, also when that was not the plan's first samples."""

import numpy as np
import pytest
from billhook import Pruner
from runs import losses_of, script

HOSTS = {
    "in storage order": lambda ids: np.sort(ids)[:1500],
    "skipping batches": lambda ids: ids.reshape(-1, 100)[:20:2].ravel(),
    "in the plan's order": lambda ids: ids[:1500],
}


def resumed(pruner, *args, **settings):
    fresh = Pruner(4000, *args, epochs=4, **settings)
    fresh.load_state_dict(pruner.state_dict())
    return fresh


@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
def test_each_resume_gives_the_samples_not_trained_on_in_the_plans_order(host):
    pruner = Pruner(4000, "infobatch", epochs=4)
    left = pruner.plan().ids
    for _ in range(2):
        done = host(left)
        pruner.observe(done, losses_of(done))
        expected = left[~np.isin(left, done)]
        pruner = resumed(pruner, "infobatch")
        left = pruner.plan().ids
        assert np.array_equal(left, expected)


@pytest.mark.parametrize("host", HOSTS.values(), ids=HOSTS)
def test_after_an_early_end_the_policy_sees_what_was_trained(host):
    source = script("return ctx.epoch == 1 and ctx:all() or ctx:keep(ctx.trained)")
    pruner = Pruner(4000, policy_source=source, epochs=4)
    done = host(pruner.plan().ids)
    pruner.observe(done, losses_of(done))
    assert set(pruner.plan().ids) == set(done)


def test_scoring_ahead_is_not_training():
    pruner = Pruner(4000, "infobatch", epochs=4)
    ids = pruner.plan().ids
    pruner.observe(ids[:1000], np.ones((1000, 1)), mask=ids[:1000, None] % 10 > 0)
    pruner.score(ids[2000:], losses_of(ids[2000:]))
    assert np.array_equal(resumed(pruner, "infobatch").plan().ids, ids[1000:])
