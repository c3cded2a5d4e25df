"""Pruning with Lightning, on a budget of 60% of the samples."""

from typing import Any

import digits
import lightning
import torch
import torch.nn.functional as F
from billhook.lightning import Pruning
from billhook.torch import ProgressLR


class Classifier(lightning.LightningModule):
    def __init__(self, pruning: Pruning) -> None:
        super().__init__()
        self.network = digits.model()
        self.pruning = pruning

    def training_step(self, batch: Any) -> torch.Tensor:
        ids, (x, y) = batch
        return self.pruning.update(ids, F.cross_entropy(self.network(x), y, reduction="none"))

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), 0.01)
        scheduler = ProgressLR(optimizer, self.pruning.pruner)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]


args = digits.options(__doc__).parse_args()
train, held_out = digits.load()

pruning = Pruning(train, epochs=args.epochs, save=0.4)
module = Classifier(pruning)
trainer = lightning.Trainer(max_epochs=-1, callbacks=[pruning], log_every_n_steps=1)
trainer.fit(module, pruning.loader(batch_size=32))

accuracy = digits.accuracy(module.network, held_out)
trainer.print(f"accuracy {accuracy:.3f}, saved {pruning.pruner.stats.saved:.3f}")
