"""A loop in the style of the InfoBatch authors' code. Start it with python, or with torchrun."""

import digits
import torch
import torch.distributed as dist
import torch.nn.functional as F
from billhook.compat import prune
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

parser = digits.options(__doc__)
parser.add_argument("--prune_type", default="InfoBatch", help="or SeTa, RePB, Static, none")
parser.add_argument("--prune_ratio", type=float, default=0.5)
parser.set_defaults(delta=0.875, num_group=10, window_scale=0.5, alpha=32)
args = parser.parse_args()

train, held_out = digits.load()
model = network = digits.model()
if dist.is_torchelastic_launched():
    dist.init_process_group("gloo")
    model = DistributedDataParallel(network)
optimizer = torch.optim.Adam(model.parameters(), 0.01)

dataset = prune(train, args)
loader = DataLoader(dataset, batch_size=32, sampler=dataset.sampler)
for _ in range(args.epochs):
    for x, y in loader:
        loss = dataset.update(F.cross_entropy(model(x), y, reduction="none"))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()

if not dist.is_initialized() or dist.get_rank() == 0:
    accuracy = digits.accuracy(network, held_out)
    print(f"accuracy {accuracy:.3f}, saved {dataset.get_saved_ratio():.3f}")
if dist.is_initialized():
    dist.barrier()
    dist.destroy_process_group()
