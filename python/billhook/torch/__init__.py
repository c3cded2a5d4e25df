"""billhook for PyTorch. Nothing of PyTorch's is patched."""

from .data import Collate, IndexedDataset, PlanSampler
from .distributed import GroupTransport
from .mix import Mixer
from .packed_batch import PackCollate, PackedBatch
from .packing import PackSampler, mean_count
from .pruner import Pruner
from .schedule import ProgressLR, cosine, linear
from .sparsity import SparseSharing, WeightPruner

__all__ = [
    "Collate",
    "GroupTransport",
    "IndexedDataset",
    "Mixer",
    "PackCollate",
    "PackSampler",
    "PackedBatch",
    "PlanSampler",
    "ProgressLR",
    "Pruner",
    "SparseSharing",
    "WeightPruner",
    "cosine",
    "linear",
    "mean_count",
]
