"""The built-in policies' rules, stated plainly in NumPy.

A rule cannot know the engine's random draws, so it says how many samples to take from which sets.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np


def share(fraction, count):
    return math.floor(fraction * count + 1e-9)


def below_mean(scores):
    """In exact arithmetic. A missing score is not below anything."""
    present = [Fraction(float(score)) for score in scores[~np.isnan(scores)]]
    below = np.zeros(len(scores), bool)
    total = sum(present)
    below[~np.isnan(scores)] = [score * len(present) < total for score in present]
    return below


@dataclass
class Situation:
    """What a policy knows when it plans."""

    scores: np.ndarray
    epoch: int = 2
    epochs: int = 100
    progress: float | None = None  # only under a budget
    earlier: list = field(default_factory=list)  # each earlier plan's ids, as trained

    @property
    def ids(self):
        return np.arange(len(self.scores))

    def past(self, delta):
        if self.progress is None:
            return self.epoch > delta * self.epochs
        return self.progress >= delta


@dataclass
class Draw:
    """`count` random samples of `ids`, or all of them. Weights are one number, or by id."""

    ids: np.ndarray
    count: int | None = None
    weights: float | np.ndarray = 1.0

    def __post_init__(self):
        self.count = len(self.ids) if self.count is None else self.count


def full(now):
    return [Draw(now.ids)]


def random(now, ratio=0.3):
    return [Draw(now.ids, share(1 - ratio, len(now.ids)))]


def static(now, ratio=0.5, pick="random"):
    count = share(1 - ratio, len(now.ids))
    return [Draw(now.ids[:count] if pick == "first" else now.ids, count)]


def infobatch(now, ratio=0.5, delta=0.875):
    if now.past(delta):
        return full(now)
    easy, keep = below_mean(now.scores), 1 - ratio
    return [Draw(now.ids[~easy]), Draw(now.ids[easy], share(keep, easy.sum()), 1 / keep)]


def repb(now, ratio=0.5, batch=128, max_weight=math.inf):
    samples, keep = len(now.ids), 1 - ratio
    if now.epoch == 1:
        return [Draw(now.ids, share(keep, samples))]

    visits = 1 + np.bincount(np.concatenate(now.earlier), minlength=samples)
    weights = np.minimum(now.epoch / visits, max_weight)
    last = now.earlier[-1]
    draws = []
    for chunk in np.split(last, range(batch, len(last), batch)):
        below = below_mean(now.scores[chunk])
        draws.append(Draw(chunk[~below], None, weights))
        draws.append(Draw(chunk[below], share(keep, below.sum()), weights))
    survivors = sum(draw.count for draw in draws)
    rested = np.setdiff1d(now.ids, last)
    return [*draws, Draw(rested, min(len(rested), share(keep, samples - survivors)), weights)]


def seta_window(epoch, groups=10, window=0.5):
    """The groups that are kept, numbered from the easiest."""
    width = max(1, round(groups * window))  # Python rounds half to even
    start = (epoch - 1) % (groups - width + 1)
    return range(start, start + width)


def seta(now, groups=10, window=0.5, delta=0.875):
    """Without a pool, and for scores whose best clustering is far better than any other."""
    missing = np.isnan(now.scores)
    if missing.all() or now.past(delta):
        return full(now)
    _, floors = best_clustering(now.scores[~missing], groups)
    group = np.searchsorted(floors, now.scores, side="right") - 1
    return [Draw(now.ids[missing | np.isin(group, seta_window(now.epoch, groups, window))])]


def best_clustering(scores, groups):
    """Exact 1-D k-means by dynamic programming: the sum of squares, and the groups' minima."""
    values = np.sort(scores).astype(np.float64)
    count = len(values)
    cost = np.full((count + 1, count + 1), np.inf)  # of the group values[i:j]
    for i in range(count):
        shifted = values[i:] - values[i]
        sizes = np.arange(1, count - i + 1)
        cost[i, i + 1 :] = np.cumsum(shifted**2) - np.cumsum(shifted) ** 2 / sizes

    best, last_starts = cost[0], []
    for _ in range(groups - 1):
        totals = best[:, None] + cost
        best = totals.min(axis=0)
        last_starts.append(totals.argmin(axis=0))
    starts = [count]
    for last_start in reversed(last_starts):
        starts.append(last_start[starts[-1]])
    return best[count], values[[0, *starts[:0:-1]]]


def check(plan, draws, samples, step_size=1, budget_left=math.inf):
    """Asserts that the plan is one that the draws can give, once it is cut or filled."""
    assert len(np.unique(plan.ids)) == len(plan.ids)
    assert np.isin(plan.ids, np.arange(samples)).all()
    proposed = sum(draw.count for draw in draws)
    if proposed == 0:
        assert len(plan.ids) == step_size
        return
    assert len(plan.ids) == min(max(proposed // step_size, 1) * step_size, budget_left)

    as_drawn = 0
    for draw in draws:
        weights = np.broadcast_to(draw.weights, samples)[plan.ids]
        matches = np.isin(plan.ids, draw.ids) & np.isclose(plan.weights, weights, rtol=2e-7, atol=0)
        as_drawn += min(matches.sum(), draw.count)
    assert as_drawn == min(proposed, len(plan.ids))
    assert (plan.weights == 1).sum() >= len(plan.ids) - proposed


def as_scores(losses):
    return np.where(np.isfinite(losses), losses, np.nan).astype(np.float32)


def check_run(plans, rule, losses, epochs, params, step_size=1, save=None):
    """Follows a replay: each plan must fit the rule, given the losses that the earlier ones saw."""
    rows = as_scores(np.atleast_2d(losses))
    samples = rows.shape[1]
    budget = None if save is None else round((1 - save) * samples * epochs) // step_size * step_size
    now = Situation(np.full(samples, np.nan, np.float32), epochs=epochs)
    spent = 0
    for now.epoch, plan in enumerate(plans, 1):
        now.progress = spent / budget if budget else None
        check(plan, rule(now, **params), samples, step_size, budget - spent if budget else math.inf)
        now.scores[plan.ids] = rows[min(now.epoch, len(rows)) - 1, plan.ids]
        now.earlier.append(plan.ids)
        spent += len(plan.ids)
    assert (spent == budget) if budget else (len(plans) == epochs)
