"""Built-in policies against plain statements of their rules. tests/cli has the other ones.

A rule follows a run with its own books, and asserts what holds whatever the engine draws.
"""

import math
from fractions import Fraction

import billhook
import numpy as np
import pytest

EPOCHS = 8

# The hard cases make tiny plans, and the engine says so.
pytestmark = pytest.mark.filterwarnings("ignore::billhook.PruningWarning")


def share(fraction, count):
    return math.floor(fraction * count + 1e-9)


class Books:
    """What has been reported so far."""

    def __init__(self, samples):
        self.samples = samples
        self.epoch = 0
        self.labels = np.arange(samples) ** 2 % 7.0  # of unequal sizes, with gaps
        self.labels[5::17] = np.nan
        self.losses = [[] for _ in range(samples)]  # since the last one that was not finite
        self.answers = [[] for _ in range(samples)]
        self.plans = []  # each one's losses and weights, in training order
        self.earlier_mean = np.nan  # of the scores before the last report

    def record(self, ids, losses, correct):
        self.earlier_mean = np.nanmean(self.scores) if any(self.losses) else np.nan
        for sample, loss, right in zip(ids, losses, correct, strict=True):
            self.losses[sample] = [*self.losses[sample], float(loss)] if np.isfinite(loss) else []
            self.answers[sample].append(int(right))

    @property
    def scores(self):
        return np.array([losses[-1] if losses else np.nan for losses in self.losses])

    def past(self, delta):
        return self.epoch > delta * EPOCHS


def assert_holds_highest(kept, values, count):
    """Missing values are the highest, and ties may go either way."""
    values = np.where(np.isnan(values), np.inf, values)
    assert np.array_equal(np.sort(values[kept])[::-1][:count], np.sort(values)[::-1][:count])


def assert_unweighted(weights, count):
    assert sorted(weights[weights > 0]) == [1] * max(count, 1)


def greedy(books, weights, ratio=0.5, epsilon=0.1):
    count = share(1 - ratio, books.samples)
    assert_unweighted(weights, count)
    assert_holds_highest(weights > 0, books.scores, share(1 - epsilon, count))


def ucb(books, weights, ratio=0.5, c=1, decay=0.2):
    def bound(losses):
        mean, variance = losses[0] if losses else np.nan, 0
        for loss in losses[1:]:
            variance = decay * variance + (1 - decay) * (loss - mean) ** 2
            mean = decay * mean + (1 - decay) * loss
        return mean + c * variance

    count = share(1 - ratio, books.samples)
    assert_unweighted(weights, count)
    assert_holds_highest(weights > 0, np.array([*map(bound, books.losses)], np.float32), count)


def forgetting(books, weights, top=0.3, revisit=0.3):
    never_right = np.array([not any(answers) for answers in books.answers])
    lapses = np.array([(np.diff(answers) < 0).sum() for answers in books.answers])
    forgotten = min(share(top, books.samples), np.count_nonzero(lapses))
    sure = never_right.sum() + forgotten
    assert_unweighted(weights, sure + share(revisit, books.samples - sure))
    assert weights[never_right].all()
    assert_holds_highest(weights > 0, lapses, forgotten)


def hardest(books, weights, pool=0.7, ratio=0.5):
    size = share(pool, books.samples)
    count = share(1 - ratio, size)
    assert_unweighted(weights, count)
    if count:
        # The pool's other samples are no harder, so the dataset has at least as many like that.
        scores = np.nan_to_num(books.scores, nan=np.inf)
        assert (scores[weights == 0] <= scores[weights > 0].min()).sum() >= size - count


def balanced(books, weights, ratio=0.5, delta=0.875):
    scores, easy = books.scores, np.zeros(books.samples, bool)
    for label in range(0 if books.past(delta) else 7):
        ids = np.flatnonzero((books.labels == label) & ~np.isnan(scores))
        total = sum(map(Fraction, scores[ids]))
        below = [sample for sample in ids if Fraction(scores[sample]) * len(ids) < total]
        assert np.count_nonzero(weights[below]) == share(1 - ratio, len(below))
        easy[below] = True
    assert (weights[~easy] == 1).all()
    assert set(weights[easy]) <= {0, np.float32(1 / (1 - ratio))}


def band(books, weights, low=0.7, high=0.98, revisit=0.15, delta=0.8):
    scores, outside = books.scores, np.zeros(books.samples, bool)
    if not books.past(delta) and not np.isnan(scores).all():
        outside = (scores < np.nanquantile(scores, low)) | (scores > np.nanquantile(scores, high))
    assert_unweighted(weights, (~outside).sum() + share(revisit, outside.sum()))
    assert weights[~outside].all()


def boundary_chances(books, peak=2, revisit=0.15, decay=0.7, **_):
    def chance(losses):
        if not losses:
            return 1
        q, *later = np.exp(-np.maximum(losses, 0))
        for each in later:
            q = decay * q + (1 - decay) * each
        return np.clip(peak * math.sqrt(q) * (1 - q) / (math.sqrt(1 / 3) * 2 / 3), revisit, 1)

    return np.array([*map(chance, books.losses)])


def assert_drawn_by(kept, chances):
    """Within four standard deviations, and the one sample that an empty plan gets."""
    assert abs(kept.sum() - chances.sum()) <= 4 * math.sqrt((chances * (1 - chances)).sum()) + 1


def boundary(books, weights, unscored=0.5, early=0.2, late=1.5, **params):
    chances = boundary_chances(books, **params)
    weight = early + (late - early) * (books.epoch - 1) / EPOCHS if any(books.losses) else unscored
    assert set(weights[weights > 0]) == {np.float32(weight)}
    assert weights[chances == 1].all()
    assert_drawn_by(weights > 0, chances)


def doubt(losses):
    return 1 - np.exp(-losses)


def classifier_in(books):
    """The loss of a guess and the bias that the first two epochs allow, or None."""

    def mean_doubt(plan, start, end):
        losses, weights = (x[math.ceil(start * len(x)) : math.ceil(end * len(x))] for x in plan)
        finite = np.isfinite(losses)
        return np.sum(doubt(losses[finite]) * weights[finite]) / np.sum(weights[finite])

    def quantile(plan, q):
        return np.quantile(plan[0][np.isfinite(plan[0])], q)

    if books.epoch < 2:
        return None
    first = books.plans[0]
    start = first[0][:64][np.isfinite(first[0][:64])]
    if not (len(start) and start.std() < 0.6 * start.mean() and start.mean() < 12):
        return None
    if quantile(first, 0.1) <= 0:
        return None
    if books.epoch == 2 or quantile(books.plans[1], 0.99) <= start.mean():
        return start.mean(), None
    trend = 1.5 * mean_doubt(first, 0.8, 1) - 0.5 * mean_doubt(first, 0.4, 0.6)
    drop = trend - mean_doubt(books.plans[1], 0, 0.25) - max(0.01, 1.4 / math.sqrt(books.samples))
    return start.mean(), np.nan_to_num(np.clip(1 - drop / 0.015, 0, 1))


def lasting_draw(samples, name):
    source = f"return {{ plan = function(ctx) return ctx:all():weigh(ctx:random('{name}')) end }}"
    plan = billhook.Pruner(samples, policy_source=source, epochs=2).plan()
    return np.bincount(plan.ids, plan.weights)


@np.errstate(invalid="ignore")
def auto(books, weights, classifier=True):
    scores, kept = books.scores, weights > 0
    if np.isnan(scores).all() or np.nanmin(scores) == np.nanmax(scores):
        assert (weights == 1).all()
        return
    low, high = np.nanquantile(scores, [0.02, 0.98])
    excess = np.clip(scores, low, high) - low
    guess, allowed = classifier_in(books) or (np.nan, None)
    fall = 1 - np.nanmean(scores) / (guess if books.epoch == 2 else books.earlier_mean)
    least = np.clip(np.nan_to_num(fall) / 0.3, 0, 0.9)
    need, emphasis, bias = np.clip(2 * excess / np.nanmean(excess), max(least, 0.5), 1), 1, 0

    if classifier and allowed is not None and np.nanmedian(excess) < 0.5 * np.nanmean(excess):
        bias = allowed
        focus = np.clip(1.8 * doubt(excess) / np.nanmean(doubt(excess)), max(least, 0.2), 1)
        need = bias * focus + (1 - bias) * need
        emphasis = bias * focus * (1 - doubt(excess) / 2) + 1 - bias

    rate = np.nan_to_num(need, nan=np.nanmean(need))
    turn = (lasting_draw(books.samples, "turn") + books.epoch * (math.sqrt(5) - 1) / 2) % 1
    assert ((kept == (turn < rate)) | np.isclose(turn, rate, atol=1e-6)).all()
    expected = np.where(np.isnan(need), rate ** (bias - 1), emphasis / need)[kept]
    np.testing.assert_allclose(weights[kept], expected / expected.mean(), rtol=1e-5)


def heavy_tailed(samples):
    margins = np.random.default_rng(0).normal(3, 6, (EPOCHS, samples)).astype(np.float32)
    return np.log(1 + np.exp(-margins))


def spoilt(losses):
    flat = losses.reshape(-1)
    flat[::7], flat[3::31], flat[5::53] = np.nan, np.inf, -np.inf
    return losses


HARD_CASES = {
    "heavy tail": heavy_tailed(300),
    "not finite": spoilt(heavy_tailed(300)),
    "all missing": np.full((EPOCHS, 50), np.nan),
    "equal": np.full((EPOCHS, 100), 0.1),
    "ties": np.tile([0, 1, 2], (EPOCHS, 40)),
    "negative": -heavy_tailed(100),
    "one sample": heavy_tailed(1),
    "two samples": heavy_tailed(2),
}

SETTINGS = [
    (auto, {}),
    (greedy, {}),
    (greedy, {"ratio": 0.8, "epsilon": 0}),
    (greedy, {"ratio": 0.999, "epsilon": 1}),
    (ucb, {}),
    (ucb, {"ratio": 0.3, "c": 5, "decay": 0.6}),
    (ucb, {"ratio": 0.999, "c": 0}),
    (forgetting, {}),
    (forgetting, {"top": 0.05, "revisit": 0.6}),
    (forgetting, {"top": 0, "revisit": 0}),
    (hardest, {}),
    (hardest, {"pool": 1, "ratio": 0.7}),
    (hardest, {"pool": 0}),
    (balanced, {}),
    (balanced, {"ratio": 0.3, "delta": 0.5}),
    (band, {}),
    (band, {"low": 0, "high": 0.5, "revisit": 0.5, "delta": 1}),
    (band, {"low": 0.501, "high": 0.501, "revisit": 0}),
    (boundary, {}),
    (boundary, {"peak": 5, "decay": 0, "unscored": 1, "early": 2, "late": 0.1}),
    (boundary, {"peak": 0, "revisit": 0}),
]


def follow(policy, losses, **params):
    """Yields the books before each epoch, and its plan as a weight for every sample."""
    losses = np.asarray(losses, np.float32)
    books = Books(losses.shape[1])
    settings = {"epochs": EPOCHS, "params": params, "signals": ["correct"]}
    with billhook.Pruner(books.samples, policy, **settings) as pruner:
        pruner.attach("label", books.labels)
        for plan in iter(pruner.plan, None):
            books.epoch = plan.epoch
            weights = np.zeros(books.samples, np.float32)
            weights[plan.ids] = plan.weights
            yield books, weights

            reported = losses[plan.epoch - 1, plan.ids]
            books.plans.append((reported.astype(float), plan.weights.astype(float)))
            pruner.observe(plan.ids, reported, signals={"correct": reported < 0.7})
            books.record(plan.ids, reported, reported < 0.7)
    assert books.epoch == EPOCHS


@pytest.mark.parametrize("losses", HARD_CASES.values(), ids=HARD_CASES)
@pytest.mark.parametrize(("rule", "params"), SETTINGS)
def test_every_plan_follows_the_rule(rule, params, losses):
    for books, weights in follow(rule.__name__, losses, **params):
        rule(books, weights, **params)


@pytest.mark.parametrize("policy", ["greedy", "ucb", "hardest"])
def test_samples_without_a_labelled_token_do_not_crowd_out_the_others(policy):
    labelled = np.arange(1000) % 2 == 0
    with billhook.Pruner(1000, policy, epochs=12) as pruner:
        for plan in iter(pruner.plan, None):
            losses = 1 + plan.ids[:, None] / 1000
            pruner.observe(plan.ids, losses, mask=labelled[plan.ids, None])
            share_labelled = labelled[plan.ids].mean()
    assert share_labelled > 0.9


def test_hardest_takes_the_top_of_a_fresh_pool():
    losses = heavy_tailed(1000)
    pools = [weights > 0 for _, weights in follow("hardest", losses, ratio=0)]
    for pool, (books, weights) in zip(pools, follow("hardest", losses), strict=True):
        assert (pool.sum(), weights[pool].sum(), weights.sum()) == (700, 350, 350)
        assert_holds_highest(weights[pool] > 0, books.scores[pool], 350)
    assert 450 < (pools[-1] & pools[-2]).sum() < 530


@pytest.mark.parametrize("classifier", [True, False])
@pytest.mark.parametrize(("second", "bias"), [(2.3, 1), (2.04, 0.5), (1, 0)])
def test_auto_biases_a_classifier_by_how_little_it_learns_by_heart(second, bias, classifier):
    losses = heavy_tailed(4000)
    losses[:2] = np.random.default_rng(1).normal([[2.3], [second]], 0.05, (2, 4000))
    losses[1, ::80] = 2.5  # worse than a guess
    for books, weights in follow("auto", losses, classifier=classifier):
        auto(books, weights, classifier)
    assert classifier_in(books) == pytest.approx((2.3, bias), abs=0.03)


def test_boundary_draws_each_sample_by_its_own_chance():
    for books, weights in follow("boundary", heavy_tailed(10000), peak=1, revisit=0.05):
        chances = boundary_chances(books, peak=1, revisit=0.05)
        for ids in np.split(np.argsort(chances), 10):
            assert_drawn_by(weights[ids] > 0, chances[ids])


@pytest.mark.parametrize(("floor", "warned_in"), [(0, []), (0.5, [3])])
def test_boundary_says_early_and_once_that_no_loss_nears_zero(floor, warned_in, recwarn):
    epochs = []
    for books, _ in follow("boundary", floor + heavy_tailed(100)):
        epochs += [books.epoch for each in recwarn if "label smoothing" in str(each.message)]
        recwarn.clear()
    assert epochs == warned_in


@pytest.mark.parametrize("policy", ["greedy", "forgetting", "band", "balanced", "boundary"])
def test_the_random_part_is_fresh(policy):
    losses = np.tile(np.linspace(0, 1, 4000) ** 4, (EPOCHS, 1))
    easiest = [weights[:1000] > 0 for _, weights in follow(policy, losses)]
    assert (easiest[4] != easiest[5]).sum() > 0.7 * easiest[5].sum() > 0


@pytest.mark.parametrize(
    ("policy", "params", "message"),
    [
        ("balanced", {}, "needs the column 'label': attach"),
        ("forgetting", {}, "needs the signal 'correct': declare"),
        ("band", {"low": 0.9, "high": 0.5}, r"low \(0.9\) must not be above high \(0.5\)"),
    ],
)
def test_the_first_plan_says_what_is_wrong(policy, params, message):
    with pytest.raises(billhook.PolicyError, match=message):
        billhook.Pruner(10, policy, epochs=2, params=params).plan()


@pytest.mark.parametrize("policy", ["infobatch", "seta"])
def test_batch_means_find_the_hard_samples(policy):
    """Batch-loss scores: a sample's own loss shows through the means of its changing batches."""
    hard = np.arange(1000) % 10 == 0
    pruner = billhook.Pruner(1000, policy, epochs=40, score_decay=0.9)
    expected = np.full(1000, np.nan)
    for plan in iter(pruner.plan, None):
        for ids in np.split(plan.ids, range(8, len(plan), 8)):
            mean = hard[ids].mean()
            pruner.observe(ids, np.float32(mean))
            expected[ids] = np.where(
                np.isnan(expected[ids]), mean, 0.9 * expected[ids] + 0.1 * mean
            )
    np.testing.assert_allclose(pruner.scores(), expected, atol=1e-6)
    assert pruner.stats.saved > 0.15
    assert expected[hard].mean() > expected[~hard].mean() + expected[~hard].std()
