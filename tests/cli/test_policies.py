"""Each built-in policy against the plain statement of its rule in rules.py."""

import itertools

import numpy as np
import pytest
import rules
from driver import heavy_tailed, plan, replay
from rules import Situation, as_scores, check, check_run


def spoilt(losses):
    flat = losses.reshape(-1)
    flat[::7], flat[3::31], flat[5::53] = np.nan, np.inf, -np.inf
    return losses


def clustered(groups, samples=300):
    """Scores in groups so far apart that no other clustering comes near."""
    random = np.random.default_rng(1)
    return (random.integers(groups, size=samples) + random.random(samples) / 50).astype(np.float32)


def with_outliers(losses):
    losses[:3] = np.median(losses) * 1e6 * np.array([1, 1.5, 4])
    return losses


HARD_CASES = {
    "heavy tail": heavy_tailed(1000),
    "outliers": with_outliers(heavy_tailed(1000)),
    "changing": heavy_tailed(3, 777),
    "ties at the mean": np.tile(np.float32([0, 1, 2]), 200),
    "equal": np.full(1000, 0.1, np.float32),
    "signed zeros": np.tile(np.float32([0.0, -0.0]), 100),
    "negative": -heavy_tailed(500),
    "huge": np.tile(np.float32([3e38, 2e38, 1]), 100),
    "one sample": np.float32([0.7]),
    "two samples": np.float32([0.7, 0.1]),
    "all missing": np.full(300, np.nan, np.float32),
    "not finite": spoilt(heavy_tailed(3, 1000)),
}

SETTINGS = [
    ("full", {}),
    ("random", {}),
    ("random", {"ratio": 0.9}),
    ("static", {}),
    ("static", {"ratio": 0.3, "pick": "first"}),
    ("infobatch", {}),
    ("infobatch", {"ratio": 0.3, "delta": 0.5}),
    ("infobatch", {"ratio": 0, "delta": 1}),
    ("infobatch", {"ratio": 0.9, "delta": 0}),
    ("repb", {}),
    ("repb", {"ratio": 0.7, "batch": 32}),
    ("repb", {"ratio": 0.2, "batch": 100, "max_weight": 1.25}),
    ("repb", {"ratio": 0}),
]
every_setting = pytest.mark.parametrize(("policy", "params"), SETTINGS, ids=str)
every_hard_case = pytest.mark.parametrize("losses", HARD_CASES.values(), ids=HARD_CASES)
LIMITS = [(1, 0.4), (64, None), (48, 0.55)]
every_limit = pytest.mark.parametrize(("step_size", "save"), LIMITS)


def limit_flags(step_size, save):
    return [f"--step-size={step_size}"] * (step_size > 1) + [f"--save={save}"] * (save is not None)


@every_hard_case
@every_setting
def test_plan_follows_the_rule(policy, params, losses):
    row = np.atleast_2d(losses)[0]
    first = plan(policy, row, "--epoch=1", **params) if policy == "repb" else None
    now = Situation(as_scores(row), earlier=[first.ids] if first else [])
    check(plan(policy, row, **params), getattr(rules, policy)(now, **params), len(row))


@every_hard_case
@every_setting
def test_replay_follows_the_rule(policy, params, losses):
    _, plans = replay(policy, losses, 8, **params)
    check_run(plans, getattr(rules, policy), losses, 8, params)


@every_limit
@every_setting
def test_rule_holds_under_steps_and_budgets(policy, params, step_size, save):
    losses = spoilt(heavy_tailed(4, 1003))
    _, plans = replay(policy, losses, 8, *limit_flags(step_size, save), **params)
    check_run(plans, getattr(rules, policy), losses, 8, params, step_size, save)


@pytest.mark.parametrize("policy", ["full", "random", "static", "infobatch", "seta", "repb"])
def test_every_epoch_is_shuffled_afresh(policy):
    _, plans = replay(policy, clustered(10, 4000), 4)
    for each in plans:
        assert abs(np.corrcoef(each.ids, np.arange(len(each.ids)))[0, 1]) < 0.12
    assert len({tuple(each.ids[:10]) for each in plans}) == len(plans)


def test_a_tenth_of_a_thousand_is_a_hundred():
    assert len(plan("random", heavy_tailed(1000), ratio=0.9).ids) == 100


@pytest.mark.parametrize("policy", ["random", "infobatch"])
def test_draws_are_fresh_and_even(policy):
    losses = np.float32([0] * 100 + [9] * 10)
    _, plans = replay(policy, losses, 230, ratio=0.5)
    visits = np.bincount(np.concatenate([each.ids for each in plans[1:201]]))[:100]
    assert 70 < visits.min() < visits.max() < 130


def test_static_keeps_one_set_that_the_seed_picks():
    losses = heavy_tailed(3, 1000)
    sets = [
        {frozenset(each.ids) for each in replay("static", losses, 5, "--seed", seed)[1]}
        for seed in (1, 2)
    ]
    assert len(sets[0]) == len(sets[1]) == 1
    assert sets[0] != sets[1]
    assert 450 < np.mean(list(sets[0].pop())) < 550


def test_repb_starts_from_no_prefix():
    assert 450 < plan("repb", heavy_tailed(1000), "--epoch=1").ids.mean() < 550


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"groups": 5, "window": 0.9},
        {"groups": 5, "window": 0.5},
        {"groups": 7, "window": 0.5},
        {"groups": 4, "window": 0.01},
        {"groups": 3, "window": 1},
        {"groups": 1},
        {"groups": 6, "delta": 0.5},
    ],
    ids=str,
)
@pytest.mark.parametrize("spoil", [np.copy, spoilt], ids=["finite", "not finite"])
def test_seta_slides_its_window(params, spoil):
    losses = spoil(clustered(params.get("groups", 10)))
    _, plans = replay("seta", losses, 16, **params)
    check_run(plans, rules.seta, losses, 16, params)
    now = Situation(as_scores(losses))
    check(plan("seta", losses, **params), rules.seta(now, **params), len(losses))


@every_limit
def test_seta_under_steps_and_budgets(step_size, save):
    # At 64 a step, most of these plans are short of one step, and are filled.
    losses, params = clustered(5), {"groups": 5, "window": 0.2}
    _, plans = replay("seta", losses, 8, *limit_flags(step_size, save), **params)
    check_run(plans, rules.seta, losses, 8, params, step_size, save)


def test_seta_rounds_five_times_nine_tenths_to_four():
    losses = clustered(5)
    _, plans = replay("seta", losses, 4, groups=5, window=0.9, delta=1)
    kept_groups = [set(losses[each.ids].astype(int)) for each in plans[1:]]
    assert kept_groups == [{1, 2, 3, 4}, {0, 1, 2, 3}, {1, 2, 3, 4}]


def seta_groups(losses, groups):
    """Each group's ids, easiest first, seen through a window that is one group wide."""
    _, plans = replay("seta", losses, groups + 1, groups=groups, window=0.001, delta=1)
    return [plans[-1].ids, *(each.ids for each in plans[1:-1])]


@pytest.mark.parametrize("groups", [2, 10])
@pytest.mark.parametrize("case", ["heavy tail", "outliers", "negative"])
def test_seta_clusters_within_a_thousandth_of_the_best(case, groups):
    losses = HARD_CASES[case]
    found = seta_groups(losses, groups)
    assert sorted(np.concatenate(found)) == list(range(len(losses)))
    assert all(losses[a].max() < losses[b].min() for a, b in itertools.pairwise(found))
    squares = sum(losses[ids].var(dtype=np.float64) * len(ids) for ids in found)
    assert squares <= 1.001 * rules.best_clustering(losses, groups)[0]


@pytest.mark.parametrize("case", ["ties at the mean", "equal", "signed zeros"])
def test_seta_splits_few_distinct_scores_by_rank(case):
    losses = HARD_CASES[case]
    for ids, expected in zip(seta_groups(losses, 10), np.split(np.sort(losses), 10), strict=True):
        assert np.array_equal(np.sort(losses[ids]), expected)
        assert 0.25 < ids.mean() / len(losses) < 0.75  # ties are not broken by id


def test_seta_clusters_as_many_distinct_scores_as_groups():
    losses = np.float32([1] * 90 + [2] * 7 + [5] * 3)
    assert [len(ids) for ids in seta_groups(losses, 3)] == [90, 7, 3]


@pytest.mark.parametrize("case", ["one sample", "all missing"])
def test_seta_keeps_all_that_it_cannot_tell_apart(case):
    _, plans = replay("seta", HARD_CASES[case], 8)
    check_run(plans, rules.full, HARD_CASES[case], 8, {})


def test_seta_draws_its_pool_first():
    losses = clustered(4, 2000)
    params = {"ratio": 0.3, "groups": 4}
    _, plans = replay("seta", losses, 4, delta=0.75, **params)
    assert len(plans[0].ids) == len(plans[3].ids) == 1400
    assert set(plans[0].ids) != set(plans[3].ids)

    in_window = np.flatnonzero(np.isin(losses.astype(int), rules.seta_window(2, groups=4)))
    scored = plan("seta", losses, **params)
    assert np.isin(scored.ids, in_window).all()
    assert len(scored.ids) / len(in_window) == pytest.approx(0.7, abs=0.04)

    # In a replay, the samples outside the first pool have no score, and so pass in any group.
    outside = np.setdiff1d(plans[1].ids, in_window)
    assert not np.isin(outside, plans[0].ids).any()
    assert len(outside) / (2000 - len(in_window)) == pytest.approx(0.3 * 0.7, abs=0.05)
