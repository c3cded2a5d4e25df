"""The interface of the InfoBatch, SeTa and RePB authors' code, for loops written against it.

    dataset = billhook.compat.prune(dataset, args)
    loader = DataLoader(dataset, batch_size=128, sampler=dataset.sampler)
    for epoch in range(args.epochs):
        for x, y in loader:
            loss = dataset.update(F.cross_entropy(model(x), y, reduction="none"))

New code is better off with `billhook.torch`, whose batches carry their ids.
"""

from .datasets import InfoBatch, RePB, SeTa, Static, prune

__all__ = ["InfoBatch", "RePB", "SeTa", "Static", "prune"]
