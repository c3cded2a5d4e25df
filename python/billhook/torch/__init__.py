"""billhook for PyTorch. Nothing of PyTorch's is patched."""

from .data import Collate, IndexedDataset, PlanSampler
from .distributed import GroupTransport
from .mix import Mixer
from .pruner import Pruner
from .schedule import ProgressLR, cosine, linear
from .sparsity import SparseSharing, WeightPruner

__all__ = [
    "Collate",
    "GroupTransport",
    "IndexedDataset",
    "Mixer",
    "PlanSampler",
    "ProgressLR",
    "Pruner",
    "SparseSharing",
    "WeightPruner",
    "cosine",
    "linear",
]
