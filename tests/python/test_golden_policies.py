"""Plans must stay the same in every release. If this fails, the change is wrong, not the numbers.

tests/api/test_golden.c pins the other built-in policies.
"""

import hashlib

import billhook
import numpy as np
import pytest
from runs import losses_of

RUNS = {
    "small": {"samples": 1000},
    "large": {"samples": 150000},
    "budget": {"samples": 20000, "seed": 2024, "save": 0.37, "step_size": 384, "score_decay": 0.5},
}

GOLDEN = {
    "auto": ("611e08e837bfb56c", "f0fc73199be5273d", "d7a8a52fa22735bf"),
    "boundary": ("1b717a4f0fd07ef5", "614990fe25767a90", "3124fe9e8bc30693"),
    "balanced": ("2d97f3d2a9013dee", "20233693983101e9", "7dd83464fe18a69e"),
    "band": ("cdd57570411c3ff6", "34b2933fc6882c0d", "28cb864894868be8"),
    "forgetting": ("e77072174b0acf30", "5555e193c1ebe17f", "a5ac76284285ecfa"),
    "greedy": ("3b058e02008590ca", "02794cfd47e0851c", "8aae98b5a530b8c0"),
    "hardest": ("d25e0dcebab67fbe", "d16cb0afb994eed7", "32ee55b557555fe6"),
    "ucb": ("c48cc926ad7f5829", "95e31a4bb4825401", "1fd475f187ad7a17"),
}


def even_losses(plan):
    return losses_of(plan.ids, 3 * plan.epoch) / 4


def classifier_losses(plan):
    """Near those of a guess for two epochs, and then mostly learnt."""
    even = even_losses(plan)
    return 2.4 - 0.12 * plan.epoch + even / 6 if plan.epoch < 3 else np.square(even * even) / 9


def digest(policy, samples, resume=False, losses_in=even_losses, **settings):
    """Of every plan's digest, ids and weights."""

    def opened():
        pruner = billhook.Pruner(samples, policy, epochs=6, signals=["correct"], **settings)
        pruner.attach("label", np.arange(samples) % 7)
        return pruner

    pruner, chain = opened(), hashlib.sha256()
    while plan := pruner.plan():
        chain.update(plan.digest.to_bytes(8, "little"))
        chain.update(plan.ids.astype("<i8").tobytes() + plan.weights.astype("<f4").tobytes())
        losses = losses_in(plan)
        pruner.observe(plan.ids, losses, signals={"correct": losses < 1.5})
        if resume:
            saved, pruner = pruner.state_dict(), opened()
            pruner.load_state_dict(saved)
    return chain.hexdigest()[:16]


@pytest.mark.parametrize("policy", GOLDEN)
def test_plans_never_change(policy):
    assert tuple(digest(policy, **run) for run in RUNS.values()) == GOLDEN[policy]


@pytest.mark.parametrize("policy", GOLDEN)
@pytest.mark.parametrize("how", [{"threads": 3}, {"scalar_only": True}, {"resume": True}], ids=str)
def test_nor_do_they_with_the_machine_or_a_resume(policy, how):
    assert digest(policy, **RUNS["large"], **how) == GOLDEN[policy][1]


@pytest.mark.parametrize("how", [{}, {"threads": 3, "scalar_only": True, "resume": True}], ids=str)
def test_nor_do_those_of_auto_for_a_classifier(how):
    found = [digest("auto", losses_in=classifier_losses, **run, **how) for run in RUNS.values()]
    assert found == ["e81b0d93864c544f", "1cf4f0508dd56696", "6a17affff7fb78a8"]
