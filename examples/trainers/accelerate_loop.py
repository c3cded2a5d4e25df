"""Pruning with accelerate. Start it with python, or with accelerate launch."""

import digits
import torch
import torch.nn.functional as F
from accelerate import Accelerator
from billhook.accelerate import Pruner
from billhook.torch import ProgressLR

args = digits.options(__doc__).parse_args()
train, held_out = digits.load()

accelerator = Accelerator(gradient_accumulation_steps=2)
pruner = Pruner(accelerator, train, epochs=args.epochs)
loader = pruner.loader(batch_size=16)

model = digits.model()
model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 0.01))
scheduler = ProgressLR(optimizer, pruner)

for _ in pruner.epochs():
    for ids, (x, y) in loader:
        with accelerator.accumulate(model):
            losses = F.cross_entropy(model(x), y, reduction="none")
            accelerator.backward(pruner.update(ids, losses))
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()

accuracy = digits.accuracy(accelerator.unwrap_model(model), held_out)
accelerator.print(f"accuracy {accuracy:.3f}, saved {pruner.stats.saved:.3f}")
accelerator.end_training()
