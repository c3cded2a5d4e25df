"""Small runs of billhook.Pruner, on losses that depend on the id and the epoch alone."""

import numpy as np


def script(body):
    return f"return {{ plan = function(ctx, p) {body} end }}"


def losses_of(ids, epoch=1):
    return ((np.asarray(ids) * 37 + epoch * 11) % 101 / 10).astype(np.float32)


def train(pruner, plan):
    pruner.observe(plan.ids, losses_of(plan.ids, plan.epoch))
    return plan


def finish(pruner):
    """The digests of all remaining plans."""
    return [train(pruner, plan).digest for plan in iter(pruner.plan, None)]
