"""Drawing prompts, and rewarding them."""

import itertools
import warnings
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from billhook import (
    ArgumentError,
    OrderError,
    PolicyError,
    Pruner,
    PruningWarning,
    RanksError,
    describe_checkpoint,
)
from runs import script
from test_transport import on_ranks

POLICIES = ["frontier", "mopps", "greso", "pools"]
pytestmark = pytest.mark.filterwarnings("error")


def rewards_of(ids, draw):
    """Of each three prompts one never passes, one always does, and one does half of the time."""
    rows = [np.random.default_rng([i, draw]).random(8) < (0, 1, 0.5)[i % 3] for i in ids]
    return np.array(rows, float).reshape(-1, 8)


def run(pruner, size=10, *, draws=None, late=0, rewards=rewards_of, share=slice(None)):
    """Returns the draws. Each is rewarded `late` draws after it."""
    waiting = deque(pruner.in_flight.reshape(-1, size))
    drawn = []
    while len(drawn) != draws and (ids := pruner.draw(size)) is not None:
        drawn.append(ids.tolist())
        waiting.append(ids)
        if len(waiting) > late:
            mine = waiting.popleft()[share]
            pruner.reward(mine, rewards(mine, pruner.draw_stats.draws))
    return drawn


def saved(pruner):
    return pruner.state_dict()["checkpoint"].tobytes()


# ---- The calls -----------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("length", "sizes"),
    [
        ({"steps": 3, "step_size": 8}, [8, 8, 8]),
        ({"steps": 4, "step_size": 5}, [8, 8, 4]),
        ({"epochs": 2}, [8, 8, 8, 8, 8]),
        ({"epochs": 2, "save": 0.75}, [8, 2]),
    ],
)
def test_draws_spend_the_budget(length, sizes):
    pruner = Pruner(20, **length)
    first = run(pruner, 8, draws=1)
    resumed = Pruner(20, **length)
    resumed.load_state_dict(pruner.state_dict())
    assert [len(ids) for ids in first + run(resumed, 8)] == sizes
    assert resumed.draw(8) is None
    assert (resumed.progress, resumed.stats.spent) == (1, sum(sizes))


@pytest.mark.parametrize("policy", [*POLICIES, "full"])
def test_rewards_add_up_in_any_order_and_no_id_in_flight_is_drawn(policy):
    random = np.random.default_rng(0)
    pruner = Pruner(40, policy, steps=60, step_size=5)
    expected = np.zeros((40, 4))
    waiting = []

    def answer(count):
        for sample in random.permutation(waiting)[:count]:
            waiting.remove(sample)
            if random.random() < 0.2:
                pruner.release([sample])
                continue
            group = random.choice([-2.5, 7], random.integers(1, 4))
            pruner.reward([sample], [group])
            expected[sample] += len(group), group.sum(), 1, np.ptp(group) > 0

    with warnings.catch_warnings(action="ignore"):  # so few are free that some plans are filled
        while (ids := pruner.draw(random.integers(1, 8))) is not None:
            waiting += ids.tolist()
            assert len(set(waiting)) == len(waiting)
            assert pruner.in_flight.tolist() == waiting
            answer(max(random.integers(6), len(waiting) - 33))
    answer(len(waiting))
    assert pruner.reward_sums().tolist() == list(map(tuple, expected))
    stats = pruner.draw_stats
    assert (stats.in_flight, stats.groups + stats.released) == (0, 300)
    assert [stats.rollouts, stats.groups, stats.unequal] == expected.sum(0)[[0, 2, 3]].tolist()


def test_bad_input_changes_nothing():
    pruner = Pruner(6, steps=9, step_size=2)
    with pytest.raises(ArgumentError, match="id 3: it was not drawn"):
        pruner.reward([3], [[1, 0]])
    a, b, done, d = pruner.draw(4)
    other = min(set(range(6)) - {a, b, done, d})
    pruner.reward([done], [[1, 0]])
    before = saved(pruner)
    for call, arguments, error, message in [
        (pruner.reward, ([a, other], np.ones((2, 2))), ArgumentError, "was not drawn"),
        (pruner.reward, ([a, done], np.ones((2, 2))), ArgumentError, "not in flight"),
        (pruner.reward, ([a, a], np.ones((2, 2))), ArgumentError, "twice: name it once"),
        (pruner.reward, ([a, 6], np.ones((2, 2))), ArgumentError, "from 0 to 5"),
        (pruner.reward, ([a, b], [[1, 0], [0, np.nan]]), ArgumentError, f"1 of id {b} is NaN"),
        (pruner.reward, ([a], [[np.inf, 0]]), ArgumentError, "is infinite"),
        (pruner.reward, ([a, b], [1, 0]), ArgumentError, r"shape \(2, rollouts\)"),
        (pruner.reward, ([a, b], np.ones((3, 2))), ArgumentError, r"not \(3, 2\)"),
        (pruner.reward, ([a, b], [[1, 0], [1]]), ArgumentError, "as many rollouts"),
        (pruner.reward, ([a], [[]]), ArgumentError, "rewards, not 0"),
        (pruner.reward, ([a], [[None, 1]]), TypeError, "must be numbers"),
        (pruner.release, ([a, -1],), ArgumentError, "cannot release id -1"),
        (pruner.draw, (0,), ArgumentError, "not 0"),
        (pruner.draw, (7,), ArgumentError, "the 6 samples, not 7"),
        (pruner.draw, (4,), OrderError, "3 of the 6 are in flight"),
        (pruner.plan, (), OrderError, "this run draws"),
        (pruner.observe, ([a], [1.0]), OrderError, "this run draws"),
    ]:
        with pytest.raises(error, match=message):
            call(*arguments)
        assert saved(pruner) == before


def test_the_first_call_that_works_decides_the_default_policy():
    def policy_of(pruner):
        pruner.save("run.bhk")
        return describe_checkpoint("run.bhk")["policy"]

    drawn, read = (Pruner(50, steps=20, step_size=10) for _ in range(2))
    assert run(drawn) == run(Pruner(50, "frontier", steps=20, step_size=10))
    with pytest.raises(ArgumentError):
        read.draw(51)
    read.plan()
    assert (policy_of(drawn), policy_of(read)) == ("frontier", "auto")
    with pytest.raises(OrderError, match="plans and reads epochs"):
        read.draw(10)


def test_parameters_without_a_policy_may_be_frontiers():
    settings = {"steps": 20, "step_size": 10, "params": {"explore": 1}}
    assert run(Pruner(50, **settings)) == run(Pruner(50, "frontier", **settings))
    with pytest.raises(ArgumentError, match="explore"):
        Pruner(50, **settings).plan()


def test_a_short_plan_is_filled_with_one_warning():
    source = script("return ctx:keep(ctx.id:lt(2))")
    with pytest.warns(PruningWarning, match="less than one draw of 10") as caught:
        drawn = run(Pruner(50, policy_source=source, steps=5, step_size=10))
    assert len(caught) == 1
    assert all(len(set(ids)) == 10 and {0, 1} < set(ids) for ids in drawn)


# ---- Long runs -----------------------------------------------------------------------------------


@pytest.mark.parametrize("policy", POLICIES)
def test_a_resume_with_ids_in_flight_changes_nothing(policy):
    def opened():
        return Pruner(300, policy, steps=50, step_size=10)

    whole, pruner, drawn = opened(), opened(), []
    for _ in range(8):
        drawn += run(pruner, draws=7, late=2)
        pruner.save("run.bhk")
        pruner = opened()
        pruner.load("run.bhk")
    assert drawn == run(whole, late=2)
    assert saved(pruner) == saved(whole)


def test_ids_that_a_resumed_host_forgets_are_pointed_out():
    pruner = Pruner(30, steps=9, step_size=10)
    pruner.draw(10)
    pruner.load_state_dict(pruner.state_dict())
    for _ in range(3):
        pruner.release(pruner.draw(10))
    with pytest.warns(PruningWarning, match="10 ids have been in flight since before"):
        pruner.draw(10)
    pruner.draw(10)


@pytest.mark.parametrize("first", [3, 6])
def test_a_run_can_go_on_under_a_new_schedule(first):
    pruner = Pruner(95, "full", steps=6, step_size=10)
    run(pruner, draws=first + (first == 6))
    longer = Pruner(95, "full", steps=20, step_size=7)
    longer.load_state_dict(pruner.state_dict(), new_schedule=True)
    assert [len(ids) for ids in run(longer, 7)] == [7] * (20 - first)


def test_an_edit_counts_from_the_next_draw_and_a_broken_one_costs_nothing():
    path = Path("policy.lua")
    path.write_text(script("return ctx:all()"))
    pruner = Pruner(100, path, steps=9, step_size=10)
    drawn = run(pruner, draws=2)
    path.write_text(script("error('typo')"))
    with pytest.warns(PruningWarning, match="typo") as caught:
        drawn += run(pruner, draws=3)
    assert len(caught) == 1
    assert drawn == run(Pruner(100, "full", steps=9, step_size=10), draws=5)
    path.write_text(script("return ctx:keep(ctx.id:lt(10))"))
    assert sorted(pruner.draw(10)) == list(range(10))


# ---- Ranks ---------------------------------------------------------------------------------------


@pytest.mark.parametrize("everything", [False, True])
def test_ranks_draw_and_add_up_as_one_process_does(everything):
    def job(transport):
        rank, ranks = (transport.rank, transport.ranks) if transport else (0, 1)
        pruner = Pruner(60, "mopps", steps=20, step_size=12, transport=transport, sync_timeout=60)
        settings = {
            "late": 1,
            "rewards": lambda ids, draw: rewards_of(ids, draw) / 3 - 0.1,
            "share": slice(None) if everything else slice(rank, None, ranks),
        }
        drawn = run(pruner, 12, draws=9, **settings)
        state = saved(pruner)
        if rank == 0:
            pruner.reload("frontier")
        return state, drawn + run(pruner, 12, **settings), saved(pruner)

    assert on_ranks(3, job) == [job(None)] * 3


def test_ranks_hear_of_each_others_mistakes():
    def job(transport):
        pruner = Pruner(20, steps=9, step_size=2, transport=transport, sync_timeout=60)
        with pytest.raises(RanksError, match="the size of the draw"):
            pruner.draw(2 + transport.rank)
        with pytest.raises(ArgumentError, match="on rank 1"):
            pruner.draw(2 - 2 * transport.rank)
        ids = pruner.draw(2)
        with pytest.raises(OrderError, match="sync on all ranks first"):
            pruner.save("run.bhk")
        pruner.reward(ids, [[transport.rank, 1], [0, 0]])
        pruner.sync()
        return pruner.reward_sums().tolist(), pruner.draw_stats.groups

    with pytest.warns(PruningWarning, match="two ranks gave different rewards"):
        first, second = on_ranks(2, job)
    assert first == second
    assert first[1] == 2


# ---- What scripts get ----------------------------------------------------------------------------


def logged(body, pruner=None, **settings):
    """What a script logs at the next draw."""
    events = []
    source = script(f"{body} return ctx:all()")
    fresh = Pruner(policy_source=source, on_event=events.append, **settings)
    if pruner:
        fresh.load_state_dict(pruner.state_dict())
    fresh.draw(1)
    return events[-1]["log"]


def test_scripts_see_the_rewards():
    settings = {"samples": 3, "steps": 9, "step_size": 1}
    pruner = Pruner(policy_source=script("return ctx:all():order(ctx.id):limit(2)"), **settings)
    pruner.reward(pruner.draw(2), [[-1, 3], [5, 5]])
    pruner.reward(pruner.draw(2)[1:], [[4, 4, 4]])
    body = """for name, value in pairs(ctx.rewards) do
      ctx:log(name, type(value) == 'number' and value or { value[0], value[1], value[2] or false })
    end"""
    assert logged(body, pruner, **settings) == {
        "count": [2, 5, 0],
        "sum": [2, 22, 0],
        "groups": [1, 2, 0],
        "unequal": [1, 0, 0],
        "streak": [0, 2, 0],
        "last": [1, 4, False],
        "spread": [2, 0, False],
        "rest": [1, 0, False],
        "in_flight": [True, False, False],
        "low": -1,
        "high": 5,
        "plan_size": 1,
    }


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.01, 0.02), (0.5, 3), (9, 2), (4000, 1000)])
def test_beta_has_the_right_distribution(a, b):
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    expected = np.random.default_rng(0).beta(a, b, 200_000)
    cuts = np.quantile(expected, levels).clip(1e-200, 1 - 1e-9)
    shares = ", ".join(f"x:le({cut}):count() / x:count()" for cut in cuts)
    log = logged(
        f"local x = ctx:beta({a}, {b}) ctx:log('shares', {{{shares}}})", samples=40_000, epochs=1
    )
    assert log["shares"] == pytest.approx([(expected <= cut).mean() for cut in cuts], abs=0.01)


def test_a_weighted_draw_follows_the_weights():
    source = script("return ctx:draw((ctx.id % 5):only((ctx.id % 5):lt(4)), 3000)")
    plan = Pruner(200_000, policy_source=source, epochs=2).plan()
    assert (len(plan), set(plan.weights)) == (3000, {1})
    shares = np.bincount(plan.ids % 5, minlength=5) / 3000
    assert shares == pytest.approx([0, 1 / 6, 2 / 6, 3 / 6, 0], abs=0.025)
    assert shares[0] == shares[4] == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ctx:draw(ctx.id - 1)", "weights of 0 or more"),
        ("ctx:beta(ctx.id, 1)", "positive, finite shapes"),
        ("ctx:draw(ctx.rewards.mean)", "no field 'mean'"),
    ],
)
def test_a_scripts_mistake_is_named(body, message):
    with pytest.raises(PolicyError, match=message):
        Pruner(5, policy_source=script(f"return {body}"), epochs=2).draw(1)


# ---- The policies --------------------------------------------------------------------------------


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(("fail", "succeed"), [(0, 1), (-700, -0.5)])
def test_policies_find_the_prompts_with_a_gradient(policy, fail, succeed):
    pruner = Pruner(150, policy, steps=60, step_size=15)
    drawn = run(pruner, 15, rewards=lambda *key: np.where(rewards_of(*key), succeed, fail))
    assert (np.array(drawn[30:]) % 3 == 2).mean() > 0.6  # of uniform draws, a third


@pytest.mark.parametrize("policy", POLICIES)
def test_policies_take_the_largest_rewards(policy):
    largest = np.finfo(float).max
    pruner = Pruner(30, policy, steps=12, step_size=10)
    run(pruner, rewards=lambda *key: np.where(rewards_of(*key), largest, -largest))
    assert np.isfinite(pruner.reward_sums()["sum"]).all()


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations(POLICIES, 2)))
def test_any_policy_takes_over_from_any_other(old, new):
    pruner = Pruner(30, old, steps=12, step_size=10)
    run(pruner, draws=9)
    pruner.reload(new)
    run(pruner)
    pruner.save("run.bhk")
    assert describe_checkpoint("run.bhk")["policy"] == new


@pytest.mark.parametrize(
    "rewards",
    [lambda *key: rewards_of(*key)[:, :1], lambda *key: rewards_of(*key) + np.arange(8) / 100],
    ids=["one rollout", "never equal"],
)
def test_frontier_is_even_where_no_group_shows_waste(rewards):
    drawn = run(Pruner(150, steps=60, step_size=15), 15, rewards=rewards)
    assert np.bincount(np.ravel(drawn) % 3) == pytest.approx(300, rel=0.05)


def test_frontier_tries_every_prompt_and_notices_when_hard_ones_become_learnable():
    pruner = Pruner(150, steps=200, step_size=15)
    assert len(np.unique(run(pruner, 15, draws=20))) == 150
    run(pruner, 15, draws=40)
    drawn = run(pruner, 15, draws=100, rewards=lambda ids, draw: rewards_of(ids + 2, draw))
    assert (np.array(drawn[60:]) % 3 == 0).mean() > 0.6


def test_frontier_does_not_swing_a_model_whose_learning_rate_is_high():
    """It learns the threshold between two overlapping classes, which is best at 0."""
    random = np.random.default_rng(0)
    sides = random.choice([-1, 1], 2000)
    places = random.normal(sides)
    pruner = Pruner(2000, steps=150, step_size=100)
    thresholds, momentum = [0], 0
    while (ids := pruner.draw(100)) is not None:
        chances = 0.5 + 0.5 * np.tanh(5 * sides[ids] * (places[ids] - thresholds[-1]))
        rewards = random.random((100, 8)) < chances[:, None]
        pruner.reward(ids, rewards)
        momentum = 0.9 * momentum + np.mean(sides[ids] * rewards.std(1))
        thresholds.append(thresholds[-1] - 1.5 * momentum)
    assert np.std(thresholds) < 0.6  # 0.2 under uniform draws, and over 2 in strict turns


def test_frontier_keeps_drawing_unlucky_prompts_while_none_is_learnt():
    random = np.random.default_rng(0)
    chances = np.resize([0.05, 0.4], 1000)
    pruner, drawn = Pruner(1000, steps=100, step_size=50), []
    while (ids := pruner.draw(50)) is not None:
        pruner.reward(ids, random.random((50, 8)) < chances[ids, None])
        drawn.append(ids)
    assert np.mean(chances[drawn[40:]] == 0.05) > 0.35  # 0.5 under uniform draws


def test_frontier_favours_hard_prompts_where_unequal_ones_are_learnt_at_once():
    random = np.random.default_rng(0)
    chances = np.resize([0.01, 0.01, 0.5, 1], 8000)
    pruner = Pruner(8000, steps=100, step_size=400)
    for _ in range(30):
        ids = pruner.draw(400)
        rewards = random.random((400, 8)) < chances[ids, None]
        chances[ids[rewards.any(1)]] = 1
        pruner.reward(ids, rewards)
    assert np.mean(chances[pruner.draw(400)] < 0.5) > 0.7  # of uniform draws, under half
