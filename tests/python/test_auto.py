"""What `auto` promises, on made-up losses."""

import billhook
import numpy as np
import pytest

N, EPOCHS = 4000, 32
RANK = np.arange(N) / N
LEARNT, UNSURE, WRONG = RANK < 0.6, (RANK >= 0.6) & (RANK < 0.9), RANK >= 0.9
SETTLED = np.select([LEARNT, UNSURE], [0.001, 1.0], 6.0)

pytestmark = pytest.mark.filterwarnings("ignore::billhook.PruningWarning")


def run(losses, **settings):
    """Each epoch's weights by id, from the third to the last but one."""
    pruner, weights = billhook.Pruner(N, "auto", epochs=EPOCHS, **settings), []
    while plan := pruner.plan():
        weights.append(np.bincount(plan.ids, plan.weights, N))
        pruner.observe(plan.ids, losses(plan))
    return np.array(weights[2:-1])


def classifier(offset=0, later=1):
    def losses(plan):
        values = SETTLED[plan.ids] * (1 if plan.epoch == 1 else later) + offset
        if plan.epoch == 1:
            values[:128] = np.log(10)
        return values

    return losses


def assert_unbiased(weights):
    totals = [weights[:, group].mean() for group in (LEARNT, UNSURE, WRONG)]
    assert max(totals) < 1.05 * min(totals)


@pytest.mark.parametrize("offset", [0, 0.5], ids=["plain", "label smoothing"])
def test_a_classifier_rests_the_learnt_and_the_mislabelled(offset):
    visits = run(classifier(offset), save=0.5) > 0
    assert visits[:, UNSURE].mean() > 0.8
    assert visits[:, LEARNT].mean() < 0.25
    assert visits[:, WRONG].mean() < 0.15
    assert visits.any(axis=0).all()


def test_without_a_budget_only_the_learnt_rest_and_for_less_long():
    visits = run(classifier(later=1.3)) > 0  # so that no chance drop weakens the bias
    assert visits[:, LEARNT].mean() == pytest.approx(0.2, abs=0.02)
    assert visits[:, ~LEARNT].all()


def test_without_a_budget_little_rests_while_the_loss_falls_fast():
    visits = run(lambda plan: SETTLED[plan.ids] * 0.6**plan.epoch) > 0
    assert visits[:6, LEARNT].mean() == pytest.approx(0.9, abs=0.01)


def test_learnt_samples_that_rest_little_keep_their_weight():
    weights = run(lambda plan: classifier()(plan) * 0.6 ** max(plan.epoch - 2, 0))[1:4]
    assert (weights[:, LEARNT] > 0).mean() == pytest.approx(0.9, abs=0.01)
    assert weights.max() < 1.2


def test_steady_progress_is_not_taken_for_learning_by_heart():
    def losses(plan):
        done = plan.epoch - 1 + np.arange(len(plan)) / len(plan)
        doubt = np.where(UNSURE[plan.ids], np.maximum(0.9 - 0.5 * done, 0.3), 0.001)
        doubt[WRONG[plan.ids]] = 0.99
        return np.where(done < 0.03, np.log(10), -np.log1p(-doubt))

    weights = run(losses, save=0.5)
    assert weights[:, LEARNT].mean() < 0.2 * weights[:, UNSURE].mean()


def test_a_classifier_that_learns_by_heart_keeps_the_weight_of_its_learnt_samples():
    weights = run(classifier(later=0.6), save=0.5)
    assert weights[:, LEARNT].mean() == pytest.approx(weights[:, UNSURE].mean(), rel=0.05)


def test_losses_that_start_equal_but_pile_up_little_are_not_biased():
    """As contrastive ones, whose median is about 0.72 of their mean above the lowest."""
    spread = (-np.log1p(-RANK)) ** 0.95

    def losses(plan):
        return np.where(np.arange(len(plan)) < 128 * (plan.epoch == 1), 2.3, spread[plan.ids])

    assert_unbiased(run(losses, save=0.5))


def test_a_hinge_loss_is_not_biased():
    assert_unbiased(run(lambda plan: np.maximum(classifier()(plan) - 0.1, 0), save=0.5))


def test_a_regression_that_starts_far_off_is_not_biased():
    assert_unbiased(
        run(lambda plan: np.minimum(classifier()(plan), 1.5 + (plan.epoch == 1)), save=0.5)
    )


def test_the_bias_can_be_turned_off():
    assert_unbiased(run(classifier(), params={"classifier": False}))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-20, 0), (1e30, 0), (1, -1000), (1, 50)])
def test_other_losses_are_thinned_without_bias_at_any_scale(scale, offset):
    weights = run(lambda plan: SETTLED[plan.ids] * scale + offset)
    assert_unbiased(weights)
    assert (weights[:, LEARNT] > 0).mean() == pytest.approx(0.5, abs=0.01)
    assert (weights[:, WRONG] > 0).all()


@pytest.mark.parametrize("losses", [classifier(), classifier(later=0.6)])
def test_the_mean_weight_is_one(losses):
    weights = run(losses, save=0.5)
    assert weights.sum(axis=1) == pytest.approx((weights > 0).sum(axis=1), rel=1e-5)


@pytest.mark.parametrize("loss", [0, 2.3, -5, np.nan])
def test_equal_losses_prune_nothing(loss):
    assert (run(lambda plan: np.full(len(plan), loss, float)) == 1).all()


def test_samples_that_never_give_a_loss_get_the_mean_share():
    mute = np.arange(N) % 7 == 0
    visits = run(lambda plan: np.where(mute[plan.ids], np.nan, classifier()(plan)), save=0.5) > 0
    assert visits[:, mute].mean() == pytest.approx(visits[:, ~mute].mean(), abs=0.02)


def test_scores_given_first_prune_a_single_epoch():
    pruner = billhook.Pruner(N, "auto", epochs=1)
    pruner.score(np.flatnonzero(~WRONG), SETTLED[~WRONG])
    kept = np.isin(np.arange(N), pruner.plan().ids)
    assert kept[~LEARNT].all()
    assert kept[LEARNT].mean() == pytest.approx(0.5, abs=0.03)
