"""The interface of the InfoBatch, SeTa and RePB authors' code, for loops written against it.

    dataset = billhook.compat.prune(dataset, args)
    loader = DataLoader(dataset, batch_size=128, sampler=dataset.sampler)
    for epoch in range(args.epochs):
        for x, y in loader:
            loss = dataset.update(F.cross_entropy(model(x), y, reduction="none"))

New code is better off with `billhook.torch`, whose batches carry their ids.

Each pass over the sampler is an epoch, but for a peek such as next(iter(loader)). len(loader) is
that of the latest epoch to begin, and before the first that of an unpruned one. Any number of
workers will do, and so will torchrun.

`update` takes its losses to be those of the batch that the loader handed out last:

- After a skipped update or an early end, the other batches keep their weights and scores.
- A batch from which the collate function drops a sample gets its mean weight. An update under
  no_grad, or after the last batch, gives the plain mean. Both score nothing, and warn.
- A last batch of one, or a plan too short for drop_last, is filled by repeating its samples.
- A batch sampler of your own is iterated twice an epoch, and must cut the same batches both times.
- These are errors: a second update for one batch, more losses than samples, a collate function
  that sorts, in_order=False, a sampler that reorders `dataset.sampler` or leaves ids out, a loader
  that accelerate shards again, and a dataset whose length changes.
- A prefetcher of the loop's own looks like a skipped first batch until an epoch has reached its
  last batch. Until then its losses are not kept, with a warning. A skip among the batches that it
  holds when the loader runs out is noticed only at the next epoch: their losses are not kept, but
  they have had each other's weights.

Unlike in the research code:

- dataset[i] is the sample, without its index.
- A sample that has never been seen has the score NaN, not 3. `scores` and `weights` are copies.
- Static, and RePB's first epoch, take random samples and not the first ones.
- A misspelt prune_type or an argument out of range is an error. A prune_ratio from 0.9 to 0.99 is
  taken as it is, where the research code keeps at least a tenth.
- `update` leaves its argument alone, no global generator is reseeded, and nothing is printed.
- Ranks exchange losses once an epoch, and pad the plan instead of dropping its tail.
- There are no prune(), no_prune(), reset_weights() or set_active_indices(): write a policy.
"""

from .datasets import InfoBatch, RePB, SeTa, Static, prune

__all__ = ["InfoBatch", "RePB", "SeTa", "Static", "prune"]
